//! Which of the files given are the two ends of one test.

use std::path::Path;

use tactum_config::Severity;

use super::mismatches;
use crate::scenario::{Role, ScenarioFile};

/// The role that a file's name tells, and the name without that word.
pub fn named_role(file: &ScenarioFile) -> Option<(Role, String)> {
    role_in(Path::new(file.name()))
}

fn role_in(path: &Path) -> Option<(Role, String)> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let has_word = |word| name.split(|c: char| !c.is_alphabetic()).any(|part| part == word);
    let (role, word) = match (name.contains("reference"), name.contains("mirror")) {
        (true, false) => (Role::Reference, "reference"),
        (false, true) => (Role::Mirror, "mirror"),
        (false, false) if has_word("ref") => (Role::Reference, "ref"),
        (false, false) if has_word("mir") => (Role::Mirror, "mir"),
        _ => return None,
    };
    Some((role, name.replacen(word, "", 1)))
}

pub fn folder(file: &ScenarioFile) -> Option<&Path> {
    Path::new(file.name()).parent()
}

/// Indices of reference and mirror. Two files are a pair, in that order unless their names tell
/// otherwise. Among more, names that differ only in the role pair first, and then, folder by
/// folder, the references and mirrors that agree best.
pub fn pairs(files: &[ScenarioFile]) -> Vec<(usize, usize)> {
    let named: Vec<_> = files.iter().map(named_role).collect();
    if let [first, second] = &named[..] {
        return match [first, second].map(|named| named.as_ref().map(|(role, _)| *role)) {
            [Some(first), Some(second)] if first == second => vec![],
            [Some(Role::Mirror), _] | [_, Some(Role::Reference)] => vec![(1, 0)],
            _ => vec![(0, 1)],
        };
    }
    let with_role = |wanted: Role| {
        let all = named.iter().enumerate();
        all.filter_map(move |(index, named)| match named {
            Some((role, rest)) if *role == wanted => Some((index, rest)),
            _ => None,
        })
    };
    let mut candidates = Vec::new();
    for (reference, reference_rest) in with_role(Role::Reference) {
        for (mirror, mirror_rest) in with_role(Role::Mirror) {
            let ends = [&files[reference], &files[mirror]];
            let (near, namesake) =
                (folder(ends[0]) == folder(ends[1]), reference_rest == mirror_rest);
            let kinds = ends.map(|end| end.scenario.classes.first().map(|class| class.kind));
            let rank = match (near, namesake) {
                (true, true) => 0,
                (true, false) if kinds[0] == kinds[1] => 1,
                (false, true) if kinds[0] == kinds[1] => 2,
                _ => continue,
            };
            let errors = mismatches(ends[0], ends[1]).count(Severity::Error);
            candidates.push((rank, errors, reference, mirror));
        }
    }
    candidates.sort_unstable();
    let mut taken = vec![false; files.len()];
    let mut pairs = Vec::new();
    for (_, _, reference, mirror) in candidates {
        if !taken[reference] && !taken[mirror] {
            (taken[reference], taken[mirror]) = (true, true);
            pairs.push((reference, mirror));
        }
    }
    pairs.sort_unstable();
    pairs
}
