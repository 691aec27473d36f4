//! Changing a text by its words, numbers and lines.
//!
//! A change of bytes breaks the syntax nearly every time, and libFuzzer cannot see which words a
//! parser compares with. These changes mostly get past the syntax, to what is made of the values.

use std::collections::BTreeSet;
use std::ops::Range;

use tactum_core::random::Dice;

use crate::{Seeds, Target};

const NUMBERS: &str = "0 1 2 3 -1 -0 7 8 16 63 64 65 127 128 239 240 255 256 1000 1490 4095 4096 \
    32767 32768 65535 65536 1000000 2147483647 2147483648 -2147483648 4294967295 4294967296 \
    9223372036854775807 -9223372036854775808 18446744073709551615 99999999999999999999999 \
    0.5 0.000001 1e-320 1e18 1e308 -1e308 nan inf 0xffffffff";
const VALUES: [&str; 16] = [
    "",
    "\"\"",
    "[]",
    "{}",
    "[0, 0]",
    "[1, -1]",
    "[[1]]",
    "true",
    "0s",
    "1ns",
    "1ms",
    "3650d",
    "100%",
    "é€",
    "\"\\e[2J\"",
    "\u{9b}",
];

/// What is worth trying on a target.
pub struct Vocabulary {
    /// Of its seeds, and those in quotes in its parser's source.
    words: Vec<String>,
    /// Of its seeds, without their indentation.
    lines: Vec<String>,
}

impl Vocabulary {
    pub fn of(target: &Target, seeds: &Seeds) -> Self {
        let (mut words, mut lines) = (BTreeSet::new(), BTreeSet::new());
        for seed in (target.seeds)(seeds).iter().filter_map(|seed| as_text(seed)) {
            for line in seed.lines().map(str::trim).filter(|line| !line.starts_with("# ")) {
                words.extend(spans(line, is_in_word).map(|span| line[span].to_owned()));
                lines.insert(line.to_owned());
            }
        }
        let folder = format!("../crates/{}/src", target.field);
        for source in (Seeds { samples: None }).files(&[&folder], &["rs"]) {
            let source = String::from_utf8_lossy(&source);
            let is_word = |text: &&str| text.len() < 40 && text.chars().all(is_in_word);
            words.extend(source.split('"').filter(is_word).map(String::from));
        }
        Self { words: Vec::from_iter(words), lines: Vec::from_iter(lines) }
    }

    /// `None` for what is no text, and for one seed in four.
    pub fn mutate(&self, input: &[u8], seed: u32) -> Option<Vec<u8>> {
        let (text, dice) = (as_text(input)?, &mut Dice(seed.into()));
        let lines = Vec::from_iter(spans(text, |c| c != '\n'));
        let is_comment =
            |line: &&Range<usize>| text[(*line).clone()].trim_start().starts_with("# ");
        let lines = Vec::from_iter(lines.iter().filter(|line| !is_comment(line)));
        let place = Range::clone(pick(dice, &lines)?);
        let changed = self.change(&text[place.clone()], text, dice)?;
        Some([&text[..place.start], &changed, &text[place.end..]].concat().into_bytes())
    }

    fn change(&self, line: &str, whole: &str, dice: &mut Dice) -> Option<String> {
        let indent = &line[..line.len() - line.trim_start().len()];
        let put =
            |span: Range<usize>, new: &str| [&line[..span.start], new, &line[span.end..]].concat();
        let word = any_span(dice, line, is_in_word);
        Some(match dice.index(16) {
            0..3 => put(any_span(dice, line, |c| c.is_ascii_digit()).or(word)?, number(dice)),
            3 => put(word?, self.value(dice)?),
            4 => put(word?, pick(dice, &self.words)?),
            5 => put(word?, &whole[any_span(dice, whole, is_in_word)?]),
            6 => String::new(),
            7 => format!("{line}\n{indent}{}", whole[any_span(dice, whole, |c| c != '\n')?].trim()),
            8 => format!("{line}\n{indent}{}", pick(dice, &self.lines)?),
            9 => format!("{line}\n{indent}{}: {}", pick(dice, &self.words)?, self.value(dice)?),
            10 => {
                let entry = format!("{{ {}: {},", pick(dice, &self.words)?, self.value(dice)?);
                put(any_span(dice, line, |c| c == '{')?, &entry)
            }
            11 => {
                let stretch = any_span(dice, line, |c| c != ' ')?;
                put(stretch.clone(), &line[stretch].repeat(1 << dice.index(10)))
            }
            _ => return None,
        })
    }

    fn value(&self, dice: &mut Dice) -> Option<&str> {
        match dice.index(3) {
            0 => Some(number(dice)),
            1 => pick(dice, &VALUES).copied(),
            _ => pick(dice, &self.words).map(String::as_str),
        }
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// Each longest stretch of such characters.
fn spans(text: &str, belongs: fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + text[end..].find(belongs)?;
        end = text[start..].find(|c| !belongs(c)).map_or(text.len(), |len| start + len);
        Some(start..end)
    })
}

fn any_span(dice: &mut Dice, text: &str, belongs: fn(char) -> bool) -> Option<Range<usize>> {
    pick(dice, &Vec::from_iter(spans(text, belongs))).cloned()
}

fn number(dice: &mut Dice) -> &'static str {
    pick(dice, &Vec::from_iter(NUMBERS.split(' '))).expect("there are some")
}

fn pick<'a, T>(dice: &mut Dice, items: &'a [T]) -> Option<&'a T> {
    items.get(dice.index(items.len()))
}
