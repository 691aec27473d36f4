//! Blocks and devices that users write in C, against `include/tactum.h`.

mod block;
mod device;

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use tactum_core::text;
use tactum_sys::plugin::{self, Function, Instance, LoadError, Signal, Type};

use crate::assembly::{COMMON_KEYS, DEVICE_KEYS};
use crate::{
    Cycle, Input, Output, Parameter, Parameters, Port, Problem, Registry, ScalarType, Schema,
    Setup, Shape, Signals,
};

// The header's flags.
const DEVICE: u32 = 1;
const SIMULATED: u32 = 2;
const NO_FEEDTHROUGH: u32 = 4;
const ONE_INSTANCE: u32 = 8;

/// In the header's order.
const TYPES: [ScalarType; 9] = {
    use ScalarType::*;
    [F64, F32, Bool, I8, U8, I16, U16, I32, U32]
};
const STATE_LIMIT: usize = 1 << 28;

/// Loads a shared object, which runs its code, and adds its types to the registry.
pub fn load(path: &Path, registry: &mut Registry) -> Result<(), Problem> {
    let shown = path.display();
    if !path.is_file() {
        let fix = "build it, or correct the path, which starts at the loop file's folder";
        return Err(Problem::new(format!("there is no file {shown}"), fix));
    }
    for kind in plugin::load(path).map_err(|error| explain(path, error))? {
        let name = text::excerpt(&kind.name);
        let taken = registry.blocks.contains_key(&name) || registry.devices.contains_key(&name);
        if let Some(flaw) = flaw(&kind).or(taken.then(|| "has the name of another type".into())) {
            let cause = format!("the type `{name}` in {shown} {flaw}");
            return Err(Problem::new(cause, "correct its `tactum_type`, and build it again"));
        }
        let foreign = Arc::new(Foreign { kind: Arc::new(kind), user: OnceLock::new() });
        match foreign.is(DEVICE) {
            true => registry.add_device(device::device_type(foreign)),
            false => registry.add_block(block::block_type(foreign)),
        };
    }
    Ok(())
}

fn explain(path: &Path, error: LoadError) -> Problem {
    let (cause, fix) = match error {
        LoadError::Unloadable(why) if why.contains("undefined symbol") => {
            (format!("cannot be loaded: {why}"), "link it with what defines that, such as `-lm`")
        }
        LoadError::Unloadable(why) => {
            (format!("cannot be loaded: {why}"), "build it for this machine, with `-shared -fPIC`")
        }
        LoadError::NoPlugin => {
            ("has no symbol `tactum_plugin`".into(), "end its source with `TACTUM_PLUGIN(types);`")
        }
        LoadError::Interface(version) => (
            format!("is made for interface {version}, but this tactum has {}", plugin::INTERFACE),
            "build it again, with the tactum.h of this version",
        ),
        LoadError::Malformed => (
            format!("has no types, or a list of more than {} entries", plugin::LIST_LIMIT),
            "end each list of signals and parameters with `{0}`",
        ),
    };
    Problem::new(format!("{} {cause}", path.display()), fix)
}

fn flaw(kind: &Type) -> Option<String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let taken = COMMON_KEYS.map(|(key, _)| key).into_iter().chain(DEVICE_KEYS);
    let mut keys: HashSet<_> = taken.chain(["options"]).collect();
    let mut outputs = HashSet::new();
    let is_device = kind.flags & DEVICE != 0;
    let inputs = kind.inputs().iter().map(|input| &input.name);
    let mut parameters = inputs.chain(kind.parameters().iter().map(|parameter| &parameter.name));
    let bad_key = parameters.find(|name| !is_name(name) || !keys.insert(name));
    let mut output_names = kind.outputs().iter().map(|output| &output.name);
    let bad_output =
        output_names.find(|name| !(name.is_empty() || is_name(name)) || !outputs.insert(*name));
    let mut signals = kind.inputs().iter().chain(kind.outputs());
    let unfit = |s: &&Signal| s.scalar_type as usize >= TYPES.len() || s.length > Shape::LEN_LIMIT;
    let mut bounded = kind.parameters().iter().filter(|p| p.minimum != 0.0 || p.maximum != 0.0);
    let outside =
        bounded.find(|p| p.minimum > p.maximum || p.preset < p.minimum || p.preset > p.maximum);
    Some(if !is_name(&kind.name) {
        "needs a name of letters, digits, `_` and `-`".into()
    } else if let Some(name) = bad_key.or(bad_output) {
        format!("cannot use the name `{}`, or uses it twice", text::excerpt(name))
    } else if let Some(signal) = signals.find(unfit) {
        format!(
            "gives `{}` an unknown type or more than {} elements",
            signal.name,
            Shape::LEN_LIMIT
        )
    } else if let Some(parameter) = outside {
        format!("presets `{}` outside its range", parameter.name)
    } else if kind.state_size() > STATE_LIMIT {
        format!("asks for more than {} MiB of state", STATE_LIMIT >> 20)
    } else if is_device && !kind.inputs().is_empty() && !kind.has(Function::Write) {
        "has inputs, but no function `write`".into()
    } else if is_device && !kind.outputs().is_empty() && !kind.has(Function::Read) {
        "has outputs, but no function `read`".into()
    } else if !is_device && !kind.has(Function::Step) {
        "has no function `step`, nor the flag TACTUM_DEVICE".into()
    } else {
        return None;
    })
}

