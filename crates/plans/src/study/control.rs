//! The comparison of a bare loop, MARTe and an EPICS IOC in copying an ADC to a DAC.

use tactum_core::{Nanos, Share};
use tactum_host::load::Mix;
use tactum_results::{Run, Series, Status, Study, StudyRow, StudyTable};
use tactum_rt::{Length, Timing};
use tactum_workloads::control::paper::{Copier, CopyJob};
use tactum_workloads::{Job, ThreadOptions};

use crate::{Search, Session, SessionError};

/// That of the published latencies.
pub const CYCLE: Nanos = Nanos::from_millis(1);

/// The purposes of the runs.
const RATE: &str = "rate";
const READS: &str = "reads";
const TRIAL: &str = "trial";

const KILOHERTZ: [i64; 4] = [1, 2, 5, 10];
const READ_RATES: [u32; 3] = [10, 100, 1_000];
const MISS_RATE: Share = Share(0.01);
/// A real converter's interrupts could lock up the machine at a shorter cycle.
const SHORTEST_REAL: Nanos = Nanos::from_micros(20);

/// As published, by copier: its name, its minimum, mean and maximum latency in µs, its load in
/// per cent at each rate, and its highest rate in kHz.
const PUBLISHED: [(&str, [f64; 3], [f64; 4], f64); 3] = [
    ("Bare loop", [19.0, 22.3, 28.3], [2.0, 4.0, 8.0, 14.0], 35.7),
    ("MARTe; here blocks", [20.9, 25.0, 31.3], [4.0, 7.0, 14.0, 28.0], 32.2),
    ("EPICS; here records", [30.0, 39.3, 50.5], [4.0, 4.0, 14.0, 29.0], 20.0),
];

/// The study varies the copier, the cycle and the reads of this job.
pub struct Plan(pub CopyJob);

impl Plan {
    fn job(&self, copier: Copier, period: Nanos, length: Nanos, purpose: &'static str) -> CopyJob {
        let spike_threshold = Timing::usual_spike_threshold(period);
        let timing =
            Timing { period, length: Length::Time(length), spike_threshold, ..self.0.timing };
        CopyJob { copier, timing, purpose: Some(purpose), ..self.0.clone() }
    }

    fn jobs(&self) -> Vec<Box<dyn Job>> {
        let (length, mut jobs) = (self.0.duration(), Vec::<Box<dyn Job>>::new());
        for period in KILOHERTZ.map(|rate| CYCLE / rate) {
            jobs.extend(
                Copier::ALL.map(|copier| Box::new(self.job(copier, period, length, RATE)) as _),
            );
        }
        for reads in READ_RATES {
            let job = |copier| CopyJob { reads, ..self.job(copier, CYCLE, length, READS) };
            jobs.extend([Copier::Blocks, Copier::Records].map(|copier| Box::new(job(copier)) as _));
        }
        jobs
    }

    fn search(&self) -> Search {
        let above = if self.0.adc.is_empty() { Nanos::ZERO } else { SHORTEST_REAL - Nanos(1) };
        search((self.0.duration() / 8).max(CYCLE * 10), above)
    }

    /// The longest that it can take.
    pub fn duration(&self, loads: usize) -> Nanos {
        let tests: Nanos = self.jobs().iter().map(|job| job.duration()).sum();
        tests * loads as i64 + self.search().duration() * Copier::ALL.len() as i64
    }

    /// The highest rate is searched under the first load.
    pub fn run(&self, session: &mut Session, loads: &[Mix]) -> Result<(), SessionError> {
        session.run_all(loads, &mut self.jobs())?;
        let threads = ThreadOptions { budget: None, ..self.0.threads.clone() };
        for copier in Copier::ALL {
            let trial = |period, length| CopyJob {
                threads: threads.clone(),
                ..self.job(copier, period, length, TRIAL)
            };
            let earlier = session.result.searches.len();
            self.search().run(session, &loads[..loads.len().min(1)], trial)?;
            for search in &mut session.result.searches[earlier..] {
                search.load += &format!(", {}", copier.name());
            }
        }
        Ok(())
    }
}

fn search(trial_length: Nanos, above: Nanos) -> Search {
    Search { miss_rate: MISS_RATE, above, longest: CYCLE, trial_length, spikes_miss: false }
}

/// The runs that have figures, under the first load that has any.
struct Runs<'a>(Vec<&'a Run>);

