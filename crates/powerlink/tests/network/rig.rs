//! Drives the stations as the engine does, and checks the data of every cycle.
//!
//! Each node's first output changes with every cycle, and the node returns it as its first input.
//! So an input that is valid must equal what was sent in this very cycle.

use std::path::Path;

use tactum_config::Source;
use tactum_core::ethernet::MacAddress;
use tactum_core::port::Port;
use tactum_core::signal::{SignalId, Value};
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{self, Application, ChainTiming, Config, Group, Outputs};
use tactum_powerlink::dictionary::{Dictionary, Write};
use tactum_powerlink::files::read_network;
use tactum_powerlink::mn::{Event, EventKind, ManagingNode, NodeStatus, Reason, Settings};
use tactum_powerlink::network::{Network, Node, Schedule};
use tactum_powerlink::sdo::Failure;
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{Address, Body, Message, NmtState, NodeId};
use tactum_sim::{Faults, Hub, SimConfig, SimPort};

pub const OUTPUT: Address = Address::new(0x6200, 1);
const INPUT: Address = Address::new(0x6000, 1);
pub const WIRE: Faults = Faults { delay: Nanos::from_micros(2), ..Faults::NONE };
pub const MN_MAC: MacAddress = mac(240);

pub const fn mac(last: u8) -> MacAddress {
    MacAddress([2, 0, 0, 0, 0, last])
}

pub const fn ms(millis: i64) -> Nanos {
    Nanos::from_millis(millis)
}

pub fn network(yaml: &str) -> Network {
    let source = Source::decode("network.yaml", yaml.as_bytes()).unwrap();
    read_network(&source, Path::new("")).unwrap_or_else(|found| panic!("{found}")).value
}

pub fn uniform(nodes: u8, chained: bool) -> Network {
    Network::uniform(nodes, ms(1), chained, 6, 1).unwrap()
}

/// With thresholds for a machine that stalls.
pub fn tolerant(mut network: Network) -> Network {
    network.nodes.iter_mut().for_each(|node| node.loss_threshold = 8000);
    for address in
        [Address::LOST_SOC_THRESHOLD, Address::LOST_SOA_THRESHOLD, Address::LOST_PREQ_THRESHOLD]
    {
        network.configure_all(&Write::new(address, 8000_u32.to_le_bytes()));
    }
    network
}

/// Chained, polled, multiplexed and async-only nodes.
pub fn mixed() -> Network {
    network(
        "cycle: 1ms
multiplex: 3
nodes:
  1-3: { input_bytes: 2, output_bytes: 1, chained: true }
  4: { input_bytes: 2, output_bytes: 1 }
  5-6: { input_bytes: 2, output_bytes: 1, multiplexed: true }
  7: { async_only: true }
  8: { input_bytes: 2, output_bytes: 1, optional: true }",
    )
}

#[derive(Debug, Default)]
pub struct Echo {
    /// What drives its actuator.
    pub applied: u8,
    /// How often that was other than safe.
    pub moved: u64,
    pub refuses: bool,
    pub inputs_invalid: bool,
    state: NmtState,
}

impl Application for Echo {
    fn outputs(&mut self, dictionary: &Dictionary, _: Outputs) {
        self.applied = dictionary.number(OUTPUT).unwrap_or(0) as u8;
        self.moved += u64::from(self.applied != 0);
        let safe = dictionary.safe_number(OUTPUT).unwrap_or(0) as u8;
        assert!(self.applied == safe || self.state == NmtState::Operational);
    }

    fn inputs(&mut self, dictionary: &mut Dictionary) -> bool {
        dictionary.set_number(INPUT, self.applied.into());
        !self.inputs_invalid
    }

    fn is_ready(&mut self) -> bool {
        !self.refuses
    }

    fn state_changed(&mut self, state: NmtState) {
        self.state = state;
    }
}

