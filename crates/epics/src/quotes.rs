//! Quoted text, as all of EPICS's files write it.

/// Of the quoted text with which `text` begins, both quotes included.
pub fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\n' => return None,
            b'\\' => at += 2,
            c if c == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// Resolves C's escapes.
pub fn unescape(text: &str) -> String {
    if !text.contains('\\') {
        return text.to_owned();
    }
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, after @ ..] = rest {
        rest = after;
        let ([code, after @ ..], b'\\') = (rest, first) else {
            bytes.push(*first);
            continue;
        };
        rest = after;
        let digit = |at: usize| rest.get(at).and_then(|digit| char::from(*digit).to_digit(16));
        match (code, digit(0), digit(1)) {
            (b'x', Some(high), Some(low)) => {
                bytes.push((high * 16 + low) as u8);
                rest = &rest[2..];
            }
            _ => {
                let named = b"abfnrtv".iter().position(|name| name == code);
                bytes.push(named.map_or(*code, |index| b"\x07\x08\x0c\n\r\t\x0b"[index]));
            }
        }
    }
    String::from_utf8(bytes)
        .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect())
}
