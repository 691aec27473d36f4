//! Builds a checked database, resolves its links and initialises its records.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use tactum_config::Diagnostics;
use tactum_core::signal::Value;
use tactum_core::{Bytes, Nanos};
use tactum_sys::bell::Bell;

use super::Findings;
use super::binding::Bindings;
use super::draft::{Draft, Entry, Pending};
use super::partition::Share;
use super::room::make_room;
use super::writes::{self, Write};
use crate::ca::{AccessRules, ClientConfig, Events, Kind, Values};
use crate::calc::Machine;
use crate::db::link::{Link, Process, Route, Written};
use crate::db::record::Record;
use crate::db::remote::carried;
use crate::db::scan::{Completions, Lists, State};
use crate::db::schema::slots::*;
use crate::db::schema::{Field, RecordType, Role, Type};
use crate::db::shared::{Door, EventRecords, Shared};
use crate::db::values::Data;
use crate::db::wiring::{SPARE_LINKS, Wiring};
use crate::db::{Database, Moment, NoPlant, Plant, Scanner, number, requests};

/// A scanner with a period up to this serves clients between its cycles, without being woken.
const UNDISTURBED: Nanos = Nanos::from_millis(1);
const UPDATES: std::ops::RangeInclusive<usize> = 8192..=65_536;
/// The longest array that a compress record takes from another IOC, unless N times NSAM is more.
const REMOTE_ELEMENTS: usize = 16_384;
/// The choices of PINI that process a record when the IOC starts, in their order.
const STARTING: std::ops::RangeInclusive<i64> = 1..=3;

/// A database that has been found sound, and of which nothing runs yet.
pub struct Loaded {
    pub findings: Findings,
    pub rules: Option<AccessRules>,
    records: Vec<Record>,
    names: HashMap<Box<str>, u32>,
    /// In the order of their holders.
    links: Vec<Unresolved>,
    scan_names: Vec<String>,
    periods: Vec<Option<Nanos>>,
    /// Its numbers are those of the draft, which each record's `RANK` holds for now.
    bindings: Bindings,
    shares: Vec<Share>,
    writes: Vec<Write>,
}

struct Unresolved {
    holder: u32,
    field: &'static Field,
    text: Box<str>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The records refused these `dbpf` commands.
    #[error("{0}")]
    Script(Diagnostics),
    #[error("{0}")]
    Machine(String),
}

impl From<String> for StartError {
    fn from(cause: String) -> Self {
        Self::Machine(cause)
    }
}

impl Loaded {
    pub(super) fn new(
        draft: Draft,
        bindings: Bindings,
        shares: Vec<Share>,
        rules: Option<AccessRules>,
        writes: Vec<Write>,
    ) -> Self {
        let Draft { entries, mut names, links, scan_names, periods, found: findings, .. } = draft;
        let (mut renumbered, mut kept) = (Vec::with_capacity(entries.len()), 0);
        let renumber = |mut entry: Entry| {
            entry.record.id = kept;
            entry.record.set_bits(RANK, renumbered.len() as u64);
            renumbered.push(kept);
            kept += u32::from(!entry.is_deleted);
            (!entry.is_deleted).then_some(entry.record)
        };
        // Collecting reuses the memory of the entries.
        let records = entries.into_iter().filter_map(renumber).collect();
        names.values_mut().for_each(|id| *id = renumbered[*id as usize]);
        let links = links
            .into_iter()
            .map(|Pending { holder, field, text, .. }| Unresolved {
                holder: renumbered[holder as usize],
                field,
                text,
            })
            .collect();
        Self {
            findings,
            rules,
            records,
            names,
            links,
            scan_names,
            periods,
            bindings,
            shares,
            writes,
        }
    }

