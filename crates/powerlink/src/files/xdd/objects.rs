//! The object list of a device description.

use std::collections::BTreeMap;

use roxmltree::Node;
use tactum_config::{Diagnostic, Diagnostics};
use tactum_core::text;

use super::structures::Structures;
use super::value;
use crate::dictionary::{
    Access, Address, DataType, Device, Entry, Field, Limits, Mappable, Write, hexadecimal,
};
use crate::files::xml::{MOST_PROBLEMS, Xml, attribute, children};
use crate::pdo::MAX_PAYLOAD;

const MOST_ENTRIES: usize = 100_000;

struct Described {
    entry: Entry,
    actual: Option<Vec<u8>>,
    fields: Vec<Field>,
}

struct Reader<'a, 'input> {
    xml: &'a Xml<'input>,
    structures: Structures<'a, 'input>,
}

pub fn read(xml: &Xml, list: Node, found: &mut Diagnostics) -> Device {
    let mut reader = Reader { xml, structures: Structures::new(xml) };
    let mut all = BTreeMap::<Address, (Node, Described)>::new();
    let elements = children(list, "Object").flat_map(|object| {
        let plain = children(object, "SubObject").next().is_none().then_some(object);
        children(object, "SubObject").chain(plain).map(move |element| (object, element))
    });
    for (count, (object, element)) in elements.enumerate() {
        if count == MOST_ENTRIES {
            let cause = format!("there are more than {MOST_ENTRIES} entries");
            found.push(xml.place(element).error(cause, "check that it is the right file"));
        }
        if count == MOST_ENTRIES || found.iter().count() > MOST_PROBLEMS {
            break;
        }
        match reader.describe(object, element) {
            // A fault of an object would otherwise be told once for each of its sub-indices.
            Err(error) if found.iter().last() == Some(&error) => {}
            Err(error) => found.push(error),
            Ok(described) => {
                let address = described.entry.address;
                if let Some((earlier, _)) = all.insert(address, (element, described)) {
                    let error = xml
                        .place(element)
                        .error(format!("{address} is described twice"), "remove one");
                    found.push(error.against(&xml.place(earlier)));
                }
            }
        }
    }
    let mut device = Device::default();
    for (address, (_, Described { entry, actual, fields })) in all {
        device.configured.extend(actual.map(|data| Write { address, data }));
        device.fields.extend((!fields.is_empty()).then_some((address, fields)));
        device.insert(entry);
    }
    device
}

impl Reader<'_, '_> {
    /// `element` is the object itself if that has no sub-indices.
    fn describe(&mut self, object: Node, element: Node) -> Result<Described, Diagnostic> {
        let is_plain = object == element;
        let sub = if is_plain { 0 } else { self.hexadecimal(element, "subIndex", 0xFF)? as u8 };
        let address = Address::new(self.hexadecimal(object, "index", 0xFFFF)?, sub);
        // What a sub-index does not say is taken from its object.
        let owner =
            |name| [element, object].into_iter().find(|node| attribute(*node, name).is_some());
        let layout = self.structures.layout_of(element)?;
        let data_type = match (owner("dataType"), &layout) {
            _ if !is_plain && sub == 0 && attribute(element, "dataType").is_none() => DataType::U8,
            // Codes of records and of vendors' own types stand for bytes that we cannot read.
            (Some(owner), _) => DataType::from_code(self.hexadecimal(owner, "dataType", 0xFFFF)?)
                .unwrap_or(DataType::Domain),
            (None, Some(layout)) => layout.data_type,
            (None, None) => {
                let fix = "add one, such as `dataType=\"0007\"` for a u32";
                return Err(self
                    .xml
                    .place(element)
                    .error(format!("{address} has no `dataType`"), fix));
            }
        };
        let access = match owner("accessType") {
            Some(owner) => self.choice(owner, "accessType", &ACCESS)?,
            None => layout.as_ref().map_or(Access::ReadWrite, |layout| layout.access),
        };
        let mappable = match owner("PDOmapping") {
            Some(owner) => self.choice(owner, "PDOmapping", &mappings(access))?,
            None => Mappable::No,
        };

        let name = |node| attribute(node, "name").map(str::trim);
        let object_name =
            name(object).map_or(format!("Object_{:04X}h", address.index), str::to_owned);
        let mut entry = Entry { mappable, ..Entry::new(address, &object_name, data_type, access) };
        if !is_plain {
            entry.name = name(element).map_or(format!("Sub{sub}").into(), Into::into);
        }
        let layout = layout.filter(|layout| data_type.size().is_none() && layout.bits > 0);
        if let Some(layout) = &layout {
            entry =
                Entry { capacity: 0, ..entry }
                    .with_default(&vec![0; layout.bits.div_ceil(8) as usize]);
        } else if data_type == DataType::Domain && mappable != Mappable::No {
            entry.capacity = MAX_PAYLOAD.into();
        }
        let read = |name| value(self.xml, element, name, data_type);
        if let Some(default) = read("defaultValue")? {
            entry = entry.with_default(&default);
        }
        if data_type.scalar().is_some() {
            let limit = |name| read(name).map(|bytes| data_type.number(&bytes?));
            let (low, high) = (limit("lowLimit")?, limit("highLimit")?);
            entry.limits = low.or(high).map(|_| Limits { low, high }.into());
        }
        let actual = read("actualValue")?;
        entry.capacity = entry.capacity.max(actual.as_ref().map_or(0, |data| data.len() as u32));
        Ok(Described {
            entry,
            actual,
            fields: layout.map(|layout| layout.fields).unwrap_or_default(),
        })
    }

    fn hexadecimal(&self, element: Node, name: &str, most: u16) -> Result<u16, Diagnostic> {
        let written = attribute(element, name);
        let number = written.and_then(hexadecimal).filter(|number| *number <= most.into());
        number.map(|number| number as u16).ok_or_else(|| {
            let is = written.map_or("missing".into(), |word| format!("`{}`", text::excerpt(word)));
            let fix = format!("write a hexadecimal number up to {most:X}");
            self.xml.place_of(element, name).error(format!("`{name}` is {is}"), fix)
        })
    }

    fn choice<T: Copy>(
        &self,
        element: Node,
        name: &str,
        words: &[(&str, T)],
    ) -> Result<T, Diagnostic> {
        let written = attribute(element, name).unwrap_or_default().trim();
        let chosen = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(written));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let listed: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            let cause = format!("`{name}` cannot be `{}`", text::excerpt(written));
            self.xml
                .place_of(element, name)
                .error(cause, format!("write one of {}", listed.join(", ")))
        })
    }
}

const ACCESS: [(&str, Access); 6] = [
    ("const", Access::Const),
    ("ro", Access::ReadOnly),
    ("wo", Access::WriteOnly),
    ("rw", Access::ReadWrite),
    ("rws", Access::ReadWrite),
    ("cond", Access::ReadWrite),
];

const fn mappings(access: Access) -> [(&'static str, Mappable); 5] {
    let by_access = match access {
        Access::Const | Access::ReadOnly => Mappable::Transmit,
        Access::WriteOnly => Mappable::Receive,
        Access::ReadWrite => Mappable::Both,
    };
    [
        ("no", Mappable::No),
        ("default", by_access),
        ("optional", by_access),
        ("RPDO", Mappable::Receive),
        ("TPDO", Mappable::Transmit),
    ]
}
