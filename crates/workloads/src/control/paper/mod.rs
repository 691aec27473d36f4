//! The case in which Barbalace and others compared a bare loop, MARTe and an EPICS IOC: four ADC
//! channels are read, and the first is copied to a DAC. The ADC paces it.

mod direct;
mod reader;
mod records;

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tactum_control::file::{Loop, Origin};
use tactum_control::runtime::Panel;
use tactum_core::live::Live;
use tactum_io::Name;
use tactum_results::{Limitation, Run, Workload};
use tactum_rt::{Pace, Task, Timing};
use tactum_sys::clock::Clock;

use super::ControlJob;
use super::probe::count_from_the_device;
use crate::{Board, End, Job, Probe, ThreadOptions};
use direct::{Bare, Paced, Source};
use reader::Reader;

/// Of the simulated ADC.
const CHANNELS: usize = 4;

/// What does the copying.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copier {
    Bare,
    Blocks,
    Records,
}

impl Copier {
    pub const ALL: [Self; 3] = [Self::Bare, Self::Blocks, Self::Records];

    /// Its run's role.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare loop",
            Self::Blocks => "blocks",
            Self::Records => "records",
        }
    }
}

/// The DAC is always a simulated one, since no study may move a real output.
#[derive(Clone)]
pub struct CopyJob {
    pub copier: Copier,
    /// IIO channels without a rate, or none for the simulated ADC.
    pub adc: Vec<Name>,
    pub threads: ThreadOptions,
    pub timing: Timing,
    /// By a client on loopback, in a second: of the blocks over HTTP, and of the records over
    /// Channel Access.
    pub reads: u32,
    /// The only loads under which it is to run.
    pub loads: Option<Vec<String>>,
    /// Which part of a study it is.
    pub purpose: Option<&'static str>,
}

fn cannot(error: impl ToString) -> Limitation {
    crate::powerlink::limitation(error)
}

impl CopyJob {
    /// With the rate that gives the cycle.
    fn channels(&self) -> Result<Vec<Name>, Limitation> {
        let mut names = self.adc.clone();
        if let Some(first) = names.first_mut() {
            let rate = 1e9 / self.timing.period.0 as f64;
            *first = format!("{first}+rate={rate:.3}").parse().map_err(cannot)?;
        }
        Ok(names)
    }

    fn panel(&self) -> Result<Arc<Panel>, Limitation> {
        let names: Vec<_> = self.channels()?.iter().map(Name::to_string).collect();
        let adc = match names.len() {
            0 => json!({ "type": "sim-adc", "channels": CHANNELS }),
            _ => json!({ "type": "adc", "channels": names }),
        };
        let text = format!(
            "paced_by: adc\n\
             devices: {{ adc: {adc}, dac: {{ type: sim-dac, input: first }} }}\n\
             blocks: {{ first: {{ type: copy, input: adc.0 }} }}\n"
        );
        let origin =
            Origin { path: Path::new("adc-to-dac").into(), text, cycle: Some(self.timing.period) };
        let plan = Loop::read(origin, &super::registry()).map_err(cannot)?;
        Ok(Arc::new(Panel::new(plan, false, false)))
    }

    fn end_of(&self, task: impl Task + Send + 'static, reader: Option<Reader>) -> End {
        // Converters give their timestamps on the monotonic clock.
        let threads = ThreadOptions { clock: Clock::Monotonic, ..self.threads.clone() };
        let timing = Timing { pace: Pace::Events, work: Some(Default::default()), ..self.timing };
        let probe = CopyProbe { role: self.role(), inner: None, reader };
        threads.end(threads.cpus.iter().next().unwrap_or(0), timing, task, probe)
    }

    fn role(&self) -> Option<&'static str> {
        self.purpose.map(|_| self.copier.name())
    }
}

impl Job for CopyJob {
    fn outline(&self) -> Run {
        let simulated = self.adc.is_empty().then_some("ADC").into_iter().chain(["DAC"]);
        let mut run = Run {
            workload: Workload::Control,
            role: self.role().map(Into::into),
            cycle_ns: Some(self.timing.period.0),
            simulated: simulated.map(Into::into).collect(),
            ..Run::default()
        };
        run.settings.insert("wait".into(), json!(self.timing.wait.name()));
        run.settings.extend(self.purpose.map(|purpose| ("purpose".into(), json!(purpose))));
        run.settings.extend(self.purpose.map(|_| ("reads_per_second".into(), json!(self.reads))));
        run
    }

    fn duration(&self) -> tactum_core::Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn suits(&self, load: &str) -> bool {
        self.loads.as_ref().is_none_or(|loads| loads.iter().any(|wanted| wanted == load))
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let (period, rate) = (self.timing.period, Some(self.reads).filter(|rate| *rate > 0));
        let source = || Source::open(&self.channels()?, period);
        match self.copier {
            Copier::Bare => Ok(vec![self.end_of(Paced::new(source()?, Bare), None)]),
            Copier::Records => {
                let source = source()?;
                let (records, database) = records::load(period, source.channels())?;
                let reader =
                    rate.map(|rate| Reader::over_channel_access(database, rate)).transpose()?;
                Ok(vec![self.end_of(Paced::new(source, records), reader)])
            }
            Copier::Blocks => {
                let panel = self.panel()?;
                let mut reader =
                    rate.map(|rate| Reader::over_http(panel.clone(), rate)).transpose()?;
                let ends = ControlJob::new(panel, self.threads.clone(), self.timing).ends()?;
                let wrap = |end: End| {
                    let probe = CopyProbe {
                        role: self.role(),
                        inner: Some(end.probe),
                        reader: reader.take(),
                    };
                    End { probe: Box::new(probe), ..end }
                };
                Ok(ends.into_iter().map(wrap).collect())
            }
        }
    }
}

struct CopyProbe {
    role: Option<&'static str>,
    /// The loop's own.
    inner: Option<Box<dyn Probe>>,
    reader: Option<Reader>,
}

impl Probe for CopyProbe {
    fn fill(&mut self, run: &mut Run) {
        match &mut self.inner {
            Some(inner) => inner.fill(run),
            None => _ = count_from_the_device(run),
        }
        run.role = self.role.map(Into::into);
        if let Some(reader) = &self.reader {
            run.set_counter("answers_per_second", reader.answers_per_second());
        }
    }

    fn attend(&mut self) -> Option<String> {
        self.inner.as_mut()?.attend()
    }

    fn post(&mut self, board: &mut Board) {
        self.inner.iter_mut().for_each(|inner| inner.post(board));
    }

    fn live(&self) -> Option<Arc<dyn Live>> {
        self.inner.as_ref()?.live()
    }
}
