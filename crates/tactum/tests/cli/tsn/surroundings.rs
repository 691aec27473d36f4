//! Scenarios that ask for what this machine lacks.

use std::process::Command;

use tactum_testkit::{need_program, need_root};

use super::{RTC, assert_all_came_back, judged, on_veth};
use crate::support::{Place, run};

const AUXILIARY: &str = "ApplicationClockId: CLOCK_AUX7\nRtcXdpEnabled: false\n";

#[test]
fn pair_replaces_an_auxiliary_clock() {
    let place = Place::new();
    place.write("aux.yaml", format!("{RTC}{AUXILIARY}"));
    let Some(result) = judged(&place, "tsn pair aux.yaml aux.yaml --cycles 100") else { return };
    assert_all_came_back(&result["runs"][0]);
    assert_eq!(result["runs"][0]["settings"]["clock"], "tai");
}

/// The imitation is far from every other clock, and gains 400 ppm. It lacks clock 6.
#[test]
fn both_ends_keep_their_cycle_on_an_auxiliary_clock_that_exists() {
    if !(need_root() && ["ip", "unshare", "cc"].into_iter().all(need_program)) {
        return;
    }
    let place = Place::new();
    let source = r#"
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t id, struct timespec *time) {
            if (id != 23) return id == 22 ? -1 : syscall(SYS_clock_gettime, id, time);
            syscall(SYS_clock_gettime, CLOCK_MONOTONIC, time);
            long long ns = time->tv_sec * 1000000000LL + time->tv_nsec;
            ns += ns / 2500;
            *time = (struct timespec){ 4000000000 + ns / 1000000000, ns % 1000000000 };
            return 0;
        }"#;
    place.write("aux.c", source);
    let mut compiler = Command::new("cc");
    run(compiler.args(["-shared", "-fPIC", "-o", "aux.so", "aux.c"]).current_dir(place.path("")))
        .expect_status(0);
    let scenario = format!("{RTC}{AUXILIARY}StatsCollectionIntervalNS: 50ms\n");
    place.write("a.yaml", &scenario);
    place.write("b.yaml", format!("{scenario}LogFile: b.log"));
    place.write("absent.yaml", scenario.replace("AUX7", "AUX6"));
    let said = on_veth(
        &place,
        r#"export LD_PRELOAD=./aux.so; flags="--cycle 10ms --wait sleep --trace off --cpu 0"
        "$0" tsn mirror -c absent.yaml -i end_b $flags 2>&1; echo "status $?"
        "$0" tsn mirror -c b.yaml -i end_b $flags --out mirror >/dev/null & mirror=$!
        until_logged b.log Sent 1
        "$0" tsn reference -c a.yaml -i end_a $flags --cycles 50 --out out >/dev/null
        kill $mirror; wait"#,
    );
    assert!(said.contains("no clock CLOCK_AUX6") && said.contains("status 3"), "{said}");
    let reference = &place.stored("out")["runs"][0];
    assert_all_came_back(reference);
    assert!(place.read("reference.log").starts_with("[40"));
    assert!(reference["cpu_percent"].as_f64().unwrap() < 50.0, "it never slept");
    assert!(!reference["limitations"].to_string().contains("stepped"));
    // The kernel's stamps have been brought onto that clock.
    assert!(reference["series"]["Rtc.margin"]["max_ns"].as_i64().unwrap().abs() < 1_000_000_000);
}
