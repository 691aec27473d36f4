//! Every text of a result is markup, a formula and a terminal command at once.

use serde_json::Value;
use tactum_results::ResultFile;
use tactum_testkit::need_program;

use crate::{PLAIN, fixtures, pages, terminal_texts, xpath};

const HOSTILE: &str = "=</style></svg><evil a=\"'>&evil;]]>{{ 1 }}\x1b[2J\x07\0\r\u{9b}\u{ffff}";

fn poisoned(result: &ResultFile, text: &str) -> ResultFile {
    fn poison(name: &str, value: &mut Value, text: &str) {
        match value {
            _ if ["verdict", "workload", "status"].contains(&name) => {}
            Value::String(old) => old.insert_str(0, text),
            Value::Array(items) => items.iter_mut().for_each(|item| poison("", item, text)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, value)| poison(name, value, text));
                if ["hosts", "series", "counters", "settings", "read"].contains(&name) {
                    let copies = fields.clone().into_iter();
                    fields.extend(copies.map(|(key, value)| (format!("{text}{key}"), value)));
                }
            }
            _ => {}
        }
    }
    let mut value = serde_json::to_value(result).unwrap();
    poison("", &mut value, text);
    serde_json::from_value(value).unwrap()
}

fn results() -> [ResultFile; 4] {
    let mut failed = fixtures::qualification(14_000.0);
    failed.runs = failed.runs.split_off(3).into_iter().take(4).collect();
    [failed, fixtures::troubled(), fixtures::network(), fixtures::search()]
        .map(|result| poisoned(&result, HOSTILE))
}

fn has_controls(text: &str) -> bool {
    text.contains(|c: char| c.is_control() && c != '\n')
}

#[test]
fn text_stays_text_in_pages_and_terminals() {
    let results = results();
    for result in &results {
        let other = &results[0];
        for page in pages(HOSTILE, result, other) {
            assert!(page.contains("&lt;evil a=&quot;&#x27;&gt;&amp;evil;"));
            assert!(!page.contains("<evil") && !page.contains("a=\"'") && !has_controls(&page));
            assert_eq!(page.matches("</style>").count(), 1);
        }
        let texts = terminal_texts(HOSTILE, result, other, PLAIN).concat();
        assert!(texts.contains("\\u{1b}[2J") && !has_controls(&texts));
    }
}

#[test]
fn text_stays_text_in_csv() {
    let results = results();
    for table in [tactum_report::csv(&results), tactum_report::histogram_csv(&results)] {
        assert!(table.contains(",\"'=</style>"));
        assert!(!table.contains(",=") && !table.contains(",\"="));
        assert!(!table.split("\r\n").any(|line| line.contains(char::is_control)));
    }
}

#[test]
fn text_stays_text_in_junit() {
    if need_program("xmllint") {
        let xml = tactum_report::junit(&results());
        assert_eq!(xpath(&xml, "count(//evil)"), "0");
        assert!(xpath(&xml, "string(//testcase/@name)").contains("<evil a=\"'>&evil;]]>"));
    }
}
