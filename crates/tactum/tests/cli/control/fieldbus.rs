//! Loops as the nodes of a POWERLINK network.

use tactum_testkit::{eventually, workspace};

use super::column;
use crate::powerlink_run::{Cable, has_wire};
use crate::support::{Place, Running, list, number};

fn furnish(place: &Place) {
    for (folder, file) in [("control", "drive.yaml"), ("powerlink", "servo.yaml")] {
        std::fs::create_dir(place.path(folder)).unwrap();
        let example = workspace().join("examples").join(folder).join(file);
        std::fs::copy(example, place.path(folder).join(file)).unwrap();
    }
}

/// NaN while it is invalid, or the loop does not answer.
fn value(place: &Place, which: &str, signal: &str) -> f64 {
    let said = place.run(&format!("loop get {signal} {which}")).stdout;
    match said.split_whitespace().nth(1) {
        Some("true") => 1.0,
        Some("false") => 0.0,
        other => other.and_then(|word| word.parse().ok()).unwrap_or(f64::NAN),
    }
}

#[test]
fn an_ordinary_user_positions_a_drive_over_the_virtual_wire() {
    let place = Place::of_ordinary_user();
    if !has_wire(&place) {
        return;
    }
    furnish(&place);
    let mut running = place.start("run control/drive.yaml --trace off --out result --socket it");
    let reaches =
        |counts: f64| (value(&place, "--socket it", "servo.shaft") - counts).abs() < 100.0;
    eventually("the shaft has made three turns", || reaches(30_000.0));
    place.run("loop set target.value=2 --socket it").expect_status(0);
    eventually("it has gone back by one", || reaches(20_000.0));
    running.signal("INT");
    running.finish().expect_status(0);
    let result = place.stored("result");
    let [bus, plant] = list(&result["runs"]) else { panic!("not two runs") };
    assert_eq!([bus, plant].map(|run| number(&run["counters"]["allocations"])), [0, 0]);
    assert!(number(&bus["counters"]["bus.pres_received"]) > 100);
    assert!(
        place
            .run("run control/drive.yaml --simulate")
            .expect_status(2)
            .stderr
            .contains("real time")
    );
}

/// The node would sit out a silence of minutes, so only a command can stop it.
const PATIENT: &str = "cycle: 4ms\nasync_timeout: 4ms\npres_timeout: 3ms\nthreshold: 1000000";
const CONTROLLER: &str = "cycle: 4ms
paced_by: bus
hang_timeout: 2s
blocks:
  axis: { type: cia402, status: bus.drive.status, position: bus.drive.position,
          mode_display: bus.drive.mode_display, target: 1e9, max_velocity: 1000 }
devices:
  bus:
    { type: powerlink-mn, network: line.yaml, interface: near, timeout: 10s,
      outputs: { drive.control: axis.control, drive.mode: axis.mode, drive.target_position: axis.target_position } }
";
const PLANT: &str = "cycle: 4ms
paced_by: node
hang_timeout: 60s
on_invalid: safe
devices:
  node:
    { type: powerlink-cn, network: line.yaml, interface: far, node: 1, timeout: 600s,
      inputs: { status: servo.status, position: servo.position, mode_display: servo.mode_display } }
  servo: { type: simulated-drive, initial: 5000, control: node.control, mode: node.mode, target_position: node.target_position }
record: { signals: [node.target_position] }
";

#[test]
fn a_drive_on_a_cable_is_stopped_where_it_stands_however_the_loop_ends() {
    let place = Place::new();
    let Some(cable) = Cable::lay() else { return };
    cable.plug_in();
    furnish(&place);
    place.write("line.yaml", place.read("powerlink/servo.yaml").replace("cycle: 2ms", PATIENT));
    place.write("controller.yaml", CONTROLLER);
    place.write("plant.yaml", PLANT);
    let wrapper = cable.enter();
    let start = |name: &str, flags: &str| {
        let arguments =
            format!("run {name}.yaml --wait sleep --trace off --out {name} --force {flags}");
        Running::start(&mut place.under(&wrapper.each_ref().map(String::as_str), &arguments))
    };
    let plant = |signal| value(&place, "--name plant", signal);
    let await_motion = || {
        let from = plant("servo.shaft");
        eventually("the axis moves", || plant("servo.shaft") > from + 20.0);
    };
    let await_stop = |why| {
        eventually(why, || plant("node.running") == 0.0 && plant("servo.control") == 2.0);
        assert!(plant("node.control").is_nan());
    };

    let mut node = start("plant", "--arm --record run.csv");
    let mut controller = start("controller", "");
    eventually("the unarmed loop says stop, and stay", || {
        (plant("node.control"), plant("node.target_position")) == (2.0, 5000.0)
    });
    place.run("loop arm --name controller").expect_status(0);
    await_motion();
    controller.signal("STOP");
    await_stop("the supervisor has stopped the node");
    controller.signal("CONT");
    eventually("the node is back, and held", || {
        (value(&place, "--name controller", "loop.fault"), plant("node.control")) == (1.0, 2.0)
    });
    place.run("loop set loop.acknowledge=true loop.armed=true --name controller").expect_status(0);
    await_motion();
    controller.signal("KILL");
    controller.finish();
    await_stop("the supervisor has stopped the node again");

    let mut controller = start("controller", "--arm");
    await_motion();
    controller.signal("TERM");
    controller.finish().expect_status(0);
    await_stop("the loop has stopped the node");

    let _controller = start("controller", "--arm");
    await_motion();
    node.signal("TERM");
    node.finish().expect_status(0);
    assert_eq!(number(&place.stored("plant")["runs"][0]["counters"]["allocations"]), 0);
    let targets = column(&place.read("run.csv"), "node.target_position");
    assert_eq!(targets.into_iter().fold(f64::INFINITY, f64::min), 5000.0);
}
