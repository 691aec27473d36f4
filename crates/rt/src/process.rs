//! What real-time threads need of the whole process.

use std::fs::File;
use std::io::{self, Write};

use tactum_core::Bytes;
use tactum_sys::memory;

use crate::{Cpus, Refusal};

/// Lockable memory that the process needs besides its workloads' own.
const HEADROOM: Bytes = Bytes(128 << 20);

/// A process that is ready for real-time threads. Make one, before the first of them.
pub struct Process {
    pub cpus: Cpus,
    pub memory_locked: bool,
    pub refusals: Vec<Refusal>,
    /// The kernel honours the request only while the file is open.
    idle_request: Option<File>,
}

impl Process {
    /// `workload_memory` is what the tasks will allocate.
    pub fn prepare(cpus: Cpus, workload_memory: Bytes, forbid_deep_idle: bool) -> Self {
        let mut refusals = Vec::new();
        memory::keep_heap();
        let locked = memory::lock_all(Bytes(HEADROOM.0.saturating_add(workload_memory.0)));
        let memory_locked = locked
            .map_err(|error| {
                refusals.push(Refusal::MemoryLock { limit: memory::lock_limit(), error })
            })
            .is_ok();
        let idle_request = forbid_deep_idle.then(request_no_idle_latency).and_then(|request| {
            request.map_err(|error| refusals.push(Refusal::IdleStates(error))).ok()
        });
        Self { cpus, memory_locked, refusals, idle_request }
    }

    /// For threads under the ordinary scheduler. It changes nothing.
    pub fn ordinary(cpus: Cpus) -> Self {
        Self { cpus, memory_locked: false, refusals: Vec::new(), idle_request: None }
    }

    pub fn deep_idle_forbidden(&self) -> bool {
        self.idle_request.is_some()
    }
}

fn request_no_idle_latency() -> io::Result<File> {
    let mut request = File::options().write(true).open("/dev/cpu_dma_latency")?;
    request.write_all(&0i32.to_ne_bytes())?;
    Ok(request)
}
