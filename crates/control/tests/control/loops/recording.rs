use std::path::Path;

use tactum_control::record::Recording;
use tactum_control::runtime::{Launch, RecordTo, Replay, simulate};
use tactum_rt::Length;

use super::Rig;

fn recording(text: &str, path: &Path, without_devices: bool) -> (Rig, Recording) {
    let mut rig = Rig::unstarted(text, false);
    let record = Some(RecordTo { path: path.into(), replace: false });
    let launch = Launch { virtual_time: true, without_devices, record, ..Launch::default() };
    let started = rig.panel.start(&launch).unwrap();
    rig.runners = started.runners;
    (rig, started.recording.unwrap())
}

fn simulated(text: &str, path: &Path, length: Length) -> String {
    let (rig, mut recording) = recording(text, path, false);
    simulate(rig.runners, length, &mut || {});
    recording.finish();
    std::fs::read_to_string(path).unwrap()
}

const LOOP: &str = "cycle: 1ms
devices:
  adc: { type: sim-adc, channels: 2, noise: 0.1 }
  dac: { type: sim-dac, input: pid }
blocks:
  target: { type: sine, frequency: 3 }
  pid: { type: pid, setpoint: target, measured: adc.1, kp: 2, ki: 30 }
";

#[test]
fn a_replay_repeats_changes_states_faults_and_missed_cycles_bit_for_bit() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!(
        "{LOOP}states: {{ run: {{ blocks: [pid] }}, rest: {{}} }}\nfaults:\n  once: loop.cycle == 3"
    );
    let [first, second] = ["first.csv", "second.csv"].map(|name| folder.path().join(name));
    let (mut rig, mut file) = recording(&text, &first, false);
    rig.step(10);
    for (name, value) in
        [("loop.acknowledge", 1.0), ("pid.kp", 0.3), ("loop.state", 1.0), ("loop.state", 0.0)]
    {
        rig.write(name, value).unwrap();
        rig.number += 7;
        rig.step(20);
    }
    file.finish();

    let (mut rig, mut file) = recording(&text, &second, true);
    let replay = Replay::open(&rig.panel, &first).map_err(|found| found.to_string()).unwrap();
    assert!(replay.run(&rig.panel, &mut rig.runners[0], u64::MAX, &mut || {}).unwrap() > 90);
    file.finish();
    assert_eq!(std::fs::read_to_string(first).unwrap(), std::fs::read_to_string(second).unwrap());
}

#[test]
fn the_replay_device_stands_in_for_the_one_that_was_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("first.csv");
    let first = simulated(LOOP, &path, Length::Cycles(200));
    assert_eq!(first.lines().count(), 201);
    let text = LOOP.replace("sim-adc, channels: 2, noise: 0.1", &format!("replay, file: {path:?}"));
    assert_eq!(simulated(&text, &folder.path().join("second.csv"), Length::Open), first);
}

#[test]
fn a_trigger_keeps_its_window_and_starts_a_waveform() {
    let folder = tempfile::tempdir().unwrap();
    let text = "cycle: 1ms
blocks:
  shot: { type: points, times: [0, 1s], values: [0, 1000], trigger: loop.triggered }
record: { signals: [shot], trigger: loop.cycle >= 50, before: 2ms, after: 3ms }";
    let file = simulated(text, &folder.path().join("shot.csv"), Length::Cycles(100));
    let column = |name| {
        let position = file.lines().next().unwrap().split(',').position(|it| it == name).unwrap();
        let cells = file.lines().skip(1).map(move |line| line.split(',').nth(position).unwrap());
        cells.map(|cell| cell.parse::<f64>().unwrap().round()).collect::<Vec<_>>()
    };
    assert_eq!(column("cycle"), [48.0, 49.0, 50.0, 51.0, 52.0, 53.0]);
    assert_eq!(column("shot"), [0.0, 0.0, 0.0, 0.0, 1.0, 2.0]);
}

#[test]
fn a_replay_takes_what_other_threads_gave_from_the_recording() {
    let folder = tempfile::tempdir().unwrap();
    let text = LOOP.replace("frequency: 3", "frequency: 3, thread: slow")
        + "threads: { slow: { cycle: 7ms } }";
    let [first, second] = ["first.csv", "second.csv"].map(|name| folder.path().join(name));
    let original = simulated(&text, &first, Length::Cycles(100));
    let (mut rig, mut file) = recording(&text, &second, true);
    let replay = Replay::open(&rig.panel, &first).unwrap();
    assert_eq!(replay.run(&rig.panel, &mut rig.runners[0], u64::MAX, &mut || {}).unwrap(), 100);
    file.finish();
    assert_eq!(std::fs::read_to_string(second).unwrap(), original);
}
