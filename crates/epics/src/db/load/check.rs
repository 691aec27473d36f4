//! What can be checked only when all files have been read.

use tactum_config::{Diagnostic, closest};
use tactum_core::text::excerpt;

use super::draft::{Draft, Lacking, Pending};
use super::{Findings, Loaded, Loader, binding, partition};
use crate::ca::AccessRules;
use crate::db::link::{Named, Process, Written};
use crate::db::plant::Drivers;
use crate::db::record::Record;
use crate::db::schema::{FIXED, Role, Type};
use crate::db::wiring;

/// Looking for a similar name takes a pass over all of them.
const SUGGESTIONS: usize = 10;

impl Loader {
    /// With `skip`, records that need something we lack are left out. Without it, that is an error.
    pub fn finish(mut self, drivers: &mut dyn Drivers, skip: bool) -> Result<Loaded, Findings> {
        let rules = self.access_source().map(|source| AccessRules::parse(&source));
        let mut draft = self.draft;
        match &rules {
            Some(Ok(rules)) => draft.found.diagnostics.extend(rules.warnings().clone()),
            Some(Err(errors)) => draft.found.diagnostics.extend(errors.clone()),
            None => {}
        }
        draft.drop_overridden_links();
        let bindings = binding::bind(&mut draft, drivers);
        draft.leave_out();
        draft.check_links();
        for write in &self.writes {
            if let Some(fault) = write.fault(&draft) {
                draft.report(fault);
            }
        }
        if draft.found.diagnostics.has_errors() || !skip && !draft.found.lacks.is_empty() {
            return Err(draft.found);
        }
        let shares = partition::divide(&mut draft, &bindings, drivers.period());
        Ok(Loaded::new(draft, bindings, shares, rules.and_then(Result::ok), self.writes))
    }
}

impl Pending {
    pub fn written(&self) -> Written<'_> {
        Written::parse(&self.text, self.role())
    }

    pub fn role(&self) -> Role {
        if let Type::Link(role) = self.field.kind { role } else { Role::Input }
    }

    pub fn error(&self, cause: String, fix: impl Into<String>) -> Diagnostic {
        self.spot.place(&self.text).error(cause, fix)
    }

    fn warning(&self, cause: String, fix: impl Into<String>) -> Diagnostic {
        self.spot.place(&self.text).warning(cause, fix)
    }
}

impl Draft {
    pub fn record(&self, name: &str) -> Option<&Record> {
        self.names.get(name).map(|id| &self.entries[*id as usize].record)
    }

    /// Leaves the links' cells empty, and the links in the order of their holders.
    fn drop_overridden_links(&mut self) {
        let (entries, mut number) = (&self.entries, 0);
        self.links.retain(|link| {
            let entry = &entries[link.holder as usize];
            number += 1;
            let is_last = entry.record.bits(link.field.slot) == number;
            if is_last {
                entry.record.set_bits(link.field.slot, 0);
            }
            is_last && !entry.is_deleted && !link.text.trim().is_empty()
        });
        self.links.sort_by_key(|link| link.holder);
    }

    fn leave_out(&mut self) {
        for id in 0..self.entries.len() {
            let entry = &mut self.entries[id];
            if !entry.lacks.is_empty() && !entry.is_deleted {
                entry.is_deleted = true;
                let name = entry.record.name.clone();
                for Lacking { spot, what, .. } in std::mem::take(&mut entry.lacks) {
                    self.lack(&spot, what, Some(&name));
                }
            }
        }
        let entries = &self.entries;
        self.names.retain(|_, id| !entries[*id as usize].is_deleted);
        self.links.retain(|link| !entries[link.holder as usize].is_deleted);
        self.found.lacks.sort_by(|a, b| {
            (a.place.file_name(), a.place.line()).cmp(&(b.place.file_name(), b.place.line()))
        });
    }

    fn check_links(&mut self) {
        let (mut warnings, mut suggestions) = (Vec::new(), SUGGESTIONS);
        for link in &self.links {
            if let Written::Channel(named) = link.written() {
                warnings.extend(named.stray.map(|stray| {
                    link.warning(
                        format!("`{}` is no modifier of a link", excerpt(stray)),
                        "write one of NPP, PP, CA, CP and CPP, and one of NMS, MS, MSS and MSI",
                    )
                }));
                warnings.extend(self.check_target(link, &named, &mut suggestions));
            }
        }
        warnings.into_iter().for_each(|warning| self.report(warning));
    }

    fn check_target(
        &self,
        link: &Pending,
        named: &Named<'_>,
        suggestions: &mut usize,
    ) -> Option<Diagnostic> {
        let (name, field, _) = wiring::names(named, link.field);
        let Some(record) = self.record(name) else {
            return self.check_stranger(link, named, suggestions);
        };
        let Some(target) = record.schema.named(field) else {
            let meant =
                closest(field, record.schema.fields.iter().map(|field| field.name.as_str()));
            let fix = meant
                .map_or("check the field's name".into(), |meant| format!("write `{name}.{meant}`"));
            let cause = format!(
                "the {} record `{name}` has no field `{}`",
                record.kind.name(),
                excerpt(field)
            );
            return Some(link.warning(cause, fix));
        };
        match link.role() {
            Role::Output if target.is(FIXED) => Some(link.warning(
                format!("{field} of `{name}` cannot be written"),
                "write to another field",
            )),
            Role::Forward if named.process == Process::Client && field != "PROC" => {
                Some(link.warning(
                    "with CA, this forward link does nothing".into(),
                    format!("write `{name}.PROC CA`"),
                ))
            }
            _ => None,
        }
    }

    /// For a link whose record is not here.
    fn check_stranger(
        &self,
        link: &Pending,
        named: &Named<'_>,
        suggestions: &mut usize,
    ) -> Option<Diagnostic> {
        let (name, field, _) = wiring::names(named, link.field);
        let (shown, note) = (excerpt(name), |text| Some(link.spot.place(name).note(text)));
        if self.left_out.contains(name) {
            return note(format!("`{shown}` is left out, so this link leads to another IOC"));
        }
        if link.role() == Role::Forward && field != "PROC" {
            let meant = self.suggest(name, suggestions).unwrap_or_default();
            return Some(link.warning(
                format!("there is no record `{shown}` here, so this forward link does nothing"),
                format!("{meant}write `{shown}.PROC CA` for a record of another IOC"),
            ));
        }
        if named.process == Process::Client {
            return None;
        }
        let cause = format!("there is no record `{shown}` here, so it is sought in other IOCs");
        let meant = self.suggest(name, suggestions);
        if meant.is_none() && named.process.listens() {
            return note(cause);
        }
        let meant = meant.unwrap_or_default();
        Some(link.warning(cause, format!("{meant}add CA to the link if another IOC has it")))
    }

    /// The beginning of a fix.
    fn suggest(&self, name: &str, left: &mut usize) -> Option<String> {
        *left = left.checked_sub(1)?;
        let records =
            self.entries.iter().filter(|entry| !entry.is_deleted).map(|entry| &*entry.record.name);
        closest(name, records.filter(|other| other.len().abs_diff(name.len()) <= 2))
            .map(|meant| format!("write `{meant}`, or "))
    }
}
