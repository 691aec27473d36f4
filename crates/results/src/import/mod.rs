//! Other tools' output as results.

mod cyclictest;
mod testbench;

use std::path::Path;
use std::str::FromStr;

use tactum_core::{Bytes, Nanos, text};

use crate::{InputError, ResultFile, read_text};

/// About 19 million samples of `cyclictest -v`.
pub const SIZE_LIMIT: Bytes = Bytes(512 << 20);

/// What the user knows and a file may not record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Microseconds are assumed where neither this nor the file tells.
    pub unit: Option<Unit>,
    pub cycle: Option<Nanos>,
    pub load: Option<String>,
    /// What to call the machine, instead of any name in the file.
    pub host: Option<String>,
}

/// The unit of the latencies in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Micros,
    Nanos,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Micros => "us",
            Self::Nanos => "ns",
        }
    }

    fn nanos(self) -> i64 {
        match self {
            Self::Micros => 1000,
            Self::Nanos => 1,
        }
    }
}

impl FromStr for Unit {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "us" | "µs" | "μs" => Ok(Self::Micros),
            "ns" => Ok(Self::Nanos),
            _ => Err(format!(
                "`{}` is not a unit of latency\nfix: use us or ns",
                text::excerpt(name)
            )),
        }
    }
}

/// Reads another tool's output. Verdict and summary are left for the caller to draw.
pub fn import(path: &Path, options: &Options) -> Result<ResultFile, InputError> {
    let text = read_text(path, SIZE_LIMIT)?;
    let outcome = if testbench::recognise(&text) {
        testbench::import(&text, options)
    } else if cyclictest::recognise(&text) {
        cyclictest::import(&text, options)
    } else {
        Err(foreign(&text))
    };
    outcome.map_err(|Refusal { line, cause, fix }| InputError {
        line,
        ..InputError::new(path, cause, fix)
    })
}

/// The tool whose output this text appears to be.
pub(crate) fn recognise(text: &str) -> Option<&'static str> {
    let testbench = testbench::recognise(text).then_some("RTC-Testbench");
    testbench.or_else(|| cyclictest::recognise(text).then_some("cyclictest"))
}

/// An [`InputError`] that does not know its file yet.
#[derive(Debug)]
struct Refusal {
    line: Option<usize>,
    cause: String,
    fix: String,
}

impl Refusal {
    fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into(), fix: fix.into() }
    }

    fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

fn foreign(text: &str) -> Refusal {
    const NAME_OUTPUT: &str = "name a file with cyclictest's status lines, histogram, -v samples \
                               or --json output, or RTC-Testbench's log file or histogram";
    // Bytes that are not UTF-8 have been read as Latin-1.
    const PACKED: [(&str, &str); 5] = [
        ("\u{1f}\u{8b}", "gunzip"),
        ("\u{fd}7zXZ", "unxz"),
        ("(\u{b5}/\u{fd}", "unzstd"),
        ("BZh9", "bunzip2"),
        ("PK\u{3}\u{4}", "unzip"),
    ];
    if let Some((_, tool)) = PACKED.iter().find(|(magic, _)| text.starts_with(magic)) {
        return Refusal::new("is compressed", format!("unpack it with {tool} first"));
    }
    let Some((line, start)) = (1..).zip(text.lines()).find(|(_, line)| !line.trim().is_empty())
    else {
        let fix = "a histogram or JSON is written only at the end of a run: let it finish";
        return Refusal::new("is empty", fix);
    };
    let start = start.trim();
    let refusal = if start.starts_with('{')
        && text.contains("\"format\"")
        && text.contains("\"runs\"")
    {
        Refusal::new("is a tactum result already", "give it to `tactum report` or `tactum compare`")
    } else if text.contains("ApplicationBaseCycleTimeNS") {
        let fix = "name the file that LogFile or StatsHistogramFile names in it";
        Refusal::new("holds RTC-Testbench's settings, not its figures", fix)
    } else if text.contains("# /dev/cpu_dma_latency") {
        let fix = "with -q cyclictest prints its figures only at its end: let it finish, or import \
                   the file that --histfile or --json named";
        Refusal::new("holds cyclictest's opening lines, but no figures", fix)
    } else {
        let start = text::excerpt(start);
        let cause =
            format!("is not cyclictest output, nor RTC-Testbench's: it begins with `{start}`");
        Refusal::new(cause, NAME_OUTPUT)
    };
    refusal.at(line)
}

fn without_escapes(line: &str) -> String {
    let mut parts = line.split('\x1b');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        plain += match part.strip_prefix('[') {
            Some(rest) => {
                rest.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, rest)| rest)
            }
            None => part,
        };
    }
    plain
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
