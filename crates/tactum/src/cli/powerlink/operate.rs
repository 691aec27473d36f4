//! `tactum powerlink scan`, `status`, `nmt`, `force`, `release` and `acknowledge`

use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;
use tactum_core::units::{counted, grouped};
use tactum_core::{Nanos, text};
use tactum_powerlink::wire::{NmtCommand, NodeId, error_register_names};
use tactum_workloads::powerlink::operate::{LineStatus, NodeLine, Query, Reading, Sighting};

use super::reach::{Reach, Way, cannot, node_id, print_json, print_lines};
use crate::cli::failure::{Failure, Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// List the nodes that answer, on a running line or on one without a managing node
    Scan(Listing),
    /// Show the nodes, inputs and errors of a running line
    Status(Listing),
    /// Give a node of a running line an NMT command
    Nmt {
        #[arg(ignore_case = true)]
        command: Nmt,
        /// A node id, `all`, or `mn` to restart or start the whole network
        #[arg(value_parser = target)]
        node: NodeId,
        #[command(flatten)]
        reach: Reach,
    },
    /// Hold an output of a running, armed line at a value
    Force {
        signal: String,
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        reach: Reach,
    },
    /// End the forcing of an output
    Release {
        /// An output, or `all` [default: all]
        signal: Option<String>,
        #[command(flatten)]
        reach: Reach,
    },
    /// Let outputs reach a node again that has come back
    Acknowledge {
        /// A node id, or `all` [default: all]
        #[arg(value_parser = node_or_all)]
        node: Option<NodeId>,
        #[command(flatten)]
        reach: Reach,
    },
}

#[derive(Args)]
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reach: Reach,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Nmt {
    #[value(alias = "StartNode")]
    Start,
    #[value(alias = "StopNode")]
    Stop,
    #[value(alias = "EnterPreOperational2")]
    PreOperational,
    #[value(alias = "EnableReadyToOperate")]
    Ready,
    #[value(alias = "ResetNode")]
    Reset,
    #[value(alias = "ResetCommunication")]
    ResetCommunication,
    #[value(alias = "ResetConfiguration")]
    ResetConfiguration,
    #[value(alias = "SwReset")]
    SwReset,
}

impl From<Nmt> for NmtCommand {
    fn from(command: Nmt) -> Self {
        match command {
            Nmt::Start => Self::StartNode,
            Nmt::Stop => Self::StopNode,
            Nmt::PreOperational => Self::EnterPreOperational2,
            Nmt::Ready => Self::EnableReadyToOperate,
            Nmt::Reset => Self::ResetNode,
            Nmt::ResetCommunication => Self::ResetCommunication,
            Nmt::ResetConfiguration => Self::ResetConfiguration,
            Nmt::SwReset => Self::SwReset,
        }
    }
}

fn target(text: &str) -> Result<NodeId, &'static str> {
    match &*text.to_lowercase() {
        "mn" | "240" => Ok(NodeId::MN),
        other => node_or_all(other),
    }
}

fn node_or_all(text: &str) -> Result<NodeId, &'static str> {
    match &*text.to_lowercase() {
        "all" | "255" => Ok(NodeId::BROADCAST),
        id => node_id(id),
    }
}

