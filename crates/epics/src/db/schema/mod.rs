//! The record types and their fields.

mod fields;
pub mod menus;
pub mod slots;

use std::collections::HashMap;
use std::sync::OnceLock;

use tactum_core::signal::ScalarType;

use menus::Menu;
use slots::Slot;

macro_rules! record_types {
    ($($variant:ident $name:literal)*) => {
        /// In the order in which EPICS starts and scans them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum RecordType { $($variant),* }

        impl RecordType {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

record_types! {
    ASub "aSub" Ai "ai" Ao "ao" Bi "bi" Bo "bo" Calc "calc" Calcout "calcout" Compress "compress"
    Dfanout "dfanout" Fanout "fanout" Int64in "int64in" Int64out "int64out" Longin "longin"
    Longout "longout" Lsi "lsi" Lso "lso" Mbbi "mbbi" MbbiDirect "mbbiDirect" Mbbo "mbbo"
    MbboDirect "mbboDirect" Sel "sel" Seq "seq" Stringin "stringin" Stringout "stringout" Sub "sub"
    Waveform "waveform"
}

impl RecordType {
    pub fn schema(self) -> &'static Schema {
        const COUNT: usize = RecordType::ALL.len();
        static SCHEMAS: [OnceLock<Schema>; COUNT] = [const { OnceLock::new() }; COUNT];
        SCHEMAS[self as usize].get_or_init(|| fields::of(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Number(ScalarType),
    Menu(Menu),
    /// A menu that the database extends by the periods that it uses.
    Scan,
    /// One of the record's own states.
    State,
    /// Its size counts the closing NUL.
    Text(usize),
    /// Of size SIZV. The cell says where its bytes lie.
    LongText,
    /// The cell says where its elements lie. Without `element`, they are doubles.
    Array {
        element: Option<Slot>,
        capacity: Slot,
        length: Slot,
    },
    Link(Role),
    Message,
    Name,
    /// The name of the record type.
    Rtyp,
}

/// A client's write processes a passive record.
pub const PROCESSES: u8 = 1;
/// Displays are told when it changes.
pub const PROPERTY: u8 = 2;
/// Of access level 0.
pub const OPERATOR: u8 = 4;
/// Only a file can set it.
pub const FIXED: u8 = 8;

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub index: u16,
    pub slot: Slot,
    pub kind: Type,
    flags: u8,
}

impl Field {
    pub fn is(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    /// The cells of a fresh record.
    pub defaults: Vec<u64>,
    by_name: HashMap<String, u16>,
    by_slot: Vec<Option<u16>>,
}

impl Schema {
    pub fn named(&self, name: &str) -> Option<&Field> {
        self.by_name.get(name).map(|index| &self.fields[usize::from(*index)])
    }

    pub fn find(&self, slot: Slot) -> Option<&Field> {
        self.by_slot.get(slot).copied().flatten().map(|index| &self.fields[usize::from(index)])
    }

    /// For a slot that the type is known to have.
    pub fn at(&self, slot: Slot) -> &Field {
        self.find(slot).expect("the record type has this field")
    }

    /// VAL comes first.
    pub fn value(&self) -> &Field {
        &self.fields[0]
    }

    fn add(&mut self, name: &str, slot: Slot, kind: Type, flags: u8) {
        let index = self.fields.len() as u16;
        self.reserve(slot + if let Type::Text(size) = kind { size.div_ceil(8) } else { 1 });
        if !matches!(kind, Type::Name | Type::Rtyp) {
            self.by_slot[slot] = Some(index);
        }
        self.by_name.insert(name.into(), index);
        self.fields.push(Field { name: name.into(), index, slot, kind, flags });
    }

    fn reserve(&mut self, end: Slot) {
        let length = self.defaults.len().max(end);
        self.defaults.resize(length, 0);
        self.by_slot.resize(length, None);
    }
}
