//! Writing files so that a crash, a full disk or a second run loses nothing.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;

use tactum_config::file::{self, Draft};

use super::{REPORT_NAME, RESULT_NAME, json};
use crate::{InputError, ResultFile};

/// The folder for one command's result and report, reserved for it until this is dropped.
#[derive(Debug)]
pub struct OutDir {
    path: PathBuf,
    /// The folders that did not exist before, innermost first.
    created: Vec<PathBuf>,
    lock: Option<File>,
    first_result: Once,
}

impl OutDir {
    /// Takes the `chosen` folder, or makes a dated one in the current folder, and proves that it
    /// takes a file. An earlier result is replaced only with `overwrite`, and not before the
    /// first write.
    pub fn create(chosen: Option<&Path>, overwrite: bool) -> Result<Self, InputError> {
        let mut out = match chosen {
            Some(path) => Self::chosen(path)?,
            None => Self::dated()?,
        };
        out.reserve()?;
        for name in [RESULT_NAME, REPORT_NAME] {
            let Ok(existing) = out.path.join(name).symlink_metadata() else { continue };
            if existing.is_dir() {
                let cause = format!("holds a folder named {name}");
                return Err(InputError::new(&out.path, cause, "choose another --out"));
            }
            if !overwrite {
                let fix = "choose another --out, or add --force to replace it";
                return Err(InputError::new(&out.path, format!("already holds {name}"), fix));
            }
        }
        Draft::write(&out.path, |file| file.write_all(&[0; 4096]))
            .map_err(|error| unwritable(&out.path, &error, "--out"))?;
        Ok(out)
    }

    fn chosen(path: &Path) -> Result<Self, InputError> {
        if path.as_os_str().is_empty() {
            let cause = "the output folder's name is empty";
            return Err(InputError::new(Path::new("--out"), cause, "name a folder"));
        }
        let absent = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
        let created = path.ancestors().take_while(absent).map(Path::to_owned).collect();
        let out = Self { path: path.to_owned(), created, lock: None, first_result: Once::new() };
        fs::create_dir_all(path).map_err(|error| unwritable(path, &error, "--out"))?;
        Ok(out)
    }

    fn dated() -> Result<Self, InputError> {
        let name = jiff::Zoned::now().strftime("tactum-%Y%m%d-%H%M%S").to_string();
        let mut path = PathBuf::from(&name);
        let mut suffix = 1;
        loop {
            match fs::create_dir(&path) {
                Ok(()) => {
                    return Ok(Self {
                        created: vec![path.clone()],
                        path,
                        lock: None,
                        first_result: Once::new(),
                    });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => suffix += 1,
                Err(error) => return Err(unwritable(&path, &error, "--out")),
            }
            path = format!("{name}-{suffix}").into();
        }
    }

    /// The kernel drops the lock with the process, so a crash leaves nothing stale.
    fn reserve(&mut self) -> Result<(), InputError> {
        let folder =
            File::open(&self.path).map_err(|error| unwritable(&self.path, &error, "--out"))?;
        match folder.try_lock() {
            Ok(()) => {
                self.lock = Some(folder);
                Draft::remove_abandoned(&self.path);
            }
            Err(TryLockError::WouldBlock) => {
                self.created.clear();
                let fix = "choose another --out, or wait until that run has ended";
                return Err(InputError::new(&self.path, "another tactum is writing here", fix));
            }
            // Some network file systems cannot lock a folder, which is no reason not to measure.
            Err(TryLockError::Error(_)) => {}
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file `name` as a whole or not at all, and returns its path once it is on disk.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<PathBuf> {
        self.write_with(name, |file| file.write_all(bytes))
    }

    /// [Writes](Self::write) `result.json` without holding its text in memory.
    pub fn write_result(&self, result: &ResultFile) -> io::Result<PathBuf> {
        self.replace_result(|file| json::write(file, result))
    }

    pub(super) fn replace_result(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let path = self.write_with(RESULT_NAME, fill)?;
        // After a crash, an earlier run's report would pass for this one's.
        self.first_result.call_once(|| drop(fs::remove_file(self.path.join(REPORT_NAME))));
        Ok(path)
    }

    fn write_with(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let target = self.path.join(name);
        Draft::write(&self.path, fill)?.publish(&target)?;
        Ok(target)
    }
}

impl Drop for OutDir {
    fn drop(&mut self) {
        // Only an empty folder can be removed, so whatever was written stays.
        for folder in &self.created {
            let _ = fs::remove_dir(folder);
        }
        // Closing would not do: a child process shares the lock until it calls exec.
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
    }
}

/// Writes a single file as a whole or not at all, and over an existing one only with `overwrite`.
/// A pipe or a device, such as `/dev/stdout`, is written to and never replaced.
pub fn write_new(path: &Path, bytes: &[u8], overwrite: bool) -> Result<(), InputError> {
    let failed = |error| unwritable(path, &error, "path");
    match path.metadata() {
        Ok(existing) if existing.is_dir() => {
            return Err(InputError::new(path, "is a folder", "name a file inside it"));
        }
        Ok(existing) if !existing.is_file() => return fs::write(path, bytes).map_err(failed),
        Ok(_) if !overwrite => {
            let fix = "choose another name, or add --force to replace it";
            return Err(InputError::new(path, "already exists", fix));
        }
        Ok(_) => {}
        Err(_) => fs::create_dir_all(file::folder_of(path)).map_err(failed)?,
    }
    file::replace(path, bytes).map_err(failed)
}

fn unwritable(path: &Path, error: &io::Error, choice: &str) -> InputError {
    let (cause, fix) = match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory => (
            "cannot be written: a file stands where a folder is needed".into(),
            format!("choose another {choice}"),
        ),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => (
            format!("cannot be written: {error}"),
            format!("free some space, or choose another {choice}"),
        ),
        _ => (
            format!("cannot be written: {error}"),
            format!("choose another {choice}, where this user may write"),
        ),
    };
    InputError::new(path, cause, fix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_report_of_a_replaced_result_goes_with_it() {
        let folder = tempfile::tempdir().unwrap();
        let report = folder.path().join(REPORT_NAME);
        fs::write(&report, "PASS").unwrap();
        let out = OutDir::create(Some(folder.path()), true).unwrap();
        assert!(report.exists());
        out.write_result(&ResultFile::default()).unwrap();
        assert!(!report.exists());
        // One that the user renders from a checkpoint stays.
        fs::write(&report, "so far").unwrap();
        out.write_result(&ResultFile::default()).unwrap();
        assert!(report.exists());
    }

    #[test]
    fn a_write_that_fails_halfway_leaves_the_last_checkpoint_and_no_litter() {
        let folder = tempfile::tempdir().unwrap();
        let out = OutDir::create(Some(folder.path()), false).unwrap();
        let path = out.write(RESULT_NAME, b"first").unwrap();
        let outcome = out.write_with(RESULT_NAME, |file| {
            file.write_all(&[b'x'; 100_000])?;
            Err(ErrorKind::StorageFull.into())
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(fs::read(path).unwrap(), b"first");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
