//! The networks that `qualify` and `study` bring along.

use std::path::Path;

use tactum_core::Nanos;
use tactum_core::units::counted;
use tactum_plans::study::powerlink::{self as study, JITTER_CYCLE, JITTER_NODES};
use tactum_powerlink::network::Network;
use tactum_results::Limitation;
use tactum_rt::Wait;
use tactum_workloads::Job;
use tactum_workloads::powerlink::{NetworkJob, Wire};

use super::network::{INPUT_BYTES, OUTPUT_BYTES, job};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::measure::{Measure, MeasureFlags};
use crate::cli::tsn::two_cpus;

const QUALIFY_LOADS: [&str; 3] = ["idle", "network", "all"];
const QUALIFY_NODES: u8 = 10;
const QUALIFY_CYCLE: Nanos = Nanos::from_millis(1);
const QUALIFY_DURATION: Nanos = Nanos::from_secs(2);

const STUDY_LOADS: &str = "idle,cpu,disk,network,scheduler,build";
const CELL_DURATION: Nanos = Nanos::from_secs(2);
const JITTER_DURATION: Nanos = Nanos::from_secs(5);

fn chained(nodes: u8, cycle: Nanos) -> Result<Network, Failure> {
    Network::uniform(nodes, cycle, true, INPUT_BYTES, OUTPUT_BYTES)
        .map_err(|error| Failure::BadInput(error.to_string()))
}

/// A short chain. Both ends take turns on the CPU that is being qualified.
pub fn for_qualify(measure: &Measure) -> Result<NetworkJob, Failure> {
    let run = &measure.flags.run;
    let micros = run.cycle.unwrap_or(QUALIFY_CYCLE).min(Network::LONGEST_CYCLE).0 / 1000;
    let network = chained(QUALIFY_NODES, Nanos::from_micros(micros))?;
    let cpu = measure.threads.cpus.iter().next_back().unwrap_or(0);
    let job = job(measure, network, [cpu; 2], QUALIFY_DURATION, Wire::create())?;
    Ok(NetworkJob {
        loads: run.load.is_empty().then(|| QUALIFY_LOADS.map(Into::into).into()),
        boot_margin: QUALIFY_DURATION,
        boot_is_optional: true,
        ..job
    })
}

/// The load table under the first load, and the SoC under each.
pub fn study(flags: MeasureFlags, usb: Option<&Path>) -> Result<Outcome, Failure> {
    if flags.run.cycle.is_some() {
        let fix = "leave out --cycle, or use `tactum powerlink network --cycle`";
        return Err(Failure::bad_input("this study has the published cycles", fix));
    }
    let lacks_usb = flags.run.load.is_empty() && usb.is_none();
    let mut flags = flags;
    if let Some(folder) = usb {
        flags.run.load.extend(flags.run.load.is_empty().then(|| STUDY_LOADS.into()));
        flags.run.load.push(format!("usb:{}", folder.display()));
    }
    let mut measure = Measure::check(flags, STUDY_LOADS)?;
    let (cpus, wire) = (two_cpus(&measure)?, Wire::create());
    let mut jobs: Vec<Box<dyn Job>> = Vec::new();
    for (cycle, nodes) in study::cells() {
        let mut cell = job(&measure, chained(nodes, cycle)?, cpus, CELL_DURATION, wire.clone())?;
        // Spinning would be most of the load.
        cell.timing.wait = measure.flags.threads.wait.unwrap_or(Wait::Sleep);
        jobs.push(Box::new(NetworkJob { purpose: Some(study::LOAD), ..cell }));
    }
    let jitter = job(&measure, chained(JITTER_NODES, JITTER_CYCLE)?, cpus, JITTER_DURATION, wire)?;
    let mut jitter: [Box<dyn Job>; 1] =
        [Box::new(NetworkJob { purpose: Some(study::JITTER), ..jitter })];

    let loads = measure.loads.len();
    let total =
        jobs.iter().map(|job| job.duration()).sum::<Nanos>() + jitter[0].duration() * loads as i64;
    let steps = jobs.len() + loads + usize::from(lacks_usb);
    measure.threads.cpus = cpus.into_iter().collect();
    measure.study = Some(study::beside);
    // Its authors left open why idle was worse than loaded.
    let length = measure.flags.run.length(JITTER_CYCLE, CELL_DURATION)?.duration(JITTER_CYCLE);
    measure.add_diagnosis(JITTER_CYCLE, length).loads.truncate(1);
    let plan = format!(
        "This takes about {total} and the time to boot each network: {} on CPU {}.",
        counted(steps as u64, "run"),
        measure.threads.cpus
    );
    measure.carry_out(&plan, Some(steps), |session, loads| {
        session.run_all(&loads[..1], &mut jobs)?;
        session.run_all(loads, &mut jitter)?;
        if lacks_usb {
            let cause = "no USB drive was named".into();
            let fix = "mount one and name a folder on it, as in --usb /media/stick".into();
            session.skip(jitter[0].as_mut(), "usb", Limitation { cause, fix })?;
        }
        Ok(())
    })
}
