//! Where every process of the program starts.

use std::ffi::OsString;
use std::process::ExitCode;

use tactum_control::Registry;
use tactum_host::{load, trace};
use tactum_plans::far;
use tactum_workloads::{control, rpc};

pub fn main(registry: &Registry) -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    tactum_sys::memory::forget_fields();
    // Child processes are this program again, because a fork would cost the cycle page faults.
    match arguments.get(1).and_then(|first| first.to_str()) {
        Some(load::HELPER_ARGUMENT) => load::helper_main(&arguments[2..]),
        Some(trace::JANITOR_ARGUMENT) => trace::janitor_main(&arguments[2..]),
        Some(tactum_io::GUARDIAN_ARGUMENT) => tactum_io::guardian_main(),
        Some(control::SUPERVISOR_ARGUMENT) => control::supervisor_main(&arguments[2..], registry),
        Some(rpc::SERVER_ARGUMENT) => rpc::server_main(&arguments[2..]),
        Some(far::AGENT_ARGUMENT) => super::far::agent::main(&arguments[2..]),
        _ => super::main(&arguments, registry),
    }
}
