//! Where each signal lies, and what its name stands for.

use std::collections::HashMap;
use std::sync::Arc;

use tactum_config::{Diagnostics, Place, closest};
use tactum_core::signal::ScalarType;
use tactum_core::text;

use super::{Links, Part};
use crate::{Input, Output, Safe, Shape, Signals};

/// The elements of all signals together.
const CELL_LIMIT: usize = 1 << 20;
/// Looking for a similar name takes a pass over all names, so only the first errors get one.
const SUGGESTIONS: usize = 50;

#[derive(Clone, Debug)]
pub struct Signal {
    pub name: String,
    pub slot: Input,
    /// `None` for one that comes from outside the blocks and devices.
    pub part: Option<usize>,
    pub unit: String,
    pub doc: String,
    pub safe: Option<Safe>,
    /// It has been read, with a guessed shape, but not declared yet.
    guessed: bool,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub input: Input,
    pub signal: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    Built,
    /// It has an error, or reads from a part that has: its outputs say nothing.
    Failed,
}

#[derive(Default)]
pub struct Layout {
    pub signals: Vec<Signal>,
    pub by_name: HashMap<String, usize>,
    pub progress: Vec<Progress>,
    pub found: Diagnostics,
    /// Whether a guess has turned out wrong, so that another pass is needed.
    pub stale: bool,
    parts: Arc<HashMap<Arc<str>, usize>>,
    earlier: Option<Box<Layout>>,
    constants: Vec<(Input, f64)>,
    cells: usize,
    has_wide: bool,
    /// Whether the part that is being built has asked for more than fits.
    too_large: bool,
    /// Whether a part has been told that no cell is left. Those after it need not be.
    is_full: bool,
    unknown: usize,
}

impl Layout {
    /// Guesses come from the `earlier` pass.
    pub fn new(parts: &[Part], earlier: Option<Self>) -> Self {
        let names = || parts.iter().map(|part| part.name.clone()).zip(0..).collect();
        Self {
            progress: vec![Progress::Waiting; parts.len()],
            parts: earlier.as_ref().map_or_else(|| Arc::new(names()), |pass| pass.parts.clone()),
            earlier: earlier.map(|pass| Box::new(Self { earlier: None, ..pass })),
            ..Self::default()
        }
    }

    pub fn part_named(&self, name: &str) -> Option<usize> {
        self.parts.get(name).copied()
    }

    /// The part that a signal's name starts with.
    pub fn owner(&self, reference: &str) -> Option<usize> {
        self.part_named(reference.split(['.', '[']).next()?)
    }

    pub fn allocate(&mut self, Shape { scalar_type, len }: Shape) -> Input {
        let fits = len <= Shape::LEN_LIMIT && self.cells + len <= CELL_LIMIT;
        self.too_large |= !fits;
        let len = if fits { len.max(1) } else { 1 };
        let slot = Input { at: self.cells as u32, len: len as u32, scalar_type };
        self.cells += len;
        self.has_wide |= slot.is_wide();
        slot
    }

    pub fn constant(&mut self, number: f64, scalar_type: ScalarType) -> Input {
        let slot = self.allocate(Shape::scalar(scalar_type));
        self.constants.push((slot, number));
        slot
    }

    pub fn add(&mut self, name: String, shape: Shape, part: Option<usize>) -> usize {
        let (slot, index) = (self.allocate(shape), self.signals.len());
        self.by_name.insert(name.clone(), index);
        let (unit, doc, safe, guessed) = Default::default();
        self.signals.push(Signal { name, slot, part, unit, doc, safe, guessed });
        index
    }

    pub fn declare(&mut self, part: &Part, index: usize, port: &str, shape: Shape) -> usize {
        let name =
            if port.is_empty() { part.name.to_string() } else { format!("{}.{port}", part.name) };
        let signal = match self.by_name.get(&name).copied() {
            None => self.add(name, shape, Some(index)),
            Some(signal) if self.signals[signal].guessed => {
                if self.signals[signal].slot.shape() != shape {
                    self.stale = true;
                    self.signals[signal].slot = self.allocate(shape);
                }
                self.signals[signal].guessed = false;
                signal
            }
            Some(_) => {
                let cause = format!("two signals are called `{}`", text::excerpt(&name));
                self.found.push(part.place.error(cause, "rename one"));
                self.add(name, shape, Some(index))
            }
        };
        if let Some(schema) = part.kind.as_ref().map(|kind| kind.schema()) {
            let doc = schema.outputs.iter().find(|(name, _)| name == port);
            self.signals[signal].doc = doc.map_or(String::new(), |(_, doc)| doc.to_string());
        }
        signal
    }

    pub fn finish(&mut self, part: &Part, index: usize, progress: Progress) {
        self.progress[index] = progress;
        if std::mem::take(&mut self.too_large) && !self.is_full {
            self.is_full = self.cells >= CELL_LIMIT;
            let limits = format!("{} elements each, and {CELL_LIMIT} together", Shape::LEN_LIMIT);
            let cause = format!("the signals of `{}` are too large", part.name);
            self.found.push(part.place.error(cause, format!("keep signals to {limits}")));
            self.progress[index] = Progress::Failed;
        }
    }

    /// Whether every guess was right.
    pub fn is_settled(&self) -> bool {
        !self.stale && !self.signals.iter().any(|signal| signal.guessed)
    }

