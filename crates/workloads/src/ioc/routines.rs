//! The code behind sub and aSub records.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tactum_config::{Diagnostics, Source};
use tactum_control::{Bench, BlockType, Output, Registry, Shape};
use tactum_core::{Instant, Nanos, Refused};
use tactum_epics::db::{Drivers, Routine, Signal, Wanted};

use super::Dock;

/// What `-x` loads.
pub const EXIT_DATABASE: &str =
    r#"record(sub, "$(IOC):exit") { field(DESC, "Ends the IOC") field(SNAM, "exit") }"#;

/// The routine `exit`, which ends the IOC: in failure if its input A is not zero.
#[derive(Clone, Default)]
pub struct Exit {
    pub asked: Arc<AtomicBool>,
    failed: Arc<AtomicBool>,
}

impl Exit {
    pub fn is_failure(&self) -> bool {
        self.failed.load(Relaxed)
    }
}

impl Routine for Exit {
    fn call(&mut self, _: Instant, inputs: &[Vec<f64>], outputs: &mut [Vec<f64>]) -> bool {
        let is_set = |values: &[Vec<f64>]| values[0].first().is_some_and(|value| *value != 0.0);
        self.failed.store(is_set(inputs) || is_set(outputs), Relaxed);
        self.asked.store(true, Relaxed);
        true
    }
}

/// What the records of an IOC can reach.
pub struct Surroundings {
    /// The blocks that SNAM may name.
    pub registry: Registry,
    pub dock: Dock,
    pub exit: Exit,
}

impl Surroundings {
    /// A loop that is read with its `registry` gives the records their signals.
    pub fn new(registry: &Registry) -> Self {
        let (mut registry, dock) = (registry.clone(), Dock::default());
        registry.add_block(Dock::block_type(Some(dock.clone())));
        Self { registry, exit: dock.exit.clone(), dock }
    }
}

impl Drivers for Surroundings {
    fn period(&self) -> Option<Nanos> {
        self.dock.period()
    }

    fn signal(&mut self, address: &str, writes: bool) -> Result<Signal, Refused> {
        self.dock.signal(address, writes)
    }

    fn routine(&mut self, wanted: &Wanted<'_>) -> Option<Result<Box<dyn Routine>, Refused>> {
        let is_meant =
            |block: &&BlockType| block.schema().name() == wanted.name && wanted.name != "records";
        match self.registry.blocks().find(is_meant) {
            Some(block) => {
                Some(BlockRoutine::new(&self.registry, block, wanted).map(|it| Box::new(it) as _))
            }
            None => (wanted.name == "exit").then(|| Ok(Box::new(self.exit.clone()) as _)),
        }
    }
}

/// A block that steps once each time its record is processed.
struct BlockRoutine {
    bench: Bench,
    inputs: Vec<Output>,
    outputs: Vec<Output>,
}

impl BlockRoutine {
    const NAME: &str = "block";

    /// The inputs that the block needs are A, B, … in turn, unless the settings wire them.
    fn new(registry: &Registry, block: &BlockType, wanted: &Wanted<'_>) -> Result<Self, Refused> {
        let letters: Vec<_> = ('A'..).take(wanted.inputs.len()).map(String::from).collect();
        let settings = wanted.settings.trim();
        let settings = settings
            .strip_prefix('{')
            .and_then(|inner| inner.strip_suffix('}'))
            .unwrap_or(settings);
        let fix =
            "correct info(block, \"KEY: VALUE, …\"); `tactum blocks` tells what each block takes";
        let given = Source::new("info(block)", &format!("{{{settings}}}"))
            .yaml()
            .map_err(|error| Refused::new(error.cause, fix))?;
        let given = given.entries(&mut Diagnostics::default());
        let needed = block
            .schema()
            .inputs()
            .filter(|(key, needed)| *needed && given.iter().all(|entry| *entry.key != **key));
        let wiring: String =
            needed.zip(&letters).map(|((key, _), letter)| format!("{key}: {letter}, ")).collect();
        let entry = format!("{}: {{ type: {}, {wiring}{settings} }}", Self::NAME, wanted.name);
        let shapes: Vec<_> = letters
            .iter()
            .zip(wanted.inputs)
            .map(|(letter, length)| (letter.as_str(), Shape::numbers(*length)))
            .collect();
        let period = wanted.period.map_or(1.0, Nanos::as_secs_f64);
        let bench = Bench::new(registry, period, &shapes, &entry).map_err(|problem| {
            let first = problem.cause().lines().next().unwrap_or_default();
            let cause = first.split_once("error: ").map_or(first, |(_, cause)| cause);
            Refused::new(format!("the block `{}`: {cause}", wanted.name), fix)
        })?;
        let own = bench.names().filter(|name| name.starts_with(Self::NAME));
        let outputs: Vec<_> =
            own.filter_map(|name| bench.find(name)).take(wanted.outputs.len()).collect();
        if let Some((output, room)) =
            outputs.iter().zip(wanted.outputs).find(|(output, room)| output.len() > **room)
        {
            let cause = format!(
                "the block `{}` gives {} elements where the record holds {room}",
                wanted.name,
                output.len()
            );
            return Err(Refused::new(cause, "use an aSub record, and raise NOVA, NOVB and so on"));
        }
        Ok(Self {
            inputs: letters.iter().filter_map(|letter| bench.find(letter)).collect(),
            outputs,
            bench,
        })
    }
}

impl Routine for BlockRoutine {
    fn call(&mut self, _: Instant, inputs: &[Vec<f64>], outputs: &mut [Vec<f64>]) -> bool {
        let signals = self.bench.signals();
        for (input, values) in self.inputs.iter().zip(inputs) {
            for index in 0..input.len() {
                signals.set(input.element(index), values.get(index).copied().unwrap_or(f64::NAN));
            }
        }
        self.bench.step();
        for (output, values) in self.outputs.iter().zip(outputs) {
            values.clear();
            values.extend(self.bench.signals().numbers(output.as_input()));
        }
        self.bench.fault().is_none()
    }
}
