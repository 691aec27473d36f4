//! The frames of one class. They imitate PROFINET, OPC UA and the rest in their headers only.

use std::ops::Range;

use tactum_core::Instant;
use tactum_core::ethernet::{HEADER_LEN, Header, MacAddress, TAG_OFFSET, VlanTag};
use tactum_core::port::{Rule, Tagging};

use crate::scenario::{Class, Kind};
use crate::security::{self, Seal};

const PROFINET: u16 = 0x8892;
pub(crate) const LLDP: u16 = 0x88cc;
pub(crate) const ETHERCAT: u16 = 0x88a4;
const META_LEN: usize = 16;
const ETHERCAT_STAMP: Range<usize> = 26..34;
/// Cards pad short frames to this, or to four bytes less.
pub const PADDED_LEN: usize = 64;

/// What sets a frame apart from the others of its class. An EtherCAT frame has only the stamp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    /// Within its burst.
    pub index: u32,
    /// Counts bursts sent, not time, and wraps.
    pub burst: u32,
    /// When it was sent, on the sender's clock.
    pub stamp: Instant,
}

/// A frame of the class's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoded {
    pub meta: Meta,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Secured where plain is expected, or the other way round.
    FrameId {
        expected: u16,
    },
    Unauthentic,
    Pattern,
}

/// How a frame's headers compare with a class's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    /// Alike but for the VLAN tag, which is this one.
    OtherTag(Option<VlanTag>),
    Unlike,
}

pub struct Format {
    template: Vec<u8>,
    /// `None` for UDP, whose frames are payloads.
    header: Option<Header>,
    /// The one in use, and the one for the other state of security.
    frame_ids: Option<[u16; 2]>,
    /// `None` for EtherCAT.
    meta_at: Option<usize>,
    /// The pattern and the zeros after it.
    payload: Range<usize>,
    frames_per_burst: u64,
    seal: Option<Box<Seal>>,
}

/// The plain and the secured one.
fn frame_ids(kind: Kind) -> Option<[u16; 2]> {
    match kind {
        Kind::TsnHigh => Some([0x0100, 0x0101]),
        Kind::TsnLow => Some([0x0200, 0x0201]),
        Kind::Rtc => Some([0x8000, 0x8001]),
        Kind::Rta => Some([0xfc01, 0xfc02]),
        Kind::Dcp => Some([0xfefe, 0xfefe]),
        Kind::Lldp | Kind::UdpHigh | Kind::UdpLow | Kind::GenericL2 => None,
    }
}

fn ether_type(class: &Class) -> u16 {
    match class.kind {
        _ if class.is_ethercat() => ETHERCAT,
        Kind::GenericL2 => class.ether_type,
        Kind::Lldp => LLDP,
        _ => PROFINET,
    }
}

/// Admits a layer-2 class's frames with any tag, so that a wrong one can be reported.
pub fn wide_rule(class: &Class) -> Rule {
    let rule = Rule::new(ether_type(class));
    match frame_ids(class.kind) {
        Some([plain, secured]) => rule.field(0, plain..=secured),
        None => rule,
    }
}

/// Leaves other VLANs alone, for a port that takes its frames away from everyone else.
pub fn narrow_rule(class: &Class) -> Rule {
    let tagging = if class.is_tagged() { Tagging::Vid(class.vid) } else { Tagging::Untagged };
    wide_rule(class).tagging(tagging)
}

impl Format {
    /// `class` must be valid, as those of a loaded scenario are.
    pub fn new(class: &Class, source: MacAddress) -> Self {
        let length = class.frame_length;
        let seal = Seal::new(&class.security, length).map(Box::new);
        let header = (!class.kind.is_udp()).then(|| Header {
            destination: class.destination,
            source,
            tag: class.is_tagged().then_some(VlanTag { pcp: class.pcp, vid: class.vid }),
            ether_type: ether_type(class),
        });
        let frame_ids = frame_ids(class.kind).map(|[plain, secured]| match seal {
            Some(_) => [secured, plain],
            None => [plain, secured],
        });

        let mut template = vec![0; header.map_or(0, |header| header.wire_len())];
        header.and_then(|header| header.write(&mut template));
        template.extend(frame_ids.iter().flat_map(|ids| ids[0].to_be_bytes()));
        template.extend(seal.iter().flat_map(|seal| seal.header()));
        let meta_at = (!class.is_ethercat()).then_some(template.len());
        let payload = match (meta_at, &seal) {
            (None, _) => ETHERCAT_STAMP.end..length,
            (Some(_), Some(_)) => security::PAYLOAD_AT..Seal::payload_end(length),
            (Some(at), None) => at + META_LEN..length,
        };
        template.resize(length, 0);
        if class.is_ethercat() {
            // The frame's type and length, and the length of its one NOP datagram. The first counts
            // its own two bytes, which the standard does not, since RTC-Testbench's frames do.
            let (frame, data) = (0x1000 + length - HEADER_LEN, length - 28);
            template[14..16].copy_from_slice(&(frame as u16).to_le_bytes());
            template[22..24].copy_from_slice(&(data as u16).to_le_bytes());
        } else {
            template[payload.start..][..class.pattern.len()].copy_from_slice(&class.pattern);
        }
        let frames_per_burst = class.frames_per_cycle.into();
        Self { template, header, frame_ids, meta_at, payload, frames_per_burst, seal }
    }

