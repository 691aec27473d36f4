//! Lines of GPIO character devices, through version 2 of their interface (Linux 5.10).

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use gpiocdev_uapi::v2::{self, LineFlags, LineInfo, LineRequest, LineValues};
use tactum_core::Instant;

use crate::failsafe::Action;
use crate::name::is_number;
use crate::{
    Device, DigitalInput, DigitalOutput, Error, ErrorKind, Event, Failsafe, Interrupts, Name,
    Point, files, unless_empty,
};

/// Beyond this the kernel drops the oldest.
const QUEUED_EDGES: u32 = 64;
const FLAGS: [(&str, LineFlags); 6] = [
    ("active-low", LineFlags::ACTIVE_LOW),
    ("pull-up", LineFlags::BIAS_PULL_UP),
    ("pull-down", LineFlags::BIAS_PULL_DOWN),
    ("no-pull", LineFlags::BIAS_DISABLED),
    ("open-drain", LineFlags::OPEN_DRAIN),
    ("open-source", LineFlags::OPEN_SOURCE),
];
const FOR_ANY_LINE: [&str; 4] = ["active-low", "pull-up", "pull-down", "no-pull"];

struct Chip {
    file: File,
    name: String,
    label: String,
    lines: Vec<LineInfo>,
}

impl Chip {
    fn open(root: &Path, name: &str) -> Result<Self, Error> {
        let file = files::open(&root.join("dev").join(name))?;
        let old = |error| {
            let cause = format!("{name} does not describe its lines: {}", os_error(error));
            ErrorKind::Unable.because(cause, "use Linux 5.10 or later")
        };
        let info = v2::get_chip_info(&file).map_err(old)?;
        let lines = (0..info.num_lines).map(|offset| v2::get_line_info(&file, offset));
        let lines = lines.collect::<Result<_, _>>().map_err(old)?;
        Ok(Self { file, name: name.into(), label: String::from(&info.label), lines })
    }

    fn holder(&self, line: &LineInfo) -> String {
        let consumer = String::from(&line.consumer);
        // Linux 6.1 and later say which lines a descriptor holds.
        let marks = [format!("gpio-chip:\t{}", self.name), format!("gpio-line:\t{}", line.offset)];
        let process = files::holder(|target, info| {
            let lists = |info: String| marks.iter().all(|mark| info.lines().any(|l| l == mark));
            target == Path::new("anon_inode:gpio-line") && files::attribute(info).is_some_and(lists)
        });
        process.unwrap_or_else(|| match consumer.as_str() {
            "" => "the kernel, for another function of the pin".into(),
            _ => format!("`{consumer}`"),
        })
    }
}

/// Each device once, though links may give it several names.
fn chip_names(root: &Path) -> Vec<String> {
    let mut names = files::numbered(&root.join("dev"), "gpiochip");
    names.retain(|name| !root.join("dev").join(name).is_symlink());
    names
}

fn find(root: &Path, chip: Option<&str>, line: &str) -> Result<(Chip, usize), Error> {
    let (mut chips, mut closed) = (Vec::new(), None);
    match chip {
        Some(name) if name.strip_prefix("gpiochip").is_some_and(is_number) => {
            chips.push(Chip::open(root, name)?);
        }
        _ => {
            for name in chip_names(root) {
                match Chip::open(root, &name) {
                    Ok(chip) => chips.push(chip),
                    Err(error) => closed = closed.or(Some(error)),
                }
            }
            if let Some(label) = chip {
                if chips.iter().all(|chip| chip.label != label) {
                    let labels = chips.iter().map(|chip| chip.label.as_str());
                    return Err(closed.unwrap_or_else(|| Error::absent("GPIO chip", label, labels)));
                }
                chips.retain(|chip| chip.label == label);
            }
        }
    }
    let offset = line.parse::<u32>().ok();
    let meant =
        |info: &LineInfo| offset.map_or(info.name.as_os_str() == line, |o| info.offset == o);
    let lines = || {
        let indexed = chips.iter().enumerate();
        indexed.flat_map(|(index, chip)| chip.lines.iter().map(move |info| (index, info)))
    };
    let found: Vec<_> =
        lines().filter(|(_, info)| meant(info)).map(|(index, info)| (index, info.offset)).collect();
    match found[..] {
        [(index, offset)] => Ok((chips.swap_remove(index), offset as usize)),
        [] if offset.is_some() => Err(ErrorKind::Absent.because(
            format!("there is no line {line}"),
            format!("choose from 0 to {}", chips[0].lines.len().saturating_sub(1)),
        )),
        [] => Err(closed.unwrap_or_else(|| {
            let names: Vec<_> = lines().map(|(_, info)| String::from(&info.name)).collect();
            let named = names.iter().map(String::as_str).filter(|name| !name.is_empty());
            Error::absent("GPIO line", line, named.chain(["loopback"]))
        })),
        _ => {
            let full = |&(index, offset): &(usize, u32)| format!("{}:{offset}", chips[index].name);
            Err(files::ambiguous(line, &found.iter().map(full).collect::<Vec<_>>()))
        }
    }
}

