//! What a reference says, for people and for scripts.

use serde_json::{Value, json};

use super::{
    CodeSetChoices, Component, ISO_8859_1, IiopProfile, Ior, Policy, PriorityModel, Tagged, UTF_8,
    UTF_16,
};

/// For a URL. Also shows a binary key.
pub fn percent_escaped(bytes: &[u8]) -> String {
    let is_plain =
        |byte: &u8| byte.is_ascii_alphanumeric() || b";/:?@&=+$,-_.!~*'()".contains(byte);
    bytes
        .iter()
        .map(|it| if is_plain(it) { char::from(*it).into() } else { format!("%{it:02x}") })
        .collect()
}

impl Ior {
    /// Each profile is a list of facts in the reference's order: `[label, text]`.
    pub fn explain(&self) -> Vec<Vec<(&'static str, String)>> {
        let facts = |profile: &Tagged| match profile.tag {
            IiopProfile::TAG => match IiopProfile::parse(&profile.data) {
                Ok(iiop) => iiop.facts(),
                Err(error) => vec![("protocol", format!("IIOP, damaged {error}"))],
            },
            1 => vec![("protocol", "none: components for the other profiles".into())],
            0x5441_4f00 => vec![("protocol", "TAO's Unix socket, which we do not use".into())],
            0x5441_4f02 => vec![("protocol", "TAO's shared memory, which we do not use".into())],
            0x5441_4f04 => vec![("protocol", "TAO's UDP, which we do not use".into())],
            _ => vec![("protocol", unknown(profile))],
        };
        self.profiles.iter().map(facts).collect()
    }

    pub fn to_json(&self) -> Value {
        let profiles = self.profiles.iter().zip(self.explain()).map(|(profile, facts)| {
            let iiop = IiopProfile::parse(&profile.data).ok().filter(|_| profile.tag == IiopProfile::TAG);
            let iiop = iiop.map(|IiopProfile { version, address, key, .. }| {
                let (version, key) = (version.to_string(), percent_escaped(&key));
                json!({ "version": version, "host": address.host, "port": address.port, "key": key })
            });
            json!({ "tag": profile.tag, "iiop": iiop, "facts": facts })
        });
        json!({ "type": self.type_id, "ior": self.to_string(), "profiles": profiles.collect::<Value>() })
    }
}

impl IiopProfile {
    fn facts(&self) -> Vec<(&'static str, String)> {
        let (Self { version, address, .. }, key) = (self, percent_escaped(&self.key));
        let mut facts = vec![
            ("protocol", format!("IIOP {version}")),
            ("address", address.to_string()),
            ("key", key.clone()),
            ("URL", format!("corbaloc::{version}@{address}/{key}")),
        ];
        for component in &self.components {
            match component {
                Component::OrbType(orb) => facts.push(("ORB", orb_name(*orb))),
                Component::CodeSets(sets) => {
                    facts.extend([
                        ("char", code_sets(&sets.chars)),
                        ("wchar", code_sets(&sets.wide)),
                    ]);
                }
                Component::Policies(policies) => facts.extend(policies.iter().map(policy)),
                Component::AlternateAddress(other) => facts.push(("alternate", other.to_string())),
                Component::Lanes(lanes) => {
                    facts.extend(lanes.iter().map(|lane| match lane.priority {
                        ..0 => ("end point", lane.address.to_string()),
                        priority => ("lane", format!("priority {priority} at {}", lane.address)),
                    }))
                }
                Component::SharedMemory(_) => {
                    facts.push(("shared memory", "for the same user and host".into()))
                }
                Component::Other(other) if other.tag == 20 => {
                    facts.push(("TLS", "offered, but we do not use it".into()));
                }
                Component::Other(other) => facts.push(("component", unknown(other))),
            }
        }
        facts
    }
}

fn unknown(tagged: &Tagged) -> String {
    format!("tag {:#x}, {} bytes", tagged.tag, tagged.data.len())
}

fn orb_name(orb: u32) -> String {
    let known = [
        (0x4154_5400, "omniORB"),
        (0x5441_4f00, "TAO"),
        (0x4a41_4300, "JacORB"),
        (crate::server::ORB_TYPE, "tactum"),
    ];
    known.iter().find(|it| it.0 == orb).map_or_else(|| format!("{orb:#x}"), |it| it.1.into())
}

fn code_sets(CodeSetChoices { native, conversions }: &CodeSetChoices) -> String {
    let name = |set: &u32| match *set {
        0 => "none".into(),
        ISO_8859_1 => "ISO-8859-1".into(),
        0x0001_000f => "ISO-8859-15".into(),
        0x0001_0100 => "UCS-2".into(),
        UTF_8 => "UTF-8".into(),
        UTF_16 => "UTF-16".into(),
        other => format!("{other:#010x}"),
    };
    let others: Vec<String> = conversions.iter().map(name).collect();
    if others.is_empty() {
        name(native)
    } else {
        format!("{}; converts {}", name(native), others.join(", "))
    }
}

fn policy(policy: &Policy) -> (&'static str, String) {
    match policy {
        Policy::PriorityModel { model: PriorityModel::ClientPropagated, server_priority } => {
            ("priority", format!("the client's, or else {server_priority}"))
        }
        Policy::PriorityModel { model: PriorityModel::ServerDeclared, server_priority } => {
            ("priority", format!("{server_priority}, declared by the server"))
        }
        Policy::Bands(bands) => (
            "bands",
            bands.iter().map(|(low, high)| format!("{low}-{high}")).collect::<Vec<_>>().join(", "),
        ),
        Policy::Other(other) => ("policy", unknown(other)),
    }
}
