use std::f64::consts::TAU;

use super::{after, assert_close, block, respond};

#[test]
fn a_new_frequency_goes_on_from_the_phase() {
    let mut sine = block("type: sine, frequency: 10");
    after(&mut sine, 14, 0.0);
    sine.tune("b.frequency", &[30.0]).unwrap();
    assert_close(&[after(&mut sine, 1, 0.0)], &[(TAU * (0.13 + 0.03)).sin()], 1e-12, "sine");
}

#[test]
fn edges_that_fall_on_a_cycle_never_slip() {
    for (hertz, half_period) in [(500.0, 1), (10.0, 50), (1000.0 / 6.0, 3)] {
        let found =
            respond(&mut block(&format!("type: square, frequency: {hertz}")), "b", vec![0.0; 9000]);
        let wanted: Vec<_> = (0..9000).map(|cycle| [1.0, -1.0][cycle / half_period % 2]).collect();
        assert_close(&found, &wanted, 0.0, "square");
    }
}

#[test]
fn each_rise_of_the_trigger_starts_it() {
    let mut ramp = block("type: ramp, from: 1, to: 5, duration: 2ms, delay: 1ms, trigger: on");
    let found = [0.0, 1.0, 1.0, f64::NAN, 1.0, 0.0, 1.0, 1.0, 1.0].map(|trigger| {
        ramp.set("on", trigger);
        after(&mut ramp, 1, 0.0)
    });
    assert_eq!(found, [1.0, 1.0, 1.0, 3.0, 5.0, 5.0, 1.0, 1.0, 3.0]);
}

#[test]
fn a_waveform_stops_repeats_or_goes_on() {
    for (then, wanted) in
        [("stop", [1.0, 2.0, 2.0]), ("repeat", [1.0, 0.0, 1.0]), ("continue", [1.0, 2.0, 7.0])]
    {
        for keys in
            ["type: ramp, to: 2, duration: 2", "type: points, times: [0, 2], values: [0, 2]"]
        {
            let mut bench = block(&format!("{keys}, then: {then}, time: x"));
            assert_eq!(respond(&mut bench, "b", [1.0, 2.0, 7.0]), wanted, "{keys}, {then}");
        }
    }
}
