//! Who may read, and who may write.

use std::fs::File;
use std::io::{self, Read};
use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use tactum_core::text::excerpt;

use super::json::Problem;

pub struct Access {
    pub token: Token,
    /// The names that clients may call the server by, beside `localhost` and its own addresses.
    pub hosts: Vec<String>,
}

/// What a write must bring. It has no `Debug` or `Display`, so that no log gets it by accident.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    const SHORTEST: usize = 16;

    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut bytes)?;
        Ok(Self(format!("{:032x}", u128::from_le_bytes(bytes))))
    }

    /// The error says what a token must be, and does not repeat this one.
    pub fn new(secret: &str) -> Result<Self, String> {
        let secret = secret.trim();
        if secret.len() < Self::SHORTEST || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!("at least {} ASCII characters without spaces", Self::SHORTEST));
        }
        Ok(Self(secret.into()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Takes equally long wherever the first difference is.
    fn is(&self, offered: &str) -> bool {
        let pairs = self.0.bytes().zip(offered.bytes());
        let difference =
            pairs.fold(0, |sum, (ours, theirs)| std::hint::black_box(sum | ours ^ theirs));
        difference == 0 && self.0.len() == offered.len()
    }
}

impl Access {
    /// Refuses what another site's page makes a browser send, directly or after it has pointed its
    /// own name at this machine. `local` is the address that the client has reached.
    pub(super) fn admit(&self, headers: &HeaderMap, local: IpAddr) -> Result<(), Problem> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = text(HOST.as_str()).unwrap_or_default();
        if !self.is_ours(host, local) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("this server does not go by the name `{}`", excerpt(host)),
                "use its IP address, or start it with --http-host and that name",
            ));
        }
        let is_own_page = |origin: &str| {
            origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
        };
        // An image or script is fetched without an origin. A link may lead here from anywhere.
        let is_embedded = matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
            && text("sec-fetch-dest") != Some("document");
        if is_embedded || !text(ORIGIN.as_str()).is_none_or(is_own_page) {
            let cause = "pages of other sites may not use this server";
            return Err(Problem::new(StatusCode::FORBIDDEN, cause, "open its own page"));
        }
        Ok(())
    }

    /// The port does not count, because a tunnel changes it.
    fn is_ours(&self, host: &str, local: IpAddr) -> bool {
        let name = match host.rsplit_once(':') {
            Some((name, port)) if port.parse::<u16>().is_ok() => name,
            _ => host,
        };
        let name = name.trim_matches(['[', ']']);
        let is_own_address = |address: IpAddr| {
            address.is_loopback() || address.is_unspecified() || address == local.to_canonical()
        };
        let mut known = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        name.parse().is_ok_and(is_own_address) || known.any(|ours| ours.eq_ignore_ascii_case(name))
    }

    pub(super) fn admit_write(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let cause = match offered.and_then(|offered| offered.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                if self.token.is(token.trim()) {
                    return Ok(());
                }
                "this is not the token of this run"
            }
            _ => "writing needs the token",
        };
        let fix = "send the one that tactum printed at its start as `Authorization: Bearer TOKEN`";
        Err(Problem::new(StatusCode::UNAUTHORIZED, cause, fix))
    }
}
