//! Where to listen and to search, and the `EPICS_CA` and `EPICS_CAS` variables that say so.
//!
//! Unlike EPICS base, nothing leaves this host until a setting asks for it.

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, ToSocketAddrs};
use std::time::Duration;

use tactum_core::address::{is_host, split_port};
use tactum_core::{Refused, text};

use super::AccessRules;
use super::wire::SMALL_PAYLOAD;

pub(super) const SERVER_PORT: u16 = 5064;
const REPEATER_PORT: u16 = 5065;
/// Reaches every server on this host that shares the port.
pub(super) const LOOPBACK_BROADCAST: Ipv4Addr = Ipv4Addr::new(127, 255, 255, 255);

#[derive(Clone)]
pub struct ServerConfig {
    pub interfaces: Vec<Ipv4Addr>,
    /// For searches, and for circuits unless another server has it.
    pub port: u16,
    pub ignored: Vec<Ipv4Addr>,
    pub beacons: Vec<SocketAddrV4>,
    /// Whether beacons also go to the network of each of the interfaces, at `beacon_port`.
    pub broadcast_beacons: bool,
    pub beacon_port: u16,
    pub beacon_period: Duration,
    pub max_array_bytes: usize,
    /// Without any, everybody may read and write.
    pub rules: Option<AccessRules>,
    /// For those inputs of the rules that other servers have.
    pub client: ClientConfig,
    /// Takes trapped writes, and the reasons why circuits were closed.
    pub log: fn(&str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientConfig {
    pub search: Vec<SocketAddrV4>,
    /// Servers that are asked over TCP.
    pub name_servers: Vec<SocketAddrV4>,
    pub repeater_port: u16,
    /// The silence after which a server is asked whether it lives.
    pub connection_timeout: Duration,
    pub max_search_period: Duration,
    pub max_array_bytes: usize,
}

impl ServerConfig {
    pub fn from_environment() -> Result<Self, Refused> {
        Self::from_variables(&environment)
    }

    pub fn from_variables(lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self, Refused> {
        let variables = Variables(lookup);
        // A server's variable that is unset falls back on the client's.
        let either = |own, client| if variables.get(own).is_some() { own } else { client };
        let port =
            variables.port(either("EPICS_CAS_SERVER_PORT", "EPICS_CA_SERVER_PORT"), SERVER_PORT)?;
        let beacon_port = variables
            .port(either("EPICS_CAS_BEACON_PORT", "EPICS_CA_REPEATER_PORT"), REPEATER_PORT)?;
        let hosts = |name| -> Result<Vec<Ipv4Addr>, Refused> {
            let addresses = variables.addresses(name, port)?;
            match addresses.iter().find(|one| one.port() != port || one.ip().is_multicast()) {
                Some(odd) => Err(Refused::new(
                    format!("{name} cannot hold {odd}"),
                    "list addresses of hosts, without ports; the port is EPICS_CAS_SERVER_PORT",
                )),
                None => Ok(addresses.iter().map(|address| *address.ip()).collect()),
            }
        };
        let mut interfaces = hosts("EPICS_CAS_INTF_ADDR_LIST")?;
        if interfaces.is_empty() {
            interfaces.push(Ipv4Addr::LOCALHOST);
        }
        let broadcast = either("EPICS_CAS_AUTO_BEACON_ADDR_LIST", "EPICS_CA_AUTO_ADDR_LIST");
        let period = either("EPICS_CAS_BEACON_PERIOD", "EPICS_CA_BEACON_PERIOD");
        let client = ClientConfig::from_variables(lookup)?;
        Ok(Self {
            interfaces,
            port,
            ignored: hosts("EPICS_CAS_IGNORE_ADDR_LIST")?,
            beacons: variables.addresses("EPICS_CAS_BEACON_ADDR_LIST", beacon_port)?,
            broadcast_beacons: variables.flag(broadcast, true)?,
            beacon_port,
            beacon_period: variables.seconds(period, 15.0)?,
            max_array_bytes: client.max_array_bytes,
            rules: None,
            client,
            log: |line| {
                use std::io::Write;
                let _ = writeln!(std::io::stderr(), "Channel Access: {line}");
            },
        })
    }

    /// Follows `ADDRESS` or `ADDRESS:PORT`, in place of the variables.
    pub fn listen_on(&mut self, written: &str) -> Result<(), Refused> {
        let address = resolve(written, self.port)?;
        (self.interfaces, self.port) = (vec![*address.ip()], address.port());
        Ok(())
    }
}

impl ClientConfig {
    pub fn from_environment() -> Result<Self, Refused> {
        Self::from_variables(&environment)
    }

    pub fn from_variables(lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self, Refused> {
        let variables = Variables(lookup);
        let port = variables.port("EPICS_CA_SERVER_PORT", SERVER_PORT)?;
        let mut search = variables.addresses("EPICS_CA_ADDR_LIST", port)?;
        let name_servers = variables.addresses("EPICS_CA_NAME_SERVERS", port)?;
        if variables.flag("EPICS_CA_AUTO_ADDR_LIST", false)? {
            let networks = tactum_sys::inet::broadcast_networks().unwrap_or_default();
            search
                .extend(networks.iter().map(|(_, broadcast)| SocketAddrV4::new(*broadcast, port)));
        }
        if search.is_empty() && name_servers.is_empty() {
            search = [Ipv4Addr::LOCALHOST, LOOPBACK_BROADCAST]
                .map(|ip| SocketAddrV4::new(ip, port))
                .into();
        }
        let limit = variables.read("EPICS_CA_MAX_ARRAY_BYTES", "a number of bytes", |text| {
            text.parse::<u64>().ok().map(|bytes| bytes.min(1 << 31) as usize)
        })?;
        let automatic = variables.flag("EPICS_CA_AUTO_ARRAY_BYTES", true)?;
        Ok(Self {
            search,
            name_servers,
            repeater_port: variables.port("EPICS_CA_REPEATER_PORT", REPEATER_PORT)?,
            connection_timeout: variables.seconds("EPICS_CA_CONN_TMO", 30.0)?,
            max_search_period: variables.seconds("EPICS_CA_MAX_SEARCH_PERIOD", 5.0)?,
            max_array_bytes: if automatic {
                1 << 31
            } else {
                limit.unwrap_or(0).max(SMALL_PAYLOAD)
            },
        })
    }

    /// Searches at `ADDRESS` or `ADDRESS:PORT` each, in place of the variables' list.
    pub fn search_at(&mut self, written: &[&str]) -> Result<(), Refused> {
        let port = Variables(&environment).port("EPICS_CA_SERVER_PORT", SERVER_PORT)?;
        self.search = written.iter().map(|one| resolve(one, port)).collect::<Result<_, _>>()?;
        Ok(())
    }
}

fn environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

pub(super) fn resolve(written: &str, default_port: u16) -> Result<SocketAddrV4, Refused> {
    let (host, port) = split_port(written);
    let port = port.map_or(Some(default_port), |port| port.parse().ok().filter(|&port| port != 0));
    let port = port.ok_or_else(|| {
        let cause = format!("`{}` has no valid port", text::excerpt(written));
        Refused::new(cause, format!("give one from 1 to 65535, or none for {default_port}"))
    })?;
    let found = is_host(host).then(|| (host, port).to_socket_addrs().ok()).flatten();
    let ipv4 = |address| if let SocketAddr::V4(address) = address { Some(address) } else { None };
    found.and_then(|mut found| found.find_map(ipv4)).ok_or_else(|| {
        Refused::new(
            format!("`{}` is neither an IPv4 address nor a known host", text::excerpt(written)),
            "write one such as `192.168.1.7` or `192.168.1.7:5064`, with spaces between several",
        )
    })
}

#[derive(Clone, Copy)]
struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    fn get(self, name: &str) -> Option<String> {
        self.0(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn read<T>(
        self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Refused> {
        let refuse = |value: &str| {
            let cause = format!("{name} must be {wanted}, but is `{}`", text::excerpt(value));
            Refused::new(cause, "correct the variable, or unset it")
        };
        self.get(name).map(|value| parse(&value).ok_or_else(|| refuse(&value))).transpose()
    }

    fn port(self, name: &str, default: u16) -> Result<u16, Refused> {
        let parse = |text: &str| text.parse().ok().filter(|&port| port != 0);
        Ok(self.read(name, "a port from 1 to 65535", parse)?.unwrap_or(default))
    }

    fn flag(self, name: &str, default: bool) -> Result<bool, Refused> {
        let parse =
            |text: &str| ["no", "yes"].iter().position(|word| text.eq_ignore_ascii_case(word));
        Ok(self.read(name, "YES or NO", parse)?.map_or(default, |answer| answer == 1))
    }

    fn seconds(self, name: &str, default: f64) -> Result<Duration, Refused> {
        let parse = |text: &str| text.parse().ok().filter(|seconds| (0.1..=1e6).contains(seconds));
        let seconds = self.read(name, "a number of seconds, 0.1 at least", parse)?;
        Ok(Duration::from_secs_f64(seconds.unwrap_or(default)))
    }

    fn addresses(self, name: &str, port: u16) -> Result<Vec<SocketAddrV4>, Refused> {
        let mut addresses = Vec::new();
        for word in self.get(name).unwrap_or_default().split_whitespace() {
            let address = resolve(word, port)
                .map_err(|error| Refused::new(format!("{name}: {}", error.cause), error.fix))?;
            if !addresses.contains(&address) {
                addresses.push(address);
            }
        }
        Ok(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(set: &[(&str, &str)]) -> Result<ServerConfig, Refused> {
        ServerConfig::from_variables(&|name| {
            Some(set.iter().find(|(key, _)| *key == name)?.1.into())
        })
    }

    #[test]
    fn nothing_leaves_the_host_by_default() {
        let config = server(&[("EPICS_CAS_INTF_ADDR_LIST", " ")]).unwrap();
        assert_eq!((config.interfaces, config.port), (vec![Ipv4Addr::LOCALHOST], 5064));
        assert!(config.client.search.iter().all(|address| address.ip().is_loopback()));
    }

    #[test]
    fn the_servers_variables_override_the_clients() {
        let config = server(&[
            ("EPICS_CA_SERVER_PORT", "6000"),
            ("EPICS_CAS_SERVER_PORT", "6002"),
            ("EPICS_CA_REPEATER_PORT", "6001"),
            ("EPICS_CAS_BEACON_ADDR_LIST", "127.0.0.2 127.0.0.3:7 127.0.0.2"),
            ("EPICS_CA_AUTO_ARRAY_BYTES", "no"),
        ]);
        let config = config.unwrap();
        assert_eq!((config.port, config.client.search[0].port()), (6002, 6000));
        assert_eq!(format!("{:?}", config.beacons), "[127.0.0.2:6001, 127.0.0.3:7]");
        assert_eq!(config.max_array_bytes, 16_384);
    }

    #[test]
    fn a_bad_variable_is_named() {
        for setting in [
            ("EPICS_CA_SERVER_PORT", "70000"),
            ("EPICS_CA_ADDR_LIST", "127.0.0.1,127.0.0.2"),
            ("EPICS_CAS_INTF_ADDR_LIST", "5064"),
            ("EPICS_CAS_INTF_ADDR_LIST", "127.0.0.1:7"),
            ("EPICS_CA_CONN_TMO", "nan"),
            ("EPICS_CA_AUTO_ADDR_LIST", "maybe"),
        ] {
            assert!(server(&[setting]).err().unwrap().cause.starts_with(setting.0), "{setting:?}");
        }
    }
}
