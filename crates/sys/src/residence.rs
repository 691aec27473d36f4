//! Which of the process's memory a cycle may touch.
//!
//! That is all of it, except some sections of the program's own file: the tables for loading and
//! unwinding, `.text.ordinary` and `.rodata.ordinary`, and each `.text.field.*` that has not run
//! since the command line was read, as a field is always set up before its cycle starts. A program
//! whose link did not make those sections, or that cannot read itself, has everything counted in.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::param::page_size;

const NEVER_IN_A_CYCLE: [&str; 6] = [
    ".text.ordinary",
    ".rodata.ordinary",
    ".eh_frame",
    ".eh_frame_hdr",
    ".gcc_except_table",
    ".rela.dyn",
];
const FIELD_PREFIX: &str = ".text.field.";

/// Whole pages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub addresses: Range<usize>,
    pub writable: bool,
    pub in_a_cycle: bool,
    /// Whether it is some of the program's own code, and whether of one field.
    pub is_code: bool,
    pub is_field: bool,
}

/// The readable, private memory of the process.
pub(crate) fn regions() -> Vec<Region> {
    let program = File::open("/proc/self/exe").ok();
    regions_in(&fs::read("/proc/self/maps").unwrap_or_default(), program.as_ref())
}

pub(crate) fn regions_in(maps: &[u8], program: Option<&File>) -> Vec<Region> {
    let inode = program.and_then(|file| file.metadata().ok()).map(|file| file.ino());
    let sections = program.and_then(sections).unwrap_or_default();
    let mut regions = Vec::new();
    for mapping in String::from_utf8_lossy(maps).lines().filter_map(Mapping::parse) {
        let Mapping { addresses, writable, .. } = mapping.clone();
        let is_program = Some(mapping.inode) == inode && !writable;
        let known = sections.iter().filter(|_| is_program).filter_map(|(name, in_file)| {
            let addresses = mapping.pages_of(in_file)?;
            let (is_code, is_field) = (name.starts_with(".text"), name.starts_with(FIELD_PREFIX));
            let idle_field = is_field && is_untouched(&addresses);
            let in_a_cycle = !idle_field && !NEVER_IN_A_CYCLE.contains(&name.as_str());
            Some(Region { addresses, writable, in_a_cycle, is_code, is_field })
        });
        let other = |addresses| Region {
            addresses,
            writable,
            in_a_cycle: true,
            is_code: false,
            is_field: false,
        };
        let mut start = addresses.start;
        for region in known {
            regions.push(other(start..region.addresses.start));
            start = region.addresses.end;
            regions.push(region);
        }
        regions.push(other(start..addresses.end));
    }
    regions.retain(|region| !region.addresses.is_empty());
    regions
}

#[derive(Clone)]
struct Mapping {
    addresses: Range<usize>,
    writable: bool,
    offset: usize,
    inode: u64,
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let hex = |digits| usize::from_str_radix(digits, 16).ok();
        let mut fields = line.split(' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let rights = fields.next().filter(|it| it.starts_with('r') && it.ends_with('p'))?;
        Some(Self {
            addresses: hex(start)?..hex(end)?,
            writable: rights.contains('w'),
            offset: hex(fields.next()?)?,
            inode: fields.nth(1)?.parse().ok()?,
        })
    }

    /// The pages of this mapping that hold nothing but these bytes of its file.
    fn pages_of(&self, in_file: &Range<usize>) -> Option<Range<usize>> {
        let address = |offset: usize| {
            self.addresses.start + offset.saturating_sub(self.offset).min(self.addresses.len())
        };
        let start = address(in_file.start).checked_next_multiple_of(page_size())?;
        let end = address(in_file.end) / page_size() * page_size();
        (start < end).then_some(start..end)
    }
}

