//! The tests beneath the latency, each as a titled table.

use tactum_core::Nanos;
use tactum_core::units::grouped;
use tactum_results::{Diagnosis, GapTotal, IdleInquiry};

use super::{Table, Times, cell, known};

pub fn all(diagnosis: &Diagnosis, times: Times) -> Vec<(&'static str, Table)> {
    let mut tables = vec![
        ("Timer latency in the kernel", timerlat(diagnosis, times)),
        ("Gaps in time", gaps(diagnosis)),
    ];
    tables.extend(
        diagnosis.idle.as_ref().map(|inquiry| ("Idle against loaded", idle(inquiry, times))),
    );
    tables
}

pub fn not_measured(diagnosis: &Diagnosis) -> impl Iterator<Item = String> {
    diagnosis
        .not_measured
        .iter()
        .map(|why| format!("Not measured: {}. Fix: {}.", why.cause, why.fix))
}

fn timerlat(diagnosis: &Diagnosis, times: Times) -> Table {
    let mut table = Table::default().text(&["load"]).numbers(&["CPU", "cycle", "samples", "lost"]);
    for context in ["in the interrupt", "in a kernel thread"] {
        table = table.numbers_under(&times.heading(context), &["p50", "p99", "max"]);
    }
    for timer in &diagnosis.timerlat {
        let conditions = [
            cell(&timer.load),
            cell(timer.cpu),
            cell(Nanos(timer.cycle_ns)),
            cell(grouped(timer.irq.count)),
            known((timer.lost > 0).then(|| grouped(timer.lost))),
        ];
        let figures = [&timer.irq, &timer.thread].map(|it| [it.p50_ns, it.p99_ns, it.max_ns]);
        table.row(
            conditions.into_iter().chain(figures.as_flattened().iter().map(|ns| times.exact(*ns))),
        );
    }
    let note = "By the timerlat tracer. The interrupt's figure is the nearest that this kernel \
                comes to a co-kernel's, and no program runs there.";
    table.footnotes.push(note.into());
    table.pruned()
}

fn gaps(diagnosis: &Diagnosis) -> Table {
    let mut table = Table::default().numbers(&["CPU", "spun for"]);
    for kind in ["all gaps", "firmware or hypervisor"] {
        table = table.numbers_under(kind, &["count", "total", "longest"]);
    }
    table = table.numbers(&["SMIs", "steal"]);
    let figures = |total: Option<GapTotal>| {
        [
            known(total.map(|total| grouped(total.count))),
            known(total.filter(|total| total.count > 0).map(|total| Nanos(total.total_ns))),
            known(total.and_then(|total| total.max_ns).map(Nanos)),
        ]
    };
    for gaps in &diagnosis.gaps {
        let cells = [cell(gaps.cpu), cell(Nanos(gaps.duration_ns))].into_iter();
        let cells = cells.chain(figures(Some(gaps.all))).chain(figures(gaps.beneath_kernel));
        let steal = gaps.steal_ns.filter(|ns| *ns > 0).map(Nanos);
        table.row(cells.chain([known(gaps.smis), known(steal)]));
    }
    table.footnotes.extend(diagnosis.gaps.first().map(|gaps| {
        let who = if gaps.realtime { "A real-time" } else { "An ordinary" };
        let threshold = Nanos(gaps.threshold_ns);
        format!("{who} thread read the clock without pause. Gaps above {threshold} count.")
    }));
    table.pruned()
}

fn idle(inquiry: &IdleInquiry, times: Times) -> Table {
    let table = Table::default().text(&["condition"]);
    let table = table.numbers_under(&times.heading("wakeup"), &["p50", "p99", "max"]);
    let mut table = table.numbers(&["gap closed"]);
    for trial in &inquiry.trials {
        let figures = [trial.p50_ns, trial.p99_ns, trial.max_ns].map(|ns| times.exact(Some(ns)));
        let closed =
            trial.gap_closed.map(|share| format!("{:.0} %", share.clamp(0.0, 1.0) * 100.0));
        table
            .row([cell(trial.condition.words())].into_iter().chain(figures).chain([known(closed)]));
    }
    table.footnotes.push(format!(
        "A thread on CPU {} that sleeps for {}. Deep idle states are allowed unless stated.",
        inquiry.cpu,
        Nanos(inquiry.cycle_ns)
    ));
    table.pruned()
}
