//! Resolves a link's name, when the database is loaded or when a client rewrites the link.

use std::collections::HashMap;
use std::sync::{Arc, MutexGuard};

use tactum_core::signal::ScalarType;
use tactum_core::sync::lock;

use super::link::{Inherit, Link, Named, Process, Route, record_and_field};
use super::record::Record;
use super::remote::{Port, Remote};
use super::schema::slots::*;
use super::schema::{Field, Role, Type};
use super::shared::Shared;

/// How many links of each kind clients may add to those that the files have.
pub const SPARE_LINKS: usize = 256;

/// A link, by its holder and its field.
type Key = (u32, u16);

#[derive(Default)]
pub struct Wiring {
    pub texts: HashMap<Key, Box<str>>,
    /// For each scanner, where its links' ports are.
    pub ports: Vec<HashMap<Key, usize>>,
    /// For each scanner, how many it has room for.
    pub port_limits: Vec<usize>,
    pub relays: HashMap<Key, u32>,
    pub spare_relays: Vec<u32>,
    pub listeners: usize,
    pub is_loaded: bool,
    pub remote: Remote,
}

impl Shared {
    pub fn wiring(&self) -> MutexGuard<'_, Wiring> {
        lock(&self.wiring)
    }
}

/// The record and the field that a link names, and whether it asks for the record's time.
pub fn names<'a>(named: &Named<'a>, holder: &Field) -> (&'a str, &'a str, bool) {
    match record_and_field(named.channel) {
        (record, "TIME") if holder.slot == TSEL => (record, "VAL", true),
        // Long strings cross links whole, so the `$` that asks for it changes nothing.
        (record, field) => (
            record,
            Some(field.trim_end_matches('$')).filter(|f| !f.is_empty()).unwrap_or("VAL"),
            false,
        ),
    }
}

impl Wiring {
    pub fn port_of(&self, holder: &Record, field: &Field) -> Option<usize> {
        self.ports[usize::from(holder.owner)].get(&(holder.id, field.index)).copied()
    }

    /// A port that comes with the link belongs in the holder's scanner, at the link's target.
    pub fn connect(
        &mut self,
        shared: &Arc<Shared>,
        holder: &Record,
        field: &'static Field,
        named: &Named<'_>,
    ) -> Result<(Link, Option<Port>), String> {
        let (name, field_name, time) = names(named, field);
        let mut link =
            Link { process: named.process, inherit: named.inherit, time, ..Link::default() };
        let (key, role) = ((holder.id, field.index), field.kind);
        let full = || format!("clients have added more than {SPARE_LINKS} such links");
        let found = shared.find(name, field_name);
        let as_client = found.is_none() || !matches!(link.process, Process::No | Process::Passive);
        if role == Type::Link(Role::Forward) && as_client && field_name != "PROC" {
            return Ok((Link::default(), None));
        }
        // The text of a link is not in the cycle's reach, so such a field is asked of the server.
        let Some((record, target)) =
            found.filter(|(_, target)| !matches!(target.kind, Type::Link(_)))
        else {
            let ports = &mut self.ports[usize::from(holder.owner)];
            let index = ports.get(&key).copied().unwrap_or(ports.len());
            if index >= self.port_limits[usize::from(holder.owner)] {
                return Err(full());
            }
            ports.insert(key, index);
            (link.route, link.target) = (Route::Remote, index as u32);
            let channel = if time { name } else { named.channel };
            return Ok((link, Some(self.remote.open(shared, holder, field, channel, link)?)));
        };
        (link.target, link.field) = (record.id, target.index);
        if record.owner == holder.owner && !as_client {
            link.route = Route::Near;
            link.plain = (target.slot, target.kind) == (VAL, Type::Number(ScalarType::F64))
                && (link.process, link.inherit) == (Process::No, Inherit::Nothing);
        } else if role == Type::Link(Role::Output) {
            let relay = self
                .relays
                .get(&key)
                .copied()
                .or_else(|| self.spare_relays.pop())
                .ok_or_else(full)?;
            self.relays.insert(key, relay);
            shared.records[relay as usize].set_bits(OUT, link.pack());
            (link.route, link.target) = (Route::Relay, relay);
        } else {
            link.route = Route::Far;
        }
        // While loading, no link has an entry yet, and looking for it would take quadratic time.
        let is_entry = |(other, slot): (&Record, Slot)| other.id == holder.id && slot == field.slot;
        let is_listed = || self.is_loaded && shared.listeners(record).any(is_entry);
        if link.process.listens() && !is_listed() {
            shared.listen(self.listeners, record, holder, field.slot).ok_or_else(full)?;
            self.listeners += 1;
        }
        Ok((link, None))
    }
}
