use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use tactum_epics::ca::wire::{Command, Header, Message, WANTS_NOT_FOUND};
use tactum_epics::ca::{Client, ClientConfig, Mask, ServerConfig, Want};
use tactum_testkit::epics::{Peer, Site, need_base};
use tactum_testkit::eventually;

use super::plant::{Plant, config};
use super::raw::Raw;

fn receive(socket: &UdpSocket) -> Vec<Header> {
    let mut datagram = [0; 2048];
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let length = socket.recv(&mut datagram).unwrap();
    Message::all(&datagram[..length]).map(|message| message.header).collect()
}

#[test]
fn searches_are_answered_for_our_names_only_and_not_to_ignored_hosts() {
    let (site, plant) = (Site::new(), Plant::of_doubles(&["x"]));
    let server = plant
        .serve_with(ServerConfig { ignored: vec![Ipv4Addr::new(127, 0, 0, 2)], ..config(&site) });
    assert!(server.announcement().contains("loopback only, since it has no authentication"));
    let mut datagram = Vec::new();
    Header::version(Some(42)).write(&[], &mut datagram);
    (1..)
        .zip(["y", "x.VAL", "x.NOPE"])
        .for_each(|(id, name)| Header::search(id).write_text(name, &mut datagram));
    let [ignored, asking] =
        ["127.0.0.2:0", "127.0.0.1:0"].map(|address| UdpSocket::bind(address).unwrap());
    ignored.send_to(&datagram, ("127.0.0.1", site.port)).unwrap();
    for to in ["127.0.0.1", "127.255.255.255"] {
        asking.set_broadcast(true).unwrap();
        asking.send_to(&datagram, (to, site.port)).unwrap();
        assert_eq!(receive(&asking), [Header::version(Some(42)), Header::found(site.port, 2)]);
    }
    ignored.set_nonblocking(true).unwrap();
    assert!(ignored.recv(&mut datagram).is_err());

    let mut client = Raw::connect(site.port);
    client.send(Header::search(1), b"y\0");
    client.send(Header { data_type: WANTS_NOT_FOUND, ..Header::search(2) }, b"y\0");
    client.send(Header::search(3), b"x\0");
    assert_eq!(client.expect(Command::NOT_FOUND).header.p1, 2);
    assert_eq!(client.expect(Command::SEARCH).header, Header::found(site.port, 3));
}

#[test]
fn beacons_count_up_and_name_the_port() {
    let site = Site::new();
    let _server = Plant::of_doubles(&[]).serve(&site);
    for number in 0..4 {
        let beacon =
            Header { data_type: 13, count: site.port.into(), ..Command::BEACON.with(number, 0) };
        assert_eq!(receive(site.repeater.as_ref().unwrap()), [beacon]);
    }
}

#[test]
fn caget_finds_all_servers_of_a_host_at_one_address() {
    if !need_base() {
        return;
    }
    let site = Site::new();
    let plants = ["a", "b", "c"].map(|name| Plant::of_doubles(&[name]));
    let servers = plants.each_ref().map(|plant| plant.serve(&site));
    assert_ne!(servers[0].circuit_port(), servers[1].circuit_port());
    assert!(servers[1].announcement().contains("shared with another server"));
    plants[0].record("a").set(1.0, Mask::VALUE);
    assert_eq!(site.run("caget", &["-t", "a", "b", "c"]), "1\n0\n0\n");

    let mut over_tcp = site.command("caget");
    over_tcp
        .env("EPICS_CA_ADDR_LIST", "")
        .env("EPICS_CA_NAME_SERVERS", format!("127.0.0.1:{}", site.port));
    assert_eq!(over_tcp.args(["-w", "30", "-t", "a"]).output().unwrap().stdout, b"1\n");
}

#[test]
fn our_beacon_goes_through_the_real_repeater_and_hurries_our_client() {
    if !need_base() {
        return;
    }
    let mut site = Site::new();
    // The test stands in for the server until the client has given up searching soon.
    let deaf =
        tactum_sys::inet::shared_udp(std::net::SocketAddrV4::new(Ipv4Addr::LOCALHOST, site.port))
            .unwrap();
    deaf.set_nonblocking(false).unwrap();
    site.repeater = None;
    let (repeater_port, mut registration) = (site.port + 1, Vec::new());
    eventually("the port is free", || {
        std::fs::read_to_string("/proc/net/udp")
            .is_ok_and(|table| !table.contains(&format!(":{repeater_port:04X} ")))
    });
    let _repeater = Peer::start(&mut site.command("caRepeater"));
    let witness = UdpSocket::bind("127.0.0.1:0").unwrap();
    witness.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
    Command::REPEATER_REGISTER.with(0, Ipv4Addr::LOCALHOST.to_bits()).write(&[], &mut registration);
    eventually("the repeater confirms", || {
        witness.send_to(&registration, ("127.0.0.1", repeater_port)).is_ok()
            && witness.recv(&mut [0; 64]).is_ok()
    });
    let patient =
        ClientConfig { max_search_period: Duration::from_secs(300), ..config(&site).client };
    let client = Client::start(patient).unwrap();
    let _input = client.input("elsewhere", Want::Numbers, None);
    (0..6).for_each(|_| drop(receive(&deaf)));

    let other = Site::new();
    let beacons = vec![std::net::SocketAddrV4::new(Ipv4Addr::LOCALHOST, repeater_port)];
    let _server = Plant::of_doubles(&[]).serve_with(ServerConfig { beacons, ..config(&other) });
    let beacon = std::iter::repeat_with(|| receive(&witness))
        .flatten()
        .find(|header| header.command == Command::BEACON);
    assert_eq!(
        beacon.map(|beacon| (beacon.count, beacon.p2)),
        Some((other.port.into(), Ipv4Addr::LOCALHOST.to_bits()))
    );
    // Left alone, the next six searches would take more than a minute.
    let begun = std::time::Instant::now();
    (0..6).for_each(|_| drop(receive(&deaf)));
    assert!(begun.elapsed() < Duration::from_secs(45));
}
