//! `benchmark::Put`, the interface of Traut's experiment. See `examples/corba/put.idl`.

use crate::client::{Error, Object};
use crate::exception::SystemException;
use crate::server::{Servant, Upcall};

pub const TYPE_ID: &str = "IDL:benchmark/Put:1.0";
pub const KEY: &[u8] = b"Put";

/// Hands the port and the value of each call to a function.
pub struct Put<F>(pub F);

impl<F: Fn(i16, i16) + Send + Sync> Servant for Put<F> {
    fn type_id(&self) -> &str {
        TYPE_ID
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        if call.operation != "Port" {
            return Err(Upcall::unknown_operation());
        }
        let (port, value) = call.read()?;
        call.arguments.string().map_err(Upcall::bad_arguments)?;
        self.0(port, value);
        Ok(())
    }
}

pub fn port(put: &Object, port: i16, value: i16, data: &str) -> Result<(), Error> {
    put.call("Port", |arguments| arguments.write(&(port, value, data)), |_| Ok(()))
}
