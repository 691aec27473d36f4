use std::fs;
use std::path::PathBuf;
use std::process::Command;

use proptest::prelude::*;
use tactum_testkit::{eventually, need_program, need_root};
use tempfile::TempDir;

use super::*;

struct Host(TempDir);

impl Host {
    fn with(files: &[(&str, &str)]) -> Self {
        let host = Self(TempDir::new().unwrap());
        files
            .iter()
            .for_each(|(name, value)| fs::write(host.path(name), format!("{value}\n")).unwrap());
        host
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn value(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap().trim().into()
    }

    /// Another test's child holds a copy of the lock from its fork to its exec.
    fn open(&self) -> Result<Record, RecordError> {
        loop {
            match Record::open(&self.path("state/record.json")) {
                Err(RecordError::Busy(_)) => std::thread::yield_now(),
                outcome => return outcome,
            }
        }
    }

    fn apply(&self, owner: &str, files: &[(&str, &str)]) -> Vec<Effect> {
        let settings = files.iter().map(|(name, value)| Setting::file(self.path(name), value));
        effects(self.open().unwrap().apply(owner, &[step(settings)]))
    }

    fn revert(&self, owner: &str) -> Vec<Effect> {
        effects(self.open().unwrap().revert(|it| it == owner))
    }
}

fn step(settings: impl IntoIterator<Item = Setting>) -> Step {
    let changes = settings.into_iter().map(Change::Set).collect();
    Step { title: "Step".into(), reason: String::new(), changes }
}

fn effects(reports: Result<Vec<Report>, RecordError>) -> Vec<Effect> {
    reports.unwrap().into_iter().map(|report| report.effect).collect()
}

#[test]
fn a_refusal_is_reported_and_the_rest_goes_on() {
    let host = Host::with(&[("a", "1"), ("b", "always [madvise] never"), ("c", "3")]);
    let files = [("a", "5"), ("/proc/version", "x"), ("absent", "1"), ("b", "never"), ("c", "3")];
    let done = host.apply("tune", &files);
    use Effect::*;
    assert!(matches!(done[..], [Changed, Refused(_), Refused(_), Changed, Unchanged]), "{done:?}");
    assert!(!host.path("absent").exists());

    let reports = host.open().unwrap().revert(|_| true).unwrap();
    let commands: Vec<_> = reports.iter().map(|report| &report.commands[0][..6]).collect();
    assert_eq!(commands, ["echo m", "echo 1"], "last first");
    assert_eq!([host.value("a"), host.value("b")], ["1", "madvise"]);
    assert!(!host.path("state/record.json").exists());
}

#[test]
fn nothing_changes_unless_its_old_value_is_stored() {
    let host = Host::with(&[("a", "1")]);
    let mut record = host.open().unwrap();
    fs::create_dir(host.path("state/record.json.new")).unwrap();
    let outcome = record.apply("tune", &[step([Setting::file(host.path("a"), 2)])]);
    assert!(matches!(outcome, Err(RecordError::Storage { .. })));
    assert_eq!(host.value("a"), "1");
}

#[test]
fn a_value_that_cannot_be_restored_stays_on_record() {
    let host = Host::with(&[("a", "1"), ("b", "2")]);
    host.apply("tune", &[("a", "8"), ("b", "9")]);
    fs::remove_file(host.path("b")).unwrap();
    fs::create_dir(host.path("b")).unwrap();
    assert!(matches!(host.revert("tune")[..], [Effect::Restored, Effect::Refused(_)]));
    fs::remove_dir(host.path("b")).unwrap();
    fs::write(host.path("b"), "9").unwrap();
    assert_eq!(host.revert("tune"), [Effect::Restored]);
    assert_eq!(host.value("b"), "2");
}

#[test]
fn a_record_is_not_used_twice_at_once_nor_after_a_reboot_nor_in_another_format() {
    let host = Host::with(&[("a", "1")]);
    let path = host.path("state/record.json");
    host.apply("tune", &[("a", "2")]);
    let first = host.open().unwrap();
    assert!(matches!(Record::open(&path), Err(RecordError::Busy(_))));
    drop(first);

    let text = fs::read_to_string(&path).unwrap();
    for damaged in [&text.replace(r#""format":1"#, r#""format":2"#), &text[..50]] {
        fs::write(&path, damaged).unwrap();
        assert!(matches!(host.open(), Err(RecordError::Unreadable { .. })));
        assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
    }

    fs::write(&path, text.replace(r#""boot_id":""#, r#""boot_id":"earlier"#)).unwrap();
    assert_eq!(host.open().unwrap().stale(), 1);
    assert_eq!((host.revert("tune"), host.value("a")), (vec![], "2".into()));
}

#[test]
fn a_thread_is_restored_but_not_a_later_one_with_its_id() {
    if !need_root() || !need_program("chrt") {
        return;
    }
    let host = Host::with(&[]);
    let mut sleeper = Command::new("sleep").arg("20").spawn().unwrap();
    eventually("it sleeps", || Thread::with_id(sleeper.id()).unwrap().name == "sleep");
    let thread = Thread::with_id(sleeper.id()).unwrap();
    let witness = || {
        let script = format!("chrt -p {0}; taskset -cp {0}", thread.id);
        String::from_utf8(Command::new("sh").args(["-c", &script]).output().unwrap().stdout)
            .unwrap()
    };
    let before = witness();
    let cpu = tactum_sys::sched::current_cpu().to_string();
    let plan = [step([
        Setting::Policy { thread: thread.clone(), policy: FIFO, priority: 7 },
        Setting::Affinity { thread: thread.clone(), cpus: cpu.clone() },
    ])];
    host.open().unwrap().apply("tune", &plan).unwrap();
    let changed = witness();
    assert!(
        changed.contains("SCHED_FIFO") && changed.ends_with(&format!("list: {cpu}\n")),
        "{changed}"
    );
    host.revert("tune");
    assert_eq!(witness(), before);

    host.open().unwrap().apply("tune", &plan).unwrap();
    let path = host.path("state/record.json");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(r#""started":"#, r#""started":1"#))
        .unwrap();
    assert_eq!(host.revert("tune")[0], Effect::Absent);
    assert_eq!(witness(), changed);
    sleeper.kill().and_then(|()| sleeper.wait()).unwrap();
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(24))]

    /// An owner with no values reverts.
    #[test]
    fn any_order_of_plans_and_owners_ends_where_it_began(
        turns in prop::collection::vec((0..2_usize, prop::collection::btree_map("[abc]", "[012]", 0..3)), 1..6),
        last in 0..2_usize,
    ) {
        let (host, owners) = (Host::with(&[("a", "0"), ("b", "0"), ("c", "0")]), ["tune", "tsn"]);
        for (owner, values) in &turns {
            let files: Vec<_> = values.iter().map(|(name, value)| (&name[..], &value[..])).collect();
            host.apply(owners[*owner], &files);
            prop_assert!(files.iter().all(|(name, value)| host.value(name) == *value));
        }
        host.revert(owners[1 - last]);
        host.revert(owners[last]);
        prop_assert_eq!(["a", "b", "c"].map(|name| host.value(name)), ["0", "0", "0"]);
    }
}
