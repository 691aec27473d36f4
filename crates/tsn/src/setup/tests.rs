use proptest::prelude::*;
use tactum_config::Source;
use tactum_host::changes::Change;
use tactum_net::setup::{Card, Egress, NicSetting, Steering};

use super::*;
use crate::check::LinkSpeed;
use crate::scenario::ScenarioFile;

/// 64 frames of 128 bytes take 77.8 µs at 1 Gbit/s.
const SCENARIO: &str = "ApplicationRxBaseOffsetNS: 600us
TsnHighEnabled: true
TsnHighNumFramesPerCycle: 64
RtcEnabled: true
RtcNumFramesPerCycle: 64
RtcRxQueue: 1
";

fn derive(file: &ScenarioFile, gates: &str, card: Card) -> Result<Plan, String> {
    let gates = GateFile::parse(&Source::new("gates.yaml", gates)).map_err(|e| e.to_string())?;
    let target = Target { interface: "eth7".into(), card, speed: LinkSpeed::GIGABIT };
    Plan::derive(file, &gates, &target).map_err(|error| match error {
        PlanError::Files(found) => found.to_string(),
        PlanError::Card { cause, .. } => format!("card: {cause}"),
    })
}

fn scenario(more: &str) -> ScenarioFile {
    ScenarioFile::parse(Source::new("scenario.yaml", &format!("{SCENARIO}{more}"))).unwrap()
}

fn commands(plan: &Plan) -> String {
    let changes = plan.steps.iter().flat_map(|step| &step.changes);
    changes.flat_map(Change::commands).collect::<Vec<_>>().join("\n")
}

#[test]
fn rtc_testbenchs_profinet_scenario_gets_the_map_and_steering_of_its_scripts() {
    let Some(samples) = tactum_testkit::samples("rtc-testbench") else { return };
    let file = ScenarioFile::read(&samples.join("scenarios/profinet/reference.yaml")).unwrap();
    let gates = "gates: [{open: TsnHigh, for: 50us}, {open: TsnLow, for: 50us}, {open: Rtc, for: 100us}, {open: rest}]";
    let commands = commands(&derive(&file, gates, Card::i226()).unwrap());
    let taprio = "taprio num_tc 4 map 3 3 3 3 3 2 1 0 3 3 3 3 3 3 3 3 queues 1@0 1@1 1@2 1@3 base-time 1000000 \
                  sched-entry S 01 50000 sched-entry S 02 50000 sched-entry S 04 100000 sched-entry S 08 800000 flags 0x2";
    assert!(commands.contains(taprio), "{commands}");
    let queues: String = commands.split(" action ").skip(1).map(|rest| &rest[..1]).collect();
    assert_eq!(queues, "3333210333", "PCP 0 to 7, PTP and LLDP");
}

#[test]
fn each_card_gets_what_it_can_do() {
    let stmmac = Card { steering: Steering::Flower, napi_per_queue: true, ..Card::i226() };
    for (more, gates, card, wanted) in [
        ("", "", Card::i226(), "mqprio num_tc 3 map 2 2 2 2 2 1 2 0 2"),
        ("", "", Card::i226(), "name eth7.257 type vlan id 257 egress-qos-map 7:6\n"),
        ("", "", Card::i226(), "echo 1 >/sys/class/net/eth7/threaded\npgrep '^napi/eth7-'"),
        ("", "", stmmac.clone(), "flower vlan_prio 4 hw_tc 1"),
        ("", "preempt: rest", Card::i226(), "fp E E P hw 1"),
        (
            "",
            "limit: {rate: 8M, only: Rtc}",
            Card::i226(),
            "vlan_prio 4 action police rate 8000000bit",
        ),
        (
            "RtcXdpBusyPollMode: true",
            "",
            Card::i226(),
            "echo 2000000 >/sys/class/net/eth7/gro_flush_timeout",
        ),
        ("RtcXdpBusyPollMode: true", "", stmmac, "napi-set for queue 1"),
        (
            "TsnHighTxTimeEnabled: true",
            "",
            Card::i226(),
            "100:1 etf clockid CLOCK_TAI delta 500000 offload",
        ),
        (
            "ApplicationBaseStartTimeNS: 7300us",
            "{gates: {open: all}, offset: 20us}",
            Card::i226(),
            "base-time 1320000",
        ),
    ] {
        let commands = commands(&derive(&scenario(more), gates, card).unwrap());
        assert!(commands.contains(wanted), "{wanted}\n{commands}");
    }
}

