//! A pacing device that can only be polled.

use tactum_control::runtime::{Launch, Panel, simulate};
use tactum_control::{
    Device, DevicePlan, DeviceType, Opening, Problem, Registry, Schema, Signals, Wakeup,
};
use tactum_core::{Instant, Nanos};
use tactum_rt::Length;

use super::{get, read_among};

/// Has a sample every 1.03 ms, and fifty in all.
#[derive(Clone, Copy)]
struct Card {
    taken: i64,
}

impl Card {
    fn next(&self) -> Instant {
        Instant(1_030_000 * (self.taken + 1))
    }
}

impl DevicePlan for Card {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(*self))
    }
}

impl Device for Card {
    fn poll_interval(&self) -> Option<Nanos> {
        Some(Nanos::from_micros(100))
    }

    fn poll(&mut self, now: Instant) -> bool {
        self.taken < 50 && now >= self.next()
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        if self.poll(wakeup.now()) {
            wakeup.begin_cycle(self.next(), 0);
            self.taken += 1;
        }
    }
}

#[test]
fn a_polled_device_begins_a_cycle_for_each_sample_and_its_silence_is_a_fault() {
    let mut registry = Registry::basic();
    registry.add_device(DeviceType::new(Schema::new("card", "For tests."), |setup| {
        setup.can_pace();
        setup.simulated();
        Ok(Card { taken: 0 })
    }));
    // The timer of the main thread ends the run.
    let text = "cycle: 10ms
threads: { fast: { cycle: 1ms, paced_by: card } }
devices: { card: { type: card } }
blocks: { count: { type: copy, input: loop.cycle, thread: fast } }";
    let panel = Panel::new(read_among(text, &registry).unwrap(), false, true);
    let started = panel.start(&Launch { virtual_time: true, ..Launch::default() }).unwrap();
    assert_eq!(simulate(started.runners, Length::Cycles(40), &mut || {}), [40, 50]);
    assert!(get(&panel, "count") >= Some(49.0));
    assert_eq!(panel.fault().unwrap(), "card: it has stopped pacing the loop");
}
