//! A filter as classic BPF, for AF_PACKET. By the time it runs, the kernel has moved any VLAN
//! tag from the frame to its metadata.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_H, BPF_IMM, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_LD,
    BPF_LDX, BPF_LEN, BPF_MEM, BPF_MISC, BPF_RET, BPF_ST,
};
use tactum_core::ethernet::{HEADER_LEN, TAG_OFFSET, VLAN, VlanTag};
use tactum_core::port::Filter;
use tactum_sys::packet::ClassicInstruction;

use super::checks::{self, Check, UNTAGGED, Value};

const TAX: u32 = BPF_MISC;
const TXA: u32 = BPF_MISC | 0x80;
/// Stands for a jump to the next alternative until that has its place.
const FAIL: u8 = u8::MAX;

fn statement(code: u32, k: u32) -> ClassicInstruction {
    ClassicInstruction { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> ClassicInstruction {
    ClassicInstruction { code: (BPF_JMP | test) as u16, jt, jf, k }
}

fn load_metadata(field: i32) -> ClassicInstruction {
    statement(BPF_LD | BPF_ABS, (libc::SKF_AD_OFF + field) as u32)
}

pub(super) fn compile(filter: &Filter) -> Vec<ClassicInstruction> {
    // Leaves the VID in X and the EtherType in memory word 0. A tag other than 802.1Q counts as
    // the EtherType of an untagged frame, as it does on the wire.
    let mut program = vec![
        statement(BPF_LDX | BPF_IMM, UNTAGGED),
        load_metadata(libc::SKF_AD_VLAN_TAG_PRESENT),
        jump(BPF_JEQ, 0, 6, 0),
        load_metadata(libc::SKF_AD_VLAN_TPID),
        jump(BPF_JEQ, VLAN.into(), 1, 0),
        jump(BPF_JA, 4, 0, 0),
        load_metadata(libc::SKF_AD_VLAN_TAG),
        statement(BPF_ALU | BPF_AND, VlanTag::VID_MASK.into()),
        statement(TAX, 0),
        statement(BPF_LD | BPF_H | BPF_ABS, TAG_OFFSET as u32),
        statement(BPF_ST, 0),
    ];
    for alternative in checks::alternatives(filter) {
        let mut block: Vec<_> = alternative.iter().flat_map(check).collect();
        block.push(statement(BPF_RET, u32::MAX));
        for (rest, instruction) in (0..).zip(block.iter_mut().rev()) {
            for target in [&mut instruction.jt, &mut instruction.jf] {
                if *target == FAIL {
                    *target = rest;
                }
            }
        }
        program.extend(block);
    }
    program.push(statement(BPF_RET, 0));
    program
}

fn check((value, range): &Check) -> Vec<ClassicInstruction> {
    let mut code = match *value {
        Value::EtherType => vec![statement(BPF_LD | BPF_MEM, 0)],
        Value::Vid => vec![statement(TXA, 0)],
        // A load past the end would reject the frame for the later alternatives too.
        Value::Word(offset) => {
            let at = HEADER_LEN as u32 + u32::from(offset);
            vec![
                statement(BPF_LD | BPF_LEN, 0),
                jump(BPF_JGE, at + 2, 0, FAIL),
                statement(BPF_LD | BPF_H | BPF_ABS, at),
            ]
        }
    };
    code.extend([jump(BPF_JGE, *range.start(), 0, FAIL), jump(BPF_JGT, *range.end(), FAIL, 0)]);
    code
}
