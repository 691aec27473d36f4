//! The `nodes` of a network file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tactum_config::{Diagnostic, Diagnostics, Entry, Fields, Node as Yaml, Place};
use tactum_core::{Nanos, Refused, text};

use super::{TIMEOUTS, data, parameters, set, time};
use crate::dictionary::{Address, Device, Write};
use crate::files::conformance::schedule_problem;
use crate::files::layout::is_name_character;
use crate::files::load_device;
use crate::network::{Draft, Identity, Node, Schedule};
use crate::pdo::Flow;
use crate::wire::NodeId;

/// At the top of the file, these hold for every node that does not say otherwise.
pub const SHARED_KEYS: [&str; 6] =
    ["chained", "optional", "pres_timeout", "soc_tolerance", "threshold", "store"];
pub const KEYS: [&str; 12] = [
    "name",
    "device",
    "inputs",
    "outputs",
    "input_bytes",
    "output_bytes",
    "safe",
    "multiplexed",
    "async_only",
    "cross_traffic",
    "parameters",
    "identity",
];

/// A node, and where the file lists it.
#[derive(Clone)]
pub struct Listed {
    pub draft: Draft,
    pub place: Place,
    pub cross_traffic: Vec<Entry>,
    /// Its signals may be missing, so nothing should be said about those.
    pub is_faulty: bool,
}

#[derive(Clone, Copy, Default)]
struct Shared {
    chained: bool,
    optional: bool,
    store: bool,
    pres_timeout: Option<Nanos>,
    soc_tolerance: Option<Nanos>,
    threshold: Option<u32>,
}

struct Reader<'a> {
    folder: &'a Path,
    shared: Shared,
    round: u8,
    /// `None` for a file that was refused.
    devices: HashMap<PathBuf, Option<Arc<Device>>>,
    found: &'a mut Diagnostics,
}

pub fn read(top: &Fields, folder: &Path, round: u8, found: &mut Diagnostics) -> Vec<Listed> {
    let shared = Shared::default().read(top, found);
    let Some(nodes) = found.keep(top.require("nodes")) else { return Vec::new() };
    let entries = match &nodes.value {
        tactum_config::Value::Map(entries) if !entries.is_empty() => &entries[..],
        _ => {
            let fix = "write each node under its id, such as `1: { device: io.xdd }`";
            found.push(match nodes.value {
                tactum_config::Value::Map(_) => nodes.place.error("`nodes` lists no node", fix),
                _ => nodes.mismatch("node ids with their settings", fix),
            });
            &[]
        }
    };
    let mut reader = Reader { folder, shared, round, devices: HashMap::new(), found };
    let mut listed: Vec<Listed> = Vec::new();
    let mut turns = (1..=round.max(1)).cycle();
    // Past 239, every entry is a duplicate.
    for entry in entries.iter().take(300) {
        let ids = reader.found.keep(ids(entry)).unwrap_or_default();
        let template = reader.template(entry);
        for id in &ids {
            let mut new = template.clone();
            let node = &mut new.draft.node;
            node.id = *id;
            node.name = match (&*node.name, ids.len()) {
                ("", _) => format!("cn{id}"),
                (name, 1) => name.into(),
                (name, _) => format!("{name}{id}"),
            };
            if node.schedule == Schedule::Multiplexed(0) {
                node.schedule = Schedule::Multiplexed(turns.next().unwrap_or(1));
            }
            if let Some(error) = clash(&new, &listed) {
                reader.found.push(error);
                break;
            }
            listed.push(new);
        }
    }
    listed
}

fn clash(new: &Listed, listed: &[Listed]) -> Option<Diagnostic> {
    let Node { id, name, .. } = &new.draft.node;
    let same_id = listed.iter().find(|old| old.draft.node.id == *id);
    let (old, cause, fix) = match same_id {
        Some(old) => (old, format!("duplicate node id {id}"), "give each node an id of its own"),
        None => {
            let old = listed.iter().find(|old| old.draft.node.name == *name)?;
            (old, format!("two nodes are called `{}`", text::excerpt(name)), "rename one")
        }
    };
    Some(new.place.error(cause, fix).against(&old.place))
}

