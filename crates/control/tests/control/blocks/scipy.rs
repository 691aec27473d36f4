use std::process::Command;

use super::{after, assert_close, block, respond};

type Reference = (Vec<f64>, Vec<(String, String, Vec<f64>)>);

#[test]
fn linear_blocks_waveforms_and_statistics_agree_with_scipy() {
    // Debian's SciPy is seen only by Debian's Python.
    let ran = Command::new("/usr/bin/python3").args(["-c", include_str!("reference.py")]).output();
    let complaint =
        ran.as_ref().map_or("No module".into(), |ran| String::from_utf8_lossy(&ran.stderr));
    if !tactum_testkit::need(!complaint.contains("No module"), "SciPy for /usr/bin/python3") {
        return;
    }
    let (x, cases): Reference =
        serde_json::from_slice(&ran.as_ref().unwrap().stdout).expect(&complaint);
    assert!(cases.len() > 50);
    for (keys, output, wanted) in cases {
        assert_close(&respond(&mut block(&keys), &output, x.clone()), &wanted, 1e-9, &keys);
    }
}

#[test]
fn a_filter_is_tuned_without_a_bump_and_never_into_instability() {
    let mut low = block("type: low-pass, input: x, cutoff: 0.001, order: 5");
    assert_eq!(after(&mut low, 10, 1000.0), 1000.0);
    low.tune("b.cutoff", &[200.0]).unwrap();
    assert!(low.tune("b.cutoff", &[500.0]).is_err());
    assert_eq!(respond(&mut low, "b", [1000.0; 5]), [1000.0; 5]);

    let mut iir = block("type: iir, input: x, b: [0.5], a: [1, -0.5]");
    assert!(iir.tune("b.a", &[1.0, -2.0]).unwrap_err().cause().contains("unstable"));
    let found = respond(&mut iir, "b", [8.0, f64::NAN, 8.0]);
    assert_close(&found, &[4.0, f64::NAN, 6.0], 0.0, "an invalid input is passed over");
}

#[test]
fn a_filter_goes_on_from_the_output_that_it_is_given_and_survives_an_overflow() {
    let mut low = block("type: low-pass, input: x, cutoff: 1");
    low.set("b", 7.0);
    assert!((after(&mut low, 1, 0.0) - 7.0).abs() < 1e-3);

    let mut iir = block("type: iir, input: x, b: [4], a: [1, -0.5]");
    assert_close(&respond(&mut iir, "b", [1e308, 1.0]), &[f64::NAN, 4.0], 0.0, "overflow");
}
