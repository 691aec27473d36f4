//! A whole frame: who sends what to whom.

use tactum_core::ethernet::{HEADER_LEN, Header, MIN_FRAME_LEN, MacAddress};

use super::{
    Command, ETHER_TYPE, Ident, MAX_FRAME_LEN, NmtRequest, NodeId, Preq, Pres, Sdo, SdoCommandId,
    Soa, Soc, Status, SyncResponse, WireError, Writer, view,
};

const IDENT_RESPONSE: u8 = 1;
const STATUS_RESPONSE: u8 = 2;
const NMT_REQUEST: u8 = 3;
const NMT_COMMAND: u8 = 4;
const SDO: u8 = 5;
const SYNC_RESPONSE: u8 = 6;

/// The message type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Soc = 0x01,
    Preq = 0x03,
    Pres = 0x04,
    Soa = 0x05,
    Asnd = 0x06,
    Amni = 0x07,
    Ainv = 0x0d,
}

impl Kind {
    /// The type, destination and source of a message whose body may be broken.
    #[inline]
    pub fn peek(message: &[u8]) -> Result<(Self, NodeId, NodeId), WireError> {
        let (&[code, to, from], _) = view::<[u8; 3]>(message, "POWERLINK header")?;
        let kind = match code & 0x7f {
            0x01 => Self::Soc,
            0x03 => Self::Preq,
            0x04 => Self::Pres,
            0x05 => Self::Soa,
            0x06 => Self::Asnd,
            0x07 => Self::Amni,
            0x0d => Self::Ainv,
            other => return Err(WireError::UnknownType(other)),
        };
        Ok((kind, NodeId(to), NodeId(from)))
    }

