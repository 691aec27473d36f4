//! Moves a `plant::Axis` of examples/corba/axis.idl, whichever ORB serves it.
//!
//!     cargo run --example corba_client REFERENCE

use std::time::Duration;

use tactum::corba::{Error, Interface, Options};

// Made by `tactum orb idl`. A build script can do the same.
include!("corba/axis.rs");

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let reference = std::env::args().nth(1).ok_or("give the axis's reference")?;
    let options = Options::new().timeout(Duration::from_secs(10));
    let axis = plant::Axis::from_reference(&reference, &options)?;
    for position in [0.25, 2.0] {
        match axis.move_to(position) {
            Ok(()) => println!("{:?}", axis.state()?),
            Err(Error::User(refusal)) => println!("{position} is beyond {}", refusal.limit),
            Err(Error::System(failure)) => return Err(failure.into()),
        }
    }
    Ok(())
}
