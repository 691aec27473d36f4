//! The flags of an ORB's server and of its client.

use std::time::Duration;

use clap::Args;
use tactum_corba::cdr::Version;
use tactum_corba::client::{Options, Transport};
use tactum_corba::ior::{Address, PriorityModel};
use tactum_corba::priority::{CodePoint, Mapping, Marking};
use tactum_corba::server::{Config, Lane, Limits, ListenError, Pool, Server};
use tactum_core::text::excerpt;
use tactum_core::{Bytes, Nanos};

use crate::cli::failure::Failure;
use crate::cli::flags::{one_of, positive_time, priority};

const MAPPINGS: [Mapping; 3] = [Mapping::Linear, Mapping::Continuous, Mapping::Direct];
const MODELS: [PriorityModel; 2] = [PriorityModel::ClientPropagated, PriorityModel::ServerDeclared];

/// What both ends have.
#[derive(Args, Clone)]
pub struct WireFlags {
    /// The newest GIOP version to use [default: 1.2]
    #[arg(long, value_name = "VERSION", value_parser = one_of(Version::ALL, version_name))]
    giop: Option<Version>,
    /// From CORBA priorities to those of the scheduler. Set both ends alike [default: linear]
    #[arg(long, value_parser = one_of(MAPPINGS, mapping_name))]
    mapping: Option<Mapping>,
    /// The DiffServ code point of what is sent: 0 to 63, or by-priority for TAO's table
    #[arg(long, value_name = "N", value_parser = code_point)]
    dscp: Option<CodePoint>,
    /// The socket priority, which picks the card's queue. Above 6 it needs CAP_NET_ADMIN
    #[arg(long, value_name = "N")]
    socket_priority: Option<u8>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Server")]
pub struct ServerFlags {
    /// Each further lane takes the next port. Port 0 is any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    pub listen: Address,
    /// A host to name in references, instead of the one listened on. May repeat
    #[arg(long, value_name = "HOST")]
    advertise: Vec<String>,
    /// A lane with its own port and threads: 20000, or 20000:threads=2,dscp=46,socket-priority=6.
    /// May repeat. Clients without a priority get the first
    #[arg(long, value_name = "PRIORITY[:SETTINGS]", value_parser = lane)]
    lane: Vec<LaneChoice>,
    /// A range of priorities that share a connection, and the lane within it. May repeat
    #[arg(long, value_name = "LOW-HIGH", value_parser = band)]
    band: Vec<(i16, i16)>,
    /// Whose priority an upcall runs at [default: the client's, if there are lanes or a
    /// --server-priority]
    #[arg(long, value_name = "MODEL", value_parser = one_of(MODELS, model_name))]
    priority_model: Option<PriorityModel>,
    /// The declared CORBA priority, or that of a request which brings none [default: the first
    /// lane's]
    #[arg(long, value_name = "N", value_parser = corba_priority)]
    server_priority: Option<i16>,
    /// The highest real-time priority that a client's request can give a thread [default: 90]
    #[arg(long, value_name = "N", value_parser = priority)]
    ceiling: Option<u8>,
    /// Of each lane, or of the server if it has none. One is fastest
    #[arg(long, value_name = "N", default_value_t = 1)]
    threads: usize,
    /// Offer no shared memory
    #[arg(long)]
    no_shm: bool,
    /// How long a client may take over one message [default: 30s]
    #[arg(long, value_name = "T", value_parser = positive_time)]
    timeout: Option<Nanos>,
    /// The largest request, with all its fragments [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_message: Option<usize>,
    /// What large messages may take in each lane [default: 16 of the largest, and at least 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<usize>,
    /// Of each lane [default: 256]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_connections: Option<u16>,
    #[command(flatten)]
    wire: WireFlags,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Client")]
pub struct ClientFlags {
    /// TCP, or memory shared with a tactum server of this user on this host
    #[arg(long, default_value = "tcp", value_parser = one_of([Transport::Tcp, Transport::SharedMemory], transport_name))]
    transport: Transport,
    /// The CORBA priority of the calls, from 0 to 32767. It picks the lane, and sets --priority
    #[arg(long, value_name = "N", value_parser = corba_priority)]
    corba_priority: Option<i16>,
    /// A range of priorities that share a connection, if the reference gives none. May repeat
    #[arg(long, value_name = "LOW-HIGH", value_parser = band)]
    band: Vec<(i16, i16)>,
    /// The deadline of each call [default: 5s]
    #[arg(long, value_name = "T", value_parser = positive_time)]
    timeout: Option<Nanos>,
    #[command(flatten)]
    wire: WireFlags,
}

#[derive(Clone, Copy, Default)]
struct LaneChoice {
    priority: i16,
    threads: Option<usize>,
    marking: Marking,
}

impl WireFlags {
    fn marking(&self) -> Marking {
        Marking { code_point: self.dscp, socket_priority: self.socket_priority }
    }
}

impl ServerFlags {
    pub fn config(&self) -> Result<Config, Failure> {
        let usual = self.wire.marking();
        let lane = |&LaneChoice { priority, threads, marking }| {
            let marking = Marking {
                code_point: marking.code_point.or(usual.code_point),
                socket_priority: marking.socket_priority.or(usual.socket_priority),
            };
            Lane { priority, pool: Pool { threads: threads.unwrap_or(self.threads), marking } }
        };
        let priority = self.server_priority.or(self.lane.first().map(|lane| lane.priority));
        if self.priority_model.is_some() && priority.is_none() {
            let fix = "add --server-priority, or a --lane";
            return Err(Failure::bad_input("--priority-model needs a priority", fix));
        }
        let model = self.priority_model.unwrap_or(PriorityModel::ClientPropagated);
        let mut config = Config::new(self.listen.clone());
        config.advertise.clone_from(&self.advertise);
        config.version = self.wire.giop.unwrap_or(config.version);
        config.shared_memory = !self.no_shm;
        config.model = priority.map(|priority| (model, priority));
        config.mapping = self.wire.mapping.unwrap_or_default();
        config.ceiling = self.ceiling.unwrap_or(config.ceiling);
        config.lanes = self.lane.iter().map(lane).collect();
        config.pool = Pool { threads: self.threads, marking: usual };
        config.bands.clone_from(&self.band);
        let limits = &mut config.limits;
        limits.patience = self.timeout.map_or(limits.patience, Duration::from);
        limits.message = self.max_message.unwrap_or(limits.message);
        limits.memory = self.max_memory;
        let least = limits.message.saturating_mul(Limits::MESSAGES_IN_A_CONNECTION);
        if self.max_memory.is_some_and(|memory| memory < least) {
            let cause = "--max-memory is less than one connection may need for --max-message";
            let fix = format!("give at least {}, or lower --max-message", Bytes(least as u64));
            return Err(Failure::bad_input(cause, fix));
        }
        limits.connections = self.max_connections.map_or(limits.connections, usize::from);
        Ok(config)
    }

