//! What a channel's name asks for: `record[.FIELD[$][[range]][{filters}]]`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name<'a> {
    pub record: &'a str,
    pub field: &'a str,
    /// The `$`: a string as an array of characters.
    pub long_text: bool,
    pub filters: Filters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Filters {
    pub slice: Option<Slice>,
    pub deadband: Option<Deadband>,
    /// Only one update in so many is sent.
    pub decimation: Option<u32>,
    /// The time is that of sending.
    pub stamp_now: bool,
}

/// Both ends are included, and count from the array's end if negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slice {
    start: i32,
    step: i32,
    end: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Deadband {
    Absolute(f64),
    Percent(f64),
}

impl<'a> Name<'a> {
    pub fn plain(record: &'a str, field: &'a str) -> Self {
        Self { record, field, long_text: false, filters: Filters::default() }
    }

    /// `None` also for a filter that we lack, so that it is never silently left out.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (record, rest) = name.split_once('.').unwrap_or((name, ""));
        let (field, rest) = rest.split_at(rest.find(['$', '[', '{']).unwrap_or(rest.len()));
        let (long_text, mut rest) =
            rest.strip_prefix('$').map_or((false, rest), |rest| (true, rest));
        let mut filters = Filters::default();
        if let Some(inside) = rest.strip_prefix('[') {
            let (range, after) = inside.split_once(']')?;
            (filters.slice, rest) = (Some(Slice::parse(range)?), after);
        }
        if !rest.is_empty() {
            filters.read(rest)?;
        }
        Some(Self {
            record,
            field: if field.is_empty() { "VAL" } else { field },
            long_text,
            filters,
        })
    }
}

impl Filters {
    /// JSON5 of the one shape that filters have: `{name: {key: value, …}, …}`.
    fn read(&mut self, json: &str) -> Option<()> {
        let bare = json.replace(['"', '\'', ' ', '\t'], "");
        let mut rest = bare.strip_prefix('{')?.strip_suffix('}')?;
        while !rest.is_empty() {
            let (filter, after) = rest.split_once('}')?;
            let (name, settings) = filter.split_once(":{")?;
            let pairs = settings.split_terminator(',').map(|pair| pair.split_once(':'));
            self.add(name, &pairs.collect::<Option<Vec<_>>>()?)?;
            rest = after.strip_prefix(',').or(after.is_empty().then_some(""))?;
        }
        Some(())
    }

    fn add(&mut self, name: &str, settings: &[(&str, &str)]) -> Option<()> {
        match (name, settings) {
            ("ts", []) => self.stamp_now = true,
            ("dec", [("n", every)]) => {
                self.decimation = Some(every.parse().ok().filter(|&n| n > 0)?)
            }
            ("arr", _) if self.slice.is_none() => {
                let mut slice = Slice::WHOLE;
                for (key, value) in settings {
                    *match *key {
                        "s" => &mut slice.start,
                        "i" => &mut slice.step,
                        "e" => &mut slice.end,
                        _ => return None,
                    } = value.parse().ok()?;
                }
                self.slice = Some(slice);
            }
            ("dbnd", _) => {
                let (mut width, mut relative) = (0.0, false);
                for &(key, value) in settings {
                    match (key, value) {
                        ("m", "abs" | "rel") => relative = value == "rel",
                        ("abs" | "rel", _) => {
                            (width, relative) = (value.parse().ok()?, key == "rel")
                        }
                        ("d", _) => width = value.parse().ok()?,
                        _ => return None,
                    }
                }
                let unit = if relative { Deadband::Percent } else { Deadband::Absolute };
                self.deadband = Some(unit(width));
            }
            _ => return None,
        }
        Some(())
    }
}

impl Slice {
    const WHOLE: Self = Self { start: 0, step: 1, end: -1 };

    fn parse(range: &str) -> Option<Self> {
        let or =
            |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
        let (start, step, end) = match range.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [index] if !index.is_empty() => (index, "", index),
            [start, end] => (start, "", end),
            [start, step, end] => (start, step, end),
            _ => return None,
        };
        Some(Self { start: or(start, 0)?, step: or(step, 1)?, end: or(end, -1)? })
    }

    /// The positions that it picks from an array of this length.
    pub fn indices(self, length: usize) -> impl ExactSizeIterator<Item = usize> {
        let from_start = |index: i32| match usize::try_from(index) {
            Ok(index) => index,
            Err(_) => length.saturating_sub(index.unsigned_abs() as usize),
        };
        let end = length.min(from_start(self.end) + 1);
        (from_start(self.start)..end).step_by(self.step.max(1) as usize)
    }
}

impl Deadband {
    /// A change to or from NaN or infinity exceeds any deadband.
    pub fn is_exceeded(self, last: f64, now: f64) -> bool {
        if !(last.is_finite() && now.is_finite()) {
            return last != now && !(last.is_nan() && now.is_nan());
        }
        (now - last).abs()
            > match self {
                Self::Absolute(width) => width,
                Self::Percent(percent) => last.abs() * percent / 100.0,
            }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn picked(name: &str) -> Vec<usize> {
        Name::parse(name).unwrap().filters.slice.unwrap().indices(10).collect()
    }

    #[test]
    fn a_range_reads_in_both_notations() {
        assert_eq!(picked("a.[2:4]"), [2, 3, 4]);
        assert_eq!(picked("a.VAL[-3:]"), [7, 8, 9]);
        assert_eq!(picked("a.$[7]"), [7]);
        assert_eq!(picked("a.[5:2]"), [0_usize; 0]);
        assert_eq!(picked(r#"a.{"arr": {"s": 1, "i": 4}}"#), picked("a.[1:4:99]"));
    }

    #[test]
    fn what_is_not_understood_names_no_channel() {
        for name in ["a.{sync:{m:after}}", "a.{dec:{n:0}}", "a.[]", "a.VAL$x", "a.{ts:{}ts:{}}"] {
            assert_eq!(Name::parse(name), None, "{name}");
        }
        let name = Name::parse("a[1].{dbnd:{rel:5},dec:{n:2}}").unwrap();
        assert_eq!((name.record, name.field), ("a[1]", "VAL"));
        assert_eq!(name.filters.deadband, Some(Deadband::Percent(5.0)));
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(2000))]
        #[test]
        fn no_name_picks_past_the_end(
            name in r#"a\.(\[-?[0-9]{0,10}(:-?[0-9]{0,2}){0,2}\]|[$\[\]{}:,"é]|arr|dbnd|[sied]|-?[0-9]){0,9}"#,
            length in 0..20_usize,
        ) {
            if let Some(slice) = Name::parse(&name).and_then(|name| name.filters.slice) {
                prop_assert!(slice.indices(length).all(|index| index < length));
            }
        }
    }
}
