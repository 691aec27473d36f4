//! A stand-in for a loop, behind a real server.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tactum_core::live::{
    Change, Event, Feed, GraphNode, Live, Point, PointKind, Reading, Refused, Sample,
};
use tactum_core::signal::{ScalarType, Value};
use tactum_serve::http::{Access, Listener, Server, Token};
use tactum_testkit::http::{Answer, Client};

pub const TOKEN: &str = "0123456789abcdef";
pub const AWKWARD: &str = "<img src=x onerror=alert(1)>\"\\";
/// `speed` is this in the 500th sample of a feed, and otherwise from -1 to 1.
pub const SPIKE: f64 = 7.0;

pub struct Plant {
    points: Vec<Point>,
    graph: Vec<GraphNode>,
    values: Mutex<Vec<Vec<Value>>>,
    /// The number of changes in each write.
    pub writes: Mutex<Vec<usize>>,
}

pub struct Served {
    pub plant: Arc<Plant>,
    pub server: Server,
    pub client: Client,
}

struct Samples {
    points: Vec<usize>,
    start: SystemTime,
    given: u64,
}

impl Plant {
    /// With a chain of `gains` further blocks, each with a signal and a parameter.
    pub fn new(gains: usize) -> Arc<Self> {
        let signal = |name: &str| Point::new(name, PointKind::Signal, ScalarType::F64);
        let settable =
            |name: &str, kind, of| Point { writable: true, ..Point::new(name, kind, of) };
        let parameter = |name: &str| settable(name, PointKind::Parameter, ScalarType::F64);
        let choices = vec!["idle".into(), "run".into()];
        let mut points = vec![
            Point { unit: "m/s".into(), ..signal("speed") },
            Point { len: 3, ..signal("spectrum") },
            signal("broken"),
            signal(AWKWARD),
            Point { limits: Some(0.0..=10.0), ..parameter("drive.kp") },
            Point { len: 2, ..parameter("drive.limits") },
            Point { choices, ..settable("loop.state", PointKind::Status, ScalarType::U8) },
            settable("loop.acknowledge", PointKind::Command, ScalarType::Bool),
            Point::new("frames", PointKind::Counter, ScalarType::U64),
        ];
        let mut graph = Vec::new();
        for number in 0..gains {
            let (name, at) = (format!("gain{number}"), points.len());
            points.extend([signal(&name), parameter(&format!("{name}.gain"))]);
            graph.push(GraphNode {
                name,
                kind: "gain".into(),
                thread: "main".into(),
                states: Vec::new(),
                inputs: vec![("input".into(), if number == 0 { 0 } else { at - 2 })],
                outputs: vec![at],
                parameters: vec![at + 1],
            });
        }
        let ones =
            |point: &Point| vec![Value::from(true).convert(point.scalar_type).unwrap(); point.len];
        let values = Mutex::new(points.iter().map(ones).collect());
        Arc::new(Self { points, graph, values, writes: Mutex::default() })
    }
}

impl Live for Plant {
    fn points(&self) -> &[Point] {
        &self.points
    }

    fn read(&self, points: &[usize]) -> Vec<Reading> {
        let (values, time) = (self.values.lock().unwrap(), SystemTime::now());
        let valid = |at: usize| self.points[at].name != "broken";
        let reading =
            |at| Reading { values: Vec::clone(&values[at]), valid: valid(at), cycle: 5, time };
        points.iter().copied().map(reading).collect()
    }

    fn write(&self, changes: &[Change], _by: &str) -> Result<(), Refused> {
        for Change { point, values } in changes {
            let Point { name, limits, .. } = &self.points[*point];
            if limits.as_ref().is_some_and(|limits| !limits.contains(&values[0].as_f64())) {
                return Err(Refused {
                    cause: format!("{name} is out of range"),
                    fix: "less".into(),
                });
            }
        }
        let mut values = self.values.lock().unwrap();
        changes.iter().for_each(|change| values[change.point].clone_from(&change.values));
        self.writes.lock().unwrap().push(changes.len());
        Ok(())
    }

    fn follow(&self, points: &[usize]) -> Option<Box<dyn Feed>> {
        Some(Box::new(Samples { points: points.into(), start: SystemTime::now(), given: 0 }))
    }

    fn title(&self) -> String {
        AWKWARD.into()
    }

    fn graph(&self) -> &[GraphNode] {
        &self.graph
    }

    fn events(&self, from: u64) -> Vec<Event> {
        let event = |number| Event { number, time: SystemTime::now(), text: AWKWARD.into() };
        (from..self.writes.lock().unwrap().len() as u64).map(event).collect()
    }
}

impl Feed for Samples {
    fn drain(&mut self, take: &mut dyn FnMut(Sample)) -> u64 {
        while self.given < self.start.elapsed().unwrap_or_default().as_millis() as u64 {
            self.given += 1;
            let time = self.start + Duration::from_millis(self.given);
            let value = if self.given == 500 { SPIKE } else { (self.given as f64 / 200.0).sin() };
            for point in self.points.iter().copied() {
                take(Sample { point, time, value: (point != 2).then_some(value) });
            }
        }
        0
    }
}

impl Served {
    pub fn new(gains: usize) -> Self {
        let listener = Listener::bind("0".parse().unwrap()).unwrap();
        let (client, plant) = (Client(listener.address()), Plant::new(gains));
        let access = Access { token: Token::new(TOKEN).unwrap(), hosts: vec!["rig.test".into()] };
        let server = listener.serve(access).unwrap();
        server.show(plant.clone());
        Self { plant, server, client }
    }

    pub fn write(&self, body: &str) -> Answer {
        self.client.send("POST /api/v1/values", &[&format!("Authorization: Bearer {TOKEN}")], body)
    }

    pub fn writes(&self) -> Vec<usize> {
        self.plant.writes.lock().unwrap().clone()
    }

    pub fn value(&self, name: &str) -> serde_json::Value {
        self.client.get(&format!("/api/v1/values?name={name}")).json()[name]["value"].take()
    }
}
