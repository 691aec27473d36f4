//! Record databases beside `softIoc`: the time to process a record, and to load many.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tactum_testkit::epics::{Peer, Site};

use crate::scores::Scores;
use crate::support::{TACTUM, medians, scratch};

const CHAIN: usize = 1000;

/// An IOC that has just been started.
pub struct Serving<'a> {
    pub site: &'a Site,
    pub is_ours: bool,
    /// Its folder under `/proc`.
    process: PathBuf,
    /// From its start until it served.
    took: Duration,
}

/// The medians of what `measure` finds for `softIoc` and for tactum, which gets `flags`.
pub fn side_by_side<const N: usize>(
    database: &str,
    flags: &[&str],
    rounds: usize,
    measure: impl Fn(&Serving) -> Result<[f64; N], String>,
) -> Result<[[f64; N]; 2], String> {
    let folder = scratch()?;
    let file = folder.path().join("x.db");
    std::fs::write(&file, database).map_err(|error| error.to_string())?;
    let mut found = [Vec::new(), Vec::new()];
    for is_ours in (0..2 * rounds).map(|turn| turn % 2 == 1) {
        let (site, started) = (&Site::new(), Instant::now());
        let ioc = if is_ours {
            let mut command = Command::new(TACTUM);
            command.args("ioc --trace off --duration 60s -d x.db".split(' ')).args(flags);
            let mut ioc = Peer::start(site.enter(command.current_dir(&folder)));
            ioc.await_line("Channel Access on");
            ioc
        } else {
            site.soft_ioc(&["-d".as_ref(), &*file])
        };
        let (took, process) = (started.elapsed(), format!("/proc/{}", ioc.child.id()).into());
        found[usize::from(is_ours)].push(measure(&Serving { site, is_ours, process, took })?);
    }
    Ok(found.map(|rounds| medians(&rounds)))
}

/// The same for IOCs that sleep between their scans, and have had time to settle.
fn settled<const N: usize>(
    database: &str,
    measure: impl Fn(&Serving) -> Result<[f64; N], String>,
) -> Result<[[f64; N]; 2], String> {
    side_by_side(database, &["--wait", "sleep"], 3, |ioc| {
        std::thread::sleep(Duration::from_millis(500));
        measure(ioc)
    })
}

fn number(text: &str) -> Result<f64, String> {
    text.split_whitespace()
        .next()
        .and_then(|word| word.parse().ok())
        .ok_or(format!("no number in `{text}`"))
}

/// Of all threads, in nanoseconds.
fn cpu_time(process: &Path) -> Result<f64, String> {
    let threads = std::fs::read_dir(process.join("task")).map_err(|error| error.to_string())?;
    let read =
        |thread: std::fs::DirEntry| std::fs::read_to_string(thread.path().join("schedstat")).ok();
    threads.flatten().filter_map(read).map(|text| number(&text)).sum()
}

/// Each record reads the one before it and has a forward link to the next. Two fanouts run the
/// chain 128 times in each scan, and the whole process's CPU time is charged to the records.
pub fn chain(scores: &mut Scores) -> Result<(), String> {
    let links = |count, to: &str| {
        (0..count).map(|link| format!("field(LNK{link:X}, {to})")).collect::<String>()
    };
    let mut database = format!(
        "record(fanout, outer) {{ field(SCAN, \".1 second\") {} }} record(fanout, inner) {{ {} }}\n",
        links(8, "inner"),
        links(16, "r0")
    );
    for at in 0..CHAIN {
        let next = if at + 1 < CHAIN { format!("field(FLNK, r{})", at + 1) } else { String::new() };
        let before = at.saturating_sub(1);
        database += &format!(
            "record(calc, r{at}) {{ field(INPA, r{before}) field(CALC, \"A+1\") {next} }}\n"
        );
    }
    let [[theirs], [ours]] = settled(&database, |Serving { site, process, .. }| {
        let look = || {
            Ok::<_, String>((number(&site.run("caget", &["-t", "-f0", "r0"]))?, cpu_time(process)?))
        };
        let before = look()?;
        std::thread::sleep(Duration::from_secs(3));
        let after = look()?;
        Ok([(after.1 - before.1) / (after.0 - before.0) / CHAIN as f64])
    })?;
    let what = "CPU per calc record / softIoc's";
    scores.judge(what, ours / theirs, 0.0..=0.25).sides(ours, theirs, "ns");
    Ok(())
}

/// Equal numbers of ai, calc, ao and bi records, linked in fours.
pub fn loading(scores: &mut Scores) -> Result<(), String> {
    let group = |n| {
        format!(
            "record(ai, \"plant:cell{n}:in\") {{\n field(DESC, \"Input {n}\")\n field(EGU, \"mm\")\n field(HIGH, \"5\")\n field(HSV, \"MINOR\")\n field(FLNK, \"plant:cell{n}:sum\")\n}}\n\
             record(calc, \"plant:cell{n}:sum\") {{\n field(INPA, \"plant:cell{n}:in MS\")\n field(CALC, \"A*2+1\")\n field(FLNK, \"plant:cell{n}:out\")\n}}\n\
             record(ao, \"plant:cell{n}:out\") {{\n field(OMSL, \"closed_loop\")\n field(DOL, \"plant:cell{n}:sum\")\n}}\n\
             record(bi, \"plant:cell{n}:on\") {{\n field(INP, \"plant:cell{n}:out\")\n field(ZNAM, \"Off\")\n field(ONAM, \"On\")\n}}\n"
        )
    };
    let load = |records: usize| {
        let found = settled(
            &(0..records / 4).map(group).collect::<String>(),
            |Serving { process, took, .. }| {
                let status = std::fs::read_to_string(process.join("status"))
                    .map_err(|error| error.to_string())?;
                Ok([
                    took.as_secs_f64(),
                    number(status.split_once("VmHWM:").unwrap_or_default().1)? / 1024.0,
                ])
            },
        )?;
        println!(
            "  {records} records, seconds and peak MiB: softIoc {:.2?}, tactum {:.2?}",
            found[0], found[1]
        );
        Ok::<_, String>(found)
    };
    let ([_, quarter], [theirs, ours]) = (load(25_000)?, load(100_000)?);
    for (what, ours, theirs, target, unit) in [
        ("time to serve 100,000 records / softIoc's", ours[0], theirs[0], 1.0, "s"),
        ("peak memory with them / softIoc's", ours[1], theirs[1], 1.0, "MiB"),
        ("time for 100,000 records / for 25,000", ours[0], quarter[0], 5.0, "s"),
        ("memory for 100,000 records / for 25,000", ours[1], quarter[1], 4.0, "MiB"),
    ] {
        scores.judge(what, ours / theirs, 0.0..=target).sides(ours, theirs, unit);
    }
    Ok(())
}
