//! A backup as YAML.

use std::collections::BTreeMap;
use std::fmt;

use tactum_config::{Diagnostic, Diagnostics, Entry, Node, Source};
use tactum_core::text;

use super::{Backup, Parameter};
use crate::dictionary::{Address, DataType, little_endian};
use crate::network::Identity;
use crate::pdo::Flow;

const FORMAT: u32 = 1;

impl Backup {
    pub fn read(source: &Source) -> Result<Self, Diagnostics> {
        let root = source.yaml()?;
        let mut found = Diagnostics::default();
        let fields = root.fields(&["powerlink_backup", "parameters", "identity"], &mut found);
        let format = fields.get("powerlink_backup").ok_or_else(|| {
            let fix = "give a file that `tactum powerlink sdo backup` wrote";
            source.whole().error("is no backup: it lacks `powerlink_backup`", fix)
        })?;
        if format.integer(0..=u32::MAX)? != FORMAT {
            return Err(format.mismatch("1", "restore it with the version that wrote it").into());
        }
        let identity = fields.get("identity").ok_or_else(|| {
            source.whole().error("lacks `identity`, its last line", "give the whole file")
        })?;
        let identity = identity.fields(&Identity::KEYS, &mut found);
        let [device_type, vendor, product, revision, serial] = Identity::KEYS.map(|key| {
            found.keep(identity.require(key).and_then(|n| n.integer(0..=u32::MAX))).unwrap_or(0)
        });
        let mut parameters = BTreeMap::new();
        for entry in fields.require("parameters")?.entries(&mut found) {
            let parameter = parameter(entry, &mut found);
            let Some(parameter) = found.keep(parameter) else { continue };
            if let Some(Parameter { address, .. }) = parameters.insert(parameter.address, parameter)
            {
                found
                    .push(entry.key_place.error(format!("{address} is given twice"), "remove one"));
            }
        }
        found.into_result()?;
        let identity = Identity { device_type, vendor, product, revision, serial };
        Ok(Self { identity, parameters: parameters.into_values().collect() })
    }
}

fn parameter(entry: &Entry, found: &mut Diagnostics) -> Result<Parameter, Diagnostic> {
    let address = Address::parse(&entry.key).ok_or_else(|| {
        let cause = format!("`{}` is no address", text::excerpt(&entry.key));
        entry.key_place.error(cause, "write index and sub-index, such as `0x1F98/8`")
    })?;
    let fields = entry.node.fields(&["type", "value", "name"], found);
    let (kind, value) = (fields.require("type")?, fields.require("value")?);
    let data_type = DataType::from_name(kind.text()?)
        .ok_or_else(|| kind.mismatch("a data type", "write one such as `u16` or `string`"))?;
    let data = data_type
        .encode(value.text()?)
        .map_err(|error| value.place.error(error.cause, error.fix))?;
    let name = fields.get("name").map(Node::text).transpose()?.unwrap_or_default().into();
    Ok(Parameter { address, name, data_type, data })
}

/// The text that [`Backup::read`] reads. The identity comes last, so that a file that was cut
/// short is refused.
impl fmt::Display for Backup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Parameters of a POWERLINK node, for `tactum powerlink sdo restore`.")?;
        writeln!(f, "powerlink_backup: {FORMAT}\nparameters:")?;
        for parameter in &self.parameters {
            let (data_type, value) = parameter.spelling();
            let (address, name) = (parameter.address, quoted(&text::printable(&parameter.name)));
            writeln!(f, "  {address}: {{ type: {data_type}, value: {value}, name: {name} }}")?;
        }
        let Identity { device_type, vendor, product, revision, serial } = self.identity;
        let marks = Identity::KEYS.iter().zip([device_type, vendor, product, revision, serial]);
        let marks: Vec<_> = marks.map(|(key, value)| format!("{key}: {value:#010x}")).collect();
        writeln!(f, "identity: {{ {} }}", marks.join(", "))
    }
}

impl Parameter {
    /// As bytes, where its own type would not read back exactly.
    fn spelling(&self) -> (DataType, String) {
        let Self { address, data_type, ref data, .. } = *self;
        let shown = match Flow::of_mapping(address.index) {
            Some(_) if data.len() == 8 => format!("{:#018x}", little_endian(data)),
            _ => data_type.show(data),
        };
        let is_plain = shown.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        match data_type {
            _ if !is_plain || data_type.encode(&shown).as_ref() != Ok(data) => {
                (DataType::OctetString, quoted(&DataType::OctetString.show(data)))
            }
            _ if data_type.scalar().is_some() => (data_type, shown),
            _ => (data_type, quoted(&shown)),
        }
    }
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
