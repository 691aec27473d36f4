//! A lane: its sockets, and the task that each of its threads runs.
//!
//! The threads of a pool share its connections, and the kernel hands each ready one to just one
//! of them. A lane's only thread takes short cuts instead: it tries the connection that was last
//! active before asking the kernel, and polls shared memory.

use std::io;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use tactum_core::sync::lock;
use tactum_core::{Instant, Nanos};
use tactum_rt::{Cycle, Length, Pace, Task, Timing, Wait, Wake};
use tactum_sys::reactor::{Interest, Reactor};
use tactum_sys::stream;

use super::connection::{Buffers, Connection, End};
use super::dispatch::{Dispatcher, Handled, Priorities};
use super::table::Table;
use super::{Limits, Pool};
use crate::giop::MessageType;
use crate::link::Link;

/// The reactor's keys of the listeners. A connection's is its slot.
const TCP: u64 = u64::MAX;
const SHARED: u64 = u64::MAX - 1;
const UPKEEP_INTERVAL: Nanos = Nanos::from_secs(1);
/// Looks at shared memory for each of the engine's looks at the sockets, which cost far more.
const LOOKS: u32 = 256;
/// The same for the TCP connection that was last active, which is read without asking first.
const READS: u32 = 8;
/// While shared memory keeps a thread busy, the sockets get a turn this often.
const SOCKET_TURN: Nanos = Nanos::from_micros(100);

pub(super) struct Listeners {
    pub tcp: OwnedFd,
    pub shared: Option<OwnedFd>,
}

#[derive(Debug, Default)]
pub struct LaneCounts {
    /// Those that ended in a system exception included.
    pub requests: AtomicU64,
    pub system_exceptions: AtomicU64,
    pub panics: AtomicU64,
    pub connections: AtomicU64,
    /// Connections closed for being too many, or for sharing memory with another user.
    pub refused: AtomicU64,
    /// Connections closed for a bad message, a passed limit or a stall.
    pub faulty: AtomicU64,
}

type Slot = Mutex<Option<Box<Connection>>>;

pub(super) struct SharedLane {
    reactor: Reactor,
    listeners: Listeners,
    slots: Box<[Slot]>,
    /// No slot from here on has ever been taken.
    used: AtomicUsize,
    spare: Mutex<Vec<Buffers>>,
    /// The sum of what the connections are charged.
    growth: AtomicUsize,
    pool: Pool,
    priorities: Priorities,
    limits: Limits,
    counts: Arc<LaneCounts>,
}

impl SharedLane {
    pub fn new(
        listeners: Listeners,
        pool: Pool,
        priorities: Priorities,
        limits: Limits,
    ) -> io::Result<Self> {
        let lane = Self {
            reactor: Reactor::new()?,
            listeners,
            slots: (0..limits.connections).map(|_| Slot::default()).collect(),
            used: AtomicUsize::new(0),
            growth: AtomicUsize::new(0),
            spare: Mutex::new(
                (0..limits.reserved_connections).map(|_| Buffers::new(&limits)).collect(),
            ),
            pool,
            priorities,
            limits,
            counts: Arc::default(),
        };
        lane.listening()
            .try_for_each(|(key, socket)| lane.reactor.add(socket, key, Interest::READ))?;
        Ok(lane)
    }

    fn listening(&self) -> impl Iterator<Item = (u64, &OwnedFd)> {
        let shared = self.listeners.shared.iter().map(|socket| (SHARED, socket));
        shared.chain([(TCP, &self.listeners.tcp)])
    }

    fn is_pool(&self) -> bool {
        self.pool.threads > 1
    }

    fn accept(&self, key: u64) {
        let Some((_, listener)) = self.listening().find(|(its, _)| *its == key) else { return };
        match stream::accept(listener) {
            Ok(None) => {}
            Ok(Some(socket)) => {
                let admitted = self.link(key, socket).and_then(|link| self.admit(link));
                let LaneCounts { connections, refused, .. } = &*self.counts;
                admitted.map_or(refused, |()| connections).fetch_add(1, Relaxed);
            }
            // Out of descriptors, it would stay ready and take the whole CPU. Upkeep tries again.
            Err(_) => _ = self.reactor.change(listener, key, Interest::NOTHING),
        }
    }

    fn link(&self, key: u64, socket: OwnedFd) -> io::Result<Link> {
        if key == SHARED {
            return Link::accept_shared(socket);
        }
        let socket = TcpStream::from(socket);
        self.pool.marking.apply(&socket, self.priorities.usual())?;
        Link::tcp(socket)
    }

    fn admit(&self, link: Link) -> io::Result<()> {
        let slots = self.slots.iter().enumerate();
        let mut free = slots.filter_map(|(index, slot)| Some((index, slot.try_lock().ok()?)));
        let (index, mut slot) =
            free.find(|(_, slot)| slot.is_none()).ok_or(io::ErrorKind::QuotaExceeded)?;
        self.reactor.add(&link, index as u64, Interest::NOTHING)?;
        let buffers = lock(&self.spare).pop().unwrap_or_else(|| Buffers::new(&self.limits));
        self.used.fetch_max(index + 1, Relaxed);
        self.watch(index, slot.insert(Box::new(Connection::new(link, buffers))))
    }

