//! Reading and writing a field of any type. Nothing here allocates.

use tactum_core::signal::{ScalarType, Value};

use super::record::{Record, short_text};
use super::schema::menus::MESSAGES;
use super::schema::slots::*;
use super::schema::{Field, RecordType, Type};
use crate::ca::{Kind, Scalar, Text, Values, convert};

const TEXT_WORDS: usize = Text::SIZE / 8;
/// What `rec.LINK$` holds.
const LINK_SIZE: usize = 1024;

/// What is to be stored in a field.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    One(&'a Scalar),
    Many(&'a Values),
    Doubles(&'a [f64]),
    /// Another field as an output link sends it.
    Sent(&'a Record, &'a Field),
    /// Another field as an input link fetches it: as text it has its own precision or state name,
    /// which may be one of these scans.
    Fetched(&'a Record, &'a Field, &'a [String]),
}

impl<'a> Data<'a> {
    /// All the bytes of another field, if that is a string.
    pub fn characters(self) -> Option<impl Iterator<Item = u8> + Clone + 'a> {
        let (Self::Sent(record, field) | Self::Fetched(record, field, _)) = self else {
            return None;
        };
        record.text_place(field).map(|(first, size)| record.bytes(first, size))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Many(values) => values.len(),
            Self::Doubles(values) => values.len(),
            Self::Sent(record, field) | Self::Fetched(record, field, _) => record.length(field),
        }
    }

    /// A long string that has never had a value lacks even its NUL.
    pub fn is_unset_text(&self) -> bool {
        let (Self::Sent(record, field) | Self::Fetched(record, field, _)) = self else {
            return false;
        };
        field.kind == Type::LongText && !record.is(if field.slot == VAL { LEN } else { OLEN })
    }

    pub fn get(&self, index: usize) -> Option<Scalar> {
        match self {
            Self::One(scalar) => Some(**scalar),
            Self::Many(values) => values.scalar(index),
            Self::Doubles(values) => values.get(index).map(|x| Scalar::Number(Value::F64(*x))),
            Self::Sent(record, field) | Self::Fetched(record, field, _) => record.get(field, index),
        }
    }

    pub fn number(&self, index: usize, to: ScalarType) -> Option<Value> {
        match self.get(index)? {
            Scalar::Number(number) => Some(convert::cast(number, to)),
            Scalar::Text(text) => convert::parse(text.as_bytes(), to),
        }
    }

    fn text(&self, index: usize, precision: Option<i16>) -> Option<Text> {
        match (self, self.get(index)?) {
            (_, Scalar::Text(text)) => Some(text),
            (Self::Fetched(record, field, scans), Scalar::Number(number)) => {
                match record.kind_of(field) {
                    Kind::Enum => record.state_name(field, number.to_bits() as usize, scans),
                    _ => Some(convert::format(number, record.precision(field))),
                }
            }
            (_, Scalar::Number(number)) => Some(convert::format(number, precision)),
        }
    }
}

impl Record {
    pub fn kind_of(&self, field: &Field) -> Kind {
        match field.kind {
            Type::Number(number) => Kind::Number(number),
            Type::State if self.kind == RecordType::Mbbo && !self.is(SDEF) => {
                Kind::Number(ScalarType::U16)
            }
            Type::Menu(_) | Type::Scan | Type::State => Kind::Enum,
            Type::Text(size) => Kind::Text { size },
            Type::LongText => Kind::Text { size: self.count(SIZV) },
            Type::Array { element: None, .. } => Kind::Number(ScalarType::F64),
            Type::Array { element: Some(element), .. } => match self.count(element) {
                0 => Kind::Text { size: Text::SIZE },
                number @ 1..=10 => Kind::Number(ScalarType::ALL[number]),
                _ => Kind::Enum,
            },
            Type::Link(_) => Kind::Text { size: LINK_SIZE },
            Type::Message | Type::Rtyp => Kind::Text { size: Text::SIZE },
            Type::Name => Kind::Text { size: 61 },
        }
    }

    /// `None` for text.
    pub fn number_type(&self, field: &Field) -> Option<ScalarType> {
        match self.kind_of(field) {
            Kind::Number(number) => Some(number),
            Kind::Enum => Some(ScalarType::U16),
            Kind::Text { .. } => None,
        }
    }

    pub fn capacity(&self, field: &Field) -> usize {
        if let Type::Array { capacity, .. } = field.kind { self.count(capacity) } else { 1 }
    }

    pub fn length(&self, field: &Field) -> usize {
        if let Type::Array { length, .. } = field.kind { self.count(length) } else { 1 }
    }

