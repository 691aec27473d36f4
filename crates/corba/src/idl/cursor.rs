//! Stepping through tokens.

use tactum_config::{Diagnostic, Place};
use tactum_core::text::excerpt;

use super::lexer::{Kind, Token, unquote};
use super::{MAX_NESTING, Result};

pub(super) struct Cursor {
    /// The last is of the kind `End`, and is never passed.
    tokens: Vec<Token>,
    pub position: usize,
    depth: usize,
}

impl Cursor {
    /// `place` stands for the end if there are no tokens.
    pub fn new(mut tokens: Vec<Token>, place: &Place) -> Self {
        let place = tokens.last().map_or(place, |last| &last.place).clone();
        tokens.push(Token { kind: Kind::End, text: "".into(), place, follows_blank: false });
        Self { tokens, position: 0, depth: 0 }
    }

    pub fn peek(&self) -> &Token {
        self.ahead(0)
    }

    pub fn ahead(&self, steps: usize) -> &Token {
        &self.tokens[(self.position + steps).min(self.tokens.len() - 1)]
    }

    pub fn place(&self) -> Place {
        self.peek().place.clone()
    }

    pub fn has_ended(&self) -> bool {
        self.peek().kind == Kind::End
    }

    pub fn take(&mut self) -> Token {
        let token = self.peek().clone();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_there = self.peek().is(text);
        self.position += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if text == ">" && self.peek().is(">>") {
            self.tokens[self.position].text = ">".into();
        } else if !self.eat(text) {
            let mut error = self.unexpected(&format!("`{text}`"));
            let before = &self.tokens[self.position.saturating_sub(1)].place;
            if text == ";" && before.line() != error.place.line() {
                (error.place, error.fix) = (before.clone(), "add a `;` after this".into());
            }
            return Err(error);
        }
        Ok(())
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.has_ended() { Ok(()) } else { Err(self.unexpected("nothing more")) }
    }

    /// Strings that follow each other are one.
    pub fn string(&mut self) -> Result<String> {
        let is_string = |token: &Token| token.kind == Kind::Quoted && token.text.ends_with('"');
        if !is_string(self.peek()) {
            return Err(self.unexpected("a string in double quotes"));
        }
        let mut text = String::new();
        while is_string(self.peek()) {
            text += &unquote(&self.take())?;
        }
        Ok(text)
    }

    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let Token { kind, text, place, .. } = self.peek();
        let found =
            if *kind == Kind::End { "the end".into() } else { format!("`{}`", excerpt(text)) };
        let fix = match &**text {
            "@" => "remove the annotation: those of IDL 4 are not supported".into(),
            "\"" | "'" => "close the quotes on this line".into(),
            "“" | "”" | "‘" | "’" => "use straight quotes".into(),
            _ => format!("write {wanted} here, or look for a slip just before"),
        };
        place.error(format!("expected {wanted}, found {found}"), fix)
    }

    pub fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(too_deep(&self.place(), "this is"));
        }
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }
}

pub(super) fn too_deep(place: &Place, what: &str) -> Diagnostic {
    place.error(format!("{what} nested more than {MAX_NESTING} deep"), "use fewer levels")
}
