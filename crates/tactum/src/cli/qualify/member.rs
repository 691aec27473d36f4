//! A plan's workload as a job, which the code of the command that it stands for checks and makes.

use std::path::Path;
use std::sync::Arc;

use tactum_control::Registry;
use tactum_core::live::Live;
use tactum_core::{Bytes, CpuSet, Nanos};
use tactum_plans::plan::{Kind, Member};
use tactum_results::{Host, Limitation, Run};
use tactum_workloads::{End, Job};

use super::words::{Flags, Words, in_keys};
use crate::cli::console::Console;
use crate::cli::control;
use crate::cli::failure::Failure;
use crate::cli::measure::{Measure, MeasureFlags, Ready};
use crate::cli::serve::{ServeFlags, Servers};
use crate::cli::timer::DEFAULT_CYCLE;
use crate::cli::{ioc, latency, orb, powerlink, tsn};

pub struct Prepared {
    pub job: Box<dyn Job>,
    /// Empty if this machine cannot run it.
    pub cpus: CpuSet,
    pub memory: Bytes,
    pub budget: Option<Nanos>,
    pub warnings: Vec<String>,
}

/// What this machine lacks for it is no error: its runs are skipped, and the rest still runs.
pub fn prepare(
    member: &Member,
    folder: &Path,
    whole: &MeasureFlags,
    registry: &Registry,
) -> Result<Prepared, Failure> {
    let flags = Words { member, folder, whole }.flags().map_err(Failure::in_files)?;
    let (measure, job) = match check(flags, member, registry) {
        Ok(ready) => ready,
        Err(Failure::BadInput(message)) => {
            let Limitation { cause, fix } = in_keys(member, &message);
            return Err(Failure::in_files(
                member.place.error(format!("`{}`: {cause}", member.name), fix),
            ));
        }
        Err(Failure::MachineCannot(message)) => {
            let why = in_keys(member, &message);
            return Ok(Prepared {
                warnings: vec![format!("it will be skipped: {}; fix: {}", why.cause, why.fix)],
                job: Box::new(Impossible { kind: member.kind, why }),
                cpus: CpuSet::default(),
                memory: Bytes(0),
                budget: None,
            });
        }
    };
    let Measure { flags, threads, memory, notes, live, servers, .. } = measure;
    let warnings = notes.iter().filter_map(|note| note.strip_prefix("warning: "));
    Ok(Prepared {
        warnings: warnings.map(Into::into).collect(),
        job: Box::new(Served { job, live, servers, flags: flags.serve, json: whole.output.json }),
        cpus: threads.cpus,
        memory,
        budget: threads.budget,
    })
}

fn check(flags: Flags, member: &Member, registry: &Registry) -> Result<Ready, Failure> {
    let judged = member.requirements.scenario;
    match flags {
        Flags::Timer(flags) => latency::prepare(flags),
        Flags::BuiltinTsn(flags) => {
            let mut measure = Measure::check(flags, "idle")?;
            let job = tsn::Builtin::for_qualify(&mut measure, member.duration)?;
            Ok((measure, Box::new(job)))
        }
        Flags::TsnReference(flags) => tsn::run::prepare(flags, judged),
        Flags::TsnPair(flags) => tsn::pair::prepare(flags, judged),
        Flags::ManagingNode(flags) => powerlink::mn::prepare(flags),
        Flags::Network(flags) => powerlink::network::prepare(flags),
        Flags::BuiltinLoop(flags) => {
            let measure = Measure::check(flags, "idle")?;
            let job = control::builtin::for_qualify(&measure, DEFAULT_CYCLE)?;
            Ok((measure, Box::new(job)))
        }
        Flags::Loop(flags) => control::run::prepare(flags, registry),
        Flags::Ioc(flags) => ioc::prepare(flags, registry),
        Flags::Rpc(flags) => orb::bench::prepare(flags),
        Flags::Events(flags) => orb::bench_events::prepare(flags),
    }
}

/// A workload that this machine cannot run.
struct Impossible {
    kind: Kind,
    why: Limitation,
}

impl Job for Impossible {
    fn outline(&self) -> Run {
        Run { workload: self.kind.workload(), ..Run::default() }
    }

    fn duration(&self) -> Nanos {
        Nanos::ZERO
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        Err(self.why.clone())
    }
}

/// A job with the servers that its file asks for, since they too will be there in the plant.
struct Served {
    job: Box<dyn Job>,
    live: Option<Arc<dyn Live>>,
    servers: Servers,
    flags: ServeFlags,
    json: bool,
}

impl Job for Served {
    fn outline(&self) -> Run {
        self.job.outline()
    }

    fn duration(&self) -> Nanos {
        self.job.duration()
    }

    fn expect_load(&mut self, load: &str, far_loads: &mut Vec<(String, String)>) {
        self.job.expect_load(load, far_loads);
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let announced = self.servers.start(&self.flags).map_err(Failure::into_limitation)?;
        announced.iter().for_each(|line| Console::new(self.json).line(line));
        let ends = self.job.ends()?;
        self.live.iter().for_each(|live| self.servers.show(live));
        Ok(ends)
    }

    fn other_hosts(&self) -> Vec<(String, Host)> {
        self.job.other_hosts()
    }
}
