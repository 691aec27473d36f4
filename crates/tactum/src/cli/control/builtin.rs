//! The loop that `qualify` and `study` bring along.

use tactum_core::Nanos;
use tactum_io::{Devices, Name};
use tactum_plans::study::control as study;
use tactum_rt::Wait;
use tactum_workloads::control::paper::{Copier, CopyJob};

use crate::cli::failure::{Failure, Outcome};
use crate::cli::measure::{Measure, MeasureFlags};

const QUALIFY_LOADS: [&str; 4] = ["idle", "cpu", "memory", "all"];
const QUALIFY_DURATION: Nanos = Nanos::from_millis(2_500);
const STUDY_DURATION: Nanos = Nanos::from_secs(3);

fn job(measure: &Measure, cycle: Nanos, duration: Nanos) -> Result<CopyJob, Failure> {
    let length = measure.flags.run.length(cycle, duration)?;
    Ok(CopyJob {
        copier: Copier::Blocks,
        adc: Vec::new(),
        threads: measure.threads.clone(),
        timing: measure.flags.threads.timing(cycle, length),
        reads: 0,
        loads: None,
        purpose: None,
    })
}

pub fn for_qualify(measure: &Measure, usual_cycle: Nanos) -> Result<CopyJob, Failure> {
    let run = &measure.flags.run;
    let loads = run.load.is_empty().then(|| QUALIFY_LOADS.map(Into::into).into());
    Ok(CopyJob { loads, ..job(measure, run.cycle.unwrap_or(usual_cycle), QUALIFY_DURATION)? })
}

/// `adc` is empty for the simulated one.
pub fn study(flags: MeasureFlags, adc: Vec<Name>) -> Result<Outcome, Failure> {
    if flags.run.cycle.is_some() {
        let fix = "leave out --cycle, or use `tactum run --cycle`";
        return Err(Failure::bad_input("this study has the published cycles", fix));
    } else if let Some(name) =
        adc.iter().find(|name| name.to_string().to_lowercase().contains("+rate"))
    {
        return Err(Failure::bad_input(
            format!("--adc {name}: this study sets the rate"),
            "leave out +rate",
        ));
    }
    let mut measure = Measure::check(flags, "idle")?;
    if !adc.is_empty()
        && Devices::live()
            .analog_input(&adc)
            .map_err(|it| it.about("--adc"))?
            .descriptor()
            .is_none()
    {
        let fix = "name IIO channels that have a buffer, or leave it out for a simulated ADC";
        return Err(Failure::bad_input(
            "--adc: it converts only on demand, so it cannot pace a loop",
            fix,
        ));
    }
    let mut job = CopyJob { adc, ..job(&measure, study::CYCLE, STUDY_DURATION)? };
    // The published loops sleep, and spinning would be most of the load.
    job.timing.wait = measure.flags.threads.wait.unwrap_or(Wait::Sleep);
    let plan = study::Plan(job);
    let announced = format!(
        "This takes at most {}: a bare loop, blocks and records at four rates and while they are read, then their highest rates, on CPU {}.",
        plan.duration(measure.loads.len()),
        measure.threads.cpus
    );
    measure.study = Some(study::beside);
    measure.carry_out(&announced, None, |session, loads| plan.run(session, loads))
}
