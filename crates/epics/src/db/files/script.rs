//! The lines of a start-up script.

/// The command and its arguments. Blanks, commas and parentheses all separate. `None` if a quote
/// stays open.
pub fn words(line: &str) -> Option<Vec<String>> {
    let line = line.trim_start();
    let (mut words, line) = match line.strip_prefix('<') {
        Some(rest) => (vec!["<".to_owned()], rest),
        None => (Vec::new(), line),
    };
    let (mut word, mut quote) = (None::<String>, None);
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => word.get_or_insert_default().push(c),
            '"' | '\'' => (quote, word) = (Some(c), Some(word.unwrap_or_default())),
            '\\' => word.get_or_insert_default().extend(characters.next()),
            '#' if word.is_none() => break,
            _ if c.is_whitespace() || "(),".contains(c) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
