use std::path::Path;

use proptest::prelude::*;
use tactum_results::import::{Options, import};
use tactum_results::{InputError, ResultFile, Run, Workload};

fn from_text(text: &str) -> Result<ResultFile, InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    import(file.path(), &Options::default())
}

fn run_of(path: &Path) -> Run {
    import(path, &Options::default()).unwrap().runs.remove(0)
}

fn figures(run: &Run, series: &str) -> (u64, [Option<i64>; 3]) {
    let series = &run.series[series];
    (series.count, [series.min_ns, series.mean_ns, series.max_ns])
}

fn line(second: u32, sent: u64, received: u64, [min, mean, max]: [u64; 3]) -> String {
    format!(
        "[{second:08}.000000000]: [INFO]: AvtpSent={sent} | AvtpReceived={received} | \
         AvtpRttMin={min} [us] | AvtpRttMax={max} [us] | AvtpRttAvg={mean}.000000 [us] | \
         AvtpRttOutliers=1 | \n"
    )
}

const HISTOGRAM: &str = "Testbench: Version '5.5'
Kernel: Linux plc 6.12.0 #1 SMP PREEMPT_RT aarch64
Testbench RTT Histogram: TsnHigh Rtc
00001500: 00000090  00000003
00001502: 00000000  00000001
Overflow: 00000010  00000000
Underflow: 00000000  00000000
";

#[test]
fn real_logs_give_their_figures_and_none_of_their_placeholders() {
    let Some(logs) = tactum_testkit::samples("rtc-testbench/logs") else { return };
    let opcua = run_of(&logs.join("opcua_reference.log"));
    assert_eq!((opcua.workload, opcua.role.as_deref()), (Workload::Tsn, Some("reference")));
    assert_eq!(figures(&opcua, "OpcUa.rtt"), (12004, [489_000, 1_514_701, 8_497_000].map(Some)));
    assert_eq!(
        ["sent", "OpcUa.received", "late", "lost"].map(|c| opcua.counters[c]),
        [12012, 12004, 105, 0]
    );

    let all = run_of(&logs.join("profinet_all_reference.log"));
    assert_eq!(all.series.keys().filter(|name| name.ends_with(".rtt")).count(), 8);
    let mirror = run_of(&logs.join("workload_mirror.log"));
    assert_eq!(mirror.role.as_deref(), Some("mirror"));
    assert_eq!(Vec::from_iter(mirror.series.keys()), ["Rtc.one_way", "Rtc.workload"]);

    // 202 sent and 193 received, with two in flight.
    assert_eq!(run_of(&logs.join("loss_reference.log")).counters["Rtc.lost"], 7);
    assert_eq!(run_of(&logs.join("loss_mirror.log")).counters["lost"], 6);
    assert!(run_of(&logs.join("wrong_key_mirror.log")).counters["unauthentic"] >= 3);
    let silent = run_of(&logs.join("nothing_received_reference.log"));
    assert_eq!((silent.series.len(), silent.counters["lost"]), (0, 203));
}

#[test]
fn a_real_histogram_agrees_with_the_log_of_its_run() {
    let Some(logs) = tactum_testkit::samples("rtc-testbench/logs") else { return };
    let run = run_of(&logs.join("opcua_histogram.txt"));
    let log = run_of(&logs.join("opcua_reference.log"));
    assert_eq!(Vec::from_iter(run.series.keys()), ["OpcUa.rtt"]);
    let series = &run.series["OpcUa.rtt"];
    assert_eq!((series.min_ns, series.max_ns), (None, log.series["OpcUa.rtt"].max_ns));
    assert_eq!(run.counters["OpcUa.underflow"], 30);
    assert_eq!(series.histogram.iter().map(|bucket| bucket.2).sum::<u64>(), series.count);
}

#[test]
fn cleared_statistics_are_added_up_and_warnings_find_a_renamed_class() {
    let warning =
        "[00000002.000000000]: [WARNING]: GenericL2Rx: frame[7] Payload Pattern mismatch!\n";
    let log = line(1, 32, 30, [10, 20, 90]) + warning + &line(3, 10, 10, [5, 60, 70]);
    let run = from_text(&log).unwrap().runs.remove(0);
    assert_eq!(figures(&run, "Avtp.rtt"), (40, [5000, 30_000, 90_000].map(Some)));
    assert_eq!(["sent", "late", "Avtp.damaged"].map(|name| run.counters[name]), [42, 2, 1]);
}

#[test]
fn a_file_copied_from_a_terminal_or_a_page_reads_like_a_clean_one() {
    for clean in [HISTOGRAM.to_owned(), line(1, 12, 10, [1, 2, 3])] {
        let copied = clean.replace(' ', "\u{a0}").replace('\n', "\x1b[0m\r\n");
        assert_eq!(from_text(&format!("Run 7\n\n\x1b[1m{copied}\0\0")), from_text(&clean));
    }
}

#[test]
fn only_the_last_line_may_be_cut_short() {
    let (whole, next) = (line(1, 12, 10, [1, 2, 3]), line(2, 22, 20, [1, 2, 3]));
    let run = from_text(&format!("{whole}{}", &next[..70])).unwrap().runs.remove(0);
    assert_eq!(run.counters["sent"], 12);
    assert!(run.limitations[0].cause.contains("cut short"));
    assert_eq!(from_text(&format!("{}\n{next}", &whole[..70])).unwrap_err().line, Some(1));
}

#[test]
fn overflows_make_lower_bounds_that_pass_no_budget() {
    let mut result = from_text(HISTOGRAM).unwrap();
    assert_eq!(result.hosts["plc"].preempt_rt, Some(true));
    let run = &mut result.runs[0];
    assert_eq!(figures(run, "Rtc.rtt"), (4, [1_500_000, 1_500_500, 1_502_000].map(Some)));
    assert_eq!(figures(run, "TsnHigh.rtt"), (100, [Some(1_500_000), None, Some(1_503_000)]));
    assert_eq!(run.series["TsnHigh.rtt"].lower_bounds, ["p99_ns", "p999_ns", "max_ns"]);
    run.require_at_most("TsnHigh.rtt", tactum_core::Nanos::from_millis(2));
    assert!(!run.checks[0].passed);

    let cut = HISTOGRAM.split("Overflow").next().unwrap();
    assert!(from_text(cut).unwrap_err().cause.contains("ends before"));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(400))]

    #[test]
    fn a_damaged_file_is_refused_or_gives_consistent_series(
        is_log: bool,
        at in 0..1000usize,
        removed in 0..12usize,
        inserted in "[-0-9e.|=: \n]{0,22}",
    ) {
        let mut text = if is_log { line(1, 9, 8, [1, 2, 3]).repeat(2) } else { HISTOGRAM.into() };
        let at = at % text.len();
        text.replace_range(at..text.len().min(at + removed), &inserted);
        match from_text(&text) {
            Err(error) => prop_assert!(!error.fix.is_empty()),
            Ok(mut result) => {
                result.conclude();
                for series in result.runs[0].series.values() {
                    prop_assert!(series.min_ns.zip(series.max_ns).is_none_or(|(min, max)| min <= max));
                }
                prop_assert!(result.runs[0].counters.values().all(|count| *count >= 0));
            }
        }
    }
}
