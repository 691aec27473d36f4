//! A reference whose mirror runs on a second machine, as each of the two sees it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use tactum_config::Severity;
use tactum_core::ethernet::MacAddress;
use tactum_net::Interface;
use tactum_plans::far::{Order, Ready};
use tactum_tsn::check::mismatches;
use tactum_tsn::scenario::{Role, Scenario, ScenarioFile};

use super::run::{self, EndArguments};
use crate::cli::failure::Failure;
use crate::cli::far::agent::Prepared;
use crate::cli::far::{self, FarFlags, files};

#[derive(Args, Default)]
pub struct MirrorFlags {
    #[command(flatten)]
    pub far: FarFlags,
    /// The mirror's interface [default: as --far-config says]
    #[arg(long, value_name = "IFACE", requires = "far", help_heading = far::HEADING)]
    far_interface: Option<String>,
    /// The mirror's scenario, which is sent along [default: the same traffic]
    #[arg(long, value_name = "FILE", requires = "far", num_args = 1.., help_heading = far::HEADING)]
    far_config: Vec<PathBuf>,
}

impl MirrorFlags {
    /// Without the addresses, and `None` without `--far`. `notes` get what does not match.
    pub fn order(
        &self,
        near: &EndArguments,
        reference: &ScenarioFile,
        notes: &mut Vec<String>,
    ) -> Result<Option<Order>, Failure> {
        if !self.far.is_given() {
            return Ok(None);
        }
        let derived = self.far_config.is_empty();
        if let [first, more @ ..] = &self.far_config[..] {
            let found = mismatches(reference, &run::load(first, more)?);
            let errors = found.iter().filter(|found| found.severity == Severity::Error);
            notes.extend(errors.map(|found| format!("warning: {}", found.cause)));
        } else if self.far_interface.is_none() {
            let fix = "name it with --far-interface, or give the mirror's file as --far-config";
            return Err(Failure::bad_input(
                "--far does not say which interface the mirror uses",
                fix,
            ));
        }
        let interface = far::flag("interface", self.far_interface.as_ref());
        Ok(Some(Order {
            command: "mirror".into(),
            flags: near.for_mirror().chain(interface).collect(),
            files: files::scenarios(if derived { &near.config } else { &self.far_config })?,
            derived,
            ..Order::default()
        }))
    }
}

/// The far end. It calls `when_read` as soon as it needs its files no more.
pub fn mirror(
    arguments: EndArguments,
    order: &Order,
    when_read: impl FnOnce(),
) -> Result<Prepared, Failure> {
    let mut scenario = arguments.load()?.scenario;
    when_read();
    for class in scenario.classes.iter_mut().filter(|_| order.derived) {
        std::mem::swap(&mut class.udp.source, &mut class.udp.destination);
        class.workload.enabled = false;
    }
    let (mut measure, mut job) = arguments.check(Role::Mirror, scenario)?;
    job.judged = order.judged;
    arguments.lock_clocks(&mut job, &measure)?;
    let addresses = addresses(&job.sides[0].scenario);
    // What the reference's own file says of destinations was never meant for a mirror.
    let changes = aim(&mut job.sides[0].scenario, &order.addresses);
    job.adapted.extend(changes.into_iter().filter(|_| !order.derived));
    measure.notes.extend(job.adapted.iter().cloned());
    (measure.threads.cpus, measure.memory) = (job.cpus(), job.memory());
    Ok((measure, Box::new(job), Ready { addresses, ..Ready::default() }))
}

/// Where this end receives each layer-2 class.
pub fn addresses(scenario: &Scenario) -> BTreeMap<String, String> {
    let layer2 = scenario.classes.iter().filter(|class| !class.kind.is_udp());
    let address = |name| Some(Interface::host(name).ok()?.mac().to_string());
    layer2.filter_map(|class| Some((class.name.clone(), address(&class.interface)?))).collect()
}

/// Sends each class that has a single receiver to the other end, and says what that changed.
pub fn aim(scenario: &mut Scenario, other_end: &BTreeMap<String, String>) -> Vec<String> {
    let mut changes = Vec::new();
    for class in scenario.classes.iter_mut().filter(|class| !class.destination.is_multicast()) {
        let address = other_end.get(&class.name).and_then(|text| text.parse::<MacAddress>().ok());
        if let Some(address) = address.filter(|address| *address != class.destination) {
            let written = std::mem::replace(&mut class.destination, address);
            let change = format!("Destination {written} is replaced by the other end's {address}.");
            changes.extend((!changes.contains(&change)).then_some(change));
        }
    }
    changes
}
