use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tactum_serve::{Broker, Delivery, Exporter, MqttPublisher, QUEUE_LENGTH, UdpSender};
use tactum_testkit::{eventually, need, need_program};

const PATIENCE: Duration = Duration::from_secs(30);

#[test]
fn each_message_is_one_datagram() {
    let listener = UdpSocket::bind("127.0.0.1:0").unwrap();
    listener.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut sender = UdpSender::start("localhost", listener.local_addr().unwrap().port()).unwrap();
    let mut buffer = [0; 16];
    for message in ["one\n", "two"] {
        sender.send(message.into());
        let length = listener.recv(&mut buffer).unwrap();
        assert_eq!(&buffer[..length], message.as_bytes());
    }
    assert_eq!(sender.flush(PATIENCE), Delivery { offered: 2, delivered: 2 });

    sender.send("x".repeat(70_000));
    assert_eq!(sender.flush(PATIENCE), Delivery { offered: 3, delivered: 2 });
    assert!(sender.warnings()[0].starts_with("cannot send to the UDP receiver at localhost"));
}

fn publisher(port: u16) -> MqttPublisher {
    let broker = Broker { host: "127.0.0.1".into(), port, keep_alive_secs: 60 };
    MqttPublisher::start(&broker, "testbench").unwrap()
}

#[test]
fn a_broker_that_never_answers_costs_messages_but_no_time() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut publisher = publisher(silent.local_addr().unwrap().port());
    let offered = 10 * QUEUE_LENGTH as u64;
    (0..offered).for_each(|_| publisher.send("x".into()));
    assert_eq!(publisher.flush(Duration::ZERO), Delivery { offered, delivered: 0 });
    assert!(publisher.warnings()[0].contains("the MQTT broker at 127.0.0.1"));
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn mosquitto_gets_the_messages_whenever_it_is_up() {
    let installed = ["/usr/sbin/mosquitto", "/usr/bin/mosquitto"].map(PathBuf::from);
    let mosquitto = installed.into_iter().find(|path| path.is_file());
    if !need(mosquitto.is_some(), "the program `mosquitto`") || !need_program("mosquitto_sub") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [config, log, heard] = ["conf", "log", "heard"].map(|name| folder.path().join(name));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    fs::write(&config, format!("listener {port} 127.0.0.1\nallow_anonymous true\n")).unwrap();
    let holds = |file, text: &str| fs::read_to_string(file).unwrap().contains(text);

    let mut publisher = publisher(port);
    for round in ["first", "after a restart"] {
        let mut warnings = Vec::new();
        eventually("the absent broker is reported", || {
            warnings = publisher.warnings();
            !warnings.is_empty()
        });
        assert!(warnings.len() == 1 && warnings[0].starts_with("no connection"), "{warnings:?}");

        let mut broker = Command::new(mosquitto.as_ref().unwrap());
        broker.arg("-v").arg("-c").arg(&config).stderr(File::create(&log).unwrap());
        let _broker = Running(broker.spawn().unwrap());
        eventually("the publisher connects with MQTT 3.1.1", || holds(&log, "(p2, c1, k60)"));
        let mut subscriber = Command::new("mosquitto_sub");
        subscriber.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-t", "#", "-q", "2"]);
        subscriber.args(["-C", "50", "-F", "%t %q %r %p"]).stderr(Stdio::null());
        let _subscriber =
            Running(subscriber.stdout(File::create(&heard).unwrap()).spawn().unwrap());
        eventually("the subscriber listens", || holds(&log, "Sending SUBACK"));

        (0..50).for_each(|index| publisher.send(format!("{round} {index}")));
        let expected: String =
            (0..50).map(|index| format!("testbench 2 0 {round} {index}\n")).collect();
        eventually("all arrive in order with QoS 2", || holds(&heard, &expected));
        let Delivery { offered, delivered } = publisher.flush(PATIENCE);
        assert_eq!(delivered, offered);
    }
}
