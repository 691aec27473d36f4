//! The server's thread: it waits for sockets and updates, and gives each circuit its turn.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tactum_sys::reactor::{Interest, Reactor, Ready};

use super::Context;
use super::circuit::{Circuit, Fault, Pause};
use super::discovery::Discovery;
use crate::ca::Mask;
use crate::ca::stream::{BATCH, Stream};
use crate::ca::waker::NAP;

const MOST_CIRCUITS: usize = 4096;
const UPDATES_PER_ROUND: u64 = 1024;
/// Of time-outs and the access rules' inputs.
const CHORES: Duration = Duration::from_millis(100);
const COMPLAINTS_PER_MINUTE: u32 = 20;

// The high half of a key says what kind of descriptor it is, and the low half which.
const CIRCUIT: u64 = 0;
const LISTENER: u64 = 1 << 32;
const EAR: u64 = 2 << 32;
const WAKER: u64 = 3 << 32;

pub(super) struct Worker {
    context: Context,
    reactor: Reactor,
    listeners: Vec<TcpListener>,
    accepting: bool,
    discovery: Discovery,
    circuits: Vec<Option<Circuit>>,
    due: Due,
    /// Of the next update in the queue.
    position: u64,
    scratch: Vec<u8>,
    /// When this minute of the log began, and its lines so far.
    complaints: (Instant, u32),
}

/// The circuits that get a turn at the end of this round.
#[derive(Default)]
struct Due {
    numbers: Vec<usize>,
    listed: Vec<bool>,
}

impl Due {
    fn add(&mut self, number: usize) {
        if !std::mem::replace(&mut self.listed[number], true) {
            self.numbers.push(number);
        }
    }
}

impl Worker {
    pub fn new(
        context: Context,
        listeners: Vec<TcpListener>,
        discovery: Discovery,
    ) -> io::Result<Self> {
        let reactor = Reactor::new()?;
        reactor.add(context.events.waker(), WAKER, Interest::READ)?;
        for (key, listener) in (LISTENER..).zip(&listeners) {
            reactor.add(listener, key, Interest::READ)?;
        }
        for (key, ear) in (EAR..).zip(&discovery.ears) {
            reactor.add(&ear.socket, key, Interest::READ)?;
        }
        Ok(Self {
            context,
            reactor,
            listeners,
            accepting: true,
            discovery,
            circuits: Vec::new(),
            due: Due::default(),
            position: 0,
            scratch: vec![0; BATCH],
            complaints: (Instant::now(), 0),
        })
    }

    pub fn run(mut self, stop: &AtomicBool) {
        let (mut ready, mut turns) = (Vec::new(), Vec::new());
        let (mut next_chores, mut timeout) = (Instant::now(), Duration::ZERO);
        let mut stopping = false;
        // One more round follows the stop, for the last updates.
        while !stopping {
            stopping = stop.load(Ordering::Acquire);
            self.reactor.wait(if stopping { Duration::ZERO } else { timeout }, &mut ready);
            self.context.events.waker().get_up();
            ready.iter().for_each(|ready| self.attend(ready));
            let now = Instant::now();
            let chores_due = now >= next_chores;
            if chores_due {
                next_chores = now + CHORES;
                self.do_chores();
            }
            if now >= self.discovery.next_beacon {
                self.discovery.send_beacon(now, &self.context);
            }
            // The updates that a write caused go out before its completion.
            let writes_ended = self.context.events.take_ticket_changes();
            let delivered = self.deliver();
            self.review(writes_ended || chores_due);
            std::mem::swap(&mut turns, &mut self.due.numbers);
            turns.drain(..).for_each(|number| self.give_turn(number));
            let until_due =
                next_chores.min(self.discovery.next_beacon).saturating_duration_since(now);
            timeout = self.patience(delivered).min(until_due);
        }
        (0..self.circuits.len()).for_each(|number| self.close(number, None));
    }

    /// While updates keep coming they are fetched in batches, and those who post them ring no bell.
    fn patience(&self, delivered: u64) -> Duration {
        if !self.due.numbers.is_empty() || delivered >= UPDATES_PER_ROUND / 4 {
            return Duration::ZERO;
        }
        let writing = || self.circuits.iter().flatten().any(|circuit| !circuit.writes.is_empty());
        if delivered > 0 && !writing() {
            return NAP;
        }
        self.context.events.waker().fall_asleep();
        if self.context.events.has_news(self.position) { Duration::ZERO } else { Duration::MAX }
    }

    fn attend(&mut self, ready: &Ready) {
        let number = ready.key as u32 as usize;
        match ready.key - number as u64 {
            CIRCUIT => {
                let Some(circuit) = &mut self.circuits[number] else { return };
                circuit.stream.blocked &= !ready.writable;
                self.due.add(number);
                if ready.readable || ready.broken {
                    let received = circuit.stream.receive(&mut self.scratch);
                    let fault = circuit.serve(&mut self.context).err();
                    if fault.is_some() || received.is_err() {
                        self.close(number, fault);
                    }
                }
            }
            LISTENER => self.accept(number),
            EAR => self.discovery.receive(number, &mut self.scratch, &self.context),
            _ => self.context.events.waker().answer(),
        }
    }

