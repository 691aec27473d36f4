//! What passes through the socket: a line of JSON each way.
//!
//! A query carries the version of this protocol. A reply is `Ok` with a value, or `Err` with words.

use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};
use tactum_powerlink::dictionary::{Access, Address, DataType, Entry, Mappable};
use tactum_powerlink::mn::Found;
use tactum_powerlink::network::Identity;
use tactum_powerlink::wire::{Features, NmtState, NodeId};

pub const VERSION: u32 = 1;
/// A value of 64 KiB, at four characters a byte.
pub const LONGEST_QUERY: u64 = 300 << 10;
/// The entries of the largest device file.
pub const LONGEST_REPLY: u64 = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    /// Gives a [`LineStatus`].
    Status,
    /// Gives a list of [`Sighting`]s.
    Scan,
    /// Gives the entries of a node's device file, if it has one.
    Describe {
        node: u8,
    },
    /// Gives the bytes that were read, or the abort code.
    Sdo {
        node: u8,
        index: u16,
        sub: u8,
        value: Option<Vec<u8>>,
    },
    /// This and the following give the number of things that they changed.
    Nmt {
        node: u8,
        command: u8,
    },
    Force {
        signal: String,
        value: String,
    },
    /// One, or else all.
    Release {
        signal: Option<String>,
    },
    Acknowledge {
        node: u8,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LineStatus {
    pub interface: String,
    pub mac: String,
    pub state: String,
    pub waiting_for: String,
    pub armed: bool,
    pub cycle_ns: i64,
    pub cycles: u64,
    pub nodes: Vec<NodeLine>,
    pub inputs: Vec<Reading>,
    pub forced: Vec<Reading>,
    /// The latest, oldest first.
    pub errors: Vec<Incident>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeLine {
    pub id: u8,
    pub name: String,
    pub state: String,
    pub waiting_for: String,
    pub held: bool,
    pub error_register: u8,
    pub mean_response_ns: Option<i64>,
    pub pres_lost: u64,
    pub resets: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub name: String,
    #[serde(rename = "type")]
    pub scalar_type: String,
    /// Null without valid data.
    pub value: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    pub at_ns: i64,
    pub node: u8,
    pub text: String,
}

/// A node that has answered an IdentRequest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub id: u8,
    pub state: String,
    pub mac: String,
    pub device_type: u32,
    pub vendor: u32,
    pub product: u32,
    pub revision: u32,
    pub serial: u32,
    pub name: String,
    pub features: Vec<String>,
    /// Whether the running network lists it.
    pub configured: Option<bool>,
}

impl Sighting {
    pub(super) fn new(id: NodeId, state: NmtState, found: &Found, listed: Option<bool>) -> Self {
        let Identity { device_type, vendor, product, revision, serial } = found.identity;
        let features = (0..32).map(|bit| Features(1 << bit));
        let features = features.filter(|feature| found.features.contains(*feature));
        Self {
            id: id.0,
            state: state.to_string(),
            mac: found.mac.to_string(),
            device_type,
            vendor,
            product,
            revision,
            serial,
            name: DataType::VisibleString.show(&found.host_name),
            features: features.map(|feature| feature.to_string()).collect(),
            configured: listed,
        }
    }
}

/// Index, sub-index, object, name, type, whether it is read and written, and whether process data
/// can write it.
#[derive(Serialize, Deserialize)]
pub struct Described(u16, u8, String, String, String, [bool; 2], bool);

impl From<&Entry> for Described {
    fn from(entry: &Entry) -> Self {
        let Entry { address, object, name, data_type, access, mappable, .. } = entry;
        let access = [*access != Access::WriteOnly, access.is_writable()];
        let is_output = matches!(mappable, Mappable::Receive | Mappable::Both);
        let [object, name] = [object, name].map(ToString::to_string);
        Self(address.index, address.sub, object, name, data_type.to_string(), access, is_output)
    }
}

impl From<Described> for Entry {
    fn from(Described(index, sub, object, name, data_type, access, is_output): Described) -> Self {
        let data_type = DataType::from_name(&data_type).unwrap_or(DataType::Domain);
        let access = match access {
            [true, true] => Access::ReadWrite,
            [false, true] => Access::WriteOnly,
            [_, false] => Access::ReadOnly,
        };
        let mappable = if is_output { Mappable::Receive } else { Mappable::No };
        let entry = Self::new(Address::new(index, sub), &object, data_type, access);
        Self { name: name.into(), mappable, ..entry }
    }
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

pub fn receive(stream: &mut impl BufRead, longest: u64) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    match stream.take(longest).read_until(b'\n', &mut line)? {
        _ if line.ends_with(b"\n") => Ok(line),
        len if len as u64 == longest => Err(io::ErrorKind::FileTooLarge.into()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
