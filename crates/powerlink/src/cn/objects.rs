//! Between a node's state and its dictionary.

use std::io::Write;

use tactum_core::Nanos;
use zerocopy::IntoBytes;

use super::{Application, Node};
use crate::dictionary::{Address, Dictionary};
use crate::pdo::Flow;
use crate::sdo::{self, Objects};
use crate::threshold::ThresholdCounter;
use crate::wire::{
    AbortCode, Features, Ident, LARGEST_MTU, LEAST_MTU, MAX_PAYLOAD, NmtCommand, NodeId, VERSION,
};

const ERROR_HISTORY: u16 = 0x1003;
const MAC_ADDRESS: Address = Address::new(0x1030, 5);
const SUBNET_MASK: u32 = 0xFFFF_FF00;
/// A node that was told no cycle time must still notice that the network is gone.
const UNKNOWN_CYCLE: Nanos = Nanos::from_secs(1);

/// The parameters that take effect only with ResetConfiguration.
#[derive(Clone, Copy, Debug)]
pub(super) struct Active {
    pub cycle: Nanos,
    pub preq_limit: u16,
    pub pres_limit: u16,
    pub mtu: u16,
    pub multiplex_cycles: u8,
    pub is_multiplexed: bool,
    pub features: Features,
    pub latency_ns: u32,
    stamp: [u32; 2],
}

impl Active {
    pub fn read(dictionary: &Dictionary, id: NodeId) -> Self {
        let number = |address| dictionary.number(address).unwrap_or(0) as u32;
        let limit =
            |address| dictionary.number(address).unwrap_or(36).min(MAX_PAYLOAD as u64) as u16;
        let multiplex_cycles = number(Address::MULTIPLEX_CYCLES) as u8;
        Self {
            cycle: match number(Address::CYCLE) {
                0 => UNKNOWN_CYCLE,
                micros => Nanos::from_micros(micros.into()),
            },
            preq_limit: limit(Address::PREQ_LIMIT),
            pres_limit: limit(Address::PRES_LIMIT),
            mtu: number(Address::ASYNC_MTU).clamp(LEAST_MTU.into(), LARGEST_MTU.into()) as u16,
            multiplex_cycles,
            is_multiplexed: multiplex_cycles != 0 && number(Address::multiplex_cycle_of(id.0)) != 0,
            features: Features(number(Address::FEATURES)),
            latency_ns: number(Address::PRES_LATENCY),
            stamp: [Address::STAMP_DATE, Address::STAMP_TIME].map(number),
        }
    }
}

/// The dictionary as SDO clients reach it, with a note of the writes that have consequences.
pub(super) struct Watched<'a> {
    pub dictionary: &'a mut Dictionary,
    /// The mappings are in use on the wire.
    pub is_running: bool,
    pub writes: Writes,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Writes {
    pub any: bool,
    pub mapping: bool,
    pub storage: bool,
    pub reset: Option<NmtCommand>,
}

impl Objects for Watched<'_> {
    fn read(&self, address: Address) -> Result<&[u8], AbortCode> {
        self.dictionary.read(address)
    }

    fn write(&mut self, address: Address, value: &[u8]) -> Result<(), AbortCode> {
        if let (Address::RESET_COMMAND, &[code]) = (address, value) {
            match NmtCommand::from_code(code) {
                NmtCommand::InvalidService => {}
                reset if reset.is_reset() && !reset.has_node_list() => {
                    self.writes.reset = Some(reset)
                }
                _ => return Err(AbortCode::OUT_OF_RANGE),
            }
            return Ok(());
        }
        let count = Address::new(address.index, 0);
        let is_mapping = Flow::of_mapping(address.index).is_some() && address != count;
        // A running mapping is switched off first, or data would land in half-changed places.
        if self.is_running && is_mapping && self.dictionary.number(count).is_some_and(|n| n > 0) {
            return Err(AbortCode::DEVICE_STATE);
        }
        self.dictionary.write(address, value)?;
        self.writes.any = true;
        self.writes.mapping |= (0x1400..0x1B00).contains(&address.index);
        self.writes.storage |= matches!(address, Address::STORE | Address::RESTORE_DEFAULTS);
        Ok(())
    }
}

impl<A: Application> Node<A> {
    pub(super) fn number(&self, address: Address) -> u32 {
        self.dictionary.number(address).unwrap_or(0) as u32
    }

