//! The settings of one block or device.

mod read;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use read::number;
use tactum_config::Node;
use tactum_core::Nanos;
use tactum_core::signal::ScalarType;

use crate::schema::Kind;
use crate::{Parameter, Problem, Schema};

/// The settings of one block or device, checked against its [`Schema`].
///
/// # Panics
///
/// A method panics if the schema has no such key, or if an optional parameter has no value.
#[derive(Clone)]
pub struct Parameters {
    pub(crate) schema: Arc<Schema>,
    /// In the schema's order.
    pub(crate) settings: Vec<Option<Setting>>,
    pub(crate) period: Nanos,
    pub(crate) folder: Arc<Path>,
}

#[derive(Clone, Default)]
pub(crate) struct Setting {
    /// A flag is 0 or 1, a choice its position, and a matrix its rows one after the other.
    pub numbers: Vec<f64>,
    pub columns: usize,
    pub text: String,
    /// `None` for a default.
    pub node: Option<Node>,
}

impl Parameters {
    /// The cycle time of the block's thread, in seconds.
    pub fn period(&self) -> f64 {
        self.period.as_secs_f64()
    }

    /// Whether it has a value, from the file or as a default.
    pub fn has(&self, key: &str) -> bool {
        self.settings[self.position(key)].is_some()
    }

    /// A number, a time in seconds or a frequency in hertz.
    pub fn number(&self, key: &str) -> f64 {
        self.numbers(key)[0]
    }

    /// Like [`number`](Self::number), for one that may be left out.
    pub fn optional_number(&self, key: &str) -> Option<f64> {
        self.has(key).then(|| self.number(key))
    }

    /// A whole number.
    pub fn integer(&self, key: &str) -> i64 {
        self.number(key) as i64
    }

    /// `true` or `false`.
    pub fn flag(&self, key: &str) -> bool {
        self.number(key) != 0.0
    }

    /// The chosen word, spelt as in the schema.
    pub fn choice(&self, key: &str) -> &str {
        match &self.schema.parameters[self.position(key)].kind {
            Kind::Choice(words) => &words[self.number(key) as usize],
            _ => panic!("`{key}` of `{}` is not a choice", self.schema.name),
        }
    }

    /// The chosen type.
    pub fn scalar_type(&self, key: &str) -> ScalarType {
        ScalarType::ALL[self.number(key) as usize]
    }

    /// A list, which is never empty, or the rows of a matrix one after the other.
    pub fn numbers(&self, key: &str) -> &[f64] {
        &self.setting(key).numbers
    }

    /// Low and high.
    pub fn limits(&self, key: &str) -> (f64, f64) {
        (self.numbers(key)[0], self.numbers(key)[1])
    }

    /// The rows and the columns of a matrix.
    pub fn dimensions(&self, key: &str) -> (usize, usize) {
        let Setting { numbers, columns, .. } = self.setting(key);
        (numbers.len() / columns, *columns)
    }

    /// Text as it was written.
    pub fn text(&self, key: &str) -> &str {
        &self.setting(key).text
    }

    /// A file, found from the loop file's folder.
    pub fn path(&self, key: &str) -> PathBuf {
        self.folder.join(self.text(key))
    }

    /// What the file says, with positions.
    #[doc(hidden)]
    pub fn node(&self, key: &str) -> Option<&Node> {
        self.settings[self.position(key)].as_ref()?.node.as_ref()
    }

    /// Changes a tunable parameter that has a value.
    pub(crate) fn change(&mut self, position: usize, numbers: &[f64]) -> Result<(), Problem> {
        let parameter = &self.schema.parameters[position];
        let key = &parameter.key;
        let Some(setting) = self.settings[position].as_mut().filter(|_| parameter.tunable) else {
            let cause = format!("`{key}` cannot change while the loop runs");
            return Err(Problem::new(cause, "change it in the loop file"));
        };
        let wanted = setting.numbers.len();
        if numbers.len() != wanted {
            let cause = format!("`{key}` has {wanted} values, but {} were given", numbers.len());
            return Err(Problem::new(cause, format!("give {wanted}")));
        }
        parameter.admit(numbers)?;
        setting.numbers.copy_from_slice(numbers);
        Ok(())
    }

    fn position(&self, key: &str) -> usize {
        let found = self.schema.parameters.iter().position(|parameter| parameter.key == key);
        found.unwrap_or_else(|| panic!("the schema of `{}` lacks `{key}`", self.schema.name))
    }

    fn setting(&self, key: &str) -> &Setting {
        let setting = self.settings[self.position(key)].as_ref();
        setting.unwrap_or_else(|| panic!("`{key}` of `{}` was left out", self.schema.name))
    }
}

impl Parameter {
    /// Such as "above 0 s". `None` if any number will do.
    pub(crate) fn range_in_words(&self) -> Option<String> {
        let Self { low, high, .. } = self;
        let range = match (low.is_finite(), high.is_finite(), self.above) {
            (false, false, _) => return None,
            (false, true, _) => format!("at most {high}"),
            (true, false, true) => format!("above {low}"),
            (true, false, false) => format!("at least {low}"),
            (true, true, true) => format!("above {low} and at most {high}"),
            (true, true, false) => format!("from {low} to {high}"),
        };
        Some(format!("{range} {}", self.unit).trim_end().into())
    }

    fn admit(&self, numbers: &[f64]) -> Result<(), Problem> {
        let whole = matches!(self.kind, Kind::Integer | Kind::Flag | Kind::Choice(_));
        for &number in numbers {
            let outside = number < self.low || number > self.high;
            let wanted = if number.is_nan() || number.is_infinite() && self.kind != Kind::Limits {
                "a finite number".into()
            } else if outside || self.above && number == self.low {
                self.range_in_words().unwrap_or_default()
            } else if whole && number.fract() != 0.0 {
                "a whole number".into()
            } else {
                continue;
            };
            let cause = format!("`{}` must be {wanted}, but is {number}", self.key);
            return Err(Problem::new(cause, format!("give a value that is {wanted}")));
        }
        match numbers {
            _ if self.kind != Kind::Limits => Ok(()),
            [low, high] if low <= high && *low < f64::INFINITY && *high > f64::NEG_INFINITY => {
                Ok(())
            }
            _ => Err(Problem::new(
                format!("`{}` must be two numbers, the lower one first", self.key),
                "write `[low, high]`",
            )),
        }
    }
}