pub fn stand_in(node: &Node) -> cn::Node<Echo> {
    let config = Config { sdo_client: Some(2000), ..Config::new(node.id, mac(node.id.0)) };
    cn::Node::new(config, node.simulated_dictionary(), Echo::default())
}

pub struct Cabinet {
    pub group: Group<Echo>,
    pub port: SimPort,
    /// It does nothing before this.
    pub stalled_until: Instant,
    /// It comes to each frame this late.
    pub lag: Nanos,
}

struct Loop {
    id: NodeId,
    output: SignalId,
    input: SignalId,
    every_cycle: bool,
}

pub struct Rig {
    pub hub: Hub,
    pub mn: ManagingNode,
    pub port: SimPort,
    pub cabinets: Vec<Cabinet>,
    pub stalled_until: Instant,
    pub events: Vec<Event>,
    /// Everything that was sent, once it is set.
    pub capture: Option<Vec<(Instant, Vec<u8>)>>,
    /// What the managing node is told that each flush took.
    pub send_delay: Nanos,
    pub wake_ups: u64,
    /// Inputs that were found to be this cycle's output.
    pub echoes: u64,
    /// Whether inputs are compared with the outputs.
    pub checks: bool,
    loops: Vec<Loop>,
    next_cycle: Instant,
    cycle: u64,
}

/// Never the safe value.
fn pattern(cycle: u64, node: NodeId) -> u8 {
    ((cycle * 7 + u64::from(node.0)) % 255) as u8 + 1
}

impl Rig {
    /// Each node has a port of its own.
    pub fn new(network: &Network) -> Self {
        Self::seeded(network, 1)
    }

    pub fn seeded(network: &Network, seed: u64) -> Self {
        let mut rig = Self::alone(network, seed);
        network.nodes.iter().for_each(|node| rig.plug(stand_in(node)));
        rig
    }

    /// The nodes share a port, as on the virtual wire.
    pub fn grouped(network: &Network) -> Self {
        let mut rig = Self::alone(network, 1);
        let timing = ChainTiming::AtOnce { delay: Nanos::from_micros(1) };
        rig.plug_group(Group::new(network.nodes.iter().map(stand_in).collect(), timing).unwrap());
        rig
    }

    pub fn alone(network: &Network, seed: u64) -> Self {
        let mn = ManagingNode::new(network, Settings::new(MN_MAC)).unwrap();
        let as_loop = |node: &Node| {
            let find = |name| mn.image().find(&format!("{}.{name}", node.name));
            let every_cycle = matches!(node.schedule, Schedule::Polled | Schedule::Chained);
            Some(Loop { id: node.id, output: find("out1")?, input: find("in1")?, every_cycle })
        };
        let loops = network.nodes.iter().filter_map(as_loop).collect();
        Self { loops, ..Self::around(mn, seed) }
    }

    pub fn around(mn: ManagingNode, seed: u64) -> Self {
        let hub = Hub::new(seed, WIRE);
        Self {
            port: port(&hub),
            hub,
            mn,
            cabinets: Vec::new(),
            stalled_until: Instant(0),
            events: Vec::with_capacity(50_000),
            capture: None,
            send_delay: Nanos::ZERO,
            wake_ups: 0,
            echoes: 0,
            checks: true,
            loops: Vec::new(),
            next_cycle: Instant(0),
            cycle: 0,
        }
    }

    pub fn plug(&mut self, node: cn::Node<Echo>) {
        self.plug_group(Group::new(vec![node], ChainTiming::Timed).unwrap());
    }

    fn plug_group(&mut self, group: Group<Echo>) {
        let port = port(&self.hub);
        self.cabinets.push(Cabinet { group, port, stalled_until: Instant(0), lag: Nanos::ZERO });
    }

    pub fn cabinet_of(&mut self, id: u8) -> &mut Cabinet {
        self.cabinets.iter_mut().find(|each| each.group.node(NodeId(id)).is_some()).unwrap()
    }

    pub fn cn(&mut self, id: u8) -> &mut cn::Node<Echo> {
        self.cabinet_of(id).group.node_mut(NodeId(id)).unwrap()
    }

