//! The inputs of an IIO converter.

use std::os::fd::BorrowedFd;

use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Opening, Output, Parameter, Parameters, Problem, Schema,
    Shape, Signals, Wakeup,
};
use tactum_core::Nanos;
use tactum_io::{AnalogInput, Devices, Name, Scan};

use super::{Shelf, counters, problem, read_names, timeout_parameter};

/// How far the rate of a converter that paces may be from the cycle. Blocks count on the cycle.
const RATE_TOLERANCE: f64 = 0.02;

pub fn device_type() -> DeviceType {
    let schema = Schema::new("adc", "Reads channels of an IIO converter.")
        .details(
            "With a buffer it can pace its thread, and its rate must then be that of the cycle. A \
             cycle gets the newest scan. See [real devices](control-devices.md#converters-and-pins).",
        )
        .parameter(Parameter::tree("channels", "One [name](pins.md#names) or a list, all of one converter."))
        .parameter(timeout_parameter("scan"))
        .output("", "The samples in their own unit, an element for each channel.")
        .example("adc: { type: adc, channels: [\"iio:device0:voltage0+rate=1000\", \"iio:device0:voltage1\"] }");
    DeviceType::new(schema, |setup| {
        let names = read_names(setup, "channels", true)?;
        if let Some(stray) = names.iter().find(|name| !name.same_converter(&names[0])) {
            let cause = format!("`{stray}` is not on the same converter as `{}`", names[0]);
            return Err(Problem::new(cause, "give each converter a device").at("channels"));
        }
        if !names[0].is_simulated() {
            setup.can_pace();
        }
        let output = setup.output("", Shape::numbers(names.len()));
        Ok(Plan { names, output, parameters: setup.parameters().clone() })
    })
}

struct Plan {
    names: Vec<Name>,
    output: Output,
    parameters: Parameters,
}

struct Adc {
    converter: Box<dyn AnalogInput>,
    output: Output,
    samples: Vec<f64>,
    paces: bool,
    /// Whether its buffer may still hold what has queued up before the start.
    has_old_scans: bool,
    shelf: Shelf,
    lost: u64,
    errors: u64,
}

/// Refuses a converter that cannot begin cycles of this length.
pub(in crate::control) fn check_pace(
    converter: &dyn AnalogInput,
    cycle: Nanos,
) -> Result<(), Problem> {
    let is_off =
        |own: &Nanos| (own.as_secs_f64() / cycle.as_secs_f64() - 1.0).abs() > RATE_TOLERANCE;
    if converter.descriptor().is_none() {
        let cause = "it converts only on demand, so it cannot pace the loop";
        Err(Problem::new(cause, "use its buffer, or leave the pace to the timer"))
    } else if let Some(own) = converter.period().filter(is_off) {
        let cause = format!("it scans every {own}, but is to pace a cycle of {cycle}");
        let rate = 1.0 / cycle.as_secs_f64();
        Err(Problem::new(cause, format!("add `+rate={rate:.0}` to a channel, or change the cycle")))
    } else {
        Ok(())
    }
}

impl DevicePlan for Plan {
    fn open(&self, opening: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        let converter = Devices::live().analog_input(&self.names).map_err(problem)?;
        if opening.paces {
            check_pace(&*converter, opening.period)?;
        }
        Ok(Box::new(Adc {
            shelf: Shelf::of(&self.parameters, converter.period().map_or(0.0, Nanos::as_secs_f64)),
            has_old_scans: converter.descriptor().is_some(),
            converter,
            output: self.output,
            samples: vec![f64::NAN; self.names.len()],
            paces: opening.paces,
            lost: 0,
            errors: 0,
        }))
    }
}

impl Adc {
    /// The newest scan, and how many were passed over for it.
    #[inline]
    fn take(&mut self) -> Option<(Scan, u64)> {
        let taken = self.converter.latest(&mut self.samples).unwrap_or_else(|_| {
            self.errors += 1;
            self.shelf.spoil();
            None
        });
        let is_old = std::mem::take(&mut self.has_old_scans);
        let taken = taken.filter(|_| !is_old);
        self.lost += taken.map_or(0, |(scan, _)| scan.lost);
        taken
    }
}

impl Device for Adc {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let is_new = self.paces || self.take().is_some();
        if !self.shelf.is_good(is_new, cycle.time()) {
            return signals.invalidate(self.output);
        }
        for (channel, sample) in self.samples.iter().enumerate() {
            signals.set(self.output.element(channel), *sample);
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.converter.descriptor().into_iter().collect()
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        let errors = self.errors;
        match self.take() {
            Some((scan, passed)) => {
                wakeup.begin_cycle(scan.at.unwrap_or(wakeup.now()), scan.lost + passed)
            }
            // A converter that has gone is always readable. Its silence becomes a fault.
            None if self.errors > errors => wakeup.heed_descriptors(false),
            None => {}
        }
    }

    fn counters(&self) -> Vec<(String, u64)> {
        counters([("lost", self.lost), ("errors", self.errors)])
    }
}
