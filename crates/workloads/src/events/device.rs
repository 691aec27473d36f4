//! The `corba-events` device: a loop sends signals as events, and takes events as signals.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tactum_config::{Diagnostics, Entry};
use tactum_control::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Output, Parameter, Port, Problem, Safe,
    Schema, Setup, Shape, Signals,
};
use tactum_corba::events::{Dialect, Header, kind};
use tactum_corba::ior::Reference;
use tactum_corba::server::Config;
use tactum_core::text::excerpt;

use super::bridge::{Bridge, Contract, Taken};

/// Stands for the type where there is none.
const COS: &str = "any";
const MOST_TAKEN: usize = 1000;

pub fn device() -> DeviceType {
    let schema = Schema::new("corba-events", "Sends signals to a CORBA event channel, and takes signals from it.")
        .details(
            "A TYPE is a number from 16 on for TAO's real-time interface, or `any` for CosEvent. A \
             signal is invalid while the channel is disconnected. Each one that is sent needs a \
             `safe` value. See [CORBA events](corba-events.md).",
        )
        .example("bus: { type: corba-events, channel: \"corbaloc::127.0.0.1:2809/Events\", take: { speed: 20 } }")
        .parameter(Parameter::text("channel", "`corbaloc:…`, `corbaname:…`, `IOR:…`, or the absolute path of a file with one."))
        .parameter(Parameter::tree("take", "`NAME: TYPE` or `NAME: { type: TYPE, source: N, elements: N }` each.").optional())
        .input(Port::new("send", "`TYPE: SIGNAL` each.").named().arrays().optional())
        .parameter(Parameter::integer("source", "Of the events that are sent.", 1, i32::MAX.into()).default(1.0))
        .parameter(Parameter::time("repeat", "A value that stays the same is sent again this often. 0 is every cycle.").default(1.0))
        .parameter(Parameter::time("max_age", "A signal is invalid once its latest event is older.").positive().optional())
        .parameter(Parameter::time("timeout", "For each call to the channel.").range(0.01, 60.0).default(1.0))
        .parameter(Parameter::tree("listen", "`HOST:PORT` at which the channel reaches the loop. By default loopback.").optional())
        .output("NAME", "Each signal that is taken, and as `type_TYPE` each that is sent.")
        .output("connected", "Whether the channel answers.");
    DeviceType::new(schema, Plan::describe)
}

struct Plan {
    contract: Arc<Contract>,
    takes: Vec<Output>,
    sends: Vec<Input>,
    connected: Output,
    repeat: f64,
    max_age: f64,
}

/// `None` for CosEvent.
fn event_type(text: &str) -> Result<Option<i32>, (String, &'static str)> {
    match text.trim().parse() {
        Ok(number @ kind::FIRST_FREE..) => Ok(Some(number)),
        _ if text.trim().eq_ignore_ascii_case(COS) => Ok(None),
        _ => Err((
            format!("`{}` is not a type of event", excerpt(text)),
            "write a number from 16 on, or `any` for a CosEvent channel",
        )),
    }
}

/// The type, the source and the number of elements.
fn read_take(entry: &Entry, found: &mut Diagnostics) -> Option<(Option<i32>, i32, usize)> {
    let (mut node, mut source, mut len) = (&entry.node, 0, 1);
    if matches!(node.value, tactum_config::Value::Map(_)) {
        let fields = node.fields(&["type", "source", "elements"], found);
        source =
            found.keep(fields.get("source").map_or(Ok(0), |it| it.integer(i32::MIN..=i32::MAX)))?;
        len = found
            .keep(fields.get("elements").map_or(Ok(1), |it| it.integer(1..=Shape::LEN_LIMIT)))?;
        node = found.keep(fields.require("type"))?;
    }
    let read =
        event_type(found.keep(node.text())?).map_err(|(cause, fix)| node.place.error(cause, fix));
    Some((found.keep(read)?, source, len))
}

/// Whether it is known to be on another host.
fn check_channel(text: &str) -> Result<bool, Problem> {
    if Path::new(text.strip_prefix("file://").unwrap_or(text)).is_absolute() {
        return Ok(false);
    }
    let read = text.parse::<Reference>();
    let (Reference::Object(ior) | Reference::Named { context: ior, .. }) =
        read.map_err(|error| Problem::new(error.cause, error.fix).at("channel"))?;
    let is_local = |host: &str| host.starts_with("127.") || ["localhost", "::1"].contains(&host);
    Ok(ior.iiop_profiles().flatten().any(|profile| !is_local(&profile.address.host)))
}

