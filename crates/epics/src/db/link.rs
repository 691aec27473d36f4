//! Links: as they are written, and as the cycle follows them.

use super::number;
use super::record::Record;
use super::schema::Role;
use crate::quotes::{quoted_length, unescape};

/// How a link reaches its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Route {
    /// Empty, or a constant, which was loaded at the start.
    #[default]
    Nowhere,
    /// A record of the same thread, at once.
    Near,
    /// A record that may be another thread's. It is read at once, and processed later.
    Far,
    /// A write that the target's thread carries out later. The target is the relay that holds it.
    Relay,
    /// A channel of another IOC. The target numbers one of the scanner's ports.
    Remote,
    /// The target numbers a signal of the plant.
    Signal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Process {
    #[default]
    No,
    Passive,
    /// CA: as a client would.
    Client,
    /// CP: the holder, when the target posts an update.
    Holder,
    /// CPP
    PassiveHolder,
}

/// What of an alarm crosses the link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inherit {
    #[default]
    Nothing,
    Severity,
    Invalid,
    Everything,
}

/// Small enough for one cell. The default packs to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub route: Route,
    pub process: Process,
    pub inherit: Inherit,
    /// Of a TSEL: it fetches the target's time.
    pub time: bool,
    /// NPP and NMS to a near VAL of type double, so that reading it is a mere copy.
    pub plain: bool,
    pub target: u32,
    pub field: u16,
}

const PROCESS: [(&str, Process); 5] = [
    ("NPP", Process::No),
    ("CPP", Process::PassiveHolder),
    ("PP", Process::Passive),
    ("CA", Process::Client),
    ("CP", Process::Holder),
];
const INHERIT: [(&str, Inherit); 4] = [
    ("NMS", Inherit::Nothing),
    ("MSI", Inherit::Invalid),
    ("MSS", Inherit::Everything),
    ("MS", Inherit::Severity),
];

impl Link {
    pub fn pack(self) -> u64 {
        let flags = self.route as u64 | (self.process as u64) << 3 | (self.inherit as u64) << 6;
        let marks = u64::from(self.time) << 8 | u64::from(self.plain) << 9;
        flags | marks | u64::from(self.field) << 16 | u64::from(self.target) << 32
    }

    #[inline]
    pub fn unpack(bits: u64) -> Self {
        use {Inherit::*, Process::*, Route::*};
        // As literals, these would be built anew on the stack for each link.
        const ROUTES: &[Route; 8] = &[Nowhere, Near, Far, Relay, Remote, Signal, Nowhere, Nowhere];
        const PROCESSES: &[Process; 8] = &[No, Passive, Client, Holder, PassiveHolder, No, No, No];
        const INHERITS: &[Inherit; 4] = &[Nothing, Severity, Invalid, Everything];
        let part = |shift: u32, mask: u64| (bits >> shift & mask) as usize;
        Self {
            route: ROUTES[part(0, 7)],
            process: PROCESSES[part(3, 7)],
            inherit: INHERITS[part(6, 3)],
            time: part(8, 1) == 1,
            plain: part(9, 1) == 1,
            target: (bits >> 32) as u32,
            field: (bits >> 16) as u16,
        }
    }
}

impl Process {
    /// CP or CPP.
    pub fn listens(self) -> bool {
        matches!(self, Self::Holder | Self::PassiveHolder)
    }

    /// Whether an update of the link's target processes this holder.
    pub fn wakes(self, holder: &Record) -> bool {
        self == Self::Holder || self == Self::PassiveHolder && holder.is_passive()
    }
}

