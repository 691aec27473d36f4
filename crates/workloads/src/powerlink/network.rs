//! A managing node and its controlled nodes on the virtual wire.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;
use tactum_core::Nanos;
use tactum_net::{Capture, Interface, VirtualWire, WireConfig};
use tactum_powerlink::cn::ChainTiming;
use tactum_powerlink::dictionary::{Address, Write};
use tactum_powerlink::network::{Budget, Network, Schedule};
use tactum_results::{Limitation, Run};
use tactum_rt::{Length, Timing, Wait};

use super::mn::MnProbe;
use super::pattern::{Checker, Tally};
use super::{Answer, CnJob, MnJob, MnOptions, Offers, limitation, outline};
use crate::{End, Job, ThreadOptions};

/// For an answer in the reduced cycle.
const PATIENCE: Nanos = Nanos::from_millis(20);
/// What a node sits out before it makes its outputs safe or leaves the chain.
const LONGEST_STALL_NS: u32 = 4_000_000_000;
/// As a loss threshold. With none at all, a node would still be dropped after 100 ms of silence.
const NEVER_REACHED: u32 = 1 << 30;

/// The managing node's end, and that of the controlled nodes.
#[derive(Clone)]
pub struct Wire([Interface; 2]);

impl Wire {
    /// It forks: call it before the measurement is set up.
    pub fn create() -> Result<Self, Limitation> {
        let wire = VirtualWire::create(&WireConfig::default()).map_err(limitation)?;
        let end = |side: usize| Interface::wire(&wire.ends[side]).map_err(limitation);
        Ok(Self([end(0)?, end(1)?]))
    }

    pub fn managing_end(&self) -> &Interface {
        &self.0[0]
    }

    pub fn controlled_end(&self) -> &Interface {
        &self.0[1]
    }
}

#[derive(Clone)]
pub struct NetworkJob {
    pub network: Network,
    /// Or why the job is skipped.
    pub wire: Result<Wire, Limitation>,
    /// The managing node's, and that of the controlled nodes.
    pub cpus: [usize; 2],
    pub threads: ThreadOptions,
    /// Its period is the network's cycle, and its length counts from Operational.
    pub timing: Timing,
    /// How long the boot may go without getting further, beyond the pauses that it has anyway.
    pub boot_margin: Nanos,
    /// The user did not ask for this network, so its boot is no requirement.
    pub boot_is_optional: bool,
    pub capture: Option<Rc<Capture>>,
    pub offers: Offers,
    /// The only loads under which it is to run.
    pub loads: Option<Vec<String>>,
    /// Which part of a study it is.
    pub purpose: Option<&'static str>,
}

impl NetworkJob {
    pub const BOOT_MARGIN: Nanos = Nanos::from_secs(10);

    fn boot_limit(&self) -> Nanos {
        let Network { cycle, startup, nodes, .. } = &self.network;
        let cycles = 100 + 4 * nodes.len() as i64;
        self.boot_margin + startup.listen + startup.pre_operational_1_minimum + *cycle * cycles
    }

    fn controlled(&self, network: &Network, interface: Interface) -> CnJob {
        let mut threads = ThreadOptions { budget: None, ..self.threads.clone() };
        let mut timing = Timing { length: Length::Open, ..self.timing };
        if self.cpus[0] == self.cpus[1] {
            // Otherwise each would spin while it waits for the other.
            (threads.priority, timing.wait) = ((threads.priority + 1).min(99), Wait::Sleep);
        }
        CnJob {
            nodes: network
                .nodes
                .iter()
                .map(|node| (node.id, node.simulated_dictionary()))
                .collect(),
            answer: Answer::Checked,
            store: None,
            interface,
            cpu: self.cpus[1],
            threads,
            timing,
            capture: None,
            tap: None,
        }
    }
}

/// The network with the patience to ride out stalls. Losses are counted, and drop nobody.
pub fn patient(network: &Network) -> Network {
    let mut network = network.clone();
    (network.overrun_threshold, network.async_timeout) = (0, network.async_timeout.max(PATIENCE));
    let tolerance = Write::new(Address::SOC_TOLERANCE, LONGEST_STALL_NS.to_le_bytes());
    for node in &mut network.nodes {
        // A simulated node has every standard object, whatever its device file says.
        node.device.iter_mut().for_each(|device| Arc::make_mut(device).complete());
        let entry = node.device.as_ref().and_then(|device| device.entry(tolerance.address).ok());
        if entry.is_none_or(|entry| entry.accepts(&tolerance.data).is_ok()) {
            node.configure(tolerance.clone());
        }
        (node.loss_threshold, node.pres_timeout) =
            (NEVER_REACHED, node.pres_timeout.max(network.cycle));
    }
    for threshold in
        [Address::LOST_SOC_THRESHOLD, Address::LOST_SOA_THRESHOLD, Address::LOST_PREQ_THRESHOLD]
    {
        network.configure_all(&Write::new(threshold, 0_u32.to_le_bytes()));
    }
    network
}

impl Job for NetworkJob {
    fn outline(&self) -> Run {
        let (mut run, nodes) = (outline(&self.timing), &self.network.nodes);
        let chained = nodes.iter().filter(|node| node.schedule == Schedule::Chained).count();
        run.settings.insert("nodes".into(), json!(nodes.len()));
        run.settings.insert("chained".into(), json!(chained));
        run.settings.extend(self.purpose.map(|purpose| ("purpose".into(), json!(purpose))));
        run.simulated = vec!["virtual wire".into(), "controlled nodes in one thread".into()];
        if chained > 0 {
            let delay = ChainTiming::MODELLED_DELAY;
            run.simulated.push(format!("a delay of {delay} between chained nodes"));
            run.settings.insert("chain_delay_ns".into(), json!(delay.0));
        }
        run
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn suits(&self, load: &str) -> bool {
        self.loads.as_ref().is_none_or(|loads| loads.iter().any(|wanted| wanted == load))
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let Wire([near, far]) = self.wire.clone()?;
        Budget::of(&self.network).check().map_err(limitation)?;
        let managing = MnJob {
            network: patient(&self.network),
            interface: near,
            cpu: self.cpus[0],
            threads: self.threads.clone(),
            timing: self.timing,
            arm: true,
            capture: self.capture.clone(),
            offers: self.offers.clone(),
        };
        let (network, tally) = (&managing.network, Arc::<Tally>::default());
        let checker = Checker::new(network, network.image().map_err(limitation)?, tally.clone());
        let options = MnOptions { boot_limit: Some(self.boot_limit()), ..MnOptions::default() };
        let chain = ChainTiming::MODELLED;
        let controlled = self.controlled(network, far).end(chain, Some(options.ending.clone()))?;
        let (task, handle) = managing.task(checker, options)?;
        let mut probe = MnProbe::new(&managing, handle, Some(tally));
        probe.boot_is_optional = self.boot_is_optional;
        Ok(vec![self.threads.end(self.cpus[0], self.timing, task, probe), controlled])
    }
}
