//! An Arrow IPC stream. An invalid signal is null, and an array a list of fixed size.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, Float32Array, Float64Array, Int8Array,
    Int16Array, Int32Array, Int64Array, RecordBatch, UInt8Array, UInt16Array, UInt32Array,
    UInt64Array,
};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use tactum_core::Nanos;
use tactum_core::signal::ScalarType;

use super::layout::{Layout, TIME, TRIGGER};
use super::writer::Encoder;

pub const UNIT_KEY: &str = "unit";
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

pub struct Arrow {
    layout: Arc<Layout>,
    head: Vec<String>,
    period: Nanos,
    stream: Option<(SchemaRef, StreamWriter<Vec<u8>>)>,
}

impl Arrow {
    pub fn new(layout: Arc<Layout>, head: Vec<String>, period: Nanos) -> Self {
        Self { layout, head, period, stream: None }
    }

    fn arrays(&self, rows: &[u64]) -> Vec<ArrayRef> {
        let rows = || rows.chunks_exact(self.layout.width());
        let head = (0..self.head.len()).map(|word| {
            let words = rows().map(|row| row[word]);
            match word {
                TIME => Arc::new(Float64Array::from_iter_values(
                    words.map(|nanos| nanos as i64 as f64 / 1e9),
                )),
                TRIGGER => array(ScalarType::Bool, &mut words.map(Some)),
                _ => array(ScalarType::U64, &mut words.map(Some)),
            }
        });
        let signals = self.layout.columns.iter().enumerate().map(|(index, column)| {
            let cells = || rows().map(|row| self.layout.get(row, index));
            let mut elements =
                cells().flat_map(|cell| (0..column.len).map(move |at| cell.map(|words| words[at])));
            let values = array(column.scalar_type, &mut elements);
            if column.len == 1 {
                return values;
            }
            let valid: BooleanArray = cells().map(|cell| cell.map(|_| true)).collect();
            let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
            let nulls = valid.nulls().cloned();
            Arc::new(FixedSizeListArray::new(item, column.len as i32, values, nulls)) as ArrayRef
        });
        head.chain(signals).collect()
    }

    fn schema(&self, arrays: &[ArrayRef]) -> Schema {
        let head = self.head.iter().enumerate();
        let head = head.map(|(word, name)| (name, if word == TIME { "s" } else { "" }));
        let signals = self.layout.columns.iter().map(|column| (&column.name, &*column.unit));
        let fields = head.chain(signals).zip(arrays).map(|((name, unit), array)| {
            let unit = (!unit.is_empty()).then(|| (UNIT_KEY.to_owned(), unit.to_owned()));
            let about: HashMap<_, _> = unit.into_iter().collect();
            Field::new(name, array.data_type().clone(), true).with_metadata(about)
        });
        let about = HashMap::from([
            ("tactum.format".to_owned(), "1".to_owned()),
            ("tactum.cycle_ns".to_owned(), self.period.0.to_string()),
        ]);
        Schema::new_with_metadata(fields.collect::<Vec<_>>(), about)
    }

    fn write(&mut self, rows: &[u64], bytes: &mut Vec<u8>) -> Result<(), ArrowError> {
        let arrays = self.arrays(rows);
        let (schema, mut stream) = match self.stream.take() {
            Some(begun) => begun,
            None => {
                let schema = Arc::new(self.schema(&arrays));
                (Arc::clone(&schema), StreamWriter::try_new(Vec::new(), &schema)?)
            }
        };
        if !rows.is_empty() {
            stream.write(&RecordBatch::try_new(Arc::clone(&schema), arrays)?)?;
        }
        bytes.append(stream.get_mut());
        self.stream = Some((schema, stream));
        Ok(())
    }
}

impl Encoder for Arrow {
    fn encode(&mut self, rows: &[u64], bytes: &mut Vec<u8>) -> io::Result<()> {
        self.write(rows, bytes).map_err(io::Error::other)
    }

    fn ending(&self) -> &'static [u8] {
        &END_OF_STREAM
    }
}

fn array(scalar_type: ScalarType, words: &mut dyn Iterator<Item = Option<u64>>) -> ArrayRef {
    macro_rules! of {
        ($array:ty, $value:expr) => {
            Arc::new(words.map(|word| word.map($value)).collect::<$array>())
        };
    }
    match scalar_type {
        ScalarType::Bool => of!(BooleanArray, |word| word != 0),
        ScalarType::I8 => of!(Int8Array, |word| word as i8),
        ScalarType::U8 => of!(UInt8Array, |word| word as u8),
        ScalarType::I16 => of!(Int16Array, |word| word as i16),
        ScalarType::U16 => of!(UInt16Array, |word| word as u16),
        ScalarType::I32 => of!(Int32Array, |word| word as i32),
        ScalarType::U32 => of!(UInt32Array, |word| word as u32),
        ScalarType::I64 => of!(Int64Array, |word| word as i64),
        ScalarType::U64 => of!(UInt64Array, std::convert::identity),
        ScalarType::F32 => of!(Float32Array, |word| f32::from_bits(word as u32)),
        ScalarType::F64 => of!(Float64Array, f64::from_bits),
    }
}
