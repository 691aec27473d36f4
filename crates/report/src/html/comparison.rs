//! The part of a page that sets two results side by side.

use tactum_core::text;
use tactum_results::compare::{Comparison, Difference, Side};
use tactum_results::{ResultFile, Series};

use super::chart::{self, Trace};
use super::page::{Block, Figure, Part, Verdict, headed, introduced, sections, table};
use super::result;
use crate::case::grouped_by;
use crate::tables::{Table, Times, Tone, cell, comparison as tables, verdict};

const READING_CHARTS: &str = "A is filled and B is a line. Counts are logarithmic and not scaled, \
    so a longer run, or one with more threads, stands higher. A triangle marks the exact maximum.";

pub fn part(comparison: &Comparison, a: &ResultFile, b: &ResultFile) -> Part {
    let (word, headline) = tables::outcome(comparison);
    let sides = vec![
        ("A".into(), cell(describe(&comparison.a, a))),
        ("B".into(), cell(describe(&comparison.b, b))),
        ("Rule".into(), cell(tables::rule(comparison))),
    ];
    let caveats = [("A", a), ("B", b)].into_iter().flat_map(|(label, result)| {
        result.summary.caveats.iter().map(move |caveat| format!("{label}: {caveat}"))
    });
    let caveats: Vec<_> = caveats.collect();
    let caveats = (!caveats.is_empty()).then_some(Block::Caveats(caveats));

    let mut figures = table(tables::figures(comparison, Times::WithUnit));
    figures.extend(table(tables::searches(comparison)));
    figures.extend(headed("Not compared", table(tables::unpaired(comparison))));
    let differences = tables::differences(comparison)
        .into_iter()
        .flat_map(|(title, differences)| headed(title, table(side_by_side(differences))));
    let commands =
        [("A", a), ("B", b)].into_iter().filter(|(_, result)| !result.command.is_empty());
    let commands = commands.flat_map(|(label, result)| {
        headed(label, vec![Block::Code(text::shell_line(&result.command))])
    });
    Part {
        kind: "Comparison".into(),
        title: format!("{} → {}", comparison.a.name, comparison.b.name),
        subtitle: Vec::new(),
        verdict: Verdict { word, flags: Vec::new(), headline },
        reasons: [Block::Facts(sides)].into_iter().chain(caveats).collect(),
        sections: sections([
            ("Figures", figures),
            ("What else differs", differences.collect()),
            ("Distributions", introduced(READING_CHARTS, overlays(comparison, a, b))),
            ("Commands", commands.collect()),
        ]),
    }
}

fn describe(side: &Side, file: &ResultFile) -> String {
    let kernel = file.hosts.values().find_map(|host| host.kernel.as_ref());
    let parts =
        [Some(result::title(file)), kernel.map(|k| format!("Linux {k}")), result::started(file)];
    let standing = [side.verdict.name()].into_iter().chain(verdict::flags(file)).map(Into::into);
    let parts: Vec<String> = parts.into_iter().flatten().chain(standing).collect();
    format!("{}\n{}", side.name, parts.join(" · "))
}

fn side_by_side(differences: &[Difference]) -> Table {
    let mut table = Table::default().text(&["", "A", "B"]);
    let value = |value: &Option<String>| value.as_ref().map_or(Tone::Quiet.cell("unknown"), cell);
    for Difference { name, a, b } in differences {
        table.row([Tone::Strong.cell(name), value(a), value(b)]);
    }
    table
}

fn overlays(comparison: &Comparison, a: &ResultFile, b: &ResultFile) -> Vec<Block> {
    let mut panels = Vec::new();
    for (pair, name) in comparison.pairs.iter().zip(tables::pair_names(comparison)) {
        for series in &pair.series {
            let traces =
                [("A", a, &pair.a_runs), ("B", b, &pair.b_runs)].map(|(label, file, ids)| Trace {
                    name: label.into(),
                    series: series_of(file, ids, &series.name),
                });
            panels.push((&series.name, format!("{name}: {}", series.name), traces));
        }
    }
    let by_series = grouped_by(panels, |&(series, ..)| series).into_iter().flat_map(|panels| {
        let traces = panels.iter().flat_map(|(.., traces)| traces);
        let scale = chart::shared_scale(traces, std::iter::empty());
        let figures = panels.iter().filter_map(|(_, title, traces)| {
            let charts = vec![chart::histogram(traces, scale, None)?];
            let legend = Figure::legend(traces);
            Some(Block::Figure(Figure {
                title: title.clone(),
                remark: String::new(),
                legend,
                charts,
            }))
        });
        let figures: Vec<_> = figures.collect();
        headed(panels[0].0, Vec::from_iter((!figures.is_empty()).then_some(Block::Pairs(figures))))
    });
    by_series.collect()
}

fn series_of<'a>(file: &'a ResultFile, ids: &[String], name: &str) -> Vec<&'a Series> {
    let runs = file.runs.iter().filter(|run| ids.contains(&run.id));
    runs.filter_map(|run| run.series.get(name)).collect()
}
