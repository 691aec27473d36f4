//! The outputs of converters, and output pins.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Parameter, Port, Problem, Safe,
    ScalarType, Schema, Setup, Shape, Signals,
};
use tactum_io::{AnalogOutput, Devices, DigitalOutput, Failsafe, Name};

use super::{errno, problem, read_names};

pub fn dac() -> DeviceType {
    let schema = Schema::new("dac", "Writes channels of an IIO converter in each cycle.")
        .details(
            "A value beyond the converter's range is held at its end. A failed write is a fault.",
        )
        .input(Port::new("input", "In the channels' own unit, an element for each.").arrays())
        .parameter(Parameter::tree("channels", "One [name](pins.md#names) or a list."))
        .output("", "What was given to the converter: the input, or the safe value.")
        .example("dac: { type: dac, channels: \"iio:device1:voltage0\", input: 1.5, safe: 0 }");
    DeviceType::new(schema, |setup| describe(setup, "channels", ScalarType::F64))
}

pub fn pin_out() -> DeviceType {
    let schema = Schema::new("pin-out", "Sets output pins in each cycle.")
        .details("A pin is active while its input is true. A failed write is a fault.")
        .input(Port::new("input", "An element for each pin.").flag().arrays())
        .parameter(Parameter::tree("pins", "One [name](pins.md#names) or a list."))
        .output("", "What went out: the input, or the safe value.")
        .example("watchdog: { type: pin-out, pins: GPIO17, input: loop.heartbeat }");
    DeviceType::new(schema, |setup| describe(setup, "pins", ScalarType::Bool))
}

fn describe(setup: &mut Setup<'_>, key: &str, scalar_type: ScalarType) -> Result<Plan, Problem> {
    let (names, wire) =
        (read_names(setup, key, scalar_type == ScalarType::F64)?, &setup.wires("input")[0]);
    if setup.holds(wire) {
        let cause = "this output is opened at its safe value, so that cannot be `hold`";
        setup.clash(wire.problem(cause, "give a value"));
    }
    let values = setup.drive("", wire, Shape { scalar_type, len: names.len() }, Safe::Value(0.0));
    Ok(Plan { names, values, failsafes: OnceLock::new() })
}

struct Plan {
    names: Vec<Name>,
    values: Input,
    /// In the supervisor, once it has taken them out of the socket that it was lent.
    failsafes: OnceLock<io::Result<Vec<Failsafe>>>,
}

enum Line {
    Analog(Box<dyn AnalogOutput>),
    Digital(Box<dyn DigitalOutput>),
}

struct Lines {
    lines: Vec<Line>,
    values: Input,
    /// A failsafe for each line waits in it, until the supervisor needs them.
    parcel: UnixStream,
}

impl Plan {
    fn open_line(&self, name: &Name, safe: f64) -> Result<Line, Problem> {
        if safe.is_nan() {
            let cause = format!("{name} is opened at its safe value, but that follows a signal");
            return Err(Problem::new(
                cause,
                "put a `copy` block before it, and give it a `safe` value",
            ));
        }
        match self.values.shape().scalar_type {
            ScalarType::Bool => Devices::live().output(name, safe != 0.0).map(Line::Digital),
            _ => Devices::live().analog_output(name, safe).map(Line::Analog),
        }
        .map_err(problem)
    }
}

fn pack(lines: &[Line]) -> io::Result<UnixStream> {
    let (sender, parcel) = UnixStream::pair()?;
    sender.set_nonblocking(true)?;
    for line in lines {
        let failsafe = match line {
            Line::Analog(output) => output.failsafe()?,
            Line::Digital(output) => output.failsafe()?,
        };
        failsafe.iter().try_for_each(|failsafe| failsafe.send(&sender))?;
    }
    sender.shutdown(std::net::Shutdown::Write)?;
    Ok(parcel)
}

fn unpack(lent: &[OwnedFd]) -> io::Result<Vec<Failsafe>> {
    let parcel = UnixStream::from(lent.first().ok_or(io::ErrorKind::NotFound)?.try_clone()?);
    std::iter::from_fn(|| Failsafe::receive(&parcel).transpose()).collect()
}

impl DevicePlan for Plan {
    fn open(&self, _: &Opening, safe: &Signals) -> Result<Box<dyn Device>, Problem> {
        let named = self.names.iter().zip(safe.numbers(self.values));
        let lines = named.map(|(name, safe)| self.open_line(name, *safe));
        let lines = lines.collect::<Result<Vec<_>, _>>()?;
        let parcel = pack(&lines).map_err(|error| {
            Problem::new(format!("cannot hand it to the supervisor: {error}"), "raise `ulimit -n`")
        })?;
        Ok(Box::new(Lines { lines, values: self.values, parcel }))
    }

    fn make_safe(&self, _: &Opening, _: &Signals, lent: &[OwnedFd]) -> Result<(), Problem> {
        let failed = |error: &io::Error| {
            Problem::new(
                format!("cannot write the safe value: {error}"),
                "make the plant safe by hand",
            )
        };
        let failsafes = self.failsafes.get_or_init(|| unpack(lent)).as_ref().map_err(failed)?;
        // One that fails must not keep the others from it.
        let errors: Vec<_> = failsafes.iter().filter_map(|it| it.apply().err()).collect();
        errors.first().map(failed).map_or(Ok(()), Err)
    }
}

impl Device for Lines {
    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        for (line, value) in self.lines.iter_mut().zip(signals.numbers(self.values)) {
            let written = match line {
                Line::Analog(output) => output.set(*value),
                Line::Digital(output) => output.set(*value != 0.0),
            };
            if let Err(error) = written {
                cycle.fault_with_code("the write failed, with errno", errno(&error));
            }
        }
    }

    fn lend(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.parcel.as_fd()]
    }
}
