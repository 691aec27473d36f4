//! Random samples printed in each layout: whole, cut short and damaged.

use std::io::Write;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use tactum_results::store;
use tactum_testkit::seeded;

use crate::{figures, import, wakeup};

#[derive(Clone, Debug)]
struct Measurement {
    threads: Vec<Vec<i64>>,
    buckets: i64,
    sparse: bool,
    sum_column: bool,
}

fn measurement() -> impl Strategy<Value = Measurement> {
    let latency = prop_oneof![8 => 1..12i64, 1 => 1..900_000i64];
    (vec(vec(latency, 1..30), 1..4), 1..14i64, any::<bool>(), any::<bool>()).prop_map(
        |(threads, buckets, sparse, sum_column)| Measurement {
            threads,
            buckets,
            sparse,
            sum_column,
        },
    )
}

fn count(samples: &[i64], wanted: impl Fn(i64) -> bool) -> i64 {
    samples.iter().filter(|sample| wanted(**sample)).count() as i64
}

fn extremes(samples: &[i64]) -> (i64, i64, i64) {
    let mean = samples.iter().sum::<i64>() / samples.len() as i64;
    (*samples.iter().min().unwrap(), mean, *samples.iter().max().unwrap())
}

impl Measurement {
    fn each(&self, value: impl Fn(&[i64]) -> i64) -> Vec<i64> {
        self.threads.iter().map(|samples| value(samples)).collect()
    }

    fn histogram(&self) -> String {
        let line = |label: &str, width: usize, values: &[i64], extra: Option<i64>| {
            let extra = extra.filter(|_| self.sum_column && self.threads.len() > 1);
            let values = values.iter().chain(&extra).map(|value| format!(" {value:0width$}"));
            format!("{label}{}\n", values.collect::<String>())
        };
        let summed =
            |label: &str, width, all: Vec<i64>| line(label, width, &all, Some(all.iter().sum()));
        let mut text = "# Histogram\n".to_owned();
        for bucket in 0..self.buckets {
            let counts = self.each(|samples| count(samples, |sample| sample == bucket));
            if !self.sparse || counts.iter().any(|count| *count > 0) {
                text += &summed(&format!("{bucket:06}"), 6, counts);
            }
        }
        if !self.sparse {
            text += &summed("# Total:", 9, self.each(|all| count(all, |one| one < self.buckets)));
        }
        let maxima = self.each(|samples| extremes(samples).2);
        text += &line("# Min Latencies:", 5, &self.each(|samples| extremes(samples).0), None);
        text += &line("# Avg Latencies:", 5, &self.each(|samples| extremes(samples).1), None);
        text += &line("# Max Latencies:", 5, &maxima, maxima.iter().copied().max());
        let overflows = self.each(|samples| count(samples, |sample| sample >= self.buckets));
        text += &summed("# Histogram Overflows:", 5, overflows);
        text += "# Histogram Overflow at cycle number:\n";
        for (thread, samples) in self.threads.iter().enumerate() {
            let late = (0..).zip(samples).filter(|(_, sample)| **sample >= self.buckets);
            let cycles: Vec<i64> = late.map(|(cycle, _)| cycle).collect();
            let (listed, others) = cycles.split_at(cycles.len().min(self.buckets as usize));
            text += line(&format!("# Thread {thread}:"), 5, listed, None).trim_end();
            if !others.is_empty() {
                text += &format!(" # {:05} others", others.len());
            }
            text += "\n";
        }
        text
    }

    fn json(&self) -> String {
        let thread = |(number, samples): (usize, &Vec<i64>)| {
            let bin = |bucket| format!("\"{bucket}\": {}", count(samples, |one| one == bucket));
            let bins = (0..self.buckets).map(bin).collect::<Vec<_>>().join(", ");
            let ((min, mean, max), cycles) = (extremes(samples), samples.len());
            format!(
                r#""{number}": {{"histogram": {{{bins}}}, "cycles": {cycles}, "min": {min}, "max": {max}, "avg": {mean}.00}}"#
            )
        };
        let threads: Vec<_> = self.threads.iter().enumerate().map(thread).collect();
        format!(
            r#"{{"file_version": 1, "cmdline:": "cyclictest -h {}", "num_threads": {}, "resolution_in_ns": 0, "thread": {{{}}}}}"#,
            self.buckets,
            threads.len(),
            threads.join(",\n")
        )
    }

