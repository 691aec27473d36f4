use proptest::prelude::*;
use tactum_epics::calc::{Machine, Problem, compile};
use tactum_testkit::{samples, seeded};

/// With A to L from 1 to 12, and VAL 100.
fn value(expression: &str) -> Result<f64, Problem> {
    let program = compile(expression.as_bytes()).map_err(|error| error.problem)?;
    let inputs = std::array::from_fn(|index| index as f64 + 1.0);
    Ok(Machine::default().evaluate(&mut (program, inputs), 100.0).unwrap())
}

#[test]
fn every_result_of_bases_evaluator_holds() {
    let Some(folder) = samples("epics/captures") else { return };
    let table = std::fs::read_to_string(folder.join("calc-results.tsv")).unwrap();
    let rows: Vec<_> = table.lines().skip(1).filter_map(|row| row.split_once('\t')).collect();
    assert!(rows.len() >= 90);
    for (expression, expected) in rows {
        let ours = value(expression).ok().map(|value| value.to_string());
        assert_eq!(
            ours,
            expected.parse::<f64>().ok().map(|value| value.to_string()),
            "{expression}"
        );
    }
}

#[test]
fn the_longest_expressions_fit() {
    assert_eq!(value(&format!("{}1", "1+".repeat(39))), Ok(40.0));
    assert_eq!(value(&format!("{}1", "-".repeat(78))), Ok(1.0));
    assert_eq!(value(&format!("{}1{}", "(".repeat(39), ")".repeat(39))), Ok(1.0));
    assert_eq!(value(&format!("ISNAN({}A)", "A,".repeat(35))), Ok(0.0));
    assert_eq!(value(&format!("{}1", "1+".repeat(40))), Err(Problem::TooLong));
    assert!(value("RNDM").is_ok_and(|random| (0.0..1.0).contains(&random)));
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn whatever_compiles_can_be_evaluated(text in "(A|L|1|\\.|e|0x|MAX|NOT|ATAN2|:=|[-+*/%(),?:;<>=!& é]){0,12}") {
        let _ = value(&text);
    }
}
