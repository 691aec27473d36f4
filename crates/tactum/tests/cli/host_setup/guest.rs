//! Under a PREEMPT_RT kernel that has taprio, etf and VLANs, with iproute2 and ethtool as witnesses.

use std::process::Command;

use serde_json::Value;
use tactum_testkit::{need_program, workspace};

use super::time::GRANDMASTER;
use super::{VETH, traffic};
use crate::support::{Finished, Place, TACTUM, list, run};

/// A kernel parameter of the guest, without which nothing here runs.
const MARK: &str = "tactum.guest=setup";

const SCENARIO: &str = "ApplicationBaseCycleTimeNS: 100ms
ApplicationTxBaseOffsetNS: 80ms
ApplicationRxBaseOffsetNS: 70ms
TsnHighEnabled: true
TsnHighXdpEnabled: false
TsnHighInterface: a
";
const RTC: &str = "RtcEnabled: true\nRtcXdpEnabled: false\nRtcInterface: a\n";
const GATES: &str = "gates:
  - { open: TsnHigh, for: 20ms }
  - { open: none, for: 20ms }
  - { open: Rtc, for: 20% }
  - { open: rest }
limit: { rate: 1M, burst: 4KiB }
napi: deferred
";

/// All that a plan may change on `a`, without what the kernel numbers or times as it likes.
const SHOW: &str = r#"sleep 0.2; { tc -j qdisc show dev a; tc -j filter show dev a ingress; } |
    sed -E 's/"(handle":"8...:"|(refcnt|installed|last_used|first_used|index)":[0-9]+)//g'
ip -d link show type vlan | sed -E 's/^[0-9]+| state [A-Z]+|NO-CARRIER,//g'; ethtool -l a; ethtool -k a
cd /sys/class/net/a; cat napi_defer_hard_irqs gro_flush_timeout"#;

#[test]
#[ignore = "boots a virtual machine"]
fn set_up_in_the_guest() {
    if std::fs::read_to_string("/proc/cmdline").unwrap().contains(MARK) {
        return checks(&Guest(Place::new()));
    }
    if !["qemu-system-x86_64", "tc", "ethtool", "ptp4l"].into_iter().all(need_program) {
        return;
    }
    let card = "-netdev hubport,id=a,hubid=0 -device e1000e,netdev=a,romfile=";
    let mut guest = Command::new(workspace().join("tools/rt-guest"));
    guest.args(["-k", "linux-image-6.12-rt-amd64", "-t", "400", "-a", MARK, "-q", card]);
    guest.arg(std::env::current_exe().unwrap()).args(["--ignored", "set_up_in_the_guest"]);
    assert!(run(&mut guest).expect_status(0).stdout.contains("1 passed"));
}

pub struct Guest(pub Place);

impl Guest {
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env("tactum", TACTUM).current_dir(self.0.path(""));
        run(&mut shell).expect_status(0).stdout
    }

    fn setup(&self, arguments: &str) -> Finished {
        self.0.run(&format!("tsn setup {arguments}"))
    }

    #[track_caller]
    fn revert_to(&self, before: &str) {
        self.setup("--revert").expect_status(0);
        assert_eq!(self.sh(SHOW), before);
    }
}

fn checks(guest: &Guest) {
    guest.0.write("gated.yaml", format!("{SCENARIO}{RTC}"));
    guest.0.write("gates.yaml", GATES);
    guest.0.write("timed.yaml", format!("{SCENARIO}TsnHighTxTimeEnabled: true\nTsnHighVid: 7\n"));
    guest.0.write("lead.yaml", "launch_lead: 30ms\n");
    guest.sh(&format!(
        "{VETH}\nethtool -L a rx 1 tx 1; tc qdisc add dev a root handle 7: fq_codel target 7ms"
    ));
    // The kernel's own IPv6 reports would pass the gates and the limiter among our frames.
    guest.sh("for link in a b; do echo 1 >/proc/sys/net/ipv6/conf/$link/disable_ipv6; done");
    let before = guest.sh(SHOW);
    a_crash_a_reboot_and_a_refusal_lose_nothing(guest, &before);
    plans_act_on_frames_and_equal_their_commands(guest, &before);
    a_card_with_interrupts_is_set_up_and_restored(guest);
    super::tune::checks(guest);
    clocks_are_steered_on_apply(guest);
}

const GATED: &str = "gated.yaml --gates gates.yaml";
const TIMED: &str = "timed.yaml --gates lead.yaml";

