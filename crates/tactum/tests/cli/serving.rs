//! `--http` on the measuring commands.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;

use serde_json::Value;
use tactum_testkit::http::Client;
use tactum_testkit::{eventually, need_root};

use crate::support::{Place, Running, run};

const GENTLY: &str = "--cycle 10ms --duration 100s --policy other --wait sleep --trace off";

/// Also returns the address of the page, as it was printed.
fn serve(command: &mut Command) -> (Running, Client, String) {
    let mut running = Running::start(command);
    let mut lines = BufReader::new(running.0.stdout.as_mut().unwrap()).lines();
    let url = lines.find_map(|line| Some(line.ok()?.strip_prefix("Live page: ")?.to_owned()));
    let url = url.expect("the address is printed");
    let client = Client(url.split('/').nth(2).unwrap().parse().unwrap());
    (running, client, url)
}

fn reading(client: Client, name: &str) -> Value {
    client.get(&format!("/api/v1/values?name={name}")).json()[name].take()
}

#[test]
fn a_run_serves_its_timing_and_keeps_the_token_to_itself() {
    let (place, secret) = (Place::new(), "a-secret-of-the-user");
    let mut command = place.command(&format!("latency {GENTLY} --http 0 --out out"));
    let (mut running, client, url) = serve(command.env("TACTUM_HTTP_TOKEN", secret));
    eventually("cycles are served", || reading(client, "run.cycles")["value"].as_u64() > Some(5));
    assert!(client.get("/metrics").body.contains(r#"_seconds{name="run.lateness.max"} "#));
    let token = format!("Authorization: Bearer {secret}");
    assert_eq!(client.send("POST /api/v1/values", &[&token], r#"{"run.cycles": 0}"#).status, 422);
    running.signal("INT");
    let output = running.finish().expect_status(0).stdout;
    assert!(![url, output, place.read("out/result.json")].concat().contains(secret));
}

#[test]
fn powerlink_serves_node_states_and_process_data() {
    if !need_root() {
        return;
    }
    let place = Place::new();
    let (_running, client, _) =
        serve(&mut place.command(&format!("powerlink network --nodes 2 {GENTLY} --http 0")));
    eventually("a node runs", || reading(client, "node.2.state")["choice"] == "Operational");
    eventually("its data is valid", || reading(client, "cn2.in1")["value"].is_number());
}

#[test]
fn a_port_in_use_or_a_weak_token_starts_nothing() {
    let (place, taken) = (Place::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let arguments = format!("latency --out out --http {}", taken.local_addr().unwrap());
    assert!(place.run(&arguments).expect_status(3).stderr.contains("Address already in use"));
    let weak = run(place.command(&arguments).env("TACTUM_HTTP_TOKEN", "hunter2")).expect_status(2);
    assert!(weak.stderr.contains("at least 16") && !weak.stderr.contains("hunter2"));
    assert!(!place.path("out").exists());
}
