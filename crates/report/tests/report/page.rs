use tactum_report::html;
use tactum_results::Answer;

use crate::{assert_in_order, fixtures, pages};

#[test]
fn the_verdict_comes_first_and_the_command_last() {
    let page = html(&[fixtures::qualification(14_000.0)]);
    assert_in_order(
        &page,
        &[
            ">fail<",
            "misses the budget of 2 ms",
            "The network load did no work.",
            "would hold",
            "Failed checks",
            "Forbid deep idle states.",
            "<h2>Overview",
            "Load: idle",
            "budget 2 ms</text>",
            "Load: all",
            "Late because the timer interrupt came late",
            "kworker",
            "did no work, so it was no load",
            "Could not be read: thermal throttles",
            "hrtimer: interrupt took",
            "Preemption",
            "CPU governor",
            "Clock source",
            "6.12.0-amd64",
            "tactum qualify --budget &#x27;2 ms&#x27;",
        ],
    );
    assert_eq!(page.matches("aria-label=\"Histogram: lateness").count(), 16);
    assert_eq!(page.matches("aria-label=\"Worst sample over time").count(), 16);
    assert_eq!(page.matches("class=\"trace2\"").count(), 32, "wakeup is in every chart");
}

#[test]
fn what_weakens_a_result_stands_before_its_headline() {
    let page = html(&[fixtures::troubled()]);
    let flags = ["partly not real-time", "interrupted", "runs skipped", "class=\"headline\""];
    assert_in_order(&page, &flags);
    assert_in_order(&page, &["skipped: the folder is read-only", "SCHED_FIFO was refused"]);
}

#[test]
fn advice_sets_commands_as_code_and_a_users_backticks_stay() {
    let mut result = fixtures::troubled();
    result.summary.advice = vec!["Try `a <b>` or `c`, <i>not</i> this `one.".into()];
    result.summary.answers =
        vec![Answer { next: "Run `tactum tune`.".into(), ..Answer::default() }];
    result.runs[0].load = Some("cmd:echo `date`".into());
    let parts = [
        "Run <code>tactum tune</code>.",
        "Try <code>a &lt;b&gt;</code> or <code>c</code>, &lt;i&gt;not",
        " this `one.</li>",
        ">cmd:echo `date`</td>",
    ];
    assert_in_order(&html(&[result]), &parts);
}

#[test]
fn an_import_shows_only_what_is_known() {
    let page = html(&[fixtures::imported()]);
    assert_in_order(&page, &["≥100 µs", "lower bound", "Unknown load"]);
    assert_eq!(page.matches("<svg").count(), 1);
    assert!(!page.contains("lateness") && !page.contains(">missed<"));
}

#[test]
fn a_search_charts_only_the_trial_that_settled_it() {
    let page = html(&[fixtures::search()]);
    assert_in_order(&page, &["at most 0.1 %: 50 µs", "not held", "<b>cpu, hybrid, 50 µs"]);
    assert_eq!(page.matches("<figure>").count(), 1);
}

#[test]
fn many_threads_share_a_chart() {
    let page = html(&[fixtures::many_cpus()]);
    assert_in_order(&page, &["Worst by CPU", "64 threads together", "max 77 ms"]);
    assert_eq!(page.matches("<figure>").count(), 2);
}

#[test]
fn other_workloads_show_their_series_checks_and_counters() {
    let page = html(&[fixtures::network()]);
    assert_in_order(&page, &["simulated: virtual wire", "Rtc.rtt", ">-1 µs<", "3 frames"]);
    assert_in_order(&page, &[">sent<", ">lost<", ">Rtc<", ">7,000<", ">3<"]);
}

#[test]
fn a_comparison_overlays_both_results() {
    let [_, page] =
        pages("x", &fixtures::qualification(9_000.0), &fixtures::qualification(14_000.0));
    assert_in_order(&page, &[">regression<", "9.3 µs → 14.5 µs ▲"]);
    assert_eq!(page.matches("class=\"trace1\"").count(), 32);
    assert_eq!(page.matches("class=\"trace2\"").count(), 32);
}

#[test]
fn a_page_needs_nothing_from_outside() {
    let [_, comparison] = pages("x", &fixtures::troubled(), &fixtures::imported());
    for page in [html(&fixtures::every_kind()), comparison] {
        for forbidden in ["<script", "<link", "<img", "<details", "src=", "url(", "@import", "://"]
        {
            assert!(!page.contains(forbidden), "{forbidden}");
        }
        for link in page.split("href=\"").skip(1) {
            let target = link.split('"').next().unwrap().strip_prefix('#').unwrap();
            assert_eq!(page.matches(&format!("id=\"{target}\"")).count(), 1, "{target}");
        }
    }
}
