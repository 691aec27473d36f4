//! Each test is a short trace around one cycle that is due at 1000 µs.

use tactum_results::Cause;

use super::*;
use crate::trace::ledger::Explanation;

fn task(id: i32, name: &str, rank: i32) -> Task {
    Task { id, name: Name::new(name.as_bytes()), rank }
}

fn ours() -> Task {
    task(7, "tactum-rt", 19)
}

fn idle() -> Task {
    task(0, "swapper/1", 120)
}

fn build() -> Task {
    task(8, "cc1", 120)
}

fn switch(from: Task, leaves: Leaves, to: Task) -> Event {
    Event::Switch { from, leaves, to }
}

fn irq(number: Option<i32>, name: &str) -> Event {
    Event::IrqEntry(Irq { number, name: Name::new(name.as_bytes()) })
}

fn at(micros: i64) -> Instant {
    Instant(micros * 1_000)
}

fn spinning(start: i64) -> LateCycle {
    let deadline = at(1_000);
    LateCycle { lateness: at(start) - deadline, deadline, sleep: None, busy_since: None, cpu: 1 }
}

fn sleeping(start: i64) -> LateCycle {
    LateCycle { sleep: Some((at(1_000), at(start))), ..spinning(start) }
}

/// The thread sleeps while `other` runs, and the timer wakes it at `fires`.
fn timer_wakes(own: Task, other: Task, fires: i64) -> Vec<(i64, Event)> {
    vec![
        (500, switch(own, Leaves::Asleep, other)),
        (fires, irq(None, "local timer")),
        (fires + 1, Event::Waking(own)),
        (fires + 2, Event::IrqExit),
    ]
}

fn explain(late: LateCycle, before: Vec<(i64, Event)>, after: &[(i64, Event)]) -> Explanation {
    let mut replay = Replay::new(&[Identity::Id(7)]);
    replay.expect(0, late);
    let mut events = [&before, after].concat();
    events.sort_by_key(|event| event.0);
    events.into_iter().for_each(|(micros, event)| replay.apply(at(micros), event));
    replay.advance(Instant::NEVER);
    let (_, late, shares) = replay.finished.pop().unwrap();
    shares.explain(&late, true)
}

#[track_caller]
fn assert_blames(found: Explanation, cause: Cause, source: Option<&str>, detail: &str) {
    assert_eq!((found.cause, found.source.as_deref()), (cause, source), "{}", found.detail);
    assert!(found.detail.contains(detail), "{}", found.detail);
}

#[test]
fn a_more_urgent_task_is_named_with_its_priority() {
    let hog = task(9, "hog", 9);
    let found = explain(
        sleeping(6_005),
        timer_wakes(ours(), hog, 1_003),
        &[(6_000, switch(hog, Leaves::Asleep, ours()))],
    );
    assert_blames(
        found,
        Cause::Task,
        Some("hog"),
        "(pid 9, real-time priority 90) held the CPU for 5 ms",
    );
}

#[test]
fn an_interrupt_is_named_also_when_it_runs_in_a_thread() {
    let events = [(990, irq(Some(42), "eth0")), (1_300, Event::IrqExit)];
    let found = explain(spinning(1_301), vec![], &events);
    assert_blames(found, Cause::Irq, Some("IRQ 42 eth0"), "300 µs");

    let thread = task(9, "irq/42-eth0", 9);
    let events = [
        (990, switch(ours(), Leaves::Preempted, thread)),
        (1_300, switch(thread, Leaves::Asleep, ours())),
    ];
    assert_blames(
        explain(spinning(1_301), vec![], &events),
        Cause::Irq,
        Some("irq/42-eth0"),
        "300 µs",
    );

    let events = [(1_300, Event::Nmi(Nanos::from_micros(250)))];
    assert_blames(explain(spinning(1_301), vec![], &events), Cause::Irq, Some("NMI"), "250 µs");
}

#[test]
fn a_softirq_is_blamed_instead_of_the_task_that_it_interrupted() {
    let events = [
        (900, Event::SoftirqEntry(3)),
        (1_800, Event::SoftirqExit),
        (1_810, switch(build(), Leaves::Preempted, ours())),
    ];
    let found = explain(sleeping(1_812), timer_wakes(ours(), build(), 1_003), &events);
    assert_blames(found, Cause::Softirq, Some("NET_RX"), "795 µs");
}

#[test]
fn a_late_timer_says_whether_the_cpu_was_idle() {
    let events = [(510, Event::Idle(3)), (1_410, switch(idle(), Leaves::Preempted, ours()))];
    let found = explain(sleeping(1_412), timer_wakes(ours(), idle(), 1_400), &events);
    assert_blames(found, Cause::LateTimer, Some("idle CPU"), "400 µs with the CPU in idle state 3");

    let events = [(1_410, switch(build(), Leaves::Preempted, ours()))];
    let found = explain(sleeping(1_412), timer_wakes(ours(), build(), 1_400), &events);
    assert_blames(found, Cause::LateTimer, Some("busy CPU"), "while cc1 ran");
}

#[test]
fn a_timer_that_the_kernel_moved_to_another_cpu_is_followed_there() {
    let hog = task(9, "hog", 9);
    let woken_at = |micros| {
        let events = [
            (500, switch(ours(), Leaves::Asleep, hog)),
            (micros, Event::WakingFrom(0, ours())),
            (3_000, switch(hog, Leaves::Asleep, ours())),
        ];
        explain(sleeping(3_002), vec![], &events)
    };
    assert_blames(woken_at(1_005), Cause::Task, Some("hog"), "2 ms");
    assert_blames(woken_at(2_900), Cause::LateTimer, Some("CPU 0"), "1.9 ms on CPU 0");
}

