//! From the words of a MARTe2 configuration to its tree.

use std::collections::HashMap;
use std::iter::Peekable;

use tactum_config::{Diagnostic, Place, Source};
use tactum_core::text;

use super::lexer::{self, Kind, Token};
use super::tree::{Content, Item};
use crate::expression::{Expression, Operand};

const DEPTH_LIMIT: usize = 64;

struct Parser {
    tokens: Peekable<std::vec::IntoIter<Token>>,
    /// The names of the groups that are open.
    path: Vec<String>,
    /// The numbers so far, by their paths, for formulas.
    numbers: HashMap<String, f64>,
    /// The first group that was closed further left than it began, which is where a missing brace
    /// most likely belongs.
    suspect: Option<Place>,
}

/// The whole file, as a group without a name.
pub fn parse(source: &Source) -> Result<Item, Diagnostic> {
    if source.text().trim_start().starts_with(['{', '<']) {
        let fix = "turn it into the standard form first, with the CfgToCfg tool of MARTe2-utils";
        return Err(source.whole().error("is JSON or XML, not MARTe2's standard form", fix));
    }
    let tokens = lexer::tokens(source)?.into_iter().peekable();
    let mut parser = Parser { tokens, path: Vec::new(), numbers: HashMap::new(), suspect: None };
    let mut items = Vec::new();
    while let Some(name) = parser.tokens.next() {
        items.push(parser.entry(name)?);
    }
    Ok(Item::new("", source.whole(), Content::Group(items)))
}

impl Parser {
    fn entry(&mut self, name: Token) -> Result<Item, Diagnostic> {
        let written = match &name.kind {
            Kind::Word(word) => word,
            Kind::Close => {
                let fix = "remove it, or add the `{` that is missing above";
                return Err(name.place.error("this brace closes nothing", fix));
            }
            _ => return Err(name.place.error("a name is missing here", "write `Name = value`")),
        };
        if self.take(&Kind::Equals).is_none() {
            let cause = format!("`=` is missing after `{}`", text::excerpt(written));
            let fix = "write `Name = value`; put text with blanks in quotes, and notes after `//`";
            return Err(name.place.error(cause, fix));
        }
        let bare = written.trim_start_matches(['+', '$']);
        self.path.push(bare.into());
        let content = self.value(&name)?;
        let item = Item::new(bare, name.place.clone(), content);
        if let Ok(number) = item.number() {
            self.numbers.insert(self.path.join("."), number);
        }
        self.path.pop();
        Ok(item)
    }

    fn value(&mut self, name: &Token) -> Result<Content, Diagnostic> {
        if self.path.len() > DEPTH_LIMIT {
            let cause = format!("groups are nested more than {DEPTH_LIMIT} deep");
            return Err(name.place.error(cause, "check that the braces above are closed"));
        }
        loop {
            let token = self.tokens.next();
            match token.map(|token| (token.kind, token.place)) {
                Some((Kind::Word(word), _)) => return Ok(Content::Scalar(word)),
                Some((Kind::Open, _)) => return self.braced(name),
                Some((Kind::Cast(cast), place)) => {
                    if let Some((type_name, formula)) = cast.split_once('|') {
                        return self.formula(type_name, formula, &place);
                    }
                }
                _ => return Err(name.place.error("this has no value", "write one after the `=`")),
            }
        }
    }

    fn formula(&self, type_name: &str, text: &str, place: &Place) -> Result<Content, Diagnostic> {
        let formula = Expression::compile(text.trim().trim_matches('"'), &mut |name| {
            let number = self.numbers.get(name.text).copied().map(Operand::Constant);
            number.ok_or_else(|| {
                let cause = format!("`{}` is not a number given above", text::excerpt(name.text));
                name.error(cause, "give its whole path, or write the number itself")
            })
        });
        let value = formula.map_err(|error| place.error(error.cause, error.fix))?.evaluate(|_| 0.0);
        let value = if type_name.contains("int") { value.trunc() } else { value };
        Ok(Content::Scalar(value.to_string()))
    }

    /// From after the opening brace.
    fn braced(&mut self, name: &Token) -> Result<Content, Diagnostic> {
        let (mut items, mut words, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            let token = self.tokens.next().ok_or_else(|| self.unclosed(name))?;
            let is_named = self.tokens.peek().is_some_and(|next| next.kind == Kind::Equals);
            match token.kind {
                Kind::Close => {
                    if token.indentation < name.indentation && self.suspect.is_none() {
                        self.suspect = Some(name.place.clone());
                    }
                    break;
                }
                Kind::Word(word) if !is_named && items.is_empty() && rows.is_empty() => {
                    words.push(word);
                }
                Kind::Open if items.is_empty() && words.is_empty() => rows.push(self.row(name)?),
                _ if words.is_empty() && rows.is_empty() => items.push(self.entry(token)?),
                _ => return Err(unclosed_list(name)),
            }
        }
        Ok(match (words.is_empty(), rows.is_empty()) {
            (false, _) => Content::Vector(words),
            (_, false) => Content::Matrix(rows),
            _ => Content::Group(items),
        })
    }

    fn row(&mut self, name: &Token) -> Result<Vec<String>, Diagnostic> {
        let mut words = Vec::new();
        loop {
            match self.tokens.next().map(|token| token.kind) {
                Some(Kind::Word(word)) => words.push(word),
                Some(Kind::Close) => return Ok(words),
                _ => return Err(unclosed_list(name)),
            }
        }
    }

    fn take(&mut self, kind: &Kind) -> Option<Token> {
        self.tokens.next_if(|token| token.kind == *kind)
    }

    fn unclosed(&self, name: &Token) -> Diagnostic {
        match &self.suspect {
            Some(place) => place.error(
                "a `}` is missing; by the indentation, it is the one of this group",
                "close the group",
            ),
            None => name.place.error("this group is not closed", "close it with `}`"),
        }
    }
}

fn unclosed_list(name: &Token) -> Diagnostic {
    let fix = "close the list with `}`, or add the `=` that is missing inside it";
    name.place.error("this is neither a list of values nor a group of `Name = value`", fix)
}
