//! tactum tells whether a Linux machine holds a real-time cycle, and why not.
//!
//! This library adds your own blocks and devices to [control loops](control), puts
//! [POWERLINK](powerlink) nodes and [CORBA](corba) objects in your own program, and reads the
//! [results](result) that the `tactum` command writes:
//!
//! ```no_run
//! let result = tactum::result::load("acceptance/result.json")?;
//! for run in &result.runs {
//!     let worst = run.series.get("lateness").and_then(|series| series.max_ns);
//!     println!("{:?}: {:?}", run.load, worst.map(tactum::Nanos));
//! }
//! # Ok::<(), tactum::result::Error>(())
//! ```

#![deny(missing_docs)]

mod cli;
pub mod control;
pub mod corba;
pub mod powerlink;
pub mod result;

#[cfg(fuzzing)]
#[doc(hidden)]
pub use cli::fuzzing;
pub use tactum_core::Nanos;
