//! Pins that the commands take for real ones, in a mount namespace: the register of `uio0` is a
//! file, and `uio1` is a pipe, which interrupts whenever it is rearmed.

use tactum_testkit::{eventually, need_root};

use crate::support::{Place, Running, number};

const DEVICES: &str = "set -e
mount -t tmpfs none /sys/class
mkdir -p /sys/class/uio/uio0/maps/map0 /sys/class/uio/uio1
echo 4 >/sys/class/uio/uio0/maps/map0/size
mkfifo dev/uio1
touch dev/null
mount --bind /dev/null dev/null
mount --rbind dev /dev
exec \"$@\"";

fn start(place: &Place, arguments: &str) -> Running {
    std::fs::create_dir(place.path("dev")).unwrap();
    place.write("dev/uio0", [0; 4]);
    let arguments = format!("{arguments} --pin uio0:0 --arm --policy other --trace off --out out");
    Running::start(&mut place.under(&["unshare", "-m", "sh", "-c", DEVICES, "sh"], &arguments))
}

fn is_active(place: &Place) -> bool {
    std::fs::read(place.path("dev/uio0")).unwrap() != [0; 4]
}

#[test]
fn ctrl_z_does_not_leave_an_armed_pin_standing() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    let mut running = start(&place, "pulse --cycle 1s --duration 1h");
    eventually("the pin is active", || is_active(&place));
    running.signal("TSTP");
    eventually("it has ended", || running.0.try_wait().unwrap().is_some());
    running.finish().expect_status(0);
    assert!(!is_active(&place));
}

#[test]
fn without_stimulus_or_timestamps_only_the_answer_is_timed() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    start(&place, "irq --input uio1 --cycles 5").finish().expect_status(0);
    let run = place.stored("out")["runs"][0].take();
    assert_eq!(number(&run["series"]["thread_to_output"]["count"]), 5);
    assert!(run["series"]["response"].is_null() && run["series"]["lateness"].is_null(), "{run:#}");
    assert!(run["limitations"].to_string().contains("has no timestamps") && !is_active(&place));
}
