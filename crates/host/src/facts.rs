//! What a machine is: the facts that a result records beside its figures.

use tactum_core::CpuSet;
use tactum_core::text::printable;
use tactum_results::Host;

use crate::machine::{CLOCK_SOURCE, Machine, assignment, cpu_path, field};

/// The host name, or `unknown`.
pub fn name(machine: &Machine) -> String {
    let set = value(machine, "/proc/sys/kernel/hostname").filter(|name| name != "(none)");
    set.or_else(|| value(machine, "/etc/hostname")).unwrap_or("unknown".into())
}

/// Everything but the audit. What cannot be read is `None`.
pub fn gather(machine: &Machine) -> Host {
    let cpuinfo = cpuinfo(machine);
    let kernel_build = value(machine, "/proc/sys/kernel/version");
    let realtime_flag = machine.parse::<u8>("/sys/kernel/realtime") == Some(1);
    let cpu_field = |key| field(&cpuinfo, key).and_then(clean);
    Host {
        kernel: value(machine, "/proc/sys/kernel/osrelease"),
        preempt_rt: realtime_flag.then_some(true).or(kernel_build.as_deref().map(is_preempt_rt)),
        kernel_build,
        kernel_command_line: value(machine, "/proc/cmdline"),
        os: os(machine),
        architecture: value(machine, "/proc/sys/kernel/arch")
            .or_else(|| machine.is_live().then(|| std::env::consts::ARCH.into())),
        machine: dmi(machine, &["sys_vendor", "product_name"])
            .or_else(|| dmi(machine, &["board_vendor", "board_name"]))
            .or_else(|| device_tree(machine, "model"))
            .or_else(|| cpu_field("Model")),
        hypervisor: hypervisor(machine, &cpuinfo),
        firmware: dmi(machine, &["bios_vendor", "bios_version", "bios_date"])
            .or_else(|| Some(format!("U-Boot {}", device_tree(machine, "chosen/u-boot,version")?)))
            .or_else(|| device_tree(machine, "chosen/bootloader/version")),
        cpu_model: arm_cores(machine)
            .or_else(|| ["model name", "cpu", "uarch"].into_iter().find_map(cpu_field)),
        microcode: cpu_field("microcode")
            .or_else(|| value(machine, &cpu_path(0, "microcode/version"))),
        cpus: machine.online_cpus().map(|cpus| cpus.len() as u32),
        isolated_cpus: machine
            .parse::<CpuSet>("/sys/devices/system/cpu/isolated")
            .map(|_| crate::tune::isolated_cpus(machine).to_string()),
        memory_bytes: memory_bytes(machine, "MemTotal"),
        clock_source: value(machine, CLOCK_SOURCE),
        audit: Vec::new(),
    }
}

/// The first processor's part of `/proc/cpuinfo`.
pub(crate) fn cpuinfo(machine: &Machine) -> String {
    let lines = machine.lines("/proc/cpuinfo").into_iter().flatten();
    lines.take_while(|line| !line.is_empty()).take(64).collect::<Vec<_>>().join("\n")
}

pub(crate) fn is_intel(cpuinfo: &str) -> bool {
    field(cpuinfo, "vendor_id") == Some("GenuineIntel")
}

/// Kernels before 5.4 spell it with a space.
pub(crate) fn is_preempt_rt(kernel_build: &str) -> bool {
    kernel_build.contains("PREEMPT_RT") || kernel_build.contains("PREEMPT RT")
}

/// The hypervisor's name, or `none` on a machine known to have none.
pub(crate) fn hypervisor(machine: &Machine, cpuinfo: &str) -> Option<String> {
    const SIGNS: [(&str, &str); 10] = [
        ("kvm", "KVM"),
        ("hyperv", "Hyper-V"),
        ("virtual machine", "Hyper-V"),
        ("xen", "Xen"),
        ("vmware", "VMware"),
        ("virtualbox", "VirtualBox"),
        ("parallels", "Parallels"),
        ("qemu", "QEMU"),
        ("dummy-virt", "QEMU"),
        ("apple virtualization", "Apple Virtualization"),
    ];
    let flagged = field(cpuinfo, "flags").map(|flags| flags.split(' ').any(|f| f == "hypervisor"));
    let declared = value(machine, "/sys/hypervisor/type");
    if flagged == Some(false) && declared.is_none() {
        return Some("none".into());
    }
    let board = device_tree(machine, "model");
    let clues = [
        declared,
        dmi(machine, &["sys_vendor", "product_name"]),
        value(machine, &CLOCK_SOURCE.replace("current", "available")),
        device_tree(machine, "hypervisor/compatible"),
        board.clone(),
    ];
    let clues = clues.into_iter().flatten().collect::<Vec<_>>().join(" ").to_lowercase();
    match SIGNS.iter().find(|(sign, _)| clues.contains(sign)) {
        Some((_, name)) => Some((*name).into()),
        None if flagged == Some(true) => Some("unidentified".into()),
        // Arm has no such flag, but a device tree that names a board describes real hardware.
        None => board.map(|_| "none".into()),
    }
}

