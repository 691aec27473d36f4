//! What the naming service remembers.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use super::{Binding, Component, Missing, Name};
use crate::ior::Ior;

const MAX_CONTEXTS: usize = 10_000;
const MAX_BINDINGS: usize = 100_000;
/// Of all names and references together.
const MAX_BYTES: usize = 64 << 20;
const MAX_REFERENCE: usize = 64 << 10;
const MAX_COMPONENT: usize = 1024;

pub(super) type Key = Vec<u8>;

pub(super) struct Entry {
    pub ior: Ior,
    pub is_context: bool,
    /// The key, if it is a context of this service.
    pub local: Option<Key>,
}

pub(super) enum Refusal {
    NotFound(Missing, Name),
    CannotProceed(Ior, Name),
    InvalidName,
    AlreadyBound,
    NotEmpty,
    Full,
    Destroyed,
}

#[derive(Default)]
pub(super) struct Tree {
    pub contexts: HashMap<Key, BTreeMap<Component, Entry>>,
    bindings: usize,
    bytes: usize,
    /// Since it was last stored.
    pub has_changed: bool,
}

impl Tree {
    pub fn add_context(&mut self, key: &[u8]) -> Result<(), Refusal> {
        if self.contexts.len() >= MAX_CONTEXTS {
            return Err(Refusal::Full);
        }
        self.contexts.insert(key.into(), BTreeMap::new());
        self.has_changed = true;
        Ok(())
    }

    pub fn remove_context(&mut self, key: &[u8]) -> Result<(), Refusal> {
        if !self.entries(key)?.is_empty() {
            return Err(Refusal::NotEmpty);
        }
        self.contexts.remove(key);
        self.has_changed = true;
        Ok(())
    }

    pub fn resolve(&self, start: &[u8], name: &Name) -> Result<&Ior, Refusal> {
        let (key, last) = self.parent(start, name)?;
        let entry = self.entries(&key)?.get(last);
        entry.map(|entry| &entry.ior).ok_or_else(|| missing(Missing::Node, last))
    }

    pub fn bind(
        &mut self,
        start: &[u8],
        name: &Name,
        entry: Entry,
        may_replace: bool,
    ) -> Result<(), Refusal> {
        let (key, last) = self.parent(start, name)?;
        let old = match self.entries(&key)?.get(last) {
            Some(_) if !may_replace => return Err(Refusal::AlreadyBound),
            Some(old) if old.is_context != entry.is_context => {
                let why = if old.is_context { Missing::NotObject } else { Missing::NotContext };
                return Err(missing(why, last));
            }
            old => old.map(|old| cost(last, old)),
        };
        let bindings = self.bindings + usize::from(old.is_none());
        let bytes = self.bytes - old.unwrap_or(0) + cost(last, &entry);
        if bindings > MAX_BINDINGS || bytes > MAX_BYTES || cost(last, &entry) > MAX_REFERENCE {
            return Err(Refusal::Full);
        }
        (self.bindings, self.bytes, self.has_changed) = (bindings, bytes, true);
        self.contexts.entry(key).or_default().insert(last.clone(), entry);
        Ok(())
    }

    pub fn unbind(&mut self, start: &[u8], name: &Name) -> Result<(), Refusal> {
        let (key, last) = self.parent(start, name)?;
        let removed = self.contexts.get_mut(&key).and_then(|entries| entries.remove(last));
        self.bytes -= cost(last, &removed.ok_or_else(|| missing(Missing::Node, last))?);
        self.bindings -= 1;
        self.has_changed = true;
        Ok(())
    }

    /// In the order of their names, so that an iterator has to remember only the last.
    pub fn list(&self, key: &[u8], after: Option<&Component>) -> impl Iterator<Item = Binding> {
        let range = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let entries = self.contexts.get(key).map(|entries| entries.range::<Component, _>(range));
        entries.into_iter().flatten().map(|(component, entry)| Binding {
            name: Name(vec![component.clone()]),
            is_context: entry.is_context,
        })
    }

    fn entries(&self, key: &[u8]) -> Result<&BTreeMap<Component, Entry>, Refusal> {
        self.contexts.get(key).ok_or(Refusal::Destroyed)
    }

    /// The context in which the last part of `name` belongs, and that part.
    fn parent<'n>(&self, start: &[u8], name: &'n Name) -> Result<(Key, &'n Component), Refusal> {
        let (last, way) = name.0.split_last().ok_or(Refusal::InvalidName)?;
        if last.id.len() + last.kind.len() > MAX_COMPONENT {
            return Err(Refusal::InvalidName);
        }
        let mut key = start;
        for (index, component) in way.iter().enumerate() {
            let rest = |from: usize| Name(name.0[from..].into());
            key = match self.entries(key)?.get(component) {
                None => return Err(Refusal::NotFound(Missing::Node, rest(index))),
                Some(Entry { is_context: false, .. }) => {
                    return Err(Refusal::NotFound(Missing::NotContext, rest(index)));
                }
                Some(Entry { local: Some(key), .. }) if self.contexts.contains_key(key) => key,
                // Calling another service would let it hold up all our clients.
                Some(other) => {
                    return Err(Refusal::CannotProceed(other.ior.clone(), rest(index + 1)));
                }
            };
        }
        Ok((key.into(), last))
    }
}

fn missing(why: Missing, component: &Component) -> Refusal {
    Refusal::NotFound(why, Name(vec![component.clone()]))
}

fn cost(component: &Component, Entry { ior, .. }: &Entry) -> usize {
    let profiles = ior.profiles.iter().map(|profile| size_of_val(profile) + profile.data.len());
    component.id.len() + component.kind.len() + ior.type_id.len() + profiles.sum::<usize>()
}
