use tactum_control::Mode;

use super::{after, assert_close, block, respond};

#[test]
fn the_integral_stops_at_a_limit_and_the_output_leaves_it_at_once() {
    let mut pid = block("type: pid, setpoint: x, kp: 1, ki: 2, limits: [-1.5, 1.5]");
    let rising = respond(&mut pid, "b", [1.0; 5000]);
    let wanted: Vec<_> =
        (1..=5000).map(|cycle| (1.0 + 0.002 * f64::from(cycle)).min(1.5)).collect();
    assert_close(&rising, &wanted, 1e-12, "rising");
    assert_eq!((pid.get("b.integral"), pid.get("b.limited")), (Some(0.5), Some(1.0)));
    assert_eq!(after(&mut pid, 1, 100.0), 1.5);
    assert_close(&[after(&mut pid, 1, -0.5)], &[-0.001], 1e-12, "reversed");
    assert_eq!(pid.get("b.limited"), Some(0.0));
}

#[test]
fn new_gains_cause_no_bump() {
    let mut pid = block("type: pid, setpoint: 1, measured: x, kp: 2, ki: 10");
    let before = after(&mut pid, 100, 0.5);
    pid.tune("b.kp", &[20.0]).unwrap();
    assert_close(&[after(&mut pid, 1, 0.5)], &[before + 0.005], 1e-12, "with an integral");

    let mut proportional = block("type: pid, setpoint: x, kp: 2");
    after(&mut proportional, 1, 1.0);
    proportional.tune("b.kp", &[3.0]).unwrap();
    let found = [after(&mut proportional, 1, 1.0), after(&mut proportional, 3000, 1.0)];
    assert_close(&found, &[3.0 - (-0.01_f64).exp(), 3.0], 1e-9, "without one");
}

#[test]
fn it_takes_over_from_the_hand_which_needs_no_sensor() {
    let mut pid =
        block("type: pid, setpoint: 1, measured: x, kp: 2, ki: 10, manual: on, manual_value: 7");
    pid.set("on", 1.0);
    assert_eq!(respond(&mut pid, "b", [0.0, f64::NAN]), [7.0, 7.0]);
    pid.set("on", 0.0);
    let found = respond(&mut pid, "b", [f64::NAN, 0.5, 0.5]);
    assert_close(&found, &[f64::NAN, 7.0, 7.005], 1e-12, "automatic");
}

#[test]
fn it_does_not_wind_up_while_disarmed_and_goes_on_from_its_output() {
    let mut pid = block("type: pid, setpoint: x, kp: 2, ki: 10");
    pid.set_mode(Mode::Disarmed);
    assert_eq!(after(&mut pid, 1000, 1.0), 2.0);
    pid.set_mode(Mode::Armed);
    pid.set("b", -3.0);
    pid.reset();
    assert_close(&respond(&mut pid, "b", [1.0; 2]), &[-3.0, -2.99], 1e-12, "armed");
}

#[test]
fn neither_the_start_nor_a_gap_kicks_the_derivative() {
    let mut pid = block("type: pid, setpoint: 0, measured: x, kd: 1");
    let found = respond(&mut pid, "b", [5.0, 5.001, f64::NAN, 9.0]);
    assert_close(&found, &[0.0, -1.0, f64::NAN, 0.0], 1e-9, "derivative");
}
