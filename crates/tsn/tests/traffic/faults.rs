//! What is counted is what the wire did.

use proptest::prelude::*;
use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;
use tactum_core::port::{Port, PortError, SendOptions};
use tactum_sim::{Faults, SimConfig};
use tactum_testkit::seeded;
use tactum_tsn::endpoint::{Counts, Event, Measure, Start, explain};
use tactum_tsn::frame::{Format, Meta};
use tactum_tsn::scenario::{Class, Kind, Role, Secret, SecurityMode};

use crate::bench::{Bench, CABLE, End, MIRROR, REFERENCE, class, scenario, secured};

fn trouble(counts: Counts) -> [u64; 6] {
    [
        counts.lost,
        counts.late,
        counts.duplicated,
        counts.reordered,
        counts.damaged,
        counts.unauthentic,
    ]
}

fn run_with(class: Class, faults: Faults, seed: u64) -> Bench {
    let mut bench = Bench::new(&[class], seed);
    bench.hub.set_faults(faults);
    bench.run(1500);
    bench.hub.set_faults(CABLE);
    bench.run(2);
    bench.drain();
    bench
}

#[test]
fn loss_is_counted_exactly_at_both_ends() {
    for seed in 0..4 {
        let bench = run_with(class(Kind::Rtc, 3), Faults { loss: 0.2, ..CABLE }, seed);
        let [back, there] = [REFERENCE, MIRROR].map(|end| bench.hub.injected(end).lost);
        assert!(back > 0 && there > 0);
        assert_eq!(trouble(bench.counts(MIRROR)), [there, 0, 0, 0, 0, 0]);
        assert_eq!(trouble(bench.counts(REFERENCE)), [there + back, 0, 0, 0, 0, 0]);
        assert_eq!(bench.counts(REFERENCE).received, 3 * 1502 - there - back);
    }
}

#[test]
fn duplicates_are_counted_exactly_and_received_once() {
    let bench = run_with(class(Kind::Rtc, 3), Faults { duplication: 0.1, ..CABLE }, 1);
    let [back, there] = [REFERENCE, MIRROR].map(|end| bench.hub.injected(end).duplicated);
    assert_eq!(trouble(bench.counts(MIRROR)), [0, 0, there, 0, 0, 0]);
    assert_eq!(trouble(bench.counts(REFERENCE)), [0, 0, there + back, 0, 0, 0]);
    assert_eq!(bench.counts(REFERENCE).received, 3 * 1502);
}

#[test]
fn corrupt_secured_frames_are_unauthentic_and_not_lost() {
    for mode in [SecurityMode::Authenticate, SecurityMode::Encrypt] {
        let mut bench = Bench::new(&[secured(class(Kind::Rtc, 3), mode)], 2);
        bench.hub.set_faults_towards(REFERENCE, Some(Faults { corruption: 0.1, ..CABLE }));
        bench.run(500);
        bench.drain();
        // A bit that flips in the tag or the frame id makes it nobody's frame.
        let (counts, foreign) =
            (bench.counts(REFERENCE), bench.ends[REFERENCE].endpoint.totals().foreign);
        assert!(counts.unauthentic > 100);
        assert_eq!(
            counts.unauthentic + counts.damaged + foreign,
            bench.hub.injected(REFERENCE).corrupted
        );
        assert_eq!((counts.lost, counts.duplicated), (foreign, 0));
    }
}

#[test]
fn overtaken_frames_are_reordered_and_none_is_lost() {
    let mut bench = Bench::new(&[class(Kind::Rtc, 4)], 3);
    bench
        .hub
        .set_faults_towards(REFERENCE, Some(Faults { jitter: Nanos::from_millis(3), ..CABLE }));
    bench.run(500);
    bench.drain();
    let (counts, notes) = (bench.counts(REFERENCE), &bench.ends[REFERENCE].notes);
    let mut highest = 0;
    let overtaken = notes.sequences.iter().filter(|&&sequence| {
        highest = highest.max(sequence);
        sequence < highest
    });
    let overtaken = overtaken.count() as u64;
    let overdrawn = |(measure, time): &&(Measure, Nanos)| *measure == Measure::Margin && time.0 < 0;
    let late = notes.samples.iter().filter(overdrawn).count() as u64;
    assert!(overtaken > 0 && late > 0);
    assert_eq!((counts.received, trouble(counts)), (2000, [0, late, 0, overtaken, 0, 0]));
}