    pub fn length(&self) -> usize {
        self.template.len()
    }

    #[inline]
    pub fn sequence(&self, meta: Meta) -> u64 {
        u64::from(meta.burst) * self.frames_per_burst + u64::from(meta.index)
    }

    /// Fills `frame`, which must have the class's length. `addresses` replaces destination and
    /// source of a layer-2 frame.
    #[inline]
    pub fn write(&self, frame: &mut [u8], meta: Meta, addresses: Option<[MacAddress; 2]>) {
        frame.copy_from_slice(&self.template);
        if let Some([destination, source]) = addresses {
            frame[..6].copy_from_slice(&destination.0);
            frame[6..TAG_OFFSET].copy_from_slice(&source.0);
        }
        let Some(at) = self.meta_at else {
            return frame[ETHERCAT_STAMP].copy_from_slice(&meta.stamp.0.to_ne_bytes());
        };
        let block = u128::from(meta.index) << 96
            | u128::from(meta.burst) << 64
            | u128::from(meta.stamp.0.cast_unsigned());
        frame[at..at + META_LEN].copy_from_slice(&block.to_be_bytes());
        if let Some(seal) = &self.seal {
            seal.close(frame, self.sequence(meta));
        }
    }

    /// Makes a written frame fail its receiver's check.
    pub fn spoil(&self, frame: &mut [u8]) {
        if let Some(byte) = frame.get_mut(self.payload.start) {
            *byte = !*byte;
        }
    }

    #[inline]
    pub fn likeness(&self, header: &Header, payload: &[u8]) -> Likeness {
        let Some(own) = self.header.filter(|own| own.ether_type == header.ether_type) else {
            return Likeness::Unlike;
        };
        let id = payload.first_chunk().map(|id| u16::from_be_bytes(*id));
        match self.frame_ids {
            Some(ids) if id != Some(ids[0]) && id != Some(ids[1]) => Likeness::Unlike,
            _ if header.tag == own.tag => Likeness::Same,
            _ => Likeness::OtherTag(header.tag),
        }
    }

    /// `None` if the length is wrong. Nothing before the frame id is looked at.
    #[inline]
    pub fn read(&mut self, frame: &[u8]) -> Option<Decoded> {
        let length = self.length();
        let padded = self.header.is_some() && (length..=PADDED_LEN).contains(&frame.len());
        let frame = frame.get(..length).filter(|_| frame.len() == length || padded)?;
        let meta = match self.meta_at {
            Some(at) => {
                let block = u128::from_be_bytes(*frame[at..].first_chunk()?);
                let stamp = Instant(block as i64);
                Meta { index: (block >> 96) as u32, burst: (block >> 64) as u32, stamp }
            }
            None => {
                let stamp = i64::from_ne_bytes(*frame[ETHERCAT_STAMP].first_chunk()?);
                Meta { stamp: Instant(stamp), ..Meta::default() }
            }
        };
        Some(Decoded { meta, flaw: self.flaw(frame, self.sequence(meta)) })
    }

    #[inline]
    fn flaw(&mut self, frame: &[u8], sequence: u64) -> Option<Flaw> {
        if let Some([expected, _]) = self.frame_ids
            && frame[18..20] != expected.to_be_bytes()
        {
            return Some(Flaw::FrameId { expected });
        }
        let payload = match &mut self.seal {
            Some(seal) => seal.open(frame, sequence),
            None => Some(&frame[self.payload.clone()]),
        };
        match payload {
            None => Some(Flaw::Unauthentic),
            Some(payload) if *payload != self.template[self.payload.clone()] => Some(Flaw::Pattern),
            Some(_) => None,
        }
    }
}
