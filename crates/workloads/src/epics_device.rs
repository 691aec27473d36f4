//! The `epics` device: a loop reads and writes the channels of other IOCs.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use tactum_config::{Diagnostics, Entry};
use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Output, Parameter, Port, Problem, Safe,
    Schema, Setup, Shape, Signals,
};
use tactum_core::signal::Value;
use tactum_core::text;
use tactum_epics::ca::{self, Client, ClientConfig, Severity, Want};

/// How long the supervisor tries to reach the channels that it must make safe.
const RESCUE: Duration = Duration::from_secs(3);

pub fn epics_device() -> DeviceType {
    let schema = Schema::new("epics", "Reads and writes the channels of other IOCs over Channel Access.")
        .details(
            "A signal is invalid while its channel is disconnected or has the severity INVALID. Each \
             channel that is written needs a `safe` value. See [Channel Access](channel-access.md).",
        )
        .example("ring: { type: epics, read: { current: \"SR:CURRENT\" } }")
        .parameter(Parameter::tree("read", "`NAME: CHANNEL` or `NAME: { channel: CHANNEL, elements: N }` each.").optional())
        .input(Port::new("write", "`CHANNEL: SIGNAL` each.").named().arrays().optional())
        .parameter(Parameter::tree("servers", "Where to search, in place of `EPICS_CA_ADDR_LIST`.").optional())
        .parameter(
            Parameter::time("timeout", "The silence after which a server is asked whether it lives.")
                .range(0.1, 3600.0)
                .optional(),
        )
        .output("NAME", "Each channel that is read, and what goes to each that is written.")
        .output("connected", "Whether all are connected, with the rights that they need.");
    DeviceType::new(schema, Plan::describe)
}

struct Plan {
    config: ClientConfig,
    reads: Vec<(String, Output)>,
    writes: Vec<(String, Input)>,
    connected: Output,
}

struct Channels {
    reads: Vec<(ca::Input, Output)>,
    writes: Vec<Write>,
    connected: Output,
    was_connected: bool,
    disconnections: u64,
    /// Dropping it sends the last values.
    _client: Client,
}

struct Write {
    channel: ca::Output,
    signal: Input,
    /// What was last sent, and over which connection.
    sent: Vec<f64>,
    connection: Option<u64>,
}

fn check_name(channel: &str) -> Result<(), Problem> {
    if (1..=500).contains(&channel.len())
        && !channel.split('.').take(1).any(|record| record.contains([' ', '$']))
    {
        return Ok(());
    }
    let cause = format!("`{}` is not a channel's name", text::excerpt(channel));
    Err(Problem::new(cause, "write it as for `caget`, without macros or flags such as `CP`"))
}

impl Plan {
    fn describe(setup: &mut Setup<'_>) -> Result<Self, Problem> {
        let parameters = setup.parameters();
        let mut config = ClientConfig::from_environment()?;
        if let Some(node) = parameters.node("servers") {
            let servers: Vec<_> =
                node.items().iter().map(|item| item.text()).collect::<Result<_, _>>()?;
            config.search_at(&servers).map_err(|error| Problem::from(error).at("servers"))?;
        }
        if let Some(seconds) = parameters.optional_number("timeout") {
            config.connection_timeout = Duration::from_secs_f64(seconds);
        }
        let (mut reads, mut writes, mut found) = (Vec::new(), Vec::new(), Diagnostics::default());
        for entry in
            parameters.node("read").map(|node| node.entries(&mut found)).unwrap_or_default()
        {
            if let Some((channel, len)) = Self::read_entry(entry, &mut found) {
                reads.push((channel, setup.output(&entry.key, Shape::numbers(len))));
            }
        }
        found.into_iter().for_each(|diagnostic| setup.clash(diagnostic.into()));
        for wire in setup.wires("write") {
            if let Err(odd) = check_name(wire.name()) {
                setup.clash(wire.problem(odd.cause(), odd.fix()));
            } else if !setup.has_safe(&wire) {
                let cause = format!("`{}` has no safe value", text::excerpt(wire.name()));
                let fix = "write `{ from: SIGNAL, safe: 0 }`, or `safe: hold` to leave it alone unless armed";
                setup.clash(wire.problem(cause, fix));
            }
            let name = wire.name().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let shape = Shape::numbers(wire.input().len());
            writes.push((wire.name().into(), setup.drive(&name, &wire, shape, Safe::Hold)));
        }
        let connected = setup.output("connected", Shape::FLAG);
        Ok(Self { config, reads, writes, connected })
    }

