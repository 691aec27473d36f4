//! A MARTe2 configuration as a tree that remembers what was read, so that the rest can be listed.

use std::cell::Cell;

use tactum_config::{Diagnostic, Place, closest};
use tactum_core::text;

#[derive(Debug)]
pub struct Item {
    /// Without the `+` or `$` of an object.
    pub name: String,
    pub place: Place,
    content: Content,
    read: Cell<bool>,
}

#[derive(Debug)]
pub enum Content {
    Scalar(String),
    Vector(Vec<String>),
    Matrix(Vec<Vec<String>>),
    Group(Vec<Item>),
}

impl Item {
    pub fn new(name: &str, place: Place, content: Content) -> Self {
        Self { name: name.into(), place, content, read: Cell::new(false) }
    }

    fn items(&self) -> &[Self] {
        match &self.content {
            Content::Group(items) => items,
            _ => &[],
        }
    }

    /// The groups inside. Going through them does not count as reading them.
    pub fn groups(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().filter(|item| matches!(item.content, Content::Group(_)))
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        self.read.set(true);
        self.items().iter().find(|item| item.name == name).inspect(|item| item.read.set(true))
    }

    pub fn require(&self, name: &str) -> Result<&Self, Diagnostic> {
        self.get(name).ok_or_else(|| {
            let names = self.items().iter().map(|item| item.name.as_str());
            let fix = closest(name, names).map_or(format!("add `{name} = …`"), |slip| {
                format!("is `{slip}` a slip for it?")
            });
            self.place.error(format!("`{}` lacks `{name}`", text::excerpt(&self.name)), fix)
        })
    }

    /// The single value under a name. Looking does not count as reading it.
    pub fn peek(&self, name: &str) -> Option<&str> {
        self.items().iter().find(|item| item.name == name)?.text().ok()
    }

    /// Without its library: `WaveformSin` for `WaveformGAM::WaveformSin`.
    pub fn class(&self) -> &str {
        self.peek("Class").and_then(|class| class.rsplit("::").next()).unwrap_or_default()
    }

    /// Marks keys that only concern MARTe2's own machinery.
    pub fn pass_over(&self, names: &[&str]) {
        names.iter().filter_map(|name| self.get(name)).for_each(Self::settle);
    }

    /// Marks all of this as dealt with.
    pub fn settle(&self) {
        self.read.set(true);
        self.items().iter().for_each(Self::settle);
    }

    /// Calls `found` with the outermost items that nobody has read, and the item around each.
    pub fn unread(&self, found: &mut dyn FnMut(&Self, &Self)) {
        for item in self.items().iter().filter(|item| item.name != "Class") {
            if item.read.get() { item.unread(found) } else { found(item, self) }
        }
    }

    pub fn text(&self) -> Result<&str, Diagnostic> {
        match self.words()? {
            [word] => Ok(word),
            _ => Err(self.mismatch("a single value")),
        }
    }

    /// A single value counts as a list of one.
    pub fn words(&self) -> Result<&[String], Diagnostic> {
        match &self.content {
            Content::Scalar(word) => Ok(std::slice::from_ref(word)),
            Content::Vector(words) => Ok(words),
            Content::Group(items) if items.is_empty() => Ok(&[]),
            _ => Err(self.mismatch("a value or a list of values")),
        }
    }

    pub fn number(&self) -> Result<f64, Diagnostic> {
        number(self.text()?).ok_or_else(|| self.mismatch("a number"))
    }

    pub fn number_or(&self, name: &str, default: f64) -> Result<f64, Diagnostic> {
        self.get(name).map_or(Ok(default), Self::number)
    }

    /// A matrix comes row by row.
    pub fn numbers(&self) -> Result<Vec<f64>, Diagnostic> {
        Ok(self.rows()?.concat())
    }

    /// A list counts as one row.
    pub fn rows(&self) -> Result<Vec<Vec<f64>>, Diagnostic> {
        let row = |words: &[String]| {
            let numbers: Option<Vec<_>> = words.iter().map(|word| number(word)).collect();
            numbers.filter(|row| !row.is_empty()).ok_or_else(|| self.mismatch("numbers"))
        };
        match &self.content {
            Content::Matrix(rows) => rows.iter().map(|words| row(words)).collect(),
            _ => Ok(vec![row(self.words()?)?]),
        }
    }

    pub fn mismatch(&self, wanted: &str) -> Diagnostic {
        let cause = format!("`{}` must be {wanted}", text::excerpt(&self.name));
        self.place.error(cause, "correct the value")
    }
}

fn number(word: &str) -> Option<f64> {
    let radix =
        |prefix, radix| Some(u64::from_str_radix(word.strip_prefix(prefix)?, radix).ok()? as f64);
    let whole = radix("0x", 16).or(radix("0X", 16)).or(radix("0b", 2)).or(radix("0o", 8));
    whole.or(word.parse().ok()).filter(|number| number.is_finite())
}
