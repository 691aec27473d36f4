//! PCIe Precision Time Measurement, by which a card reads its clock and the CPU's at one instant.

use std::io::Read;

use crate::machine::Machine;

const EXTENDED_SPACE: usize = 0x100;
const WHOLE_SPACE: usize = 0x1000;
const CAPABILITY: u32 = 0x001f;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ptm {
    /// The kernel shows the list of capabilities to root only.
    Unknown,
    Absent,
    /// The card has it, but not every port on the way to the CPU, or not the kernel.
    Disabled,
    Enabled,
}

impl Ptm {
    pub fn of(machine: &Machine, interface: &str) -> Self {
        let Ok(file) = machine.open(&format!("/sys/class/net/{interface}/device/config")) else {
            return Self::Absent;
        };
        let mut space = Vec::new();
        match file.take(WHOLE_SPACE as u64).read_to_end(&mut space) {
            Ok(EXTENDED_SPACE..) => Self::in_space(&space),
            _ => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Absent => "absent",
            Self::Disabled => "disabled",
            Self::Enabled => "enabled",
        }
    }

    fn in_space(space: &[u8]) -> Self {
        let word = |at: usize| Some(u32::from_le_bytes(*space.get(at..)?.first_chunk()?));
        let next =
            |&at: &usize| Some((word(at)? >> 20) as usize & !3).filter(|at| *at >= EXTENDED_SPACE);
        let mut chain = std::iter::successors(Some(EXTENDED_SPACE), next).take(WHOLE_SPACE / 4);
        let found = chain.find(|&at| word(at).is_some_and(|header| header & 0xffff == CAPABILITY));
        match found.and_then(|at| word(at + 8)) {
            None => Self::Absent,
            Some(control) if control & 1 == 0 => Self::Disabled,
            Some(_) => Self::Enabled,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chain_of_capabilities_is_followed_but_not_for_ever() {
        let read = |len: usize, words: &[(usize, u32)]| {
            let mut space = vec![0; len];
            words
                .iter()
                .for_each(|(at, word)| space[*at..][..4].copy_from_slice(&word.to_le_bytes()));
            let root = tempfile::tempdir().unwrap();
            let folder = root.path().join("sys/class/net/eth0/device");
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join("config"), space).unwrap();
            Ptm::of(&Machine::at(root.path()), "eth0")
        };
        let (errors, ptm) = ((0x100, 0x1f02_0001), (0x1f0, 0x0001_001f));
        assert_eq!(read(4096, &[errors, ptm, (0x1f8, 1)]), Ptm::Enabled);
        assert_eq!(read(4096, &[errors, ptm]), Ptm::Disabled);
        assert_eq!(read(4096, &[(0x100, 0x1002_0001), ptm]), Ptm::Absent);
        assert_eq!(read(256, &[]), Ptm::Absent);
        assert_eq!(read(64, &[]), Ptm::Unknown);
    }
}
