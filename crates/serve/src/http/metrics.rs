//! Prometheus's text format: a family for each kind of point, and the point's name as a label.

use std::fmt::Write;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use tactum_core::live::{Live, Point, PointKind, Reading};

use super::Shared;

/// Each element is a series of its own, so a long array would flood the database.
const LONGEST_ARRAY: usize = 64;
/// Name, type and help.
const FAMILIES: [(PointKind, &str, &str, &str); 5] = [
    (PointKind::Signal, "tactum_signal", "gauge", "The latest value of a signal; NaN if invalid."),
    (PointKind::Parameter, "tactum_parameter", "gauge", "The value of a parameter."),
    (PointKind::Status, "tactum_status", "gauge", "A state; with a choice, 1 for the present one."),
    (PointKind::Timing, "tactum_timing_seconds", "gauge", "A time measured in this run."),
    (PointKind::Counter, "tactum_count_total", "counter", "A count since the start of this run."),
];

pub async fn serve(State(shared): State<Arc<Shared>>) -> Response {
    let text = exposition(&*shared.scene().live);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

fn exposition(live: &dyn Live) -> String {
    let (version, title) = (env!("CARGO_PKG_VERSION"), escaped(&live.title()));
    let mut text = format!(
        "# HELP tactum_info What is running.\n# TYPE tactum_info gauge\n\
         tactum_info{{version=\"{version}\",title=\"{title}\"}} 1\n"
    );
    let points = live.points();
    let wanted: Vec<_> = (0..points.len()).filter(|at| points[*at].len <= LONGEST_ARRAY).collect();
    let readings = live.read(&wanted);
    for (kind, family, r#type, help) in FAMILIES {
        let all = wanted.iter().map(|at| &points[*at]).zip(&readings);
        let mut members = all.filter(|(point, _)| point.kind == kind).peekable();
        if members.peek().is_some() {
            let _ = writeln!(text, "# HELP {family} {help}\n# TYPE {family} {type}");
        }
        members.for_each(|(point, reading)| add(&mut text, family, point, reading));
    }
    text
}

fn add(text: &mut String, family: &str, point: &Point, reading: &Reading) {
    let mut labels = format!("name=\"{}\"", escaped(&point.name));
    if !point.unit.is_empty() && point.kind != PointKind::Timing {
        let _ = write!(labels, ",unit=\"{}\"", escaped(&point.unit));
    }
    let mut line = |more: &str, value: f64| {
        let _ = match value {
            _ if !reading.valid && point.kind != PointKind::Signal => Ok(()),
            _ if !reading.valid => writeln!(text, "{family}{{{labels}{more}}} NaN"),
            f64::INFINITY => writeln!(text, "{family}{{{labels}{more}}} +Inf"),
            f64::NEG_INFINITY => writeln!(text, "{family}{{{labels}{more}}} -Inf"),
            _ => writeln!(text, "{family}{{{labels}{more}}} {value:?}"),
        };
    };
    match &reading.values[..] {
        [one] if point.kind == PointKind::Status && !point.choices.is_empty() => {
            for (position, choice) in (0..).zip(&point.choices) {
                let is_chosen = one.as_integer() == Some(position);
                line(&format!(",choice=\"{}\"", escaped(choice)), is_chosen.into());
            }
        }
        [one] => line("", one.as_f64()),
        all => (0..).zip(all).for_each(|(at, one)| line(&format!(",index=\"{at}\""), one.as_f64())),
    }
}

fn escaped(label: &str) -> String {
    label.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