/// A type from a shared object, which has been checked.
struct Foreign {
    kind: Arc<Type>,
    /// The first block or device of this type.
    user: OnceLock<String>,
}

fn shape(signal: &Signal) -> Shape {
    Shape { scalar_type: TYPES[signal.scalar_type as usize], len: signal.length }
}

impl Foreign {
    fn is(&self, flag: u32) -> bool {
        self.kind.flags & flag != 0
    }

    fn schema(&self) -> Schema {
        let kind = &self.kind;
        let mut schema = Schema::new(kind.name.clone(), kind.summary.clone())
            .parameter(Parameter::text("options", "Text for the library.").default(""));
        for input in kind.inputs() {
            schema = schema.input(Port::new(input.name.clone(), "").arrays());
        }
        for output in kind.outputs() {
            schema = schema.output(output.name.clone(), "");
        }
        for declared in kind.parameters() {
            let mut parameter =
                Parameter::number(declared.name.clone(), "").unit(declared.unit.clone()).tunable();
            if declared.minimum != 0.0 || declared.maximum != 0.0 {
                parameter = parameter.range(declared.minimum, declared.maximum);
            }
            if declared.preset.is_finite() {
                parameter = parameter.default(declared.preset);
            }
            schema = schema.parameter(parameter);
        }
        schema
    }

    /// One that is not open yet.
    fn instance(&self, parameters: &Parameters) -> Instance {
        let mut instance =
            Instance::new(self.kind.clone(), parameters.text("options"), parameters.period());
        for (value, declared) in instance.parameters().iter_mut().zip(self.kind.parameters()) {
            *value = parameters.number(&declared.name);
        }
        instance
    }

    /// The values of the parameters, if the library accepts them.
    fn check(&self, parameters: &Parameters) -> Result<Box<[f64]>, Problem> {
        let mut spare = self.instance(parameters);
        spare.check().map_err(|why| Problem::new(why, "change the parameters"))?;
        Ok(spare.parameters().into())
    }

    fn declare_outputs(&self, setup: &mut Setup<'_>) -> Result<Box<[Output]>, Problem> {
        let first = self.user.get_or_init(|| setup.name().into());
        if self.is(ONE_INSTANCE) && first != setup.name() {
            let cause =
                format!("there can be only one `{}`, and that is `{first}`", self.kind.name);
            return Err(Problem::new(cause, "build it a second time, under another name"));
        }
        Ok(self
            .kind
            .outputs()
            .iter()
            .map(|output| setup.output(&output.name, shape(output)))
            .collect())
    }
}

fn open(instance: &mut Instance) -> Result<(), Problem> {
    let refusal = |why| Problem::new(format!("it cannot be opened: {why}"), "check its `options`");
    instance.open().map_err(refusal)
}

/// Copies signals into one of the library's arrays, and says whether all are valid.
fn fetch(from: impl IntoIterator<Item = Input>, signals: &Signals, values: &mut [f64]) -> bool {
    let numbers = from.into_iter().flat_map(|input| signals.numbers(input));
    values.iter_mut().zip(numbers).for_each(|(value, number)| *value = *number);
    !values.iter().any(|value| value.is_nan())
}

/// Without values, the outputs become invalid.
fn deliver(values: Option<&mut [f64]>, outputs: &[Output], signals: &mut Signals) {
    let mut values = values.into_iter().flatten();
    for output in outputs {
        for index in 0..output.len() {
            signals.set(output.element(index), values.next().map_or(f64::NAN, |value| *value));
        }
    }
}

/// Whether it succeeded. If not, the loop has a fault.
fn run(instance: &mut Instance, function: Function, cycle: &Cycle) -> bool {
    (instance.call.time, instance.call.armed) = (cycle.time(), cycle.is_armed().into());
    let code = instance.run(function);
    if code != 0 {
        cycle.fault_with_code("its library reports a failure", code.into());
    }
    code == 0
}
