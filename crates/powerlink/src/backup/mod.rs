//! A node's parameters, taken by SDO and put into its replacement.

mod file;
mod restore;

use std::collections::BTreeSet;

pub use restore::{Restored, Storage};

use crate::dictionary::{Access, Address, DataType, Device, Entry, little_endian};
use crate::network::Identity;
use crate::pdo::Flow;
use crate::sdo::Failure;
use crate::wire::AbortCode;

/// A node's dictionary, by any transport.
pub trait Remote {
    /// Writes `value`, or reads without one, and waits for the answer.
    fn transfer(
        &mut self,
        address: Address,
        value: Option<&[u8]>,
    ) -> Result<Vec<u8>, TransferError>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TransferError {
    /// By the node, or for its silence.
    #[error(transparent)]
    Aborted(#[from] Failure),
    /// It never reached the node. This reads "cause\nfix: …".
    #[error("{0}")]
    Unsent(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backup {
    pub identity: Identity,
    /// By address.
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub address: Address,
    pub name: String,
    pub data_type: DataType,
    pub data: Vec<u8>,
}

/// What a backup lacks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Omitted {
    /// The node has them, but would not give them.
    pub refused: Vec<Failure>,
    /// Entries that process data can write, and that may therefore move something.
    pub outputs: usize,
}

impl Backup {
    /// Reads what `device` describes as writable parameters, and the entries in `also`.
    pub fn take(
        node: &mut dyn Remote,
        device: &Device,
        also: &BTreeSet<Address>,
    ) -> Result<(Self, Omitted), TransferError> {
        let mut backup = Self { identity: identity_of(node)?, parameters: Vec::new() };
        let mut omitted = Omitted::default();
        // Nothing up to this address needs to be asked for.
        let mut done = Address::default();
        for entry in device.entries() {
            let Entry { address, data_type, .. } = *entry;
            let is_chosen = also.contains(&address);
            if address <= done || !(is_chosen || is_setting(entry)) {
                continue;
            } else if !is_chosen && entry.mappable.allows(Flow::Receive) {
                omitted.outputs += 1;
                continue;
            }
            let whole_object = Address::new(address.index, u8::MAX);
            match ask(node, address, None)? {
                Ok(data) => {
                    let name = entry.full_name();
                    backup.parameters.push(Parameter { address, name, data_type, data });
                }
                Err(AbortCode::NO_SUCH_OBJECT) => done = whole_object,
                Err(AbortCode::NO_SUCH_SUB_INDEX) => {}
                Err(code) => omitted.refused.push(Failure { address, code }),
            }
            // What lies beyond a mapping's count has no meaning.
            let count = backup.value(Address::new(address.index, 0)).map(little_endian);
            if Flow::of_mapping(address.index).is_some() && count == Some(address.sub.into()) {
                done = whole_object;
            }
        }
        Ok((backup, omitted))
    }

    fn value(&self, address: Address) -> Option<&[u8]> {
        let at = self.parameters.binary_search_by_key(&address, |parameter| parameter.address);
        Some(&self.parameters[at.ok()?].data)
    }
}

/// What the node does not tell is zero.
pub fn identity_of(node: &mut dyn Remote) -> Result<Identity, TransferError> {
    let mut number = |address| {
        ask(node, address, None).map(|answer| answer.map_or(0, |data| little_endian(&data) as u32))
    };
    Ok(Identity {
        device_type: number(Address::DEVICE_TYPE)?,
        vendor: number(Address::VENDOR)?,
        product: number(Address::PRODUCT)?,
        revision: number(Address::REVISION)?,
        serial: number(Address::SERIAL)?,
    })
}

/// The inner error is the node's refusal of this one entry. After the outer, asking on is useless.
pub fn ask(
    node: &mut dyn Remote,
    address: Address,
    value: Option<&[u8]>,
) -> Result<Result<Vec<u8>, AbortCode>, TransferError> {
    match node.transfer(address, value) {
        Err(TransferError::Aborted(Failure { code, .. })) if code != AbortCode::TIMEOUT => {
            Ok(Err(code))
        }
        other => other.map(Ok),
    }
}

fn is_setting(entry: &Entry) -> bool {
    let is_other = match (entry.address.index, entry.address.sub) {
        // Commands: clear the history, store, load defaults, update the firmware, reset.
        (0x1003 | 0x1010 | 0x1011 | 0x1F50..=0x1F52 | 0x1F9E, _) => true,
        // Error counts.
        (0x1C00..=0x1C0F, 1) | (0x1C10, _) => true,
        // The node id, and the IP address that follows from it.
        (0x1F93, _) | (0x1E40, 2) => true,
        _ => false,
    };
    entry.access == Access::ReadWrite && !is_other
}
