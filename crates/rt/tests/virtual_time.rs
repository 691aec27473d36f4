//! The engine's behaviour, exact to the nanosecond.

use std::cell::RefCell;

use proptest::prelude::*;
use tactum_core::{Instant, Nanos};
use tactum_rt::{
    Cycle, Engine, LateCycle, Length, Monitor, Pace, Task, Timebase, Timing, VirtualTime, Wait,
    Wake, run_in_lockstep,
};

const fn us(micros: i64) -> Nanos {
    Nanos::from_micros(micros)
}

const fn at(micros: i64) -> Instant {
    Instant(us(micros).0)
}

fn timing(period: i64, cycles: u64, wait: Wait) -> Timing {
    Timing { wait, ..Timing::new(us(period), Length::Cycles(cycles)) }
}

struct With<F>(F);

impl<F: FnMut(Wake, &mut Cycle)> Task for With<F> {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle) {
        self.0(wake, cycle);
    }
}

fn task(work: impl FnMut(Wake, &mut Cycle)) -> impl Task {
    With(work)
}

struct Outcome {
    monitor: Monitor,
    spikes: Vec<LateCycle>,
    spun: Nanos,
}

fn run(timing: Timing, time: VirtualTime, task: impl Task) -> Outcome {
    let (mut engine, monitor, mut late) = Engine::new(timing, time, task);
    engine.run(at(1_000));
    assert!(engine.is_complete());
    let spikes = late.drain().chain(engine.unqueued_spikes()).collect();
    Outcome { monitor, spikes, spun: engine.timebase().spun() }
}

fn late_by(micros: i64) -> VirtualTime {
    VirtualTime::default().with_wake_delay(move |_| us(micros))
}

/// Notes when it prepares, and for which deadline. Each cycle also has an alarm.
struct Preparing<'a>(&'a mut Vec<Instant>);

impl Task for Preparing<'_> {
    fn run(&mut self, wake: Wake, cycle: &mut Cycle) {
        assert!(cycle.woke >= cycle.deadline);
        if wake == Wake::Cycle {
            cycle.wake_at(cycle.deadline + us(400));
        }
    }

    fn lead(&self) -> Option<Nanos> {
        Some(us(10))
    }

    fn prepare(&mut self, deadline: Instant) {
        self.0.push(deadline);
    }
}

#[test]
fn a_task_prepares_for_each_cycle_that_is_spun_for_and_not_yet_due() {
    let prepared = |wait| {
        let mut deadlines = Vec::new();
        let time = VirtualTime::default().with_stall(at(2_985), us(20));
        run(timing(1_000, 4, wait), time, Preparing(&mut deadlines));
        deadlines
    };
    assert_eq!(prepared(Wait::Hybrid), [at(1_000), at(2_000), at(4_000)]);
    assert_eq!(prepared(Wait::Spin), [at(1_000), at(2_000), at(4_000)]);
    assert_eq!(prepared(Wait::Sleep), []);
}

#[test]
fn deadlines_are_absolute_so_latency_does_not_add_up() {
    let mut starts = Vec::new();
    let Outcome { monitor, .. } =
        run(timing(500, 3, Wait::Sleep), late_by(30), task(|_, cycle| starts.push(cycle.woke)));
    assert_eq!(starts, [at(1_030), at(1_530), at(2_030)]);
    assert_eq!(monitor.wakeup.histogram.read().range, Some((us(30), us(30))));
    assert_eq!(monitor.lateness.histogram.read().range, Some((us(30), us(30))));
}

#[test]
fn a_stall_is_one_late_cycle_and_counted_misses_never_a_burst() {
    for wait in Wait::ALL {
        let mut seen = Vec::new();
        let time = VirtualTime::default().with_stall(at(1_700), us(3_800));
        let note = task(|_, cycle| seen.push((cycle.number, cycle.woke, cycle.skipped)));
        let Outcome { monitor, spikes, .. } = run(timing(1_000, 7, wait), time, note);
        let expected = [(0, at(1_000), 0), (1, at(5_500), 3), (5, at(6_000), 0), (6, at(7_000), 0)];
        assert_eq!(seen, expected, "{wait:?}");
        let counts = monitor.counts();
        assert_eq!((counts.cycles, counts.missed, counts.overruns), (4, 3, 1));
        assert_eq!((spikes[0].deadline, spikes[0].lateness), (at(2_000), us(3_500)));
        assert_eq!(spikes.len(), 1);
    }
}

