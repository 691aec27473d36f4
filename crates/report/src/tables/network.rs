//! The nodes of a network, and what happened among them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tactum_core::Nanos;
use tactum_core::units::grouped;
use tactum_results::{Node, Run};

use super::{Row, Table, Times, Tone, cell, known};
use crate::case::total;

const TROUBLE: [&str; 4] = ["lost", "resets", "aborts", "errors"];

/// Of more than `most` nodes, those that fared worst.
pub fn nodes(run: &Run, times: Times, most: usize) -> Table {
    let mut table = Table::default()
        .numbers(&["node"])
        .text(&["role", "last state"])
        .numbers(&["answers"])
        .numbers(&TROUBLE)
        .numbers_under(&times.heading("response"), &["min", "p50", "p99", "max"]);
    let mut shown: Vec<&Node> = run.nodes.iter().collect();
    shown.sort_by_key(|node| {
        let slowest = node.response.as_ref().and_then(|series| series.max_ns);
        (node.is_operational(), Reverse((node.counters.get("lost"), slowest)))
    });
    shown.truncate(most);
    shown.sort_by_key(|node| node.id);
    for node in &shown {
        let count = |name: &str| node.counters.get(name).copied();
        let mut cells = vec![
            cell(node.id),
            cell(&node.role),
            known(node.state.as_ref()).toned_if(!node.is_operational(), Tone::Warn),
            known(count("responses").map(grouped)),
        ];
        let trouble =
            |name| known(count(name).map(grouped)).toned_if(count(name) > Some(0), Tone::Warn);
        cells.extend(TROUBLE.map(trouble));
        let figures = node.response.as_ref().map(|s| [s.min_ns, s.p50_ns, s.p99_ns, s.max_ns]);
        cells.extend(figures.unwrap_or_default().map(|ns| times.exact(ns)));
        table.row(cells);
    }
    if shown.len() < run.nodes.len() {
        let all = run.nodes.len();
        table.footnotes.push(format!("The {most} of {all} nodes that fared worst."));
    }
    table.pruned()
}

pub fn identities(run: &Run) -> Table {
    let mut table = Table::default().numbers(&["node"]).text(&["identity"]);
    for node in &run.nodes {
        if let Some(identity) = &node.identity {
            table.row([cell(node.id), cell(identity)]);
        }
    }
    table
}

/// The first `most` of each kind, in order of time.
pub fn events(run: &Run, most: usize) -> Table {
    let mut table = Table::default().numbers(&["at (s)", "frame"]).text(&["who", "kind"]);
    let mut seen = BTreeMap::<&str, usize>::new();
    for event in &run.events {
        let count = seen.entry(&event.kind).or_default();
        *count += 1;
        if *count <= most {
            let cells = vec![
                cell(format!("{:.6}", Nanos(event.at_ns).as_secs_f64())),
                known(event.frame),
                cell(&event.subject),
                cell(&event.kind),
            ];
            table.rows.push(Row { cells, note: Some(cell(&event.text)) });
        }
    }
    let all = total(run.event_counts().into_values());
    if all > table.rows.len() as u64 {
        let (all, kept) = (grouped(all), grouped(run.events.len() as u64));
        let note =
            format!("The first {most} of each kind. Of {all} events, the result file has {kept}.");
        table.footnotes.push(note);
    }
    // As a note, the text is wrapped where a cell would be cut.
    table.pruned().text(&["what"])
}
