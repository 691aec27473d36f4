//! The declaration of a type of block or device.

use std::borrow::Cow;

use tactum_core::signal::ScalarType;

type Text = Cow<'static, str>;

/// What a type of block or device takes and gives. Loop files are checked against it, and the
/// JSON Schema and the reference page are made from it.
///
/// The loop itself reads the keys `type`, `thread`, `unit`, `description`, `display`, `warning`
/// and `alarm`, and of a device also `safe`.
#[derive(Clone, Debug)]
pub struct Schema {
    pub(crate) name: Text,
    pub(crate) summary: Text,
    pub(crate) details: Text,
    pub(crate) example: Text,
    pub(crate) inputs: Vec<Port>,
    pub(crate) outputs: Vec<(Text, Text)>,
    pub(crate) parameters: Vec<Parameter>,
}

impl Schema {
    /// `summary` is one sentence.
    pub fn new(name: impl Into<Text>, summary: impl Into<Text>) -> Self {
        let (name, summary) = (name.into(), summary.into());
        let (details, example, inputs, outputs, parameters) = Default::default();
        Self { name, summary, details, example, inputs, outputs, parameters }
    }

    /// More text for the reference page, in Markdown.
    #[must_use]
    pub fn details(self, details: impl Into<Text>) -> Self {
        Self { details: details.into(), ..self }
    }

    /// Lines that can stand under `blocks:` or `devices:` and need nothing else.
    #[must_use]
    pub fn example(self, example: impl Into<Text>) -> Self {
        Self { example: example.into(), ..self }
    }

    /// Adds a key that names a signal to read.
    #[must_use]
    pub fn input(mut self, input: Port) -> Self {
        self.inputs.push(input);
        self
    }

    /// Documents an output. The signal is called `block.name`, or just `block` if `name` is empty.
    #[must_use]
    pub fn output(mut self, name: impl Into<Text>, doc: impl Into<Text>) -> Self {
        self.outputs.push((name.into(), doc.into()));
        self
    }

    /// Adds a key that holds a setting.
    #[must_use]
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    /// What loop files write after `type:`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The keys of the inputs, and whether each must be given.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, bool)> {
        self.inputs.iter().map(|port| (&*port.key, !port.optional))
    }

    /// The names of the outputs.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().map(|(name, _)| &**name)
    }
}

/// A key that names a signal: `motor`, `pid.error`, `adc.2` for an element, a number, or a list of
/// those that makes an array.
#[derive(Clone, Debug)]
pub struct Port {
    pub(crate) key: Text,
    pub(crate) doc: Text,
    pub(crate) arity: Arity,
    pub(crate) accepts: Accepts,
    pub(crate) arrays: bool,
    pub(crate) optional: bool,
    pub(crate) late: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arity {
    One,
    List,
    Named,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accepts {
    Any,
    Integer,
    Flag,
}

impl Port {
    /// One scalar of any type, which must be given.
    pub fn new(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        let (key, doc, arity, accepts) = (key.into(), doc.into(), Arity::One, Accepts::Any);
        Self { key, doc, arity, accepts, arrays: false, optional: false, late: false }
    }

    /// Takes arrays too.
    #[must_use]
    pub fn arrays(self) -> Self {
        Self { arrays: true, ..self }
    }

    /// Takes a list of separate signals, for [`Setup::inputs`](crate::Setup::inputs).
    #[must_use]
    pub fn list(self) -> Self {
        Self { arity: Arity::List, ..self }
    }

    /// Takes `name: signal` pairs, for [`Setup::wires`](crate::Setup::wires).
    #[must_use]
    pub fn named(self) -> Self {
        Self { arity: Arity::Named, ..self }
    }

    /// Takes only `bool`.
    #[must_use]
    pub fn flag(self) -> Self {
        Self { accepts: Accepts::Flag, ..self }
    }

    /// Takes only integers and `bool`.
    #[must_use]
    pub fn integer(self) -> Self {
        Self { accepts: Accepts::Integer, ..self }
    }

    /// May be left out.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// Is read only in [`Block::update`](crate::Block::update), so it may close a loop.
    #[must_use]
    pub fn late(self) -> Self {
        Self { late: true, ..self }
    }
}

/// A key that holds a setting. It must be given unless it has a default or is optional.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) key: Text,
    pub(crate) doc: Text,
    pub(crate) kind: Kind,
    pub(crate) unit: Text,
    pub(crate) low: f64,
    pub(crate) high: f64,
    /// Whether `low` itself is out of range.
    pub(crate) above: bool,
    pub(crate) default: Option<DefaultValue>,
    pub(crate) optional: bool,
    pub(crate) tunable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Number,
    Integer,
    Flag,
    Choice(Vec<Text>),
    Numbers,
    Limits,
    Matrix,
    Text,
    Path,
    Tree,
}

/// A parameter's default: made from a number, a `bool`, an array of numbers or a word.
#[derive(Clone, Debug, PartialEq)]
pub struct DefaultValue {
    pub(crate) numbers: Vec<f64>,
    pub(crate) word: Option<String>,
}

impl From<Vec<f64>> for DefaultValue {
    fn from(numbers: Vec<f64>) -> Self {
        Self { numbers, word: None }
    }
}

impl<const N: usize> From<[f64; N]> for DefaultValue {
    fn from(numbers: [f64; N]) -> Self {
        numbers.to_vec().into()
    }
}

impl From<f64> for DefaultValue {
    fn from(number: f64) -> Self {
        [number].into()
    }
}

impl From<i32> for DefaultValue {
    fn from(number: i32) -> Self {
        f64::from(number).into()
    }
}

impl From<bool> for DefaultValue {
    fn from(flag: bool) -> Self {
        f64::from(flag).into()
    }
}

impl From<&str> for DefaultValue {
    fn from(word: &str) -> Self {
        Self { numbers: Vec::new(), word: Some(word.into()) }
    }
}

impl Parameter {
    fn new(key: Text, doc: Text, kind: Kind) -> Self {
        let (unit, low, high) = (Text::default(), f64::NEG_INFINITY, f64::INFINITY);
        let (above, default, optional, tunable) = Default::default();
        Self { key, doc, kind, unit, low, high, above, default, optional, tunable }
    }