    pub fn listen(&self) -> Result<Server, Failure> {
        Server::listen(self.config()?).map_err(cannot_listen)
    }
}

pub fn cannot_listen(error: ListenError) -> Failure {
    match error {
        ListenError::BadConfig { .. } => Failure::BadInput(error.to_string()),
        ListenError::Refused { .. } => Failure::MachineCannot(error.to_string()),
    }
}

impl ClientFlags {
    pub fn options(&self) -> Options {
        let usual = Options::default();
        Options {
            timeout: self.timeout.map_or(usual.timeout, Duration::from),
            transport: self.transport,
            version: self.wire.giop.unwrap_or(usual.version),
            priority: self.corba_priority,
            bands: self.band.clone(),
            marking: self.wire.marking(),
            ..usual
        }
    }

    /// The scheduler's priority for that of the calls.
    pub fn native_priority(&self) -> Result<Option<u8>, Failure> {
        let mapping = self.wire.mapping.unwrap_or_default();
        let native = |priority| {
            mapping.to_native(priority).ok_or_else(|| {
                let name = mapping_name(mapping);
                let cause = format!("the {name} mapping has no place for priority {priority}");
                Failure::bad_input(cause, "give a lower --corba-priority, or use --mapping linear")
            })
        };
        self.corba_priority.map(native).transpose()
    }
}

fn version_name(version: Version) -> &'static str {
    match version {
        Version::V1_0 => "1.0",
        Version::V1_1 => "1.1",
        Version::V1_2 => "1.2",
    }
}

fn mapping_name(mapping: Mapping) -> &'static str {
    match mapping {
        Mapping::Linear => "linear",
        Mapping::Continuous => "continuous",
        Mapping::Direct => "direct",
    }
}

fn model_name(model: PriorityModel) -> &'static str {
    match model {
        PriorityModel::ClientPropagated => "client-propagated",
        PriorityModel::ServerDeclared => "server-declared",
    }
}

fn transport_name(transport: Transport) -> &'static str {
    if transport == Transport::SharedMemory { "shm" } else { "tcp" }
}

/// A bare number is bytes.
pub fn size(text: &str) -> Result<usize, String> {
    let bytes = text.parse().or_else(|_| text.parse().map(|Bytes(bytes)| bytes));
    Ok(bytes.map_err(|error| error.to_string())?.try_into().unwrap_or(usize::MAX))
}

fn corba_priority(text: &str) -> Result<i16, &'static str> {
    let priority = text.trim().parse().ok().filter(|priority| *priority >= 0);
    priority.ok_or("CORBA priorities run from 0 to 32767\nfix: give one of those")
}

fn band(text: &str) -> Result<(i16, i16), &'static str> {
    let refusal = "it is no range\nfix: write the lower priority first, as in 0-14999";
    let (low, high) = text.split_once('-').ok_or(refusal)?;
    Some((corba_priority(low)?, corba_priority(high)?)).filter(|it| it.0 <= it.1).ok_or(refusal)
}

fn code_point(text: &str) -> Result<CodePoint, &'static str> {
    match text.parse() {
        Ok(code_point @ 0..64) => Ok(CodePoint::Fixed(code_point)),
        _ if text.eq_ignore_ascii_case("by-priority") => Ok(CodePoint::ByPriority),
        _ => Err("it is no code point\nfix: give 0 to 63, such as 46 for EF, or by-priority"),
    }
}

fn lane(text: &str) -> Result<LaneChoice, String> {
    let (priority, settings) = text.split_once(':').unwrap_or((text, ""));
    let mut lane = LaneChoice { priority: corba_priority(priority)?, ..LaneChoice::default() };
    for setting in settings.split(',').map(str::trim).filter(|setting| !setting.is_empty()) {
        let refuse = || {
            let fix = "write threads=N, dscp=N or socket-priority=N";
            format!("`{}` is no setting of a lane\nfix: {fix}", excerpt(setting))
        };
        match setting.split_once('=').ok_or_else(refuse)? {
            ("threads", count) => lane.threads = Some(count.parse().map_err(|_| refuse())?),
            ("dscp", value) => lane.marking.code_point = Some(code_point(value)?),
            ("socket-priority", value) => {
                lane.marking.socket_priority = Some(value.parse().map_err(|_| refuse())?);
            }
            _ => return Err(refuse()),
        }
    }
    Ok(lane)
}
