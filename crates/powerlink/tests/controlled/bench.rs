//! A group on a port, and a managing node played by hand.

use std::sync::Arc;

use tactum_core::ethernet::MacAddress;
use tactum_core::port::Port;
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{Application, ChainTiming, Config, Group, Node, Outputs};
use tactum_powerlink::dictionary::{Device, Dictionary};
use tactum_powerlink::pdo::{Flow, Mapping};
use tactum_powerlink::sdo::{Client, Failure, Settings};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::*;
use tactum_sim::{Faults, Hub, SimConfig, SimPort};
use tactum_sys::allocator::allocations_in;

pub const CYCLE: Nanos = Nanos::from_millis(1);
pub const INPUT: Address = Address::new(0x6000, 1);
pub const OUTPUT: Address = Address::new(0x6200, 1);
pub const ONE: NodeId = NodeId(1);

pub fn mac(id: NodeId) -> MacAddress {
    MacAddress([2, 0x50, 0x4c, 0x4b, 0, id.0])
}

pub fn parse(frame: &[u8]) -> Message<'_> {
    Message::parse_frame(frame).unwrap().1
}

/// Drives one output, and gives it back as its input.
#[derive(Debug, Default)]
pub struct Actuator {
    pub output: u8,
    pub hesitates: bool,
    pub stores: u32,
}

impl Application for Actuator {
    fn outputs(&mut self, dictionary: &Dictionary, _: Outputs) {
        self.output = dictionary.number(OUTPUT).unwrap_or(0) as u8;
    }

    fn inputs(&mut self, dictionary: &mut Dictionary) -> bool {
        dictionary.set_number(INPUT, self.output.into());
        true
    }

    fn is_ready(&mut self) -> bool {
        !self.hesitates
    }

    fn parameters_stored(&mut self, _: &Dictionary) {
        self.stores += 1;
    }
}

pub fn node(id: NodeId, device: &Arc<Device>) -> Node<Actuator> {
    Node::new(Config::new(id, mac(id)), Dictionary::new(device.clone()), Actuator::default())
}

pub struct Bench {
    pub group: Group<Actuator>,
    pub now: Instant,
    port: SimPort,
}

impl Bench {
    pub fn of(nodes: Vec<Node<Actuator>>, timing: ChainTiming) -> Self {
        let port =
            Hub::new(1, Faults::NONE).port(&SimConfig { backlog: 1, ..SimConfig::default() });
        Self { group: Group::new(nodes, timing).unwrap(), now: Instant(0), port }
    }

    /// Nodes 1 to `count` in PreOperational2.
    pub fn new(count: u8, timing: ChainTiming) -> Self {
        let device = Arc::new(Device::generic(4, 4));
        let mut bench = Self::of((1..=count).map(|id| node(NodeId(id), &device)).collect(), timing);
        bench.cycles(2);
        bench
    }

    /// Node 1, with a byte mapped each way.
    pub fn operational() -> Self {
        let mut bench = Self::new(1, ChainTiming::Timed);
        bench.map(ONE, NodeId::NONE, 0);
        bench.start();
        bench
    }

    pub fn node(&mut self, id: NodeId) -> &mut Node<Actuator> {
        self.group.node_mut(id).unwrap()
    }

    pub fn output(&mut self, id: NodeId) -> u8 {
        self.node(id).application().output
    }

    /// Every call into the group passes here, so every test proves that none allocates.
    fn drive(&mut self, call: impl FnOnce(&mut dyn Station, &mut dyn Port)) -> Vec<Vec<u8>> {
        assert_eq!(allocations_in(|| call(&mut self.group, &mut self.port)), Some(0));
        let mut sent = Vec::new();
        self.port.for_each_queued(&mut |frame| sent.push(frame.to_vec()));
        self.port.flush().unwrap();
        sent
    }

    pub fn frame(&mut self, frame: &[u8]) -> Vec<Vec<u8>> {
        let now = self.now;
        self.drive(|group, port| group.on_frame(now, frame, port))
    }

