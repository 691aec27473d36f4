//! `tactum powerlink mn`

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use tactum_core::units::counted;
use tactum_plans::far::{Far, Order};
use tactum_powerlink::network::Network;
use tactum_powerlink::wire::NodeId;
use tactum_workloads::Job;
use tactum_workloads::powerlink::MnJob;

use super::reach::OfferFlags;
use super::{cn, station};
use crate::cli::capture;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::far::{self, FarFlags};
use crate::cli::measure::{Measure, MeasureFlags};

#[derive(Args)]
#[command(
    after_help = "Without --duration or --cycles it runs until Ctrl-C. When it ends, it sends safe outputs and stops the nodes."
)]
pub struct Arguments {
    /// The interface that the network is connected to
    #[arg(short, long, value_name = "IFACE")]
    interface: String,
    /// The network: a YAML file or a CDC
    #[arg(short, long, value_name = "FILE")]
    config: PathBuf,
    /// Let outputs other than the safe ones reach the nodes
    #[arg(long)]
    arm: bool,
    /// Write the frames, sent and received, to this file
    #[arg(long, value_name = "PCAP")]
    capture: Option<PathBuf>,
    #[command(flatten)]
    offers: OfferFlags,
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    far: FarFlags,
    /// The interface of the controlled nodes that it stands in for
    #[arg(long, value_name = "IFACE", requires = "far", help_heading = far::HEADING)]
    far_interface: Option<String>,
    /// Which those are, such as 1-3,32 [default: all in --config]
    #[arg(long, value_name = "LIST", requires = "far", help_heading = far::HEADING)]
    #[arg(value_parser = cn::node_ids)]
    far_nodes: Option<BTreeSet<NodeId>>,
}

pub fn run(mut arguments: Arguments) -> Result<Outcome, Failure> {
    let capture = arguments.capture.take();
    let (measure, job, far) = check(arguments)?;
    let nodes = counted(job.network.nodes.len() as u64, "node");
    let what = format!("The managing node of {nodes} runs on {}", job.interface.name());
    capture::around(measure, capture.as_deref(), job.threads.clock, |measure, capture| {
        let length = job.timing.length;
        station::carry_out_boxed(measure, &what, length, far::joined(MnJob { capture, ..job }, far))
    })
}

/// The managing node, checked and not started.
pub fn prepare(arguments: Arguments) -> Result<(Measure, Box<dyn Job>), Failure> {
    capture::refuse(arguments.capture.as_deref())?;
    let (measure, job, far) = check(arguments)?;
    Ok((measure, far::joined(job, far)))
}

fn check(arguments: Arguments) -> Result<(Measure, MnJob, Option<Far>), Failure> {
    let network = station::load(&arguments.config, arguments.measure.run.cycle)?;
    station::refuse_unless_it_fits(&network)?;
    let order = arguments.far.is_given().then(|| order(&arguments, &network)).transpose()?;
    let Arguments { interface, arm, offers, measure, far, .. } = arguments;
    let mut measure = Measure::check(measure, "idle")?;
    let (length, cpu) = (measure.length_or_open(network.cycle)?, station::only_cpu(&measure)?);
    measure.notes.push(match arm {
        true => "Outputs are armed.".into(),
        false => "Outputs stay at their safe values, since --arm is not given.".into(),
    });
    let listeners = network.nodes.iter().filter(|node| !arm && !node.listens_to.is_empty());
    measure.notes.extend(listeners.map(|node| {
        let id = node.id;
        format!("Node {id} takes data straight from other nodes, so it is started only when armed.")
    }));
    let interface = station::interface(&interface)?;
    let job = MnJob {
        offers: offers.open(&interface, network.async_mtu, &mut measure.notes)?,
        timing: measure.flags.threads.timing(network.cycle, length),
        network,
        interface,
        cpu,
        threads: measure.threads.clone(),
        arm,
        capture: None,
    };
    let far = order.map(|order| far.prepare(order, &mut measure)).transpose()?;
    Ok((measure, job, far))
}

/// The far nodes are not armed by this end's `--arm`.
fn order(arguments: &Arguments, network: &Network) -> Result<Order, Failure> {
    let Some(interface) = &arguments.far_interface else {
        let cause = "--far does not say which interface the controlled nodes use";
        return Err(Failure::bad_input(cause, "name it with --far-interface"));
    };
    let nodes = arguments.far_nodes.as_ref();
    if let Some(id) = nodes.into_iter().flatten().find(|id| network.node(**id).is_none()) {
        let cause = format!("--far-nodes: the network has no node {id}");
        return Err(Failure::bad_input(cause, "name only nodes of --config"));
    }
    let list = nodes.map(|ids| Vec::from_iter(ids.iter().map(|id| id.0.to_string())).join(","));
    let flags = [
        far::flag("interface", Some(interface)),
        far::flag("nodes", list),
        far::time_flag("cycle", Some(network.cycle)),
    ];
    Ok(Order {
        command: "cn".into(),
        flags: flags.into_iter().flatten().collect(),
        files: far::files::network(&arguments.config)?,
        ..Order::default()
    })
}
