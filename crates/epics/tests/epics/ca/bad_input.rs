use std::io::Write;
use std::net::{Shutdown, UdpSocket};

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tactum_epics::ca::ServerConfig;
use tactum_epics::ca::wire::{Command, Header, status};
use tactum_testkit::epics::Site;
use tactum_testkit::{eventually, seeded};

use super::plant::{DOUBLE, Plant, config};
use super::raw::{DBR_DOUBLE, Raw};

#[test]
fn a_malformed_or_oversized_message_closes_only_its_circuit() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let (_server, mut bystander) = (plant.serve(&site), Raw::connect(site.port));
    let sid = bystander.open("x");
    let typed =
        |command: Command, data_type, count| Header { data_type, count, ..command.with(0, 1) };
    for (header, size, expected) in [
        (Command(99).with(0, 0), 0, status::INTERNAL),
        (Command::ECHO.with(0, 0), 3, status::INTERNAL),
        (typed(Command::WRITE, DBR_DOUBLE, 1 << 28), 1 << 31, status::TOO_LARGE),
        (typed(Command::WRITE, DBR_DOUBLE, 2), 8, status::BAD_COUNT),
        (typed(Command::READ_NOTIFY, 39, 1), 0, status::BAD_TYPE),
        (Command::READ_NOTIFY.with(5, 1), 0, status::INTERNAL),
        (typed(Command::EVENT_ADD, DBR_DOUBLE, 1), 8, status::INTERNAL),
        (typed(Command::EVENT_CANCEL, DBR_DOUBLE, 1), 0, status::BAD_SUBSCRIPTION),
        (Command::VERSION.with(0, 0), 0, status::DEFUNCT),
    ] {
        let (mut client, mut bytes) = (Raw::connect(site.port), Vec::new());
        client.open("x");
        header.begin(size, &mut bytes);
        bytes.extend(std::iter::repeat_n(1, size.min(8)));
        client.stream.write_all(&bytes).unwrap();
        assert_eq!(client.expect(Command::ERROR).header.p2, expected, "{header:?}");
        assert_eq!(client.receive(), None);
        assert_eq!(bystander.read(sid, DBR_DOUBLE, 1).double(), 0.0);
    }
}

#[test]
fn a_read_that_is_too_large_is_refused_and_the_circuit_stays() {
    let (site, plant) = (Site::new(), Plant::new(16, &[("wave", DOUBLE, 5000)]));
    let _server = plant.serve_with(ServerConfig { max_array_bytes: 20_000, ..config(&site) });
    let mut client = Raw::connect(site.port);
    let sid = client.open("wave");
    for (count, expected) in [(u32::MAX, status::BAD_COUNT), (5000, status::TOO_LARGE)] {
        client.send(
            Header { data_type: DBR_DOUBLE, count, ..Command::READ_NOTIFY.with(sid, 1) },
            &[],
        );
        assert_eq!(client.expect(Command::ERROR).header.p2, expected);
    }
    assert_eq!(client.read(sid, DBR_DOUBLE, 2500).payload.len(), 20_000);
}

#[test]
fn no_sequence_of_requests_stops_the_server() {
    let text = tactum_epics::ca::Kind::Text { size: 41 };
    let (site, plant) =
        (Site::new(), Plant::new(4, &[("x", DOUBLE, 1), ("w", DOUBLE, 3), ("s", text, 1)]));
    let (_server, mut bystander) = (plant.serve(&site), Raw::connect(site.port));
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let command = proptest::sample::select(
        &[1, 1, 1, 3, 4, 4, 6, 8, 9, 15, 15, 15, 19, 19, 19, 18, 20, 23, 2, 12][..],
    );
    let request = (command, 0..39_u16, 0..4_u32, 0..4_u32, 0..6_u32, any::<u8>());
    let run = |requests: Vec<(u16, u16, u32, u32, u32, u8)>| {
        let (mut client, mut bytes) = (Raw::connect(site.port), Vec::new());
        ["x", "w.[1:]", "s.$", "s"].into_iter().for_each(|name| _ = client.open(name));
        for (command, data_type, count, p1, p2, filler) in requests {
            Header { command: Command(command), data_type, count, p1, p2 }
                .write(&[filler; 440], &mut bytes);
        }
        datagrams.send_to(&bytes, ("127.0.0.1", site.port)).unwrap();
        // The server may have closed it before all is sent.
        let _ =
            client.stream.write_all(&bytes).and_then(|()| client.stream.shutdown(Shutdown::Write));
        while client.receive().is_some() {}
        Ok(())
    };
    TestRunner::new(seeded(200)).run(&proptest::collection::vec(request, 1..40), run).unwrap();
    bystander.echo();
    eventually("all subscriptions are gone", || {
        !["x", "w", "s"].iter().any(|name| plant.record(name).watch.any())
    });
}
