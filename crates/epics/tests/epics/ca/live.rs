//! A workload's points as records.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tactum_config::{Diagnostics, Source};
use tactum_core::live::{Change, Live, Point, PointKind, Reading, Refused};
use tactum_core::signal::{ScalarType, Value};
use tactum_epics::ca::dbr::Dbr;
use tactum_epics::ca::wire::{Command, status};
use tactum_epics::ca::{Listener, LiveServer, LiveSettings, Mask, Severity, Snapshot};
use tactum_testkit::epics::{Site, need_base};

use super::plant::config;
use super::raw::{DBR_DOUBLE, Raw, STRING};

struct Workload {
    points: Vec<Point>,
    values: Mutex<Vec<f64>>,
}

impl Workload {
    fn new() -> Arc<Self> {
        let number = |name, kind| Point::new(name, kind, ScalarType::F64);
        let (limits, warning, alarm) =
            (Some(0.0..=100.0), Some(10.0..=70.0), Some(f64::NEG_INFINITY..=90.0));
        let points = vec![
            Point {
                unit: "degC".into(),
                limits,
                warning,
                alarm,
                ..number("oven", PointKind::Signal)
            },
            Point { writable: true, ..number("pid.kp", PointKind::Parameter) },
            Point { writable: true, ..number("other.gain", PointKind::Parameter) },
            Point { writable: true, ..Point::new("pid.arm", PointKind::Command, ScalarType::Bool) },
            Point {
                choices: vec!["idle".into(), "run".into()],
                writable: true,
                ..Point::new("state", PointKind::Status, ScalarType::U8)
            },
        ];
        Arc::new(Self { points, values: vec![20.0, 2.0, 0.0, 0.0, 0.0].into() })
    }
}

impl Live for Workload {
    fn points(&self) -> &[Point] {
        &self.points
    }

    fn read(&self, points: &[usize]) -> Vec<Reading> {
        let (values, time) =
            (self.values.lock().unwrap(), SystemTime::UNIX_EPOCH + Duration::new(631_152_007, 5));
        let value = |point: usize| {
            Value::F64(values[point]).convert(self.points[point].scalar_type).unwrap()
        };
        points
            .iter()
            .map(|&point| Reading {
                values: vec![value(point)],
                valid: !values[point].is_nan(),
                cycle: 1,
                time,
            })
            .collect()
    }

    fn write(&self, changes: &[Change], by: &str) -> Result<(), Refused> {
        assert!(by.starts_with("tester@bench"));
        let number = changes[0].values[0].as_f64();
        (number >= 0.0)
            .then_some(())
            .ok_or(Refused { cause: "negative".into(), fix: String::new() })?;
        self.values.lock().unwrap()[changes[0].point] = number;
        Ok(())
    }
}

fn settings(yaml: &str) -> (Option<LiveSettings>, String) {
    let mut found = Diagnostics::default();
    let settings = LiveSettings::read(
        &Source::new("loop.yaml", yaml).yaml().unwrap(),
        "".as_ref(),
        &mut found,
    );
    settings.iter().for_each(|settings| settings.check(&Workload::new().points, &mut found));
    (settings, found.to_string())
}

fn serve(site: &Site, yaml: &str) -> (LiveServer, Arc<Workload>) {
    let (settings, problems) = settings(yaml);
    assert_eq!(problems, "");
    let (server, workload) = (
        LiveServer::start(Listener::bind(config(site)).unwrap(), settings.unwrap()).unwrap(),
        Workload::new(),
    );
    server.show(&(workload.clone() as _));
    (server, workload)
}

#[test]
fn only_what_the_file_marks_can_be_written_and_only_with_a_proper_value() {
    let site = Site::new();
    let (_server, workload) = serve(&site, "{ prefix: 't:', writable: [pid.*, state] }");
    let mut client = Raw::connect(site.port);
    let names =
        ["t:pid:kp", "t:pid.kp", "t:state", "t:oven", "t:other:gain", "t:pid:arm", "t:pid:kp.EGU"];
    assert_eq!(names.map(|name| client.try_open(name).unwrap().0), [3, 3, 3, 1, 1, 1, 1]);
    let [gain, state, other] =
        ["t:pid:kp", "t:state", "t:other:gain"].map(|name| client.open(name));
    assert_eq!(client.write(other, STRING, 1, b"1\0"), status::NO_WRITE_ACCESS);
    assert_eq!(
        [client.write(gain, STRING, 1, b"3.5\0"), client.write(state, STRING, 1, b"run\0")],
        [status::OK; 2]
    );
    for text in ["1,5\0", "\0", "-1\0", "nan\0"] {
        assert_eq!(client.write(gain, STRING, 1, text.as_bytes()), status::WRITE_FAILED, "{text}");
    }
    assert_eq!(*workload.values.lock().unwrap(), [20.0, 3.5, 0.0, 0.0, 1.0]);
}

