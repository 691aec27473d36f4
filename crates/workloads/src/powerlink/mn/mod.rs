//! The managing node.

mod figures;
mod handle;
mod meter;
mod probe;
mod task;

use std::rc::Rc;
use std::sync::Arc;

use tactum_core::Nanos;
use tactum_net::{Capture, Interface};
use tactum_powerlink::mn::{ManagingNode, Settings};
use tactum_powerlink::network::Network;
use tactum_results::{Limitation, Run};
use tactum_rt::Timing;
use tactum_sys::clock::Clock;

pub(super) use figures::state_name;
pub use handle::{MnHandle, MnReport, Request};
pub(super) use probe::MnProbe;
pub use task::{MnOptions, MnTask, Program};

use super::operate::Server;
use super::{Link, TapBridge, limitation, outline};
use crate::{End, Job, ThreadOptions};

/// A managing node on one interface.
#[derive(Clone)]
pub struct MnJob {
    pub network: Network,
    pub interface: Interface,
    pub cpu: usize,
    pub threads: ThreadOptions,
    /// Its period is the network's cycle.
    pub timing: Timing,
    /// Lets outputs other than the safe ones through.
    pub arm: bool,
    pub capture: Option<Rc<Capture>>,
    pub offers: Offers,
}

/// How other programs reach the network while it runs.
#[derive(Clone, Default)]
pub struct Offers {
    pub server: Option<Arc<Server>>,
    pub tap: Option<Arc<TapBridge>>,
}

impl MnJob {
    pub(super) fn task(
        &self,
        program: impl Program + 'static,
        options: MnOptions,
    ) -> Result<(MnTask, MnHandle), Limitation> {
        let clock = self.threads.clock;
        let epoch = Clock::Realtime.now() - clock.now();
        let settings = Settings { epoch, stamp_soc: true, ..Settings::new(self.interface.mac()) };
        let mut mn = ManagingNode::new(&self.network, settings).map_err(limitation)?;
        if self.arm {
            mn.arm().map_err(limitation)?;
        }
        let link =
            Link::open_managing(&self.interface, mn.nodes().len(), clock, self.capture.as_deref());
        let mut link = link.map_err(limitation)?;
        link.tap = self.offers.tap.as_deref().map(TapBridge::end);
        let (task, handle) = MnTask::new(mn, link, Box::new(program), options);
        if let Some(server) = &self.offers.server {
            server.serve(handle.clone(), &self.network, &self.interface);
        }
        Ok((task, handle))
    }
}

impl Job for MnJob {
    fn outline(&self) -> Run {
        outline(&self.timing)
    }

    fn duration(&self) -> Nanos {
        self.timing.length.duration(self.timing.period)
    }

    fn ends(&mut self) -> Result<Vec<End>, Limitation> {
        let (task, handle) = self.task((), MnOptions::default())?;
        let probe = MnProbe::new(self, handle, None);
        Ok(vec![self.threads.end(self.cpu, self.timing, task, probe)])
    }
}