/// What others are told of the holder, and what its interrupt is called.
fn consumer() -> String {
    format!("tactum[{}]", std::process::id())
}

/// `active` is an output's first state, which it takes as it turns into one.
fn request(
    found: (Chip, usize),
    name: &Name,
    flags: LineFlags,
    active: bool,
) -> Result<File, Error> {
    let (chip, line) = (&found.0, &found.0.lines[found.1]);
    let mut request = LineRequest {
        consumer: consumer().as_str().into(),
        num_lines: 1,
        event_buffer_size: QUEUED_EDGES,
        ..LineRequest::default()
    };
    request.offsets.set(0, line.offset);
    let chosen = FLAGS.iter().filter(|(option, _)| name.has(option));
    request.config.flags = chosen.fold(flags, |flags, (_, flag)| flags | *flag);
    if flags.contains(LineFlags::OUTPUT) {
        request.config.add_values(&LineValues { bits: active.into(), mask: 1 });
    }
    if let Some(debounce) = name.options.debounce {
        request.config.add_debounce((debounce.0 / 1000) as u32, 1);
    }
    let edges = flags.intersects(LineFlags::EDGE_RISING | LineFlags::EDGE_FALLING);
    let taken = v2::get_line(&chip.file, request).map_err(os_error);
    let file = taken.map_err(|error| match error.kind() {
        _ if line.flags.contains(LineFlags::USED) => Error::held_by(chip.holder(line)),
        _ if edges && tactum_sys::pins::is_lacking(&error) => {
            ErrorKind::Unable.because("this line cannot interrupt", "use one that can")
        }
        _ => Error::refused("the line", error),
    })?;
    tactum_sys::pins::never_block(&file).map_err(|error| Error::refused("polling", error))?;
    Ok(file)
}

fn os_error(error: gpiocdev_uapi::Error) -> io::Error {
    match error {
        gpiocdev_uapi::Error::Os(number) => io::Error::from_raw_os_error(number.0),
        _ => io::ErrorKind::InvalidData.into(),
    }
}

#[inline]
pub(crate) fn set(line: &File, active: bool) -> io::Result<()> {
    v2::set_line_values(line, &LineValues { bits: active.into(), mask: 1 }).map_err(os_error)
}

struct Output {
    line: File,
    safe: bool,
}

pub(crate) fn output(
    root: &Path,
    name: &Name,
    chip: Option<&str>,
    line: &str,
    safe: bool,
) -> Result<Box<dyn DigitalOutput>, Error> {
    name.allow("a GPIO output", &FLAGS.map(|(option, _)| option))?;
    let line = request(find(root, chip, line)?, name, LineFlags::OUTPUT, safe)?;
    Ok(Box::new(Output { line, safe }))
}

impl DigitalOutput for Output {
    fn set(&mut self, active: bool) -> io::Result<()> {
        set(&self.line, active)
    }

    fn failsafe(&self) -> io::Result<Option<Failsafe>> {
        Failsafe::of(&self.line, Action::Line { active: self.safe })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        let _ = self.set(self.safe);
    }
}

