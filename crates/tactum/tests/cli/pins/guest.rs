//! Every kind of device under a PREEMPT_RT kernel: our test board, and QEMU's parallel port and
//! `edu` PCI card. The test boots the guest and runs itself again in there.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::Value;
use tactum_testkit::{eventually, need_program, workspace};

use super::board::{self, RESPONSE, SPARE, STIMULUS, data_pins, level, rises};
use super::counter;
use crate::support::{Place, TACTUM, list, number, run};

const INSIDE: &str = "TACTUM_ON_TEST_BOARD";
const SCRIPT: &str = "set -e
modprobe -a industrialio-triggered-buffer parport_pc ppdev uio_pci_generic
echo 1234 11e8 >/sys/bus/pci/drivers/uio_pci_generic/new_id
insmod \"$OUT/testboard.ko\"
exec \"$@\" --ignored --exact --nocapture";
/// The CPUs are emulated, so cycles are long.
const BRIEFLY: &str = "--cycle 20ms --cycles 30 --trace off --force --out out";

#[test]
#[ignore = "boots a virtual machine"]
fn devices_in_the_guest() {
    if std::env::var_os(INSIDE).is_some() {
        board::check_the_library();
        let place = Place::new();
        devices_are_listed_with_their_holders(&place);
        a_pin_moves_only_when_armed(&place);
        each_kind_of_interrupt_is_answered(&place);
        edges_from_outside_are_answered(&place);
        the_study_runs_on_pins(&place);
        outputs_are_safe_however_the_command_ends(&place);
        super::looped::check_loops(&place);
        return refusals_name_what_is_in_the_way(&place);
    }
    if !["qemu-system-x86_64", "gcc", "make"].into_iter().all(need_program) {
        return;
    }
    let (place, tools) = (Place::new(), workspace().join("tools"));
    let source = workspace().join("crates/tactum/tests/cli/pins/testboard.c");
    run(Command::new(tools.join("rt-guest-module")).arg(source).arg(place.path("testboard.ko")))
        .expect_status(0);
    let mut guest = Command::new(tools.join("rt-guest"));
    guest.args(["-q", "-device edu -parallel null", "-t", "600", "-o"]).arg(place.path(""));
    guest.args(["env", &format!("{INSIDE}=1"), "bash", "-c", SCRIPT, "bash"]);
    guest.arg(std::env::current_exe().unwrap()).arg("pins::guest::devices_in_the_guest");
    assert!(run(&mut guest).expect_status(0).stdout.contains("1 passed"));
}

fn devices_are_listed_with_their_holders(place: &Place) {
    let listed = place.result("devices");
    let points = list(&listed["devices"]).iter().flat_map(|device| list(&device["points"]));
    let point = |name: &str| {
        let found = points.clone().find(|point| point["name"] == name);
        found.unwrap_or_else(|| panic!("no {name} in {listed:#}"))
    };
    assert_eq!(point("gpiochip0:1")["alias"], "SENSE");
    assert_eq!(point("gpiochip0:4")["holder"], "`watchdog`");
    assert_eq!(point("parport0:10")["uses"][1], "interrupt");
    assert_eq!(point("uio0")["uses"][0], "interrupt");
    assert_eq!(point("iio:device0:voltage0")["alias"], "iio:testboard:voltage0");
    assert!(list(&listed["devices"]).iter().all(|device| device["problem"].is_null()), "{listed}");
}

fn first_run(place: &Place, arguments: &str) -> Value {
    let run = place.result(&format!("{arguments} {BRIEFLY}"))["runs"][0].take();
    assert_eq!(
        (list(&run["simulated"]).len(), counter(&run, "allocations")),
        (0, 0),
        "{arguments}"
    );
    run
}

fn a_pin_moves_only_when_armed(place: &Place) {
    let before = rises(SPARE);
    assert_eq!(first_run(place, "pulse --pin SPARE")["settings"]["armed"], false);
    assert_eq!(rises(SPARE), before);
    let edges = counter(&first_run(place, "pulse --pin testboard:3 --arm"), "edges");
    assert_eq!((rises(SPARE) - before, level(SPARE)), ((edges + 1) / 2, 0));
}

fn each_kind_of_interrupt_is_answered(place: &Place) {
    let wirings = [
        ("--input SENSE --stimulus STIMULUS", true),
        ("--input SENSE+falling --stimulus STIMULUS+active-low --wait spin --policy other", true),
        ("--input parport0:10 --stimulus parport0:1", false),
        ("--input uio0+ack=0x64:1 --stimulus uio0:0x60", false),
    ];
    for (wiring, stamped) in wirings {
        let before = rises(RESPONSE);
        let run = first_run(place, &format!("irq {wiring} --pin RESPONSE --arm"));
        let answered = number(&run["cycles"]);
        // A second answer shows that the device was rearmed. A stall may cost any number more.
        assert!((2..=30).contains(&answered), "{wiring}: {run:#}");
        assert_eq!(rises(RESPONSE) - before, answered + counter(&run, "stray"), "{wiring}");
        assert!(counter(&run, "stray") < 30, "{wiring}");
        assert_eq!(run["series"]["response"]["count"], answered);
        assert_eq!(run["series"]["edge_to_handler"].is_object(), stamped, "{wiring}");
        assert!(run["settings"]["irq"].is_u64(), "{wiring}");
    }
}

