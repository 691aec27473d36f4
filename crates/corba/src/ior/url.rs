//! References as people write them: `IOR:`, `corbaloc:` and `corbaname:`.

use std::str::FromStr;

use tactum_core::Refused;
use tactum_core::text::excerpt;

use super::{Address, IiopProfile, Ior};
use crate::cdr::{Decoder, Version};

const DEFAULT_PORT: u16 = 2809;
const MAX_LEN: usize = 1 << 20;
const CORBALOC_FORM: &str = "write it as in `corbaloc::1.2@127.0.0.1:2809/Key`";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    Object(Ior),
    /// To be looked up in a naming context. `name` is in the form `id.kind/id.kind`.
    Named {
        context: Ior,
        name: String,
    },
}

fn refuse<T>(cause: String, fix: &str) -> Result<T, Refused> {
    Err(Refused::new(cause, fix))
}

impl FromStr for Reference {
    type Err = Refused;

    fn from_str(text: &str) -> Result<Self, Refused> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.len() > MAX_LEN {
            return refuse("the reference is longer than 1 MiB".into(), "give one reference");
        }
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "ior" => stringified(rest).map(Self::Object),
            "corbaloc" => located(rest, "").map(Self::Object),
            "corbaname" => {
                let (place, name) = rest.split_once('#').unwrap_or((rest, ""));
                let (context, name) = (located(place, crate::naming::KEY)?, unescape(name)?);
                let name = String::from_utf8(name).unwrap_or_else(|latin1| {
                    latin1.as_bytes().iter().copied().map(char::from).collect()
                });
                Ok(if name.is_empty() {
                    Self::Object(context)
                } else {
                    Self::Named { context, name }
                })
            }
            _ => refuse(
                format!("`{}` is not an object reference", excerpt(text)),
                "give one that starts with `IOR:`, `corbaloc:` or `corbaname:`",
            ),
        }
    }
}

/// Line breaks are skipped, since mail and terminals fold long references.
fn stringified(hex: &str) -> Result<Ior, Refused> {
    const FIX: &str = "copy the whole reference again";
    let mut digits = Vec::new();
    for (index, char) in hex.chars().enumerate().filter(|(_, char)| !char.is_whitespace()) {
        let Some(digit) = char.to_digit(16) else {
            let place = index + "IOR:".len() + 1;
            return refuse(format!("character {place} of the IOR, {char:?}, is no hex digit"), FIX);
        };
        digits.push(digit as u8);
    }
    let (pairs, []) = digits.as_chunks() else {
        return refuse("the IOR has an odd number of digits".into(), FIX);
    };
    let bytes: Vec<_> = pairs.iter().map(|[high, low]| high << 4 | low).collect();
    let ior = Decoder::encapsulated(&bytes).and_then(|mut decoder| decoder.read());
    ior.or_else(|error| refuse(format!("the IOR is damaged {error}"), FIX))
}

fn located(text: &str, default_key: &str) -> Result<Ior, Refused> {
    let (addresses, key) = text.split_once('/').unwrap_or((text, ""));
    let key = unescape(if key.is_empty() { default_key } else { key })?;
    if key.is_empty() {
        return refuse(format!("`corbaloc:{}` names no object", excerpt(text)), CORBALOC_FORM);
    }
    let profile = |text: &str| {
        let (version, address) = iiop_address(text)?;
        let profile = IiopProfile { version, address, key: key.clone(), components: Vec::new() };
        profile.to_tagged().or_else(|error| refuse(error.problem.to_string(), CORBALOC_FORM))
    };
    if addresses.split(',').count() > 64 {
        return refuse("the reference has more than 64 addresses".into(), "list fewer");
    }
    let profiles = addresses.split(',').map(profile).collect::<Result<_, _>>()?;
    Ok(Ior { type_id: String::new(), profiles })
}

fn iiop_address(text: &str) -> Result<(Version, Address), Refused> {
    let bad = |what: &str| refuse(format!("`{}` {what}", excerpt(text)), CORBALOC_FORM);
    let rest = match text.split_once(':') {
        Some((protocol, rest)) if protocol.is_empty() || protocol.eq_ignore_ascii_case("iiop") => {
            rest
        }
        Some(("rir", _)) => return bad("needs an ORB's initial references, which we do not keep"),
        _ => return bad("does not start with `:` or `iiop:`"),
    };
    // Every ORB takes a missing version to mean 1.0.
    let (version, place) = rest.split_once('@').unwrap_or(("1.0", rest));
    let Some(Ok(minor)) = version.strip_prefix("1.").map(str::parse) else {
        return bad("has a version other than 1.0, 1.1 or 1.2");
    };
    let (host, port) = match place.strip_prefix('[').map(|rest| rest.split_once(']')) {
        Some(Some(bracketed)) => bracketed,
        Some(None) => return bad("lacks a `]`"),
        None => place.split_at(place.find(':').unwrap_or(place.len())),
    };
    let port = match port.strip_prefix(':').map(str::parse) {
        _ if matches!(port, "" | ":") => DEFAULT_PORT,
        Some(Ok(port @ 1..)) => port,
        _ => return bad("has no port from 1 to 65535 after its host"),
    };
    if !host.bytes().all(|byte| byte.is_ascii_graphic()) {
        return bad("has a host name with blanks or other than ASCII in it");
    }
    let host = if host.is_empty() { "localhost" } else { host };
    Ok((Version::at_most(minor), Address { host: host.into(), port }))
}

fn unescape(text: &str) -> Result<Vec<u8>, Refused> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part.get(..2).filter(|digits| !digits.starts_with('+'));
        let Some(byte) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) else {
            let cause = format!("a `%` in `{}` lacks its two hex digits", excerpt(text));
            return refuse(cause, "write a percent sign as `%25`");
        };
        bytes.push(byte);
        bytes.extend(part[2..].bytes());
    }
    Ok(bytes)
}
