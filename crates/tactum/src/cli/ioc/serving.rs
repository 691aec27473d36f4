//! An IOC that has passed every check, as a job that starts its server when it is first run.

use std::sync::Arc;

use tactum_core::{Nanos, Refused};
use tactum_epics::ca::{ClientConfig, Listener, Server, ServerConfig};
use tactum_epics::db::Loaded;
use tactum_results::{Limitation, Run};
use tactum_sys::clock::Clock;
use tactum_workloads::ioc::{self, Dock, Exit, IocJob, ScanThread, Surroundings};
use tactum_workloads::{End, Job};

use crate::cli::console::Console;
use crate::cli::failure::Failure;

pub struct Ioc {
    job: IocJob,
    waiting: Option<(Loaded, ClientConfig, Listener, Dock)>,
    server: Option<Server>,
    exit: Exit,
    json: bool,
}

impl Ioc {
    /// `threads` has one for each scanner but the loop's.
    pub fn bind(
        loaded: Loaded,
        config: ServerConfig,
        threads: Vec<ScanThread>,
        control: Option<Box<dyn Job>>,
        Surroundings { dock, exit, .. }: Surroundings,
        json: bool,
    ) -> Result<Self, Failure> {
        let (client, listener) = (config.client.clone(), Listener::bind(config).map_err(cannot)?);
        let mut job = IocJob::new(threads, Arc::clone(&exit.asked));
        job.control = control;
        Ok(Self { job, waiting: Some((loaded, client, listener, dock)), server: None, exit, json })
    }

    pub fn exit(&self) -> Exit {
        self.exit.clone()
    }

    /// The threads of server and client start here, so call it once the rig keeps new threads off
    /// the real-time CPUs.
    pub fn start(&mut self) -> Result<(), Failure> {
        let Some((loaded, client, listener, dock)) = self.waiting.take() else { return Ok(()) };
        let moment = ioc::moment(Clock::Monotonic.now());
        let (database, scanners) =
            dock.start(|wires| loaded.start(client, moment, wires)).map_err(super::not_started)?;
        let events = database.events();
        let server =
            self.server.insert(listener.serve(Arc::new(database), events).map_err(cannot)?);
        server.announcement().lines().for_each(|line| Console::new(self.json).line(line));
        self.job.take(scanners);
        Ok(())
    }
}

impl Job for Ioc {
    fn outline(&self) -> Run {
        self.job.outline()
    }

    fn duration(&self) -> Nanos {
        self.job.duration()
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        self.start().map_err(Failure::into_limitation)?;
        self.job.ends()
    }
}

fn cannot(error: Refused) -> Failure {
    Failure::machine_cannot(error.cause, error.fix)
}