fn clean(text: &str) -> Option<String> {
    let line = text.lines().next()?.trim();
    (!line.is_empty()).then(|| printable(line).chars().take(4096).collect())
}

fn value(machine: &Machine, path: &str) -> Option<String> {
    clean(&machine.read(path).ok()?)
}

fn device_tree(machine: &Machine, node: &str) -> Option<String> {
    let folders = ["/sys/firmware/devicetree/base", "/proc/device-tree"];
    folders.iter().find_map(|folder| value(machine, &format!("{folder}/{node}")))
}

/// Joins firmware strings, leaving out the placeholders that many boards ship with.
fn dmi(machine: &Machine, files: &[&str]) -> Option<String> {
    const PLACEHOLDERS: [&str; 4] =
        ["to be filled by o.e.m.", "default string", "system manufacturer", "system product name"];
    let parts = files.iter().filter_map(|f| value(machine, &format!("/sys/class/dmi/id/{f}")));
    let parts = parts.filter(|part| !PLACEHOLDERS.contains(&part.to_lowercase().as_str()));
    clean(&parts.collect::<Vec<_>>().join(" "))
}

fn os(machine: &Machine) -> Option<String> {
    let release = machine.read("/etc/os-release").or_else(|_| machine.read("/usr/lib/os-release"));
    let release = release.ok()?;
    clean(assignment(&release, "PRETTY_NAME").or(assignment(&release, "NAME"))?)
}

/// One figure of `/proc/meminfo`.
pub(crate) fn memory_bytes(machine: &Machine, key: &str) -> Option<u64> {
    let meminfo = machine.read("/proc/meminfo").ok()?;
    field(&meminfo, key)?.strip_suffix(" kB")?.parse::<u64>().ok()?.checked_mul(1024)
}

/// Arm processors give numbers in place of a name, and may mix kinds of core.
fn arm_cores(machine: &Machine) -> Option<String> {
    let mut maker = String::new();
    let mut cores = Vec::new();
    for line in machine.lines("/proc/cpuinfo").ok()?.take_while(|l| !l.starts_with("vendor_id")) {
        if let Some(number) = field(&line, "CPU implementer") {
            maker = number.into();
        } else if let Some(core) = field(&line, "CPU part").map(|part| arm_core(&maker, part))
            && !cores.contains(&core)
            && cores.len() < 8
        {
            cores.push(core);
        }
    }
    clean(&cores.join(" + "))
}

fn arm_core(maker: &str, part: &str) -> String {
    let name = match (maker, part) {
        ("0x41", "0xc07") => "Cortex-A7",
        ("0x41", "0xc08") => "Cortex-A8",
        ("0x41", "0xc09") => "Cortex-A9",
        ("0x41", "0xc0f") => "Cortex-A15",
        ("0x41", "0xd03") => "Cortex-A53",
        ("0x41", "0xd04") => "Cortex-A35",
        ("0x41", "0xd05") => "Cortex-A55",
        ("0x41", "0xd07") => "Cortex-A57",
        ("0x41", "0xd08") => "Cortex-A72",
        ("0x41", "0xd09") => "Cortex-A73",
        ("0x41", "0xd0b") => "Cortex-A76",
        ("0x41", "0xd0c") => "Neoverse N1",
        ("0x41", "0xd41") => "Cortex-A78",
        ("0x41", "0xd42") => "Cortex-A78AE",
        _ => return format!("Arm implementer {maker} part {part}"),
    };
    format!("Arm {name}")
}
