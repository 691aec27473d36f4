//! From YAML events to a tree, within limits.

use std::collections::BTreeMap;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput};

use crate::{Diagnostic, Entry, Node, Place, Source, Value};

const DEPTH_LIMIT: usize = 64;
/// With every alias expanded, as a reader will see the tree.
const NODE_LIMIT: usize = 500_000;

pub fn parse(source: &Source) -> Result<Node, Diagnostic> {
    // The parser would take it for the end of the file.
    if let Some(line) = source.text().lines().position(|line| line.contains('\0')) {
        return Err(source.place(line + 1, 1, 1).error("holds a NUL character", "remove it"));
    }
    let events = Parser::new_from_str(source.text());
    let mut builder = Builder { source, events, anchors: BTreeMap::new(), nodes: 0, deepest: 0 };
    let mut root = Node { place: source.whole(), value: Value::Empty, key: None };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            event => match (&root.value, builder.node(event, None, 0)?) {
                (_, Node { value: Value::Empty, .. }) => {}
                (Value::Empty, node) => root = node,
                (_, second) => {
                    let fix = "remove the `---` above, or start a title or remark with `#`";
                    return Err(second.place.error("a second YAML document starts here", fix));
                }
            },
        }
    }
}

struct Builder<'a> {
    source: &'a Source,
    events: Parser<'a, StrInput<'a>>,
    anchors: BTreeMap<usize, Anchored>,
    nodes: usize,
    deepest: usize,
}

struct Anchored {
    node: Node,
    nodes: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Diagnostic> {
        let event = self.events.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| self.syntax(&error))
    }

    fn node(
        &mut self,
        (event, span): (Event<'a>, Span),
        key: Option<&Arc<str>>,
        depth: usize,
    ) -> Result<Node, Diagnostic> {
        let mut place = self.place(span);
        let (nodes_before, deepest_outside) = (self.nodes, std::mem::take(&mut self.deepest));
        self.count(1, depth, &place)?;
        let (value, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) if matches!(&*text, "" | "~") => {
                (Value::Empty, anchor)
            }
            Event::Scalar(text, _, anchor, _) => (Value::Text(text.into()), anchor),
            Event::SequenceStart(anchor, _) => (self.list(key, depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => {
                let Some(Anchored { node, nodes, height }) = self.anchors.get(&anchor) else {
                    return Err(place.error("an alias refers to itself", "write the value out"));
                };
                let (node, nodes, height) = (node.clone(), *nodes, *height);
                self.count(nodes, depth + height, &place)?;
                // A value that was secret where it was defined stays so.
                if node.place.is_secret() {
                    place = node.place;
                }
                (node.value, 0)
            }
            _ => return Err(place.error("the file ends too early", "complete the last entry")),
        };
        let node = Node { place, value, key: key.cloned() };
        if anchor != 0 {
            let (nodes, height) = (self.nodes - nodes_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { node: node.clone(), nodes, height });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(node)
    }

    fn list(&mut self, key: Option<&Arc<str>>, depth: usize) -> Result<Value, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items.into())),
                event => items.push(self.node(event, key, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Diagnostic> {
        let mut entries = Vec::new();
        loop {
            let Node { place: key_place, value, .. } = match self.next()? {
                (Event::MappingEnd, _) => return Ok(Value::Map(entries.into())),
                event => self.node(event, None, depth + 1)?,
            };
            let Value::Text(key) = value else {
                return Err(key_place.error("a key must be a word", "write `key: value`"));
            };
            // YAML takes a no-break space for a letter, but nobody can see one in a key.
            let key: Arc<str> = key.trim().into();
            let event = self.next()?;
            let mut node = self.node(event, Some(&key), depth + 1)?;
            if !matches!(node.value, Value::Text(_)) {
                node.place = key_place.clone();
            }
            entries.push(Entry { key, key_place, node });
        }
    }

    fn count(&mut self, nodes: usize, depth: usize, place: &Place) -> Result<(), Diagnostic> {
        self.nodes += nodes;
        self.deepest = self.deepest.max(depth);
        if depth > DEPTH_LIMIT {
            let cause = format!("nested more than {DEPTH_LIMIT} levels deep");
            return Err(place.error(cause, "check brackets and indentation"));
        }
        if self.nodes > NODE_LIMIT {
            let cause = format!("more than {NODE_LIMIT} keys and values, with aliases expanded");
            return Err(place.error(cause, "check that it is the right file"));
        }
        Ok(())
    }

    fn place(&self, Span { start, end }: Span) -> Place {
        let on_one_line = start.line() == end.line();
        let width = if on_one_line { end.col().saturating_sub(start.col()) } else { usize::MAX };
        self.source.place(start.line(), start.col() + 1, width)
    }

    fn syntax(&self, error: &ScanError) -> Diagnostic {
        let place = self.place(Span::new(*error.marker(), *error.marker()));
        let line = self.source.text().lines().nth(error.marker().line().saturating_sub(1));
        let before = || line.unwrap_or_default().chars().take(place.column() as usize);
        let info = error.info();
        let fix = if info.contains("tab") || before().any(|c| c == '\t') {
            "indent with spaces, not tabs"
        } else if line.is_some_and(|line| line.starts_with("```")) {
            "remove the ``` lines, which came along from a Markdown page"
        } else if self.source.text().contains(":\u{a0}") || before().any(|c| c == '\u{a0}') {
            "replace the no-break spaces, which came along from a web page, with ordinary ones"
        } else if info.contains("quot") {
            "close the quotes; inside double quotes a backslash is written `\\\\`"
        } else if info.contains("flow") {
            "close each `[` and `{`, and separate their items with commas"
        } else if info.contains("anchor") || info.contains("alias") {
            "put a value that starts with `*` or `&` in quotes"
        } else {
            "check that this line and the one above read `key: value` and are indented like their \
             neighbours; start a title or remark with `#`"
        };
        // The parser quotes a character that it did not expect.
        let info = if place.is_secret() { info.split('`').next().unwrap_or(info) } else { info };
        place.error(format!("not valid YAML: {info}"), fix)
    }
}
