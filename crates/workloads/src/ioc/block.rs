//! Records in a loop: the block `records`, which processes them between the loop's inputs and its
//! outputs. Pacing, arming, safe values and the supervisor are then the loop's.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

use tactum_config::{Diagnostics, Value, closest};
use tactum_control::{
    Block, BlockType, Cycle, Input, Output, Parameter, Port, Problem, Schema, Setup, Shape, Signals,
};
use tactum_core::sync::lock;
use tactum_core::text::excerpt;
use tactum_core::{Nanos, Refused};
use tactum_epics::db::{Plant, Scanner, Signal};
use tactum_sys::clock::Clock;

use super::{Exit, moment};

/// Where the block and the database meet, before the cycle starts and between runs.
#[derive(Clone, Default)]
pub struct Dock {
    berth: Arc<Mutex<Berth>>,
    pub(super) exit: Exit,
}

#[derive(Default)]
struct Berth {
    /// The name of the block, and the period of its thread.
    block: Option<(String, Nanos)>,
    /// Names and lengths.
    inputs: Vec<(String, usize)>,
    outputs: Vec<(String, usize)>,
    crew: Option<Crew>,
}

struct Crew {
    scanner: Scanner,
    written: Vec<Vec<f64>>,
}

/// The plant as the records see it. Before the first cycle, its inputs are invalid.
pub struct Wires<'a> {
    inputs: Option<(&'a Signals, &'a [Input])>,
    written: &'a mut [Vec<f64>],
}

impl Plant for Wires<'_> {
    fn read(&mut self, signal: u32, values: &mut Vec<f64>) -> bool {
        self.inputs.is_some_and(|(signals, inputs)| {
            values.extend(signals.numbers(inputs[signal as usize]));
            signals.is_valid(inputs[signal as usize])
        })
    }

    fn write(&mut self, signal: u32, values: &[f64]) -> bool {
        let written = &mut self.written[signal as usize];
        let fits = values.len() >= written.len();
        if fits {
            written.iter_mut().zip(values).for_each(|(to, value)| *to = *value);
        }
        fits
    }
}

impl Dock {
    fn berth(&self) -> MutexGuard<'_, Berth> {
        lock(&self.berth)
    }

    /// Of the block's thread, once a loop that has one has been read.
    pub fn period(&self) -> Option<Nanos> {
        self.berth().block.as_ref().map(|(_, period)| *period)
    }

    pub(super) fn signal(&self, name: &str, writes: bool) -> Result<Signal, Refused> {
        let berth = self.berth();
        let Some((block, _)) = &berth.block else {
            let fix = "name a loop with a `records` block after --loop";
            return Err(Refused::new("there are no signals", fix));
        };
        let (ports, key) =
            if writes { (&berth.outputs, "outputs") } else { (&berth.inputs, "inputs") };
        let found = (0..).zip(ports).find(|(_, (port, _))| port == name);
        found.map(|(number, (_, length))| Signal { number, length: *length }).ok_or_else(|| {
            let meant = closest(name, ports.iter().map(|(port, _)| port.as_str()));
            let fix = meant.map_or("add it there".into(), |meant| format!("write `@{meant}`"));
            let name = excerpt(name);
            Refused::new(format!("`{name}` is not among the {key} of the block `{block}`"), fix)
        })
    }

    /// Starts the database. The scanner that has the plant stays here for the block.
    pub fn start<T, E>(
        &self,
        start: impl FnOnce(&mut Wires<'_>) -> Result<(T, Vec<Scanner>), E>,
    ) -> Result<(T, Vec<Scanner>), E> {
        let mut berth = self.berth();
        let mut written: Vec<_> =
            berth.outputs.iter().map(|(_, length)| vec![f64::NAN; *length]).collect();
        let (started, mut scanners) = start(&mut Wires { inputs: None, written: &mut written })?;
        let scanner = scanners.extract_if(.., |scanner| scanner.has_plant()).next();
        berth.crew = scanner.map(|scanner| Crew { scanner, written });
        Ok((started, scanners))
    }

    /// With `None` it is for any command but `tactum ioc`, where it has no records.
    pub fn block_type(dock: Option<Self>) -> BlockType {
        let schema = Schema::new(
            "records",
            "Processes the records of an EPICS database, under `tactum ioc --loop`.",
        )
        .details(
            "Records with the DTYP `Signal` read its inputs and write its outputs, by `@NAME`. An \
                 output is invalid until a record has written it. See [EPICS databases](epics.md).",
        )
        .example("{ type: records, inputs: { level: x }, outputs: [valve] }")
        .input(Port::new("inputs", "`NAME: SIGNAL` each.").named().arrays().optional())
        .input(
            Port::new(
                "late_inputs",
                "The same, as they were a cycle ago. These may depend on the outputs.",
            )
            .named()
            .arrays()
            .optional()
            .late(),
        )
        .parameter(
            Parameter::tree("outputs", "A list of names, or `NAME: ELEMENTS` each.").optional(),
        )
        .output("NAME", "What a record last wrote.");
        BlockType::new(schema, |_| Ok(()), move |setup, ()| Records::build(setup, dock.as_ref()))
    }
}

