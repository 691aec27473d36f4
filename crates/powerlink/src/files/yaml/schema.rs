//! A JSON Schema of the network file, from the lists of keys that its reader takes.

use serde_json::{Map, Value, json};

use super::nodes::{KEYS as NODE_KEYS, SHARED_KEYS};
use super::{KEYS, REACTIONS};
use crate::network::Identity;
use crate::pdo::MAX_PAYLOAD;
use crate::wire::{LARGEST_MTU, LEAST_MTU};

pub fn network_schema() -> String {
    let mut file = object(KEYS.iter().chain(&SHARED_KEYS));
    file["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    file["title"] = json!("A tactum POWERLINK network");
    file["required"] = json!(["cycle", "nodes"]);
    format!("{file:#}\n")
}

fn object<'a>(keys: impl IntoIterator<Item = &'a &'a str>) -> Value {
    let keys: Map<_, _> = keys.into_iter().map(|key| (key.to_string(), value(key))).collect();
    json!({ "type": ["object", "null"], "properties": keys, "additionalProperties": false })
}

fn value(key: &str) -> Value {
    let integer =
        |least: u32, most: u32| json!({ "type": "integer", "minimum": least, "maximum": most });
    let map_of =
        |value: Value| json!({ "type": ["object", "null"], "additionalProperties": value });
    let scalar = || json!({ "type": ["string", "number", "boolean"] });
    let scalar_or = |keys: &[&str]| json!({ "anyOf": [scalar(), object(keys)] });
    match key {
        "format" => json!({ "const": 1 }),
        "nodes" => map_of(object(NODE_KEYS.iter().chain(&SHARED_KEYS))),
        "multiplex" => integer(0, 255),
        "mtu" => integer(LEAST_MTU.into(), LARGEST_MTU.into()),
        "prescaler" => integer(0, 1000),
        "on_loss" => json!({ "enum": REACTIONS.map(|(name, _)| name) }),
        "chained" | "optional" | "store" | "async_only" => json!({ "type": "boolean" }),
        "multiplexed" => json!({ "anyOf": [{ "type": "boolean" }, integer(1, 255)] }),
        "input_bytes" | "output_bytes" => integer(0, MAX_PAYLOAD.into()),
        "threshold" => integer(0, u32::MAX),
        "inputs" | "outputs" => {
            let signal = scalar_or(&["object", "type"]);
            let list = json!({ "type": "array", "items": signal });
            json!({ "anyOf": [scalar(), list, map_of(signal)] })
        }
        "safe" | "cross_traffic" => map_of(scalar()),
        "parameters" => map_of(scalar_or(&["type", "value"])),
        "identity" => object(&Identity::KEYS),
        "cycle" | "async_timeout" | "boot_timeout" | "pres_timeout" | "soc_tolerance" => {
            json!({ "type": "string", "description": "A time with its unit, such as 500us." })
        }
        _ => scalar(),
    }
}
