//! What a page consists of. All of it is plain text, which the template escapes.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, HtmlEscape, UndefinedBehavior, Value};
use serde::Serialize;
use tactum_core::Nanos;
use tactum_results::Finding;

use super::chart::{Chart, Trace};
use crate::tables::{Cell, Table};

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");

#[derive(Serialize)]
pub struct Page {
    pub title: String,
    pub parts: Vec<Part>,
}

#[derive(Serialize)]
pub struct Link {
    /// Counted from 1.
    pub part: usize,
    pub title: String,
    pub started: String,
    pub verdict: Verdict,
}

/// One result, one comparison, or the overview of a fleet.
#[derive(Serialize)]
pub struct Part {
    pub kind: String,
    pub title: String,
    pub subtitle: Vec<String>,
    pub verdict: Verdict,
    /// What belongs in the verdict's frame.
    pub reasons: Vec<Block>,
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub struct Verdict {
    pub word: Cell,
    pub flags: Vec<&'static str>,
    pub headline: String,
}

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "content", rename_all = "lowercase")]
pub enum Block {
    Heading(String),
    Text(String),
    Code(String),
    Caveats(Vec<String>),
    Steps(Vec<String>),
    Facts(Vec<(String, Cell)>),
    Table {
        headings: Vec<(String, usize)>,
        width: usize,
        table: Table,
    },
    Figure(Figure),
    Lanes(super::network::Lanes),
    Findings(Vec<Finding>),
    Links(Vec<Link>),
    /// Printed on one page if it fits.
    Together(Vec<Block>),
    /// Two to a row where there is room.
    Pairs(Vec<Block>),
}

#[derive(Serialize)]
pub struct Figure {
    pub title: String,
    pub remark: String,
    /// Name and maximum of each trace.
    pub legend: Vec<(String, Option<String>)>,
    pub charts: Vec<Chart>,
}

impl Figure {
    pub fn legend(traces: &[Trace]) -> Vec<(String, Option<String>)> {
        let entry = |t: &Trace| (t.name.clone(), t.maximum().map(|ns| Nanos(ns).to_string()));
        traces.iter().map(entry).collect()
    }
}

/// Nothing for a table without rows.
pub fn table(table: Table) -> Vec<Block> {
    if table.rows.is_empty() {
        return Vec::new();
    }
    let headings = table.headings().into_iter().map(|(text, span)| (text.into(), span)).collect();
    vec![Block::Table { headings, width: table.columns.len(), table }]
}

/// Nothing unless there is something to head.
pub fn headed(heading: &str, blocks: Vec<Block>) -> Vec<Block> {
    led_by(Block::Heading(heading.into()), blocks)
}

/// Nothing unless there is something to introduce.
pub fn introduced(text: &str, blocks: Vec<Block>) -> Vec<Block> {
    led_by(Block::Text(text.into()), blocks)
}

fn led_by(first: Block, mut blocks: Vec<Block>) -> Vec<Block> {
    if !blocks.is_empty() {
        blocks.insert(0, first);
    }
    blocks
}

/// Leaves out those without content.
pub fn sections<const N: usize>(all: [(&'static str, Vec<Block>); N]) -> Vec<Section> {
    let filled = all.into_iter().filter(|(_, blocks)| !blocks.is_empty());
    filled.map(|(title, blocks)| Section { title, blocks }).collect()
}

/// Escapes a sentence, and sets what stands between two backticks as code.
fn prose(text: &str) -> Value {
    let (mut html, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('`')
        && let Some((code, after)) = after.split_once('`')
    {
        html += &format!("{}<code>{}</code>", HtmlEscape(before), HtmlEscape(code));
        rest = after;
    }
    Value::from_safe_string(format!("{html}{}", HtmlEscape(rest)))
}

impl Page {
    pub fn render(self) -> String {
        let mut environment = Environment::empty();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.add_filter("prose", prose);
        let style = Value::from_safe_string(STYLE.into());
        let context = minijinja::context! { page => Serde(self), style };
        let mut html = environment
            .render_named_str("page.html", TEMPLATE, context)
            .expect("the template is fixed, and the tests reach each of its branches");
        // HTML has no way to write control characters.
        let forbidden = |c: char| c.is_control() && c != '\n' && c != '\t';
        if html.contains(forbidden) {
            html = html.replace(forbidden, "\u{fffd}");
        }
        html.push('\n');
        html
    }
}
