//! Where a server listens.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;

use tactum_core::text::excerpt;

/// A port alone means loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let text = written.trim().to_ascii_lowercase();
        let text = text.trim_start_matches("http://").trim_end_matches('/');
        let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
        let local = port.parse::<u16>().map(|port| (Ipv4Addr::LOCALHOST, port).into());
        local.or_else(|_| text.parse()).map(Self).map_err(|_| {
            format!(
                "`{}` is no address to listen on\nfix: write a port up to 65535, alone for \
                 loopback or after an IP address: 8080, 192.168.1.5:8080, [::1]:8080",
                excerpt(written)
            )
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_ip_address_leaves_loopback() {
        let read = |text: &str| text.parse::<Address>().map(|address| address.to_string());
        for text in ["8080", ":8080", "LocalHost:8080", "http://127.0.0.1:8080/"] {
            assert_eq!(read(text).unwrap(), "127.0.0.1:8080");
        }
        assert_eq!(read("[::]:80").unwrap(), "[::]:80");
        for text in ["", "65536", "127.0.0.1", "plant:80", "https://127.0.0.1:1"] {
            assert!(read(text).unwrap_err().contains("fix: "), "{text}");
        }
    }
}
