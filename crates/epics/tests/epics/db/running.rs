//! Scans, delays and threads.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tactum_core::{Instant, Nanos};
use tactum_epics::ca::{Provider, Snapshot};
use tactum_epics::db::NoPlant;
use tactum_sys::allocator::allocations_in;

use super::{Running, at};

#[test]
fn records_that_process_each_other_share_the_fastest_thread() {
    let mut ioc = Running::of(
        r#"record(calc, fast) { field(SCAN, "500 Hz") field(CALC, "VAL+A") field(INPA, step) field(INPB, "both PP") }
        record(calc, both) { field(CALC, "VAL+1") }
        record(calc, guest) { field(SCAN, "50ms") field(CALC, "VAL+1") field(FLNK, both) }
        record(calc, watcher) { field(SCAN, ".1 second") field(CALC, A) field(INPA, fast) }
        record(calc, second) { field(SCAN, "100 ms") field(PHAS, 1) field(CALC, A) field(INPA, first) }
        record(calc, first) { field(SCAN, "10 Hz") field(CALC, "VAL+1") }
        record(ao, step) { field(VAL, 2) }"#,
    );
    let shares: Vec<_> =
        ioc.scanners.iter().map(|scanner| (scanner.period(), scanner.records())).collect();
    assert_eq!(
        shares,
        [(Some(Nanos::from_millis(2)), 3), (Some(Nanos::from_millis(100)), 3), (None, 1)]
    );
    ioc.advance(200);
    assert_eq!(
        ["fast", "guest", "both", "watcher", "second"].map(|name| ioc.get(name)),
        ["200", "5", "105", "200", "2"]
    );
    ioc.put("guest.SCAN", "Passive");
    ioc.advance(200);
    assert_eq!(ioc.get("guest"), "5");
}

#[test]
fn delays_take_their_time() {
    let mut ioc = Running::of(
        r#"record(calcout, late) { field(CALC, A) field(ODLY, 0.05) field(OUT, "sink PP") } record(ao, sink)
        record(bo, pulse) { field(HIGH, 0.02) field(ZNAM, low) field(ONAM, high) }
        record(ai, filtered) { field(HIGH, 5) field(HSV, MINOR) field(AFTC, 0.1) field(SCAN, "10ms") }"#,
    );
    ioc.put("late.A", "3");
    ioc.put("late.A", "4");
    ioc.advance(48);
    assert_eq!(ioc.get("sink"), "0");
    ioc.advance(1);
    assert_eq!(ioc.get("sink"), "3");
    ioc.advance(52);
    assert_eq!(ioc.get("sink"), "4", "a write to an active record processes it once more");
    for _ in 0..3 {
        ioc.put("pulse", "high");
        ioc.advance(15);
        assert_eq!(ioc.get("pulse"), "high");
    }
    ioc.advance(5);
    assert_eq!(ioc.get("pulse"), "low");
    ioc.put("filtered", "9");
    ioc.advance(50);
    assert_eq!(ioc.get("filtered.SEVR"), "NO_ALARM");
    ioc.advance(100);
    assert_eq!(ioc.get("filtered.SEVR"), "MINOR");
}

#[test]
fn an_argument_is_followed_however_it_came_into_use() {
    let mut ioc = Running::of(
        r#"record(ao, source) { field(VAL, 7) }
        record(calc, c) { field(A, 1) field(INPB, 2) field(LF, 9) field(CALC, "C:=3;A+B+C+D+L") }"#,
    );
    ioc.put("c.INPL", "source");
    ioc.put("c.D", "4");
    let last = ["c", "c.LA", "c.LB", "c.LC", "c.LD", "c.LF", "c.LL"].map(|name| ioc.get(name));
    assert_eq!(last, ["17", "1", "2", "3", "4", "0", "7"]);
}

/// Runs one scan of the fastest scanner on no more stack than it asks for.
fn scan_on_its_own_stack(ioc: &mut Running) {
    let scanner = &mut ioc.scanners[0];
    let thread = std::thread::Builder::new().stack_size(scanner.stack_size() + (64 << 10));
    std::thread::scope(|scope| {
        drop(thread.spawn_scoped(scope, || scanner.scan(at(Instant(0)), &mut NoPlant)))
    });
}

#[test]
fn long_chains_do_not_overflow_the_stack() {
    let chain = |length: usize, record: &dyn Fn(usize) -> String| {
        let records: String = (0..length).map(record).collect();
        let mut ioc = Running::of(&format!(
            "{records} record(calc, r{length}) {{ field(CALC, 1) }} record(\"*\", r0) {{ field(SCAN, 1ms) }}"
        ));
        scan_on_its_own_stack(&mut ioc);
        ioc
    };
    let forward = chain(20_000, &|n| format!("record(calc, r{n}) {{ field(FLNK, r{}) }}\n", n + 1));
    assert!(forward.scanners[0].stack_size() < 300_000);
    assert_eq!(forward.get("r20000"), "1");
    let pulling = |n: usize| {
        format!("record(calc, r{n}) {{ field(CALC, \"A+1\") field(INPA, \"r{} PP MS\") }}\n", n + 1)
    };
    assert_eq!(chain(2000, &pulling).get("r0"), "2001");
    assert_eq!(
        chain(10_100, &pulling).get("r0.SEVR"),
        "INVALID",
        "past the limit there is an alarm"
    );
    for (kind, field) in [
        ("ao", "OUT"),
        ("mbbo", "OUT"),
        ("lso", "OUT"),
        ("calcout", "OUT"),
        ("aSub", "OUTA"),
        ("waveform", "INP"),
        ("compress", "INP"),
    ] {
        let suffix = if field == "INP" { "" } else { ".PROC" };
        let pushing = |n: usize| {
            format!("record({kind}, r{n}) {{ field({field}, \"r{}{suffix} PP\") }}\n", n + 1)
        };
        assert_eq!(chain(300, &pushing).get("r300"), "1", "{kind}");
    }
}

