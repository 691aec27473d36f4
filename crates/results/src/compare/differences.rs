//! What besides the figures sets two results apart.

use std::collections::BTreeSet;

use serde::Serialize;
use tactum_core::Nanos;

use crate::{Host, ResultFile, Run};

/// Null on a side that does not know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub name: String,
    pub a: Option<String>,
    pub b: Option<String>,
}

fn differing(name: impl Into<String>, a: Option<String>, b: Option<String>) -> Option<Difference> {
    (a != b).then(|| Difference { name: name.into(), a, b })
}

/// Differences in the facts, and in the audits. Hosts pair by name, and the rest in order.
pub(super) fn of_hosts(a: &ResultFile, b: &ResultFile) -> (Vec<Difference>, Vec<Difference>) {
    let mut strangers = b.hosts.iter().filter(|(name, _)| !a.hosts.contains_key(*name));
    let mut pairs: Vec<_> =
        a.hosts.iter().map(|host| (Some(host), b.hosts.get_key_value(host.0))).collect();
    for (_, partner) in pairs.iter_mut().filter(|(_, partner)| partner.is_none()) {
        *partner = strangers.next();
    }
    pairs.extend(strangers.map(|host| (None, Some(host))));

    let (mut facts, mut findings, unknown) = (Vec::new(), Vec::new(), Host::default());
    for &(left, right) in &pairs {
        let label = |what: &str| match left.or(right) {
            Some((name, _)) if pairs.len() > 1 => format!("{what} ({name})"),
            _ => what.to_owned(),
        };
        let [left_name, right_name] = [left, right].map(|host| host.map(|(name, _)| name.clone()));
        facts.extend(differing(label("Name"), left_name, right_name));
        let [left, right] = [left, right].map(|host| host.map_or(&unknown, |(_, host)| host));
        let both = left.facts().into_iter().zip(right.facts());
        facts.extend(both.filter_map(|((what, a), (_, b))| differing(label(what), a, b)));
        findings.extend(of_audits(left, right, label));
    }
    (facts, findings)
}

fn of_audits(a: &Host, b: &Host, label: impl Fn(&str) -> String) -> Vec<Difference> {
    if a.audit.is_empty() || b.audit.is_empty() {
        let [a, b] = [a, b].map(|host| if host.audit.is_empty() { "no" } else { "yes" });
        return Vec::from_iter(differing(label("Audited"), Some(a.into()), Some(b.into())));
    }
    let outcome = |host: &Host, id: &str| {
        let finding = host.audit.iter().find(|finding| finding.id == id)?;
        Some(format!("{}: {}", finding.status.name(), finding.found))
    };
    let mut seen = BTreeSet::new();
    let findings = a.audit.iter().chain(&b.audit).filter(|finding| seen.insert(&finding.id));
    findings
        .filter_map(|f| differing(label(&f.title), outcome(a, &f.id), outcome(b, &f.id)))
        .collect()
}

/// The values that each setting took among the paired runs.
pub(super) fn of_settings(a: &[&Run], b: &[&Run]) -> Vec<Difference> {
    let across = |name: &str, value: &dyn Fn(&Run) -> Option<String>| {
        let [a, b] = [a, b].map(|runs| {
            let values: BTreeSet<_> = runs.iter().filter_map(|run| value(run)).collect();
            (!values.is_empty()).then(|| Vec::from_iter(values).join(", "))
        });
        differing(name, a, b)
    };
    let yes_or_no = |yes| if yes { "yes" } else { "no" }.to_owned();
    let cpus = |runs: &[&Run]| {
        let cpus: BTreeSet<_> = runs.iter().filter_map(|run| run.cpu).collect();
        let cpus: Vec<_> = cpus.iter().map(usize::to_string).collect();
        (!cpus.is_empty()).then(|| cpus.join(", "))
    };
    let mut differences = vec![
        across("real-time", &|run| run.realtime.map(yes_or_no)),
        across("status", &|run| Some(run.status.name().into())),
        across("simulated", &|run| match run.simulated.as_slice() {
            [] => Some("nothing".into()),
            parts => Some(parts.join(", ")),
        }),
        across("load", &|run| run.load.clone()),
        across("cycle", &|run| run.cycle_ns.map(|ns| Nanos(ns).to_string())),
        differing("CPUs measured", cpus(a), cpus(b)),
        of_durations(a, b),
    ];
    // The guard calibrates itself, and an import numbers its threads: nobody chose either.
    let chosen = |name: &&String| !["guard_ns", "thread"].contains(&name.as_str());
    let names = a.iter().chain(b).flat_map(|run| run.settings.keys());
    for name in BTreeSet::from_iter(names.filter(chosen)) {
        let label = name.strip_suffix("_ns").unwrap_or(name).replace('_', " ");
        differences.push(across(&label, &|run| match run.settings.get(name)? {
            serde_json::Value::Null => None,
            serde_json::Value::String(text) => Some(text.clone()),
            serde_json::Value::Bool(yes) => Some(yes_or_no(*yes)),
            value => Some(match run.time_setting(name).filter(|_| name.ends_with("_ns")) {
                Some(time) => time.to_string(),
                None => value.to_string(),
            }),
        }));
    }
    differences.into_iter().flatten().collect()
}

/// A longer run finds a higher maximum, but no two runs last exactly as long.
fn of_durations(a: &[&Run], b: &[&Run]) -> Option<Difference> {
    let [a, b] = [a, b].map(|runs| runs.iter().filter_map(|run| run.duration_ns).max());
    let alike = a.zip(b).is_some_and(|(a, b)| a.abs_diff(b) <= a.unsigned_abs() / 10);
    let [a, b] = [a, b].map(|ns| ns.map(|ns| Nanos(ns).to_string()));
    differing("longest run", a, b).filter(|_| !alike)
}
