//! Reference pages, in Markdown.

use std::fmt::Write;

use crate::schema::{Accepts, Arity, Kind};
use crate::{Parameter, Port, Registry, Schema};

/// Every type of block and device.
pub fn reference(registry: &Registry) -> String {
    let mut text = String::from(
        "# Blocks and devices\n\nThe types that a [loop file](control.md) may name. \
         `tactum blocks` prints this page, and `tactum blocks pid` one entry.\n\
         A *live* parameter can be changed while the loop runs. A *late* input is read after \
         all blocks have run, so it may close a loop.\n",
    );
    let sections = super::sections(registry);
    for (section, schemas) in &sections {
        let _ = write!(text, "\n| Under `{section}:` | |\n|---|---|\n");
        for Schema { name, summary, .. } in schemas {
            let _ = writeln!(text, "| [`{name}`](#{name}) | {} |", cell(summary));
        }
    }
    for schema in sections.iter().flat_map(|(_, schemas)| schemas) {
        let _ = write!(text, "\n{}", page(schema));
    }
    text
}

/// One type.
pub fn page(schema: &Schema) -> String {
    let mut text = format!("## {}\n\n{}\n", schema.name, schema.summary);
    if !schema.details.is_empty() {
        let _ = write!(text, "\n{}\n", schema.details.trim_end());
    }
    if !schema.example.is_empty() {
        let _ = write!(text, "\n```yaml\n{}\n```\n", schema.example.trim_end());
    }
    if !schema.inputs.is_empty() || !schema.parameters.is_empty() {
        text.push_str("\n| Key | Takes | Default | |\n|---|---|---|---|\n");
    }
    for port in &schema.inputs {
        let default = if port.optional { "none" } else { "required" };
        let _ = writeln!(
            text,
            "| `{}` | {} | {default} | {} |",
            port.key,
            signal(port),
            cell(&port.doc)
        );
    }
    for parameter in &schema.parameters {
        let (key, live) = (&parameter.key, if parameter.tunable { "; live" } else { "" });
        let (takes, default, doc) = (setting(parameter), default(parameter), cell(&parameter.doc));
        let _ = writeln!(text, "| `{key}` | {takes}{live} | {default} | {doc} |");
    }
    if !schema.outputs.is_empty() {
        text.push_str("\n| Signal | |\n|---|---|\n");
    }
    for (name, doc) in &schema.outputs {
        let dot = if name.is_empty() { "" } else { "." };
        let _ = writeln!(text, "| `NAME{dot}{name}` | {} |", cell(doc));
    }
    text
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|").replace('\n', " ")
}

fn signal(port: &Port) -> String {
    let kind = match port.accepts {
        Accepts::Any => "",
        Accepts::Integer => "integer ",
        Accepts::Flag => "`bool` ",
    };
    let what = match port.arity {
        Arity::One => format!("{kind}signal{}", if port.arrays { " or array" } else { "" }),
        Arity::List => {
            format!("list of {kind}signals{}", if port.arrays { " or arrays" } else { "" })
        }
        Arity::Named => format!("named {kind}signals"),
    };
    if port.late { format!("{what}; late") } else { what }
}

fn setting(parameter: &Parameter) -> String {
    let noun = match (&parameter.kind, &*parameter.unit) {
        (Kind::Flag, _) => return "`true` or `false`".into(),
        (Kind::Choice(words), _) => return format!("`{}`", words.join("`, `")),
        (Kind::Number, "s") => "time",
        (Kind::Number, "Hz") => "frequency",
        (Kind::Number, _) => "number",
        (Kind::Integer, _) => "integer",
        (Kind::Numbers, _) => "number or list",
        (Kind::Limits, _) => "`[low, high]`",
        (Kind::Matrix, _) => "list of rows",
        (Kind::Text, _) => "text",
        (Kind::Path, _) => "file",
        (Kind::Tree, _) => "see above",
    };
    match parameter.range_in_words() {
        Some(range) => format!("{noun}, {range}"),
        None if parameter.unit.is_empty() => noun.into(),
        None => format!("{noun}, in {}", parameter.unit),
    }
}

fn default(parameter: &Parameter) -> String {
    let Some(default) = &parameter.default else {
        return if parameter.optional { "none" } else { "required" }.into();
    };
    match (&default.word, &default.numbers[..]) {
        (Some(word), _) => format!("`{word}`"),
        (None, [flag]) if parameter.kind == Kind::Flag => format!("`{}`", *flag != 0.0),
        (None, [number]) => format!("`{number}`"),
        (None, numbers) => {
            format!("`[{}]`", numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(", "))
        }
    }
}
