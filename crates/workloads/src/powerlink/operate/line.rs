//! The answers of a running managing node.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};
use tactum_config::suggest;
use tactum_core::signal::{Direction, ProcessImage, SignalId, Value};
use tactum_core::sync::lock;
use tactum_core::text;
use tactum_net::Interface;
use tactum_powerlink::mn::{Event, EventKind, NodeStatus, RequestError};
use tactum_powerlink::network::Network;
use tactum_powerlink::wire::{Address, NmtCommand, NmtState, NodeId};

use super::messages::{Described, Incident, LineStatus, NodeLine, Query, Reading, Sighting};
use crate::powerlink::mn::state_name;
use crate::powerlink::{AskError, MnHandle, Request};

const INCIDENTS: usize = 20;
const LONGEST_SCAN: Duration = Duration::from_secs(100);

pub struct Line {
    mn: MnHandle,
    network: Network,
    interface: Interface,
    /// For its names and types.
    image: ProcessImage,
    forced: Mutex<BTreeMap<SignalId, Value>>,
}

impl Line {
    pub fn new(mn: MnHandle, network: &Network, interface: &Interface) -> Self {
        let (image, network, interface) = (mn.report().image, network.clone(), interface.clone());
        Self { mn, network, interface, image, forced: Mutex::default() }
    }

    pub fn answer(&self, query: Query) -> Result<Json, String> {
        Ok(match query {
            Query::Status => json!(self.status()?),
            Query::Scan => json!(self.scan()?),
            Query::Describe { node } => {
                let device = self.network.node(NodeId(node)).and_then(|node| node.device.as_ref());
                json!(device.map(|d| d.entries().iter().map(Described::from).collect::<Vec<_>>()))
            }
            Query::Sdo { node, index, sub, value } => {
                json!(self.transfer(NodeId(node), Address::new(index, sub), value.as_deref())?)
            }
            Query::Nmt { node, command } => {
                json!(self.ask(Request::Command(NodeId(node), NmtCommand::from_code(command)))?)
            }
            Query::Force { signal, value } => json!(self.force(&signal, &value)?),
            Query::Release { signal } => json!(self.release(signal.as_deref())?),
            Query::Acknowledge { node } => json!(self.ask(Request::Acknowledge(NodeId(node)))?),
        })
    }

    fn ask(&self, request: Request) -> Result<usize, String> {
        self.mn.ask(request).map_err(words)
    }

