//! Small files in each layout, written after cyclictest's format strings, and bad ones.

use tactum_core::Nanos;
use tactum_results::import::{Options, Unit};
use tactum_results::{Bucket, Status};

use crate::{figures, import, import_with, wakeup};

const ROWS: &str =
    "# Histogram\n000000 000000\t000000\n000001 000090\t000000\n000002 000008\t000100\n";
const TOTAL: &str = "# Total: 000000098 000000100\n";
const FOOTER: &str = "# Min Latencies: 00001 00002\n# Avg Latencies: 00001 00002\n\
                      # Max Latencies: 00040 00002\n# Histogram Overflows: 00002 00000\n";
const CYCLES: &str =
    "# Histogram Overflow at cycle number:\n# Thread 0: 00007 00031\n# Thread 1:\n\n";
const STATUS: &str =
    "T: 0 ( 2013) P:80 I:200 C:1546988 Min:      6 Act:   18 Avg:   16 Max:     306\n";
const SAMPLES: &str = "Max CPUs = 2\nThread 0 Interval: 1500\n       0:       0:      30\n       \
                       0:       1:      10\n       0:       2:      21\n";
const JSON: &str = r#"{
  "file_version": 1,
  "cmdline:": "cyclictest -t2 -i 250 -h 10 --json=a.json",
  "rt_test_version:": "2.00",
  "finished": "Mon, 01 Mar 2021 10:00:00 +0100",
  "sysinfo": { "nodename": "plc", "version": "1 SMP PREEMPT RT", "realtime": 0 },
  "num_threads": 2,
  "resolution_in_ns": 0,
  "thread": {
    "0": { "histogram": { "3": 9 }, "cycles": 10, "min": 3, "max": 50, "avg": 7.70, "cpu": 0 },
    "1": { "cycles": 0, "min": 1000000, "max": 0, "avg": -nan, "cpu": 1 }
  }
}
"#;

fn dense() -> String {
    [ROWS, TOTAL, FOOTER, CYCLES].concat()
}

#[test]
fn overflows_count_in_every_histogram_layout() {
    let without_min = "# Max Latencys: 00040 00002\n# Histogram Overflows: 00002 00000\n";
    let layouts = [
        dense(),
        [ROWS, TOTAL, FOOTER].concat(),
        [ROWS, TOTAL, &FOOTER.replacen("ies", "ys", 2)].concat(),
        [&ROWS.replace("0\n", "0\t\n"), TOTAL, without_min].concat(),
        [&ROWS.replace("000000 000000\t000000\n", ""), FOOTER, &CYCLES.replace("1:", "1: ")]
            .concat(),
    ];
    for text in layouts {
        let runs = import(&text).unwrap().runs;
        assert_eq!(
            [figures(&runs[0]), figures(&runs[1])],
            [[100, 1, 1, 3, 3, 40], [100, 2, 2, 2, 2, 2]]
        );
        let buckets = [Bucket(1000, 1999, 90), Bucket(2000, 2999, 8), Bucket(3000, 40_000, 2)];
        assert_eq!(wakeup(&runs[0]).histogram, buckets);
        assert_eq!(wakeup(&runs[0]).lower_bounds, ["p99_ns", "p999_ns"]);
        assert_eq!((runs[0].cycles, runs[0].counters["overflows"]), (100, 2));
        assert_eq!((runs[0].realtime, runs[0].cycle_ns, runs[0].cpu), (None, None, None));
    }
    assert!(import(dense()).unwrap().runs[0].spikes[1].detail.ends_with("cycle 31"));
}

#[test]
fn the_oldest_histogram_has_only_lower_bounds_unless_status_lines_count_the_rest() {
    let table =
        "# Histogram\n00000 000000\t\n00001 000004\t\n# Total: 000000004\n# Max Latency: 1 / 2\n";
    let run = &import(table).unwrap().runs[0];
    assert_eq!(wakeup(run).lower_bounds, ["p50_ns", "p99_ns", "p999_ns", "max_ns"]);
    let status = "T: 0 (  100) P:80 I:200 C:      5 Min:      1 Act:    1 Avg:    2 Max:       9\n";
    assert_eq!(figures(&import([status, table].concat()).unwrap().runs[0]), [5, 1, 1, 2, 2, 9]);
}

