//! From signals in data sources to the names of blocks.

use std::collections::{BTreeMap, HashMap, HashSet};

use tactum_config::{Diagnostic, Diagnostics};

use super::advice;
use super::application::{Application, Gam, Key, Signal};
use super::draft::{Draft, DraftBlock, list, one_or_list};
use super::schedule::Schedule;
use crate::ScalarType;

/// The most samples that are gathered into an array, each with a delay of its own.
const SAMPLE_LIMIT: usize = 64;

pub struct Wiring<'a> {
    pub application: &'a Application<'a>,
    pub schedule: &'a Schedule,
    pub draft: Draft,
    pub remarks: Diagnostics,
    /// The GAM that is being converted.
    pub gam: usize,
    names: HashMap<Key, String>,
    /// Each GAM that writes a signal, and the block in which it does.
    writers: BTreeMap<Key, Vec<(usize, String)>>,
    /// Those that a `by-state` block joins.
    joined: HashSet<Key>,
}

fn is_memory(signal: &Signal) -> bool {
    let class = signal.source.class();
    matches!(class, "GAMDataSource" | "RealTimeThreadSynchronisation" | "RealTimeThreadAsyncBridge")
}

pub fn is_recorded(signal: &Signal) -> bool {
    matches!(signal.source.class(), "LoggerDataSource" | "FileWriter")
}

/// A value for each element.
fn initial(signal: &Signal, len: usize) -> String {
    let given = signal.default.as_deref().unwrap_or(&[0.0]);
    one_or_list(&given.iter().cycle().take(len).collect::<Vec<_>>())
}

/// The keys of a block that holds a signal's default.
pub fn constant(signal: &Signal) -> String {
    let other_type = signal.scalar.filter(|scalar| *scalar != ScalarType::F64);
    let as_type = other_type.map_or(String::new(), |scalar| format!(", as: {scalar}"));
    format!("type: constant, value: {}{as_type}", initial(signal, signal.elements))
}

impl<'a> Wiring<'a> {
    pub fn new(
        application: &'a Application<'a>,
        schedule: &'a Schedule,
        remarks: Diagnostics,
    ) -> Self {
        let (draft, names, writers, joined) = Default::default();
        let mut wiring =
            Self { application, schedule, draft, remarks, gam: 0, names, writers, joined };
        let running = || {
            application.gams.iter().enumerate().filter(|(gam, _)| !schedule.gams[*gam].1.is_empty())
        };
        let mut outputs: Vec<_> = running()
            .flat_map(|(gam, it)| it.outputs.iter().map(move |signal| (gam, signal)))
            .collect();
        // Signals between GAMs have the first choice of names.
        outputs.sort_by_key(|(_, signal)| signal.source.class() != "GAMDataSource");
        for (gam, signal) in outputs {
            let name = wiring.name(signal);
            wiring.writers.entry(signal.key.clone()).or_default().push((gam, name));
        }
        for (reader, gam) in running() {
            for input in &gam.inputs {
                let Some([(writer, _)]) = wiring.writers.get(&input.key).map(|all| &all[..]) else {
                    continue;
                };
                let written_in = &schedule.gams[*writer].1;
                if !schedule.gams[reader].1.iter().all(|state| written_in.contains(state)) {
                    wiring.joined.insert(input.key.clone());
                }
            }
        }
        for (key, writers) in &mut wiring.writers {
            if writers.len() > 1 || wiring.joined.contains(key) {
                wiring.joined.insert(key.clone());
                for (gam, name) in writers {
                    *name =
                        wiring.draft.claim(&format!("{}_{}", application.gams[*gam].path, key.1));
                }
            }
        }
        wiring
    }

    pub fn current(&self) -> &'a Gam<'a> {
        &self.application.gams[self.gam]
    }

    pub fn period(&self) -> f64 {
        self.schedule.threads[self.schedule.gams[self.gam].0].period.as_secs_f64()
    }

    fn name(&mut self, signal: &Signal) -> String {
        let (source, name) = &signal.key;
        let wanted = match signal.source.class() {
            "GAMDataSource" => name.clone(),
            _ => format!("{source}_{name}"),
        };
        self.names.entry(signal.key.clone()).or_insert_with(|| self.draft.claim(&wanted)).clone()
    }

    fn push(&mut self, name: &str, keys: String) -> &mut DraftBlock {
        let (gam, (thread, states)) = (self.current(), self.schedule.gams[self.gam].clone());
        let origin = format!("{}: {}", gam.path, gam.item.class());
        self.draft.blocks.push(DraftBlock { name: name.into(), keys, origin, thread, states });
        self.draft.blocks.last_mut().expect("it was just added")
    }

