//! POWERLINK as a device of a control loop, which then runs within the bus's cycle.

mod controlled;
mod managing;
mod master;

use std::sync::OnceLock;

use tactum_config::suggest;
use tactum_control::{Opening, Parameter, Problem, Schema, Setup, Wire};
use tactum_core::{Nanos, text};
use tactum_net::Interface;
use tactum_powerlink::files;
use tactum_powerlink::network::{Budget, Network};
use tactum_results::Limitation;

pub use controlled::device_type as controlled;
pub use managing::device_type as managing;

use super::{limitation, patient};

/// In place of an interface's name.
const VIRTUAL: &str = "virtual";
/// How long data stays valid on the virtual wire, where a loss is only ever a stall of this machine.
const VIRTUAL_TIMEOUT: f64 = 2.0;

/// What both kinds of node are told.
#[derive(Clone)]
struct Bus {
    network: Network,
    /// `None` for the virtual wire.
    interface: Option<String>,
    /// In seconds.
    timeout: f64,
}

fn problem(error: impl ToString) -> Problem {
    let Limitation { cause, fix } = limitation(error);
    Problem::new(cause, fix)
}

/// The one that all loops of this process share.
fn virtual_wire() -> Result<&'static super::Wire, Problem> {
    static WIRE: OnceLock<Result<super::Wire, Limitation>> = OnceLock::new();
    let wire = WIRE.get_or_init(super::Wire::create).as_ref();
    wire.map_err(|why| Problem::new(&why.cause, &why.fix))
}

/// The position among `names` of the one that a wire is to drive.
fn position_of<'a>(
    wire: &Wire,
    noun: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, Problem> {
    names.clone().position(|name| name == wire.name()).ok_or_else(|| {
        let fix =
            suggest(wire.name(), names, "`tactum powerlink check` lists the network's signals");
        wire.problem(format!("there is no {noun} `{}`", text::excerpt(wire.name())), fix)
    })
}

impl Bus {
    fn add_parameters(schema: Schema) -> Schema {
        let timeout = "How long data stays valid while frames are lost. By default not at all, and \
                       2 s on the virtual wire.";
        schema
            .parameter(Parameter::path("network", "A [network file or CDC](powerlink-files.md)."))
            .parameter(Parameter::text("interface", "An Ethernet interface, or `virtual`."))
            .parameter(Parameter::time("timeout", timeout).optional())
    }

    fn describe(setup: &mut Setup<'_>) -> Result<Self, Problem> {
        setup.must_pace();
        let parameters = setup.parameters();
        let mut network = match files::load_network(&parameters.path("network")) {
            Ok(loaded) => loaded.value,
            Err(found) => {
                let first =
                    found.into_iter().find(|it| it.severity == tactum_config::Severity::Error);
                let cause =
                    first.map(|it| format!("{}: {}", it.place, it.cause)).unwrap_or_default();
                return Err(Problem::new(cause, "`tactum powerlink check` says more").at("network"));
            }
        };
        let cycle = Nanos((parameters.period() * 1e9).round() as i64);
        if !Network::is_valid_cycle(cycle) {
            let cause = format!("POWERLINK has no cycle of {} ns", cycle.0);
            return Err(Problem::new(cause, "give its thread whole microseconds, up to 4s"));
        } else if cycle != network.cycle {
            let cause =
                format!("the thread's cycle of {cycle} replaces the network's {}", network.cycle);
            setup.warn(Problem::new(cause, "give both the same").at("network"));
            network.set_cycle(cycle);
        }
        Budget::of(&network).check().map_err(|error| problem(error).at("network"))?;
        let interface = Some(parameters.text("interface").trim()).filter(|name| *name != VIRTUAL);
        if interface.is_none() {
            setup.simulated();
            network = patient(&network);
        }
        let usual = if interface.is_none() { VIRTUAL_TIMEOUT } else { 0.0 };
        let timeout = parameters.optional_number("timeout").unwrap_or(usual);
        Ok(Self { network, interface: interface.map(Into::into), timeout })
    }

    fn prepare(&self) {
        // A failure is kept, and told when the device is opened.
        let _ = self.interface.is_none().then(virtual_wire);
    }

    /// `end` picks one of the virtual wire's.
    fn interface(
        &self,
        opening: &Opening,
        end: fn(&super::Wire) -> &Interface,
    ) -> Result<Interface, Problem> {
        match &self.interface {
            Some(name) => Interface::host(name).map_err(problem),
            None if opening.virtual_time => Err(Problem::new(
                "the virtual wire carries its frames in real time",
                "leave out --simulate; it touches nothing real",
            )),
            None => Ok(end(virtual_wire()?).clone()),
        }
    }
}
