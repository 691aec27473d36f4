//! A loop as the managing node.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Input, Mode, Opening, Output, Parameter, Port, Problem,
    Safe, ScalarType, Schema, Setup, Shape, Signals, Wakeup,
};
use tactum_core::signal::{Direction, SignalId};
use tactum_powerlink::mn::{ManagingNode, Settings};
use tactum_powerlink::network::Network;
use tactum_powerlink::wire::{NmtState, NodeId};
use tactum_sys::clock::Clock;

use super::master::Master;
use super::{Bus, position_of, problem};
use crate::control::devices::Shelf;
use crate::powerlink::{Link, Wire};

/// The supervisor's command may be lost like any other frame.
const RESCUES: usize = 3;

pub fn device_type() -> DeviceType {
    let outputs = "`NODE.OUTPUT: SIGNAL` each. Others stay at the network file's safe values.";
    let boot = "When a mandatory node that has not yet run is a fault.";
    let schema = Schema::new("powerlink-mn", "Is the managing node of a POWERLINK network.")
        .details(
            "It must pace its thread. The blocks run when a cycle's inputs are in, and their outputs \
             leave in the next. See [real devices](control-devices.md#powerlink).",
        )
        .input(Port::new("outputs", outputs).named().optional());
    let schema = Bus::add_parameters(schema)
        .parameter(Parameter::time("boot_timeout", boot).positive().default(30))
        .output("NODE.SIGNAL", "Each input of the network, and what goes to each of `outputs`.")
        .output("running", "Whether all mandatory nodes are Operational.")
        .output("states", "Each node's NMT state, by rising id. Operational is 0xFD.");
    DeviceType::new(schema, describe)
}

#[derive(Clone)]
struct Plan {
    bus: Bus,
    inputs: Vec<Taken>,
    outputs: Vec<Given>,
    running: Output,
    states: Output,
    boot_timeout: f64,
}

#[derive(Clone)]
struct Taken {
    node: NodeId,
    id: SignalId,
    signal: Output,
    shelf: Shelf,
}

#[derive(Clone)]
struct Given {
    node: NodeId,
    id: SignalId,
    signal: Input,
}

/// Each signal's node, in the order of the process image.
fn owners(network: &Network) -> Vec<NodeId> {
    let own =
        network.nodes.iter().flat_map(|it| it.inputs.iter().chain(&it.outputs).map(|_| it.id));
    own.chain(network.broadcast.iter().map(|_| NodeId::MN)).collect()
}

fn describe(setup: &mut Setup<'_>) -> Result<Plan, Problem> {
    let (bus, parameters) = (Bus::describe(setup)?, setup.parameters());
    let (image, owners) = (bus.network.image().map_err(problem)?.image, owners(&bus.network));
    let (taken, given): (Vec<_>, Vec<_>) =
        image.signals().partition(|(_, spec)| spec.direction == Direction::Input);
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    for (id, spec) in taken {
        let signal = setup.output(&spec.name, Shape::scalar(spec.scalar_type()));
        let shelf = Shelf::new(bus.timeout, parameters.period());
        inputs.push(Taken { node: owners[id.0 as usize], id, signal, shelf });
    }
    for wire in setup.wires("outputs") {
        match position_of(&wire, "output", given.iter().map(|(_, spec)| spec.name.as_str())) {
            Ok(position) => {
                let (id, spec) = given[position];
                let (shape, usual) = (Shape::scalar(spec.scalar_type()), spec.safe.as_f64());
                let signal = setup.drive(&spec.name, &wire, shape, Safe::Value(usual));
                outputs.push(Given { node: owners[id.0 as usize], id, signal });
            }
            Err(unknown) => setup.clash(unknown),
        }
    }
    let states = Shape { scalar_type: ScalarType::U8, len: bus.network.nodes.len().max(1) };
    let (running, states) = (setup.output("running", Shape::FLAG), setup.output("states", states));
    Ok(Plan {
        bus,
        inputs,
        outputs,
        running,
        states,
        boot_timeout: parameters.number("boot_timeout"),
    })
}

struct Managing {
    plan: Plan,
    master: Master,
    /// The outputs whose safe value holds or follows.
    moving: Vec<Given>,
    /// Nodes that have such outputs and have not been heard yet, each with one of its inputs.
    unheard: Vec<(NodeId, SignalId)>,
    is_booting: bool,
    has_sent_safe: bool,
}

impl DevicePlan for Plan {
    fn prepare(&self) {
        self.bus.prepare();
    }

