//! The set-up of PollResponse Chaining. A time that is `None` has its valid bit clear.

use tactum_core::ethernet::MacAddress;
use zerocopy::little_endian::U32;

use super::{NodeId, WireError, Writer, view};

const MAC_VALID: u32 = 0x20;
const MODE_RESET: u32 = 0x4000_0000;
const MODE_SET: u32 = 0x8000_0000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncRequest {
    /// From the end of the managing node's PRes to the start of this node's.
    pub pres_time_first_ns: Option<u32>,
    /// The same for the other way round a ring.
    pub pres_time_second_ns: Option<u32>,
    pub mn_delay_first_ns: Option<u32>,
    pub mn_delay_second_ns: Option<u32>,
    /// How long the SoC may stay away before the node leaves the chain.
    pub fall_back_ns: Option<u32>,
    /// A node with another address ignores the request.
    pub target_mac: Option<MacAddress>,
    /// `Some(true)` joins the chain and `Some(false)` leaves it.
    pub chaining: Option<bool>,
}

layout! {
    struct RequestLayout {
        _redundancy: u8,
        control: U32,
        times: [U32; 5],
        mac: [u8; 6],
    }
}

/// Bit `n` of `control` says whether time `n` is valid.
fn valid_times<const N: usize>(control: u32, times: &[U32; N]) -> [Option<u32>; N] {
    std::array::from_fn(|n| (control >> n & 1 != 0).then(|| times[n].get()))
}

fn valid_bits(times: &[Option<u32>]) -> u32 {
    times.iter().enumerate().map(|(n, time)| u32::from(time.is_some()) << n).sum()
}

impl SyncRequest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, WireError> {
        let (request, _) = view::<RequestLayout>(bytes, "SyncRequest")?;
        let control = request.control.get();
        let times = valid_times(control, &request.times);
        Ok(Self {
            pres_time_first_ns: times[0],
            pres_time_second_ns: times[1],
            mn_delay_first_ns: times[2],
            mn_delay_second_ns: times[3],
            fall_back_ns: times[4],
            target_mac: (control & MAC_VALID != 0).then_some(MacAddress(request.mac)),
            // Reset wins over set.
            chaining: (control & (MODE_SET | MODE_RESET) != 0).then_some(control & MODE_RESET == 0),
        })
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), WireError> {
        let times = [
            self.pres_time_first_ns,
            self.pres_time_second_ns,
            self.mn_delay_first_ns,
            self.mn_delay_second_ns,
            self.fall_back_ns,
        ];
        let mode = self.chaining.map_or(0, |join| if join { MODE_SET } else { MODE_RESET });
        let layout = RequestLayout {
            _redundancy: 0,
            control: (valid_bits(&times) | self.target_mac.map_or(0, |_| MAC_VALID) | mode).into(),
            times: times.map(|time| time.unwrap_or(0).into()),
            mac: self.target_mac.unwrap_or_default().0,
        };
        out.put(&layout, "SyncRequest")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SyncResponse {
    pub chaining: bool,
    /// The node's own response latency.
    pub latency_ns: u32,
    /// Whose SyncRequest and SyncResponse this node overheard last, or [`NodeId::NONE`].
    pub sync_node: NodeId,
    /// From the end of that request to the start of its response.
    pub sync_delay_ns: u32,
    pub pres_time_first_ns: Option<u32>,
    pub pres_time_second_ns: Option<u32>,
}

layout! {
    struct ResponseLayout {
        _reserved: [u8; 2],
        status: U32,
        latency: U32,
        sync_node: U32,
        sync_delay: U32,
        times: [U32; 2],
    }
}

impl SyncResponse {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, WireError> {
        let (response, _) = view::<ResponseLayout>(bytes, "SyncResponse")?;
        let [first, second] = valid_times(response.status.get(), &response.times);
        Ok(Self {
            chaining: response.status.get() & MODE_SET != 0,
            latency_ns: response.latency.get(),
            sync_node: NodeId(response.sync_node.get().try_into().unwrap_or(0)),
            sync_delay_ns: response.sync_delay.get(),
            pres_time_first_ns: first,
            pres_time_second_ns: second,
        })
    }

    pub(super) fn write(&self, out: &mut Writer) -> Result<(), WireError> {
        let times = [self.pres_time_first_ns, self.pres_time_second_ns];
        let layout = ResponseLayout {
            _reserved: [0; 2],
            status: (valid_bits(&times) | if self.chaining { MODE_SET } else { 0 }).into(),
            latency: self.latency_ns.into(),
            sync_node: u32::from(self.sync_node.0).into(),
            sync_delay: self.sync_delay_ns.into(),
            times: times.map(|time| time.unwrap_or(0).into()),
        };
        out.put(&layout, "SyncResponse")
    }
}
