//! The loads as real processes. This program is also their helper, so it has its own `main`.

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::net::UdpSocket;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Trial};
use tactum_core::CpuSet;
use tactum_host::load::{self, Loads, Settings};
use tactum_net::{VirtualWire, WireConfig};
use tactum_results::Limitation;
use tactum_sys::sched;
use tactum_sys::storage::Volume;
use tactum_testkit::{eventually, is_root, need, need_program, need_root};
use tempfile::TempDir;

/// Starts the loads named next, prints how that went, and holds them until its input ends.
const HOLD: &str = "__hold";
const NOBODY: u32 = 65534;

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),*]
    };
}

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match &arguments[..] {
        [first, rest @ ..] if first == load::HELPER_ARGUMENT => return load::helper_main(rest),
        [first, mix, scratch] if first == HOLD => {
            let mut loads = start(mix.to_str().unwrap(), Path::new(scratch));
            println!("{:?}", loads.as_mut().map(Loads::work));
            std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
            return ExitCode::SUCCESS;
        }
        _ => {}
    }
    let trials = trials![
        each_load_works_under_its_own_name_and_leaves_nothing,
        work_counts_from_the_mark,
        the_disk_load_reaches_the_device,
        nothing_survives_our_sigkill,
        nothing_survives_the_keepers_sigkill,
        loads_shed_our_priority_and_placement,
        an_ordinary_user_goes_without_what_needs_an_unwritable_folder,
        a_failing_command_is_a_skip_with_its_last_words,
        a_later_failure_is_reported,
        a_finished_command_restarts_at_a_bounded_rate,
        a_background_command_is_counted_and_not_multiplied,
        a_command_may_clean_up,
        a_named_peer_gets_the_flood,
        a_flood_ping_counts_replies,
    ];
    // One at a time: each may fill the machine, and looks at all our descendants.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn start(mix: &str, scratch: &Path) -> Result<Loads, Limitation> {
    let cpus = sched::affinity().unwrap().iter().take(2).collect();
    Loads::start(&load::parse(mix).unwrap()[0], &Settings { cpus, scratch: scratch.into() })
}

fn scratch() -> TempDir {
    tempfile::tempdir_in("/var/tmp").unwrap()
}

fn need_disk(folder: &TempDir) -> bool {
    need(!Volume::of(folder.path()).unwrap().in_memory, "a disk under /var/tmp")
}

fn need_wire() -> bool {
    need(VirtualWire::create(&WireConfig::default()).is_ok(), "network namespaces")
}

fn is_empty(folder: &TempDir) -> bool {
    fs::read_dir(folder).unwrap().next().is_none()
}

fn holder(mix: &str, scratch: &TempDir) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.args([HOLD, mix]).arg(scratch.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn first_line(child: &mut Child) -> String {
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

#[derive(Clone, Debug)]
struct Process {
    id: u32,
    name: String,
    /// Of `/proc/ID/stat`, from the third on.
    fields: Vec<String>,
}

impl Process {
    /// Nothing if it has ended.
    fn read(id: u32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<String> = rest.split_whitespace().map(Into::into).collect();
        (fields[0] != "Z").then(|| Self { id, name: name.into(), fields })
    }

    fn field(&self, number: usize) -> &str {
        &self.fields[number - 3]
    }

    fn is_gone(&self) -> bool {
        Self::read(self.id).is_none_or(|now| now.field(22) != self.field(22))
    }

    fn file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.id).into()
    }

    fn kill(&self) {
        let line = format!("kill -KILL {}", self.id);
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }
}

fn descendants() -> Vec<Process> {
    let ids = fs::read_dir("/proc").unwrap().flatten();
    let all: Vec<_> =
        ids.filter_map(|id| Process::read(id.file_name().to_str()?.parse().ok()?)).collect();
    let (mut found, mut parents) = (Vec::new(), vec![std::process::id()]);
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.field(4) == parent.to_string()) {
            parents.push(child.id);
            found.push(child.clone());
        }
    }
    found
}

fn named(name: &str) -> Vec<Process> {
    descendants().into_iter().filter(|process| process.name == name).collect()
}