    fn open(&self, opening: &Opening, safe: &Signals) -> Result<Box<dyn Device>, Problem> {
        let interface = self.bus.interface(opening, Wire::managing_end)?;
        let epoch = Clock::Realtime.now() - Clock::Monotonic.now();
        let settings = Settings { epoch, ..Settings::new(interface.mac()) };
        let mut mn = ManagingNode::new(&self.bus.network, settings).map_err(problem)?;
        let (mut moving, mut unheard) = (Vec::new(), Vec::new());
        for output in &self.outputs {
            if let Some(value) = safe.value(output.signal) {
                mn.set_safe(output.node, output.id, value);
                continue;
            }
            moving.push(output.clone());
            if let Some(input) = self.inputs.iter().find(|input| input.node == output.node) {
                mn.withhold(output.node, true);
                unheard.push((output.node, input.id));
            }
        }
        let link = Link::open_managing(&interface, mn.nodes().len(), Clock::Monotonic, None);
        let (plan, master) = (self.clone(), Master::new(mn, link.map_err(problem)?));
        Ok(Box::new(Managing {
            plan,
            master,
            moving,
            unheard,
            is_booting: true,
            has_sent_safe: false,
        }))
    }

    /// The nodes would notice the silence by themselves, but only at their own thresholds.
    fn make_safe(&self, opening: &Opening, _: &Signals, _: &[OwnedFd]) -> Result<(), Problem> {
        let interface = self.bus.interface(opening, Wire::managing_end)?;
        let mut link = Link::open(&interface, 0, Clock::Monotonic, None).map_err(problem)?;
        let nobody = Network::new(self.bus.network.cycle);
        let mut mn = ManagingNode::new(&nobody, Settings::new(interface.mac())).map_err(problem)?;
        (0..RESCUES).for_each(|_| mn.stop_nodes_now(&mut *link.port));
        link.port.flush().map(drop).map_err(|error| {
            Problem::new(format!("cannot stop the nodes: {error}"), "make the plant safe by hand")
        })
    }
}

impl Managing {
    fn watch_nodes(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let mn = &mut self.master.mn;
        // The loop's own latch stands in for the network's.
        if !cycle.is_armed() {
            mn.acknowledge(NodeId::BROADCAST);
        }
        let mut absent = None;
        for (index, node) in mn.nodes().enumerate() {
            signals.set(self.plan.states.element(index), node.state.code().into());
            if (node.held || node.state != NmtState::Operational) && mn.is_mandatory(node.id) {
                absent = absent.or(Some(node));
                if node.held && cycle.is_armed() {
                    let reason = "a node has left Operational; the code is its id";
                    cycle.fault_with_code(reason, node.id.0.into());
                }
            }
        }
        signals.set_flag(self.plan.running, absent.is_none());
        match absent {
            Some(_) if !self.is_booting || cycle.time() < self.plan.boot_timeout => {}
            Some(node) => {
                self.is_booting = false;
                // One that takes cross traffic waits for the arming.
                if !node.waiting.is_booted() {
                    let reason = "a node has not booted, and `tactum powerlink mn` would say why; the code is its id";
                    cycle.fault_with_code(reason, node.id.0.into());
                }
            }
            None => self.is_booting = false,
        }
    }
}

impl Device for Managing {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        self.watch_nodes(cycle, signals);
        let (mn, now) = (&self.master.mn, cycle.time());
        for Taken { node, id, signal, shelf } in &mut self.plan.inputs {
            let value = mn.image().get(*id);
            let is_good = shelf.is_good(value.is_some(), now);
            match value {
                Some(value) => signals.set_value(*signal, value),
                None if is_good && mn.vouches_for_inputs(*node) => {}
                None => signals.invalidate(*signal),
            }
        }
    }

    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        let mn = &mut self.master.mn;
        for Given { id, signal, .. } in &self.plan.outputs {
            signals.value(*signal).into_iter().for_each(|value| mn.image_mut().set(*id, value));
        }
        for Given { node, id, signal } in &self.moving {
            signals.value(*signal).into_iter().for_each(|value| mn.set_safe(*node, *id, value));
        }
        self.unheard.retain(|&(node, input)| {
            let is_unheard = mn.image().get(input).is_none();
            mn.withhold(node, is_unheard);
            is_unheard
        });
        if !cycle.is_armed() || mn.arm().is_err() {
            mn.disarm();
        }
        // No further cycle may follow that would carry the safe values.
        if cycle.mode() == Mode::Stopping && !std::mem::replace(&mut self.has_sent_safe, true) {
            self.master.run_cycle();
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.master.link.port.as_fd()]
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        if let Some((soc, skipped)) = self.master.advance(wakeup.now()) {
            wakeup.begin_cycle(soc, skipped);
        }
        wakeup.wake_at(self.master.next_deadline());
        wakeup.heed_descriptors(self.master.mn.wakes_on_frames());
    }

    fn counters(&self) -> Vec<(String, u64)> {
        let all = self.master.mn.counters();
        let counts = [
            ("pres_received", all.pres_received),
            ("pres_lost", all.pres_lost),
            ("resets", all.resets),
        ];
        counts.map(|(name, count)| (name.into(), count)).into()
    }
}
