//! `tactum irq`

use clap::Args;
use tactum_core::Nanos;
use tactum_workloads::pins::IrqJob;

use super::{DEFAULT_DURATION, PinFlags};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags::positive_time;
use crate::cli::measure::{Measure, MeasureFlags};

const DEFAULT_CYCLE: Nanos = Nanos::from_millis(1);

#[derive(Args)]
#[command(after_help = "Without flags: an edge in each 1ms for 10s, on the software loopback. \
                        --wait sleep blocks and --wait spin polls. Of two CPUs, the first makes \
                        the stimulus.")]
pub struct Arguments {
    #[command(flatten)]
    pins: PinFlags,
    /// The length of the answering pulse [default: as short as the device makes it]
    #[arg(long, value_name = "T", value_parser = positive_time, help_heading = "Pins")]
    width: Option<Nanos>,
    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let measure = Measure::check(arguments.measure, "idle")?;
    let cycle = measure.flags.run.cycle.unwrap_or(DEFAULT_CYCLE);
    let length = measure.flags.run.length(cycle, DEFAULT_DURATION)?;
    let width = arguments.width.unwrap_or_default();
    if width >= cycle {
        let cause = format!("a pulse of {width} does not fit between edges {cycle} apart");
        return Err(Failure::bad_input(cause, "shorten --width, or give the interval as --cycle"));
    }
    let (wiring, _guardian) = arguments.pins.open(&measure)?;
    let (threads, timing) = (measure.threads.clone(), measure.flags.threads.timing(cycle, length));
    let job = IrqJob { threads, cpus: measure.cpus.clone(), timing, wiring, width, role: None };
    measure.run_all(vec![Box::new(job)])
}
