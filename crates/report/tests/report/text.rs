use tactum_report::terminal::{self, Style};

use crate::{PLAIN, assert_in_order, fixtures, terminal_texts};

fn row<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    let line = text.lines().find(|line| line.trim_start().starts_with(start));
    line.unwrap_or_else(|| panic!("no row `{start}` in:\n{text}")).split_whitespace().collect()
}

#[test]
fn every_text_fits_100_columns() {
    let mut long = fixtures::qualification(14_000.0);
    long.runs[0].load = Some(format!("cmd:stress-ng {}", "--cpu 4 ".repeat(30)));
    long.runs[0].cycles = 57_600_000;
    long.summary.proof = "Many words. ".repeat(40);
    for result in fixtures::every_kind().into_iter().chain([long]) {
        for text in terminal_texts("a", &result, &fixtures::qualification(9_000.0), PLAIN) {
            assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
        }
    }
}

#[test]
fn the_table_comes_first_and_the_verdict_last() {
    let text = terminal::result(&fixtures::qualification(14_000.0), PLAIN);
    let idle = "idle sleep 1 7,000 2 14.5 170 1251 14.5 170 1251 1.2 late-timer";
    assert_eq!(row(&text, "idle").join(" "), idle);
    assert_eq!(row(&text, "✗ failed")[2..4], ["build,", "hybrid"], "the worst failure leads");
    assert!(text.ends_with("\nFAIL  This machine misses the budget of 2 ms under load.\n"));
}

#[test]
fn a_lower_bound_is_marked() {
    let text = terminal::result(&fixtures::imported(), PLAIN);
    assert_eq!(row(&text, "unknown"), ["unknown", "10,000", "3", "≥100", "812"]);
}

#[test]
fn many_threads_share_a_row_and_the_worst_cpu_is_named() {
    let text = terminal::result(&fixtures::many_cpus(), PLAIN);
    assert_eq!(row(&text, "idle")[2..4], ["0-63", "448,000"]);
    assert_eq!(row(&text, "17 ")[2..4], ["77", "ms"]);
}

#[test]
fn an_audit_explains_only_what_needs_attention_unless_asked() {
    let findings = &fixtures::qualification(9_000.0).hosts["cell-7"].audit;
    let text = terminal::audit(findings, false, PLAIN);
    let parts = ["bad", "realtime: absent", "Install a", "warn", "cpupower", "unknown", "good"];
    assert_in_order(&text, &parts);
    assert!(!text.contains("permission denied"));
    assert!(terminal::audit(findings, true, PLAIN).contains("permission denied"));
    let brief = terminal::audit_brief(findings, PLAIN);
    assert_in_order(&brief, &["1 bad, 1 warn, 1 unknown, 1 good", "Preemption", "CPU governor"]);
}

#[test]
fn colour_changes_nothing_but_colour() {
    let (a, b) = (fixtures::troubled(), fixtures::qualification(14_000.0));
    let coloured = terminal_texts("a", &a, &b, Style { colour: true, ..PLAIN });
    for (coloured, plain) in coloured.iter().zip(terminal_texts("a", &a, &b, PLAIN)) {
        assert!(coloured.contains('\x1b'));
        let mut parts = coloured.split('\x1b');
        let mut stripped = parts.next().unwrap().to_owned();
        stripped.extend(parts.map(|part| part.split_once('m').unwrap().1));
        assert!(stripped.lines().map(str::trim_end).eq(plain.lines()), "{stripped}\n{plain}");
    }
}