#[test]
fn frames_in_flight_at_the_end_are_nothing_else() {
    let mut bench = Bench::new(&[class(Kind::Rtc, 5)], 0);
    bench.run(100);
    bench.finish();
    let counts = bench.counts(REFERENCE);
    assert_eq!(
        (counts.sent, counts.received, counts.in_flight, trouble(counts)),
        (500, 490, 10, [0; 6])
    );
}

#[test]
fn a_stall_of_either_end_leaves_no_lasting_delay() {
    for (awake, sent, late) in [(REFERENCE, 2 * 130, 2 * 30), (MIRROR, 2 * 100, 2 * 2)] {
        let mut bench = Bench::new(&[class(Kind::Rtc, 2)], 0);
        bench.run(50);
        bench.run_only(&[awake], 30);
        bench.run(2);
        bench.ends[REFERENCE].notes.samples.clear();
        bench.run(48);
        bench.drain();
        let counts = bench.counts(REFERENCE);
        assert_eq!(
            (counts.sent, counts.received, trouble(counts)),
            (sent, sent, [0, late, 0, 0, 0, 0])
        );
        assert_eq!(bench.ends[REFERENCE].notes.of(Measure::RoundTrip), [1500; 100]);
    }
}

#[test]
fn a_reference_that_starts_first_loses_nothing_to_that() {
    let mut bench = Bench::of([&scenario(&[class(Kind::Rtc, 2)]); 2], 0, Start::Apart);
    bench.run_only(&[REFERENCE], 1200);
    bench.run(100);
    bench.drain();
    let counts = bench.counts(REFERENCE);
    assert_eq!((counts.unanswered, counts.received, trouble(counts)), (2400, 200, [0; 6]));
    assert_eq!(trouble(bench.counts(MIRROR)), [0; 6]);
}

#[test]
fn without_any_mirror_everything_is_lost() {
    let mut bench = Bench::of([&scenario(&[class(Kind::Rtc, 1)]); 2], 0, Start::Apart);
    bench.run_only(&[REFERENCE], 1200);
    bench.finish();
    let counts = bench.counts(REFERENCE);
    assert_eq!((counts.unanswered, counts.lost, counts.in_flight), (0, 1074, 126));
}

#[test]
fn a_mirror_follows_a_reference_that_begins_anew() {
    for cycles_before in [1, 20, 3000] {
        let scenario = scenario(&[class(Kind::Rtc, 2)]);
        let mut bench = Bench::of([&scenario; 2], 0, Start::Apart);
        bench.run(cycles_before);
        bench.run_only(&[MIRROR], 5);
        bench.ends[REFERENCE] = End::new(&bench.hub, &scenario, Role::Reference, Start::Apart);
        bench.run(50);
        bench.drain();
        assert_eq!((bench.counts(MIRROR).restarts, trouble(bench.counts(MIRROR))), (1, [0; 6]));
        assert_eq!(
            (bench.counts(REFERENCE).received, trouble(bench.counts(REFERENCE))),
            (100, [0; 6])
        );
        assert_eq!(bench.ends[MIRROR].notes.events, []);
    }
}

#[test]
fn a_mirror_s_restart_costs_just_the_frames_of_its_absence() {
    let scenario = scenario(&[class(Kind::Rtc, 2)]);
    let mut bench = Bench::of([&scenario; 2], 0, Start::Apart);
    bench.run(20);
    bench.run_only(&[REFERENCE], 10);
    bench.ends[MIRROR] = End::new(&bench.hub, &scenario, Role::Mirror, Start::Apart);
    bench.run(20);
    bench.drain();
    assert_eq!(trouble(bench.counts(REFERENCE)), [2 * 11, 0, 0, 0, 0, 0]);
    assert_eq!(
        (trouble(bench.counts(MIRROR)), bench.ends[REFERENCE].notes.events.len()),
        ([0; 6], 1)
    );
}

