//! EPICS base's programs and the Python clients, kept on loopback and on ports of their own.
//!
//! Base's programs are looked for on `PATH`. `$TACTUM_EPICS_PYTHON` names a Python that has
//! pyepics and caproto, if `python3` has not.

use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{eventually, is_root, need, need_program};

#[must_use]
pub fn need_base() -> bool {
    need_program("softIoc")
}

#[must_use]
pub fn need_python_clients() -> bool {
    let check =
        "from importlib.util import find_spec as f; exit(not (f('epics') and f('caproto')))";
    let found = Command::new(python()).args(["-c", check]).status().is_ok_and(|end| end.success());
    need(found, "pyepics and caproto in `python3` or $TACTUM_EPICS_PYTHON")
}

pub fn python() -> OsString {
    std::env::var_os("TACTUM_EPICS_PYTHON").unwrap_or_else(|| "python3".into())
}

/// A control network with a server port and a repeater port that no other site has.
pub struct Site {
    pub port: u16,
    /// While it is held, libca starts no `caRepeater`. Beacons arrive here.
    pub repeater: Option<UdpSocket>,
    _claim: UnixDatagram,
}

impl Default for Site {
    fn default() -> Self {
        Self::new()
    }
}

impl Site {
    /// Its ports lie below those that the kernel hands out, so they stay free across a restart.
    pub fn new() -> Self {
        static TRIED: AtomicU32 = AtomicU32::new(0);
        let claim = |_| {
            let tried = TRIED.fetch_add(1, Ordering::Relaxed);
            let port = 20_000 + 2 * ((std::process::id() % 5000 * 37 + tried) % 5000) as u16;
            let name = SocketAddr::from_abstract_name(format!("tactum-epics-site-{port}")).ok()?;
            let claim = UnixDatagram::bind_addr(&name).ok()?;
            // Binding to try it would leave the port with any child that is being started.
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).err()?;
            let repeater = UdpSocket::bind((Ipv4Addr::LOCALHOST, port + 1)).ok()?;
            Some(Self { port, repeater: Some(repeater), _claim: claim })
        };
        (0..5000).find_map(claim).expect("two free ports")
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("EPICS_CA_AUTO_ADDR_LIST", "NO".into()),
            ("EPICS_CA_ADDR_LIST", "127.0.0.1".into()),
            ("EPICS_CAS_INTF_ADDR_LIST", "127.0.0.1".into()),
            ("EPICS_CAS_AUTO_BEACON_ADDR_LIST", "NO".into()),
            ("EPICS_CAS_BEACON_ADDR_LIST", "127.0.0.1".into()),
            ("EPICS_CA_SERVER_PORT", self.port.to_string()),
            ("EPICS_CA_REPEATER_PORT", (self.port + 1).to_string()),
        ]
    }

    /// One of those, for `ServerConfig::from_variables` and the like.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.environment().into_iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    /// Gives a command this site's settings, and no others of EPICS.
    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("EPICS_") {
                command.env_remove(name);
            }
        }
        command.envs(self.environment())
    }

    /// A peer without the right to real-time priority, which EPICS would give to all its threads.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("prlimit");
        command.arg("--rtprio=0");
        if is_root() {
            command.args(["setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]);
        }
        self.enter(command.arg(program));
        command
    }

    /// Runs `caget`, `caput` or `cainfo` with patience, and returns its output and then its errors.
    pub fn run(&self, tool: &str, arguments: &[&str]) -> String {
        let output = self.command(tool).args(["-w", "30"]).args(arguments).output().unwrap();
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    /// Returns once it serves. It also ends if this process is killed, since its input closes.
    pub fn soft_ioc<S: AsRef<OsStr>>(&self, arguments: &[S]) -> Peer {
        let mut ioc = Peer::start(self.command("softIoc").args(arguments));
        ioc.await_line("iocRun: All initialization complete");
        ioc
    }

    pub fn await_no_server(&self) {
        eventually("the port is free", || TcpListener::bind(("127.0.0.1", self.port)).is_ok());
    }
}

/// Its errors are read with its output, since EPICS prints much of what it has to say there.
pub type Peer = crate::peer::Peer<true>;
