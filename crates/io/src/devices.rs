//! What a machine has, and opening it by name.

use std::path::{Path, PathBuf};

use crate::name::{Address, bad};
use crate::{
    AnalogInput, AnalogOutput, DigitalInput, DigitalOutput, Error, Interrupts, Name, gpio, iio,
    loopback, parport, uio,
};

pub struct Devices {
    root: PathBuf,
}

/// A chip, port or converter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Device {
    /// `gpio`, `parport`, `uio`, `iio` or `loopback`.
    pub kind: &'static str,
    pub name: String,
    pub description: String,
    /// Why it cannot be used, as far as that shows without taking it.
    pub problem: Option<Error>,
    pub points: Vec<Point>,
}

/// A pin or channel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Point {
    pub name: String,
    /// A name that holds even if devices are numbered anew at the next boot.
    pub alias: Option<String>,
    /// Of `output`, `input`, `interrupt`, `analog-input` and `analog-output`.
    pub uses: Vec<&'static str>,
    pub holder: Option<String>,
    pub detail: String,
}

impl Devices {
    pub fn live() -> Self {
        Self::at(Path::new("/"))
    }

    /// With `dev`, `sys` and `proc` under another folder.
    pub fn at(root: &Path) -> Self {
        Self { root: root.into() }
    }

    /// It takes no device and changes no pin.
    pub fn list(&self) -> Vec<Device> {
        let kinds = [gpio::list, parport::list, uio::list, iio::list];
        kinds.iter().flat_map(|list| list(&self.root)).chain([loopback::describe()]).collect()
    }

    /// `safe` says whether the pin is active while nothing drives it.
    pub fn output(&self, name: &Name, safe: bool) -> Result<Box<dyn DigitalOutput>, Error> {
        let root = &self.root;
        let opened = match &name.address {
            Address::Loopback { wire } => loopback::output(name, wire, safe),
            Address::Gpio { chip, line } => gpio::output(root, name, chip.as_deref(), line, safe),
            Address::Parport { port, pin } => parport::output(root, name, port, *pin, safe),
            Address::Uio { device, register } => uio::output(root, name, device, *register, safe),
            Address::Iio { .. } => Err(not_digital()),
        };
        opened.map_err(|error| error.about(name))
    }

    pub fn input(&self, name: &Name) -> Result<Box<dyn DigitalInput>, Error> {
        let root = &self.root;
        let opened = match &name.address {
            Address::Loopback { wire } => loopback::input(name, wire),
            Address::Gpio { chip, line } => gpio::input(root, name, chip.as_deref(), line),
            Address::Parport { port, pin } => parport::input(root, name, port, *pin),
            Address::Uio { device, register } => uio::input(root, name, device, *register),
            Address::Iio { .. } => Err(not_digital()),
        };
        opened.map_err(|error| error.about(name))
    }

    /// The edges that make a pin active, unless its name says `+falling` or `+both`.
    pub fn interrupts(&self, name: &Name) -> Result<Box<dyn Interrupts>, Error> {
        let root = &self.root;
        let opened = match &name.address {
            Address::Loopback { wire } => loopback::edges(name, wire),
            Address::Gpio { chip, line } => gpio::edges(root, name, chip.as_deref(), line),
            Address::Parport { port, pin } => parport::interrupts(root, name, port, *pin),
            Address::Uio { device, register: None } => uio::interrupts(root, name, device),
            Address::Uio { .. } => {
                Err(bad("a register does not interrupt", "name the device alone"))
            }
            Address::Iio { .. } => Err(not_digital()),
        };
        opened.map_err(|error| error.about(name))
    }

    /// All that are wanted of [one converter](Name::same_converter). It starts to convert at once.
    pub fn analog_input(&self, names: &[Name]) -> Result<Box<dyn AnalogInput>, Error> {
        let first = names.first().ok_or_else(|| bad("no channel is named", "name one"))?;
        let channel = |name: &Name| match &name.address {
            Address::Iio { channel, .. } | Address::Loopback { wire: channel } => {
                if name.same_converter(first) {
                    return Ok(channel.clone());
                }
                let cause = format!("it is not on the same converter as {first}");
                Err(bad(cause, "open each converter by itself").about(name))
            }
            _ => Err(not_analog().about(name)),
        };
        let channels = names.iter().map(channel).collect::<Result<Vec<_>, _>>()?;
        let opened = match &first.address {
            Address::Iio { device, .. } => iio::input(&self.root, names, device, &channels),
            _ => loopback::analog_input(names, &channels),
        };
        opened.map_err(|error| error.about(first))
    }

    /// `safe` is in the channel's unit.
    pub fn analog_output(&self, name: &Name, safe: f64) -> Result<Box<dyn AnalogOutput>, Error> {
        let opened = name.allow("an analogue output", &[]).and_then(|()| match &name.address {
            _ if !safe.is_finite() => Err(bad(format!("{safe} is no safe value"), "give a number")),
            Address::Iio { device, channel } => iio::output(&self.root, device, channel, safe),
            Address::Loopback { wire } => loopback::analog_output(wire, safe),
            _ => Err(not_analog()),
        });
        opened.map_err(|error| error.about(name))
    }
}

fn not_digital() -> Error {
    bad("it is an analogue channel", "name a pin, such as gpiochip0:17 or parport0:2")
}

fn not_analog() -> Error {
    bad("it is no analogue channel", "name one like iio:device0:voltage0")
}