    fn verbose(&self) -> String {
        let lines = self.threads.iter().enumerate().flat_map(|(thread, samples)| {
            (0..)
                .zip(samples)
                .map(move |(cycle, sample)| format!("{thread:8}:{cycle:8}:{sample:8}\n"))
        });
        lines.collect()
    }

    fn status(&self) -> String {
        let line = |(thread, samples): (usize, &Vec<i64>)| {
            let ((min, mean, max), count) = (extremes(samples), samples.len());
            format!(
                "T:{thread:2} (  100) P:80 I:200 C:{count:7} Min:{min:7} Act:{min:5} Avg:{mean:5} Max:{max:8}\n"
            )
        };
        self.threads.iter().enumerate().map(line).collect()
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn figures_are_those_of_the_samples_or_marked_as_lower_bounds(taken in measurement()) {
        for text in [taken.histogram(), taken.json(), taken.verbose(), taken.status() + &taken.histogram()] {
            let runs = import(&text).unwrap().runs;
            prop_assert_eq!(runs.len(), taken.threads.len());
            for (run, mut samples) in runs.iter().zip(taken.threads.clone()) {
                samples.sort();
                let [count, min, p50, p99, p999, max] = figures(run);
                let last = samples.len() - 1;
                prop_assert_eq!([count, min, max], [last as i64 + 1, samples[0], samples[last]]);
                let binned: u64 = wakeup(run).histogram.iter().map(|bucket| bucket.2).sum();
                prop_assert_eq!(binned, run.cycles);
                for (name, found, parts) in [("p50_ns", p50, 500), ("p99_ns", p99, 990), ("p999_ns", p999, 999)] {
                    let exact = samples[(samples.len() * parts).div_ceil(1000) - 1];
                    let bound = wakeup(run).lower_bounds.iter().any(|bound| bound == name);
                    prop_assert!(found == exact || (bound && found < exact), "{name} of {text}");
                }
            }
        }
    }

    #[test]
    fn a_changed_byte_gives_an_error_or_a_result_that_loads(taken in measurement(), at: Index, byte in prop_oneof![any::<u8>(), b'0'..=b'9']) {
        for text in [taken.histogram(), taken.json(), taken.verbose(), taken.status()] {
            let mut bytes = text.into_bytes();
            *at.get_mut(&mut bytes) = byte;
            match import(bytes) {
                Err(error) => prop_assert_eq!(error.to_string().lines().count(), 2),
                Ok(result) => {
                    let file = tempfile::NamedTempFile::new().unwrap();
                    file.as_file().write_all(store::to_json(&result).as_bytes()).unwrap();
                    prop_assert_eq!(store::load(file.path()).unwrap(), result);
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn every_cut_of_a_histogram_or_json_is_refused_or_changes_no_figure(taken in measurement()) {
        for text in [taken.histogram(), taken.json()] {
            let series = |text: &str| {
                import(text).map(|result| result.runs.into_iter().map(|run| run.series).collect::<Vec<_>>())
            };
            let whole = series(&text).unwrap();
            for end in 0..text.len() {
                prop_assert!(series(&text[..end]).map_or(true, |cut| cut == whole), "{}", &text[..end]);
            }
        }
    }

    /// These layouts have no end mark, so a cut between lines looks like a smaller run.
    #[test]
    fn a_cut_inside_a_status_line_or_sample_is_refused(taken in measurement()) {
        for text in [taken.status(), taken.verbose()] {
            for end in 0..text.len().min(250) {
                let (kept, lost) = text.split_at(end);
                let between_lines = lost.starts_with('\n') || kept.trim_end_matches(' ').ends_with('\n');
                prop_assert!(between_lines || import(kept).is_err(), "{kept}");
            }
        }
    }
}