    pub fn applied(&mut self, id: u8) -> u8 {
        self.cn(id).application().applied
    }

    pub fn node(&self, id: u8) -> NodeStatus {
        self.mn.node(NodeId(id)).unwrap()
    }

    pub fn set_plugged(&mut self, id: u8, plugged: bool) {
        let port = self.cabinet_of(id).port.number();
        self.hub.set_plugged(port, plugged);
    }

    pub fn now(&self) -> Instant {
        self.hub.now()
    }

    pub fn failures(&self) -> Vec<(u8, Reason)> {
        let failure = |event: &Event| match event.kind {
            EventKind::Failed { reason, .. } => Some((event.node.0, reason)),
            _ => None,
        };
        self.events.iter().filter_map(failure).collect()
    }

    pub fn count(&self, kind: EventKind) -> usize {
        self.events.iter().filter(|event| event.kind == kind).count()
    }

    pub fn log(&self) -> String {
        let line = |event: &Event| format!("{} {event}\n", Nanos(event.at.0));
        self.events[self.events.len().saturating_sub(40)..].iter().map(line).collect()
    }

    pub fn captured(&self) -> impl Iterator<Item = Message<'_>> {
        let frames = self.capture.as_ref().unwrap().iter();
        frames.filter_map(|(_, frame)| Some(Message::parse_frame(frame).ok()?.1))
    }

    pub fn commands(&self) -> usize {
        self.captured().filter(|message| matches!(message.body, Body::Command(_))).count()
    }

    pub fn is_up(&self) -> bool {
        let status = self.mn.status();
        status.state == NmtState::Operational && status.operational == status.nodes
    }

    #[track_caller]
    pub fn until(&mut self, limit: Nanos, done: impl Fn(&mut Self) -> bool) {
        let end = self.now() + limit;
        while !done(self) {
            assert!(self.now() < end, "{}stuck: {}", self.log(), self.mn.status().waiting);
            self.run(self.mn.period());
        }
    }

    #[track_caller]
    pub fn boot(&mut self) {
        self.until(ms(20_000), |rig| rig.is_up());
    }

    #[track_caller]
    pub fn armed(mut self) -> Self {
        self.mn.arm().unwrap();
        self.boot();
        self.run(self.mn.period() * 10);
        self
    }

    pub fn read(&mut self, id: u8, address: Address) -> Result<Vec<u8>, Failure> {
        self.mn.sdo_read(self.now(), NodeId(id), address).unwrap();
        self.outcome()
    }

    pub fn write(&mut self, id: u8, address: Address, value: &[u8]) -> Result<(), Failure> {
        self.mn.sdo_write(self.now(), NodeId(id), address, value).unwrap();
        self.outcome().map(|_| ())
    }

    fn outcome(&mut self) -> Result<Vec<u8>, Failure> {
        for _ in 0..60_000 {
            if let Some(outcome) = self.mn.take_sdo_outcome() {
                return outcome.map(<[u8]>::to_vec);
            }
            self.run(self.mn.period());
        }
        panic!("the transfer did not end\n{}", self.log());
    }

    pub fn run(&mut self, span: Nanos) {
        let end = self.now() + span;
        loop {
            let mn_due = self.mn_due();
            let next = self.cabinets.iter().map(Cabinet::due).fold(mn_due, Instant::min);
            self.hub.advance_to(next.min(end));
            if next >= end {
                return;
            }
            let now = self.now();
            for each in self.cabinets.iter_mut().filter(|each| each.due() <= now) {
                each.group.set_present(now);
                hand_over_until(&mut each.group, &mut each.port, now - each.lag);
                each.group.on_time(now, &mut each.port);
                flush(&mut each.port, now, &mut self.capture);
            }
            if mn_due <= now {
                self.wake_mn(now);
            }
        }
    }

    /// Begins the next cycle ahead of time, and stalls for `stall` before its frames have left.
    /// Returns how many of them then do.
    pub fn stall_in_prepared_cycle(&mut self, stall: Nanos) -> usize {
        self.run(self.next_cycle - self.now() - Nanos::from_micros(10));
        let (due, period) = (self.next_cycle, self.mn.period());
        hand_over(&mut self.mn, &mut self.port);
        self.mn.begin_cycle(due, due, 0, &mut self.port);
        self.stalled_until = Instant::NEVER;
        self.run(due + stall - self.now());
        let (now, skipped) = (self.now(), stall.0 / period.0);
        self.mn.resume_cycle(due + period * skipped, now, skipped as u64, &mut self.port);
        let mut frames = 0;
        self.port.for_each_queued(&mut |_| frames += 1);
        flush(&mut self.port, now, &mut self.capture);
        self.mn.flushed(now);
        (self.stalled_until, self.next_cycle) = (now, due + period * (skipped + 1));
        frames
    }

    fn mn_due(&self) -> Instant {
        let frame = self.mn.wakes_on_frames().then(|| self.port.next_arrival()).flatten();
        let due = frame.into_iter().chain(self.mn.next_deadline());
        due.fold(self.next_cycle, Instant::min).max(self.stalled_until)
    }

    fn wake_mn(&mut self, now: Instant) {
        self.wake_ups += 1;
        hand_over(&mut self.mn, &mut self.port);
        if now < self.next_cycle {
            self.mn.on_time(now, &mut self.port);
        } else {
            self.exchange();
            let skipped = (now - self.next_cycle).0 / self.mn.period().0;
            let deadline = self.next_cycle + self.mn.period() * skipped;
            self.next_cycle = deadline + self.mn.period();
            self.mn.begin_cycle(deadline, now, skipped as u64, &mut self.port);
        }
        flush(&mut self.port, now, &mut self.capture);
        self.mn.flushed(now + self.send_delay);
        self.events.extend(std::iter::from_fn(|| self.mn.take_event()));
    }

    fn exchange(&mut self) {
        let checks = self.checks && self.mn.inputs_are_in();
        for Loop { id, output, input, every_cycle } in &self.loops {
            let image = self.mn.image_mut();
            match image.get(*input) {
                Some(Value::U8(echo @ 1..)) if checks && *every_cycle => {
                    assert_eq!(echo, pattern(self.cycle, *id), "old data from node {id}");
                    self.echoes += 1;
                }
                _ => {}
            }
            image.set(*output, Value::U8(pattern(self.cycle + 1, *id)));
        }
        self.cycle += 1;
    }
}

