//! A managing node on the engine. The cycle's deadline is the SoC.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tactum_core::{Instant, Nanos};
use tactum_powerlink::mn::{ManagingNode, NetworkWait};
use tactum_powerlink::station::Station;
use tactum_powerlink::wire::NmtState;
use tactum_rt::{Cycle, Task, Wake};

use super::handle::{self, Desk, MnHandle, MnReport};
use super::meter::Meter;
use crate::powerlink::lookout::{LONGEST_LOOK, Lookout};
use crate::powerlink::{Link, REPORTING};

/// The timestamps of this many SoC frames are fetched in one system call.
const STAMPS_AT_ONCE: u64 = 8;
/// The last cycles, with their safe outputs, take no longer than this each.
const SLOWEST_STOP: Nanos = Nanos::from_millis(100);
const LOOK_WHILE_STOPPING: Nanos = Nanos::from_micros(50);
/// A cycle's first frames are made this long before it, so that only their sending is left.
const LEAD: Nanos = Nanos::from_micros(10);

/// What computes the outputs. It runs in the cycle, and may not allocate, lock or block.
pub trait Program: Send {
    /// Once in each cycle: when its [inputs are in](ManagingNode::inputs_are_in), or else just
    /// before the next cuts it short.
    fn cycle(&mut self, mn: &mut ManagingNode);
}

/// Leaves the outputs to [requests](super::Request).
impl Program for () {
    fn cycle(&mut self, _: &mut ManagingNode) {}
}

#[derive(Clone, Debug, Default)]
pub struct MnOptions {
    /// With it, measuring begins once every node is Operational, and the run ends if the boot
    /// gets no further for this long. A load makes a boot slow, which is no fault.
    pub boot_limit: Option<Nanos>,
    /// Set when the run is over, before the nodes are stopped.
    pub ending: Arc<AtomicBool>,
}

pub struct MnTask {
    mn: ManagingNode,
    link: Link,
    program: Box<dyn Program>,
    options: MnOptions,
    desk: Desk,
    meter: Meter,
    origin: Option<Instant>,
    boot_time: Option<Nanos>,
    /// The furthest that the boot has come, and when.
    progress: (u64, Nanos),
    lookouts: Vec<Lookout>,
    program_is_due: bool,
    /// The coming cycle has been begun, and its first frames wait in the port.
    is_prepared: bool,
    next_cycle: Instant,
    next_report: Instant,
    /// Lost PRes and overruns so far.
    flaws: u64,
    incomplete_cycles: u64,
}

impl MnTask {
    /// Run it with the managing node's period, on the link's clock.
    pub fn new(
        mn: ManagingNode,
        link: Link,
        program: Box<dyn Program>,
        options: MnOptions,
    ) -> (Self, MnHandle) {
        let first = MnReport {
            origin: None,
            status: mn.status(),
            nodes: mn.nodes().collect(),
            image: mn.image().clone(),
            boot_time: None,
            incomplete_cycles: 0,
            stamps: None,
            port: Default::default(),
            survey: mn.survey().clone(),
        };
        let (meter, series) = Meter::new(&mn);
        let (desk, handle) = handle::connect(first, series);
        let lookouts = vec![Lookout::default(); mn.nodes().len()];
        let task = Self {
            mn,
            link,
            program,
            options,
            desk,
            meter,
            origin: None,
            boot_time: None,
            progress: (0, Nanos::ZERO),
            lookouts,
            program_is_due: false,
            is_prepared: false,
            next_cycle: Instant(0),
            next_report: Instant(0),
            flaws: 0,
            incomplete_cycles: 0,
        };
        (task, handle)
    }

    fn since_origin(&self, now: Instant) -> Nanos {
        self.origin.map_or(Nanos::ZERO, |origin| now - origin)
    }

    #[inline]
    fn flush(&mut self) -> Instant {
        self.link.flush();
        let now = self.link.clock.now();
        self.mn.flushed(now);
        now
    }

    #[inline]
    fn run_program(&mut self, now: Instant) {
        if std::mem::take(&mut self.program_is_due) {
            self.program.cycle(&mut self.mn);
            if !self.is_warming_up() {
                self.meter.read_responses(self.since_origin(now), &self.mn);
            }
        }
    }

    /// Queues the cycle's first frames.
    #[inline]
    fn begin_cycle(&mut self, deadline: Instant, now: Instant, skipped: u64) {
        self.link.deliver(&mut self.mn, |_, _, _| {});
        self.run_program(now);
        self.mn.begin_cycle(deadline, now, skipped, &mut *self.link.port);
    }

    /// What can wait until the SoC has left.
    #[inline]
    fn keep_house(&mut self, now: Instant) {
        let is_looked_at = self.desk.serve(&mut self.mn, now);
        if let Some(tap) = &mut self.link.tap {
            tap.exchange(&mut self.mn);
        }
        let (counters, at) = (self.mn.counters(), self.since_origin(now));
        let flaws = counters.pres_lost + counters.overruns;
        self.incomplete_cycles += u64::from(std::mem::replace(&mut self.flaws, flaws) < flaws);
        let is_reduced = matches!(self.mn.state(), NmtState::NotActive | NmtState::PreOperational1);
        let reports = now >= self.next_report || is_looked_at;
        if reports || counters.cycles % STAMPS_AT_ONCE == 0 {
            self.meter.read_stamps(at, &mut *self.link.port);
        }
        if is_reduced || self.is_warming_up() {
            self.meter.pass_over(counters.cycles + 1);
        }
        if self.boot_time.is_none() && self.has_booted() {
            if self.is_warming_up() {
                self.mn.clear_statistics();
                (self.flaws, self.incomplete_cycles) = (0, 0);
            }
            self.boot_time = Some(at);
        }
        if reports {
            self.next_report = now + REPORTING;
            self.mn.set_link(self.link.port.link_is_up());
            self.report(false);
        }
    }

