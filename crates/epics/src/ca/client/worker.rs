//! The client's thread.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use tactum_sys::inet;
use tactum_sys::reactor::{Interest, Reactor, Ready};

use super::Shared;
use super::circuit::Circuit;
use super::remote::{Remote, State};
use super::search::{Found, Searcher};
use crate::ca::ClientConfig;
use crate::ca::stream::BATCH;
use crate::ca::waker::NAP;
use crate::ca::wire::{self, Command, Header};

/// Of searches and time-outs.
const CHORES: Duration = Duration::from_millis(32);
/// So that a large database does not flood the network, nor the servers' socket buffers.
const SEARCHES_PER_CHORE: usize = 1000;
/// How long the last values may take to reach their servers.
const FAREWELL: Duration = Duration::from_secs(2);
// A circuit's key is its server's address and port, which take 48 bits.
const WAKER: u64 = u64::MAX;
const SEARCHER: u64 = u64::MAX - 1;

pub(super) struct Worker {
    config: ClientConfig,
    shared: Arc<Shared>,
    added: Receiver<Remote>,
    names: [String; 2],
    reactor: Reactor,
    searcher: Searcher,
    circuits: BTreeMap<u64, Circuit>,
    /// By the number that servers know as CID. None is used twice.
    remotes: BTreeMap<u32, Remote>,
    last_cid: u32,
    /// Whether a value waits for room on its circuit.
    backlog: bool,
    scratch: Vec<u8>,
}

fn key_of(server: SocketAddrV4) -> u64 {
    u64::from(server.ip().to_bits()) << 16 | u64::from(server.port())
}

impl Worker {
    pub fn new(
        config: ClientConfig,
        shared: Arc<Shared>,
        added: Receiver<Remote>,
    ) -> io::Result<Self> {
        let (reactor, searcher) = (Reactor::new()?, Searcher::bind(&config)?);
        reactor.add(&shared.waker, WAKER, Interest::READ)?;
        reactor.add(&searcher.socket, SEARCHER, Interest::READ)?;
        Ok(Self {
            config,
            shared,
            added,
            names: [inet::user_name(), inet::host_name()],
            reactor,
            searcher,
            circuits: BTreeMap::new(),
            remotes: BTreeMap::new(),
            last_cid: 0,
            backlog: false,
            scratch: vec![0; BATCH],
        })
    }

    pub fn run(mut self) {
        let (mut ready, mut next_chores) = (Vec::new(), Instant::now());
        while !self.shared.stop.load(Acquire) {
            for remote in self.added.try_iter() {
                self.last_cid += 1;
                self.remotes.insert(self.last_cid, remote);
            }
            let sent = self.send_values();
            let now = Instant::now();
            if now >= next_chores {
                next_chores = now + CHORES;
                self.do_chores(now);
            }
            self.flush();
            let mut timeout = NAP;
            if !sent {
                self.shared.waker.fall_asleep();
                let waiting = self.shared.has_values.load(Acquire);
                timeout = if waiting { Duration::ZERO } else { next_chores - now };
            }
            self.wait(timeout, &mut ready);
        }
        self.take_leave(&mut ready);
    }

    /// Sends the last values, such as safe ones, and waits until the servers have read them.
    fn take_leave(mut self, ready: &mut Vec<Ready>) {
        let limit = Instant::now() + FAREWELL;
        let mut asked = false;
        while Instant::now() < limit {
            self.send_values();
            if !self.backlog && !std::mem::replace(&mut asked, true) {
                self.circuits.values_mut().for_each(Circuit::send_echo);
            }
            self.flush();
            if asked && self.circuits.values().all(|circuit| circuit.echoes == 0) {
                break;
            }
            self.wait(CHORES, ready);
        }
        while let Some(&key) = self.circuits.keys().next() {
            self.close(key);
        }
    }

    fn wait(&mut self, timeout: Duration, ready: &mut Vec<Ready>) {
        self.reactor.wait(timeout, ready);
        self.shared.waker.get_up();
        let mut found = Vec::new();
        for ready in ready {
            if ready.key == WAKER {
                self.shared.waker.answer();
            } else if ready.key == SEARCHER {
                if self.searcher.receive(&mut self.scratch, &mut found) {
                    self.remotes.values_mut().for_each(Remote::hurry);
                }
            } else if let Some(circuit) = self.circuits.get_mut(&ready.key) {
                circuit.stream.blocked &= !ready.writable;
                let limit = self.config.max_array_bytes;
                if (ready.readable || ready.broken)
                    && circuit
                        .receive(&mut self.scratch, limit, &mut self.remotes, &mut found)
                        .is_err()
                {
                    self.close(ready.key);
                }
            }
        }
        found.into_iter().for_each(|found| self.open(found));
    }