struct Input(File);

pub(crate) fn input(
    root: &Path,
    name: &Name,
    chip: Option<&str>,
    line: &str,
) -> Result<Box<dyn DigitalInput>, Error> {
    name.allow("a GPIO input", &[&FOR_ANY_LINE[..], &["debounce"]].concat())?;
    Ok(Box::new(Input(request(find(root, chip, line)?, name, LineFlags::INPUT, false)?)))
}

impl DigitalInput for Input {
    fn is_active(&mut self) -> io::Result<bool> {
        let mut values = LineValues { bits: 0, mask: 1 };
        v2::get_line_values(&self.0, &mut values).map_err(os_error)?;
        Ok(values.bits != 0)
    }
}

struct Edges {
    line: File,
    sequence: u32,
}

pub(crate) fn edges(
    root: &Path,
    name: &Name,
    chip: Option<&str>,
    line: &str,
) -> Result<Box<dyn Interrupts>, Error> {
    let own = ["debounce", "rising", "falling", "both"];
    name.allow("a GPIO input", &[FOR_ANY_LINE, own].concat())?;
    // The kernel's "rising" is from inactive to active, whatever the voltage does.
    let mut flags = LineFlags::INPUT;
    flags.set(LineFlags::EDGE_RISING, name.wants_edge_to(true));
    flags.set(LineFlags::EDGE_FALLING, name.wants_edge_to(false));
    Ok(Box::new(Edges { line: request(find(root, chip, line)?, name, flags, false)?, sequence: 0 }))
}

impl Interrupts for Edges {
    fn next(&mut self) -> io::Result<Option<Event>> {
        // `struct gpio_v2_line_event`: timestamp, kind, offset, two sequence numbers, padding.
        let mut words = [[0; 4]; 12];
        if unless_empty(self.line.read(words.as_flattened_mut()))?.is_none() {
            return Ok(None);
        }
        let at = words.as_flattened().first_chunk().map(|at| Instant(i64::from_ne_bytes(*at)));
        let [kind, sequence] = [words[2], words[5]].map(u32::from_ne_bytes);
        let lost = sequence.wrapping_sub(self.sequence).saturating_sub(1).into();
        self.sequence = sequence;
        Ok(Some(Event { at, active: kind == v2::LineEdgeEventKind::RisingEdge as u32, lost }))
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }

    fn irq(&self) -> Option<u32> {
        let (table, consumer) = (files::attribute("/proc/interrupts")?, consumer());
        let mut ours = table.lines().filter(|row| row.ends_with(&consumer));
        let only = ours.next().filter(|_| ours.next().is_none())?;
        only.split(':').next()?.trim().parse().ok()
    }
}

pub(crate) fn list(root: &Path) -> Vec<Device> {
    let chips: Vec<_> = chip_names(root).into_iter().map(|n| (Chip::open(root, &n), n)).collect();
    let lines = || chips.iter().flat_map(|(chip, _)| chip).flat_map(|chip| &chip.lines);
    let point = |chip: &Chip, line: &LineInfo| {
        let label = String::from(&line.name);
        let unique = lines().filter(|other| other.name == line.name).count() == 1;
        let usable = label.parse::<Name>().is_ok_and(|name| name.is_line_called(&label));
        let is_output = line.flags.contains(LineFlags::OUTPUT);
        Point {
            name: format!("{}:{}", chip.name, line.offset),
            alias: (unique && usable).then_some(label),
            uses: vec!["output", "input", "interrupt"],
            holder: line.flags.contains(LineFlags::USED).then(|| chip.holder(line)),
            detail: if is_output { "now an output" } else { "" }.into(),
        }
    };
    let device = |(chip, name): &(Result<Chip, Error>, String)| {
        let device = Device { kind: "gpio", name: name.clone(), ..Device::default() };
        match chip {
            Ok(chip) => Device {
                description: chip.label.clone(),
                points: chip.lines.iter().map(|line| point(chip, line)).collect(),
                ..device
            },
            Err(problem) => Device { problem: Some(problem.clone()), ..device },
        }
    };
    chips.iter().map(device).collect()
}