#[test]
fn the_sum_column_of_a_single_thread_is_no_thread() {
    let text = "# Histogram\n000004 000002\t000002\n# Min Latencies: 00004\n# Avg Latencies: 00004\n\
                # Max Latencies: 00004\n# Histogram Overflows: 00000\n# SMIs: 00003\n";
    let runs = import(text).unwrap().runs;
    assert_eq!((runs.len(), runs[0].environment.as_ref().unwrap().smis), (1, Some(3)));
}

#[test]
fn status_lines_show_their_unit_and_policy() {
    let text = "policy: fifo/other: loadavg: 0.1\n\n\
        T: 0 (    0) P: 1 I:500 C:      0 Min:1000000 Act:       0 Avg:       0 Max:       0\n\
        T: 1 (    0) P: 0 I:999 C:      0 Min:1000000 Act:       0 Avg:       0 Max:       0\n\
        \x1b[4Apolicy: fifo/other: loadavg: 0.1\n\n\
        ^CT: 0 (123456) P: 1 Y:1 I:500 C:     12 Min:   2100 Act:    2500 Avg:    3000 Max:123456789 SMI:       4\n\
        T: 1 (123457) P: 0 I:999 C:      0 Min:1000000 Act:       0 Avg:       0 Max:       0\n";
    let runs = import(text).unwrap().runs;
    assert_eq!((wakeup(&runs[0]).min_ns, wakeup(&runs[0]).max_ns), (Some(2100), Some(123_456_789)));
    assert_eq!((runs[0].realtime, runs[0].cycle_ns), (Some(true), Some(500_000)));
    assert_eq!(runs[0].environment.as_ref().unwrap().smis, Some(4));
    assert_eq!((runs[1].status, wakeup(&runs[1]).min_ns), (Status::Skipped, None));
    assert!(runs[0].settings["policy"] == "fifo" && runs[1].settings["policy"] == "other");
    assert_eq!(runs[0].limitations, []);
}

#[test]
fn a_break_after_the_last_screen_raises_the_maximum() {
    let text = format!("{STATUS}# Thread Ids: 02013\n# Break thread: 2013\n# Break value: 950\n");
    let run = &import(text).unwrap().runs[0];
    assert_eq!((run.status, wakeup(run).max_ns), (Status::Interrupted, Some(950_000)));
}

#[test]
fn samples_are_counted_without_the_empty_first_slot_of_old_versions() {
    let run = &import(SAMPLES).unwrap().runs[0];
    assert_eq!((figures(run), wakeup(run).mean_ns), ([3, 10, 21, 30, 30, 30], Some(20_333)));
    assert_eq!(run.cycle_ns, None, "the printed interval is that of the next thread");
    let old = &import(SAMPLES.replace("      30", "       0")).unwrap().runs[0];
    assert_eq!(figures(old), [2, 10, 10, 21, 21, 21]);
}

#[test]
fn early_json_with_a_thread_that_never_ran() {
    let result = import(JSON).unwrap();
    let run = &result.runs[0];
    assert_eq!((figures(run), wakeup(run).mean_ns), ([10, 3, 3, 10, 10, 50], Some(7700)));
    assert_eq!((run.cpu, run.realtime, run.cycle_ns), (None, Some(false), Some(250_000)));
    assert_eq!(
        (result.runs[1].status, result.hosts["plc"].preempt_rt),
        (Status::Skipped, Some(true))
    );
}