    /// Adds a block that is no signal of MARTe2's, and gives its name.
    pub fn helper(&mut self, wanted: &str, keys: String) -> String {
        let name = self.draft.claim(wanted);
        self.push(&name, keys);
        name
    }

    /// Adds the block for an output of the GAM. It gives that output's type.
    pub fn write(&mut self, signal: &Signal, keys: String) {
        let mut writers = self.writers[&signal.key].iter();
        let name = writers.find(|(gam, _)| *gam == self.gam).expect("all were named").1.clone();
        self.push(&name, keys);
        if is_recorded(signal) {
            let name = self.name(signal);
            self.record(signal, name);
        } else {
            self.account_for(signal, "is computed, but goes nowhere");
        }
    }

    /// The same, for a block that gives an `f64`.
    pub fn write_number(&mut self, signal: &Signal, keys: String) {
        if signal.scalar == Some(ScalarType::F64) {
            return self.write(signal, keys);
        }
        let exact = self.helper(&format!("{}_f64", signal.key.1), keys);
        self.write_cast(signal, &exact, "");
    }

    /// The same, from another block, with C's rules for a change of type.
    pub fn write_cast(&mut self, signal: &Signal, input: &str, more: &str) {
        let scalar = signal.scalar.unwrap_or(ScalarType::F64);
        let rules =
            scalar.integer_range().map_or("", |_| ", rounding: toward-zero, overflow: wrap");
        let keys = match scalar {
            ScalarType::F64 if more.is_empty() => format!("type: copy, input: {input}"),
            _ => format!("type: convert, input: {input}{more}, as: {scalar}{rules}"),
        };
        self.write(signal, keys);
    }

    /// Whether a copy into this signal can be left out, by recording its source.
    pub fn can_record_directly(&self, signal: &Signal) -> bool {
        is_recorded(signal) && !self.joined.contains(&signal.key)
    }

    pub fn record(&mut self, signal: &Signal, name: String) {
        let source = signal.source;
        if source.get("Filename").is_some()
            && !self.remarks.iter().any(|it| it.place == source.place)
        {
            self.remarks.push(
                source.place.note("this file is written by `--record FILE`, as CSV or Arrow"),
            );
        }
        source.pass_over(&[
            "FileFormat",
            "CSVSeparator",
            "Overwrite",
            "NumberOfBuffers",
            "CPUMask",
        ]);
        source.pass_over(&["StackSize", "RefreshContent", "Signals"]);
        if source.peek("StoreOnTrigger") == Some("0") {
            source.pass_over(&["StoreOnTrigger", "NumberOfPreTriggers", "NumberOfPostTriggers"]);
        }
        self.draft.recorded.extend((!self.draft.recorded.contains(&name)).then_some(name));
    }

    /// Lists a signal of a data source that has no counterpart.
    fn account_for(&mut self, signal: &Signal, fate: &str) {
        if !is_memory(signal) {
            let ((source, name), class) = (&signal.key, signal.source.class());
            let cause = format!("`{name}` of `{source}` ({class}) has no counterpart: it {fate}");
            self.remarks.push(signal.item.place.warning(cause, advice(class)));
            signal.source.settle();
        }
    }

    /// What stands for an input of the GAM: one signal, or several that make an array.
    pub fn terms(&mut self, signal: &Signal) -> Result<Vec<String>, Diagnostic> {
        let is_new = !self.names.contains_key(&signal.key);
        let mut name = self.name(signal);
        if is_new {
            let keys = self.timer(signal).unwrap_or_else(|| {
                self.account_for(signal, "is a constant for now");
                constant(signal)
            });
            self.push(&name, keys).states.clear();
        } else if self.is_read_before_written(signal) {
            let remark =
                format!("`{name}` is read before it is written, so a `delay` keeps it a cycle old");
            self.remarks.push(signal.item.place.note(remark));
            let keys = format!(
                "type: delay, input: {name}, initial: {}",
                initial(signal, signal.elements)
            );
            name = self.helper(&format!("{name}_previous"), keys);
        }
        let terms = match &signal.picked {
            Some(picked) if signal.elements > 1 => {
                picked.iter().map(|at| format!("{name}.{at}")).collect()
            }
            _ => vec![name],
        };
        if signal.samples == 1 { Ok(terms) } else { self.samples(signal, terms) }
    }

