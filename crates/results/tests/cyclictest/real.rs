//! Output that cyclictest itself wrote: on other machines, and here and now.

use std::process::Command;

use tactum_results::{Bucket, ResultFile, Status};
use tactum_testkit::{need_program, need_root, samples};

use crate::{figures, import, wakeup};

#[test]
fn files_from_real_machines_give_the_figures_that_a_separate_script_computed() {
    let Some(folder) = samples("cyclictest") else { return };
    // Threads, then the figures of the first and of the last.
    #[rustfmt::skip]
    let expected = [
        ("rpi3b-6.8-rt.hist", 4, [35999331, 10, 86, 150, 168, 284], [35997794, 8, 78, 130, 153, 283]),
        ("rpi4-5.4-rt.hist", 4, [36000000, 5, 11, 39, 56, 148], [35999835, 6, 9, 28, 43, 102]),
        ("rpi4-nonrt-stress.hist", 4, [4482740, 6, 9, 60, 294, 717], [4499811, 6, 9, 28, 50, 189]),
        ("rpi4-rt-idle.hist", 4, [4500000, 6, 9, 12, 14, 88], [4499843, 6, 9, 12, 13, 18]),
        ("rpi4-rt-stress.hist", 4, [4499994, 6, 9, 32, 56, 255], [4499796, 7, 9, 28, 51, 106]),
        ("x86-7.0-rt-v2.80-sparse.hist", 6, [300000, 2, 2, 8, 10, 199], [299996, 2, 2, 9, 11, 271]),
        ("x86-7.0-rt-v2.80.json", 6, [300000, 2, 2, 9, 10, 20], [299999, 2, 2, 9, 10, 22]),
        ("orangepi-rt.txt", 4, [1546988, 6, -1, -1, -1, 306], [1546880, 5, -1, -1, -1, 333]),
        ("orangepi-nonrt.txt", 4, [1001283, 4, -1, -1, -1, 8380], [1005628, 4, -1, -1, -1, 9070]),
    ];
    for (name, threads, first, last) in expected {
        let runs = import(std::fs::read(folder.join(name)).unwrap()).unwrap().runs;
        let found = (runs.len(), figures(&runs[0]), figures(&runs[threads - 1]));
        assert_eq!(found, (threads, first, last), "{name}");
        assert_eq!(runs[0].limitations.len(), usize::from(name.ends_with(".hist")), "{name}");
    }

    let result = import(std::fs::read(folder.join("x86-7.0-rt-v2.80.json")).unwrap()).unwrap();
    let run = &result.runs[5];
    assert_eq!(result.producer.as_deref(), Some("cyclictest 2.80"));
    assert_eq!(result.started.as_deref(), Some("2026-08-31T00:23:41-05:00"));
    assert_eq!(result.hosts[&run.host].preempt_rt, Some(true));
    assert_eq!((run.cpu, run.realtime, run.cycle_ns), (Some(11), Some(true), Some(200_000)));
    assert_eq!((run.duration_ns, wakeup(run).mean_ns), (Some(60_000_000_000), Some(2570)));
}

/// Runs cyclictest, and imports what it printed and the JSON that it wrote.
fn live(flags: &str) -> Option<(ResultFile, ResultFile)> {
    if !(need_root() && need_program("cyclictest")) {
        return None;
    }
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new("timeout")
        .args(["-k", "5", "30", "cyclictest", "--default-system", "--json=out.json"])
        .args(flags.split(' '))
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let json = std::fs::read(folder.path().join("out.json")).unwrap();
    Some((import(output.stdout).unwrap(), import(json).unwrap()))
}

#[test]
fn every_mode_agrees_with_the_json_of_the_same_run() {
    let modes = ["-q", "-q -N", "-q -h 400", "-H 400", "-q -H 1", "-H 30 -N", "-v", "-v -q -h 40"];
    for (mode, threads) in modes.into_iter().flat_map(|mode| [(mode, 1), (mode, 2)]) {
        let Some((text, json)) = live(&format!("{mode} -m -p 10 -t{threads} -l 40")) else {
            return;
        };
        assert_eq!((text.runs.len(), json.runs.len()), (threads, threads), "{mode}");
        for (text, json) in text.runs.iter().zip(&json.runs) {
            assert_eq!((json.realtime, json.cpu, json.missed), (Some(true), None, None));
            assert!(text.cycle_ns.is_none() || text.cycle_ns == json.cycle_ns, "{mode}");
            let (printed, written) = (wakeup(text), wakeup(json));
            if mode == "-v" {
                // The last samples may be taken after the last were printed.
                assert!((1..=written.count).contains(&printed.count));
                assert!(printed.max_ns <= written.max_ns && printed.min_ns >= written.min_ns);
                continue;
            }
            assert_eq!(figures(text), figures(json), "{mode}");
            assert_eq!(printed.histogram, written.histogram, "{mode}");
            assert_eq!(printed.lower_bounds, written.lower_bounds, "{mode}");
            assert_eq!(text.counters, json.counters, "{mode}");
        }
    }
}

#[test]
fn a_run_of_nothing_but_overflows_keeps_every_sample() {
    let Some((text, _)) = live("-N -h 3 -l 25") else { return };
    let (run, series) = (&text.runs[0], wakeup(&text.runs[0]));
    assert_eq!((run.cycles, run.counters["overflows"], run.realtime), (25, 25, Some(false)));
    assert!(matches!(series.histogram[..], [Bucket(_, high, 25)] if Some(high) == series.max_ns));
    assert_eq!(series.lower_bounds, ["p50_ns", "p99_ns", "p999_ns"]);
    assert_eq!(run.spikes.len(), 3);
}

#[test]
fn listed_spikes_and_a_break_carry_the_maximum() {
    let Some((text, json)) = live("-q -N -p 10 -l 20 --spike=1") else { return };
    assert_eq!((text.runs[0].spikes.len(), text.runs[0].causes[0].count), (20, 20));
    assert_eq!(Some(text.runs[0].spikes[0].latency_ns), wakeup(&json.runs[0]).max_ns);

    for flags in ["-q -N -l 500 -b 1", "-N -l 500 -b 1", "-N -l 500 -b 1 -h 9"] {
        let Some((text, json)) = live(flags) else { return };
        let (text, json) = (&text.runs[0], &json.runs[0]);
        assert_eq!((text.status, json.status), (Status::Interrupted, Status::Interrupted));
        assert_eq!(Some(text.spikes[0].latency_ns), wakeup(json).max_ns, "{flags}");
        assert_eq!(wakeup(text).max_ns, wakeup(json).max_ns, "{flags}");
    }
}

#[test]
fn repeated_screens_give_the_last_and_reduced_samples_no_percentiles() {
    let Some((text, json)) = live("-p 10 -t2 -l 100") else { return };
    assert_eq!(text.runs[1].cycle_ns, Some(1_500_000));
    assert!((1..=json.runs[0].cycles).contains(&text.runs[0].cycles));

    let Some((text, _)) = live("-v -o 10 -l 200") else { return };
    assert_eq!(wakeup(&text.runs[0]).p50_ns, None);
    assert_eq!(wakeup(&text.runs[0]).lower_bounds, ["max_ns"]);
}
