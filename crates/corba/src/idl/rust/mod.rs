//! From a specification to Rust.

mod data;
mod names;
mod skeleton;
mod stub;
mod types;

use names::{Names, Namespace, snake};
use tactum_core::text::printable;

use super::{Body, Id, SIGNATURE, Specification};

/// The lints that judge what the IDL's author chose, and not how it is put into Rust.
const ALLOWED: [&str; 6] = [
    "dead_code, unreachable_patterns, clippy::approx_constant, clippy::disallowed_names,",
    "clippy::enum_variant_names, clippy::large_enum_variant, clippy::len_without_is_empty,",
    "clippy::manual_range_patterns, clippy::module_inception, clippy::new_ret_no_self,",
    "clippy::ptr_arg, clippy::result_large_err, clippy::should_implement_trait,",
    "clippy::redundant_pattern_matching,",
    "clippy::too_many_arguments, clippy::type_complexity, clippy::wrong_self_convention,",
];

struct Generator<'a> {
    specification: &'a Specification,
    names: &'a Names,
    /// The module being written.
    scope: Id,
    text: String,
    depth: usize,
}

/// Writes one line, indented by the brackets that are open.
macro_rules! put {
    ($generator:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        $generator.line(&line)
    }};
}
use put;

pub(super) fn generate(specification: &Specification, runtime: &str) -> String {
    let names = &Names::of(specification);
    let mut out =
        Generator { specification, names, scope: Id::ROOT, text: String::new(), depth: 0 };
    let files = specification.named.iter().filter_map(|path| path.file_name());
    let files: Vec<_> = files.map(|name| name.to_string_lossy()).collect();
    let first = files.first().map_or(String::new(), |name| snake(name));
    let wrapper = format!("from_{first}");
    put!(out, "{SIGNATURE} from {}. Do not edit.", printable(&files.join(", ")));
    put!(out, "");
    put!(out, "#[allow(unused_imports)]");
    put!(out, "pub use self::{wrapper}::*;");
    put!(out, "");
    put!(out, "#[allow(");
    ALLOWED.iter().for_each(|lints| out.line(lints));
    put!(out, ")]");
    put!(out, "mod {wrapper} {{");
    out.contents(runtime);
    put!(out, "}}");
    out.text
}

impl Generator<'_> {
    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with(['}', ')', ']']));
        if !line.is_empty() {
            self.text.extend(std::iter::repeat_n("    ", self.depth).chain([line]));
        }
        self.text.push('\n');
        self.depth += usize::from(line.ends_with(['{', '(', '[']) && !line.starts_with("//"));
    }

    fn close(&mut self, count: usize) {
        (0..count).for_each(|_| self.line("}"));
    }

    /// Starts an item, with what the IDL calls it.
    fn heading(&mut self, kind: &str, id: Id) {
        put!(self, "");
        put!(self, "/// {kind} `{}`.", self.specification.scoped_name(id));
    }

    fn contents(&mut self, runtime: &str) {
        let (specification, scope) = (self.specification, self.scope);
        put!(self, "#[allow(unused_imports)]");
        put!(self, "use {runtime}::{{self as orb, stub}};");
        for &id in &specification[scope].children {
            self.definition(id);
            if let Some(module) = self.names.modules.get(&id) {
                self.heading("What is declared within", id);
                put!(self, "pub mod {module} {{");
                self.scope = id;
                self.contents(runtime);
                self.scope = scope;
                put!(self, "}}");
            }
        }
        self.exception_sets(scope);
    }

    fn definition(&mut self, id: Id) {
        let definition = &self.specification[id];
        if let Some(gap) = &definition.gap {
            put!(self, "");
            put!(self, "// `{}` is left out: {} are not supported.", definition.name, gap.what);
            if self.names.servants.contains_key(&id) {
                self.servant_trait(id);
            }
            return;
        }
        match &definition.body {
            Body::Interface(interface) => {
                self.client(id, interface);
                self.servant_trait(id);
                self.skeleton(id, interface);
            }
            Body::Struct(fields) | Body::Exception(fields) => self.structure(id, fields),
            Body::Union(union) => self.union(id, union),
            Body::Enum(enumerators) => self.enumeration(id, enumerators),
            Body::Alias(of) => {
                self.heading("The typedef", id);
                put!(self, "pub type {} = {};", self.names.items[&id], self.owned(of));
            }
            Body::Constant(of, value) => {
                let is_text = matches!(value, super::Constant::Text(_));
                let declared = if is_text { "&str".into() } else { self.owned(of) };
                self.heading("The constant", id);
                put!(
                    self,
                    "pub const {}: {declared} = {};",
                    self.names.items[&id],
                    self.literal(of, value)
                );
            }
            Body::Module | Body::Enumerator(_) | Body::Opaque => {}
        }
    }

    /// How the module being written refers to `name` in the module of `scope`.
    fn path(&self, scope: Id, name: &str) -> String {
        let [from, to] = [self.scope, scope].map(|id| self.specification.lineage(id));
        let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
        let down = to[shared..].iter().map(|id| self.names.modules[id].as_str());
        let steps = from[shared..].iter().map(|_| "super").chain(down).chain([name]);
        steps.collect::<Vec<_>>().join("::")
    }

    fn item(&self, id: Id) -> String {
        self.path(self.specification[id].parent, &self.names.items[&id])
    }
}

/// One value stands alone, and several or none in parentheses.
fn tuple(parts: &[String]) -> String {
    if let [only] = parts { only.clone() } else { format!("({})", parts.join(", ")) }
}

fn unique<'n>(names: impl Iterator<Item = &'n String>, style: fn(&str) -> String) -> Vec<String> {
    let mut namespace = Namespace::default();
    names.map(|name| namespace.claim(style(name))).collect()
}
