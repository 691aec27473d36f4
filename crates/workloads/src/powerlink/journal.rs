//! The states and events of a network, for the result and for the terminal.

use std::collections::BTreeMap;

use tactum_core::Nanos;
use tactum_powerlink::wire::NodeId;
use tactum_results::{Node, Run};

/// More lines than this in one look are only counted.
const MOST_NEWS: usize = 300;

#[derive(Default)]
pub struct Journal {
    /// Only its events are used.
    run: Run,
    nodes: BTreeMap<NodeId, Node>,
    news: Vec<String>,
    untold: u64,
}

pub fn subject(node: NodeId) -> String {
    if node == NodeId::MN { "MN".into() } else { format!("node {node}") }
}

impl Journal {
    pub fn enter(&mut self, at: Nanos, node: NodeId, state: &str) {
        self.nodes.entry(node).or_default().enter(at, state);
    }

    pub fn note(&mut self, at: Nanos, node: NodeId, kind: &str, text: &str) {
        self.run.note(at, None, kind, || (subject(node), text.into()));
    }

    pub fn tell(&mut self, at: Nanos, line: &str) {
        if self.news.len() < MOST_NEWS {
            self.news.push(format!("{:>9.3} s  {line}", at.as_secs_f64()));
        } else {
            self.untold += 1;
        }
    }

    pub fn take_news(&mut self) -> Vec<String> {
        let untold = std::mem::take(&mut self.untold);
        self.news.extend((untold > 0).then(|| format!("… and {untold} more")));
        std::mem::take(&mut self.news)
    }

    /// With its id and its states.
    pub fn node(&self, id: NodeId, role: &str) -> Node {
        Node {
            id: id.0.into(),
            role: role.into(),
            ..self.nodes.get(&id).cloned().unwrap_or_default()
        }
    }

    pub fn add_events(&self, run: &mut Run) {
        run.events.clone_from(&self.run.events);
        run.events_dropped.clone_from(&self.run.events_dropped);
    }
}