fn a_crash_a_reboot_and_a_refusal_lose_nothing(guest: &Guest, before: &str) {
    // The kernel kills it in the middle of writing the record.
    let limited = ["prlimit", "--core=0", "--fsize=1500"];
    assert_eq!(
        run(&mut guest.0.under(&limited, &format!("tsn setup {GATED} --apply"))).status,
        None
    );
    let halfway = guest.sh(SHOW);
    assert!(halfway.contains("taprio") && !halfway.contains("police"), "{halfway}");

    guest.sh(r#"sed 's/"boot_id":"/&0/' /var/lib/tactum/changes.json >stale.json"#);
    let said = guest.setup("--revert --state stale.json").expect_status(0).stdout;
    assert!(said.contains("A reboot has undone"), "{said}");
    assert_eq!(guest.sh(SHOW), halfway);
    guest.revert_to(before);

    guest.0.write("offload.yaml", format!("{GATES}offload: true\n"));
    let refused = guest.setup("gated.yaml --gates offload.yaml --apply").expect_status(3);
    assert!(refused.stderr.contains("Gates: Device does not"), "{}", refused.stderr);
    let rest = guest.sh(SHOW);
    assert!(rest.contains("fq_codel") && rest.contains("police"), "{rest}");
    guest.revert_to(before);
}

fn plans_act_on_frames_and_equal_their_commands(guest: &Guest, before: &str) {
    assert_eq!(traffic::admitted(&[]), 50);
    let gated = guest.setup(&format!("{GATED} --apply --json")).expect_status(0).json();
    traffic::frames_wait_for_their_gates();
    let (flood, real_time) = (traffic::admitted(&[]), traffic::admitted(&[0x81, 0, 4 << 5, 0]));
    assert!((1..50).contains(&flood) && real_time == 50, "{flood} and {real_time}");
    let filters: Value =
        serde_json::from_str(&guest.sh("tc -s -j filter show dev a ingress")).unwrap();
    assert_eq!(
        list(&filters).last().unwrap()["options"]["actions"][0]["stats"]["drops"],
        50 - flood
    );
    let with_gates = guest.sh(SHOW);

    // A second plan takes back what only the first had, and keeps the first old values.
    let timed = guest.setup(&format!("{TIMED} --apply --json")).expect_status(0).json();
    traffic::frames_leave_at_their_launch_time();
    let with_launch_time = guest.sh(SHOW);
    assert!(!with_launch_time.contains("police") && !with_launch_time.contains("a.257"));
    guest.revert_to(before);

    let by_hand = |plan: &Value| {
        let commands = list(&plan["steps"]).iter().flat_map(|step| list(&step["commands"]));
        guest.sh(&commands.map(|command| command.as_str().unwrap()).collect::<Vec<_>>().join("\n"));
        guest.sh(SHOW)
    };
    assert_eq!(by_hand(&timed), with_launch_time);
    guest.setup(&format!("{GATED} --apply")).expect_status(0);
    guest.revert_to(&with_launch_time);
    guest.sh("ip link del a.7; tc qdisc del dev a root");
    assert_eq!(by_hand(&gated), with_gates);
    guest.setup(&format!("{TIMED} --apply")).expect_status(0);
    guest.revert_to(&with_gates);
    traffic::gates_still_move();

    guest.sh("tc qdisc del dev a ingress");
    guest.0.write("both.yaml", format!("{SCENARIO}{RTC}TsnHighTxTimeEnabled: true\n"));
    guest.setup("both.yaml --gates gates.yaml --apply").expect_status(0);
    traffic::gates_still_move();
    guest.setup("--revert").expect_status(0);
    traffic::gates_still_move();

    guest.sh("tc qdisc replace dev a root handle 1: mq; add='tc qdisc add dev a parent'
        $add 1:1 handle 2: cbs idleslope 2000 sendslope -998000 hicredit 3 locredit -1470
        $add 2:1 handle 3: bfifo limit 9000; $add 1:2 handle 4: pfifo_fast
        $add 1:3 handle 5: fq limit 77");
    let others = guest.sh(SHOW);
    guest.setup(&format!("{TIMED} --apply")).expect_status(0);
    guest.revert_to(&others);
    guest.sh("tc qdisc del dev a root");
}

fn a_card_with_interrupts_is_set_up_and_restored(guest: &Guest) {
    let show =
        "ethtool -g eth0; ethtool -k eth0 | grep rx-vlan-offload; cat /sys/class/net/eth0/threaded
        for id in $(pgrep '^irq/.*eth0'); do chrt -p $id | sed 's/.*: //'; done";
    guest.0.write("one.yaml", SCENARIO);
    let before = guest.sh(&format!("modprobe e1000e; ip link set eth0 up; {show}"));
    assert!(
        guest.setup("gated.yaml -i eth0").expect_status(3).stderr.contains("needs 3, and it has 1")
    );
    guest.setup("one.yaml -i eth0 --apply").expect_status(0);
    let after = guest.sh(&format!("{show}; chrt -p $(pgrep '^napi/eth0') | sed 's/.*: //'"));
    assert!(
        after.ends_with(&format!("offload: off\n1\n{}", "SCHED_FIFO\n85\n".repeat(4))),
        "{after}"
    );
    assert_eq!(after.matches("4096").count(), 4, "{after}");
    guest.setup("--revert -i eth0").expect_status(0);
    assert_eq!(guest.sh(show), before);
}

fn clocks_are_steered_on_apply(guest: &Guest) {
    let follow =
        "$tactum tsn time -i a --ptp run --apply --ptp-tolerance 1s --duration 200ms --json";
    let found = guest.sh(&format!("{GRANDMASTER} >log 2>&1 & trap \"kill $!\" EXIT; {follow}"));
    let found: Value = serde_json::from_str(&found).unwrap();
    assert_eq!(found["settings"]["ptp_port_state"], "SLAVE");

    // The emulated card's clock can be read, but stands still, and no timestamp ever comes.
    let card = tactum_sys::card_clock::CardClock::open(0).unwrap();
    assert!(card.system_offset().is_ok() && !card.is_cross_stamped());
    let faulty =
        guest.0.run("tsn time -i eth0 --ptp run --apply --ptp-timeout 3s").expect_status(3);
    assert!(faulty.stderr.contains("have not locked"), "{}", faulty.stderr);
}
