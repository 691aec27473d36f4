//! Results that no measurement gives, but a file can hold.

use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use tactum_report::terminal::Style;
use tactum_results::{
    Bucket, CauseTotal, Check, LoadWork, ResultFile, Run, Series, Spike, Status, Timeline,
};

use crate::{fixtures, pages, terminal_texts};

fn time() -> impl Strategy<Value = i64> {
    let edges = select(&[i64::MIN, i64::MIN + 1, -1, 0, 1, 10, i64::MAX - 1, i64::MAX][..]);
    prop_oneof![edges, -2_000..50_000i64, (any::<i64>(), 0..64u32).prop_map(|(n, by)| n >> by)]
}

fn count() -> impl Strategy<Value = u64> {
    select(&[0, 1, 2, 7_000, u64::MAX][..])
}

prop_compose! {
    fn series()(
        count in count(),
        [min_ns, p50_ns, max_ns] in [option::of(time()), option::of(time()), option::of(time())],
        buckets in vec((time(), time(), count()), 0..4),
        timeline in option::of((time(), vec(option::of(time()), 0..5))),
    ) -> Series {
        Series {
            count, min_ns, p50_ns, max_ns,
            histogram: buckets.into_iter().map(|(low, high, n)| Bucket(low, high, n)).collect(),
            timeline: timeline.map(|(step_ns, max_ns)| Timeline { step_ns, max_ns }),
            ..Series::default()
        }
    }
}

prop_compose! {
    fn run()(
        series in btree_map(select(&["lateness", "wakeup", ""][..]).prop_map(String::from), series(), 0..3),
        status in select(&[Status::Complete, Status::Complete, Status::Interrupted, Status::Skipped][..]),
        cpu in option::of(select(&[0, 1, usize::MAX][..])),
        cycle_ns in option::weighted(0.3, time()),
        budget in option::of(time()),
        ns in time(),
        n in count(),
    ) -> Run {
        Run {
            series, status, cpu, cycle_ns,
            settings: [("budget_ns".into(), budget.into())].into(),
            duration_ns: Some(ns),
            cycles: n,
            missed: Some(n),
            counters: [("count".into(), ns)].into(),
            checks: vec![Check::at_most("check", ns, budget, "ns")],
            spikes: vec![Spike { at_ns: budget, latency_ns: ns, ..Spike::default() }],
            causes: vec![CauseTotal { count: n, total_ns: ns, max_ns: ns, ..CauseTotal::default() }],
            load_work: vec![LoadWork { amount: n, ..LoadWork::default() }],
            ..Run::default()
        }
    }
}

fn result() -> impl Strategy<Value = ResultFile> {
    vec(run(), 0..4).prop_map(|runs| ResultFile { runs, ..ResultFile::default() })
}

/// Every coordinate of every path is a number within the chart.
fn assert_drawable(page: &str) {
    assert!(!page.contains("NaN") && !page.contains("inf\""));
    for path in page.split(" d=\"").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        let absolute = path.split('l').next().unwrap();
        for number in absolute.split(['M', 'V', 'H', ' ']).filter(|number| !number.is_empty()) {
            assert!((0.0..=480.0).contains(&number.parse::<f64>().unwrap()), "{path}");
        }
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(200))]

    #[test]
    fn any_result_renders(a in result(), b in result(), width in 0..120usize) {
        pages("", &a, &b).iter().for_each(|page| assert_drawable(page));
        for text in terminal_texts("", &a, &b, Style { colour: false, width }) {
            prop_assert!(text.ends_with('\n') && !text.contains("NaN"));
        }
        let results = [a, b];
        prop_assert!(tactum_report::junit(&results).ends_with("</testsuites>\n"));
        for table in [tactum_report::csv(&results), tactum_report::histogram_csv(&results)] {
            let mut commas = table.lines().map(|line| line.matches(',').count());
            let header = commas.next().unwrap();
            prop_assert!(commas.all(|row| row == header));
        }
    }
}

#[test]
fn a_single_sample_gets_its_charts() {
    for sample in [i64::MIN + 1, -1, 0, 1, 14_000, i64::MAX] {
        let series = [("lateness".into(), fixtures::series(&[sample]))].into();
        let runs = vec![Run { series, ..Run::default() }];
        let page = tactum_report::html(&[ResultFile { runs, ..ResultFile::default() }]);
        assert_drawable(&page);
        assert_eq!(page.matches("class=\"trace1\" d=\"M").count(), 2, "{sample}");
    }
}

#[test]
fn no_result_is_an_empty_page() {
    assert!(tactum_report::html(&[]).contains("<title>0 results"));
}