    fn connect(&mut self, server: SocketAddrV4) {
        let key = key_of(server);
        if !self.circuits.contains_key(&key)
            && let Ok(circuit) = Circuit::connect(server, &self.names, &self.reactor, key)
        {
            self.circuits.insert(key, circuit);
        }
    }

    fn open(&mut self, Found { cid, server }: Found) {
        if self.remotes.get(&cid).is_none_or(|remote| remote.state != State::Searching) {
            return;
        }
        self.connect(server);
        if let (Some(circuit), Some(remote)) =
            (self.circuits.get_mut(&key_of(server)), self.remotes.get_mut(&cid))
        {
            remote.state = State::Opening { server };
            let request = Command::CREATE_CHANNEL.with(cid, wire::MINOR_VERSION.into());
            request.write_text(&remote.name, &mut circuit.stream.output);
        }
    }

    fn close(&mut self, key: u64) {
        let Some(circuit) = self.circuits.remove(&key) else { return };
        let theirs =
            self.remotes.values_mut().filter(|remote| remote.server() == Some(circuit.server));
        theirs.for_each(Remote::disconnect);
        circuit.stream.close(&self.reactor);
    }

    /// Says whether there were any.
    fn send_values(&mut self) -> bool {
        if !(self.shared.has_values.swap(false, AcqRel) | std::mem::take(&mut self.backlog)) {
            return false;
        }
        for (&cid, remote) in self.remotes.iter_mut().filter(|(_, remote)| remote.has_value()) {
            match remote.server().and_then(|server| self.circuits.get_mut(&key_of(server))) {
                Some(circuit) if circuit.stream.is_congested() => self.backlog = true,
                Some(circuit) => remote.send_value(cid, &mut circuit.stream.output),
                None => {}
            }
        }
        true
    }

    fn flush(&mut self) {
        let mut broken = Vec::new();
        for (&key, Circuit { stream, .. }) in &mut self.circuits {
            if stream.flush().and_then(|()| stream.watch(&self.reactor, true)).is_err() {
                broken.push(key);
            }
        }
        broken.into_iter().for_each(|key| self.close(key));
    }

    fn do_chores(&mut self, now: Instant) {
        let timeout = self.config.connection_timeout;
        let circuits = self.circuits.iter_mut();
        let dead: Vec<u64> =
            circuits.filter_map(|(&key, one)| (!one.check(now, timeout)).then_some(key)).collect();
        dead.into_iter().for_each(|key| self.close(key));
        self.remotes.retain(|&cid, remote| {
            // A handle's last value still goes out.
            let done = remote.is_abandoned() && !(remote.has_value() && remote.server().is_some());
            if done
                && let State::Open { server, sid, .. } = remote.state
                && let Some(circuit) = self.circuits.get_mut(&key_of(server))
            {
                Command::CLEAR_CHANNEL.with(sid, cid).write(&[], &mut circuit.stream.output);
            }
            !done
        });
        self.searcher.register(now);
        self.search(now);
    }

    fn search(&mut self, now: Instant) {
        let is_due =
            |remote: &Remote| remote.state == State::Searching && now >= remote.next_search;
        let mut due: Vec<_> = self.remotes.iter().filter(|(_, remote)| is_due(remote)).collect();
        due.sort_by_key(|(_, remote)| remote.next_search);
        let due: Vec<u32> = due.into_iter().take(SEARCHES_PER_CHORE).map(|(&cid, _)| cid).collect();
        if !due.is_empty() {
            self.config.name_servers.clone().into_iter().for_each(|server| self.connect(server));
        }
        for cid in due {
            let Some(remote) = self.remotes.get_mut(&cid) else { continue };
            remote.note_search(now, self.config.max_search_period);
            self.searcher.ask(cid, &remote.name);
            for server in &self.config.name_servers {
                let circuit = self.circuits.get_mut(&key_of(*server));
                if let Some(circuit) = circuit.filter(|circuit| !circuit.stream.is_congested()) {
                    Header::search(cid).write_text(&remote.name, &mut circuit.stream.output);
                }
            }
        }
        self.searcher.flush();
    }
}