#[test]
fn what_a_cpu_does_before_a_wake_up_reaches_it_is_not_throttling() {
    let woken = |other| {
        vec![(500, switch(ours(), Leaves::Asleep, other)), (1_005, Event::WakingFrom(0, ours()))]
    };
    let events = [
        (1_006, switch(build(), Leaves::Asleep, idle())),
        (1_007, Event::Idle(2)),
        (1_400, switch(idle(), Leaves::Preempted, ours())),
    ];
    let found = explain(sleeping(1_402), woken(build()), &events);
    assert_blames(found, Cause::LateTimer, Some("idle CPU"), "stayed in idle state 2");

    let linker = task(9, "ld", 120);
    let events = [
        (1_006, switch(linker, Leaves::Asleep, build())),
        (1_400, switch(build(), Leaves::Preempted, ours())),
    ];
    assert_blames(explain(sleeping(1_402), woken(linker), &events), Cause::Task, Some("cc1"), "");

    let events = [
        (1_010, irq(None, "call function single")),
        (1_012, Event::IrqExit),
        (1_015, Event::Idle(2)),
        (51_000, switch(idle(), Leaves::Preempted, ours())),
    ];
    let found = explain(sleeping(51_002), woken(idle()), &events);
    assert_blames(found, Cause::Throttling, None, "50 ms");
}

#[test]
fn an_ordinary_threads_timer_that_waits_for_a_kernel_thread_is_not_late() {
    let (own, hog) = (task(7, "tactum-rt", 120), task(9, "hog", 9));
    let events = [
        (500, switch(own, Leaves::Asleep, hog)),
        (1_002, irq(None, "local timer")),
        (1_004, Event::IrqExit),
        (3_000, switch(hog, Leaves::Asleep, own)),
    ];
    assert_blames(explain(sleeping(3_002), vec![], &events), Cause::Task, Some("hog"), "2 ms");
}

#[test]
fn losing_the_cpu_to_something_less_urgent_is_throttling() {
    for other in [build(), idle()] {
        let events = [
            (900, switch(ours(), Leaves::Preempted, other)),
            (51_000, switch(other, Leaves::Preempted, ours())),
        ];
        assert_blames(explain(spinning(51_001), vec![], &events), Cause::Throttling, None, "50 ms");
    }
}

#[test]
fn a_page_fault_and_a_stop_signal_are_recognised() {
    let events = [
        (990, Event::PageFault),
        (995, switch(ours(), Leaves::Blocked, build())),
        (3_000, switch(build(), Leaves::Preempted, ours())),
    ];
    assert_blames(explain(spinning(3_001), vec![], &events), Cause::PageFault, None, "2 ms");

    let events = [
        (900, switch(ours(), Leaves::Stopped, idle())),
        (501_000, switch(idle(), Leaves::Preempted, ours())),
    ];
    assert_blames(explain(sleeping(501_002), vec![], &events), Cause::Stopped, None, "500 ms");
}

#[test]
fn work_overruns_by_itself_only_if_nobody_disturbed_it() {
    let late = LateCycle { busy_since: Some(at(0)), ..spinning(1_200) };
    assert_blames(explain(late, vec![], &[]), Cause::Overrun, None, "1.2 ms");

    let events = [(100, irq(Some(42), "eth0")), (400, Event::IrqExit)];
    assert_blames(explain(late, vec![], &events), Cause::Irq, Some("IRQ 42 eth0"), "300 µs");
}

#[test]
fn a_task_that_ran_while_a_caller_waited_for_its_reply_is_not_blamed() {
    let late = LateCycle { busy_since: Some(at(1_000)), ..spinning(6_020) };
    let events = [
        (1_010, switch(ours(), Leaves::Asleep, build())),
        (6_000, Event::Waking(ours())),
        (6_010, switch(build(), Leaves::Preempted, ours())),
    ];
    assert_blames(explain(late, vec![], &events), Cause::Unexplained, None, "for an answer");
}

#[test]
fn time_that_left_no_trace_is_not_blamed_on_a_bystander() {
    let events = [(4_000, irq(None, "local timer")), (4_010, Event::IrqExit)];
    assert_blames(
        explain(spinning(4_011), vec![], &events),
        Cause::Unexplained,
        None,
        "hypervisor",
    );

    let events =
        [(900, switch(ours(), Leaves::Preempted, task(9, "hog", 9))), (9_000, Event::Loss)];
    assert_blames(
        explain(spinning(4_011), vec![], &events),
        Cause::Unexplained,
        None,
        "overflowed",
    );
}

#[test]
fn a_task_is_not_blamed_for_an_event_that_another_cpu_was_slow_to_pass_on() {
    let events = [
        (500, switch(ours(), Leaves::Asleep, build())),
        (1_900, Event::WakingFrom(0, ours())),
        (1_910, switch(build(), Leaves::Preempted, ours())),
    ];
    let found = explain(spinning(1_912), Vec::new(), &events);
    assert_blames(found, Cause::Unexplained, Some("CPU 0"), "900 µs passed before CPU 0");
}