#[test]
fn the_hybrid_wait_is_on_time_and_still_reports_its_wakeup() {
    let Outcome { monitor, .. } =
        run(timing(500, 1_000, Wait::Hybrid), late_by(30), task(|_, _| {}));
    assert_eq!(monitor.lateness.histogram.max(), Some(Nanos::ZERO));
    assert_eq!(monitor.wakeup.histogram.read().range, Some((us(30), us(30))));
}

#[test]
fn the_guard_sinks_to_what_the_machine_needs_and_rises_at_once() {
    let quiet = run(timing(500, 150_000, Wait::Hybrid), late_by(10), task(|_, _| {}));
    assert_eq!(quiet.monitor.counts().guard, us(20));
    assert_eq!(quiet.monitor.lateness.histogram.max(), Some(Nanos::ZERO));

    let worsens = |planned| if planned < at(75_000_000) { us(10) } else { us(50) };
    let time = VirtualTime::default().with_wake_delay(worsens);
    let Outcome { monitor, .. } = run(timing(500, 151_000, Wait::Hybrid), time, task(|_, _| {}));
    assert_eq!(monitor.counts().guard, us(80));
    assert_eq!(monitor.lateness.histogram.read().buckets.last().unwrap().2, 1);
}

#[test]
fn a_long_stall_does_not_leave_a_slow_cycle_spinning_for_as_long() {
    let slow = timing(60_000_000, 3, Wait::Hybrid);
    let Outcome { monitor, .. } = run(slow, late_by(5_000_000), task(|_, _| {}));
    assert_eq!(monitor.counts().guard, us(50_000));
}

#[test]
fn spinning_stays_within_its_budget_however_often_the_task_wakes() {
    for alarms in [0, 3] {
        let mut sleeps = 0;
        let erratic = move |_| {
            sleeps += 1;
            if sleeps % 100 == 0 { us(150) } else { Nanos::ZERO }
        };
        let often = task(|_, cycle| {
            if cycle.woke - cycle.deadline < us(250 * alarms) {
                cycle.wake_at(cycle.woke + us(250));
            }
        });
        let time = VirtualTime::default().with_wake_delay(erratic);
        let Outcome { spun, .. } = run(timing(1_000, 1_000, Wait::Hybrid), time, often);
        assert!((us(150_000)..us(203_000)).contains(&spun), "{spun} with {alarms} alarms");
    }
}

#[test]
fn alarms_wake_the_task_within_each_cycle_the_last_included() {
    let mut seen = Vec::new();
    let receive_then_send = task(|wake, cycle| {
        seen.push((wake, cycle.number, cycle.woke - cycle.deadline));
        match (cycle.woke - cycle.deadline).0 {
            0 => cycle.wake_at(cycle.deadline + us(600)),
            600_000 => cycle.wake_at(cycle.deadline + us(800)),
            _ => {}
        }
    });
    let outcome = run(timing(1_000, 2, Wait::Hybrid), VirtualTime::default(), receive_then_send);
    let cycle = |n| [(Wake::Cycle, n, us(0)), (Wake::Alarm, n, us(600)), (Wake::Alarm, n, us(800))];
    assert_eq!(seen, [cycle(0), cycle(1)].concat());
    assert_eq!(outcome.monitor.counts().cycles, 2);
}

#[test]
fn an_aligned_cycle_keeps_to_its_schedule() {
    let mut deadlines = Vec::new();
    let aligned = Timing { pace: Pace::Aligned(at(10_070)), ..timing(250, 2, Wait::Sleep) };
    run(aligned, VirtualTime::default(), task(|_, cycle| deadlines.push(cycle.deadline)));
    assert_eq!(deadlines, [at(1_070), at(1_320)]);
}

