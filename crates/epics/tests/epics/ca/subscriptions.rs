use std::sync::atomic::Ordering;

use tactum_epics::ca::wire::{Command, Header};
use tactum_epics::ca::{Client, Mask, Want};
use tactum_sys::allocator::allocations_in;
use tactum_testkit::epics::Site;
use tactum_testkit::eventually;

use super::plant::{DOUBLE, Plant, config};
use super::raw::{DBR_DOUBLE, Raw};

#[test]
fn each_subscriber_gets_what_its_mask_and_filters_let_through() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut client) = (plant.serve(&site), Raw::connect(site.port));
    let wishes = [
        ("x", Mask::ALARM),
        ("x", Mask::ARCHIVE),
        ("x.{dbnd:{abs:2.5}}", Mask::VALUE),
        ("x.{dec:{n:3}}", Mask::VALUE),
        ("x", Mask::VALUE),
    ];
    for (id, (name, mask)) in (0..).zip(wishes) {
        let sid = client.open(name);
        assert_eq!(client.subscribe(sid, id, mask).double(), 0.0);
    }
    for (number, more) in
        (1..=6).zip([Mask::NONE, Mask::ALARM, Mask::NONE, Mask::ARCHIVE].into_iter().cycle())
    {
        plant.record("x").set(number.into(), Mask::VALUE | more);
    }
    let updates = client.updates_until((4, 6.0));
    let of = |id| {
        updates
            .iter()
            .filter(|update| update.0 == id)
            .map(|update| update.1 as i32)
            .collect::<Vec<_>>()
    };
    assert_eq!([0, 1, 2, 3, 4].map(of), [&[2, 6][..], &[4], &[3, 6], &[3, 6], &[1, 2, 3, 4, 5, 6]]);
}

#[test]
fn nothing_is_posted_once_the_last_subscriber_has_gone() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut first, mut second) =
        (plant.serve(&site), Raw::connect(site.port), Raw::connect(site.port));
    let sids = [first.open("x"), second.open("x")];
    assert!(!plant.record("x").watch.any());
    first.subscribe(sids[0], 9, Mask::VALUE);
    second.subscribe(sids[1], 9, Mask::VALUE);
    first.send(Header { data_type: DBR_DOUBLE, ..Command::EVENT_CANCEL.with(sids[0], 9) }, &[]);
    assert!(first.expect(Command::EVENT_ADD).payload.is_empty());
    plant.record("x").set(1.0, Mask::VALUE);
    second.updates_until((9, 1.0));
    first.echo();
    drop(second);
    eventually("nobody watches", || !plant.record("x").watch.any());
}

#[test]
fn with_events_off_only_the_latest_is_kept() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut client, mut witness) =
        (plant.serve(&site), Raw::connect(site.port), Raw::connect(site.port));
    for raw in [&mut client, &mut witness] {
        let sid = raw.open("x");
        raw.subscribe(sid, 1, Mask::VALUE);
    }
    client.send(Command::EVENTS_OFF.with(0, 0), &[]);
    client.echo();
    (1..=100).for_each(|number| plant.record("x").set(number.into(), Mask::VALUE));
    assert_eq!(witness.updates_until((1, 100.0)).len(), 100);
    client.echo();
    client.send(Command::EVENTS_ON.with(0, 0), &[]);
    assert_eq!(client.updates_until((1, 100.0)), [(1, 100.0)]);
}

#[test]
fn a_frozen_client_holds_up_nobody_and_gets_the_latest_in_the_end() {
    let (site, plant) =
        (Site::new(), Plant::new(4096, &[("wave", DOUBLE, 10_000), ("x", DOUBLE, 1)]));
    let (_server, mut frozen, mut lively) =
        (plant.serve(&site), Raw::connect(site.port), Raw::connect(site.port));
    plant.record("wave").set(0.0, Mask::VALUE);
    for (raw, name, id) in [(0, "wave", 1), (0, "x", 2), (1, "x", 2)] {
        let raw = if raw == 0 { &mut frozen } else { &mut lively };
        let sid = raw.open(name);
        raw.subscribe(sid, id, Mask::VALUE);
    }
    // 80 MB, of which the kernel's buffers hold a few.
    for number in (1..=1000).map(f64::from) {
        plant.record("wave").set(number, Mask::VALUE);
        plant.record("x").set(number, Mask::VALUE);
        assert_eq!(lively.updates_until((2, number)).len(), 1);
    }
    let mut updates = frozen.updates_until((2, 1000.0));
    if !updates.contains(&(1, 1000.0)) {
        updates.extend(frozen.updates_until((1, 1000.0)));
    }
    assert!(updates.len() < 1000, "{} updates were stored", updates.len());
}

#[test]
fn a_full_queue_loses_neither_the_latest_value_nor_the_order() {
    let names = ["a", "b", "c"];
    let (site, plant) = (Site::new(), Plant::new(2, &names.map(|name| (name, DOUBLE, 1))));
    let (_server, mut client) = (plant.serve(&site), Raw::connect(site.port));
    for (id, name) in (0..).zip(names) {
        let sid = client.open(name);
        client.subscribe(sid, id, Mask::VALUE);
    }
    std::thread::scope(|scope| {
        for record in names.map(|name| plant.record(name)) {
            scope.spawn(|| (1..=20_000).for_each(|number| record.set(number.into(), Mask::VALUE)));
        }
    });
    let mut latest = [0.0; 3];
    while latest != [20_000.0; 3] {
        let update = client.expect(Command::EVENT_ADD);
        assert!(
            update.double()
                >= std::mem::replace(&mut latest[update.header.p2 as usize], update.double())
        );
    }
}

#[test]
fn what_a_real_time_thread_does_never_allocates() {
    let (site, plant) = (Site::new(), Plant::new(8, &[("x", DOUBLE, 1)]));
    let (_server, record) = (plant.serve(&site), plant.record("x"));
    let client = Client::start(config(&site).client).unwrap();
    let (mut input, mut output) =
        (client.input("x", Want::Numbers, None), client.output("x", 1, 0));
    eventually("both connect", || input.latest().is_some() && output.connected());
    record.is_slow.store(true, Ordering::Relaxed);
    let mut raw = Raw::connect(site.port);
    let sid = raw.open("x");
    raw.send_double(Command::WRITE_NOTIFY, sid, 1, 1.0);
    eventually("the write arrives", || !record.tickets.lock().unwrap().is_empty());
    let ticket = record.tickets.lock().unwrap().pop().unwrap();
    record.is_slow.store(false, Ordering::Relaxed);
    ticket.accept();
    // Even if the client has left, the ticket's memory is not ours to free.
    raw.send(Command::CLEAR_CHANNEL.with(sid, 77), &[]);
    raw.expect(Command::CLEAR_CHANNEL);
    let cycles = || {
        ticket.finish(true);
        for number in (0..1000).map(f64::from) {
            record.set(number, Mask::VALUE);
            assert!(output.put(|values| values.push(number.into())) && input.latest().is_some());
        }
    };
    assert_eq!(allocations_in(cycles), Some(0));
}
