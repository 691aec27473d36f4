//! Results written to disk and read back.

use std::fs;
use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use tactum_results::store::{self, OutDir};
use tactum_results::{Bucket, InputError, ResultFile};
use tactum_testkit::{seeded, workspace};

const BY_HAND: &str = r#"{ "format": 1, "verdict": "measured", "hosts": { "plc": {} },
  "added_later": [[{}]],
  "runs": [ {
    "id": "a", "host": "plc", "workload": "timer", "status": "complete", "cycles": 3,
    "series": { "wakeup": { "count": 3, "min_ns": 5, "max_ns": 20,
                            "histogram": [[5, 9, 2], [10, 20, 1]] } } } ] }"#;

fn load(bytes: impl AsRef<[u8]>) -> Result<ResultFile, InputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().write_all(bytes.as_ref()).unwrap();
    store::load(file.path())
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_minimal_result_loads_however_it_was_saved() {
    let result = load(BY_HAND).unwrap();
    assert_eq!(result.runs[0].series["wakeup"].histogram, [Bucket(5, 9, 2), Bucket(10, 20, 1)]);
    assert_eq!(load(format!("\u{feff}\r\n{}", BY_HAND.replace('\n', "\r\n"))).unwrap(), result);
}

#[test]
fn bad_results_are_refused_with_line_and_cause() {
    let edited = |from, to: &str| BY_HAND.replacen(from, to, 1);
    let deep = format!(r#""settings": {{"a": {}}}, "cycles""#, "[".repeat(500) + &"]".repeat(500));
    let twice = r#"[ {"id": "a", "host": "plc", "workload": "timer", "status": "skipped"}, {"#;
    let cases = [
        (" \n".into(), None, "is empty"),
        (BY_HAND[..120].into(), Some(4), "is truncated"),
        ("\n# Histogram\n000000 000001\n".into(), Some(2), "use `tactum import`"),
        (r#"{"file_version": 1, "avg": -nan}"#.into(), Some(1), "use `tactum import`"),
        ("<html>".into(), Some(1), "begins with `<html>`"),
        ("[".repeat(2_000_000), Some(1), "not a tactum result"),
        (r#"{"a":"#.repeat(400_000), Some(1), "is truncated"),
        (r#"{"name": "package"}"#.into(), Some(1), "lacks the"),
        (r#"{"format": 2, "runs": 7}"#.into(), Some(1), "newer tactum"),
        (edited(r#""host": "plc""#, r#""host": "pc""#), Some(4), "host `pc`"),
        (edited("[ {", twice), Some(4), "shares its id"),
        (edited("[5, 9,", "[9, 5,"), Some(4), "from 9 down to 5"),
        (edited("[10, 20,", "[1, 2,"), Some(4), "out of order"),
        (edited("20, 1]", "20, 18446744073709551615]"), Some(4), "10^18 samples"),
        (edited("\"min_ns\": 5", "\"min_ns\": 21"), Some(4), "above its `max_ns`"),
        (edited("\"min_ns\": 5", "\"min_ns\": \"5\""), Some(5), "expected i64"),
        (edited("\"cycles\"", &deep), Some(4), "128 levels"),
    ];
    for (text, line, words) in cases {
        let error = load(text).unwrap_err();
        assert!(error.to_string().contains(words) && error.line == line, "{words}: {error}");
    }
}

#[test]
fn a_folder_is_reserved_and_its_result_is_never_replaced_silently() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    assert!(store::load(path).unwrap_err().cause.contains("holds no result.json"));
    let result = load(BY_HAND).unwrap();
    let out = OutDir::create(Some(path), false).unwrap();
    assert!(OutDir::create(Some(path), true).unwrap_err().cause.contains("another tactum"));
    let file = out.write_result(&result).unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), store::to_json(&result));
    drop(out);

    assert!(OutDir::create(Some(path), false).unwrap_err().fix.contains("--force"));
    drop(OutDir::create(Some(path), true).unwrap());
    assert_eq!(store::load(path).unwrap(), result);
    assert_eq!(names(path), ["result.json"]);
}

#[test]
fn nothing_is_left_of_a_run_that_wrote_nothing() {
    let folder = tempfile::tempdir().unwrap();
    drop(OutDir::create(Some(&folder.path().join("a/b")), false).unwrap());
    fs::write(folder.path().join(".tactum-draft-99999999-0"), "of a killed run").unwrap();
    drop(OutDir::create(Some(folder.path()), false).unwrap());
    assert_eq!(names(folder.path()), [""; 0]);
}

#[test]
fn default_folders_are_dated_and_distinct() {
    let folders: Vec<_> = (0..3).map(|_| OutDir::create(None, false).unwrap()).collect();
    let paths: std::collections::BTreeSet<_> =
        folders.iter().map(|o| o.path().to_owned()).collect();
    assert_eq!(paths.len(), 3);
    for path in &paths {
        let name = &path.to_str().unwrap()[..22];
        assert!(jiff::civil::DateTime::strptime("tactum-%Y%m%d-%H%M%S", name).is_ok(), "{name}");
    }
    drop(folders);
    assert!(paths.iter().all(|path| !path.exists()));
}

#[test]
fn an_unwritable_folder_is_refused_beforehand() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for path in [file.path(), &file.path().join("below"), Path::new("/proc/self/fdinfo")] {
        let error = OutDir::create(Some(path), true).unwrap_err();
        assert!(
            error.cause.contains("cannot be written") && error.fix.contains("--out"),
            "{error}"
        );
    }
}

#[test]
fn a_single_file_is_replaced_only_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let (path, link) = (folder.path().join("ci/junit.xml"), folder.path().join("link"));
    store::write_new(&path, b"one", false).unwrap();
    assert!(store::write_new(&path, b"two", false).unwrap_err().fix.contains("--force"));
    assert_eq!(fs::read(&path).unwrap(), b"one");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    store::write_new(&link, b"three", true).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"three");
    assert_eq!(names(&folder.path().join("ci")), ["junit.xml"]);
}

#[test]
fn the_time_has_seconds_and_an_offset() {
    let now = store::now();
    let age = jiff::Timestamp::now().duration_since(now.parse().unwrap());
    assert!(now.len() == 25 && (0..60).contains(&age.as_secs()), "{now}");
}

#[test]
fn the_published_schema_is_current() {
    let published = fs::read_to_string(workspace().join("docs/result.schema.json"));
    assert!(
        published.is_ok_and(|published| published == store::schema()),
        "the result format changed: run `cargo run -- schema > docs/result.schema.json`"
    );
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_text_survives_the_round_trip(words in prop::collection::vec(any::<String>(), 0..4)) {
        let mut result = load(BY_HAND).unwrap();
        result.runs[0].id = words.concat();
        result.runs[0].settings.insert(words.join("\r\n"), serde_json::json!([{}, words, [[]]]));
        prop_assert_eq!(load(store::to_json(&result)).unwrap(), result);
    }

    #[test]
    fn a_cut_is_refused_and_a_changed_byte_never_panics(at in 0..BY_HAND.len(), byte: u8) {
        prop_assert!(load(&BY_HAND[..at]).is_err());
        let mut bytes = BY_HAND.as_bytes().to_vec();
        bytes[at] = byte;
        if let Err(error) = load(bytes) {
            prop_assert_eq!(error.to_string().lines().count(), 2);
        }
    }
}