#[test]
fn subscribers_get_changes_past_the_deadband_and_alarms_with_the_cycles_time() {
    let site = Site::new();
    let (server, workload) = serve(&site, "{ prefix: 't:', period: 1ms, deadband: { oven: 5 } }");
    let (mut client, mut reader) = (Raw::connect(site.port), Raw::connect(site.port));
    let (sid, read) = (client.open("t:oven"), reader.open("t:oven"));
    assert_eq!(client.subscribe(sid, 1, Mask::VALUE | Mask::ALARM).double(), 20.0);
    let mut alarm = || {
        let mut snapshot = Snapshot::default();
        Dbr::from_number(20)
            .unwrap()
            .decode(&reader.read(read, 20, 1).payload, 1, &mut snapshot)
            .unwrap();
        (snapshot.alarm.status, snapshot.alarm.severity, snapshot.time.seconds)
    };
    workload.values.lock().unwrap()[0] = 24.0;
    assert_eq!(alarm(), (0, Severity::None, 7));
    for (number, status, severity) in [
        (69.0, 0, Severity::None),
        (71.0, 4, Severity::Minor),
        (91.0, 3, Severity::Major),
        (5.0, 6, Severity::Minor),
    ] {
        workload.values.lock().unwrap()[0] = number;
        assert_eq!(client.updates_until((1, number)).len(), 1);
        assert_eq!(alarm(), (status, severity, 7));
    }

    server.show(&(Arc::new(Workload { points: Vec::new(), values: Mutex::default() }) as _));
    client.expect(Command::EVENT_ADD);
    assert_eq!(alarm().1, Severity::Invalid);
    server.show(&(Workload::new() as _));
    client.updates_until((1, 20.0));
    assert_eq!(client.read(sid, DBR_DOUBLE, 1).double(), 20.0);
}

#[test]
fn a_display_gets_units_limits_and_fields() {
    if !need_base() {
        return;
    }
    let site = Site::new();
    let _serving = serve(&site, "{ prefix: 't:', precision: 2 }");
    let words = |arguments: &[&str]| {
        site.run("caget", arguments).split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let control = words(&["-d", "DBR_CTRL_DOUBLE", "t:oven"]);
    let limits = "Units: degC Precision: 2 Lo disp limit: 0 Hi disp limit: 100 Lo alarm limit: nan Lo warn limit: 10 Hi warn limit: 70 Hi alarm limit: 90";
    assert!(control.contains(limits), "{control}");
    let fields =
        ["-t", "t:oven.EGU", "t:oven.HIHI", "t:oven.SEVR", "t:oven.RTYP", "t:state", "t:pid:arm"];
    assert_eq!(words(&fields), "degC 90 NO_ALARM ai idle false");
}

#[test]
fn mistakes_in_the_settings_are_named() {
    for (yaml, words) in [
        ("{ prefx: t }", "did you mean `prefix`?"),
        ("{ prefix: a.b }", "cannot hold '.'"),
        ("{ prefix: t, writable: [pid.pk] }", "did you mean `pid.kp`?"),
        ("{ prefix: t, writable: oven }", "`oven` names nothing that can be written"),
        ("{ prefix: t, deadband: { oven: -1 } }", "not negative"),
        ("{ prefix: t, period: 10us }", "from 1ms to 60s"),
        ("{ prefix: t, listen: 5064 }", "neither an IPv4 address"),
        ("{ prefix: t, access: missing.acf }", "missing.acf"),
    ] {
        let problems = settings(yaml).1;
        assert!(problems.contains(words), "{yaml}: {problems}");
    }
}
