//! CORBA calls beside omniORB, lanes under load, many objects, and memory.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tactum_corba::benchmark::{self, Put};
use tactum_corba::client::{Object, Options, Transport};
use tactum_corba::server::{Config, Server};
use tactum_core::CpuSet;
use tactum_rt::{Cpus, Placement, Process, Scheduler, Wait};
use tactum_testkit::workspace;

use crate::bare_exchange;
use crate::scores::Scores;
use crate::support::{TACTUM, figure, median, output, scratch, tactum_run, under_cpu_load};

const ROUNDS: usize = 5;

/// A program that prints a line when it is ready. It is killed when this is dropped.
struct Started {
    child: Child,
    first_line: String,
    _folder: tempfile::TempDir,
}

impl Started {
    fn new(command: &mut Command) -> Result<Self, String> {
        let folder = scratch()?;
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let child = command.spawn().map_err(|error| error.to_string())?;
        let mut started = Self { child, first_line: String::new(), _folder: folder };
        let printed = started.child.stdout.as_mut().ok_or("it has no output")?;
        BufReader::new(printed).read_line(&mut started.first_line).map_err(|it| it.to_string())?;
        started.first_line.pop();
        Ok(started)
    }

    fn tactum(arguments: &str) -> Result<Self, String> {
        Self::new(Command::new(TACTUM).args(arguments.split(' ')))
    }

    fn private_megabytes(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()));
        let field = |status: String| {
            let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
            line.split_whitespace().next()?.parse::<f64>().ok()
        };
        status.ok().and_then(field).map_or(f64::NAN, |kibibytes| kibibytes * 1024.0 / 1e6)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn build_omniorb_peer(folder: &Path) -> Result<PathBuf, String> {
    let (idl, source) = ("examples/corba/put.idl", "crates/tactum/tests/peers/corba/put.cc");
    output(Command::new("omniidl").arg("-bcxx").arg(workspace().join(idl)).current_dir(folder))?;
    let mut compiler = Command::new("g++");
    compiler.args(["-O2", "-I.", "-oput", "putSK.cc"]).arg(workspace().join(source));
    output(compiler.args(["-lomniORB4", "-lomnithread", "-lpthread"]).current_dir(folder))?;
    Ok(folder.join("put"))
}

/// On its CPU, and at the priority that ours have.
fn omniorb(peer: &Path, cpu: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", cpu, "chrt", "-f", "80"]).arg(peer);
    command
}

pub fn calls(scores: &mut Scores) -> Result<(), String> {
    let folder = scratch()?;
    let peer = build_omniorb_peer(folder.path())?;
    let server = Started::new(omniorb(&peer, "0").arg("serve"))?;
    let ways = [
        ("blocking TCP", "tcp --wait sleep", 1.0),
        ("polling TCP", "tcp --wait spin", 0.2),
        ("shared memory", "shm --wait spin", 0.02),
    ];
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let theirs =
            output(omniorb(&peer, "1").args(["call", &server.first_line, "1024", "10000"]))?;
        let mut medians = vec![theirs.trim().parse::<f64>().map_err(|error| error.to_string())?];
        for (_, flags, _) in ways {
            let run = tactum_run(&format!(
                "orb bench --size 1024 --cpu 1 --duration 700ms --trace off --allow-deep-idle \
                 --transport {flags}"
            ))?;
            medians.push(figure(&run["series"]["round_trip"]["p50_ns"]));
        }
        for bare in [bare_exchange::through_tcp, bare_exchange::through_shared_memory] {
            medians.push(bare().map_err(|error| format!("the bare exchange failed: {error}"))?);
        }
        println!("  omniORB, ours and the bare exchanges, ns: {medians:?}");
        rounds.push(medians);
    }
    let overall = |index: usize| median(rounds.iter().map(|round| round[index]));
    for (index, (name, _, target)) in ways.into_iter().enumerate() {
        let (ours, theirs) = (overall(index + 1), overall(0));
        let what = format!("{name}: round trip / omniORB's");
        scores.judge(&what, ours / theirs, 0.0..=target).sides(ours / 1e3, theirs / 1e3, "µs");
    }
    for (name, ours, bare) in [("polling TCP", 2, 4), ("shared memory", 3, 5)] {
        let (ours, bare) = (overall(ours), overall(bare));
        let what = format!("{name}: round trip / the bare exchange's");
        scores.note(&what, ours / bare).sides(ours / 1e3, bare / 1e3, "µs");
    }
    Ok(())
}

