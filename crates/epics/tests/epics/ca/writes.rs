use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tactum_core::Instant;
use tactum_epics::ca::wire::{Command, Header, status};
use tactum_epics::ca::{Mask, Server, WriteTicket};
use tactum_epics::db::{Database, Loader, Moment, NoPlant, Scanner};
use tactum_testkit::epics::Site;
use tactum_testkit::eventually;

use super::plant::{Plant, Record, config};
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

const MOMENT: Moment = Moment { now: Instant(0), wall: Instant(0) };

/// Its scanners run only when the test says so.
fn serve_database(site: &Site, text: &str) -> (Server, Arc<Database>, Vec<Scanner>) {
    let mut loader = Loader::default();
    loader.load_text("test.db", text, "");
    let loaded = loader.finish(&mut NoPlant, false).ok().unwrap();
    let (database, scanners) = loaded.start(config(site).client, MOMENT, &mut NoPlant).unwrap();
    let database = Arc::new(database);
    (Server::start(database.clone(), database.events(), config(site)).unwrap(), database, scanners)
}

#[test]
fn writes_for_one_thread_go_together_and_all_else_waits_for_them() {
    let site = Site::new();
    let (_server, database, mut scanners) = serve_database(
        &site,
        r#"record(ao, scanned) { field(SCAN, "1 second") }
        record(calc, digits) { field(CALC, "VAL*10+A") }"#,
    );
    let mut client = Raw::connect(site.port);
    let [input, digits, scanned] = ["digits.A", "digits", "scanned"].map(|name| client.open(name));
    let mut requests = Vec::new();
    for (sid, number) in [(input, 1.0), (input, 2.0), (input, 3.0), (scanned, 4.0_f64)] {
        Header { data_type: DBR_DOUBLE, count: 1, ..Command::WRITE.with(sid, 1) }
            .write(&number.to_be_bytes(), &mut requests);
    }
    Header { data_type: DBR_DOUBLE, ..Command::READ_NOTIFY.with(digits, 2) }
        .write(&[], &mut requests);
    client.stream.write_all(&requests).unwrap();
    // The server has been through them by the time it answers a later client.
    Raw::connect(site.port).echo();
    let (bell, mut rings) = (scanners[1].bell().unwrap().try_clone_to_owned().unwrap(), [0; 8]);
    std::fs::File::from(bell).read_exact(&mut rings).unwrap();
    assert_eq!(u64::from_ne_bytes(rings), 1, "the thread is woken once for all three");
    let mut serve = |scanner: usize, channel: &str| {
        scanners[scanner].serve(MOMENT, &mut NoPlant);
        database.get(channel).unwrap()
    };
    assert_eq!(serve(0, "scanned"), "0");
    eventually("the first is stored", || serve(1, "digits") != "0");
    assert_eq!(database.get("digits").unwrap(), "123");
    eventually("the last is stored", || serve(0, "scanned") == "4");
    assert_eq!(client.expect(Command::READ_NOTIFY).double(), 123.0);
}

#[test]
fn a_flood_of_writes_loses_none() {
    const WRITES: u32 = 10_000;
    let site = Site::new();
    let counter = r#"record(calc, count) { field(CALC, "A=VAL?A+1:VAL") }"#;
    let (_server, database, mut scanners) = serve_database(&site, counter);
    let mut client = Raw::connect(site.port);
    let sid = client.open("count.A");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..WRITES).for_each(|at| client.send_double(Command::WRITE, sid, at, at.into()));
            client.echo();
        });
        eventually("all have come, in order", || {
            (0..100).for_each(|_| _ = scanners[0].serve(MOMENT, &mut NoPlant));
            database.get("count").unwrap() == WRITES.to_string()
        });
    });
}
