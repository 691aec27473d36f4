//! `tactum powerlink cn`

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use clap::Args;
use tactum_core::Nanos;
use tactum_core::ethernet::MacAddress;
use tactum_core::units::counted;
use tactum_plans::far::Ready;
use tactum_powerlink::cn;
use tactum_powerlink::dictionary::{Device, Dictionary};
use tactum_powerlink::files;
use tactum_powerlink::network::{Network, Node};
use tactum_powerlink::wire::{LEAST_MTU, NodeId};
use tactum_workloads::powerlink::{Answer, CnJob, Store};

use super::{reach, station};
use crate::cli::capture;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::far::agent::Prepared;
use crate::cli::measure::{Measure, MeasureFlags};

/// Sets only the thresholds of the measurement: the managing node gives the real one.
const EXPECTED_CYCLE: Nanos = Nanos::from_millis(1);
/// Of a node without a file, in each direction.
const GENERIC_BYTES: u16 = 254;

#[derive(Args)]
#[command(
    after_help = "Without --config or --xdd, each node is a CiA 401 I/O device with 254 bytes each way. Without --duration or --cycles it runs until Ctrl-C. If it runs to its end without hearing a managing node, the exit status is 1."
)]
pub struct Arguments {
    /// The interface that the network is connected to
    #[arg(short, long, value_name = "IFACE")]
    interface: String,
    /// The node ids, such as 1 or 1-3,32 [default: all in --config, that of an XDC, or 1]
    #[arg(short, long, alias = "node", value_name = "LIST", value_parser = node_ids)]
    nodes: Option<BTreeSet<NodeId>>,
    /// Stand in for the nodes of this network: a YAML file or a CDC
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Take each node's dictionary from this XDD or XDC
    #[arg(long, value_name = "FILE", conflicts_with = "config")]
    xdd: Option<PathBuf>,
    /// Send each node's outputs back as its inputs. Without this, inputs keep their defaults
    #[arg(long)]
    arm: bool,
    /// Keep the parameters that the network stores in this file, and start with them
    #[arg(long, value_name = "FILE")]
    store: Option<PathBuf>,
    /// Write the frames, sent and received, to this file
    #[arg(long, value_name = "PCAP")]
    capture: Option<PathBuf>,
    /// Give the first node's IP traffic to this machine, by a new interface with the address
    /// 192.168.100.ID. Without it, each node answers ping by itself
    #[arg(long, value_name = "NAME")]
    tap: Option<String>,
    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(mut arguments: Arguments) -> Result<Outcome, Failure> {
    let capture = arguments.capture.take();
    let (measure, job) = check(arguments)?;
    let nodes = counted(job.nodes.len() as u64, "controlled node");
    let what = format!("{nodes} on {}", job.interface.name());
    capture::around(measure, capture.as_deref(), job.threads.clock, |measure, capture| {
        station::carry_out(measure, &what, job.timing.length, CnJob { capture, ..job })
    })
}

pub fn far_end(arguments: Arguments) -> Result<Prepared, Failure> {
    let (measure, job) = check(arguments)?;
    Ok((measure, Box::new(job), Ready::default()))
}

fn check(arguments: Arguments) -> Result<(Measure, CnJob), Failure> {
    let network = arguments.config.as_deref().map(|path| station::load(path, None)).transpose()?;
    let nodes = nodes(&arguments, network.as_ref())?;
    let mtu = network.as_ref().map_or(LEAST_MTU, |network| network.async_mtu);
    let Arguments { interface, arm, store, tap, measure, .. } = arguments;
    let cycle =
        measure.run.cycle.or(network.map(|network| network.cycle)).unwrap_or(EXPECTED_CYCLE);
    let mut measure = Measure::check(measure, "idle")?;
    let (length, cpu) = (measure.length_or_open(cycle)?, station::only_cpu(&measure)?);
    let store = store.map(|path| open_store(&path, &nodes, &mut measure.notes)).transpose()?;
    let interface = station::interface(&interface)?;
    let first = nodes.first().map_or(NodeId(1), |(id, _)| *id);
    let job = CnJob {
        tap: reach::open_tap(tap.as_deref(), &interface, first, mtu, &mut measure.notes)?,
        nodes,
        answer: if arm { Answer::Mirror } else { Answer::Safe },
        store: store.map(|store| Rc::new(RefCell::new(store))),
        interface,
        cpu,
        threads: measure.threads.clone(),
        timing: measure.flags.threads.timing(cycle, length),
        capture: None,
    };
    Ok((measure, job))
}

fn nodes(
    arguments: &Arguments,
    network: Option<&Network>,
) -> Result<Vec<(NodeId, Dictionary)>, Failure> {
    let stand_in = |node: &Node| (node.id, node.simulated_dictionary());
    let Some(network) = network else {
        let device = Arc::new(match &arguments.xdd {
            Some(path) => station::accept(files::load_device(path))?,
            None => Device::generic(GENERIC_BYTES, GENERIC_BYTES),
        });
        let ids = arguments.nodes.clone().unwrap_or([NodeId(device.node_id.unwrap_or(1))].into());
        if let Some(id) = ids.iter().find(|id| !id.is_cn()) {
            let cause =
                format!("the device file is made for node {id}, which is no controlled node");
            return Err(Failure::bad_input(cause, "give --nodes an id from 1 to 239"));
        }
        let node = |id| stand_in(&Node { device: Some(Arc::clone(&device)), ..Node::new(id) });
        return Ok(ids.into_iter().map(node).collect());
    };
    let Some(ids) = &arguments.nodes else {
        return Ok(network.nodes.iter().map(stand_in).collect());
    };
    let listed = |id: &NodeId| {
        network.node(*id).map(stand_in).ok_or_else(|| {
            let all: Vec<_> = network.nodes.iter().map(|node| node.id.to_string()).collect();
            let cause = format!("--nodes: the network has no node {id}");
            Failure::bad_input(cause, format!("choose from {}", all.join(", ")))
        })
    };
    ids.iter().map(listed).collect()
}

/// Tries each node's parameters, and says which nodes start with some.
fn open_store(
    path: &Path,
    nodes: &[(NodeId, Dictionary)],
    notes: &mut Vec<String>,
) -> Result<Store, Failure> {
    let store = Store::open(path)?;
    for (id, dictionary) in nodes.iter().filter(|(id, _)| store.count(*id) > 0) {
        let mut node =
            cn::Node::new(cn::Config::new(*id, MacAddress::default()), dictionary.clone(), ());
        store.restore(&mut node)?;
        let count = counted(store.count(*id) as u64, "stored parameter");
        notes.push(format!("Node {id} starts with {count} from {}.", path.display()));
    }
    Ok(store)
}

pub fn node_ids(text: &str) -> Result<BTreeSet<NodeId>, String> {
    let id = |word: &str| word.trim().parse().ok().filter(|id| NodeId(*id).is_cn());
    let mut ids = BTreeSet::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (u8, u8) = id(first).zip(id(last)).ok_or(
            "controlled nodes have ids from 1 to 239\nfix: write one, or a list such as 1-3,32",
        )?;
        if first > last {
            return Err(format!("the range runs backwards\nfix: write {last}-{first}"));
        } else if let Some(twice) = (first..=last).find(|id| !ids.insert(NodeId(*id))) {
            return Err(format!("node {twice} is named twice\nfix: name each once"));
        }
    }
    Ok(ids)
}
