use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use tactum_core::signal::Value;
use tactum_testkit::{eventually, need, need_root};

use super::*;

const PERIOD: Nanos = Nanos::from_millis(1);

fn settings(path: &Path, columns: Vec<Column>) -> Settings {
    Settings { waits: true, ..Settings::new(path, columns, PERIOD).unwrap() }
}

fn x() -> Vec<Column> {
    vec![Column::scalar("x", ScalarType::F64)]
}

/// `x` is the number of the cycle.
fn count(recorder: &mut Recorder, cycles: std::ops::Range<u64>, triggers: &[u64]) {
    for cycle in cycles {
        recorder.set_array(0, Some([cycle.into()]));
        recorder.commit(cycle, PERIOD * cycle as i64, triggers.contains(&cycle));
    }
}

fn numbers(table: &Table, name: &str) -> Vec<Option<f64>> {
    let rows = table.rows(&[Column::scalar(name, ScalarType::F64)]).unwrap();
    (0..rows.len()).map(|row| rows.bits(row, 0).map(|bits| f64::from_bits(bits[0]))).collect()
}

fn record_sample(path: &Path) {
    let columns = vec![
        Column { unit: "m/s".into(), ..Column::scalar("=a,b", ScalarType::F64) },
        Column { len: 2, ..Column::scalar("adc", ScalarType::I16) },
        Column::scalar("time", ScalarType::Bool),
    ];
    let (mut recorder, mut recording) = start(settings(path, columns)).unwrap();
    recorder.set_array(0, Some([0.1.into()]));
    recorder.set_array(2, Some([true.into()]));
    recorder.commit(0, Nanos::ZERO, false);
    recorder.set_array(0, None::<[Value; 1]>);
    recorder.set_array(1, Some([Value::I16(-3), Value::I16(4)]));
    recorder.commit(1, PERIOD, false);
    assert_eq!(recording.finish(), Tally { written: 2, ..Tally::default() });
}

#[test]
fn csv_has_a_header_of_names_and_a_row_a_cycle() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.csv");
    record_sample(&path);
    let expected = "cycle,_time,\"'=a,b\",adc[0],adc[1],time\n0,0.0,0.1,,,1\n1,0.001,,-3,4,1\n";
    assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    assert_eq!(numbers(&Table::open(&path).unwrap(), "=a,b"), [Some(0.1), None]);
}

#[test]
fn pyarrow_reads_what_we_write_and_we_what_it_writes() {
    let python = std::env::var_os("TACTUM_PYTHON").unwrap_or("python3".into());
    let found = Command::new(&python).args(["-c", "import pyarrow"]).output();
    if !need(found.is_ok_and(|found| found.status.success()), "pyarrow") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    record_sample(&folder.path().join("run.arrow"));
    let script = "import pyarrow as pa\n\
        t = pa.ipc.open_stream('run.arrow').read_all()\n\
        t.validate(full=True)\n\
        print(t.to_pydict(), t.field('=a,b').metadata, t.field('adc').type)\n\
        with pa.ipc.new_file('theirs.arrow', t.schema) as file: file.write(t)";
    let run = Command::new(python).args(["-c", script]).current_dir(&folder).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&[run.stdout, run.stderr].concat()),
        "{'cycle': [0, 1], '_time': [0.0, 0.001], '=a,b': [0.1, None], 'adc': [None, [-3, 4]], \
         'time': [True, True]} {b'unit': b'm/s'} fixed_size_list<item: int16>[2]\n"
    );
    let table = Table::open(&folder.path().join("theirs.arrow")).unwrap();
    assert_eq!((numbers(&table, "=a,b"), table.warnings()), (vec![Some(0.1), None], &[][..]));
    assert_eq!(table.column("=a,b").unwrap().unit, "m/s");
}

#[test]
fn a_window_keeps_the_rows_around_each_trigger() {
    for (repeats, cycles) in [(false, &[8, 9, 10, 11][..]), (true, &[8, 9, 10, 11, 12, 13, 14])] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.csv");
        let window = Some(Window { before: PERIOD * 2, after: PERIOD, repeats });
        let (mut recorder, mut recording) =
            start(Settings { window, ..settings(&path, x()) }).unwrap();
        count(&mut recorder, 0..100, &[10, 11, 13]);
        assert_eq!(recording.finish().captures, 1 + u64::from(repeats));
        let table = Table::open(&path).unwrap();
        let column = |name| numbers(&table, name).iter().map(|n| n.unwrap() as u64).collect();
        let (kept, captures): (Vec<_>, Vec<_>) = (column("x"), column("capture"));
        assert_eq!((&kept[..], &captures[..]), (cycles, &[1, 1, 1, 1, 2, 2, 2][..cycles.len()]));
    }
}

