//! Signals that arrive in UDP datagrams.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};

use tactum_config::Diagnostics;
use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Opening, Output, Parameter, Problem, Schema, Setup,
    Signals, Wakeup,
};

use super::datagram::{Format, bind, read_address, read_shape};
use super::{MOST_AT_ONCE, Shelf, counters, timeout_parameter};

pub fn device_type() -> DeviceType {
    let schema = Schema::new("udp-in", "Takes signals from UDP datagrams.")
        .details(
            "A cycle gets the newest datagram that has the right size. It can pace its thread. See \
             [real devices](control-devices.md#udp).",
        )
        .parameter(Parameter::text("listen", "`ADDRESS:PORT`, or only a port for loopback."))
        .parameter(Parameter::tree("signals", "`NAME: TYPE` each, in the datagram's order."))
        .parameter(Parameter::text("from", "The only IP address whose datagrams count.").optional())
        .parameter(Format::parameter())
        .parameter(timeout_parameter("datagram"))
        .output("NAME", "Each of `signals`.")
        .example(
            "probe: { type: udp-in, listen: 5000, signals: { shot: u32, field: \"f32[4]\" } }",
        );
    DeviceType::new(schema, describe)
}

#[derive(Clone)]
struct Plan {
    listen: SocketAddr,
    from: Option<IpAddr>,
    format: Format,
    outputs: Vec<Output>,
    shelf: Shelf,
}

fn describe(setup: &mut Setup<'_>) -> Result<Plan, Problem> {
    setup.can_pace();
    let (parameters, mut found) = (setup.parameters(), Diagnostics::default());
    let mut outputs = Vec::new();
    for entry in parameters.node("signals").map(|it| it.entries(&mut found)).unwrap_or_default() {
        outputs.push(setup.output(&entry.key, read_shape(&entry.node)?));
    }
    found.into_iter().for_each(|diagnostic| setup.clash(diagnostic.into()));
    Ok(Plan {
        listen: read_address(parameters, "listen")?,
        from: parameters.node("from").map(|node| node.parse()).transpose()?,
        format: Format::of(parameters, outputs.iter().map(|output| output.shape()))?,
        outputs,
        shelf: Shelf::of(parameters, 0.0),
    })
}

struct Receiver {
    plan: Plan,
    socket: UdpSocket,
    paces: bool,
    /// Each has a byte to spare, by which a datagram that is too long shows.
    newest: Vec<u8>,
    scratch: Vec<u8>,
    has_begun: bool,
    received: u64,
    refused: u64,
}

impl DevicePlan for Plan {
    fn open(&self, opening: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(Receiver {
            plan: self.clone(),
            socket: bind(self.listen)?,
            paces: opening.paces,
            newest: vec![0; self.format.size + 1],
            scratch: vec![0; self.format.size + 1],
            has_begun: false,
            received: 0,
            refused: 0,
        }))
    }
}

impl Receiver {
    /// Keeps the newest good datagram, and says how many there were.
    #[inline]
    fn take(&mut self) -> u64 {
        let before = self.received;
        for _ in 0..MOST_AT_ONCE {
            let Ok((size, sender)) = self.socket.recv_from(&mut self.scratch) else {
                // What has queued up before the start is old.
                let has_begun = std::mem::replace(&mut self.has_begun, true);
                return if has_begun { self.received - before } else { 0 };
            };
            let is_heard = self.plan.from.is_none_or(|only| only == sender.ip().to_canonical());
            if is_heard && size == self.plan.format.size {
                std::mem::swap(&mut self.newest, &mut self.scratch);
                self.received += 1;
            } else {
                self.refused += 1;
            }
        }
        if self.has_begun { self.received - before } else { 0 }
    }
}

impl Device for Receiver {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let is_new = self.paces || self.take() > 0;
        let Plan { outputs, format, shelf, .. } = &mut self.plan;
        if !shelf.is_good(is_new, cycle.time()) {
            return outputs.iter().for_each(|output| signals.invalidate(*output));
        }
        let mut rest = &self.newest[..];
        for output in outputs.iter().filter(|_| is_new) {
            for index in 0..output.len() {
                let value = format.take(&mut rest, output.shape().scalar_type);
                signals.set_value(output.element(index), value);
            }
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.socket.as_fd()]
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        if let Some(passed) = self.take().checked_sub(1) {
            wakeup.begin_cycle(wakeup.now(), passed);
        }
    }

    fn counters(&self) -> Vec<(String, u64)> {
        counters([("received", self.received), ("refused", self.refused)])
    }
}
