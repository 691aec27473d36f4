//! The classic format: one header, then packets.

use super::{CaptureError, Input, Interface, Record};

const HEADER_LEN: usize = 24;
const RECORD_HEADER_LEN: usize = 16;
/// libpcap's own limit.
const MAX_PACKET_LEN: u64 = 1 << 18;

pub fn header(input: &mut Input, start: &[u8]) -> Result<Interface, CaptureError> {
    let ticks_per_second;
    (input.big_endian, ticks_per_second) = match start {
        [0xd4, 0xc3, 0xb2, 0xa1, ..] => (false, 1_000_000),
        [0xa1, 0xb2, 0xc3, 0xd4, ..] => (true, 1_000_000),
        [0x4d, 0x3c, 0xb2, 0xa1, ..] => (false, 1_000_000_000),
        [0xa1, 0xb2, 0x3c, 0x4d, ..] => (true, 1_000_000_000),
        _ => return Err(CaptureError::Foreign(start.into())),
    };
    input.begin(HEADER_LEN)?;
    // The upper half tells of checksums.
    let link_type = input.number::<4>(20)? as u16;
    Ok(Interface { name: None, link_type, ticks_per_second, offset_seconds: 0 })
}

pub fn record(input: &mut Input, interface: &Interface) -> Result<Option<Record>, CaptureError> {
    if !input.begin(RECORD_HEADER_LEN)? {
        return Ok(None);
    }
    let len = input.number::<4>(8)?;
    if len > MAX_PACKET_LEN {
        return Err(input.damaged(format!("a packet claims {len} bytes; the limit is 256 KiB")));
    }
    let data = RECORD_HEADER_LEN..RECORD_HEADER_LEN + len as usize;
    input.extend_to(data.end)?;
    let ticks = input.number::<4>(0)? * interface.ticks_per_second + input.number::<4>(4)?;
    Ok(Some(Record { interface: 0, ticks, data, original_len: input.number::<4>(12)? as u32 }))
}
