//! States, the transitions between them, and conditions.

use tactum_config::{Diagnostics, Fields, Node, Value};

use crate::Signals;
use crate::assembly::{Assembly, check_name, position_of};
use crate::by_state;
use crate::expression::{Expression, Name, Operand};

const STATE_LIMIT: usize = 256;

/// An expression over the signals as the main thread sees them.
#[derive(Clone, Debug)]
pub struct Condition {
    pub text: String,
    pub signals: Vec<usize>,
    expression: Expression,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub name: String,
    /// The first that holds is taken.
    pub transitions: Vec<(usize, Condition)>,
    /// The states that a command may ask for. `None` for any.
    pub commands: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct States {
    /// A loop without states has one that has no name.
    pub all: Vec<State>,
    /// For each part, the states in which it runs. Empty for all of them.
    pub of_part: Vec<Vec<usize>>,
    pub on_fault: Option<usize>,
}

pub fn names(root: &Fields<'_>) -> Vec<String> {
    let entries = root.get("states").map(|node| node.entries(&mut Diagnostics::default()));
    entries.into_iter().flatten().take(STATE_LIMIT).map(|entry| entry.key.to_string()).collect()
}

impl States {
    pub fn read(root: &Fields<'_>, assembly: &mut Assembly, found: &mut Diagnostics) -> Self {
        let names = names(root);
        let position = |name: &str, place| {
            position_of(name.trim(), place, "state", names.iter().map(String::as_str))
        };
        let mut states = Self {
            all: names
                .iter()
                .map(|name| State { name: name.clone(), ..State::default() })
                .collect(),
            of_part: vec![Vec::new(); assembly.parts.len()],
            on_fault: None,
        };
        let entries = root.get("states").map(|node| node.entries(found)).unwrap_or_default();
        if let Some(extra) = entries.get(STATE_LIMIT) {
            let cause = format!("there are more than {STATE_LIMIT} states");
            found.push(extra.key_place.error(cause, "merge some"));
        }
        for (index, entry) in entries.into_iter().take(STATE_LIMIT).enumerate() {
            found.keep(check_name(entry));
            let fields = entry.node.fields(&["blocks", "when", "commands"], found);
            for item in fields.get("blocks").iter().flat_map(|node| node.items()) {
                if found.is_full() {
                    break;
                }
                if let Some(block) = found.keep(assembly.block_named(item)) {
                    states.of_part[block].push(index);
                }
            }
            for entry in fields.get("when").map(|node| node.entries(found)).unwrap_or_default() {
                let target = found.keep(position(&entry.key, &entry.key_place));
                let condition = Condition::read(&entry.node, assembly, &states, found);
                states.all[index].transitions.extend(target.zip(condition));
            }
            states.all[index].commands = fields.get("commands").map(|node| {
                let named = node.items().iter().map(|item| position(item.text()?, &item.place));
                named.filter_map(|state| found.keep(state)).collect()
            });
        }
        if let Some(node) = root.get("fault_state") {
            states.on_fault = found.keep(node.text().and_then(|name| position(name, &node.place)));
        }
        states.check_reads(assembly, found);
        if states.all.is_empty() {
            states.all.push(State::default());
        }
        states
    }

    /// Whether the file has any.
    pub fn are_named(&self) -> bool {
        self.all.first().is_some_and(|state| !state.name.is_empty())
    }

    pub fn runs(&self, part: usize, state: usize) -> bool {
        self.of_part[part].is_empty() || self.of_part[part].contains(&state)
    }

    fn check_reads(&self, assembly: &Assembly, found: &mut Diagnostics) {
        for (reader, part) in assembly.parts.iter().enumerate().filter(|(_, part)| part.is_block())
        {
            for read in &assembly.links[reader].reads {
                let source = assembly.layout.signals[read.signal].part;
                let Some(writer) = source.filter(|&writer| !self.of_part[writer].is_empty()) else {
                    continue;
                };
                let starved = self.all.iter().enumerate().find(|(index, state)| {
                    let reads_now = part.type_name() != by_state::NAME || read.key == state.name;
                    reads_now && self.runs(reader, *index) && !self.runs(writer, *index)
                });
                if let Some((_, State { name: state, .. })) = starved {
                    let (reader, writer) = (&part.name, &assembly.parts[writer].name);
                    found.push(read.place.error(
                        format!("`{reader}` runs in the state `{state}`, but `{writer}` does not"),
                        "list both in the same states, or choose with a `by-state` block",
                    ));
                }
            }
        }
    }
}

pub fn read_faults(
    root: &Fields<'_>,
    assembly: &mut Assembly,
    states: &States,
    found: &mut Diagnostics,
) -> Vec<(String, Condition)> {
    let entries = root.get("faults").map(|node| node.entries(found)).unwrap_or_default();
    let named = entries.into_iter().filter_map(|entry| {
        Some((entry.key.to_string(), Condition::read(&entry.node, assembly, states, found)?))
    });
    named.collect()
}

impl Condition {
    /// One that is true or false by its form, or a lone `bool`.
    pub fn read(
        node: &Node,
        assembly: &mut Assembly,
        states: &States,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let condition = Self::read_value(node, assembly, states, found)?;
        let lone = assembly
            .layout
            .find(condition.text.trim_matches('"'))
            .map(|source| source.input.scalar_type);
        let is_sound =
            assembly.layout.progress.iter().all(|it| *it == crate::assembly::Progress::Built);
        if !condition.expression.is_condition() && lone != Some(crate::ScalarType::Bool) && is_sound
        {
            found.push(node.mismatch("a condition", "compare it, as in `speed > 10`"));
        }
        Some(condition)
    }

    /// The name of a state stands for its number, as in `loop.state == run`.
    pub fn read_value(
        node: &Node,
        assembly: &mut Assembly,
        states: &States,
        found: &mut Diagnostics,
    ) -> Option<Self> {
        let Value::Text(text) = &node.value else {
            found.push(node.mismatch("a condition", "write one such as `speed > 10`, in quotes"));
            return None;
        };
        let (mut signals, mut errors) = (Vec::new(), Diagnostics::default());
        let expression = Expression::read(node, &mut |name: &Name| {
            let state = states.all.iter().position(|state| state.name == name.text);
            if let Some(state) = state.filter(|_| assembly.layout.find(name.text).is_none()) {
                return Ok(Operand::Constant(state as f64));
            }
            let element = name.index.map(|index| format!("[{index}]")).unwrap_or_default();
            let (reference, place) =
                (format!("{}{element}", name.text), node.place.part(text, name.span.clone()));
            match assembly.signal_named(&reference, &place, &mut errors) {
                None => Ok(Operand::Constant(f64::NAN)),
                Some((_, input)) if input.len() > 1 => Err(name.error(
                    format!("`{reference}` is {}", input.shape()),
                    format!("pick an element, as in `{reference}[0]`"),
                )),
                Some((signal, input)) => {
                    signals.push(signal);
                    Ok(Operand::Slot(input.at as usize))
                }
            }
        });
        let expression = errors.keep(expression).filter(|_| !errors.has_errors());
        found.extend(errors);
        Some(Self { text: text.trim().into(), signals, expression: expression? })
    }

    /// NaN if it is not known.
    #[inline]
    pub fn value(&self, signals: &Signals) -> f64 {
        self.expression.evaluate(|cell| signals.cells[cell])
    }

    #[inline]
    pub fn holds(&self, signals: &Signals) -> bool {
        self.expression.holds(|cell| signals.cells[cell])
    }
}
