//! One ptp4l, ours or another's, and the wait for its lock.

use std::io;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tactum_core::sync::lock;
use tactum_core::{Nanos, Refused, text};
use tactum_net::Interface;
use tactum_sys::card_clock::CardClock;

use super::daemons::Daemons;
use super::{Client, PortState, Ptm, State};
use crate::machine::Machine;

const USUAL_SOCKET: &str = "/var/run/ptp4l";
const START_UP: Duration = Duration::from_secs(10);
/// The interval of gPTP's Sync messages.
pub(super) const POLL: Duration = Duration::from_millis(125);
/// A servo swings through zero on its way in.
const SETTLED: Duration = Duration::from_secs(1);
/// Two clocks that have just met are both master until one has heard the other's announcement.
const ELECTED: Duration = Duration::from_secs(6);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A ptp4l that is running, by its socket.
    Attach(PathBuf),
    Run,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub source: Source,
    /// Needed to run ptp4l.
    pub interface: Option<String>,
    pub domain: u8,
    /// Whether a ptp4l of ours may steer clocks. Otherwise it only measures.
    pub steer: bool,
    /// The largest offset at which clocks count as synchronised.
    pub tolerance: Option<Nanos>,
}

pub struct Service {
    pub(super) clocks: Arc<Clocks>,
    pub tolerance: Nanos,
    pub ptm: Ptm,
    /// Whether the driver reads its clock and the system's at one instant.
    pub cross_stamped: bool,
    /// `attached`, `steering` or `free-running`.
    pub mode: &'static str,
    pub(super) first: State,
    daemons: Option<Daemons>,
}

pub(super) struct Clocks {
    client: Mutex<Client>,
    card: Option<CardClock>,
}

const STEERING: &str = "steering";
const FREE_RUNNING: &str = "free-running";

impl Service {
    /// What it runs dies with the calling thread. That forks, so call it before memory is locked.
    pub fn start(options: &Options) -> Result<Self, Refused> {
        let (mut client, daemons, mode) = match &options.source {
            Source::Attach(socket) => {
                let client = Client::connect(socket, options.domain, options.interface.as_deref());
                let client = client.map_err(|error| {
                    let cause = format!("cannot use the ptp4l at {}: {error}", socket.display());
                    Refused::new(
                        cause,
                        "run as root and name its socket and domain, or use `--ptp run`",
                    )
                })?;
                (client, None, "attached")
            }
            Source::Run => {
                let (client, daemons) = run(options)?;
                (client, Some(daemons), if options.steer { STEERING } else { FREE_RUNNING })
            }
        };
        let first = client.state().map_err(silent)?;
        let index = Interface::host(&first.interface).ok().and_then(|it| it.timestamping().clock);
        let card = index.filter(|_| first.hardware_stamps).and_then(|it| CardClock::open(it).ok());
        Ok(Self {
            tolerance: options.tolerance.unwrap_or(first.usual_tolerance()),
            ptm: Ptm::of(&Machine::live(), &first.interface),
            cross_stamped: card.as_ref().is_some_and(CardClock::is_cross_stamped),
            clocks: Arc::new(Clocks { client: Mutex::new(client), card }),
            mode,
            first,
            daemons,
        })
    }

    pub fn state(&mut self) -> Result<State, Refused> {
        self.daemons.iter_mut().try_for_each(Daemons::check)?;
        self.clocks.state().map_err(silent)
    }

    /// Waits until the clocks agree, or as far as can be had: a free-running clock never comes
    /// closer, and a grandmaster's neighbour may not tell. `waiting` is told each obstacle, and
    /// ends the wait by returning false.
    pub fn wait_for_lock(
        &mut self,
        timeout: Nanos,
        mut waiting: impl FnMut(&State, &str) -> bool,
    ) -> Result<State, Refused> {
        let start = Instant::now();
        let (mut needed, mut since) = (None, start);
        loop {
            let state = self.state()?;
            if self.time_to_lock(&state) != needed {
                (needed, since) = (self.time_to_lock(&state), Instant::now());
            }
            if needed.is_some_and(|needed| since.elapsed() >= needed) {
                return Ok(state);
            }
            let obstacle = self
                .obstacle(&state)
                .unwrap_or("the offset has yet to stay within the tolerance".into());
            if start.elapsed() > timeout.into() || !waiting(&state, &obstacle) {
                return Err(Refused::new(
                    format!(
                        "the clocks have not locked after {}: {obstacle}",
                        Nanos::from(start.elapsed())
                    ),
                    "run gPTP at the other end too and stop NTP, or raise --ptp-timeout or --ptp-tolerance",
                ));
            }
            std::thread::sleep(POLL);
        }
    }

    fn obstacle(&self, state: &State) -> Option<String> {
        // Until its servo has started, ptp4l may yet step the clock.
        let may_step = self.mode == STEERING && state.port == PortState::Uncalibrated;
        state.obstacle(self.tolerance).or(may_step.then(|| "ptp4l has not begun to steer".into()))
    }

    /// How long such a state must last to count as a lock. `None` if it never does.
    fn time_to_lock(&self, state: &State) -> Option<Duration> {
        let free = self.mode == FREE_RUNNING;
        let leads = state.is_grandmaster && state.as_capable && state.port == PortState::Master;
        match state.offset {
            Some(_) => (free || self.obstacle(state).is_none()).then_some(SETTLED),
            None => {
                let is_steady = free || state.system_obstacle(self.tolerance).is_none();
                (leads && is_steady).then_some(ELECTED)
            }
        }
    }
}

fn run(options: &Options) -> Result<(Client, Daemons), Refused> {
    let name = options.interface.as_deref().unwrap_or_default();
    let interface = Interface::host(name).map_err(|error| Refused::new(error.cause, error.fix))?;
    let stamps = interface.timestamping();
    let hardware = stamps.hardware_transmit && stamps.hardware_receive && stamps.clock.is_some();
    let mut daemons = Daemons::start(name, options.domain, hardware, options.steer)?;
    let start = Instant::now();
    let mut client = loop {
        daemons.check()?;
        match Client::connect(&daemons.socket(), options.domain, None) {
            Err(_) if start.elapsed() < START_UP => std::thread::sleep(POLL),
            outcome => break outcome.map_err(silent)?,
        }
    };
    if hardware {
        client.announce_tai().map_err(silent)?;
    }
    Ok((client, daemons))
}

fn silent(error: io::Error) -> Refused {
    Refused::new(
        format!("cannot ask ptp4l: {error}"),
        "see whether it is running and gets CPU time",
    )
}

impl Clocks {
    pub fn state(&self) -> io::Result<State> {
        let state = lock(&self.client).state()?;
        let system_offset = self.card.as_ref().and_then(|card| card.system_offset().ok());
        Ok(State { system_offset, ..state })
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Attach(USUAL_SOCKET.into())
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        match (given, given.strip_prefix("attach:")) {
            ("run", _) => Ok(Self::Run),
            ("attach", _) => Ok(Self::default()),
            (_, Some(socket)) if !socket.is_empty() => Ok(Self::Attach(socket.into())),
            _ => Err(format!(
                "`{}` is no source of time\nfix: write run, attach or attach:SOCKET",
                text::excerpt(given)
            )),
        }
    }
}
