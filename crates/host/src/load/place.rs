//! Where a load keeps its files.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tactum_core::text::printable;
use tactum_results::Limitation;
use tactum_sys::storage::Volume;

use super::limitation;
use super::spec::Load;

/// By convention on a disk, even where `/tmp` is not.
const FALLBACK: &str = "/var/tmp";

/// The folder for the load's files. For `build` it is a new name, which the keeper makes.
pub(super) fn choose(load: &Load, scratch: &Path) -> Result<PathBuf, Limitation> {
    match load {
        Load::Disk => on_a_disk(scratch, Path::new(FALLBACK))?.ok_or_else(|| {
            let cause = format!("{} is in memory, and {FALLBACK} is no disk", shown(scratch));
            limitation(cause, "put --out on a disk, or name a folder on one with usb:DIR")
        }),
        Load::Usb(folder) if Volume::of(folder).map_err(unusable(folder))?.in_memory => {
            let cause = format!("{} is in memory, not on a drive", shown(folder));
            Err(limitation(cause, "mount the drive and name a folder on it"))
        }
        Load::Usb(folder) => Ok(folder.clone()),
        Load::Build => {
            let parent = on_a_disk(scratch, Path::new(FALLBACK))?.unwrap_or_else(|| scratch.into());
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            Ok(parent.join(format!(".tactum-build-{}-{now:x}", std::process::id())))
        }
        _ => Ok(scratch.into()),
    }
}

fn on_a_disk(scratch: &Path, fallback: &Path) -> Result<Option<PathBuf>, Limitation> {
    if !Volume::of(scratch).map_err(unusable(scratch))?.in_memory {
        return Ok(Some(scratch.into()));
    }
    Ok(Volume::of(fallback).is_ok_and(|volume| !volume.in_memory).then(|| fallback.into()))
}

pub(super) fn unusable(folder: &Path) -> impl Fn(io::Error) -> Limitation {
    move |error| {
        limitation(
            format!("cannot use files in {}: {error}", shown(folder)),
            "give --out or usb:DIR a folder that you may write to, on a sound drive with free space",
        )
    }
}

fn shown(folder: &Path) -> String {
    printable(&folder.to_string_lossy()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_never_passes_for_a_disk() {
        let (memory, disk) = (Path::new("/dev/shm"), Path::new(env!("CARGO_MANIFEST_DIR")));
        let mounts = std::fs::read_to_string("/proc/mounts").unwrap();
        let both = mounts.contains(" /dev/shm tmpfs ") && !Volume::of(disk).unwrap().in_memory;
        if !tactum_testkit::need(both, "a tmpfs on /dev/shm and a checkout on a disk") {
            return;
        }
        assert_eq!(on_a_disk(disk, memory), Ok(Some(disk.into())));
        assert_eq!(on_a_disk(memory, disk), Ok(Some(disk.into())));
        assert_eq!(on_a_disk(memory, memory), Ok(None));
        assert!(choose(&Load::Usb(memory.into()), disk).unwrap_err().cause.contains("in memory"));
    }
}
