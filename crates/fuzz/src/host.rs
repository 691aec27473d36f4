//! What the kernel and linuxptp say, and the record of changes to the host.

use std::io::Write;
use std::os::unix::fs::MetadataExt;

use tactum_core::{CpuSet, text};
use tactum_host::changes::{Change, Record, Setting};
use tactum_host::machine::Machine;
use tactum_host::ptp::management::{self, PortProperties, Response, TimeStatus};
use tactum_host::tune::{Group, Plan, Request};
use tactum_host::watch::Watch;
use tactum_host::{audit, facts, free_memory, trace};
use tactum_io::Devices;

use crate::Seeds;
use crate::input::{Folder, accepted, assert_printable, joined, split};
use crate::seeds::{in_repository, texts};

/// Makes the files of lines such as `/proc/cmdline: quiet`, in which `|` ends a file's line.
fn tree(description: &str) -> Folder {
    let folder = Folder::new();
    for (path, content) in description.lines().filter_map(|line| line.split_once(": ")) {
        if path.contains("..") {
            continue;
        }
        let base = if path.starts_with("cpu/") { "sys/devices/system" } else { "" };
        let path = folder.path().join(base).join(path.trim().trim_start_matches('/'));
        let _ = path.parent().map(std::fs::create_dir_all);
        let _ = std::fs::write(path, content.replace('|', "\n") + "\n");
    }
    folder
}

/// A machine's files, and then what its kernel logs during a run.
pub fn kernel_text(input: &[u8]) -> bool {
    let [files, log] = split(input);
    let folder = tree(&text::decode(files));
    let (machine, cpus) = (Machine::at(folder.path()), CpuSet::from_iter([3]));
    let target = audit::Target { cpus: cpus.clone(), priority: 80, budget: None };
    audit::run(&machine, &target).iter().for_each(|finding| assert_printable(&finding.found));
    let mut watch = Watch::start(&machine, &cpus);
    let kmsg = std::fs::File::options().append(true).open(folder.path().join("dev/kmsg"));
    let _ = kmsg.and_then(|mut file| file.write_all(log));
    watch.finish();
    watch.so_far(Some(3));
    let groups = Group::ALL.into();
    let request = Request { cpus, interface: None, irq_priority: 85, budget: None, groups };
    let _ = Plan::derive(&machine, &request).map(|plan| plan.pending().count());
    free_memory::of(&machine);
    facts::gather(&machine).kernel.is_some()
}

pub fn kernel_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let more = "\n/dev/kmsg: 6,1,1,-;booted\n/proc/meminfo: MemTotal: 8000000 kB|MemAvailable: 9 kB\n\
                /sys/fs/cgroup/memory.max: 8192\n/sys/fs/cgroup/memory.stat: inactive_file 1";
    let seed = |name| {
        let path = in_repository(&format!("crates/host/tests/audit/tree/{name}.txt"));
        let files = [std::fs::read(path).expect(name), more.into()].concat();
        joined(&[&files, b"3,2,5000,-;BUG: soft lockup \\x41\n SUBSYSTEM=pci\n"])
    };
    ["desktop", "tuned"].map(seed).into()
}

/// A process's `stat`, its `maps`, in which `INODE` stands for that of its program, and the program.
pub fn own_process(input: &[u8]) -> bool {
    let ([stat, maps, program], folder) = (split(input), Folder::new());
    let program = std::fs::File::open(folder.write("program", program)).expect("a temporary file");
    let inode = program.metadata().expect("a temporary file").ino();
    let maps = String::from_utf8_lossy(maps).replace("INODE", &inode.to_string());
    let regions = tactum_sys::fuzzing::count_code_regions(maps.as_bytes(), &program);
    tactum_sys::fuzzing::read_stat(stat) && regions > 0
}

