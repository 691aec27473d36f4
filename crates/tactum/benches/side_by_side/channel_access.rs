//! The Channel Access server beside `softIoc`, measured by base's own clients.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use tactum_core::CpuSet;
use tactum_epics::ca::wire::{self, Header};
use tactum_epics::ca::{Client, ClientConfig, Want};
use tactum_sys::sched;
use tactum_testkit::epics::{Peer, Site};

use crate::records::side_by_side;
use crate::scores::Scores;
use crate::support::{TACTUM, figure, json, median, output, scratch};

const ROUNDS: usize = 5;
const COUNTERS: usize = 5;
const LOOP: &str = "
cycle: 100us
blocks:
  scaled: { type: gain, input: loop.time, gain: 0.1 }
  drive:  { type: pid, setpoint: scaled, measured: motor, kp: 2, ki: 40, limits: [-10, 10] }
  motor:  { type: first-order, input: drive, time_constant: 50ms }
serve: { epics: { prefix: 'b:' } }
";

/// What `measure` finds for `softIoc` and for tactum, each started afresh: the medians.
fn both<const N: usize>(
    rounds: usize,
    measure: impl Fn(&Site) -> Result<[f64; N], String>,
) -> Result<[[f64; N]; 2], String> {
    let mut text = String::from("record(ao, value) { field(PREC, 3) }\n");
    text.extend((0..COUNTERS).map(|number| {
        format!("record(calc, counter{number}) {{ field(SCAN, \".1 second\") field(CALC, \"VAL+1\") }}\n")
    }));
    side_by_side(&text, &[], rounds, |ioc| {
        let (name, figures) = (if ioc.is_ours { "tactum " } else { "softIoc" }, measure(ioc.site)?);
        println!("  {name}: {figures:.0?} per second");
        Ok(figures)
    })
}

/// The number after the last of these words, which follow each other in the text.
fn number_after(text: &str, words: &[&str]) -> Option<f64> {
    let rest = words.iter().try_fold(text, |text, word| Some(text.split_once(word)?.1))?;
    rest.split_whitespace().next()?.parse().ok()
}

pub fn reads(scores: &mut Scores) -> Result<(), String> {
    const TESTS: [&[&str]; 4] = [
        &["DBR_DOUBLE Test", "async get", "Per Op,"],
        &["DBR_STRING Test", "async get", "Per Op,"],
        &["Get Latency - mean ="],
        &["DBR_DOUBLE Test", "async put", "Per Op,"],
    ];
    let [theirs, ours] = both(ROUNDS, |site| {
        let printed = output(site.command("catime").args(["value", "5000"]))?;
        Ok(TESTS.map(|words| 1e6 / number_after(&printed, words).unwrap_or(f64::NAN)))
    })?;
    let tests = ["reads of a double", "reads of a string", "reads one at a time", "writes"];
    for ((what, ours), theirs) in tests.into_iter().zip(ours).zip(theirs) {
        let (name, ratio) = (format!("{what} / softIoc's"), ours / theirs);
        let score = match what {
            "writes" => scores.note(&name, ratio),
            _ => scores.judge(&name, ratio, 1.0..=f64::INFINITY),
        };
        score.sides(ours / 1e3, theirs / 1e3, "a ms");
    }
    Ok(())
}

/// The updates a second that so many clients get, of the 200,000 that each asks for.
fn event_rate(site: &Site, clients: usize) -> Result<[f64; 1], String> {
    let start = |number| {
        let counter = format!("counter{number}");
        Peer::start(site.command("stdbuf").args(["-oL", "caEventRate", &counter, "20000"]))
    };
    let mut clients: Vec<_> = (0..clients).map(start).collect();
    let rate = |client: &mut Peer| {
        client.await_line("CA Event Rate");
        let second = client.await_line("CA Event Rate").concat();
        number_after(&second, &["current"]).ok_or(second)
    };
    Ok([clients.iter_mut().map(rate).sum::<Result<f64, String>>()?])
}

/// Asked for too much, `softIoc` delivers less than it can. So each server's best rate counts.
pub fn monitors(scores: &mut Scores) -> Result<(), String> {
    let (mut theirs, mut ours) = (0.0_f64, 0.0_f64);
    for clients in 3..=COUNTERS {
        println!("  {} updates a second are asked for", clients * 200_000);
        let [[their_rate], [our_rate]] = both(1, |site| event_rate(site, clients))?;
        (theirs, ours) = (theirs.max(their_rate), ours.max(our_rate));
    }
    let score = scores.judge("monitor updates / softIoc's", ours / theirs, 1.0..=f64::INFINITY);
    score.sides(ours / 1e3, theirs / 1e3, "a ms");
    Ok(())
}