/// A converter that has a sample ready every 310 µs, and loses the third.
struct Converter {
    ready: Instant,
    samples: u64,
}

impl Task for Converter {
    fn poll_interval(&self) -> Option<Nanos> {
        Some(us(50))
    }

    fn poll(&mut self, now: Instant) -> bool {
        now >= self.ready
    }

    fn run(&mut self, wake: Wake, cycle: &mut Cycle) {
        assert_eq!(wake, Wake::Polled);
        self.samples += 1;
        cycle.count_event(self.ready, u64::from(self.samples == 3));
        self.ready = self.ready + us(310);
    }
}

#[test]
fn a_polled_source_can_pace_the_cycle() {
    for (wait, worst) in [(Wait::Spin, us(0)), (Wait::Sleep, us(40)), (Wait::Hybrid, us(49))] {
        let paced = Timing { pace: Pace::Events, ..timing(310, 20, wait) };
        let converter = Converter { ready: at(1_000), samples: 0 };
        let Outcome { monitor, spun, .. } = run(paced, VirtualTime::default(), converter);
        assert_eq!((monitor.counts().cycles, monitor.counts().missed), (19, 1));
        assert!(monitor.lateness.histogram.max().unwrap() <= worst, "{wait:?}");
        assert_eq!(spun == Nanos::ZERO, wait == Wait::Sleep);
    }
}

#[test]
fn a_silent_source_does_not_prolong_the_run() {
    let paced = Timing { pace: Pace::Events, ..Timing::new(us(310), Length::Time(us(5_000))) };
    let silent = Converter { ready: Instant::NEVER, samples: 0 };
    assert_eq!(run(paced, VirtualTime::default(), silent).monitor.counts().cycles, 0);
}

#[test]
fn a_thread_without_cycles_still_lets_the_trace_of_its_cpu_be_read() {
    fn settled_after(steps: usize, timing: Timing, task: impl Task) -> Instant {
        let (mut engine, monitor, _) = Engine::new(timing, VirtualTime::default(), task);
        engine.start(at(0), at(0));
        (0..steps).for_each(|_| assert!(engine.step()));
        monitor.settled()
    }
    let silent = Timing { pace: Pace::Events, ..timing(310, 1, Wait::Sleep) };
    let slow = timing(5_000_000, 2, Wait::Sleep);
    assert_eq!(settled_after(10, silent, task(|_, _| {})), at(950_000));
    assert_eq!(settled_after(11, slow, task(|_, _| {})), at(950_000));
    let booting =
        settled_after(2_001, timing(500, 3, Wait::Sleep), Boot { calls: 0, needed: 9_000 });
    assert_eq!(booting, at(950_000));
}

/// A clock that is set back by an hour when it first reaches `step`.
struct SetBack {
    steady: VirtualTime,
    step: Instant,
}

impl SetBack {
    fn behind(&mut self) -> Nanos {
        if self.steady.now() < self.step { Nanos::ZERO } else { Nanos::from_secs(3_600) }
    }
}

impl Timebase for SetBack {
    fn now(&mut self) -> Instant {
        self.steady.now() - self.behind()
    }

    fn block(&mut self, now: Instant, until: Instant) -> Option<usize> {
        let start = self.steady.now();
        self.steady.block(start, start + (until - now))
    }

    fn spin(&mut self, now: Instant, until: Instant) -> Instant {
        while (now..until).contains(&self.now()) {
            self.turn(until);
        }
        self.now()
    }

    fn turn(&mut self, _until: Instant) -> Instant {
        self.steady.turn(Instant::NEVER);
        self.now()
    }

    fn check_descriptors(&mut self) -> Option<usize> {
        None
    }

    /// One that is never ready, so that the hybrid wait lingers after each cycle.
    fn has_descriptors(&self) -> bool {
        true
    }

    fn cpu(&self) -> usize {
        0
    }
}