/// `7`, `2-10` or `1,4-6`.
fn ids(entry: &Entry) -> Result<Vec<NodeId>, Diagnostic> {
    let id = |text: &str| text.trim().parse().ok().filter(|id| NodeId(*id).is_cn());
    let range = |part: &str| {
        let (first, last) = part.split_once('-').or(part.split_once("..")).unwrap_or((part, part));
        Some(id(first)?..=id(last)?).filter(|range| !range.is_empty())
    };
    let ranges: Option<Vec<_>> = entry.key.split(',').map(range).collect();
    ranges.map(|ranges| ranges.into_iter().flatten().take(240).map(NodeId).collect()).ok_or_else(
        || {
            let shown = text::excerpt(&entry.key);
            let ends = entry.key.split_once('-').and_then(|(first, last)| id(first).zip(id(last)));
            if let Some((first, last)) = ends {
                let cause = format!("the range `{shown}` runs backwards");
                return entry.key_place.error(cause, format!("write `{last}-{first}`"));
            }
            let cause = format!("`{shown}` is not a node id");
            entry.key_place.error(cause, "write an id from 1 to 239, or a range such as `2-10`")
        },
    )
}

impl Shared {
    fn read(mut self, fields: &Fields, found: &mut Diagnostics) -> Self {
        let timeout = |n: &Yaml| time(n, TIMEOUTS).map(Some);
        set(&mut self.chained, fields.get("chained"), Yaml::boolean, found);
        set(&mut self.optional, fields.get("optional"), Yaml::boolean, found);
        set(&mut self.store, fields.get("store"), Yaml::boolean, found);
        set(&mut self.pres_timeout, fields.get("pres_timeout"), timeout, found);
        set(&mut self.soc_tolerance, fields.get("soc_tolerance"), timeout, found);
        set(
            &mut self.threshold,
            fields.get("threshold"),
            |n| n.integer(0..=u32::MAX).map(Some),
            found,
        );
        self
    }
}