    /// The parameters that take effect when they are written.
    pub(super) fn read_live_parameters(&mut self) {
        let threshold = |address| {
            self.dictionary
                .number(address)
                .map_or(ThresholdCounter::DEFAULT_THRESHOLD, |n| n as u32)
        };
        self.supervision.soc.threshold = threshold(Address::LOST_SOC_THRESHOLD);
        self.supervision.soa.threshold = threshold(Address::LOST_SOA_THRESHOLD);
        self.supervision.preq.threshold = threshold(Address::LOST_PREQ_THRESHOLD);
        self.soc_tolerance = Nanos(self.number(Address::SOC_TOLERANCE).into());
        let timeout = match self.number(Address::SDO_TIMEOUT) {
            0 => sdo::Settings::default().timeout,
            millis => Nanos::from_millis(millis.max(100).into()),
        };
        self.sdo.configure(self.active.mtu, timeout);
    }

    /// Brings the status entries up to date. That is done for a reader, not in every cycle.
    pub(super) fn publish_status(&mut self) {
        let (dictionary, chain) = (&mut self.dictionary, &self.chain);
        dictionary.set_number(Address::NMT_STATE, self.state.code().into());
        dictionary.set_number(Address::NODE_ID, self.config.id.0.into());
        dictionary.set_number(Address::IP_ADDRESS, self.config.id.ip_address().to_bits().into());
        for (threshold, counter) in [
            (Address::LOST_SOC_THRESHOLD, self.supervision.soc),
            (Address::LOST_SOA_THRESHOLD, self.supervision.soa),
            (Address::LOST_PREQ_THRESHOLD, self.supervision.preq),
        ] {
            dictionary.set_number(Address::new(threshold.index, 1), counter.total().into());
            dictionary.set_number(Address::new(threshold.index, 2), counter.level().into());
        }
        let [first, second] = [chain.first_ns, chain.second_ns].map(|time| time.unwrap_or(0));
        let values = [chain.joined.into(), first, second].into_iter().chain(chain.mn_delays_ns);
        for (sub, value) in (Address::CHAINING_MODE.sub..).zip(values) {
            dictionary.set_number(Address::new(Address::CHAINING_MODE.index, sub), value.into());
        }
        // These entries are optional, and a device may keep a shorter history than we do.
        let _ = dictionary.set(MAC_ADDRESS, &self.config.mac.0);
        let newest_first = (1..).zip(self.signalling.history.as_slice().iter().rev());
        let kept = newest_first
            .map_while(|(sub, entry)| {
                dictionary.set(Address::new(ERROR_HISTORY, sub), entry.as_bytes()).ok()
            })
            .count();
        dictionary.set_number(Address::new(ERROR_HISTORY, 0), kept as u64);
    }

    /// A node without a host name takes the standard's default, its id and vendor.
    pub(super) fn name_host(&mut self) {
        if self.dictionary.read(Address::HOST_NAME).is_ok_and(<[u8]>::is_empty) {
            let (id, vendor, mut name) = (self.config.id.0, self.number(Address::VENDOR), [0; 11]);
            if write!(&mut name[..], "{id:02x}-{vendor:08x}").is_ok() {
                let _ = self.dictionary.set(Address::HOST_NAME, &name);
            }
        }
    }

    pub(super) fn ident(&self) -> Ident<'_> {
        Ident {
            exception_new: self.signalling.new,
            exception_clear: self.signalling.clear,
            pending: self.pending(),
            state: self.state,
            version: VERSION,
            features: self.active.features,
            mtu: self.active.mtu,
            preq_limit: self.active.preq_limit,
            pres_limit: self.active.pres_limit,
            response_time_ns: self.active.latency_ns,
            device_type: self.number(Address::DEVICE_TYPE),
            vendor: self.number(Address::VENDOR),
            product: self.number(Address::PRODUCT),
            revision: self.number(Address::REVISION),
            serial: self.number(Address::SERIAL),
            configuration_date: self.active.stamp[0],
            configuration_time: self.active.stamp[1],
            software_date: self.number(Address::new(0x1F52, 1)),
            software_time: self.number(Address::new(0x1F52, 2)),
            ip_address: self.config.id.ip_address().to_bits(),
            subnet_mask: SUBNET_MASK,
            gateway: NodeId::ROUTER.ip_address().to_bits(),
            host_name: self.dictionary.read(Address::HOST_NAME).unwrap_or_default(),
        }
    }
}
