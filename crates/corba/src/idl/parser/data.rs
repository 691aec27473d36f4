//! Structs, exceptions, unions, enums and typedefs.

use std::collections::HashMap;

use tactum_config::Place;

use super::Parser;
use super::scope::{Named, twice};
use crate::idl::model::{Case, Layout, Union};
use crate::idl::{Body, Constant, Field, Id, Result, Type};
use crate::typecode::Basic;

/// The names within one definition.
#[derive(Default)]
pub(super) struct Taken(HashMap<String, Place>);

impl Taken {
    pub fn claim(&mut self, (name, place): Named) -> Result<String> {
        match self.0.insert(name.clone(), place.clone()) {
            Some(first) => Err(twice(&name, &place, &first)),
            None => Ok(name),
        }
    }
}

impl Parser<'_> {
    pub(super) fn typedef(&mut self) -> Result<()> {
        self.cursor.take();
        let of = self.any_type()?;
        for (name, of) in self.list(|parser| parser.declarator(&of))? {
            let layout = self.layout_of([&of]);
            let id = self.define(name, Body::Alias(of))?;
            self.specification[id].layout = layout;
        }
        Ok(())
    }

    pub(super) fn constructed(&mut self) -> Result<Id> {
        let (keyword, name) = (self.cursor.take(), self.identifier()?);
        let declared = match &*keyword.text {
            "struct" => Body::Struct(Vec::new()),
            "exception" => Body::Exception(Vec::new()),
            "enum" => Body::Enum(Vec::new()),
            _ => {
                Body::Union(Union { discriminator: Type::Object, cases: Vec::new(), unused: None })
            }
        };
        let id = self.declare(name, declared)?;
        let (body, layout) = match &*keyword.text {
            "struct" | "union" if self.cursor.peek().is(";") => return Ok(id),
            "enum" => (Body::Enum(self.enumerators(id)?), Layout::PLAIN),
            "union" => {
                let union = self.union(id)?;
                let layout = self.layout_of(union.cases.iter().map(|case| &case.field.of));
                (Body::Union(union), Layout { has_default: false, ..layout })
            }
            _ => {
                let fields = self.fields(id)?;
                let layout = self.layout_of(fields.iter().map(|field| &field.of));
                (
                    if keyword.is("struct") {
                        Body::Struct(fields)
                    } else {
                        Body::Exception(fields)
                    },
                    layout,
                )
            }
        };
        let definition = &mut self.specification[id];
        (definition.body, definition.layout, definition.is_complete) = (body, layout, true);
        Ok(id)
    }

    fn layout_of<'t>(&self, parts: impl IntoIterator<Item = &'t Type>) -> Layout {
        let parts = parts.into_iter().map(|part| self.specification.layout(part));
        parts.fold(Layout { size: 0, ..Layout::PLAIN }, |whole, part| Layout {
            size: whole.size.saturating_add(part.size),
            depth: whole.depth.max(part.depth + 1),
            is_copy: whole.is_copy && part.is_copy,
            has_default: whole.has_default && part.has_default,
        })
    }

    fn fields(&mut self, id: Id) -> Result<Vec<Field>> {
        let (mut fields, mut taken) = (Vec::new(), Taken::default());
        self.braces(id, |parser| {
            let of = parser.any_type()?;
            for (name, of) in parser.list(|parser| parser.declarator(&of))? {
                fields.push(Field { name: taken.claim(name)?, of });
            }
            parser.cursor.expect(";")
        })?;
        Ok(fields)
    }

    /// They belong to the scope around their enum.
    fn enumerators(&mut self, id: Id) -> Result<Vec<String>> {
        self.cursor.expect("{")?;
        let mut names = Vec::new();
        loop {
            let name = self.identifier()?;
            names.push(name.0.clone());
            self.define(name, Body::Enumerator(Constant::Enumerator(id, names.len() - 1)))?;
            if !self.cursor.eat(",") || self.cursor.peek().is("}") {
                return self.cursor.expect("}").map(|()| names);
            }
        }
    }

    fn union(&mut self, id: Id) -> Result<Union> {
        ["switch", "("].iter().try_for_each(|word| self.cursor.expect(word))?;
        let (place, outer) = (self.cursor.place(), std::mem::replace(&mut self.scope, id));
        let is_enum = self.cursor.peek().is("enum");
        let discriminator = if is_enum { self.any_type()? } else { self.simple_type()? };
        self.scope = outer;
        self.cursor.expect(")")?;
        if self.nth_value(&discriminator, 0).is_none() {
            let fix = "use an integer, a character, a boolean or an enum";
            return Err(place.error("a union cannot be switched by this type", fix));
        }
        let (mut cases, mut labels, mut names) = (Vec::new(), Taken::default(), Taken::default());
        self.braces(id, |parser| {
            parser.case(&discriminator, &mut labels, &mut names).map(|case| cases.push(case))
        })?;
        let mut values = (0..).map_while(|index| self.nth_value(&discriminator, index));
        let unused = values.find(|value| !labels.0.contains_key(&label(value)));
        if let (Some(default), None) = (labels.0.get("default"), &unused) {
            return Err(default.error("every value has a label already", "remove the `default`"));
        } else if cases.is_empty() {
            return Err(place.error("this union has no cases", "give it one"));
        }
        Ok(Union { discriminator, cases, unused })
    }

    fn case(&mut self, discriminator: &Type, seen: &mut Taken, names: &mut Taken) -> Result<Case> {
        let (mut labels, mut is_default) = (Vec::new(), false);
        loop {
            let place = self.cursor.place();
            if self.cursor.eat("default") {
                is_default = seen.claim(("default".into(), place)).map(|_| true)?;
            } else if self.cursor.eat("case") {
                let value = self.value(discriminator, false)?;
                seen.claim((label(&value), place))?;
                labels.push(value);
            } else if labels.is_empty() && !is_default {
                return Err(self.cursor.unexpected("`case` or `default`"));
            } else {
                break;
            }
            self.cursor.expect(":")?;
        }
        let (name, of) = self.any_type().and_then(|of| self.declarator(&of))?;
        self.cursor.expect(";")?;
        Ok(Case { labels, is_default, field: Field { name: names.claim(name)?, of } })
    }

    /// Counts through the values of a discriminator.
    fn nth_value(&self, of: &Type, index: usize) -> Option<Constant> {
        match self.specification.resolved(of) {
            Type::Basic(Basic::Boolean) => (index < 2).then_some(Constant::Boolean(index == 1)),
            Type::Basic(Basic::Char) => {
                u8::try_from(index).ok().map(|it| Constant::Char(it.into()))
            }
            Type::Basic(Basic::WChar) => char::from_u32(index as u32).map(Constant::Char),
            Type::Basic(basic) => {
                let ((low, high), index) = (basic.range()?.into_inner(), index as i128);
                let value = if index <= high { index } else { high - index };
                (value >= low).then_some(Constant::Integer(value))
            }
            Type::Named(id) => match &self.specification[*id].body {
                Body::Enum(names) if index < names.len() => Some(Constant::Enumerator(*id, index)),
                _ => None,
            },
            _ => None,
        }
    }
}

fn label(value: &Constant) -> String {
    format!("case {}", value.number())
}
