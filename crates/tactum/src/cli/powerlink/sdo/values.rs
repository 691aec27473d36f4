//! `tactum powerlink sdo read` and `write`

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tactum_config::Source;
use tactum_core::Bytes;
use tactum_core::units::counted;
use tactum_powerlink::backup::ask;
use tactum_powerlink::dictionary::{Access, Address, DataType, Device, Entry};
use tactum_powerlink::pdo::Flow;
use tactum_powerlink::sdo;
use tactum_powerlink::wire::AbortCode;
use tactum_results::store;
use tactum_workloads::powerlink::operate::LONGEST_VALUE;

use super::backup::check_writable;
use super::{Names, Target, outcome, refusal_json, standard_device};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::powerlink::reach::{print_json, print_lines, warn};

#[derive(Args)]
pub struct Read {
    /// An address such as 0x1018/1, or a name such as VendorId_U32
    object: String,
    /// Read it as this: bool, u8 to u64, i8 to i64, f32, f64, string or octets
    #[arg(long = "type", value_name = "TYPE", value_parser = data_type)]
    data_type: Option<DataType>,
    /// Save the bytes in this file
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// Replace that file
    #[arg(long, requires = "to")]
    force: bool,
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Write {
    /// An address such as 0x1006, or a name such as NMT_CycleLen_U32
    object: String,
    #[arg(allow_negative_numbers = true, required_unless_present = "from")]
    value: Option<String>,
    /// Write it as this: bool, u8 to u64, i8 to i64, f32, f64, string or octets
    #[arg(long = "type", value_name = "TYPE", value_parser = data_type)]
    data_type: Option<DataType>,
    /// Write the bytes of this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["value", "data_type"])]
    from: Option<PathBuf>,
    /// Allow an entry that process data can write, and that may move something
    #[arg(long)]
    arm: bool,
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    target: Target,
}

fn data_type(name: &str) -> Result<DataType, &'static str> {
    DataType::from_name(name)
        .ok_or("no such type\nfix: give one such as u16, f32, string or octets")
}

/// An address that no file describes stands for bytes without a name.
fn select(device: Option<Device>, object: &str, only_one: bool) -> Result<Vec<Entry>, Failure> {
    let mut device = device.unwrap_or_else(standard_device);
    device.complete();
    let found =
        if only_one { device.find(object).map(|one| vec![one]) } else { device.select(object) };
    let is_unknown = |address: &Address| device.entry(*address).is_err();
    match (found, device.address_in(object).filter(is_unknown)) {
        (Ok(entries), _) => Ok(entries.into_iter().cloned().collect()),
        (_, Some(address)) => {
            Ok(vec![Entry::new(address, "", DataType::Domain, Access::ReadWrite)])
        }
        (Err(error), None) => Err(Failure::BadInput(error.to_string())),
    }
}

pub fn read(arguments: Read) -> Result<Outcome, Failure> {
    let Read { object, data_type, to, force, names, target } = arguments;
    to.as_deref().map(|path| check_writable(path, force)).transpose()?;
    let mut node = target.open()?;
    let entries = select(names.device(&target, &mut node)?, &object, to.is_some())?;
    let (mut lines, mut values, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    for entry in &entries {
        let (address, data_type) = (entry.address, data_type.unwrap_or(entry.data_type));
        let data = match ask(&mut node, address, None)? {
            Ok(data) => data,
            // A node need not have all that the description of an object lists.
            Err(AbortCode::NO_SUCH_SUB_INDEX) if !values.is_empty() => continue,
            Err(code) => {
                refusals.push(sdo::Failure { address, code });
                if code == AbortCode::NO_SUCH_OBJECT { break } else { continue }
            }
        };
        let mut value = describe(entry, data_type, &data);
        lines.push(match &to {
            Some(path) => {
                store::write_new(path, &data, force)?;
                value["value"] = Value::Null;
                format!("{} saved in {}.", counted(data.len() as u64, "byte"), path.display())
            }
            None if entries.len() == 1 => data_type.show(&data),
            None => format!(
                "{:<10}  {:<28}  {}",
                address.to_string(),
                entry.name,
                data_type.show(&data)
            ),
        });
        values.push(value);
    }
    report(&target, &lines, &values, &refusals)
}

pub fn write(arguments: Write) -> Result<Outcome, Failure> {
    let Write { object, value, data_type, from, arm, names, target } = arguments;
    let file = from.map(|path| Source::read_bytes(&path, Bytes(LONGEST_VALUE as u64))).transpose();
    let file = file.map_err(Failure::in_files)?;
    let mut node = target.open()?;
    let entry = select(names.device(&target, &mut node)?, &object, true)?.remove(0);
    let address = entry.address;
    if entry.access.is_writable() && entry.mappable.allows(Flow::Receive) && !arm {
        let cause = format!("{address} can be an output, and writing it may move something");
        return Err(Failure::bad_input(cause, "add --arm if you mean it"));
    } else if entry.object.is_empty() && data_type.is_none() && file.is_none() {
        let cause = format!("the type of {address} is not known");
        return Err(Failure::bad_input(cause, "give --type, or the device's --xdd"));
    }
    let data_type = data_type.unwrap_or(entry.data_type);
    let data = match (file, value.unwrap_or_default()) {
        (Some(bytes), _) => bytes,
        (_, word) if is_signature(address, &word) => word.into_bytes(),
        (_, value) => {
            data_type.encode(&value).map_err(|error| Failure::BadInput(error.to_string()))?
        }
    };
    match ask(&mut node, address, Some(&data))? {
        Ok(_) => {
            let line = format!("{} written to {address}.", counted(data.len() as u64, "byte"));
            report(&target, &[line], &[describe(&entry, data_type, &data)], &[])
        }
        Err(code) => report(&target, &[], &[], &[sdo::Failure { address, code }]),
    }
}

fn is_signature(address: Address, word: &str) -> bool {
    matches!((address.index, word), (0x1010, "save") | (0x1011, "load"))
}

fn describe(entry: &Entry, data_type: DataType, data: &[u8]) -> Value {
    let shown = data_type.show(data);
    let number = data_type.number(data).and_then(|_| serde_json::from_str(&shown).ok());
    json!({
        "address": entry.address.to_string(),
        "name": Some(entry.full_name()).filter(|name| !name.is_empty()),
        "type": data_type.to_string(),
        "size": data.len(),
        "value": number.unwrap_or(Value::String(shown)),
    })
}

fn report(
    target: &Target,
    lines: &[String],
    values: &[Value],
    refusals: &[sdo::Failure],
) -> Result<Outcome, Failure> {
    refusals.iter().for_each(|refusal| warn(&format!("error: the node refuses {refusal}")));
    let refused: Vec<_> = refusals.iter().map(refusal_json).collect();
    match target.json {
        true => print_json(&json!({ "values": values, "refused": refused }))?,
        false => print_lines(lines)?,
    }
    Ok(outcome(refusals))
}
