//! Control loops on the guest's test board.

use tactum_testkit::eventually;

use super::board::{RESPONSE, SPARE, dac, level, rises};
use super::counter;
use crate::support::{Place, list, number, processes_in};

const FLAGS: &str = "--wait sleep --trace off --force --out out";
const ADC: &str = "iio:testboard:voltage0+trigger=testboard-timer";

pub fn check_loops(place: &Place) {
    the_converter_paces_a_loop_whose_outputs_are_safe_however_it_ends(place);
    edges_pace_a_loop_and_trigger_its_recording(place);
    the_study_runs_on_the_converter(place);
}

fn the_converter_paces_a_loop_whose_outputs_are_safe_however_it_ends(place: &Place) {
    let text = format!(
        "cycle: 20ms
paced_by: adc
hang_timeout: 6s
devices:
  adc:  {{ type: adc, channels: [{ADC}+rate=50, iio:testboard:count1] }}
  dac:  {{ type: dac, channels: iio:testboard:voltage0, input: 1.25, safe: -0.5 }}
  pins: {{ type: pin-out, pins: [SPARE, RESPONSE], input: [true, loop.heartbeat] }}
blocks:
  first: {{ type: copy, input: adc.0 }}
"
    );
    place.write("loop.yaml", text);
    let reads =
        |volts: &str| place.run("loop get first").stdout.split_whitespace().nth(1) == Some(volts);
    let is_safe = || (dac(), level(SPARE), level(RESPONSE)) == (-200, 0, 0);
    let is_driven = || (dac(), level(SPARE)) == (500, 1);

    let (before, mut running) = (rises(RESPONSE), place.start(&format!("run loop.yaml {FLAGS}")));
    eventually("the safe value is read back", || reads("-0.5"));
    assert!(is_safe() && rises(RESPONSE) == before);
    place.run("loop arm").expect_status(0);
    eventually("the heart beats", || is_driven() && rises(RESPONSE) > before + 2 && reads("1.25"));
    running.signal("TERM");
    running.finish().expect_status(0);
    let run = &place.stored("out")["runs"][0];
    assert!(is_safe() && list(&run["simulated"]).is_empty() && counter(run, "allocations") == 0);
    assert_eq!(run["series"]["response"]["count"], run["cycles"]);

    let refusal = place.run(&format!("run loop.yaml --cycle 10ms {FLAGS}")).expect_status(3).stderr;
    assert!(refusal.contains("+rate=100"), "{refusal}");

    let mut running = place.start(&format!("run loop.yaml --arm {FLAGS}"));
    eventually("the outputs are driven", is_driven);
    running.signal("STOP");
    eventually("the supervisor has made them safe", is_safe);
    running.signal("CONT");
    eventually("the fault is latched", || place.run("loop status").status == Some(1));
    place.run("loop set loop.acknowledge=true loop.armed=true").expect_status(0);
    eventually("the outputs are driven again", is_driven);
    running.signal("KILL");
    running.finish();
    eventually("the supervisor has gone", || processes_in(&place.path("")) == 0);
    assert!(is_safe());
}

fn edges_pace_a_loop_and_trigger_its_recording(place: &Place) {
    let text = "cycle: 40ms
paced_by: sense
hang_timeout: 20s
threads: { wave: { cycle: 20ms } }
devices:
  sense: { type: edge, pin: SENSE }
  port:  { type: pin-in, pins: parport0:11 }
  wave:  { type: pin-out, pins: STIMULUS, input: loop.heartbeat, thread: wave }
record: { signals: [sense.count, port], trigger: sense.count >= 3, after: 1h }
";
    place.write("loop.yaml", text);
    let run = &place.result(&format!("run loop.yaml --arm --cycles 30 --record run.csv {FLAGS}"))["runs"]
        [0];
    assert!(
        counter(run, "sense.edges") >= number(&run["cycles"]) && counter(run, "port.errors") == 0
    );
    let first = crate::control::column(&place.read("run.csv"), "sense.count")[0];
    assert!(first >= 3.0, "{first}");
}

fn the_study_runs_on_the_converter(place: &Place) {
    // The board refuses rates above 1 kHz, so those runs are skipped.
    let finished = place.run(&format!("study control --adc {ADC} --duration 400ms {FLAGS}"));
    assert!(matches!(finished.status, Some(0 | 1)), "{}", finished.stderr);
    let result = place.stored("out");
    for run in &list(&result["runs"])[..3] {
        assert_eq!(
            (&run["status"], &run["simulated"]),
            (&"complete".into(), &["DAC"].into()),
            "{run}"
        );
    }
    assert_eq!(result["runs"][3]["status"], "skipped");
}