    fn read_entry(entry: &Entry, found: &mut Diagnostics) -> Option<(String, usize)> {
        let (mut channel, mut len) = (&entry.node, 1);
        if matches!(entry.node.value, tactum_config::Value::Map(_)) {
            let fields = entry.node.fields(&["channel", "elements"], found);
            channel = found.keep(fields.require("channel"))?;
            len = found.keep(
                fields.get("elements").map_or(Ok(1), |node| node.integer(1..=Shape::LEN_LIMIT)),
            )?;
        }
        let name = found.keep(channel.text())?.trim();
        found.keep(check_name(name).map_err(|odd| channel.place.error(odd.cause(), odd.fix())));
        Some((name.into(), len))
    }

    fn connect(&self, reads: &[(String, Output)]) -> Result<Channels, Problem> {
        let client = Client::start(self.config.clone())?;
        let write = |(name, signal): &(String, Input)| Write {
            channel: client.output(name, signal.len(), 0),
            signal: *signal,
            sent: vec![f64::NAN; signal.len()],
            connection: None,
        };
        Ok(Channels {
            reads: reads
                .iter()
                .map(|(name, signal)| (client.input(name, Want::Numbers, None), *signal))
                .collect(),
            writes: self.writes.iter().map(write).collect(),
            connected: self.connected,
            was_connected: false,
            disconnections: 0,
            _client: client,
        })
    }
}

impl DevicePlan for Plan {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        Ok(Box::new(self.connect(&self.reads)?))
    }

    fn make_safe(&self, _: &Opening, safe: &Signals, _: &[OwnedFd]) -> Result<(), Problem> {
        let (mut channels, begun) = (self.connect(&[])?, Instant::now());
        loop {
            channels.writes.iter_mut().for_each(|write| write.send(safe));
            let is_missing =
                |write: &Write| write.connection.is_none() && safe.is_valid(write.signal);
            let Some(missing) = channels.writes.iter().position(is_missing) else { return Ok(()) };
            if begun.elapsed() > RESCUE {
                let cause = format!("cannot write the safe value to {}", self.writes[missing].0);
                return Err(Problem::new(cause, "make the plant safe by hand"));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Write {
    /// Only a change is sent, or what a server that has come back has missed.
    fn send(&mut self, signals: &Signals) {
        let (numbers, connection) = (signals.numbers(self.signal), self.channel.connection());
        let is_new = numbers != self.sent || connection != self.connection;
        if is_new
            && signals.is_valid(self.signal)
            && self
                .channel
                .put(|values| numbers.iter().for_each(|number| values.push(Value::F64(*number))))
        {
            self.sent.copy_from_slice(numbers);
            self.connection = connection;
        }
    }
}

impl Device for Channels {
    fn read(&mut self, _: &Cycle, signals: &mut Signals) {
        let mut connected = self.writes.iter().all(|write| write.channel.connected());
        for (channel, signal) in &mut self.reads {
            let latest = channel.latest();
            connected &= latest.is_some();
            let values = latest
                .filter(|latest| latest.alarm.severity != Severity::Invalid)
                .map(|latest| &latest.values);
            for index in 0..signal.len() {
                let number = values.and_then(|values| values.number(index));
                signals.set(signal.element(index), number.map_or(f64::NAN, Value::as_f64));
            }
        }
        self.disconnections += u64::from(self.was_connected && !connected);
        self.was_connected = connected;
        signals.set_flag(self.connected, connected);
    }

    fn write(&mut self, _: &Cycle, signals: &Signals) {
        self.writes.iter_mut().for_each(|write| write.send(signals));
    }

    fn counters(&self) -> Vec<(String, u64)> {
        let refused = self.writes.iter().map(|write| write.channel.refusals()).sum();
        vec![("disconnections".into(), self.disconnections), ("writes_refused".into(), refused)]
    }
}
