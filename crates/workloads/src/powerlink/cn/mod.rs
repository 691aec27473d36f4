//! Controlled nodes.

mod client;
mod probe;
mod store;
mod task;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tactum_core::Nanos;
use tactum_net::{Capture, Interface};
use tactum_powerlink::cn::{ChainTiming, Config, Group, Node};
use tactum_powerlink::dictionary::Dictionary;
use tactum_powerlink::wire::NodeId;
use tactum_results::{Limitation, Run};
use tactum_rt::{Pace, Timing};

pub use client::CnClient;
pub use store::Store;
pub(super) use task::kind_of;
pub use task::{CnHandle, CnReport, CnStatus, CnTask};

use super::pattern::Echo;
use super::{Answer, Link, TapBridge, limitation, outline};
use crate::{End, Job, ThreadOptions};
use probe::CnProbe;

/// Controlled nodes without a plant, on one interface and one thread.
pub struct CnJob {
    pub nodes: Vec<(NodeId, Dictionary)>,
    pub answer: Answer,
    /// Without it, stored parameters last as long as the run.
    pub store: Option<Rc<RefCell<Store>>>,
    pub interface: Interface,
    pub cpu: usize,
    pub threads: ThreadOptions,
    /// Its period is the cycle that is expected.
    pub timing: Timing,
    pub capture: Option<Rc<Capture>>,
    /// That of the node with the lowest id.
    pub tap: Option<Arc<TapBridge>>,
}

impl CnJob {
    /// `ending` is that of the managing node, where both run in this process.
    pub(super) fn end(
        &self,
        chain: ChainTiming,
        ending: Option<Arc<AtomicBool>>,
    ) -> Result<End, Limitation> {
        let lowest = self.nodes.iter().map(|(id, _)| *id).min();
        let node = |(id, dictionary): &(NodeId, Dictionary)| {
            let echo = Echo::new(*id, dictionary, self.answer);
            let tap = self.tap.is_some() && Some(*id) == lowest;
            let config = Config { tap, ..Config::new(*id, self.interface.mac()) };
            let mut node = Node::new(config, dictionary.clone(), echo);
            let restored = self.store.as_ref().map(|store| store.borrow().restore(&mut node));
            restored.transpose().map(|_| node).map_err(limitation)
        };
        let nodes = self.nodes.iter().map(node).collect::<Result<_, _>>()?;
        let group = Group::new(nodes, chain).map_err(limitation)?;
        let (clock, capture) = (self.threads.clock, self.capture.as_deref());
        let link = Link::open(&self.interface, self.nodes.len(), clock, capture);
        let mut link = link.map_err(limitation)?;
        link.tap = self.tap.as_deref().map(TapBridge::end);
        let leads = ending.is_none();
        let (task, handle) = CnTask::new(group, link, ending);
        let probe = CnProbe::new(self, handle, leads);
        let timing = Timing { pace: Pace::Events, ..self.timing };
        Ok(End { leads, ..self.threads.end(self.cpu, timing, task, probe) })
    }
}

impl Job for CnJob {
    fn outline(&self) -> Run {
        let simulated = vec!["the nodes' inputs and outputs".into()];
        Run { cycle_ns: None, simulated, ..outline(&self.timing) }
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        Ok(vec![self.end(ChainTiming::Timed, None)?])
    }
}