#[test]
fn a_clock_that_is_set_back_is_slept_out_in_slices_that_feed_no_watchdog() {
    // While it lingers after the first cycle, while it sleeps, and while it spins to the second.
    for step in [at(1_010), at(1_200), at(1_490)] {
        let time = SetBack { steady: VirtualTime::default(), step };
        let (mut engine, monitor, _) =
            Engine::new(timing(500, 2, Wait::Hybrid), time, task(|_, _| {}));
        engine.start(at(1_000), at(1_000));
        assert!((0..10).all(|_| engine.step()));
        assert_eq!(monitor.counts().cycles, 1, "{step:?}");
        assert!(monitor.steps() <= 2, "{step:?}: {} steps", monitor.steps());
        assert!(engine.timebase().steady.spun() < us(500), "{step:?}");
    }
}

#[test]
fn the_worst_spikes_survive_a_reader_that_never_reads() {
    let ever_later = |planned: Instant| us(200) + Nanos(planned.0 / 100_000);
    let time = VirtualTime::default().with_wake_delay(ever_later);
    let Outcome { monitor, mut spikes, .. } =
        run(timing(1_000, 10_000, Wait::Sleep), time, task(|_, _| {}));
    assert_eq!(monitor.counts().spikes, 10_000);
    spikes.sort_unstable();
    let worst: Vec<_> = spikes.iter().rev().take(100).map(|late| late.deadline).collect();
    assert_eq!(worst, (0..100).map(|n| at((10_000 - n) * 1_000)).collect::<Vec<_>>());
}

#[test]
fn engines_in_lockstep_run_in_the_order_of_their_deadlines() {
    let order = RefCell::new(String::new());
    let engine = |name, period, cycles| {
        let order = &order;
        let note = task(move |_, _| order.borrow_mut().push(name));
        Engine::new(timing(period, cycles, Wait::Hybrid), VirtualTime::default(), note).0
    };
    let (mut fast, mut slow) = (engine('f', 100, 7), engine('s', 250, 3));
    run_in_lockstep(at(1_000), vec![&mut fast, &mut slow]);
    assert_eq!(*order.borrow(), "fsffsfffsf");
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(64))]

    #[test]
    fn every_deadline_is_run_or_counted(
        stalls in prop::collection::vec((0i64..60_000, 1i64..9_000), 0..8),
        wait in prop::sample::select(Wait::ALL.to_vec()),
        delay in 0i64..700,
    ) {
        let stall = |time: VirtualTime, &(from, length)| time.with_stall(at(from), us(length));
        let time = stalls.iter().fold(late_by(delay), stall);
        let mut periods = Vec::new();
        let note = task(|_, cycle| periods.push((cycle.woke - at(1_000)).0 / us(500).0));
        let Outcome { monitor, spikes, .. } = run(timing(500, 100, wait), time, note);
        let counts = monitor.counts();
        prop_assert_eq!(counts.cycles + counts.missed, 100);
        prop_assert_eq!(monitor.lateness.histogram.read().count, counts.cycles);
        prop_assert_eq!(monitor.wakeup.histogram.read().count, counts.cycles);
        prop_assert_eq!(spikes.len() as u64, counts.spikes);
        prop_assert!(periods.is_sorted_by(|a, b| a < b), "two cycles in one period");
    }
}

struct Boot {
    calls: u32,
    needed: u32,
}

impl Task for Boot {
    fn run(&mut self, _: Wake, _: &mut Cycle) {
        self.calls += 1;
    }

    fn is_warming_up(&self) -> bool {
        self.calls < self.needed
    }
}

#[test]
fn cycles_of_the_warm_up_are_not_counted_and_the_length_follows_them() {
    let boot = Boot { calls: 0, needed: 7 };
    let (mut engine, monitor, _) = Engine::new(timing(500, 3, Wait::Sleep), late_by(30), boot);
    engine.run(at(0));
    assert_eq!((engine.task().calls, monitor.counts().cycles), (10, 3));
    assert_eq!(monitor.lateness.histogram.read().count, 3);
}