    /// The same, as it is written after a key.
    pub fn read(&mut self, signal: &Signal) -> Result<String, Diagnostic> {
        Ok(one_or_list(&self.terms(signal)?))
    }

    /// The keys for the counter and the microseconds of a LinuxTimer, which start after one period.
    fn timer(&self, signal: &Signal) -> Option<String> {
        let timer = Some(signal.source).filter(|source| source.class() == "LinuxTimer")?;
        let position =
            timer.get("Signals")?.groups().position(|declared| declared.name == signal.key.1)?;
        let factor = *[1.0, (self.period() * 1e6 + 1e-6).floor()].get(position)?;
        timer.pass_over(&[
            "SleepNature",
            "SleepPercentage",
            "ExecutionMode",
            "CPUMask",
            "StackSize",
            "Signals",
        ]);
        if timer.peek("Phase") == Some("0") {
            timer.pass_over(&["Phase"]);
        }
        let scale = if position == 0 { String::new() } else { format!(", gain: {factor}") };
        Some(format!(
            "type: convert, input: loop.cycle{scale}, offset: {factor}, as: u32, overflow: wrap"
        ))
    }

    fn is_read_before_written(&self, signal: &Signal) -> bool {
        let writers = self.writers.get(&signal.key).map_or(&[][..], |writers| writers);
        self.application.states.iter().flat_map(|state| &state.threads).any(|thread| {
            let mut from_here = thread.gams.iter().skip_while(|gam| **gam != self.gam);
            from_here.any(|gam| writers.iter().any(|(writer, _)| writer == gam))
        })
    }

    /// The last values, the oldest first, gathered in the thread that writes them.
    fn samples(&mut self, signal: &Signal, newest: Vec<String>) -> Result<Vec<String>, Diagnostic> {
        let writer = self.writers.get(&signal.key).filter(|_| signal.samples <= SAMPLE_LIMIT);
        let Some(thread) = writer.map(|writers| self.schedule.gams[writers[0].0].0) else {
            let cause = format!("{} samples a cycle cannot be gathered here", signal.samples);
            return Err(signal.item.place.error(cause, "let a device supply them as an array"));
        };
        let (stem, first, mut terms) = (&signal.key.1, self.draft.blocks.len(), Vec::new());
        for cycles in (1..signal.samples).rev() {
            let keys = format!("type: delay, input: {}, cycles: {cycles}", one_or_list(&newest));
            terms.push(self.helper(&format!("{stem}_ago{cycles}"), keys));
        }
        terms.extend(newest);
        let name =
            self.helper(&format!("{stem}_samples"), format!("type: copy, input: {}", list(terms)));
        self.draft.blocks[first..].iter_mut().for_each(|block| block.thread = thread);
        let remark =
            "the thread takes the latest samples at its own rate, and does not wait for them";
        self.remarks.push(signal.item.place.note(remark));
        Ok(vec![name])
    }

    /// Joins the signals that depend on the state.
    pub fn finish(mut self) -> (Draft, Diagnostics) {
        for (key, writers) in std::mem::take(&mut self.writers) {
            if !self.joined.contains(&key) {
                continue;
            }
            self.gam = writers[0].0;
            let signal = self
                .current()
                .outputs
                .iter()
                .find(|output| output.key == key)
                .expect("it writes it");
            let inputs = self.schedule.states.iter().enumerate().map(|(index, state)| {
                let writer =
                    writers.iter().find(|(gam, _)| self.schedule.gams[*gam].1.contains(&index));
                let input = writer
                    .map_or_else(|| initial(signal, signal.elements), |(_, name)| name.clone());
                (format!("{}: {input}", state.name), input)
            });
            let (pairs, inputs): (Vec<_>, Vec<_>) = inputs.unzip();
            let keys = match &inputs[..] {
                [only] => format!("type: copy, input: {only}"),
                _ => format!("type: by-state, inputs: {{ {} }}", pairs.join(", ")),
            };
            let name = self.name(signal);
            let block = self.push(&name, keys);
            (block.origin, block.states) = ("Signals that depend on the state".into(), Vec::new());
        }
        for source in &self.application.sources {
            let class = source.class();
            if class.starts_with("RealTimeThread")
                || ["GAMDataSource", "TimingDataSource"].contains(&class)
            {
                source.settle();
            } else if class == "LoggerDataSource" {
                source.pass_over(&["Signals"]);
            }
        }
        (self.draft, self.remarks)
    }
}