fn is_untouched(pages: &Range<usize>) -> bool {
    const PRESENT: u64 = 1 << 63;
    let mut entries = vec![0; pages.len() / page_size() * 8];
    let first = (pages.start / page_size() * 8) as u64;
    File::open("/proc/self/pagemap").is_ok_and(|map| map.read_exact_at(&mut entries, first).is_ok())
        && entries.as_chunks().0.iter().all(|entry| u64::from_ne_bytes(*entry) & PRESENT == 0)
}

/// Each section's name and place in a 64-bit little-endian ELF file, in the file's order.
fn sections(file: &File) -> Option<Vec<(String, Range<usize>)>> {
    const ENTRY_LEN: usize = 64;
    // A tool that shrinks programs may leave anything in the headers, which no loader reads.
    let file_len = usize::try_from(file.metadata().ok()?.len()).ok()?;
    let within =
        |start: usize, len| Some(start..start.checked_add(len).filter(|end| *end <= file_len)?);
    let read = |place: Range<usize>| {
        let mut bytes = vec![0; place.len()];
        file.read_exact_at(&mut bytes, place.start as u64).ok().map(|()| bytes)
    };
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, low| high << 8 | usize::from(*low));
    let place = |entry: &[u8]| within(number(&entry[24..32]), number(&entry[32..40]));

    let header = read(0..64).filter(|header| header.starts_with(b"\x7fELF\x02\x01"))?;
    let (start, count) = (number(&header[40..48]), number(&header[60..62]));
    let table = read(within(start, count * ENTRY_LEN)?)?;
    let names = read(place(table.chunks(ENTRY_LEN).nth(number(&header[62..64]))?)?)?;
    let section = |entry: &[u8]| {
        let name = std::ffi::CStr::from_bytes_until_nul(names.get(number(&entry[..4])..)?).ok()?;
        Some((name.to_string_lossy().into_owned(), place(entry)?))
    };
    let mut sections: Vec<_> = table.chunks(ENTRY_LEN).filter_map(section).collect();
    sections.sort_by_key(|(_, place)| place.start);
    Some(sections)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    const BLOCK: usize = 64 << 10;

    fn in_a_cycle(address: usize) -> bool {
        regions().iter().find(|region| region.addresses.contains(&address)).unwrap().in_a_cycle
    }

    #[test]
    fn code_constants_heap_and_stack_count_and_the_unwinding_tables_do_not() {
        let (heap, stack) = (black_box(Box::new(0_u8)), black_box(0_u8));
        let code = regions as fn() -> _ as usize;
        let data = [&FIELD_PREFIX.as_bytes()[0], &*heap, &stack]
            .map(|byte| std::ptr::from_ref(byte).addr());
        assert!(in_a_cycle(code) && data.into_iter().all(in_a_cycle));

        let sections = sections(&File::open("/proc/self/exe").unwrap()).unwrap();
        let (_, tables) = sections.iter().find(|(name, _)| name == ".eh_frame").unwrap();
        let spared = |region: &Region| !region.in_a_cycle && region.addresses.len() <= tables.len();
        let most = regions().into_iter().filter(spared).map(|region| region.addresses.len()).max();
        assert!(most.unwrap_or(0) + 2 * page_size() > tables.len());
    }

    #[test]
    fn headers_that_point_beyond_the_file_give_no_sections() {
        let mut program = [&b"\x7fELF\x02\x01"[..], &[0; 122]].concat();
        (program[40], program[60]) = (64, 1);
        // The size of the section that holds the names.
        program[96..104].fill(0xff);
        let file =
            File::from(rustix::fs::memfd_create(c"elf", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
        file.write_all_at(&program, 0).unwrap();
        assert_eq!(sections(&file), None);
    }

    #[test]
    fn pages_are_untouched_until_they_are_used() {
        let mut fresh = vec![0_u8; 64 << 20];
        let start = fresh.as_ptr().addr().next_multiple_of(page_size()) + (32 << 20);
        assert!(is_untouched(&(start..start + BLOCK)));
        let index = start - fresh.as_ptr().addr();
        black_box(&mut fresh)[index] = 1;
        black_box(&fresh);
        assert!(!is_untouched(&(start..start + BLOCK)));
    }
}
