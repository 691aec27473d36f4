use tactum_control::{Bench, Mode, Registry};

use super::{INPUTS, PERIOD, block};

const START: f64 = 50_000.0;
const WIRED: &str =
    "status: servo.status, position: servo.position, mode_display: servo.mode_display";

/// The block `b` with `x` as its target, on a simulated drive.
fn axis(block_keys: &str, drive_keys: &str) -> Bench {
    let entries = format!(
        "b: {{ type: cia402, {WIRED}, target: x, scale: 1000, {block_keys} }}\n\
         servo: {{ type: simulated-drive, control: b.control, mode: b.mode, deceleration: 1e6,\n  \
         target_position: b.target_position, target_velocity: b.target_velocity, {drive_keys} }}"
    );
    let mut bench = Bench::new(&Registry::basic(), PERIOD, &INPUTS, &entries).unwrap();
    ["x", "on", "off"].into_iter().for_each(|input| bench.set(input, 0.0));
    bench
}

fn trace(bench: &mut Bench, signal: &str, cycles: usize) -> Vec<f64> {
    let cycle = |_| {
        bench.step();
        bench.get(signal).expect(signal)
    };
    (0..cycles).map(cycle).collect()
}

fn changes(mut values: Vec<f64>) -> Vec<f64> {
    values.dedup();
    values
}

/// The status words are a drive's as IEC 61800-7-201 lays them out, with bits that do not count.
#[test]
fn each_status_word_gets_the_profile_s_answer() {
    let entries = "s: { type: convert, input: x, as: u16 }\n\
                   b: { type: cia402, status: s, position: 7, mode: velocity, fault: false, reset: on }";
    let mut bench = Bench::new(&Registry::basic(), PERIOD, &INPUTS, entries).unwrap();
    for (status, reset, control) in [
        (0x0200, false, 0x02),
        (0x0270, false, 0x06),
        (0x0231, false, 0x07),
        (0x0233, false, 0x0F),
        (0x1637, false, 0x0F),
        (0x021F, false, 0x02),
        (0x0238, false, 0x02),
        (0x0238, true, 0x80),
        (0x0250, true, 0x02),
    ] {
        bench.set("on", reset.into());
        bench.set("x", status.into());
        assert_eq!(trace(&mut bench, "b.control", 1), [f64::from(control)], "{status:#x}");
    }
}

#[test]
fn it_starts_where_the_axis_is_and_arrives_within_its_limits() {
    let mut bench = axis("max_velocity: 20, max_acceleration: 100", "initial: 50000");
    bench.set("x", 60.0);
    let shaft = trace(&mut bench, "servo.shaft", 1000);
    assert_eq!((shaft[0], shaft[999]), (START, 60_000.0));
    assert!(shaft.windows(2).all(|pair| (0.0..=21.0).contains(&(pair[1] - pair[0]))));
    // 10 units at 20 a second, and 0.2 s to speed up and slow down.
    let moving = shaft.iter().filter(|at| (START + 0.5..59_999.5).contains(*at)).count();
    assert!((690..=700).contains(&moving), "{moving}");
}

#[test]
fn the_safe_state_is_a_stop_where_the_axis_is() {
    for mode in [Mode::Disarmed, Mode::Fault, Mode::Stopping] {
        let mut bench = axis("max_velocity: 20", "initial: 50000");
        bench.set("x", 1000.0);
        let before = trace(&mut bench, "servo.shaft", 100)[99];
        bench.set_mode(mode);
        bench.step();
        assert_eq!(bench.delays_stop(), mode == Mode::Stopping);
        assert_eq!(bench.get("servo.control"), Some(2.0));
        let targets = trace(&mut bench, "servo.target_position", 100);
        // From 20,000 counts a second, it brakes within 200 counts.
        assert!(targets.iter().all(|target| (before..before + 230.0).contains(target)));
        assert_eq!((bench.get("b.state"), bench.get("servo.velocity")), (Some(1.0), Some(0.0)));
        assert!(!bench.delays_stop());
    }
}

#[test]
fn a_fault_of_the_drive_is_one_of_the_loop_until_acknowledged() {
    let mut bench = axis("mode: velocity", "trouble: on");
    bench.set("x", 5.0);
    assert_eq!(trace(&mut bench, "servo.velocity", 20)[19], 5000.0);
    bench.set("on", 1.0);
    assert_eq!(changes(trace(&mut bench, "b.state", 20)), [4.0, 6.0, 7.0]);
    assert!(bench.fault().unwrap().contains("the drive reports a fault"));
    bench.set("on", 0.0);
    bench.set_mode(Mode::Disarmed);
    bench.acknowledge();
    assert_eq!(changes(trace(&mut bench, "b.state", 3000)), [7.0]);
    bench.set_mode(Mode::Armed);
    bench.reset();
    assert_eq!(changes(trace(&mut bench, "b.state", 20)), [7.0, 1.0, 2.0, 3.0, 4.0]);
    assert_eq!(bench.fault(), None);
}

#[test]
fn after_a_stop_it_waits_for_a_new_enable() {
    for (input, wrong, right, cause) in [("off", 1.0, 0.0, 1.0), ("x", f64::NAN, 5.0, 4.0)] {
        let mut bench =
            axis("mode: velocity, enable: on, quick_stop: off, fault: false", "initial: 0");
        bench.set("on", 1.0);
        bench.set("x", 5.0);
        trace(&mut bench, "b.state", 20);
        bench.set(input, wrong);
        bench.step();
        bench.set(input, right);
        assert_eq!(changes(trace(&mut bench, "b.state", 200)), [5.0, 1.0]);
        assert_eq!((bench.get("b.cause"), bench.fault()), (Some(cause), None));
        bench.set("on", 0.0);
        bench.step();
        bench.set("on", 1.0);
        assert_eq!(trace(&mut bench, "servo.velocity", 20)[19], 5000.0);
    }
}

#[test]
fn it_homes_first_or_gives_up() {
    let drive = "initial: 50000, home_switch: 49000";
    let mut bench = axis("max_velocity: 20, home: true", drive);
    bench.set("x", 2.0);
    assert_eq!(changes(trace(&mut bench, "servo.mode_display", 400)), [0.0, 8.0, 6.0, 8.0]);
    let found = ["b.homed", "b.position", "servo.shaft"].map(|name| bench.get(name).unwrap());
    assert_eq!(found, [1.0, 2.0, 51_000.0]);

    let mut hasty = axis("max_velocity: 20, home: true, homing_timeout: 50ms", drive);
    assert_eq!(changes(trace(&mut hasty, "b.cause", 400)), [0.0, 6.0]);
    assert_eq!(hasty.get("servo.velocity"), Some(0.0));
}

#[test]
fn positions_run_past_32_bits() {
    let mut bench = axis("max_velocity: 100", "initial: 2147480000");
    bench.set("x", 2_147_490.0);
    assert_eq!(trace(&mut bench, "b.position", 200)[199], 2_147_490.0);
    assert_eq!(bench.get("servo.shaft"), Some(2_147_490_000.0));
}

#[test]
fn without_a_target_it_holds_the_position_of_the_first_cycle() {
    let mut bench = block("type: cia402, status: 0x27, position: 1234, max_velocity: 1");
    assert_eq!(changes(trace(&mut bench, "b.target_position", 200)), [1234.0]);
    assert_eq!(bench.get("b.ready"), Some(1.0));
}
