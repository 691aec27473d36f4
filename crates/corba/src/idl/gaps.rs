//! Leaving out what we do not support and whatever needs it, and saying so.

use std::collections::HashMap;

use tactum_config::{Diagnostic, Place};

use super::{Body, Gap, Id, Operation, Specification, Type};

impl Gap {
    pub fn explain(&self, name: &str, at: &Place) -> Diagnostic {
        let what = self.what;
        let fix = "nothing, if you do not need it; or else declare it with other types";
        let warning = at.warning(format!("`{name}` is left out: {what} are not supported"), fix);
        if self.place.to_string() == at.to_string() {
            warning
        } else {
            warning.against(&self.place)
        }
    }
}

impl Specification {
    pub(super) fn find_gaps(&mut self) {
        let (mut users, mut pending) = (HashMap::<Id, Vec<Id>>::new(), Vec::new());
        for id in self.ids() {
            for part in self.parts(id) {
                match part {
                    Type::Named(used) => users.entry(used).or_default().push(id),
                    Type::Unsupported(gap) => _ = self[id].gap.get_or_insert(gap),
                    _ => {}
                }
            }
            pending.extend(self[id].gap.is_some().then_some(id));
        }
        while let Some(used) = pending.pop() {
            for user in users.remove(&used).unwrap_or_default() {
                if self[user].gap.is_none() {
                    self[user].gap = self[used].gap.clone();
                    pending.push(user);
                }
            }
        }
        for id in self.ids() {
            let operations = self.interface(id).into_iter().flat_map(|it| &it.operations);
            let gaps: Vec<_> = operations.map(|operation| self.gap_of(operation)).collect();
            if let Body::Interface(interface) = &mut self[id].body {
                interface.operations.iter_mut().zip(gaps).for_each(|(it, gap)| it.gap = gap);
            }
            if self[id].place.line().is_some() {
                self.report(id);
            }
        }
    }

    pub fn gap_in(&self, of: &Type) -> Option<Gap> {
        match of.innermost() {
            Type::Named(id) => self[*id].gap.clone(),
            Type::Unsupported(gap) => Some(gap.clone()),
            _ => None,
        }
    }

    fn gap_of(&self, operation: &Operation) -> Option<Gap> {
        let mut types = operation.result.iter().chain(operation.parameters.iter().map(|it| &it.of));
        let raised = || operation.raises.iter().find_map(|id| self[*id].gap.clone());
        operation.gap.clone().or_else(|| types.find_map(|of| self.gap_in(of))).or_else(raised)
    }

    fn parts(&self, id: Id) -> Vec<Type> {
        let parts = match &self[id].body {
            Body::Struct(fields) | Body::Exception(fields) => {
                fields.iter().map(|it| &it.of).collect()
            }
            Body::Union(union) => union.cases.iter().map(|case| &case.field.of).collect(),
            Body::Alias(of) | Body::Constant(of, _) => vec![of],
            _ => Vec::new(),
        };
        parts.into_iter().map(|part| part.innermost().clone()).collect()
    }

    fn report(&mut self, id: Id) {
        let (definition, name) = (&self[id], self.scoped_name(id));
        let mut found =
            Vec::from_iter(definition.gap.as_ref().map(|it| it.explain(&name, &definition.place)));
        let operations = self.interface(id).into_iter().flat_map(|it| &it.operations);
        for operation in operations.filter(|_| definition.gap.is_none()) {
            let name = format!("{name}::{}", operation.name);
            found.extend(operation.gap.as_ref().map(|gap| gap.explain(&name, &operation.place)));
        }
        // In a file that is only included, it is most likely of no concern.
        let is_named = self.named.iter().any(|it| it.as_os_str() == definition.place.file_name());
        let shown = |it: Diagnostic| if is_named { it } else { it.place.note(it.cause) };
        self.warnings.extend(found.into_iter().map(shown));
    }
}