pub fn lanes(scores: &mut Scores) -> Result<(), String> {
    let server = Started::tactum("orb serve --cpu 0 --wait sleep --lane 10000 --lane 20000")?;
    let bench = format!("orb bench {} --cpu 1 --trace off", server.first_line);
    let p99 = || {
        let flags = "--corba-priority 20000 --priority 80 --wait sleep --cycle 500us --duration 2s";
        Ok::<_, String>(figure(
            &tactum_run(&format!("{bench} {flags}"))?["series"]["round_trip"]["p99_ns"],
        ))
    };
    let (mut loaded, mut saturated) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        loaded.push(under_cpu_load(p99)?);
        let flood =
            format!("{bench} --corba-priority 10000 --policy other --wait sleep --duration 20s");
        let floods = (0..8).map(|_| Started::tactum(&flood)).collect::<Result<Vec<_>, _>>()?;
        std::thread::sleep(Duration::from_secs(1));
        saturated.push(p99()?);
        drop(floods);
    }
    println!("  p99 in ns, under a CPU load: {loaded:?}; low lane saturated: {saturated:?}");
    let (ours, theirs) = (median(saturated) / 1e3, median(loaded) / 1e3);
    let what = "high lane's p99: low lane saturated / CPU load";
    scores.judge(what, ours / theirs, 0.0..=2.0).sides(ours, theirs, "µs");
    Ok(())
}

/// The medians of calls to one of `count` objects, and of calls spread over all. Both ends poll.
fn among(count: usize, transport: Transport, cpus: &Cpus) -> Result<[f64; 2], String> {
    let server = Server::listen(Config::loopback()).map_err(|error| error.to_string())?;
    let options = Options { transport, wait: Wait::Spin, ..Options::default() };
    let activate = |_| server.adapter.activate(&server.adapter.new_key(), Arc::new(Put(|_, _| ())));
    let objects: Vec<_> =
        (0..count).map(activate).map(|it| Object::new(it, options.clone())).collect();
    let placement =
        Placement { cpu: 0, scheduler: Scheduler::Other, priority: 1, clock: Default::default() };
    let _running = server.start(&Process::ordinary(cpus.clone()), placement, Wait::Spin);
    let data = "x".repeat(1024);
    let median_of = |stride: usize| {
        let time = |call: usize| {
            let began = Instant::now();
            let called = benchmark::port(&objects[call * stride % count], 1, 0, &data);
            called.map(|()| began.elapsed().as_nanos() as f64).map_err(|error| error.to_string())
        };
        (0..20_000).map(time).collect::<Result<Vec<_>, _>>().map(median)
    };
    Ok([median_of(0)?, median_of(7919)?])
}

pub fn objects(scores: &mut Scores) -> Result<(), String> {
    let cpus = Cpus::discover().map_err(|error| error.to_string())?;
    let measure = || {
        tactum_sys::sched::set_affinity(&CpuSet::one(1)).map_err(|error| error.to_string())?;
        for (name, transport) in [("TCP", Transport::Tcp), ("shm", Transport::SharedMemory)] {
            let round = |_| Ok([among(1, transport, &cpus)?, among(100_000, transport, &cpus)?]);
            let rounds = (0..ROUNDS).map(round).collect::<Result<Vec<_>, String>>()?;
            for (index, called) in ["one", "all"].into_iter().enumerate() {
                let [few, many] = [0, 1].map(|at| median(rounds.iter().map(|it| it[at][index])));
                let what = format!("{name}: calls to {called} of 100,000 objects / a single one");
                scores.judge(&what, many / few, 0.0..=1.25).sides(many, few, "ns");
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| scope.spawn(measure).join()).map_err(|_| "it panicked")?
}

pub fn memory(scores: &mut Scores) -> Result<(), String> {
    let megabytes = |flags: &str| {
        let server = Started::tactum(format!("orb serve --cpu 0 {flags}").trim())?;
        tactum_run(&format!("orb bench {} --cpu 1 --cycle 1ms --cycles 500", server.first_line))?;
        Ok::<_, String>(server.private_megabytes())
    };
    scores.note("private MB of orb serve", megabytes("")?);
    scores.note("private MB of orb serve --bare", megabytes("--bare")?);
    let minimal = megabytes("--bare --policy other")?;
    scores.judge("private MB of orb serve --bare --policy other", minimal, 0.0..=1.0);
    Ok(())
}
