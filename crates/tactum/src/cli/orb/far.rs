//! A `benchmark::Put` that is started on a second machine.

use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use clap::Args;
use tactum_corba::client::{Options, Transport};
use tactum_corba::ior::{Address, Ior, Reference};
use tactum_corba::priority::CodePoint;
use tactum_plans::far::{Far, Order};

use crate::cli::failure::Failure;
use crate::cli::far::{self, FarFlags, flag};
use crate::cli::measure::Measure;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Args, Default)]
pub struct ReceiverFlags {
    #[command(flatten)]
    pub far: FarFlags,
    /// Where its server listens; port 0 is any [default: the address that ssh reached]
    #[arg(long, value_name = "HOST:PORT", requires = "far", help_heading = far::HEADING)]
    far_listen: Option<Address>,
}

impl ReceiverFlags {
    /// `None` without `--far`. The server marks its replies as `options` mark the calls.
    pub fn prepare(
        &self,
        options: &Options,
        measure: &mut Measure,
    ) -> Result<Option<(Far, Ior)>, Failure> {
        if !self.far.is_given() {
            return Ok(None);
        }
        if options.transport == Transport::SharedMemory {
            let cause = "--transport shm does not reach another machine";
            return Err(Failure::bad_input(cause, "use --transport tcp, or leave out --far"));
        }
        let code_point = options.marking.code_point.map(|code_point| match code_point {
            CodePoint::Fixed(number) => number.to_string(),
            CodePoint::ByPriority => "by-priority".into(),
        });
        let flags = [
            far::switch("no-shm", true),
            flag("dscp", code_point),
            flag("socket-priority", options.marking.socket_priority),
        ];
        let order = Order {
            command: "serve".into(),
            flags: flags.into_iter().flatten().collect(),
            listen: self.far_listen.as_ref().map(Address::to_string),
            ..Order::default()
        };
        let far = self.far.prepare(order, measure)?;
        let Some(Ok(Reference::Object(ior))) = far.ready().reference.as_ref().map(|it| it.parse())
        else {
            let cause = "the far end names no object";
            return Err(Failure::machine_cannot(cause, "install the same build on both machines"));
        };
        knock(&ior)?;
        Ok(Some((far, ior)))
    }
}

/// `ssh` may have come by a jump host or through a firewall that lets nothing else pass.
fn knock(ior: &Ior) -> Result<(), Failure> {
    let mut refusal = "it has no address".to_owned();
    for Address { host, port } in ior.iiop_profiles().flatten().map(|profile| profile.address) {
        let mut addresses = (host.as_str(), port).to_socket_addrs().into_iter().flatten();
        let knocked = addresses.next().map(|it| TcpStream::connect_timeout(&it, PATIENCE));
        let why = match knocked {
            Some(Ok(_)) => return Ok(()),
            Some(Err(error)) => error.to_string(),
            None => "the name is unknown here".into(),
        };
        refusal = format!("{}: {why}", Address { host, port });
    }
    Err(Failure::machine_cannot(
        format!("the far server cannot be reached at {refusal}"),
        "give --far-listen an address and port of that machine which this one can reach",
    ))
}
