//! Reads pcap and pcapng, gzipped or not, one packet at a time.
//!
//! Memory does not grow with the file: a length is checked before anything is read for it.

mod input;
mod link;
mod pcap;
mod pcapng;

use std::io::{self, Read};

use tactum_core::{Instant, Nanos};

use input::Input;
pub use link::Link;

/// The longest packet or block. Capture tools stop at 256 KiB.
pub const MAX_BLOCK_LEN: usize = 16 << 20;
pub const MAX_INTERFACES: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error("cannot be read: {0}\nfix: check the path and its permissions")]
    Unreadable(io::Error),
    #[error("is empty\nfix: let the capture tool finish before you use its file")]
    Empty,
    #[error("is compressed with something other than gzip\nfix: unpack it with {0} first")]
    Packed(&'static str),
    #[error(
        "is neither pcap nor pcapng: it begins with `{}`\n\
         fix: name a capture of tcpdump or Wireshark, or convert it with `editcap -F pcapng`",
        .0.escape_ascii()
    )]
    Foreign(Vec<u8>),
    /// Everything before it was sound.
    #[error(
        "is cut short in the record at byte {at}\n\
         fix: copy the file again, or stop the capture tool before you take it"
    )]
    CutShort { at: u64 },
    #[error(
        "is damaged at byte {at}: {cause}\n\
         fix: copy it again in binary mode, or save what is sound with `editcap`"
    )]
    Damaged { at: u64, cause: String },
}

/// Where packets were captured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub name: Option<String>,
    /// As pcap numbers them: 1 is Ethernet.
    pub link_type: u16,
    ticks_per_second: u64,
    offset_seconds: i64,
}

impl Interface {
    /// The finest step that the file can record, but at least 1 ns.
    pub fn resolution(&self) -> Nanos {
        Nanos(1_000_000_000_u64.div_ceil(self.ticks_per_second) as i64)
    }

    fn time(&self, ticks: u64) -> Instant {
        let nanos = match 1_000_000_000 % self.ticks_per_second {
            0 => i128::from(ticks) * i128::from(1_000_000_000 / self.ticks_per_second),
            _ => i128::from(ticks) * 1_000_000_000 / i128::from(self.ticks_per_second),
        };
        let nanos = nanos + i128::from(self.offset_seconds) * 1_000_000_000;
        Instant(nanos.clamp(0, i64::MAX.into()) as i64)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// From 1, as Wireshark counts.
    pub number: u64,
    /// Since the Unix epoch.
    pub at: Instant,
    /// Counts through all sections of the file.
    pub interface_index: usize,
    pub interface: &'a Interface,
    pub data: &'a [u8],
    /// The capture kept only the start of it.
    pub snapped: bool,
}

/// Where the next packet lies in the input's buffer.
struct Record {
    interface: usize,
    ticks: u64,
    data: std::ops::Range<usize>,
    original_len: u32,
}

enum Format {
    Pcap,
    Pcapng(pcapng::Section),
}

pub struct Reader<'r> {
    input: Input<'r>,
    format: Format,
    interfaces: Vec<Interface>,
    packets: u64,
}

impl<'r> Reader<'r> {
    pub fn new(source: impl Read + 'r) -> Result<Self, CaptureError> {
        let (mut input, start) = Input::open(source)?;
        let (format, interfaces) = if start.starts_with(&pcapng::MAGIC) {
            (Format::Pcapng(pcapng::Section::default()), Vec::new())
        } else {
            (Format::Pcap, vec![pcap::header(&mut input, &start)?])
        };
        Ok(Self { input, format, interfaces, packets: 0 })
    }

    /// `None` at the end. After an error there is nothing more to read.
    pub fn next_packet(&mut self) -> Result<Option<Packet<'_>>, CaptureError> {
        let record = match &mut self.format {
            Format::Pcap => pcap::record(&mut self.input, &self.interfaces[0])?,
            Format::Pcapng(section) => section.record(&mut self.input, &mut self.interfaces)?,
        };
        let Some(record) = record else { return Ok(None) };
        self.packets += 1;
        let interface = &self.interfaces[record.interface];
        Ok(Some(Packet {
            number: self.packets,
            at: interface.time(record.ticks),
            interface_index: record.interface,
            interface,
            snapped: record.data.len() < record.original_len as usize,
            data: &self.input.record()[record.data],
        }))
    }
}
