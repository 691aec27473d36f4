use std::sync::atomic::Ordering;

use tactum_epics::ca::wire::{Command, Header, status};
use tactum_epics::ca::{Mask, WriteTicket};
use tactum_testkit::epics::Site;
use tactum_testkit::eventually;

use super::plant::{Plant, Record};
use super::raw::{DBR_DOUBLE, Raw, STRING};

fn next_ticket(record: &Record) -> WriteTicket {
    eventually("a write arrives", || !record.tickets.lock().unwrap().is_empty());
    record.tickets.lock().unwrap().remove(0)
}

#[test]
fn completion_comes_when_processing_ends_and_a_second_write_waits_for_it() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut client, record) =
        (plant.serve(&site), Raw::connect(site.port), plant.record("x"));
    record.is_slow.store(true, Ordering::Relaxed);
    let sid = client.open("x");
    client.send_double(Command::WRITE_NOTIFY, sid, 1, 1.0);
    let first = next_ticket(record);
    assert!(first.wants_completion() && first.client().starts_with("tester@bench (127.0.0.1:"));
    first.accept();
    assert_eq!(client.read(sid, DBR_DOUBLE, 1).double(), 1.0);

    client.send_double(Command::WRITE_NOTIFY, sid, 2, 2.0);
    Raw::connect(site.port).echo();
    assert_eq!(record.number(), Some(1.0));
    first.finish(true);
    drop(next_ticket(record));
    let ends =
        [(); 2].map(|()| client.expect(Command::WRITE_NOTIFY).header).map(|end| (end.p2, end.p1));
    assert_eq!(ends, [(1, status::OK), (2, status::WRITE_FAILED)]);
}

#[test]
fn a_read_waits_until_the_write_before_it_is_stored() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut client, record) =
        (plant.serve(&site), Raw::connect(site.port), plant.record("x"));
    record.is_slow.store(true, Ordering::Relaxed);
    let sid = client.open("x");
    client.send_double(Command::WRITE, sid, 1, 99.0);
    client.send(Header { data_type: DBR_DOUBLE, ..Command::READ_NOTIFY.with(sid, 2) }, &[]);
    let ticket = next_ticket(record);
    Raw::connect(site.port).echo();
    record.set(10.0, Mask::VALUE);
    ticket.finish(true);
    assert_eq!(client.expect(Command::READ_NOTIFY).double(), 10.0);
}

#[test]
fn a_plain_write_is_answered_only_if_it_fails() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut client) = (plant.serve(&site), Raw::connect(site.port));
    let sid = client.open("x");
    let request = Header { data_type: STRING, count: 1, ..Command::WRITE.with(sid, 3) };
    client.send(request, b"4.5\0");
    client.send(request, b"abc\0");
    client.send(Command::ECHO.with(0, 0), &[]);
    let error = client.expect(Command::ERROR);
    assert_eq!((error.header.p1, error.header.p2), (77, status::WRITE_FAILED));
    assert_eq!(Header::read(&error.payload), Some((request, 8, &b"x\0\0\0\0\0\0\0"[..])));
    client.expect(Command::ECHO);
    assert_eq!(plant.record("x").number(), Some(4.5));
}

#[test]
fn the_updates_of_a_write_come_before_its_completion() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut client) = (plant.serve(&site), Raw::connect(site.port));
    let sid = client.open("x");
    client.subscribe(sid, 1, Mask::VALUE);
    client.send_double(Command::WRITE_NOTIFY, sid, 2, 7.0);
    assert_eq!(client.expect(Command::EVENT_ADD).double(), 7.0);
    client.expect(Command::WRITE_NOTIFY);
}
