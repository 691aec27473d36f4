//! Controlled nodes on the engine. Each SoC is a cycle, due when it was received.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rtrb::{Consumer, Producer, RingBuffer};
use tactum_core::ethernet::Header;
use tactum_core::port::PortCounters;
use tactum_core::{Instant, Nanos};
use tactum_powerlink::cn::{Application, Counters, Group, Node};
use tactum_powerlink::dictionary::{Address, Write};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::{ETHER_TYPE, ErrorCode, ErrorEntry, Kind, NmtState, NodeId};
use tactum_rt::{Cycle, Task, Wake};

use super::client::{self, CnClient};
use crate::powerlink::lookout::{LONGEST_LOOK, Lookout};
use crate::powerlink::{Link, REPORTING, latest};

/// Between two looks at all nodes' states.
const WATCHING: Nanos = Nanos::from_millis(1);
const CHANGES: usize = 4096;
/// For stored parameters on their way to an ordinary thread, unless one node can have more.
const STORED_BYTES: usize = 1 << 18;
/// Node, index, sub-index and length. Index 0 begins a node's parameters.
const RECORD_HEAD: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CnStatus {
    pub id: NodeId,
    pub state: NmtState,
    pub is_chained: bool,
    pub counters: Counters,
    pub last_error: Option<ErrorEntry>,
    /// The last that the managing node gave.
    pub reset_reason: Option<ErrorCode>,
}

/// Controlled nodes at one moment.
#[derive(Clone, Debug)]
pub struct CnReport {
    pub nodes: Vec<CnStatus>,
    pub link_is_up: bool,
    /// As the managing node has configured it.
    pub cycle: Option<Nanos>,
    pub port: PortCounters,
}

pub struct CnHandle {
    /// It serves the nodes that were given an SDO client.
    pub client: CnClient,
    report: latest::Reader<CnReport>,
    changes: Consumer<(Nanos, CnStatus)>,
    stored: Consumer<u8>,
}

/// Run it under [`Pace::Events`](tactum_rt::Pace::Events), on the link's clock.
pub struct CnTask<A> {
    group: Group<A>,
    link: Link,
    desk: client::Desk,
    lookout: Lookout,
    ending: Option<Arc<AtomicBool>>,
    warming_up: bool,
    origin: Instant,
    next_watch: Instant,
    next_report: Instant,
    /// As last passed on.
    known: Vec<CnStatus>,
    stores_passed: Vec<u64>,
    report: latest::Writer<CnReport>,
    changes: Producer<(Nanos, CnStatus)>,
    stored: Producer<u8>,
}

impl CnStatus {
    fn of<A: Application>(node: &Node<A>) -> Self {
        Self {
            id: node.id(),
            state: node.state(),
            is_chained: node.is_chained(),
            counters: *node.counters(),
            last_error: node.errors().last().copied(),
            reset_reason: node.reset_reason(),
        }
    }
}

impl CnHandle {
    pub fn report(&mut self) -> &CnReport {
        self.report.read()
    }

    /// The next node whose state changed, that was reset or that met an error, with the time
    /// since the task first ran.
    pub fn take_change(&mut self) -> Option<(Nanos, CnStatus)> {
        self.changes.pop().ok()
    }

    /// All stored parameters of each node that has stored or discarded its own since the last call.
    pub fn take_stored(&mut self) -> Vec<(NodeId, Vec<Write>)> {
        let waiting = self.stored.read_chunk(self.stored.slots());
        let bytes: Vec<u8> = waiting.into_iter().flatten().collect();
        let (mut nodes, mut rest) = (Vec::<(NodeId, Vec<Write>)>::new(), &bytes[..]);
        while let Some((&[node, low, high, sub, len @ ..], tail)) =
            rest.split_first_chunk::<RECORD_HEAD>()
        {
            let data;
            (data, rest) = tail.split_at(u32::from_le_bytes(len) as usize);
            match (u16::from_le_bytes([low, high]), nodes.last_mut()) {
                (index @ 1.., Some((_, all))) => {
                    all.push(Write::new(Address::new(index, sub), data))
                }
                _ => nodes.push((NodeId(node), Vec::new())),
            }
        }
        nodes
    }
}

impl<A: Application> CnTask<A> {
    /// With `ending`, it runs beside its managing node: measuring begins once its nodes have
    /// booted, and ends when that is set.
    pub fn new(group: Group<A>, link: Link, ending: Option<Arc<AtomicBool>>) -> (Self, CnHandle) {
        let known: Vec<_> = group.nodes().iter().map(CnStatus::of).collect();
        let port = PortCounters::default();
        let report =
            latest::channel(CnReport { nodes: known.clone(), link_is_up: true, cycle: None, port });
        let most_stored = group.nodes().iter().map(|node| {
            let records = node.dictionary().parameter_sizes().map(|size| RECORD_HEAD + size);
            RECORD_HEAD + records.sum::<usize>()
        });
        let stored = RingBuffer::new(most_stored.fold(STORED_BYTES, usize::max));
        let changes = RingBuffer::new(CHANGES);
        let (desk, client) = client::connect();
        let task = Self {
            group,
            link,
            desk,
            lookout: Lookout::default(),
            warming_up: ending.is_some(),
            ending,
            origin: Instant::NEVER,
            next_watch: Instant(0),
            next_report: Instant(0),
            stores_passed: vec![0; known.len()],
            known,
            report: report.0,
            changes: changes.0,
            stored: stored.0,
        };
        (task, CnHandle { client, report: report.1, changes: changes.1, stored: stored.1 })
    }