impl<'a> Runs<'a> {
    fn of(&self, copier: Copier, purpose: &'a str) -> impl DoubleEndedIterator<Item = &'a Run> {
        let is_meant = move |run: &&Run| {
            run.role.as_deref() == Some(copier.name())
                && run.settings.get("purpose").is_some_and(|said| said == purpose)
        };
        self.0.iter().copied().filter(is_meant)
    }

    fn at(&self, copier: Copier, period: Nanos) -> Option<&'a Run> {
        self.of(copier, RATE).find(|run| run.cycle_ns == Some(period.0))
    }

    /// In kHz.
    fn highest_held(&self, copier: Copier) -> Option<f64> {
        // A search ends on a trial that confirms, and such a one is longer than its first.
        let first = self.of(copier, TRIAL).next()?.duration_ns?;
        let last = self
            .of(copier, TRIAL)
            .next_back()
            .filter(|run| run.duration_ns > Some(first + first / 4))?;
        let trial = search(Nanos::ZERO, Nanos::ZERO)
            .judge(Nanos(last.cycle_ns?), std::slice::from_ref(last))?;
        trial.held.then(|| 1e6 / trial.cycle_ns as f64)
    }
}

fn micros(run: Option<&Run>, series: &str, pick: fn(&Series) -> Option<i64>) -> Option<f64> {
    Some(pick(run?.series.get(series)?)? as f64 / 1e3)
}

fn latencies(run: Option<&Run>) -> Vec<Option<f64>> {
    let picks: [fn(&Series) -> _; 3] = [|it| it.min_ns, |it| it.mean_ns, |it| it.max_ns];
    picks.map(|pick| micros(run, "response", pick)).into()
}

/// A row for each copier. `figures` gives the published and the measured ones.
fn table(
    title: &str,
    columns: &[&str],
    figures: impl Fn(Copier, usize) -> (Vec<Option<f64>>, Vec<Option<f64>>),
) -> StudyTable {
    let row = |(index, copier)| {
        let (published, measured) = figures(copier, index);
        StudyRow { name: PUBLISHED[index].0.into(), published, measured }
    };
    let rows = Copier::ALL.into_iter().enumerate().map(row).collect();
    StudyTable {
        title: title.into(),
        columns: columns.iter().map(|it| (*it).into()).collect(),
        rows,
    }
}

fn under_reads(runs: &Runs, copier: Copier, protocol: &str) -> StudyTable {
    let row = |run: &Run| {
        let asked =
            run.settings.get("reads_per_second").and_then(|rate| rate.as_u64()).unwrap_or(0);
        let mut measured = latencies(Some(run));
        measured.insert(2, micros(Some(run), "response", |it| it.p99_ns));
        measured.push(Some(run.counters.get("answers_per_second").map_or(0.0, |it| *it as f64)));
        StudyRow { name: format!("{asked} reads a second"), published: Vec::new(), measured }
    };
    StudyTable {
        title: format!(
            "Latency of the {} at 1 kHz in µs, while they are read over {protocol}",
            copier.name()
        ),
        columns: ["min", "mean", "p99", "max", "answers a second"].map(Into::into).into(),
        rows: runs.at(copier, CYCLE).into_iter().chain(runs.of(copier, READS)).map(row).collect(),
    }
}

