//! No text makes the compiler panic.

use proptest::prelude::*;
use proptest::sample::Index;
use tactum_corba::idl::{Specification, Type};
use tactum_corba::naming::{Component, Name};

const PIECES: &str = "module interface struct union switch case default enum typedef const sequence \
    exception attribute raises native valuetype local fixed long string A B _ :: ; , : { } ( ) < > >> [ ] \
    = - ~ 0 1 0x 1e 'a' ' \" \"\\x\" L'\\u' é \\ /* // \n \n#define \n#if \n#else \n#endif \n#pragma ID ## # TRUE";

fn exercise(text: &str) {
    match Specification::from_text("t.idl", text) {
        Ok(specification) => {
            let rust = specification.to_rust("orb");
            assert!(rust.ends_with("\n}\n"), "{rust}");
            specification.ids().for_each(|id| _ = specification.type_code(&Type::Named(id)));
        }
        Err(error) => assert!(error.to_string().starts_with("t.idl") && !error.fix.is_empty()),
    }
}

fn piece() -> impl Strategy<Value = &'static str> {
    prop::sample::select(PIECES.split(' ').collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(300))]

    #[test]
    fn any_tokens_are_compiled_or_refused(pieces in prop::collection::vec(piece(), 0..30), tight: bool) {
        exercise(&pieces.join(if tight { "" } else { " " }));
    }

    #[test]
    fn a_damaged_file_is_compiled_or_refused(at: Index, with in piece(), from: Index, how in 0..3, odd: bool) {
        let text = if odd { include_str!("oddities.idl") } else { include_str!("mapping.idl") };
        let mut words: Vec<_> = text.split(' ').collect();
        let at = at.index(words.len());
        words[at] = [with, "", *from.get(&words)][how as usize];
        exercise(&words.join(" "));
    }

    #[test]
    fn a_name_survives_being_written(parts in prop::collection::vec((r"[a./\\é]{0,3}", r"[b./\\]{0,3}"), 1..4), text in r"[a./\\]{0,8}") {
        let name = Name(parts.into_iter().map(|(id, kind)| Component { id, kind }).collect());
        prop_assert_eq!(name.to_string().parse(), Ok(name));
        prop_assert!(text.parse::<Name>().map_or(true, |name| name.to_string() == text));
    }
}
