//! The scenarios that `qualify` and `study` bring along. Their requirements do not count.

use tactum_core::Nanos;
use tactum_results::{Limitation, Run, Workload};
use tactum_tsn::scenario::{Class, Kind, Scenario};
use tactum_workloads::tsn::TsnJob;
use tactum_workloads::{End, Job};

use super::pair::Pair;
use super::run::TrafficFlags;
use crate::cli::failure::Failure;
use crate::cli::measure::Measure;

/// Of the default loads, those that bear most on a network stack.
const QUALIFY_LOADS: &[&str] = &["idle", "cpu", "network", "all"];
const QUALIFY_FRAMES: u32 = 4;

/// A pair on the virtual wire, or why there is none.
pub struct Builtin {
    job: Result<TsnJob, Limitation>,
    /// All, if this is `None`.
    loads: Option<&'static [&'static str]>,
}

impl Builtin {
    /// The mirror's cycle is shifted by `stagger` of a cycle.
    pub fn new(
        measure: &mut Measure,
        mut reference: Scenario,
        (cpus, stagger): ([usize; 2], f64),
        duration: Nanos,
    ) -> Result<Self, Failure> {
        TrafficFlags::default().apply(&mut reference, measure.flags.run.cycle);
        reference
            .classes
            .iter_mut()
            .for_each(|class| class.threads.tx.priority = measure.threads.priority);
        let mirror =
            Scenario { start_offset: reference.cycle.scaled(stagger), ..reference.clone() };
        let length = measure.flags.run.length(reference.cycle, duration)?;
        let pair =
            Pair { reference: &reference, mirror: Some(&mirror), cpus, length, export_hosts: &[] };
        let job = pair.job(measure).map(|job| TsnJob { judged: false, adapted: Vec::new(), ..job });
        measure.memory.0 += job.as_ref().map_or(0, |job| job.memory().0);
        Ok(Self { job, loads: None })
    }

    /// A few PROFINET frames. Both ends take turns on the CPU that is being qualified.
    pub fn for_qualify(measure: &mut Measure, duration: Nanos) -> Result<Self, Failure> {
        let class = |kind| {
            let mut class =
                Class { frames_per_cycle: QUALIFY_FRAMES, vid: 100, ..Class::new(kind) };
            class.xdp.enabled = false;
            class
        };
        let scenario = Scenario {
            classes: [Kind::TsnHigh, Kind::Rtc].map(class).into(),
            ..Scenario::default()
        };
        let cpu = measure.threads.cpus.iter().next_back().unwrap_or(0);
        let loads = measure.flags.run.load.is_empty().then_some(QUALIFY_LOADS);
        Ok(Self { loads, ..Self::new(measure, scenario, ([cpu; 2], 0.25), duration)? })
    }
}

impl Job for Builtin {
    fn outline(&self) -> Run {
        self.job
            .as_ref()
            .map_or_else(|_| Run { workload: Workload::Tsn, ..Run::default() }, Job::outline)
    }

    fn duration(&self) -> Nanos {
        self.job.as_ref().map_or(Nanos::ZERO, Job::duration)
    }

    fn suits(&self, load: &str) -> bool {
        self.loads.is_none_or(|loads| loads.contains(&load))
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        self.job.as_mut().map_err(|why| why.clone())?.ends()
    }
}