    /// A finite number.
    pub fn number(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Number)
    }

    /// Seconds, not negative. Files may write `0.05` or `50ms`.
    pub fn time(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::number(key, doc).unit("s").range(0.0, f64::INFINITY)
    }

    /// Hertz, not negative. Files may write `2000` or `2kHz`.
    pub fn frequency(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::number(key, doc).unit("Hz").range(0.0, f64::INFINITY)
    }

    /// A whole number from `low` to `high`.
    pub fn integer(key: impl Into<Text>, doc: impl Into<Text>, low: i64, high: i64) -> Self {
        Self::new(key.into(), doc.into(), Kind::Integer).range(low as f64, high as f64)
    }

    /// `true` or `false`.
    pub fn flag(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Flag).range(0.0, 1.0)
    }

    /// One of some words.
    pub fn choice(key: impl Into<Text>, doc: impl Into<Text>, words: &[&'static str]) -> Self {
        let kind = Kind::Choice(words.iter().map(|word| Text::from(*word)).collect());
        Self::new(key.into(), doc.into(), kind).range(0.0, words.len() as f64 - 1.0)
    }

    /// The name of a type, such as `i16`.
    pub fn scalar_type(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::choice(key, doc, &ScalarType::ALL.map(ScalarType::name))
    }

    /// One number, or a list of them.
    pub fn numbers(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Numbers)
    }

    /// `[low, high]`, in that order. Either may be infinite.
    pub fn limits(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Limits)
    }

    /// A list of rows of equal length. A plain list is one row.
    pub fn matrix(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Matrix)
    }

    /// Any text.
    pub fn text(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Text)
    }

    /// A file, relative to the loop file.
    pub fn path(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Path)
    }

    /// Any YAML, for [`Parameters::node`](crate::Parameters::node).
    #[doc(hidden)]
    pub fn tree(key: impl Into<Text>, doc: impl Into<Text>) -> Self {
        Self::new(key.into(), doc.into(), Kind::Tree)
    }

    /// With `s` or `Hz`, files may write the unit and its multiples.
    #[must_use]
    pub fn unit(self, unit: impl Into<Text>) -> Self {
        Self { unit: unit.into(), ..self }
    }

    /// What each number may be, both ends included.
    #[must_use]
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { low, high, above: false, ..self }
    }

    /// Each number must be above zero.
    #[must_use]
    pub fn positive(self) -> Self {
        Self { low: 0.0, above: true, ..self }
    }

    /// What it is when left out.
    #[must_use]
    pub fn default(self, value: impl Into<DefaultValue>) -> Self {
        Self { default: Some(value.into()), ..self }
    }

    /// May be left out, and then has no value.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// May be changed while the loop runs. This has no effect on text, or on a device's parameter.
    #[must_use]
    pub fn tunable(self) -> Self {
        Self { tunable: !matches!(self.kind, Kind::Text | Kind::Path | Kind::Tree), ..self }
    }
}