    /// The cells that so many elements of an array take.
    pub fn words(&self, field: &Field, elements: usize) -> usize {
        match self.number_type(field) {
            Some(number) => (elements * number.bits() as usize).div_ceil(64),
            None => elements * TEXT_WORDS,
        }
    }

    /// Where a text field's bytes lie, and its size.
    pub fn text_place(&self, field: &Field) -> Option<(Slot, usize)> {
        match field.kind {
            Type::Text(size) => Some((field.slot, size)),
            Type::LongText => Some((self.count(field.slot), self.count(SIZV))),
            _ => None,
        }
    }

    /// A compress record's buffer is a ring.
    fn position(&self, index: usize) -> usize {
        if self.kind != RecordType::Compress {
            return index;
        }
        let size = self.count(NSAM);
        let oldest = if self.is(BALG) { 0 } else { size - self.count(NUSE) };
        (self.count(OFF) + oldest + index) % size
    }

    /// `None` past the end, and for a link, whose text the cycle does not have.
    pub fn get(&self, field: &Field, index: usize) -> Option<Scalar> {
        let text = match (field.kind, self.number_type(field)) {
            (Type::Array { length, .. }, _) if index >= self.count(length) => return None,
            (Type::Array { .. }, Some(number)) => {
                let bit = self.position(index) * number.bits() as usize;
                let word = self.bits(self.count(field.slot) + bit / 64);
                return Some(Scalar::Number(Value::from_bits(number, word >> (bit % 64))));
            }
            (Type::Array { .. }, None) => {
                self.text(self.count(field.slot) + index * TEXT_WORDS, Text::SIZE)
            }
            (_, Some(number)) => {
                return Some(Scalar::Number(Value::from_bits(number, self.bits(field.slot))));
            }
            (Type::Name, _) => Text::new(self.name.as_bytes()),
            (Type::Rtyp, _) => Text::new(self.kind.name().as_bytes()),
            (Type::Message, _) => match MESSAGES.get(self.count(field.slot)) {
                Some(message) => Text::new(message.as_bytes()),
                None => short_text(b"field ".iter().copied().chain(self.bytes(field.slot, 8))),
            },
            _ => self.text_place(field).map(|(first, size)| self.text(first, size))?,
        };
        Some(Scalar::Text(text))
    }

    /// Converts and stores, and does nothing else. `None` if there is no such conversion.
    pub fn store(&self, field: &Field, data: Data<'_>) -> Option<()> {
        if let (Type::Array { capacity, length, .. }, Data::Fetched(..)) = (field.kind, data)
            && data.is_unset_text()
            && self.count(capacity) > 1
        {
            self.set_bits(length, 0);
            return Some(());
        }
        if self.store_long_text(field, data).is_some() {
            return Some(());
        }
        match (field.kind, self.number_type(field)) {
            (Type::Array { capacity, length, .. }, _) => {
                let count = data.len().min(self.count(capacity));
                self.store_elements(field, data, count)?;
                if self.kind == RecordType::Compress {
                    self.set_bits(OFF, ((self.count(OFF) + count) % self.count(NSAM)) as u64);
                    self.set_bits(NUSE, (self.count(NUSE) + count).min(self.count(NSAM)) as u64);
                } else {
                    self.set_bits(length, count as u64);
                }
            }
            (_, Some(number)) => self.set_bits(field.slot, data.number(0, number)?.to_bits()),
            _ => {
                let (first, size) = self.text_place(field)?;
                match data {
                    Data::Many(values) if values.text(0).is_some() => {
                        self.set_text(first, size, values.text(0)?.iter().copied());
                    }
                    _ => {
                        let text = data.text(0, self.precision(field))?;
                        self.set_text(first, size, text.as_bytes().iter().copied());
                    }
                }
            }
        }
        Some(())
    }

    /// Between long strings, and between strings and arrays of characters. `None` for all else.
    fn store_long_text(&self, field: &Field, data: Data<'_>) -> Option<()> {
        let is_bytes = |number: Option<ScalarType>| number.is_some_and(|number| number.bits() == 8);
        let is_long = matches!(data, Data::Sent(_, source) if source.kind == Type::LongText);
        match (field.kind, data.characters()) {
            (Type::Array { capacity, length, .. }, Some(bytes)) => {
                (is_bytes(self.number_type(field)) && self.count(capacity) > 1).then_some(())?;
                let count = (bytes.clone().count() + 1).min(self.count(capacity));
                self.set_text(self.count(field.slot), count, bytes);
                self.set_bits(length, count as u64);
            }
            (Type::Number(ScalarType::U8), Some(mut bytes)) if is_long => {
                self.set_int(field.slot, bytes.next().unwrap_or(0));
            }
            (Type::LongText, Some(bytes)) => {
                self.set_text(self.count(field.slot), self.count(SIZV), bytes)
            }
            (Type::LongText, None) => {
                let Scalar::Number(first) = data.get(0)? else { return None };
                is_bytes(Some(first.scalar_type())).then_some(())?;
                let bytes = (0..data.len()).map_while(|at| data.number(at, ScalarType::U8));
                let bytes = bytes.map(|byte| byte.to_bits() as u8);
                self.set_text(self.count(field.slot), self.count(SIZV), bytes);
            }
            _ => return None,
        }
        Some(())
    }

