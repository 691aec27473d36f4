//! Finding the files that fuzzing starts from.

use std::path::{Path, PathBuf};

/// Longer files are left out, since they would only slow a fuzzer down.
const LONGEST: u64 = 64 << 10;

/// The repository's own files, and perhaps a folder of samples from real machines.
pub struct Seeds {
    pub samples: Option<PathBuf>,
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

pub fn example(path: &str) -> Vec<u8> {
    std::fs::read(in_repository("examples").join(path)).expect(path)
}

pub fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().into()).collect()
}

impl Seeds {
    pub fn with_samples() -> Self {
        Self { samples: std::env::var_os("TACTUM_SAMPLES").map(Into::into) }
    }

    /// Whole files at or below `examples/FOLDER` and `SAMPLES/FOLDER`, for each folder.
    pub fn files(&self, folders: &[&str], endings: &[&str]) -> Vec<Vec<u8>> {
        let is_short = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() <= LONGEST);
        let paths = self.paths(folders, endings).into_iter().filter(is_short);
        paths.filter_map(|path| std::fs::read(path).ok()).collect()
    }

    /// The first `length` bytes of such files, however long they are.
    pub fn beginnings(&self, folders: &[&str], endings: &[&str], length: usize) -> Vec<Vec<u8>> {
        let files = self.paths(folders, endings).into_iter().flat_map(std::fs::read);
        files.map(|bytes| bytes[..length.min(bytes.len())].into()).collect()
    }

    fn paths(&self, folders: &[&str], endings: &[&str]) -> Vec<PathBuf> {
        let roots = self.samples.iter().cloned().chain([in_repository("examples")]);
        let mut open: Vec<_> =
            roots.flat_map(|root| folders.iter().map(move |folder| root.join(folder))).collect();
        let mut found = Vec::new();
        while let Some(path) = open.pop() {
            if let Ok(entries) = path.read_dir() {
                open.extend(entries.flatten().map(|entry| entry.path()));
            } else if path.extension().is_some_and(|it| endings.iter().any(|known| it == *known)) {
                found.push(path);
            }
        }
        found.sort();
        found
    }
}