    fn has_booted(&self) -> bool {
        self.mn.state() == NmtState::Operational
            && match self.mn.status().waiting {
                // An optional node may stay away for good, but no simulated one does.
                NetworkWait::Node(..) if self.options.boot_limit.is_none() => {
                    let mut nodes = self.mn.nodes();
                    nodes.all(|node| node.waiting.is_booted() || !self.mn.is_mandatory(node.id))
                }
                _ => self.mn.nodes().all(|node| node.waiting.is_booted()),
            }
    }

    fn is_stuck(&mut self, at: Nanos) -> bool {
        let progress = self.mn.progress();
        if progress > self.progress.0 {
            self.progress = (progress, at);
        }
        Some(at - self.progress.1) > self.options.boot_limit
    }

    /// Goes from one polled node to the next for as long as they answer at once.
    #[inline]
    fn poll_quick_nodes(&mut self, mut now: Instant, end: Instant) -> Instant {
        while let Some(node) = self.mn.polled()
            && now + LONGEST_LOOK < end
            && self.lookouts[node].is_due()
        {
            let until = now + LONGEST_LOOK;
            while self.mn.polled().is_some() && now < until {
                self.link.deliver(&mut self.mn, |_, _, _| {});
                now = self.link.clock.now();
            }
            let answered = self.mn.polled().is_none();
            self.lookouts[node].learn(answered);
            if !answered {
                break;
            }
            self.mn.on_time(now, &mut *self.link.port);
            now = self.flush();
        }
        now
    }

    fn report(&mut self, is_last: bool) {
        let update = |report: &mut MnReport| {
            report.status = self.mn.status();
            report.nodes.iter_mut().zip(self.mn.nodes()).for_each(|(old, new)| *old = new);
            report.image.copy_from(self.mn.image());
            report.survey.follow(self.mn.survey());
            (report.origin, report.boot_time) = (self.origin, self.boot_time);
            (report.incomplete_cycles, report.stamps) = (self.incomplete_cycles, self.meter.stamps);
            report.port = self.link.port.counters();
        };
        match is_last {
            true => self.desk.report.publish_last(update),
            false => self.desk.report.publish(update),
        }
    }

    /// Drives the node without the engine, until `is_done` or `until`.
    fn linger(&mut self, until: Instant, is_done: fn(&ManagingNode) -> bool) {
        loop {
            self.link.deliver(&mut self.mn, |_, _, _| {});
            self.mn.on_time(self.link.clock.now(), &mut *self.link.port);
            let now = self.flush();
            if now >= until || is_done(&self.mn) {
                break;
            }
            let look = if self.mn.inputs_are_in() { until } else { now + LOOK_WHILE_STOPPING };
            self.link.clock.sleep_until(look.min(until));
        }
    }
}

impl Task for MnTask {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle<'_>) {
        let mut now;
        if wake == Wake::Cycle {
            if self.origin.is_none() {
                self.origin = Some(cycle.deadline);
                self.mn.set_link(self.link.port.link_is_up());
            }
            let deadline = cycle.next - self.mn.period();
            if !std::mem::take(&mut self.is_prepared) {
                self.begin_cycle(deadline, cycle.woke, cycle.skipped);
            } else if cycle.skipped > 0 {
                self.mn.resume_cycle(deadline, cycle.woke, cycle.skipped, &mut *self.link.port);
            }
            now = self.flush();
            (self.next_cycle, self.program_is_due) = (cycle.next, true);
            self.keep_house(now);
            if self.is_warming_up() && self.is_stuck(self.since_origin(now)) {
                cycle.finish();
            }
        } else {
            self.link.deliver(&mut self.mn, |_, _, _| {});
            self.mn.on_time(cycle.woke, &mut *self.link.port);
            now = self.flush();
        }
        // What fell due while the frames were being sent needs no wake-up.
        if self.mn.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.link.deliver(&mut self.mn, |_, _, _| {});
            self.mn.on_time(now, &mut *self.link.port);
            now = self.flush();
        }
        now = self.poll_quick_nodes(now, cycle.next);
        if self.mn.inputs_are_in() {
            self.run_program(now);
        }
        cycle.wake_at(self.mn.next_deadline().unwrap_or(Instant::NEVER));
        cycle.heed_descriptors(self.mn.wakes_on_frames());
    }

    fn lead(&self) -> Option<Nanos> {
        Some(LEAD)
    }

    fn prepare(&mut self, deadline: Instant) {
        if self.origin.is_some() && !std::mem::replace(&mut self.is_prepared, true) {
            self.begin_cycle(deadline, deadline, 0);
            self.link.port.warm_up();
        }
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.link.port.as_fd()]
    }

    fn is_warming_up(&self) -> bool {
        self.options.boot_limit.is_some() && self.boot_time.is_none()
    }

    /// The last report shows the network as it ran. Safe outputs and StopNode follow it.
    fn stop(&mut self) {
        let period = self.mn.period().min(SLOWEST_STOP);
        let mut next = self.next_cycle.min(self.link.clock.now() + period);
        self.desk.close();
        self.desk.pass_events(&mut self.mn);
        self.linger(next, ManagingNode::inputs_are_in);
        self.meter.read_stamps(self.since_origin(next), &mut *self.link.port);
        self.report(true);
        self.options.ending.store(true, Relaxed);
        self.mn.stop();
        while !self.mn.is_stopped() {
            self.linger(next, |_| false);
            let now = self.link.clock.now();
            self.mn.begin_cycle(now, now, 0, &mut *self.link.port);
            self.flush();
            next = now + period;
        }
    }
}
