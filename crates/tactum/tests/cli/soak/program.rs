//! A command that a soak keeps running, and what it uses over time.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::lab::{Lab, entries, holds_in_time, processes, signal};
use crate::support::{Running, list};

/// What the heap may still settle by, in KiB.
const SETTLING: u64 = 512;
const BETWEEN_CHECKPOINTS: Duration = Duration::from_secs(5);

pub struct Program<'a> {
    lab: &'a Lab,
    name: String,
    command: Command,
    process: Running,
    /// For the first time.
    started: Instant,
    /// The folder of its result, if it has one.
    out: PathBuf,
    samples: Vec<Usage>,
    /// Processes that work for it and are not its children.
    pub partners: Vec<u32>,
}

/// Of a process and its children.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// Without the pages of files, which the kernel takes and brings back as it likes.
    resident_kib: u64,
    descriptors: u64,
    threads: u64,
}

impl<'a> Program<'a> {
    /// Its lines go to the file `NAME.log`.
    pub fn start(lab: &'a Lab, name: &str, mut command: Command) -> Self {
        let log = File::options().create(true).append(true).open(format!("{name}.log")).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let (started, process) = (Instant::now(), Running(command.spawn().unwrap()));
        let (name, out) = (name.into(), PathBuf::from("disk").join(name));
        Self {
            lab,
            name,
            command,
            process,
            started,
            out,
            samples: Vec::new(),
            partners: Vec::new(),
        }
    }

    /// Returns once it has written a checkpoint.
    pub fn measuring(lab: &'a Lab, name: &str, arguments: &str) -> Self {
        Self::measuring_by(lab, name, lab.command(&format!("{arguments} --force")))
    }

