//! Opening devices and their attributes, and explaining who or what stands in the way.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::error::{LIST, OURSELVES};
use crate::name::is_number;
use crate::{Error, ErrorKind};

pub(crate) fn attribute(path: impl AsRef<Path>) -> Option<String> {
    // Some drivers count the end of their string as part of it.
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim_end_matches('\0').trim().into())
}

pub(crate) fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    // So that 10 comes after 9.
    names.sort_by_cached_key(|name| {
        let letters: String = name.chars().filter(|c| !c.is_ascii_digit()).collect();
        (letters, name.len(), name.clone())
    });
    names
}

/// The entries that are `prefix` and a number.
pub(crate) fn numbered(folder: &Path, prefix: &str) -> Vec<String> {
    let mut names = entries(folder);
    names.retain(|name| name.strip_prefix(prefix).is_some_and(is_number));
    names
}

/// Of the entries that are `prefix` and a number, the one that `wanted` is, or is the `name` of.
pub(crate) fn find(folder: &Path, prefix: &str, wanted: &str, what: &str) -> Result<String, Error> {
    let label = |entry: String| (attribute(folder.join(&entry).join("name")), entry);
    let all: Vec<_> = numbered(folder, prefix).into_iter().map(label).collect();
    let short = |entry: &str| entry.trim_start_matches("iio:").to_owned();
    let meant = |(label, entry): &&(Option<String>, String)| {
        short(entry) == wanted || label.as_deref() == Some(wanted)
    };
    match all.iter().filter(meant).collect::<Vec<_>>().as_slice() {
        [] => {
            Err(Error::absent(what, wanted, all.iter().filter_map(|(label, _)| label.as_deref())))
        }
        [(_, entry)] => Ok(entry.clone()),
        several => {
            let several: Vec<_> = several.iter().map(|(_, entry)| short(entry)).collect();
            Err(ambiguous(wanted, &several))
        }
    }
}

pub(crate) fn ambiguous(wanted: &str, candidates: &[String]) -> Error {
    let cause = format!("`{wanted}` is the name of {}", candidates.join(" and "));
    ErrorKind::Unable.because(cause, "write one of those instead")
}

pub(crate) fn open(path: &Path) -> Result<File, Error> {
    tactum_sys::pins::open(path).map_err(|error| explain(path, error))
}

/// For what the kernel would let two programs use at once.
pub(crate) fn open_alone(path: &Path) -> Result<File, Error> {
    let file = open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            drop(file);
            Err(busy(path))
        }
        _ => Ok(file),
    }
}

pub(crate) fn explain(path: &Path, error: io::Error) -> Error {
    let shown = path.display();
    match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            forbidden(path, &error)
        }
        io::ErrorKind::ResourceBusy => busy(path),
        io::ErrorKind::NotFound => ErrorKind::Absent.because(
            format!("{shown} does not exist"),
            format!("load its driver, or in a container pass the device in; {LIST}"),
        ),
        _ => Error::refused(shown, error),
    }
}

fn forbidden(path: &Path, error: &io::Error) -> Error {
    let (shown, user) = (path.display(), tactum_sys::socket::own_user());
    let Some(file) = path.metadata().ok().filter(|_| user != 0) else {
        let fix = "allow it in the container (`--device`) or service unit (`DeviceAllow=`)";
        return ErrorKind::Forbidden.because(format!("{shown} may not be opened: {error}"), fix);
    };
    let (owner, group) = (account("/etc/passwd", file.uid()), account("/etc/group", file.gid()));
    let cause = format!(
        "user {} has no permission to read and write {shown} ({owner}:{group}, mode {:o})",
        account("/etc/passwd", user),
        file.mode() & 0o777
    );
    let fix = if file.mode() & 0o060 == 0o060 && file.gid() != 0 {
        format!(
            "join the group (`sudo usermod -aG {group} $USER`) and log in again, or run as root"
        )
    } else {
        "run as root, or give the file to a group of yours with a udev rule".into()
    };
    ErrorKind::Forbidden.because(cause, fix)
}

fn account(list: &str, id: u32) -> String {
    let (list, id) = (attribute(list).unwrap_or_default(), id.to_string());
    let entry = list.lines().find(|line| line.split(':').nth(2) == Some(&id));
    entry.and_then(|line| line.split(':').next()).map_or(id, Into::into)
}

fn busy(path: &Path) -> Error {
    Error::held_by(holder_of(path).unwrap_or("a process of another user, or the kernel".into()))
}

pub(crate) fn holder_of(path: &Path) -> Option<String> {
    let path = path.canonicalize().ok()?;
    holder(|target, _| target == path)
}

/// The oldest process with a descriptor that `holds`, by its target and the path of its `fdinfo`.
pub(crate) fn holder(holds: impl Fn(&Path, &Path) -> bool) -> Option<String> {
    let describe = |id: String| {
        let process = Path::new("/proc").join(&id);
        let mut descriptors = fs::read_dir(process.join("fd")).ok()?.flatten();
        descriptors.find(|descriptor| {
            let info = process.join("fdinfo").join(descriptor.file_name());
            descriptor.path().read_link().is_ok_and(|target| holds(&target, &info))
        })?;
        if id == std::process::id().to_string() {
            return Some(OURSELVES.into());
        }
        Some(format!("{} (process {id})", attribute(process.join("comm"))?))
    };
    numbered(Path::new("/proc"), "").into_iter().find_map(describe)
}
