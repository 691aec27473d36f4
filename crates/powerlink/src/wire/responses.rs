//! What a node says about itself: IdentResponse and StatusResponse.

use zerocopy::FromBytes;
use zerocopy::little_endian::{U16, U32};

use super::cyclic::{EC, EN};
use super::{EntryMode, ErrorEntry, Features, NmtState, Pending, WireError, Writer, bit, view};

/// IdentResponse. The vendor extensions are skipped when read and written as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ident<'a> {
    /// EN.
    pub exception_new: bool,
    /// EC.
    pub exception_clear: bool,
    pub pending: Pending,
    pub state: NmtState,
    /// [`VERSION`](super::VERSION).
    pub version: u8,
    pub features: Features,
    pub mtu: u16,
    pub preq_limit: u16,
    pub pres_limit: u16,
    /// From PReq to PRes.
    pub response_time_ns: u32,
    pub device_type: u32,
    pub vendor: u32,
    pub product: u32,
    pub revision: u32,
    pub serial: u32,
    pub configuration_date: u32,
    pub configuration_time: u32,
    pub software_date: u32,
    pub software_time: u32,
    /// As `Ipv4Addr::to_bits` gives it, like the next two.
    pub ip_address: u32,
    pub subnet_mask: u32,
    pub gateway: u32,
    /// Without the closing zeros. Only the first 32 bytes are written.
    pub host_name: &'a [u8],
}

layout! {
    struct IdentLayout {
        flags: u8,
        pending: u8,
        state: [u8; 2],
        version: [u8; 2],
        features: U32,
        limits: [U16; 3],
        response_time: U32,
        _reserved: [u8; 2],
        identity: [U32; 5],
        _vendor_first: [u8; 8],
        stamps: [U32; 4],
        ip: [U32; 3],
        host_name: [u8; 32],
        _vendor_second: [u8; 48],
    }
}

impl<'a> Ident<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (ident, _) = view::<IdentLayout>(bytes, "IdentResponse")?;
        let [mtu, preq_limit, pres_limit] = ident.limits.map(U16::get);
        let [device_type, vendor, product, revision, serial] = ident.identity.map(U32::get);
        let [configuration_date, configuration_time, software_date, software_time] =
            ident.stamps.map(U32::get);
        let [ip_address, subnet_mask, gateway] = ident.ip.map(U32::get);
        Ok(Self {
            exception_new: ident.flags & EN != 0,
            exception_clear: ident.flags & EC != 0,
            pending: Pending::from_byte(ident.pending),
            state: NmtState::from_code(ident.state[0]),
            version: ident.version[0],
            features: Features(ident.features.get()),
            mtu,
            preq_limit,
            pres_limit,
            response_time_ns: ident.response_time.get(),
            device_type,
            vendor,
            product,
            revision,
            serial,
            configuration_date,
            configuration_time,
            software_date,
            software_time,
            ip_address,
            subnet_mask,
            gateway,
            host_name: ident.host_name.split(|&byte| byte == 0).next().unwrap_or_default(),
        })
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), WireError> {
        let identity = [self.device_type, self.vendor, self.product, self.revision, self.serial];
        let stamps = [
            self.configuration_date,
            self.configuration_time,
            self.software_date,
            self.software_time,
        ];
        let layout = IdentLayout {
            flags: bit(self.exception_new, EN) | bit(self.exception_clear, EC),
            pending: self.pending.byte(),
            state: [self.state.code(), 0],
            version: [self.version, 0],
            features: self.features.0.into(),
            limits: [self.mtu, self.preq_limit, self.pres_limit].map(U16::new),
            response_time: self.response_time_ns.into(),
            _reserved: [0; 2],
            identity: identity.map(U32::new),
            _vendor_first: [0; 8],
            stamps: stamps.map(U32::new),
            ip: [self.ip_address, self.subnet_mask, self.gateway].map(U32::new),
            host_name: std::array::from_fn(|n| self.host_name.get(n).copied().unwrap_or(0)),
            _vendor_second: [0; 48],
        };
        out.put(&layout, "IdentResponse")
    }
}

/// StatusResponse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status<'a> {
    /// EN.
    pub exception_new: bool,
    /// EC: mirrors the managing node's ER.
    pub exception_clear: bool,
    pub pending: Pending,
    pub state: NmtState,
    /// The first byte is the error register, object 0x1001.
    pub static_errors: [u8; 8],
    /// Without the entry that ends the list.
    pub entries: &'a [ErrorEntry],
}

layout! {
    struct StatusLayout {
        flags: u8,
        pending: u8,
        state: u8,
        _reserved: [u8; 3],
        static_errors: [u8; 8],
    }
}

impl<'a> Status<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (status, rest) = view::<StatusLayout>(bytes, "StatusResponse")?;
        let all = <[ErrorEntry]>::ref_from_prefix(rest).map_or(&[][..], |(entries, _)| entries);
        let used = all.iter().take_while(|entry| entry.mode() != EntryMode::End).count();
        Ok(Self {
            exception_new: status.flags & EN != 0,
            exception_clear: status.flags & EC != 0,
            pending: Pending::from_byte(status.pending),
            state: NmtState::from_code(status.state),
            static_errors: status.static_errors,
            entries: &all[..used],
        })
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), WireError> {
        let layout = StatusLayout {
            flags: bit(self.exception_new, EN) | bit(self.exception_clear, EC),
            pending: self.pending.byte(),
            state: self.state.code(),
            _reserved: [0; 3],
            static_errors: self.static_errors,
        };
        out.put(&layout, "StatusResponse")?;
        out.put(self.entries, "error entries")?;
        // An empty entry ends the list, which is never shorter than two.
        let empty = if self.entries.is_empty() { 2 } else { 1 };
        out.room(empty * size_of::<ErrorEntry>(), "end of the error entries").map(|_| ())
    }
}
