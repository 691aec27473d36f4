//! Serves `plant::Axis` of examples/corba/axis.idl, and prints its IOR. It ends with its input.
//!
//!     cargo run --example corba_server [corbaname::127.0.0.1#plant/x]

use std::sync::Mutex;

use plant::{AxisServant, AxisSkeleton, Mode, OutOfRange, Status};
use tactum::corba::{Error, Interface, Server, ServerOptions, SystemError};

// Made by `tactum orb idl`. A build script can do the same.
include!("corba/axis.rs");

const LIMIT: f64 = 0.5;

#[derive(Default)]
struct Drive(Mutex<Status>);

impl AxisServant for Drive {
    fn state(&self) -> Result<Status, SystemError> {
        Ok(*self.0.lock().unwrap())
    }

    fn move_to(&self, position: f64) -> Result<(), Error<OutOfRange>> {
        if !(-LIMIT..=LIMIT).contains(&position) {
            return Err(OutOfRange { limit: LIMIT }.into());
        }
        *self.0.lock().unwrap() = Status { mode: Mode::Holding, position };
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut server = Server::listen(&ServerOptions::new())?;
    let axis = server.adapter().activate("Axis", AxisSkeleton(Drive::default()));
    server.start()?;
    if let Some(name) = std::env::args().nth(1) {
        axis.as_object().publish(&name)?;
    }
    println!("{axis}");
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}