impl Plan {
    fn describe(setup: &mut Setup<'_>) -> Result<Self, Problem> {
        let (parameters, mut found) = (setup.parameters(), Diagnostics::default());
        let (mut takes, mut taken, mut types) = (Vec::new(), Vec::new(), Vec::new());
        for entry in parameters.node("take").map(|it| it.entries(&mut found)).unwrap_or_default() {
            // A stand-in, so that the mistake is reported rather than the uses of a missing signal.
            let stand_in = (Some(kind::FIRST_FREE), 0, 1);
            let (kind, source, len) = read_take(entry, &mut found).unwrap_or(stand_in);
            takes.push(setup.output(&entry.key, Shape::numbers(len)));
            taken.push((kind.map_or(Header::OF_COS, |kind| Header::new(kind, source)), len));
            types.push(kind);
        }
        let listen = parameters.node("listen").and_then(|node| found.keep(node.parse()));
        found.into_iter().for_each(|diagnostic| setup.clash(diagnostic.into()));

        let (mut sends, mut sent) = (Vec::new(), Vec::new());
        for wire in setup.wires("send") {
            let kind = event_type(wire.name()).unwrap_or_else(|(cause, fix)| {
                setup.clash(wire.problem(cause, fix));
                Some(0)
            });
            if !setup.has_safe(&wire) {
                let fix = "write `{ from: SIGNAL, safe: 0 }`, or `safe: hold` to keep the last one";
                setup.clash(wire.problem("this event has no safe value", fix));
            }
            let name = format!("type_{}", kind.map_or(COS.into(), |kind| kind.to_string()));
            let len = wire.input().len();
            sends.push(setup.drive(&name, &wire, Shape::numbers(len), Safe::Hold));
            sent.push((Header::new(kind.unwrap_or(0), parameters.number("source") as i32), len));
            types.push(kind);
        }
        let connected = setup.output("connected", Shape::FLAG);

        let dialect = if types.contains(&None) { Dialect::Cos } else { Dialect::RealTime };
        if dialect == Dialect::Cos && types.len() > 1 {
            let cause = "CosEvent has no types, so a device sends or takes just one `any`";
            setup.clash(Problem::new(
                cause,
                "use a device and a channel for each, or number the types",
            ));
        } else if takes.len() > MOST_TAKEN {
            let cause = format!("a device takes at most {MOST_TAKEN} signals");
            setup.clash(Problem::new(cause, "use arrays, or a second device").at("take"));
        }
        let channel = parameters.text("channel").trim();
        let is_remote = check_channel(channel).map_err(|problem| setup.clash(problem));
        if is_remote == Ok(true) && listen.is_none() && !takes.is_empty() {
            let cause = "a channel on another host cannot reach the loop on loopback";
            setup.warn(Problem::new(cause, "add `listen: 0.0.0.0:0`").at("channel"));
        }
        let contract = Arc::new(Contract {
            channel: channel.into(),
            dialect,
            taken,
            sent,
            timeout: Duration::from_secs_f64(parameters.number("timeout")),
            listen: listen.map_or_else(Config::loopback, Config::new),
        });
        let max_age = parameters.optional_number("max_age").unwrap_or(f64::INFINITY);
        Ok(Self { contract, takes, sends, connected, repeat: parameters.number("repeat"), max_age })
    }
}

impl DevicePlan for Plan {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        let (bridge, taken, sent) = Bridge::start(Arc::clone(&self.contract))?;
        let take = |(latest, &signal)| Take { latest, signal, came: 0.0 };
        let send = |(latest, &signal): (_, &Input)| Sent {
            latest,
            signal,
            values: vec![f64::NAN; signal.len()],
            went: 0.0,
        };
        Ok(Box::new(Events {
            takes: taken.into_iter().zip(&self.takes).map(take).collect(),
            sends: sent.into_iter().zip(&self.sends).map(send).collect(),
            connected: self.connected,
            repeat: self.repeat,
            max_age: self.max_age,
            connection: 0,
            superseded: 0,
            bridge,
        }))
    }

    fn make_safe(&self, _: &Opening, safe: &Signals, _: &[OwnedFd]) -> Result<(), Problem> {
        let values: Vec<_> = self.sends.iter().map(|signal| safe.numbers(*signal)).collect();
        self.contract.send_once(&values).map_err(|cause| {
            Problem::new(
                format!("cannot send the safe values: {cause}"),
                "make the plant safe by hand",
            )
        })
    }
}

struct Take {
    latest: triple_buffer::Output<Taken>,
    signal: Output,
    /// In the loop's time, like `went`.
    came: f64,
}

struct Sent {
    latest: triple_buffer::Input<Vec<f64>>,
    signal: Input,
    values: Vec<f64>,
    went: f64,
}

struct Events {
    takes: Vec<Take>,
    sends: Vec<Sent>,
    connected: Output,
    repeat: f64,
    max_age: f64,
    /// The one that values were last handed over for.
    connection: u64,
    superseded: u64,
    bridge: Bridge,
}

impl Device for Events {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let connection = self.bridge.status.connection.load(Relaxed);
        signals.set_flag(self.connected, connection != 0);
        for Take { latest, signal, came } in &mut self.takes {
            if latest.updated() {
                *came = cycle.time();
            }
            let taken = latest.read();
            if taken.connection != connection || cycle.time() - *came > self.max_age {
                signals.invalidate(*signal);
                continue;
            }
            for (index, number) in taken.values.iter().enumerate() {
                signals.set(signal.element(index), *number);
            }
        }
    }

    /// Repeats come from here and not from the bridge, so a loop that hangs sends nothing.
    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        let connection = self.bridge.status.connection.load(Relaxed);
        let is_new = std::mem::replace(&mut self.connection, connection) != connection;
        let mut has_news = false;
        for Sent { latest, signal, values, went } in &mut self.sends {
            let numbers = signals.numbers(*signal);
            let has_changed =
                !numbers.iter().map(|it| it.to_bits()).eq(values.iter().map(|it| it.to_bits()));
            if has_changed || is_new || cycle.time() - *went >= self.repeat {
                values.copy_from_slice(numbers);
                latest.input_buffer_mut().copy_from_slice(numbers);
                self.superseded += u64::from(latest.publish() && connection != 0);
                (*went, has_news) = (cycle.time(), true);
            }
        }
        if has_news && connection != 0 {
            self.bridge.wake();
        }
    }

    fn counters(&self) -> Vec<(String, u64)> {
        let status = &self.bridge.status;
        let counts = [
            ("sent", status.sent.load(Relaxed)),
            ("superseded", self.superseded),
            ("taken", status.taken.load(Relaxed)),
            ("unreadable", status.unreadable.load(Relaxed)),
            ("disconnections", status.disconnections.load(Relaxed)),
        ];
        counts.map(|(name, count)| (name.into(), count)).into()
    }
}
