//! Drivers and device settings that stall the bus or hold back frames.

use std::io;

use tactum_core::text::shell_line;
use tactum_sys::ethtool::{self, Coalescing, Eee};

use super::probe::{Check, Judgement, Probe, good, some_of, warn};

pub(super) const CHECKS: &[Check] = &[
    Check {
        id: "gpu-driver",
        title: "Graphics drivers",
        why: "Graphics share memory bandwidth and caches with the CPUs, and some drivers flush \
              every cache or wait for the hardware with interrupts off.",
        judge: graphics,
    },
    Check {
        id: "wifi-driver",
        title: "Wi-Fi drivers",
        why: "Scanning and power saving make many of these drivers stall the bus or the CPU.",
        judge: wifi,
    },
    Check {
        id: "nic-coalescing",
        title: "Interrupt coalescing",
        why: "A network card that waits for more frames before it interrupts delays the first one.",
        judge: |probe| cards(probe, "-c", |card| ethtool::coalescing(card).map(coalescing)),
    },
    Check {
        id: "nic-eee",
        title: "Energy-efficient Ethernet",
        why: "A link that sleeps between frames takes tens of microseconds to wake.",
        judge: |probe| cards(probe, "--show-eee", |card| ethtool::eee(card).map(eee)),
    },
    Check {
        id: "pcie-aspm",
        title: "PCIe power saving",
        why: "The first access over a sleeping PCIe link stalls the CPU until the link is up.",
        judge: aspm,
    },
];

/// Each loaded module, with the modules that use it.
fn modules(probe: &mut Probe) -> Option<Vec<(String, String)>> {
    const PATH: &str = "/proc/modules";
    let module = |line: String| match line.split(' ').collect::<Vec<_>>()[..] {
        [name, size, _, users, ..] if size.parse::<u64>().is_ok() && line.len() < 2048 => {
            Some((name.to_owned(), users.to_owned()))
        }
        _ => None,
    };
    let lines = probe.attempt(PATH, probe.machine.lines(PATH))?;
    let Some(modules) = lines.take(2048).map(module).collect::<Option<Vec<_>>>() else {
        return probe.fail(PATH, "not understood");
    };
    probe.note(PATH, format!("{} modules", modules.len()));
    Some(modules)
}

fn drivers(probe: &mut Probe, pick: fn(&[(String, String)]) -> Vec<&str>) -> Judgement {
    probe.fix = "if the machine can do without it, switch the device off in the firmware".into();
    let modules = modules(probe)?;
    let names = pick(&modules);
    if names.is_empty() {
        return good("no such module is loaded");
    }
    let parameter = format!("modprobe.blacklist={}", names.join(","));
    probe.fix += &format!(" or boot with `{}`", shell_line(&[parameter]));
    warn(format!("{} loaded", some_of(names)))
}

fn graphics(probe: &mut Probe) -> Judgement {
    const DRIVERS: [&str; 8] =
        ["i915", "xe", "amdgpu", "radeon", "nouveau", "nvidia", "vc4", "v3d"];
    drivers(probe, |modules| {
        let loaded = |driver: &&str| modules.iter().any(|(name, _)| name == driver);
        DRIVERS.into_iter().filter(loaded).collect()
    })
}

/// Every Wi-Fi driver uses cfg80211, which is harmless alone.
fn wifi(probe: &mut Probe) -> Judgement {
    drivers(probe, |modules| {
        let core = modules.iter().filter(|(name, _)| name == "cfg80211");
        let users = core.flat_map(|(_, users)| users.split(','));
        users.filter(|user| !["", "-", "mac80211"].contains(user)).take(8).collect()
    })
}

