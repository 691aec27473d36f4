//! The words of a MARTe2 configuration.

use tactum_config::{Diagnostic, Place, Source};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Open,
    Close,
    Equals,
    Word(String),
    /// What stood in round brackets: a type, or a type, `|` and a formula.
    Cast(String),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub place: Place,
    /// Of its line.
    pub indentation: usize,
}

struct Cursor<'a> {
    source: &'a Source,
    rest: &'a str,
    line: usize,
    column: usize,
}

pub fn tokens(source: &Source) -> Result<Vec<Token>, Diagnostic> {
    let mut cursor = Cursor { source, rest: source.text(), line: 1, column: 1 };
    let mut tokens = Vec::new();
    let (mut line, mut indentation) = (0, 0);
    while let Some(first) = cursor.skip_blanks()? {
        if cursor.line != line {
            (line, indentation) = (cursor.line, cursor.column);
        }
        let (kind, length) = match first {
            '{' => (Kind::Open, 1),
            '}' => (Kind::Close, 1),
            '=' => (Kind::Equals, 1),
            '"' => cursor.quoted()?,
            '(' => cursor.cast()?,
            ')' => return Err(cursor.place(1).error("this bracket closes nothing", "remove it")),
            _ => {
                let ends_word = |(at, c): &(usize, char)| {
                    is_blank(*c) || "{}=\"()".contains(*c) || starts_comment(&cursor.rest[*at..])
                };
                let end = cursor.rest.char_indices().find(ends_word);
                let word = &cursor.rest[..end.map_or(cursor.rest.len(), |(at, _)| at)];
                (Kind::Word(word.into()), word.len())
            }
        };
        tokens.push(Token { kind, place: cursor.place(length), indentation });
        cursor.advance(length);
    }
    Ok(tokens)
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == '\u{feff}'
}

fn starts_comment(text: &str) -> bool {
    text.starts_with("//") || text.starts_with("/*")
}

impl Cursor<'_> {
    fn place(&self, bytes: usize) -> Place {
        self.source.place(self.line, self.column, self.rest[..bytes].chars().count())
    }

    fn advance(&mut self, bytes: usize) {
        let (passed, rest) = self.rest.split_at(bytes);
        for c in passed.chars() {
            (self.line, self.column) =
                if c == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        }
        self.rest = rest;
    }

    /// Passes blanks and comments, and gives the character after them.
    fn skip_blanks(&mut self) -> Result<Option<char>, Diagnostic> {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start_matches(is_blank).len());
            // The preprocessor leaves lines such as `# 12 "file"` behind.
            let is_line_marker =
                self.rest.strip_prefix("# ").is_some_and(|rest| rest.starts_with(char::is_numeric));
            if self.rest.starts_with("//") || is_line_marker {
                self.advance(self.rest.find('\n').unwrap_or(self.rest.len()));
            } else if let Some(comment) = self.rest.strip_prefix("/*") {
                let unclosed =
                    || self.place(2).error("this comment never ends", "end it with `*/`");
                self.advance(comment.find("*/").ok_or_else(unclosed)? + 4);
            } else if self.rest.starts_with('#') {
                let fix = "for a directive, run `cpp -P FILE` and convert its output; \
                           start a comment with `//`";
                return Err(self.place(1).error("MARTe2 does not read lines with `#`", fix));
            } else {
                return Ok(self.rest.chars().next());
            }
        }
    }

    fn quoted(&self) -> Result<(Kind, usize), Diagnostic> {
        let mut text = String::new();
        let mut characters = self.rest.char_indices().skip(1);
        while let Some((at, c)) = characters.next() {
            match c {
                '"' => return Ok((Kind::Word(text), at + 1)),
                '\\' => text.extend(characters.next().map(|(_, escaped)| match escaped {
                    'n' => '\n',
                    't' => '\t',
                    other => other,
                })),
                _ => text.push(c),
            }
        }
        Err(self.place(1).error("this quote is not closed", "close it, or an earlier one"))
    }

    fn cast(&self) -> Result<(Kind, usize), Diagnostic> {
        let mut open = 0;
        for (at, c) in self.rest.char_indices() {
            open += i32::from(c == '(') - i32::from(c == ')');
            if open == 0 {
                return Ok((Kind::Cast(self.rest[1..at].into()), at + 1));
            }
        }
        Err(self.place(1).error("this bracket is not closed", "close it with `)`"))
    }
}
