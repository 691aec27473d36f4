//! The audit, the facts and tuning, on made-up machines.

mod tree;
mod tune;

use std::io::Write;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use tactum_core::Nanos;
use tactum_host::audit::{self, Target};
use tactum_host::facts;
use tactum_host::machine::Machine;
use tactum_results::Standing::{Bad, Good, Unknown, Warn};
use tactum_results::{Finding, Host};
use tree::Tree;

const TUNED: &str = include_str!("tree/tuned.txt");
/// What differs from the tuned machine.
const DESKTOP: &str = include_str!("tree/desktop.txt");
const NEED_A_LIVE_MACHINE: [&str; 2] = ["nic-coalescing", "nic-eee"];

fn add_thread(tree: &Tree, id: u32, name: &str, kernel: bool, priority: u8, cpus: &str) {
    let (flags, policy) = (if kernel { 0x0020_0040 } else { 0x0040_0000 }, priority.min(1));
    let stat =
        format!("{id} ({name}) S 2 0 0 0 -1 {flags} {}0 {priority} {policy} 0", "0 ".repeat(29));
    tree.write(&format!("/proc/{id}/task/{id}/stat"), stat);
    tree.write(&format!("/proc/{id}/task/{id}/status"), format!("Cpus_allowed_list:\t{cpus}\n"));
}

fn tuned() -> Tree {
    let tree = Tree::of(&[TUNED]);
    add_thread(&tree, 30, "migration/3", true, 99, "3");
    add_thread(&tree, 31, "irq/41-nvme0q4", true, 50, "3");
    add_thread(&tree, 500, "elsewhere", false, 90, "0-2");
    tree.set_smis(3, 0);
    tree
}

fn desktop() -> Tree {
    let tree = tuned();
    tree.set(DESKTOP);
    add_thread(&tree, 600, "irqbalance", false, 0, "0-3");
    add_thread(&tree, 700, "a) (b \x1b[2J", false, 88, "0-3");
    tree
}

fn target(cpus: &str) -> Target {
    Target { cpus: cpus.parse().unwrap(), priority: 80, budget: None }
}

fn findings(tree: &Tree) -> Vec<Finding> {
    audit::run(&tree.machine(), &target("3"))
}

fn finding_for(tree: &Tree, target: &Target, id: &str) -> Finding {
    audit::run(&tree.machine(), target).into_iter().find(|finding| finding.id == id).unwrap()
}

fn finding(tree: &Tree, id: &str) -> Finding {
    finding_for(tree, &target("3"), id)
}

#[test]
fn a_tuned_machine_passes_every_check() {
    for finding in findings(&tuned()) {
        let live = NEED_A_LIVE_MACHINE.contains(&finding.id.as_str());
        assert_eq!(finding.status, if live { Unknown } else { Good }, "{finding:?}");
        assert!(!finding.read.is_empty(), "{finding:?}");
    }
}

#[test]
fn an_untuned_desktop_fails_every_check() {
    for finding in findings(&desktop()) {
        let hidden = finding.id == "smi" || NEED_A_LIVE_MACHINE.contains(&finding.id.as_str());
        assert_eq!(matches!(finding.status, Warn | Bad), !hidden, "{finding:?}");
        assert!(!finding.found.contains('\x1b'));
    }
}

#[test]
fn an_empty_tree_is_unknown_throughout_and_says_why() {
    let tree = Tree::of(&[]);
    for finding in findings(&tree) {
        assert_eq!(finding.status, Unknown, "{finding:?}");
        assert!(!finding.read.is_empty() && !finding.fix.is_empty(), "{finding:?}");
    }
    assert_eq!(facts::gather(&tree.machine()), Host::default());
    assert_eq!(facts::name(&tree.machine()), "unknown");
}

