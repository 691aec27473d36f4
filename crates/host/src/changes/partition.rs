//! Making and removing the cpuset partition.

use std::fs;
use std::io::{self, ErrorKind};

use tactum_sys::partition::{self, FOLDER, ROOT};

/// Stands for a group that a crash left without a valid partition.
const HALF_MADE: &str = "";
/// Threads that are inside may start others while they are being moved out.
const EVICTIONS: usize = 20;

fn path(file: &str) -> String {
    format!("{FOLDER}/{file}")
}

/// The files in the order of writing. Handing the controller on keeps systemd from switching it
/// off at the root, which would dissolve the partition.
fn files(cpus: &str) -> [(&'static str, &str); 4] {
    [
        ("cgroup.type", "threaded"),
        ("cpuset.cpus", cpus),
        ("cpuset.cpus.partition", "isolated"),
        ("cgroup.subtree_control", "+cpuset"),
    ]
}

pub(super) fn commands(cpus: Option<&str>) -> Vec<String> {
    let Some(cpus) = cpus else { return vec![format!("rmdir {FOLDER}")] };
    let writes = files(cpus).map(|(file, value)| format!("echo {value} >{}", path(file)));
    [format!("mkdir {FOLDER}")].into_iter().chain(writes).collect()
}

pub(super) fn read() -> io::Result<Option<String>> {
    let cpus = partition::cpus();
    let list = if cpus.is_empty() { HALF_MADE.into() } else { cpus.to_string() };
    Ok(fs::exists(FOLDER)?.then_some(list))
}

pub(super) fn write(cpus: Option<&str>) -> io::Result<()> {
    let Some(cpus) = cpus.filter(|cpus| *cpus != HALF_MADE) else { return remove() };
    match fs::create_dir(FOLDER) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        outcome => outcome?,
    }
    files(cpus).into_iter().try_for_each(|(file, value)| fs::write(path(file), value))?;
    // The kernel takes the request in any case, and says here whether it could follow it.
    match fs::read_to_string(path("cpuset.cpus.partition"))?.trim() {
        "isolated" => Ok(()),
        state => Err(io::Error::other(format!("the kernel calls the partition `{state}`"))),
    }
}

/// Programs that are still inside run on, in the root cgroup.
fn remove() -> io::Result<()> {
    // A removed group lingers, so its CPUs come back at once only if they are given up first.
    let _ = fs::write(path("cpuset.cpus.partition"), "member");
    let _ = fs::write(path("cgroup.subtree_control"), "-cpuset");
    for _ in 0..EVICTIONS {
        for thread in fs::read_to_string(path("cgroup.threads"))?.lines() {
            let _ = fs::write(format!("{ROOT}/cgroup.threads"), thread);
        }
        match fs::remove_dir(FOLDER) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {}
            outcome => return outcome,
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    fs::remove_dir(FOLDER)
}

const CONTROLLERS: &str = "/sys/fs/cgroup/cgroup.subtree_control";

pub(super) fn controller_command(enabled: bool) -> String {
    format!("echo {} >{CONTROLLERS}", switch(enabled))
}

pub(super) fn read_controller() -> io::Result<bool> {
    Ok(fs::read_to_string(CONTROLLERS)?.split_whitespace().any(|name| name == "cpuset"))
}

/// It stays on if another group has come to rely on it.
pub(super) fn write_controller(enabled: bool) -> io::Result<()> {
    let relies = |group: fs::DirEntry| {
        let holds = |file| fs::read_to_string(group.path().join(file)).unwrap_or_default();
        holds("cgroup.subtree_control").contains("cpuset")
            || !holds("cpuset.cpus").trim().is_empty()
    };
    if !enabled && fs::read_dir(ROOT)?.flatten().any(relies) {
        return Ok(());
    }
    fs::write(CONTROLLERS, switch(enabled))
}

fn switch(enabled: bool) -> &'static str {
    if enabled { "+cpuset" } else { "-cpuset" }
}
