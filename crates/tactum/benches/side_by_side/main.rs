//! Runs tactum and its peers in turn on this machine, and prints each ratio beside its target.
//!
//! `cargo bench -p tactum [-- WORD…]`, as root and with nothing else running. See docs/benchmarks.md.

mod accounts;
mod bare;
mod bare_exchange;
mod catalogue;
mod channel_access;
mod control;
mod corba;
mod events;
#[path = "../../tests/cli/namespace.rs"]
mod namespace;
mod needs;
mod pins;
mod ports;
mod powerlink;
mod powerlink_analyze;
mod records;
mod scores;
mod support;
mod timer;
mod tsn;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitCode};
use std::time::Instant;

use tactum_host::machine::Machine;

use catalogue::{BENCHMARKS, Benchmark};
use scores::Scores;
use support::{TACTUM, output};

fn main() -> ExitCode {
    let (flags, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if let Some(word) = words.iter().find(|word| !BENCHMARKS.iter().any(|it| it.answers_to(word))) {
        eprintln!("error: no benchmark is called `{word}`\nfix: `--list` names them all");
        return ExitCode::from(2);
    }
    let is_wanted = |it: &&Benchmark| words.is_empty() || words.iter().any(|w| it.answers_to(w));
    let chosen = BENCHMARKS.iter().filter(is_wanted);
    if flags.iter().any(|flag| flag == "--list") {
        for benchmark in chosen {
            let lack = benchmark.lack().map(|lack| format!("needs {lack}")).unwrap_or_default();
            println!("{:<28} {:<9} {lack}", benchmark.name, benchmark.group);
        }
        return ExitCode::SUCCESS;
    }
    match setting() {
        Ok(setting) => run(chosen, &setting),
        Err(reason) => {
            eprintln!("error: {reason}");
            ExitCode::from(3)
        }
    }
}

fn run<'a>(chosen: impl Iterator<Item = &'a Benchmark>, setting: &str) -> ExitCode {
    let (mut scores, mut skipped, mut failed) = (Scores::default(), Vec::new(), Vec::new());
    let all_began = Instant::now();
    for benchmark @ Benchmark { name, measure, .. } in chosen {
        if let Some(lack) = benchmark.lack() {
            println!("\n{name}\n  SKIPPED: needs {lack}");
            skipped.push(format!("SKIPPED {name}: needs {lack}"));
            continue;
        }
        println!("\n{name}");
        scores.begin(name);
        let began = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| measure(&mut scores)));
        scores.print_latest();
        if let Err(reason) = outcome.unwrap_or_else(|_| Err("it panicked; see above".into())) {
            println!("  FAILED: {reason}");
            failed.push(format!("FAILED {name}: {}", reason.lines().next().unwrap_or_default()));
        }
        println!("  {name} took {:.0} s", began.elapsed().as_secs_f64());
    }
    println!("\nAll of it took {:.0} s.", all_began.elapsed().as_secs_f64());
    skipped.iter().chain(&failed).for_each(|line| println!("{line}"));
    println!("\n{setting}\n\n{}", scores.table());
    if scores.any_missed() || !failed.is_empty() {
        ExitCode::FAILURE
    } else {
        ExitCode::from(if skipped.is_empty() { 0 } else { 3 })
    }
}

/// What is measured and on what, unless no benchmark can run here.
fn setting() -> Result<String, String> {
    let cpus = tactum_sys::sched::affinity().unwrap_or_default();
    if !tactum_testkit::is_root() || !cpus.iter().take(2).eq([0, 1]) {
        return Err("the benchmarks need root, and CPUs 0 and 1\nfix: use `sudo -E`".into());
    }
    let version = output(Command::new(TACTUM).arg("--version")).map_err(|reason| {
        format!("{reason}\nfix: let $TACTUM_BINARY name a tactum program, or unset it")
    })?;
    let host = tactum_host::facts::gather(&Machine::live());
    let known = |fact: Option<String>| fact.unwrap_or_else(|| "(unknown)".into());
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    Ok(format!(
        "{} on {} CPUs of {}{}, and Linux {} {} PREEMPT_RT. The load average was {} at the start.",
        version.trim(),
        known(host.cpus.map(|cpus| cpus.to_string())),
        known(host.cpu_model),
        if host.hypervisor.is_some() { " in a virtual machine" } else { "" },
        known(host.kernel),
        if host.preempt_rt == Some(true) { "with" } else { "without" },
        known(load.split(' ').next().map(Into::into)),
    ))
}
