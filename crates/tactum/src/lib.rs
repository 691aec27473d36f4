//! tactum tells whether a Linux machine holds a real-time cycle, and why not.
//!
//! This library adds your own blocks and devices to [control loops](control), puts
//! [POWERLINK](powerlink) nodes and [CORBA](corba) objects in your own program, and reads the
//! results that the `tactum` command writes:
//!
//! ```no_run
//! let result = tactum::result::load("acceptance/result.json".as_ref())?;
//! for run in &result.runs {
//!     let worst = run.series.get("lateness").and_then(|series| series.max_ns);
//!     println!("{}: {:?}", run.load_name(), worst.map(tactum::Nanos));
//! }
//! # Ok::<(), tactum::result::InputError>(())
//! ```

mod cli;
#[deny(missing_docs)]
pub mod control;
#[deny(missing_docs)]
pub mod corba;
#[deny(missing_docs)]
pub mod powerlink;

pub use tactum_core::Nanos;

/// The contents of `result.json`.
pub mod result {
    pub use tactum_results::store::load;
    pub use tactum_results::{
        Bucket, CauseTotal, Check, CycleSearch, Environment, Finding, Hold, Host, InputError,
        KernelMessage, Limitation, LoadWork, ResultFile, Run, Series, Spike, Standing, Status,
        Summary, Timeline, Trial, Verdict, Workload,
    };
}
