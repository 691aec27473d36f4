//! Plans, and what the two machines of a test tell each other.

use std::fs::File;

use serde_json::json;
use tactum_plans::far::{self, Order, Ready, SentFile};
use tactum_plans::plan::Plan;
use tactum_results::{ResultFile, store};

use crate::Seeds;
use crate::input::{Folder, accepted, source};
use crate::results::{imported, own_logs, show};
use crate::seeds::texts;

pub(crate) fn read_plan(input: &[u8]) -> Option<Plan> {
    source("plan.yaml", input).and_then(|source| accepted(Plan::read(&source)))
}

pub fn plan(input: &[u8]) -> bool {
    let Some(mut plan) = read_plan(input) else { return false };
    for step in plan.steps() {
        let _ = (plan.names(&step), plan.duration(&step).to_string());
    }
    plan.retain(&Vec::from_iter((0..plan.workloads.len()).map(|index| index != 1)));
    plan.steps();
    true
}

pub fn plan_seeds(seeds: &Seeds) -> Vec<Vec<u8>> {
    let forms = "format: 1\ntrace: no\ncpu: [0, 1]\nworkloads:\n  timer: { require: { missed: 1%, wakeup.p99: 1ms } }\n  \
                 tsn:\n  rpc: { loads: [] }\ntogether: [{ workloads: [timer, rpc], loads: all, costs: no }]\n";
    [seeds.files(&["plans"], &["yaml"]), texts(&[forms])].concat()
}

/// All that comes through `ssh`, in either direction.
pub fn far_end(input: &[u8]) -> bool {
    let folder = Folder::new();
    let connection = File::open(folder.write("connection", input)).expect("a temporary file");
    let heard = far::fuzzing::hear(connection).expect("threads");
    heard.orders.iter().flat_map(|order| &order.files).for_each(|file| _ = file.bytes());
    heard.loads.iter().for_each(|load| _ = accepted(tactum_host::load::parse(load)));
    let Some(Ready { name, host, .. }) = heard.ready else { return !heard.orders.is_empty() };
    let mut result = ResultFile { format: 1, runs: heard.runs, ..ResultFile::default() };
    result.runs.iter_mut().for_each(|run| run.host.clone_from(&name));
    result.hosts.insert(name, host);
    // The far end is the same program, which makes no run that a file would be refused for.
    let stored = folder.write("result.json", store::to_json(&result).as_bytes());
    accepted(store::load(&stored)).map(|result| show(result, input)).is_some()
}

pub fn far_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let files = vec![SentFile::new("network.cdc", true, &[0, 10, 255])];
    let order = Order { command: "cn".into(), files, ..Order::default() };
    let runs = imported(&own_logs()[1]).expect("a sound log").runs;
    let limitation = json!({ "cause": "a", "fix": "b" });
    let to_far = vec![
        json!({ "Order": { "order": order, "patience": { "secs": 10, "nanos": 0 } } }),
        json!({ "Start": { "load": "cpu+disk", "is_shared": false } }),
        json!({ "Stop": { "early": false } }),
        json!("Quit"),
    ];
    let from_far = vec![
        json!({ "Ready": Ready { name: "far".into(), ..Ready::default() } }),
        json!({ "Limitations": [limitation] }),
        json!({ "Finished": runs }),
    ];
    let lines = |messages: Vec<_>| {
        let lines = messages.iter().map(|message| format!("tactum-far-end:{message}\n"));
        format!("Welcome\ntactum-far-end:version 1\ntactum-far-end:\n{}", String::from_iter(lines))
    };
    [to_far, from_far].map(|messages| lines(messages).into_bytes()).into()
}
