//! Ethernet addresses, VLAN tags and headers.

use std::fmt;
use std::str::FromStr;

/// Two addresses and the EtherType.
pub const HEADER_LEN: usize = 14;
/// Where the EtherType or the VLAN tag begins.
pub const TAG_OFFSET: usize = 12;
pub const TAG_LEN: usize = 4;
/// The shortest frame on a cable, without the checksum. Cards pad shorter ones.
pub const MIN_FRAME_LEN: usize = 60;
/// The EtherType of an IEEE 802.1Q tag.
pub const VLAN: u16 = 0x8100;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MacAddress(pub [u8; 6]);

impl MacAddress {
    pub const BROADCAST: Self = Self([0xff; 6]);

    /// True for the broadcast address too.
    pub const fn is_multicast(self) -> bool {
        self.0[0] & 1 != 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a MAC address\nfix: write six hexadecimal bytes, as in 02:00:5e:10:00:01")]
pub struct MacError(String);

/// Six bytes in either letter case, between colons or hyphens.
impl FromStr for MacAddress {
    type Err = MacError;

    fn from_str(text: &str) -> Result<Self, MacError> {
        let byte = |group: &str| {
            let plain = group.len() <= 2 && group.bytes().all(|digit| digit.is_ascii_hexdigit());
            u8::from_str_radix(group, 16).ok().filter(|_| plain)
        };
        let bytes: Option<Vec<u8>> = text.trim().split([':', '-']).take(7).map(byte).collect();
        let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| MacError(text.chars().take(40).collect()))
    }
}

impl fmt::Display for MacAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

impl fmt::Debug for MacAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct VlanTag {
    /// Priority code point, 0 to 7.
    pub pcp: u8,
    /// 0 to 4095. Zero carries a priority and names no VLAN.
    pub vid: u16,
}

impl VlanTag {
    pub const VID_MASK: u16 = 0x0fff;

    /// From the tag control information, whose drop-eligible bit is ignored.
    pub const fn from_tci(tci: u16) -> Self {
        Self { pcp: (tci >> 13) as u8, vid: tci & Self::VID_MASK }
    }

    pub const fn tci(self) -> u16 {
        (self.pcp as u16 & 7) << 13 | self.vid & Self::VID_MASK
    }

    /// The four bytes on the wire.
    pub const fn to_bytes(self) -> [u8; TAG_LEN] {
        ((VLAN as u32) << 16 | self.tci() as u32).to_be_bytes()
    }
}

/// An Ethernet II header with at most one VLAN tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub destination: MacAddress,
    pub source: MacAddress,
    pub tag: Option<VlanTag>,
    pub ether_type: u16,
}

impl Header {
    /// The header and the payload, or `None` if the frame ends inside its header.
    #[inline]
    pub fn parse(frame: &[u8]) -> Option<(Self, &[u8])> {
        let (&destination, rest) = frame.split_first_chunk()?;
        let (&source, rest) = rest.split_first_chunk()?;
        let (tag, (ether_type, payload)) = match split_word(rest)? {
            (VLAN, rest) => {
                let (tci, rest) = split_word(rest)?;
                (Some(VlanTag::from_tci(tci)), split_word(rest)?)
            }
            untagged => (None, untagged),
        };
        let (destination, source) = (MacAddress(destination), MacAddress(source));
        Some((Self { destination, source, tag, ether_type }, payload))
    }

    pub const fn wire_len(&self) -> usize {
        if self.tag.is_some() { HEADER_LEN + TAG_LEN } else { HEADER_LEN }
    }

    /// Returns the room for the payload, or `None` if `frame` cannot hold the header.
    #[inline]
    pub fn write<'a>(&self, frame: &'a mut [u8]) -> Option<&'a mut [u8]> {
        let len = self.wire_len();
        let (header, payload) = frame.split_at_mut_checked(len)?;
        header[..6].copy_from_slice(&self.destination.0);
        header[6..TAG_OFFSET].copy_from_slice(&self.source.0);
        if let Some(tag) = self.tag {
            header[TAG_OFFSET..TAG_OFFSET + TAG_LEN].copy_from_slice(&tag.to_bytes());
        }
        header[len - 2..].copy_from_slice(&self.ether_type.to_be_bytes());
        Some(payload)
    }
}

#[inline]
fn split_word(bytes: &[u8]) -> Option<(u16, &[u8])> {
    bytes.split_first_chunk().map(|(&word, rest)| (u16::from_be_bytes(word), rest))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn addresses_read_as_people_write_them() {
        for text in ["01:0e:cf:00:00:0a", " 01-0E-CF-00-00-0A\n", "1:e:cf:0:0:a"] {
            assert_eq!(text.parse::<MacAddress>().unwrap().to_string(), "01:0e:cf:00:00:0a");
        }
        for text in ["", "1:2:3:4:5", "1:2:3:4:5:6:7", "1:2:3:4:5:+6", "1:2:3:4:5:006"] {
            assert!(text.parse::<MacAddress>().unwrap_err().to_string().contains("fix:"));
        }
    }

    #[test]
    fn a_tag_has_the_layout_of_802_1q() {
        assert_eq!(VlanTag { pcp: 6, vid: 100 }.to_bytes(), [0x81, 0x00, 0xc0, 0x64]);
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(256))]

        #[test]
        fn any_text_is_an_address_or_an_error(text in "[0-9a-fA-Fµ:+ -]{0,20}", bytes: [u8; 6]) {
            let _ = text.parse::<MacAddress>();
            prop_assert_eq!(MacAddress(bytes).to_string().parse(), Ok(MacAddress(bytes)));
        }

        #[test]
        fn a_header_is_written_as_it_was_read(mut bytes: [u8; 24], tagged: bool, len in 0..24usize) {
            bytes[12..14].copy_from_slice(if tagged { &[0x81, 0] } else { &[0x88, 0xab] });
            bytes[14] &= !0x10;
            let parsed = Header::parse(&bytes[..len]);
            prop_assert_eq!(parsed.is_some(), len >= if tagged { 18 } else { 14 });
            if let Some((header, payload)) = parsed {
                let mut written = vec![0; len];
                header.write(&mut written).unwrap().copy_from_slice(payload);
                prop_assert_eq!(written, &bytes[..len]);
            }
        }
    }
}
