//! A loop file, read and checked. Nothing here touches a device.

mod notes;
mod policy;
mod states;
mod threads;
mod trigger;

use std::path::Path;
use std::sync::Arc;

pub(crate) use notes::Notes;
pub use policy::{OnInvalid, Policy};
pub(crate) use states::{Condition, States};
use tactum_config::{Diagnostics, Fields, Node, Source};
use tactum_core::Nanos;
use tactum_core::signal::ScalarType;
pub(crate) use threads::THREAD_KEYS;
pub use threads::Thread;
pub(crate) use trigger::{RecordPlan, Trigger};

use crate::assembly::{Assembly, Built, Layout, Links, Part, Section, Surroundings, lookup};
use crate::{Input, Problem, Registry, Shape, by_state};

/// The keys of the file, with what each is for.
pub(crate) const KEYS: [(&str, &str); 22] = [
    ("format", "The version of this format: 1."),
    ("name", "What the loop is called. By default the file's name."),
    ("cycle", "The cycle time, such as `1ms`."),
    ("cpu", "The CPU of the thread."),
    ("priority", "The real-time priority of the thread, from 1 to 99."),
    ("wait", "`sleep`, `hybrid` or `spin`."),
    ("paced_by", "A device that starts each cycle, in place of the timer."),
    ("order", "Blocks that must run in this order."),
    ("threads", "Further threads, each with its own `cycle`."),
    ("plugins", "Shared objects with blocks and devices."),
    ("devices", "What supplies and takes signals."),
    ("blocks", "What computes."),
    ("states", "Sets of blocks, of which one runs at a time. The loop starts in the first."),
    ("faults", "Conditions that latch a fault."),
    ("fault_state", "The state that a fault leads to."),
    ("on_overrun", "`skip`, `fault`, or how many overruns in a row are not yet a fault."),
    ("on_invalid", "What an invalid signal does to an output: `fault`, `safe` or `hold`."),
    ("stop_timeout", "How long blocks may go on after the loop was told to stop."),
    ("hang_timeout", "How long a thread may go without a cycle before outputs are made safe."),
    ("heartbeat", "The time between two edges of `loop.heartbeat`."),
    ("record", "What `--record` writes, and when."),
    ("serve", "`http`, `epics` and `corba`."),
];

/// The signals of the loop itself, which come first in the layout.
pub(crate) const OWN_SIGNALS: [(&str, Shape, &str); 8] = [
    ("loop.time", Shape::NUMBER, "Seconds since the first cycle."),
    ("loop.cycle", Shape::NUMBER, "The number of the cycle, missed ones included."),
    ("loop.state_time", Shape::NUMBER, "Seconds since the state was entered."),
    ("loop.heartbeat", Shape::FLAG, "Changes for as long as the thread runs."),
    ("loop.state", Shape::scalar(ScalarType::U16), "The present state."),
    ("loop.armed", Shape::FLAG, "Whether the outputs follow the loop."),
    ("loop.fault", Shape::FLAG, "Whether a fault is latched."),
    ("loop.triggered", Shape::FLAG, "Whether the recording's trigger has fired."),
];

/// Positions in [`OWN_SIGNALS`], among the signals and among the cells alike.
pub(crate) mod own {
    pub const TIME: usize = 0;
    pub const CYCLE: usize = 1;
    pub const STATE_TIME: usize = 2;
    pub const HEARTBEAT: usize = 3;
    pub const STATE: usize = 4;
    pub const ARMED: usize = 5;
    pub const FAULT: usize = 6;
    pub const TRIGGERED: usize = 7;
}

const PART_LIMIT: usize = 50_000;

/// A loop that has passed every check.
pub struct Loop {
    pub name: String,
    /// The first is the main one, which changes the state and records.
    pub threads: Vec<Thread>,
    pub policy: Policy,
    /// For the servers to read: the values of `http`, `epics` and `corba`.
    pub serve: Serve,
    pub warnings: Diagnostics,
    pub(crate) origin: Origin,
    pub(crate) parts: Vec<Part>,
    pub(crate) layout: Layout,
    pub(crate) links: Vec<Links>,
    /// The blocks of all threads.
    pub(crate) order: Vec<usize>,
    /// For each part.
    pub(crate) notes: Vec<Notes>,
    pub(crate) states: States,
    pub(crate) faults: Vec<(String, Condition)>,
    pub(crate) record: RecordPlan,
}

