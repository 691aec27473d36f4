use proptest::prelude::*;
use tactum_config::{Diagnostics, Source};

use super::*;

const NAMES: [&str; 4] = ["x", "adc.in0", "valve-1", "lost"];
const VALUES: [f64; 4] = [3.0, -2.0, 0.5, f64::NAN];

fn lookup(name: &Name) -> Result<Operand, ExpressionError> {
    match (NAMES.iter().position(|known| *known == name.text), name.index) {
        (_, Some(index)) => Ok(Operand::Constant(10.0 * index as f64)),
        (Some(slot), None) => Ok(Operand::Slot(slot)),
        (None, None) => Err(name.unknown(NAMES)),
    }
}

fn value(text: &str) -> f64 {
    Expression::compile(text, &mut lookup).expect(text).evaluate(|slot| VALUES[slot])
}

#[test]
fn operators_bind_as_in_mathematics() {
    for (text, wanted) in [
        ("1 + 2 * x - 8 / 4 / 2", 6.0),
        ("-x^2", -9.0),
        ("2^3**2", 512.0),
        ("2^-1", 0.5),
        ("adc.in0 % 360", 358.0),
        ("'valve-1' * array[2]", 10.0),
        ("x & 0b10 == 2", 1.0),
        ("1 << 4 | 0xE-1", 29.0),
        ("not x > 5 and x > 2", 1.0),
        ("x < 0 ? -1 : x > 0 ? 1 : 0", 1.0),
        ("max(1, x, 2) + min(4, 5) + clamp(x, 0, 1) + if(x, 10, 20)", 18.0),
        ("50ms == 0.05 && 1.5e-3 == 1500us && 2kHz == 2E+3", 1.0),
        ("2.1ms == 0.0021 && 4.9ms == 4900us", 1.0),
        ("degrees(atan2(1, 1)) + cos(pi) + bit(x, 1)", 45.0),
    ] {
        assert_eq!(value(text), wanted, "{text}");
    }
}

#[test]
fn an_unknown_value_spreads_only_to_what_depends_on_it() {
    for text in ["lost > 1", "lost != 1", "!lost", "min(lost, 1)", "lost^0", "lost & 0"] {
        assert!(value(text).is_nan(), "{text}");
    }
    for text in ["true && lost", "clamp(lost, 0, 1)", "lost ? 1 : 1", "sign(lost)"] {
        assert!(value(text).is_nan(), "{text}");
    }
    for text in ["lost > 1 || x > 1", "!(lost && false)", "valid(lost) ? lost : 1"] {
        assert_eq!(value(text), 1.0, "{text}");
    }
}

#[test]
fn a_condition_is_known_by_its_form() {
    let is_condition = |text| Expression::compile(text, &mut lookup).unwrap().is_condition();
    assert!(["(x > 1)", "!x", "valid(x)", "x ? true : x < 1"].into_iter().all(is_condition));
    assert!(!["x", "(x > 1) * 2", "x > 1 ? 2 : 3", "x & 1"].into_iter().any(is_condition));
}

#[test]
fn an_error_marks_its_cause() {
    for (text, marked, said) in [
        ("1 + adc.im0", "adc.im0", "did you mean `adc.in0`"),
        ("sqr(x)", "sqr", "did you mean `sqrt`"),
        ("atan2(x)", "atan2", "takes two values, but is given 1"),
        ("x = 1", "=", "compare with `==`"),
        ("1 < x < 5", "<", "cannot be chained"),
        ("2x", "2x", "multiply with `*`"),
        ("(x", "", "`)` is missing at the end"),
        ("x 2", "2", "an operator is missing before `2`"),
        ("x[x]", "x", "the number of an element"),
        ("1e999", "1e999", "not a number"),
    ] {
        let error = Expression::compile(text, &mut lookup).unwrap_err();
        assert_eq!(&text[error.span.clone()], marked, "{text}");
        assert!(error.to_string().contains(said), "{error}");
    }
}

#[test]
fn an_error_in_a_file_has_the_column_of_its_cause() {
    let root = Source::new("loop.yaml", "when: \"x > 1 && lots\"\n").yaml().unwrap();
    let node = &root.entries(&mut Diagnostics::default())[0].node;
    let error = Expression::read(node, &mut lookup).unwrap_err().to_string();
    assert!(error.starts_with("loop.yaml:1:17: error: unknown signal `lots`"), "{error}");
}

#[test]
fn depth_and_length_are_limited() {
    assert_eq!(value(&format!("{}1{}", "(1+".repeat(31), ")".repeat(31))), 32.0);
    assert_eq!(value(&["1"; 8000].join("+")), 8000.0);
    for opening in ["(", "-", "2^", "1?1:", "not ", "abs(", "1|1+1*(", "1+1+1+1+"] {
        let text = opening.repeat(2100) + "1";
        let error = Expression::compile(&text, &mut lookup).unwrap_err();
        assert!(error.fix.contains("split it"), "{error}");
    }
}

/// A fully bracketed formula, and its value.
fn formula() -> impl Strategy<Value = (String, f64)> {
    let leaf = (1..100).prop_map(|number: i32| (number.to_string(), f64::from(number)));
    leaf.prop_recursive(6, 40, 2, |inner| {
        (inner.clone(), 0..3, inner).prop_map(|((left, a), op, (right, b))| match op {
            0 => (format!("({left} - {right})"), a - b),
            1 => (format!("({left} * -{right})"), a * -b),
            _ => (format!("({left} < {right} ? {right} : 7)"), if a < b { b } else { 7.0 }),
        })
    })
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(500))]
    #[test]
    fn a_formula_has_its_value((text, wanted) in formula()) {
        prop_assert_eq!(value(&text), wanted);
    }

    #[test]
    fn any_text_runs_or_is_refused(text in r#"([-+*^<=&|!?:(),'.é\[\] ]|x|1|e|0x|min|if|not){0,12}"#) {
        match Expression::compile(&text, &mut lookup) {
            Ok(expression) => _ = expression.evaluate(|slot| VALUES[slot]),
            Err(error) => prop_assert!(text.get(error.span).is_some()),
        }
    }
}
