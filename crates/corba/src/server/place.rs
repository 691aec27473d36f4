//! Where a user says that a server is to listen.

use std::str::FromStr;

use tactum_core::text::excerpt;

use crate::ior::Address;

/// `HOST:PORT`, with IPv6 in brackets; or only a port, which is then on loopback.
impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, port) = text.trim().rsplit_once(':').unwrap_or(("", text.trim()));
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        let host = bracketed.or(Some(host).filter(|host| !host.contains([':', '[', ']'])));
        match (host, port.parse()) {
            (Some(""), Ok(port)) => Ok(Self { host: "127.0.0.1".into(), port }),
            (Some(host), Ok(port)) => Ok(Self { host: host.into(), port }),
            _ => Err(format!(
                "`{}` is not an address\nfix: write HOST:PORT, as in 0.0.0.0:2809 or [::1]:2809, or only a port for loopback",
                excerpt(text)
            )),
        }
    }
}
