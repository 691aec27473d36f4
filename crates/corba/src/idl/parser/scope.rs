//! Declaring names, and looking them up.

use std::mem::discriminant;

use tactum_config::{Diagnostic, Place, closest};
use tactum_core::text::excerpt;

use super::Parser;
use crate::idl::cursor::Cursor;
use crate::idl::lexer::Kind;
use crate::idl::model::Layout;
use crate::idl::{Body, Definition, Id, Result, Specification};

const MAX_NAME: usize = 256;

/// Those that were added after CORBA 2.2 are not among them: IDL in the field uses them as names.
const KEYWORDS: &str = "any attribute boolean case char const default double enum exception FALSE \
    float in inout interface long module Object octet oneway out raises readonly sequence short \
    string struct switch TRUE typedef union unsigned void wchar wstring";

pub(super) type Named = (String, Place);

impl Definition {
    pub(super) fn new(name: String, place: Place, body: Body, parent: Id) -> Self {
        let (repository_id, gap, children, by_name) = Default::default();
        let (is_complete, layout) = (false, Layout::OWNING);
        Self {
            name,
            repository_id,
            place,
            body,
            gap,
            is_complete,
            parent,
            children,
            by_name,
            layout,
        }
    }
}

pub(super) fn identifier(cursor: &mut Cursor) -> Result<Named> {
    if cursor.peek().kind != Kind::Word {
        return Err(cursor.unexpected("a name"));
    }
    let token = cursor.take();
    let (text, name) = (&*token.text, token.text.strip_prefix('_').unwrap_or(&token.text));
    let (fault, fix) = if KEYWORDS.split(' ').any(|keyword| keyword == text) {
        ("is a keyword", format!("if you mean it as a name, write `_{text}`"))
    } else if !name.is_ascii() || !name.starts_with(char::is_alphabetic) || name.len() > MAX_NAME {
        (
            "cannot be a name",
            format!("use up to {MAX_NAME} ASCII letters, digits and `_`, from a letter"),
        )
    } else {
        return Ok((name.into(), token.place));
    };
    Err(token.place.error(format!("`{}` {fault}", excerpt(text)), fix))
}

pub(super) fn twice(name: &str, place: &Place, first: &Place) -> Diagnostic {
    let fix =
        if place == first { "guard the file with `#pragma once`" } else { "rename one of them" };
    place.error(format!("`{name}` is declared twice"), fix).against(first)
}

impl Parser<'_> {
    pub(super) fn identifier(&mut self) -> Result<Named> {
        identifier(&mut self.cursor)
    }

    pub(super) fn scoped_name(&mut self) -> Result<Id> {
        self.specification.look_up(&mut self.cursor, self.scope)
    }

    /// Finds the earlier definition if this opens a module again or follows a forward declaration.
    pub(super) fn declare(&mut self, (name, place): Named, body: Body) -> Result<Id> {
        let repository_id = format!("IDL:{}:1.0", self.prefixed(&name));
        let Some(&id) = self.specification[self.scope].by_name.get(&name) else {
            let definition = Definition::new(name, place, body, self.scope);
            return Ok(self.specification.add(Definition { repository_id, ..definition }));
        };
        let is_forward = self.cursor.peek().is(";")
            && matches!(body, Body::Interface(_) | Body::Struct(_) | Body::Union(_));
        let earlier = &mut self.specification[id];
        if discriminant(&earlier.body) != discriminant(&body) || earlier.is_complete && !is_forward
        {
            return Err(twice(&name, &place, &earlier.place));
        } else if !is_forward {
            (earlier.repository_id, earlier.place) = (repository_id, place);
        }
        Ok(id)
    }

    pub(super) fn define(&mut self, name: Named, body: Body) -> Result<Id> {
        self.declare(name, body).inspect(|id| self.specification[*id].is_complete = true)
    }
}

impl Specification {
    pub(super) fn add(&mut self, definition: Definition) -> Id {
        let (id, parent) = (Id(self.definitions.len()), &mut self[definition.parent]);
        parent.children.push(id);
        parent.by_name.insert(definition.name.clone(), id);
        self.definitions.push(definition);
        id
    }

    /// Reads a name such as `a::b`, as it is meant within `scope`.
    pub(super) fn look_up(&mut self, cursor: &mut Cursor, scope: Id) -> Result<Id> {
        let mut scopes = vec![Id::ROOT];
        if !cursor.eat("::") {
            scopes.extend(self.lineage(scope));
        }
        loop {
            let (name, place) = identifier(cursor)?;
            let mut outwards = scopes.iter().rev().map(|scope| self.find(*scope, &name, &place));
            let found = outwards.find_map(Result::transpose).transpose()?;
            let found = found.or_else(|| self.built_in(&scopes, &name));
            let id = found.ok_or_else(|| self.unknown(&scopes, &name, &place))?;
            if !cursor.eat("::") {
                return Ok(id);
            }
            scopes = vec![id];
        }
    }

    fn with_ancestors(&self, scope: Id) -> impl DoubleEndedIterator<Item = Id> {
        self.interface(scope).into_iter().flat_map(|it| &it.ancestors).copied().chain([scope])
    }

    fn find(&self, scope: Id, name: &str, place: &Place) -> Result<Option<Id>> {
        // What we passed over stands for all that is in it.
        if matches!(self[scope].body, Body::Opaque) {
            return Ok(Some(scope));
        }
        let mut found =
            self.with_ancestors(scope).rev().filter_map(|it| self[it].by_name.get(name));
        let Some(&nearest) = found.next() else { return Ok(None) };
        let hides = |other: Id| {
            self.with_ancestors(self[nearest].parent).any(|it| it == self[other].parent)
        };
        match found.find(|other| !hides(**other)) {
            None => Ok(Some(nearest)),
            Some(&other) => {
                let [one, other] = [other, nearest].map(|id| self.scoped_name(id));
                let cause = format!("`{name}` is inherited from two interfaces");
                Err(place.error(cause, format!("write `{one}` or `{other}`")))
            }
        }
    }

    fn unknown(&self, scopes: &[Id], name: &str, place: &Place) -> Diagnostic {
        let scopes = scopes.iter().flat_map(|scope| self.with_ancestors(*scope));
        let known = scopes.flat_map(|scope| &self[scope].children).map(|id| &*self[*id].name);
        let fix = match closest(name, known.chain(KEYWORDS.split(' '))) {
            _ if name == "int" => "write `long`".into(),
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "declare it before this line, or include the file that does".into(),
        };
        place.error(format!("`{name}` is not declared"), fix)
    }
}
