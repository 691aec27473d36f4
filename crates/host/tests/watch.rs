//! The watch over a run, on made-up machines.

#[path = "audit/tree/mod.rs"]
mod tree;

use std::io::Write;

use proptest::prelude::*;
use tactum_host::watch::Watch;
use tactum_results::Environment;
use tree::Tree;

fn start(tree: &Tree) -> Watch {
    Watch::start(&tree.machine(), &"2-3".parse().unwrap())
}

fn after_logging(records: &[u8]) -> Environment {
    let tree = Tree::of(&["/dev/kmsg: 1,1,1,-;BUG: from before the run"]);
    let mut watch = start(&tree);
    let mut log = std::fs::File::options().append(true).open(tree.path("/dev/kmsg")).unwrap();
    log.write_all(records).unwrap();
    watch.finish();
    watch.so_far(None)
}

fn faults_in(lines: &str) -> u64 {
    let records: String = lines.split('|').map(|text| format!("4,2,5000,-;{text}\n")).collect();
    after_logging(records.as_bytes()).kernel_faults.unwrap()
}

#[test]
fn nothing_is_claimed_of_an_empty_tree() {
    let tree = Tree::of(&[]);
    let mut watch = start(&tree);
    watch.finish();
    assert_eq!(watch.so_far(Some(3)), Environment::default());
}

#[test]
fn counters_give_their_rise_for_each_cpu() {
    const CLOCK: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    let tree = Tree::of(&[include_str!("audit/tree/tuned.txt")]);
    tree.set("/proc/stat: cpu2 0 0 0 0 0 0 0 10|cpu3 0 0 0 0 0 0 0 10");
    tree.set_smis(3, 40);
    let mut watch = start(&tree);
    tree.set("/proc/stat: cpu2 0 0 0 0 0 0 0 15|cpu3 0 0 0 0 0 0 0 11");
    tree.set(&format!("cpu/cpu3/thermal_throttle/core_throttle_count: 4\n{CLOCK}: hpet"));
    tree.set_smis(3, 43);
    watch.sample();
    assert_eq!(watch.so_far(Some(3)).smis, None, "reading it would interrupt the CPU");
    watch.finish();
    let seen = watch.so_far(Some(3));
    assert_eq!((seen.smis, seen.thermal_throttles), (Some(3), Some(4)));
    assert_eq!((seen.steal_ns, watch.so_far(None).steal_ns), (Some(10_000_000), Some(50_000_000)));
    assert_eq!(seen.clock_source_changed_to.as_deref(), Some("hpet"));
}

#[test]
fn sensors_on_measured_cores_are_read_only_at_the_ends() {
    let tree = Tree::of(&["
        cpu/cpu2/topology/core_id: 1
        cpu/cpu3/topology/core_id: 1
        /sys/class/hwmon/hwmon0/name: coretemp
        /sys/class/hwmon/hwmon0/temp2_label: Core 0
        /sys/class/hwmon/hwmon0/temp2_input: 40000
        /sys/class/hwmon/hwmon0/temp3_label: Core 1
        /sys/class/hwmon/hwmon0/temp3_input: 45500
        /sys/class/hwmon/hwmon1/name: dell_smm
        /sys/class/hwmon/hwmon1/temp1_input: 99000
        /sys/class/thermal/thermal_zone0/type: cpu-thermal
        /sys/class/thermal/thermal_zone0/temp: 30000
    "]);
    let mut watch = start(&tree);
    tree.set("/sys/class/hwmon/hwmon0/temp3_input: 80000");
    for (sensor, celsius) in [("hwmon/hwmon0/temp2_input", 50), ("thermal/thermal_zone0/temp", 60)]
    {
        tree.set(&format!("/sys/class/{sensor}: {celsius}000"));
        watch.sample();
        assert_eq!(watch.so_far(None).temperature_max_c, Some(celsius.into()));
    }
    watch.finish();
    let seen = watch.so_far(None);
    assert_eq!((seen.temperature_start_c, seen.temperature_max_c), (Some(45.5), Some(80.0)));
}

#[test]
fn each_report_of_a_fault_counts_once() {
    let reports = [
        "BUG: kernel NULL pointer dereference, address: 0|#PF: supervisor read|Oops: 0000 [#1] SMP",
        "kernel BUG at mm/slub.c:379!|Oops: invalid opcode: 0000 [#1]",
        "Unable to handle kernel paging request at 10|Internal error: Oops: 96000004 [#1]",
        "------------[ cut here ]------------|WARNING: CPU: 1 PID: 7 at kernel/x.c:1 f+0x1/0x2",
        "WARNING: kernel/x.c:1 at f+0x1/0x2, CPU#1: sh/7",
        "WARNING: possible circular locking dependency detected",
        "watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [spin:7]",
        "NMI watchdog: Watchdog detected hard LOCKUP on cpu 1",
        "rcu: INFO: rcu_preempt self-detected stall on CPU|rcu: 1-....: (5249 ticks this GP)",
        "INFO: task sync:7 blocked for more than 120 seconds.",
        "mce: [Hardware Error]: Machine check events logged|mce: [Hardware Error]: CPU 0: Bank 4",
        "NETDEV WATCHDOG: eth0 (igb): transmit queue 0 timed out|WARNING: CPU: 0 PID: 0 at net/x.c",
    ];
    for report in reports {
        assert_eq!(faults_in(report), 1, "{report}");
    }
    assert_eq!(faults_in(&reports.join("|")), reports.len() as u64);
}

#[test]
fn a_crashed_program_and_plain_warnings_are_no_faults() {
    let lines = "Oops[7]: segfault at 0 ip 1 sp 2 error 4|traps: a[7] general protection fault ip:1|\
                 wifi: DEBUG: scan|hrtimer: interrupt took 9000 ns|WARNING: this option is deprecated";
    assert_eq!(faults_in(lines), 0);
    let seen = after_logging(b"6,2,1,-;news\n12,3,1,-;from user space\n DEVICE=c4:64\n");
    assert_eq!(seen.kernel_warnings, Some(1));
    assert_eq!(seen.kernel_messages[0].text, "from user space");
}

#[test]
fn a_flood_is_counted_in_full_and_cannot_hide_a_fault() {
    let seen = after_logging(("4,2,1,-;noise\n".repeat(5000) + "1,3,1,-;BUG: late\n").as_bytes());
    assert_eq!((seen.kernel_warnings, seen.kernel_faults), (Some(5001), Some(1)));
    assert_eq!(seen.kernel_messages.len(), 26);
    assert!(seen.kernel_messages[25].fault);
}

#[test]
fn without_the_log_a_new_taint_is_a_fault() {
    for (before, after, faults) in [(0, 4096, Some(0)), (0, 512, Some(1)), (512, 512, None)] {
        let tree = Tree::of(&[&format!("/proc/sys/kernel/tainted: {before}")]);
        let mut watch = start(&tree);
        tree.set(&format!("/proc/sys/kernel/tainted: {after}"));
        watch.sample();
        watch.finish();
        let seen = watch.so_far(None);
        assert_eq!((seen.kernel_faults, seen.kernel_warnings), (faults, None));
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(128))]

    #[test]
    fn any_record_is_kept_printable_and_dated_within_the_run(
        stamp in any::<u64>(),
        text in prop::collection::vec(any::<u8>(), 0..600),
    ) {
        let seen = after_logging(&[format!("3,1,{stamp},-;").as_bytes(), &text].concat());
        let message = &seen.kernel_messages[0];
        prop_assert!(!message.text.contains(char::is_control));
        prop_assert!((0..600_000_000_000).contains(&message.at_ns.unwrap()));
    }
}