fn each_load_works_under_its_own_name_and_leaves_nothing() {
    let folder = scratch();
    let usb = format!("usb:{}", folder.path().display());
    for (mix, task, possible) in [
        ("cpu", "tactum-cpu", true),
        ("disk", "tactum-disk", need_disk(&folder)),
        (&usb, "tactum-usb", need_disk(&folder)),
        ("network", "tactum-network", need_wire()),
        ("scheduler", "tactum-sched", true),
        ("build", "tactum-build", true),
        ("memory", "tactum-memory", true),
        ("cmd:while :; do :; done", "sh", true),
    ] {
        if !possible {
            continue;
        }
        let mut loads = start(mix, folder.path()).unwrap();
        eventually("the load works", || loads.work()[0].amount > 0);
        let work = loads.work().remove(0);
        assert_eq!((work.load.as_str(), work.problem), (mix, None));
        assert!(!named(task).is_empty(), "{mix}");
        let processes = descendants();
        drop(loads);
        assert!(processes.iter().all(Process::is_gone) && is_empty(&folder), "{mix}");
    }
    assert!(start("idle", folder.path()).unwrap().work().is_empty());
}

fn work_counts_from_the_mark() {
    let mut loads = start("memory", Path::new("/")).unwrap();
    let worker = named("tactum-memory").remove(0);
    assert_eq!(fs::read_to_string(worker.file("oom_score_adj")).unwrap(), "1000\n");
    eventually("the load works", || loads.work()[0].amount > 0);
    worker.kill();
    eventually("its death is noticed", || loads.work()[0].problem.is_some());
    let work = loads.work().remove(0);
    assert!(work.amount > 0 && work.problem.unwrap().contains("killed by signal 9"));
    loads.mark();
    assert_eq!(loads.work()[0].amount, 0);
}

fn the_disk_load_reaches_the_device() {
    let folder = scratch();
    if !(need_disk(&folder) && need(Path::new("/proc/self/io").exists(), "I/O accounting")) {
        return;
    }
    let _loads = start("disk", folder.path()).unwrap();
    let worker = named("tactum-disk").remove(0);
    for counter in ["read_bytes: ", "write_bytes: "] {
        eventually("the kernel counts transfers", || {
            let counters = fs::read_to_string(worker.file("io")).unwrap();
            let bytes = counters.lines().find_map(|line| line.strip_prefix(counter)).unwrap();
            bytes.parse::<u64>().unwrap() > 8 << 20
        });
    }
    assert!(is_empty(&folder));
}

fn nothing_survives_our_sigkill() {
    if !need_program("setsid") {
        return;
    }
    let folder = scratch();
    let mix = "all+cmd:echo noise; trap '' TERM; (setsid sleep 60 &); sleep 60";
    let mut holder = holder(mix, &folder).spawn().unwrap();
    assert!(first_line(&mut holder).starts_with("Ok("));
    eventually("the command has spread", || named("sleep").len() == 2);
    let processes = descendants();
    assert!(processes.len() > 50);
    holder.kill().unwrap();
    holder.wait().unwrap();
    eventually("every process is gone", || processes.iter().all(Process::is_gone));
    assert!(is_empty(&folder));
}

fn nothing_survives_the_keepers_sigkill() {
    let folder = scratch();
    let mut loads = start("build+scheduler+cmd:sleep 60; :", folder.path()).unwrap();
    eventually("the command has spread", || named("sleep").len() == 1);
    let processes = descendants();
    named("tactum-load").iter().for_each(Process::kill);
    eventually("it is noticed", || loads.work().iter().all(|work| work.problem.is_some()));
    eventually("the workers are gone", || {
        processes.iter().all(|process| process.is_gone() || process.name == "sleep")
    });
    drop(loads);
    eventually("every process is gone", || processes.iter().all(Process::is_gone));
    assert!(is_empty(&folder));
}

fn loads_shed_our_priority_and_placement() {
    if !(need_root() && need_program("chrt")) {
        return;
    }
    let cpus = sched::affinity().unwrap();
    let settings = Settings { cpus: cpus.clone(), scratch: "/".into() };
    // The loads also outlive the thread that started them.
    let from_a_real_time_thread = move || {
        sched::set_affinity(&CpuSet::one(settings.cpus.iter().next().unwrap())).unwrap();
        sched::set_nice(-5).unwrap();
        let thread = fs::read_link("/proc/thread-self").unwrap();
        let mut chrt = Command::new("chrt");
        chrt.args(["-f", "-p", "1"]).arg(thread.file_name().unwrap());
        need(chrt.status().unwrap().success(), "SCHED_FIFO")
            .then(|| Loads::start(&load::parse("cmd:exec sleep 60").unwrap()[0], &settings))
    };
    let Some(loads) = std::thread::spawn(from_a_real_time_thread).join().unwrap() else { return };
    let (_loads, us) = (loads.unwrap(), Process::read(std::process::id()).unwrap());
    let sleep = named("sleep").remove(0);
    let (group, nice, policy) = (5, 19, 41);
    assert_eq!((sleep.field(policy), sleep.field(nice)), ("0", "0"));
    assert_ne!(sleep.field(group), us.field(group));
    let status = fs::read_to_string(sleep.file("status")).unwrap();
    assert!(status.contains(&format!("Cpus_allowed_list:\t{cpus}\n")), "{status}");
}

