//! `docs/architecture.md` and the manifests, against the tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tactum_testkit::workspace;

fn page() -> String {
    fs::read_to_string(workspace().join("docs/architecture.md")).unwrap()
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The folder of each crate by its name.
fn crates() -> BTreeMap<String, PathBuf> {
    let named = |folder: PathBuf| (folder.file_name().unwrap().to_str().unwrap().into(), folder);
    entries(&workspace().join("crates")).map(named).collect()
}

/// Those under one heading of its manifest.
fn listed(folder: &Path, heading: &str) -> Vec<String> {
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    let section = manifest.lines().skip_while(|line| *line != heading).skip(1);
    let lines = section.take_while(|line| !line.starts_with('['));
    let names = lines.filter(|line| line.starts_with(char::is_alphabetic));
    names.map(|line| line.split(['.', ' ']).next().unwrap().into()).collect()
}

fn mentions(path: &Path, word: &str) -> bool {
    match path.is_dir() {
        true => entries(path).any(|inner| mentions(&inner, word)),
        false => fs::read_to_string(path).is_ok_and(|text| text.contains(word)),
    }
}

#[test]
fn a_crate_uses_only_the_rows_above_its_own() {
    let page = page();
    let table = page.lines().skip_while(|line| !line.starts_with("| `crates/` |")).skip(2);
    let names = table.map_while(|line| line.strip_prefix('|')?.split('|').next());
    let rows: BTreeMap<_, _> = names
        .enumerate()
        .flat_map(|(row, cell)| quoted(cell).map(move |name| (name, row)))
        .collect();
    let mut crates = crates();
    crates.remove("testkit");
    crates.remove("fuzz");
    assert_eq!(Vec::from_iter(rows.keys().copied()), Vec::from_iter(crates.keys()));
    for (name, folder) in &crates {
        for used in
            listed(folder, "[dependencies]").iter().filter_map(|used| used.strip_prefix("tactum-"))
        {
            let is_above = rows.get(used).is_some_and(|row| *row < rows[name.as_str()]);
            assert!(is_above, "`{name}` uses `{used}`, which is not above it");
        }
    }
}

#[test]
fn every_dependency_is_used() {
    for (name, folder) in crates() {
        for (heading, part) in [("[dependencies]", "src"), ("[dev-dependencies]", ".")] {
            for dependency in listed(&folder, heading) {
                let path = format!("{}::", dependency.replace('-', "_"));
                assert!(
                    mentions(&folder.join(part), &path),
                    "`{name}` does not use `{dependency}`"
                );
            }
        }
    }
}

#[test]
fn the_files_that_the_page_names_exist() {
    let page = page();
    let paths: Vec<_> = quoted(&page).filter(|word| word.starts_with("crates/")).collect();
    assert!(paths.len() > 10, "{paths:?}");
    for path in paths {
        assert!(workspace().join(path).exists(), "{path}");
    }
}
