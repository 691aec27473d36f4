//! MARTe2 configurations as loop files.

use std::process::Command;

use proptest::prelude::*;
use tactum_config::{Severity, Source};
use tactum_control::marte::{Conversion, convert};
use tactum_control::{Bench, Registry, Shape};
use tactum_testkit::{built_peer, is_root, workspace};

const COLUMNS: &str =
    "Counter Steps Voltage X2 Chosen Watts Mean Spread Least Most Distance Wave Sweep Shape";
/// From this column on, values depend on the timer and not on earlier cycles.
const TIMED: usize = 10;

fn example() -> String {
    std::fs::read_to_string(workspace().join("examples/marte/bench.cfg")).unwrap()
}

fn converted(text: &str) -> Conversion {
    convert(&Source::new("app.cfg", text)).unwrap_or_else(|error| panic!("{error}"))
}

/// The values of some signals in each cycle of a converted application that has one state.
fn rows(text: &str, columns: &str, cycles: u32) -> Vec<Vec<f64>> {
    let yaml = converted(text).yaml;
    let blocks = yaml.lines().skip_while(|line| *line != "blocks:").skip(1);
    let blocks: Vec<_> = blocks.take_while(|line| line.starts_with(' ')).collect();
    let own = [("loop.cycle", Shape::NUMBER)];
    let bench = Bench::new(&Registry::basic(), 0.05, &own, &blocks.join("\n"));
    let mut bench = bench.unwrap_or_else(|problem| panic!("{problem}\n{yaml}"));
    let row = |cycle: u32| {
        bench.set("loop.cycle", cycle.into());
        bench.step();
        columns.split(' ').flat_map(|name| bench.get_all(name).to_vec()).collect()
    };
    (0..cycles).map(row).collect()
}

/// MARTe2 writes six decimals.
#[track_caller]
fn assert_same(ours: &[f64], theirs: &[f64]) {
    let agree = ours.iter().zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < 2e-6);
    assert!(agree && ours.len() == theirs.len(), "tactum {ours:?}\nMARTe2 {theirs:?}");
}

fn numbers(line: &str) -> Vec<f64> {
    line.split(',').map(|number| number.parse().unwrap()).collect()
}

#[test]
fn the_example_gives_what_marte2_wrote_for_it() {
    let ours = rows(&example(), COLUMNS, 20);
    for written in [
        "2,10,1.525,0.4125,0.008594,17.110391,0.008594,0.022737,0,0.06875,-2,0,0.317967,1.333333",
        "18,10,1.462422,0.628815,1.199452,16.118209,1.234679,0.062076,1.112594,1.30076,6,\
         -0.935839,-0.434288,1.333333",
    ] {
        let theirs = numbers(written);
        assert_same(&ours[theirs[0] as usize - 1], &theirs);
    }
    assert_eq!(converted(&example()).remarks.count(Severity::Warning), 0);
}

#[test]
fn the_example_runs_alike_in_the_marte2_peer() {
    let Some(peer) = built_peer("TACTUM_MARTE2") else { return };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.cfg"), example()).unwrap();
    // With the privilege, MARTe2 would wait for its timer at real-time priority.
    let powerless = if is_root() { "setpriv --bounding-set -sys_nice" } else { "" };
    let mut marte = Command::new("timeout");
    marte.args(format!("-k 5 -s INT 4 prlimit --rtprio=0 {powerless}").split_whitespace());
    marte.arg(peer.join("MARTeApp.ex")).args("-l RealTimeLoader -f app.cfg -s Run".split(' '));
    let ran = marte.env("LD_LIBRARY_PATH", peer.join("lib")).current_dir(&folder).output().unwrap();
    let written = std::fs::read_to_string(folder.path().join("bench.csv")).unwrap();
    let theirs: Vec<_> = written.lines().skip(1).take(40).map(numbers).collect();
    assert_eq!(theirs.len(), 40, "{}", String::from_utf8_lossy(&ran.stdout));

    let ours = rows(&example(), COLUMNS, 200);
    for (cycle, theirs) in theirs.iter().enumerate() {
        assert_same(&ours[cycle][1..TIMED], &theirs[1..TIMED]);
        // Its timer skips a period in a stall, and its waveforms give 0 in the first cycle.
        if cycle > 0 {
            assert_same(&ours[theirs[0] as usize - 1][TIMED..], &theirs[TIMED..]);
        }
    }
}