    pub fn measuring_by(lab: &'a Lab, name: &str, mut command: Command) -> Self {
        command.arg("--out").arg(std::path::absolute("disk").unwrap().join(name));
        let _ = fs::remove_file(format!("disk/{name}/result.json"));
        let mut program = Self::start(lab, name, command);
        program.await_checkpoint(None);
        program
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(format!("{}.log", self.name)).unwrap()).into()
    }

    #[track_caller]
    pub fn await_that(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let mut ended = None;
        let held = holds_in_time(|| {
            ended = self.process.0.try_wait().unwrap();
            ended.is_some() || condition(self)
        });
        let name = &self.name;
        assert!(held && ended.is_none(), "{name}: never {what} ({ended:?})\n{}", self.log());
    }

    #[track_caller]
    pub fn await_words(&mut self, words: &str) {
        self.await_that(&format!("said `{words}`"), |it| it.log().contains(words));
    }

    /// Waits for its log to grow, as that of a client that follows a value does.
    #[track_caller]
    pub fn assert_says_more(&mut self) {
        let length = |it: &Self| fs::metadata(format!("{}.log", it.name)).unwrap().len();
        // More than the remarks on a lost connection come to.
        let enough = length(self) + 2000;
        self.await_that("said more", |it| length(it) > enough);
    }

    fn version(&self) -> Option<(i64, i64)> {
        self.out.join("result.json").metadata().ok().map(|it| (it.mtime(), it.mtime_nsec()))
    }

    #[track_caller]
    fn await_checkpoint(&mut self, after: Option<(i64, i64)>) {
        self.await_that("wrote a checkpoint", |it| it.version() != after);
    }

    pub fn stored(&self) -> Value {
        serde_json::from_slice(&fs::read(self.out.join("result.json")).unwrap()).unwrap()
    }

    /// The figure at a JSON pointer, summed over its runs, grows from one new checkpoint to another.
    #[track_caller]
    pub fn assert_goes_on(&mut self, figure: &str) {
        let sum = |it: &Self| -> i64 {
            list(&it.stored()["runs"]).iter().filter_map(|run| run.pointer(figure)?.as_i64()).sum()
        };
        self.await_checkpoint(self.version());
        let (mut version, before) = (self.version(), sum(self));
        self.await_that(&format!("had more of {figure}"), |it| {
            std::mem::replace(&mut version, it.version()) != version && sum(it) > before
        });
    }

    /// Waits for a checkpoint that was begun after this call, and has that in its first run.
    #[track_caller]
    pub fn await_figure(&mut self, figure: &str, value: i64) {
        self.await_checkpoint(self.version());
        let stale = self.version();
        self.await_that(&format!("had {value} as {figure}"), |it| {
            it.version() != stale && it.stored()["runs"][0].pointer(figure) == Some(&value.into())
        });
    }

    /// The number of the step that is under way, if its line of progress has these words.
    fn step(&self, words: &str) -> Option<String> {
        let log = self.log();
        let line = log.lines().rfind(|line| line.starts_with('['))?;
        // The last line of a step no longer tells the time.
        let (number, rest) = line.split_once(']')?;
        (rest.contains(words) && rest.contains(" s of ")).then(|| number.into())
    }

    /// Takes a sample that lies wholly within such a step, since each workload has its own needs.
    #[track_caller]
    pub fn sample_in_step(&mut self, words: &str) {
        for _ in 0..10 {
            self.await_that(&format!("began {words}"), |it| it.step(words).is_some());
            let step = self.step(words);
            self.sample();
            // A step that is being taken down has less of everything, which would hide growth.
            let is_whole = self.samples.last().unwrap().threads >= self.samples[0].threads;
            if is_whole && step.is_some() && self.step(words) == step {
                return;
            }
            self.samples.pop();
        }
        panic!("{}: no step of {words} lasts for a sample", self.name);
    }

    pub fn stop_for(&self, outage: Duration) {
        stop_for(self.process.0.id(), outage);
    }

    /// The one whose command line holds `argument`.
    pub fn child(&self, argument: &str) -> u32 {
        let has_it = |id: &u32| read(*id, "cmdline").contains(argument);
        self.children().into_iter().find(has_it).expect("such a child")
    }

    fn children(&self) -> Vec<u32> {
        let is_ours = |id: &u32| status(*id, "PPid:") == u64::from(self.process.0.id());
        processes().into_iter().filter(is_ours).collect()
    }

    /// The last checkpoint stays whole, and the user is told.
    pub fn outlast_full_disk(&mut self) {
        let lab = self.lab;
        lab.with_full("disk", || {
            self.await_words("a checkpoint could not be written");
            std::thread::sleep(BETWEEN_CHECKPOINTS);
            assert_eq!(self.stored()["unfinished"], true);
        });
    }

    fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        for id in [self.children(), self.partners.clone(), vec![self.process.0.id()]].concat() {
            usage.resident_kib += status(id, "RssAnon:") + status(id, "RssShmem:");
            usage.descriptors += entries(format!("/proc/{id}/fd")).len() as u64;
            usage.threads += status(id, "Threads:");
        }
        assert!(usage.resident_kib > 0 && usage.descriptors > 0 && usage.threads > 0);
        usage
    }

    /// Call it at the same point of each round. It waits out a file that is open in passing.
    pub fn sample(&mut self) {
        let later = |_| {
            std::thread::sleep(Duration::from_millis(330));
            self.usage()
        };
        let least = (0..5).map(later).min_by_key(|usage| (usage.descriptors, usage.threads));
        self.samples.extend(least);
    }

    /// The least of the last quarter is held against the most of the first half.
    pub fn assert_flat(&self) {
        let (name, rounds, id) = (&self.name, self.samples.len(), self.process.0.id());
        let on_cpu = |task: PathBuf| -> Option<u64> {
            fs::read_to_string(task.join("schedstat")).ok()?.split(' ').next()?.parse().ok()
        };
        let used: u64 = entries(format!("/proc/{id}/task")).into_iter().filter_map(on_cpu).sum();
        let share = used as f64 / self.started.elapsed().as_nanos() as f64;
        println!("{name}: {rounds} rounds, {:.1} % of a CPU", 100.0 * share);
        let check = |what: &str, figure: fn(&Usage) -> u64, allowed: u64| {
            let all: Vec<_> = self.samples.iter().map(figure).collect();
            println!("{name}: {what} {all:?}");
            // A short pass has not warmed up.
            if rounds >= 6 {
                let (early, late) = (&all[..rounds / 2], &all[rounds - rounds.div_ceil(4)..]);
                let bound = early.iter().max().unwrap() + allowed;
                assert!(*late.iter().min().unwrap() <= bound, "{name}: the {what} grow");
            }
        };
        check("resident KiB", |it| it.resident_kib, SETTLING);
        check("descriptors", |it| it.descriptors, 0);
        check("threads", |it| it.threads, 0);
    }

    #[track_caller]
    pub fn await_status(&mut self) -> Option<i32> {
        let ended = holds_in_time(|| self.process.0.try_wait().unwrap().is_some());
        assert!(ended, "{} does not end\n{}", self.name, self.log());
        self.process.0.wait().unwrap().code()
    }

    #[track_caller]
    pub fn terminate(&mut self) -> Option<i32> {
        signal(self.process.0.id(), "TERM");
        self.await_status()
    }

    /// For a file that it does not go on with, so this comes after the last round.
    pub fn outlast_full_tape(&mut self, words: &str) {
        let lab = self.lab;
        lab.with_full("tape", || {
            self.await_that(&format!("said `{words}`"), |it| {
                it.log().contains(words) || it.stored().to_string().contains(words)
            });
        });
        self.assert_goes_on(super::CYCLES);
    }

    /// Sends SIGTERM, and returns the runs of the result.
    #[track_caller]
    pub fn conclude(&mut self) -> Vec<Value> {
        let status = self.terminate();
        self.runs_after(status)
    }

    /// Of a program that has ended in order.
    #[track_caller]
    pub fn runs_after(&self, status: Option<i32>) -> Vec<Value> {
        let result = self.readable_result();
        assert_eq!(status, Some((result["verdict"] == "fail").into()), "{}", self.log());
        let mut files = entries(&self.out);
        // No draft is left. The logs are those of `tsn pair`.
        files.retain(|file| file.extension().is_none_or(|ending| ending != "log"));
        files.sort();
        assert_eq!(files, ["report.html", "result.json"].map(|name| self.out.join(name)));
        let runs = list(&result["runs"]);
        for run in runs {
            assert!(run["status"] != "skipped", "{}", run["reason"]);
            let duration = Duration::from_nanos(run["duration_ns"].as_u64().unwrap_or(0));
            assert!(duration < self.started.elapsed());
        }
        runs.to_vec()
    }

    #[track_caller]
    pub fn readable_result(&self) -> Value {
        let rendered = self.lab.run(&format!("report {}", self.out.display()));
        assert!(matches!(rendered.status, Some(0 | 1)), "{}", rendered.stderr);
        self.stored()
    }

    pub fn kill(&mut self) {
        self.lab.note_trace_instances();
        self.process.0.kill().unwrap();
        assert_eq!(self.await_status(), None, "{} had ended already\n{}", self.name, self.log());
    }

    pub fn start_again(&mut self) {
        let version = self.version();
        self.process = Running(self.command.spawn().unwrap());
        if version.is_some() {
            self.await_checkpoint(version);
        }
    }

    pub fn kill_for(&mut self, outage: Duration) {
        self.kill();
        std::thread::sleep(outage);
        self.start_again();
    }

    /// Once all have ended in order: nothing is left, nor when this one runs again and is killed.
    /// Only the file of a killed command's socket stays, until the next start takes its place.
    pub fn assert_leaves_nothing(mut self) {
        self.lab.assert_nothing_is_left();
        assert_eq!(self.lab.socket_files(), [] as [PathBuf; 0]);
        self.start_again();
        self.kill();
        self.lab.assert_nothing_is_left();
        assert_eq!(self.readable_result()["unfinished"], true);
        if !self.lab.socket_files().is_empty() {
            self.start_again();
            self.terminate();
            assert_eq!(self.lab.socket_files(), [] as [PathBuf; 0]);
        }
    }
}

pub fn stop_for(id: u32, outage: Duration) {
    signal(id, "STOP");
    std::thread::sleep(outage);
    signal(id, "CONT");
}

/// Empty once the process has gone.
fn read(id: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default()
}

fn status(id: u32, field: &str) -> u64 {
    let value = |line: &str| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok();
    read(id, "status").lines().find_map(value).unwrap_or(0)
}
