//! The table with which a qualification opens.

use tactum_core::Nanos;
use tactum_results::{Answer, ResultFile};

use super::{Cell, Row, Table, Tone, cell, known};

const ESTIMATES: &str = "A cycle is held if its work starts in its first half or, where the work is \
    timed, ends within it, and nothing is lost. Cycles other than the measured one are estimates.";

/// With every text in a column, for a page.
pub fn wide(result: &ResultFile) -> Table {
    let mut table = columns().prose(&["what limits it", "what to do next"]);
    for (answer, next) in with_next_steps(result) {
        let next = next.unwrap_or_else(|| Tone::Quiet.cell("As above."));
        table.row(figures(answer).into_iter().chain([cell(&answer.limit), next]));
    }
    table.pruned()
}

/// With the texts below each row, where a terminal can wrap them.
pub fn narrow(result: &ResultFile) -> Table {
    let mut table = columns();
    for (answer, next) in with_next_steps(result) {
        let next = next.map_or("as above".into(), |next| next.text);
        let note = cell(format!("limit: {}\nnext: {next}", answer.limit));
        table.rows.push(Row { cells: figures(answer), note: Some(note) });
    }
    table.pruned()
}

fn columns() -> Table {
    let table = Table::default().text(&["workload", "outcome"]).numbers(&["measured at"]);
    let table = table.numbers_under("holds", &["always", "99.9 %"]);
    Table { footnotes: vec![ESTIMATES.into()], ..table.numbers(&["worst"]).text(&["of"]) }
}

/// No step where it is that of the row above.
fn with_next_steps(result: &ResultFile) -> impl Iterator<Item = (&Answer, Option<Cell>)> {
    let mut above = None;
    result.summary.answers.iter().map(move |answer| {
        let is_new = above.replace(&answer.next) != Some(&answer.next);
        (answer, is_new.then(|| cell(&answer.next)))
    })
}

fn figures(answer: &Answer) -> Vec<Cell> {
    let held = |cycle: Option<i64>| match (cycle, answer.cycle_ns.and(answer.worst_ns)) {
        (Some(cycle), _) => Tone::Strong.cell(Nanos(cycle)),
        (None, Some(_)) => Tone::Warn.cell("none"),
        (None, None) => known(None::<Nanos>),
    };
    vec![
        Tone::Strong.cell(&answer.name),
        answer.passed.map_or(known(None::<&str>), |it| super::verdict::outcome(it, "pass", "fail")),
        known(answer.cycle_ns.map(Nanos)),
        held(answer.holds_ns),
        held(answer.holds_p999_ns),
        known(answer.worst_ns.map(Nanos)),
        known(answer.series.as_ref()),
    ]
}
