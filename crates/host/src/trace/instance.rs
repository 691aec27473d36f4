//! Which events are recorded, and where.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use tactum_core::CpuSet;
use tactum_results::Limitation;
use tactum_sys::tracefs::open_without_blocking;

use super::events::{Decoder, ESSENTIAL, HELPFUL, WAKING};
use super::folder::Folder;
use super::ring::{PageLayout, Ring};
use super::tasks::Identity;
use crate::machine::mask;

/// Per measured CPU: about a quarter of a second of the heaviest load.
const ACTIVITY_KIB: &str = "4096";
/// Per CPU of the machine: 7000 wake-ups.
const WAKES_KIB: &str = "256";

/// Records scheduling and interrupts on some CPUs, while a [`Recording`] lives.
pub struct Tracer {
    decoder: Decoder,
    layout: PageLayout,
    /// Everything that happens on the measured CPUs.
    activity: Folder,
    /// Only our own threads' wake-ups, but on every CPU: the kernel moves the timers of an
    /// isolated CPU to another, and an interrupt that wakes a thread can arrive anywhere.
    wakes: Folder,
}

/// Tracing stops when this is dropped.
pub(super) struct Recording(Vec<File>);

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
        let instance = |kibibytes| {
            let folder = Folder::create()?;
            folder.set("tracing_on", "0")?;
            folder.set("buffer_size_kb", kibibytes)?;
            folder.set("trace_clock", "mono")?;
            // The events carry the names that we need, so the kernel need not keep a table of them.
            let _ = folder.set("options/record-cmd", "0");
            Ok::<_, io::Error>(folder)
        };
        let (activity, wakes) = (instance("16")?, instance(WAKES_KIB)?);
        activity.set("tracing_cpumask", &mask(cpus))?;
        for cpu in cpus.iter() {
            activity.set(&format!("per_cpu/cpu{cpu}/buffer_size_kb"), ACTIVITY_KIB)?;
        }

        let events = activity.path.join("events");
        let mut decoder = Decoder::default();
        let mut enable = |event: &Path| {
            decoder.learn(&fs::read_to_string(event.join("format"))?)?;
            fs::write(event.join("enable"), "1")
        };
        enable(&wakes.path.join("events").join(WAKING))?;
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
        Ok(Self { decoder, layout, activity, wakes })
    }

    /// Starts with empty buffers. Wake-ups and faults are recorded for `threads` only.
    pub(super) fn record(&self, threads: &[Identity]) -> io::Result<Recording> {
        let any = |test: fn(&Identity) -> String| {
            threads.iter().map(test).collect::<Vec<_>>().join(" || ")
        };
        // Without a filter there are merely more events.
        let _ = self.wakes.set(&format!("events/{WAKING}/filter"), &any(Identity::woken_filter));
        let _ = self
            .activity
            .set("events/exceptions/page_fault_user/filter", &any(Identity::current_filter));
        let mut recording = Recording(Vec::new());
        for folder in [&self.wakes, &self.activity] {
            folder.set("trace", "")?;
            recording.0.push(File::options().write(true).open(folder.path.join("tracing_on"))?);
        }
        recording.0.iter_mut().try_for_each(|switch| switch.write_all(b"1"))?;
        Ok(recording)
    }

    pub(super) fn activity(&self, cpu: usize) -> io::Result<Ring<File>> {
        self.ring(&self.activity.path.join(format!("per_cpu/cpu{cpu}")))
    }

    /// Of each CPU that is online.
    pub(super) fn wakes(&self) -> io::Result<Vec<(usize, Ring<File>)>> {
        let ring = |entry: fs::DirEntry| {
            let cpu = entry.file_name().to_str()?.strip_prefix("cpu")?.parse().ok()?;
            Some((cpu, self.ring(&entry.path()).ok()?))
        };
        Ok(fs::read_dir(self.wakes.path.join("per_cpu"))?.flatten().filter_map(ring).collect())
    }

    fn ring(&self, cpu_folder: &Path) -> io::Result<Ring<File>> {
        Ok(Ring::new(open_without_blocking(&cpu_folder.join("trace_pipe_raw"))?, self.layout))
    }

    pub(super) fn decoder(&self) -> &Decoder {
        &self.decoder
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        for switch in &mut self.0 {
            let _ = switch.write_all(b"0");
        }
    }
}
