//! How much of a cycle the frames take on a 100 Mbit/s wire.

use tactum_core::Nanos;
use tactum_core::ethernet::{HEADER_LEN, MIN_FRAME_LEN};

use super::{Network, Node, Schedule};
use crate::dictionary::Address;
use crate::wire::{BEFORE_PAYLOAD, BYTE_TIME, PREAMBLE_AND_CHECKSUM};

const GAP: Nanos = Nanos(960);
/// Of a node in hardware, and assumed where no device file gives one.
const USUAL_LATENCY: Nanos = Nanos(2000);
const ASND_LATENCY: Address = Address::new(0x1F98, 6);

/// The busiest cycle of a network. Cables, hubs and the managing node's own delays come on top.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub cycle: Nanos,
    pub phases: Vec<Phase>,
    /// The longest of the shortest cycles that the device files name.
    device_limit: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phase {
    pub name: &'static str,
    pub frames: usize,
    /// Every node answers in time, and the asynchronous frame is as long as it may be.
    pub typical: Nanos,
    /// Every timeout runs out.
    pub worst: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}\nfix: {}", self.cause(), self.fix())]
pub struct CycleTooShort {
    pub cycle: Nanos,
    pub wire: Nanos,
    pub shortest: Nanos,
}

impl Budget {
    pub fn of(network: &Network) -> Self {
        let with = |wanted| network.nodes.iter().filter(move |node| node.schedule == wanted);
        let mut phases = vec![Phase::fixed("SoC", 1, cyclic(0) + network.soc_to_preq.max(GAP))];
        if let Some(limit) = network.pres_mn_limit {
            phases.push(Phase::fixed("PResMN", 1, cyclic(limit) + GAP));
        }
        if let Some(last) = with(Schedule::Chained).next_back() {
            let time = with(Schedule::Chained).map(|node| cyclic(node.pres_limit) + GAP).sum();
            let chain = Phase::fixed("chained PRes", with(Schedule::Chained).count(), time);
            let late = (last.pres_timeout - cyclic(last.pres_limit)).max(Nanos::ZERO);
            phases.push(Phase { worst: time + late, ..chain });
        }
        phases.push(Phase::polling("PReq and PRes", with(Schedule::Polled)));
        let rounds = (1..=network.multiplex_cycles).map(|cycle| {
            Phase::polling("multiplexed PReq and PRes", with(Schedule::Multiplexed(cycle)))
        });
        let worst = rounds.clone().map(|phase| phase.worst).max().unwrap_or_default();
        phases
            .extend(rounds.max_by_key(|phase| phase.typical).map(|phase| Phase { worst, ..phase }));
        let slowest = network.nodes.iter().map(|node| latency(node, ASND_LATENCY)).max();
        let answer = slowest.unwrap_or(GAP) + frame(HEADER_LEN + usize::from(network.async_mtu));
        phases.push(Phase {
            name: "SoA and asynchronous frame",
            frames: 2,
            typical: cyclic(0) + answer + GAP,
            worst: cyclic(0) + answer.max(network.async_timeout) + GAP,
        });
        phases.retain(|phase| phase.frames > 0);
        let limits = network.nodes.iter().filter_map(|node| node.device.as_ref()?.shortest_cycle);
        Self { cycle: network.cycle, phases, device_limit: limits.max().unwrap_or_default() }
    }

    pub fn typical(&self) -> Nanos {
        self.phases.iter().map(|phase| phase.typical).sum()
    }

    pub fn worst(&self) -> Nanos {
        self.phases.iter().map(|phase| phase.worst).sum()
    }

    /// The shortest that holds the typical cycle and that every device allows, in whole µs.
    pub fn shortest_cycle(&self) -> Nanos {
        Nanos::from_micros((self.typical().max(self.device_limit).0 + 999) / 1000)
    }

    /// To be asked before a network is started. Timeouts that overrun the cycle are no reason to
    /// refuse it, since they all run out only when every node is lost.
    pub fn check(&self) -> Result<(), CycleTooShort> {
        let (cycle, wire, shortest) = (self.cycle, self.typical(), self.shortest_cycle());
        if cycle < shortest { Err(CycleTooShort { cycle, wire, shortest }) } else { Ok(()) }
    }
}

impl CycleTooShort {
    pub fn cause(&self) -> String {
        let reason = match self.wire > self.cycle {
            true => format!("its frames take {} on a 100 Mbit/s wire", self.wire),
            false => "a device needs a longer one".into(),
        };
        format!("a cycle of {} µs cannot fit: {reason}", self.cycle.0 / 1000)
    }

    pub fn fix(&self) -> String {
        format!("use a cycle of {} µs or more", self.shortest.0 / 1000)
    }
}

impl Phase {
    const fn fixed(name: &'static str, frames: usize, time: Nanos) -> Self {
        Self { name, frames, typical: time, worst: time }
    }

    fn polling<'a>(name: &'static str, nodes: impl Iterator<Item = &'a Node>) -> Self {
        let mut phase = Self::fixed(name, 0, Nanos::ZERO);
        for node in nodes {
            let request = cyclic(node.preq_limit) + GAP;
            let answer = latency(node, Address::PRES_LATENCY) + cyclic(node.pres_limit);
            phase.frames += 2;
            phase.typical += request + answer;
            phase.worst += request + answer.max(node.pres_timeout);
        }
        phase
    }
}

fn latency(node: &Node, address: Address) -> Nanos {
    let stated = node.device.as_ref().and_then(|device| device.default_number(address));
    stated.filter(|ns| *ns > 0).map_or(USUAL_LATENCY, |ns| Nanos((ns as u32).into())).max(GAP)
}

fn cyclic(payload: u16) -> Nanos {
    frame(BEFORE_PAYLOAD + usize::from(payload))
}

fn frame(bytes: usize) -> Nanos {
    BYTE_TIME * (bytes.max(MIN_FRAME_LEN) + PREAMBLE_AND_CHECKSUM) as i64
}
