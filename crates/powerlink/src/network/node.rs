//! What the managing node knows about one controlled node.

use std::sync::Arc;

use tactum_core::Nanos;

use crate::dictionary::{Address, Device, Write};
use crate::pdo::{MIN_PAYLOAD_LIMIT, Signal};
use crate::wire::{Ident, NodeId};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub name: String,
    /// The network does not start without it.
    pub mandatory: bool,
    /// The managing node boots and starts it by itself (1F81 bit 2).
    pub autostart: bool,
    /// It is not reset if it is found Operational (1F81 bit 4).
    pub keep_alive: bool,
    pub schedule: Schedule,
    pub identity: Identity,
    /// The payload bytes that its PReq is padded to.
    pub preq_limit: u16,
    /// The most payload bytes in its PRes.
    pub pres_limit: u16,
    pub preq_version: u8,
    pub pres_version: u8,
    pub pres_timeout: Nanos,
    /// For lost PRes (1C09). A loss counts 8 and a clean cycle -1; 0 switches it off.
    pub loss_threshold: u32,
    /// A node that reports this needs no download. Without one it always gets it.
    pub stamp: Option<Stamp>,
    /// Its configuration, in the order of writing. The stamp is among them.
    pub writes: Vec<Write>,
    /// Those of `writes` that it may refuse without failing its boot.
    pub optional_writes: Vec<Address>,
    /// A download begins with restoring its defaults (1011), and ends with storing (1010).
    pub stores: bool,
    /// The safe values of the output entries that its configuration cannot tell it.
    pub untold_safe_values: Vec<Write>,
    /// In its PRes.
    pub inputs: Vec<Signal>,
    /// In PResMN if it is chained, and otherwise in its PReq.
    pub outputs: Vec<Signal>,
    /// Cross traffic: the controlled nodes whose PRes it takes data from.
    pub listens_to: Vec<NodeId>,
    /// Its description, if there is one.
    pub device: Option<Arc<Device>>,
}

/// When a node exchanges process data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    Polled,
    /// Polled in this cycle of each round, counted from 1.
    Multiplexed(u8),
    Chained,
    AsyncOnly,
}

/// What its IdentResponse must say; 0 stands for anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub device_type: u32,
    pub vendor: u32,
    pub product: u32,
    pub revision: u32,
    pub serial: u32,
}

impl Identity {
    /// The fields, as files name them.
    pub(crate) const KEYS: [&str; 5] = ["device_type", "vendor", "product", "revision", "serial"];

    pub(crate) const fn of(ident: &Ident) -> Self {
        let Ident { device_type, vendor, product, revision, serial, .. } = *ident;
        Self { device_type, vendor, product, revision, serial }
    }

    /// As a result shows it. Zeros may fill up the name.
    pub fn describe(&self, host_name: &[u8]) -> String {
        let Self { vendor, product, revision, serial, .. } = self;
        let numbers = format!(
            "vendor {vendor:#x}, product {product:#x}, revision {revision:#x}, serial {serial:#x}"
        );
        match String::from_utf8_lossy(host_name).trim_end_matches('\0') {
            "" => numbers,
            name => format!("{name}: {numbers}"),
        }
    }
}

/// Names a configuration (1020/1 and 1020/2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub date: u32,
    pub time: u32,
}

impl Node {
    /// A mandatory, polled node called `cn` and its id, without data or configuration.
    pub fn new(id: NodeId) -> Self {
        Self {
            id,
            name: format!("cn{}", id.0),
            mandatory: true,
            autostart: true,
            keep_alive: false,
            schedule: Schedule::Polled,
            identity: Identity::default(),
            preq_limit: MIN_PAYLOAD_LIMIT,
            pres_limit: MIN_PAYLOAD_LIMIT,
            preq_version: 0,
            pres_version: 0,
            pres_timeout: Nanos::from_micros(200),
            loss_threshold: 40,
            stamp: None,
            writes: Vec::new(),
            optional_writes: Vec::new(),
            stores: false,
            untold_safe_values: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            listens_to: Vec::new(),
            device: None,
        }
    }

    /// The last value that its configuration gives an entry.
    pub fn written(&self, address: Address) -> Option<&Write> {
        self.writes.iter().rfind(|write| write.address == address)
    }

    /// What an entry holds once the node is configured, where that is known.
    pub fn setting(&self, address: Address) -> Option<u64> {
        let default = || self.device.as_ref()?.default_number(address);
        self.written(address).map(Write::number).or_else(default)
    }

    /// Changes or adds a write, and renews the stamp. An entry that its device lacks, or does not
    /// let anyone write, is passed over.
    pub fn configure(&mut self, write: Write) {
        if !self.can_write(write.address) {
            return;
        }
        match self.writes.iter_mut().rfind(|old| old.address == write.address) {
            Some(old) => *old = write,
            None => self.writes.push(write),
        }
        self.renew_stamp();
    }

    pub(crate) fn can_write(&self, address: Address) -> bool {
        let has_it =
            |device: &Arc<Device>| device.entry(address).is_ok_and(|e| e.access.is_writable());
        self.device.as_ref().is_none_or(has_it)
    }

    /// The stamp is written last, so that a download that was cut short does not pass for whole.
    pub(crate) fn renew_stamp(&mut self) {
        self.writes
            .retain(|write| ![Address::STAMP_DATE, Address::STAMP_TIME].contains(&write.address));
        self.stamp = self.can_write(Address::STAMP_DATE).then(|| Stamp::of(&self.writes));
        if let Some(Stamp { date, time }) = self.stamp {
            self.writes.push(Write::new(Address::STAMP_DATE, date.to_le_bytes()));
            self.writes.push(Write::new(Address::STAMP_TIME, time.to_le_bytes()));
        }
    }
}

impl Stamp {
    /// FNV-1a, which unlike the standard library's hash is the same in every build.
    fn of(writes: &[Write]) -> Self {
        let mut hash = 0xCBF2_9CE4_8422_2325_u64;
        for Write { address, data } in writes {
            let (index, size) = (address.index.to_le_bytes(), (data.len() as u32).to_le_bytes());
            for byte in index.iter().chain([&address.sub]).chain(&size).chain(data) {
                hash = (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01B3);
            }
        }
        // Zero means "not configured".
        Self { date: ((hash >> 32) as u32).max(1), time: (hash as u32).max(1) }
    }
}
