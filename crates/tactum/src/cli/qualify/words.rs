//! A plan's keys as the flags of the command that they stand for, so that both are read by the
//! same code. Nothing here opens a file or starts anything.

use std::error::Error;
use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Command};
use tactum_config::Diagnostic;
use tactum_core::Nanos;
use tactum_plans::plan::{Form, Kind, Member, Setting};
use tactum_results::Limitation;

use crate::cli::failure::Failure;
use crate::cli::measure::MeasureFlags;
use crate::cli::{control, ioc, latency, orb, powerlink, tsn};

/// With no digit lost.
pub fn exactly(time: Nanos) -> String {
    let units = [
        (3_600_000_000_000, "h"),
        (60_000_000_000, "min"),
        (1_000_000_000, "s"),
        (1_000_000, "ms"),
        (1_000, "us"),
    ];
    let (size, unit) = units.into_iter().find(|(size, _)| time.0 % size == 0).unwrap_or((1, "ns"));
    format!("{}{unit}", time.0 / size)
}

#[allow(clippy::large_enum_variant, reason = "each is used at once")]
pub enum Flags {
    Timer(latency::Arguments),
    BuiltinTsn(MeasureFlags),
    TsnReference(tsn::run::Arguments),
    TsnPair(tsn::pair::Arguments),
    ManagingNode(powerlink::mn::Arguments),
    Network(powerlink::network::Arguments),
    BuiltinLoop(MeasureFlags),
    Loop(control::run::Arguments),
    Ioc(ioc::Arguments),
    Rpc(orb::bench::Arguments),
    Events(orb::bench_events::Arguments),
}

pub struct Words<'a> {
    pub member: &'a Member,
    pub folder: &'a Path,
    /// Those of `qualify` itself.
    pub whole: &'a MeasureFlags,
}

/// The keys that are not spelled as their flags are. An empty flag is a positional argument.
type Spellings = [(&'static str, &'static str)];

