//! A network's states and process data for servers.

use tactum_core::live::PointKind;
use tactum_core::signal::{Direction, ProcessImage, ScalarType};
use tactum_powerlink::wire::{NmtState, NodeId};

use crate::Exhibit;

/// `words` names each state.
pub fn state(exhibit: &mut Exhibit, node: NodeId, state: NmtState, words: fn(NmtState) -> String) {
    let position = NmtState::NAMED.iter().position(|named| *named == state);
    let value = position.map(|position| (position as u8).into());
    if let Some(new) = exhibit.put(&of(node, "state"), PointKind::Status, ScalarType::U8, value) {
        new.choices = NmtState::NAMED.iter().copied().map(words).collect();
    }
}

pub fn of(node: NodeId, what: &str) -> String {
    if node == NodeId::MN { format!("mn.{what}") } else { format!("node.{}.{what}", node.0) }
}

pub fn process_data(exhibit: &mut Exhibit, image: &ProcessImage) {
    for (id, spec) in image.signals() {
        let new = exhibit.put(&spec.name, PointKind::Signal, spec.scalar_type(), image.get(id));
        if let Some(new) = new {
            new.description = match spec.direction {
                Direction::Input => "Input from the network".into(),
                Direction::Output => "Output to the network".into(),
            };
        }
    }
}
