//! The comparison of a bare loop, MARTe and an EPICS IOC in copying an ADC to a DAC.

use tactum_core::{Nanos, Share};
use tactum_host::load::Mix;
use tactum_results::{CycleSearch, ResultFile, Run, Series, Study, StudyRow, StudyTable};
use tactum_rt::{Length, Timing};
use tactum_workloads::control::paper::{Copier, CopyJob};
use tactum_workloads::{Job, ThreadOptions};

use super::{measured, micros, table};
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

struct Published {
    name: &'static str,
    /// Minimum, mean and maximum in µs.
    latency: [f64; 3],
    /// In per cent, at each of [`KILOHERTZ`].
    load: [f64; 4],
    highest_kilohertz: f64,
}

fn published(copier: Copier) -> Published {
    let (name, latency, load, highest_kilohertz) = match copier {
        Copier::Bare => ("Bare loop", [19.0, 22.3, 28.3], [2.0, 4.0, 8.0, 14.0], 35.7),
        Copier::Blocks => ("MARTe; here blocks", [20.9, 25.0, 31.3], [4.0, 7.0, 14.0, 28.0], 32.2),
        Copier::Records => {
            ("EPICS; here records", [30.0, 39.3, 50.5], [4.0, 4.0, 14.0, 29.0], 20.0)
        }
    };
    Published { name, latency, load, highest_kilohertz }
}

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
        let trial_length = (self.0.duration() / 8).max(CYCLE * 10);
        Search { miss_rate: MISS_RATE, above, longest: CYCLE, trial_length, spikes_miss: false }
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
                search.load += &mark(copier);
            }
        }
        Ok(())
    }
}

/// Follows the load of the search that was made with this copier.
fn mark(copier: Copier) -> String {
    format!(", {}", copier.name())
}

/// The runs that have figures, under the first load that has any.
struct Runs<'a>(Vec<&'a Run>);

impl<'a> Runs<'a> {
    fn of(&self, copier: Copier, purpose: &'a str) -> impl Iterator<Item = &'a Run> {
        let is_meant = move |run: &&Run| {
            run.role.as_deref() == Some(copier.name()) && run.purpose() == Some(purpose)
        };
        self.0.iter().copied().filter(is_meant)
    }

    fn at(&self, copier: Copier, period: Nanos) -> Option<&'a Run> {
        self.of(copier, RATE).find(|run| run.cycle_ns == Some(period.0))
    }
}

fn latencies(run: Option<&Run>) -> Vec<Option<f64>> {
    let picks: [fn(&Series) -> _; 3] = [|it| it.min_ns, |it| it.mean_ns, |it| it.max_ns];
    picks.map(|pick| micros(run?, "response", pick)).into()
}

/// A row for each copier. `figures` gives the published and the measured ones.
fn by_copier(
    figures: impl Fn(Copier, Published) -> (Vec<Option<f64>>, Vec<Option<f64>>),
) -> [StudyRow; 3] {
    Copier::ALL.map(|copier| {
        let name = published(copier).name.into();
        let (published, measured) = figures(copier, published(copier));
        StudyRow { name, published, measured }
    })
}

fn latency(runs: &Runs) -> StudyTable {
    let rows = by_copier(|copier, theirs| {
        (theirs.latency.map(Some).into(), latencies(runs.at(copier, CYCLE)))
    });
    table("Latency at 1 kHz, in µs", &["min", "mean", "max"], rows)
}

fn added_latency(runs: &Runs) -> StudyTable {
    let mean = |copier| micros(runs.at(copier, CYCLE)?, "execution", |it| it.mean_ns);
    let rows = by_copier(|copier, theirs| {
        let theirs = theirs.latency[1] - published(Copier::Bare).latency[1];
        let ours = mean(copier).zip(mean(Copier::Bare)).map(|(own, bare)| own - bare);
        (vec![Some(rounded(theirs, 1))], vec![ours.map(|ours| rounded(ours, 3))])
    });
    table("Mean latency beyond the bare loop's, in µs; here from the wake-up on", &["added"], rows)
}

fn load(runs: &Runs) -> StudyTable {
    let rows = by_copier(|copier, theirs| {
        let ours = |rate| runs.at(copier, CYCLE / rate)?.cpu_percent;
        (theirs.load.map(Some).into(), KILOHERTZ.map(ours).into())
    });
    table("Load, in % of one CPU", &["1 kHz", "2 kHz", "5 kHz", "10 kHz"], rows)
}

fn highest_rate(runs: &Runs, searches: &[CycleSearch]) -> StudyTable {
    let rows = by_copier(|copier, theirs| {
        let worst = runs.at(copier, CYCLE).and_then(|run| run.series.get("response")?.max_ns);
        let search = searches.iter().find(|search| search.load.ends_with(&mark(copier)));
        let periods = [worst, search.and_then(|search| search.cycle_ns)];
        let ours = periods.map(|ns| Some(rounded(1e6 / ns?.max(1) as f64, 2)));
        (vec![Some(theirs.highest_kilohertz), None], ours.into())
    });
    let title = "Highest rate in kHz: inferred from the maximum latency, and held in a trial";
    table(title, &["inferred", "held"], rows)
}

fn rounded(figure: f64, decimals: i32) -> f64 {
    (figure * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}

fn under_reads(runs: &Runs, copier: Copier, protocol: &str) -> StudyTable {
    let row = |run: &Run| {
        let asked =
            run.settings.get("reads_per_second").and_then(|rate| rate.as_u64()).unwrap_or(0);
        let mut measured = latencies(Some(run));
        measured.insert(2, micros(run, "response", |it| it.p99_ns));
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

pub fn beside(result: &ResultFile) -> Study {
    let mut ran = measured(result);
    let first = ran.first().copied();
    ran.retain(|run| first.is_some_and(|first| first.load == run.load));
    let runs = Runs(ran);
    let tables = vec![
        latency(&runs),
        added_latency(&runs),
        load(&runs),
        highest_rate(&runs, &result.searches),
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
        run
    }

    #[test]
    fn each_figure_lands_beside_the_published_one() {
        let runs = vec![
            run(Copier::Bare, RATE, 1000, 100),
            run(Copier::Records, RATE, 1000, 850),
            run(Copier::Blocks, RATE, 200, 0),
            Run { load: Some("cpu".into()), ..run(Copier::Blocks, RATE, 1000, 0) },
            // However long its trials took, the search says what was held.
            run(Copier::Bare, TRIAL, 20, 0),
        ];
        let search = |copier, cycle_ns| CycleSearch {
            load: format!("idle{}", mark(copier)),
            cycle_ns,
            ..CycleSearch::default()
        };
        let searches = vec![search(Copier::Bare, Some(20_000)), search(Copier::Blocks, None)];
        let tables = beside(&ResultFile { runs, searches, ..ResultFile::default() }).tables;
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
