//! Two ends on a simulated cable, with a cycle of 1 ms, receiving at 300 µs and sending at 800 µs.

use tactum_core::ethernet::MacAddress;
use tactum_core::port::Port;
use tactum_core::{Instant, Nanos};
use tactum_sim::{Faults, Hub, SimConfig};
use tactum_tsn::check::LinkSpeed;
use tactum_tsn::endpoint::{Counts, Endpoint, Event, Link, Measure, Observer, Pass, Start};
use tactum_tsn::scenario::{Class, Kind, Role, Scenario, Secret, Security, SecurityMode};

pub const CABLE: Faults = Faults { delay: Nanos::from_micros(10), ..Faults::NONE };
pub const REFERENCE: usize = 0;
pub const MIRROR: usize = 1;

pub fn class(kind: Kind, frames_per_cycle: u32) -> Class {
    Class { frames_per_cycle, vid: 100, ..Class::new(kind) }
}

pub fn secured(class: Class, mode: SecurityMode) -> Class {
    let (key, iv_prefix) = (Secret::new([b'k'; 32]), Secret::new("prefix"));
    Class { security: Security { mode, key, iv_prefix, ..Security::default() }, ..class }
}

pub fn scenario(classes: &[Class]) -> Scenario {
    Scenario { classes: classes.into(), ..Scenario::default() }
}

pub fn link(port: impl Port + 'static, classes: usize) -> Link {
    let (address, all) = (MacAddress([2, 0, 0, 0, 0, 1]), Vec::from_iter(0..classes));
    Link {
        port: Box::new(port),
        address,
        speed: LinkSpeed::GIGABIT,
        sends: all.clone(),
        hears: all,
    }
}

#[derive(Default)]
pub struct Notes {
    pub samples: Vec<(Measure, Nanos)>,
    /// Of the round trips.
    pub sequences: Vec<u64>,
    pub events: Vec<Event>,
    /// From the start of each pass to its reading the ports.
    pub stall: Nanos,
}

impl Notes {
    /// In µs.
    pub fn of(&self, measure: Measure) -> Vec<i64> {
        self.samples.iter().filter(|(m, _)| *m == measure).map(|(_, time)| time.0 / 1000).collect()
    }
}

impl Observer for Notes {
    fn sample(&mut self, _class: usize, measure: Measure, time: Nanos, sequence: u64) {
        self.sequences.extend((measure == Measure::RoundTrip).then_some(sequence));
        self.samples.push((measure, time));
    }

    fn time(&mut self, began: Instant) -> Instant {
        began + self.stall
    }

    fn event(&mut self, event: Event) {
        self.events.push(event);
    }
}

pub struct End {
    pub endpoint: Endpoint,
    pub notes: Notes,
}

impl End {
    pub fn new(hub: &Hub, scenario: &Scenario, role: Role, start: Start) -> Self {
        let link = link(hub.port(&SimConfig::default()), scenario.classes.len());
        Self { endpoint: Endpoint::new(scenario, role, start, vec![link]), notes: Notes::default() }
    }
}

pub struct Bench {
    pub hub: Hub,
    pub ends: [End; 2],
    pub cycle: i64,
}

impl Bench {
    pub fn new(classes: &[Class], seed: u64) -> Self {
        Self::of([&scenario(classes); 2], seed, Start::Together)
    }

    pub fn of([reference, mirror]: [&Scenario; 2], seed: u64, start: Start) -> Self {
        let hub = Hub::new(seed, CABLE);
        let ends = [
            End::new(&hub, reference, Role::Reference, start),
            End::new(&hub, mirror, Role::Mirror, start),
        ];
        Self { hub, ends, cycle: 0 }
    }

    pub fn pass_at(&self, micros: i64) -> Pass {
        let now = Instant(0) + Nanos::from_micros(self.cycle * 1000 + micros);
        self.hub.advance_to(now);
        Pass { slot: now, now }
    }

    pub fn run(&mut self, cycles: usize) {
        self.run_only(&[REFERENCE, MIRROR], cycles);
    }

    /// The other end stalls meanwhile.
    pub fn run_only(&mut self, awake: &[usize], cycles: usize) {
        (0..cycles)
            .for_each(|_| self.step(&[REFERENCE, MIRROR].map(|end| awake.contains(&end)), true));
    }

    /// Lets the last frames come home, waits out the rest, and finishes both ends.
    pub fn drain(&mut self) {
        (0..200).for_each(|_| self.step(&[true; 2], false));
        self.finish();
    }

    pub fn finish(&mut self) {
        let now = self.hub.now();
        self.ends.iter_mut().for_each(|end| end.endpoint.finish(now));
    }

    fn step(&mut self, awake: &[bool; 2], reference_sends: bool) {
        let pass = self.pass_at(300);
        for (end, _) in self.ends.iter_mut().zip(awake).filter(|(_, awake)| **awake) {
            end.endpoint.receive(pass, &mut end.notes);
        }
        let (pass, sends) = (self.pass_at(800), [awake[0] && reference_sends, awake[1]]);
        for (end, _) in self.ends.iter_mut().zip(sends).filter(|(_, sends)| *sends) {
            end.endpoint.send(pass, &mut end.notes);
        }
        self.cycle += 1;
    }

    /// Of the first class.
    pub fn counts(&self, end: usize) -> Counts {
        *self.ends[end].endpoint.counts(0)
    }
}
