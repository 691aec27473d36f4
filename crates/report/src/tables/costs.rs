//! What simultaneous workloads cost each other.

use tactum_core::units::grouped;
use tactum_results::{Cost, CostFigures, ResultFile};

use super::{Table, Times, Tone, cell};

pub const TITLE: &str = "What each workload costs the others";
pub const TERMS: &str = "A row sets a workload's figures without and with another side by side, all \
    else being the same. Each comes from one run, so a small difference may be chance, and one in \
    the maximum often is.";

/// A p99 that grows by this factor, and by this many nanoseconds, stands out.
const NOTABLE: (f64, i64) = (1.5, 1_000);

pub fn costs(result: &ResultFile, times: Times) -> Table {
    let mut table = Table::default().text(&["workload", "series", "load", "cost of"]);
    for name in ["p50", "p99", "max"] {
        table = table.numbers_under(&times.heading(name), &["without", "with"]);
    }
    table = table.numbers_under("missed", &["without", "with"]);
    let mut above = None;
    for Cost { name, of, load, series, without, with, .. } in &result.summary.costs {
        let is_new = above.replace(name) != Some(name);
        let once = |text: &str| cell(if is_new { text } else { "" });
        table.row([
            once(name),
            once(series),
            cell(load),
            cell(of.join("+")),
            times.exact(without.p50_ns),
            times.exact(with.p50_ns),
            times.exact(without.p99_ns),
            times.exact(with.p99_ns).toned_if(is_notable(without, with), Tone::Warn),
            times.exact(without.max_ns),
            times.exact(with.max_ns),
            cell(grouped(without.missed)),
            cell(grouped(with.missed)),
        ]);
    }
    table
}

fn is_notable(without: &CostFigures, with: &CostFigures) -> bool {
    without.p99_ns.zip(with.p99_ns).is_some_and(|(without, with)| {
        with as f64 > without as f64 * NOTABLE.0 && with.saturating_sub(without) > NOTABLE.1
    })
}
