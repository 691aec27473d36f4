//! What the kernel has counted for a process at one end of a virtual wire.

use std::time::Duration;

use crate::namespace::Process;

/// The number in this column of the line that begins with `label`.
fn column(path: &str, label: &str, column: usize) -> Option<f64> {
    let text = std::fs::read_to_string(path).ok()?;
    let line = text.lines().find(|line| line.trim_start().starts_with(label))?;
    line.split_whitespace().nth(column)?.parse().ok()
}

/// Of all threads, in nanoseconds.
pub fn cpu_time(id: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
    threads
        .filter_map(|thread| column(&format!("{}/schedstat", thread.path().display()), "", 0))
        .sum()
}

pub fn frames_sent(id: u32) -> f64 {
    column(&format!("/proc/{id}/net/dev"), "wire", 10).unwrap_or(f64::NAN)
}

pub fn frames_received(id: u32) -> f64 {
    column(&format!("/proc/{id}/net/dev"), "wire", 2).unwrap_or(f64::NAN)
}

/// Returns its peak resident megabytes, writing of the result included.
pub fn stop(end: &mut Process, id: u32) -> f64 {
    std::thread::scope(|scope| {
        let mut peak = column(&format!("/proc/{id}/status"), "VmHWM", 1).unwrap_or(f64::NAN);
        scope.spawn(|| end.stop());
        while let Some(kibibytes) = column(&format!("/proc/{id}/status"), "VmHWM", 1) {
            peak = kibibytes;
            std::thread::sleep(Duration::from_micros(200));
        }
        peak * 1024.0 / 1e6
    })
}
