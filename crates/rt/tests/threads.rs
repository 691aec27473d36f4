//! The engine on real threads and clocks. Nothing here depends on how fast the machine is.

use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use tactum_core::{Bytes, CpuSet, Nanos};
use tactum_rt::{
    Cpus, Cycle, CycleThread, Ended, Length, Pace, Placement, Process, RealTime, Refusal,
    Scheduler, Task, Timebase, Timing, Wait, Wake,
};
use tactum_sys::allocator::CountingAllocator;
use tactum_sys::clock::Clock;
use tactum_testkit::{eventually, need, need_root};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// One test at a time has the real-time threads, since they compete for the same seats.
fn process() -> MutexGuard<'static, Process> {
    static PROCESS: LazyLock<Mutex<Process>> =
        LazyLock::new(|| Mutex::new(Process::prepare(Cpus::discover().unwrap(), Bytes(0), true)));
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn on(cpu: usize, scheduler: Scheduler) -> Placement {
    Placement { cpu, scheduler, priority: 10, clock: Clock::Monotonic }
}

fn for_millis(millis: i64, wait: Wait) -> Timing {
    Timing {
        wait,
        ..Timing::new(Nanos::from_micros(500), Length::Time(Nanos::from_millis(millis)))
    }
}

fn start<K: Task + Send + 'static>(
    process: &Process,
    placement: Placement,
    timing: Timing,
    task: K,
) -> CycleThread<K> {
    let (mut thread, _) = CycleThread::prepare(process, "test", placement, timing, task).unwrap();
    thread.start(placement.clock.now());
    thread
}

fn run<K: Task + Send + 'static>(process: &Process, timing: Timing, task: K) -> Ended<K> {
    start(process, on(process.cpus.best(), Scheduler::Fifo), timing, task).join().unwrap()
}

struct Calls(fn(&mut Cycle), bool);

impl Task for Calls {
    fn run(&mut self, _: Wake, cycle: &mut Cycle) {
        self.0(cycle);
    }

    fn stop(&mut self) {
        self.1 = true;
    }
}

fn calls(work: fn(&mut Cycle)) -> Calls {
    Calls(work, false)
}

#[test]
fn the_cycle_does_not_allocate_fault_lock_or_log() {
    let process = process();
    for wait in Wait::ALL {
        // Every cycle is a spike, enough of them to fill the queue, and every series is in use.
        let period = Nanos::from_micros(if wait == Wait::Spin { 10 } else { 500 });
        let timing = Timing { period, spike_threshold: Nanos(-1), ..for_millis(200, wait) };
        let timing = Timing { work: Some(Nanos(1)), ..timing };
        // A cycle that printed anything would wait for these and never end.
        let streams = (std::io::stdout().lock(), std::io::stderr().lock());
        let placement = on(process.cpus.best(), Scheduler::Fifo);
        let mut thread = start(&process, placement, timing, calls(|_| {}));
        while !thread.has_ended() {
            std::hint::black_box((
                thread.monitor.lateness.histogram.read(),
                thread.monitor.counts(),
            ));
        }
        drop(streams);
        let ended = thread.join().unwrap();
        assert!(ended.complete);
        assert_eq!((ended.allocations, ended.page_faults), (Some(0), 0), "{wait:?}");
        // It never waited for its reader: it blocked only to sleep, once a cycle at most.
        let sleeps = if wait == Wait::Spin { 0 } else { thread.monitor.counts().cycles };
        assert!(ended.blocked <= sleeps, "{wait:?} blocked {} times", ended.blocked);
    }
}

#[test]
fn roots_memory_is_locked() {
    if need_root() {
        let process = process();
        assert!(process.memory_locked, "{:?}", process.refusals);
    }
}

