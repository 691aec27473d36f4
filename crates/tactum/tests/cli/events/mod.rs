//! `orb events`, the events workload, and loops over CORBA.

mod loops;
mod omniorb;

use std::process::Command;

use tactum_corba::client::{Object, Options};
use tactum_corba::naming;
use tactum_testkit::corba::{Peer, succeed};
use tactum_testkit::signal;

use crate::support::{Place, TACTUM, list, number};

/// A running `orb events`.
struct Channel {
    process: Peer,
    ior: String,
    url: String,
}

impl Channel {
    fn start(flags: &str) -> Self {
        let arguments = format!("orb events --policy other --wait sleep {flags}");
        let process = Peer::start(Command::new(TACTUM).args(arguments.split_whitespace()));
        let (ior, line) = (process.line(), process.line());
        let url = line.split([' ', ',']).find(|word| word.starts_with("corbaloc:")).unwrap().into();
        Self { process, ior, url }
    }

    /// Returns its last line.
    fn stop(mut self) -> String {
        signal(&self.process.child, "TERM");
        let summary = await_line(&self.process, " lost.");
        assert!(self.process.child.wait().unwrap().success());
        summary
    }
}

fn object(reference: &str) -> Object {
    let options = Options { timeout: std::time::Duration::from_secs(60), ..Options::default() };
    Object::new(naming::resolve(reference, &options).unwrap(), options)
}

fn await_line(peer: &Peer, words: &str) -> String {
    std::iter::repeat_with(|| peer.line()).find(|line| line.contains(words)).unwrap()
}

fn assert_all_arrived(run: &serde_json::Value) {
    assert_eq!((&run["workload"], &run["status"]), (&"events".into(), &"complete".into()));
    let (one_way, counters) = (&run["series"]["one_way"], &run["counters"]);
    assert!(number(&run["cycles"]) > 0 && number(&one_way["min_ns"]) > 0);
    assert_eq!([&one_way["count"], &counters["received"]], [&run["cycles"]; 2], "{counters}");
    assert_eq!([&counters["lost"], &counters["allocations"]].map(number), [0, 0]);
}

#[test]
fn an_ordinary_user_qualifies_events_and_times_any_channel() {
    let place = Place::of_ordinary_user();
    let result = place.result("qualify --only events --cycles 100 --load idle --wait sleep");
    let [run] = list(&result["runs"]) else { panic!("not one run") };
    assert_all_arrived(run);

    let channel = Channel::start("--lane 100 --lane 200");
    for flags in ["--dialect cos --corba-priority 200", "--dialect rt --size 0"] {
        let bench = format!("orb bench-events {} {flags} --cycles 50 --wait sleep", channel.ior);
        assert_all_arrived(&place.result(&bench)["runs"][0]);
    }
    assert!(channel.stop().ends_with("0 overflowed, 0 lost."));
}

#[test]
fn the_printed_url_reaches_a_channel_whatever_its_key() {
    let channel = Channel::start("--channel 50%é");
    assert!(object(&channel.url).exists().unwrap());
}

#[test]
fn a_channel_that_cannot_be_run_says_why() {
    let (place, channel) = (Place::new(), Channel::start(""));
    let taken = channel.url.trim_start_matches("corbaloc::").trim_end_matches("/Events");
    for (flags, status, words) in [
        ("--threads 2", 2, "one thread"),
        ("--server-priority 5", 2, "--lane"),
        ("--queue 0", 2, "--queue"),
        ("--queue-size 1GiB", 2, "at most"),
        ("--bind corbaloc::127.0.0.1:1/NameService", 2, "#NAME"),
        (&format!("--listen {taken}"), 3, "cannot listen"),
        (&format!("--policy other --bind corbaname::{taken}#Events"), 3, "cannot bind"),
    ] {
        let finished =
            place.run(&format!("orb events --duration 1s {flags}")).expect_status(status);
        assert!(finished.stderr.contains(words), "{}", finished.stderr);
    }
}

#[test]
fn a_channel_is_in_the_naming_service_while_it_runs() {
    let server =
        tactum_corba::server::Server::listen(tactum_corba::server::Config::loopback()).unwrap();
    naming::serve(&server.adapter);
    let name = format!("corbaname::{}#plant/EventService", server.adapter.address());
    let _names = tactum_workloads::events::serve_beside(server).unwrap();
    let channel = Channel::start(&format!("--bind {name}"));
    assert_eq!(object(&name).ior().to_string(), channel.ior);
    channel.stop();
    assert!(naming::resolve(&name, &Options::default()).is_err());
}
