//! Names, and their written form `id.kind/id.kind`.

use std::fmt;
use std::str::FromStr;

use tactum_core::Refused;
use tactum_core::text::excerpt;

use crate::cdr::{Decode, Decoder, Encode, Encoder, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Component {
    pub id: String,
    pub kind: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name(pub Vec<Component>);

impl FromStr for Name {
    type Err = Refused;

    fn from_str(text: &str) -> std::result::Result<Self, Refused> {
        let fix =
            r"write it as `id.kind/id.kind`, with a \ before each /, . or \ that is meant as such";
        let refuse = |what: &str| Refused {
            cause: format!("the name `{}` {what}", excerpt(text)),
            fix: fix.into(),
        };
        let (mut components, mut fields) = (Vec::new(), vec![String::new()]);
        let mut chars = text.chars();
        loop {
            let char = match chars.next() {
                Some('\\') => {
                    let escaped = chars.next().filter(|char| r"/.\".contains(*char));
                    escaped.ok_or_else(|| refuse(r"has a \ that escapes nothing"))?
                }
                Some('.') => {
                    fields.push(String::new());
                    continue;
                }
                end @ (Some('/') | None) => {
                    let (id, kind) = match fields.as_slice() {
                        [id] if id.is_empty() => return Err(refuse("has an empty part")),
                        [id] => (id.clone(), String::new()),
                        [id, kind] if id.is_empty() || !kind.is_empty() => {
                            (id.clone(), kind.clone())
                        }
                        _ => return Err(refuse("has a dot too many")),
                    };
                    components.push(Component { id, kind });
                    if end.is_none() {
                        return Ok(Self(components));
                    }
                    fields = vec![String::new()];
                    continue;
                }
                Some(char) => char,
            };
            fields.last_mut().expect("there is always a field").push(char);
        }
    }
}

impl fmt::Display for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('/', r"\/").replace('.', r"\.");
        let dot = if self.id.is_empty() || !self.kind.is_empty() { "." } else { "" };
        write!(f, "{}{dot}{}", escaped(&self.id), escaped(&self.kind))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Component::to_string).collect::<Vec<_>>().join("/"))
    }
}

impl Encode for Component {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.write(&(&self.id, &self.kind))
    }
}

impl Decode<'_> for Component {
    fn decode(decoder: &mut Decoder<'_>) -> Result<Self> {
        Ok(Self { id: decoder.read()?, kind: decoder.read()? })
    }
}

impl Encode for Name {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.write(&self.0)
    }
}

impl Decode<'_> for Name {
    fn decode(decoder: &mut Decoder<'_>) -> Result<Self> {
        decoder.read().map(Self)
    }
}
