//! The frames that make the cycle: SoC, PReq, PRes and SoA.

use zerocopy::little_endian::{U16, U32, U64};

use super::{NmtState, NodeId, SyncRequest, VERSION, WireError, Writer, bit, take, view};

const MC: u8 = 0x80;
const PS: u8 = 0x40;
const MS: u8 = 0x20;
pub(super) const EN: u8 = 0x10;
pub(super) const EC: u8 = 0x08;
const EA: u8 = 0x04;
const ER: u8 = 0x02;
const RD: u8 = 0x01;

/// Time since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NetTime {
    pub seconds: u32,
    pub nanoseconds: u32,
}

/// A node's wish for the asynchronous slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pending {
    /// PR, 0 to 7.
    pub priority: u8,
    /// RS: how many frames of that priority wait. More than seven are written as seven.
    pub count: u8,
}

impl Pending {
    /// The priority of SDO and IP.
    pub const GENERIC: u8 = 3;
    /// The priority of NMT requests.
    pub const NMT: u8 = 7;

    pub(super) fn from_byte(byte: u8) -> Self {
        Self { priority: byte >> 3 & 7, count: byte & 7 }
    }

    pub(super) fn byte(self) -> u8 {
        self.priority.min(7) << 3 | self.count.min(7)
    }
}

/// Start of Cycle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Soc {
    /// MC: toggles with each multiplexed round.
    pub multiplex_toggle: bool,
    /// PS: toggles with the prescaler.
    pub prescaler_toggle: bool,
    pub net_time: NetTime,
    /// Grows by the cycle time with each cycle.
    pub relative_time_us: u64,
}

layout! {
    struct SocLayout {
        _reserved: u8,
        flags: [u8; 2],
        seconds: U32,
        nanoseconds: U32,
        relative_time_us: U64,
    }
}

impl Soc {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, WireError> {
        let (soc, _) = view::<SocLayout>(bytes, "SoC")?;
        Ok(Self {
            multiplex_toggle: soc.flags[0] & MC != 0,
            prescaler_toggle: soc.flags[0] & PS != 0,
            net_time: NetTime { seconds: soc.seconds.get(), nanoseconds: soc.nanoseconds.get() },
            relative_time_us: soc.relative_time_us.get(),
        })
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), WireError> {
        let layout = SocLayout {
            _reserved: 0,
            flags: [bit(self.multiplex_toggle, MC) | bit(self.prescaler_toggle, PS), 0],
            seconds: self.net_time.seconds.into(),
            nanoseconds: self.net_time.nanoseconds.into(),
            relative_time_us: self.relative_time_us.into(),
        };
        out.put(&layout, "SoC")
    }
}

layout! {
    /// PReq and PRes alike; a PReq leaves `state` and `pending` zero.
    struct PollLayout {
        state: u8,
        flags: u8,
        pending: u8,
        pdo_version: u8,
        _reserved: u8,
        size: U16,
    }
}

/// PollRequest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preq<'a> {
    /// MS: the node is polled in a multiplexed slot.
    pub multiplexed: bool,
    /// EA.
    pub exception_acknowledge: bool,
    /// RD: the payload is valid.
    pub ready: bool,
    pub pdo_version: u8,
    pub payload: &'a [u8],
}

impl<'a> Preq<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (head, rest) = view::<PollLayout>(bytes, "PReq header")?;
        Ok(Self {
            multiplexed: head.flags & MS != 0,
            exception_acknowledge: head.flags & EA != 0,
            ready: head.flags & RD != 0,
            pdo_version: head.pdo_version,
            payload: take(rest, head.size.get().into(), "PReq payload")?.0,
        })
    }

    pub(super) fn write_header(&self, size: u16, out: &mut Writer) -> Result<(), WireError> {
        let flags =
            bit(self.multiplexed, MS) | bit(self.exception_acknowledge, EA) | bit(self.ready, RD);
        let (pdo_version, size) = (self.pdo_version, size.into());
        let layout = PollLayout { state: 0, flags, pending: 0, pdo_version, _reserved: 0, size };
        out.put(&layout, "PReq header")
    }
}

/// PollResponse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pres<'a> {
    pub state: NmtState,
    /// MS, echoed from the PReq.
    pub multiplexed: bool,
    /// EN: toggles when the node has news in its StatusResponse.
    pub exception_new: bool,
    /// RD: the payload is valid.
    pub ready: bool,
    pub pending: Pending,
    pub pdo_version: u8,
    pub payload: &'a [u8],
}

impl<'a> Pres<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (head, rest) = view::<PollLayout>(bytes, "PRes header")?;
        Ok(Self {
            state: NmtState::from_code(head.state),
            multiplexed: head.flags & MS != 0,
            exception_new: head.flags & EN != 0,
            ready: head.flags & RD != 0,
            pending: Pending::from_byte(head.pending),
            pdo_version: head.pdo_version,
            payload: take(rest, head.size.get().into(), "PRes payload")?.0,
        })
    }

    pub(super) fn write_header(&self, size: u16, out: &mut Writer) -> Result<(), WireError> {
        let layout = PollLayout {
            state: self.state.code(),
            flags: bit(self.multiplexed, MS) | bit(self.exception_new, EN) | bit(self.ready, RD),
            pending: self.pending.byte(),
            pdo_version: self.pdo_version,
            _reserved: 0,
            size: size.into(),
        };
        out.put(&layout, "PRes header")
    }
}

byte_codes! {
    /// What an SoA invites its target to send.
    #[derive(Default)]
    Service, "service" {
        #[default]
        NoService = 0x00,
        IdentRequest = 0x01,
        StatusRequest = 0x02,
        NmtRequestInvite = 0x03,
        SyncRequest = 0x06,
        UnspecifiedInvite = 0xff,
    }
}

/// Start of Asynchronous, or a further invitation (AInv).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Soa {
    /// The managing node's own state.
    pub state: NmtState,
    /// EA, for the target.
    pub exception_acknowledge: bool,
    /// ER, for the target.
    pub exception_reset: bool,
    pub service: Service,
    pub target: NodeId,
    pub version: u8,
    /// Read and written only with [`Service::SyncRequest`].
    pub sync: SyncRequest,
}

layout! {
    struct SoaLayout {
        state: u8,
        flags: [u8; 2],
        service: u8,
        target: u8,
        version: u8,
    }
}

impl Soa {
    pub fn new(state: NmtState, service: Service, target: NodeId) -> Self {
        Self {
            state,
            exception_acknowledge: false,
            exception_reset: false,
            service,
            target,
            version: VERSION,
            sync: SyncRequest::default(),
        }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, WireError> {
        let (soa, rest) = view::<SoaLayout>(bytes, "SoA")?;
        let service = Service::from_code(soa.service);
        Ok(Self {
            state: NmtState::from_code(soa.state),
            exception_acknowledge: soa.flags[0] & EA != 0,
            exception_reset: soa.flags[0] & ER != 0,
            service,
            target: NodeId(soa.target),
            version: soa.version,
            sync: match service {
                Service::SyncRequest => SyncRequest::parse(rest)?,
                _ => SyncRequest::default(),
            },
        })
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), WireError> {
        let layout = SoaLayout {
            state: self.state.code(),
            flags: [bit(self.exception_acknowledge, EA) | bit(self.exception_reset, ER), 0],
            service: self.service.code(),
            target: self.target.0,
            version: self.version,
        };
        out.put(&layout, "SoA")?;
        match self.service {
            Service::SyncRequest => self.sync.write(out),
            _ => Ok(()),
        }
    }
}
