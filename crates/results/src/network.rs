//! The nodes of a network, and what happened among them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tactum_core::Nanos;

use crate::{Run, Series};

/// Something that happened during a run, in words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    /// Counted from the start of the run.
    pub at_ns: i64,
    /// The frame's number in the capture, from 1.
    pub frame: Option<u64>,
    /// Whom it concerns, such as `node 3`.
    pub subject: String,
    /// `loss`, `reset`, `abort`, `error`, `command`, `gap`, `conflict` or `malformed`. More may be
    /// added.
    pub kind: String,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Node {
    pub id: u32,
    /// `managing`, `polled`, `chained` or `async-only`.
    pub role: String,
    /// What the device says that it is.
    pub identity: Option<String>,
    /// Its state at the end.
    pub state: Option<String>,
    /// Such as `responses`, `lost`, `resets`, `aborts` and `errors`.
    pub counters: BTreeMap<String, u64>,
    /// From the frame that asks for its process data to its answer.
    pub response: Option<Series>,
    /// Its first changes of state. Beside the protocol's own states there are `Reset` and `Silent`.
    pub states: Vec<StateChange>,
    /// How many later changes are not listed.
    pub states_dropped: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateChange {
    /// Counted from the start of the run.
    pub at_ns: i64,
    pub state: String,
}

impl Node {
    pub const MANAGING: &str = "managing";
    pub const OPERATIONAL: &str = "Operational";
    pub const RESET: &str = "Reset";
    pub const SILENT: &str = "Silent";
    pub const MOST_STATES: usize = 200;

    /// Notes a change of state; the same state again is none.
    pub fn enter(&mut self, at: Nanos, state: &str) {
        if self.state.as_deref() == Some(state) {
            return;
        }
        self.state = Some(state.into());
        if self.states.len() < Self::MOST_STATES {
            self.states.push(StateChange { at_ns: at.0, state: state.into() });
        } else {
            self.states_dropped += 1;
        }
    }

    pub fn is_operational(&self) -> bool {
        self.state.as_deref() == Some(Self::OPERATIONAL)
    }
}

impl Run {
    /// So that a flood of one kind of event cannot hide another kind.
    pub const MOST_EVENTS_OF_A_KIND: usize = 500;

    /// Lists an event, or only counts it. `describe` gives its subject and text.
    pub fn note(
        &mut self,
        at: Nanos,
        frame: Option<u64>,
        kind: &str,
        describe: impl FnOnce() -> (String, String),
    ) {
        if let Some(dropped) = self.events_dropped.get_mut(kind) {
            *dropped += 1;
        } else if self.events.iter().filter(|event| event.kind == kind).count()
            >= Self::MOST_EVENTS_OF_A_KIND
        {
            self.events_dropped.insert(kind.into(), 1);
        } else {
            let (subject, text) = describe();
            self.events.push(Event { at_ns: at.0, frame, subject, kind: kind.into(), text });
        }
    }

    /// Of each kind, listed or not.
    pub fn event_counts(&self) -> BTreeMap<&str, u64> {
        let mut counts: BTreeMap<_, _> =
            self.events_dropped.iter().map(|(kind, count)| (kind.as_str(), *count)).collect();
        for event in &self.events {
            let count = counts.entry(&event.kind).or_default();
            *count = count.saturating_add(1);
        }
        counts
    }

    /// Whether it was read from a capture of somebody else's network.
    pub fn is_capture(&self) -> bool {
        self.role.as_deref().is_some_and(|role| role.starts_with("capture"))
    }
}