#[test]
fn a_task_that_allocates_faults_or_blocks_is_caught() {
    let careless = calls(|cycle| {
        std::hint::black_box(vec![1u8; 64 << 20]);
        std::thread::sleep(std::time::Duration::from_millis(1));
        cycle.finish();
    });
    let ended = run(&process(), for_millis(100, Wait::Spin), careless);
    assert!(ended.allocations > Some(0) && ended.page_faults > 0 && ended.blocked > 0);
}

#[test]
fn the_task_is_stopped_even_if_it_panics() {
    let ended = run(&process(), for_millis(100, Wait::Sleep), calls(|_| panic!("on purpose")));
    assert!(ended.panicked && !ended.complete && ended.task.1);
}

#[test]
fn a_stop_request_does_not_wait_for_a_long_cycle() {
    let process = process();
    for wait in Wait::ALL {
        let timing = Timing { wait, ..Timing::new(Nanos::from_secs(3_600), Length::Cycles(2)) };
        let placement = on(process.cpus.best(), Scheduler::Other);
        let mut thread = start(&process, placement, timing, calls(|_| {}));
        eventually("the first cycle has run", || thread.monitor.counts().cycles == 1);
        thread.monitor.request_stop();
        eventually("the thread has ended", || thread.has_ended());
        let ended = thread.join().unwrap();
        assert!(!ended.complete && ended.task.1);
    }
}

#[test]
fn no_wait_outlasts_its_plan_if_the_clock_is_set_back() {
    let waiting = std::thread::spawn(|| {
        let mut time = RealTime::new(Clock::Tai, Vec::new());
        let before_the_step = time.now() + Nanos::from_secs(3_600);
        let until = before_the_step + Nanos::from_millis(1);
        time.block(before_the_step, until);
        time.spin(before_the_step, until) < before_the_step
    });
    eventually("both waits have ended", || waiting.is_finished());
    assert!(waiting.join().unwrap());
}

struct Echo([UnixStream; 2]);

impl Task for Echo {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.0.iter().map(AsFd::as_fd).collect()
    }

    fn run(&mut self, wake: Wake, cycle: &mut Cycle) {
        let Wake::Descriptor(index) = wake else { panic!("woken by {wake:?}") };
        let mut byte = [0];
        self.0[index].read_exact(&mut byte).unwrap();
        self.0[index].write_all(&[byte[0] + index as u8]).unwrap();
        cycle.count_event(cycle.woke, 0);
    }
}

#[test]
fn descriptors_wake_the_task_under_every_wait() {
    let process = process();
    for wait in Wait::ALL {
        let [(mut first, a), (mut second, b)] = [(); 2].map(|()| UnixStream::pair().unwrap());
        let timing =
            Timing { pace: Pace::Events, length: Length::Cycles(2), ..for_millis(0, wait) };
        let placement = on(process.cpus.best(), Scheduler::Other);
        let mut thread = start(&process, placement, timing, Echo([a, b]));
        for (socket, expected) in [(&mut second, 41), (&mut first, 40)] {
            let mut answer = [0];
            socket.write_all(&[40]).unwrap();
            socket.read_exact(&mut answer).unwrap();
            assert_eq!(answer, [expected]);
        }
        let ended = thread.join().unwrap();
        assert!(ended.complete);
        assert_eq!(ended.allocations, Some(0));
    }
}

/// The policy number and priority that the kernel reports.
fn policy_of(thread_id: i32) -> (u8, u8) {
    let stat = std::fs::read_to_string(format!("/proc/self/task/{thread_id}/stat")).unwrap();
    let field = |number: usize| stat.split(' ').nth(number - 1).unwrap().parse().unwrap();
    (field(41), field(40))
}