fn edges_from_outside_are_answered(place: &Place) {
    for (input, wire, stamped) in [("SENSE", "STIMULUS", true), ("uio:testboard", "SPARE", false)] {
        let (mut plant, before) = (board::output(wire, false), rises(RESPONSE));
        let mut running = place.start(&format!(
            "irq --input {input} --pin RESPONSE --arm --cycle 20ms --cycles 5 --trace off --out {wire}"
        ));
        eventually("five edges have come", || {
            plant.set(true).and_then(|()| plant.set(false)).unwrap();
            rises(RESPONSE) - before >= 5
        });
        running.finish().expect_status(0);
        let run = place.stored(wire)["runs"][0].take();
        assert_eq!((rises(RESPONSE) - before, level(RESPONSE)), (number(&run["cycles"]), 0));
        assert_eq!(run["series"]["thread_to_output"]["count"], run["cycles"]);
        assert!(run["series"]["edge_to_handler"].is_null(), "{run:#}");
        for series in ["handler_to_thread", "response", "lateness"] {
            assert_eq!(run["series"][series].is_object(), stamped, "{input}: {series}");
        }
    }
}

fn the_study_runs_on_pins(place: &Place) {
    let before = rises(RESPONSE);
    let finished = place.run(
        "study rtai --pin RESPONSE --input SENSE --stimulus STIMULUS --arm --cycle 20ms \
         --duration 500ms --load idle --trace off --out study",
    );
    // An emulated CPU may hold none of the periods, which is status 1.
    assert!(matches!(finished.status, Some(0 | 1)), "{}", finished.stderr);
    let result = place.stored("study");
    let runs = list(&result["runs"]);
    assert!(runs.iter().all(|run| list(&run["simulated"]).is_empty()));
    assert!(runs.iter().any(|run| run["series"]["edge_to_handler"].is_object()), "{result:#}");
    assert_eq!((rises(RESPONSE) > before, level(RESPONSE), level(STIMULUS)), (true, 0, 0));
}

fn outputs_are_safe_however_the_command_ends(place: &Place) {
    // The pin turns active at the first deadline, and would stay so for two seconds.
    let start = |pin| {
        place.start(&format!(
            "pulse --pin {pin} --arm --cycle 2s --duration 1h --trace off --force --out out"
        ))
    };
    for signal in ["TERM", "TSTP"] {
        let mut terminated = start("SPARE");
        eventually("the pin is high", || level(SPARE) == 1);
        terminated.signal(signal);
        terminated.finish().expect_status(0);
        assert_eq!(
            (level(SPARE), &place.stored("out")["runs"][0]["status"]),
            (0, &"interrupted".into())
        );
    }

    let mut killed = start("parport0:3");
    eventually("the pin is high", || data_pins() & 2 != 0);
    let refusal = place.run("pulse --pin parport0:2").expect_status(3).stderr;
    assert!(refusal.contains(&format!("held by tactum (process {})", killed.0.id())), "{refusal}");
    eventually("the pin is low", || data_pins() & 2 == 0);
    eventually("the pin is high again", || data_pins() & 2 != 0);
    killed.0.kill().unwrap();
    eventually("the guardian has made the pin safe", || data_pins() & 2 == 0);
}

fn refusals_name_what_is_in_the_way(place: &Place) {
    let _held = board::output("STIMULUS", false);
    assert_eq!(level(STIMULUS), 0);
    let holder = format!("(process {})", std::process::id());
    let cases = [("pulse --pin STIMULUS", holder.as_str()), ("pulse --pin SPAER", "`SPARE`?")];
    for (arguments, message) in cases {
        let stderr = place.run(arguments).expect_status(3).stderr;
        assert!(stderr.contains(message), "{arguments}: {stderr}");
    }
    // By its descriptor, since the build folder may be out of that user's reach.
    let mut unprivileged = Command::new("/proc/self/fd/0");
    unprivileged.stdin(File::open(TACTUM).unwrap()).uid(65_534).gid(65_534).current_dir("/");
    let refused = unprivileged.args(["pulse", "--pin", "SPARE"]).output().unwrap();
    let stderr = String::from_utf8_lossy(&refused.stderr);
    assert_eq!(refused.status.code(), Some(3), "{stderr}");
    assert!(stderr.contains("no permission to read and write /dev/gpiochip0"), "{stderr}");
}