    fn accept(&mut self, listener: usize) {
        let (socket, peer) = match self.listeners[listener].accept() {
            Ok(accepted) => accepted,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) =>
            {
                return;
            }
            Err(error) => {
                self.complain(&format!("cannot take another client: {error}"));
                return self.set_accepting(false);
            }
        };
        if matches!(peer, SocketAddr::V4(peer) if self.context.config.ignored.contains(peer.ip())) {
            return;
        }
        let number = self.circuits.iter().position(Option::is_none).unwrap_or(self.circuits.len());
        if number == MOST_CIRCUITS {
            return self
                .complain(&format!("turned away {peer}: there are {MOST_CIRCUITS} clients"));
        }
        if number == self.circuits.len() {
            self.circuits.push(None);
            self.due.listed.push(false);
        }
        if let Ok(stream) = Stream::new(socket, &self.reactor, CIRCUIT + number as u64) {
            self.circuits[number] = Some(Circuit::new(number, stream, peer));
            self.due.add(number);
        }
    }

    fn set_accepting(&mut self, accepting: bool) {
        if std::mem::replace(&mut self.accepting, accepting) != accepting {
            for (key, listener) in (LISTENER..).zip(&self.listeners) {
                let _ =
                    self.reactor.change(listener, key, Interest { read: accepting, write: false });
            }
        }
    }

    fn do_chores(&mut self) {
        self.set_accepting(true);
        self.context.retired.retain(|stub| !stub.is_released());
        self.context.guard.refresh();
    }

    /// Takes updates from the queue to their subscribers, and says how many.
    fn deliver(&mut self) -> u64 {
        let Context { events, subscribers, snapshot, .. } = &mut self.context;
        let first = self.position;
        while self.position - first < UPDATES_PER_ROUND
            && let Some(mut update) = events.take(&mut self.position)
        {
            let field = Some(update.topic.field).filter(|_| update.mask != Mask::PROPERTY);
            update.value = update.value.filter(|_| field.is_some());
            for subscriber in subscribers.of(update.topic.record, field) {
                if let Some(circuit) = &mut self.circuits[subscriber.circuit] {
                    circuit.offer(subscriber.sid, &update, self.position - 1, events, snapshot);
                    self.due.add(subscriber.circuit);
                }
            }
        }
        if events.take_overflow() {
            subscribers.recover(&mut self.circuits, || events.head());
            (0..self.circuits.len()).for_each(|number| self.due.add(number));
        }
        self.position - first
    }

    /// Follows up writes that may have ended, and rights that may have changed.
    fn review(&mut self, writes: bool) {
        let rights = self.context.guard.take_change();
        if !(writes || rights) {
            return;
        }
        for circuit in self.circuits.iter_mut().flatten() {
            if rights {
                circuit.review_rights(&mut self.context);
            } else if circuit.writes.is_empty() {
                continue;
            }
            circuit.settle_writes(&mut self.context);
            self.due.add(circuit.number);
        }
    }

    fn give_turn(&mut self, number: usize) {
        self.due.listed[number] = false;
        let Some(circuit) = &mut self.circuits[number] else { return };
        if circuit.pause.is_some()
            && let Err(fault) = circuit.serve(&mut self.context)
        {
            return self.close(number, Some(fault));
        }
        circuit.catch_up(&mut self.context);
        let stream = &mut circuit.stream;
        if stream
            .flush()
            .and_then(|()| stream.watch(&self.reactor, circuit.pause.is_none()))
            .is_err()
        {
            return self.close(number, None);
        }
        if (circuit.pause == Some(Pause::ForRoom) && !stream.is_congested())
            || circuit.can_catch_up()
        {
            self.due.add(number);
        }
    }

    fn close(&mut self, number: usize, fault: Option<Fault>) {
        let Some(mut circuit) = self.circuits[number].take() else { return };
        if let Some(Fault { request, status, cause }) = fault {
            circuit.complain(request, 0, status, &cause);
            self.complain(&format!("closed the circuit of {}: {cause}", circuit.label));
        }
        let _ = circuit.stream.flush();
        circuit.writes.abandon(None, &mut self.context.retired);
        (0..circuit.channels.len() as u32).for_each(|sid| circuit.clear(sid, &mut self.context));
        circuit.stream.close(&self.reactor);
    }

    /// A broken client must not flood the log.
    fn complain(&mut self, line: &str) {
        let (since, count) = &mut self.complaints;
        if since.elapsed() > Duration::from_secs(60) {
            (*since, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        if *count <= COMPLAINTS_PER_MINUTE {
            (self.context.config.log)(line);
        }
    }
}
