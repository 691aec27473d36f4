//! Whole loops, stepped by hand or in virtual time.

mod checking;
mod inheritance;
mod pacing;
mod recording;
mod safety;
mod states;
mod supervision;
mod threads;
mod tuning;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use tactum_control::file::{Loop, Origin};
use tactum_control::runtime::{Beat, Launch, Panel, Runner};
use tactum_control::{
    Block, BlockType, Cycle, Device, DevicePlan, DeviceType, Input, Mode, Opening, Port, Problem,
    Registry, Safe, Schema, Setup, Shape, Signals, Value,
};
use tactum_core::live::{Change, Live, Refused};

/// A device that counts as real, and shows what it was last given. NaN until it is opened.
#[derive(Clone)]
struct Valve(Input, Arc<AtomicU64>);

impl DevicePlan for Valve {
    fn open(&self, _: &Opening, safe: &Signals) -> Result<Box<dyn Device>, Problem> {
        self.1.store(safe.number(self.0).to_bits(), SeqCst);
        Ok(Box::new(self.clone()))
    }
}

impl Device for Valve {
    fn write(&mut self, _: &Cycle, signals: &Signals) {
        self.1.store(signals.number(self.0).to_bits(), SeqCst);
    }
}

/// Misbehaves as its input says: 1 raises a fault, 2 panics, 3 never lets the loop stop.
struct Trouble(Input);

impl Block for Trouble {
    type Tuning = ();

    fn step(&mut self, (): &(), cycle: &Cycle, signals: &mut Signals) {
        match signals.number(self.0) {
            1.0 => cycle.fault_with_code("it overheated", 17),
            2.0 => panic!("as asked"),
            3.0 if cycle.mode() == Mode::Stopping => cycle.delay_stop(),
            _ => {}
        }
    }
}

fn registry(shown: &Arc<AtomicU64>) -> Registry {
    let schema = |name| Schema::new(name, "For tests.").input(Port::new("input", "A signal."));
    let shown = Arc::clone(shown);
    let mut registry = Registry::basic();
    registry.add_device(DeviceType::new(schema("valve"), move |setup| {
        let wire = &setup.wires("input")[0];
        Ok(Valve(setup.drive("", wire, Shape::NUMBER, Safe::Value(0.0)), Arc::clone(&shown)))
    }));
    let trouble = BlockType::new(
        schema("trouble"),
        |_| Ok(()),
        |setup, ()| Ok(Trouble(setup.input("input"))),
    );
    let target = |setup: &mut Setup<'_>, (): &()| {
        let (actual, output) = (setup.input("input"), setup.output("", Shape::NUMBER));
        setup.safe(output, Safe::Follow(actual));
        Ok(Trouble(actual))
    };
    registry.add_block(trouble).add_block(BlockType::new(schema("target"), |_| Ok(()), target));
    registry
}

fn read_with(text: &str, valve: &Arc<AtomicU64>) -> Result<Loop, String> {
    read_among(text, &registry(valve))
}

fn read_among(text: &str, registry: &Registry) -> Result<Loop, String> {
    let origin = Origin { path: Path::new("loop.yaml").into(), text: text.into(), cycle: None };
    Loop::read(origin, registry).map_err(|found| found.to_string())
}

fn read(text: &str) -> Result<Loop, String> {
    read_with(text, &Arc::default())
}

struct Rig {
    panel: Panel,
    runners: Vec<Runner>,
    valve: Arc<AtomicU64>,
    number: u64,
}

impl Rig {
    fn new(text: &str, arm: bool) -> Self {
        let mut rig = Self::unstarted(text, arm);
        rig.runners = rig.panel.start(&Launch::default()).unwrap().runners;
        rig
    }

    fn unstarted(text: &str, arm: bool) -> Self {
        let valve = Arc::new(AtomicU64::new(f64::NAN.to_bits()));
        let plan = read_with(text, &valve).unwrap_or_else(|errors| panic!("{errors}"));
        Self { panel: Panel::new(plan, arm, false), runners: Vec::new(), valve, number: 0 }
    }

    fn step(&mut self, cycles: u64) {
        (0..cycles).for_each(|_| step(&mut self.runners, &mut self.number, 0));
    }

    fn valve(&self) -> f64 {
        f64::from_bits(self.valve.load(SeqCst))
    }

    fn get(&self, name: &str) -> Option<f64> {
        get(&self.panel, name)
    }

    /// Steps until the write has been answered, and once more. `each` sees every cycle.
    fn write_watching(
        &mut self,
        changes: &[(&str, &[f64])],
        mut each: impl FnMut(&Panel),
    ) -> Result<(), Refused> {
        let Self { panel, runners, number, .. } = self;
        let change = |(name, numbers): &(&str, &[f64])| Change {
            point: panel.find(name).unwrap(),
            values: numbers.iter().copied().map(Value::F64).collect(),
        };
        let changes: Vec<_> = changes.iter().map(change).collect();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| panel.write(&changes, "a test"));
            loop {
                let is_answered = writer.is_finished();
                assert_eq!(crate::allocations(|| step(runners, number, 0)), 0);
                each(panel);
                if is_answered {
                    return writer.join().unwrap();
                }
                std::thread::sleep(std::time::Duration::from_micros(300));
            }
        })
    }

    fn write(&mut self, name: &str, number: f64) -> Result<(), Refused> {
        self.write_watching(&[(name, &[number])], |_| {})
    }

    fn log(&self) -> String {
        self.panel.entries(0).into_iter().map(|entry| entry.text + "\n").collect()
    }
}

fn step(runners: &mut [Runner], number: &mut u64, overruns: u64) {
    for runner in runners {
        runner.cycle(Beat { number: *number, overruns, ..Beat::default() });
        runner.publish();
    }
    *number += 1;
}

fn get(panel: &Panel, name: &str) -> Option<f64> {
    let reading = panel.read(&[panel.find(name).unwrap()]).remove(0);
    reading.valid.then(|| reading.values[0].as_f64())
}
