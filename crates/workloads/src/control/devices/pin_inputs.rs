//! The levels of pins, and their edges or a device's interrupts.

use std::os::fd::BorrowedFd;

use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Opening, Output, Parameter, Problem, ScalarType, Schema,
    Shape, Signals, Wakeup,
};
use tactum_io::{Devices, DigitalInput, Event, Interrupts, Name};

use super::{MOST_AT_ONCE, counters, problem, read_names};

pub fn pin_in() -> DeviceType {
    let schema = Schema::new("pin-in", "Reads the level of input pins in each cycle.")
        .parameter(Parameter::tree("pins", "One [name](pins.md#names) or a list."))
        .output("", "Whether each pin is active. One that cannot be read is invalid.")
        .example("door: { type: pin-in, pins: GPIO27+pull-up+active-low }");
    DeviceType::new(schema, |setup| {
        let names = read_names(setup, "pins", false)?;
        let output = setup.output("", Shape { scalar_type: ScalarType::Bool, len: names.len() });
        Ok(LevelsPlan { names, output })
    })
}

pub fn edge() -> DeviceType {
    let schema = Schema::new("edge", "Takes the edges of a pin, or the interrupts of a device.")
        .details(
            "It sees a pulse that is shorter than the cycle, so it suits a recording's `trigger`. \
             It can pace its thread, with a cycle for each edge.",
        )
        .parameter(Parameter::tree(
            "pin",
            "Its [name](pins.md#names), such as `GPIO27+falling` or `uio0`.",
        ))
        .output("", "Whether there has been one since the previous cycle.")
        .output("count", "How many there have been, lost ones included.")
        .example("shot: { type: edge, pin: GPIO27+rising }");
    DeviceType::new(schema, |setup| {
        let Ok([name]) = <[Name; 1]>::try_from(read_names(setup, "pin", false)?) else {
            return Err(Problem::new("it takes one pin", "give each a device of its own").at("pin"));
        };
        setup.can_pace();
        let outputs = [setup.output("", Shape::FLAG), setup.output("count", Shape::NUMBER)];
        Ok(EdgePlan { name, outputs })
    })
}

struct LevelsPlan {
    names: Vec<Name>,
    output: Output,
}

struct Levels {
    pins: Vec<Box<dyn DigitalInput>>,
    output: Output,
    errors: u64,
}

impl DevicePlan for LevelsPlan {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        let pins = self.names.iter().map(|name| Devices::live().input(name).map_err(problem));
        Ok(Box::new(Levels {
            pins: pins.collect::<Result<_, _>>()?,
            output: self.output,
            errors: 0,
        }))
    }
}

impl Device for Levels {
    fn read(&mut self, _: &Cycle, signals: &mut Signals) {
        for (index, pin) in self.pins.iter_mut().enumerate() {
            let level = pin.is_active();
            self.errors += u64::from(level.is_err());
            signals.set(self.output.element(index), level.map_or(f64::NAN, f64::from));
        }
    }

    fn counters(&self) -> Vec<(String, u64)> {
        counters([("errors", self.errors)])
    }
}

struct EdgePlan {
    name: Name,
    outputs: [Output; 2],
}

struct Edges {
    source: Box<dyn Interrupts>,
    outputs: [Output; 2],
    paces: bool,
    count: u64,
    /// What `count` was in the previous cycle.
    shown: u64,
    has_failed: bool,
}

impl DevicePlan for EdgePlan {
    fn open(&self, opening: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        if opening.paces && opening.virtual_time {
            let cause = "an edge cannot pace a thread in virtual time";
            return Err(Problem::new(cause, "leave out --simulate, or `paced_by`"));
        }
        let source = Devices::live().interrupts(&self.name).map_err(problem)?;
        let (outputs, paces) = (self.outputs, opening.paces);
        Ok(Box::new(Edges { source, outputs, paces, count: 0, shown: 0, has_failed: false }))
    }
}

impl Edges {
    /// Counts all that wait, and returns the newest.
    #[inline]
    fn take(&mut self) -> Option<Event> {
        let mut newest = None;
        for _ in 0..MOST_AT_ONCE {
            let next = self.source.next();
            self.has_failed = next.is_err();
            let Ok(Some(event)) = next else { break };
            (newest, self.count) = (Some(event), self.count + 1 + event.lost);
        }
        newest
    }
}

impl Device for Edges {
    fn read(&mut self, _: &Cycle, signals: &mut Signals) {
        if !self.paces {
            self.take();
        }
        let [seen, count] = self.outputs;
        signals.set_flag(seen, std::mem::replace(&mut self.shown, self.count) != self.count);
        signals.set(count, self.count as f64);
        if self.has_failed {
            self.outputs.iter().for_each(|output| signals.invalidate(*output));
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.source.descriptor()]
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        let before = self.count;
        // What has queued up before the start is old.
        if let Some(event) = self.take().filter(|_| wakeup.descriptor().is_some()) {
            wakeup.begin_cycle(event.at.unwrap_or(wakeup.now()), self.count - before - 1);
        }
        // A device that has gone is always readable. Its silence becomes a fault.
        if self.has_failed {
            wakeup.heed_descriptors(false);
        }
    }

    fn counters(&self) -> Vec<(String, u64)> {
        counters([("edges", self.count)])
    }
}
