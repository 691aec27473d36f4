//! Signals that leave in UDP datagrams.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use tactum_config::Diagnostics;
use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Parameter, Port, Problem, Safe, Schema,
    Setup, Signals,
};

use super::datagram::{Format, bind, read_address, read_shape};
use super::{counters, errno};

/// The supervisor's datagram may be lost like any other.
const RESCUES: usize = 3;

pub fn device_type() -> DeviceType {
    let types = "`NAME: TYPE` for those that are not to go in their own type.";
    let schema = Schema::new("udp-out", "Sends signals in a UDP datagram in each cycle.")
        .details("It is a real output, so it sends safe values until it is armed. See [real devices](control-devices.md#udp).")
        .input(Port::new("signals", "`NAME: SIGNAL` each, in the datagram's order.").named().arrays())
        .parameter(Parameter::text("to", "`ADDRESS:PORT`, or only a port for loopback."))
        .parameter(Parameter::text("from", "Its own address and port, if the receiver cares.").optional())
        .parameter(Parameter::tree("types", types).optional())
        .parameter(Format::parameter())
        .output("NAME", "What went out for each of `signals`.")
        .example("supply: { type: udp-out, to: 5001, signals: { volts: 1.5 }, types: { volts: f32 } }");
    DeviceType::new(schema, describe)
}

#[derive(Clone)]
struct Plan {
    to: SocketAddr,
    from: SocketAddr,
    format: Format,
    inputs: Vec<Input>,
}

fn describe(setup: &mut Setup<'_>) -> Result<Plan, Problem> {
    let (parameters, wires) = (setup.parameters(), setup.wires("signals"));
    let (names, mut found): (Vec<_>, _) =
        (wires.iter().map(|it| it.name()).collect(), Diagnostics::default());
    let types = parameters.node("types").map(|node| node.fields(&names, &mut found));
    let mut inputs = Vec::new();
    for wire in &wires {
        let given =
            types.as_ref().and_then(|types| found.keep(read_shape(types.get(wire.name())?)));
        let shape = given.unwrap_or(wire.input().shape());
        inputs.push(setup.drive(wire.name(), wire, shape, Safe::Value(0.0)));
    }
    found.into_iter().for_each(|diagnostic| setup.clash(diagnostic.into()));
    let to = read_address(parameters, "to")?;
    let any: IpAddr = match to.ip() {
        own if own.is_loopback() => own,
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let from =
        if parameters.has("from") { read_address(parameters, "from")? } else { (any, 0).into() };
    let format = Format::of(parameters, inputs.iter().map(|input| input.shape()))?;
    Ok(Plan { to, from, format, inputs })
}

struct Sender {
    plan: Plan,
    socket: UdpSocket,
    bytes: Vec<u8>,
    sent: u64,
    unsent: u64,
}

impl Plan {
    fn sender(&self, socket: UdpSocket) -> Sender {
        let bytes = Vec::with_capacity(self.format.size);
        Sender { plan: self.clone(), socket, bytes, sent: 0, unsent: 0 }
    }
}

impl DevicePlan for Plan {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(self.sender(bind(self.from)?)))
    }

    fn make_safe(&self, _: &Opening, safe: &Signals, lent: &[OwnedFd]) -> Result<(), Problem> {
        let rescue = || {
            let socket = lent.first().ok_or(ErrorKind::NotFound)?.try_clone()?;
            let mut sender = self.sender(socket.into());
            (0..RESCUES).try_for_each(|_| sender.send(safe))
        };
        rescue().map_err(|error| {
            Problem::new(
                format!("cannot send to {}: {error}", self.to),
                "make the plant safe by hand",
            )
        })
    }
}

impl Sender {
    /// Nothing is sent while an output that holds has no value yet.
    #[inline]
    fn send(&mut self, signals: &Signals) -> io::Result<()> {
        self.bytes.clear();
        for input in &self.plan.inputs {
            for index in 0..input.len() {
                let Some(value) = signals.value(input.element(index)) else { return Ok(()) };
                self.plan.format.put(&mut self.bytes, value);
            }
        }
        self.socket.send_to(&self.bytes, self.plan.to).map(|_| self.sent += 1)
    }
}

impl Device for Sender {
    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        if let Err(error) = self.send(signals) {
            self.unsent += 1;
            if error.kind() != ErrorKind::WouldBlock {
                cycle.fault_with_code("sending failed, with errno", errno(&error));
            }
        }
    }

    fn lend(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.socket.as_fd()]
    }

    fn counters(&self) -> Vec<(String, u64)> {
        counters([("sent", self.sent), ("unsent", self.unsent)])
    }
}
