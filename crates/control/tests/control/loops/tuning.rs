use tactum_core::live::Live;

use super::{Rig, get};

const LOOP: &str = "cycle: 1ms
blocks:
  a: { type: constant, value: 1 }
  b: { type: constant, value: -1 }
  total: { type: sum, inputs: [a, b] }
  lag: { type: first-order, input: a, time_constant: 50ms }
  pid: { type: pid, setpoint: a, measured: lag, kp: 1, limits: [-1, 1] }
";

#[test]
fn several_parameters_change_in_the_same_cycle_and_are_logged() {
    let mut rig = Rig::new(LOOP, false);
    for value in (2..20).map(f64::from) {
        let balanced = |panel: &_| assert_eq!(get(panel, "total"), Some(0.0));
        rig.write_watching(&[("a.value", &[value]), ("b.value", &[-value])], balanced).unwrap();
        assert_eq!((rig.get("a"), rig.get("a.value")), (Some(value), Some(value)));
    }
    assert!(rig.log().starts_with("a.value 1 → 2, by a test\nb.value -1 → -2, by a test\n"));
}

#[test]
fn one_bad_value_refuses_the_whole_write() {
    let mut rig = Rig::new(LOOP, false);
    let bad: [(&str, &[f64], &str); 5] = [
        ("lag.time_constant", &[0.0], "must be above 0 s"),
        ("b.value", &[f64::NAN], "a finite number"),
        ("b.value", &[1.0, 2.0], "2 were given"),
        ("pid.limits", &[2.0, 1.0], "the lower one first"),
        ("b", &[1.0], "write `b.value`"),
    ];
    for (name, numbers, expected) in bad {
        let refused =
            rig.write_watching(&[("a.value", &[7.0]), (name, numbers)], |_| {}).unwrap_err();
        assert!(refused.to_string().contains(expected), "{refused}");
        assert_eq!(
            (rig.get("a"), rig.get("a.value"), rig.log().as_str()),
            (Some(1.0), Some(1.0), "")
        );
    }
}

#[test]
fn changes_are_saved_and_restored() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuned.yaml");
    let restored = || {
        let mut rig = Rig::unstarted(LOOP, false);
        rig.panel.restore(&path, true).map_err(|found| found.to_string())?;
        rig.runners = rig.panel.start(&Default::default()).unwrap().runners;
        rig.step(1);
        Ok::<_, String>(rig)
    };
    let changes: [(_, &[f64]); 2] =
        [("a.value", &[0.1 + 0.2]), ("pid.limits", &[0.0, f64::INFINITY])];
    restored().unwrap().write_watching(&changes, |_| {}).unwrap();
    assert_eq!(restored().unwrap().get("a"), Some(0.1 + 0.2));
    assert!(!std::fs::read_to_string(&path).unwrap().contains("b.value"));
    for (line, expected) in
        [("a.valeu: 2", "did you mean `a.value`?"), ("lag.time_constant: -5ms", ":2:22: error")]
    {
        std::fs::write(&path, format!("parameters:\n  {line}\n")).unwrap();
        let found = restored().err().unwrap();
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn a_feed_has_every_cycle_or_counts_what_it_lost() {
    let mut rig =
        Rig::new("cycle: 1ms\nblocks:\n  count: { type: copy, input: loop.cycle }", false);
    let Rig { panel, runners, number, .. } = &mut rig;
    let mut feed = std::thread::scope(|scope| {
        let asking = scope.spawn(|| panel.follow(&[0]).unwrap());
        while !asking.is_finished() {
            super::step(runners, number, 0);
            std::thread::yield_now();
        }
        asking.join().unwrap()
    });
    feed.drain(&mut |_| {});
    let (first, mut seen) = (rig.number, Vec::new());
    assert_eq!(crate::allocations(|| rig.step(600)), 0);
    assert_eq!(feed.drain(&mut |sample| seen.push(sample.value.unwrap() as u64)), 100);
    assert_eq!(seen, (first..first + 500).collect::<Vec<_>>());
}
