//! When the supervisor itself is in trouble.

use std::process::Command;

use tactum_testkit::{eventually, need_program, workspace};

use super::running::{LOOP, await_output, start_with};
use crate::support::{Place, processes_in};

fn await_nobody(place: &Place) {
    eventually("the supervisor has gone", || processes_in(&place.path("")) == 0);
}

#[test]
fn its_death_is_a_fault_that_cannot_be_acknowledged() {
    let place = Place::new();
    let running = start_with(&place, LOOP, "--arm");
    await_output(&place, "50");
    let is_it = |process: &std::fs::DirEntry| {
        let status = std::fs::read_to_string(process.path().join("status")).unwrap_or_default();
        status.contains("tactum-watch") && status.contains(&format!("PPid:\t{}\n", running.0.id()))
    };
    let id = std::fs::read_dir("/proc").unwrap().flatten().find(is_it).unwrap().file_name();
    assert!(Command::new("kill").arg("-KILL").arg(id).status().unwrap().success());
    await_output(&place, "7");
    let refused = place.run("loop acknowledge").expect_status(2);
    assert!(refused.stderr.contains("the supervisor process has died"), "{}", refused.stderr);
}

#[test]
fn a_device_that_blocks_holds_up_neither_the_others_nor_its_end() {
    let place = Place::new();
    place.write("stuck", "");
    let text =
        LOOP.replace("devices:", "devices:\n  stuck: { type: sysfs, path: stuck, input: 1 }");
    let mut running = start_with(&place, &text, "--arm");
    await_output(&place, "50");
    // Opening a pipe waits for a reader.
    std::fs::remove_file(place.path("stuck")).unwrap();
    assert!(Command::new("mkfifo").arg(place.path("stuck")).status().unwrap().success());
    running.signal("KILL");
    running.finish();
    await_output(&place, "7");
    await_nobody(&place);
}

#[test]
fn a_hanging_loop_that_holds_its_device_is_killed_to_free_it() {
    if !need_program("cc") {
        return;
    }
    let place = Place::new();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Iinclude", "examples/plugins/card.c", "-o"]);
    assert!(cc.arg(place.path("card.so")).current_dir(workspace()).status().unwrap().success());
    let text = "cycle: 2ms
hang_timeout: 2s
plugins: [card.so]
devices: { io: { type: card, options: out, level: level } }
blocks: { level: { type: constant, value: 5 } }";
    let mut running = start_with(&place, text, "--arm");
    let await_level = |level: f64| {
        let is_there = || std::fs::read(place.path("out")).unwrap() == level.to_ne_bytes();
        eventually(&format!("the level is {level}"), is_there);
    };
    await_level(5.0);
    running.signal("STOP");
    await_level(-1.0);
    assert_eq!(running.finish().status, None);
    await_nobody(&place);
}
