//! Users' text on its way in and out.

use std::borrow::Cow;

/// Decodes a file as people save it: UTF-8 or UTF-16, with or without a byte order mark, or else
/// Latin-1. Every line ends in `\n` afterwards, so line numbers stay what an editor shows.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = match bytes {
        [0xef, 0xbb, 0xbf, rest @ ..] => utf8_or_latin1(rest),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => utf8_or_latin1(bytes),
    };
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text }
}

/// Line by line, so that a comment pasted in Latin-1 does not spoil the `µs` on another line.
fn utf8_or_latin1(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for line in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        match str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            Err(_) => text.extend(line.iter().copied().map(char::from)),
        }
    }
    text.into()
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, str> {
    char::decode_utf16(bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])))
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

/// Makes text safe for a terminal: control characters are spelt out, so none takes effect.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spelt = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(spelt).collect()
}

/// The printable start of a text, short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// Reads a whole number: decimal, even with leading zeros, or hexadecimal after `0x`.
pub fn integer<T: TryFrom<i128>>(text: &str) -> Option<T> {
    let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) if digits.starts_with(['+', '-']) => return None,
        Some(digits) => i128::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.ok()?.try_into().ok()
}

/// Two lower-case digits for each byte.
pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// A printable line for each row, in columns two spaces apart and as wide as their widest cell.
/// Those listed in `right` end flush, as numbers do. A column without any text takes no room.
pub fn columns<const N: usize>(
    rows: impl IntoIterator<Item = [String; N]>,
    right: &[usize],
) -> Vec<String> {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned()));
    let rows: Vec<_> = rows.collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let cell = |column: usize| {
            // A width in a format string panics beyond 65535.
            let padding = " ".repeat(widths[column] - row[column].chars().count());
            match right.contains(&column) {
                true => padding + row[column].as_str(),
                false => row[column].clone() + padding.as_str(),
            }
        };
        let cells: Vec<_> = (0..N).filter(|column| widths[*column] > 0).map(cell).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// A CSV cell that any reader takes as this text, on one line.
pub fn csv_cell(text: &str) -> String {
    let text = printable(text);
    // A spreadsheet would run such a cell as a formula; after an apostrophe it is text.
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    // In many locales a spreadsheet also splits at a semicolon.
    if text.contains([',', '"', ';']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

/// A command line that a POSIX shell reads back as exactly these words.
pub fn shell_line<S: AsRef<str>>(words: &[S]) -> String {
    let quoted = |word: &S| {
        let word = word.as_ref();
        let plain = |c: char| c.is_alphanumeric() || "_-+=.,:/%@".contains(c);
        if !word.is_empty() && word.chars().all(plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_and_line_end_reads_the_same() {
        let wide: Vec<u8> = "5 µs\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let marked = [&[0xff, 0xfe], wide.as_slice()].concat();
        for bytes in ["\u{feff}5 µs\nb".as_bytes(), b"5 \xb5s\r\nb", b"5 \xb5s\rb", &wide, &marked]
        {
            assert_eq!(decode(bytes), "5 µs\nb");
        }
    }

    #[test]
    fn a_latin_1_comment_leaves_the_other_lines_as_they_are() {
        assert_eq!(decode(b"# Gr\xf6\xdfe\r\ncycle: 250\xc2\xb5s"), "# Größe\ncycle: 250µs");
    }

    #[test]
    fn control_characters_never_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2Jb\n"), r"a\u{1b}[2Jb\n");
        assert_eq!(excerpt(&"é".repeat(100)).chars().count(), 61);
    }

    #[test]
    fn whole_numbers_are_decimal_or_hexadecimal_and_must_fit() {
        assert_eq!(["010", "0x1F", "0X1f", "+7"].map(integer::<u8>), [10, 31, 31, 7].map(Some));
        assert_eq!(["256", "-1", "0x", "1.0", ""].map(integer::<u8>), [None; 5]);
        assert_eq!(["-5", "0x-5"].map(integer::<i8>), [Some(-5), None]);
        assert_eq!(hex(&[0x0a, 0xf0]), "0af0");
    }

    #[test]
    fn columns_line_up_by_what_is_shown() {
        let rows = [["µs", "", "5", "x"], ["a\n", "", "100", ""]].map(|row| row.map(String::from));
        assert_eq!(columns(rows, &[2]), ["µs     5  x", r"a\n  100"]);
    }

    #[test]
    fn shell_words_are_quoted_only_where_needed() {
        let line = shell_line(&["tactum", "--load", "cmd:echo it's $HOME", ""]);
        assert_eq!(line, r"tactum --load 'cmd:echo it'\''s $HOME' ''");
    }
}
