//! Where fields lie in a record's cells.
//!
//! A field has the same place in every record type, so that processing needs no table. Groups
//! that no type has together share their cells.

use crate::calc::PROGRAM_WORDS;

pub type Slot = usize;

macro_rules! slots {
    ($at:expr;) => {};
    ($at:expr; $name:ident [$width:expr] $($rest:tt)*) => {
        pub const $name: Slot = $at;
        slots!($name + $width; $($rest)*);
    };
    ($at:expr; $name:ident $($rest:tt)*) => { slots!($at; $name[1] $($rest)*); };
}

// What every pass touches, up to HEAD. VERSION is odd while the record is being changed. LISTENERS
// begins the list of its CP links.
slots! { 0;
    VERSION PACT RPRO PUTF SCAN FLNK LISTENERS LCNT SDIS DISA DISV TSEL TSE TIME
    NSEV NSTA NAMSG SEVR STAT AMSG UDF VAL MDEL ADEL MLST ALST LALM HHSV LLSV HSV LSV AFTC AFVL HEAD
}
// WAITING: it will go on at a timer. NOTIFY: the write that waits for that. TRIGGERS and NEXT: its
// place in an inbox. RANK: its order within a phase. LISTED: it is among the event records.
slots! { HEAD;
    PINI PHAS DTYP DISP PROC ACKS ACKT DISS PRIO TPRO UDFS UTAG
    WAITING NOTIFY TRIGGERS NEXT RANK LISTED DESC[6] ASG[4] EVNT[5]
    HIHI LOLO HIGH LOW HYST HOPR LOPR PREC EGU[2] INP OUT DOL OMSL IVOA IVOV OVAL PVAL OOPT
    SELM SELN SELL SHFT SPECIFIC
}

// Records with a device. RAW: the device moves RVAL.
slots! { SPECIFIC;
    SIOL SIML SIMM SIMS OLDSIMM SSCN SDLY SVAL RAW RVAL ORAW RBV ORBV DEVICE_SPECIFIC
}
// ai, ao, longout and int64out. PRIMED: smoothing has a value, or the output has been written.
slots! { DEVICE_SPECIFIC;
    PRIMED DRVH DRVL OOCH LINR EGUF EGUL AOFF ASLO SMOO ESLO EOFF ROFF INIT LBRK OROC OIF OMOD
}
// bi, bo, mbbi and mbbo. The first two name their states in STATE_NAMES too.
pub const STATE_NAME_WORDS: usize = 4;
slots! { DEVICE_SPECIFIC;
    MASK NOBT COSV ZSV OSV STATE_NAMES[16 * STATE_NAME_WORDS] STATE_VALUES[16] STATE_SEVERITIES[16]
    UNSV SDEF
}
// mbbiDirect and mbboDirect.
slots! { NOBT + 1; OBIT BITS }
// Strings and waveform.
slots! { DEVICE_SPECIFIC;
    MPST APST SIZV LEN OLEN FTVL NELM NORD RARM BUSY HASH TEXT[5] OLD_TEXT[5] OTHER_TEXT
}

// calc, calcout, sel and sub, then what only some of them have. IN_USE has a bit for each of A to L
// that has ever had a link or been set, so that a pass need not look at the others.
slots! { SPECIFIC;
    IN_USE INPUTS[12] ARGUMENTS[12] LAST_ARGUMENTS[12] PROGRAM[PROGRAM_WORDS] CALC[10]
}
slots! { CALC + 10;
    CLCV OCLV ODLY DOPT POVL DLYA LINK_STATES[12] OUTV OEVT[5] OCAL[10] OUTPUT_PROGRAM
}
slots! { PROGRAM; NVL NLST }
/// An aSub's A to U, and its VALA to VALU.
pub const ARRAY_COUNT: usize = 21;
// sub and aSub. ROUTINE numbers the user's code, from 1.
slots! { PROGRAM; ROUTINE BRSV INAM[6] SNAM[6] ONAM[6] LFLG SUBL EFLG }
slots! { EFLG + 1;
    ARRAY_INPUTS[ARRAY_COUNT] ARRAYS[ARRAY_COUNT] FT[ARRAY_COUNT] NO[ARRAY_COUNT] NE[ARRAY_COUNT]
    ARRAY_OUTPUTS[ARRAY_COUNT] RESULTS[ARRAY_COUNT] FTV[ARRAY_COUNT] NOV[ARRAY_COUNT]
    NEV[ARRAY_COUNT] ONV[ARRAY_COUNT] OLD_RESULTS
}

// fanout, dfanout and seq. STEPS: the groups that a seq has still to do.
slots! { SPECIFIC; OFFS OLDN STEPS LINKS[16] DELAYS[16] SOURCES[16] STEP_VALUES }
// compress. SUMS is where the running sums of Average lie.
slots! { SPECIFIC; RES ALG PBUF BALG NSAM N IHIL ILIL OFF NUSE OUSE INPN CVB INX SUMS }
