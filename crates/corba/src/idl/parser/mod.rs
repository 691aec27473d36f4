//! From tokens to definitions, in one pass, since IDL declares everything before its use.

mod builtin;
mod constants;
mod data;
mod interfaces;
mod pragmas;
mod scope;
mod types;

use std::collections::{HashMap, VecDeque};

use tactum_config::{Diagnostics, Place, Source};

use super::cursor::Cursor;
use super::lexer::{self, Kind};
use super::preprocess::{Mark, Preprocessed};
use super::{Body, Definition, Gap, Id, Result, Specification, Type};

/// Words that start a definition which we pass over, and what to call such.
const UNSUPPORTED: [(&str, &str); 9] = [
    ("valuetype", "value types"),
    ("eventtype", "event types"),
    ("native", "native types"),
    ("component", "components"),
    ("home", "components"),
    ("porttype", "components"),
    ("connector", "components"),
    ("bitmask", "bit masks"),
    ("bitset", "bit sets"),
];

struct Parser<'a> {
    cursor: Cursor,
    specification: &'a mut Specification,
    scope: Id,
    marks: VecDeque<(usize, Mark)>,
    /// What the repository id of the next definition starts with.
    prefix: String,
    /// Those of the files that include this one.
    outer_prefixes: Vec<String>,
    overrides: HashMap<Id, pragmas::Override>,
    operation_count: usize,
}

pub(super) fn parse(input: Preprocessed) -> Result<Specification> {
    let Preprocessed { tokens, marks, named, files, warnings: remarks } = input;
    let place = Place::file(&named.first().map(|it| it.display().to_string()).unwrap_or_default());
    let root = Definition::new(String::new(), place.clone(), Body::Module, Id::ROOT);
    let mut warnings = Diagnostics::default();
    warnings.extend(remarks);
    let mut specification = Specification { definitions: vec![root], named, files, warnings };
    let mut parser = Parser::new(Cursor::new(tokens, &place), &mut specification);
    parser.marks = marks.into();
    while parser.take_marks().map(|()| !parser.cursor.has_ended())? {
        parser.definition()?;
    }
    parser.apply_overrides();
    parser.check_forwards()?;
    specification.find_gaps();
    if specification.ids().next().is_none() {
        let fix = "check that it is the right file, and the macros that its `#if` needs";
        specification.warnings.push(place.warning("nothing is declared", fix));
    }
    Ok(specification)
}

pub(super) fn parse_type(specification: &mut Specification, source: &Source) -> Result<Type> {
    let cursor = Cursor::new(lexer::lines(source)?.concat(), &source.whole());
    let mut parser = Parser::new(cursor, specification);
    let of = parser.simple_type().and_then(|of| parser.dimensions(of))?;
    parser.cursor.expect_end().map(|()| of)
}

impl<'a> Parser<'a> {
    fn new(cursor: Cursor, specification: &'a mut Specification) -> Self {
        let (marks, prefix, outer_prefixes, overrides, operation_count) = Default::default();
        Self {
            cursor,
            specification,
            scope: Id::ROOT,
            marks,
            prefix,
            outer_prefixes,
            overrides,
            operation_count,
        }
    }

    fn definition(&mut self) -> Result<()> {
        if self.cursor.eat("module") {
            let id = self.identifier().and_then(|name| self.declare(name, Body::Module))?;
            self.braces(id, Self::definition)?;
            // Some compilers do without this semicolon.
            self.cursor.eat(";");
            return Ok(());
        } else if self.cursor.peek().is("import") {
            return Err(self.cursor.place().error("`import` is not supported", "use `#include`"));
        } else if !self.cursor.peek().is(";") && !self.declaration()? && !self.interface()? {
            return Err(self.cursor.unexpected("a module, interface, type, constant or exception"));
        }
        self.cursor.expect(";")
    }

    /// Reads one of the definitions that may also stand in an interface, if one comes next.
    fn declaration(&mut self) -> Result<bool> {
        match &*self.cursor.peek().text {
            "struct" | "union" | "enum" | "exception" => _ = self.constructed()?,
            "typedef" => self.typedef()?,
            "const" => self.constant()?,
            "typeid" | "typeprefix" => self.identity_declaration()?,
            _ => return self.unsupported(),
        }
        Ok(true)
    }

    fn unsupported(&mut self) -> Result<bool> {
        let qualifiers = usize::from(matches!(&*self.cursor.peek().text, "abstract" | "custom"));
        let word = self.cursor.ahead(qualifiers);
        let found = UNSUPPORTED.iter().find(|(keyword, _)| word.is(keyword));
        // Older IDL uses the newer keywords as names of types, and so at the start of operations.
        let is_operation = self.cursor.ahead(2).is("(") || self.cursor.ahead(1).kind != Kind::Word;
        let Some((_, what)) = found.filter(|_| !is_operation) else { return Ok(false) };
        (0..=qualifiers).for_each(|_| _ = self.cursor.take());
        let (name, place) = self.identifier()?;
        let id = self.declare((name, place.clone()), Body::Opaque)?;
        self.specification[id].gap = Some(Gap { what, place });
        let mut depth = 0;
        while !self.cursor.has_ended() && (depth > 0 || !self.cursor.peek().is(";")) {
            let token = self.cursor.take();
            depth += i32::from(token.is("{")) - i32::from(token.is("}"));
        }
        Ok(true)
    }

    /// Reads items between braces, within the scope of `id`.
    fn braces(&mut self, id: Id, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let opening = self.cursor.place();
        self.cursor.expect("{")?;
        self.cursor.descend()?;
        let inner = self.prefixed(&self.specification[id].name);
        let outer =
            (std::mem::replace(&mut self.scope, id), std::mem::replace(&mut self.prefix, inner));
        while self.take_marks().map(|()| !self.cursor.eat("}"))? {
            if self.cursor.has_ended() {
                return Err(opening.error("this `{` is never closed", "add its `};`"));
            }
            item(self)?;
        }
        (self.scope, self.prefix) = outer;
        self.cursor.ascend();
        Ok(())
    }

    /// Reads one or more items with commas between.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.cursor.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// An interface that is only declared can still be passed around. Data cannot.
    fn check_forwards(&self) -> Result<()> {
        let mut definitions = self.specification.definitions.iter();
        let is_data = |it: &Definition| matches!(it.body, Body::Struct(_) | Body::Union(_));
        definitions.find(|it| is_data(it) && !it.is_complete).map_or(Ok(()), |it| {
            Err(it.place.error(format!("`{}` is never defined", it.name), "give its members"))
        })
    }
}
