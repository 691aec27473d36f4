//! Pins and converters on the loopback, UDP, and the built-in loop. The guest has the real pins.

use std::net::UdpSocket;

use tactum_testkit::eventually;

use super::column;
use crate::support::{Place, list, number, processes_in};

#[test]
fn an_edge_triggers_the_recording_and_wires_carry_what_was_written() {
    let place = Place::new();
    place.write(
        "loop.yaml",
        "cycle: 1ms
blocks:
  ramp: { type: copy, input: loop.cycle }
  late: { type: comparator, input: ramp, above: 49.5 }
devices:
  dac:  { type: dac, channels: [loopback:a, loopback:b], input: [ramp, 2.5] }
  adc:  { type: adc, channels: [loopback:b, loopback:a] }
  pins: { type: pin-out, pins: [loopback:beat, loopback:shot], input: [loop.heartbeat, late] }
  beat: { type: pin-in, pins: loopback:beat+active-low }
  shot: { type: edge, pin: loopback:shot }
record: { trigger: shot, before: 2ms, after: 2ms }
",
    );
    place.run("run loop.yaml --simulate --duration 100ms --record run.csv").expect_status(0);
    let csv = place.read("run.csv");
    assert_eq!(column(&csv, "cycle")[..4], [49.0, 50.0, 51.0, 52.0]);
    assert_eq!(column(&csv, "shot")[..4], [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(column(&csv, "shot.count")[..4], [0.0, 0.0, 1.0, 1.0]);
    assert_eq!(column(&csv, "beat")[..4], [0.0, 1.0, 0.0, 1.0]);
    assert_eq!((column(&csv, "adc[0]")[0], column(&csv, "adc[1]")[0]), (2.5, 48.0));
}

#[test]
fn a_device_that_cannot_work_is_refused_with_its_place() {
    let place = Place::new();
    place.write("net.yaml", "cycle: 1ms\nnodes:\n  1: { input_bytes: 1, output_bytes: 1 }\n");
    let bus = "network: net.yaml, interface: virtual";
    let cases = [
        ("adc, channels: GPIO17", "is no analogue channel"),
        ("adc, channels: [iio:a:voltage0, iio:b:voltage0]", "not on the same converter"),
        ("pin-in, pins: [GPIO1, GPIO1+pull-up]", "is named twice"),
        ("pin-in, pins: GPIO1+pulup", "did you mean `+pull-up`?"),
        ("pin-out, pins: GPIO1, input: true, safe: hold", "cannot be `hold`"),
        ("udp-in, listen: plc:5000, signals: { a: u8 }", "no address with a port"),
        ("udp-in, listen: 5000, signals: { a: float }", "write bool"),
        ("udp-in, listen: 5000, signals: { a: \"f64[9000]\" }", "72000 bytes"),
        ("udp-out, to: 5000, signals: { volts: 1 }, types: { volt: f32 }", "did you mean `volts`?"),
        (&format!("powerlink-mn, {bus}"), "must pace its thread"),
        (&format!("powerlink-mn, {bus}, outputs: {{ cn1.uot1: 1 }}"), "did you mean `cn1.out1`?"),
        (&format!("powerlink-cn, {bus}, node: 2"), "has no node 2"),
        ("powerlink-mn, network: none.yaml, interface: eth0", "none.yaml"),
    ];
    for (device, words) in cases {
        place.write("loop.yaml", format!("cycle: 1ms\ndevices:\n  it: {{ type: {device} }}\n"));
        let said = place.run("check loop.yaml").expect_status(2).stderr;
        assert!(said.contains(words) && said.contains("loop.yaml:3:"), "{device}: {said}");
    }
}

/// A drive that this test plays, at the other end of two UDP devices.
struct Drive {
    socket: UdpSocket,
    port: u16,
}

impl Drive {
    const POSITION: i32 = 70_000;
    const QUICK_STOP: u16 = 2;
    const SHUT_DOWN: u16 = 6;

    /// The control word and the target of the newest datagram.
    fn orders(&self) -> Option<(u16, i32)> {
        let (mut bytes, mut newest) = ([0; 16], None);
        while let Ok(size) = self.socket.recv(&mut bytes) {
            let [a, b, target @ ..] = <[u8; 6]>::try_from(&bytes[..size]).unwrap();
            let (control, target) = (u16::from_be_bytes([a, b]), i32::from_be_bytes(target));
            assert_eq!(target, Self::POSITION, "with the control word {control}");
            newest = Some((control, target));
        }
        newest
    }

    /// It says that it is switched off, and stands still.
    fn answer_until(&self, control: u16) {
        let answer = [&0x240_u16.to_le_bytes()[..], &Self::POSITION.to_le_bytes()].concat();
        eventually(&format!("the control word is {control}"), || {
            for bytes in [&answer[..], &[0; 7]] {
                self.socket.send_to(bytes, ("127.0.0.1", self.port)).unwrap();
            }
            self.orders().is_some_and(|(told, _)| told == control)
        });
    }
}

#[test]
fn a_drive_behind_udp_is_stopped_where_it_stands_however_the_loop_fails() {
    let (place, bind) = (Place::new(), || UdpSocket::bind("127.0.0.1:0").unwrap());
    let drive = Drive { socket: bind(), port: bind().local_addr().unwrap().port() };
    drive.socket.set_nonblocking(true).unwrap();
    let (port, to) = (drive.port, drive.socket.local_addr().unwrap());
    place.write(
        "loop.yaml",
        format!(
            "cycle: 20ms
hang_timeout: 1500ms
devices:
  heard: {{ type: udp-in, listen: {port}, timeout: 1500ms, signals: {{ status: u16, position: i32 }} }}
  told:  {{ type: udp-out, to: {to}, byte_order: big, signals: {{ control: axis.control, target: axis.target_position }} }}
blocks:
  axis: {{ type: cia402, status: heard.status, position: heard.position, max_velocity: 1 }}
"
        ),
    );
    let flags = "--wait sleep --trace off --out result --force";
    let mut running = place.start(&format!("run loop.yaml {flags}"));
    drive.answer_until(Drive::QUICK_STOP);
    let mut arming = place.start("loop arm");
    drive.answer_until(Drive::SHUT_DOWN);
    arming.finish().expect_status(0);
    eventually("silence stops the drive", || {
        drive.orders().is_some_and(|it| it.0 == Drive::QUICK_STOP)
    });
    running.signal("TERM");
    running.finish();
    let counters = &place.stored("result")["runs"][0]["counters"];
    assert!(number(&counters["heard.refused"]) > 0 && number(&counters["allocations"]) == 0);

    for signal in ["STOP", "KILL"] {
        let mut running = place.start(&format!("run loop.yaml --arm {flags}"));
        drive.answer_until(Drive::SHUT_DOWN);
        running.signal(signal);
        drive.answer_until(Drive::QUICK_STOP);
        running.0.kill().unwrap();
        running.finish();
        eventually("the supervisor has gone", || processes_in(&place.path("")) == 0);
    }
}

#[test]
fn datagrams_pace_a_loop() {
    let (place, socket) = (Place::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let port = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let device =
        format!("{{ type: udp-in, listen: {port}, from: 127.0.0.1, signals: {{ x: \"i8[2]\" }} }}");
    place.write(
        "loop.yaml",
        format!("cycle: 1ms\nhang_timeout: 60s\npaced_by: it\ndevices:\n  it: {device}\n"),
    );
    let mut running =
        place.start("run loop.yaml --cycles 5 --wait sleep --trace off --record run.csv --out out");
    eventually("five cycles have run", || {
        socket.send_to(&[0xfd, 4], ("127.0.0.1", port)).unwrap();
        running.0.try_wait().unwrap().is_some()
    });
    running.finish().expect_status(0);
    let csv = place.read("run.csv");
    assert_eq!((column(&csv, "it.x[0]")[0], column(&csv, "it.x[1]")[0]), (-3.0, 4.0));
    // A datagram does not say when it was due.
    let series = &place.stored("out")["runs"][0]["series"];
    assert!(series["execution"].is_object() && series["lateness"].is_null(), "{series}");
}

#[test]
fn the_study_fills_every_column_and_qualify_has_the_loop() {
    let place = Place::of_ordinary_user();
    // A stall can leave so short a search without a cycle, which is status 1.
    let finished = place.run("study control --duration 100ms --trace off --out study");
    assert!(matches!(finished.status, Some(0 | 1)), "{}", finished.stderr);
    let result = place.stored("study");
    for run in list(&result["runs"]) {
        assert_eq!(
            (&run["status"], number(&run["counters"]["allocations"])),
            (&"complete".into(), 0),
            "{run}"
        );
    }
    let tables = list(&result["study"]["tables"]);
    assert_eq!(tables[0]["rows"][2]["published"][1], 39.3);
    assert!(
        list(&tables[2]["rows"])
            .iter()
            .flat_map(|row| list(&row["measured"]))
            .all(|it| it.is_f64())
    );
    for under_reads in &tables[4..] {
        let answers =
            list(&under_reads["rows"]).iter().map(|row| row["measured"][4].as_f64().unwrap());
        assert!(answers.len() == 4 && answers.sum::<f64>() > 0.0, "{under_reads}");
    }
    assert!(place.read("study/report.html").contains("EPICS; here records"));
    assert!(
        place.run("study control --adc loopback").expect_status(2).stderr.contains("cannot pace")
    );

    let run =
        &place.result("qualify --only control --load idle --cycles 20 --trace off")["runs"][0];
    assert_eq!(
        (&run["workload"], &run["series"]["response"]["count"]),
        (&"control".into(), &run["cycles"])
    );
}
