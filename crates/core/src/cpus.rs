//! Sets of CPUs, in the kernel's list notation.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::units::UnitError;

/// A set of CPU numbers, written like `0,2-5`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuSet(BTreeSet<usize>);

impl CpuSet {
    /// The most CPUs that Linux can be built for.
    pub const LIMIT: usize = 8192;

    pub fn one(cpu: usize) -> Self {
        Self(BTreeSet::from([cpu]))
    }

    pub fn contains(&self, cpu: usize) -> bool {
        self.0.contains(&cpu)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In rising order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        self.0.iter().copied()
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }
}

impl FromIterator<usize> for CpuSet {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

/// An empty text is the empty set, as in the kernel's files.
impl FromStr for CpuSet {
    type Err = UnitError;

    fn from_str(text: &str) -> Result<Self, UnitError> {
        let text = text.trim();
        let refuse = |cause| UnitError::new(text, cause, "list CPU numbers like 1 or 0,2-5");
        let number = |part: &str| match part.trim().parse::<usize>() {
            Ok(cpu) if cpu < Self::LIMIT => Ok(cpu),
            Ok(_) => Err(refuse("names a CPU beyond 8191, the last that Linux can have")),
            Err(_) => Err(refuse("is not a list of CPUs")),
        };
        let mut ranges = Vec::new();
        for range in text.split(',').filter(|_| !text.is_empty()) {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (number(first)?, number(last)?);
            if first > last {
                return Err(refuse("has a range that runs backwards"));
            }
            ranges.push((first, last));
        }
        // No CPU is added twice, or a long list of wide ranges would take minutes.
        ranges.sort_unstable();
        let mut cpus = BTreeSet::new();
        for (first, last) in ranges {
            cpus.extend(cpus.last().map_or(first, |added| first.max(added + 1))..=last);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ranges: Vec<(usize, usize)> = Vec::new();
        for cpu in self.iter() {
            match ranges.last_mut() {
                Some((_, last)) if *last + 1 == cpu => *last = cpu,
                _ => ranges.push((cpu, cpu)),
            }
        }
        let text = |&(first, last): &(usize, usize)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        f.pad(&ranges.iter().map(text).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_read_and_print_in_the_kernels_notation() {
        let cpus: CpuSet = "5, 0,2-4\n".parse().unwrap();
        assert_eq!(cpus.to_string(), "0,2-5");
        assert!("\n".parse::<CpuSet>().unwrap().is_empty());
        for text in ["3-1", "a", "1,,2", "0-99999999", "-1"] {
            assert!(text.parse::<CpuSet>().is_err(), "{text}");
        }
    }

    #[test]
    fn ranges_may_overlap_however_often() {
        assert_eq!("4-6,9,1-5,2".parse::<CpuSet>().unwrap().to_string(), "1-6,9");
        let cpus: CpuSet = vec!["0-8191"; 100_000].join(",").parse().unwrap();
        assert_eq!(cpus.len(), CpuSet::LIMIT);
    }
}
