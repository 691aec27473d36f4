//! Each node's state, and how it answers when asked for its process data.

use tactum_core::Nanos;
use tactum_core::histogram::Histogram;
use tactum_core::units::counted;
use tactum_results::{Node, Run, Series};

use super::samples::Samples;
use super::trouble::Trouble;
use super::{Moment, limit};
use crate::network::Identity;
use crate::wire::{Body, Command, Ident, Message, NmtCommand, NmtState, NodeId, Sdo};

/// So many losses in a row make a node silent.
const SILENT_AFTER: u64 = 2;
/// How long the shortest frame takes at 100 Mbit/s.
const SHORTEST_FRAME: Nanos = Nanos(5120);

#[derive(Default)]
struct Station {
    node: Node,
    /// What it last said of itself, unless it was reset or fell silent since.
    state: Option<NmtState>,
    /// The PReq, or the managing node's PRes, that it has yet to answer.
    asked: Option<Moment>,
    last_polled: Option<u64>,
    in_chain: bool,
    /// Whether its last answer or question was a chained one.
    was_chained: bool,
    response: Option<Histogram>,
    /// The first of an unbroken row of losses, and their number.
    losing: Option<(Moment, u64)>,
    responses: u64,
    lost: u64,
    resets: u64,
}

pub struct Nodes {
    /// By node id.
    stations: Vec<Option<Box<Station>>>,
    trouble: Trouble,
    awaited: Vec<NodeId>,
    cycle: u64,
    /// The managing node's PRes in this cycle.
    chain_start: Option<Moment>,
    polled: Samples,
    chained: Samples,
    unasked: u64,
    too_quick: u64,
}

impl Default for Nodes {
    fn default() -> Self {
        Self {
            stations: (0..=u8::MAX).map(|_| None).collect(),
            trouble: Trouble::default(),
            awaited: Vec::new(),
            cycle: 0,
            chain_start: None,
            polled: Samples::default(),
            chained: Samples::default(),
            unasked: 0,
            too_quick: 0,
        }
    }
}

impl Station {
    fn report(&mut self, now: Moment, state: NmtState) {
        if self.state.replace(state) != Some(state) {
            self.node.enter(now.at, &state.to_string());
            self.in_chain &= !matches!(state, NmtState::PreOperational1 | NmtState::Stopped);
        }
    }

    fn lose(&mut self) {
        let Some(asked) = self.asked.take() else { return };
        self.lost += 1;
        let (first, count) = self.losing.get_or_insert((asked, 0));
        *count += 1;
        if *count == SILENT_AFTER {
            self.state = None;
            self.node.enter(first.at, Node::SILENT);
        }
    }

    fn end_losses(&mut self, id: NodeId, outcome: &str, run: &mut Run) {
        if let Some((first, count)) = self.losing.take() {
            first.note(run, "loss", id, || match count {
                1 => format!("1 PRes lost, {outcome}"),
                _ => format!("{count} PRes lost in a row, {outcome}"),
            });
        }
    }

    fn identify(&mut self, ident: &Ident) {
        self.node.identity = Some(Identity::of(ident).describe(ident.host_name));
    }
}

impl Nodes {
    fn station(&mut self, id: NodeId) -> &mut Station {
        self.stations[id.index()].get_or_insert_default()
    }

    fn known(&mut self) -> impl Iterator<Item = (NodeId, &mut Station)> {
        let all = (0..=u8::MAX).map(NodeId).zip(&mut self.stations);
        all.filter_map(|(id, station)| Some((id, station.as_deref_mut()?)))
    }

    pub fn on_udp_sdo(&mut self, now: Moment, from: NodeId, to: NodeId, sdo: &Sdo, run: &mut Run) {
        self.trouble.on_sdo(now, from, to, sdo, run);
    }

    pub fn on_message(&mut self, now: Moment, message: &Message, run: &mut Run) {
        let Message { to, from, .. } = *message;
        match &message.body {
            Body::Soc(_) => self.end_cycle(),
            Body::Preq(_) => {
                let cycle = self.cycle;
                let station = self.station(to);
                (station.in_chain, station.was_chained) = (false, false);
                station.last_polled = Some(cycle);
                self.ask(now, to);
            }
            Body::Pres(pres) => {
                if from.is_mn() {
                    self.start_chain(now);
                } else {
                    self.on_answer(now, from, run);
                }
                self.station(from).report(now, pres.state);
            }
            Body::Soa(soa) | Body::Ainv(soa) => {
                self.station(from).report(now, soa.state);
                if soa.state == NmtState::PreOperational1 {
                    self.end_cycle();
                }
                if let Some(station) = &mut self.stations[soa.target.index()] {
                    station.in_chain &= soa.sync.chaining != Some(false);
                }
            }
            Body::Ident(ident) => {
                self.station(from).report(now, ident.state);
                self.station(from).identify(ident);
            }
            Body::Status(status) => {
                self.station(from).report(now, status.state);
                self.trouble.on_status(now, from, status, run);
            }
            Body::SyncResponse(sync) => self.station(from).in_chain = sync.chaining,
            Body::Command(command) => self.on_command(now, to, command, run),
            Body::NmtRequest(wish) => now.note(run, "command", from, || {
                format!("asks for {} on node {}", wish.command, wish.target)
            }),
            Body::Amni => now.note(run, "conflict", from, || "takes over as managing node".into()),
            Body::Sdo(sdo) => self.trouble.on_sdo(now, from, to, sdo, run),
            Body::OtherService { .. } => {}
        }
    }