    /// The name and type of each record, in the order of loading.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (&str, &'static str)> {
        self.records.iter().map(|record| (&*record.name, record.kind.name()))
    }

    /// The period of each scanner, and how many records it has.
    pub fn scanners(&self) -> impl Iterator<Item = (Option<Nanos>, usize)> {
        self.shares.iter().map(|share| (share.period, share.records))
    }

    pub fn memory(&self) -> Bytes {
        Bytes(self.records.iter().map(|record| record.size() as u64 + 256).sum())
    }

    /// Connects the links, processes the records with PINI and makes a script's writes. Links to
    /// other IOCs start a thread, which inherits the caller's CPUs.
    pub fn start(
        self,
        client: ClientConfig,
        moment: Moment,
        plant: &mut (dyn Plant + Send),
    ) -> Result<(Database, Vec<Scanner>), StartError> {
        let Self {
            mut records,
            names,
            links,
            scan_names,
            periods,
            mut bindings,
            shares,
            writes,
            ..
        } = self;
        let named = records.len();
        let mut wiring = Wiring { ports: vec![HashMap::new(); shares.len()], ..Wiring::default() };
        wiring.remote.config = Some(client);
        wiring.port_limits = vec![usize::MAX; shares.len()];
        let listening = add_relays(&mut records, &links, &mut wiring)?;
        // Spare room would be locked in memory too.
        records.shrink_to_fit();
        let (mut doors, mut receivers) = (Vec::new(), Vec::new());
        for share in &shares {
            let is_woken =
                share.period.is_none_or(|period| period > UNDISTURBED) && !share.has_plant;
            let bell = is_woken.then(Bell::new).transpose().map_err(|error| error.to_string())?;
            let (sender, receiver) = requests::queue();
            doors.push(Door::new(bell, sender));
            receivers.push(receiver);
        }
        let shared = Arc::new(Shared {
            records,
            names,
            scan_names,
            periods,
            doors,
            events: Events::new((4 * named).clamp(*UPDATES.start(), *UPDATES.end()))
                .map_err(|error| error.to_string())?,
            listeners: (0..listening + SPARE_LINKS).map(|_| AtomicU64::new(0)).collect(),
            event_records: EventRecords::new(named),
            wiring: Mutex::new(wiring),
        });
        let database = Database { shared: Arc::clone(&shared) };
        let mut scanners: Vec<_> = (0..)
            .zip(&shares)
            .zip(receivers)
            .map(|((number, share), receiver)| scanner(&shared, number, share, receiver))
            .collect();
        connect(&shared, &links, &bindings, &mut scanners)?;
        for record in &shared.records[..named] {
            let routines = &mut scanners[usize::from(record.owner)].state.routines;
            if let Some(routine) = bindings.routines.remove(&(record.bits(RANK) as u32)) {
                routines.push(routine);
                record.set_bits(ROUTINE, routines.len() as u64);
            }
        }
        shared.wiring().texts =
            links.into_iter().map(|link| ((link.holder, link.field.index), link.text)).collect();

        let stack = scanners.iter().map(Scanner::stack_size).max().unwrap_or(0) + (256 << 10);
        let mut refused = Diagnostics::default();
        std::thread::scope(|scope| {
            let work = || {
                initialise(&shared, named, &mut scanners, moment, plant);
                refused = writes::carry_out(&writes, &database, &mut scanners, moment, plant);
            };
            std::thread::Builder::new().stack_size(stack).spawn_scoped(scope, work).map(drop)
        })
        .map_err(|error| error.to_string())?;
        refused.into_result().map_err(StartError::Script)?;
        Ok((database, scanners))
    }
}

fn relay(elements: usize, element_type: i64) -> Result<Record, String> {
    let mut relay = Record::new(RecordType::Waveform, "");
    relay.set_bits(NELM, elements as u64);
    relay.set_int(FTVL, element_type);
    make_room(&mut relay, &mut 0).map(|()| relay)
}

/// Gives each CA output link a relay, and adds the spare ones. Returns the number of CP links.
fn add_relays(
    records: &mut Vec<Record>,
    links: &[Unresolved],
    wiring: &mut Wiring,
) -> Result<usize, String> {
    let mut listening = 0;
    let add = |records: &mut Vec<Record>, mut relay: Record| {
        relay.id = records.len() as u32;
        records.push(relay);
        records.len() as u32 - 1
    };
    for Unresolved { holder: id, field, text } in links {
        let Type::Link(role) = field.kind else { continue };
        let Written::Channel(named) = Written::parse(text, role) else { continue };
        listening += usize::from(named.process.listens());
        if role == Role::Output && named.process == Process::Client {
            let holder = &records[*id as usize];
            let relay = match carried(holder, field).map(|field| (field, field.kind)) {
                Some((array, Type::Array { element: Some(element), .. }))
                    if holder.capacity(array) > 1 =>
                {
                    relay(holder.capacity(array), holder.int(element))
                }
                _ => relay(1, 0),
            };
            wiring.relays.insert((*id, field.index), add(records, relay?));
        }
    }
    for _ in 0..SPARE_LINKS {
        wiring.spare_relays.push(add(records, relay(1, 0)?));
    }
    Ok(listening)
}