impl Words<'_> {
    pub fn flags(&self) -> Result<Flags, Diagnostic> {
        let Member { name, place, kind, requirements, .. } = self.member;
        let has = |key| self.member.setting(key).is_some();
        let is_real = has("interface") || has("far");
        Ok(match kind {
            Kind::Timer => Flags::Timer(self.parse(&[])?),
            Kind::Tsn if !has("file") && requirements.scenario => {
                let cause = format!("`{name}`: it has no scenario whose requirements could count");
                return Err(place.error(cause, "add `file`"));
            }
            Kind::Tsn if !has("file") => Flags::BuiltinTsn(self.parse(&[])?),
            Kind::Tsn if is_real => Flags::TsnReference(self.parse(&[("file", "--config")])?),
            Kind::Tsn => Flags::TsnPair(self.parse(&[("file", ""), ("mirror", "")])?),
            Kind::Powerlink if is_real => Flags::ManagingNode(self.parse(&[("file", "--config")])?),
            Kind::Powerlink => Flags::Network(self.parse(&[("file", "--config")])?),
            Kind::Control if !has("file") => Flags::BuiltinLoop(self.parse(&[])?),
            Kind::Control => Flags::Loop(self.parse(&[("file", "")])?),
            Kind::Ioc => Flags::Ioc(self.parse(&[
                ("file", "-d"),
                ("macros", "-m"),
                ("access", "-a"),
                ("include", "-I"),
                ("script", ""),
            ])?),
            Kind::Rpc => Flags::Rpc(self.parse(&[("reference", "")])?),
            Kind::Events => Flags::Events(self.parse(&[("reference", "")])?),
        })
    }

    fn parse<T: Args>(&self, spellings: &Spellings) -> Result<T, Diagnostic> {
        let (mut flags, mut positional) = (self.implied(), vec![OsString::from("--")]);
        for setting in &self.member.settings {
            let flag = flag(setting, spellings);
            flags.extend((setting.form == Form::Switch).then(|| flag.clone().into()));
            for value in &setting.values {
                let value = match setting.form {
                    Form::File | Form::Files => self.folder.join(value).into_os_string(),
                    _ => value.into(),
                };
                match flag.as_str() {
                    "" => positional.push(value),
                    flag => flags.push([format!("{flag}=").into(), value].into_iter().collect()),
                }
            }
        }
        let command = T::augment_args(Command::new("plan").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.into_iter().chain(positional));
        let parsed = matches.and_then(|matches| T::from_arg_matches(&matches));
        parsed.map_err(|error| self.explain(&error, spellings))
    }

    fn implied(&self) -> Vec<OsString> {
        // Calls back to back would leave nothing for the others.
        let paces = self.member.kind == Kind::Rpc && self.member.setting("cycle").is_none();
        let words = [
            Some(format!("--duration={}", exactly(self.member.duration))),
            paces.then(|| format!("--cycle={}", exactly(orb::bench::USUAL_CYCLE))),
            self.whole.output.json.then(|| "--json".into()),
            // For a far end, which sets up its own machine.
            self.whole.run.trace.map(|on| format!("--trace={}", if on { "on" } else { "off" })),
            self.whole.threads.allow_deep_idle.then(|| "--allow-deep-idle".into()),
        ];
        words.into_iter().flatten().map(Into::into).collect()
    }

    /// Shows clap's error at the key that it is about.
    fn explain(&self, error: &clap::Error, spellings: &Spellings) -> Diagnostic {
        let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
        let setting = |words: &str| {
            let named = words.split([' ', '=']).next().unwrap_or_default();
            self.member.settings.iter().find(|setting| flag(setting, spellings) == named)
        };
        let key = |words: &str| {
            let named = words.split([' ', '=']).next().unwrap_or_default();
            let spelled =
                spellings.iter().find(|(_, flag)| *flag == named).map(|(key, _)| key.to_string());
            spelled.unwrap_or_else(|| named.trim_start_matches('-').replace('-', "_"))
        };
        let argument = context(ContextKind::InvalidArg);
        let (name, kind) = (key(&argument), self.member.kind.name());
        let message = match (error.kind(), error.source()) {
            (_, Some(cause)) => format!("`{name}`: {cause}"),
            (ErrorKind::InvalidValue, _) => format!(
                "`{name}` cannot be `{}`\nfix: choose from {}",
                context(ContextKind::InvalidValue),
                context(ContextKind::ValidValue)
            ),
            (ErrorKind::ArgumentConflict, _) => {
                format!(
                    "`{name}` does not go with `{}`\nfix: remove one",
                    key(&context(ContextKind::PriorArg))
                )
            }
            (ErrorKind::MissingRequiredArgument, _) => format!("`{name}` is missing\nfix: add it"),
            _ => {
                let name = if argument.starts_with('-') {
                    format!("`{name}`")
                } else {
                    format!("the value `{argument}`")
                };
                format!(
                    "{name} means nothing to this {kind} workload\nfix: remove it, or add the `file` or `interface` that it is for"
                )
            }
        };
        let Limitation { cause, fix } = in_keys(self.member, &message);
        let place = setting(&argument).map_or(&self.member.place, |setting| &setting.place);
        place.error(cause, fix)
    }
}

fn flag(setting: &Setting, spellings: &Spellings) -> String {
    let spelled = spellings.iter().find(|(key, _)| *key == setting.key);
    spelled.map_or_else(
        || format!("--{}", setting.key.replace('_', "-")),
        |(_, flag)| flag.to_string(),
    )
}

/// A command's message, with the plan's keys where it names their flags.
pub fn in_keys(member: &Member, message: &str) -> Limitation {
    let mut keys = Vec::from_iter(member.kind.keys().map(|(key, _)| key).chain(["duration"]));
    keys.sort_by_key(|key| std::cmp::Reverse(key.len()));
    let respell = |text: String, key: &str| {
        text.replace(&format!("--{}", key.replace('_', "-")), &format!("`{key}`"))
    };
    let message = keys.into_iter().fold(message.to_owned(), respell);
    Failure::BadInput(message).into_limitation()
}