#[test]
fn a_crossing_fires_once_on_its_slope() {
    let samples = [Some(2.0), Some(0.0), None, Some(1.0), Some(2.0), Some(0.5)];
    let fired = |slope| {
        let mut crossing = Crossing::new(1.0, slope);
        (0..samples.len()).filter(|at| crossing.fires(samples[*at])).collect::<Vec<_>>()
    };
    assert_eq!(fired(Slope::Rising), [3]);
    assert_eq!(fired(Slope::Falling), [1, 5]);
    assert_eq!(fired(Slope::Either), [1, 3, 5]);
}

#[test]
fn a_stalled_file_costs_counted_rows_and_never_the_cycle() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    let keeps_open = fs::File::options().read(true).write(true).open(&path).unwrap();
    let mut pipe = fs::File::open(&path).unwrap();
    let (mut recorder, mut recording) = start(Settings::new(&path, x(), PERIOD).unwrap()).unwrap();
    count(&mut recorder, 0..50_000, &[]);
    drop(keeps_open);
    let reader = std::thread::spawn(move || {
        let mut text = String::new();
        pipe.read_to_string(&mut text).map(|_| text.lines().count() as u64 - 1)
    });
    let Tally { written, dropped, .. } = recording.finish();
    assert!(dropped > 0);
    assert_eq!((written + dropped, reader.join().unwrap().unwrap()), (50_000, written));
}

#[test]
fn rows_reach_the_file_while_the_run_goes_on_and_a_cut_file_is_readable() {
    for name in ["run.csv", "run.arrow"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let (mut recorder, recording) = start(Settings::new(&path, x(), PERIOD).unwrap()).unwrap();
        for end in [10, 1000] {
            count(&mut recorder, recording.tally().written..end, &[]);
            eventually("the rows are written", || recording.tally().written == end);
        }
        let bytes = fs::read(&path).unwrap();
        assert_eq!(numbers(&Table::decode(name, &bytes).unwrap(), "x").len(), 1000);
        let cut = Table::decode(name, &bytes[..8192]).unwrap();
        let kept = numbers(&cut, "x");
        assert!(kept.len() >= 10 && (0..).zip(kept).all(|(n, x)| x == Some(f64::from(n))));
        assert_eq!(cut.warnings().len(), 1, "{name}");
    }
}

#[test]
fn a_full_disk_stops_only_the_recording() {
    let (mut recorder, mut recording) = start(settings(Path::new("/dev/full"), x())).unwrap();
    count(&mut recorder, 0..50_000, &[]);
    let Tally { written, dropped, failure, .. } = recording.finish();
    assert_eq!((written, dropped, recorder.is_open()), (0, 0, false));
    assert!(failure.unwrap().cause.ends_with("stopped after 0 rows: the disk is full"));
}

#[test]
fn a_disk_that_fills_up_keeps_whole_rows() {
    if !need_root() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let script = r#"mount -t tmpfs -o size=200k none "$0" && echo && read -r _"#;
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", script]).arg(folder.path());
    let mut owner = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    owner.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    for name in ["run.csv", "run.arrow"] {
        let path = format!("/proc/{}/root{}/{name}", owner.id(), folder.path().display());
        let (mut recorder, mut recording) = start(settings(path.as_ref(), x())).unwrap();
        count(&mut recorder, 0..50_000, &[]);
        let Tally { written, failure, .. } = recording.finish();
        assert!(failure.unwrap().cause.ends_with("the disk is full"));
        let table = Table::open(path.as_ref()).unwrap();
        assert_eq!(numbers(&table, "x"), Vec::from_iter((0..written).map(|n| Some(n as f64))));
        assert_eq!(table.warnings(), []);
        fs::remove_file(path).unwrap();
    }
    owner.wait().unwrap();
}

#[test]
fn damage_to_any_byte_of_an_arrow_file_is_survived() {
    let folder = tempfile::tempdir().unwrap();
    record_sample(&folder.path().join("run.arrow"));
    let whole = fs::read(folder.path().join("run.arrow")).unwrap();
    let is_refused = |at: &usize| {
        let mut bytes = whole.clone();
        bytes[*at] ^= 0x7f;
        Table::decode("run.arrow", &bytes).and_then(|table| table.rows(table.columns())).is_err()
    };
    assert!((0..whole.len()).filter(is_refused).count() > 100);
}

