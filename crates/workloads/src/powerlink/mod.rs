//! The POWERLINK workload: a managing node, controlled nodes, or both on the virtual wire.
//!
//! [`MnTask`] and [`CnTask`] put the protocol on the engine. Ordinary threads follow and steer
//! them through a [`MnHandle`] and a [`CnHandle`]. The jobs add measuring and a result.

mod claim;
mod cn;
pub(crate) mod device;
mod exhibit;
mod journal;
mod lane;
mod latest;
mod link;
mod lookout;
mod mn;
mod network;
pub mod operate;
mod pattern;
mod tap;

pub use cn::{CnClient, CnHandle, CnJob, CnReport, CnStatus, CnTask, Store};
pub use lane::AskError;
pub use link::Link;
pub use mn::{MnHandle, MnJob, MnOptions, MnReport, MnTask, Offers, Program, Request};
pub use network::{NetworkJob, Wire, patient};
pub use pattern::Answer;
pub use tap::TapBridge;

use serde_json::json;
use tactum_core::{Nanos, Refused};
use tactum_results::{Limitation, Run, Workload};
use tactum_rt::Timing;

/// Between two reports of a task.
const REPORTING: Nanos = Nanos::from_millis(50);

fn outline(timing: &Timing) -> Run {
    let cycle_ns = Some(timing.period.0);
    let mut run = Run { workload: Workload::Powerlink, cycle_ns, ..Run::default() };
    run.settings.insert("wait".into(), json!(timing.wait.name()));
    run
}

/// Of an error that reads "cause\nfix: …".
pub(crate) fn limitation(error: impl ToString) -> Limitation {
    Refused::from_message(&error.to_string(), "").into()
}
