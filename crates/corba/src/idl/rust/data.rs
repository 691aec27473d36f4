//! Structs, exceptions, enums and unions.

use super::names::{Namespace, camel, snake};
use super::{Generator, put, unique};
use crate::idl::model::{Case, Union};
use crate::idl::{Body, Constant, Field, Id};

impl Generator<'_> {
    fn derive(&mut self, id: Id, more: &str) {
        let layout = self.specification[id].layout;
        let copy = if layout.is_copy { ", Copy" } else { "" };
        let default = if layout.has_default { ", Default" } else { "" };
        put!(self, "#[derive(Clone{copy}, Debug{default}, PartialEq{more})]");
    }

    /// Each of these three leaves two braces open.
    pub(super) fn begin_encode(&mut self, id: Id, encoder: &str) {
        put!(self, "");
        put!(self, "impl stub::Encode for {} {{", self.names.items[&id]);
        put!(self, "fn encode(&self, {encoder}: &mut stub::Encoder<'_>) -> stub::Result<()> {{");
    }

    pub(super) fn begin_decode(&mut self, id: Id, decoder: &str) {
        put!(self, "");
        put!(self, "impl stub::Decode<'_> for {} {{", self.names.items[&id]);
        put!(self, "fn decode({decoder}: &mut stub::Decoder<'_>) -> stub::Result<Self> {{");
    }

    pub(super) fn begin_describe(&mut self, id: Id) {
        put!(self, "");
        put!(self, "impl stub::Typed for {} {{", self.names.items[&id]);
        put!(self, "fn describe(types: &mut stub::TypeBuilder) -> stub::TypeId {{");
    }

    pub(super) fn structure(&mut self, id: Id, fields: &[Field]) {
        let (name, definition) = (&self.names.items[&id], &self.specification[id]);
        let is_exception = matches!(definition.body, Body::Exception(_));
        let members = unique(fields.iter().map(|field| &field.name), snake);
        let members = || members.iter().zip(fields);
        self.heading(if is_exception { "The exception" } else { "The struct" }, id);
        self.derive(id, "");
        put!(self, "pub struct {name} {{");
        members()
            .for_each(|(member, field)| put!(self, "pub {member}: {},", self.owned(&field.of)));
        self.close(1);

        self.begin_encode(id, if fields.is_empty() { "_" } else { "encoder" });
        members().for_each(|(member, field)| self.write("&", &format!("self.{member}"), &field.of));
        put!(self, "Ok(())");
        self.close(2);

        self.begin_decode(id, if fields.is_empty() { "_" } else { "decoder" });
        put!(self, "let value = Self {{");
        members().for_each(|(member, _)| put!(self, "{member}: decoder.read()?,"));
        put!(self, "}};");
        members().for_each(|(it, field)| {
            self.check_bounds("decoder", &format!("value.{it}"), &field.of)
        });
        put!(self, "Ok(value)");
        self.close(2);

        if is_exception {
            put!(self, "");
            put!(self, "impl stub::Exception for {name} {{");
            put!(self, "const ID: &'static str = {:?};", definition.repository_id);
            return self.close(1);
        }
        self.begin_describe(id);
        put!(self, "stub::structure(types, {}, &[", self.identity(id));
        fields
            .iter()
            .for_each(|field| put!(self, "({:?}, {}),", field.name, self.shape(&field.of)));
        put!(self, "])");
        self.close(2);
    }

    pub(super) fn enumeration(&mut self, id: Id, enumerators: &[String]) {
        let variants = &self.names.variants[&id];
        self.heading("The enum", id);
        self.derive(id, ", Eq, PartialOrd, Ord, Hash");
        put!(self, "pub enum {} {{", self.names.items[&id]);
        put!(self, "#[default]");
        variants.iter().for_each(|variant| put!(self, "{variant},"));
        self.close(1);

        self.begin_encode(id, "encoder");
        put!(self, "encoder.write(&(*self as u32))");
        self.close(2);

        self.begin_decode(id, "decoder");
        put!(self, "decoder.choice({:?}, &[", self.specification[id].name);
        variants.iter().for_each(|variant| put!(self, "Self::{variant},"));
        put!(self, "])");
        self.close(2);

        self.begin_describe(id);
        put!(self, "stub::enumeration(types, {}, &[", self.identity(id));
        enumerators.iter().for_each(|enumerator| put!(self, "{enumerator:?},"));
        put!(self, "])");
        self.close(2);
    }

    pub(super) fn union(&mut self, id: Id, union: &Union) {
        let mut namespace = Namespace::default();
        let variants =
            union.cases.iter().map(|case| (namespace.claim(camel(&case.field.name)), case));
        let variants: Vec<_> = variants.collect();
        let is_open = union.unused.is_some() && !union.cases.iter().any(|case| case.is_default);
        let other = is_open.then(|| namespace.claim("Other".into()));
        let switch = self.owned(&union.discriminator);
        self.heading("The union", id);
        self.derive(id, "");
        put!(self, "pub enum {} {{", self.names.items[&id]);
        for (variant, case) in &variants {
            let labels =
                if case.is_default { "default".into() } else { self.pattern(union, &case.labels) };
            let label = if keeps_label(case) { format!("{switch}, ") } else { String::new() };
            put!(self, "/// ``{labels}``");
            put!(self, "{variant}({label}{}),", self.owned(&case.field.of));
        }
        if let Some(other) = &other {
            put!(self, "/// A discriminator that selects no member.");
            put!(self, "{other}({switch}),");
        }
        self.close(1);
        self.encode_union(id, union, &variants, other.as_deref());
        self.decode_union(id, union, &variants, other.as_deref());

        self.begin_describe(id);
        put!(
            self,
            "stub::union(types, {}, {}, &[",
            self.identity(id),
            self.shape(&union.discriminator)
        );
        for Case { labels, is_default, field } in &union.cases {
            let labels = labels.iter().map(|label| Some(label.number()));
            for label in labels.chain(is_default.then_some(None)) {
                put!(self, "({label:?}, {:?}, {}),", field.name, self.shape(&field.of));
            }
        }
        put!(self, "])");
        self.close(2);
    }

    fn encode_union(
        &mut self,
        id: Id,
        union: &Union,
        variants: &[(String, &Case)],
        other: Option<&str>,
    ) {
        let labelled = union.cases.iter().filter(|case| !case.is_default);
        let labelled = self.pattern(union, labelled.flat_map(|case| &case.labels));
        let is_free = if labelled.is_empty() {
            String::new()
        } else {
            format!(" if !matches!(*label, {labelled})")
        };
        self.begin_encode(id, "encoder");
        put!(self, "match self {{");
        for (variant, case) in variants {
            let labels = self.pattern(union, &case.labels);
            if !keeps_label(case) {
                put!(self, "Self::{variant}(value) => {{");
                put!(self, "encoder.write::<{}>(&{labels})?;", self.owned(&union.discriminator));
            } else {
                let guard = if case.is_default {
                    &is_free
                } else {
                    &format!(" if matches!(*label, {labels})")
                };
                put!(self, "Self::{variant}(label, value){guard} => {{");
                put!(self, "encoder.write(label)?;");
            }
            self.write("", "value", &case.field.of);
            self.close(1);
        }
        other
            .inspect(|other| put!(self, "Self::{other}(label){is_free} => encoder.write(label)?,"));
        if other.is_some() || union.cases.iter().any(keeps_label) {
            put!(self, "_ => return Err(stub::wrong_label(encoder)),");
        }
        self.close(1);
        put!(self, "Ok(())");
        self.close(2);
    }

    fn decode_union(
        &mut self,
        id: Id,
        union: &Union,
        variants: &[(String, &Case)],
        other: Option<&str>,
    ) {
        self.begin_decode(id, "decoder");
        put!(self, "let label: {} = decoder.read()?;", self.owned(&union.discriminator));
        let (defaults, labelled): (Vec<_>, Vec<_>) =
            variants.iter().partition(|it| it.1.is_default);
        let has_choice = !labelled.is_empty();
        has_choice.then(|| put!(self, "match label {{"));
        for (variant, case) in labelled.into_iter().chain(defaults) {
            let labels =
                if case.is_default { "_".into() } else { self.pattern(union, &case.labels) };
            has_choice.then(|| put!(self, "{labels} => {{"));
            self.read("value", &self.owned(&case.field.of), &case.field.of);
            put!(
                self,
                "Ok(Self::{variant}({}value))",
                if keeps_label(case) { "label, " } else { "" }
            );
            self.close(has_choice.into());
        }
        other.inspect(|other| put!(self, "_ => Ok(Self::{other}(label)),"));
        self.close(2 + usize::from(has_choice));
    }

    fn pattern<'c>(&self, union: &Union, labels: impl IntoIterator<Item = &'c Constant>) -> String {
        let labels = labels.into_iter().map(|label| self.literal(&union.discriminator, label));
        labels.collect::<Vec<_>>().join(" | ")
    }
}

/// Whether the variant alone does not tell the discriminator.
fn keeps_label(case: &Case) -> bool {
    case.is_default || case.labels.len() > 1
}
