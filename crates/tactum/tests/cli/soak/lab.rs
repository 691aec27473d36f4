//! The namespaces of one soak, what can go wrong in them, and what must not stay behind.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tactum_core::Nanos;
use tactum_testkit::epics::Site;
use tactum_testkit::{need_program, need_root};

use crate::support::{Finished, TACTUM, run};

const INSIDE: &str = "TACTUM_SOAK_INSIDE";
const USUAL_LENGTH: Duration = Duration::from_secs(600);
const PATIENCE: Duration = Duration::from_secs(120);
/// Shorter than every timeout, in between, and longer than those of a call and of a node.
const OUTAGES: [Duration; 3] =
    [Duration::from_millis(2000), Duration::from_millis(300), Duration::from_millis(6000)];

/// The current folder holds `disk` and `tape`, which are small, and whatever else is written.
/// `near` and `far` are the ends of a cable.
pub struct Lab {
    pub length: Duration,
    pub site: Site,
    links: String,
    mounts: String,
    /// Those that a process of ours has been seen to hold.
    trace_instances: RefCell<BTreeSet<PathBuf>>,
}

/// Runs the calling test again, in namespaces for processes, mounts, network and IPC that end
/// with it. There, every other process is one that the test has caused.
pub fn soak(body: impl FnOnce(&Lab)) {
    if std::env::var_os(INSIDE).is_some() {
        let lab = Lab::furnish();
        body(&lab);
        return lab.assert_nothing_is_left();
    }
    if !(need_root() && ["unshare", "mount", "ip"].into_iter().all(need_program)) {
        return;
    }
    let (folder, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let test = thread.name().unwrap();
    let mut command = Command::new("unshare");
    command.args(["--net", "--ipc", "--pid", "--mount-proc", "--kill-child"]);
    // The shell is process 1, and collects the orphans.
    command.args(["sh", "-c", r#""$@"; exit"#, "sh"]).arg(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--ignored", "--nocapture"]);
    let Finished { status, stdout, stderr } =
        run(command.env(INSIDE, "1").current_dir(folder.path()));
    if status != Some(0) || !stdout.contains("1 passed") {
        panic!("{stdout}{stderr}\nIts logs are in {}", folder.keep().display());
    }
    println!("{test}{stdout}");
}

impl Lab {
    fn furnish() -> Self {
        let given = std::env::var("TACTUM_SOAK").map(|length| length.parse::<Nanos>().unwrap());
        let length = given.map_or(USUAL_LENGTH, Duration::from);
        // A plan's result grows by most of a megabyte a minute, and lies on the disk three times.
        let disk_mib = 16 + length.as_secs() / 20;
        shell(&format!(
            "mkdir disk tape runtime temp tracing
            mount -t tmpfs -o size={disk_mib}m disk disk
            mount -t tmpfs -o size=16m tape tape
            mount -t tmpfs shm /dev/shm
            mount -t tracefs tracing tracing
            ip link add near type veth peer name far
            for link in lo near far; do ip link set $link up; done",
        ));
        Self {
            length,
            site: Site::new(),
            links: links(),
            mounts: mounts(),
            trace_instances: RefCell::default(),
        }
    }

    /// `arguments` are split at white space.
    pub fn command(&self, arguments: &str) -> Command {
        let (mut command, here) = (Command::new(TACTUM), std::env::current_dir().unwrap());
        self.site.enter(&mut command).args(arguments.split_whitespace());
        command.env("XDG_RUNTIME_DIR", here.join("runtime")).env("TMPDIR", here.join("temp"));
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        run(&mut self.command(arguments))
    }

    /// Until the time is over. Each round is told how long its outages are to be.
    pub fn repeat(&self, mut round: impl FnMut(Duration)) {
        let began = Instant::now();
        for outage in OUTAGES.into_iter().cycle() {
            round(outage);
            self.note_trace_instances();
            if began.elapsed() >= self.length {
                break;
            }
        }
    }

    pub fn lose_link(&self, name: &str, outage: Duration) {
        shell(&format!("ip link set {name} down"));
        std::thread::sleep(outage);
        shell(&format!("ip link set {name} up"));
    }

    pub fn with_full(&self, disk: &str, meanwhile: impl FnOnce()) {
        let path = Path::new(disk).join("filler");
        let mut filler = File::create(&path).unwrap();
        // A draft that was being written gives room back, so it is filled more than once.
        for _ in 0..5 {
            let refusal = io::copy(&mut io::repeat(0).take(1 << 30), &mut filler).unwrap_err();
            assert_eq!(refusal.kind(), io::ErrorKind::StorageFull);
            std::thread::sleep(Duration::from_millis(200));
        }
        meanwhile();
        fs::remove_file(path).unwrap();
    }

    pub fn xdp_programs(&self) -> usize {
        shell("ip -oneline link").matches("prog/xdp").count()
    }

    /// Returns how many have been seen so far.
    pub fn note_trace_instances(&self) -> usize {
        let is_instance =
            |folder: &&Path| folder.parent().is_some_and(|it| it.ends_with("instances"));
        let mut seen = self.trace_instances.borrow_mut();
        for descriptor in processes().into_iter().flat_map(|id| entries(format!("/proc/{id}/fd"))) {
            let file = descriptor.read_link().unwrap_or_default();
            seen.extend(
                file.ancestors().find(is_instance).and_then(Path::file_name).map(Into::into),
            );
        }
        seen.len()
    }

    /// A namespace lasts only as long as a process, a descriptor of one, or a mount holds it.
    pub fn assert_nothing_is_left(&self) {
        let names = || -> Vec<_> {
            let name = |id| fs::read_to_string(format!("/proc/{id}/cmdline")).ok();
            processes().into_iter().filter_map(name).collect()
        };
        assert!(holds_in_time(|| processes().is_empty()), "processes are left: {:?}", names());
        assert_eq!((links(), mounts()), (self.links.clone(), self.mounts.clone()));
        assert!(holds_in_time(|| self.xdp_programs() == 0), "an XDP program is left");
        for name in &*self.trace_instances.borrow() {
            assert!(!Path::new("tracing/instances").join(name).exists(), "{name:?} is left");
        }
        assert_eq!(fs::read_to_string("/proc/sysvipc/shm").unwrap().lines().count(), 1);
        assert_eq!([entries("/dev/shm"), entries("temp")].concat(), [] as [PathBuf; 0]);
        for socket in self.socket_files() {
            assert!(UnixStream::connect(&socket).is_err(), "something listens at {socket:?}");
        }
    }

    pub fn socket_files(&self) -> Vec<PathBuf> {
        let mut files = entries("runtime/tactum");
        files.retain(|file| file.metadata().is_ok_and(|found| found.file_type().is_socket()));
        files
    }
}

/// All but the test and the shell above it.
pub fn processes() -> Vec<u32> {
    let ids = entries("/proc").into_iter().filter_map(|it| it.file_name()?.to_str()?.parse().ok());
    ids.filter(|id| ![1, std::process::id()].contains(id)).collect()
}

pub fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub fn signal(id: u32, name: &str) {
    shell(&format!("kill -{name} {id}"));
}

/// It looks rarely, since many soaks share the machine.
pub fn holds_in_time(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    true
}

#[track_caller]
pub fn shell(script: &str) -> String {
    run(Command::new("sh").args(["-ec", script])).expect_status(0).stdout
}

fn links() -> String {
    shell("ip -brief link | cut -d' ' -f1")
}

fn mounts() -> String {
    fs::read_to_string("/proc/self/mountinfo").unwrap()
}
