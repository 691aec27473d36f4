//! TypeCodes in CDR.

use std::collections::HashMap;

use super::{Basic, Kind, Member, Name, TypeCode, TypeId, Union, resolved};
use crate::cdr::{Decode, Decoder, Encode, Encoder, MAX_DEPTH, Problem, Result};

const OBJECT: u32 = 14;
const STRUCT: u32 = 15;
const UNION: u32 = 16;
const ENUM: u32 = 17;
const STRING: u32 = 18;
const SEQUENCE: u32 = 19;
const ARRAY: u32 = 20;
const ALIAS: u32 = 21;
const EXCEPTION: u32 = 22;
const WSTRING: u32 = 27;
const FIXED: u32 = 28;
const INDIRECTION: u32 = u32::MAX;

/// From this many bytes on, a TypeCode refers back to what it would otherwise repeat.
const REPEAT_LIMIT: usize = 16 << 10;

const BASICS: [Basic; 17] = {
    use Basic::*;
    [
        Null, Void, Short, Long, UShort, ULong, Float, Double, Boolean, Char, Octet, Any, TypeCode,
        LongLong, ULongLong, LongDouble, WChar,
    ]
};

impl<'a> Decode<'a> for TypeCode {
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        let mut reader = Reader::default();
        let root = reader.node(decoder)?;
        Ok(Self { nodes: reader.nodes.into(), root, shares_nodes: reader.shares_nodes })
    }
}

#[derive(Default)]
struct Reader {
    nodes: Vec<Kind>,
    /// Where each node starts, and so in rising order.
    positions: Vec<usize>,
    /// Whether each is a sequence or an array, which is known before it is finished.
    is_anonymous: Vec<bool>,
    unfinished: Vec<TypeId>,
    shares_nodes: bool,
}

impl Reader {
    fn node(&mut self, decoder: &mut Decoder<'_>) -> Result<TypeId> {
        let number = decoder.read::<u32>()?;
        if number == INDIRECTION {
            return self.earlier_node(decoder);
        }
        decoder.charge(size_of::<Kind>())?;
        let id = TypeId(self.nodes.len() as u32);
        self.positions.push(decoder.position() - 4);
        self.nodes.push(Basic::Null.into());
        self.is_anonymous.push(matches!(number, SEQUENCE | ARRAY));
        self.unfinished.push(id);
        self.nodes[id.0 as usize] = match number {
            STRING => Kind::String { bound: decoder.read()? },
            WSTRING => Kind::WString { bound: decoder.read()? },
            FIXED => Kind::Fixed { digits: decoder.read()?, scale: decoder.read()? },
            OBJECT..=EXCEPTION => decoder.encapsulation(|inner| self.complex(number, inner))?,
            29..=36 => return Err(decoder.error(Problem::Unsupported("a value or local type"))),
            _ => {
                let basic = BASICS.into_iter().find(|basic| *basic as u32 == number);
                basic.ok_or_else(|| decoder.invalid("kind of TypeCode", number))?.into()
            }
        };
        self.unfinished.pop();
        Ok(id)
    }

    fn earlier_node(&mut self, decoder: &mut Decoder<'_>) -> Result<TypeId> {
        let from = decoder.position();
        let offset = decoder.read::<i32>()?;
        let target = from.checked_add_signed(offset as isize);
        let index = target.and_then(|target| self.positions.binary_search(&target).ok());
        let id = TypeId(index.ok_or_else(|| decoder.invalid("indirection", offset))? as u32);
        self.shares_nodes |= !self.unfinished.contains(&id);
        decoder.charge(self.repeated_nodes(id) * size_of::<Kind>())?;
        Ok(id)
    }

    /// At most how many sequences and arrays the writer spells out in place of an indirection.
    fn repeated_nodes(&self, id: TypeId) -> usize {
        let element = |id: &TypeId| match self.nodes[id.0 as usize] {
            Kind::Sequence { element, .. } | Kind::Array { element, .. } => Some(element),
            _ => None,
        };
        let chain = std::iter::successors(Some(id), element).take(MAX_DEPTH as usize);
        let (finished, last) = chain.enumerate().last().unwrap_or((0, id));
        let unfinished = self.unfinished.iter().skip_while(|it| **it != last);
        finished + unfinished.take_while(|it| self.is_anonymous[it.0 as usize]).count()
    }

    fn complex(&mut self, number: u32, decoder: &mut Decoder<'_>) -> Result<Kind> {
        match number {
            SEQUENCE => {
                return Ok(Kind::Sequence { element: self.node(decoder)?, bound: decoder.read()? });
            }
            ARRAY => {
                return Ok(Kind::Array { element: self.node(decoder)?, length: decoder.read()? });
            }
            _ => {}
        }
        let name = Name { repository_id: decoder.read()?, name: decoder.read()? };
        Ok(match number {
            STRUCT => Kind::Struct(name, self.members(decoder)?),
            EXCEPTION => Kind::Exception(name, self.members(decoder)?),
            UNION => Kind::Union(name, self.union(decoder)?),
            ENUM => Kind::Enum(name, decoder.read()?),
            ALIAS => Kind::Alias(name, self.node(decoder)?),
            _ => Kind::Object(name),
        })
    }

