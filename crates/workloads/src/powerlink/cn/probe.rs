//! What the user hears of controlled nodes, and their part of a run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::json;
use tactum_core::Nanos;
use tactum_core::units::grouped;
use tactum_powerlink::cn::Counters;
use tactum_powerlink::wire::{NmtState, NodeId};
use tactum_results::{Check, Limitation, Node, Run, Status};

use super::{CnHandle, CnJob, CnStatus, Store};
use crate::powerlink::journal::{Journal, subject};
use crate::powerlink::{exhibit, limitation};
use crate::{Board, Exhibit, Probe};

pub struct CnProbe {
    handle: CnHandle,
    /// Of nodes that run by themselves. Beside their managing node, that one tells the story.
    interface: Option<String>,
    store: Option<Rc<RefCell<Store>>>,
    unwritten: Option<Limitation>,
    journal: Journal,
    known: BTreeMap<NodeId, CnStatus>,
    link_was_up: bool,
    /// Only a managing node takes a node to PreOperational1.
    was_managed: bool,
}

impl CnProbe {
    pub fn new(job: &CnJob, handle: CnHandle, is_alone: bool) -> Self {
        Self {
            handle,
            interface: is_alone.then(|| job.interface.name().into()),
            store: job.store.clone(),
            unwritten: None,
            journal: Journal::default(),
            known: BTreeMap::new(),
            link_was_up: true,
            was_managed: false,
        }
    }

    fn look(&mut self) -> Vec<String> {
        while let Some((at, status)) = self.handle.take_change() {
            if self.interface.is_some() {
                self.record(at, status);
            }
        }
        let stored = self.handle.take_stored();
        let Some(store) = self.store.as_ref().filter(|_| !stored.is_empty()) else {
            return Vec::new();
        };
        let mut store = store.borrow_mut();
        match store.keep(stored) {
            Ok(news) => news,
            Err(error) => {
                self.unwritten = Some(limitation(error));
                Vec::new()
            }
        }
    }

    fn record(&mut self, at: Nanos, status: CnStatus) {
        let (id, before) = (status.id, self.known.insert(status.id, status));
        self.was_managed |=
            !matches!(status.state, NmtState::Off | NmtState::NotActive | NmtState::BasicEthernet);
        let mut note = |kind, text: String| {
            self.journal.note(at, id, kind, &text);
            self.journal.tell(at, &format!("{}: {text}", subject(id)));
        };
        if status.counters.resets > before.map_or(0, |before| before.counters.resets) {
            let reason = status.reset_reason.map(|code| format!("; last reason given: {code}"));
            note("reset", format!("was reset{}", reason.unwrap_or_default()));
        }
        let last_error = before.and_then(|before| before.last_error);
        if let Some(error) = status.last_error.filter(|error| Some(*error) != last_error) {
            note("error", error.to_string());
        }
        if before.is_none_or(|before| before.state != status.state) {
            self.journal.enter(at, id, &status.state.to_string());
            self.journal.tell(at, &format!("{}: is {}", subject(id), status.state));
        }
    }
}

fn awaited(state: NmtState, link_is_up: bool) -> &'static str {
    match state {
        _ if !link_is_up => "waiting for the link",
        NmtState::NotActive | NmtState::BasicEthernet => "waiting for a managing node",
        NmtState::PreOperational1 => "waiting for a SoC",
        NmtState::PreOperational2 => "waiting for its configuration and EnableReadyToOperate",
        NmtState::ReadyToOperate => "waiting for StartNode",
        NmtState::Stopped => "stopped by the managing node",
        _ => "",
    }
}

fn operational(nodes: &[CnStatus]) -> usize {
    nodes.iter().filter(|node| node.state == NmtState::Operational).count()
}

impl Probe for CnProbe {
    fn fill(&mut self, run: &mut Run) {
        self.look();
        let report = self.handle.report();
        let sum =
            |count: fn(&Counters) -> u64| report.nodes.iter().map(|n| count(&n.counters)).sum();
        for (name, count) in [
            ("operational", operational(&report.nodes) as u64),
            ("pres_sent", sum(|counters| counters.pres)),
            ("soc_lost", sum(|counters| counters.lost_soc)),
            ("soa_lost", sum(|counters| counters.lost_soa)),
            ("preq_lost", sum(|counters| counters.lost_preq)),
            ("invalid_data", sum(|counters| counters.invalid_data)),
            ("stale_data", sum(|counters| counters.stale_data)),
            ("made_safe", sum(|counters| counters.made_safe)),
            ("fallbacks", sum(|counters| counters.fallbacks)),
            ("address_conflicts", sum(|counters| counters.address_conflicts)),
            ("unsent", report.port.unsent),
            ("dropped", report.port.dropped),
        ] {
            run.set_counter(name, count);
        }
        run.role = Some("cn".into());
        let Some(interface) = &self.interface else { return };
        run.cycle_ns = report.cycle.map(|cycle| cycle.0);
        run.settings.insert("interface".into(), json!(interface));
        let node = |status: &CnStatus| {
            let role = match status.counters.pres {
                _ if status.is_chained => "chained",
                0 => "async-only",
                _ => "polled",
            };
            let counters =
                [("responses", status.counters.pres), ("resets", status.counters.resets)];
            Node {
                state: Some(status.state.to_string()),
                counters: counters.map(|(name, count)| (name.into(), count)).into(),
                ..self.journal.node(status.id, role)
            }
        };
        run.nodes = report.nodes.iter().map(node).collect();
        self.journal.add_events(run);
        if run.status == Status::Complete && !self.was_managed {
            run.checks.push(Check::at_most(
                "nodes without a managing node",
                0,
                Some(run.nodes.len() as i64),
                "nodes",
            ));
            run.limitations.push(Limitation {
                cause: format!("no managing node was heard on {interface}"),
                fix: "check the cable and the interface, and start the managing node".into(),
            });
        }
        run.limitations.extend(self.limitations());
    }

    fn attend(&mut self) -> Option<String> {
        let nodes = &self.handle.report().nodes;
        self.interface.as_ref()?;
        Some(format!("{} of {} Operational", operational(nodes), nodes.len()))
    }

    fn post(&mut self, board: &mut Board) {
        let stored = self.look();
        let Some(interface) = &self.interface else { return };
        board.news.extend(self.journal.take_news().into_iter().chain(stored));
        let report = self.handle.report();
        if std::mem::replace(&mut self.link_was_up, report.link_is_up) != report.link_is_up {
            let word = if report.link_is_up { "is up" } else { "is down; waiting for the link" };
            board.news.push(format!("{interface} {word}"));
        }
        let head = format!("node  {:<15}  {:>11}  lost SoC  resets", "state", "PRes");
        board.table.extend([String::new(), head]);
        board.table.extend(report.nodes.iter().map(|CnStatus { id, state, counters, .. }| {
            let (pres, lost) = (grouped(counters.pres), grouped(counters.lost_soc));
            let (name, awaited) = (state.to_string(), awaited(*state, report.link_is_up));
            format!(
                "{:>4}  {name:<15}  {pres:>11}  {lost:>8}  {:>6}  {awaited}",
                id.0, counters.resets
            )
        }));
    }

    fn exhibit(&mut self, shown: &mut Exhibit) {
        for node in self.handle.report().nodes.iter().filter(|_| self.interface.is_some()) {
            exhibit::state(shown, node.id, node.state, |state| state.to_string());
        }
    }

    fn limitations(&self) -> Vec<Limitation> {
        self.unwritten.iter().cloned().collect()
    }
}
