//! A trace instance of our own, which leaves the system's tracing as it is.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use tactum_core::CpuSet;
use tactum_results::Limitation;
use tactum_sys::tracefs::{TraceMount, open_without_blocking};

use super::events::{Decoder, ESSENTIAL, HELPFUL};
use super::ring::{PageLayout, Ring};
use super::tasks::Identity;

/// The hidden first argument that makes the program a [`janitor_main`].
pub const JANITOR_ARGUMENT: &str = "__trace-janitor";

const PREFIX: &str = "tactum-";
/// Per traced CPU: about a quarter of a second of the heaviest load.
const BUFFER_KIB: &str = "4096";

/// Records scheduling and interrupts on some CPUs, while a [`Recording`] lives.
pub struct Tracer {
    decoder: Decoder,
    layout: PageLayout,
    folder: Folder,
}

/// Tracing stops when this is dropped.
pub(super) struct Recording(File);

/// The instance's folder, removed on drop or, if the process is killed, by the janitor.
struct Folder {
    path: PathBuf,
    janitor: Option<Child>,
    /// While a file in it is open the folder cannot be removed, which marks it as in use.
    in_use: Option<File>,
    _mount: TraceMount,
}

impl Tracer {
    pub fn open(cpus: &CpuSet) -> Result<Self, Limitation> {
        Self::set_up(cpus).map_err(|error| Limitation {
            cause: format!(
                "kernel tracing is not available ({error}), so spikes get a kind of cause at \
                 best, and no name"
            ),
            fix: match error.kind() {
                io::ErrorKind::PermissionDenied => {
                    "run as root, or with CAP_SYS_ADMIN and CAP_DAC_OVERRIDE"
                }
                _ => "use a kernel with CONFIG_EVENT_TRACING",
            }
            .into(),
        })
    }

    fn set_up(cpus: &CpuSet) -> io::Result<Self> {
        let folder = Folder::create()?;
        let set = |file: &str, value: &str| fs::write(folder.path.join(file), value);
        set("tracing_on", "0")?;
        set("trace_clock", "mono")?;
        set("tracing_cpumask", &mask(cpus))?;
        set("buffer_size_kb", "16")?;
        for cpu in cpus.iter() {
            set(&format!("per_cpu/cpu{cpu}/buffer_size_kb"), BUFFER_KIB)?;
        }
        // The events carry the names that we need, so the kernel need not keep a table of them.
        let _ = set("options/record-cmd", "0");

        let events = folder.path.join("events");
        let mut decoder = Decoder::default();
        let mut enable = |event: &Path| {
            decoder.learn(&fs::read_to_string(event.join("format"))?)?;
            fs::write(event.join("enable"), "1")
        };
        ESSENTIAL.iter().try_for_each(|event| enable(&events.join(event)))?;
        // Which of these a kernel has depends on its architecture.
        let vectors = fs::read_dir(events.join("irq_vectors")).into_iter().flatten().flatten();
        let is_handler = |name: &str| name.ends_with("_entry") || name.ends_with("_exit");
        let vectors = vectors.filter(|entry| is_handler(&entry.file_name().to_string_lossy()));
        let helpful = HELPFUL.iter().map(|event| events.join(event));
        for event in helpful.chain(vectors.map(|entry| entry.path())) {
            let _ = enable(&event);
        }
        // This file gives its text to the first read only.
        let mut header = [0; 4096];
        let length = File::open(events.join("header_page"))?.read(&mut header)?;
        let layout = PageLayout::parse(&String::from_utf8_lossy(&header[..length]))?;
        Ok(Self { decoder, layout, folder })
    }

    /// Starts with an empty buffer. Wake-ups and faults are recorded for `threads` only.
    pub(super) fn record(&self, threads: &[Identity]) -> io::Result<Recording> {
        let path = &self.folder.path;
        let any = |test: fn(&Identity) -> String| {
            threads.iter().map(test).collect::<Vec<_>>().join(" || ")
        };
        // Without a filter there are merely more events.
        let _ =
            fs::write(path.join("events/sched/sched_waking/filter"), any(Identity::woken_filter));
        let faults = path.join("events/exceptions/page_fault_user/filter");
        let _ = fs::write(faults, any(Identity::current_filter));
        fs::write(path.join("trace"), "")?;
        let mut switch = File::options().write(true).open(path.join("tracing_on"))?;
        switch.write_all(b"1")?;
        Ok(Recording(switch))
    }

    pub(super) fn ring(&self, cpu: usize) -> io::Result<Ring<File>> {
        let pipe = self.folder.path.join(format!("per_cpu/cpu{cpu}/trace_pipe_raw"));
        Ok(Ring::new(open_without_blocking(&pipe)?, self.layout))
    }

    pub(super) fn decoder(&self) -> &Decoder {
        &self.decoder
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.0.write_all(b"0");
    }
}

impl Folder {
    fn create() -> io::Result<Self> {
        let mount = TraceMount::open()?;
        let instances = mount.path().join("instances");
        remove_abandoned(&instances)?;
        // Process ids repeat across containers, which share the kernel's instances.
        let unique = tactum_sys::clock::Clock::Monotonic.now().0;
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
/// remove an instance that is in use; one that was just made may not be in use yet.
fn remove_abandoned(instances: &Path) -> io::Result<()> {
    let now = tactum_sys::clock::Clock::Monotonic.now().0;
    for entry in fs::read_dir(instances)?.flatten() {
        let name = entry.file_name();
        let made = name
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX)?.split_once('-')?.1.parse().ok());
        if made.is_some_and(|made: i64| now - made > 10_000_000_000) {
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

/// The kernel's notation: hexadecimal, in groups of 32 bits.
fn mask(cpus: &CpuSet) -> String {
    let group = |index: usize| {
        let bits = (0..32).filter(|bit| cpus.contains(index * 32 + bit));
        format!("{:x}", bits.fold(0u32, |group, bit| group | 1 << bit))
    };
    let last = cpus.iter().next_back().unwrap_or(0);
    (0..=last / 32).rev().map(group).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    #[test]
    fn masks_are_grouped_as_the_kernel_reads_them() {
        assert_eq!(super::mask(&"1".parse().unwrap()), "2");
        assert_eq!(super::mask(&"0,4,65".parse().unwrap()), "2,0,11");
    }
}
