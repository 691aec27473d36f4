//! The order and the sum of an audit.

use tactum_results::{Finding, Standing};

pub fn worst_first(findings: &[Finding]) -> Vec<&Finding> {
    let mut findings: Vec<_> = findings.iter().collect();
    findings.sort_by_key(|finding| finding.status);
    findings
}

/// `1 bad, 4 warn, 2 unknown, 20 good`.
pub fn tally(findings: &[Finding]) -> String {
    let counts =
        [Standing::Bad, Standing::Warn, Standing::Unknown, Standing::Good].map(|standing| {
            let count = findings.iter().filter(|finding| finding.status == standing).count();
            format!("{count} {}", standing.name())
        });
    counts.join(", ")
}
