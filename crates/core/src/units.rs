//! Numbers with a unit, as users write and read them.

use std::fmt;
use std::str::FromStr;

/// Why a value with a unit was refused, and how to write it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` {cause}\nfix: {fix}")]
pub struct UnitError {
    pub text: String,
    pub cause: String,
    pub fix: String,
}

impl UnitError {
    pub(crate) fn new(text: &str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { text: crate::text::excerpt(text), cause: cause.into(), fix: fix.into() }
    }
}

/// A kind of value and the units in which it may be written.
pub(crate) struct Quantity {
    pub name: &'static str,
    /// Lower-case spellings, each with its multiple of the smallest step.
    pub units: &'static [(&'static str, i64)],
    pub listed: &'static str,
    pub usual: [&'static str; 3],
    pub smallest: &'static str,
    pub largest: (i64, &'static str),
}

impl Quantity {
    /// Exact: decimals never pass through floating point.
    pub fn parse(&self, text: &str) -> Result<i64, UnitError> {
        let text = text.trim();
        let refuse = |cause: &str, fix: String| Err(UnitError::new(text, cause, fix));
        let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, unit) = (&text[..unit_start], text[unit_start..].trim_start());
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let [first, second, third] = self.usual;

        if text.starts_with('-') {
            return refuse("is negative", format!("give a {} of zero or more", self.name));
        }
        if unit.starts_with(',') {
            let dotted = crate::text::excerpt(&text.replacen(',', ".", 1));
            return refuse(
                "has a comma",
                format!("use a decimal point ({dotted}) or no separator"),
            );
        }
        if whole.len() + fraction.len() == 0 || fraction.contains('.') {
            let fix = format!("write a number and a unit, such as 250{first} or 1.5{second}");
            return refuse(&format!("is not a {}", self.name), fix);
        }
        if unit.is_empty() {
            let n = crate::text::excerpt(number);
            return refuse("has no unit", format!("write {n}{first}, {n}{second} or {n}{third}"));
        }
        let lower = unit.to_lowercase();
        let Some(&(_, multiple)) = self.units.iter().find(|(name, _)| *name == lower) else {
            let fix = format!("write one number and one of {}", self.listed);
            return refuse("has an unknown unit", fix);
        };

        let fraction = fraction.trim_end_matches('0');
        let scaled = format!("0{whole}{fraction}").parse::<i128>().ok();
        let scaled = scaled.and_then(|digits| digits.checked_mul(multiple.into()));
        let divisor = u32::try_from(fraction.len()).ok().and_then(|n| 10i128.checked_pow(n));
        match (scaled, divisor) {
            (Some(scaled), Some(divisor)) if scaled / divisor <= self.largest.0.into() => {
                if scaled != 0 && scaled < divisor {
                    return refuse("is too small", format!("give at least {}", self.smallest));
                }
                Ok((scaled / divisor) as i64)
            }
            _ if fraction.len() > 18 => refuse("has too many decimals", "round it".into()),
            _ => refuse("is too large", format!("give at most {}", self.largest.1)),
        }
    }
}

/// An amount of memory or data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

const SIZE: Quantity = Quantity {
    name: "size",
    units: &[
        ("b", 1),
        ("k", 1 << 10),
        ("kib", 1 << 10),
        ("kb", 1_000),
        ("m", 1 << 20),
        ("mib", 1 << 20),
        ("mb", 1_000_000),
        ("g", 1 << 30),
        ("gib", 1 << 30),
        ("gb", 1_000_000_000),
    ],
    listed: "B, KiB, MiB, GiB, kB, MB or GB",
    usual: ["KiB", "MiB", "B"],
    smallest: "1 B",
    largest: (1 << 40, "1024 GiB"),
};

impl FromStr for Bytes {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        SIZE.parse(text).map(|bytes| Self(bytes.unsigned_abs()))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let name = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
        f.pad(&format!("{} {name}", three_digits(self.0 as f64 / (1u64 << (10 * power)) as f64)))
    }
}

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Share(pub f64);

impl Share {
    /// Zero if there is no whole.
    pub fn of(part: u64, whole: u64) -> Self {
        Self(if whole == 0 { 0.0 } else { part as f64 / whole as f64 })
    }
}

/// Reads `0.1%`, `10ppm`, `0.001` or `1e-3`.
impl FromStr for Share {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let (number, whole) = match (text.strip_suffix('%'), text.strip_suffix("ppm")) {
            (Some(percent), _) => (percent, 1e2),
            (_, Some(ppm)) => (ppm, 1e6),
            _ => (text, 1.0),
        };
        match number.trim().parse::<f64>().map(|number| number / whole) {
            // A bare 1 is more likely a percentage without its sign than "all of it".
            Ok(share) if (0.0..1.0).contains(&share) || (share == 1.0 && whole > 1.0) => {
                Ok(Self(share.abs()))
            }
            _ => Err(UnitError::new(
                text,
                "is not a share between 0 and 100 %",
                "write it like 5%, 10ppm or 0.001",
            )),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} %", three_digits(self.0 * 100.0)))
    }
}

/// Three significant digits, or all before the point, without trailing zeros.
pub fn three_digits(value: f64) -> String {
    let magnitude = if value == 0.0 { 0.0 } else { value.abs().log10().floor() };
    let decimals = (2.0 - magnitude).clamp(0.0, 15.0) as usize;
    let text = format!("{value:.decimals$}");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

/// A count with its thousands set apart: `1,546,988`.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A count and its noun, which takes an `s` unless the count is one.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_tell_binary_from_decimal_units() {
        assert_eq!("64KiB".parse(), Ok(Bytes(65_536)));
        assert_eq!("1.5 M".parse(), Ok(Bytes(1_572_864)));
        assert_eq!("2MB".parse(), Ok(Bytes(2_000_000)));
        assert!("64".parse::<Bytes>().unwrap_err().to_string().contains("64KiB"));
        assert_eq!(Bytes(1_572_864).to_string(), "1.5 MiB");
    }

    #[test]
    fn shares_read_in_every_notation() {
        for text in ["0.1%", "0.1 %", "1000ppm", "0.001", "1e-3"] {
            assert_eq!(text.parse(), Ok(Share(0.001)), "{text}");
        }
        for text in ["1", "5", "101%", "-1%", "nan", ""] {
            assert!(text.parse::<Share>().is_err(), "{text}");
        }
        assert_eq!(Share(0.000_012_34).to_string(), "0.00123 %");
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(grouped(1_546_988), "1,546,988");
        assert_eq!(counted(1, "cycle"), "1 cycle");
        assert_eq!(counted(100, "cycle"), "100 cycles");
    }
}
