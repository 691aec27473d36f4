//! Results as one HTML file that needs no script and nothing from outside.

mod chart;
mod comparison;
mod figures;
mod network;
mod page;
mod result;
mod scale;

use tactum_results::ResultFile;
use tactum_results::compare::Comparison;

use page::{IndexEntry, Page};

/// Several results follow each other, after a list of their verdicts.
pub fn html(results: &[ResultFile]) -> String {
    let entry = |file| IndexEntry {
        title: result::title(file),
        started: result::started(file).unwrap_or_default(),
        verdict: result::verdict(file),
    };
    let (title, index) = match results {
        [only] => (format!("{}: {}", result::title(only), only.verdict.name()), Vec::new()),
        _ => (format!("{} results", results.len()), results.iter().map(entry).collect()),
    };
    Page { title, index, parts: results.iter().map(result::part).collect() }.render()
}

/// `a` and `b` are the results that were compared; their histograms are drawn over each other.
pub fn comparison_html(comparison: &Comparison, a: &ResultFile, b: &ResultFile) -> String {
    let part = comparison::part(comparison, a, b);
    Page { title: part.title.clone(), index: Vec::new(), parts: vec![part] }.render()
}