fn scanner(
    shared: &Arc<Shared>,
    number: u16,
    share: &Share,
    requests: requests::Receiver,
) -> Scanner {
    let own = || shared.records.iter().filter(|record| record.owner == number);
    let pulses = own().filter(|record| record.kind == RecordType::Bo).count();
    let relays = shared.records.iter().rev().take_while(|record| record.name.is_empty());
    let state = State {
        number,
        scan: share
            .period
            .and_then(|period| shared.periods.iter().position(|known| *known == Some(period))),
        period: share.period,
        has_plant: share.has_plant,
        records: share.records,
        lists: Lists::new(share.records, shared.periods.len(), share.records + pulses),
        requests,
        completions: Completions::default(),
        ports: Vec::new(),
        connected_links: Vec::with_capacity(
            own().filter(|record| record.kind == RecordType::Calcout).count(),
        ),
        routines: Vec::new(),
        machine: Machine::default(),
        chain: Vec::with_capacity(share.records),
        mail: 0,
        depth: 0,
        depth_limit: share.nesting,
        doubles: Vec::with_capacity(1),
        relayed: relays.max_by_key(|relay| relay.size()).map(|largest| {
            let copy = largest.blank();
            copy.set_bits(VAL, largest.bits(VAL));
            copy
        }),
        processed: 0,
    };
    Scanner { shared: Arc::clone(shared), state }
}

fn connect(
    shared: &Arc<Shared>,
    links: &[Unresolved],
    bindings: &Bindings,
    scanners: &mut [Scanner],
) -> Result<(), String> {
    let mut wiring = shared.wiring();
    for Unresolved { holder: id, field, text } in links {
        let (holder, Type::Link(role)) = (&shared.records[*id as usize], field.kind) else {
            continue;
        };
        let state = &mut scanners[usize::from(holder.owner)].state;
        let signal = bindings.signals.get(&(holder.bits(RANK) as u32));
        let link = match (Written::parse(text, role), signal) {
            (Written::Channel(named), _) => {
                let (link, port) = wiring.connect(shared, holder, field, &named)?;
                state.ports.extend(port.map(Some));
                link
            }
            (Written::Address(_), Some(signal)) => {
                state.doubles.reserve(signal.length);
                Link { route: Route::Signal, target: signal.number, ..Link::default() }
            }
            _ => continue,
        };
        holder.set_bits(field.slot, link.pack());
        if holder.kind == RecordType::Compress && field.slot == INP {
            state.doubles.reserve(match link.route {
                Route::Near | Route::Far => shared.target(link).0.capacity(shared.target(link).1),
                _ => holder
                    .count(NSAM)
                    .saturating_mul(holder.count(N))
                    .clamp(REMOTE_ELEMENTS, 1 << 24),
            });
        }
    }
    for (scanner, limit) in scanners.iter_mut().zip(&mut wiring.port_limits) {
        *limit = scanner.state.ports.len() + SPARE_LINKS;
        scanner.state.ports.resize_with(*limit, || None);
    }
    wiring.is_loaded = true;
    Ok(())
}

fn initialise(
    shared: &Shared,
    named: usize,
    scanners: &mut [Scanner],
    moment: Moment,
    plant: &mut dyn Plant,
) {
    let mut order: Vec<_> = shared.records[..named].iter().collect();
    order.sort_by_key(|record| record.kind);
    let wiring = shared.wiring();
    let constants = |record: &Record, link: Slot, into: Slot| {
        let text =
            record.schema.find(link).and_then(|link| wiring.texts.get(&(record.id, link.index)));
        match text.map(|text| Written::parse(text, Role::Input)) {
            Some(Written::Constant(elements)) => {
                store_constant(record, record.schema.at(into), &elements).is_some()
            }
            _ => false,
        }
    };
    // Joining in the order of the lists keeps it linear.
    let mut listed = order.clone();
    listed.sort_by_key(|record| (record.int(SCAN), record.int(PHAS)));
    for record in listed {
        scanners[usize::from(record.owner)].pass(moment, &mut NoPlant).join_scan(record);
    }
    for record in &order {
        let mut pass = scanners[usize::from(record.owner)].pass(moment, plant);
        pass.initialise(record, &|link, into| constants(record, link, into));
    }
    drop(wiring);
    order.sort_by_key(|record| (record.int(PINI), record.int(PHAS)));
    for record in order.iter().filter(|record| STARTING.contains(&record.int(PINI))) {
        scanners[usize::from(record.owner)].pass(moment, plant).process(record);
    }
    for source in &shared.records {
        for (holder, slot) in shared.listeners(source) {
            scanners[usize::from(holder.owner)]
                .pass(moment, plant)
                .greet(holder, holder.link(slot));
        }
    }
}

fn store_constant(record: &Record, field: &Field, elements: &[String]) -> Option<()> {
    let mut values = Values::default();
    for element in elements {
        match (record.kind_of(field), record.number_type(field)) {
            (Kind::Number(byte), _) if byte.bits() == 8 && number::float(element).is_none() => {
                element
                    .bytes()
                    .chain([0])
                    .for_each(|code| values.push(Value::from_bits(byte, code.into())));
            }
            (_, Some(number)) => values.push(number::constant(element, number)?),
            (_, None) => values.push_text(element.as_bytes()),
        }
    }
    record.store(field, Data::Many(&values))
}
