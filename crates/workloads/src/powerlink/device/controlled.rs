//! A loop as a controlled node.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Output, Parameter, Port, Problem, Safe,
    Schema, Setup, Shape, Signals, Value, Wakeup,
};
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{self, Application, ChainTiming, Config, Group, Outputs};
use tactum_powerlink::dictionary::{Dictionary, Handle};
use tactum_powerlink::network::{Node, Schedule};
use tactum_powerlink::pdo::{Flow, Mapping, Signal};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{Kind, NmtState, NodeId};
use tactum_sys::clock::Clock;

use super::{Bus, position_of, problem};
use crate::control::devices::Shelf;
use crate::powerlink::cn::kind_of;
use crate::powerlink::{Link, Wire};

pub fn device_type() -> DeviceType {
    let inputs = "`INPUT: SIGNAL` each: what the node answers with.";
    let schema = Schema::new("powerlink-cn", "Is one controlled node of a POWERLINK network.")
        .details(
            "It must pace its thread. The blocks run after each cycle's process data, and on the \
             node's own timer while there is none. See [real devices](control-devices.md#powerlink).",
        )
        .input(Port::new("inputs", inputs).named().optional());
    let schema = Bus::add_parameters(schema)
        .parameter(Parameter::integer("node", "Its id in the network.", 1, 239))
        .output(
            "SIGNAL",
            "Each output that the network sends it, and what goes to each of `inputs`.",
        )
        .output("running", "Whether it is Operational.");
    DeviceType::new(schema, describe)
}

#[derive(Clone)]
struct Plan {
    bus: Bus,
    id: NodeId,
    dictionary: Dictionary,
    received: Vec<(Spot, Output)>,
    sent: Vec<(Spot, Input)>,
    running: Output,
    shelf: Shelf,
}

/// Where a signal lies in the dictionary.
#[derive(Clone)]
struct Spot {
    signal: Signal,
    entry: Handle,
    /// In bits.
    offset: usize,
}

impl Spot {
    fn of(
        signal: &Signal,
        flow: Flow,
        node: &Node,
        dictionary: &Dictionary,
    ) -> Result<Self, Problem> {
        let mappings = (0..=u8::MAX).flat_map(|channel| {
            let setting = move |sub| node.setting(flow.mapping_address(channel, sub));
            (1..=setting(0).unwrap_or(0) as u8).filter_map(setting).map(Mapping::from_bits)
        });
        let mut own = mappings.filter(|mapping| Some(mapping.address) == signal.object);
        let offset = own.find_map(|it| {
            signal.bit_offset.checked_sub(it.bit_offset).filter(|at| *at < it.bit_len)
        });
        let offset = usize::from(offset.unwrap_or(0));
        let fits = |entry: &Handle| {
            offset + usize::from(signal.bit_len) <= 8 * dictionary.bytes(*entry).len()
        };
        let entry = signal.object.and_then(|object| dictionary.handle(object).ok()).filter(fits);
        entry.map(|entry| Self { signal: signal.clone(), entry, offset }).ok_or_else(|| {
            let cause = format!("the object behind `{}` is not known", signal.name);
            Problem::new(cause, "describe the node in a network file").at("network")
        })
    }
}

fn describe(setup: &mut Setup<'_>) -> Result<Plan, Problem> {
    let (bus, parameters) = (Bus::describe(setup)?, setup.parameters());
    let id = NodeId(parameters.integer("node") as u8);
    let node = bus.network.node(id).ok_or_else(|| {
        Problem::new(format!("the network has no node {id}"), "give one of its ids").at("node")
    })?;
    let (dictionary, prefix) = (node.simulated_dictionary(), format!("{}.", node.name));
    let short =
        |signal: &Signal| signal.name.strip_prefix(&prefix).unwrap_or(&signal.name).to_owned();
    let (mut received, mut sent) = (Vec::new(), Vec::new());
    for signal in &node.outputs {
        let output = setup.output(&short(signal), Shape::scalar(signal.scalar_type()));
        received.push((Spot::of(signal, Flow::Receive, node, &dictionary)?, output));
    }
    let names: Vec<_> = node.inputs.iter().map(short).collect();
    for wire in setup.wires("inputs") {
        match position_of(&wire, "input", names.iter().map(String::as_str)) {
            Ok(position) => {
                let signal = &node.inputs[position];
                let (shape, usual) = (Shape::scalar(signal.scalar_type()), signal.safe.as_f64());
                let input = setup.drive(wire.name(), &wire, shape, Safe::Value(usual));
                sent.push((Spot::of(signal, Flow::Transmit, node, &dictionary)?, input));
            }
            Err(unknown) => setup.clash(unknown),
        }
    }
    let unpolled = match node.schedule {
        Schedule::Multiplexed(_) => bus.network.multiplex_cycles.saturating_sub(1),
        _ => 0,
    };
    let life = bus.timeout + f64::from(unpolled) * parameters.period();
    let (running, shelf) =
        (setup.output("running", Shape::FLAG), Shelf::new(life, parameters.period()));
    Ok(Plan { bus, id, dictionary, received, sent, running, shelf })
}

/// What passes between the loop and the node.
struct Exchange {
    answers: Vec<(Spot, Option<Value>)>,
    answers_are_valid: bool,
    is_fed: bool,
    has_news: bool,
}

