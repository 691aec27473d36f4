//! Types, where they are used.

use super::Parser;
use super::scope::Named;
use crate::idl::cursor::too_deep;
use crate::idl::{Body, Gap, MAX_NESTING, Result, Type};
use crate::typecode::Basic;

/// Where one starts like another, the longer comes first.
const BASICS: [(&str, Basic); 14] = [
    ("unsigned long long", Basic::ULongLong),
    ("unsigned long", Basic::ULong),
    ("unsigned short", Basic::UShort),
    ("long long", Basic::LongLong),
    ("long double", Basic::LongDouble),
    ("long", Basic::Long),
    ("short", Basic::Short),
    ("float", Basic::Float),
    ("double", Basic::Double),
    ("boolean", Basic::Boolean),
    ("char", Basic::Char),
    ("wchar", Basic::WChar),
    ("octet", Basic::Octet),
    ("any", Basic::Any),
];

impl Basic {
    pub(crate) fn idl_name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Void => "void",
            _ => BASICS.iter().find(|it| it.1 == self).map_or("CORBA::TypeCode", |it| it.0),
        }
    }
}

impl Parser<'_> {
    /// The type of a member or typedef, which may be defined on the spot.
    pub(super) fn any_type(&mut self) -> Result<Type> {
        if matches!(&*self.cursor.peek().text, "struct" | "union" | "enum") {
            return self.constructed().map(Type::Named);
        }
        self.simple_type()
    }

    pub(super) fn simple_type(&mut self) -> Result<Type> {
        let place = self.cursor.place();
        let unsupported = |what| Type::Unsupported(Gap { what, place: place.clone() });
        if let Some((_, basic)) = BASICS.iter().find(|(words, _)| self.eat_words(words)) {
            let is_supported = *basic != Basic::LongDouble;
            return Ok(if is_supported {
                Type::Basic(*basic)
            } else {
                unsupported("long doubles")
            });
        }
        let objects = ["Object", "CORBA :: Object", ":: CORBA :: Object"];
        if objects.iter().any(|words| self.eat_words(words)) {
            Ok(Type::Object)
        } else if self.cursor.eat("ValueBase") {
            Ok(unsupported("value types"))
        } else if self.cursor.eat("unsigned") {
            Err(self.cursor.unexpected("`short` or `long`"))
        } else if self.cursor.eat("fixed") {
            if self.cursor.eat("<") {
                self.list(|parser| parser.value(&Type::Basic(Basic::Short), true))?;
                self.cursor.expect(">")?;
            }
            Ok(unsupported("fixed-point numbers"))
        } else if matches!(&*self.cursor.peek().text, "string" | "wstring") {
            let is_wide = self.cursor.take().is("wstring");
            let bound = if self.cursor.eat("<") { self.size(">")? } else { 0 };
            Ok(Type::String { is_wide, bound })
        } else if self.cursor.eat("sequence") {
            self.cursor.expect("<")?;
            self.cursor.descend()?;
            let element = self.simple_type()?;
            self.cursor.ascend();
            let bound = if self.cursor.eat(",") {
                self.size(">")?
            } else {
                self.cursor.expect(">").map(|()| 0)?
            };
            Ok(Type::Sequence(Box::new(element), bound))
        } else {
            self.named_type()
        }
    }

    fn named_type(&mut self) -> Result<Type> {
        let (place, id) = (self.cursor.place(), self.scoped_name()?);
        let definition = &self.specification[id];
        match &definition.body {
            Body::Module | Body::Exception(_) | Body::Constant(..) | Body::Enumerator(_) => {
                let cause = format!("`{}` is not a type", definition.name);
                Err(place.error(cause, "name a type here").against(&definition.place))
            }
            // It is a kind of its own on the wire, and no typedef.
            Body::Alias(of @ Type::Basic(Basic::TypeCode))
                if self.specification.is_built_in(id) =>
            {
                Ok(of.clone())
            }
            _ => Ok(Type::Named(id)),
        }
    }

    fn eat_words(&mut self, words: &str) -> bool {
        let are_there = words.split(' ').enumerate().all(|(at, it)| self.cursor.ahead(at).is(it));
        are_there && words.split(' ').all(|word| self.cursor.eat(word))
    }

    /// A name, and its type with the dimensions that follow it.
    pub(super) fn declarator(&mut self, of: &Type) -> Result<(Named, Type)> {
        let ((name, place), of) = (self.identifier()?, self.dimensions(of.clone())?);
        let mut held = &of;
        while let Type::Array(element, _) = held {
            held = element;
        }
        if let Type::Named(id) = *held
            && matches!(self.specification[id].body, Body::Struct(_) | Body::Union(_))
            && !self.specification[id].is_complete
        {
            let held = &self.specification[id].name;
            let cause = format!("`{held}` is not fully defined here, and cannot contain itself");
            return Err(place.error(cause, format!("use a `sequence<{held}>`")));
        } else if self.specification.layout(&of).depth >= MAX_NESTING {
            return Err(too_deep(&place, "types are"));
        }
        Ok(((name, place), of))
    }

    pub(super) fn dimensions(&mut self, element: Type) -> Result<Type> {
        if !self.cursor.eat("[") {
            return Ok(element);
        }
        self.cursor.descend()?;
        let (length, inner) = (self.size("]")?, self.dimensions(element)?);
        self.cursor.ascend();
        Ok(Type::Array(Box::new(inner), length))
    }

    fn size(&mut self, closing: &str) -> Result<u32> {
        let place = self.cursor.place();
        match self.value(&Type::Basic(Basic::ULong), closing == ">")?.number() {
            0 => Err(place.error("a size cannot be 0", "give 1 or more")),
            size => self.cursor.expect(closing).map(|()| size as u32),
        }
    }
}