#[test]
fn nothing_in_the_cycle_allocates() {
    let mut text = r#"record(calc, count) { field(SCAN, 1ms) field(CALC, "VAL%3+1") field(HIGH, 2) field(HSV, MAJOR) }
        record(calc, heard) { field(SCAN, Event) field(EVNT, tick) field(CALC, "VAL+1") }
        record(calc, follower) { field(INPA, "count CP MSS") field(INPB, "elsewhere CA") }
        record(calcout, delayed) { field(SCAN, 5ms) field(CALC, 4) field(ODLY, 0.002) field(OEVT, tick) field(OUT, "far CA") }
        record(ao, far) { field(OUT, "away CA") } record(calc, rewritten)
        record(stringout, code) { field(SCAN, 2ms) field(VAL, "MAX(7,2.5e-1)") field(OUT, "rewritten.CALC PP") }
        record(seq, steps) { field(SCAN, 5ms) field(DOL0, count) field(LNK0, "bo.PROC") field(DLY0, 0.001) }
        record(dfanout, spread) { field(SCAN, 2ms) field(OUTA, "bo.HIGH") field(VAL, 0.001) }
        record(fanout, fan) { field(SCAN, 2ms) field(LNK0, rewritten) }"#
        .to_owned();
    let kinds = [
        ("INP", "ai bi longin int64in mbbi mbbiDirect stringin lsi waveform compress"),
        ("INPA", "sel sub aSub"),
        ("DOL", "ao bo longout int64out mbbo mbboDirect stringout lso"),
    ];
    let names =
        || kinds.iter().flat_map(|(link, names)| names.split(' ').map(move |kind| (*link, kind)));
    for (link, kind) in names() {
        let mode =
            if link == "DOL" { "field(OMSL, closed_loop) field(OUT, \"far PP\")" } else { "" };
        text += &format!(
            "record({kind}, {kind}) {{ field(SCAN, 2ms) field({link}, \"count MS\") {mode} }}\n"
        );
    }
    let mut ioc = Running::of(&text);
    for (channel, value) in [
        ("ai.SCAN", "1 second"),
        ("longin.INP", "heard"),
        ("ao.OUT", "gone"),
        ("count.DESC", "x"),
        ("follower.INPB", ""),
    ] {
        assert!(ioc.database.put(channel, value));
    }
    assert_eq!(allocations_in(|| ioc.advance(100)), Some(0));
    assert_eq!(
        ["heard", "rewritten", "ai.SCAN", "ao.OUT"].map(|name| ioc.get(name)),
        ["19", "7", "1 second", "gone NPP NMS"]
    );
    assert!(names().all(|(_, kind)| ioc.get(&format!("{kind}.STAT")) != "UDF"));
}

#[test]
fn other_threads_never_see_half_a_change() {
    let elements = |value: &str| vec![value; 2000].join(",");
    let mut ioc = Running::of(&format!(
        r#"record(ao, limited) {{ field(DRVH, 5) field(DRVL, -5) }}
        record(calcout, push) {{ field(SCAN, 1ms) field(CALC, 99) field(OUT, "limited PP") }}
        record(calc, worst) {{ field(SCAN, 2ms) field(CALC, "MAX(VAL,A)") field(INPA, limited) }}
        record(waveform, ones) {{ field(FTVL, LONG) field(NELM, 2000) field(INP, [{}]) }}
        record(waveform, twos) {{ field(FTVL, LONG) field(NELM, 2000) field(INP, [{}]) }}
        record(calcout, switch) {{ field(SCAN, 1ms) field(CALC, "!VAL") field(OUT, wave.SIMM) field(FLNK, wave) }}
        record(waveform, wave) {{ field(FTVL, LONG) field(NELM, 2000) field(INP, ones) field(SIOL, twos) }}"#,
        elements("1"),
        elements("2")
    ));
    ioc.advance(2);
    let (stop, database) = (AtomicBool::new(false), &ioc.database);
    let whole = std::thread::scope(|scope| {
        for scanner in &mut ioc.scanners[..2] {
            scope.spawn(|| {
                while !stop.load(Relaxed) {
                    scanner.scan(at(Instant(0)), &mut NoPlant);
                    scanner.serve(at(Instant(0)), &mut NoPlant);
                }
            });
        }
        let (wave, mut seen) = (database.open("wave", "VAL").unwrap(), Snapshot::default());
        let is_whole = |_| {
            wave.read(&mut seen);
            // A reader whose patience a stall has exhausted is told so.
            let is_flagged = seen.alarm.status != 0;
            is_flagged
                || seen.values.len() == 2000
                    && seen.values.numbers().all(|it| Some(it) == seen.values.number(0))
        };
        let whole = (0..100).all(is_whole);
        stop.store(true, Relaxed);
        whole
    });
    assert!(whole);
    assert_eq!(ioc.get("worst"), "5");
}
