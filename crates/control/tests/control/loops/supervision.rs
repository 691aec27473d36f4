//! The loop's side of the supervisor, and the rescue, within one process.

use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tactum_control::runtime::{Launch, Panel, Rescue, Watch};
use tactum_control::{
    Device, DevicePlan, DeviceType, Input, Mode, Opening, Port, Problem, Safe, Schema, Shape,
    Signals,
};

use super::{Rig, read_among, registry};

const LOOP: &str = "cycle: 1ms
threads: { slow: { cycle: 10ms } }
devices:
  valve: { type: valve, input: flow, safe: -1 }
blocks:
  flow: { type: constant, value: 8, thread: slow }
";

fn watched(text: &str) -> (Rig, Watch) {
    let mut rig = Rig::unstarted(text, true);
    let watch = Watch::create(rig.panel.plan()).unwrap();
    let launch = Launch { watch: Some(watch.clone()), ..Launch::default() };
    rig.runners = rig.panel.start(&launch).unwrap().runners;
    (rig, watch)
}

#[test]
fn the_loop_cannot_be_armed_while_one_of_its_threads_still_hangs() {
    let (mut rig, watch) = watched(LOOP);
    let resume = |rig: &mut Rig| {
        rig.write_watching(&[("loop.acknowledge", &[1.0]), ("loop.armed", &[1.0])], |_| {})
            .unwrap();
        rig.valve()
    };
    rig.step(2);
    let hung = rig.runners.pop();
    watch.raise_alarm(1);
    rig.step(1);
    assert_eq!(resume(&mut rig), -1.0);
    rig.runners.extend(hung);
    rig.step(1);
    assert_eq!(resume(&mut rig), 8.0);
}

#[test]
fn a_thread_is_watched_from_the_start_of_its_first_cycle() {
    let (mut rig, watch) = watched(&format!("{LOOP}  stuck: {{ type: trouble, input: 2 }}"));
    assert_eq!(watch.beats(0), Some(0));
    assert!(catch_unwind(AssertUnwindSafe(|| rig.step(1))).is_err());
    assert!(watch.beats(0) > Some(0));
}

#[test]
fn a_disabled_loop_takes_no_acknowledgement() {
    let mut rig = Rig::new(LOOP, true);
    let Rig { panel, runners, number, .. } = &mut rig;
    std::thread::scope(|scope| {
        scope.spawn(|| panel.disable("nobody watches"));
        while panel.mode() != Mode::Fault {
            super::step(runners, number, 0);
        }
    });
    assert_eq!(rig.write("loop.acknowledge", 1.0).unwrap_err().cause, "nobody watches");
    assert_eq!(rig.valve(), -1.0);
}

#[derive(Clone)]
struct Unplugged;

impl DevicePlan for Unplugged {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(Self))
    }
}

impl Device for Unplugged {
    fn write(&mut self, cycle: &tactum_control::Cycle, _: &Signals) {
        cycle.fault("it cannot be written");
    }
}

#[test]
fn a_device_that_refuses_its_last_write_is_left_to_the_supervisor() {
    let mut registry = registry(&Arc::default());
    registry.add_device(DeviceType::new(Schema::new("unplugged", "For tests."), |_| Ok(Unplugged)));
    for (device, left) in [("valve, input: 1", None), ("unplugged", Some(0))] {
        let text = format!("cycle: 1ms\ndevices:\n  only: {{ type: {device} }}");
        let panel = Panel::new(read_among(&text, &registry).unwrap(), true, false);
        let watch = Watch::create(panel.plan()).unwrap();
        let launch = Launch { watch: Some(watch.clone()), ..Launch::default() };
        panel.start(&launch).unwrap().runners[0].end();
        assert_eq!(watch.beats(0), left);
    }
}

/// Is made safe through the socket that it lends, and then waits for an answer.
#[derive(Clone)]
struct Lender(Input, Arc<UnixStream>);

impl DevicePlan for Lender {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(self.clone()))
    }

    fn make_safe(&self, _: &Opening, safe: &Signals, lent: &[OwnedFd]) -> Result<(), Problem> {
        let mut socket = UnixStream::from(lent[0].try_clone().unwrap());
        socket.write_all(&[safe.number(self.0) as u8]).unwrap();
        socket.read_exact(&mut [0]).map_err(|_| Problem::new("no answer", "none"))
    }
}

impl Device for Lender {
    fn lend(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.1.as_fd()]
    }
}

#[test]
fn devices_are_made_safe_through_what_they_lent_and_none_waits_for_another() {
    let (socket, mut plant) = UnixStream::pair().unwrap();
    plant.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let (socket, mut registry) = (Arc::new(socket), registry(&Arc::default()));
    let schema = Schema::new("lender", "For tests.").input(Port::new("input", "A signal."));
    registry.add_device(DeviceType::new(schema, move |setup| {
        let wire = &setup.wires("input")[0];
        Ok(Lender(setup.drive("", wire, Shape::NUMBER, Safe::Value(0.0)), Arc::clone(&socket)))
    }));
    let text = "cycle: 1ms
devices:
  a: { type: lender, input: 1, safe: 7 }
  b: { type: lender, input: 1, safe: 9 }";
    let panel = Panel::new(read_among(text, &registry).unwrap(), true, false);
    let (watch, mut rescue) = (Watch::create(panel.plan()), Rescue::new(panel.plan()).unwrap());
    for (part, descriptor) in panel.start(&Launch::default()).unwrap().lent {
        rescue.keep(part, descriptor);
    }
    let answering = std::thread::spawn(move || {
        let mut values = [0; 2];
        plant.read_exact(&mut values).unwrap();
        plant.write_all(&[0; 2]).unwrap();
        values.sort_unstable();
        values
    });
    assert!(rescue.make_safe(&watch.unwrap()).is_empty());
    assert_eq!(answering.join().unwrap(), [7, 9]);
}
