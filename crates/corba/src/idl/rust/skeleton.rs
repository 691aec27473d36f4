//! The server's side of an interface.

use super::stub::Signature;
use super::{Generator, put, tuple};
use crate::idl::{Direction, Id, Interface, Parameter, Type};
use crate::typecode::Basic;

impl Generator<'_> {
    fn servant(&self, id: Id) -> String {
        self.path(self.specification[id].parent, &self.names.servants[&id])
    }

    pub(super) fn servant_trait(&mut self, id: Id) {
        let Some(interface) = self.specification.interface(id) else { return };
        let bases: Vec<_> = interface.bases.iter().map(|base| self.servant(*base)).collect();
        let bases =
            if bases.is_empty() { "Send + Sync + 'static".into() } else { bases.join(" + ") };
        self.heading("What a server implements for", id);
        put!(self, "pub trait {}: {bases} {{", self.names.servants[&id]);
        for operation in interface.operations.iter().filter(|it| it.gap.is_none()) {
            let method = &self.names.methods[&(id, operation.name.clone())];
            let head = self.declare(method, &Signature::new(id, operation));
            put!(self, "fn {head};");
        }
        self.close(1);
    }

    pub(super) fn skeleton(&mut self, id: Id, interface: &Interface) {
        let (name, specification) = (&self.names.skeletons[&id], self.specification);
        let (servant, client) = (self.servant(id), self.item(id));
        self.heading("Wraps a servant, to be activated as", id);
        put!(self, "pub struct {name}<Impl>(pub Impl);");
        put!(self, "");
        put!(self, "impl<Impl: {servant}> stub::Skeleton for {name}<Impl> {{");
        put!(self, "type Interface = {client};");
        put!(
            self,
            "const BASES: &'static [&'static str] = &[{}",
            if interface.ancestors.is_empty() { "];" } else { "" }
        );
        interface
            .ancestors
            .iter()
            .for_each(|it| put!(self, "{:?},", specification[*it].repository_id));
        (!interface.ancestors.is_empty()).then(|| put!(self, "];"));
        let mut operations =
            specification.operations(id).filter(|it| it.1.gap.is_none()).peekable();
        if operations.peek().is_none() {
            return self.close(1);
        }
        put!(self, "");
        put!(self, "fn dispatch(&self, call: &mut stub::Upcall<'_, '_>) -> stub::Answered {{");
        put!(self, "Self::serve(&self.0, call)");
        self.close(2);
        put!(self, "");
        put!(self, "impl<Impl: {servant}> {name}<Impl> {{");
        put!(
            self,
            "pub(crate) fn serve(servant: &Impl, call: &mut stub::Upcall<'_, '_>) -> stub::Answered {{"
        );
        put!(self, "match call.operation {{");
        for (owner, operation) in operations {
            if owner == id || specification[owner].gap.is_some() {
                self.upcall(&Signature::new(owner, operation));
            } else {
                let base = self.path(specification[owner].parent, &self.names.skeletons[&owner]);
                put!(self, "{:?} => {base}::serve(servant, call),", operation.name);
            }
        }
        put!(self, "_ => Err(stub::Upcall::unknown_operation()),");
        self.close(3);
    }

    fn upcall(&mut self, signature: &Signature<'_>) {
        let Signature { owner, operation, .. } = *signature;
        put!(self, "{:?} => {{", operation.name);
        signature.sent().next().inspect(|_| put!(self, "let decoder = &mut call.arguments;"));
        let mut arguments = vec!["servant".to_owned()];
        arguments.extend(signature.sent().map(|(name, parameter)| self.argument(name, parameter)));
        let method = &self.names.methods[&(owner, operation.name.clone())];
        put!(self, "let outcome = {}::{method}({});", self.servant(owner), arguments.join(", "));
        let (returned, replied) =
            (Vec::from_iter(signature.returned().map(|it| it.0)), signature.replied());
        if replied.is_empty() {
            put!(self, "stub::answer(call, outcome, |_, ()| Ok(()))");
        } else {
            put!(self, "stub::answer(call, outcome, |encoder, {}| {{", tuple(&returned));
            replied.iter().for_each(|(name, of, _)| self.write("&", name, of));
            put!(self, "Ok(())");
            put!(self, "}})");
        }
        self.close(1);
    }

    /// Reads it, in place where that can be done, and says how it is passed.
    fn argument(&mut self, name: &str, Parameter { direction, of, .. }: &Parameter) -> String {
        let specification = self.specification;
        if *direction == Direction::InOut {
            self.read(&format!("mut {name}"), &self.owned(of), of);
            return format!("&mut {name}");
        }
        let is_octet = |element| *specification.resolved(element) == Type::Basic(Basic::Octet);
        let (declared, borrow) = match specification.resolved(of) {
            Type::String { is_wide: false, .. } => ("std::borrow::Cow<'_, str>".into(), "&"),
            Type::Sequence(element, _) if is_octet(element) => ("&[u8]".into(), ""),
            _ => (self.owned(of), if self.is_scalar(of) { "" } else { "&" }),
        };
        self.read(name, &declared, of);
        format!("{borrow}{name}")
    }
}
