//! The words and punctuation of an access file.

use std::iter::Peekable;

use tactum_config::{Diagnostic, Place, Source};
use tactum_core::text;

use crate::quotes::quoted_length;

pub(super) struct Token<'a> {
    pub text: &'a str,
    is_punctuation: bool,
    pub place: Place,
}

pub(super) struct Tokens<'a> {
    rest: Peekable<std::vec::IntoIter<Token<'a>>>,
    /// Of the token taken last.
    place: Place,
}

impl<'a> Tokens<'a> {
    pub fn read(source: &'a Source) -> Result<Self, Diagnostic> {
        let mut tokens = Vec::new();
        for (line, mut rest) in (1..).zip(source.text().lines()) {
            let mut column = 1;
            while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
                let here = |width| source.place(line, column, width);
                let is_bare = |c: char| c.is_alphanumeric() || "_-+:.[]<>;".contains(c);
                let is_punctuation = "(){},".contains(first);
                let length = match first {
                    '"' => quoted_length(rest).ok_or_else(|| {
                        here(1)
                            .error("this string does not end on its line", "add the closing `\"`")
                    })?,
                    _ if is_bare(first) => rest.find(|c| !is_bare(c)).unwrap_or(rest.len()),
                    _ if is_punctuation || first.is_whitespace() => first.len_utf8(),
                    '$' => return Err(unexpanded(&here(1))),
                    _ => {
                        let cause = format!("`{first}` cannot stand outside quotes");
                        return Err(here(1).error(
                            cause,
                            "put the name in double quotes, or start a comment with `#`",
                        ));
                    }
                };
                let (written, after) = rest.split_at(length);
                let width = written.chars().count();
                if written.contains("$(") || written.contains("${") {
                    return Err(unexpanded(&here(width)));
                } else if !first.is_whitespace() {
                    let text = if first == '"' { &written[1..length - 1] } else { written };
                    tokens.push(Token { text, is_punctuation, place: here(width) });
                }
                (rest, column) = (after, column + width);
            }
        }
        Ok(Self { rest: tokens.into_iter().peekable(), place: source.whole() })
    }

    pub fn is_empty(&mut self) -> bool {
        self.rest.peek().is_none()
    }

    /// Takes the next token if it is this punctuation.
    pub fn skip(&mut self, mark: &str) -> bool {
        self.take_if(|token| token.is_punctuation && token.text == mark).is_some()
    }

    pub fn expect(&mut self, mark: &str) -> Result<(), Diagnostic> {
        if self.skip(mark) { Ok(()) } else { Err(self.missing(&format!("`{mark}`"))) }
    }

    /// `what` describes it, for the error.
    pub fn word(&mut self, what: &str) -> Result<Token<'a>, Diagnostic> {
        self.take_if(|token| !token.is_punctuation).ok_or_else(|| self.missing(what))
    }

    /// Names with commas between them, up to and with `end`.
    pub fn list(&mut self, end: &str) -> Result<Vec<Token<'a>>, Diagnostic> {
        let mut names = vec![self.word("a name")?];
        while self.skip(",") {
            names.push(self.word("a name")?);
        }
        if self.skip(end) { Ok(names) } else { Err(self.missing(&format!("`,` or `{end}`"))) }
    }

    /// `( name )`
    pub fn argument(&mut self) -> Result<Token<'a>, Diagnostic> {
        self.expect("(")?;
        let name = self.word("a name")?;
        self.expect(")").map(|()| name)
    }

    fn take_if(&mut self, wanted: impl FnOnce(&Token) -> bool) -> Option<Token<'a>> {
        self.rest.next_if(wanted).inspect(|token| self.place = token.place.clone())
    }

    fn missing(&mut self, what: &str) -> Diagnostic {
        match self.rest.peek() {
            Some(token) => token.place.error(
                format!("expected {what}, but found `{}`", text::excerpt(token.text)),
                "check the brackets and commas before it",
            ),
            None => {
                self.place.error(format!("the file ends where {what} should follow"), "complete it")
            }
        }
    }
}

fn unexpanded(place: &Place) -> Diagnostic {
    place.error("this macro has no value", "define it, or write out the name")
}
