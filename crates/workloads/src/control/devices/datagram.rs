//! Signals in a UDP datagram: one after the other, without header or padding.

use std::net::{Ipv4Addr, SocketAddr};

use tactum_config::{Diagnostic, Node};
use tactum_control::{Parameter, Parameters, Problem, ScalarType, Shape, Value};
use tactum_core::text;

/// What UDP over IPv4 carries.
const LARGEST: usize = 65_507;

#[derive(Clone, Copy)]
pub struct Format {
    big_endian: bool,
    pub size: usize,
}

fn size_of(scalar_type: ScalarType) -> usize {
    scalar_type.bits().div_ceil(8) as usize
}

impl Format {
    pub fn parameter() -> Parameter {
        Parameter::choice("byte_order", "Of each number.", &["little", "big"]).default("little")
    }

    pub fn of(
        parameters: &Parameters,
        shapes: impl Iterator<Item = Shape>,
    ) -> Result<Self, Problem> {
        let size = shapes.map(|shape| shape.len * size_of(shape.scalar_type)).sum();
        if !(1..=LARGEST).contains(&size) {
            let fix = format!("give signals of from 1 to {LARGEST} bytes in all");
            return Err(Problem::new(format!("the datagram has {size} bytes"), fix).at("signals"));
        }
        Ok(Self { big_endian: parameters.choice("byte_order") == "big", size })
    }

    /// Takes a value off the front.
    #[inline]
    pub fn take(self, bytes: &mut &[u8], scalar_type: ScalarType) -> Value {
        let (own, rest) = bytes.split_at(size_of(scalar_type));
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        let bits =
            if self.big_endian { own.iter().fold(0, append) } else { own.iter().rfold(0, append) };
        *bytes = rest;
        match scalar_type {
            ScalarType::Bool => Value::Bool(bits != 0),
            _ => Value::from_bits(scalar_type, bits),
        }
    }

    #[inline]
    pub fn put(self, bytes: &mut Vec<u8>, value: Value) {
        let (size, bits) = (size_of(value.scalar_type()), value.to_bits());
        match self.big_endian {
            true => bytes.extend_from_slice(&bits.to_be_bytes()[8 - size..]),
            false => bytes.extend_from_slice(&bits.to_le_bytes()[..size]),
        }
    }
}

/// `f32`, or `f32[4]`.
pub fn read_shape(node: &Node) -> Result<Shape, Diagnostic> {
    let written = node.text()?.trim();
    let (name, len) = match written.strip_suffix(']').and_then(|it| it.split_once('[')) {
        Some((name, len)) => (name.trim(), len.trim().parse().ok()),
        None => (written, Some(1)),
    };
    let scalar_type = ScalarType::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name));
    let shape = scalar_type.zip(len.filter(|len| (1..=Shape::LEN_LIMIT).contains(len)));
    let fix = "write bool, u8 to u64, i8 to i64, f32 or f64, or an array such as \"f32[4]\"";
    shape
        .map(|(scalar_type, len)| Shape { scalar_type, len })
        .ok_or_else(|| node.mismatch("a type", fix))
}

/// A port alone is one on loopback.
pub fn read_address(parameters: &Parameters, key: &str) -> Result<SocketAddr, Problem> {
    let written = parameters.text(key).trim();
    let on_loopback = written.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    let address = on_loopback.ok().or(written.parse().ok());
    address.filter(|address: &SocketAddr| address.port() != 0).ok_or_else(|| {
        let cause = format!("`{}` is no address with a port", text::excerpt(written));
        Problem::new(cause, "write it like 192.0.2.7:5000, or only a port for loopback").at(key)
    })
}

pub fn bind(address: SocketAddr) -> Result<std::net::UdpSocket, Problem> {
    let socket = std::net::UdpSocket::bind(address);
    socket.and_then(|socket| socket.set_nonblocking(true).map(|()| socket)).map_err(|error| {
        let fix = "use an address of this machine, and a free port from 1024 on";
        Problem::new(format!("cannot take the UDP port {address}: {error}"), fix)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_lie_packed_in_either_order() {
        let values = [Value::I16(-2), Value::Bool(true), Value::F32(1.5), Value::U64(u64::MAX - 1)];
        let little = b"\xfe\xff\x01\0\0\xc0\x3f\xfe\xff\xff\xff\xff\xff\xff\xff";
        let big = b"\xff\xfe\x01\x3f\xc0\0\0\xff\xff\xff\xff\xff\xff\xff\xfe";
        for (big_endian, expected) in [(false, little), (true, big)] {
            let (format, mut bytes) = (Format { big_endian, size: 15 }, Vec::new());
            values.iter().for_each(|value| format.put(&mut bytes, *value));
            assert_eq!(bytes, expected);
            let rest = &mut &bytes[..];
            assert_eq!(values.map(|value| format.take(rest, value.scalar_type())), values);
        }
    }
}
