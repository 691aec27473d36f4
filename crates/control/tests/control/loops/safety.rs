use std::panic::{AssertUnwindSafe, catch_unwind};

use tactum_control::Mode;
use tactum_control::runtime::{Launch, Rescue, Watch, simulate};
use tactum_rt::Length;

use super::{Rig, step};

const LOOP: &str = "cycle: 1ms
devices:
  valve: { type: valve, input: flow, safe: -1 }
blocks:
  divisor: { type: constant, value: 1 }
  flow: { type: expression, expression: 8 / divisor }
  kind: { type: constant, value: 0 }
  trouble: { type: trouble, input: kind }
faults:
  flood: flow > 10
";

fn armed(more: &str) -> Rig {
    let mut rig = Rig::new(&format!("{LOOP}{more}"), true);
    rig.step(1);
    assert_eq!(rig.valve(), 8.0);
    rig
}

#[test]
fn a_real_output_is_safe_until_armed_and_after_the_end() {
    let mut rig = Rig::new(LOOP, false);
    assert_eq!(rig.valve(), -1.0);
    rig.step(3);
    assert_eq!((rig.valve(), rig.get("flow")), (-1.0, Some(8.0)));
    for (arm, expected) in [(1.0, 8.0), (0.0, -1.0), (1.0, 8.0)] {
        rig.write("loop.armed", arm).unwrap();
        assert_eq!(rig.valve(), expected);
    }
    rig.runners.clear();
    assert_eq!(rig.valve(), -1.0);
    assert!(rig.write("divisor.value", 2.0).unwrap_err().cause.contains("nothing was changed"));
}

#[test]
fn a_fault_acts_in_its_own_cycle_and_latches_until_acknowledged_and_armed() {
    let mut rig = armed("");
    rig.write_watching(&[("divisor.value", &[0.5])], |panel| {
        assert_ne!(super::get(panel, "valve"), Some(16.0))
    })
    .unwrap();
    assert_eq!(rig.panel.fault().unwrap(), "flood: flow > 10");
    rig.write("loop.acknowledge", 1.0).unwrap();
    assert_eq!(rig.panel.mode(), Mode::Fault, "its cause is still there");
    rig.write("divisor.value", 2.0).unwrap();
    assert!(rig.write("loop.armed", 1.0).unwrap_err().cause.contains("flood"));
    rig.write("loop.acknowledge", 1.0).unwrap();
    assert_eq!((rig.panel.mode(), rig.valve()), (Mode::Disarmed, -1.0));
    rig.write("loop.armed", 1.0).unwrap();
    assert_eq!(rig.valve(), 4.0);
    rig.write("kind.value", 1.0).unwrap();
    assert_eq!(
        (rig.panel.fault().unwrap().as_str(), rig.valve()),
        ("trouble: it overheated 17 (0x11)", -1.0)
    );
}

#[test]
fn an_infinite_result_follows_the_policy() {
    for (policy, during, after) in [("fault", -1.0, -1.0), ("safe", -1.0, 4.0), ("hold", 8.0, 4.0)]
    {
        let mut rig = armed(&format!("on_invalid: {policy}"));
        rig.write("divisor.value", 0.0).unwrap();
        assert_eq!((rig.get("flow"), rig.valve()), (None, during), "{policy}");
        rig.write("divisor.value", 2.0).unwrap();
        assert_eq!(rig.valve(), after, "{policy}");
        assert!(rig.panel.totals().invalid > 0);
    }
}

#[test]
fn only_more_overruns_in_a_row_than_tolerated_are_a_fault() {
    let mut rig = armed("on_overrun: 2");
    for (overruns, expected) in [(2, 8.0), (0, 8.0), (1, 8.0), (1, 8.0), (1, -1.0)] {
        step(&mut rig.runners, &mut rig.number, overruns);
        assert_eq!(rig.valve(), expected);
    }
    let mut rig = armed("");
    step(&mut rig.runners, &mut rig.number, 1000);
    assert_eq!(rig.valve(), 8.0);
}