struct Records {
    dock: Dock,
    crew: Option<Crew>,
    inputs: Vec<Input>,
    outputs: Vec<Output>,
}

fn declared_outputs(setup: &Setup<'_>) -> Result<Vec<(String, usize)>, Problem> {
    let Some(node) = setup.parameters().node("outputs") else { return Ok(Vec::new()) };
    if !matches!(node.value, Value::Map(_)) {
        return node.items().iter().map(|name| Ok((name.text()?.to_owned(), 1))).collect();
    }
    let mut repeated = Diagnostics::default();
    let entries = node.entries(&mut repeated);
    if let Some(error) = repeated.into_iter().next() {
        return Err(error.into());
    }
    entries
        .into_iter()
        .map(|entry| Ok((entry.key.to_string(), entry.node.integer(1..=Shape::LEN_LIMIT)?)))
        .collect()
}

impl Records {
    fn build(setup: &mut Setup<'_>, dock: Option<&Dock>) -> Result<Self, Problem> {
        let wires: Vec<_> =
            ["inputs", "late_inputs"].into_iter().flat_map(|key| setup.wires(key)).collect();
        let declared = declared_outputs(setup)?;
        let outputs = declared
            .iter()
            .map(|(name, length)| setup.output(name, Shape::numbers(*length)))
            .collect();
        if dock.is_none() {
            setup.warn(Problem::new(
                "here this block has no records",
                "run the loop with `tactum ioc --loop FILE -d DATABASE`",
            ));
        }
        let dock = dock.cloned().unwrap_or_default();
        let mut berth = dock.berth();
        if let Some((other, _)) = berth.block.as_ref().filter(|(other, _)| other != setup.name()) {
            return Err(Problem::new(
                format!("`{other}` already processes the records"),
                "join the two blocks",
            ));
        }
        let period = Nanos((setup.parameters().period() * 1e9).round() as i64);
        (berth.block, berth.outputs) = (Some((setup.name().into(), period)), declared);
        berth.inputs = wires.iter().map(|wire| (wire.name().into(), wire.input().len())).collect();
        let crew = berth.crew.take();
        drop(berth);
        Ok(Self { dock, crew, inputs: wires.iter().map(|wire| wire.input()).collect(), outputs })
    }
}

impl Block for Records {
    type Tuning = ();

    fn step(&mut self, (): &(), _: &Cycle, signals: &mut Signals) {
        let Some(Crew { scanner, written }) = &mut self.crew else { return };
        let mut wires = Wires { inputs: Some((signals, &self.inputs)), written };
        scanner.scan(moment(Clock::Monotonic.now()), &mut wires);
        for (output, values) in self.outputs.iter().zip(written) {
            values
                .iter()
                .enumerate()
                .for_each(|(index, value)| signals.set(output.element(index), *value));
        }
    }

    /// Clients are served when the devices have been written.
    fn update(&mut self, (): &(), cycle: &Cycle, signals: &Signals) {
        if self.dock.exit.asked.load(Relaxed) {
            cycle.finish();
        }
        if let Some(Crew { scanner, written }) = &mut self.crew {
            let mut wires = Wires { inputs: Some((signals, &self.inputs)), written };
            scanner.serve(moment(Clock::Monotonic.now()), &mut wires);
        }
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        if let Some(crew) = self.crew.take() {
            self.dock.berth().crew = Some(crew);
        }
    }
}
