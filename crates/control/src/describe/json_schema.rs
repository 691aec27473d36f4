//! A JSON Schema of the loop file, from which editors offer completion.

use serde_json::{Map, Value, json};

use crate::assembly::COMMON_KEYS;
use crate::file::{KEYS, THREAD_KEYS};
use crate::schema::{Arity, Kind};
use crate::{Parameter, Port, Registry, Schema};

pub fn json_schema(registry: &Registry) -> String {
    let mut file = object(KEYS.iter().map(|(key, doc)| (*key, described(top_level(key), doc))));
    for (section, schemas) in super::sections(registry) {
        let names: Vec<_> = schemas.iter().map(|schema| &schema.name).collect();
        let case = |schema: &&Schema| {
            let is_it =
                json!({ "properties": { "type": { "const": schema.name } }, "required": ["type"] });
            json!({ "if": is_it, "then": entry(schema, section == "devices") })
        };
        file["properties"][section]["additionalProperties"] = json!({
            "type": "object",
            "properties": { "type": { "enum": names } },
            "required": ["type"],
            "allOf": schemas.iter().map(case).collect::<Vec<_>>(),
        });
    }
    file["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    file["title"] = json!("A tactum loop");
    let scalar = json!({ "type": ["string", "number", "boolean"] });
    file["definitions"] = json!({
        "signal": { "anyOf": [scalar, { "type": "array", "items": scalar }] },
        "output": { "anyOf": [reference("signal"), object([
            ("from", reference("signal")),
            ("safe", reference("signal")),
            ("scale", json!({ "type": "number" })),
        ])] },
        "names": { "type": ["string", "array"], "items": { "type": "string" } },
    });
    format!("{file:#}\n")
}

fn reference(name: &str) -> Value {
    json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] })
}

fn object<'a>(keys: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> = keys.into_iter().map(|(key, value)| (key.into(), value)).collect();
    json!({ "type": ["object", "null"], "properties": properties, "additionalProperties": false })
}

fn map_of(value: Value) -> Value {
    json!({ "type": ["object", "null"], "additionalProperties": value })
}

fn described(mut value: Value, doc: &str) -> Value {
    value["description"] = json!(doc);
    value
}

fn top_level(key: &str) -> Value {
    let text = || json!({ "type": "string" });
    match key {
        "format" => json!({ "const": 1 }),
        "cpu" => json!({ "type": "integer", "minimum": 0 }),
        "priority" => json!({ "type": "integer", "minimum": 1, "maximum": 99 }),
        "wait" => json!({ "enum": ["sleep", "hybrid", "spin"] }),
        "order" | "plugins" => reference("names"),
        "threads" => map_of(object(THREAD_KEYS.map(|key| (key, top_level(key))))),
        "blocks" | "devices" => map_of(json!({})),
        "states" => map_of(object([
            ("blocks", reference("names")),
            ("when", map_of(text())),
            ("commands", reference("names")),
        ])),
        "faults" => map_of(text()),
        "on_overrun" => {
            json!({ "anyOf": [{ "enum": ["skip", "fault"] }, { "type": "integer", "minimum": 0 }] })
        }
        "on_invalid" => json!({ "enum": ["fault", "safe", "hold"] }),
        "record" => {
            let slope = json!({ "enum": ["rising", "falling", "either"] });
            let edge = object([
                ("signal", text()),
                ("level", json!({ "type": "number" })),
                ("slope", slope),
            ]);
            let (trigger, repeat) =
                (json!({ "anyOf": [text(), edge] }), json!({ "type": "boolean" }));
            object([
                ("signals", reference("names")),
                ("trigger", trigger),
                ("before", text()),
                ("after", text()),
                ("repeat", repeat),
            ])
        }
        "serve" => object(["http", "epics", "corba"].map(|key| (key, json!({})))),
        _ => text(),
    }
}

fn entry(schema: &Schema, is_device: bool) -> Value {
    let common = COMMON_KEYS.iter().map(|(key, doc)| (*key, json!({ "description": doc })));
    let safe = is_device
        .then(|| ("safe", described(reference("signal"), "The safe value of its outputs.")));
    let inputs =
        schema.inputs.iter().map(|port| (&*port.key, described(input(port, is_device), &port.doc)));
    let parameters =
        schema.parameters.iter().map(|it| (&*it.key, described(parameter(it), &it.doc)));
    let mut entry =
        described(object(common.chain(safe).chain(inputs).chain(parameters)), &schema.summary);
    let inputs = schema.inputs.iter().filter(|port| !port.optional).map(|port| &port.key);
    let needed = schema.parameters.iter().filter(|it| !it.optional && it.default.is_none());
    entry["required"] = json!(inputs.chain(needed.map(|it| &it.key)).collect::<Vec<_>>());
    entry
}

fn input(port: &Port, is_device: bool) -> Value {
    let one = reference(if is_device { "output" } else { "signal" });
    match port.arity {
        Arity::One => one,
        Arity::List => json!({ "anyOf": [one, { "type": "array", "items": one }] }),
        Arity::Named => map_of(one),
    }
}

fn parameter(parameter: &Parameter) -> Value {
    // YAML readers take `50ms`, `inf` and even `1e-3` for text.
    let mut number = json!({ "type": ["number", "string"] });
    if parameter.low.is_finite() {
        number[if parameter.above { "exclusiveMinimum" } else { "minimum" }] = json!(parameter.low);
    }
    if parameter.high.is_finite() {
        number["maximum"] = json!(parameter.high);
    }
    let list = json!({ "type": "array", "items": number });
    match &parameter.kind {
        Kind::Number | Kind::Integer => number,
        Kind::Flag => json!({ "type": "boolean" }),
        Kind::Choice(words) => json!({ "enum": words }),
        Kind::Numbers => json!({ "anyOf": [number, list] }),
        Kind::Limits => json!({ "type": "array", "items": number, "minItems": 2, "maxItems": 2 }),
        Kind::Matrix => json!({ "anyOf": [number, list, { "type": "array", "items": list }] }),
        Kind::Text => json!({ "type": ["string", "number", "boolean"] }),
        Kind::Path => json!({ "type": "string" }),
        Kind::Tree => json!({}),
    }
}