#[test]
fn the_kernel_confirms_each_policy_on_each_clock() {
    if !need_root() {
        return;
    }
    let process = process();
    let expected = [(1, 10), (2, 10), (6, 0), (0, 0)];
    let clocks = Clock::ALL.into_iter().cycle();
    for ((scheduler, expected), clock) in Scheduler::ALL.into_iter().zip(expected).zip(clocks) {
        let placement = Placement { clock, ..on(process.cpus.best(), scheduler) };
        let (timing, task) = (for_millis(20, Wait::Hybrid), calls(|_| {}));
        let (mut thread, _) =
            CycleThread::prepare(&process, "test", placement, timing, task).unwrap();
        assert_eq!(policy_of(thread.granted.thread_id), expected, "{:?}", thread.granted);
        assert_eq!(thread.granted.policy.name(), scheduler.name());
        thread.start(clock.now());
        assert!(thread.join().unwrap().complete);
        let counts = thread.monitor.counts();
        assert_eq!(counts.cycles + counts.missed, 40);
    }
}

#[test]
fn one_cpu_is_refused_to_threads_that_would_spin_on_all() {
    let process = process();
    if !need_root() || !need(process.cpus.inherited.len() > 1, "two CPUs") {
        return;
    }
    let prepare = |cpu| {
        let (placement, timing) = (on(cpu, Scheduler::Fifo), for_millis(10, Wait::Spin));
        CycleThread::prepare(&process, "test", placement, timing, calls(|_| {})).unwrap().0
    };
    // They are never started, so the machine is safe even if this test fails.
    let threads: Vec<_> = process.cpus.inherited.iter().map(prepare).collect();
    let last = &threads.last().unwrap().granted;
    assert_eq!(policy_of(last.thread_id), (0, 0));
    assert!(matches!(last.refusals[..], [Refusal::NoSeat { .. }]));
    let slack = std::fs::read_to_string(format!("/proc/{}/timerslack_ns", last.thread_id));
    assert_eq!(slack.unwrap(), "1\n", "giving up the priority brought the timer slack back");
    assert_eq!(policy_of(threads[0].granted.thread_id), (1, 10));
}

#[test]
fn threads_that_sleep_cannot_fill_the_last_cpu_together() {
    let mut process = process();
    if !need_root() {
        return;
    }
    let cpu = process.cpus.best();
    let all = std::mem::replace(&mut process.cpus.inherited, CpuSet::one(cpu));
    let timing = Timing { work: Some(Nanos::from_micros(250)), ..for_millis(10, Wait::Sleep) };
    // They are never started, so the machine is safe even if this test fails.
    let threads = [Scheduler::Fifo, Scheduler::RoundRobin, Scheduler::Deadline].map(|scheduler| {
        CycleThread::prepare(&process, "test", on(cpu, scheduler), timing, calls(|_| {})).unwrap().0
    });
    process.cpus.inherited = all;
    assert_eq!(policy_of(threads[0].granted.thread_id), (1, 10));
    for thread in &threads[1..] {
        assert_eq!(policy_of(thread.granted.thread_id), (0, 0));
        assert!(matches!(thread.granted.refusals[..], [Refusal::Crowded { .. }]));
    }
}

#[test]
fn a_thread_that_turns_out_never_to_sleep_loses_its_priority() {
    let mut process = process();
    if !need_root() || !need(process.cpus.inherited.len() > 1, "two CPUs") {
        return;
    }
    // The process is told that it has one CPU; in truth the others stay free.
    let cpu = process.cpus.best();
    let all = std::mem::replace(&mut process.cpus.inherited, CpuSet::one(cpu));
    let overruns = calls(|cycle| while cycle.now() < cycle.next {});
    let thread =
        start(&process, on(cpu, Scheduler::Fifo), for_millis(5_000, Wait::Sleep), overruns);
    process.cpus.inherited = all;
    assert!(thread.granted.policy.is_realtime());
    eventually("it is demoted", || thread.granted.is_demoted());
    assert_eq!(policy_of(thread.granted.thread_id), (0, 0));
}

#[test]
#[ignore = "boots PREEMPT_RT guests"]
fn threads_work_in_the_guest() {
    // On PREEMPT_RT a wait for any of the kernel's locks counts as having blocked.
    tactum_testkit::guest::run_own_tests(&["--skip", "lock_or_log"], "each_policy_on_each_clock");
}