#[test]
fn what_cannot_work_is_named() {
    let both = "gates:\n- {open: [TsnHigh, Rtc], for: 150us}\n- {open: rest}";
    for (more, gates, wanted) in [
        (
            "",
            "gates:\n- {open: Rtc, for: 77us}\n- {open: [TsnHigh, rest]}",
            "gates.yaml:2:20: error: the frames of Rtc cannot fit",
        ),
        ("", both, "the frames of TsnHigh, Rtc cannot fit their gate: they take 156 µs"),
        ("", "gates: {open: all, for: 999us}", "the gates take 999 µs, and the cycle is 1000 µs"),
        ("", "gates: [{open: all, for: 100%}, {open: all}]", "no time is left"),
        ("", "gates: [{open: all}, {open: all}]", "two gates lack `for`"),
        ("", "gates: [{open: all}, {open: none, for: 100ns}]", "shorter than any frame"),
        ("", "gates: {open: [TsnHigh, Rtc]}", "no gate opens for rest"),
        ("", "gates: {open: [TsnHihg]}", "did you mean `TsnHigh`?"),
        ("", "gate: []", "did you mean `gates`?"),
        ("", "gates: {open: all, for: 1000}", "unit"),
        ("", "limit: {rate: fast}", "a rate from 1M to 30G"),
        (
            "RtaEnabled: true",
            "gates: [{open: Rta, for: 1us}, {open: [TsnHigh, Rtc]}]",
            "but a frame takes 1.79 µs",
        ),
        ("TsnLowEnabled: true\nTsnLowTxTimeEnabled: true", "", "drops all other frames"),
        ("LldpEnabled: true\nDcpEnabled: true\nDcpTxQueue: 2", "", "the same socket priority"),
        (
            "DcpEnabled: true\nDcpRxQueue: 7",
            "",
            "card: eth7 (igc) has too few queues: the scenario needs 8",
        ),
        ("DcpEnabled: true\nDcpRxQueue: 16", "", "scenario.yaml:8:13: error"),
    ] {
        let error = derive(&scenario(more), gates, Card::i226()).unwrap_err();
        assert!(error.contains(wanted), "{wanted}\n{error}");
    }
}

#[test]
fn a_gate_that_opens_after_the_other_end_has_looked_is_a_warning() {
    let remarks = |first: &str| {
        let gates = format!(
            "gates: [{{open: [rest, TsnHigh], for: {first}}}, {{open: Rtc, for: 78us}}, {{open: rest}}]"
        );
        derive(&scenario(""), &gates, Card::i226()).unwrap().remarks.to_string()
    };
    assert_eq!(remarks("522us"), "");
    assert!(remarks("523us").contains("Rtc leaves 801 µs after it is sent"));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(300))]

    #[test]
    fn accepted_gates_fill_the_cycle_and_open_every_queue(
        gates in prop::collection::vec(("all|all|rest|Rtc|TsnHigh|none|\\PC{0,3}", "[0-9]{1,3}(us|us|%|ns|d|)"), 0..4),
        noise in "|||offset: -?[0-9]{1,10}(s|us)|\\PC{0,12}",
    ) {
        let gates: String = gates.iter().map(|(open, time)| format!("- {{open: {open}, for: {time}}}\n")).collect();
        let text = format!("gates:\n{gates}- open: [Rtc, rest]\n{noise}");
        match derive(&scenario(""), &text, Card::i226()) {
            Err(error) => prop_assert!(error.starts_with("gates.yaml") && error.contains("\nfix: "), "{error}"),
            Ok(plan) => {
                let gates = plan.nic_settings().find_map(|setting| match setting {
                    NicSetting::Egress(Egress::Planned(shaping)) => Some(&shaping.schedule.as_ref()?.gates),
                    _ => None,
                });
                let whole = gates.unwrap().iter().fold((0, 0), |(open, time), gate| (open | gate.open, time + gate.duration_ns));
                prop_assert_eq!(whole, (0b111, 1_000_000));
            }
        }
    }
}
