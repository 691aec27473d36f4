//! The wiring as a drawing. An edge is dashed if its value does not arrive in the same step.

use std::fmt::Write;

use crate::file::Loop;

struct Edge {
    from: usize,
    to: usize,
    label: String,
    late: bool,
}

/// Only what needs no quoting in either language. Names of blocks are like that anyway.
fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_alphanumeric() || "_-. ".contains(c) { c } else { '_' }).collect()
}

fn edges(plan: &Loop) -> impl Iterator<Item = Edge> {
    plan.links.iter().enumerate().flat_map(move |(to, links)| {
        links.reads.iter().filter_map(move |read| {
            let signal = &plan.layout.signals[read.signal];
            let from = signal.part?;
            let port = signal.name.split_once('.').map(|(_, port)| port);
            let key = Some(read.key.as_str())
                .filter(|key| !key.starts_with("input") && *key != signal.name);
            let label: Vec<_> = port.into_iter().chain(key).map(plain).collect();
            let crosses = plan.parts[from].thread != plan.parts[to].thread;
            Some(Edge {
                from,
                to,
                label: label.join(" → "),
                late: read.late || links.no_feedthrough || crosses,
            })
        })
    })
}

/// Each part of a thread with the lines of its label.
fn nodes(plan: &Loop, thread: usize) -> impl Iterator<Item = (usize, Vec<String>)> {
    let parts = plan.parts.iter().enumerate().filter(move |(_, part)| part.thread == thread);
    parts.map(|(index, part)| {
        let states: Vec<_> =
            plan.states.of_part[index].iter().map(|&it| &*plan.states.all[it].name).collect();
        let only = (!states.is_empty()).then(|| format!("in {}", states.join(", ")));
        (index, [part.name.to_string(), plain(part.type_name())].into_iter().chain(only).collect())
    })
}

/// For Graphviz.
pub fn dot(plan: &Loop) -> String {
    let mut text = String::from("digraph {\n  rankdir=LR\n  node [shape=box]\n");
    for (index, thread) in plan.threads.iter().enumerate() {
        let _ = writeln!(
            text,
            "  subgraph cluster_{index} {{\n    label=\"{}, {}\"",
            thread.name, thread.period
        );
        for (part, label) in nodes(plan, index) {
            let shape = if plan.parts[part].is_block() { "" } else { " shape=box3d" };
            let _ = writeln!(text, "    n{part} [label=\"{}\"{shape}]", label.join("\\n"));
        }
        text.push_str("  }\n");
    }
    for Edge { from, to, label, late } in edges(plan) {
        let style = if late { " style=dashed" } else { "" };
        let _ = writeln!(text, "  n{from} -> n{to} [label=\"{label}\"{style}]");
    }
    text + "}\n"
}

/// For Markdown pages.
pub fn mermaid(plan: &Loop) -> String {
    let mut text = String::from("flowchart LR\n");
    for (index, thread) in plan.threads.iter().enumerate() {
        let _ = writeln!(text, "  subgraph t{index} [\"{}, {}\"]", thread.name, thread.period);
        for (part, label) in nodes(plan, index) {
            let (open, close) = if plan.parts[part].is_block() { ("[", "]") } else { ("[[", "]]") };
            let _ = writeln!(text, "    n{part}{open}\"{}\"{close}", label.join("<br>"));
        }
        text.push_str("  end\n");
    }
    for Edge { from, to, label, late } in edges(plan) {
        let label = if label.is_empty() { label } else { format!("|\"{label}\"|") };
        let _ = writeln!(text, "  n{from} {}{label} n{to}", if late { "-.->" } else { "-->" });
    }
    text
}