#[test]
fn an_existing_file_is_replaced_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.csv");
    fs::write(&path, "precious").unwrap();
    assert!(start(settings(&path, x())).err().unwrap().fix.contains("--force"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "precious");
    drop(start(Settings { replace: true, ..settings(&path, x()) }).unwrap());
    assert_eq!(fs::read_to_string(&path).unwrap(), "cycle,time,x\n");
}

#[test]
fn csv_is_read_as_people_save_it() {
    for text in [
        &b"\xef\xbb\xbft,x\r\n0,1.5\r\n\r\n1,\r\n2,-2"[..],
        b"sep=;\nPr\xfcfstand 3\n\nt;X\n0;1,5\n1;NA\n2;-2,0\n",
        b"Run,3\n\"t\", \"x\",\ns,V,\n0, \"1.5\",\n# a remark\n1,,\n2,-2e0,\n",
        b"Bench 3,,\nwhen,note,x\n12:00,\"a,b\",1.5\n12:01,,\n12:02,c,-2\n",
        b"# t\tx\n0\t1.5\n1\t\n2\t-2\n",
        "t,x\n,\n0,1.5\n,\nNA,NA\n2,−2\n,\n".as_bytes(),
        b"x\n1.5\nNA\n-2\n",
        b"A title\nx\n1.5\n\"\"\n-2\n",
    ] {
        let table = Table::decode("in.csv", text).unwrap();
        assert_eq!(numbers(&table, "x"), [Some(1.5), None, Some(-2.0)], "{}", text.escape_ascii());
    }
}

#[test]
fn the_elements_of_an_array_may_stand_in_any_order() {
    let table = Table::decode("in.csv", b"x[2],t,x[0],x[1]\n7,0,5,6\n").unwrap();
    let rows = table.rows(&[Column { len: 3, ..Column::scalar("x", ScalarType::U8) }]).unwrap();
    assert_eq!((table.columns().len(), rows.bits(0, 0)), (2, Some(&[5, 6, 7][..])));
}

#[test]
fn a_bad_table_is_refused_with_place_and_cause() {
    for (text, name, message) in [
        ("t,x\n0,1\n1,300\n", "x", "in.csv:3:3: error: `300` in column `x` is no value of type u8"),
        ("t,x\n0,1\n1,2,5\n", "x", "in.csv:3:1: error: this row has 3 cells"),
        ("t,x\n0,1\n1\n", "x", "in.csv:3:1: error: this row has 1 cells"),
        ("t,speed\n0,1\n", "sped", "did you mean `speed`?"),
        ("x,x\n0,1\n", "x", "several columns `x`"),
        ("x[0],x[1]\n0,1\n", "x", "has size 2 here"),
        ("0,1\n1,2\n", "x", "no line of column names"),
        ("PK\x03\x04\0\0", "x", "neither CSV nor Arrow"),
    ] {
        let table = Table::decode("in.csv", text.as_bytes());
        let error =
            table.and_then(|t| t.rows(&[Column::scalar(name, ScalarType::U8)])).unwrap_err();
        assert!(error.to_string().contains(message), "{error}");
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(12))]
    #[test]
    fn every_type_reads_back_bit_for_bit(
        cells in prop::collection::vec(any::<Option<[u64; 2]>>(), 220),
        name in prop::sample::select(&["run.csv", "run.arrow"][..]),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let columns = ScalarType::ALL.map(|of| Column { len: 2, ..Column::scalar(of.name(), of) });
        let cell = |row: usize, column: usize| {
            let of = columns[column].scalar_type;
            let values = cells[row * 11 + column]?.map(|bits| Value::from_bits(of, bits));
            (!values.iter().any(|value| value.as_f64().is_nan())).then_some(values)
        };
        let (mut recorder, recording) = start(settings(&path, columns.to_vec())).unwrap();
        for row in 0..20 {
            (0..11).for_each(|column| recorder.set_array(column, cell(row, column)));
            recorder.commit(row as u64, PERIOD, false);
        }
        drop(recording);
        let rows = Table::open(&path).unwrap().rows(&columns).unwrap();
        for (row, column) in (0..220).map(|at| (at / 11, at % 11)) {
            let bits = cell(row, column).map(|values| values.map(Value::to_bits));
            prop_assert_eq!(rows.bits(row, column), bits.as_ref().map(|bits| &bits[..]));
        }
    }
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(300))]
    #[test]
    fn no_text_makes_the_reader_panic(text in "[x01µ,;\"\t\n\\[\\]#. ]{0,40}") {
        if let Ok(table) = Table::decode("in.csv", text.as_bytes()) {
            let _ = table.rows(table.columns()).map_err(|error| error.to_string());
        }
    }
}
