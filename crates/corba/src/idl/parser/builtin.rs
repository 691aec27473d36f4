//! The names of the module `CORBA` that IDL uses without declaring them.

use tactum_config::Place;

use crate::idl::{Body, Definition, Gap, Id, Interface, Specification, Type};
use crate::typecode::Basic;

const SEQUENCES: [(&str, Basic); 13] = [
    ("AnySeq", Basic::Any),
    ("BooleanSeq", Basic::Boolean),
    ("CharSeq", Basic::Char),
    ("WCharSeq", Basic::WChar),
    ("OctetSeq", Basic::Octet),
    ("ShortSeq", Basic::Short),
    ("UShortSeq", Basic::UShort),
    ("LongSeq", Basic::Long),
    ("ULongSeq", Basic::ULong),
    ("LongLongSeq", Basic::LongLong),
    ("ULongLongSeq", Basic::ULongLong),
    ("FloatSeq", Basic::Float),
    ("DoubleSeq", Basic::Double),
];

impl Specification {
    /// Declares `name` if it is built in and was looked for in its place.
    pub(super) fn built_in(&mut self, scopes: &[Id], name: &str) -> Option<Id> {
        let is_corba = |id: &Id| self[*id].name == "CORBA" && self[*id].parent == Id::ROOT;
        let (parent, body) = match scopes.iter().copied().find(is_corba) {
            Some(corba) => (corba, body_of(name)?),
            None if scopes[0] != Id::ROOT => return None,
            None if name == "CORBA" => (Id::ROOT, Body::Module),
            None if name == "TypeCode" => {
                let corba = self[Id::ROOT].by_name.get("CORBA").copied();
                let corba = corba.or_else(|| self.built_in(scopes, "CORBA"))?;
                return self[corba]
                    .by_name
                    .get(name)
                    .copied()
                    .or_else(|| self.built_in(&[corba], name));
            }
            None => return None,
        };
        let place = Place::file("<built in>");
        let mut definition = Definition::new(name.into(), place.clone(), body, parent);
        definition.repository_id = format!("IDL:omg.org/CORBA/{name}:1.0");
        match &definition.body {
            Body::Alias(of) => definition.layout = self.layout(of),
            Body::Opaque => {
                definition.gap = Some(Gap { what: "pseudo objects and value types", place })
            }
            _ => {}
        }
        Some(self.add(definition))
    }

    /// Whether it is only declared for lack of the ORB's own IDL, and so can be inherited from.
    pub(super) fn is_built_in(&self, id: Id) -> bool {
        self[id].place.line().is_none()
    }
}

fn body_of(name: &str) -> Option<Body> {
    let string = |is_wide| Type::String { is_wide, bound: 0 };
    let sequence = |element| Type::Sequence(Box::new(element), 0);
    Some(Body::Alias(match name {
        "TypeCode" => Type::Basic(Basic::TypeCode),
        "Identifier" | "RepositoryId" | "ScopedName" | "VersionSpec" => string(false),
        "PolicyType" | "ServiceOption" | "ServiceDetailType" | "Flags" => Type::Basic(Basic::ULong),
        "ServiceType" => Type::Basic(Basic::UShort),
        "StringSeq" | "WStringSeq" => sequence(string(name == "WStringSeq")),
        "InterfaceDef" | "IDLType" | "Policy" | "Current" | "DomainManager" => {
            return Some(Body::Interface(Interface::default()));
        }
        "Principal" | "Environment" | "NVList" | "Request" | "Context" | "ORB" | "StringValue"
        | "WStringValue" => return Some(Body::Opaque),
        _ => sequence(Type::Basic(SEQUENCES.iter().find(|it| it.0 == name)?.1)),
    }))
}
