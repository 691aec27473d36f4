//! The same requests to `softIoc` and to us, and the same bytes back.

use tactum_core::signal::ScalarType::*;
use tactum_epics::ca::{Alarm, Kind, Metadata, Severity};
use tactum_testkit::epics::{Peer, Site, need_base};

use super::plant::{DOUBLE, Plant};
use super::raw::{DBR_DOUBLE, Raw, STRING};

const ARRAYS: [(&str, Kind); 11] = [
    ("CHAR", Kind::Number(I8)),
    ("UCHAR", Kind::Number(U8)),
    ("SHORT", Kind::Number(I16)),
    ("USHORT", Kind::Number(U16)),
    ("LONG", Kind::Number(I32)),
    ("ULONG", Kind::Number(U32)),
    ("INT64", Kind::Number(I64)),
    ("UINT64", Kind::Number(U64)),
    ("FLOAT", Kind::Number(F32)),
    ("DOUBLE", DOUBLE),
    ("STRING", Kind::Text { size: 40 }),
];
const PRECISIONS: [i16; 7] = [0, 2, 8, 9, 15, 20, -1];
const NUMBERS: [f64; 22] = [
    0.0,
    -0.0,
    1.0,
    2.5,
    -2.5,
    0.999_999_9,
    -0.0004,
    127.9,
    200.0,
    40_000.7,
    -70_000.0,
    1e7,
    12_345_678.9,
    3e9,
    -3e9,
    1e15,
    1e19,
    -1e39,
    1e-50,
    1e300,
    f64::INFINITY,
    f64::NAN,
];
const TEXTS: [&str; 30] = [
    "0",
    "7",
    " -7 ",
    "+7",
    "3.9",
    "-3.9",
    ".5",
    "1e3",
    "1e",
    "1,5",
    "12 V",
    "0x1F",
    "010",
    "200",
    "256",
    "-129",
    "65536",
    "4294967295",
    "4294967296",
    "-4294967297",
    "9223372036854775808",
    "1e39",
    "1e400",
    "1e-400",
    "nan",
    "-inf",
    "abc",
    "-",
    "On",
    "1 ",
];

struct Pair {
    theirs: Raw,
    ours: Raw,
    differences: Vec<String>,
    _running: (Peer, tactum_epics::ca::Server, [Site; 2]),
}

impl Pair {
    fn start(database: &str, plant: &Plant) -> Self {
        let sites = [Site::new(), Site::new()];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, database).unwrap();
        let (ioc, server) =
            (sites[0].soft_ioc(&["-d".as_ref(), file.path()]), plant.serve(&sites[1]));
        let [theirs, ours] = sites.each_ref().map(|site| Raw::connect(site.port));
        Self { theirs, ours, differences: Vec::new(), _running: (ioc, server, sites) }
    }

    fn open(&mut self, name: &str) -> Option<[u32; 2]> {
        let opened = [self.theirs.try_open(name), self.ours.try_open(name)];
        let [theirs, ours] =
            opened.map(|one| one.map(|(rights, about)| (rights, about.data_type, about.count)));
        assert_eq!(theirs, ours, "{name}");
        Some([opened[0]?.1.p2, opened[1]?.1.p2])
    }

    fn write(
        &mut self,
        sids: [u32; 2],
        data_type: u16,
        count: u32,
        payload: &[u8],
        case: &str,
    ) -> bool {
        let theirs = self.theirs.write(sids[0], data_type, count, payload);
        let ours = self.ours.write(sids[1], data_type, count, payload);
        if theirs != ours {
            self.differences.push(format!("{case}: status {theirs}, ours {ours}"));
        }
        theirs == 1 && ours == 1
    }

    fn read(
        &mut self,
        sids: [u32; 2],
        data_types: impl IntoIterator<Item = u16>,
        count: u32,
        case: &str,
    ) {
        for data_type in data_types {
            let theirs = self.theirs.read(sids[0], data_type, count).cleaned();
            let ours = self.ours.read(sids[1], data_type, count).cleaned();
            if theirs != ours {
                self.differences
                    .push(format!("{case}, read as {data_type}:\n {theirs:02x?}\n {ours:02x?}"));
            }
        }
    }

    fn finish(self) {
        let shown = &self.differences[..self.differences.len().min(40)];
        assert!(shown.is_empty(), "{} differences:\n{}", self.differences.len(), shown.join("\n"));
    }
}