#[test]
fn a_link_that_goes_down_is_reported_once_and_survived() {
    for outage in [10, 3000] {
        let mut bench = Bench::new(&[class(Kind::Rtc, 1)], 0);
        bench.run(10);
        bench.hub.set_plugged(REFERENCE, false);
        bench.run(outage);
        bench.hub.set_plugged(REFERENCE, true);
        let End { endpoint, notes } = &mut bench.ends[REFERENCE];
        endpoint.inspect(notes);
        assert_eq!(
            notes.events,
            [Event::Failure { link: 0, error: PortError::LinkDown }, Event::LinkUp { link: 0 }]
        );
        bench.run(10);
        bench.drain();
        let (totals, outage) = (bench.ends[REFERENCE].endpoint.totals(), outage as u64);
        assert_eq!((totals.link_losses, totals.unsent), (1, outage));
        assert_eq!([REFERENCE, MIRROR].map(|end| bench.counts(end).lost), [outage + 1, outage]);
    }
}

#[test]
fn a_mirror_counts_on_across_the_wrap_of_the_counter() {
    let class = class(Kind::Rtc, 1);
    let mut bench = Bench::of([&scenario(std::slice::from_ref(&class)); 2], 0, Start::Apart);
    let (mut port, format) =
        (bench.hub.port(&SimConfig::default()), Format::new(&class, MacAddress::default()));
    for burst in [u32::MAX - 1, u32::MAX, 0, 2, 3] {
        bench.run_only(&[MIRROR], 1);
        let meta = Meta { index: 0, burst, stamp: bench.hub.now() };
        format.write(port.queue(128, SendOptions::default()).unwrap(), meta, None);
        port.flush().unwrap();
    }
    bench.drain();
    let counts = bench.counts(MIRROR);
    assert_eq!((counts.received, counts.restarts, counts.sequence_errors), (5, 0, 1));
    assert_eq!(trouble(counts), [1, 0, 0, 0, 0, 0]);
}

#[test]
fn each_mismatch_is_named() {
    let ours = secured(class(Kind::Rtc, 2), SecurityMode::Encrypt);
    let plain = class(Kind::Rtc, 2);
    let mut other_key = ours.clone();
    other_key.security.key = Secret::new([b'x'; 32]);
    for (reference, mirror, words) in [
        (Class { vid: 7, ..plain.clone() }, &plain, "VID 7, not 100"),
        (Class { pcp: 1, ..plain.clone() }, &plain, "PCP 1, not 4"),
        (Class { frame_length: 200, ..plain.clone() }, &plain, "length of 200, not 128"),
        (Class { pattern: b"other".into(), ..plain.clone() }, &plain, "another payload"),
        (class(Kind::Rtc, 5), &plain, "bursts of 5, not 2"),
        (class(Kind::Rtc, 1), &plain, "bursts of 1, not 2"),
        (other_key, &ours, "another key"),
        (plain.clone(), &ours, "frames are plain"),
    ] {
        let mut bench = Bench::of(
            [&scenario(&[reference]), &scenario(std::slice::from_ref(mirror))],
            0,
            Start::Together,
        );
        bench.run(50);
        let why = explain(
            mirror,
            Role::Mirror,
            &bench.counts(MIRROR),
            &bench.ends[MIRROR].endpoint.totals(),
        );
        assert!(why.as_ref().is_some_and(|why| why.cause.contains(words)), "{words}: {why:?}");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn whatever_the_wire_does_both_ends_fall_back_into_step(
        seed: u64, loss in 0.0..0.5, duplication in 0.0..0.3, corruption in 0.0..0.5, jitter in 0..3_000i64,
        garbage in prop::collection::vec(prop::collection::vec(any::<u8>(), 14..200), 8),
    ) {
        let mut bench = Bench::new(&[class(Kind::Rtc, 2)], seed);
        let mut stranger = bench.hub.port(&SimConfig::default());
        garbage.iter().for_each(|frame| stranger.queue_copy(frame, SendOptions::default()).unwrap());
        stranger.flush().unwrap();
        bench.hub.set_faults(Faults { loss, duplication, corruption, jitter: Nanos::from_micros(jitter), ..CABLE });
        bench.run(100);
        bench.hub.set_faults(CABLE);
        bench.run(10);
        let before = bench.counts(REFERENCE).received;
        bench.run(50);
        prop_assert_eq!(bench.counts(REFERENCE).received - before, 100);
        prop_assert!(bench.ends[MIRROR].endpoint.totals().foreign >= 8);
    }
}
