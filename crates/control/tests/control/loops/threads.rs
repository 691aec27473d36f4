use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use tactum_control::runtime::simulate;
use tactum_core::Nanos;
use tactum_rt::Length;

use super::{Rig, step};

#[test]
fn threads_keep_their_rates_in_virtual_time() {
    let mut rig = Rig::new(
        "cycle: 1ms
threads:
  slow: { cycle: 10ms }
  paced: { cycle: 5ms, paced_by: adc }
devices:
  adc: { type: sim-adc }
blocks:
  sampled: { type: copy, input: fast, thread: slow }
  fast: { type: copy, input: loop.cycle }
  age: { type: expression, expression: fast - sampled }
faults:
  stale: age > 10",
        false,
    );
    let cycles =
        simulate(std::mem::take(&mut rig.runners), Length::Time(Nanos::from_secs(1)), &mut || {});
    assert_eq!(cycles[0], 1000);
    assert!(cycles[1].abs_diff(100) <= 1 && cycles[2].abs_diff(200) <= 1, "{cycles:?}");
    assert_eq!(rig.panel.fault(), None);
    assert!(rig.get("sampled").unwrap() >= 990.0);
}

#[test]
fn what_crosses_between_threads_is_never_torn() {
    let wide = vec!["loop.cycle"; 200].join(", ");
    let mut rig = Rig::new(
        &format!(
            "cycle: 1ms
threads: {{ other: {{ cycle: 1ms }} }}
blocks:
  wide: {{ type: copy, input: [{wide}], thread: other }}
  also: {{ type: copy, input: loop.cycle, thread: other }}
  seen: {{ type: copy, input: also }}
faults:
  torn: wide[0] != wide[199] || wide[100] != also"
        ),
        false,
    );
    let (mut other, done) = (rig.runners.split_off(1), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut number = 0;
            (0..3000).for_each(|_| step(&mut other, &mut number, 0));
            done.store(true, SeqCst);
        });
        while !done.load(SeqCst) {
            rig.step(1);
        }
    });
    rig.step(1);
    assert_eq!((rig.get("seen"), rig.panel.fault()), (Some(2999.0), None));
}

#[test]
fn an_output_is_safe_at_once_and_without_a_fault_when_its_block_in_a_slower_thread_rests() {
    let mut rig = Rig::new(
        "cycle: 1ms
threads: { slow: { cycle: 10ms } }
devices:
  valve: { type: valve, input: flow, safe: -1 }
blocks:
  flow: { type: constant, value: 8, thread: slow }
states: { run: { blocks: [flow] }, rest: {} }",
        true,
    );
    rig.step(2);
    assert_eq!(rig.valve(), 8.0);
    let slow = rig.runners.pop();
    rig.write("loop.state", 1.0).unwrap();
    rig.step(1);
    assert_eq!(rig.valve(), -1.0);
    rig.runners.extend(slow);
    rig.step(3);
    assert_eq!((rig.valve(), rig.panel.fault()), (-1.0, None));
}
