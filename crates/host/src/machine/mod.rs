//! The tree of `/proc`, `/sys`, `/dev`, `/boot` and `/etc` that a machine is read from.

pub(crate) mod counters;
pub(crate) mod irqs;
pub(crate) mod threads;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use tactum_core::CpuSet;

/// Longer lines are split. `/proc/interrupts` needs 11 bytes for each CPU.
const LINE_LIMIT: u64 = 128 << 10;
const STREAM_LIMIT: u64 = 256 << 20;
const VALUE_LIMIT: u64 = 64 << 10;
const LINK_LIMIT: usize = 40;

/// This machine, or a copy of some machine's files. Paths are given as on the machine itself.
#[derive(Clone, Debug)]
pub struct Machine {
    root: Option<PathBuf>,
}

impl Machine {
    pub fn live() -> Self {
        Self { root: None }
    }

    /// Links in the tree are followed as if `root` were `/`, so none leads out of it.
    pub fn at(root: &Path) -> Self {
        Self { root: Some(root.to_owned()) }
    }

    /// Whether system calls and the passing of time say anything about this machine.
    pub fn is_live(&self) -> bool {
        self.root.is_none()
    }

    fn locate(&self, path: &str) -> io::Result<PathBuf> {
        let Some(root) = &self.root else { return Ok(path.into()) };
        let mut inside = PathBuf::new();
        follow(root, &mut inside, Path::new(path), &mut 0)?;
        Ok(root.join(inside))
    }

    /// Where a file really is. In a copy, a device or pipe would read from this machine, or hang.
    pub(crate) fn file(&self, path: &str) -> io::Result<PathBuf> {
        let located = self.locate(path)?;
        if !self.is_live() && !located.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(located)
    }

    pub(crate) fn open(&self, path: &str) -> io::Result<File> {
        File::open(self.file(path)?)
    }

    pub(crate) fn exists(&self, path: &str) -> bool {
        self.locate(path).is_ok_and(|located| located.exists())
    }

    /// A short file, without the white space or NUL around its value.
    pub(crate) fn read(&self, path: &str) -> io::Result<String> {
        let mut bytes = Vec::with_capacity(1024);
        self.open(path)?.take(VALUE_LIMIT).read_to_end(&mut bytes)?;
        let padding = |c: char| c.is_whitespace() || c == '\0';
        Ok(tactum_core::text::decode(&bytes).trim_matches(padding).to_owned())
    }

    pub(crate) fn parse<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.read(path).ok()?.parse().ok()
    }

    /// A file that may be too long to hold.
    pub(crate) fn lines(&self, path: &str) -> io::Result<impl Iterator<Item = String> + use<>> {
        Ok(lines(self.open(path)?))
    }

    /// The names in a folder, with `cpu2` before `cpu10`.
    pub(crate) fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.locate(path)?)?.flatten();
        let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        Ok(names)
    }

    /// The paths in a folder whose names start with `prefix`; none if it cannot be read.
    pub(crate) fn children(&self, folder: &str, prefix: &str) -> Vec<String> {
        let names = self.list(folder).unwrap_or_default().into_iter();
        names.filter(|name| name.starts_with(prefix)).map(|n| format!("{folder}/{n}")).collect()
    }

    pub fn online_cpus(&self) -> Option<CpuSet> {
        self.parse("/sys/devices/system/cpu/online").filter(|cpus: &CpuSet| !cpus.is_empty())
    }
}

pub(crate) const CLOCK_SOURCE: &str =
    "/sys/devices/system/clocksource/clocksource0/current_clocksource";

/// From a release such as `6.12.9-rt`.
pub(crate) fn kernel_version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(['.', '-', '+']).map(|part| part.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

pub(crate) fn cpu_path(cpu: usize, file: &str) -> String {
    format!("/sys/devices/system/cpu/cpu{cpu}/{file}")
}

pub(crate) fn lines(source: impl Read) -> impl Iterator<Item = String> {
    let mut reader = BufReader::new(source.take(STREAM_LIMIT));
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let length = reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line).ok()?;
        (length > 0).then(|| String::from_utf8_lossy(&line).trim_end().to_owned())
    })
}

/// The value of the first line like `key: value`.
pub(crate) fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

/// The value of the last line like `KEY="value"`.
pub(crate) fn assignment<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value =
        text.lines().rev().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='));
    Some(value?.trim_matches(['"', '\'']))
}

/// Reads the kernel's hexadecimal notation for CPUs, such as `ff,00000001`.
pub(crate) fn parse_mask(text: &str) -> Option<CpuSet> {
    let digits = text.trim_start_matches("0x").chars().rev().filter(|c| *c != ',');
    let digits: Vec<u32> = digits.map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let cpus = (0..digits.len() * 4).filter(|cpu| digits[cpu / 4] >> (cpu % 4) & 1 == 1);
    (1..=CpuSet::LIMIT / 4).contains(&digits.len()).then(|| cpus.collect())
}

pub(crate) fn mask(cpus: &CpuSet) -> String {
    let mut words = vec![0u32; cpus.iter().next_back().unwrap_or(0) / 32 + 1];
    cpus.iter().for_each(|cpu| words[cpu / 32] |= 1 << (cpu % 32));
    let highest = format!("{:x}", words.pop().unwrap_or(0));
    words.iter().rev().fold(highest, |text, word| format!("{text},{word:08x}"))
}

fn follow(root: &Path, inside: &mut PathBuf, path: &Path, links: &mut usize) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::RootDir => inside.clear(),
            Component::ParentDir => drop(inside.pop()),
            Component::CurDir | Component::Prefix(_) => {}
            Component::Normal(name) => match fs::read_link(root.join(&inside).join(name)) {
                Ok(_) if *links == LINK_LIMIT => return Err(io::Error::other("a loop of links")),
                Ok(target) => {
                    *links += 1;
                    follow(root, inside, &target, links)?;
                }
                Err(_) => inside.push(name),
            },
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn masks_are_grouped_as_the_kernel_reads_them() {
        assert_eq!(super::mask(&"1".parse().unwrap()), "2");
        assert_eq!(super::mask(&"0,4,65".parse().unwrap()), "2,00000000,00000011");
    }
}
