//! Other tools' output as results.

use tactum_core::text;

/// The tool whose output this text appears to be.
pub(crate) fn recognise(text: &str) -> Option<&'static str> {
    let marks = ["# Histogram", "T: 0 (", "\"rt_test_version"];
    marks.iter().any(|mark| text.contains(mark)).then_some("cyclictest")
}

/// What is wrong with some JSON, without the line, and short even where it quotes a long value.
pub(crate) fn json_fault(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(start, _)| start);
    let fault = match message.rsplit_once(", expected ") {
        Some((found, expected)) => {
            format!("{}, expected {}", text::excerpt(found), text::printable(expected))
        }
        None if message == "recursion limit exceeded" => "nested more than 128 levels deep".into(),
        None => text::excerpt(message),
    };
    format!("{fault} (column {})", error.column())
}