    /// Asking again within a cycle does not restart the clock.
    fn ask(&mut self, now: Moment, id: NodeId) {
        if self.station(id).asked.is_none() {
            self.station(id).asked = Some(now);
            if !self.awaited.contains(&id) {
                self.awaited.push(id);
            }
        }
    }

    fn start_chain(&mut self, now: Moment) {
        self.chain_start.get_or_insert(now);
        for id in (1..=NodeId::LAST_CN.0).map(NodeId) {
            if self.stations[id.index()].as_ref().is_some_and(|station| station.in_chain) {
                self.ask(now, id);
            }
        }
    }

    fn end_cycle(&mut self) {
        for id in self.awaited.drain(..) {
            self.stations[id.index()].iter_mut().for_each(|station| station.lose());
        }
        self.chain_start = None;
        self.cycle += 1;
    }

    fn on_answer(&mut self, now: Moment, id: NodeId, run: &mut Run) {
        let (cycle, chain_start) = (self.cycle, self.chain_start);
        let station = self.station(id);
        // A node that answers the managing node's PRes, and has not just been polled, is chained.
        let unpolled = station.last_polled.is_none_or(|polled| polled + 2 < cycle);
        if station.asked.is_none() && !station.in_chain && unpolled && chain_start.is_some() {
            (station.in_chain, station.asked) = (true, chain_start);
        }
        let Some(asked) = station.asked.take() else {
            self.unasked += u64::from(cycle > 0);
            return;
        };
        station.end_losses(id, "then it answered again", run);
        station.responses += 1;
        station.was_chained = station.in_chain;
        let response = now.at - asked.at;
        if response >= Nanos::ZERO {
            station.response.get_or_insert_default().record(response);
            let all = if station.in_chain { &mut self.chained } else { &mut self.polled };
            all.record(now.at, response);
            self.too_quick += u64::from(response < SHORTEST_FRAME);
        }
    }

    fn on_command(&mut self, now: Moment, to: NodeId, command: &Command, run: &mut Run) {
        let plain = command.command.plain();
        let stops = matches!(plain, NmtCommand::StopNode | NmtCommand::EnterPreOperational2);
        if !plain.is_reset() && !stops {
            return;
        }
        now.note(run, if stops { "command" } else { "reset" }, to, || {
            match (command.node_list(), command.reason()) {
                (Some(list), _) => {
                    let ids: Vec<_> = list.iter().map(|id| id.to_string()).collect();
                    format!("{plain}, but only for {}", ids.join(", "))
                }
                (None, Some(reason)) => format!("{plain}: {reason}"),
                (None, None) if plain == NmtCommand::ResetConfiguration => {
                    format!("{plain}, which activates the configuration")
                }
                (None, None) if stops => plain.to_string(),
                (None, None) => format!("{plain}, with no reason given"),
            }
        });
        for (id, station) in self.known() {
            if id.is_mn() || !command.applies_to(to, id) {
                continue;
            }
            station.in_chain &= plain == NmtCommand::EnterPreOperational2;
            if plain.is_reset() {
                station.lose();
                station.end_losses(id, "then it was reset", run);
                station.resets += 1;
                station.state = None;
                station.node.enter(now.at, Node::RESET);
            }
        }
    }

    /// An answer that is still due when the capture ends is not lost.
    pub fn finish(mut self, run: &mut Run) {
        let mut lost = 0;
        for (id, station) in (0..=u8::MAX).map(NodeId).zip(self.stations.drain(..)) {
            let Some(mut station) = station else { continue };
            station.end_losses(id, "and no answer since", run);
            lost += station.lost;
            let role = match station.last_polled {
                _ if id.is_mn() => Node::MANAGING,
                _ if station.was_chained || station.in_chain => "chained",
                Some(_) => "polled",
                None => "async-only",
            };
            let (aborts, errors) = self.trouble.counts(id);
            let counters = [
                ("responses", station.responses),
                ("lost", station.lost),
                ("resets", station.resets),
                ("aborts", aborts),
                ("errors", errors),
            ];
            let counters = counters.into_iter().filter(|_| !id.is_mn());
            // Hundreds of histograms would swell the result; the run's own series have theirs.
            let figures =
                |all: Histogram| Series { histogram: vec![], ..Series::of(&all.reader()) };
            run.nodes.push(Node {
                id: id.0.into(),
                role: role.into(),
                counters: counters.map(|(name, count)| (name.into(), count)).collect(),
                response: station.response.map(figures),
                ..station.node
            });
        }
        let operational =
            run.nodes.iter().filter(|node| node.role != Node::MANAGING && node.is_operational());
        run.set_counter("operational", operational.count() as u64);
        run.set_counter("pres_lost", lost);
        run.set_counter("pres_unasked", self.unasked);
        if self.too_quick > 0 {
            let cause = format!(
                "{} came sooner than a 100 Mbit/s wire allows: the link is virtual, or frames \
                 were stamped in batches",
                counted(self.too_quick, "response")
            );
            limit(run, cause, "on a real link, capture with hardware timestamps");
        }
        for (name, all) in [("polled_response", self.polled), ("chained_response", self.chained)] {
            run.series.extend(all.finish(run.cycle_ns).map(|series| (name.into(), series)));
        }
    }
}
