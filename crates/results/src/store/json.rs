//! JSON that people can read and that stays small: one field per line, lists of values on one.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::{ResultFile, Run};

/// The text of `result.json`, ending in a newline.
pub fn to_json(result: &ResultFile) -> String {
    pretty(result)
}

pub(super) fn pretty(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, value).expect("all keys are strings, and a vector takes every write");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

pub(super) fn write(mut out: impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(&mut out, Layout::default()))?;
    out.write_all(b"\n")
}

/// Runs as they stand in a result's list.
pub(super) fn write_runs(mut out: impl Write, runs: &[Run], follow_others: bool) -> io::Result<()> {
    for (index, run) in runs.iter().enumerate() {
        if follow_others || index > 0 {
            out.write_all(b",")?;
        }
        let open = [false, true].map(|is_array| Container { is_array, multiline: true }).into();
        run.serialize(&mut Serializer::with_formatter(&mut out, Layout { open }))?;
    }
    Ok(())
}

/// `result` with more runs before its own. `earlier` is what [`write_runs`] made of at least one.
pub(super) fn write_after(
    out: &mut dyn Write,
    earlier: &mut impl Read,
    mut result: ResultFile,
) -> io::Result<()> {
    // No text can hold it, since a line break in a text is escaped.
    const OPENING: &str = "\n  \"runs\": [";
    let own = std::mem::take(&mut result.runs);
    let frame = pretty(&result);
    let (before, after) = frame.split_once(OPENING).expect("every result has a list of runs");
    write!(out, "{before}{OPENING}")?;
    io::copy(earlier, out)?;
    write_runs(&mut *out, &own, true)?;
    write!(out, "\n  {after}")
}

#[derive(Default)]
struct Layout {
    open: Vec<Container>,
}

struct Container {
    is_array: bool,
    multiline: bool,
}

impl Layout {
    fn new_line<W: Write + ?Sized>(&self, out: &mut W) -> io::Result<()> {
        out.write_all(b"\n")?;
        self.open.iter().try_for_each(|_| out.write_all(b"  "))
    }

    fn break_container<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        if let Some(container) = self.open.last_mut() {
            container.multiline = true;
        }
        self.new_line(out)
    }

    fn close<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        if self.open.pop().is_some_and(|container| container.multiline) {
            self.new_line(out)?;
        }
        out.write_all(bracket)
    }
}

impl Formatter for Layout {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open.push(Container { is_array: true, multiline: false });
        out.write_all(b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        if self.open.last().is_some_and(|container| container.is_array) {
            self.break_container(out)?;
        }
        self.open.push(Container { is_array: false, multiline: false });
        out.write_all(b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        if !first {
            out.write_all(b",")?;
        }
        self.break_container(out)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_objects_take_lines_of_their_own() {
        let value = serde_json::json!({"a": [[1, 2], [3, null]], "b": [{"c": {}}, {}], "d": []});
        let expected = r#"{
  "a": [[1,2],[3,null]],
  "b": [
    {
      "c": {}
    },
    {}
  ],
  "d": []
}
"#;
        assert_eq!(super::pretty(&value), expected);
    }
}
