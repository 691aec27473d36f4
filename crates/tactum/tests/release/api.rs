//! The library's API, read from the pages that rustdoc makes of the built library. Unlike the
//! source, they have the members of the types that come from other crates.

use std::collections::BTreeSet;
use std::fs;

use tactum_testkit::corba::succeed;

use crate::project::with_library;
use crate::snapshot;

/// The start of an element's `id`, and the end of its signature.
const MEMBERS: [(&str, &str); 7] = [
    ("variant.", "</h3>"),
    ("structfield.", "</code>"),
    ("method.", "</h4>"),
    ("tymethod.", "</h4>"),
    ("associatedconstant.", "</h4>"),
    ("associatedtype.", "</h4>"),
    ("impl-", "</h3>"),
];
/// What comes after these on a page is not this library's to promise.
const ENDS: [&str; 4] =
    ["deref-methods", "blanket-implementations", "foreign-impls", "implementors"];
/// They differ from one compiler to the next.
const UNSTEADY_TRAITS: [&str; 4] = ["Freeze", "Unpin", "UnwindSafe", "Structural"];

/// Words of the language, the hidden traits that generated code implements, and a seal.
const UNLINKED: [&str; 9] =
    ["Self", "Item", "Target", "Decode", "Encode", "Typed", "Skeleton", "Interface", "Bits"];

#[derive(Default)]
struct Api {
    lines: BTreeSet<String>,
    faults: Vec<String>,
}

#[test]
fn the_library_is_documented_has_no_internal_type_and_matches_its_snapshot() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.rs"), "#[doc(inline)] pub use tactum::*;").unwrap();
    succeed(with_library("rustdoc").args(["all.rs", "-o", "."]).current_dir(&folder));
    let read = |page: &str| fs::read_to_string(folder.path().join("all").join(page)).unwrap();

    let (mut api, index) = (Api::default(), read("all.html"));
    for entry in from(&index, "id=\"main-content\"").split("<li><a href=\"").skip(1) {
        let (page, name) = until(entry, "</a>").split_once("\">").unwrap();
        api.add_page(name, &read(page));
    }
    for module in ["control", "corba", "powerlink", "result"] {
        api.check_links(module, &read(&format!("{module}/index.html")));
    }
    assert!(api.faults.is_empty(), "\n{}", api.faults.join("\n"));
    snapshot::expect("api.txt", &api.lines);
}

impl Api {
    fn add_page(&mut self, name: &str, page: &str) {
        let page = from(page, "id=\"main-content\"");
        let page = ENDS.iter().fold(page, |page, end| until(page, &format!("<h2 id=\"{end}")));
        self.check_links(name, page);
        let declaration = until(until(from(page, "item-decl\">"), "</pre>"), "{");
        let own_name = name.rsplit(':').next().unwrap();
        self.add(name, own_name, declaration, page.contains("top-doc"));
        for element in page.split(" id=\"") {
            let Some((kind, end)) = MEMBERS.iter().find(|(kind, _)| element.starts_with(kind))
            else {
                continue;
            };
            let (tag, rest) = element.split_once('>').unwrap();
            let is_unsteady = UNSTEADY_TRAITS.iter().any(|name| tag.contains(name));
            let start = if *kind == "structfield." { "<code>" } else { "code-header\">" };
            let signature = until(from(rest, start), end);
            let member = until(&tag[kind.len()..], "\"");
            // The one field of a wrapper needs no words.
            let is_documented = rest.contains("docblock") || member == "0";
            match *kind {
                "impl-" if is_unsteady || !tag.contains("-for-") => {}
                "impl-" => self.add(name, own_name, until(signature, "<div class=\"where"), true),
                _ if tag.contains("trait-impl") || member.contains(".field") => {}
                // Compilers differ in how they write a number.
                "associatedconstant." => {
                    self.add(name, member, until(signature, " = "), is_documented)
                }
                "tymethod." => {
                    self.add(name, member, &format!("required {signature}"), is_documented)
                }
                _ => self.add(name, member, signature, is_documented),
            }
        }
    }

    fn add(&mut self, item: &str, own_name: &str, signature: &str, is_documented: bool) {
        let line = format!("{item}: {}", text(signature));
        if !is_documented {
            self.faults.push(format!("{line}\n    has no documentation"));
        }
        // A type that users cannot name has no page to link to.
        let unlinked: String = signature.split("<a ").map(|part| from(part, "</a>")).collect();
        let unlinked = text(&unlinked);
        let is_type = |word: &&str| word.len() > 1 && word.starts_with(char::is_uppercase);
        let mut words =
            unlinked.split(|it: char| !it.is_alphanumeric() && it != '_').filter(is_type);
        if let Some(word) = words.find(|word| *word != own_name && !UNLINKED.contains(word)) {
            self.faults.push(format!("{line}\n    names {word}, which is not public"));
        }
        self.lines.insert(line);
    }

    /// Rustdoc leaves the brackets around a link that leads nowhere.
    fn check_links(&mut self, item: &str, page: &str) {
        for link in page.split("[<code>").skip(1) {
            self.faults.push(format!("{item}: the link to {} is broken", until(link, "</code>")));
        }
    }
}

/// All of it if the mark is missing.
fn from<'a>(html: &'a str, mark: &str) -> &'a str {
    html.split_once(mark).map_or(html, |(_, after)| after)
}

fn until<'a>(html: &'a str, mark: &str) -> &'a str {
    html.split_once(mark).map_or(html, |(before, _)| before)
}

/// On one line, however rustdoc has wrapped it.
fn text(html: &str) -> String {
    let html = html.replace("<div", " <div").replace("</div>", " ");
    let text: String = html.split('<').map(|part| from(part, ">")).collect();
    let text = text.replace('ⓘ', "").split_whitespace().collect::<Vec<_>>().join(" ");
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"), ("( ", "("), (", )", ")")];
    entities.iter().fold(text, |text, (written, meant)| text.replace(written, meant))
}
