//! Running under systemd: readiness, the watchdog, and arming only once. See sd_notify(3).

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};
use std::{env, io};

use tactum_core::text;
use tactum_rt::CycleThread;

/// Names a file that the first start with `--arm` makes, and that keeps later ones from arming.
const ARM_ONCE: &str = "TACTUM_ARM_ONCE";
const LONGEST_BETWEEN_MESSAGES: Duration = Duration::from_secs(1);

/// What the service manager is told. Without one, it does nothing.
pub struct Service {
    manager: Option<(UnixDatagram, SocketAddr)>,
    watchdog: Option<Duration>,
    /// When the previous message went, and the threads' steps then. `None` before readiness.
    told: Option<(Instant, Vec<u64>)>,
}

impl Service {
    pub fn from_environment() -> Self {
        let number = |name: &str| env::var(name).ok()?.parse::<u64>().ok();
        let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
        Self {
            manager: env::var_os("NOTIFY_SOCKET").and_then(|name| connect(&name).ok()),
            watchdog: number("WATCHDOG_USEC").filter(|_| is_ours).map(Duration::from_micros),
            told: None,
        }
    }

    /// Call it several times a second with each engine thread's count of steps. The service is
    /// ready once every thread has stepped, and alive while every thread goes on stepping.
    pub fn attend(&mut self, steps: &[u64], status: impl FnOnce() -> String) {
        if self.manager.is_none() || steps.contains(&0) {
            return;
        }
        let pause = self.watchdog.map_or(Duration::MAX, |limit| limit / 4);
        if let Some((when, before)) = &self.told
            && (when.elapsed() < pause.min(LONGEST_BETWEEN_MESSAGES)
                || steps.iter().zip(before).any(|(now, before)| now == before))
        {
            return;
        }
        let ready = if self.told.is_none() { "READY=1\n" } else { "" };
        let alive = if self.watchdog.is_some() { "WATCHDOG=1\n" } else { "" };
        if self.send(&format!("{ready}{alive}STATUS={}", text::printable(&status()))) {
            self.told = Some((Instant::now(), steps.into()));
        }
    }

    /// The same for a server that measures nothing.
    pub fn attend_to<K>(&mut self, threads: &[CycleThread<K>]) {
        let steps: Vec<_> = threads.iter().map(|thread| thread.monitor.steps()).collect();
        self.attend(&steps, || "serving".into());
    }

    /// The cycles have ended, so the watchdog must not wait for more.
    pub fn stopping(&mut self) {
        if self.told.take().is_some() {
            self.send("STOPPING=1");
        }
    }

    fn send(&self, message: &str) -> bool {
        let manager = self.manager.as_ref();
        manager.is_some_and(|(socket, to)| socket.send_to_addr(message.as_bytes(), to).is_ok())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stopping();
    }
}

fn connect(name: &OsStr) -> io::Result<(UnixDatagram, SocketAddr)> {
    let address = match name.as_bytes() {
        [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
        _ => SocketAddr::from_pathname(name)?,
    };
    let socket = UnixDatagram::unbound()?;
    // A manager that does not read must not hold up the command.
    socket.set_nonblocking(true)?;
    Ok((socket, address))
}

/// The arguments, without `--arm` if this is a restart: nobody has looked at the plant since.
pub fn arm_only_once(arguments: Vec<OsString>) -> Vec<OsString> {
    let unarmed = without_arm(&arguments);
    let marker = env::var_os(ARM_ONCE).filter(|path| !path.is_empty());
    if let Some(marker) = marker.filter(|_| unarmed != arguments)
        && let Err(error) = File::create_new(&marker)
    {
        let cause = match error.kind() {
            io::ErrorKind::AlreadyExists => "this is a restart".into(),
            _ => format!("{} cannot be made ({error})", marker.display()),
        };
        let _ = writeln!(
            io::stderr(),
            "warning: --arm is ignored, because {cause}\n    \
             fix: check the plant, then stop the service and start it"
        );
        return unarmed;
    }
    arguments
}

/// That of a far end goes too, in either spelling.
fn without_arm(arguments: &[OsString]) -> Vec<OsString> {
    let mut kept: Vec<OsString> = Vec::new();
    for argument in arguments {
        if argument == "--arm" {
            kept.pop_if(|before| before == "--far-flag");
        } else if argument != "--far-flag=--arm" {
            kept.push(argument.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_restart_arms_no_far_end_either() {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(Into::into));
        let given = words("mn --arm --far-flag --arm --far-flag --wait=spin --far-flag=--arm -v");
        assert_eq!(super::without_arm(&given), words("mn --far-flag --wait=spin -v"));
    }
}
