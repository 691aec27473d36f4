//! What the benchmarks share.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

pub const TACTUM: &str = env!("CARGO_BIN_EXE_tactum");

#[derive(Default)]
pub struct Scores {
    pub missed: usize,
}

impl Scores {
    pub fn judge(&mut self, what: &str, measured: f64, target: std::ops::RangeInclusive<f64>) {
        let met = target.contains(&measured);
        self.missed += usize::from(!met);
        let (figure, verdict) =
            (tactum_core::units::three_digits(measured), if met { "met" } else { "MISSED" });
        println!(
            "  {what:<58} {figure:>9}   target {} to {}: {verdict}",
            target.start(),
            target.end()
        );
    }
}

/// Runs a command line to its end, and returns what it printed.
pub fn output(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| format!("{name}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{name}: {}", String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

pub fn scratch() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| error.to_string())
}

/// The first run of a measuring command, which must have been real-time.
pub fn tactum_run(arguments: &str) -> Result<Value, String> {
    let folder = scratch()?;
    let printed =
        output(Command::new(TACTUM).args(arguments.split(' ')).arg("--json").current_dir(&folder))?;
    let run = json(&printed)?["runs"][0].take();
    if run["realtime"] == true {
        Ok(run)
    } else {
        Err(format!("not real-time: {}", run["limitations"]))
    }
}

pub fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NAN)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The same load for every program: an ordinary thread that computes on each CPU.
pub fn under_cpu_load<T>(work: impl FnOnce() -> T) -> T {
    let done = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for cpu in tactum_sys::sched::affinity().unwrap_or_default().iter() {
            scope.spawn(move || {
                let _ = tactum_sys::sched::set_affinity(&tactum_core::CpuSet::one(cpu));
                while !done.load(Ordering::Relaxed) {
                    std::hint::black_box(std::hint::black_box(1.5f64).sqrt());
                }
            });
        }
        let outcome = work();
        done.store(true, Ordering::Relaxed);
        outcome
    })
}
