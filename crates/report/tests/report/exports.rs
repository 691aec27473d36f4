use tactum_report::{csv, histogram_csv, junit};
use tactum_results::Verdict;
use tactum_testkit::need_program;

use crate::{fixtures, pipe, xpath};

#[test]
fn junit_has_a_case_for_each_check_and_true_totals() {
    if !need_program("xmllint") {
        return;
    }
    let result = fixtures::qualification(14_000.0);
    let failed = result.runs.iter().filter(|run| !run.checks[0].passed).count().to_string();
    let xml = junit(&[result, fixtures::troubled(), fixtures::imported()]);
    assert_eq!(xpath(&xml, "concat(count(//testcase), ' ', /testsuites/@tests)"), "21 21");
    assert_eq!(xpath(&xml, "count(//failure)"), failed);
    assert_eq!(xpath(&xml, "string(//testsuite[1]/@failures)"), failed);
    assert_eq!(xpath(&xml, "string(//failure/@message)"), "measured 4.37 ms, limit 2 ms");
    let skipped = "concat((//skipped)[1]/@message, '|', (//skipped)[2]/@message, '|', //@skipped)";
    assert_eq!(xpath(&xml, skipped), "interrupted|skipped: the folder is read-only|2");
}

#[test]
fn junit_fails_a_failed_result_that_has_no_checks() {
    let mut result = fixtures::search();
    assert_eq!(junit(std::slice::from_ref(&result)).matches("<failure").count(), 1);
    result.verdict = Verdict::Measured;
    assert!(!junit(&[result]).contains("<failure"));
}

#[test]
fn pythons_reader_finds_the_figures_and_no_formula() {
    if !need_program("python3") {
        return;
    }
    let mut troubled = fixtures::troubled();
    troubled.runs[3].load = Some("=SUM(1,2);\"µ\"".into());
    let results = [troubled, fixtures::imported(), fixtures::network()];
    let read = |table: &str, expression: &str| {
        let program = format!(
            "import csv, sys\n\
             rows = list(csv.DictReader(sys.stdin, strict=True))\n\
             assert all(None not in row and None not in row.values() for row in rows)\n\
             print({expression})"
        );
        pipe(table, "python3", &["-X", "utf8", "-c", &program])
    };
    let cells = "len(rows), rows[6]['load'], rows[7]['max_ns'], rows[7]['lower_bounds'], \
        repr(rows[7]['missed']), int(rows[9]['min_ns']) < 0";
    assert_eq!(read(&csv(&results), cells), "10 '=SUM(1,2);\"µ\" 812000 p99_ns p999_ns '' True");
    let samples = "sum(int(row['count']) for row in rows if row['result'] == '2')";
    assert_eq!(read(&histogram_csv(&results), samples), "10000");
}