#[test]
fn fixes_carry_the_machines_own_numbers() {
    let tree = desktop();
    for (id, words) in [
        ("cpu-governor", "`echo performance > /sys/devices/system/cpu/cpu3/cpufreq/scaling_gov"),
        ("cpu-isolation", "`isolcpus=managed_irq,domain,3`"),
        ("smt", "isolate CPU 1 "),
        ("irq-affinity", "for i in 40; do echo 0-2 > /proc/irq/$i/smp_affinity_list"),
        ("workqueue-affinity", "`echo 7 > "),
        ("competing-threads", "`taskset -pc 0-2 700`"),
        ("wifi-driver", "`modprobe.blacklist=iwlwifi`"),
    ] {
        let fix = finding(&tree, id).fix;
        assert!(fix.contains(words), "{fix}");
    }
    let fix = finding_for(&tree, &target("0-3"), "cpu-isolation").fix;
    assert!(fix.starts_with("leave CPU 0 to the system") && fix.contains("domain,1-3`"), "{fix}");
}

#[test]
fn one_change_to_the_desktop_changes_the_finding() {
    let root = "/proc/self/status: CapEff: 1ffffffffff";
    let in_namespace = format!("{root}\n/proc/self/uid_map: 0 1000 1");
    let version_1 = |budget| {
        format!(
            "/proc/self/cgroup: 3:cpuset:/|2:cpu,cpuacct:/docker/1|0::/
             /sys/fs/cgroup/cpu/docker/1/cpu.rt_runtime_us: {budget}"
        )
    };
    for (id, change, status) in [
        ("preempt-rt", "", Bad),
        ("preempt-rt", "/proc/cmdline: preempt=full", Warn),
        ("preempt-rt", "/proc/cmdline: ro=1 -- preempt=full", Bad),
        ("preempt-rt", "/sys/kernel/debug/sched/preempt: none voluntary (full)", Warn),
        ("preempt-rt", "/sys/kernel/realtime: 1", Good),
        ("rt-priority", "", Bad),
        ("rt-priority", root, Good),
        ("rt-priority", &in_namespace, Bad),
        ("rt-priority", "/proc/self/limits: Max realtime priority 80 80", Good),
        ("rt-priority", "/proc/self/limits: Max realtime priority 79 99", Warn),
        ("swap", root, Good),
        ("cgroup-rt-budget", "/proc/self/cgroup: 0::/", Good),
        ("cgroup-rt-budget", "/proc/cmdline: rt_group_sched=0", Good),
        ("cgroup-rt-budget", &version_1(0), Bad),
        ("cgroup-rt-budget", &version_1(950_000), Good),
        ("idle-states", "cpu/cpu3/power/pm_qos_resume_latency_us: 10", Good),
        ("idle-states", "cpu/cpu3/power/pm_qos_resume_latency_us: n/a", Good),
        ("smt", "cpu/isolated: 1,3", Good),
        ("cpu-isolation", "/sys/fs/cgroup/cpuset.cpus.isolated: 2-3", Good),
        (
            "cpu-isolation",
            "/sys/fs/cgroup/rt/cpuset.cpus.partition: isolated
             /sys/fs/cgroup/rt/cpuset.cpus.effective: 3",
            Good,
        ),
        ("rcu-offload", "/proc/cmdline: rcu_nocbs=1-N", Good),
        ("irqbalance", "/etc/default/irqbalance: IRQBALANCE_BANNED_CPULIST=\"2-3\"", Good),
        ("irqbalance", "/etc/sysconfig/irqbalance: IRQBALANCE_BANNED_CPUS=00000008", Good),
        ("irqbalance", "/etc/default/irqbalance: #IRQBALANCE_BANNED_CPULIST=3", Warn),
        ("irqbalance", "cpu/isolated: 3", Good),
        ("rt-throttling", "/proc/sys/kernel/sched_rt_runtime_us: 1000000", Good),
        ("rt-throttling", "/boot/config-6.14.0-generic: CONFIG_PROC_FS=y", Good),
        ("irq-affinity", "/proc/interrupts: CPU3|40: 1  MSI  virtio1-req.3", Good),
        ("irq-affinity", "/proc/interrupts: CPU3|40: 1  MSI  virtio1-requests", Warn),
        ("competing-threads", "/proc/700/task/700/status: Cpus_allowed_list: 3", Bad),
        ("serial-console", "/proc/consoles: ttyS0  -W- (EC Np a)  4:64", Good),
    ] {
        let tree = desktop();
        tree.set(change);
        assert_eq!(finding(&tree, id).status, status, "{id} after {change}");
    }
}

