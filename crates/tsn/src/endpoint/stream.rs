//! One class at one end, and the reckoning of its missing frames.

use std::collections::VecDeque;

use tactum_core::ethernet::MacAddress;
use tactum_core::{Instant, Nanos};

use super::sending::{Launch, Stamping};
use super::window::{Burst, Window};
use super::{Common, Contact, Counts, Link};
use crate::frame::{Format, Meta};
use crate::scenario::{Class, Kind, Role, Scenario};

/// A frame is lost if it has not come after this long.
const PATIENCE: Nanos = Nanos::from_secs(1);
/// The longest stall that costs no frame. At the end, younger frames may still be in flight.
const STALL: Nanos = Nanos::from_millis(125);
/// From this many frames a second through the kernel's stack, an end has so little time left to
/// catch up that successive stalls add up.
const HEAVY_RATE: f64 = 100_000.0;
const HEAVY_STALL: Nanos = Nanos::from_millis(500);
/// What these two come to at least, where cycles are long.
const FEWEST_CYCLES: i64 = 4;
const MOST_BURSTS: i64 = 1 << 14;
const MOST_WAITING: usize = 1 << 16;

pub(super) struct Stream {
    pub class: usize,
    pub kind: Kind,
    pub ethercat: bool,
    pub format: Format,
    pub frames: u32,
    /// From one burst to the next.
    pub period: Nanos,
    /// The longest stall that costs no frame.
    pub stall: Nanos,
    /// The link that it sends on.
    pub home: usize,
    pub address: MacAddress,
    pub priority: u8,
    pub launch: Option<Launch>,
    pub stamping: Option<Stamping>,
    /// Where the first frame of each burst goes, to trigger an oscilloscope.
    pub trigger: Option<MacAddress>,
    pub next_burst: Instant,
    pub window: Window,
    /// At a mirror: when the reference sent the newest burst, by its own clock.
    pub newest_stamp: Option<Instant>,
    pub held: VecDeque<Held>,
    pub expected: Option<u64>,
    /// The pass and the burst of the latest frame, and when that pass came to that burst.
    pub reading: Option<((Instant, u64), Instant)>,
    /// Damaged frames, each of which accounts for one that is missing. Their own numbers cannot
    /// be trusted to say which.
    pub excused: u64,
    pub counts: Counts,
}

/// What a mirror needs to make a frame again.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub meta: Meta,
    pub addresses: Option<[MacAddress; 2]>,
    /// It goes back damaged too, so that the reference's verdict covers both directions.
    pub damaged: bool,
}

fn period(scenario: &Scenario, class: &Class) -> Nanos {
    if class.kind.is_burst() { class.burst_period.max(scenario.cycle) } else { scenario.cycle }
}

fn stall(scenario: &Scenario) -> Nanos {
    let rate =
        |class: &Class| f64::from(class.frames_per_cycle) / period(scenario, class).as_secs_f64();
    let through_stack: f64 =
        scenario.classes.iter().filter(|class| !class.xdp.enabled).map(rate).sum();
    if through_stack >= HEAVY_RATE { HEAVY_STALL } else { STALL }
}

/// How many of a class's frames can pile up while an end stalls.
pub fn backlog(scenario: &Scenario, class: &Class) -> usize {
    let bursts = (stall(scenario).0 / period(scenario, class).0 + FEWEST_CYCLES) as usize;
    bursts.saturating_mul(class.frames_per_cycle as usize).min(MOST_WAITING)
}

impl Stream {
    pub fn new(scenario: &Scenario, number: usize, role: Role, home: usize, link: &Link) -> Self {
        let class = &scenario.classes[number];
        let period = period(scenario, class);
        let bursts = (PATIENCE.0 / period.0 + FEWEST_CYCLES + 1).min(MOST_BURSTS);
        let triggers = scenario.debug.monitor_mode && class.xdp.enabled;
        let holds = if role == Role::Mirror { backlog(scenario, class) } else { 0 };
        Self {
            class: number,
            kind: class.kind,
            ethercat: class.is_ethercat(),
            format: Format::new(class, link.address),
            frames: class.frames_per_cycle,
            period,
            stall: stall(scenario),
            home,
            address: link.address,
            priority: class.socket_priority,
            launch: class.launch_time.then(|| Launch {
                offset: class.launch_offset,
                spacing: link.speed.time_of(class.frame_length as u64),
            }),
            stamping: class.hardware_tx_stamps.then(Stamping::default),
            trigger: triggers.then_some(scenario.debug.monitor_destination),
            next_burst: Instant(i64::MIN),
            window: Window::new(bursts as usize, class.frames_per_cycle),
            newest_stamp: None,
            held: VecDeque::with_capacity(holds),
            expected: None,
            reading: None,
            excused: 0,
            counts: Counts::default(),
        }
    }

    pub fn is_ethercat(&self) -> bool {
        self.ethercat
    }

    #[inline]
    pub fn open(&mut self, burst: Burst, common: &Common) {
        if let Some(evicted) = self.window.open(burst) {
            self.give_up(evicted, common);
        }
    }

    #[inline]
    pub fn expire(&mut self, now: Instant, common: &Common) {
        let patience = PATIENCE.max(common.schedule.cycle * FEWEST_CYCLES);
        self.give_up_while(|burst, _| now - burst.opened > patience, common);
    }

    pub fn finish(&mut self, now: Instant, common: &Common) {
        let (overdue, stall) = (common.schedule.cycle * FEWEST_CYCLES, self.stall);
        let is_lost = |burst: &Burst, overtaken| {
            now - burst.opened > if overtaken { overdue } else { overdue.max(stall) }
        };
        self.give_up_while(is_lost, common);
        while let Some(burst) = self.window.close_oldest_if(|_, _| true) {
            self.counts.in_flight += self.unexcused(burst);
        }
        if let Contact::Awaited { .. } = common.contact {
            self.counts.lost += std::mem::take(&mut self.counts.unanswered);
        }
    }

    #[inline]
    pub fn give_up_while(&mut self, condition: impl Fn(&Burst, bool) -> bool, common: &Common) {
        while let Some(burst) = self.window.close_oldest_if(&condition) {
            self.give_up(burst, common);
        }
    }

    #[inline]
    fn give_up(&mut self, burst: Burst, common: &Common) {
        match common.contact {
            Contact::After(then) if burst.opened <= then => {
                self.counts.unanswered += u64::from(burst.missing);
            }
            Contact::Awaited { .. } => self.counts.unanswered += self.unexcused(burst),
            Contact::After(_) | Contact::Always => self.counts.lost += self.unexcused(burst),
        }
    }

    #[inline]
    fn unexcused(&mut self, burst: Burst) -> u64 {
        let missing = if burst.joined_midway { 0 } else { u64::from(burst.missing) };
        let excused = missing.min(self.excused);
        self.excused -= excused;
        missing - excused
    }
}