    fn watch(&self, index: usize, connection: &mut Connection) -> io::Result<()> {
        let write = connection.wants_room() && connection.link.signals_room_by_writability();
        let (interest, link) = (Interest { read: !write, write }, &connection.link);
        connection.watched_for_room = write;
        if !self.is_pool() {
            return self.reactor.change(link, index as u64, interest);
        }
        // The socket beside shared memory is always writable, which stands in for a missed bell.
        let write = write || !link.may_sleep(connection.wants_room());
        self.reactor.change_once(link, index as u64, Interest { write, ..interest })
    }

    fn close(&self, slot: &mut Option<Box<Connection>>, farewell: Option<MessageType>) {
        let Some(connection) = slot.take() else { return };
        // Closing would not do, while a child that is being started has a copy of it.
        let _ = self.reactor.remove(&connection.link);
        if farewell == Some(MessageType::MessageError) {
            self.counts.faulty.fetch_add(1, Relaxed);
        }
        self.growth.fetch_sub(connection.charged, Relaxed);
        let buffers = connection.close(farewell, &self.limits);
        let mut spare = lock(&self.spare);
        if spare.len() < self.limits.reserved_connections {
            spare.push(buffers);
        }
    }

    fn charge(&self, connection: &mut Connection) {
        self.growth.fetch_add(connection.growth(), Relaxed);
        self.growth.fetch_sub(connection.charged, Relaxed);
        connection.charged = connection.growth();
    }

    /// For a connection that has grown. If the lane is then over its limit, the others give back
    /// what they do not use, and after that those that have stalled longest are closed.
    #[cold]
    fn make_room_for(&self, connection: &mut Connection) -> Result<(), End> {
        let is_over = || self.growth.load(Relaxed) > self.limits.lane_memory();
        self.charge(connection);
        for mut slot in self.idle_slots().take_while(|_| is_over()) {
            if let Some(other) = slot.as_deref_mut() {
                other.shrink(&self.limits);
                self.charge(other);
            }
        }
        while is_over() {
            let holds_since = |slot: &Option<Box<Connection>>| {
                slot.as_ref().filter(|other| other.charged > 0)?.stalled_since
            };
            let holders = self.idle_slots().filter(|slot| holds_since(slot).is_some());
            let mut oldest = holders.min_by_key(|slot| holds_since(slot)).ok_or(End::Faulty)?;
            self.close(&mut oldest, Some(MessageType::MessageError));
        }
        Ok(())
    }

    /// The slots that no other thread is serving.
    fn idle_slots(&self) -> impl Iterator<Item = MutexGuard<'_, Option<Box<Connection>>>> {
        self.slots[..self.used.load(Relaxed)].iter().filter_map(|slot| slot.try_lock().ok())
    }

    fn upkeep(&self, now: Instant) {
        let patience = Nanos::from(self.limits.patience);
        for mut slot in self.idle_slots() {
            if slot.as_ref().and_then(|it| it.stalled_since).is_some_and(|at| now - at > patience) {
                self.close(&mut slot, Some(MessageType::MessageError));
            }
        }
        self.listening().for_each(|(key, it)| _ = self.reactor.change(it, key, Interest::READ));
    }
}

/// The work of one thread of a lane. Only a new connection, a new object or a message larger
/// than any before makes it allocate.
pub struct LaneTask {
    lane: Arc<SharedLane>,
    dispatcher: Dispatcher,
    /// The slots with shared memory that this thread polls.
    polled: Vec<usize>,
    /// The slot that was served last, or that polling found ready.
    favourite: Option<usize>,
    next_socket_turn: Instant,
    served_a_request: bool,
    next_upkeep: Instant,
}

impl LaneTask {
    pub(super) fn new(lane: Arc<SharedLane>, table: Table) -> Self {
        Self {
            dispatcher: Dispatcher { table, priorities: lane.priorities },
            polled: Vec::with_capacity(lane.limits.reserved_connections),
            favourite: None,
            next_socket_turn: Instant(i64::MIN),
            served_a_request: false,
            next_upkeep: Instant(i64::MIN),
            lane,
        }
    }

    /// How an engine is to run it. The period only sets how long the hybrid wait may poll.
    pub fn timing(wait: Wait) -> Timing {
        let timing = Timing::new(Nanos::from_millis(1), Length::Open);
        Timing { pace: Pace::Events, wait, spike_threshold: Nanos::MAX, ..timing }
    }

    /// The lane's CORBA priority, if the server has lanes.
    pub fn lane_priority(&self) -> Option<i16> {
        self.lane.priorities.lane
    }

    /// The `SCHED_FIFO` priority that its thread needs, if the server has priorities.
    pub fn native_priority(&self) -> Option<u8> {
        self.lane.priorities.usual_native()
    }