    /// `motor`, `pid.error`, or an element as in `adc.2` and `adc[2]`.
    pub fn resolve(&mut self, reference: &str, place: &Place, links: &mut Links) -> Source {
        let (name, element) = match self.is_or_was_declared(reference) {
            true => (reference, None),
            false => split_element(reference),
        };
        let owner = self.owner(name);
        links.needs.extend(owner);
        let known = self.by_name.get(name).copied();
        let progress = owner.map(|owner| self.progress[owner]);
        links.tainted |= progress == Some(Progress::Failed);
        let signal = match (known, owner, progress) {
            (Some(signal), ..) => Some(signal),
            (_, Some(owner), Some(Progress::Waiting)) => self.guess(name, owner, element, place),
            (_, _, Some(Progress::Failed)) => None,
            _ => {
                self.report_unknown(name, owner, place);
                None
            }
        };
        let Some(signal) = signal else {
            links.tainted = true;
            return Source { input: self.allocate(Shape::NUMBER), signal: None };
        };
        let whole = self.signals[signal].slot;
        if element.is_some_and(|index| index >= whole.len()) && !links.tainted {
            let cause = format!("there is no `{reference}`: `{name}` is {}", whole.shape());
            let fix = format!("elements count from 0 to {}", whole.len() - 1);
            self.found.push(place.error(cause, fix));
        }
        Source { input: element.map_or(whole, |index| whole.element(index)), signal: Some(signal) }
    }

    fn declared(&self, name: &str) -> Option<&Signal> {
        self.by_name.get(name).map(|&signal| &self.signals[signal]).filter(|signal| !signal.guessed)
    }

    fn is_or_was_declared(&self, name: &str) -> bool {
        self.declared(name).or_else(|| self.earlier.as_ref()?.declared(name)).is_some()
    }

    /// For a signal that closes a loop, and so is read before its block has been built.
    fn guess(
        &mut self,
        name: &str,
        owner: usize,
        element: Option<usize>,
        at: &Place,
    ) -> Option<usize> {
        let shape = match &self.earlier {
            None => Shape::numbers(element.map_or(1, |index| index.min(1023) + 1)),
            Some(earlier) => match earlier.declared(name) {
                Some(signal) => signal.slot.shape(),
                None if earlier.progress[owner] == Progress::Failed => return None,
                None => {
                    self.report_unknown(name, Some(owner), at);
                    return None;
                }
            },
        };
        let signal = self.add(name.into(), shape, Some(owner));
        self.signals[signal].guessed = true;
        Some(signal)
    }

    fn report_unknown(&mut self, name: &str, owner: Option<usize>, place: &Place) {
        self.unknown += 1;
        let earlier = self.earlier.iter().flat_map(|pass| &pass.signals);
        let signals = self.signals.iter().chain(earlier).filter(|signal| !signal.guessed);
        let fix = if self.unknown > SUGGESTIONS {
            "check its name".into()
        } else if name.starts_with(['-', '!']) || name.contains(['+', '*', '/', '(', ' ']) {
            // The nearest name would drop the sign.
            "an input takes no formula; work it out in an `expression` or `gain` block".into()
        } else {
            let related = signals.filter(|signal| owner.is_none() || signal.part == owner);
            let mut names: Vec<_> = related.map(|signal| signal.name.as_str()).collect();
            names.extend(self.parts.keys().filter(|_| owner.is_none()).map(|name| &**name));
            names.sort_unstable();
            names.dedup();
            match (closest(name, names.iter().copied()), owner) {
                (Some(meant), _) => format!("did you mean `{meant}`?"),
                (None, Some(_)) if names.is_empty() => "it gives no signals".into(),
                (None, Some(_)) => format!("it gives {}", names[..names.len().min(20)].join(", ")),
                (None, None) => "name a block or a device, or write a number".into(),
            }
        };
        self.found.push(place.error(format!("unknown signal `{}`", text::excerpt(name)), fix));
    }

    /// All signals as they are before the first cycle.
    pub fn initial_signals(&self) -> Signals {
        let mut signals = Signals::new(self.cells, self.has_wide);
        self.constants.iter().for_each(|&(slot, number)| signals.set(Output(slot), number));
        signals
    }

    /// A signal or one of its elements, once all are declared.
    pub fn find(&self, reference: &str) -> Option<Source> {
        if let Some(&signal) = self.by_name.get(reference) {
            return Some(Source { input: self.signals[signal].slot, signal: Some(signal) });
        }
        let (name, element) = split_element(reference);
        let signal = *self.by_name.get(name)?;
        let whole = self.signals[signal].slot;
        let index = element.filter(|index| *index < whole.len())?;
        Some(Source { input: whole.element(index), signal: Some(signal) })
    }

    /// The signal that an input is, or is an element of.
    pub fn signal_at(&self, input: Input) -> Option<usize> {
        self.signals.iter().position(|signal| signal.slot.cells().contains(&input.cells().start))
    }

    pub fn forget_earlier_passes(&mut self) {
        self.earlier = None;
    }
}

fn split_element(reference: &str) -> (&str, Option<usize>) {
    let bracketed = reference.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    let split = bracketed.or_else(|| reference.rsplit_once('.'));
    let indexed = split.and_then(|(name, index)| Some((name, Some(index.parse().ok()?))));
    indexed.unwrap_or((reference, None))
}
