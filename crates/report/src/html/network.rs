//! The nodes of a network: their figures, their states over time, and what happened.

use serde::Serialize;
use tactum_core::Nanos;
use tactum_results::{Node, ResultFile, Run};

use super::page::{Block, headed, table};
use crate::case::Naming;
use crate::tables::{Times, network};

const MOST_EVENTS_OF_A_KIND: usize = 50;
/// The width of a lane, in the units of its drawing.
const WIDTH: i64 = 1000;
/// Each has a colour in the style sheet. Any other state shares the one after them.
const STATES: [&str; 7] = [
    Node::RESET,
    "PreOperational1",
    "PreOperational2",
    "ReadyToOperate",
    Node::OPERATIONAL,
    "Stopped",
    Node::SILENT,
];

#[derive(Serialize)]
pub struct Lanes {
    legend: Vec<(usize, &'static str)>,
    lanes: Vec<Lane>,
    ticks: Vec<String>,
    remark: &'static str,
}

#[derive(Serialize)]
struct Lane {
    name: String,
    spans: Vec<Span>,
}

#[derive(Serialize)]
struct Span {
    x: i64,
    width: i64,
    colour: usize,
    title: String,
}

pub fn nodes(result: &ResultFile) -> Vec<Block> {
    per_run(result, |run| table(network::nodes(run, Times::WithUnit, usize::MAX)))
}

pub fn identities(result: &ResultFile) -> Vec<Block> {
    per_run(result, |run| table(network::identities(run)))
}

pub fn events(result: &ResultFile) -> Vec<Block> {
    per_run(result, |run| table(network::events(run, MOST_EVENTS_OF_A_KIND)))
}

pub fn states(result: &ResultFile) -> Vec<Block> {
    per_run(result, |run| lanes(run).map(Block::Lanes).into_iter().collect())
}

fn per_run(result: &ResultFile, describe: fn(&Run) -> Vec<Block>) -> Vec<Block> {
    let naming = Naming::of(result);
    let described = result.runs.iter().flat_map(|run| match result.runs.len() {
        1 => describe(run),
        _ => headed(&naming.run(run), describe(run)),
    });
    described.collect()
}

fn lanes(run: &Run) -> Option<Lanes> {
    let last = run.nodes.iter().flat_map(|node| &node.states).map(|change| change.at_ns).max()?;
    let end = last.max(run.duration_ns.unwrap_or(0)).max(1);
    let all: Vec<_> = run.nodes.iter().map(|node| (node, spans(node, end))).collect();
    let shape = |span: &Span| (span.x, span.width, span.colour);
    let alike = all.chunk_by(|(a, these), (b, those)| {
        b.id.checked_sub(a.id) == Some(1)
            && a.role == b.role
            && these.iter().map(shape).eq(those.iter().map(shape))
    });
    let lane = |same: &[(&Node, Vec<Span>)]| Lane {
        name: match same {
            [(first, _), .., (last, _)] => format!("{}-{}", first.id, last.id),
            [(only, _)] if only.role == Node::MANAGING => format!("MN {}", only.id),
            _ => same[0].0.id.to_string(),
        },
        spans: spans(same[0].0, end),
    };
    let used = |colour: usize| all.iter().flat_map(|(_, spans)| spans).any(|s| s.colour == colour);
    let cut = run.nodes.iter().any(|node| node.states_dropped > 0);
    Some(Lanes {
        legend: STATES.into_iter().chain(["other"]).enumerate().filter(|key| used(key.0)).collect(),
        lanes: alike.map(lane).collect(),
        ticks: (0..=4).map(|quarter| Nanos(end / 4 * quarter).to_string()).collect(),
        remark: if cut {
            "A lane ends early where its node changed state too often to list."
        } else {
            ""
        },
    })
}

/// However brief a state was, it shows, and the next one begins after it.
fn spans(node: &Node, end: i64) -> Vec<Span> {
    let place = |at: i64| (i128::from(at.max(0)) * i128::from(WIDTH) / i128::from(end)) as i64;
    let known_to = node.states.last().filter(|_| node.states_dropped > 0).map_or(end, |s| s.at_ns);
    let ends = node.states.iter().skip(1).map(|change| change.at_ns).chain([known_to]);
    let mut free = 0;
    let span = |(change, until): (&tactum_results::StateChange, i64)| {
        let x = place(change.at_ns).max(free).min(WIDTH - 1);
        free = place(until).max(x + 1);
        Span {
            x,
            width: free - x,
            colour: STATES.iter().position(|state| *state == change.state).unwrap_or(STATES.len()),
            title: format!("{} from {}", change.state, Nanos(change.at_ns)),
        }
    };
    node.states.iter().zip(ends).map(span).collect()
}
