//! The parameters of a device's application process, which say what lies inside domains.

use std::collections::HashMap;

use roxmltree::Node;
use tactum_config::Diagnostic;
use tactum_core::text;

use crate::dictionary::{Access, DataType, Field};
use crate::files::layout::unsigned_fields;
use crate::files::xml::{Xml, attribute, children};

const DEEPEST: usize = 16;
/// Types that refer to each other can multiply without end, so a file's total is bounded.
const MOST_MEMBERS: usize = 500_000;
const MOST_BITS: u32 = 8 << 16;
const LONGEST_NAME: usize = 200;

pub struct Layout {
    pub data_type: DataType,
    pub access: Access,
    pub bits: u32,
    pub fields: Vec<Field>,
}

pub struct Structures<'a, 'input> {
    xml: &'a Xml<'input>,
    by_id: HashMap<&'a str, Node<'a, 'input>>,
    members: usize,
}

impl<'a, 'input> Structures<'a, 'input> {
    pub fn new(xml: &'a Xml<'input>) -> Self {
        let identified = |node: Node<'a, 'input>| Some((node.attribute("uniqueID")?, node));
        Self { xml, by_id: xml.root().descendants().filter_map(identified).collect(), members: 0 }
    }

    /// Of the parameter that an object refers to, if it does.
    pub fn layout_of(&mut self, element: Node) -> Result<Option<Layout>, Diagnostic> {
        if attribute(element, "uniqueIDRef").is_none() {
            return Ok(None);
        }
        let parameter = self.target(element)?;
        let access = match parameter.attribute("access") {
            Some("const") => Access::Const,
            Some("read" | "noAccess") | None => Access::ReadOnly,
            Some("write") => Access::WriteOnly,
            Some(_) => Access::ReadWrite,
        };
        let data_type = parameter.children().find_map(simple_type).unwrap_or(DataType::Domain);
        let mut layout = Layout { data_type, access, bits: 0, fields: Vec::new() };
        // Without the size of every member, the places of those after it are unknown.
        if !self.append(parameter, "", 0, &mut layout)? {
            (layout.bits, layout.fields) = (0, Vec::new());
        }
        Ok(Some(layout))
    }

    fn target(&self, reference: Node) -> Result<Node<'a, 'input>, Diagnostic> {
        let id = reference.attribute("uniqueIDRef").unwrap_or_default();
        self.by_id.get(id).copied().ok_or_else(|| {
            let cause = format!("nothing has the `uniqueID` `{}`", text::excerpt(id));
            self.xml
                .place_of(reference, "uniqueIDRef")
                .error(cause, "correct or remove the reference")
        })
    }

    /// Appends a parameter, struct, array or member. False if its size is unknown.
    fn append(
        &mut self,
        node: Node,
        name: &str,
        depth: usize,
        to: &mut Layout,
    ) -> Result<bool, Diagnostic> {
        self.members += 1 + node.children().count() / 16;
        if depth > DEEPEST || self.members > MOST_MEMBERS || to.bits > MOST_BITS {
            let cause = format!(
                "this type is nested more than {DEEPEST} deep, is larger than 64 KiB, or takes the file past {MOST_MEMBERS} members"
            );
            return Err(self.xml.place(node).error(cause, "look for a type that contains itself"));
        }
        let mut known = true;
        match node.tag_name().name() {
            "struct" => {
                for member in children(node, "varDeclaration") {
                    let own = member.attribute("name").unwrap_or("member");
                    let inner =
                        name.chars().chain((!name.is_empty()).then_some('.')).chain(own.chars());
                    let inner: String = inner.take(LONGEST_NAME).collect();
                    known &= self.append(member, &inner, depth + 1, to)?;
                }
            }
            "array" => {
                let bound = |range: Node, name| range.attribute(name)?.trim().parse::<i32>().ok();
                let mut ranges = children(node, "subrange");
                let bounds =
                    ranges.next().and_then(|r| bound(r, "lowerLimit").zip(bound(r, "upperLimit")));
                let (Some((low, high)), None) = (bounds, ranges.next()) else { return Ok(false) };
                for at in low..=high {
                    self.members += 1 + node.children().count() / 16;
                    known &= self.append_content(node, &format!("{name}{at}"), depth, to)?;
                    if !known || to.bits > MOST_BITS || self.members > MOST_MEMBERS {
                        return Ok(false);
                    }
                }
            }
            _ => known = self.append_content(node, name, depth, to)?,
        }
        Ok(known)
    }

    fn append_content(
        &mut self,
        node: Node,
        name: &str,
        depth: usize,
        to: &mut Layout,
    ) -> Result<bool, Diagnostic> {
        if let Some(reference) = children(node, "dataTypeIDRef").next() {
            return self.append(self.target(reference)?, name, depth + 1, to);
        }
        let has = |tag| children(node, tag).next().is_some();
        if has("BITSTRING") || has("BOOL") {
            let size = attribute(node, "size").map_or(Ok(1), |size| size.trim().parse::<u16>());
            let Ok(size) = size else { return Ok(false) };
            self.members += usize::from(size / 8);
            to.fields.extend(unsigned_fields(name, to.bits, size.into()));
            to.bits += u32::from(size);
            return Ok(true);
        }
        let Some(scalar_type) = node.children().find_map(simple_type).and_then(DataType::scalar)
        else {
            return Ok(false);
        };
        let (bit_offset, bit_len) = (to.bits.next_multiple_of(8), scalar_type.bits());
        to.fields.push(Field { name: name.into(), scalar_type, bit_offset, bit_len });
        to.bits = bit_offset + bit_len;
        Ok(true)
    }
}

/// The types of IEC 61131-3.
fn simple_type(node: Node) -> Option<DataType> {
    Some(match node.tag_name().name() {
        "BOOL" => DataType::Bool,
        "SINT" => DataType::Signed(1),
        "INT" => DataType::Signed(2),
        "DINT" => DataType::Signed(4),
        "LINT" => DataType::Signed(8),
        "USINT" | "BYTE" | "CHAR" => DataType::U8,
        "UINT" | "WORD" => DataType::U16,
        "UDINT" | "DWORD" => DataType::U32,
        "ULINT" | "LWORD" => DataType::U64,
        "REAL" => DataType::F32,
        "LREAL" => DataType::F64,
        "STRING" => DataType::VisibleString,
        "WSTRING" => DataType::UnicodeString,
        _ => return None,
    })
}
