//! The tree of a file, and its values as the types that a reader wants.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

use tactum_core::{Refused, text};

use crate::{Diagnostic, Diagnostics, Place, suggest};

#[derive(Clone)]
pub struct Node {
    /// Of a scalar its text; of anything else the key that it stands under, if there is one.
    pub place: Place,
    pub value: Value,
    /// The nearest key above, for messages.
    pub(crate) key: Option<Arc<str>>,
}

/// No scalar is given a type before a reader asks: `012345`, `no` and `44:44` stay as written.
#[derive(Clone)]
pub enum Value {
    Empty,
    Text(Arc<str>),
    List(Arc<[Node]>),
    /// In the file's order, with any repeated keys.
    Map(Arc<[Entry]>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: Arc<str>,
    pub key_place: Place,
    pub node: Node,
}

/// A map whose keys have been checked.
pub struct Fields<'a> {
    map: &'a Node,
    entries: Vec<&'a Entry>,
}

/// Shows no value, since it may be a secret.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.place)
    }
}

impl Node {
    /// "`key` must be `wanted`, but is `value`".
    pub fn mismatch(&self, wanted: &str, fix: impl Into<String>) -> Diagnostic {
        let found = match &self.value {
            Value::Empty => "is empty".into(),
            Value::Text(_) if self.place.is_secret() => "is not".into(),
            Value::Text(text) => format!("is `{}`", text::excerpt(text)),
            Value::List(_) => "is a list".into(),
            Value::Map(_) => "holds keys".into(),
        };
        self.place.error(format!("{} must be {wanted}, but {found}", self.subject()), fix)
    }

    fn subject(&self) -> String {
        self.key.as_deref().map_or("the file".into(), |key| format!("`{}`", text::excerpt(key)))
    }

    pub fn text(&self) -> Result<&str, Diagnostic> {
        match &self.value {
            Value::Text(text) => Ok(text),
            Value::Empty => Err(self.mismatch("a single value", "write one after the colon")),
            _ => Err(self.mismatch(
                "a single value",
                "check the indentation below it, or put the value in quotes",
            )),
        }
    }

    /// For a type whose error reads "cause\nfix: …", such as a time or a MAC address.
    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<T, Diagnostic> {
        self.text()?.trim().parse().map_err(|error: T::Err| {
            if self.place.is_secret() {
                return self.mismatch("valid", "correct the value");
            }
            let Refused { cause, fix } =
                Refused::from_message(&error.to_string(), "correct the value");
            self.place.error(format!("{}: {cause}", self.subject()), fix)
        })
    }

    /// Decimal, even with leading zeros, or hexadecimal after `0x`.
    pub fn integer<T>(&self, range: RangeInclusive<T>) -> Result<T, Diagnostic>
    where
        T: TryFrom<i128> + PartialOrd + Display,
    {
        let fitting = text::integer::<T>(self.text()?.trim());
        fitting.filter(|number| range.contains(number)).ok_or_else(|| {
            let wanted = format!("a whole number from {} to {}", range.start(), range.end());
            self.mismatch(&wanted, "write a number in that range, without unit or separators")
        })
    }

    pub fn boolean(&self) -> Result<bool, Diagnostic> {
        match self.text()?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.mismatch("true or false", "write `true` or `false`")),
        }
    }

    /// One of some words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Diagnostic> {
        let text = self.text()?.trim();
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            let fix = suggest(text, words.iter().copied(), "write one of those");
            self.mismatch(&format!("one of {}", words.join(", ")), fix)
        })
    }

    /// An empty value is a list of none, and any other that is not a list is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::Empty => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A map whose keys the user chooses. A repeated key is an error, and left out.
    pub fn entries(&self, found: &mut Diagnostics) -> Vec<&Entry> {
        let all: &[Entry] = match &self.value {
            Value::Map(entries) => entries,
            Value::Empty => &[],
            _ => {
                let fix = "write each setting as `key: value`, with a space after the colon";
                found.push(self.mismatch("keys with values", fix));
                &[]
            }
        };
        let mut seen = BTreeMap::new();
        let is_first =
            |entry: &&Entry| match seen.insert(entry.key.clone(), entry.key_place.clone()) {
                None => true,
                Some(earlier) => {
                    let cause = format!("`{}` is given twice", text::excerpt(&entry.key));
                    found.push(entry.key_place.error(cause, "remove one").against(&earlier));
                    false
                }
            };
        all.iter().filter(is_first).collect()
    }

    /// A map with fixed keys. Any other key is an error, with a suggestion.
    pub fn fields(&self, known: &[&str], found: &mut Diagnostics) -> Fields<'_> {
        let entries = self.entries(found);
        for entry in entries.iter().filter(|entry| !known.contains(&&*entry.key)) {
            if found.is_full() {
                break;
            }
            let listed = format!("the keys here are {}", known.join(", "));
            found.push(entry.unknown(known.iter().copied(), &listed));
        }
        Fields { map: self, entries }
    }
}

impl Entry {
    /// The error for an unknown key. `otherwise` is the fix if no known key is close to it.
    pub fn unknown<'a>(
        &self,
        known: impl IntoIterator<Item = &'a str>,
        otherwise: &str,
    ) -> Diagnostic {
        let fix = suggest(&self.key, known, otherwise);
        // Without a space after its colon, a secret becomes part of the key.
        let shown = match self.key_place.is_secret() {
            true => self.key.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default(),
            false => &self.key,
        };
        // The value of a key that nobody knows may be a secret too.
        self.key_place
            .hiding_the_rest()
            .error(format!("unknown key `{}`", text::excerpt(shown)), fix)
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.entries.iter().find(|entry| &*entry.key == key).map(|entry| &entry.node)
    }

    pub fn require(&self, key: &str) -> Result<&'a Node, Diagnostic> {
        self.get(key).ok_or_else(|| {
            let cause = format!("{} lacks `{key}`", self.map.subject());
            self.map.place.error(cause, format!("add `{key}: …`"))
        })
    }
}
