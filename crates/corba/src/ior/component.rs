//! What an IIOP profile says beyond address and key.

use super::{Address, CodeSets, Tagged};
use crate::cdr::{Decoder, Encode, Encoder, Result};

const ORB_TYPE: u32 = 0;
const CODE_SETS: u32 = 1;
const POLICIES: u32 = 2;
const ALTERNATE_ADDRESS: u32 = 3;
const TAO_END_POINTS: u32 = 0x5441_4f02;
/// Ours, and not registered with the OMG. Other ORBs skip it.
const SHARED_MEMORY: u32 = 0x7461_6301;

const PRIORITY_MODEL: u32 = 40;
const BANDS: u32 = 45;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Component {
    OrbType(u32),
    CodeSets(CodeSets),
    Policies(Vec<Policy>),
    AlternateAddress(Address),
    /// TAO's list of one address for each lane. The first repeats the profile's own.
    Lanes(Vec<LaneAddress>),
    /// Names a tactum server to clients on its own host.
    SharedMemory(u64),
    /// Unknown to us, or damaged.
    Other(Tagged),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneAddress {
    pub address: Address,
    /// -1 if the server has no lanes.
    pub priority: i16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Policy {
    PriorityModel {
        model: PriorityModel,
        server_priority: i16,
    },
    /// The lowest and highest priority of each connection.
    Bands(Vec<(i16, i16)>),
    Other(Tagged),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriorityModel {
    ClientPropagated,
    ServerDeclared,
}

impl From<Tagged> for Component {
    fn from(tagged: Tagged) -> Self {
        let known = Decoder::encapsulated(&tagged.data).and_then(|mut decoder| match tagged.tag {
            ORB_TYPE => decoder.read().map(Self::OrbType),
            CODE_SETS => decoder.read().map(Self::CodeSets),
            POLICIES => {
                let policies = decoder.read::<Vec<Tagged>>()?;
                Ok(Self::Policies(policies.into_iter().map(Policy::from).collect()))
            }
            ALTERNATE_ADDRESS => decoder.read().map(Self::AlternateAddress),
            TAO_END_POINTS => decoder.read().map(Self::Lanes),
            SHARED_MEMORY => decoder.read().map(Self::SharedMemory),
            tag => Err(decoder.invalid("component", tag)),
        });
        known.unwrap_or(Self::Other(tagged))
    }
}

impl From<Tagged> for Policy {
    fn from(tagged: Tagged) -> Self {
        let known = Decoder::encapsulated(&tagged.data).and_then(|mut decoder| match tagged.tag {
            PRIORITY_MODEL => {
                let models = [PriorityModel::ClientPropagated, PriorityModel::ServerDeclared];
                let model = decoder.choice("priority model", &models)?;
                Ok(Self::PriorityModel { model, server_priority: decoder.read()? })
            }
            BANDS => decoder.read().map(Self::Bands),
            tag => Err(decoder.invalid("policy", tag)),
        });
        known.unwrap_or(Self::Other(tagged))
    }
}

impl Encode for Component {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        match self {
            Self::OrbType(orb) => tagged(encoder, ORB_TYPE, orb),
            Self::CodeSets(sets) => tagged(encoder, CODE_SETS, sets),
            Self::Policies(policies) => tagged(encoder, POLICIES, policies),
            Self::AlternateAddress(address) => tagged(encoder, ALTERNATE_ADDRESS, address),
            Self::SharedMemory(server) => tagged(encoder, SHARED_MEMORY, server),
            Self::Lanes(lanes) => tagged(encoder, TAO_END_POINTS, lanes),
            Self::Other(other) => encoder.write(other),
        }
    }
}

impl Encode for Policy {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        match self {
            Self::PriorityModel { model, server_priority } => {
                tagged(encoder, PRIORITY_MODEL, &(*model as u32, server_priority))
            }
            Self::Bands(bands) => tagged(encoder, BANDS, bands),
            Self::Other(other) => encoder.write(other),
        }
    }
}

fn tagged(encoder: &mut Encoder<'_>, tag: u32, value: &dyn Encode) -> Result<()> {
    encoder.write(&tag)?;
    encoder.encapsulation(|inner| value.encode(inner))
}
