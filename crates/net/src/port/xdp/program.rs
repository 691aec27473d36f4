//! Filters as an XDP program. What no filter admits goes on to the network stack.

use std::os::fd::RawFd;

use tactum_core::ethernet::{HEADER_LEN, TAG_LEN, TAG_OFFSET, VLAN, VlanTag};
use tactum_core::port::Filter;
use tactum_sys::bpf::Instruction;

use crate::port::checks::{self, Check, UNTAGGED, Value};

// Opcodes of RFC 9669. Those ending in `_X` take a source register, the others a constant.
const MOVE: u8 = 0xb7;
const MOVE_X: u8 = 0xbf;
const ADD: u8 = 0x07;
const AND: u8 = 0x57;
const FROM_BIG_ENDIAN: u8 = 0xdc;
const LOAD_16: u8 = 0x69;
const LOAD_32: u8 = 0x61;
const LOAD_WIDE_CONSTANT: u8 = 0x18;
const STORE_64_X: u8 = 0x7b;
const IF_DIFFERENT: u8 = 0x55;
const IF_ABOVE: u8 = 0x25;
const IF_ABOVE_X: u8 = 0x2d;
const IF_BELOW: u8 = 0xa5;
const CALL: u8 = 0x85;
const EXIT: u8 = 0x95;

// Registers that survive a call. 0 to 5 hold results and arguments.
const CONTEXT: u8 = 6;
const ETHER_TYPE: u8 = 7;
const VID: u8 = 8;
const PAYLOAD: u8 = 9;
/// The end of the frame, until the first call.
const END: u8 = 5;

// Offsets in `struct xdp_md`.
const DATA: i16 = 0;
const DATA_END: i16 = 4;
const DATA_META: i16 = 8;
const RX_QUEUE_INDEX: i16 = 16;

const KTIME_GET_NS: i32 = 5;
const REDIRECT_MAP: i32 = 51;
const XDP_ADJUST_META: i32 = 54;
const PSEUDO_MAP_FD: u8 = 1;
const XDP_PASS: i32 = 2;

/// Stands for a jump to the end of the enclosing [`block`].
const LEAVE: i16 = i16::MIN;

pub(super) struct Route<'a> {
    pub queue: u32,
    pub filter: &'a Filter,
    /// Puts the monotonic time in front of each frame.
    pub stamp: bool,
}

fn op(code: u8, register: u8, constant: i32) -> Instruction {
    Instruction::new(code, register, 0, 0, constant)
}

fn copy(to: u8, from: u8) -> Instruction {
    Instruction::new(MOVE_X, to, from, 0, 0)
}

fn load(code: u8, to: u8, base: u8, offset: i16) -> Instruction {
    Instruction::new(code, to, base, offset, 0)
}

fn load_word(to: u8, base: u8, offset: usize) -> [Instruction; 2] {
    [load(LOAD_16, to, base, offset as i16), op(FROM_BIG_ENDIAN, to, 16)]
}

fn leave_if(test: u8, register: u8, constant: u32) -> Instruction {
    Instruction::new(test, register, 0, LEAVE, constant as i32)
}

/// Leaves unless `len` bytes lie between `base` and `limit`.
fn require(base: u8, len: usize, limit: u8) -> [Instruction; 3] {
    [copy(4, base), op(ADD, 4, len as i32), Instruction::new(IF_ABOVE_X, 4, limit, LEAVE, 0)]
}

fn block(parts: &[&[Instruction]]) -> Vec<Instruction> {
    let mut code = parts.concat();
    for (rest, instruction) in (0..).zip(code.iter_mut().rev()) {
        if instruction.offset == LEAVE {
            instruction.offset = rest;
        }
    }
    code
}

/// A frame that ends inside its tag counts as untagged.
fn read_tag() -> Vec<Instruction> {
    block(&[
        &[leave_if(IF_DIFFERENT, ETHER_TYPE, VLAN.into())],
        &require(PAYLOAD, TAG_LEN, END),
        &load_word(VID, PAYLOAD, 0),
        &[op(AND, VID, VlanTag::VID_MASK.into())],
        &load_word(ETHER_TYPE, PAYLOAD, 2),
        &[op(ADD, PAYLOAD, TAG_LEN as i32)],
    ])
}

fn check((value, range): &Check) -> Vec<Instruction> {
    let (register, fetch) = match *value {
        Value::EtherType => (ETHER_TYPE, Vec::new()),
        Value::Vid => (VID, Vec::new()),
        Value::Word(offset) => {
            let (offset, register) = (usize::from(offset), 0);
            let word = load_word(register, PAYLOAD, offset);
            (register, [&require(PAYLOAD, offset + 2, END)[..], &word].concat())
        }
    };
    let (low, high) = (*range.start(), *range.end());
    [fetch, vec![leave_if(IF_BELOW, register, low), leave_if(IF_ABOVE, register, high)]].concat()
}

/// Does nothing where the driver has no room for metadata.
fn stamp() -> Vec<Instruction> {
    block(&[
        &[copy(1, CONTEXT), op(MOVE, 2, -8), op(CALL, 0, XDP_ADJUST_META)],
        &[leave_if(IF_DIFFERENT, 0, 0), op(CALL, 0, KTIME_GET_NS)],
        &[load(LOAD_32, 1, CONTEXT, DATA_META), load(LOAD_32, 2, CONTEXT, DATA)],
        &require(1, 8, 2),
        &[Instruction::new(STORE_64_X, 1, 0, 0, 0)],
    ])
}

fn redirect(queue: u32, map: RawFd) -> [Instruction; 6] {
    [
        Instruction::new(LOAD_WIDE_CONSTANT, 1, PSEUDO_MAP_FD, 0, map),
        op(0, 0, 0),
        op(MOVE, 2, queue as i32),
        op(MOVE, 3, XDP_PASS),
        op(CALL, 0, REDIRECT_MAP),
        op(EXIT, 0, 0),
    ]
}

pub(super) fn compile(routes: &[Route<'_>], map: RawFd) -> Vec<Instruction> {
    let mut rules = Vec::new();
    for route in routes {
        let stamp = if route.stamp { stamp() } else { Vec::new() };
        for alternative in checks::alternatives(route.filter) {
            rules.extend(block(&[
                &[load(LOAD_32, 0, CONTEXT, RX_QUEUE_INDEX)],
                &[leave_if(IF_DIFFERENT, 0, route.queue)],
                &alternative.iter().flat_map(check).collect::<Vec<_>>(),
                &stamp,
                &redirect(route.queue, map),
            ]));
        }
    }
    let pass = [op(MOVE, 0, XDP_PASS), op(EXIT, 0, 0)];
    let header = [
        &[copy(CONTEXT, 1), load(LOAD_32, PAYLOAD, CONTEXT, DATA)][..],
        &[load(LOAD_32, END, CONTEXT, DATA_END)],
        &require(PAYLOAD, HEADER_LEN, END),
        &load_word(ETHER_TYPE, PAYLOAD, TAG_OFFSET),
        &[op(ADD, PAYLOAD, HEADER_LEN as i32), op(MOVE, VID, UNTAGGED as i32)],
    ];
    [&block(&[&header.concat(), &read_tag(), &rules])[..], &pass].concat()
}