#[test]
fn the_budget_and_the_priority_set_the_bar() {
    let relaxed = Target { budget: Some(Nanos::from_millis(2)), ..target("3") };
    assert_eq!(finding_for(&desktop(), &relaxed, "idle-states").status, Good);
    let low = finding_for(&tuned(), &Target { priority: 50, ..target("3") }, "competing-threads");
    assert_eq!((low.status, low.found.as_str()), (Warn, "irq/41-nvme0q4 (FIFO 50)"));
}

#[test]
fn the_compressed_configuration_is_read_unless_it_is_cut_short() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(b"CONFIG_KASAN=y\nCONFIG_PROC_FS=y\n").unwrap();
    let packed = packer.finish().unwrap();
    let tree = Tree::of(&[]);
    tree.write("/proc/config.gz", &packed);
    assert_eq!(finding(&tree, "kernel-debug").found, "built with KASAN");
    assert_eq!(finding(&tree, "ksm").found, "not in this kernel");
    tree.write("/proc/config.gz", &packed[..20]);
    assert_eq!(finding(&tree, "kernel-debug").status, Unknown);
}

#[test]
fn facts_of_a_pc() {
    let tree = tuned();
    let host = facts::gather(&tree.machine());
    assert!(host.facts().iter().all(|(_, value)| value.is_some()), "{host:?}");
    assert_eq!(facts::name(&tree.machine()), "cell-7");
    assert_eq!(host.machine.unwrap(), "Example IPC-1");
    assert_eq!(host.firmware.unwrap(), "1.07 03/04/2024");
    assert_eq!(host.microcode.unwrap(), "0x17");
    assert_eq!(host.os.unwrap(), "Debian GNU/Linux 13 (trixie)");
    assert_eq!(host.memory_bytes, Some(8_192_000_000));
    assert_eq!((host.preempt_rt, host.cpus), (Some(true), Some(4)));
}

