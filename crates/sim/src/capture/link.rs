//! Takes the link layer off a packet.

use tactum_core::ethernet::{MacAddress, VLAN};

use super::Packet;

const ETHERNET: u16 = 1;
const LINUX_COOKED: u16 = 113;
const LINUX_COOKED_2: u16 = 276;
const SERVICE_VLAN: u16 = 0x88a8;

/// What a packet carries, after any VLAN tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link<'a> {
    pub source: MacAddress,
    /// The kernel's index of the device, where a capture of `any` records it.
    pub device: Option<u32>,
    pub ether_type: u16,
    pub payload: &'a [u8],
}

impl<'a> Packet<'a> {
    /// `None` unless it is Ethernet or Linux's cooked form of it, with a whole header.
    #[inline]
    pub fn link(&self) -> Option<Link<'a>> {
        let (source, ether_type, header_len) = match self.interface.link_type {
            ETHERNET => (6, 12, 14),
            LINUX_COOKED => (6, 14, 16),
            LINUX_COOKED_2 => (12, 0, 20),
            _ => return None,
        };
        let (header, mut payload) = self.data.split_at_checked(header_len)?;
        let mut ether_type = u16::from_be_bytes(*header[ether_type..].first_chunk()?);
        while ether_type == VLAN || ether_type == SERVICE_VLAN {
            let (&[_, _, high, low], rest) = payload.split_first_chunk()?;
            (ether_type, payload) = (u16::from_be_bytes([high, low]), rest);
        }
        let device = u32::from_be_bytes(*header[4..].first_chunk()?);
        Some(Link {
            source: MacAddress(*header[source..].first_chunk()?),
            device: (self.interface.link_type == LINUX_COOKED_2).then_some(device),
            ether_type,
            payload,
        })
    }
}
