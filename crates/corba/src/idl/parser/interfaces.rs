//! Interfaces, their operations and their attributes.

use super::Parser;
use super::data::Taken;
use crate::idl::{Body, Direction, Gap, Id, Interface, Operation, Parameter, Result};

const MAX_ANCESTORS: usize = 128;
/// Of all interfaces together, inherited ones included, since each makes code.
const MAX_OPERATIONS: usize = 100_000;

impl Parser<'_> {
    /// Reads an interface, if one comes next.
    pub(super) fn interface(&mut self) -> Result<bool> {
        let what = match &*self.cursor.peek().text {
            "local" => Some("local interfaces"),
            "abstract" => Some("abstract interfaces"),
            "pseudo" => Some("pseudo objects"),
            "interface" => None,
            _ => return Ok(false),
        };
        what.inspect(|_| _ = self.cursor.take());
        self.cursor.expect("interface")?;
        let (name, place) = self.identifier()?;
        let id = self.declare((name, place.clone()), Body::Interface(Interface::default()))?;
        if let Some(what) = what {
            self.specification[id].gap = Some(Gap { what, place: place.clone() });
        }
        if self.cursor.peek().is(";") {
            return Ok(true);
        }
        self.specification[id].body = Body::Interface(self.inheritance(id)?);
        let mut operations = Vec::new();
        self.braces(id, |parser| {
            if !parser.cursor.peek().is(";") && !parser.declaration()? {
                operations.extend(parser.export()?);
            }
            parser.cursor.expect(";")
        })?;
        let definition = &mut self.specification[id];
        definition.is_complete = true;
        if let Body::Interface(interface) = &mut definition.body {
            interface.operations = operations;
        }
        let mut taken = Taken::default();
        for (_, operation) in self.specification.operations(id) {
            taken.claim((operation.name.clone(), operation.place.clone()))?;
            self.operation_count += 1;
        }
        if self.operation_count > MAX_OPERATIONS {
            let cause = format!("the interfaces have more than {MAX_OPERATIONS} operations");
            return Err(place.error(cause, "compile fewer of them at once"));
        }
        Ok(true)
    }

    fn inheritance(&mut self, id: Id) -> Result<Interface> {
        let mut interface = Interface::default();
        if !self.cursor.eat(":") {
            return Ok(interface);
        }
        for (place, base) in
            self.list(|parser| Ok((parser.cursor.place(), parser.scoped_name()?)))?
        {
            let definition = &self.specification[base];
            let is_defined = definition.is_complete || self.specification.is_built_in(base);
            let inherited = self.specification.interface(base).filter(|_| is_defined && base != id);
            let Some(inherited) = inherited else {
                let cause = format!("`{}` is no interface that has been defined", definition.name);
                return Err(place.error(cause, "define the base first").against(&definition.place));
            };
            for ancestor in inherited.ancestors.iter().chain([&base]) {
                if !interface.ancestors.contains(ancestor) {
                    interface.ancestors.push(*ancestor);
                }
            }
            if interface.ancestors.len() > MAX_ANCESTORS || interface.bases.contains(&base) {
                let cause = format!("this base is named twice, or makes over {MAX_ANCESTORS}");
                return Err(place.error(cause, "inherit from fewer"));
            }
            interface.bases.push(base);
        }
        Ok(interface)
    }

    fn export(&mut self) -> Result<Vec<Operation>> {
        let is_readonly = self.cursor.eat("readonly");
        if is_readonly || self.cursor.peek().is("attribute") {
            return self.attributes(is_readonly);
        }
        let is_oneway = self.cursor.eat("oneway");
        let result = if self.cursor.eat("void") { None } else { Some(self.simple_type()?) };
        let (name, place) = self.identifier()?;
        let (parameters, raises) = (self.parameters()?, self.raises("raises")?);
        let mut operation =
            Operation { name, place, result, parameters, raises, is_oneway, gap: None };
        if self.cursor.peek().is("context") {
            operation.gap = Some(Gap { what: "contexts", place: self.cursor.take().place });
            self.cursor.expect("(")?;
            self.list(|parser| parser.cursor.string())?;
            self.cursor.expect(")")?;
        }
        let answers = operation.result.is_some() || operation.returned().next().is_some();
        if is_oneway && (answers || !operation.raises.is_empty()) {
            let cause = "a oneway operation can neither return nor raise anything";
            return Err(operation.place.error(cause, "remove `oneway`"));
        }
        Ok(vec![operation])
    }

    fn parameters(&mut self) -> Result<Vec<Parameter>> {
        self.cursor.expect("(")?;
        if self.cursor.eat(")") {
            return Ok(Vec::new());
        }
        let mut taken = Taken::default();
        let parameters = self.list(|parser| {
            let directions =
                [("in", Direction::In), ("inout", Direction::InOut), ("out", Direction::Out)];
            let Some((_, direction)) = directions.into_iter().find(|it| parser.cursor.eat(it.0))
            else {
                return Err(parser.cursor.unexpected("`in`, `out` or `inout`"));
            };
            let (of, name) = (parser.simple_type()?, parser.identifier()?);
            Ok(Parameter { direction, name: taken.claim(name)?, of })
        })?;
        self.cursor.expect(")").map(|()| parameters)
    }

    fn raises(&mut self, keyword: &str) -> Result<Vec<Id>> {
        let mut raises = Vec::new();
        if !self.cursor.eat(keyword) {
            return Ok(raises);
        }
        self.cursor.expect("(")?;
        for (place, id) in self.list(|parser| Ok((parser.cursor.place(), parser.scoped_name()?)))? {
            let definition = &self.specification[id];
            if !matches!(definition.body, Body::Exception(_) | Body::Opaque) {
                let cause = format!("`{}` is not an exception", definition.name);
                return Err(place
                    .error(cause, "declare it with `exception`")
                    .against(&definition.place));
            } else if !raises.contains(&id) {
                raises.push(id);
            }
        }
        self.cursor.expect(")").map(|()| raises)
    }

    fn attributes(&mut self, is_readonly: bool) -> Result<Vec<Operation>> {
        self.cursor.expect("attribute")?;
        let (of, names) = (self.simple_type()?, self.list(Self::identifier)?);
        let on_get = self.raises(if is_readonly { "raises" } else { "getraises" })?;
        let on_set = self.raises("setraises")?;
        let mut operations = Vec::new();
        for (name, place) in names {
            let accessor = |verb, result, parameters, raises: &[Id]| {
                let (name, place, raises) =
                    (format!("_{verb}_{name}"), place.clone(), raises.into());
                Operation { name, place, result, parameters, raises, is_oneway: false, gap: None }
            };
            operations.push(accessor("get", Some(of.clone()), Vec::new(), &on_get));
            let value =
                Parameter { direction: Direction::In, name: "value".into(), of: of.clone() };
            operations.extend((!is_readonly).then(|| accessor("set", None, vec![value], &on_set)));
        }
        Ok(operations)
    }
}
