//! From text to tokens.

use std::rc::Rc;

use tactum_config::{Place, Source};

use super::Result;

const PAIRS: [&str; 10] = ["::", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "##"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    Number,
    /// A string or character with its quotes, and its `L` if it is wide.
    Quoted,
    /// Anything else, a lone quote included: it may stand in text that `#if` leaves out.
    Sign,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub text: Rc<str>,
    pub place: Place,
    pub follows_blank: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }
}

/// As they were written, but for the amount of white space.
pub(super) fn spell(tokens: &[Token]) -> String {
    let spaced = tokens.iter().flat_map(|it| [if it.follows_blank { " " } else { "" }, &it.text]);
    spaced.collect::<String>().trim_start().into()
}

/// The tokens of each line that has any. A comment or a final `\` joins lines.
pub(super) fn lines(source: &Source) -> Result<Vec<Vec<Token>>> {
    let (mut lines, mut tokens) = (Vec::new(), Vec::new());
    let (mut rest, mut line, mut column, mut follows_blank) = (source.text(), 1, 1, false);
    while let Some(first) = rest.chars().next() {
        let (kind, length) = next(rest, first).ok_or_else(|| {
            source.place(line, column, 2).error("this comment never ends", "close it with `*/`")
        })?;
        let (text, after) = rest.split_at(length);
        if let Some(kind) = kind {
            let place = source.place(line, column, text.chars().count());
            tokens.push(Token { kind, text: text.into(), place, follows_blank });
        } else if first == '\n' && !tokens.is_empty() {
            lines.push(std::mem::take(&mut tokens));
        }
        for char in text.chars() {
            (line, column) = if char == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        (rest, follows_blank) = (after, kind.is_none());
    }
    lines.extend((!tokens.is_empty()).then_some(tokens));
    Ok(lines)
}

/// The kind, which white space has not, and the length of what `rest` starts with.
fn next(rest: &str, first: char) -> Option<(Option<Kind>, usize)> {
    let run = |part: fn(char) -> bool| rest.find(|char| !part(char)).unwrap_or(rest.len());
    let after = &rest[first.len_utf8()..];
    Some(match first {
        // DOS editors end a file with Ctrl-Z, and joined files have byte order marks within.
        '\u{1a}' | '\u{feff}' => (None, first.len_utf8()),
        _ if first.is_whitespace() => (None, first.len_utf8()),
        '\\' if after.trim_start_matches([' ', '\t']).starts_with('\n') => {
            (None, run(|char| char != '\n') + 1)
        }
        '/' if after.starts_with('/') => (None, run(|char| char != '\n')),
        '/' if after.starts_with('*') => (None, rest[2..].find("*/")? + 4),
        '"' | '\'' => quoted(rest).map_or((Some(Kind::Sign), 1), |end| (Some(Kind::Quoted), end)),
        'L' if quoted(after).is_some() => (Some(Kind::Quoted), quoted(after)? + 1),
        '0'..='9' => (Some(Kind::Number), number(rest)),
        '.' if after.starts_with(|it: char| it.is_ascii_digit()) => {
            (Some(Kind::Number), number(rest))
        }
        _ if first.is_alphabetic() || first == '_' => {
            (Some(Kind::Word), run(|char| char.is_alphanumeric() || char == '_'))
        }
        _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Some(Kind::Sign), 2),
        _ => (Some(Kind::Sign), first.len_utf8()),
    })
}

fn quoted(rest: &str) -> Option<usize> {
    let quote = rest.bytes().next().filter(|byte| b"\"'".contains(byte))?;
    // Without a limit, a long line of escaped quotes would take quadratic time.
    let mut bytes = rest.bytes().enumerate().skip(1).take(if quote == b'"' { 1 << 14 } else { 16 });
    loop {
        match bytes.next()? {
            (_, b'\n') => return None,
            (_, b'\\') => _ = bytes.next(),
            (index, byte) if byte == quote => return Some(index + 1),
            _ => {}
        }
    }
}

fn number(rest: &str) -> usize {
    let (bytes, is_hex) = (rest.as_bytes(), rest.starts_with("0x") || rest.starts_with("0X"));
    let continues = |index: usize| match bytes[index] {
        b'+' | b'-' => !is_hex && bytes[index - 1].eq_ignore_ascii_case(&b'e'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.',
    };
    (1..bytes.len()).find(|index| !continues(*index)).unwrap_or(bytes.len())
}

/// The text within the quotes of a token.
pub(super) fn unquote(token: &Token) -> Result<String> {
    let quoted = token.text.trim_start_matches('L');
    let (mut rest, mut text) = (&quoted[1..quoted.len() - 1], String::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let digits = |skip: usize, radix: u32, most: usize| {
            let count = escape[skip..].chars().take(most).take_while(|it| it.is_digit(radix));
            let end = skip + count.count();
            Some((char::from_u32(u32::from_str_radix(&escape[skip..end], radix).ok()?)?, end))
        };
        let meant = match escape.chars().next() {
            Some('x') => digits(1, 16, 2),
            Some('u') => digits(1, 16, 4),
            Some('0'..='7') => digits(0, 8, 3),
            Some('\n') => Some(('\n', 1)),
            letter => letter
                .and_then(|letter| "ntvbrfa\\?'\"".find(letter))
                .map(|index| (char::from(b"\n\t\x0b\x08\r\x0c\x07\\?'\""[index]), 1)),
        };
        let (char, length) = meant.ok_or_else(|| {
            token.place.error("a `\\` starts no escape that IDL has", "write a backslash as `\\\\`")
        })?;
        text.extend((!escape.starts_with('\n')).then_some(char));
        rest = &escape[length..];
    }
    Ok(text + rest)
}