pub fn run(command: Command) -> Result<Outcome, Failure> {
    let ask = |reach: Reach, query| Ok::<u64, Failure>(reach.line()?.ask(&query)?);
    let lines = match command {
        Command::Scan(Listing { json, reach }) => {
            let nodes = match reach.open()? {
                Way::Line(mut client) => client.ask(&Query::Scan)?,
                Way::Direct(mut direct) => direct.scan().map_err(cannot)?,
            };
            if json {
                return print_json(&json!({ "nodes": nodes })).map(|()| Outcome::Done);
            }
            scan_text(&nodes)
        }
        Command::Status(Listing { json, reach }) => {
            let status = reach.line()?.ask(&Query::Status)?;
            if json {
                return print_json(&json!(status)).map(|()| Outcome::Done);
            }
            status_text(&status)
        }
        Command::Nmt { command, node, reach } => {
            let command = NmtCommand::from(command);
            ask(reach, Query::Nmt { node: node.0, command: command.code() })?;
            vec![format!("{command} is accepted; `tactum powerlink status` shows what follows.")]
        }
        Command::Force { signal, value, reach } => {
            let line = format!("{signal} is forced to {value} until it is released.");
            ask(reach, Query::Force { signal, value })?;
            vec![line]
        }
        Command::Release { signal, reach } => {
            let signal = signal.filter(|name| !name.eq_ignore_ascii_case("all"));
            vec![format!("{} released.", counted(ask(reach, Query::Release { signal })?, "output"))]
        }
        Command::Acknowledge { node, reach } => {
            let node = node.unwrap_or(NodeId::BROADCAST).0;
            vec![match ask(reach, Query::Acknowledge { node })? {
                0 => {
                    "Nothing to acknowledge: a node must be Operational again first, and any data \
                      that it takes from other nodes valid."
                        .into()
                }
                count => format!("{} acknowledged.", counted(count, "node")),
            }]
        }
    };
    print_lines(&lines).map(|()| Outcome::Done)
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<String> {
    text::columns([head.map(String::from)].into_iter().chain(rows), &[])
}

fn scan_text(nodes: &[Sighting]) -> Vec<String> {
    if nodes.is_empty() {
        return vec!["No node answers.".into()];
    }
    let row = |node: &Sighting| {
        let [vendor, product, revision, serial] =
            [node.vendor, node.product, node.revision, node.serial].map(|n| format!("{n:#x}"));
        let id = format!("{}{}", node.id, if node.configured == Some(false) { "*" } else { "" });
        let [state, mac, name] = [&node.state, &node.mac, &node.name].map(String::clone);
        [id, state, mac, vendor, product, revision, serial, name]
    };
    let head = ["node", "state", "MAC", "vendor", "product", "revision", "serial", "name"];
    let mut lines = table(head, nodes.iter().map(row));
    if nodes.iter().any(|node| node.configured == Some(false)) {
        lines.push("* is not in the running network's file".into());
    }
    lines.push(String::new());
    for alike in nodes.chunk_by(|a, b| a.features == b.features) {
        let ids: Vec<_> = alike.iter().map(|node| node.id.to_string()).collect();
        lines.push(format!("Features of {}: {}", ids.join(", "), alike[0].features.join(", ")));
    }
    lines
}

fn status_text(status: &LineStatus) -> Vec<String> {
    let LineStatus { interface, state, waiting_for, .. } = status;
    let (cycle, outputs) = (Nanos(status.cycle_ns), if status.armed { "armed" } else { "safe" });
    let row = |node: &NodeLine| {
        let remark = match node.error_register {
            0 => node.waiting_for.clone(),
            register => format!("{}; errors: {}", node.waiting_for, error_register_names(register)),
        };
        let response = node.mean_response_ns.map_or("-".into(), |mean| Nanos(mean).to_string());
        let [lost, resets] = [node.pres_lost, node.resets].map(grouped);
        [node.id.to_string(), node.name.clone(), node.state.clone(), response, lost, resets, remark]
    };
    let mut lines = vec![
        format!("MN on {interface} is {state} at {cycle}, outputs {outputs}: {waiting_for}"),
        String::new(),
    ];
    let head = ["node", "name", "state", "response", "lost", "resets", ""];
    lines.extend(table(head, status.nodes.iter().map(row)));
    for (title, readings) in [("input", &status.inputs), ("forced output", &status.forced)] {
        let row = |Reading { name, scalar_type, value }: &Reading| {
            let value = if value.is_null() { "no valid data".into() } else { value.to_string() };
            [name.clone(), scalar_type.clone(), value]
        };
        if !readings.is_empty() {
            lines.push(String::new());
            lines.extend(table([title, "type", "value"], readings.iter().map(row)));
        }
    }
    if !status.errors.is_empty() {
        lines.push(String::new());
        let rows = status.errors.iter().map(|error| {
            let at = format!("{:.3} s", Nanos(error.at_ns).as_secs_f64());
            [at, error.node.to_string(), error.text.clone()]
        });
        lines.extend(table(["time", "node", "error"], rows));
    }
    lines
}
