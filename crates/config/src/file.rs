//! Reading a file up to a limit, and replacing one as a whole or not at all.

use std::cell::RefCell;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use tactum_core::{Bytes, Refused};

thread_local! {
    static NOTED: RefCell<Option<Vec<PathBuf>>> = const { RefCell::new(None) };
}

/// Also gives the files that `work` [`read`] on this thread, such as those that others include.
pub fn noting_reads<T>(work: impl FnOnce() -> T) -> (T, Vec<PathBuf>) {
    let outer = NOTED.replace(Some(Vec::new()));
    let outcome = work();
    (outcome, NOTED.replace(outer).unwrap_or_default())
}

/// The cause of a refusal follows the file's name: "is larger than 4 MiB".
pub fn read(path: &Path, limit: Bytes) -> Result<Vec<u8>, Refused> {
    let too_large =
        || Refused::new(format!("is larger than {limit}"), "check that it is the right file");
    let file = File::open(path).map_err(unreadable)?;
    NOTED.with_borrow_mut(|noted| noted.iter_mut().for_each(|noted| noted.push(path.into())));
    if file.metadata().map_err(unreadable)?.len() > limit.0 {
        return Err(too_large());
    }
    // A pipe or a device has no length to check beforehand.
    let mut bytes = Vec::new();
    file.take(limit.0 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit.0 { Err(too_large()) } else { Ok(bytes) }
}

fn unreadable(error: io::Error) -> Refused {
    let fix = match error.kind() {
        ErrorKind::NotFound => "check the path",
        ErrorKind::PermissionDenied => "give this user permission to read it",
        ErrorKind::IsADirectory => "name a file inside it",
        _ => "check the file and the device that it is on",
    };
    Refused::new(format!("cannot be read: {error}"), fix)
}

/// Returns once the disk has it; a crash leaves either the old file or the new one. A symbolic
/// link keeps pointing at the file, the file keeps its permissions, and what is no regular file
/// is left alone.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let old = target.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let folder = folder_of(&target);
    Draft::remove_abandoned(folder);
    let draft = Draft::write(folder, |file| file.write_all(bytes))?;
    if let Some(old) = old {
        // Some file systems, such as FAT, have none to set.
        let _ = fs::set_permissions(&draft.0, Permissions::from_mode(old.mode() & 0o777));
    }
    draft.publish(&target)
}

/// `.` for a bare name.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A hidden file that is complete on disk, and is removed unless it is published.
pub struct Draft(PathBuf);

impl Draft {
    const PREFIX: &str = ".tactum-draft-";

    pub fn write(
        folder: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let (draft, file) = loop {
            let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
            let path = folder.join(format!("{}{}-{serial}", Self::PREFIX, std::process::id()));
            match File::create_new(&path) {
                Ok(file) => break (Self(path), file),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error),
            }
        };
        let mut file = BufWriter::with_capacity(64 << 10, file);
        fill(&mut file)?;
        file.into_inner()?.sync_all()?;
        Ok(draft)
    }

    pub fn publish(self, target: &Path) -> io::Result<()> {
        fs::rename(&self.0, target)?;
        match File::open(folder_of(target)).and_then(|folder| folder.sync_all()) {
            // The file system has no way to sync a folder.
            Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
            outcome => outcome,
        }
    }

    /// Removes what a killed run left.
    pub fn remove_abandoned(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let owner = name.to_str().and_then(|name| name.strip_prefix(Self::PREFIX));
            let Some((process, _)) = owner.and_then(|owner| owner.split_once('-')) else {
                continue;
            };
            if !Path::new("/proc").join(process).exists() {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_read_beyond_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "four").unwrap();
        assert_eq!(read(file.path(), Bytes(4)).unwrap(), b"four");
        for path in [file.path(), Path::new("/dev/zero")] {
            assert_eq!(read(path, Bytes(3)).unwrap_err().cause, "is larger than 3 B");
        }
    }

    #[test]
    fn a_private_file_stays_private() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
        replace(file.path(), b"new").unwrap();
        assert_eq!(file.path().metadata().unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn replacing_keeps_links_spares_other_kinds_and_leaves_no_litter() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link, socket] = ["file", "link", "socket"].map(|name| folder.path().join(name));
        // No process has such an id.
        fs::write(folder.path().join(".tactum-draft-99999999-0"), "killed").unwrap();
        replace(&file, b"old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        replace(&link, b"new").unwrap();
        assert!(link.is_symlink() && fs::read(&file).unwrap() == b"new");
        let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        assert!(replace(&socket, b"new").is_err() && !socket.is_file());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }
}