pub fn process_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let stat = b"7 (a b) R 5 7 7 0 -1 4194304 90 0 0 0 11 12 13 14 20 0 1 0";
    let maps =
        b"10000-30000 r-xp 00000000 fe:00 INODE /a\n30000-40000 rw-p 00000000 00:00 0 [stack]";
    let page = tactum_sys::fuzzing::page_size() as u64;
    let entry = |words: [u64; 8]| words.map(u64::to_le_bytes).concat();
    // The header has two sections behind it, of which the first holds their names.
    let magic = u64::from_le_bytes(*b"\x7fELF\x02\x01\0\0");
    let header = entry([magic, 0, 0, 0, 0, 64, 0, 2 << 32]);
    let (names, code) = (entry([0, 0, 0, 192, 15, 0, 0, 0]), entry([1, 0, 0, 0, page, 0, 0, 0]));
    let mut program = [header, names, code, b"\0.text.field.a\0".into()].concat();
    program.resize(page as usize, 0);
    vec![joined(&[stat, maps, &program])]
}

/// The trace's formats, its pages, and lines of the timer latency tracer.
pub fn ftrace(input: &[u8]) -> bool {
    let [formats, pages, lines] = split(input);
    let latencies = trace::fuzzing::count_latencies(&text::decode(lines));
    trace::fuzzing::count_events(&text::decode(formats), pages) > 0 && latencies > 0
}

pub fn ftrace_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let formats = b"field: u64 timestamp; offset:0; size:8;\nfield: local_t commit; offset:8; size:8;
field: char data; offset:16; size:112;\n\nname: irq_handler_entry\nID: 7
field:int irq; offset:8; size:4;\nfield:__data_loc char[] name; offset:12; size:4;\n
name: sched_waking\nID: 8\nfield:char comm[16]; offset:2; size:16;\nfield:pid_t pid; offset:4; size:4;
field:int prio; offset:8; size:4;\n\nname: nmi_handler\nID: 9\nfield:s64 delta_ns; offset:8; size:8;";
    let page = [1000, 0, 32, 0, 30, 1, 5 | 1 << 5, 7, 0, 42, 4 << 16 | 16, 0x3068_7465];
    let lines = b"a-7 [003] d.h1. 3.5: #1 context irq timer_latency 900 ns\nCPU:3 [LOST 2 EVENTS]";
    vec![joined(&[formats, &page.map(u32::to_le_bytes).concat(), lines])]
}

pub fn netlink(input: &[u8]) -> bool {
    tactum_net::setup::fuzzing::read_answers(input).is_ok_and(|(_, vlan)| vlan.is_some())
}

pub fn netlink_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
    let attribute = |kind: u16, value: &[u8]| {
        let padding = &[0; 3][..value.len().wrapping_neg() % 4];
        [&(4 + value.len() as u16).to_ne_bytes(), &kind.to_ne_bytes(), value, padding].concat()
    };
    let message = |kind: u32, parts: &[Vec<u8>]| {
        [words(&[16 + parts.concat().len() as u32, kind, 0, 0]), parts.concat()].concat()
    };
    let data = [attribute(1, &1_u16.to_ne_bytes()), attribute(3, &attribute(1, &words(&[7, 6])))];
    let info = [attribute(1, b"vlan\0"), attribute(2, &data.concat())].concat();
    let link = [
        words(&[0, 2, 0, 0]),
        attribute(3, b"v\0"),
        attribute(5, &words(&[1])),
        attribute(18, &info),
    ];
    let qdisc = |kind: &[u8]| {
        let options = attribute(2, &attribute(1, &words(&[4999])));
        message(36, &[words(&[0, 1, 1 << 16, u32::MAX, 0]), attribute(1, kind), options])
    };
    let refusal = [words(&[-22_i32 as u32, 16, 0, 0, 0]), attribute(1, b"no\0")];
    let qdiscs = [&b"taprio\0"[..], b"fq_codel\0", b"mqprio\0"].map(qdisc);
    [qdiscs.into(), vec![message(16, &link), message(2, &refusal)]].concat()
}

