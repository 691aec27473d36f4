//! A simulated wire in virtual time, with seeded faults.
//!
//! ```
//! use tactum_core::port::{Port, SendOptions};
//! use tactum_core::{Instant, Nanos};
//! use tactum_sim::{Faults, Hub};
//!
//! let faults = Faults { delay: Nanos::from_micros(5), ..Faults::NONE };
//! let (hub, [mut a, mut b]) = Hub::link(1, faults);
//! a.queue(60, SendOptions::default()).unwrap().fill(7);
//! a.flush().unwrap();
//! assert_eq!(hub.next_arrival(), Some(Instant(5_000)));
//! hub.advance_to(Instant(5_000));
//! assert_eq!(b.receive(8, &mut |received| assert_eq!(received.frame, [7; 60])), Ok(1));
//! ```

pub mod capture;
mod faults;
mod hub;
mod inbox;
mod port;

pub use faults::{Faults, Injected};
pub use hub::Hub;
pub use port::{SimConfig, SimPort};