    /// Where frames of this type go. A PReq goes to its node's own address instead, and only
    /// for want of that to the broadcast address given here.
    pub const fn multicast(self) -> MacAddress {
        let last = match self {
            Self::Preq => return MacAddress::BROADCAST,
            Self::Soc => 1,
            Self::Pres => 2,
            Self::Soa | Self::Ainv => 3,
            Self::Asnd => 4,
            Self::Amni => 5,
        };
        MacAddress([0x01, 0x11, 0x1e, 0, 0, last])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    Soc(Soc),
    Preq(Preq<'a>),
    Pres(Pres<'a>),
    Soa(Soa),
    /// A further invitation in the same cycle.
    Ainv(Soa),
    /// A redundant managing node has taken over.
    Amni,
    Ident(Ident<'a>),
    Status(Status<'a>),
    NmtRequest(NmtRequest<'a>),
    Command(Command<'a>),
    Sdo(Sdo<'a>),
    SyncResponse(SyncResponse),
    /// An ASnd of another service, such as a vendor's.
    OtherService {
        service: u8,
        data: &'a [u8],
    },
}

impl<'a> Body<'a> {
    pub const fn kind(&self) -> Kind {
        match self {
            Self::Soc(_) => Kind::Soc,
            Self::Preq(_) => Kind::Preq,
            Self::Pres(_) => Kind::Pres,
            Self::Soa(_) => Kind::Soa,
            Self::Ainv(_) => Kind::Ainv,
            Self::Amni => Kind::Amni,
            _ => Kind::Asnd,
        }
    }

    /// See [`Kind::multicast`].
    pub const fn multicast(&self) -> MacAddress {
        self.kind().multicast()
    }

    fn parse_asnd(bytes: &'a [u8]) -> Result<Self, WireError> {
        let (&service, data) = view::<u8>(bytes, "ASnd service")?;
        Ok(match service {
            IDENT_RESPONSE => Self::Ident(Ident::parse(data)?),
            STATUS_RESPONSE => Self::Status(Status::parse(data)?),
            NMT_REQUEST => Self::NmtRequest(NmtRequest::parse(data)?),
            NMT_COMMAND => Self::Command(Command::parse(data)?),
            SDO => Self::Sdo(Sdo::parse(data)?),
            SYNC_RESPONSE => Self::SyncResponse(SyncResponse::parse(data)?),
            service => Self::OtherService { service, data },
        })
    }

    /// The bytes of variable length that end the message.
    fn data(&self) -> &'a [u8] {
        match *self {
            Self::Preq(Preq { payload, .. }) | Self::Pres(Pres { payload, .. }) => payload,
            Self::NmtRequest(NmtRequest { data, .. })
            | Self::Command(Command { data, .. })
            | Self::OtherService { data, .. } => data,
            Self::Sdo(sdo) => sdo.command.map_or(&[], |command| command.data),
            _ => &[],
        }
    }

    /// Wireshark 4.0 ignores the size of the lists in multiple commands. It reads on through the
    /// padding in whole entries, and calls the frame malformed if a part of one is left.
    fn shortest_frame(&self) -> usize {
        let Self::Sdo(Sdo { command: Some(command), .. }) = self else { return MIN_FRAME_LEN };
        match (command.id, command.response) {
            // Without data, it begins six bytes early.
            (SdoCommandId::WriteMultiple, true) if command.data.is_empty() => MIN_FRAME_LEN + 4,
            (SdoCommandId::WriteMultiple, true) | (SdoCommandId::ReadMultiple, false) => {
                MIN_FRAME_LEN + 2
            }
            _ => MIN_FRAME_LEN,
        }
    }

    /// Everything before `size` bytes of data.
    fn write_head(&self, size: u16, out: &mut Writer) -> Result<(), WireError> {
        let mut asnd = |bytes: &[u8]| out.put(bytes, "ASnd header");
        match self {
            Self::Soc(soc) => soc.write(out),
            Self::Preq(preq) => preq.write_header(size, out),
            Self::Pres(pres) => pres.write_header(size, out),
            Self::Soa(soa) | Self::Ainv(soa) => soa.write(out),
            Self::Amni => Ok(()),
            Self::Ident(ident) => asnd(&[IDENT_RESPONSE]).and_then(|()| ident.write(out)),
            Self::Status(status) => asnd(&[STATUS_RESPONSE]).and_then(|()| status.write(out)),
            Self::NmtRequest(wish) => asnd(&[NMT_REQUEST, wish.command.code(), wish.target.0]),
            Self::Command(command) => asnd(&[NMT_COMMAND, command.command.code(), 0]),
            Self::Sdo(sdo) => asnd(&[SDO]).and_then(|()| sdo.write_headers(size, out)),
            Self::SyncResponse(sync) => asnd(&[SYNC_RESPONSE]).and_then(|()| sync.write(out)),
            Self::OtherService { service, .. } => asnd(&[*service]),
        }
    }
}

/// What follows the EtherType, or fills a UDP datagram. There both node ids are
/// [`NodeId::NONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    pub to: NodeId,
    pub from: NodeId,
    pub body: Body<'a>,
}

impl<'a> Message<'a> {
    /// Reads an Ethernet frame, tagged or not.
    #[inline]
    pub fn parse_frame(frame: &'a [u8]) -> Result<(Header, Self), WireError> {
        let short =
            WireError::Truncated { part: "Ethernet header", needed: HEADER_LEN, left: frame.len() };
        match Header::parse(frame).ok_or(short)? {
            (header, message) if header.ether_type == ETHER_TYPE => {
                Ok((header, Self::parse(message)?))
            }
            (header, _) => Err(WireError::Foreign(header.ether_type)),
        }
    }

    /// Reads what follows the EtherType, or a UDP payload.
    #[inline]
    pub fn parse(message: &'a [u8]) -> Result<Self, WireError> {
        let (kind, to, from) = Kind::peek(message)?;
        let rest = &message[3..];
        let body = match kind {
            Kind::Soc => Body::Soc(Soc::parse(rest)?),
            Kind::Preq => Body::Preq(Preq::parse(rest)?),
            Kind::Pres => Body::Pres(Pres::parse(rest)?),
            Kind::Soa => Body::Soa(Soa::parse(rest)?),
            Kind::Ainv => Body::Ainv(Soa::parse(rest)?),
            Kind::Amni => Body::Amni,
            Kind::Asnd => Body::parse_asnd(rest)?,
        };
        Ok(Self { to, from, body })
    }

    /// Writes an untagged Ethernet frame, padded to at least 60 bytes, and returns its length.
    pub fn write_frame(
        &self,
        destination: MacAddress,
        source: MacAddress,
        buffer: &mut [u8],
    ) -> Result<usize, WireError> {
        let data = self.body.data();
        let copy = |room: &mut [u8]| room.copy_from_slice(data);
        self.write_frame_with(destination, source, buffer, data.len(), copy)
    }

    /// Like [`write_frame`](Self::write_frame), but in place of the body's `payload` or `data`
    /// come `size` zeroed bytes of the frame itself, which are lent to `fill`.
    pub fn write_frame_with(
        &self,
        destination: MacAddress,
        source: MacAddress,
        buffer: &mut [u8],
        size: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<usize, WireError> {
        let limit = buffer.len().min(MAX_FRAME_LEN);
        let mut out = Writer::new(&mut buffer[..limit]);
        let header = Header { destination, source, tag: None, ether_type: ETHER_TYPE };
        header.write(out.room(HEADER_LEN, "Ethernet header")?);
        fill(self.write_head(size, &mut out)?);
        out.pad_to(self.body.shortest_frame())?;
        Ok(out.len)
    }

    /// Writes the message alone, as a UDP payload, and returns its length.
    pub fn write(&self, buffer: &mut [u8]) -> Result<usize, WireError> {
        let (data, mut out) = (self.body.data(), Writer::new(buffer));
        self.write_head(data.len(), &mut out)?.copy_from_slice(data);
        Ok(out.len)
    }

    /// Returns the room for the data.
    fn write_head<'w>(&self, size: usize, out: &'w mut Writer) -> Result<&'w mut [u8], WireError> {
        let too_long = WireError::NoRoom { part: "data", needed: size, left: u16::MAX.into() };
        out.put(&[self.body.kind() as u8, self.to.0, self.from.0], "POWERLINK header")?;
        self.body.write_head(size.try_into().map_err(|_| too_long)?, out)?;
        out.room(size, "data")
    }
}
