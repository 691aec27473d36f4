//! Lets `tactum-fuzz` stand in for the files in which a process reads about itself.

use std::fs::File;

pub use rustix::param::page_size;

use crate::{process, residence};

/// Whether it reads as `/proc/ID/stat`.
pub fn read_stat(stat: &[u8]) -> bool {
    process::Entry::parse(1, stat).is_some()
}

/// How many regions of code these maps and this program make.
pub fn count_code_regions(maps: &[u8], program: &File) -> usize {
    residence::regions_in(maps, Some(program)).iter().filter(|region| region.is_code).count()
}
