//! Points, values and refusals as JSON.

use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

use axum::Json;
use axum::http::header::WWW_AUTHENTICATE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Serialize, Serializer};
use serde_json::{Value as Any, json};
use tactum_core::live::{Point, PointKind, Reading, Refused};
use tactum_core::signal::{ScalarType, Value};
use tactum_core::text::excerpt;

pub const KINDS: [(PointKind, &str); 6] = [
    (PointKind::Signal, "signal"),
    (PointKind::Parameter, "parameter"),
    (PointKind::Status, "status"),
    (PointKind::Command, "command"),
    (PointKind::Timing, "timing"),
    (PointKind::Counter, "counter"),
];

pub struct Problem {
    status: StatusCode,
    cause: String,
    fix: String,
}

#[derive(Serialize)]
pub struct Described<'a> {
    name: &'a str,
    kind: &'static str,
    r#type: &'static str,
    size: usize,
    unit: &'a str,
    description: &'a str,
    limits: Option<[f64; 2]>,
    warning: Option<[f64; 2]>,
    alarm: Option<[f64; 2]>,
    choices: &'a [String],
    writable: bool,
}

#[derive(Serialize)]
pub struct Shown<'a> {
    value: Option<Elements<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    choice: Option<&'a str>,
    cycle: u64,
    time: f64,
}

/// One alone, or else a list.
struct Elements<'a>(&'a [Value]);

struct Element(Value);

impl Problem {
    pub fn new(status: StatusCode, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { status, cause: cause.into(), fix: fix.into() }
    }

    pub fn malformed(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause, fix)
    }

    pub fn refused(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, cause, fix)
    }
}

impl From<Refused> for Problem {
    fn from(Refused { cause, fix }: Refused) -> Self {
        Self::refused(cause, fix)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = Json(json!({ "error": self.cause, "fix": self.fix }));
        let mut response = (self.status, body).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl<'a> Described<'a> {
    pub fn new(point: &'a Point) -> Self {
        let ends = |range: &Option<RangeInclusive<f64>>| {
            range.as_ref().map(|range| [*range.start(), *range.end()])
        };
        Self {
            name: &point.name,
            kind: KINDS.iter().find(|(kind, _)| *kind == point.kind).map_or("", |(_, name)| name),
            r#type: point.scalar_type.name(),
            size: point.len,
            unit: &point.unit,
            description: &point.description,
            limits: ends(&point.limits),
            warning: ends(&point.warning),
            alarm: ends(&point.alarm),
            choices: &point.choices,
            writable: point.writable,
        }
    }
}

impl<'a> Shown<'a> {
    pub fn new(point: &'a Point, reading: &'a Reading) -> Self {
        let values = reading.valid.then_some(&reading.values[..]);
        let position =
            values.and_then(|values| usize::try_from(values.first()?.as_integer()?).ok());
        Self {
            value: values.map(Elements),
            choice: position.and_then(|at| point.choices.get(at)).map(String::as_str),
            cycle: reading.cycle,
            time: seconds(reading.time),
        }
    }
}

impl Serialize for Elements<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            [one] => Element(*one).serialize(to),
            all => to.collect_seq(all.iter().copied().map(Element)),
        }
    }
}

impl Serialize for Element {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Bool(flag) => to.serialize_bool(flag),
            Value::F32(number) => to.serialize_f32(number),
            Value::F64(number) => to.serialize_f64(number),
            Value::U64(number) => to.serialize_u64(number),
            whole => to.serialize_i64(whole.to_bits() as i64),
        }
    }
}

/// What a client has sent for a point, as values of the point's type.
pub fn values(point: &Point, sent: &Any) -> Result<Vec<Value>, Problem> {
    let Point { name, len, .. } = point;
    if !point.writable {
        let fix = "write only what /api/v1/points lists as writable";
        return Err(Problem::refused(format!("`{name}` can only be read"), fix));
    }
    let elements = sent.as_array().map_or(std::slice::from_ref(sent), Vec::as_slice);
    if elements.len() != *len {
        let cause = format!("`{name}` has size {len}, and not {}", elements.len());
        return Err(Problem::refused(cause, "send a value for each element"));
    }
    elements.iter().map(|element| value(point, element)).collect()
}

fn value(point: &Point, sent: &Any) -> Result<Value, Problem> {
    let Point { name, choices, scalar_type, .. } = point;
    let text = match sent {
        Any::String(text) => text.clone(),
        // Many languages write a whole number as `2.0`.
        Any::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Any::Bool(flag) if *scalar_type != ScalarType::Bool => u8::from(*flag).to_string(),
        other => other.to_string(),
    };
    if choices.is_empty() {
        return scalar_type.parse(&text).map_err(|error| {
            let Refused { cause, fix } = Refused::from_message(&error.to_string(), "");
            Problem::refused(format!("`{name}`: {cause}"), fix)
        });
    }
    let by_name = choices.iter().position(|choice| *choice == text);
    let position = by_name.or_else(|| Some(scalar_type.parse(&text).ok()?.as_integer()? as usize));
    let chosen = position.filter(|position| *position < choices.len());
    chosen.and_then(|at| Value::U64(at as u64).convert(*scalar_type)).ok_or_else(|| {
        let cause = format!("`{name}` has no choice `{}`", excerpt(&text));
        Problem::refused(cause, format!("choose from {}", choices.join(", ")))
    })
}

/// Since 1970.
pub fn micros(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

pub fn seconds(time: SystemTime) -> f64 {
    micros(time) as f64 / 1e6
}
