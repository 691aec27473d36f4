//! Made-up machines in temporary folders.

use std::fs;
use std::path::PathBuf;

use tactum_host::machine::Machine;

pub struct Tree(tempfile::TempDir);

impl Tree {
    /// A description has a line `PATH: CONTENT` for each file, with `|` between the file's lines.
    /// `cpu/` is short for `/sys/devices/system/cpu/`.
    pub fn of(descriptions: &[&str]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        descriptions.iter().for_each(|description| tree.set(description));
        tree
    }

    pub fn set(&self, description: &str) {
        for line in description.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (path, content) = line.split_once(':').unwrap();
            self.write(path, content.trim_start().replace('|', "\n") + "\n");
        }
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn path(&self, path: &str) -> PathBuf {
        let folder = if path.starts_with("cpu/") { "sys/devices/system" } else { "" };
        self.0.path().join(folder).join(path.trim_start_matches('/'))
    }

    pub fn set_smis(&self, cpu: usize, count: u64) {
        self.write(&format!("/dev/cpu/{cpu}/msr"), [&[0; 0x34][..], &count.to_le_bytes()].concat());
    }

    pub fn machine(&self) -> Machine {
        Machine::at(self.0.path())
    }
}
