//! The caller's side of an interface.

use super::names::{LOCALS, Namespace, snake};
use super::{Generator, put, tuple, unique};
use crate::idl::{Direction, Id, Interface, Operation, Parameter, Type};

/// An operation, with its parameters' names in Rust.
pub(super) struct Signature<'a> {
    pub owner: Id,
    pub operation: &'a Operation,
    pub parameters: Vec<(String, &'a Parameter)>,
}

impl<'a> Signature<'a> {
    pub fn new(owner: Id, operation: &'a Operation) -> Self {
        let mut namespace = Namespace::without(LOCALS);
        let named = operation.parameters.iter().map(|it| (namespace.claim(snake(&it.name)), it));
        Self { owner, operation, parameters: named.collect() }
    }

    pub fn sent(&self) -> impl Iterator<Item = &(String, &'a Parameter)> {
        self.parameters.iter().filter(|(_, parameter)| parameter.direction != Direction::Out)
    }

    /// What a reply holds, in order. The result counts as an `out` parameter.
    pub fn replied(&self) -> Vec<(String, &'a Type, Direction)> {
        let result = self.operation.result.iter().map(|of| ("result".into(), of, Direction::Out));
        let others = self.parameters.iter().map(|(name, it)| (name.clone(), &it.of, it.direction));
        result.chain(others.filter(|it| it.2 != Direction::In)).collect()
    }

    /// What the Rust function returns.
    pub fn returned(&self) -> impl Iterator<Item = (String, &'a Type)> {
        self.replied().into_iter().filter(|it| it.2 == Direction::Out).map(|it| (it.0, it.1))
    }
}

impl Generator<'_> {
    pub(super) fn client(&mut self, id: Id, interface: &Interface) {
        let (name, specification) = (&self.names.items[&id], self.specification);
        self.heading("A reference to an object, or nil, of the interface", id);
        put!(self, "#[derive(Clone, Debug, Default, PartialEq)]");
        put!(self, "pub struct {name}(orb::Object);");
        put!(self, "");
        put!(self, "impl {name} {{");

        for (index, (owner, operation)) in specification.operations(id).enumerate() {
            (index > 0).then(|| put!(self, ""));
            match &operation.gap {
                None => self.method(id, &Signature::new(owner, operation)),
                Some(gap) => put!(
                    self,
                    "// `{}` is left out: {} are not supported.",
                    operation.name,
                    gap.what
                ),
            }
        }
        self.close(1);
        put!(self, "");
        put!(self, "stub::reference!({name}, {});", self.identity(id));
        for &ancestor in interface.ancestors.iter().filter(|it| specification[**it].gap.is_none()) {
            put!(self, "stub::widening!({name}, {});", self.item(ancestor));
        }
    }

    /// Writes the function's comment, and returns all that stands between `fn` and its body.
    pub(super) fn declare(&mut self, method: &str, signature: &Signature<'_>) -> String {
        let Signature { owner, operation, .. } = *signature;
        let mut parameters = vec!["&self".to_owned()];
        parameters.extend(signature.sent().map(|(name, parameter)| match parameter.direction {
            Direction::In => format!("{name}: {}", self.borrowed(&parameter.of)),
            _ => format!("{name}: &mut {}", self.owned(&parameter.of)),
        }));
        let (names, types): (Vec<_>, Vec<_>) =
            signature.returned().map(|(name, of)| (name, self.owned(of))).unzip();
        let error = match operation.raises[..] {
            [] => "orb::SystemError".into(),
            [only] => format!("orb::Error<{}>", self.item(only)),
            _ => {
                let set = &self.names.exception_sets[&(owner, operation.name.clone())];
                format!("orb::Error<{}>", self.path(owner, set))
            }
        };
        let remark = match names.iter().any(|name| name != "result") {
            true => format!(", which returns `{}`", tuple(&names)),
            false if operation.is_oneway => ", which is not answered".into(),
            false => String::new(),
        };
        put!(self, "/// `{}::{}`{remark}.", self.specification[owner].name, operation.name);
        format!("{method}({}) -> Result<{}, {error}>", parameters.join(", "), tuple(&types))
    }

    fn method(&mut self, id: Id, signature: &Signature<'_>) {
        let (calls, owner) = (&self.names.calls, signature.owner);
        let name_in = |id| &calls[&(id, signature.operation.name.clone())];
        let head = self.declare(name_in(id), signature);
        put!(self, "pub fn {head} {{");
        if owner == id || self.specification[owner].gap.is_some() {
            self.call(signature);
        } else {
            let arguments: Vec<_> = signature.sent().map(|(name, _)| name.as_str()).collect();
            put!(
                self,
                "stub::base::<{}>(&self.0).{}({})",
                self.item(owner),
                name_in(owner),
                arguments.join(", ")
            );
        }
        self.close(1);
    }

    fn call(&mut self, signature: &Signature<'_>) {
        let replied = signature.replied();
        let updates = replied.iter().any(|it| it.2 == Direction::InOut);
        let function = if signature.operation.is_oneway { "oneway" } else { "call" };
        put!(self, "{}stub::{function}(", if updates { "let reply = " } else { "" });
        put!(self, "&self.0,");
        put!(self, "{:?},", signature.operation.name);
        if signature.sent().next().is_none() {
            put!(self, "|_| Ok(()),");
        } else {
            put!(self, "|encoder| {{");
            for (name, Parameter { direction, of, .. }) in signature.sent() {
                let by_value = *direction == Direction::In && self.is_scalar(of);
                self.write(if by_value { "&" } else { "" }, name, of);
            }
            put!(self, "Ok(())");
            put!(self, "}},");
        }
        let names: Vec<_> = replied.iter().map(|it| it.0.clone()).collect();
        if !replied.is_empty() {
            put!(self, "|decoder| {{");
            replied.iter().for_each(|(name, of, _)| self.read(name, &self.owned(of), of));
            put!(self, "Ok({})", tuple(&names));
            put!(self, "}},");
        } else if !signature.operation.is_oneway {
            put!(self, "|_| Ok(()),");
        }
        put!(self, "){}", if updates { ";" } else { "" });
        if updates {
            put!(self, "reply.map(|reply| {{");
            let mut returned = Vec::new();
            for (index, (name, _, direction)) in replied.iter().enumerate() {
                let part =
                    if replied.len() == 1 { "reply".into() } else { format!("reply.{index}") };
                if *direction == Direction::Out {
                    returned.push(part)
                } else {
                    put!(self, "*{name} = {part};")
                }
            }
            (!returned.is_empty()).then(|| put!(self, "{}", tuple(&returned)));
            put!(self, "}})");
        }
    }

    /// An enum for each operation of the interface that raises several exceptions.
    pub(super) fn exception_sets(&mut self, id: Id) {
        let specification = self.specification;
        for operation in specification.interface(id).iter().flat_map(|it| &it.operations) {
            let Some(set) = self.names.exception_sets.get(&(id, operation.name.clone())) else {
                continue;
            };
            let variants =
                unique(operation.raises.iter().map(|it| &self.names.items[it]), str::to_owned);
            put!(self, "");
            put!(self, "stub::exceptions! {{");
            put!(self, "/// What `{}::{}` may raise.", specification[id].name, operation.name);
            put!(self, "pub enum {set} {{");
            for (variant, exception) in variants.iter().zip(&operation.raises) {
                put!(self, "{variant}({}),", self.item(*exception));
            }
            self.close(2);
        }
    }
}
