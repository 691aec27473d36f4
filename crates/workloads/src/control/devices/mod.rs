//! A loop's converters, pins and datagrams.

pub(super) mod adc;
mod datagram;
mod outputs;
mod pin_inputs;
mod udp_in;
mod udp_out;

use tactum_control::{Parameter, Parameters, Problem, Registry, Setup};
use tactum_io::Name;

/// Of one device. The supervisor gets a descriptor for each, through one socket's buffer.
const MOST_NAMES: usize = 64;
/// Edges or datagrams that one cycle takes, so that a flood cannot hold it up.
const MOST_AT_ONCE: usize = 128;

pub fn register(registry: &mut Registry) {
    let all = [
        adc::device_type(),
        outputs::dac(),
        outputs::pin_out(),
        pin_inputs::pin_in(),
        pin_inputs::edge(),
        udp_in::device_type(),
        udp_out::device_type(),
    ];
    for device in all {
        registry.add_device(device);
    }
}

fn problem(error: tactum_io::Error) -> Problem {
    Problem::new(error.cause, error.fix)
}

/// The pins or channels under `key`. A device that has only loopbacks is a simulated one.
fn read_names(setup: &mut Setup<'_>, key: &str, analog: bool) -> Result<Vec<Name>, Problem> {
    let items = setup.parameters().node(key).map(|node| node.items()).unwrap_or_default();
    if !(1..=MOST_NAMES).contains(&items.len()) {
        let cause = format!("`{key}` has {} names", items.len());
        return Err(Problem::new(cause, format!("give from 1 to {MOST_NAMES}")).at(key));
    }
    let mut names: Vec<Name> = Vec::new();
    for item in items {
        let name: Name = item.parse()?;
        let (cause, fix) = match names.first() {
            _ if !name.is_simulated() && analog && !name.is_analog() => {
                ("is no analogue channel", "name one like iio:device0:voltage0")
            }
            _ if !analog && name.is_analog() => ("is no pin", "name one like gpiochip0:17"),
            _ if names.iter().any(|other| other.same_address(&name)) => {
                ("is named twice", "name it once")
            }
            Some(first) if first.is_simulated() != name.is_simulated() => {
                ("mixes the loopback with real hardware", "give each a device of its own")
            }
            _ => {
                names.push(name);
                continue;
            }
        };
        return Err(item.place.error(format!("`{name}` {cause}"), fix).into());
    }
    if names[0].is_simulated() {
        setup.simulated();
    }
    Ok(names)
}

fn timeout_parameter(what: &str) -> Parameter {
    let doc = format!("How long the last {what} stays valid. By default, three cycles.");
    Parameter::time("timeout", doc).optional()
}

/// Tells when the latest data is too old. Times are the loop's, in seconds.
#[derive(Clone, Copy)]
pub(crate) struct Shelf {
    life: f64,
    since: f64,
}

impl Shelf {
    /// Half a cycle is added, so that rounding decides nothing.
    pub fn new(life: f64, period: f64) -> Self {
        Self { life: life + period / 2.0, since: f64::NEG_INFINITY }
    }

    /// `source_period` counts in place of the cycle, if it is longer.
    fn of(parameters: &Parameters, source_period: f64) -> Self {
        let usual = 3.0 * parameters.period().max(source_period);
        Self::new(parameters.optional_number("timeout").unwrap_or(usual), parameters.period())
    }

    /// Whether the data may be used now. `is_new` says that some has just come.
    #[inline]
    pub fn is_good(&mut self, is_new: bool, now: f64) -> bool {
        if is_new {
            self.since = now;
        }
        now - self.since <= self.life
    }

    pub fn spoil(&mut self) {
        self.since = f64::NEG_INFINITY;
    }
}

fn counters<const N: usize>(counts: [(&str, u64); N]) -> Vec<(String, u64)> {
    counts.map(|(name, count)| (name.into(), count)).into()
}

fn errno(error: &std::io::Error) -> i64 {
    error.raw_os_error().unwrap_or(0).into()
}
