//! What a dashboard receives of a run.

use std::fs::File;
use std::net::{TcpListener, UdpSocket};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tactum_testkit::{eventually, need, need_program};

use super::{RTC, count, judged};
use crate::support::{Place, Running, number};

const MOSQUITTO: &str = "/usr/sbin/mosquitto";

#[test]
fn mqtt_intervals_add_up_to_the_result_and_the_last_datagram_equals_it() {
    if !(need(Path::new(MOSQUITTO).is_file(), "mosquitto") && need_program("mosquitto_sub")) {
        return;
    }
    let place = Place::new();
    let file = |name| File::create(place.path(name)).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    place.write("broker.conf", format!("listener {port} 127.0.0.1\nallow_anonymous true\n"));
    let mut broker = Command::new(MOSQUITTO);
    broker.args(["-v", "-c"]).arg(place.path("broker.conf")).stderr(file("broker.log"));
    let _broker = Running::start(&mut broker);
    eventually("the broker runs", || place.read("broker.log").contains(" running"));
    let mut subscriber = Command::new("mosquitto_sub");
    subscriber.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-t", "testbench", "-q", "2"]);
    let _subscriber =
        Running(subscriber.stdout(file("heard")).stderr(Stdio::null()).spawn().unwrap());
    eventually("the subscriber listens", || place.read("broker.log").contains("Sending SUBACK"));
    let dashboard = UdpSocket::bind("127.0.0.1:0").unwrap();
    dashboard.set_nonblocking(true).unwrap();

    let keys = format!(
        "StatsCollectionIntervalNS: 100ms\nLogMqtt: true\nLogMqttBrokerPort: {port}\n\
         LogMqttMeasurementName: cell \"7\"\nLogJson: true\nLogJsonHost: 127.0.0.1\nLogJsonPort: {}",
        dashboard.local_addr().unwrap().port()
    );
    place.write("rtc.yaml", format!("{RTC}{keys}"));
    let Some(result) = judged(&place, "tsn pair rtc.yaml --cycles 550") else { return };
    let totals = ["sent", "received"].map(|name| count(&result["runs"][0], name));
    let frames = |message: &Value| {
        ["FramesSent", "FramesReceived"].map(|name| number(&message["testbench"]["stats"][name]))
    };

    let heard = || -> Vec<Value> {
        let text = place.read("heard");
        serde_json::Deserializer::from_str(&text).into_iter().map_while(Result::ok).collect()
    };
    eventually("the intervals add up", || {
        [0, 1].map(|n| heard().iter().map(|message| frames(message)[n]).sum::<i64>()) == totals
    });
    let messages = heard();
    assert!(messages.len() > 1);
    assert_eq!(messages[0]["testbench"]["MeasurementName"], "cell \"7\"");
    assert_eq!(messages[0]["testbench"]["stats"]["TCName"], "Rtc");

    let mut buffer = [0; 4096];
    let datagrams = std::iter::from_fn(|| {
        let length = dashboard.recv(&mut buffer).ok()?;
        serde_json::from_slice::<Value>(&buffer[..length]).ok()
    });
    assert_eq!(frames(&datagrams.last().unwrap()), totals);
}

#[test]
fn a_capture_may_go_into_a_new_out_folder_and_survives_a_refused_run() {
    let place = Place::new();
    place.write("rtc.yaml", RTC);
    let command = "tsn pair rtc.yaml --cycles 20 --capture out/rtc.pcap";
    if judged(&place, command).is_none() {
        return;
    }
    let captured = || std::fs::read(place.path("out/rtc.pcap")).unwrap();
    let before = captured();
    assert!(before.len() > 128);
    place.run(&format!("{command} --out out")).expect_status(2);
    assert_eq!(captured(), before);
}
