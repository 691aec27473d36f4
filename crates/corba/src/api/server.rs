use std::sync::Arc;

use tactum_core::Bytes;
use tactum_rt::{Cpus, Placement, Process, Scheduler, Wait};

use super::stub::{Served, Skeleton};
use super::{Interface, Object, SetupError, SystemError};
use crate::cdr::Version;
use crate::ior::{Address, PriorityModel};
use crate::server::{self, Config, Lane, Pool, Running};

/// Where a server listens, and which threads it has.
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerOptions {
    config: Config,
    cpu: Option<usize>,
    wait: Wait,
}

impl ServerOptions {
    /// Any free port of the loopback, and one ordinary thread that blocks.
    pub fn new() -> Self {
        Self { config: Config::loopback(), cpu: None, wait: Wait::Sleep }
    }

    /// With a fixed port, references stay valid over a restart. Further lanes take the next ports.
    pub fn listen(mut self, host: &str, port: u16) -> Self {
        self.config.listen = Address { host: host.into(), port };
        self
    }

    /// Adds a host for references to name, in place of the one listened on.
    pub fn advertise(mut self, host: &str) -> Self {
        self.config.advertise.push(host.into());
        self
    }

    /// The number of threads of a server without lanes.
    pub fn threads(mut self, threads: usize) -> Self {
        self.config.pool.threads = threads;
        self
    }

    /// Adds real-time threads with a port of their own, for calls of this CORBA priority.
    /// Priorities 0 to 32767 map linearly to `SCHED_FIFO` 1 to 99.
    pub fn lane(mut self, priority: i16, threads: usize) -> Self {
        self.config.lanes.push(Lane { priority, pool: Pool { threads, ..Pool::default() } });
        self
    }

    /// Adds a range of callers' priorities that the lane within it serves.
    pub fn band(mut self, low: i16, high: i16) -> Self {
        self.config.bands.push((low, high));
        self
    }

    /// Each request runs at its caller's priority, or at this one if it brings none.
    pub fn client_propagated(mut self, usual: i16) -> Self {
        self.config.model = Some((PriorityModel::ClientPropagated, usual));
        self
    }

    /// Every request runs at this priority.
    pub fn server_declared(mut self, priority: i16) -> Self {
        self.config.model = Some((PriorityModel::ServerDeclared, priority));
        self
    }

    /// The CPU of its threads. Unless set, a lane's first thread takes the last isolated one, or
    /// else the last one, and further threads take the others in turn.
    pub fn cpu(self, cpu: usize) -> Self {
        Self { cpu: Some(cpu), ..self }
    }

    /// Whether its threads block or poll for requests.
    pub fn wait(self, wait: Wait) -> Self {
        Self { wait, ..self }
    }

    /// Whether clients of the same user and host may use shared memory. They may unless set.
    pub fn shared_memory(mut self, offered: bool) -> Self {
        self.config.shared_memory = offered;
        self
    }

    /// References offer nothing newer than GIOP 1.`minor`.
    pub fn giop(mut self, minor: u8) -> Self {
        self.config.version = Version::at_most(minor);
        self
    }

    /// The largest request that is taken, in bytes. 4 MiB unless set.
    pub fn max_request(mut self, bytes: usize) -> Self {
        self.config.limits.message = bytes;
        self
    }
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Dropping it closes its connections, once the upcalls that have begun have ended.
pub struct Server {
    adapter: Adapter,
    options: ServerOptions,
    listening: Option<server::Server>,
    running: Option<(Running, Process)>,
}

impl Server {
    /// Opens the ports. Clients wait until [`start`](Self::start), so none misses an object.
    pub fn listen(options: &ServerOptions) -> Result<Self, SetupError> {
        let server = server::Server::listen(options.config.clone()).map_err(SetupError::new)?;
        let adapter = Adapter(server.adapter.clone());
        Ok(Self { adapter, options: options.clone(), listening: Some(server), running: None })
    }

    /// For activating objects, before the start or after it.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// Starts the threads. With lanes or a priority model they are real-time threads, and the
    /// process is locked in memory. Returns what the machine refused of that, each with its fix.
    pub fn start(&mut self) -> Result<Vec<String>, SetupError> {
        let ServerOptions { config, cpu, wait } = &self.options;
        let cpus = Cpus::discover().map_err(SetupError::new)?;
        let others = cpus.inherited.iter().filter(|it| cpu.is_none() && *it != cpus.best());
        let cpu = cpu.unwrap_or_else(|| cpus.best());
        let in_turn: Vec<_> = [cpu].into_iter().chain(others).collect();
        if !cpus.permitted.iter().any(|permitted| permitted == cpu) {
            return Err(SetupError::new(format!(
                "CPU {cpu} cannot be used\nfix: take {}",
                cpus.permitted
            )));
        }
        let again = || SetupError::new("the server has been started before\nfix: make a new one");
        let server = self.listening.take().ok_or_else(again)?;
        let (process, scheduler) = match config.lanes.is_empty() && config.model.is_none() {
            true => (Process::ordinary(cpus), Scheduler::Other),
            false => (Process::prepare(cpus, Bytes(0), false), Scheduler::Fifo),
        };
        let placement = Placement { cpu, scheduler, priority: 1, clock: Default::default() };
        let running = server.start_on(&in_turn, &process, placement, *wait);
        let running =
            running.map_err(|error| SetupError::new(format!("cannot start a thread: {error}")))?;
        let refusals = running.threads.iter().flat_map(|thread| &thread.granted.refusals);
        let refusals = process.refusals.iter().chain(refusals);
        let mut warnings: Vec<_> = refusals.map(|it| format!("{it}\nfix: {}", it.fix())).collect();
        warnings.dedup();
        self.running = Some((running, process));
        Ok(warnings)
    }
}

/// Gives servants their keys and references. Any thread may use a clone, a servant's too.
#[derive(Clone)]
pub struct Adapter(server::Adapter);

impl Adapter {
    /// Serves a generated skeleton under `key`, in place of any other. The key is what follows
    /// the `/` of a `corbaloc:`.
    pub fn activate<S: Skeleton>(&self, key: impl AsRef<[u8]>, skeleton: S) -> S::Interface {
        Interface::unchecked(Object::new(self.0.activate(key.as_ref(), Arc::new(Served(skeleton)))))
    }

    /// The same, for an object whose requests all run at `priority`. If there are lanes, one has
    /// to have it.
    pub fn activate_at<S: Skeleton>(
        &self,
        key: impl AsRef<[u8]>,
        skeleton: S,
        priority: i16,
    ) -> Result<S::Interface, SystemError> {
        let ior = self.0.activate_at(key.as_ref(), Arc::new(Served(skeleton)), priority);
        Ok(Interface::unchecked(Object::new(ior.map_err(|refusal| refusal.kind)?)))
    }

    /// From now on, calls get `OBJECT_NOT_EXIST`.
    pub fn deactivate(&self, key: impl AsRef<[u8]>) {
        self.0.deactivate(key.as_ref());
    }

    /// A key that neither this server nor an earlier one has used.
    pub fn new_key(&self) -> Vec<u8> {
        self.0.new_key()
    }

    /// A reference to whatever is, or will be, activated under `key`.
    pub fn reference<I: Interface>(&self, key: impl AsRef<[u8]>) -> I {
        I::unchecked(Object::new(self.0.reference(key.as_ref(), I::ID)))
    }
}
