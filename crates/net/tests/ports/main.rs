//! The ports: what all of them do alike, and what is particular to each.

mod capture;
mod conformance;
mod rig;
mod sockets;

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tactum_sys::allocator::CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[test]
fn an_ordinary_user_passes_all_that_needs_no_xdp() {
    if !tactum_testkit::is_root() {
        // Then the other tests have just shown it.
        return;
    }
    let mut tests = Command::new("/proc/self/exe");
    tests.args(["conformance::packet::", "sockets::udp", "sockets::privilege"]);
    let output = tests.uid(65534).gid(65534).current_dir("/").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    std::io::stderr().write_all(&output.stderr).unwrap();
    assert!(output.status.success() && report.contains("stall ... ok"), "{report}");
}
