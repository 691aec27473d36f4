//! What all runs of one command share.

use tactum_core::{Bytes, CpuSet};
use tactum_host::machine::Machine;
use tactum_host::trace::{Evidence, Tracer};
use tactum_results::Limitation;
use tactum_rt::{Cpus, Process, Refusal};
use tactum_sys::{partition, sched};

pub struct RigOptions {
    pub cpus: Cpus,
    /// Every CPU that will have a real-time thread.
    pub realtime_cpus: CpuSet,
    pub trace: bool,
    pub forbid_deep_idle: bool,
    /// What the tasks will allocate.
    pub memory: Bytes,
}

/// The process, made ready for measuring. Make it after anything that forks.
pub struct Rig {
    pub machine: Machine,
    pub host_name: String,
    /// What the host refused the process as a whole.
    pub limitations: Vec<Limitation>,
    load_cpus: CpuSet,
    housekeeping: CpuSet,
    pub(crate) process: Process,
    pub(crate) evidence: Evidence,
}

impl Rig {
    /// Moves the calling thread, and so all ordinary threads to come, off the real-time CPUs.
    pub fn prepare(options: RigOptions) -> Self {
        let RigOptions { cpus, realtime_cpus, trace, forbid_deep_idle, memory } = options;
        // If either is refused, this thread's few wake-ups are among what gets measured.
        let _ = sched::set_policy(sched::Policy::Other);
        let housekeeping = cpus.housekeeping(&realtime_cpus);
        let _ = sched::set_affinity(&housekeeping);
        let shared = cpus.inherited.without(&cpus.isolated);
        let load_cpus = if shared.is_empty() { cpus.inherited.clone() } else { shared };

        let process = Process::prepare(cpus, memory, forbid_deep_idle);
        let mut limitations: Vec<_> = process.refusals.iter().map(limitation).collect();
        let evidence = match trace.then(|| Tracer::open(&realtime_cpus)) {
            None => Evidence::None,
            Some(Ok(tracer)) => Evidence::Trace(Box::new(tracer)),
            Some(Err(refusal)) => {
                limitations.push(refusal);
                Evidence::Accounts
            }
        };
        let machine = Machine::live();
        let host_name = tactum_host::facts::name(&machine);
        Self { machine, host_name, limitations, load_cpus, housekeeping, process, evidence }
    }

    /// Where loads run: as on a real plant, everywhere but on isolated CPUs. A partition may have
    /// been made since the start.
    pub fn load_cpus(&self) -> CpuSet {
        let open = self.load_cpus.without(&partition::cpus());
        if open.is_empty() { self.load_cpus.clone() } else { open }
    }

    /// Moves the calling thread off them again, after a change of cpusets has unpinned it.
    pub fn leave_realtime_cpus(&self) {
        let _ = sched::set_affinity(&self.housekeeping);
    }

    pub fn deep_idle_forbidden(&self) -> bool {
        self.process.deep_idle_forbidden()
    }

    /// For the runs to come.
    pub fn forbid_deep_idle(&self, forbid: bool) -> Result<(), Limitation> {
        self.process.forbid_deep_idle(forbid).map_err(|refusal| limitation(&refusal))
    }
}

pub(crate) fn limitation(refusal: &Refusal) -> Limitation {
    Limitation { cause: refusal.to_string(), fix: refusal.fix() }
}
