//! `tactum study`

use clap::{Args, ValueEnum};
use tactum_core::Nanos;
use tactum_plans::study;

use super::failure::{Failure, Outcome};
use super::measure::{Measure, MeasureFlags};
use super::tsn::{Builtin, two_cpus};

const TSN_DURATION: Nanos = Nanos::from_secs(10);

#[derive(Args)]
pub struct Arguments {
    /// The experiment
    name: Name,
    #[command(flatten)]
    measure: MeasureFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// RTC-Testbench's PROFINET test: 256 real-time frames in each millisecond, for 10s
    Tsn,
}

pub fn run(arguments: Arguments) -> Result<Outcome, Failure> {
    let mut measure = Measure::check(arguments.measure, "idle")?;
    match arguments.name {
        Name::Tsn => {
            let cpus = two_cpus(&measure)?;
            let job =
                Builtin::new(&mut measure, study::tsn::scenario(), (cpus, 0.0), TSN_DURATION)?;
            measure.threads.cpus = cpus.into_iter().collect();
            Measure { study: Some(study::tsn::beside), ..measure }.run_all(vec![Box::new(job)])
        }
    }
}
