//! One conversion at a time, through a channel's attribute.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use tactum_core::Nanos;

use super::{Converter, Scale, require, unit};
use crate::failsafe::Action;
use crate::{AnalogInput, AnalogOutput, Error, ErrorKind, Failsafe, Scan, files};

/// Each read from the start of an attribute asks the driver anew.
pub(super) fn read_number(attribute: &File) -> io::Result<f64> {
    let mut text = [0; 32];
    let length = attribute.read_at(&mut text, 0)?;
    let line = str::from_utf8(&text[..length]).ok().and_then(|text| text.lines().next());
    line.and_then(|line| line.trim().parse().ok()).ok_or(io::ErrorKind::InvalidData.into())
}

pub(crate) fn write_raw(attribute: &File, raw: i64) -> io::Result<()> {
    let mut text = io::Cursor::new([0; 24]);
    writeln!(text, "{raw}")?;
    attribute.write_all_at(&text.get_ref()[..text.position() as usize], 0)
}

struct Input(Vec<(File, Scale)>);

pub(super) fn input(
    converter: &Converter,
    channels: &[String],
) -> Result<Box<dyn AnalogInput>, Error> {
    let open = |channel: &String| {
        require("input", channel, &converter.direct_inputs())?;
        let [raw, scaled] =
            ["raw", "input"].map(|name| converter.folder.join(format!("in_{channel}_{name}")));
        let (unit, factor) = unit(channel);
        let (path, scale) = match scaled.exists() {
            true => (scaled, Scale { offset: 0.0, factor, unit }),
            false => (raw, converter.scale("in", channel)?),
        };
        // Most drivers refuse while another program reads their buffer.
        let tried = File::open(&path).and_then(|file| read_number(&file).map(|_| file));
        let file = tried.map_err(|error| match error.kind() {
            io::ErrorKind::ResourceBusy => files::explain(&converter.node, error),
            _ => files::explain(&path, error),
        })?;
        Ok((file, scale))
    };
    Ok(Box::new(Input(channels.iter().map(open).collect::<Result<_, Error>>()?)))
}

impl AnalogInput for Input {
    fn next(&mut self, values: &mut [f64]) -> io::Result<Option<Scan>> {
        for (value, (attribute, scale)) in values.iter_mut().zip(&self.0) {
            *value = scale.value(read_number(attribute)?);
        }
        Ok(Some(Scan { at: None, lost: 0 }))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn period(&self) -> Option<Nanos> {
        None
    }

    fn unit(&self, channel: usize) -> &'static str {
        self.0.get(channel).map_or("", |(_, scale)| scale.unit)
    }
}

struct Output {
    attribute: File,
    scale: Scale,
    /// In counts, as is `safe`.
    range: (i64, i64),
    safe: i64,
}

/// From `[lowest step highest]`. Without one, it is what the kernel can parse.
fn range(available: Option<String>) -> (i64, i64) {
    let stated = available.as_deref().and_then(|text| {
        let mut numbers = text.strip_prefix('[')?.strip_suffix(']')?.split_whitespace();
        Some((numbers.next()?.parse().ok()?, numbers.last()?.parse().ok()?))
    });
    stated.filter(|(low, high)| low <= high).unwrap_or((i32::MIN.into(), i32::MAX.into()))
}

fn counts(scale: &Scale, value: f64) -> i64 {
    (value / scale.factor - scale.offset).round() as i64
}

pub(crate) fn output(
    root: &Path,
    device: &str,
    channel: &str,
    safe: f64,
) -> Result<Box<dyn AnalogOutput>, Error> {
    let converter = Converter::called(root, device)?;
    require("output", channel, &converter.outputs())?;
    let scale = converter.scale("out", channel)?;
    let range =
        range(converter.inherited("out", channel, "raw_available").and_then(files::attribute));
    if scale.factor == 0.0 || !(range.0..=range.1).contains(&counts(&scale, safe)) {
        let (low, high) = (scale.value(range.0 as f64), scale.value(range.1 as f64));
        return Err(ErrorKind::Unable.because(
            format!("it cannot take its safe value of {safe}"),
            format!("give one from {low} to {high} {}", scale.unit).trim_end(),
        ));
    }
    let attribute = files::open_alone(&converter.folder.join(format!("out_{channel}_raw")))?;
    let mut output = Output { attribute, scale, range, safe: counts(&scale, safe) };
    output.set(safe).map_err(|error| Error::refused(format!("the safe value {safe}"), error))?;
    Ok(Box::new(output))
}

impl AnalogOutput for Output {
    fn set(&mut self, value: f64) -> io::Result<()> {
        if !value.is_finite() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        write_raw(&self.attribute, counts(&self.scale, value).clamp(self.range.0, self.range.1))
    }

    fn unit(&self) -> &'static str {
        self.scale.unit
    }

    fn failsafe(&self) -> io::Result<Option<Failsafe>> {
        Failsafe::of(&self.attribute, Action::Converter { raw: self.safe })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = write_raw(&self.attribute, self.safe);
    }
}
