//! `xap.xml`: the names and types in the process images of a CDC.

use roxmltree::Node;
use tactum_config::{Diagnostic, Place, Source};
use tactum_core::signal::ScalarType;

use crate::dictionary::Field;
use crate::files::layout::unsigned_fields;
use crate::files::xml::{Xml, attribute, children};

pub struct Names {
    pub file: Place,
    /// By their offsets.
    sent: Vec<Field>,
    received: Vec<Field>,
}

impl Names {
    pub fn read(source: &Source) -> Result<Self, Diagnostic> {
        let xml = Xml::parse(source)?;
        let mut names = Self { file: source.whole(), sent: Vec::new(), received: Vec::new() };
        for image in children(xml.root(), "ProcessImage") {
            // The file looks from the stack's side: the application puts in what is to be sent.
            let is_sent =
                image.attribute("type").is_some_and(|way| way.eq_ignore_ascii_case("input"));
            let fields = if is_sent { &mut names.sent } else { &mut names.received };
            for channel in children(image, "Channel") {
                fields.extend(read_channel(&xml, channel)?);
            }
            fields.sort_by_key(|field| field.bit_offset);
        }
        Ok(names)
    }

    /// The channels that lie wholly in some bits of an image, with offsets from their start.
    pub fn within(&self, is_sent: bool, start: usize, bit_len: u32) -> Vec<Field> {
        let fields = if is_sent { &self.sent } else { &self.received };
        let start = start as u32;
        let first = fields.partition_point(|field| field.bit_offset < start);
        let inside =
            fields[first..].iter().take_while(|f| f.bit_offset + f.bit_len <= start + bit_len);
        let moved = |field: &Field| Field { bit_offset: field.bit_offset - start, ..field.clone() };
        inside.take(bit_len as usize).map(moved).collect()
    }
}

/// A channel of more than 64 bits is left to get generated names.
fn read_channel(xml: &Xml, channel: Node) -> Result<Option<Field>, Diagnostic> {
    let number = |name, default| {
        let parsed =
            attribute(channel, name).or(default).and_then(|text| ScalarType::U16.parse(text).ok());
        parsed.map(|value| value.to_bits() as u32).ok_or_else(|| {
            let fix = "generate xap.xml again, or remove it to get generated names";
            xml.place_of(channel, name).error(format!("`{name}` must be a number up to 65535"), fix)
        })
    };
    let bit_offset = number("PIOffset", None)? * 8 + number("BitOffset", Some("0"))?;
    let bit_len = number("dataSize", None)?;
    if bit_len > 64 {
        return Ok(None);
    }
    let name = attribute(channel, "Name").unwrap_or_default();
    let kind = attribute(channel, "dataType").unwrap_or_default().to_lowercase();
    let is_signed =
        kind.starts_with("integer") || ["sint", "int", "dint", "lint"].contains(&&*kind);
    let typed = |field: Field| {
        let scalar_type = match field.scalar_type {
            ScalarType::U32 if kind.contains("real") => ScalarType::F32,
            ScalarType::U64 if kind.contains("real") => ScalarType::F64,
            ScalarType::U8 if is_signed => ScalarType::I8,
            ScalarType::U16 if is_signed => ScalarType::I16,
            ScalarType::U32 if is_signed => ScalarType::I32,
            ScalarType::U64 if is_signed => ScalarType::I64,
            unsigned => unsigned,
        };
        Field { scalar_type, ..field }
    };
    Ok(unsigned_fields(name, bit_offset, bit_len).pop().map(typed))
}