    /// Lets time pass, and wakes the group only when it asks.
    pub fn wait(&mut self, time: Nanos) -> Vec<Vec<u8>> {
        let (end, mut sent) = (self.now + time, Vec::new());
        while let Some(due) = self.group.next_deadline().filter(|due| *due <= end) {
            let now = due.max(self.now);
            self.now = now;
            sent.extend(self.drive(|group, port| group.on_time(now, port)));
        }
        self.now = end;
        sent
    }

    pub fn send_from(&mut self, from: NodeId, to: NodeId, body: Body) -> Vec<Vec<u8>> {
        let mut frame = [0; MAX_FRAME_LEN];
        let len = Message { to, from, body }.write_frame(body.multicast(), mac(from), &mut frame);
        self.frame(&frame[..len.unwrap()])
    }

    pub fn send(&mut self, to: NodeId, body: Body) -> Vec<Vec<u8>> {
        self.send_from(NodeId::MN, to, body)
    }

    pub fn soc(&mut self) {
        self.wait(CYCLE);
        let relative_time_us = self.now.0 as u64 / 1000;
        self.send(NodeId::BROADCAST, Body::Soc(Soc { relative_time_us, ..Soc::default() }));
    }

    pub fn soa(&mut self, soa: Soa) -> Option<Vec<u8>> {
        self.send(NodeId::BROADCAST, Body::Soa(soa)).pop()
    }

    pub fn invite(&mut self, service: Service, target: NodeId) -> Option<Vec<u8>> {
        self.soa(Soa::new(NmtState::Operational, service, target))
    }

    /// Ends this cycle and begins the next, `count` times.
    pub fn cycles(&mut self, count: u32) {
        for _ in 0..count {
            self.invite(Service::NoService, NodeId::NONE);
            self.soc();
        }
    }

    pub fn poll(&mut self, id: NodeId, payload: &[u8]) -> Option<Vec<u8>> {
        self.send(id, Body::Preq(Preq { ready: true, payload, ..Preq::default() })).pop()
    }

    pub fn command(&mut self, to: NodeId, command: NmtCommand) {
        self.send(to, Body::Command(Command { command, data: &[] }));
    }

    pub fn start(&mut self) {
        self.command(NodeId::BROADCAST, NmtCommand::EnableReadyToOperate);
        self.command(NodeId::BROADCAST, NmtCommand::StartNode);
    }

    /// Reads, or else writes `value`. No time passes.
    pub fn sdo(
        &mut self,
        id: NodeId,
        at: Address,
        value: Option<&[u8]>,
    ) -> Result<Vec<u8>, Failure> {
        let (mut client, now) = (Client::new(Settings::default()), self.now);
        match value {
            Some(value) => client.write(now, at, value).unwrap(),
            None => client.read(now, at).unwrap(),
        }
        while client.is_busy() {
            self.send(id, Body::Sdo(client.next_frame(now).unwrap()));
            let answer = self.invite(Service::UnspecifiedInvite, id).unwrap();
            let Body::Sdo(sdo) = parse(&answer).body else { panic!("no SDO") };
            assert_eq!(allocations_in(|| client.on_sdo(now, &sdo)), Some(0));
        }
        let outcome = client.take_outcome().unwrap().map(<[u8]>::to_vec);
        client.close();
        self.send(id, Body::Sdo(client.next_frame(now).unwrap()));
        outcome
    }

    pub fn read(&mut self, id: NodeId, address: Address) -> Vec<u8> {
        self.sdo(id, address, None).unwrap()
    }

    pub fn write(&mut self, id: NodeId, address: Address, value: &[u8]) {
        self.sdo(id, address, Some(value)).unwrap();
    }

    /// Maps the input to the PRes, and the output to a byte of `source`'s payload.
    pub fn map(&mut self, id: NodeId, source: NodeId, byte: u16) {
        self.write(id, Flow::Receive.node_address(0), &[source.0]);
        for (flow, address, byte) in [(Flow::Receive, OUTPUT, byte), (Flow::Transmit, INPUT, 0)] {
            let mapping = Mapping::new(address, 8 * byte, 8).to_bits().to_le_bytes();
            self.write(id, flow.mapping_address(0, 1), &mapping);
            self.write(id, flow.mapping_address(0, 0), &[1]);
        }
    }
}

pub fn pres(frame: &[u8]) -> Pres<'_> {
    let Body::Pres(pres) = parse(frame).body else { panic!("no PRes") };
    pres
}
