//! What a block or device is built with.

use tactum_config::{Diagnostic, Place};
use tactum_core::signal::ScalarType;

use crate::assembly::{Driven, Layout, Links, Part, Read, Source};
use crate::gate::Gate;
use crate::{Input, Output, Parameters, Problem, Safe, Shape};

/// Gives a block or device its inputs and outputs.
///
/// A method that finds a clash notes the error and returns a stand-in, so that the user sees all
/// errors at once. Nothing that was built with a stand-in ever runs.
pub struct Setup<'a> {
    pub(crate) part: &'a Part,
    pub(crate) index: usize,
    pub(crate) parameters: &'a Parameters,
    pub(crate) layout: &'a mut Layout,
    pub(crate) links: &'a mut Links,
    pub(crate) wires: Vec<Wire>,
    /// Errors that may be no more than the echo of an error elsewhere.
    pub(crate) clashes: Vec<Diagnostic>,
}

/// One signal that the file gives for an input.
#[derive(Clone, Debug)]
pub struct Wire {
    pub(crate) port: usize,
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) input: Input,
    /// The whole signal that it reads, unless it is a number or a list.
    pub(crate) signal: Option<usize>,
    /// All that it reads.
    pub(crate) sources: Vec<usize>,
    /// Whether it reads only constants.
    pub(crate) literal: bool,
    /// The constants that it reads.
    pub(crate) constants: Vec<f64>,
    pub(crate) safe: Option<Safe>,
    pub(crate) scale: Option<f64>,
}

impl Wire {
    /// The name before the colon, for a [named](crate::Port::named) input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The signal itself.
    pub fn input(&self) -> Input {
        self.input
    }

    /// A problem that points at this wire.
    pub fn problem(&self, cause: impl Into<String>, fix: impl Into<String>) -> Problem {
        self.place.error(cause, fix).into()
    }
}