    fn store_elements(&self, field: &Field, data: Data<'_>, count: usize) -> Option<()> {
        let first = self.count(field.slot);
        let Some(number) = self.number_type(field) else {
            for index in 0..count {
                let text = data.text(index, self.precision(field))?;
                self.set_text(
                    first + index * TEXT_WORDS,
                    Text::SIZE,
                    text.as_bytes().iter().copied(),
                );
            }
            return Some(());
        };
        if let Data::Sent(from, source) | Data::Fetched(from, source, _) = data
            && matches!(source.kind, Type::Array { element: Some(_), .. })
            && from.number_type(source) == Some(number)
            && self.kind != RecordType::Compress
        {
            let start = from.count(source.slot);
            (0..self.words(field, count))
                .for_each(|at| self.set_bits(first + at, from.bits(start + at)));
            return Some(());
        }
        // To a scalar, an empty string is zero.
        if matches!(data, Data::Sent(..)) && data.get(0) == Some(Scalar::Text(Text::new(b""))) {
            return None;
        }
        let mask = u64::MAX >> (64 - number.bits());
        for index in 0..count {
            let bit = self.position(index) * number.bits() as usize;
            let (slot, shift) = (first + bit / 64, bit % 64);
            let bits = data.number(index, number)?.to_bits() & mask;
            self.set_bits(slot, self.bits(slot) & !(mask << shift) | bits << shift);
        }
        Some(())
    }

    /// The name of one of an enumerated field's values.
    pub fn state_name(&self, field: &Field, state: usize, scans: &[String]) -> Option<Text> {
        let name = match field.kind {
            Type::State if state < self.state_capacity() => {
                return Some(self.text(STATE_NAMES + state * STATE_NAME_WORDS, 26));
            }
            Type::Menu(choices) if state < choices.len() => choices[state],
            Type::Scan if state < scans.len() => &scans[state],
            _ => match self.unnamed_state(field) {
                Some(name) => name,
                None => return Some(convert::format(Value::U16(state as u16), None)),
            },
        };
        Some(Text::new(name.as_bytes()))
    }

    pub fn unnamed_state(&self, field: &Field) -> Option<&'static str> {
        match field.kind {
            Type::State if self.state_capacity() == 2 => Some("Illegal_Value"),
            Type::State => Some("Illegal Value"),
            Type::Menu([]) => Some(""),
            _ => None,
        }
    }

    pub fn state_capacity(&self) -> usize {
        if matches!(self.kind, RecordType::Bi | RecordType::Bo) { 2 } else { 16 }
    }

    /// How many of its values have names.
    pub fn state_count(&self, field: &Field, scans: &[String]) -> usize {
        let is_named = |state: &usize| self.is(STATE_NAMES + state * STATE_NAME_WORDS);
        match field.kind {
            Type::Menu(choices) => choices.len(),
            Type::Scan => scans.len(),
            Type::State => {
                match ((0..self.state_capacity()).rfind(is_named), self.state_capacity()) {
                    (Some(last), _) => last + 1,
                    (None, capacity) => capacity % 16,
                }
            }
            _ => 0,
        }
    }

    /// The value of an enumerated field that has this name, or this number.
    pub fn state_named(&self, field: &Field, text: &Text, scans: &[String]) -> Option<u16> {
        let count = self.state_count(field, scans);
        let named = match field.kind {
            Type::State if self.state_capacity() == 2 || self.is(SDEF) => self.state_capacity(),
            _ => count,
        };
        let by_name = (0..named).find(|state| self.state_name(field, *state, scans) == Some(*text));
        let by_number = || {
            let mut number = str::from_utf8(text.as_bytes()).ok()?.trim();
            // In EPICS an mbbo alone ignores what follows the digits, as in `1.000000`.
            if (self.kind, field.kind) == (RecordType::Mbbo, Type::State) {
                number = number.split(|it: char| !it.is_ascii_digit() && it != '+').next()?;
            }
            number.parse().ok().filter(|number| *number < count)
        };
        by_name.or_else(by_number).map(|state| state as u16)
    }
}
