//! What cyclictest's command line says about a run.

use super::lines::signed;

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    pub nanoseconds: bool,
    pub pinned: bool,
    pub memory_locked: bool,
    /// The number of buckets.
    pub histogram: Option<i64>,
    pub break_limit: Option<i64>,
    interval_us: Option<i64>,
    distance_us: Option<i64>,
    priority: Option<i64>,
    spreads_priorities: bool,
    policy: Option<String>,
}

/// The short options that require a value.
const VALUED: &str = "bcdDFhHilop";

/// Long options: the name, its short form if any, and whether it requires a value.
const LONG: [(&str, Option<char>, bool); 13] = [
    ("affinity", Some('a'), false),
    ("breaktrace", Some('b'), true),
    ("distance", Some('d'), true),
    ("histofall", Some('H'), true),
    ("histogram", Some('h'), true),
    ("interval", Some('i'), true),
    ("mlockall", Some('m'), false),
    ("nsecs", Some('N'), false),
    ("numa", Some('S'), false),
    ("policy", None, true),
    ("priority", Some('p'), true),
    ("priospread", None, false),
    ("smp", Some('S'), false),
];

impl Command {
    /// Reads the words after the program's name, as `getopt_long` does.
    pub fn parse<'a>(mut words: impl Iterator<Item = &'a str>) -> Self {
        let mut command = Self::default();
        while let Some(word) = words.next() {
            if let Some(long) = word.strip_prefix("--") {
                let (name, value) =
                    long.split_once('=').map_or((long, None), |(a, b)| (a, Some(b)));
                let known =
                    LONG.iter().find(|(full, ..)| !name.is_empty() && full.starts_with(name));
                let Some(&(name, short, valued)) = known else { continue };
                let value = value.or_else(|| valued.then(|| words.next()).flatten());
                match short {
                    Some(short) => command.set(short, value),
                    None if name == "policy" => command.policy = value.map(str::to_lowercase),
                    None => command.spreads_priorities = true,
                }
            } else if let Some(cluster) = word.strip_prefix('-') {
                for (at, short) in cluster.char_indices() {
                    let rest = &cluster[at + short.len_utf8()..];
                    if VALUED.contains(short) {
                        command.set(short, if rest.is_empty() { words.next() } else { Some(rest) });
                        break;
                    }
                    command.set(short, None);
                    // The rest of the word is their optional value.
                    if "aAt".contains(short) {
                        break;
                    }
                }
            }
        }
        command
    }

    fn set(&mut self, short: char, value: Option<&str>) {
        // As `atoi`, which reads `200us` as 200.
        let digits = value.and_then(|value| value.split(|c: char| !c.is_ascii_digit()).next());
        let number = digits.and_then(signed).filter(|number| *number <= i32::MAX.into());
        match short {
            'a' | 'S' => self.pinned = true,
            'b' => self.break_limit = number.filter(|limit| *limit > 0),
            'd' => self.distance_us = number,
            'h' | 'H' => self.histogram = number.filter(|n| *n > 0).map(|n| n.min(1_000_000)),
            'i' => self.interval_us = number,
            'm' => self.memory_locked = true,
            'N' => self.nanoseconds = true,
            'p' => self.priority = number,
            _ => {}
        }
    }

    pub fn interval_us(&self, thread: usize) -> i64 {
        let distance = if self.histogram.is_some() { 0 } else { self.distance_us.unwrap_or(500) };
        self.interval_us.unwrap_or(1000) + distance * thread as i64
    }

    /// A priority turns any policy but `rr` into `fifo`.
    pub fn policy(&self) -> &str {
        match self.policy.as_deref() {
            Some("rr") => "rr",
            _ if self.priority > Some(0) || self.spreads_priorities => "fifo",
            policy => policy.unwrap_or("other"),
        }
    }

    pub fn realtime(&self) -> bool {
        matches!(self.policy(), "fifo" | "rr")
    }

    /// Known only where it was given, and is the same for every thread.
    pub fn priority(&self) -> Option<i64> {
        self.priority.filter(|_| !self.spreads_priorities)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Command {
        Command::parse(line.split_whitespace())
    }

    #[test]
    fn every_spelling_of_an_option_means_the_same() {
        let short = parse("-mSp90 -i200 -h 400 -N");
        assert_eq!(
            short,
            parse("--mlockall --smp --priority=90 --inter 200 --histogram=400 --nsecs")
        );
        assert_eq!((short.interval_us(3), short.policy(), short.pinned), (200, "fifo", true));
    }

    #[test]
    fn values_are_not_taken_for_options() {
        let command = parse("-D1m -t2 -F/tmp/Na --mainaffinity=0 --smi --json=aN.json");
        assert_eq!(command, Command::default());
        assert_eq!((command.interval_us(2), command.realtime()), (2000, false));
    }
}
