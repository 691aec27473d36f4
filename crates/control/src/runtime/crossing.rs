//! Signals from one thread to another: always the latest, and all of one cycle.

use crate::{Input, Signals};

pub struct Sender {
    slots: Vec<Input>,
    buffer: triple_buffer::Input<Signals>,
}

pub struct Receiver {
    slots: Vec<Input>,
    buffer: triple_buffer::Output<Signals>,
}

pub fn between_threads(slots: Vec<Input>) -> (Sender, Receiver) {
    let cells = slots.iter().map(|slot| slot.len()).sum();
    let packet = Signals::new(cells, slots.iter().any(|slot| slot.is_wide()));
    let (input, output) = triple_buffer::triple_buffer(&packet);
    (Sender { slots: slots.clone(), buffer: input }, Receiver { slots, buffer: output })
}

/// Each slot with where it starts in the packet.
fn packed(slots: &[Input]) -> impl Iterator<Item = (Input, usize)> {
    slots.iter().scan(0, |at, slot| Some((*slot, std::mem::replace(at, *at + slot.len()))))
}

fn transfer(slot: Input, from: (&Signals, usize), to: (&mut Signals, usize)) {
    let (source, target) = (from.1..from.1 + slot.len(), to.1..to.1 + slot.len());
    to.0.cells[target.clone()].copy_from_slice(&from.0.cells[source.clone()]);
    if slot.is_wide() {
        to.0.exact[target].copy_from_slice(&from.0.exact[source]);
    }
}

impl Sender {
    pub fn send(&mut self, signals: &Signals) {
        let packet = self.buffer.input_buffer_mut();
        for (slot, at) in packed(&self.slots) {
            transfer(slot, (signals, slot.at as usize), (packet, at));
        }
        self.buffer.publish();
    }
}

impl Receiver {
    pub fn receive(&mut self, signals: &mut Signals) {
        if self.buffer.updated() {
            let packet = self.buffer.read();
            for (slot, at) in packed(&self.slots) {
                transfer(slot, (packet, at), (signals, slot.at as usize));
            }
        }
    }
}