#[test]
fn options_fill_gaps_and_never_override_a_measurement() {
    let options = Options {
        unit: Some(Unit::Nanos),
        cycle: Some(Nanos::from_micros(100)),
        load: Some("cpu".into()),
        host: Some("rig".into()),
    };
    let run = &import_with(dense(), &options).unwrap().runs[0];
    assert_eq!((wakeup(run).max_ns, run.cycle_ns), (Some(40), Some(100_000)));
    assert_eq!((run.load_name(), run.host.as_str(), run.limitations.len()), ("cpu", "rig", 0));
    assert!(import(dense()).unwrap().runs[0].settings["unit_assumed"] == true);
    let captured = import(format!("$ sudo cyclictest -qN -h 3\n{}", dense())).unwrap();
    assert_eq!(wakeup(&captured.runs[0]).max_ns, Some(40));

    for text in [STATUS, JSON] {
        assert_eq!(import_with(text, &options).unwrap_err().fix, "leave out --unit");
        let options = Options { unit: None, ..options.clone() };
        assert_eq!(import_with(text, &options).unwrap_err().fix, "leave out --cycle");
    }
}

#[test]
fn captures_read_like_clean_files() {
    for clean in [&dense(), STATUS, SAMPLES, JSON] {
        let captures = [
            format!("Rig 3, Mon\n12:30:45\n\nroot@plc:~# cyclictest -p 80\n{clean}root@plc:~# "),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")),
            clean.replace('\n', " \n\n").replace('\t', "    "),
            clean.lines().map(|line| format!("    {line}\n")).collect(),
            clean.trim_end().into(),
        ];
        for capture in captures {
            assert_eq!(import(&capture).unwrap(), import(clean).unwrap(), "{capture}");
        }
    }
}

#[test]
fn bad_files_are_refused_with_line_and_cause() {
    let two_threads = [STATUS, &STATUS.replace("T: 0", "T: 1")].concat();
    let cases = [
        (String::new(), None, "is empty"),
        ("\u{1f}\u{8b}\u{8}".into(), None, "gunzip"),
        ("\nDear Sir,\n".into(), Some(2), "begins with `Dear Sir,`"),
        ("[".repeat(2_000_000), Some(1), "not cyclictest output"),
        (r#"{"format": 1, "runs": []}"#.into(), Some(1), "tactum result already"),
        ("# /dev/cpu_dma_latency set to 0us\n".into(), Some(1), "no figures"),
        (ROWS.into(), Some(4), "has no footer"),
        ([ROWS, TOTAL, &FOOTER[..58]].concat(), Some(7), "lacks `# Max Latencies:`"),
        ([TOTAL, FOOTER].concat(), Some(1), "no `# Histogram` above"),
        (dense().replace("000090", "000091"), Some(5), "rows add up to 99"),
        (dense().replace("000090\t", ""), Some(3), "this row has 1 counts"),
        (dense().replace("00040", "00002"), Some(8), "maximum of 2"),
        (dense().replace(" 00031", ""), Some(11), "lists 1"),
        (dense().repeat(2), Some(14), "second run"),
        (STATUS[..STATUS.len() - 2].into(), Some(1), "is truncated"),
        ([&two_threads, STATUS].concat(), Some(3), "lacks thread 1"),
        ([STATUS, &STATUS.replace("2013", "2020")].concat(), Some(2), "second run"),
        (SAMPLES.repeat(2), Some(8), "second run"),
        (SAMPLES[..SAMPLES.len() - 2].into(), Some(5), "is truncated"),
        (JSON[..JSON.len() - 4].into(), Some(12), "is truncated"),
        (JSON.replace("\"3\": 9", "\"3\": 11"), Some(10), "10 cycles, but 11"),
        (JSON.replace("cyclictest", "/bin/oslat"), Some(3), "written by oslat"),
        (JSON.replace("ion\": 1", "ion\": 2"), Some(2), "file_version 2"),
    ];
    for (text, line, words) in cases {
        let error = import(text).unwrap_err();
        assert!(error.to_string().contains(words) && error.line == line, "{words}: {error}");
    }
}
