//! Blocks and devices without a loop around them.

use std::path::Path;

use tactum_config::{Diagnostics, Source};
use tactum_core::Nanos;

use crate::assembly::{Assembly, Built, Part, Section, Surroundings, Type, gather};
use crate::{Cycle, Device, Input, Mode, Opening, Output, Problem, Registry, Shape, Signals};

/// Some blocks and devices that the caller feeds and steps, as a test does.
///
/// ```
/// # use tactum_control::{Bench, Registry, Shape};
/// # let registry = Registry::basic();
/// let blocks = "twice: { type: gain, input: x, gain: 2 }";
/// let mut bench = Bench::new(&registry, 0.001, &[("x", Shape::NUMBER)], blocks)?;
/// bench.set("x", 21.0);
/// bench.step();
/// assert_eq!(bench.get("twice"), Some(42.0));
/// # Ok::<(), tactum_control::Problem>(())
/// ```
///
/// # Panics
///
/// A method panics if it is given the name of a signal or parameter that does not exist.
pub struct Bench {
    assembly: Assembly,
    order: Vec<usize>,
    devices: Vec<(usize, Box<dyn Device>)>,
    signals: Signals,
    cycle: Cycle,
    resets: bool,
    fault: Option<&'static str>,
}

impl Bench {
    /// `entries` is what would stand under `blocks:` and `devices:`, and may read the signals in
    /// `inputs`. `period` is in seconds. Devices are opened, real ones too. The problem's cause is
    /// what `tactum check` would print.
    pub fn new(
        registry: &Registry,
        period: f64,
        inputs: &[(&str, Shape)],
        entries: &str,
    ) -> Result<Self, Problem> {
        let refuse = |found: &Diagnostics| Problem::new(found.to_string(), "correct the entries");
        let root = Source::new("bench", entries).yaml().map_err(|error| refuse(&error.into()))?;
        let period = Nanos::from_secs(1).scaled(period);
        let around = Surroundings { registry, folder: &Path::new("").into(), thread: 0, period };
        let mut found = Diagnostics::default();
        let read = |entry: &tactum_config::Entry| {
            let kind = crate::assembly::lookup(&entry.node, "type").and_then(|n| n.text().ok());
            let is_device = kind.is_some_and(|kind| registry.devices.contains_key(kind));
            let section = if is_device { Section::Devices } else { Section::Blocks };
            Part::read(entry, section, &around, &mut found)
        };
        let mut repeated = Diagnostics::default();
        let parts = root.entries(&mut repeated).into_iter().map(read).collect();
        found.extend(repeated);
        let assembly = Assembly::new(parts, inputs, &mut found);
        let order = assembly.order(&mut found);
        if found.has_errors() {
            return Err(refuse(&found));
        }
        let mut signals = assembly.layout.initial_signals();
        assembly.links.iter().flat_map(|links| &links.gates).for_each(|g| g.close(&mut signals));
        let opening = Opening { period, paces: false, virtual_time: false };
        let mut devices = Vec::new();
        for (part, built) in assembly.built.iter().enumerate() {
            if let Built::Device(plan) = built {
                devices.push((part, plan.open(&opening, &signals)?));
            }
        }
        let cycle = Cycle::new(period, Mode::Armed);
        Ok(Self { assembly, order, devices, signals, cycle, resets: true, fault: None })
    }

    /// Runs one cycle, without allocating.
    pub fn step(&mut self) {
        let Self { assembly, signals, cycle, .. } = self;
        cycle.lingers.set(false);
        self.devices.iter_mut().for_each(|(_, device)| device.read(cycle, signals));
        for &part in &self.order {
            if let Built::Block(block) = &mut assembly.built[part] {
                if self.resets {
                    block.reset(cycle, signals);
                }
                block.step(cycle, signals);
            }
        }
        for (part, device) in &mut self.devices {
            gather(&assembly.links[*part].gathers, signals);
            for gate in &assembly.links[*part].gates {
                if !(cycle.is_armed() && gate.pass(signals)) {
                    gate.close(signals);
                }
            }
            device.write(cycle, signals);
        }
        for &part in &self.order {
            if let (true, Built::Block(block)) =
                (assembly.links[part].has_update, &mut assembly.built[part])
            {
                block.update(cycle, signals);
            }
        }
        self.fault = cycle.fault.take().map(|(reason, _)| reason);
        (cycle.number, cycle.acknowledged, self.resets) = (cycle.number + 1, false, false);
    }

    /// Where a signal lies, for use with [`signals`](Self::signals).
    pub fn find(&self, name: &str) -> Option<Output> {
        self.assembly.layout.find(name).map(|source| Output(source.input))
    }

    /// The names of all signals.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.assembly.layout.signals.iter().map(|signal| signal.name.as_str())
    }

    /// The values of all signals.
    pub fn signals(&mut self) -> &mut Signals {
        &mut self.signals
    }

    /// Sets an input, or an output to [`reset`](Self::reset) from. NaN makes it invalid.
    pub fn set(&mut self, name: &str, number: f64) {
        self.set_all(name, &[number]);
    }

    /// Sets the elements of an array.
    pub fn set_all(&mut self, name: &str, numbers: &[f64]) {
        let output = Output(self.slot(name));
        for (index, number) in numbers.iter().enumerate() {
            self.signals.set(output.element(index), *number);
        }
    }

    /// `None` while the signal is invalid.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.signals.get(self.slot(name))
    }

    /// The elements of an array, with NaN for those that are invalid.
    pub fn get_all(&self, name: &str) -> &[f64] {
        self.signals.numbers(self.slot(name))
    }

    /// Changes a parameter such as `pid.kp`, as a write to a running loop does.
    pub fn tune(&mut self, name: &str, numbers: &[f64]) -> Result<(), Problem> {
        let Assembly { parts, layout, built, .. } = &mut self.assembly;
        let found = name.split_once('.').and_then(|(block, key)| {
            let index = layout.part_named(block)?;
            let Part { kind: Some(Type::Block(kind)), parameters: Some(now), .. } =
                &mut parts[index]
            else {
                return None;
            };
            let position = kind.schema.parameters.iter().position(|p| p.key == key)?;
            Some((index, kind, now, position))
        });
        let (index, kind, now, position) = found.unwrap_or_else(|| panic!("no parameter `{name}`"));
        let mut changed = now.clone();
        changed.change(position, numbers)?;
        let mut tuning = (kind.prepare)(&changed)?;
        if let Built::Block(block) = &mut built[index] {
            block.swap_tuning(&mut tuning);
        }
        *now = changed;
        Ok(())
    }

    /// Makes the next step [reset](crate::Block::reset) every block, as the first one does.
    pub fn reset(&mut self) {
        self.resets = true;
    }

    /// It starts as [`Mode::Armed`], and changes only through this.
    pub fn set_mode(&mut self, mode: Mode) {
        self.cycle.mode = mode;
    }

    /// Makes [`Cycle::acknowledged`] true in the next step.
    pub fn acknowledge(&mut self) {
        self.cycle.acknowledged = true;
    }

    /// The reason of a fault that the last step raised.
    pub fn fault(&self) -> Option<&'static str> {
        self.fault
    }

    /// Whether the last step called [`Cycle::delay_stop`].
    pub fn delays_stop(&self) -> bool {
        self.cycle.lingers.get()
    }

    fn slot(&self, name: &str) -> Input {
        self.find(name).unwrap_or_else(|| panic!("no signal `{name}`")).as_input()
    }
}