    /// Hands over the waiting frames, and those that follow a PReq at once. Returns when the
    /// first SoC among them came, and how many there were.
    #[inline]
    fn receive(&mut self) -> (Option<Instant>, u64) {
        let (clock, mut first_soc, mut socs) = (self.link.clock, None, 0);
        let mut looks_until = None;
        // A cycle has no more PReq frames than there are ids, so a flood cannot keep it here.
        let mut looks = 0..NodeId::LAST_CN.0;
        loop {
            let mut last = None;
            self.link.deliver(&mut self.group, |group, received, frame| {
                group.set_present(clock.now());
                last = Some(kind_of(frame));
                if last == Some(Some(Kind::Soc)) {
                    (first_soc, socs) = (first_soc.or(Some(received)), socs + 1);
                }
            });
            match looks_until {
                Some(until) if last.is_none() && clock.now() < until => continue,
                Some(_) => self.lookout.learn(last.is_some()),
                None => {}
            }
            if last != Some(Some(Kind::Preq)) || looks.next().is_none() || !self.lookout.is_due() {
                return (first_soc, socs);
            }
            looks_until = Some(clock.now() + LONGEST_LOOK);
        }
    }

    fn watch(&mut self, now: Instant) {
        for (node, known) in self.group.nodes().iter().zip(&mut self.known) {
            let changed = node.state() != known.state
                || node.counters().resets != known.counters.resets
                || node.errors().last() != known.last_error.as_ref();
            if changed && !self.changes.is_full() {
                *known = CnStatus::of(node);
                let _ = self.changes.push((now - self.origin, *known));
            }
        }
        let runs = |node: &CnStatus| node.state == NmtState::Operational;
        let boots = |node: &CnStatus| !runs(node) && node.counters.pres > 0;
        self.warming_up &= !self.known.iter().any(runs) || self.known.iter().any(boots);
    }

    /// What finds no room is tried again next time.
    fn pass_stored(&mut self) {
        for (node, passed) in self.group.nodes().iter().zip(&mut self.stores_passed) {
            if node.counters().stores == *passed {
                continue;
            }
            let records =
                || [(Address::new(0, 0), &[][..])].into_iter().chain(node.dictionary().stored());
            let size = records().map(|(_, data)| RECORD_HEAD + data.len()).sum();
            let Ok(room) = self.stored.write_chunk_uninit(size) else { continue };
            room.fill_from_iter(records().flat_map(|(address, data)| {
                let ([low, high], len) = (address.index.to_le_bytes(), data.len() as u32);
                let head = [node.id().0, low, high, address.sub].into_iter();
                head.chain(len.to_le_bytes()).chain(data.iter().copied())
            }));
            *passed = node.counters().stores;
        }
    }

    fn report(&mut self, is_last: bool) {
        self.pass_stored();
        let nodes = self.group.nodes();
        let update = |report: &mut CnReport| {
            report.nodes.iter_mut().zip(nodes).for_each(|(old, node)| *old = CnStatus::of(node));
            let cycle = |node: &Node<A>| node.dictionary().number(Address::CYCLE);
            let polled = nodes.iter().filter(|node| node.counters().pres > 0);
            let micros = polled.filter_map(cycle).find(|micros| *micros > 0);
            report.cycle = micros.map(|micros| Nanos::from_micros(micros as i64));
            report.link_is_up = self.link.port.link_is_up();
            report.port = self.link.port.counters();
        };
        if is_last { self.report.publish_last(update) } else { self.report.publish(update) }
    }
}

pub fn kind_of(frame: &[u8]) -> Option<Kind> {
    let (_, message) =
        Header::parse(frame).filter(|(header, _)| header.ether_type == ETHER_TYPE)?;
    Kind::peek(message).ok().map(|(kind, ..)| kind)
}

impl<A: Application> Task for CnTask<A> {
    fn run(&mut self, _: Wake, cycle: &mut Cycle<'_>) {
        self.origin = self.origin.min(cycle.woke);
        let (first_soc, socs) = self.receive();
        // Not the present time: a frame that is still to be read may have come before that.
        let now = cycle.woke;
        if let Some(tap) = &mut self.link.tap
            && let Some(lowest) = self.group.nodes().first().map(Node::id)
            && let Some(node) = self.group.node_mut(lowest)
        {
            tap.exchange(node);
        }
        self.desk.serve(&mut self.group, now);
        self.group.on_time(now, &mut *self.link.port);
        self.link.flush();
        let has_ended = self.ending.as_ref().is_some_and(|ending| ending.load(Relaxed));
        let is_stopped =
            has_ended && self.group.nodes().iter().all(|node| node.state() == NmtState::Stopped);
        if has_ended && self.next_report != Instant::NEVER {
            if !is_stopped {
                self.report(true);
            }
            (self.next_report, self.next_watch) = (Instant::NEVER, Instant::NEVER);
        }
        if let Some(received) = first_soc.filter(|_| !has_ended) {
            cycle.count_event(received.min(now), socs - 1);
        }
        if now >= self.next_watch {
            self.next_watch = now + WATCHING;
            self.watch(now);
        }
        if now >= self.next_report {
            self.next_report = now + REPORTING;
            self.report(false);
        }
        if is_stopped {
            cycle.finish();
        }
        cycle.wake_at(self.group.next_deadline().unwrap_or(Instant::NEVER).min(self.next_report));
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.link.port.as_fd()]
    }

    /// Polling brings about the first call, which switches the nodes on, on a silent wire too.
    fn poll_interval(&self) -> Option<Nanos> {
        Some(REPORTING * 2)
    }

    fn poll(&mut self, _: Instant) -> bool {
        self.origin == Instant::NEVER
    }

    fn is_warming_up(&self) -> bool {
        self.warming_up
    }

    /// The last report shows the nodes as they ran.
    fn stop(&mut self) {
        if self.next_report != Instant::NEVER {
            self.report(true);
        }
        self.group.switch_off();
        self.desk.close();
    }
}