impl Reader<'_> {
    /// What all the nodes of an entry have in common. The name is empty unless one is given.
    fn template(&mut self, entry: &Entry) -> Listed {
        let errors_before = self.found.count(tactum_config::Severity::Error);
        let fields = entry.node.fields(&[&KEYS[..], &SHARED_KEYS].concat(), self.found);
        let shared = self.shared.read(&fields, self.found);
        let device = fields.get("device").map(|written| self.device(written));
        let is_readable = !matches!(device, Some(None));
        let mut node =
            Node { name: String::new(), device: device.flatten(), ..Node::new(NodeId::NONE) };
        set(&mut node.name, fields.get("name"), |n| name(n.text()?, &n.place), self.found);
        (node.mandatory, node.stores) = (!shared.optional, shared.store);
        node.schedule = self.schedule(&fields, shared.chained);
        node.pres_timeout = shared.pres_timeout.unwrap_or(node.pres_timeout);
        node.loss_threshold = shared.threshold.unwrap_or(node.loss_threshold);
        node.identity = identity(fields.get("identity"), node.device.as_deref(), self.found);

        let mut draft = Draft::new(node);
        if let Some(device) = draft.node.device.clone() {
            if let Some(Refused { cause, .. }) = schedule_problem(draft.node.schedule, &device) {
                let key = if draft.node.schedule == Schedule::Chained {
                    "chained"
                } else {
                    "multiplexed"
                };
                let place = fields.get(key).map_or(&entry.key_place, |written| &written.place);
                self.found.push(place.error(cause, format!("set `{key}: false` for this node")));
            }
            let actual = |address| {
                device.configured.iter().find(|w| w.address == address).map(Write::number)
            };
            draft.soc_tolerance =
                actual(Address::SOC_TOLERANCE).map(|ns| Nanos((ns as u32).into()));
            draft.threshold =
                actual(Address::LOST_SOC_THRESHOLD).map_or(draft.threshold, |n| n as u32);
        }
        draft.soc_tolerance = shared.soc_tolerance.or(draft.soc_tolerance);
        draft.threshold = shared.threshold.unwrap_or(draft.threshold);
        let mut cross_traffic = Vec::new();
        if is_readable {
            data::read(&mut draft, &fields, &entry.key_place, self.found);
            draft.parameters = parameters::read(
                fields.get("parameters"),
                draft.node.device.as_deref(),
                self.found,
            );
            if let Some(written) = fields.get("cross_traffic") {
                cross_traffic.extend(written.entries(self.found).into_iter().cloned());
            }
        }
        (draft.node.preq_version, draft.node.pres_version) =
            (mapping_version(&draft, Flow::Receive), mapping_version(&draft, Flow::Transmit));
        let is_faulty =
            !is_readable || self.found.count(tactum_config::Severity::Error) > errors_before;
        Listed { draft, place: entry.key_place.clone(), cross_traffic, is_faulty }
    }

    fn device(&mut self, written: &Yaml) -> Option<Arc<Device>> {
        let path = self.folder.join(self.found.keep(written.text())?.trim().replace('\\', "/"));
        if !path.is_file() {
            let cause = format!("there is no file `{}`", path.display());
            self.found.push(written.place.error(cause, "give its path from this file's folder"));
            return None;
        }
        let found = &mut *self.found;
        let load = |path: &PathBuf| {
            let (device, remarks) = match load_device(path) {
                Ok(loaded) => (Some(Arc::new(loaded.value)), loaded.remarks),
                Err(problems) => (None, problems),
            };
            found.extend(remarks);
            device
        };
        self.devices.entry(path).or_insert_with_key(load).clone()
    }

    /// `Multiplexed(0)` leaves the choice of a cycle to the caller.
    fn schedule(&mut self, fields: &Fields, chained: bool) -> Schedule {
        let (mut async_only, mut turn) = (false, None);
        set(&mut async_only, fields.get("async_only"), Yaml::boolean, self.found);
        let read_turn = |n: &Yaml| match (n.text()?.trim().parse::<u64>(), self.round) {
            (Err(_), _) if !n.boolean()? => Ok(None),
            (_, 0) => Err(n.place.error(
                "a multiplexed node needs the length of a round",
                "add it at the top of the file, such as `multiplex: 4`",
            )),
            (Ok(_), round) => n.integer(1..=round).map(Some),
            (Err(_), _) => Ok(Some(0)),
        };
        set(&mut turn, fields.get("multiplexed"), read_turn, self.found);
        let own_chained = fields.get("chained").filter(|_| chained);
        if usize::from(async_only)
            + usize::from(turn.is_some())
            + usize::from(own_chained.is_some())
            > 1
        {
            let cause = "a node can be only one of chained, multiplexed and async-only";
            let written = own_chained.or(fields.get("multiplexed"));
            self.found.extend(written.map(|written| written.place.error(cause, "keep one")));
        }
        match (async_only, turn, chained) {
            (true, ..) => Schedule::AsyncOnly,
            (_, Some(turn), _) => Schedule::Multiplexed(turn),
            (.., true) => Schedule::Chained,
            _ => Schedule::Polled,
        }
    }
}

fn mapping_version(draft: &Draft, flow: Flow) -> u8 {
    let address = flow.version_address(0);
    let written =
        draft.parameters.iter().rfind(|write| write.address == address).map(Write::number);
    written.or_else(|| draft.node.device.as_ref()?.default_number(address)).unwrap_or(0) as u8
}

pub fn name(written: &str, place: &Place) -> Result<String, Diagnostic> {
    let name = written.trim();
    if (1..=64).contains(&name.chars().count()) && name.chars().all(is_name_character) {
        return Ok(name.into());
    }
    let cause = format!("`{}` cannot be a name", text::excerpt(name));
    Err(place.error(cause, "use up to 64 letters, digits, `_` and `-`"))
}

/// A replacement may be of another revision, so a device file's revision is not demanded.
fn identity(written: Option<&Yaml>, device: Option<&Device>, found: &mut Diagnostics) -> Identity {
    let stated =
        |address| device.and_then(|device| device.default_number(address)).unwrap_or(0) as u32;
    let mut values =
        [stated(Address::DEVICE_TYPE), stated(Address::VENDOR), stated(Address::PRODUCT), 0, 0];
    if let Some(fields) = written.map(|written| written.fields(&Identity::KEYS, found)) {
        for (key, value) in Identity::KEYS.iter().zip(&mut values) {
            set(value, fields.get(key), |n| n.integer(0..=u32::MAX), found);
        }
    }
    let [device_type, vendor, product, revision, serial] = values;
    Identity { device_type, vendor, product, revision, serial }
}
