//! From YAML to a parameter's value.

use tactum_config::{Diagnostic, Node, Value};

use super::Setting;
use crate::schema::Kind;
use crate::{Parameter, Shape};

/// Each unit with its power of ten, or else its factor.
const SECONDS: &[(&str, i32, f64)] = &[
    ("ns", -9, 1.0),
    ("us", -6, 1.0),
    ("\u{b5}s", -6, 1.0),
    ("\u{3bc}s", -6, 1.0),
    ("ms", -3, 1.0),
    ("s", 0, 1.0),
    ("min", 0, 60.0),
    ("h", 0, 3600.0),
];
/// `mHz` and `MHz` differ only in case, so neither is taken.
const HERTZ: &[(&str, i32, f64)] = &[("khz", 3, 1.0), ("hz", 0, 1.0)];

/// A number as YAML writes it, or hexadecimal. With the unit `s` or `Hz`, also a multiple of that.
pub fn number(text: &str, unit: &str) -> Option<f64> {
    let text = text.trim();
    if let Some(number) = text.parse::<f64>().ok().filter(|number| !number.is_nan()) {
        return Some(number);
    }
    let text = text.to_lowercase();
    match text.as_str() {
        ".inf" | "+.inf" => return Some(f64::INFINITY),
        "-.inf" => return Some(f64::NEG_INFINITY),
        _ => {}
    }
    if let Some(digits) = text.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(|number| number as f64);
    }
    let units = match unit {
        "s" => SECONDS,
        "Hz" => HERTZ,
        _ => &[],
    };
    units.iter().find_map(|(name, power, factor)| {
        let digits = text.strip_suffix(name)?.trim_end();
        // Scaled as text, so that `50ms` and `0.05` are the same number to the last bit.
        let scaled = format!("{digits}e{power}").parse::<f64>();
        let number = scaled.or_else(|_| digits.parse::<f64>().map(|n| n * 10_f64.powi(*power)));
        number.ok().filter(|number| number.is_finite()).map(|number| number * factor)
    })
}

impl Parameter {
    pub(crate) fn default_setting(&self) -> Option<Setting> {
        let default = self.default.as_ref()?;
        let text = default.word.clone().unwrap_or_default();
        let numbers = match &self.kind {
            Kind::Choice(words) => vec![words.iter().position(|word| *word == text)? as f64],
            _ => default.numbers.clone(),
        };
        Some(Setting { columns: numbers.len().max(1), numbers, text, node: None })
    }

    pub(crate) fn read(&self, node: &Node) -> Result<Setting, Diagnostic> {
        let mut setting = Setting { node: Some(node.clone()), ..Setting::default() };
        setting.numbers = match &self.kind {
            Kind::Number | Kind::Integer => vec![self.read_number(node)?],
            Kind::Flag => vec![node.boolean()?.into()],
            Kind::Choice(words) => {
                let choices: Vec<_> = words.iter().map(|word| &**word).zip(0_u32..).collect();
                vec![node.choice(&choices)?.into()]
            }
            Kind::Numbers | Kind::Limits => self.read_list(node)?,
            Kind::Matrix => self.read_matrix(node, &mut setting.columns)?,
            Kind::Text | Kind::Path => return Ok(Setting { text: node.text()?.into(), ..setting }),
            Kind::Tree => return Ok(setting),
        };
        if setting.numbers.len() > Shape::LEN_LIMIT {
            let cause = format!("`{}` has more than {} numbers", self.key, Shape::LEN_LIMIT);
            return Err(node.place.error(cause, "give fewer"));
        }
        if setting.columns == 0 {
            setting.columns = setting.numbers.len();
        }
        let admitted = self.admit(&setting.numbers);
        admitted.map_err(|problem| node.place.error(problem.cause(), problem.fix()))?;
        Ok(setting)
    }

    fn read_number(&self, node: &Node) -> Result<f64, Diagnostic> {
        let text = node.text()?;
        number(text, &self.unit).ok_or_else(|| match &*self.unit {
            _ if number(&text.replace(',', "."), &self.unit).is_some() => {
                node.mismatch("a number", "write the decimal mark as a point")
            }
            "s" => node.mismatch("a time", "write seconds, or a unit as in `50ms`"),
            "Hz" => node.mismatch("a frequency", "write hertz, or a unit as in `2kHz`"),
            _ => node.mismatch("a number", "write one such as `2.5` or `1e-3`, without a unit"),
        })
    }

    fn read_list(&self, node: &Node) -> Result<Vec<f64>, Diagnostic> {
        if node.items().is_empty() {
            return Err(node.mismatch("at least one number", "write a list such as `[1, 0.5]`"));
        }
        node.items().iter().map(|item| self.read_number(item)).collect()
    }

    fn read_matrix(&self, node: &Node, columns: &mut usize) -> Result<Vec<f64>, Diagnostic> {
        let Some(first @ Node { value: Value::List(_), .. }) = node.items().first() else {
            return self.read_list(node);
        };
        *columns = first.items().len();
        let mut numbers = Vec::new();
        for (row, count) in node.items().iter().zip(1..) {
            let (key, len) = (&self.key, row.items().len());
            if len != *columns {
                let cause =
                    format!("row {count} of `{key}` has {len} numbers, the first {columns}");
                return Err(row.place.error(cause, "give every row the same length"));
            }
            numbers.extend(self.read_list(row)?);
        }
        Ok(numbers)
    }
}
