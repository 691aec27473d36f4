//! The management messages of IEEE 1588, clause 15, with linuxptp's additions.

use std::fmt;

use tactum_core::Nanos;

const MANAGEMENT: u8 = 0x0d;
const VERSION: u8 = 2;
const HEADER_LEN: usize = 48;
const TLV_MANAGEMENT: u16 = 1;
const RESPONSE: u8 = 2;
pub const EVERY_PORT: u16 = 0xffff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Id {
    DefaultDataSet = 0x2000,
    CurrentDataSet = 0x2001,
    TimeProperties = 0x2003,
    PortDataSet = 0x2004,
    TimeStatus = 0xc000,
    GrandmasterSettings = 0xc001,
    PortDataSetExtras = 0xc002,
    PortProperties = 0xc004,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClockIdentity(pub [u8; 8]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// 1 for gPTP, otherwise 0. ptp4l ignores a message with the wrong one.
    pub transport: u8,
    pub domain: u8,
    pub sequence: u16,
    pub port: u16,
    /// 0 stays on this host; 1 also reaches the other end of the link.
    pub hops: u8,
    pub id: Id,
    /// Empty to get a value.
    pub set: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Response<'a> {
    pub from: ClockIdentity,
    pub sequence: u16,
    pub id: u16,
    pub data: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortState {
    Initializing,
    Faulty,
    Disabled,
    Listening,
    PreMaster,
    Master,
    Passive,
    /// It has a master, but does not follow it yet. A free-running port stays here.
    Uncalibrated,
    Slave,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortProperties {
    pub state: PortState,
    pub hardware_stamps: bool,
    pub interface: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeStatus {
    /// `None` until a Sync has been measured.
    pub offset: Option<Nanos>,
    /// Of the Sync that gave the offset.
    pub ingress: i64,
    pub grandmaster: ClockIdentity,
}

impl Request<'_> {
    pub fn encode(&self) -> Vec<u8> {
        let tlv_len = 2 + self.set.len() as u16;
        [
            &[self.transport << 4 | MANAGEMENT, VERSION][..],
            &(HEADER_LEN as u16 + 4 + tlv_len).to_be_bytes(),
            &[self.domain],
            &[0; 23],
            // The port that the answer is addressed to.
            &[0, 1],
            &self.sequence.to_be_bytes(),
            &[0x04, 0x7f],
            &[0xff; 8],
            &self.port.to_be_bytes(),
            &[self.hops, self.hops, u8::from(!self.set.is_empty()), 0],
            &[TLV_MANAGEMENT, tlv_len, self.id as u16].map(u16::to_be_bytes).concat(),
            self.set,
        ]
        .concat()
    }
}

impl<'a> Response<'a> {
    /// `None` for anything else, also for the message that reports an error.
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let short = |at| bytes(message, at).map(u16::from_be_bytes);
        let is_response = message.first()? & 0x0f == MANAGEMENT
            && message.get(46)? & 0x0f == RESPONSE
            && short(HEADER_LEN)? == TLV_MANAGEMENT;
        let data =
            message.get(HEADER_LEN + 6..HEADER_LEN + 4 + usize::from(short(HEADER_LEN + 2)?))?;
        let (from, sequence) = (ClockIdentity(bytes(message, 20)?), short(30)?);
        is_response.then_some(Self { from, sequence, id: short(HEADER_LEN + 4)?, data })
    }
}

/// The clock's identity, and how many ports it has.
pub fn default_data_set(data: &[u8]) -> Option<(ClockIdentity, u16)> {
    Some((ClockIdentity(bytes(data, 10)?), u16::from_be_bytes(bytes(data, 2)?)))
}

/// From the current data set, where it is in 65536ths of a nanosecond.
pub fn path_delay(data: &[u8]) -> Option<Nanos> {
    bytes(data, 10).map(|scaled| Nanos(i64::from_be_bytes(scaled) >> 16))
}

/// From the port's data set. Zero unless the delay is measured link by link, as in gPTP.
pub fn peer_delay(data: &[u8]) -> Option<Nanos> {
    path_delay(data.get(2..)?)
}

/// From the time properties: TAI minus UTC, in seconds.
pub fn utc_offset(data: &[u8]) -> Option<i16> {
    bytes(data, 0).map(i16::from_be_bytes)
}

/// From the port's extras: whether the other end of the link speaks gPTP.
pub fn as_capable(data: &[u8]) -> Option<bool> {
    bytes(data, 4).map(|flag| i32::from_be_bytes(flag) != 0)
}

impl PortProperties {
    pub fn parse(data: &[u8]) -> Option<Self> {
        use PortState::*;
        let [state, stamps, name_len] = bytes(data, 10)?;
        let states = [
            Initializing,
            Faulty,
            Disabled,
            Listening,
            PreMaster,
            Master,
            Passive,
            Uncalibrated,
            Slave,
            Master,
        ];
        Some(Self {
            state: *states.get(usize::from(state).checked_sub(1)?)?,
            hardware_stamps: stamps != 0,
            interface: String::from_utf8_lossy(data.get(13..13 + usize::from(name_len))?).into(),
        })
    }
}

impl TimeStatus {
    pub fn parse(data: &[u8]) -> Option<Self> {
        let [offset, ingress] = [bytes(data, 0)?, bytes(data, 8)?].map(i64::from_be_bytes);
        let offset = (ingress != 0).then_some(Nanos(offset));
        Some(Self { offset, ingress, grandmaster: ClockIdentity(bytes(data, 42)?) })
    }
}

fn bytes<const N: usize>(data: &[u8], at: usize) -> Option<[u8; N]> {
    data.get(at..)?.first_chunk().copied()
}

/// As linuxptp writes it: `001122.fffe.334455`.
impl fmt::Display for ClockIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:016x}", u64::from_be_bytes(self.0));
        write!(f, "{}.{}.{}", &hex[..6], &hex[6..10], &hex[10..])
    }
}

impl fmt::Display for PortState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PreMaster => f.pad("PRE_MASTER"),
            state => f.pad(&format!("{state:?}").to_uppercase()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn response(sequence: u16, data: &[u8]) -> Vec<u8> {
        let id = Id::TimeStatus;
        let request =
            Request { transport: 1, domain: 0, sequence, port: 1, hops: 0, id, set: data };
        let mut message = request.encode();
        assert_eq!(Response::parse(&message), None);
        message[46] = RESPONSE;
        message
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(256))]

        #[test]
        fn a_response_reads_back_only_when_whole(sequence: u16, data in vec(any::<u8>(), 0..80)) {
            let message = response(sequence, &data);
            let read = Response::parse(&message).unwrap();
            prop_assert_eq!((read.sequence, read.id, read.data), (sequence, 0xc000, &data[..]));
            prop_assert!((0..message.len()).all(|len| Response::parse(&message[..len]).is_none()));
        }

        #[test]
        fn no_damage_leads_outside_the_message(data in vec(any::<u8>(), 0..80), at in 0..54_usize, byte: u8) {
            let mut message = response(7, &data);
            message[at] = byte;
            let Some(read) = Response::parse(&message) else { return Ok(()) };
            prop_assert!(data.starts_with(read.data));
            let len = read.data.len();
            prop_assert_eq!(TimeStatus::parse(read.data).is_some(), len >= 50);
            prop_assert_eq!(default_data_set(read.data).is_some(), len >= 18);
            prop_assert!(PortProperties::parse(read.data).is_none() || len >= 13);
        }
    }
}