/// A card's setting, and if that delays frames, the option and arguments of `ethtool` that end it.
type Setting = (String, Option<(&'static str, String)>);

fn coalescing(card: Coalescing) -> Setting {
    let Coalescing { rx_micros, tx_micros, adaptive_rx, adaptive_tx } = card;
    // A driver refuses the whole request if it names a setting that the card lacks.
    let changes = [
        (adaptive_rx, "adaptive-rx off"),
        (adaptive_tx, "adaptive-tx off"),
        (rx_micros > 0, "rx-usecs 0"),
        (tx_micros > 0, "tx-usecs 0"),
    ];
    let changes: Vec<_> = changes.iter().filter(|(due, _)| *due).map(|(_, words)| *words).collect();
    let adaptive = if adaptive_rx || adaptive_tx { " adaptive" } else { "" };
    let state = format!("rx-usecs {rx_micros} tx-usecs {tx_micros}{adaptive}");
    (state, (!changes.is_empty()).then(|| ("-C", changes.join(" "))))
}

fn eee(link: Eee) -> Setting {
    let state = match link {
        Eee { active: true, .. } => "active",
        Eee { enabled: true, .. } => "enabled",
        _ => "off",
    };
    (state.into(), (link.enabled || link.active).then(|| ("--set-eee", "eee off".into())))
}

fn cards(probe: &mut Probe, query: &str, ask: fn(&str) -> io::Result<Setting>) -> Judgement {
    const FOLDER: &str = "/sys/class/net";
    probe.fix = format!("check `ethtool {query}` on the card that carries real-time traffic");
    let machine = probe.machine;
    if !machine.is_live() {
        return probe.fail(&format!("ethtool {query}"), "only a live machine can be asked");
    }
    let mut cards = probe.attempt(FOLDER, machine.list(FOLDER))?;
    let has = |card: &str, file: &str| machine.exists(&format!("{FOLDER}/{card}/{file}"));
    let ethernet = |card: &str| machine.parse(&format!("{FOLDER}/{card}/type")) == Some(1);
    cards.retain(|card| has(card, "device") && ethernet(card) && !has(card, "phy80211"));
    if cards.is_empty() {
        return probe.fail(FOLDER, "no Ethernet card in this network namespace");
    }
    let (mut clear, mut delaying, mut commands) = (Vec::new(), Vec::new(), Vec::new());
    for card in &cards {
        let source = format!("ethtool {query} {card}");
        let Some((state, change)) = probe.attempt(&source, ask(card)) else { continue };
        probe.note(source, &state);
        let Some((option, arguments)) = change else {
            clear.push(card);
            continue;
        };
        delaying.push(format!("{card} ({state})"));
        commands.push(format!("`{} {arguments}`", shell_line(&["ethtool", option, card])));
    }
    if delaying.is_empty() {
        return (!clear.is_empty()).then(|| good(format!("off on {}", some_of(clear))))?;
    }
    probe.fix = format!("for the card that carries real-time traffic, run {}", some_of(commands));
    warn(some_of(delaying))
}

fn aspm(probe: &mut Probe) -> Judgement {
    const PATH: &str = "/sys/module/pcie_aspm/parameters/policy";
    probe.fix = format!(
        "run `echo performance > {PATH}`; if that is refused, switch ASPM off in the firmware \
         settings and boot with `pcie_aspm=off`"
    );
    if probe.machine.exists("/proc/cmdline")
        && probe.boot_parameter("pcie_aspm").flatten().as_deref() == Some("off")
    {
        return good("off in the kernel; what the firmware set remains");
    }
    let judgement = probe.choice(PATH).and_then(|policy| match policy.as_str() {
        "performance" => good(policy),
        _ => warn(format!("the policy is {policy}")),
    });
    probe.unless_absent("PCIEASPM", judgement)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_names_only_the_settings_that_delay_frames() {
        let card = Coalescing { rx_micros: 3, adaptive_rx: true, ..Coalescing::default() };
        assert_eq!(coalescing(card).1, Some(("-C", "adaptive-rx off rx-usecs 0".into())));
        assert_eq!(coalescing(Coalescing::default()).1, None);
        assert!(eee(Eee { enabled: true, active: false }).1.is_some());
        assert_eq!(eee(Eee::default()).1, None);
    }
}
