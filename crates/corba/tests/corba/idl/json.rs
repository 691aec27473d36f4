//! Calls from JSON.

use std::sync::Arc;

use serde_json::{Value, json};
use tactum_corba::client::Object;
use tactum_corba::dynamic::{Answer, Arguments, CallError, call};
use tactum_corba::exception::SystemException;
use tactum_corba::idl::Specification;
use tactum_corba::server::{Config, Servant, Upcall};
use tactum_corba::typecode::Any;

use crate::stage::{Stage, patient};

struct Mirror;

impl Servant for Mirror {
    fn type_id(&self) -> &str {
        "IDL:example.org/Mirror:1.0"
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        call.read::<Any>().and_then(|any| call.reply(&any))
    }
}

fn specification() -> Specification {
    let text = std::fs::read_to_string(super::own_file("mapping.idl")).unwrap();
    let more =
        "interface Mirror { any echo(in any v); }; interface Other { void echo(); void name(); };";
    Specification::from_text("mapping.idl", &(text + more)).unwrap()
}

fn refusal(outcome: Result<Answer, CallError>) -> String {
    let Err(CallError::BadInput(message)) = outcome else { panic!("{outcome:?}") };
    message
}

#[test]
fn every_kind_of_value_comes_back_as_it_was_given() {
    let stage = Stage::new(Config::loopback());
    let object = Object::new(stage.server.adapter.activate(b"Mirror", Arc::new(Mirror)), patient());
    let echo = |name: &str, value: Value| {
        let any = json!({ "type": name, "value": value });
        call(&mut specification(), &object, "echo", Arguments::Json(json!([any])))
    };
    let holds = |name: &str, value| Answer::Returned(json!({ "type": name, "value": value }));
    for (name, value) in [
        ("unsigned long long", json!(u64::MAX)),
        ("long long", json!(i64::MIN)),
        ("sequence<float, 3>", json!([0.1, "NaN", "-inf"])),
        ("sequence<sequence<boolean>>[2]", json!([[], [[true]]])),
        ("wchar", json!("€")),
        ("Lab::Tags", json!(["é"])),
        ("Lab::Reading", json!({ "_d": "DARK_GREEN" })),
        ("Lab::Level", json!({ "_d": 2, "raw": { "type": "octet", "value": 255 } })),
        ("Lab::Level", json!({ "_d": -1, "pose": { "at": [1.0, 2.0, 3.0, 4.5], "type": "RED" } })),
        ("sequence<Lab::Mover>", json!([null, stage.ior.to_string()])),
        ("CORBA::TypeCode", json!("Lab::Tree")),
    ] {
        assert_eq!(echo(name, value.clone()).unwrap(), holds(name, value));
    }
    let defaulted = echo("Lab::Level", json!({ "other": "x" })).unwrap();
    assert_eq!(defaulted, holds("Lab::Level", json!({ "_d": 0, "other": "x" })));

    for (name, value, words) in [
        ("short", json!(40_000), "from -32768 to 32767"),
        ("long", json!(1.5), "1.5 does not fit"),
        ("float", json!(1e300), "does not fit"),
        ("double", json!("1e999"), "does not fit"),
        ("Lab::Pose", json!({ "at": [1, 2, "x", 4], "type": "RED" }), "`v.at[2]`"),
        ("Lab::Pose", json!({ "at": [1], "type": "RED" }), "an array of 4 elements"),
        ("Lab::Pose", json!({ "at": [], "tpye": "RED" }), "did you mean `type`"),
        ("Lab::Colour", json!("red"), "did you mean `RED`"),
        ("Lab::Tags", json!(["four"]), "exceeds the bound of 3"),
        ("Lab::Level", json!({ "_d": 1, "other": "x" }), "that the discriminator selects"),
        ("Lab::Psoe", json!(1), "did you mean `Pose`"),
        ("long double", json!(1), "not supported"),
    ] {
        let message = refusal(echo(name, value));
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn words_reach_a_generated_servant_and_its_exceptions_come_back() {
    let (_server, robot) = super::generated::robot();
    let ior = tactum_corba::naming::resolve(&robot.to_string(), &patient()).unwrap();
    // Without its type, the object has to be asked which `name` is meant.
    let object = Object::new(tactum_corba::ior::Ior { type_id: String::new(), ..ior }, patient());
    let say = |name: &str, words: &[&str]| {
        let words = Arguments::Words(words.iter().map(|word| word.to_string()).collect());
        call(&mut specification(), &object, name, words)
    };
    let pose = json!({ "at": [1.0, 2.0, 3.0, 4.0], "type": "RED" });
    let go = |why| say("move", &[&pose.to_string(), why, "[7]", "1"]).unwrap();
    assert_eq!(say("name", &[]).unwrap(), Answer::Returned(json!("café\n")));
    assert_eq!(go("12"), Answer::Returned(json!({ "_return": pose, "count": 2 })));
    let too_far = json!({ "exception": "Lab::Mover::TooFar", "members": { "by": 1.0 } });
    assert_eq!(go("far"), Answer::Raised(too_far));
    let denied = json!({ "exception": "CORBA::NO_PERMISSION", "minor": 0, "completed": "no" });
    assert_eq!(go("\"no\""), Answer::Raised(denied));
    assert!(refusal(say("mvoe", &[])).contains("did you mean `move`"));
    assert!(refusal(say("Robot::name", &["x"])).contains("read-only"));
    assert!(refusal(say("keep", &[])).contains("keep(Lab::Tags tags)"));
}
