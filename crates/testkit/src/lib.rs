//! What the tests of all crates share.
//!
//! A test that needs root, another program or sample data asks for it here. If it is missing,
//! the test says so aloud and returns; with `CI` set in the environment it fails instead.

pub mod browser;
pub mod corba;
pub mod epics;
pub mod guest;
pub mod http;
pub mod manual;
pub mod peer;

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};

/// Returns `present`, after announcing the skip if it is false.
#[must_use]
pub fn need(present: bool, what: &str) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "this test needs {what}");
        announce_skip(what);
    }
    present
}

fn announce_skip(what: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // Not `eprintln!`, whose output the test harness would swallow.
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: needs {what}");
}

/// The folder of a peer that no distribution packages, and that was built from its source.
/// Only a test that needs one may be skipped in CI. A variable that names no folder is a failure.
pub fn built_peer(variable: &str) -> Option<PathBuf> {
    let Some(folder) = std::env::var_os(variable).filter(|folder| !folder.is_empty()) else {
        announce_skip(&format!("a peer built from source, in the folder ${variable}"));
        return None;
    };
    // Cargo runs tests in their crate's folder, and not where it was started.
    let folder = workspace().join(folder);
    assert!(folder.is_dir(), "${variable} names {}, which is no folder", folder.display());
    Some(folder)
}

pub fn is_root() -> bool {
    let identity = std::fs::read_to_string("/proc/self/uid_map")
        .map_or(true, |map| map.split_whitespace().eq(["0", "0", "4294967295"]));
    identity && std::fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0)
}

#[must_use]
pub fn need_root() -> bool {
    need(is_root(), "root")
}

#[must_use]
pub fn need_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    need(found, &format!("the program `{name}`"))
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("crates lie two levels down")
}

/// A folder of real captures and files, which are not ours to ship. They are looked for under
/// `$TACTUM_SAMPLES`, or else in `shared/data` beside the checkout.
pub fn samples(folder: &str) -> Option<PathBuf> {
    let root = std::env::var_os("TACTUM_SAMPLES")
        .map_or_else(|| workspace().join("../shared/data"), PathBuf::from);
    let path = root.join(folder);
    need(path.is_dir(), &format!("the `{folder}` samples under $TACTUM_SAMPLES")).then_some(path)
}

/// Property tests run the same cases every time and leave no files behind.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Polls until `condition` holds. The limit is far beyond any stall of a busy machine.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < limit, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Sends a signal such as `STOP` to a process that the test has started.
#[track_caller]
pub fn signal(child: &Child, name: &str) {
    let sent = Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status();
    assert!(sent.unwrap().success(), "SIG{name} was not sent");
}

/// What `work` makes of each item, on so many threads and in no particular order.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    threads: usize,
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take = || items.get(next.fetch_add(1, Ordering::Relaxed));
    let worker = || std::iter::from_fn(take).map(&work).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}