/// An answer of ptp4l's.
pub fn ptp(input: &[u8]) -> bool {
    let Some(Response { data, from, .. }) = Response::parse(input) else { return false };
    let _ = (from.to_string(), TimeStatus::parse(data), management::default_data_set(data));
    let _ = (management::path_delay(data), management::peer_delay(data));
    let _ = (management::utc_offset(data), management::as_capable(data));
    PortProperties::parse(data).map(|port| port.state.to_string()).is_some()
}

pub fn ptp_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let (id, set) = (management::Id::PortProperties, &[1; 60]);
    let request =
        management::Request { transport: 0, domain: 0, sequence: 1, port: 1, hops: 0, id, set };
    let mut response = request.encode();
    // The action.
    response[46] = 2;
    vec![response]
}

/// A machine's converters, and then the scans in the buffer of the first.
pub fn iio(input: &[u8]) -> bool {
    let [files, scans] = split(input);
    let in_place = |line| format!("sys/bus/iio/devices/iio:device0/{line}\n");
    let folder = tree(&text::decode(files).lines().map(in_place).collect::<String>());
    folder.write("dev/iio:device0", scans);
    let devices = Devices::at(folder.path());
    devices.list();
    let names = ["iio:board:voltage0", "iio:board:voltage1"].map(|name| name.parse().expect(name));
    accepted(devices.analog_input(&names)).is_some_and(|mut it| it.next(&mut [0.0; 2]).is_ok())
}

pub fn iio_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let direct = "name: board\nin_voltage0_raw: 100\nin_voltage1_raw: -7\nin_voltage_scale: 0.5\n\
                  in_voltage1_offset: 3\nsampling_frequency: 1000\n";
    let channels = [
        ("voltage0", "le:u10/16>>2"),
        ("voltage1", "be:s24/32X1>>4"),
        ("timestamp", "le:s64/64>>0"),
    ];
    let elements = (0..).zip(channels).map(|(index, (name, layout))| {
        let at = format!("scan_elements/in_{name}");
        format!("{at}_en: 0\n{at}_index: {index}\n{at}_type: {layout}\n")
    });
    let buffer = "buffer/enable: 0\nbuffer/length: 2\ncurrent_timestamp_clock: monotonic\n";
    let buffered = [direct, buffer, &elements.collect::<String>()].concat();
    vec![direct.into(), joined(&[buffered.as_bytes(), &[1; 48]])]
}

/// The record is only read and shown. Reverting it would write to whatever files it names.
pub fn tuning_record(input: &[u8]) -> bool {
    let folder = Folder::new();
    if accepted(Record::open(&folder.write("changes.json", input))).is_none() {
        return false;
    }
    let tree: serde_json::Value = serde_json::from_slice(input).unwrap_or_default();
    let settings = tree["entries"].as_array().into_iter().flatten().map(|it| it["old"].clone());
    let settings = settings.flat_map(serde_json::from_value::<Setting>);
    let shown: Vec<_> = settings.map(|old| Change::Set(old).commands()).collect();
    !shown.is_empty()
}

pub fn record_seeds(_: &Seeds) -> Vec<Vec<u8>> {
    let settings = [
        r#"{"file": {"path": "/proc/sys/a", "value": "1"}}"#,
        r#"{"nic": {"interface": "eth7", "index": 2, "value": {"channels": {"rx": 0, "tx": 0, "combined": 4}}}}"#,
        r#"{"nic": {"interface": "eth7", "index": 2, "value": {"egress": {"kept": [{"kind": "taprio", "handle": 65536, "parent": 1, "options": [8, 0, 1, 0, 1, 2, 3, 4]}]}}}}"#,
    ];
    let record = |old| {
        let entry = format!(r#"{{"owner": "tune", "step": "a", "namespace": 1, "old": {old}}}"#);
        format!(r#"{{"format": 1, "boot_id": "b", "entries": [{entry}]}}"#)
    };
    texts(&settings.map(record).each_ref().map(String::as_str))
}
