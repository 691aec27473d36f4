//! Checks fail by a known cause, and not without one.

use serde_json::Value;
use tactum_testkit::{need, need_program, need_root};

use super::{RTC, count, judged, on_veth};
use crate::support::{Place, list, number, run};

#[track_caller]
pub fn check<'a>(run: &'a Value, name: &str) -> &'a Value {
    let found = list(&run["checks"]).iter().find(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no check of {name} in {}", run["checks"]))
}

/// Without privileges, so that the machine's own trace is out of reach.
#[test]
fn the_first_outlier_ends_the_run_and_fails_it() {
    let place = Place::of_ordinary_user();
    let both = format!("{RTC}ApplicationBaseCycleTimeNS: 20ms\n");
    let offsets =
        |rx, tx| format!("ApplicationRxBaseOffsetNS: {rx}ms\nApplicationTxBaseOffsetNS: {tx}ms\n");
    // The round trip is 50 ms.
    place.write("reference.yaml", format!("{both}{}DebugStopTraceOnOutlier: true", offsets(6, 16)));
    place.write("mirror.yaml", format!("{both}{}", offsets(14, 12)));
    let Some(result) = judged(&place, "tsn pair reference.yaml mirror.yaml --cycles 1000") else {
        return;
    };
    let reference = &result["runs"][0];
    assert!(number(&reference["cycles"]) < 500);
    assert_eq!(check(reference, "outliers")["passed"], false);
    let said = reference["limitations"].to_string();
    assert!(said.contains("Outlier hit: ") && said.contains("cannot be stopped"), "{said}");
}

/// In a user namespace, from which the machine's own trace is out of reach.
#[test]
fn a_mirror_without_synchronised_clocks_says_that_it_sees_no_outliers() {
    if !(need_program("unshare") && need_program("ip")) {
        return;
    }
    let place = Place::of_ordinary_user();
    place.write("rtc.yaml", format!("{RTC}DebugStopTraceOnOutlier: true"));
    let script = r#"ip link add end_a type veth peer name end_b && ip link set end_b up &&
        "$0" tsn mirror -c rtc.yaml -i end_b --port packet --cycles 5 --wait sleep --out out"#;
    let said = run(&mut place.under(&["unshare", "-rn", "sh", "-c", script], ""));
    if need(place.path("out").exists(), &format!("user namespaces: {}", said.stderr)) {
        assert!(place.read("out/result.json").contains("no outlier will stop the trace"));
    }
}

/// Whenever in the cycle the run starts, the first frame finds the mirror ready.
#[test]
fn a_pair_s_first_frame_misses_no_slot() {
    let place = Place::new();
    let end = |rx, tx| {
        format!(
            "{RTC}ApplicationBaseCycleTimeNS: 600ms\nApplicationRxBaseOffsetNS: {rx}ms\n\
             ApplicationTxBaseOffsetNS: {tx}ms"
        )
    };
    place.write("reference.yaml", end(250, 400));
    place.write("mirror.yaml", end(0, 10));
    let Some(result) = judged(&place, "tsn pair reference.yaml mirror.yaml --cycles 3") else {
        return;
    };
    let reference = &result["runs"][0];
    assert_eq!((number(&reference["cycles"]), count(reference, "sent")), (3, 6));
    // 450 ms are expected, and a missed slot adds a cycle.
    assert!(number(&reference["series"]["Rtc.rtt"]["max_ns"]) < 1_000_000_000);
}

/// Two mirrors share the far end, and that of the lower class sends first.
#[test]
fn a_lower_class_that_comes_back_first_fails_the_run() {
    if !(need_root() && need_program("ip") && need_program("unshare")) {
        return;
    }
    let place = Place::new();
    let class = |name| format!("{name}Enabled: true\n{name}XdpEnabled: false\n");
    let schedule = |tx| {
        format!(
            "ApplicationBaseCycleTimeNS: 20ms\nApplicationRxBaseOffsetNS: 6ms\n\
             ApplicationTxBaseOffsetNS: {tx}ms\nStatsCollectionIntervalNS: 50ms\n"
        )
    };
    place.write("both.yaml", [schedule(16), class("TsnHigh"), class("Rtc")].concat());
    place.write("high.yaml", [schedule(16), class("TsnHigh"), "LogFile: high.log".into()].concat());
    place.write("low.yaml", [schedule(8), class("Rtc"), "LogFile: low.log".into()].concat());
    let said = on_veth(
        &place,
        r#"flags="--wait sleep --trace off --cpu 0"
        "$0" tsn mirror -c high.yaml -i end_b $flags --out high >/dev/null & high=$!
        "$0" tsn mirror -c low.yaml -i end_b $flags --out low >/dev/null & low=$!
        until_logged high.log Sent 1; until_logged low.log Sent 1
        "$0" tsn reference -c both.yaml -i end_a $flags --cycles 20 --out out; echo "status $?"
        kill $high $low; wait"#,
    );
    assert!(said.contains("status 1"), "{said}");
    let reference = &place.stored("out")["runs"][0];
    assert_eq!(check(reference, "priority inversions")["passed"], false);
    assert_eq!(count(reference, "lost"), 0);
}

#[test]
fn an_order_that_cannot_be_told_is_named_and_not_passed() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    place.write("mixed.yaml", format!("{RTC}TsnHighEnabled: true\nTsnHighXdpEnabled: false"));
    let Some(result) = judged(&place, "tsn pair mixed.yaml --cycles 100") else { return };
    let reference = &result["runs"][0];
    assert!(!reference["checks"].to_string().contains("priority"));
    assert!(reference["limitations"].to_string().contains("priority order is not checked"));
}