impl Cabinet {
    fn due(&self) -> Instant {
        let frame = self.port.next_arrival().map(|at| at + self.lag);
        let due = frame.into_iter().chain(self.group.next_deadline());
        due.min().unwrap_or(Instant::NEVER).max(self.stalled_until)
    }
}

pub fn port(hub: &Hub) -> SimPort {
    hub.port(&SimConfig { batch: 256, backlog: 1024, ..SimConfig::default() })
}

pub fn hand_over(station: &mut dyn Station, port: &mut SimPort) {
    hand_over_until(station, port, Instant::NEVER);
}

fn hand_over_until(station: &mut dyn Station, port: &mut SimPort, last: Instant) {
    let mut buffer = [0; 1518];
    while port.next_arrival().is_some_and(|at| at <= last) {
        let mut taken = None;
        let _ = port.receive(1, &mut |received| {
            buffer[..received.frame.len()].copy_from_slice(received.frame);
            taken = Some((received.stamp.at, received.frame.len()));
        });
        let Some((at, len)) = taken else { return };
        station.on_frame(at, &buffer[..len], port);
    }
}

fn flush(port: &mut SimPort, now: Instant, capture: &mut Option<Vec<(Instant, Vec<u8>)>>) {
    if let Some(capture) = capture {
        port.for_each_queued(&mut |frame| capture.push((now, frame.to_vec())));
    }
    // An unplugged port refuses.
    let _ = port.flush();
}
