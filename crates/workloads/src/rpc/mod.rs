//! CORBA calls: a client that times them, a server, and the chain from an edge to an output.

mod bench;
mod chain;
mod own_server;
mod receiver;
mod rival;
mod serve;
mod site;

pub(crate) use bench::WarmUp;
pub use bench::{BenchJob, Callee};
pub use chain::{ChainJob, Way};
pub use own_server::{SERVER_ARGUMENT, server_main};
pub use receiver::follower;
pub use serve::ServeJob;
pub use site::{Carried, Carrier, Deliver, Site};
use tactum_core::CpuSet;
use tactum_results::{Limitation, Run};
use tactum_rt::Cpus;

use crate::ThreadOptions;

pub(crate) const LOOPBACK: &str = "network (loopback)";

/// Where the calling end runs, and where the called one does: on the last and the first of several
/// chosen CPUs, or else on the chosen one and another if there is any.
pub fn cpus_of_ends(threads: &ThreadOptions, cpus: &Cpus) -> (usize, usize) {
    let caller = threads.cpus.iter().next_back().unwrap_or(0);
    let own = CpuSet::one(caller);
    let chosen = threads.cpus.without(&own).iter().next();
    (caller, chosen.or(cpus.housekeeping(&own).iter().next_back()).unwrap_or(caller))
}

/// Of this whole process, as it is now. Private memory is what no file backs.
fn count_memory(run: &mut Run) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    for (counter, field) in [("private_bytes", "RssAnon:"), ("resident_bytes", "VmRSS:")] {
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        if let Some(kibibytes) = line.and_then(|it| it.split_whitespace().next()?.parse().ok()) {
            run.set_counter(counter, u64::saturating_mul(kibibytes, 1024));
        }
    }
}

pub(crate) fn cannot(action: &str, error: impl std::fmt::Display) -> Limitation {
    let error = error.to_string();
    let fix = "check that the loopback is up, and the limits on processes and files (`ulimit -a`)";
    let cause = error.lines().next().unwrap_or_default();
    Limitation { cause: format!("cannot {action}: {cause}"), fix: fix.into() }
}