impl<'a> Setup<'a> {
    /// The name that the file gives to this block or device.
    pub fn name(&self) -> &'a str {
        &self.part.name
    }

    /// Its settings.
    pub fn parameters(&self) -> &'a Parameters {
        self.parameters
    }

    /// The signal given for an input that is not optional. Panics if the schema has no such input.
    pub fn input(&self, key: &str) -> Input {
        self.optional_input(key).unwrap_or_else(|| panic!("the input `{key}` was left out"))
    }

    /// The signal given for an input, if there is one.
    pub fn optional_input(&self, key: &str) -> Option<Input> {
        self.wires_of(key).next().map(Wire::input)
    }

    /// Like [`input`](Self::input), for one that must have exactly `len` elements.
    pub fn input_of_len(&mut self, key: &str, len: usize) -> Input {
        let input = self.input(key);
        if input.len() == len {
            return input;
        }
        let cause = format!("`{key}` must have {len} elements, but is {}", input.shape());
        self.clash(Problem::new(cause, "give a signal of that size, or a list").at(key));
        self.layout.allocate(Shape::numbers(len))
    }

    /// The signals given for a [list](crate::Port::list).
    pub fn inputs(&self, key: &str) -> Vec<Input> {
        self.wires_of(key).map(Wire::input).collect()
    }

    /// The signals given for an input, with what a device needs to [drive](Self::drive) them.
    pub fn wires(&self, key: &str) -> Vec<Wire> {
        self.wires_of(key).cloned().collect()
    }

    /// A signal that the text parameter `key` names, `offset` bytes into its value.
    pub fn signal(&mut self, name: &str, key: &str, offset: usize) -> Input {
        let place = self.part.place_of(Some(key), Some(offset..offset + name.len()));
        let Source { input, signal } = self.layout.resolve(name, &place, self.links);
        let read = signal.map(|signal| Read { key: name.into(), signal, late: false, place });
        self.links.reads.extend(read);
        input
    }

    /// The size that inputs and lists of these sizes have together, where a scalar stands for every
    /// element. Each size comes with its key, for the message if they clash.
    pub fn common_len<'k>(&mut self, sizes: impl IntoIterator<Item = (&'k str, usize)>) -> usize {
        let mut arrays = sizes.into_iter().filter(|(_, len)| *len != 1);
        let Some((first, len)) = arrays.next() else { return 1 };
        if let Some((key, other)) = arrays.find(|(_, other)| *other != len) {
            let cause = match key == first {
                true => format!("`{key}` mixes arrays of {len} and of {other} elements"),
                false => format!("`{key}` has {other} elements, but `{first}` has {len}"),
            };
            self.clash(Problem::new(cause, "give them the same size, or a scalar").at(key));
        }
        len
    }

    /// Declares a signal that the block writes or the device supplies. It is called `block.name`,
    /// or just `block` if `name` is empty, and starts invalid.
    pub fn output(&mut self, name: &str, shape: Shape) -> Output {
        let signal = self.layout.declare(self.part, self.index, name, shape);
        self.links.outputs.push(signal);
        Output(self.layout.signals[signal].slot)
    }

    /// States an output's unit, unless the file does.
    pub fn unit(&mut self, output: Output, unit: &str) {
        if let Some(signal) = self.signal_of(output) {
            self.layout.signals[signal].unit = unit.into();
        }
    }

    /// States the safe value of whatever this output drives directly, unless the file does. A file may
    /// not put a number in place of [`Safe::Follow`], and must state one for what is driven through
    /// further blocks.
    pub fn safe(&mut self, output: Output, safe: Safe) {
        if let Some(signal) = self.signal_of(output) {
            self.layout.signals[signal].safe = Some(safe);
        }
    }

    /// Makes every input [late](crate::Port::late).
    pub fn no_feedthrough(&mut self) {
        self.links.no_feedthrough = true;
    }

    /// For a device: declares an output to the plant, and returns where [`write`] reads it. The
    /// loop puts the wire's signal there, or the safe value when that is due. The safe value is the
    /// file's, else the one stated by the block that feeds the wire, else `usual`. What goes out is
    /// also a signal, called like an [`output`](Self::output).
    ///
    /// [`write`]: crate::Device::write
    pub fn drive(&mut self, name: &str, wire: &Wire, shape: Shape, usual: Safe) -> Input {
        let from = wire.input.shape();
        let is_whole = |scalar_type: ScalarType| scalar_type.integer_range().is_some();
        let converts = wire.literal || wire.scale.is_some();
        if from.len != shape.len && !(wire.literal && from.len == 1) {
            let cause = format!("this output is {shape}, but the signal is {from}");
            let fix = "pick an element as in `adc.0`, or make an array as in `[a, b]`";
            self.clash(wire.problem(cause, fix));
        } else if is_whole(shape.scalar_type) && !is_whole(from.scalar_type) && !converts {
            let cause = format!("this output is {shape}, but the signal is {from}");
            let fix = "to round and saturate it, write `{ from: SIGNAL, scale: 1 }`";
            self.clash(wire.problem(cause, fix));
        }
        let given = wire.safe.clone().or_else(|| self.part.safe.clone());
        let (place, sources) = (wire.place.clone(), wire.sources.clone());
        self.links.driven.push(Driven { place, sources, has_own_safe: wire.safe.is_some() });
        let safe = given.unwrap_or(usual);
        let to = self.output(name, shape);
        let to_signal = self.links.outputs[self.links.outputs.len() - 1];
        let Wire { input: from, signal: from_signal, scale, .. } = *wire;
        self.links.gates.push(Gate { from, from_signal, to, to_signal, scale, safe });
        to.as_input()
    }

    /// For a device that has no usual safe value: whether the file or the feeding block states one.
    pub fn has_safe(&self, wire: &Wire) -> bool {
        let stated = wire.signal.is_some_and(|signal| self.layout.signals[signal].safe.is_some());
        stated || wire.safe.is_some() || self.part.safe.is_some()
    }

    /// For a device that cannot leave an output as it is: whether the file says `safe: hold`.
    pub fn holds(&self, wire: &Wire) -> bool {
        wire.safe.as_ref().or(self.part.safe.as_ref()) == Some(&Safe::Hold)
    }

    /// For a device: it touches nothing real, so it needs no `--arm` and runs under `--simulate`.
    pub fn simulated(&mut self) {
        self.links.simulated = true;
    }

    /// For a device: it implements [`wake`](crate::Device::wake), so `paced_by` may name it.
    pub fn can_pace(&mut self) {
        self.links.can_pace = true;
    }

    /// For a device that works only while `paced_by` names it.
    pub fn must_pace(&mut self) {
        (self.links.can_pace, self.links.must_pace) = (true, true);
    }

    /// Tells the user of something that is allowed, but may not be what was meant.
    pub fn warn(&mut self, problem: Problem) {
        let Diagnostic { place, cause, fix, .. } = self.part.diagnose(problem);
        self.clashes.push(place.warning(cause, fix));
    }

    /// Notes an error and goes on, so that further ones are found too.
    pub fn clash(&mut self, problem: Problem) {
        self.clashes.push(self.part.diagnose(problem));
    }

    fn wires_of(&self, key: &str) -> impl Iterator<Item = &Wire> {
        let schema = &self.parameters.schema;
        let port = schema.inputs.iter().position(|port| port.key == key);
        let port = port.unwrap_or_else(|| panic!("the schema of `{}` lacks `{key}`", schema.name));
        self.wires.iter().filter(move |wire| wire.port == port)
    }

    fn signal_of(&self, output: Output) -> Option<usize> {
        let mut outputs = self.links.outputs.iter().copied();
        outputs.rfind(|&signal| self.layout.signals[signal].slot == output.0)
    }
}
