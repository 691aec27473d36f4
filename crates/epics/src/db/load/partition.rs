//! Divides the records among the scanners.
//!
//! Records that process or write each other form a group, and a group belongs to the fastest scan
//! among its records. Merely reading a number does not join two records, so a fast scan is not
//! burdened with the slow ones that watch it or give it its set points.

use tactum_core::Nanos;

use super::binding::Bindings;
use super::draft::Draft;
use crate::db::link::{Process, Written};
use crate::db::schema::slots::*;
use crate::db::schema::{Role, Type};
use crate::db::wiring;

/// How deep records may process each other, forward links aside.
const NESTING_LIMIT: usize = 10_000;
/// The same on the plant's thread, whose stack is not ours to choose.
const PLANT_NESTING: usize = 50;
/// For links that clients add.
const SPARE_NESTING: usize = 32;

/// What one scanner will have.
#[derive(Clone, Default)]
pub struct Share {
    pub period: Option<Nanos>,
    pub has_plant: bool,
    pub records: usize,
    pub nesting: usize,
}

struct Groups(Vec<u32>);

impl Groups {
    fn of(&mut self, mut record: u32) -> usize {
        while self.0[record as usize] != record {
            let parent = self.0[record as usize];
            self.0[record as usize] = self.0[parent as usize];
            record = parent;
        }
        record as usize
    }

    fn join(&mut self, one: u32, other: u32) {
        let (one, other) = (self.of(one), self.of(other));
        self.0[one.max(other)] = one.min(other) as u32;
    }
}

/// Sets each record's owner. The fastest scanner is first, and the one without a period last.
pub fn divide(draft: &mut Draft, bindings: &Bindings, plant: Option<Nanos>) -> Vec<Share> {
    let count = draft.entries.len();
    let (mut groups, mut nests) = (Groups((0..count as u32).collect()), vec![false; count]);
    for link in &draft.links {
        let Written::Channel(named) = link.written() else { continue };
        let (name, field, _) = wiring::names(&named, link.field);
        let Some(&id) = draft.names.get(name) else { continue };
        let target = &draft.entries[id as usize].record;
        let Some(field) = target.schema.named(field) else { continue };
        let is_number =
            target.number_type(field).is_some() && !matches!(field.kind, Type::Array { .. });
        let joins = match (link.role(), named.process) {
            (Role::Input, _) if !is_number => true,
            (Role::Input, process) => process == Process::Passive,
            (_, process) => process != Process::Client,
        };
        if joins {
            groups.join(link.holder, id);
        }
        nests[link.holder as usize] |= joins && link.field.slot != FLNK;
    }
    // The plant's thread comes before any other.
    let unscanned = (true, Nanos::MAX);
    let (mut claims, mut nesting) = (vec![unscanned; count], vec![0; count]);
    for (id, entry) in (0..).zip(&draft.entries).filter(|(_, entry)| !entry.is_deleted) {
        let group = groups.of(id);
        let period = draft.periods.get(entry.record.count(SCAN)).copied().flatten();
        let claim = match plant {
            Some(plant) if bindings.signals.contains_key(&id) || period == Some(plant) => {
                (false, plant)
            }
            _ => (true, period.unwrap_or(Nanos::MAX)),
        };
        claims[group] = claims[group].min(claim);
        nesting[group] += usize::from(nests[id as usize]);
    }
    let mut periods: Vec<_> =
        claims.iter().map(|(_, period)| *period).chain(plant).chain([Nanos::MAX]).collect();
    periods.sort_unstable();
    periods.dedup();
    let share = |period: &Nanos| Share {
        period: Some(*period).filter(|period| *period != Nanos::MAX),
        has_plant: plant == Some(*period),
        records: 0,
        nesting: SPARE_NESTING,
    };
    let mut shares: Vec<_> = periods.iter().map(share).collect();
    for (id, entry) in (0..).zip(&mut draft.entries).filter(|(_, entry)| !entry.is_deleted) {
        let group = groups.of(id);
        let owner = periods.partition_point(|period| *period < claims[group].1);
        entry.record.owner = owner as u16;
        shares[owner].records += 1;
        shares[owner].nesting =
            shares[owner].nesting.max(nesting[group].min(NESTING_LIMIT) + SPARE_NESTING);
    }
    shares
        .iter_mut()
        .filter(|share| share.has_plant)
        .for_each(|share| share.nesting = PLANT_NESTING);
    shares
}
