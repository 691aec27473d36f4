//! A trace instance of our own, which leaves the system's tracing as it is and never stays behind.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use tactum_core::{Instant, Nanos};
use tactum_sys::clock::Clock;
use tactum_sys::tracefs::TraceMount;

/// The hidden first argument that makes the program a [`janitor_main`].
pub const JANITOR_ARGUMENT: &str = "__trace-janitor";

const PREFIX: &str = "tactum-";
/// An instance that is younger may not be in use yet.
const SETTING_UP: Nanos = Nanos::from_secs(10);

/// An instance's folder, removed on drop or, if the process is killed, by the janitor.
pub(super) struct Folder {
    pub path: PathBuf,
    janitor: Option<Child>,
    /// While a file in it is open the folder cannot be removed, which marks it as in use.
    in_use: Option<File>,
    _mount: TraceMount,
}

impl Folder {
    pub fn create() -> io::Result<Self> {
        let mount = TraceMount::open()?;
        let instances = mount.path().join("instances");
        remove_abandoned(&instances)?;
        // Process ids repeat across containers, which share the kernel's instances.
        let unique = Clock::Monotonic.now().0;
        let name = format!("{PREFIX}{}-{unique}", std::process::id());
        let path = instances.join(&name);
        fs::create_dir(&path)?;
        let in_use = File::open(path.join("tracing_on")).ok();
        let janitor = Command::new("/proc/self/exe")
            .arg0("tactum")
            .args([JANITOR_ARGUMENT, &name])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Ok(Self { path, janitor: janitor.ok(), in_use, _mount: mount })
    }

    pub fn set(&self, file: &str, value: &str) -> io::Result<()> {
        fs::write(self.path.join(file), value)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.in_use = None;
        let _ = fs::remove_dir(&self.path);
        if let Some(janitor) = &mut self.janitor {
            let _ = janitor.wait();
        }
    }
}

/// Removes what was left when a process died together with its janitor. The kernel refuses to
/// remove an instance that is in use.
fn remove_abandoned(instances: &Path) -> io::Result<()> {
    let now = Clock::Monotonic.now();
    for entry in fs::read_dir(instances)?.flatten() {
        let name = entry.file_name();
        let made = name
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX)?.split_once('-')?.1.parse().ok());
        if made.is_some_and(|made| now - Instant(made) > SETTING_UP) {
            let _ = fs::remove_dir(entry.path());
        }
    }
    Ok(())
}

/// Waits until the parent has gone, however it went, and removes its trace instance.
pub fn janitor_main(arguments: &[OsString]) -> ExitCode {
    let name = arguments.first().and_then(|name| name.to_str());
    let name = name.filter(|name| name.starts_with(PREFIX) && !name.contains('/'));
    let (Some(name), Ok(mount)) = (name, TraceMount::open()) else { return ExitCode::FAILURE };
    // A service manager signals all processes at once, and this one must be the last to go.
    tactum_sys::signal::block_in_this_thread();
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let folder = mount.path().join("instances").join(name);
    // The parent's other files may still be closing.
    for _ in 0..100 {
        if fs::remove_dir(&folder).is_ok() || !folder.exists() {
            return ExitCode::SUCCESS;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    ExitCode::FAILURE
}
