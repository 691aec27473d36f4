//! The `record` section.

use tactum_config::{Diagnostics, Fields, Node, Value};
use tactum_core::Nanos;

use super::{Condition, States};
use crate::Parameter;
use crate::assembly::Assembly;
use crate::record::{Crossing, Slope, Window};

#[derive(Clone, Debug, Default)]
pub struct RecordPlan {
    /// `None` for all of them.
    pub signals: Option<Vec<usize>>,
    pub trigger: Option<Trigger>,
}

#[derive(Clone, Debug)]
pub struct Trigger {
    pub source: Condition,
    pub crossing: Crossing,
    pub window: Window,
}

impl RecordPlan {
    pub fn read(
        node: Option<&Node>,
        assembly: &mut Assembly,
        states: &States,
        found: &mut Diagnostics,
    ) -> Self {
        let Some(node) = node else { return Self::default() };
        let fields = node.fields(&["signals", "trigger", "before", "after", "repeat"], found);
        let signals = fields.get("signals").map(|list| {
            let mut signals = Vec::new();
            for item in list.items() {
                let name = found.keep(item.text());
                let named =
                    name.and_then(|name| assembly.signal_named(name.trim(), &item.place, found));
                signals.extend(named.map(|(signal, _)| signal));
            }
            let mut seen = std::collections::HashSet::new();
            signals.retain(|signal| seen.insert(*signal));
            signals
        });
        let window = read_window(&fields, found);
        let trigger =
            fields.get("trigger").and_then(|node| read_trigger(node, assembly, states, found));
        Self {
            signals,
            trigger: trigger.map(|(source, crossing)| Trigger { source, crossing, window }),
        }
    }
}

fn read_window(fields: &Fields<'_>, found: &mut Diagnostics) -> Window {
    let stray = ["before", "after", "repeat"].into_iter().find_map(|key| fields.get(key));
    if let Some(node) = stray.filter(|_| fields.get("trigger").is_none()) {
        found.push(node.place.error("this needs a trigger", "add `trigger: CONDITION`"));
    }
    let mut time = |key| fields.get(key).and_then(|node| found.keep(node.parse::<Nanos>()));
    Window {
        before: time("before").unwrap_or_default(),
        after: time("after").unwrap_or(Nanos::from_secs(1)),
        repeats: fields.get("repeat").and_then(|node| found.keep(node.boolean())).unwrap_or(false),
    }
}

fn read_trigger(
    node: &Node,
    assembly: &mut Assembly,
    states: &States,
    found: &mut Diagnostics,
) -> Option<(Condition, Crossing)> {
    if !matches!(node.value, Value::Map(_)) {
        // A condition that holds from the start fires too.
        let mut crossing = Crossing::new(0.5, Slope::Rising);
        crossing.fires(Some(0.0));
        return Some((Condition::read(node, assembly, states, found)?, crossing));
    }
    let fields = node.fields(&["signal", "level", "slope"], found);
    let level =
        fields.get("level").and_then(|node| found.keep(Parameter::number("level", "").read(node)));
    let slopes =
        [("rising", Slope::Rising), ("falling", Slope::Falling), ("either", Slope::Either)];
    let slope = fields.get("slope").and_then(|node| found.keep(node.choice(&slopes)));
    let crossing =
        Crossing::new(level.map_or(0.5, |it| it.numbers[0]), slope.unwrap_or(Slope::Rising));
    let signal = found.keep(fields.require("signal"))?;
    Some((Condition::read_value(signal, assembly, states, found)?, crossing))
}
