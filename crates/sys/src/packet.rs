//! AF_PACKET: the mapped receive ring, the filter and memberships.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{SOL_PACKET, tpacket2_hdr};
use tactum_core::ethernet::{MacAddress, TAG_LEN, TAG_OFFSET};
use tactum_core::{Instant, Nanos};

use crate::mapping::Mapping;
use crate::sockopt::{get, set};

/// Where the kernel puts an Ethernet frame in its slot.
const FRAME_OFFSET: usize = 66;

/// An instruction of classic BPF.
pub type ClassicInstruction = libc::sock_filter;

pub fn attach_filter(socket: impl AsFd, program: &[ClassicInstruction]) -> io::Result<()> {
    let len = program.len().try_into().map_err(|_| io::ErrorKind::InvalidInput)?;
    let program = libc::sock_fprog { len, filter: program.as_ptr().cast_mut() };
    set(socket, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, &program)
}

/// Hides what this host sends.
pub fn ignore_outgoing(socket: impl AsFd) -> io::Result<()> {
    set(socket, SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, &1)
}

pub fn bypass_qdisc(socket: impl AsFd) -> io::Result<()> {
    set(socket, SOL_PACKET, libc::PACKET_QDISC_BYPASS, &1)
}

/// Makes the card accept one more address, or with `None` all, until the socket is closed.
pub fn join(socket: impl AsFd, index: u32, address: Option<MacAddress>) -> io::Result<()> {
    let kind = match address {
        None => libc::PACKET_MR_PROMISC,
        Some(address) if address.is_multicast() => libc::PACKET_MR_MULTICAST,
        Some(_) => libc::PACKET_MR_UNICAST,
    };
    let mut mr_address = [0; 8];
    mr_address[..6].copy_from_slice(&address.unwrap_or_default().0);
    let request =
        libc::packet_mreq { mr_ifindex: index as _, mr_type: kind as _, mr_alen: 6, mr_address };
    set(socket, SOL_PACKET, libc::PACKET_ADD_MEMBERSHIP, &request)
}

/// Frames that found the ring full since the last call.
pub fn take_drops(socket: impl AsFd) -> io::Result<u32> {
    get(socket, SOL_PACKET, libc::PACKET_STATISTICS).map(|[_, drops]: [u32; 2]| drops)
}

#[derive(Clone, Copy, Debug)]
pub struct RingFrame<'a> {
    /// With its VLAN tag back in place.
    pub bytes: &'a [u8],
    pub truncated: bool,
    /// On the card's clock if `by_card`, or else on CLOCK_REALTIME.
    pub stamp: Instant,
    pub by_card: bool,
}

/// A TPACKET_V2 ring. Version 3 would hold frames back until a block is full or a timer fires.
/// Unlike the socket's buffer, its size needs no privilege.
#[derive(Debug)]
pub struct ReceiveRing {
    mapping: Mapping,
    slot_len: usize,
    block_len: usize,
    blocks: usize,
    /// The next slot: its block, and its offset in that.
    block: usize,
    offset: usize,
}

impl ReceiveRing {
    /// Call this before the socket is bound.
    pub fn new(
        socket: impl AsFd,
        frames: usize,
        max_len: usize,
        card_stamps: bool,
    ) -> io::Result<Self> {
        let slot_len = (FRAME_OFFSET + max_len).next_multiple_of(libc::TPACKET_ALIGNMENT);
        let block_len = slot_len.next_power_of_two().max(rustix::param::page_size()).max(1 << 15);
        let per_block = block_len / slot_len;
        let blocks = frames.div_ceil(per_block);
        let word = |value: usize| u32::try_from(value).map_err(|_| io::ErrorKind::InvalidInput);
        let request = libc::tpacket_req {
            tp_block_size: word(block_len)?,
            tp_block_nr: word(blocks)?,
            tp_frame_size: word(slot_len)?,
            tp_frame_nr: word(blocks * per_block)?,
        };
        let version = libc::tpacket_versions::TPACKET_V2 as libc::c_int;
        set(&socket, SOL_PACKET, libc::PACKET_VERSION, &version)?;
        if card_stamps {
            set(&socket, SOL_PACKET, libc::PACKET_TIMESTAMP, &libc::SOF_TIMESTAMPING_RAW_HARDWARE)?;
        }
        set(&socket, SOL_PACKET, libc::PACKET_RX_RING, &request)?;
        let mapping = Mapping::of_file(socket, 0, blocks * block_len)?;
        Ok(Self { mapping, slot_len, block_len, blocks, block: 0, offset: 0 })
    }

    /// Shows the oldest frame to `read` and frees its slot. `None` if the ring is empty.
    #[inline]
    pub fn pop<T>(&mut self, read: impl FnOnce(RingFrame<'_>) -> T) -> Option<T> {
        let start = self.block * self.block_len + self.offset;
        // SAFETY: every slot begins with an aligned status word, which both sides write whole.
        let status = unsafe { AtomicU32::from_ptr(self.mapping.at(start)) };
        // Pairs with the kernel's write barrier before it hands the slot over.
        let flags = status.load(Ordering::Acquire);
        if flags & libc::TP_STATUS_USER == 0 {
            return None;
        }
        let header_len = size_of::<tpacket2_hdr>();
        // SAFETY: the slot is mapped, and the kernel leaves it alone until we reset its status.
        let (header, body) = unsafe {
            let body = self.mapping.at::<u8>(start + header_len);
            let body = std::slice::from_raw_parts_mut(body, self.slot_len - header_len);
            (self.mapping.at::<tpacket2_hdr>(start).read(), body)
        };
        let mut first = usize::from(header.tp_mac).saturating_sub(header_len);
        let end = first + header.tp_snaplen as usize;
        let has_room = first >= TAG_LEN && first + TAG_OFFSET <= body.len();
        if flags & libc::TP_STATUS_VLAN_VALID != 0 && has_room {
            body.copy_within(first..first + TAG_OFFSET, first - TAG_LEN);
            first -= TAG_LEN;
            let tag = u32::from(header.tp_vlan_tpid) << 16 | u32::from(header.tp_vlan_tci);
            body[first + TAG_OFFSET..][..TAG_LEN].copy_from_slice(&tag.to_be_bytes());
        }
        let value = read(RingFrame {
            bytes: body.get(first..end).unwrap_or_default(),
            truncated: header.tp_snaplen < header.tp_len,
            stamp: Instant(header.tp_nsec.into()) + Nanos::from_secs(header.tp_sec.into()),
            by_card: flags & libc::TP_STATUS_TS_RAW_HARDWARE != 0,
        });
        // Pairs with the kernel's read barrier before it reuses the slot.
        status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.offset += self.slot_len;
        if self.offset + self.slot_len > self.block_len {
            (self.block, self.offset) = ((self.block + 1) % self.blocks, 0);
        }
        Some(value)
    }
}
