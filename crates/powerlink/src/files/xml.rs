//! XML within limits, with places for messages.

use roxmltree::{Document, Error, Node, ParsingOptions};
use tactum_config::{Diagnostic, Place, Source};

const DEEPEST: usize = 64;
const MOST_ATTRIBUTES: usize = 256;
const MOST_NODES: u32 = 2_000_000;
/// Finding a place takes a pass over the file, so readers give up after this many problems.
pub const MOST_PROBLEMS: usize = 60;

pub struct Xml<'a> {
    source: &'a Source,
    document: Document<'a>,
    /// The blank space before the XML declaration, which the standard does not allow.
    skipped: usize,
}

impl<'a> Xml<'a> {
    pub fn parse(source: &'a Source) -> Result<Self, Diagnostic> {
        check_shape(source)?;
        let text = source.text().trim_start();
        let skipped = source.text().len() - text.len();
        let options = ParsingOptions { nodes_limit: MOST_NODES, ..ParsingOptions::default() };
        match Document::parse_with_options(text, options) {
            Ok(document) => Ok(Self { source, document, skipped }),
            Err(error) => Err(explain(source, skipped, &error)),
        }
    }

    pub fn root(&self) -> Node<'_, 'a> {
        self.document.root_element()
    }

    pub fn place(&self, element: Node) -> Place {
        let width = element.tag_name().name().len() + 1;
        place_at(self.source, self.skipped + element.range().start, width)
    }

    /// The attribute's value, or the element if it has none.
    pub fn place_of(&self, element: Node, attribute: &str) -> Place {
        match element.attributes().find(|found| found.name() == attribute) {
            Some(found) => {
                let start = self.skipped + found.range_value().start;
                place_at(self.source, start, found.value().chars().count())
            }
            None => self.place(element),
        }
    }
}

/// The children with this name, in any namespace.
pub fn children<'a, 'input>(
    parent: Node<'a, 'input>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(move |child| child.tag_name().name() == name)
}

/// An empty attribute counts as none.
pub fn attribute<'a>(element: Node<'a, '_>, name: &str) -> Option<&'a str> {
    element.attribute(name).filter(|value| !value.trim().is_empty())
}

fn place_at(source: &Source, offset: usize, width: usize) -> Place {
    let Some(before) = source.text().get(..offset) else { return source.whole() };
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    source.place(before.matches('\n').count() + 1, before[line_start..].chars().count() + 1, width)
}

fn explain(source: &Source, skipped: usize, error: &Error) -> Diagnostic {
    let text = source.text();
    let end = || place_at(source, text.trim_end().len(), 1);
    match error {
        Error::DtdDetected => place_at(source, text.find("<!DOCTYPE").unwrap_or(0), 9).error(
            "a document type with entities is not accepted",
            "remove it; device descriptions have none",
        ),
        Error::NodesLimitReached => source.whole().error(
            format!("has more than {MOST_NODES} elements and texts"),
            "check that it is the right file",
        ),
        Error::NoRootNode => {
            source.whole().error("holds no XML", "check that it is the right file")
        }
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => {
            end().error("the XML ends too early", "the file was cut short: copy it again")
        }
        _ => {
            let at = error.pos();
            let line = at.row as usize + text[..skipped].matches('\n').count();
            let cause = error.to_string().replace(&format!(" at {at}"), "");
            source.place(line, at.col as usize, 1).error(
                format!("not well-formed XML: {cause}"),
                "correct it here, or get the file again from the device's maker",
            )
        }
    }
}

/// The parser recurses into elements and compares attributes pairwise, so both are bounded first.
fn check_shape(source: &Source) -> Result<(), Diagnostic> {
    let text = source.text();
    let (mut at, mut depth) = (0, 0_usize);
    while let Some(start) = text[at..].find('<').map(|found| at + found) {
        let rest = &text[start..];
        let opaque =
            [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>"), ("<!", ">"), ("</", ">")];
        if let Some((open, close)) = opaque.iter().find(|(open, _)| rest.starts_with(open)) {
            depth = depth.saturating_sub(usize::from(*open == "</"));
            let Some(inner) = rest[open.len()..].find(close) else { break };
            at = start + open.len() + inner;
            continue;
        }
        let (mut quote, mut attributes) = (None, 0);
        let is_end = |byte: u8| {
            match (quote, byte) {
                (None, b'"' | b'\'') => (quote, attributes) = (Some(byte), attributes + 1),
                (Some(open), _) if open == byte => quote = None,
                _ => {}
            }
            quote.is_none() && byte == b'>'
        };
        let end = rest.bytes().position(is_end);
        depth += usize::from(end.is_some_and(|end| !rest[..end].ends_with('/')));
        if depth > DEEPEST || attributes > MOST_ATTRIBUTES && end.is_some() {
            let cause = match depth > DEEPEST {
                true => format!("elements are nested more than {DEEPEST} deep"),
                false => format!("an element has more than {MOST_ATTRIBUTES} attributes"),
            };
            let fix = "look for a missing closing tag or quote before this";
            return Err(place_at(source, start, 1).error(cause, fix));
        }
        match end {
            Some(end) => at = start + end,
            None if attributes > MOST_ATTRIBUTES => {
                let fix = "look for a missing quote or `>` in it";
                return Err(place_at(source, start, 1).error("this tag never ends", fix));
            }
            None => break,
        }
    }
    Ok(())
}