/// A link's text, taken apart.
pub enum Written<'a> {
    /// The elements of a constant; none if the link is empty.
    Constant(Vec<String>),
    /// `@address` or `#address`, for a driver.
    Address(&'a str),
    /// A JSON link of a kind other than `const`, or a malformed one.
    Json(&'a str),
    Channel(Named<'a>),
}

pub struct Named<'a> {
    pub channel: &'a str,
    pub process: Process,
    pub inherit: Inherit,
    /// A modifier that is none of the known ones.
    pub stray: Option<&'a str>,
}

impl<'a> Written<'a> {
    pub fn parse(text: &'a str, role: Role) -> Self {
        let text = text.trim();
        if let Some(inner) = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) {
            let (kind, value) = inner.split_once(':').unwrap_or((inner, ""));
            let kind = kind.trim().trim_matches(['"', '\'']);
            let constant = elements(value).filter(|_| kind == "const");
            return constant.map_or(Self::Json(kind), Self::Constant);
        }
        match text.bytes().next() {
            None => Self::Constant(Vec::new()),
            Some(b'@' | b'#') => Self::Address(text[1..].trim()),
            Some(b'[') if text.ends_with(']') => {
                elements(text).map_or(Self::Json("const"), Self::Constant)
            }
            _ if number::float(text).is_some() => Self::Constant(vec![text.into()]),
            _ => Self::Channel(Named::parse(text, role)),
        }
    }
}

impl<'a> Named<'a> {
    fn parse(text: &'a str, role: Role) -> Self {
        let (channel, modifiers) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        // As in EPICS, a modifier counts wherever its letters stand.
        let process = PROCESS.iter().find(|(word, _)| modifiers.contains(word)).map(|(_, it)| *it);
        let inherit = INHERIT.iter().find(|(word, _)| modifiers.contains(word)).map(|(_, it)| *it);
        let known = PROCESS.map(|(word, _)| word).into_iter().chain(INHERIT.map(|(word, _)| word));
        let stray = (modifiers.split([' ', '\t', '.', ',']))
            .find(|word| !word.is_empty() && !known.clone().any(|known| known == *word));
        let process = match (role, process.unwrap_or_default()) {
            (Role::Input, process) | (_, process @ Process::Client) => process,
            (Role::Output, Process::Holder) => Process::Client,
            (Role::Output, Process::Passive) => Process::Passive,
            _ => Process::No,
        };
        Self { channel, process, inherit: inherit.unwrap_or_default(), stray }
    }
}

/// The name of a channel's record, and that of its field.
pub fn record_and_field(channel: &str) -> (&str, &str) {
    let (record, field) = channel.split_once('.').unwrap_or((channel, ""));
    (record, if field.is_empty() { "VAL" } else { field })
}

/// A link's text as clients read it.
pub fn shown(text: &str, role: Role) -> String {
    let Written::Channel(named) = Written::parse(text, role) else { return text.trim().into() };
    let process = PROCESS.iter().find(|(_, it)| *it == named.process).map_or("", |(word, _)| word);
    let inherit = INHERIT.iter().find(|(_, it)| *it == named.inherit).map_or("", |(word, _)| word);
    match (role, named.process) {
        (Role::Forward, Process::Client) => format!("{} CA", named.channel),
        (Role::Forward, _) => named.channel.into(),
        _ => format!("{} {process} {inherit}", named.channel),
    }
}

/// A JSON number or string, or a flat array of them.
fn elements(json: &str) -> Option<Vec<String>> {
    let json = json.trim();
    let mut rest =
        json.strip_prefix('[').and_then(|json| json.strip_suffix(']')).unwrap_or(json).trim();
    let mut elements = Vec::new();
    while !rest.is_empty() {
        let is_quoted = rest.starts_with(['"', '\'']);
        let length =
            if is_quoted { quoted_length(rest)? } else { rest.find(',').unwrap_or(rest.len()) };
        let (element, after) = rest.split_at(length);
        elements.push(match is_quoted {
            true => unescape(&element[1..length - 1]),
            false => number::float(element.trim()).map(|_| element.trim().to_owned())?,
        });
        let after = after.trim_start();
        rest = after.strip_prefix(',').or(after.is_empty().then_some(""))?.trim_start();
    }
    Some(elements)
}
