//! `tactum tsn reference` and `mirror` beside RTC-Testbench's, and beside the bare loop.
//!
//! Both programs read the same files, and the kernel's accounts of their processes are compared.

#[path = "../../tests/cli/tsn_peer/stage.rs"]
mod stage;

use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tactum_core::Nanos;
use tactum_tsn::scenario::Role;

use crate::accounts::{cpu_time, frames_sent, stop};
use crate::bare::{self, Load};
use crate::namespace::Process;
use crate::support::{Scores, figure, median, output};
use stage::{PEER, PROFINET, Program, Stage, Traffic};

const ROUNDS: usize = 5;
const MILLISECOND: Nanos = Nanos::from_millis(1);
const OURS: Program = Program::Tactum("");

fn traffic(cycle: Nanos, classes: &[(&'static str, u32)], xdp: bool) -> Traffic {
    let (interval, more) = (Nanos::from_secs(1), String::new());
    Traffic { cycle, burst_period: cycle, interval, classes: classes.into(), xdp, more }
}

fn full_load(xdp: bool) -> Traffic {
    traffic(MILLISECOND, &[("TsnHigh", 64), ("TsnLow", 64), ("Rtc", 128)], xdp)
}

/// A finished run of one program at both ends.
struct Trial {
    reference: Process,
    /// Of both ends together, in nanoseconds.
    cpu_per_cycle: f64,
    cpu_per_frame: f64,
    /// The peak of the larger end.
    megabytes: f64,
    /// It holds the files.
    _stage: Stage,
}

fn trial(program: Program, traffic: &Traffic, seconds: u64) -> Result<Trial, String> {
    let is_peer = matches!(program, Program::Peer);
    let peer = if is_peer { tactum_testkit::built_peer(PEER) } else { Some("unused".into()) };
    let stage = Stage::new(&peer.ok_or(format!("${PEER} is not set"))?, traffic);
    let mut mirror = stage.start(Role::Mirror, program);
    let id = |end: &Process| end.id().ok_or_else(|| format!("an end died: {}", end.read("err")));
    if is_peer && traffic.classes.iter().any(|(_, frames)| *frames > 1) {
        // Overloaded, the peer never sleeps. It must not do so in real time on both CPUs.
        output(Command::new("chrt").args(["-a", "-o", "-p", "0", &id(&mirror)?.to_string()]))?;
    }
    let mut reference = stage.start(Role::Reference, program);
    let ids = [id(&reference)?, id(&mirror)?];
    let read = || (std::time::Instant::now(), ids.map(cpu_time), ids.map(frames_sent));
    let before = read();
    std::thread::sleep(Duration::from_secs(seconds));
    let after = read();
    let growth = |before: [f64; 2], after: [f64; 2]| after[0] + after[1] - before[0] - before[1];
    let (cpu, frames) = (growth(before.1, after.1), growth(before.2, after.2));
    let cycles = (after.0 - before.0).as_nanos() as f64 / traffic.cycle.0 as f64;
    let megabytes = stop(&mut reference, ids[0]).max(stop(&mut mirror, ids[1]));
    for run in [&reference, &mirror].into_iter().filter(|_| !is_peer).map(Process::run) {
        if run["realtime"] != true {
            println!("  the {} was not real-time throughout: {}", run["role"], run["limitations"]);
        }
    }
    let (cpu_per_cycle, cpu_per_frame) = (cpu / cycles, cpu / frames);
    Ok(Trial { reference, cpu_per_cycle, cpu_per_frame, megabytes, _stage: stage })
}

/// The peer counts no losses. Two cycles' frames may still be under way.
fn peer_loss_percent(trial: &Trial, traffic: &Traffic) -> f64 {
    let sum = |field: &str| -> f64 {
        let classes = traffic.classes.iter();
        classes.map(|(class, _)| trial.reference.logged(&format!("{class}{field}"))).sum()
    };
    let under_way: f64 = traffic.classes.iter().map(|(_, frames)| f64::from(2 * frames)).sum();
    100.0 * (sum("Sent") - sum("Received") - under_way).max(0.0) / sum("Sent")
}

fn counter(run: &Value, name: &str) -> f64 {
    figure(&run["counters"][name])
}

pub fn cost(scores: &mut Scores) -> Result<(), String> {
    let round = |_| {
        let load = Load { frames: 256, length: 128, cycle: MILLISECOND, cycles: 1000 };
        let bare = || bare::cost(&bare::open, load);
        let ours = |xdp| trial(OURS, &full_load(xdp), 1).map(|trial| trial.cpu_per_frame);
        let (packet, bare, xdp) = (ours(false)?, bare()?, ours(true)?);
        println!("  ns per frame: bare loop {bare:.0}, AF_PACKET {packet:.0}, AF_XDP {xdp:.0}");
        Ok([packet / bare, xdp / bare])
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_, String>>()?;
    let typical = |column: usize| median(rounds.iter().map(|round| round[column]));
    scores.judge("AF_PACKET: CPU per frame / the bare loop's", typical(0), 0.0..=1.1);
    scores.judge("AF_XDP: CPU per frame / the bare loop's", typical(1), 0.0..=0.85);
    Ok(())
}

pub fn loss<const XDP: bool>(scores: &mut Scores) -> Result<(), String> {
    let traffic = full_load(XDP);
    let ours = trial(OURS, &traffic, 60)?;
    let run = ours.reference.run();
    let [sent, late, lost] = ["sent", "late", "lost"].map(|name| counter(&run, name));
    println!(
        "  tactum: {sent} frames sent, {late} late; {} cycles missed; {:.0} ns per frame",
        run["missed"], ours.cpu_per_frame
    );
    scores.judge("frames lost in a minute", lost + counter(&run, "unanswered"), 0.0..=0.0);
    let theirs = trial(Program::Peer, &traffic, 5)?;
    println!(
        "  RTC-Testbench: {:.1} % lost in 5 s; {:.0} ns per frame",
        peer_loss_percent(&theirs, &traffic),
        theirs.cpu_per_frame
    );
    Ok(())
}

/// The five classes that are not cyclic send every `BURST_MILLIS`.
pub fn classes<const BURST_MILLIS: i64>(scores: &mut Scores) -> Result<(), String> {
    let traffic = traffic(MILLISECOND, &PROFINET.map(|class| (class, 1)), false);
    let traffic = Traffic { burst_period: MILLISECOND * BURST_MILLIS, ..traffic };
    let round = |_| {
        let (theirs, ours) = (trial(Program::Peer, &traffic, 2)?, trial(OURS, &traffic, 2)?);
        let show = |trial: &Trial| {
            let micros = trial.cpu_per_cycle / 2e3;
            format!("{micros:.1} µs per cycle and end, {:.1} MB", trial.megabytes)
        };
        println!("  RTC-Testbench {}; tactum {}", show(&theirs), show(&ours));
        Ok([ours.cpu_per_cycle / theirs.cpu_per_cycle, ours.megabytes / theirs.megabytes])
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_, String>>()?;
    let typical = |column: usize| median(rounds.iter().map(|round| round[column]));
    scores.judge("CPU time / RTC-Testbench's", typical(0), 0.0..=0.5);
    scores.judge("peak resident memory / RTC-Testbench's", typical(1), 0.0..=0.25);
    Ok(())
}

pub fn short_cycle(scores: &mut Scores) -> Result<(), String> {
    let traffic = traffic(Nanos::from_micros(125), &[("TsnHigh", 1)], false);
    let run = trial(OURS, &traffic, 10)?.reference.run();
    let (cycles, missed) = (figure(&run["cycles"]), figure(&run["missed"]));
    let (late, trip) = (counter(&run, "late"), &run["series"]["TsnHigh.rtt"]);
    println!(
        "  tactum: {cycles} cycles, {missed} missed, {late} frames late; round trip p50 {} ns, p99 {} ns",
        trip["p50_ns"], trip["p99_ns"]
    );
    scores.judge("frames lost", counter(&run, "lost"), 0.0..=0.0);
    let held = 100.0 * (counter(&run, "received") - late) / (cycles + missed);
    scores.judge("% of cycles whose frame was back within two", held, 99.0..=100.0);
    let theirs = trial(Program::Peer, &traffic, 10)?;
    let late =
        theirs.reference.logged("TsnHighRttOutliers") / theirs.reference.logged("TsnHighSent");
    let lost = peer_loss_percent(&theirs, &traffic);
    println!("  RTC-Testbench: {:.2} % late, {lost:.2} % lost", 100.0 * late);
    Ok(())
}