#[test]
fn a_panic_leaves_the_output_safe() {
    let mut rig = Rig::new(
        &LOOP
            .replace(
                "value: 0",
                "value: 0 }\n  later: { type: expression, expression: 2 * loop.cycle",
            )
            .replace("input: kind", "input: later"),
        true,
    );
    rig.step(1);
    assert_eq!(rig.valve(), 8.0);
    assert!(catch_unwind(AssertUnwindSafe(|| rig.step(1))).is_err());
    rig.runners[0].begin_stop();
    assert_eq!(
        (rig.panel.fault().unwrap().as_str(), rig.valve()),
        ("a block or device panicked", -1.0)
    );
}

#[test]
fn a_block_delays_the_stop_only_until_the_timeout() {
    let text = format!(
        "{}stop_timeout: 20ms",
        LOOP.replace("value: 0 }", "value: 3 }\n  count: { type: copy, input: loop.cycle }")
    );
    let mut rig = Rig::new(&text, true);
    simulate(std::mem::take(&mut rig.runners), Length::Cycles(10), &mut || {});
    assert_eq!((rig.get("count"), rig.valve()), (Some(30.0), -1.0));
    assert!(rig.log().contains("had not come to rest after 20 ms"), "{}", rig.log());
}

#[test]
fn a_simulation_never_opens_a_real_device() {
    let rig = Rig::unstarted(LOOP, true);
    let started = rig.panel.start(&Launch { virtual_time: true, ..Launch::default() }).unwrap();
    assert_eq!(simulate(started.runners, Length::Cycles(10), &mut || {}), [10]);
    assert!(rig.valve().is_nan());
}

#[test]
fn a_pacing_device_that_falls_silent_is_a_fault() {
    let text = LOOP.replace("devices:", "paced_by: adc\ndevices:\n  adc: { type: sim-adc }");
    let mut rig = Rig::new(&text, true);
    rig.step(1);
    rig.runners[0].starve(tactum_core::Instant(0), true);
    assert_eq!(
        (rig.panel.fault().unwrap().as_str(), rig.valve()),
        ("adc: it has stopped pacing the loop", -1.0)
    );
}

#[test]
fn the_supervisor_holds_the_last_value_where_that_is_the_safe_one() {
    let mut rig = Rig::unstarted(&LOOP.replace("safe: -1", "safe: hold"), true);
    let watch = Watch::create(rig.panel.plan()).unwrap();
    rig.runners = rig
        .panel
        .start(&Launch { watch: Some(watch.clone()), ..Launch::default() })
        .unwrap()
        .runners;
    rig.step(2);
    rig.valve.store(0, std::sync::atomic::Ordering::SeqCst);
    assert!(Rescue::new(rig.panel.plan()).unwrap().make_safe(&watch).is_empty());
    assert_eq!((watch.beats(0), rig.valve()), (Some(2), 8.0));
    watch.raise_alarm(0);
    rig.step(1);
    assert!(rig.panel.fault().unwrap().contains("hung"));
}

#[test]
fn the_heartbeat_changes_at_its_own_pace() {
    let mut rig = Rig::new(
        "cycle: 1ms\nheartbeat: 2ms\ndevices:\n  dog: { type: valve, input: loop.heartbeat }",
        true,
    );
    let levels = [(); 6].map(|()| {
        rig.step(1);
        rig.valve()
    });
    assert_eq!(levels, [1.0, 1.0, 0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn an_output_inherits_its_blocks_safe_value_whichever_is_built_first() {
    let text = "cycle: 1ms
devices:
  first: { type: sim-dac, input: target }
  valve: { type: valve, input: target }
blocks:
  target: { type: target, input: actual }
  actual: { type: first-order, input: valve, time_constant: 1s, initial: 40 }";
    let mut rig = Rig::new(text, false);
    rig.step(1);
    assert_eq!(rig.valve(), 40.0);
    let fixed = super::read(&text.replace("valve, input: target", "valve, input: target, safe: 0"));
    assert!(fixed.err().unwrap().contains("no fixed number is safe for `target`"));
}
