//! What a file says about a signal for the sake of displays.

use std::ops::RangeInclusive;

use tactum_config::Diagnostics;

use crate::Parameter;
use crate::assembly::{Part, lookup};

#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub unit: Option<String>,
    pub description: Option<String>,
    pub display: Option<RangeInclusive<f64>>,
    pub warning: Option<RangeInclusive<f64>>,
    pub alarm: Option<RangeInclusive<f64>>,
}

impl Notes {
    pub fn read(part: &Part, found: &mut Diagnostics) -> Self {
        let [unit, description] = ["unit", "description"]
            .map(|key| found.keep(lookup(&part.node, key)?.text()).map(String::from));
        let [display, warning, alarm] = ["display", "warning", "alarm"].map(|key| {
            let limits = found.keep(Parameter::limits(key, "").read(lookup(&part.node, key)?))?;
            Some(limits.numbers[0]..=limits.numbers[1])
        });
        Self { unit, description, display, warning, alarm }
    }
}
