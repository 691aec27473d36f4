//! What things are called in Rust.

use std::collections::{HashMap, HashSet};

use super::unique;
use crate::idl::{Body, Id, Operation, Specification};

const KEYWORDS: &str = "Self abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for gen if impl in let loop macro match mod move mut override \
    priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";
/// What generated code itself means by these names in a module,
const ITEMS: &str = "Err From Impl None Ok Option Result Send Some String Sync Vec orb std stub";
/// and in a function.
pub(super) const LOCALS: &str = "call decoder encoder outcome reply result servant";

/// Hands out names that differ from each other and from Rust's keywords.
#[derive(Default)]
pub(super) struct Namespace {
    /// With the number of times that each was asked for.
    taken: HashMap<String, usize>,
}

impl Namespace {
    pub fn without(reserved: &str) -> Self {
        Self { taken: reserved.split(' ').map(|name| (name.into(), 1)).collect() }
    }

    pub fn claim(&mut self, wanted: String) -> String {
        let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == wanted);
        let count = self.taken.entry(wanted.clone()).or_insert(is_keyword.into());
        *count += 1;
        match *count {
            1 => wanted,
            2 => self.claim(wanted + "_"),
            count => self.claim(format!("{wanted}{count}_")),
        }
    }
}

#[derive(Default)]
pub(super) struct Names {
    pub items: HashMap<Id, String>,
    /// Of the definitions that have something in them.
    pub modules: HashMap<Id, String>,
    pub servants: HashMap<Id, String>,
    pub skeletons: HashMap<Id, String>,
    /// Of enums.
    pub variants: HashMap<Id, Vec<String>>,
    /// By interface and operation, for those that raise more than one exception.
    pub exception_sets: HashMap<(Id, String), String>,
    /// By interface and operation, in the servant's trait.
    pub methods: HashMap<(Id, String), String>,
    /// The same in the reference, which also has the inherited ones.
    pub calls: HashMap<(Id, String), String>,
}

impl Names {
    pub fn of(specification: &Specification) -> Self {
        let interfaces = specification.ids().filter(|id| specification[*id].gap.is_none());
        let interfaces = interfaces.filter_map(|id| Some((id, specification.interface(id)?)));
        let served = interfaces.flat_map(|(id, it)| it.ancestors.iter().copied().chain([id]));
        let mut names = Self::default();
        names.scope(specification, Id::ROOT, &served.collect());
        names
    }

    fn scope(&mut self, specification: &Specification, scope: Id, served: &HashSet<Id>) {
        let (mut namespace, children) = (Namespace::without(ITEMS), &specification[scope].children);
        for &id in children {
            let (name, body) = (&specification[id].name, &specification[id].body);
            match body {
                Body::Module | Body::Enumerator(_) => {}
                Body::Constant(..) => {
                    _ = self.items.insert(id, namespace.claim(snake(name).to_uppercase()))
                }
                _ => _ = self.items.insert(id, namespace.claim(camel(name))),
            }
            if let Body::Enum(enumerators) = body {
                self.variants.insert(id, unique(enumerators.iter(), camel));
            }
        }
        // The IDL's own names came first, so that none of ours displaces one.
        let mut methods = Namespace::default();
        let operations = specification.interface(scope).filter(|_| served.contains(&scope));
        for operation in
            operations.iter().flat_map(|it| &it.operations).filter(|it| it.gap.is_none())
        {
            let (key, method) = ((scope, operation.name.clone()), method(operation));
            if operation.raises.len() > 1 {
                self.exception_sets.insert(key.clone(), namespace.claim(camel(&method) + "Error"));
                self.modules.insert(scope, String::new());
            }
            self.methods.insert(key, methods.claim(method));
        }
        let mut calls = Namespace::default();
        for (_, operation) in specification.operations(scope).filter(|it| it.1.gap.is_none()) {
            self.calls.insert((scope, operation.name.clone()), calls.claim(method(operation)));
        }
        for &id in children {
            let name = &specification[id].name;
            if served.contains(&id) {
                self.servants.insert(id, namespace.claim(camel(name) + "Servant"));
                self.skeletons.insert(id, namespace.claim(camel(name) + "Skeleton"));
            }
            if served.contains(&id) || !specification[id].children.is_empty() {
                self.scope(specification, id, served);
            }
            if self.modules.contains_key(&id) || !specification[id].children.is_empty() {
                self.modules.insert(id, namespace.claim(snake(name)));
            }
        }
    }
}

fn method(operation: &Operation) -> String {
    snake(operation.name.strip_prefix("_get_").unwrap_or(&operation.name))
}

/// `getHTTPCode2` is get, http, code2.
fn words(name: &str) -> Vec<String> {
    let (bytes, mut words) = (name.as_bytes(), vec![String::new()]);
    for (index, byte) in bytes.iter().enumerate() {
        let follows_capital = index > 0 && bytes[index - 1].is_ascii_uppercase();
        let leads_on = bytes.get(index + 1).is_some_and(u8::is_ascii_lowercase);
        if !byte.is_ascii_alphanumeric()
            || byte.is_ascii_uppercase() && (!follows_capital || leads_on)
        {
            words.push(String::new());
        }
        let letter = byte.is_ascii_alphanumeric().then(|| char::from(byte.to_ascii_lowercase()));
        words.last_mut().expect("there is always a word").extend(letter);
    }
    words.retain(|word| !word.is_empty());
    words
}

pub(super) fn snake(name: &str) -> String {
    words(name).join("_")
}

pub(super) fn camel(name: &str) -> String {
    words(name).iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}