pub fn beside(runs: &[Run]) -> Study {
    let mut ran: Vec<_> = runs.iter().filter(|run| run.status != Status::Skipped).collect();
    let first = ran.first().copied();
    ran.retain(|run| first.is_some_and(|first| first.load == run.load));
    let runs = Runs(ran);
    let tables = vec![
        table("Latency at 1 kHz, in µs", &["min", "mean", "max"], |copier, index| {
            (PUBLISHED[index].1.map(Some).into(), latencies(runs.at(copier, CYCLE)))
        }),
        table(
            "Mean latency beyond the bare loop's, in µs; here from the wake-up on",
            &["added"],
            |copier, index| {
                let mean = |copier| micros(runs.at(copier, CYCLE), "execution", |it| it.mean_ns);
                let added = mean(copier)
                    .zip(mean(Copier::Bare))
                    .map(|(own, bare)| ((own - bare) * 1e3).round() / 1e3);
                (
                    vec![Some(((PUBLISHED[index].1[1] - PUBLISHED[0].1[1]) * 10.0).round() / 10.0)],
                    vec![added],
                )
            },
        ),
        table("Load, in % of one CPU", &["1 kHz", "2 kHz", "5 kHz", "10 kHz"], |copier, index| {
            let load = |rate| runs.at(copier, CYCLE / rate)?.cpu_percent;
            (PUBLISHED[index].2.map(Some).into(), KILOHERTZ.map(load).into())
        }),
        table(
            "Highest rate in kHz: inferred from the maximum latency, and held in a trial",
            &["inferred", "held"],
            |copier, index| {
                let inferred = micros(runs.at(copier, CYCLE), "response", |it| it.max_ns);
                let measured =
                    [inferred.map(|worst| 1e3 / worst.max(1e-3)), runs.highest_held(copier)];
                (
                    vec![Some(PUBLISHED[index].3), None],
                    measured.map(|it| Some((it? * 100.0).round() / 100.0)).into(),
                )
            },
        ),
        under_reads(&runs, Copier::Blocks, "HTTP"),
        under_reads(&runs, Copier::Records, "Channel Access"),
    ];
    let adc = match first.is_some_and(|run| run.simulated.iter().any(|it| it == "ADC")) {
        true => "a timer as the ADC (--adc names a real one)",
        false => "the ADC that was named",
    };
    let (load, wait) =
        first.map_or(("none", None), |run| (run.load.as_deref().unwrap_or("idle"), run.wait()));
    Study {
        name: "control".into(),
        source: "Barbalace, Manduchi, Neto, De Tommasi, Sartori and Valcárcel, \"Performance Comparison of \
                 EPICS IOC and MARTe in a Hard Real-Time Control Application\", IEEE Trans. Nucl. Sci., 2011"
            .into(),
        remarks: vec![
            "Published: a Core 2 Duo with Linux 2.6.29-rt and an NI 6255, over 30,000 cycles. Latency is from \
             analogue input to analogue output, with about 11 µs of conversion and readout, so only the \
             differences between the rows compare with ours. Reading values did not change it."
                .into(),
            format!(
                "Here: {adc} and a simulated DAC, under the load {load}, with the {} wait. Latency is from \
                 the ADC's timestamp to the DAC's write. Neither MARTe nor EPICS ran: blocks and records are \
                 tactum's, and the records are processed in the thread that the ADC wakes.",
                wait.unwrap_or("sleep"),
            ),
            format!("A rate is held if at most {MISS_RATE} of its cycles are missed or end late."),
        ],
        tables,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(copier: Copier, purpose: &str, micros: i64, mean_ns: i64) -> Run {
        let (role, cycle_ns) = (Some(copier.name().into()), Some(micros * 1000));
        let mut run = Run {
            role,
            cycle_ns,
            cycles: 1000,
            missed: Some(0),
            cpu_percent: Some(4.5),
            ..Run::default()
        };
        let series = Series { mean_ns: Some(mean_ns), max_ns: Some(40_000), ..Series::default() };
        run.series.extend(["response", "execution"].map(|name| (name.into(), series.clone())));
        run.settings.insert("purpose".into(), purpose.into());
        Run { duration_ns: Some(1_000_000_000), ..run }
    }

    #[test]
    fn each_figure_lands_beside_the_published_one() {
        let confirming = |copier, missed| Run {
            duration_ns: Some(2_000_000_000),
            missed,
            ..run(copier, TRIAL, 20, 0)
        };
        let tables = beside(&[
            run(Copier::Bare, RATE, 1000, 100),
            run(Copier::Records, RATE, 1000, 850),
            run(Copier::Blocks, RATE, 200, 0),
            Run { load: Some("cpu".into()), ..run(Copier::Blocks, RATE, 1000, 0) },
            run(Copier::Bare, TRIAL, 50, 0),
            confirming(Copier::Bare, Some(3)),
            run(Copier::Blocks, TRIAL, 50, 0),
            confirming(Copier::Blocks, Some(30)),
        ])
        .tables;
        assert_eq!(tables[0].rows[2].measured, [None, Some(0.85), Some(40.0)]);
        assert_eq!(
            (tables[1].rows[2].published[0], tables[1].rows[2].measured[0]),
            (Some(17.0), Some(0.75))
        );
        assert_eq!(tables[2].rows[1].measured, [None, None, Some(4.5), None]);
        assert_eq!(tables[3].rows[0].measured, [Some(25.0), Some(50.0)]);
        assert_eq!(tables[3].rows[1].measured, [None, None]);
    }
}