impl Application for Exchange {
    fn outputs(&mut self, _: &Dictionary, outputs: Outputs) {
        match outputs {
            Outputs::Received(NodeId::NONE | NodeId::MN) => {
                (self.is_fed, self.has_news) = (true, true)
            }
            Outputs::Received(_) => {}
            Outputs::Safe => self.is_fed = false,
        }
    }

    fn inputs(&mut self, dictionary: &mut Dictionary) -> bool {
        for (Spot { signal, entry, offset }, value) in &self.answers {
            signal.write_at(dictionary.bytes_mut(*entry), *offset, value.unwrap_or(signal.safe));
        }
        self.answers_are_valid
    }
}

struct Controlled {
    plan: Plan,
    group: Group<Exchange>,
    link: Link,
    period: Nanos,
    has_seen_soc: bool,
    last_cycle: Option<Instant>,
    /// When a cycle begins without the network.
    own_cycle: Instant,
}

impl DevicePlan for Plan {
    fn prepare(&self) {
        self.bus.prepare();
    }

    fn open(&self, opening: &Opening, safe: &Signals) -> Result<Box<dyn Device>, Problem> {
        let interface = self.bus.interface(opening, Wire::controlled_end)?;
        let answers =
            self.sent.iter().map(|(spot, input)| (spot.clone(), safe.value(*input))).collect();
        let exchange =
            Exchange { answers, answers_are_valid: false, is_fed: false, has_news: false };
        let node =
            cn::Node::new(Config::new(self.id, interface.mac()), self.dictionary.clone(), exchange);
        let chain = match self.bus.interface {
            Some(_) => ChainTiming::Timed,
            None => ChainTiming::MODELLED,
        };
        Ok(Box::new(Controlled {
            plan: self.clone(),
            group: Group::new(vec![node], chain).map_err(problem)?,
            link: Link::open(&interface, 1, Clock::Monotonic, None).map_err(problem)?,
            period: opening.period,
            has_seen_soc: false,
            last_cycle: None,
            own_cycle: Instant(0),
        }))
    }

    /// A node speaks only when asked, and its silence makes its inputs invalid.
    fn make_safe(&self, _: &Opening, _: &Signals, _: &[OwnedFd]) -> Result<(), Problem> {
        Ok(())
    }
}

impl Device for Controlled {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let Some(node) = self.group.node_mut(self.plan.id) else { return };
        let exchange = node.application_mut();
        let is_recent =
            self.plan.shelf.is_good(std::mem::take(&mut exchange.has_news), cycle.time());
        let is_valid = is_recent && exchange.is_fed;
        for (Spot { signal, entry, offset }, output) in &self.plan.received {
            match is_valid {
                true => signals
                    .set_value(*output, signal.read_at(node.dictionary().bytes(*entry), *offset)),
                false => signals.invalidate(*output),
            }
        }
        signals.set_flag(self.plan.running, node.state() == NmtState::Operational);
    }

    /// Safe values are no measurements, so they go out marked as invalid.
    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        let Some(node) = self.group.node_mut(self.plan.id) else { return };
        let exchange = node.application_mut();
        exchange.answers_are_valid = cycle.is_armed() || self.plan.sent.is_empty();
        for ((_, answer), (_, input)) in exchange.answers.iter_mut().zip(&self.plan.sent) {
            *answer = signals.value(*input);
            exchange.answers_are_valid &= answer.is_some();
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.link.port.as_fd()]
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        let (clock, now, period) = (self.link.clock, wakeup.now(), self.period);
        let mut exchanged = None;
        self.link.deliver(&mut self.group, |group, received, frame| {
            group.set_present(clock.now());
            match kind_of(frame) {
                Some(Kind::Soc) => self.has_seen_soc = true,
                Some(Kind::Soa) if std::mem::take(&mut self.has_seen_soc) => {
                    exchanged = Some(received.min(now))
                }
                _ => {}
            }
        });
        self.group.on_time(now, &mut *self.link.port);
        self.link.flush();
        let last = *self.last_cycle.get_or_insert_with(|| {
            self.own_cycle = now;
            now - period
        });
        if let Some(due) = exchanged.or((now >= self.own_cycle).then_some(self.own_cycle)) {
            let latest =
                if exchanged.is_some() { due } else { due + period * ((now - due).0 / period.0) };
            let cycles = ((latest - last).0 + period.0 / 2) / period.0;
            wakeup.begin_cycle(due, (cycles - 1).max(0).unsigned_abs());
            // After a cycle of the network, the next may be a whole period late.
            self.own_cycle = latest + period * if exchanged.is_some() { 2 } else { 1 };
            self.last_cycle = Some(latest);
        }
        wakeup.wake_at(self.group.next_deadline().unwrap_or(Instant::NEVER).min(self.own_cycle));
    }

    fn counters(&self) -> Vec<(String, u64)> {
        let all = self.group.node(self.plan.id).map(|node| *node.counters()).unwrap_or_default();
        let counts = [("pres", all.pres), ("lost_soc", all.lost_soc), ("lost_preq", all.lost_preq)];
        counts.map(|(name, count)| (name.into(), count)).into()
    }
}
