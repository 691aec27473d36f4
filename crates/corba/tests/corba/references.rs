//! References as text.

use tactum_corba::cdr::Version;
use tactum_corba::ior::{Component, IiopProfile, Ior, Policy, PriorityModel, Reference};

fn object(text: &str) -> Ior {
    match text.parse().unwrap() {
        Reference::Object(ior) => ior,
        named => panic!("{named:?}"),
    }
}

fn profiles(ior: &Ior) -> Vec<IiopProfile> {
    ior.iiop_profiles().map(Result::unwrap).collect()
}

#[test]
fn the_peers_references_read_and_write_back() {
    let Some(samples) = tactum_testkit::samples("corba") else { return };
    let read = |path| object(&std::fs::read_to_string(path).unwrap());
    for entry in std::fs::read_dir(samples.join("ior")).unwrap() {
        let ior = read(entry.unwrap().path());
        assert_eq!(object(&ior.to_string()), ior);
        let profile = profiles(&ior).remove(0);
        assert_eq!(profile.address.host, "127.0.0.1");
        assert_eq!(IiopProfile::parse(&profile.to_tagged().unwrap().data), Ok(profile));
    }
    let components = profiles(&read(samples.join("ior/tao-rt-bands.ior"))).remove(0).components;
    let policies = components.iter().find_map(|component| match component {
        Component::Policies(policies) => Some(policies),
        _ => None,
    });
    let policies = policies.unwrap();
    assert!(policies.contains(&Policy::Bands(vec![(0, 14_999), (15_000, 32_767)])));
    assert!(policies.iter().any(|policy| {
        matches!(policy, Policy::PriorityModel { model: PriorityModel::ClientPropagated, .. })
    }));
    assert!(components.iter().any(|component| matches!(component, Component::Lanes(lanes)
        if lanes.iter().map(|lane| (lane.address.port, lane.priority))
            .eq([(2827, 10_000), (2828, 20_000)]))));
}

#[test]
fn a_url_has_the_standards_defaults() {
    let found = profiles(&object("corbaloc::plc,IIOP:1.2@[::1]:99/a%2fb%00"));
    let brief: Vec<_> = found.iter().map(|it| (it.version, it.address.to_string())).collect();
    assert_eq!(brief, [(Version::V1_0, "plc:2809".into()), (Version::V1_2, "[::1]:99".into())]);
    assert_eq!(found[0].key, b"a/b\0");
    let Ok(Reference::Named { context, name }) = "corbaname::plc#a.b/c%20d".parse() else {
        panic!("not a name");
    };
    assert_eq!((&profiles(&context)[0].key[..], &name[..]), (&b"NameService"[..], "a.b/c d"));
}

#[test]
fn a_bad_reference_is_refused_with_the_cause() {
    for (text, cause) in [
        ("plc:2809", "not an object reference"),
        ("IOR:01x0", "character 7"),
        ("IOR:010", "odd number"),
        ("IOR:01000000ff000000", "damaged at byte 8"),
        ("corbaloc::plc:2809", "names no object"),
        ("corbaloc:plc/Key", "does not start with"),
        ("corbaloc::plc:99999/Key", "no port"),
        ("corbaloc::2.0@plc/Key", "version"),
        ("corbaloc::plc/50%", "hex digits"),
    ] {
        let error = text.parse::<Reference>().unwrap_err();
        assert!(error.cause.contains(cause), "{text}: {error}");
    }
}
