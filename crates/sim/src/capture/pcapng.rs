//! The block format, with several interfaces and sections.

use super::{CaptureError, Input, Interface, MAX_INTERFACES, Record};

pub const MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
/// Type, length and length again.
const SHORTEST_BLOCK: usize = 12;
const PACKET_HEADER_LEN: usize = 28;

const INTERFACE: u64 = 1;
const OLD_PACKET: u64 = 2;
const SIMPLE_PACKET: u64 = 3;
const PACKET: u64 = 6;

const END_OF_OPTIONS: u64 = 0;
const NAME: u64 = 2;
const RESOLUTION: u64 = 9;
const OFFSET: u64 = 14;
const LONGEST_NAME: usize = 64;

#[derive(Default)]
pub struct Section {
    /// For each of this section's interfaces, its place among those of the file.
    interfaces: Vec<usize>,
}

impl Section {
    pub fn record(
        &mut self,
        input: &mut Input,
        interfaces: &mut Vec<Interface>,
    ) -> Result<Option<Record>, CaptureError> {
        while self.block(input)? {
            match input.number::<4>(0)? {
                INTERFACE => self.add(input, interfaces)?,
                PACKET => return self.packet(input, input.number::<4>(8)?).map(Some),
                OLD_PACKET => return self.packet(input, input.number::<2>(8)?).map(Some),
                SIMPLE_PACKET => return Err(input.damaged("a packet has no timestamp")),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Reads a whole block. False at the end of the file.
    fn block(&mut self, input: &mut Input) -> Result<bool, CaptureError> {
        if !input.begin(SHORTEST_BLOCK)? {
            return Ok(false);
        }
        if input.record().starts_with(&MAGIC) {
            input.big_endian = match input.record()[8..] {
                [0x1a, 0x2b, 0x3c, 0x4d] => true,
                [0x4d, 0x3c, 0x2b, 0x1a] => false,
                _ => return Err(input.damaged("a section has no byte-order mark")),
            };
            self.interfaces.clear();
        }
        let len = input.number::<4>(4)? as usize;
        if len < SHORTEST_BLOCK || !len.is_multiple_of(4) {
            return Err(input.damaged(format!("a block cannot be {len} bytes long")));
        }
        input.extend_to(len)?;
        match input.number::<4>(len - 4)? as usize {
            again if again == len => Ok(true),
            again => Err(input.damaged(format!("a block's length is first {len}, then {again}"))),
        }
    }

    fn add(&mut self, input: &Input, all: &mut Vec<Interface>) -> Result<(), CaptureError> {
        if all.len().max(self.interfaces.len()) >= MAX_INTERFACES {
            return Err(input.damaged(format!("there are more than {MAX_INTERFACES} interfaces")));
        }
        let interface = interface(input)?;
        // Files joined end to end describe the same interface anew in each section.
        let is_same = |place: &usize| all[*place] == interface && !self.interfaces.contains(place);
        let place = (0..all.len()).find(is_same).unwrap_or(all.len());
        if place == all.len() {
            all.push(interface);
        }
        self.interfaces.push(place);
        Ok(())
    }

    fn packet(&self, input: &Input, id: u64) -> Result<Record, CaptureError> {
        let undescribed = || input.damaged(format!("interface {id} was never described"));
        let interface = *self.interfaces.get(id as usize).ok_or_else(undescribed)?;
        let (len, original_len) = (input.number::<4>(20)?, input.number::<4>(24)? as u32);
        if len + PACKET_HEADER_LEN as u64 + 4 > input.record().len() as u64 {
            return Err(input.damaged(format!("a packet claims {len} bytes, more than its block")));
        }
        let ticks = input.number::<4>(12)? << 32 | input.number::<4>(16)?;
        let data = PACKET_HEADER_LEN..PACKET_HEADER_LEN + len as usize;
        Ok(Record { interface, ticks, data, original_len })
    }
}

fn interface(input: &Input) -> Result<Interface, CaptureError> {
    let link_type = input.number::<2>(8)? as u16;
    let mut interface =
        Interface { name: None, link_type, ticks_per_second: 1_000_000, offset_seconds: 0 };
    let (mut at, end) = (16, input.record().len() - 4);
    while at < end {
        let (code, len) = (input.number::<2>(at)?, input.number::<2>(at + 2)? as usize);
        let value = input.record()[..end].get(at + 4..at + 4 + len);
        match (code, value.ok_or_else(|| input.damaged("an option is longer than its block"))?) {
            (END_OF_OPTIONS, _) => break,
            (NAME, name) => {
                let name = String::from_utf8_lossy(&name[..len.min(LONGEST_NAME)]);
                interface.name = Some(name.trim_end_matches('\0').into());
            }
            (RESOLUTION, &[power]) => {
                let base: u64 = if power & 0x80 == 0 { 10 } else { 2 };
                let impossible = || input.damaged("an interface has an impossible time unit");
                interface.ticks_per_second =
                    base.checked_pow((power & 0x7f).into()).ok_or_else(impossible)?;
            }
            (OFFSET, _) => interface.offset_seconds = input.number::<8>(at + 4)? as i64,
            _ => {}
        }
        at += 4 + len.next_multiple_of(4);
    }
    Ok(interface)
}