    fn member(&mut self, decoder: &mut Decoder<'_>) -> Result<Member> {
        Ok(Member { name: decoder.read()?, type_id: self.node(decoder)? })
    }

    fn members(&mut self, decoder: &mut Decoder<'_>) -> Result<Vec<Member>> {
        (0..decoder.count(8)?).map(|_| self.member(decoder)).collect()
    }

    fn union(&mut self, decoder: &mut Decoder<'_>) -> Result<Union> {
        let (discriminator, default) = (self.node(decoder)?, decoder.read::<i32>()?);
        let mut cases = Vec::new();
        for _ in 0..decoder.count(9)? {
            let label = resolved(&self.nodes, discriminator).read_discriminator(decoder)?;
            cases.push((label, self.member(decoder)?));
        }
        match usize::try_from(default).ok() {
            Some(index) if index >= cases.len() => Err(decoder.invalid("default case", default)),
            default => Ok(Union { discriminator, cases, default }),
        }
    }
}

impl Encode for TypeCode {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        let start = encoder.position();
        let mut writer =
            Writer { type_code: self, start, positions: HashMap::new(), unfinished: Vec::new() };
        writer.node(self.root, encoder)
    }
}

struct Writer<'a> {
    type_code: &'a TypeCode,
    start: usize,
    /// Where each node with a name was last written.
    positions: HashMap<TypeId, usize>,
    unfinished: Vec<TypeId>,
}

impl Writer<'_> {
    fn node(&mut self, id: TypeId, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.align(4);
        let here = encoder.position();
        let shares = self.type_code.shares_nodes || here - self.start > REPEAT_LIMIT;
        let earlier = self.positions.get(&id).filter(|_| shares || self.unfinished.contains(&id));
        if let Some(earlier) = earlier {
            return encoder.write(&(INDIRECTION, -((here + 4 - earlier) as i32)));
        }
        let kind = self.type_code.kind(id);
        let number = match kind {
            Kind::Basic(basic) => return encoder.write(&(*basic as u32)),
            Kind::String { bound } => return encoder.write(&(STRING, bound)),
            Kind::WString { bound } => return encoder.write(&(WSTRING, bound)),
            Kind::Fixed { digits, scale } => return encoder.write(&(FIXED, digits, scale)),
            Kind::Object(_) => OBJECT,
            Kind::Struct(..) => STRUCT,
            Kind::Exception(..) => EXCEPTION,
            Kind::Union(..) => UNION,
            Kind::Enum(..) => ENUM,
            Kind::Alias(..) => ALIAS,
            Kind::Sequence { .. } => SEQUENCE,
            Kind::Array { .. } => ARRAY,
        };
        if self.unfinished.len() >= MAX_DEPTH as usize {
            return Err(encoder.error(Problem::TooDeep));
        }
        // TAO cannot follow an indirection to a sequence, so those are written out every time.
        if kind.name().is_some() {
            self.positions.insert(id, here);
        }
        self.unfinished.push(id);
        encoder.write(&number)?;
        encoder.encapsulation(|inner| self.complex(kind, inner))?;
        self.unfinished.pop();
        Ok(())
    }

    fn complex(&mut self, kind: &Kind, encoder: &mut Encoder<'_>) -> Result<()> {
        if let Some(name) = kind.name() {
            encoder.write(&(&name.repository_id, &name.name))?;
        }
        match kind {
            Kind::Struct(_, members) | Kind::Exception(_, members) => {
                encoder.count(members.len())?;
                members.iter().try_for_each(|member| self.member(member, encoder))
            }
            Kind::Union(_, union) => {
                self.node(union.discriminator, encoder)?;
                encoder.write(&union.default.map_or(-1, |index| index as i32))?;
                encoder.count(union.cases.len())?;
                let discriminator = self.type_code.resolved(union.discriminator);
                union.cases.iter().try_for_each(|(label, member)| {
                    discriminator.write_discriminator(*label, encoder)?;
                    self.member(member, encoder)
                })
            }
            Kind::Enum(_, names) => encoder.write(names),
            Kind::Alias(_, target) => self.node(*target, encoder),
            Kind::Sequence { element, bound } | Kind::Array { element, length: bound } => {
                self.node(*element, encoder)?;
                encoder.write(bound)
            }
            _ => Ok(()),
        }
    }

    fn member(&mut self, member: &Member, encoder: &mut Encoder<'_>) -> Result<()> {
        encoder.write(&member.name)?;
        self.node(member.type_id, encoder)
    }
}
