//! `tune` on a real kernel, with cat, chrt, taskset and ethtool as witnesses.

use tactum_testkit::eventually;

use super::guest::Guest;
use crate::support::{list, run};

const SHOW: &str = r#"cd /proc/sys/kernel
grep -s . sched_rt_runtime_us watchdog_cpumask timer_migration ../vm/stat_interval \
    /proc/irq/*/smp_affinity_list /proc/irq/default_smp_affinity /sys/class/net/eth0/threaded \
    /sys/devices/virtual/workqueue/cpumask /sys/kernel/debug/sched/fair_server/*/runtime \
    /sys/fs/cgroup/cgroup.subtree_control /sys/fs/cgroup/*/cpuset.cpus.partition || true
ethtool -c eth0 | grep rx-usecs:
for id in $(pgrep '^(irq/.*|napi/)eth0'); do
    echo $(cut -d/ -f1 /proc/$id/comm; chrt -p $id | sed 's/.*: //')
done | grep -v SCHED_OTHER
echo shell $(taskset -cp $$ | sed 's/.*: //')"#;

pub fn checks(guest: &Guest) {
    let before = guest.sh(&format!("modprobe e1000e; ip link set eth0 up; {SHOW}"));
    let revert = || {
        guest.0.run("tune --revert").expect_status(0);
        assert_eq!(guest.sh(SHOW), before);
    };
    a_crash_is_mended_by_a_second_apply(guest, &before);
    programs_run_on_the_partition(guest);
    revert();
    a_proof_leaves_only_what_it_proved(guest, &before);
    revert();
}

fn a_crash_is_mended_by_a_second_apply(guest: &Guest, before: &str) {
    // The kernel kills it in the middle of writing the record.
    let limited = ["prlimit", "--core=0", "--fsize=900"];
    assert_eq!(run(&mut guest.0.under(&limited, "tune --apply")).status, None);
    assert_ne!(guest.sh(SHOW), before);

    // A read-only file stands for a setting that the kernel refuses.
    let refusing = "file=/proc/sys/vm/stat_interval; mount --bind $file $file
        mount -o remount,bind,ro $file; $tactum tune -i eth0 --apply || echo status $?
        umount $file";
    let said = guest.sh(refusing);
    assert!(
        said.contains("REFUSED      Memory statistics") && said.ends_with("status 3\n"),
        "{said}"
    );
    let after = guest.sh(SHOW);
    for line in [
        "sched_rt_runtime_us:-1",
        "watchdog_cpumask:0",
        "timer_migration:0",
        "/proc/irq/1/smp_affinity_list:0",
        "/sys/devices/virtual/workqueue/cpumask:1",
        "/sys/fs/cgroup/tactum/cpuset.cpus.partition:isolated",
        "rx-usecs: 0",
        "irq SCHED_FIFO 85",
        "napi SCHED_FIFO 85",
        "shell 0",
    ] {
        assert!(after.lines().any(|shown| shown == line), "{line} is not in {after}");
    }
    assert_eq!(after.matches("smp_affinity_list:1\n").count(), 3, "{after}");
    assert!(!after.contains("cpu1/runtime:5"), "{after}");
    assert!(guest.sh("taskset -cp $(pgrep napi/eth0)").ends_with(": 1\n"));
}

fn programs_run_on_the_partition(guest: &Guest) {
    // From a cgroup of its own, as under systemd.
    let result = guest.sh("cd /sys/fs/cgroup; mkdir session; echo $$ >session/cgroup.procs
        $tactum latency --cpu all --cycle 20ms --cycles 3 --trace off --out /tmp/all --json
        echo $$ >cgroup.procs; rmdir session");
    let result: serde_json::Value = serde_json::from_str(&result).unwrap();
    for (cpu, run) in list(&result["runs"]).iter().enumerate() {
        assert!(run["cpu"] == cpu && run["realtime"] == true, "{}", run["limitations"]);
    }
    assert_eq!(list(&result["runs"]).len(), 2);
    // The sleeper is still inside when the partition is removed.
    let inside = "echo $$ >/sys/fs/cgroup/tactum/cgroup.procs; taskset -cp $$; sleep 60 >&- 2>&- &";
    assert!(guest.sh(inside).ends_with(": 1\n"));
}

fn a_proof_leaves_only_what_it_proved(guest: &Guest, before: &str) {
    let proof = "tune --prove --only watchdogs --load idle --trace off --cycle 5ms --duration 25ms";
    assert!(guest.0.run(proof).expect_status(0).stdout.contains("Add --apply"));
    let result = guest.0.result(&format!("{proof} --rounds 6 --apply"));
    let group = &result["tuning"]["groups"][0];
    assert_eq!(list(&group["evidence"][0]["with_ns"]).len(), 6);
    assert_eq!(guest.sh(SHOW) != before, group["outcome"] == "kept", "{group}");
    guest.0.run("tune --revert").expect_status(0);

    let mut running = guest.0.start(
        "tune --prove --apply --only isolation --load idle --cycle 20ms --duration 200ms \
         --rounds 100 --trace off --out cut",
    );
    eventually("the group is on trial", || !tactum_sys::partition::cpus().is_empty());
    running.signal("INT");
    running.finish().expect_status(0);
    assert_eq!(guest.sh(SHOW), before);
    assert_eq!(guest.0.stored("cut")["tuning"]["groups"][0]["outcome"], "unfinished");
}
