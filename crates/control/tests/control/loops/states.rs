use super::{Rig, get};

const LOOP: &str = "cycle: 1ms
blocks:
  manual: { type: constant, value: 3 }
  auto: { type: pid, setpoint: 1, measured: 0, kp: 50, ki: 1 }
  out: { type: by-state, inputs: { hand: manual, run: auto, halt: 0 } }
  limit: { type: constant, value: 100 }
states:
  hand: { when: { run: loop.state_time >= 5ms }, commands: [] }
  run: { blocks: [auto] }
  halt: {}
faults:
  high: out > limit
fault_state: halt
";

#[test]
fn a_condition_hands_over_to_a_pid_without_a_bump() {
    let mut rig = Rig::new(LOOP, false);
    rig.step(6);
    assert_eq!((rig.get("out"), rig.get("auto")), (Some(3.0), None));
    assert_eq!(crate::allocations(|| rig.step(1)), 0);
    assert_eq!(rig.panel.state(), Some("run"));
    // Started afresh, it would give 50.
    assert!((rig.get("auto").unwrap() - 3.0).abs() < 0.002, "{:?}", rig.get("auto"));
    assert_eq!(rig.log(), "state hand → run, since loop.state_time >= 5ms\n");
}

#[test]
fn a_flood_of_state_changes_does_not_hide_the_cause_of_a_fault() {
    let text = "cycle: 1ms
blocks: { one: { type: constant, value: 1 } }
states: { a: { when: { b: one > 0 } }, b: { when: { a: one > 0 } } }
faults: { late: loop.cycle > 400 }";
    let mut rig = Rig::new(text, false);
    rig.step(500);
    assert!(rig.panel.totals().unlogged > 0);
    assert_eq!(rig.panel.fault().unwrap(), "late: loop.cycle > 400");
}

#[test]
fn a_states_constant_is_not_bent_to_the_type_of_another_states_signal() {
    for constant in [0.5, -1.0, 1.0] {
        let inputs = format!("hand: {constant}, run: loop.armed");
        let mut rig = Rig::new(&LOOP.replace("hand: manual, run: auto", &inputs), false);
        rig.step(1);
        assert_eq!(rig.get("out"), Some(constant));
    }
}

#[test]
fn blend_fades_what_a_block_cannot_take_over() {
    let mut rig = Rig::new(&LOOP.replace("halt: 0 }", "halt: 0 }, blend: 4ms"), false);
    rig.step(8);
    let mut seen = Vec::new();
    rig.write_watching(&[("loop.state", &[2.0])], |panel| seen.extend(get(panel, "out"))).unwrap();
    for _ in 0..6 {
        rig.step(1);
        seen.extend(rig.get("out"));
    }
    let highest = seen.iter().copied().fold(0.0, f64::max);
    assert!(seen.windows(2).all(|pair| pair[0] - pair[1] < highest * 0.26), "{seen:?}");
    assert_eq!((seen.last(), rig.get("auto")), (Some(&0.0), None));
}

#[test]
fn commands_follow_the_file_and_a_fault_has_its_state() {
    let mut rig = Rig::new(&LOOP.replace("5ms", "1h"), false);
    assert!(rig.write("loop.state", 1.0).unwrap_err().cause.contains("no command leads from"));
    assert!(rig.write("loop.state", 3.0).unwrap_err().cause.contains("cannot be 3"));
    rig.write("limit.value", 2.0).unwrap();
    assert_eq!(rig.panel.state(), Some("halt"));
    assert!(rig.write("loop.state", 1.0).is_err());
    rig.write_watching(
        &[("limit.value", &[9.0]), ("loop.acknowledge", &[1.0]), ("loop.state", &[0.0])],
        |_| {},
    )
    .unwrap();
    assert_eq!(
        (rig.panel.state(), rig.panel.fault(), rig.get("out")),
        (Some("hand"), None, Some(3.0))
    );
}

#[test]
fn an_output_is_safe_while_its_block_rests_and_goes_on_from_there() {
    let mut rig = Rig::new(
        "cycle: 1ms
devices:
  valve: { type: valve, input: auto, safe: 2 }
blocks:
  auto: { type: pid, setpoint: 1, measured: 0, kp: 50, ki: 0.001 }
states: { run: { blocks: [auto] }, rest: {} }",
        true,
    );
    rig.step(1);
    assert!(rig.valve() >= 50.0);
    rig.write("loop.state", 1.0).unwrap();
    assert_eq!((rig.valve(), rig.panel.fault()), (2.0, None));
    rig.write("loop.state", 0.0).unwrap();
    assert!(rig.valve() > 2.0 && rig.valve() < 2.1, "{}", rig.valve());
}