#[test]
fn every_type_converts_to_every_other_as_in_soft_ioc() {
    // What C leaves undefined, base does differently on other processors.
    if !need_base() || !cfg!(target_arch = "x86_64") {
        return;
    }
    let mut database = r#"
        record(longout, "long") {}
        record(stringout, "text") {}
        record(bo, "flag") { field(ZNAM, "Off") field(ONAM, "On") }"#
        .to_owned();
    let mut records = vec![("long", Kind::Number(I32), 1), ("text", Kind::Text { size: 40 }, 1)];
    for (name, kind) in ARRAYS {
        database += &format!(
            "\nrecord(waveform, {name}) {{ field(FTVL, {name}) field(NELM, 2) field(PREC, 3) }}"
        );
        records.push((name, kind, 2));
    }
    let precise = PRECISIONS.map(|digits| format!("prec{digits}"));
    for (name, digits) in precise.iter().zip(PRECISIONS) {
        database += &format!("\nrecord(ao, {name}) {{ field(PREC, {digits}) }}");
        records.push((name, DOUBLE, 1));
    }
    let plant = Plant::new(16, &[&records[..], &[("flag", Kind::Enum, 1)]].concat());
    let digits = ARRAYS
        .iter()
        .map(|(name, _)| (*name, 3))
        .chain(precise.iter().map(String::as_str).zip(PRECISIONS));
    digits.for_each(|(name, digits)| {
        plant.record(name).metadata.lock().unwrap().precision = Some(digits)
    });
    plant.record("flag").metadata.lock().unwrap().states = vec!["Off".into(), "On".into()];

    let mut writes = Vec::new();
    for number in NUMBERS {
        writes.push((DBR_DOUBLE, number.to_be_bytes().to_vec(), format!("{number:e}")));
        writes.push((2, (number as f32).to_be_bytes().to_vec(), format!("{number:e}f")));
    }
    for whole in [5, 200, -200, 100_000_001_i32] {
        let bytes = whole.to_be_bytes();
        writes.extend(
            [(5, 0), (1, 2), (3, 2), (4, 3)]
                .map(|(to, skip)| (to, bytes[skip..].to_vec(), format!("{whole} as {to}"))),
        );
    }
    let texts =
        TEXTS.map(|text| (STRING, format!("{text:\0<40}").into_bytes(), format!("{text:?}")));
    let mut pair = Pair::start(&database, &plant);
    for (name, _, capacity) in records {
        let sids = pair.open(name).unwrap();
        for (data_type, element, written) in writes.iter().chain(&texts) {
            // Base reports success for these and stores nothing. We refuse them.
            if name == "ULONG" && [r#""nan""#, r#""-inf""#].contains(&&**written) {
                continue;
            }
            let case = format!("{written} to {name}");
            if pair.write(sids, *data_type, capacity as u32, &element.repeat(capacity), &case) {
                pair.read(sids, 0..7, 0, &case);
            }
        }
    }
    let sids = pair.open("flag").unwrap();
    for (_, text, written) in &texts {
        pair.write(sids, STRING, 1, text, written);
        pair.read(sids, 0..7, 1, written);
    }
    pair.finish();
}

#[test]
fn every_family_lies_as_in_soft_ioc() {
    if !need_base() {
        return;
    }
    let database = r#"
        record(ao, "heat") {
            field(EGU, "degrees Celsius") field(PREC, 2) field(HOPR, 300.7) field(LOPR, -20)
            field(DRVH, 100000) field(DRVL, -10) field(HIHI, 90) field(HHSV, MAJOR) field(LOW, 5) field(LSV, MINOR)
        }
        record(mbbo, "mode") { field(ZRST, "Off") field(ONST, "A name of 25 characters..") }"#;
    let plant = Plant::new(16, &[("heat", DOUBLE, 1), ("mode", Kind::Enum, 1)]);
    *plant.record("heat").metadata.lock().unwrap() = Metadata {
        units: "degrees Celsius".into(),
        precision: Some(2),
        display: (-20.0, 300.7),
        control: (-10.0, 100_000.0),
        warning: (5.0, f64::NAN),
        alarm: (f64::NAN, 90.0),
        record_type: "ao",
        unacknowledged: Severity::Major,
        ..Metadata::default()
    };
    plant.record("heat").held.lock().unwrap().alarm =
        Alarm { status: 3, severity: Severity::Major };
    let states = vec!["Off".into(), "A name of 25 characters..".into()];
    *plant.record("mode").metadata.lock().unwrap() =
        Metadata { states, record_type: "mbbo", ..Metadata::default() };
    let mut pair = Pair::start(database, &plant);
    for (name, number) in [("heat", 95.126), ("mode", 1.0_f64)] {
        let sids = pair.open(name).unwrap();
        assert!(pair.write(sids, DBR_DOUBLE, 1, &number.to_be_bytes(), name));
        pair.read(sids, 0..=38, 1, name);
    }
    pair.finish();
}

#[test]
fn counts_ranges_and_long_strings_work_as_in_soft_ioc() {
    if !need_base() {
        return;
    }
    let database = r#"
        record(waveform, "wave") { field(FTVL, DOUBLE) field(NELM, 70000) }
        record(lso, "story") { field(SIZV, 100) }"#;
    let plant = Plant::new(16, &[("wave", DOUBLE, 70_000), ("story", Kind::Text { size: 100 }, 1)]);
    let mut pair = Pair::start(database, &plant);
    let wave = pair.open("wave.VAL").unwrap();
    for length in [0, 7, 70_000] {
        let ramp: Vec<u8> = (0..length).flat_map(|index| f64::from(index).to_be_bytes()).collect();
        assert!(pair.write(wave, DBR_DOUBLE, length, &ramp, "a ramp"));
        for count in [0, 3, 9, 70_000] {
            pair.read(wave, [DBR_DOUBLE, 4], count, &format!("{count} of {length}"));
        }
        for range in
            ["[2:5]", "[3]", "[-3:]", "[1:2:8]", "[9:2]", r#"{"arr":{"s":-2}}"#, "{arr:{i:3,e:9}}"]
        {
            let sids = pair.open(&format!("wave.{range}")).unwrap();
            pair.read(sids, [DBR_DOUBLE], 0, &format!("{range} of {length}"));
        }
    }
    for name in ["wave.$", "wave.NOPE", "wave.[1", "wave.{nope:{}}", "wav"] {
        assert_eq!(pair.open(name), None);
    }
    let (long, short) = (pair.open("story.VAL$").unwrap(), pair.open("story").unwrap());
    for length in [0, 5, 60, 99] {
        let text = "x".repeat(length) + "\0";
        assert!(pair.write(long, 4, text.len() as u32, text.as_bytes(), &text));
        [0, 100].into_iter().for_each(|count| pair.read(long, [4], count, &text));
        pair.read(short, [STRING], 1, &text);
    }
    pair.finish();
}