fn an_ordinary_user_goes_without_what_needs_an_unwritable_folder() {
    let folder = scratch();
    if !need_disk(&folder) {
        return;
    }
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o555)).unwrap();
    let outcome = |mix| {
        let mut command = holder(mix, &folder);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY).current_dir("/");
        }
        String::from_utf8(command.stdin(Stdio::null()).output().unwrap().stdout).unwrap()
    };
    let disk = outcome("cpu+disk");
    assert!(disk.starts_with("Err(") && disk.contains("load `disk` cannot run"), "{disk}");
    let all = outcome("all");
    assert!(all.starts_with("Ok(") && all.matches("cannot use files in").count() == 2, "{all}");
    assert!(all.matches("problem: None").count() == 4 || all.contains("virtual wire"), "{all}");
}

fn a_failing_command_is_a_skip_with_its_last_words() {
    let refusal = |mix| start(mix, Path::new("/")).unwrap_err();
    let absent = refusal("cpu+cmd:/tactum-no-such-program");
    assert!(absent.cause.contains("status 127") && absent.fix.contains("install"), "{absent:?}");
    assert!(descendants().is_empty());
    let noisy = refusal(r"cmd:printf '%0100000d\n\033bad %s\n' 0 flag >&2; exit 3").cause;
    assert!(noisy.contains("status 3") && noisy.ends_with(r"00 | \u{1b}bad flag"), "{noisy}");
    assert!(noisy.len() < 600);
}

fn a_later_failure_is_reported() {
    let folder = scratch();
    let flag = folder.path().join("flag");
    let mix = format!("cmd:! ls {}", flag.display());
    let mut loads = start(&mix, folder.path()).unwrap();
    assert_eq!(loads.work()[0].problem, None);
    fs::write(flag, "").unwrap();
    eventually("the failure is seen", || loads.work()[0].problem.is_some());
    assert!(loads.work().remove(0).problem.unwrap().contains("status 1"));
}

fn a_finished_command_restarts_at_a_bounded_rate() {
    let (folder, begun) = (scratch(), Instant::now());
    let log = folder.path().join("log");
    let _loads = start(&format!("cmd:echo >> {}", log.display()), folder.path()).unwrap();
    let starts = || fs::metadata(&log).unwrap().len();
    eventually("it ran five times", || starts() >= 5);
    assert!(starts() <= 1 + begun.elapsed().as_millis() as u64 / 100);
}

fn a_background_command_is_counted_and_not_multiplied() {
    let mut loads = start("cmd:(while :; do :; done) &", Path::new("/")).unwrap();
    let marked = Instant::now();
    loads.mark();
    eventually("the orphan's time counts", || loads.work()[0].amount >= 200);
    assert!(marked.elapsed() >= Duration::from_millis(150));
    assert_eq!(named("sh").len(), 1);
}

fn a_command_may_clean_up() {
    let folder = scratch();
    let path = folder.path().display();
    let mix = format!("cmd:cd {path}; trap 'rm file; exit' TERM; : > file; sleep 60 & wait");
    let loads = start(&mix, folder.path()).unwrap();
    eventually("it has made its file", || !is_empty(&folder));
    drop(loads);
    assert!(is_empty(&folder));
}

fn a_named_peer_gets_the_flood() {
    let peer = UdpSocket::bind("127.0.0.1:0").unwrap();
    peer.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mix = format!("network:{}", peer.local_addr().unwrap());
    let mut loads = start(&mix, Path::new("/")).unwrap();
    assert_eq!([(); 2].map(|()| peer.recv(&mut [0; 2000]).unwrap()), [18, 1400]);
    eventually("packets are counted", || loads.work()[0].amount > 0);
}

fn a_flood_ping_counts_replies() {
    if !need_root() {
        return;
    }
    let mut loads = start("network:127.0.0.1", Path::new("/")).unwrap();
    eventually("more replies come than one window", || loads.work()[0].amount > 1000);
    assert_eq!(loads.work()[0].unit, "echo replies");
}
