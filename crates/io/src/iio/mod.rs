//! Converters of the kernel's industrial I/O subsystem.

mod buffer;
mod direct;
mod layout;

use std::path::{Path, PathBuf};

pub(crate) use buffer::BUFFERED_SCANS;
pub(crate) use direct::{output, write_raw};

use crate::{AnalogInput, Device, Error, Name, Point, files};

const BUS: &str = "sys/bus/iio/devices";

/// By the type of a channel: our unit, and how many of them the kernel's unit is.
const UNITS: [(&str, &str, f64); 12] = [
    ("voltage", "V", 1e-3),
    ("current", "A", 1e-3),
    ("power", "W", 1e-3),
    ("temp", "°C", 1e-3),
    ("resistance", "Ω", 1.0),
    ("pressure", "Pa", 1e3),
    ("humidityrelative", "%", 1e-3),
    ("accel", "m/s²", 1.0),
    ("anglvel", "rad/s", 1.0),
    ("angl", "rad", 1.0),
    ("magn", "T", 1e-4),
    ("distance", "m", 1.0),
];

struct Converter {
    folder: PathBuf,
    node: PathBuf,
}

/// value = (raw + offset) × factor
#[derive(Clone, Copy)]
struct Scale {
    offset: f64,
    factor: f64,
    unit: &'static str,
}

impl Scale {
    #[inline]
    fn value(&self, raw: f64) -> f64 {
        (raw + self.offset) * self.factor
    }
}

impl Converter {
    fn called(root: &Path, device: &str) -> Result<Self, Error> {
        let entry = files::find(&root.join(BUS), "iio:device", device, "IIO device")?;
        Ok(Self { folder: root.join(BUS).join(&entry), node: root.join("dev").join(entry) })
    }

    fn attribute(&self, name: &str) -> Option<String> {
        files::attribute(self.folder.join(name))
    }

    /// A channel's own attribute, or else one that it shares. `direction` is `in` or `out`.
    fn inherited(&self, direction: &str, channel: &str, name: &str) -> Option<PathBuf> {
        let unnumbered: String = channel.chars().filter(|c| !c.is_ascii_digit()).collect();
        let owners = [channel, &unnumbered, kind(channel)].map(|owner| format!("{owner}_"));
        let candidates = owners.iter().map(String::as_str).chain([""]);
        let names = candidates.map(|owner| format!("{direction}_{owner}{name}"));
        names.chain([name.into()]).map(|name| self.folder.join(name)).find(|path| path.exists())
    }

    /// Without a scale, values are the converter's own counts and have no unit.
    fn scale(&self, direction: &str, channel: &str) -> Result<Scale, Error> {
        let number = |name| {
            let Some(path) = self.inherited(direction, channel, name) else { return Ok(None) };
            let text = std::fs::read_to_string(&path).map_err(|e| files::explain(&path, e))?;
            let number = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
            let garbled = || Error::refused(path.display(), std::io::ErrorKind::InvalidData.into());
            number.map(Some).ok_or_else(garbled)
        };
        let offset = number("offset")?.unwrap_or(0.0);
        let (unit, size) = unit(channel);
        Ok(match number("scale")? {
            Some(scale) => Scale { offset, factor: scale * size, unit },
            None => Scale { offset, factor: 1.0, unit: "" },
        })
    }

    /// The channels that have a file `PREFIX CHANNEL SUFFIX` in `folder`.
    fn channels(&self, folder: &str, prefix: &str, suffix: &str) -> Vec<String> {
        let entries = files::entries(&self.folder.join(folder));
        let channels = entries.iter().filter_map(|n| n.strip_prefix(prefix)?.strip_suffix(suffix));
        channels.filter(|channel| *channel != "timestamp").map(Into::into).collect()
    }

    fn buffered_inputs(&self) -> Vec<String> {
        self.channels("scan_elements", "in_", "_en")
    }

    fn direct_inputs(&self) -> Vec<String> {
        [self.channels("", "in_", "_raw"), self.channels("", "in_", "_input")].concat()
    }

    fn outputs(&self) -> Vec<String> {
        self.channels("", "out_", "_raw")
    }
}

fn kind(channel: &str) -> &str {
    channel.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
}

fn unit(channel: &str) -> (&'static str, f64) {
    let known = UNITS.into_iter().find(|(known, ..)| *known == kind(channel));
    known.map_or(("", 1.0), |(_, unit, size)| (unit, size))
}

fn require(what: &str, channel: &str, present: &[String]) -> Result<(), Error> {
    if present.iter().any(|present| present == channel) {
        return Ok(());
    }
    Err(Error::absent(what, channel, present.iter().map(String::as_str)))
}

pub(crate) fn input(
    root: &Path,
    names: &[Name],
    device: &str,
    channels: &[String],
) -> Result<Box<dyn AnalogInput>, Error> {
    let converter = Converter::called(root, device)?;
    let buffered = converter.buffered_inputs();
    if buffered.is_empty() || names.iter().any(|name| name.has("direct")) {
        names.iter().try_for_each(|name| name.allow("an input without a buffer", &["direct"]))?;
        return direct::input(&converter, channels);
    }
    names.iter().try_for_each(|name| name.allow("an analogue input", &["trigger", "rate"]))?;
    channels.iter().try_for_each(|channel| require("buffered input", channel, &buffered))?;
    buffer::input(root, &converter, names, channels)
}

pub(crate) fn list(root: &Path) -> Vec<Device> {
    let triggers = buffer::triggers(root);
    let device = |name: String| {
        let short = name.trim_start_matches("iio:");
        let converter = Converter::called(root, short).ok()?;
        let label = converter.attribute("name").unwrap_or_default();
        let unique = Converter::called(root, &label).is_ok() && !label.contains([':', '+', '/']);
        let point = |direction, channel: &String, role, how: &str| {
            let scale = converter.scale(direction, channel).ok().filter(|s| !s.unit.is_empty());
            let step = scale.map(|scale| format!("steps of {:.3e} {}", scale.factor, scale.unit));
            let details: Vec<_> = step.as_deref().into_iter().chain([how]).collect();
            Point {
                name: format!("{name}:{channel}"),
                alias: unique.then(|| format!("iio:{label}:{channel}")),
                uses: vec![role],
                holder: None,
                detail: details.join(", ").trim_end_matches(", ").into(),
            }
        };
        let (buffered, mut direct) = (converter.buffered_inputs(), converter.direct_inputs());
        direct.retain(|channel| !buffered.contains(channel));
        let how = if buffered.is_empty() { "unbuffered" } else { "needs +direct" };
        let points =
            (buffered.iter().map(|channel| point("in", channel, "analog-input", "buffered")))
                .chain(direct.iter().map(|channel| point("in", channel, "analog-input", how)))
                .chain(converter.outputs().iter().map(|c| point("out", c, "analog-output", "")))
                .collect();
        let mut description = label.clone();
        if converter.folder.join("trigger").exists() && !triggers.is_empty() {
            description += &format!("; +trigger= takes {}", triggers.join(", "));
        }
        let forbidden = tactum_sys::pins::may_open(&converter.node).err();
        let problem = forbidden.map(|error| files::explain(&converter.node, error));
        let problem = problem.or_else(|| files::holder_of(&converter.node).map(Error::held_by));
        let problem = problem.filter(|_| !buffered.is_empty());
        Some(Device { kind: "iio", name, description, problem, points })
    };
    files::numbered(&root.join(BUS), "iio:device").into_iter().filter_map(device).collect()
}
