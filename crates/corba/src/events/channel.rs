//! A channel as its owner sees it, and the list of its proxies.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{JoinHandle, Thread};

use tactum_core::sync::lock;
use tactum_core::{Instant, Nanos};
use tactum_rt::{CycleThread, Placement, Process, Wait};
use tactum_sys::clock::Clock;

use super::lane::{ChannelTask, Lane};
use super::proxy::{Departure, Line, Proxy, Side};
use super::{Settings, keeper, servants};
use crate::ior::Ior;
use crate::priority;
use crate::server::{Adapter, LaneTask, Server};

/// Lines of news that wait to be fetched.
const MOST_NEWS: usize = 256;

#[inline]
pub(super) fn now() -> Instant {
    Clock::Monotonic.now()
}

/// Each delivery that a filter lets through ends up in one of the last three.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Events from suppliers.
    pub received: u64,
    /// Pushes that a CosEvent consumer confirmed, or that went out whole to a real-time one.
    pub delivered: u64,
    /// Dropped from a full queue.
    pub overflowed: u64,
    /// Refused by a consumer, cut off with its connection, or still waiting when it left.
    pub lost: u64,
}

pub(super) struct Shared {
    pub settings: Settings,
    pub adapter: Adapter,
    pub lanes: Vec<Lane>,
    pub proxies: Mutex<Vec<Arc<Proxy>>>,
    pub is_closed: AtomicBool,
    pub keeper: Thread,
    next_number: AtomicU64,
    news: Mutex<VecDeque<String>>,
}

/// Dropping it disconnects everyone, and tells them so if that takes no more than a moment.
pub struct Channel {
    pub ior: Ior,
    shared: Arc<Shared>,
    keeper: Option<JoinHandle<()>>,
}

pub struct RunningChannel {
    /// First, so that the lanes still answer while it says goodbye.
    pub channel: Channel,
    pub threads: Vec<CycleThread<ChannelTask>>,
}

impl Channel {
    /// Each lane of the server must have one thread. The thread that makes connections inherits
    /// the caller's CPUs and priority.
    pub fn open(
        server: Server,
        key: &[u8],
        settings: Settings,
    ) -> io::Result<(Self, Vec<ChannelTask>)> {
        let Server { adapter, tasks } = server;
        let priorities: Vec<_> = tasks.iter().map(LaneTask::lane_priority).collect();
        if priorities.windows(2).any(|pair| pair[0] == pair[1]) {
            let cause = "a channel keeps its events in order, so each lane takes one thread";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        let (hand_over, handed) = mpsc::channel();
        let keeper = keeper::spawn(move || handed.iter().for_each(|it| keeper::keep(&it)))?;
        let lane =
            |(index, priority)| Lane::new(index, priority, &settings, keeper.thread().clone());
        let shared = Arc::new(Shared {
            lanes: priorities.into_iter().enumerate().map(lane).collect::<io::Result<_>>()?,
            settings,
            adapter,
            proxies: Mutex::default(),
            is_closed: false.into(),
            keeper: keeper.thread().clone(),
            next_number: 1.into(),
            news: Mutex::default(),
        });
        let _ = hand_over.send(Arc::clone(&shared));
        drop(hand_over);
        let channel = Self { ior: servants::activate(&shared, key), shared, keeper: Some(keeper) };
        let task = |(index, task)| ChannelTask::new(task, Arc::clone(&channel.shared), index);
        let tasks = tasks.into_iter().enumerate().map(task).collect::<io::Result<_>>()?;
        Ok((channel, tasks))
    }

    /// Gives each lane a thread. Its own priority takes the place of that in `placement`.
    pub fn start(
        self,
        tasks: Vec<ChannelTask>,
        process: &Process,
        placement: Placement,
        wait: Wait,
    ) -> io::Result<RunningChannel> {
        let mut running = RunningChannel { channel: self, threads: Vec::new() };
        for task in tasks {
            let priority = task.server.native_priority().unwrap_or(placement.priority);
            let (placement, timing) = (Placement { priority, ..placement }, LaneTask::timing(wait));
            let (mut thread, _) =
                CycleThread::prepare(process, "tactum-orb", placement, timing, task)?;
            thread.start(placement.clock.now());
            running.threads.push(thread);
        }
        Ok(running)
    }

    /// Of all lanes together.
    pub fn counts(&self) -> Counts {
        let lanes = self.shared.lanes.iter().map(|lane| lane.tally.counts());
        lanes.fold(Counts::default(), |sum, lane| Counts {
            received: sum.received + lane.received,
            delivered: sum.delivered + lane.delivered,
            overflowed: sum.overflowed + lane.overflowed,
            lost: sum.lost + lane.lost,
        })
    }

    /// Of each consumer that is connected, oldest first.
    pub fn consumers(&self) -> Vec<Counts> {
        let proxies = lock(&self.shared.proxies);
        let connected =
            proxies.iter().filter(|it| it.side == Side::Consumer && it.peer.get().is_some());
        connected.map(|proxy| proxy.tally.counts()).collect()
    }

    /// Who came, left, was refused or fell behind since the last call.
    pub fn news(&self) -> Vec<String> {
        lock(&self.shared.news).drain(..).collect()
    }

    /// Whether a client has called `destroy`.
    pub fn is_destroyed(&self) -> bool {
        self.shared.is_closed.load(SeqCst)
    }

    /// Does what dropping it does, and keeps its counts and news.
    pub fn close(&mut self) {
        self.shared.close();
        if let Some(keeper) = self.keeper.take() {
            let _ = keeper.join();
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    /// That of the calling upcall.
    #[inline]
    pub fn lane_index(&self) -> usize {
        let priority = priority::current();
        self.lanes.iter().position(|lane| lane.priority == priority).unwrap_or(0)
    }

    pub fn tell(&self, line: String) {
        let mut news = lock(&self.news);
        if news.len() == MOST_NEWS {
            news.pop_front();
        }
        news.push_back(line);
    }

    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.keeper.unpark();
    }

    /// `None` if there are too many. A supplier that dies does so unseen, and so does a client
    /// that never connects: their proxies go when the room is needed.
    pub fn new_proxy(&self, side: Side) -> Option<Arc<Proxy>> {
        let Settings { suppliers, consumers, idle, .. } = self.settings;
        let limit = if side == Side::Supplier { suppliers } else { consumers };
        let (mut proxies, now) = (lock(&self.proxies), now());
        let present = proxies.iter().filter(|it| it.side == side && it.departure().is_none());
        if present.clone().count() >= limit {
            let may_go = present.filter(|it| side == Side::Supplier || it.peer.get().is_none());
            let idlest = may_go.min_by_key(|proxy| proxy.last_used.load(Relaxed))?;
            if now - Instant(idlest.last_used.load(Relaxed)) < Nanos::from(idle) {
                return None;
            }
            idlest.depart(Departure::Displaced);
            self.keeper.unpark();
        }
        let lanes = if side == Side::Consumer { self.lanes.len() } else { 0 };
        let proxy = Arc::new(Proxy {
            number: self.next_number.fetch_add(1, Relaxed),
            key: self.adapter.new_key(),
            side,
            peer: Default::default(),
            suspended: false.into(),
            last_used: now.0.into(),
            tally: Default::default(),
            lines: (0..lanes).map(|_| Line::default()).collect(),
            departure: 0.into(),
        });
        proxies.push(Arc::clone(&proxy));
        Some(proxy)
    }
}