    /// Shared by the threads of a lane.
    pub fn counts(&self) -> Arc<LaneCounts> {
        Arc::clone(&self.lane.counts)
    }

    /// Takes in the objects activated so far, which would otherwise be done at the first request.
    pub fn catch_up(&mut self) {
        self.dispatcher.table.catch_up();
    }

    /// Whether any bytes moved.
    #[inline]
    fn serve(&mut self, index: usize, rung: bool, now: Instant) -> bool {
        let lane = &*self.lane;
        let mut slot = lock(&lane.slots[index]);
        let Some(connection) = slot.as_deref_mut() else { return false };
        if rung {
            connection.link.answer_bell();
            if !lane.is_pool() && connection.link.is_shared() && !self.polled.contains(&index) {
                self.polled.push(index);
            }
        }
        let mut count = |handled| {
            let LaneCounts { requests, system_exceptions, panics, .. } = &*lane.counts;
            let counters: &[_] = match handled {
                Handled::Request => &[requests],
                Handled::Exception => &[requests, system_exceptions],
                Handled::Panic => &[requests, system_exceptions, panics],
                _ => return,
            };
            counters.iter().for_each(|counter| _ = counter.fetch_add(1, Relaxed));
            self.served_a_request = true;
        };
        let served = connection.serve(&mut self.dispatcher, now, &mut count).and_then(|moved| {
            if connection.growth() != connection.charged {
                lane.make_room_for(connection)?;
            }
            let for_room = connection.wants_room() && !connection.link.is_shared();
            if lane.is_pool() || for_room != connection.watched_for_room {
                lane.watch(index, connection)?;
            }
            Ok(moved)
        });
        served.unwrap_or_else(|end| {
            lane.close(&mut slot, (end == End::Faulty).then_some(MessageType::MessageError));
            true
        })
    }

    fn serve_next_ready(&mut self, now: Instant) {
        match self.lane.reactor.next_ready().map(|ready| ready.key) {
            Some(key @ (TCP | SHARED)) => self.lane.accept(key),
            Some(key) => {
                self.serve(key as usize, true, now);
                let is_tcp = !self.polled.contains(&(key as usize));
                self.favourite = (is_tcp && !self.lane.is_pool()).then_some(key as usize);
            }
            None => {}
        }
    }

    /// Notes the first polled connection of which `is_ready` holds, and forgets closed ones.
    #[inline]
    fn find_polled(&mut self, is_ready: impl Fn(&Connection) -> bool) -> bool {
        let mut found = None;
        self.polled.retain(|&index| {
            let slot = lock(&self.lane.slots[index]);
            let shared = slot.as_deref().filter(|connection| connection.link.is_shared());
            found = found.or_else(|| shared.is_some_and(&is_ready).then_some(index));
            shared.is_some()
        });
        self.favourite = found.or(self.favourite);
        found.is_some()
    }
}

impl Task for LaneTask {
    #[inline]
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        let now = cycle.woke;
        if let Some(index) = self.favourite.filter(|_| wake != Wake::Alarm) {
            self.serve(index, false, now);
        }
        if wake == Wake::Polled {
            // So that the others come first next time.
            let turn = usize::from(!self.polled.is_empty());
            self.polled.rotate_left(turn);
        }
        if wake != Wake::Polled || self.polled.is_empty() || now >= self.next_socket_turn {
            self.next_socket_turn = now + SOCKET_TURN;
            self.serve_next_ready(now);
        }
        if now >= self.next_upkeep {
            self.lane.upkeep(now);
            self.catch_up();
            self.next_upkeep = now + UPKEEP_INTERVAL;
            cycle.wake_at(self.next_upkeep);
        }
        if std::mem::take(&mut self.served_a_request) {
            cycle.count_event(now, 0);
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.lane.reactor.as_fd()]
    }

    fn poll_interval(&self) -> Option<Nanos> {
        Some(UPKEEP_INTERVAL)
    }

    #[inline]
    fn poll(&mut self, _now: Instant) -> bool {
        if self.next_upkeep == Instant(i64::MIN) {
            return true;
        }
        match LOOKS.checked_div(self.polled.len() as u32) {
            Some(looks) => {
                (0..looks.max(1)).any(|_| self.find_polled(|it| it.link.is_ready(it.wants_room())))
            }
            None => self.favourite.is_some_and(|index| {
                let mut slot = lock(&self.lane.slots[index]);
                slot.as_deref_mut().is_some_and(|it| (0..READS).any(|_| it.read_ahead()))
            }),
        }
    }

    fn may_sleep(&mut self) -> bool {
        !self.find_polled(|connection| !connection.link.may_sleep(connection.wants_room()))
    }

    fn stop(&mut self) {
        for mut slot in self.lane.idle_slots() {
            self.lane.close(&mut slot, Some(MessageType::CloseConnection));
        }
        self.next_upkeep = Instant(i64::MIN);
    }
}