#[test]
fn arrays_are_repacked_and_counted() {
    let gams = "+Split = { Class = IOGAM InputSignals = { Weights = {} Distance = {} } OutputSignals = {
                    First = { Type = float64 } Rest = { Type = float64 NumberOfElements = (uint32|\"1 + 2\") } } }
                +Count = { Class = HistogramGAM InputSignals = { Distance = { MinLim = -2 MaxLim = 0 } }
                    OutputSignals = { Bins = { Type = uint32 NumberOfElements = 4 } } }
                +Log = {";
    let text = example().replace("+Log = {", gams).replace("Summary Log", "Split Count");
    assert_eq!(rows(&text, "First Rest Bins", 7)[6], [2.0, 4.0, 8.0, 0.5, 1.0, 2.0, 2.0, 2.0]);
}

#[test]
fn what_has_no_counterpart_is_listed_with_its_line() {
    for (from, to, said) in [
        (
            "Class = MuxGAM",
            "Class = CRCGAM",
            "CRCGAM has no counterpart, so the outputs of `Switch`",
        ),
        ("WindowSize = 8", "Windowsize = 8", "`Windowsize` of `Summary` has no counterpart"),
        (
            "$Bench",
            "+Web = { Class = HttpService } $Bench",
            "`Web` (HttpService) has no counterpart",
        ),
        (
            "FileDataSource::FileWriter",
            "UDPSender",
            "`Steps` of `File` (UDPSender) has no counterpart",
        ),
        (
            "Weight = { Type = float64 } }",
            "Weight = { Type = uint64 } }",
            "the same types on both sides",
        ),
        ("Summary Log", "Summary", "`Log` runs in no state"),
    ] {
        let text = example().replace(from, to);
        let Conversion { yaml, remarks } = converted(&text);
        let remark = remarks.iter().find(|remark| remark.cause.contains(said)).expect(said);
        assert!(
            yaml.contains(&format!("# TO DO, line {}: ", remark.place.line().unwrap())),
            "{yaml}"
        );
        assert_eq!(rows(&text, "Counter", 1), [[1.0]]);
    }
}

#[test]
fn a_broken_file_is_refused_where_it_breaks() {
    let changed = |from: &str, to: &str| example().replacen(from, to, 1);
    for (text, said) in [
        (
            changed("        }\n        +Settings", "        +Settings"),
            "app.cfg:6:9: error: a `}` is missing",
        ),
        (changed("Class = IOGAM", "Class IOGAM"), "app.cfg:6:9: error: this is neither"),
        (changed("= Timer", "= Timre"), "did you mean `Timer`?"),
        (changed("Clock Settings", "Clok Settings"), "did you mean `Clock`?"),
        (changed("$Bench", "#include \"a.cfg\"\n$Bench"), "run `cpp -P FILE`"),
        (changed("Frequency = 20", "Frequency = 0"), "`Frequency` must be from"),
        ("A = { ".repeat(10_000), "nested more than 64 deep"),
        (String::new(), "holds no RealTimeApplication"),
    ] {
        let error = convert(&Source::new("app.cfg", &text)).err().expect(said).to_string();
        assert!(error.contains(said), "{error}");
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(150))]
    #[test]
    fn a_damaged_file_gives_an_error_or_yaml(
        at: prop::sample::Index,
        word in r#"[{}="()é#:]|-1|0|1e300|\{ \}|\{\{1\}\}|/\*|Log|"#,
    ) {
        let text = example();
        let mut words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
        *at.get_mut(&mut words) = &word;
        if let Ok(conversion) = convert(&Source::new("app.cfg", &words.join(" "))) {
            prop_assert!(Source::new("loop.yaml", &conversion.yaml).yaml().is_ok());
        }
    }
}