    fn forced(&self) -> MutexGuard<'_, BTreeMap<SignalId, Value>> {
        lock(&self.forced)
    }

    fn status(&self) -> Result<LineStatus, String> {
        let report = self.mn.fresh_report().map_err(words)?;
        let is_input = |id: &SignalId| self.image.spec(*id).direction == Direction::Input;
        let inputs = self.image.signals().map(|(id, _)| id).filter(is_input);
        let incident = |Event { at, node, kind }| {
            let at_ns = (at - report.origin?).0;
            is_error(kind).then(|| Incident { at_ns, node: node.0, text: kind.to_string() })
        };
        let mut errors: Vec<_> = self.mn.events(&mut 0).into_iter().filter_map(incident).collect();
        errors.drain(..errors.len().saturating_sub(INCIDENTS));
        Ok(LineStatus {
            interface: self.interface.name().into(),
            mac: self.interface.mac().to_string(),
            state: report.status.state.to_string(),
            waiting_for: report.status.waiting.to_string(),
            armed: report.status.armed,
            cycle_ns: self.network.cycle.0,
            cycles: report.status.counters.cycles,
            nodes: report.nodes.iter().map(|node| self.node_line(node)).collect(),
            inputs: inputs.map(|id| self.reading(id, report.image.get(id))).collect(),
            forced: self.forced().iter().map(|(&id, &v)| self.reading(id, Some(v))).collect(),
            errors,
        })
    }

    fn node_line(&self, node: &NodeStatus) -> NodeLine {
        NodeLine {
            id: node.id.0,
            name: self.network.node(node.id).map(|node| node.name.clone()).unwrap_or_default(),
            state: state_name(node.state),
            waiting_for: node.waiting.to_string(),
            held: node.held,
            error_register: node.error_register,
            mean_response_ns: node.response.mean().map(|mean| mean.0),
            pres_lost: node.counters.pres_lost,
            resets: node.counters.resets,
        }
    }

    fn reading(&self, id: SignalId, value: Option<Value>) -> Reading {
        let spec = self.image.spec(id);
        let value = value.and_then(|value| serde_json::from_str(&value.to_string()).ok());
        let scalar_type = spec.scalar_type().to_string();
        Reading { name: spec.name.clone(), scalar_type, value: value.unwrap_or_default() }
    }

    fn scan(&self) -> Result<Vec<Sighting>, String> {
        let (wanted, began) = (self.ask(Request::Survey)?, Instant::now());
        let report = loop {
            let report = self.mn.fresh_report().map_err(words)?;
            if report.survey.completed >= wanted {
                break report;
            } else if report.status.state == NmtState::NotActive {
                return Err(words(RequestError::NotActive.into()));
            } else if began.elapsed() > LONGEST_SCAN {
                return Err("asking all ids takes over 100 s\nfix: scan with the line off".into());
            }
            std::thread::sleep(Duration::from_millis(50));
        };
        let heard = report.nodes.iter().filter(|node| node.state != NmtState::Off);
        let listed =
            heard.filter_map(|n| Some(Sighting::new(n.id, n.state, &n.found?, Some(true))));
        let others = report.survey.strangers();
        let others = others.map(|(id, state, found)| Sighting::new(id, state, &found, Some(false)));
        let mut all: Vec<_> = listed.chain(others).collect();
        all.sort_by_key(|sighting| sighting.id);
        Ok(all)
    }

    fn transfer(
        &self,
        node: NodeId,
        address: Address,
        value: Option<&[u8]>,
    ) -> Result<Result<Vec<u8>, u32>, String> {
        let outcome = match value {
            Some(value) => self.mn.sdo_write(node, address, value).map(|()| Vec::new()),
            None => self.mn.sdo_read(node, address),
        };
        match outcome {
            Err(AskError::Sdo(failure)) => Ok(Err(failure.code.0)),
            other => other.map(Ok).map_err(words),
        }
    }

    fn output(&self, name: &str) -> Result<SignalId, String> {
        let is_output = |id: &SignalId| self.image.spec(*id).direction == Direction::Output;
        self.image.find(name).filter(is_output).ok_or_else(|| {
            let outputs = self.image.signals().filter(|(id, _)| is_output(id));
            let fix = suggest(
                name,
                outputs.map(|(_, spec)| spec.name.as_str()),
                "`tactum powerlink check` lists them",
            );
            format!("the network has no output `{}`\nfix: {fix}", text::excerpt(name))
        })
    }

    fn force(&self, name: &str, value: &str) -> Result<usize, String> {
        let id = self.output(name)?;
        let value = self.image.spec(id).scalar_type().parse(value).map_err(|e| e.to_string())?;
        let outputs = self.network.nodes.iter().flat_map(|node| &node.outputs);
        let signal = outputs.chain(&self.network.broadcast).find(|signal| signal.name == name);
        if let Some(bits) = signal.filter(|signal| !signal.holds(value)).map(|s| s.bit_len) {
            return Err(format!("`{name}` has {bits} bits, too few for {value}\nfix: give less"));
        }
        let mut forced = self.forced();
        self.ask(Request::Force(id, value)).inspect(|_| _ = forced.insert(id, value))
    }

    fn release(&self, name: Option<&str>) -> Result<usize, String> {
        let only = name.map(|name| self.output(name)).transpose()?;
        let mut forced = self.forced();
        let ids = only.map_or_else(|| forced.keys().copied().collect(), |id| vec![id]);
        let release = |id| self.ask(Request::Release(id)).inspect(|_| _ = forced.remove(&id));
        ids.into_iter().map(release).sum()
    }
}

/// Single losses and overruns are only counted: they would crowd out the rest.
const fn is_error(kind: EventKind) -> bool {
    match kind {
        EventKind::ErrorEntry(_)
        | EventKind::Failed { .. }
        | EventKind::Refused { .. }
        | EventKind::Starved { .. }
        | EventKind::SourceInvalid(_)
        | EventKind::Overdue
        | EventKind::TooManyOverruns
        | EventKind::AddressConflict { .. }
        | EventKind::SecondMn(_)
        | EventKind::LinkDown => true,
        EventKind::State { .. }
        | EventKind::Found { .. }
        | EventKind::Configured { .. }
        | EventKind::Chained { .. }
        | EventKind::PresLost
        | EventKind::Overrun
        | EventKind::Rejoined
        | EventKind::NmtRequest { .. }
        | EventKind::Armed(_) => false,
    }
}

fn words(error: AskError) -> String {
    match error {
        AskError::Refused(RequestError::NotArmed) => {
            "outputs stay safe while the network is not armed\nfix: start it with --arm".into()
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use tactum_core::Nanos;

    use super::*;

    #[test]
    fn what_holds_or_resets_a_node_is_listed_as_an_error() {
        let starved = EventKind::Starved { gap: Nanos(2), limit: Nanos(1) };
        for kind in [starved, EventKind::SourceInvalid(NodeId(1)), EventKind::TooManyOverruns] {
            assert!(is_error(kind), "{kind}");
        }
        assert!(!is_error(EventKind::PresLost));
    }
}