#[test]
fn a_raspberry_pi() {
    let tree = Tree::of(&["
        /proc/sys/kernel/osrelease: 6.6.51+rpt-rpi-v8
        /proc/sys/kernel/version: #1 SMP PREEMPT Debian 1:6.6.51-1+rpt3
        /proc/cpuinfo: processor : 0|CPU implementer : 0x41|CPU part : 0xd08||Revision : c03114
        /sys/devices/system/clocksource/clocksource0/current_clocksource: arch_sys_counter
        cpu/cpuidle/current_driver: none
        /proc/interrupts: CPU0 CPU1 CPU2 CPU3| 11:  9  9  9  9  GICv2  30 Level  arch_timer| 27:  9  0  0  0  GICv2 189 Level  eth0
        /proc/irq/11/smp_affinity_list: 0-3
        /proc/irq/27/effective_affinity_list: 0
    "]);
    tree.write("/sys/firmware/devicetree/base/model", "Raspberry Pi 4 Model B Rev 1.4\0");
    let host = facts::gather(&tree.machine());
    assert_eq!(host.machine.unwrap(), "Raspberry Pi 4 Model B Rev 1.4");
    assert_eq!(host.cpu_model.unwrap(), "Arm Cortex-A72");
    for id in ["clock-source", "idle-states", "hypervisor", "irq-affinity", "irq-activity"] {
        assert_eq!(finding(&tree, id).status, Good, "{id}");
    }
    assert_eq!(finding(&tree, "fair-server").status, Good);
    assert_eq!(finding(&tree, "preempt-rt").status, Warn);
    assert_eq!(finding(&tree, "smi").status, Unknown);
}

#[test]
fn a_large_machine_gets_short_findings_that_show_the_culprit() {
    let tree = Tree::of(&["cpu/online: 0-255"]);
    let mut interrupts: String = (0..256).map(|cpu| format!(" CPU{cpu}")).collect();
    for irq in 0..1000 {
        interrupts += &format!("\n{irq}: {}  PCI-MSI  queue-{irq}", " 5".repeat(256));
        tree.set(&format!("/proc/irq/{irq}/effective_affinity_list: {}", irq % 256));
    }
    tree.write("/proc/interrupts", interrupts);
    for cpu in 0..256 {
        let governor = if cpu == 250 { "ondemand" } else { "performance" };
        tree.set(&format!("cpu/cpu{cpu}/cpufreq/scaling_governor: {governor}"));
    }
    let findings = audit::run(&tree.machine(), &target("40-255"));
    assert!(findings.iter().all(|f| f.read.len() <= 17 && f.fix.len() < 400), "{findings:#?}");
    let by_id = |id| findings.iter().find(|finding| finding.id == id).unwrap();
    assert!(by_id("cpu-governor").read.values().any(|value| value == "ondemand"));
    assert!(by_id("workqueue-affinity").fix.contains("echo ff,ffffffff >"));
    assert_eq!(by_id("irq-affinity").status, Warn);
}

#[test]
fn links_stay_inside_a_copy() {
    let tree = Tree::of(&["/usr/lib/release: NAME=Inside", "/etc/issue:", "/proc/stat:"]);
    symlink("/usr/lib/release", tree.path("/etc/os-release")).unwrap();
    symlink("/proc/meminfo", tree.path("/proc/meminfo")).unwrap();
    symlink("../../../../../../../proc/sys", tree.path("/proc/sys")).unwrap();
    assert_eq!(
        facts::gather(&tree.machine()),
        Host { os: Some("Inside".into()), ..Host::default() }
    );
}

#[test]
fn the_live_machine_answers_every_documented_check() {
    let manual =
        std::fs::read_to_string(tactum_testkit::workspace().join("docs/audit.md")).unwrap();
    let documented = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let documented: Vec<_> =
        documented.map(|(id, _)| id).filter(|id| !id.starts_with('-')).collect();
    let findings = audit::run(&Machine::live(), &target("0"));
    assert_eq!(findings.iter().map(|finding| &finding.id).collect::<Vec<_>>(), documented);
    assert_ne!(findings[0].status, Unknown);
    let uname = std::process::Command::new("uname").arg("-r").output().unwrap().stdout;
    assert_eq!(facts::gather(&Machine::live()).kernel.unwrap().as_bytes(), uname.trim_ascii());
}

fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    TUNED.lines().chain(DESKTOP.lines()).filter_map(|line| line.split_once(':'))
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(32))]

    #[test]
    fn garbage_is_unknown(garbage in prop::collection::vec(any::<u8>(), 40..400)) {
        let tree = Tree::of(&[]);
        files().for_each(|(path, _)| tree.write(path, &garbage));
        for finding in findings(&tree) {
            prop_assert_eq!(finding.status, Unknown, "{:?}", finding);
        }
        let host = facts::gather(&tree.machine());
        prop_assert!(!host.facts().into_iter().filter_map(|f| f.1).any(|v| v.contains(char::is_control)));
    }

    #[test]
    fn extreme_numbers_leave_every_finding_printable(
        number in prop::sample::select(vec!["-1", "-2147483648", "4294967295", "8191",
            "9223372036854775807", "-9223372036854775808", "18446744073709551615", "", "é"]),
        digit in "[0-9]",
    ) {
        let tree = desktop();
        for (path, content) in files() {
            let swap = |word| if str::contains(word, &digit) { number } else { word };
            tree.set(&format!("{path}:{}", content.split(' ').map(swap).collect::<Vec<_>>().join(" ")));
        }
        for finding in findings(&tree) {
            prop_assert!(!finding.found.is_empty() && !finding.found.contains(char::is_control));
        }
    }
}