/// Asks for 26 MB a second and reads none of it.
fn frozen_client(site: &Site) -> std::io::Result<TcpStream> {
    let (mut stream, mut requests) = (TcpStream::connect(("127.0.0.1", site.port))?, Vec::new());
    Header::version(None).write(&[], &mut requests);
    wire::Command::CREATE_CHANNEL.with(1, 13).write_text("b:motor", &mut requests);
    for id in 0..5000 {
        let request = Header { data_type: 34, count: 1, ..wire::Command::EVENT_ADD.with(0, id) };
        request.write(&1_u128.wrapping_shl(16).to_be_bytes(), &mut requests);
    }
    stream.write_all(&requests).map(|()| stream)
}

/// The p99 of lateness and of execution, in nanoseconds. The clients' threads run on `cpus`.
fn loop_with(clients: usize, cpus: &CpuSet) -> Result<[f64; 2], String> {
    let (site, folder) = (Site::new(), scratch()?);
    std::fs::write(folder.path().join("loop.yaml"), LOOP).map_err(|error| error.to_string())?;
    let arguments = "run loop.yaml --cpu 1 --trace off --duration 3s --out out --socket socket";
    let mut running = Peer::start(
        site.enter(Command::new(TACTUM).args(arguments.split(' ')).current_dir(&folder)),
    );
    running.await_line("Channel Access on");
    let config = ClientConfig::from_variables(&|name| site.variable(name))
        .map_err(|error| error.to_string())?;
    let connect = |_| {
        let client = Client::start(config.clone()).map_err(|error| error.to_string())?;
        Ok((
            ["b:scaled", "b:drive", "b:motor"].map(|name| client.input(name, Want::Numbers, None)),
            client,
        ))
    };
    let start_all = || {
        sched::set_affinity(cpus).map_err(|error| error.to_string())?;
        (1..clients).map(connect).collect::<Result<Vec<_>, String>>()
    };
    let mut lively = std::thread::scope(|scope| scope.spawn(start_all).join())
        .map_err(|_| "the clients did not start")??;
    let mut inputs: Vec<_> = lively.iter_mut().flat_map(|(inputs, _)| inputs).collect();
    tactum_testkit::eventually("all subscribe", || {
        inputs.iter_mut().all(|input| input.latest().is_some())
    });
    let _frozen = (clients > 0)
        .then(|| frozen_client(&site))
        .transpose()
        .map_err(|error| error.to_string())?;
    std::thread::sleep(Duration::from_secs(1));
    if !inputs.iter().all(|input| input.connected() && input.has_news()) {
        return Err("a client got no updates".into());
    }
    running.child.wait().map_err(|error| error.to_string())?;
    let result = std::fs::read_to_string(folder.path().join("out/result.json"))
        .map_err(|error| error.to_string())?;
    let run = &json(&result)?["runs"][0];
    if run["realtime"] != true {
        return Err(format!("not real-time: {}", run["limitations"]));
    }
    Ok(["lateness", "execution"].map(|series| figure(&run["series"][series]["p99_ns"])))
}

/// Clients on the loop's own CPU empty its caches, as any other program would. Those that keep off
/// it, like those of other hosts, show what serving them costs.
pub fn clients(scores: &mut Scores) -> Result<(), String> {
    let anywhere = sched::affinity().map_err(|error| error.to_string())?;
    let round = |_| {
        let (alone, watched) = (loop_with(0, &anywhere)?, loop_with(100, &anywhere)?);
        let apart = loop_with(100, &CpuSet::one(0))?;
        println!(
            "  p99 of lateness and execution in ns: alone {alone:?}, with 100 clients {watched:?}, \
             with those on CPU 0 {apart:?}"
        );
        Ok([alone, watched, apart])
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_, String>>()?;
    for (column, series) in ["lateness", "execution"].iter().enumerate() {
        let noise = rounds.iter().map(|[alone, ..]| alone[column]).fold(0.0, f64::max);
        let [watched, apart] =
            [1, 2].map(|case| median(rounds.iter().map(|all| all[case][column])));
        let what = format!("{series} p99 with 100 clients / the highest without");
        scores.judge(&what, watched / noise, 0.0..=1.0).sides(watched, noise, "ns");
        let what = format!("{series} p99 with them on the other CPU / the highest without");
        scores.note(&what, apart / noise).sides(apart, noise, "ns");
    }
    Ok(())
}