#[derive(Clone, Debug, Default)]
pub struct Serve {
    pub http: Option<Node>,
    pub epics: Option<Node>,
    pub corba: Option<Node>,
}

/// All that another process needs to read the same loop, whatever has become of the file.
#[derive(Clone, Debug)]
pub struct Origin {
    pub path: Arc<Path>,
    pub text: String,
    /// In place of the file's.
    pub cycle: Option<Nanos>,
}

impl Loop {
    /// `cycle` replaces that of the main thread.
    pub fn load(
        path: &Path,
        registry: &Registry,
        cycle: Option<Nanos>,
    ) -> Result<Self, Diagnostics> {
        let text = Source::read(path)?.text().into();
        Self::read(Origin { path: path.into(), text, cycle }, registry)
    }

    pub fn read(origin: Origin, registry: &Registry) -> Result<Self, Diagnostics> {
        let root = Source::new(&origin.path.display().to_string(), &origin.text).yaml()?;
        let mut found = Diagnostics::default();
        let fields = root.fields(&KEYS.map(|(key, _)| key), &mut found);
        if let Some(node) = fields.get("format").filter(|node| node.integer(1..=1).is_err()) {
            return Err(node.mismatch("1", "use a later version of tactum").into());
        }
        let folder: Arc<Path> = origin.path.parent().unwrap_or(Path::new("")).into();
        let mut threads = threads::read(&fields, origin.cycle, &mut found);
        let mut registry = registry.clone();
        load_plugins(&fields, &folder, &mut registry, &mut found)?;
        registry.add_block(by_state::block_type(states::names(&fields)));

        let parts = read_parts(&fields, &registry, &folder, &threads, &mut found)?;
        if parts.is_empty() && !found.has_errors() {
            let fix =
                "add `blocks:` and under it a line such as `one: { type: constant, value: 1 }`";
            found.push(root.place.error("there are no blocks and no devices", fix));
        }
        let mut assembly = assemble(parts, &mut found);
        let order = threads::connect(&mut threads, &assembly, &mut found);
        let states = States::read(&fields, &mut assembly, &mut found);
        let faults = states::read_faults(&fields, &mut assembly, &states, &mut found);
        let record = RecordPlan::read(fields.get("record"), &mut assembly, &states, &mut found);
        let notes = assembly.parts.iter().map(|part| Notes::read(part, &mut found)).collect();
        let policy = Policy::read(&fields, &threads, &mut found);
        let serve =
            fields.get("serve").map(|node| read_serve(node, &mut found)).unwrap_or_default();
        let name = fields.get("name").and_then(|node| found.keep(node.text()));
        let stem = || origin.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = name.map_or_else(stem, Into::into);

        let warnings = in_the_files_order(found).into_result()?;
        let Assembly { parts, layout, links, .. } = assembly;
        Ok(Self {
            name,
            threads,
            policy,
            serve,
            warnings,
            origin,
            parts,
            layout,
            links,
            order,
            notes,
            states,
            faults,
            record,
        })
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The names of the devices, and whether each is simulated.
    pub fn devices(&self) -> impl Iterator<Item = (&str, bool)> {
        let devices = self.parts.iter().zip(&self.links).filter(|(part, _)| !part.is_block());
        devices.map(|(part, links)| (&*part.name, links.simulated))
    }

    pub fn block_count(&self) -> usize {
        self.order.len()
    }

    /// Whether it drives anything real, and so needs arming and a supervisor.
    pub fn has_real_outputs(&self) -> bool {
        self.links.iter().any(|links| !links.simulated && !links.gates.is_empty())
    }

    /// Whether a device ends the run.
    pub fn ends_by_itself(&self) -> bool {
        self.links.iter().any(|links| links.finishes)
    }

    /// Fresh blocks and devices from `parts`, which differ from the file's at most in their tuning.
    pub(crate) fn build(&self, parts: Vec<Part>) -> Result<Vec<Built>, Problem> {
        let mut found = Diagnostics::default();
        let Assembly { built, layout, .. } = assemble(parts, &mut found);
        let slots =
            |layout: &Layout| -> Vec<Input> { layout.signals.iter().map(|s| s.slot).collect() };
        match found.into_iter().find(|it| it.severity == tactum_config::Severity::Error) {
            Some(error) => {
                Err(Problem::new(format!("{}: {}", error.place, error.cause), error.fix))
            }
            None if slots(&layout) == slots(&self.layout) => Ok(built),
            None => Err(Problem::new(
                "the signals have changed since the loop file was checked",
                "leave the files that it names alone while it starts",
            )),
        }
    }

    /// The thread that writes a signal. Each thread writes the loop's own for itself.
    pub(crate) fn thread_of(&self, signal: usize) -> Option<usize> {
        self.layout.signals[signal].part.map(|part| self.parts[part].thread)
    }
}

fn assemble(parts: Vec<Part>, found: &mut Diagnostics) -> Assembly {
    Assembly::new(parts, &OWN_SIGNALS.map(|(name, shape, _)| (name, shape)), found)
}

/// Without its plug-ins, every block of theirs would be an error too.
fn load_plugins(
    fields: &Fields<'_>,
    folder: &Path,
    registry: &mut Registry,
    found: &mut Diagnostics,
) -> Result<(), Diagnostics> {
    let mut load = |node: &Node| {
        let loaded = crate::plugin::load(&folder.join(node.text()?), registry);
        loaded.map_err(|problem| node.place.error(problem.cause(), problem.fix()))
    };
    let nodes = fields.get("plugins").map_or(&[][..], Node::items);
    let failures = nodes.iter().filter(|node| found.keep(load(node)).is_none()).count();
    if failures == 0 { Ok(()) } else { Err(found.clone()) }
}

fn read_parts(
    fields: &Fields<'_>,
    registry: &Registry,
    folder: &Arc<Path>,
    threads: &[Thread],
    found: &mut Diagnostics,
) -> Result<Vec<Part>, Diagnostics> {
    let mut parts: Vec<Part> = Vec::new();
    let mut devices = std::collections::HashMap::new();
    for (key, section) in [("devices", Section::Devices), ("blocks", Section::Blocks)] {
        let entries = fields.get(key).map(|node| node.entries(found)).unwrap_or_default();
        for entry in entries {
            if parts.len() == PART_LIMIT {
                let cause = format!("there are more than {PART_LIMIT} blocks and devices");
                found.push(entry.key_place.error(cause, "use arrays, or several loops"));
            }
            if parts.len() == PART_LIMIT || found.is_full() {
                return Err(found.clone());
            }
            if let Some(other) = devices.get(&entry.key) {
                let cause = format!("a device is called `{}` too", entry.key);
                found.push(entry.key_place.error(cause, "rename one").against(other));
                continue;
            }
            if section == Section::Devices {
                devices.insert(entry.key.clone(), entry.key_place.clone());
            }
            let thread = threads::of(threads, entry, lookup(&entry.node, "thread"), found);
            let around = Surroundings { registry, folder, thread, period: threads[thread].period };
            parts.push(Part::read(entry, section, &around, found));
        }
    }
    Ok(parts)
}

fn read_serve(node: &Node, found: &mut Diagnostics) -> Serve {
    let fields = node.fields(&["http", "epics", "corba"], found);
    let [http, epics, corba] = ["http", "epics", "corba"].map(|key| fields.get(key).cloned());
    Serve { http, epics, corba }
}

fn in_the_files_order(found: Diagnostics) -> Diagnostics {
    let mut all: Vec<_> = found.into_iter().collect();
    all.sort_by_key(|diagnostic| diagnostic.place.line());
    all.dedup();
    let mut sorted = Diagnostics::default();
    sorted.extend(all);
    sorted
}
