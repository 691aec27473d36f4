//! Which fields each record type has, and their defaults.

use tactum_core::signal::ScalarType;

use super::RecordType::{self, *};
use super::menus::*;
use super::slots::*;
use super::{FIXED, OPERATOR, PROCESSES, PROPERTY, Role, Schema, Type};
use crate::calc::{END, PROGRAM_WORDS};

const UCHAR: Type = Type::Number(ScalarType::U8);
const SHORT: Type = Type::Number(ScalarType::I16);
const USHORT: Type = Type::Number(ScalarType::U16);
const LONG: Type = Type::Number(ScalarType::I32);
const ULONG: Type = Type::Number(ScalarType::U32);
const INT64: Type = Type::Number(ScalarType::I64);
const DOUBLE: Type = Type::Number(ScalarType::F64);
const STRING: Type = Type::Text(40);
const SEVERITIES: Type = Type::Menu(SEVERITY);
const INPUT: Type = Type::Link(Role::Input);
const OUTPUT: Type = Type::Link(Role::Output);
const FORWARD: Type = Type::Link(Role::Forward);

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTU";
const DIGITS: &str = "0123456789ABCDEF";
const STATES: &str = "ZR ON TW TH FR FV SX SV EI NI TE EL TV TT FT FF";

/// Adds fields that are named as their slots.
macro_rules! add {
    ($schema:ident, $($kind:expr, $flags:expr => $($name:ident)+);+ $(;)?) => {{
        $($($schema.add(stringify!($name), $name, $kind, $flags);)+)+
    }};
}

pub(super) fn of(record_type: RecordType) -> Schema {
    let mut s = Schema::default();
    let array = |element, capacity, length| Type::Array { element, capacity, length };
    let (slot, value) = match record_type {
        Ai | Ao | Calc | Calcout | Dfanout | Sel | Sub => (VAL, DOUBLE),
        Bi | Bo | Mbbi | Mbbo => (VAL, Type::State),
        ASub | Fanout | Longin | Longout | MbbiDirect | MbboDirect | Seq => (VAL, LONG),
        Int64in | Int64out => (VAL, INT64),
        Stringin | Stringout => (TEXT, STRING),
        Lsi | Lso => (VAL, Type::LongText),
        Waveform => (VAL, array(Some(FTVL), NELM, NORD)),
        Compress => (VAL, array(None, NSAM, NUSE)),
    };
    let flags = match record_type {
        Calc | Calcout | ASub => 0,
        Sel => FIXED,
        _ => PROCESSES,
    };
    s.add("VAL", slot, value, flags | OPERATOR);
    s.common(record_type);
    match record_type {
        Ai | Ao => s.analog(record_type == Ao),
        Bi | Bo => s.binary(record_type == Bo),
        Mbbi | Mbbo => s.states(record_type == Mbbo),
        MbbiDirect | MbboDirect => s.bits(record_type == MbboDirect),
        Longin | Longout | Int64in | Int64out => s.integer(record_type, value),
        Stringin | Stringout | Lsi | Lso => s.text(record_type),
        Calc | Calcout | Sel | Sub => s.computing(record_type),
        Fanout | Dfanout | Seq => s.fan(record_type),
        Waveform => s.waveform(),
        Compress => s.compress(),
        ASub => s.array_routine(),
    }
    s
}

impl Schema {
    fn set(&mut self, slot: Slot, value: i64) {
        self.defaults[slot] = value as u64;
    }

    fn series(&mut self, pattern: &str, marks: &str, first: Slot, kind: Type, flags: u8) {
        for (at, mark) in marks.chars().enumerate() {
            self.add(&pattern.replace('*', &mark.to_string()), first + at, kind, flags);
        }
    }

    fn common(&mut self, record_type: RecordType) {
        let devices = match record_type {
            Ai | Ao | Bi | Bo | Mbbi | Mbbo | MbbiDirect | MbboDirect => RAW_DEVICES,
            ASub | Calc | Compress | Dfanout | Fanout | Sel | Seq | Sub => &[],
            _ => SOFT_DEVICES,
        };
        self.add("NAME", 0, Type::Name, FIXED);
        self.add("RTYP", 0, Type::Rtyp, FIXED);
        add!(self,
            Type::Text(41), 0 => DESC; Type::Text(29), 0 => ASG; STRING, 0 => EVNT;
            Type::Scan, 0 => SCAN; Type::Menu(START), 0 => PINI; Type::Menu(PRIORITY), 0 => PRIO;
            Type::Menu(devices), 0 => DTYP; Type::Menu(NO_YES), 0 => ACKT;
            SHORT, 0 => PHAS TSE DISV DISA; UCHAR, 0 => DISP TPRO; UCHAR, PROCESSES => PROC UDF;
            UCHAR, FIXED => LCNT PACT PUTF RPRO; Type::Number(ScalarType::U64), FIXED => UTAG;
            Type::Menu(STATUS), FIXED => STAT NSTA; Type::Message, FIXED => AMSG NAMSG;
            SEVERITIES, FIXED => SEVR NSEV; SEVERITIES, 0 => ACKS DISS UDFS;
            INPUT, 0 => TSEL SDIS; FORWARD, 0 => FLNK;
        );
        self.reserve(SPECIFIC);
        [DISV, ACKT, UDF].into_iter().for_each(|slot| self.set(slot, 1));
        self.set(STAT, Status::Undefined as i64);
        self.set(UDFS, INVALID);
    }

    fn device(&mut self, output: bool, simulation: Menu) {
        add!(self,
            INPUT, 0 => SIML; Type::Menu(simulation), 0 => SIMM; SEVERITIES, 0 => SIMS;
            Type::Menu(SIMULATION), FIXED => OLDSIMM; Type::Scan, 0 => SSCN; DOUBLE, 0 => SDLY;
        );
        if output {
            add!(self,
                OUTPUT, 0 => OUT SIOL; INPUT, 0 => DOL; Type::Menu(WHEN_INVALID), 0 => IVOA;
            );
        } else {
            add!(self, INPUT, 0 => INP SIOL);
        }
        self.reserve(DEVICE_SPECIFIC);
        self.set(SSCN, NO_SCAN);
        self.defaults[SDLY] = (-1.0_f64).to_bits();
    }

    /// An output's IVOV and OMSL, or an input's SVAL.
    fn stand_in(&mut self, output: bool, invalid: Type, simulated: Type) {
        if output {
            add!(self, invalid, 0 => IVOV; Type::Menu(OUTPUT_MODE), 0 => OMSL);
        } else {
            add!(self, simulated, 0 => SVAL);
        }
    }

    fn display(&mut self, number: Type) {
        add!(self, Type::Text(16), PROPERTY => EGU; number, PROPERTY => HOPR LOPR);
        if number == DOUBLE {
            add!(self, SHORT, PROPERTY => PREC);
        }
    }

    fn limits(&mut self, number: Type, filtered: bool) {
        self.display(number);
        let shown = if number == DOUBLE { PROPERTY } else { 0 };
        add!(self,
            number, PROCESSES | PROPERTY => HIHI LOLO HIGH LOW;
            SEVERITIES, PROCESSES | shown => HHSV LLSV HSV LSV;
            number, 0 => HYST ADEL MDEL; number, FIXED => LALM ALST MLST;
        );
        if filtered {
            add!(self, DOUBLE, 0 => AFTC; DOUBLE, FIXED => AFVL);
        }
    }

    fn analog(&mut self, output: bool) {
        self.device(output, SIMULATION);
        self.stand_in(output, DOUBLE, DOUBLE);
        self.limits(DOUBLE, !output);
        add!(self,
            Type::Menu(CONVERSION), PROCESSES => LINR; ULONG, PROCESSES => ROFF;
            DOUBLE, PROCESSES => EGUF EGUL AOFF ASLO ESLO EOFF;
            LONG, PROCESSES => RVAL; LONG, FIXED => ORAW; SHORT, FIXED => INIT LBRK;
        );
        self.defaults[ESLO] = 1.0_f64.to_bits();
        if output {
            add!(self,
                DOUBLE, 0 => OVAL OROC; DOUBLE, FIXED => PVAL; Type::Menu(INCREMENT), 0 => OIF;
                DOUBLE, PROCESSES | PROPERTY => DRVH DRVL; LONG, FIXED => RBV ORBV;
                UCHAR, FIXED => OMOD;
            );
        } else {
            add!(self, DOUBLE, 0 => SMOO);
            self.defaults[ASLO] = 1.0_f64.to_bits();
        }
    }

    fn raw_bits(&mut self, output: bool, raw: u8) {
        self.device(output, SIMULATION);
        add!(self, ULONG, PROCESSES | raw => RVAL; ULONG, FIXED => ORAW MASK);
        if output {
            add!(self, ULONG, FIXED => RBV ORBV);
        }
    }

    fn binary(&mut self, output: bool) {
        self.raw_bits(output, 0);
        self.stand_in(output, USHORT, ULONG);
        add!(self, SEVERITIES, PROCESSES => ZSV OSV COSV; USHORT, FIXED => LALM MLST);
        self.add("ZNAM", STATE_NAMES, Type::Text(26), PROCESSES | PROPERTY);
        self.add("ONAM", STATE_NAMES + STATE_NAME_WORDS, Type::Text(26), PROCESSES | PROPERTY);
        if output {
            add!(self, DOUBLE, 0 => HIGH);
        }
    }

    fn states(&mut self, output: bool) {
        self.raw_bits(output, 0);
        self.stand_in(output, USHORT, ULONG);
        add!(self,
            USHORT, FIXED => NOBT LALM MLST; USHORT, 0 => SHFT; SHORT, FIXED => SDEF;
            SEVERITIES, PROCESSES => UNSV COSV;
        );
        for (at, state) in STATES.split(' ').enumerate() {
            let name = STATE_NAMES + at * STATE_NAME_WORDS;
            self.add(&format!("{state}ST"), name, Type::Text(26), PROCESSES | PROPERTY);
            self.add(&format!("{state}VL"), STATE_VALUES + at, ULONG, PROCESSES);
            self.add(&format!("{state}SV"), STATE_SEVERITIES + at, SEVERITIES, PROCESSES);
        }
        if !output {
            add!(self, DOUBLE, 0 => AFTC; DOUBLE, FIXED => AFVL);
        }
    }

    fn bits(&mut self, output: bool) {
        self.raw_bits(output, if output { FIXED } else { 0 });
        add!(self, SHORT, FIXED => NOBT; LONG, FIXED => MLST; USHORT, 0 => SHFT);
        if output {
            add!(self,
                LONG, 0 => IVOV; Type::Menu(OUTPUT_MODE), PROCESSES => OMSL; LONG, FIXED => OBIT;
            );
        } else {
            add!(self, LONG, 0 => SVAL);
        }
        let flags = PROCESSES | if output { OPERATOR } else { 0 };
        self.series("B*", DIGITS, BITS, UCHAR, flags);
        self.series("B1*", DIGITS, BITS + 16, UCHAR, flags);
    }

    fn integer(&mut self, record_type: RecordType, number: Type) {
        let output = matches!(record_type, Longout | Int64out);
        self.device(output, NO_YES);
        self.stand_in(output, number, number);
        self.limits(number, !output);
        if output {
            add!(self, number, PROCESSES | PROPERTY => DRVH DRVL);
        }
        if record_type == Longout {
            add!(self,
                LONG, 0 => PVAL; Type::Menu(NO_YES), 0 => OOCH; Type::Menu(WHEN_TO_WRITE), 0 => OOPT;
            );
            self.set(OOCH, 1);
        }
    }

    fn text(&mut self, record_type: RecordType) {
        let output = matches!(record_type, Stringout | Lso);
        self.device(output, NO_YES);
        add!(self, Type::Menu(TEXT_POSTING), 0 => MPST APST);
        if matches!(record_type, Lsi | Lso) {
            add!(self, Type::LongText, FIXED => OVAL; USHORT, FIXED => SIZV; ULONG, FIXED => LEN OLEN);
            self.set(SIZV, 41);
        } else {
            self.add("OVAL", OLD_TEXT, STRING, FIXED);
        }
        if output {
            add!(self, Type::Menu(OUTPUT_MODE), 0 => OMSL);
            self.add("IVOV", OTHER_TEXT, STRING, 0);
        } else if record_type == Stringin {
            self.add("SVAL", OTHER_TEXT, STRING, PROCESSES);
        }
    }

    fn expression(&mut self, name: &str, text: Slot, program: Slot) {
        self.add(name, text, Type::Text(80), PROCESSES);
        self.reserve(program + PROGRAM_WORDS);
        self.set(text, b'0'.into());
        self.defaults[program + 1] = END;
    }

    fn computing(&mut self, record_type: RecordType) {
        self.limits(DOUBLE, record_type == Calc);
        self.series("INP*", &LETTERS[..12], INPUTS, INPUT, 0);
        self.series("*", &LETTERS[..12], ARGUMENTS, DOUBLE, PROCESSES);
        self.series("L*", &LETTERS[..12], LAST_ARGUMENTS, DOUBLE, FIXED);
        match record_type {
            Sel => add!(self,
                Type::Menu(SIGNAL_CHOICE), 0 => SELM; USHORT, 0 => SELN; INPUT, 0 => NVL;
                USHORT, FIXED => NLST;
            ),
            Sub => add!(self, STRING, FIXED => INAM SNAM; SEVERITIES, PROCESSES => BRSV),
            _ => self.expression("CALC", CALC, PROGRAM),
        }
        if record_type == Calcout {
            self.expression("OCAL", OCAL, OUTPUT_PROGRAM);
            self.series("IN*V", &LETTERS[..12], LINK_STATES, Type::Menu(LINK_STATE), FIXED);
            add!(self,
                DOUBLE, 0 => PVAL IVOV; DOUBLE, OPERATOR => ODLY OVAL POVL; LONG, 0 => CLCV OCLV;
                OUTPUT, 0 => OUT; Type::Menu(LINK_STATE), FIXED => OUTV; STRING, OPERATOR => OEVT;
                Type::Menu(WHEN_TO_WRITE), 0 => OOPT; Type::Menu(WHAT_TO_WRITE), 0 => DOPT;
                Type::Menu(WHEN_INVALID), 0 => IVOA; USHORT, FIXED | OPERATOR => DLYA;
            );
        }
    }

    fn fan(&mut self, record_type: RecordType) {
        add!(self, Type::Menu(LINK_CHOICE), 0 => SELM; USHORT, 0 => SELN; INPUT, 0 => SELL);
        self.set(SELN, 1);
        if record_type == Dfanout {
            self.limits(DOUBLE, false);
            add!(self, INPUT, 0 => DOL; Type::Menu(OUTPUT_MODE), 0 => OMSL);
            return self.series("OUT*", &LETTERS[..8], LINKS, OUTPUT, 0);
        }
        add!(self, SHORT, 0 => OFFS SHFT);
        self.set(SHFT, -1);
        self.series("LNK*", DIGITS, LINKS, if record_type == Seq { OUTPUT } else { FORWARD }, 0);
        if record_type == Seq {
            add!(self, USHORT, 0 => OLDN; SHORT, 0 => PREC);
            self.series("DLY*", DIGITS, DELAYS, DOUBLE, 0);
            self.series("DOL*", DIGITS, SOURCES, INPUT, 0);
            self.series("DO*", DIGITS, STEP_VALUES, DOUBLE, 0);
        }
    }

    fn waveform(&mut self) {
        self.device(false, NO_YES);
        self.display(DOUBLE);
        add!(self,
            SHORT, PROCESSES => RARM; SHORT, FIXED => BUSY; ULONG, FIXED => NELM NORD;
            Type::Menu(ELEMENT_TYPES), FIXED => FTVL; Type::Menu(WAVEFORM_POSTING), 0 => MPST APST;
            ULONG, 0 => HASH;
        );
        self.set(NELM, 1);
    }

    fn compress(&mut self) {
        self.display(DOUBLE);
        add!(self,
            INPUT, 0 => INP; SHORT, OPERATOR => RES; Type::Menu(COMPRESSION), 0 => ALG;
            Type::Menu(NO_YES), 0 => PBUF; Type::Menu(BUFFERING), 0 => BALG; ULONG, 0 => N;
            DOUBLE, 0 => IHIL ILIL; ULONG, FIXED => NSAM OFF NUSE OUSE INX; LONG, FIXED => INPN;
            DOUBLE, FIXED => CVB;
        );
        self.reserve(SUMS + 1);
        [NSAM, N].into_iter().for_each(|slot| self.set(slot, 1));
    }

    fn array_routine(&mut self) {
        add!(self,
            LONG, FIXED => OVAL; Type::Text(41), FIXED => INAM SNAM ONAM; INPUT, FIXED => SUBL;
            Type::Menu(ROUTINE_LINK), FIXED => LFLG; SEVERITIES, PROCESSES => BRSV;
            SHORT, PROPERTY => PREC; Type::Menu(RESULT_POSTING), 0 => EFLG;
        );
        self.set(EFLG, 1);
        self.series("INP*", LETTERS, ARRAY_INPUTS, INPUT, 0);
        self.series("OUT*", LETTERS, ARRAY_OUTPUTS, OUTPUT, 0);
        for (pattern, first) in [("FT*", FT), ("FTV*", FTV)] {
            self.series(pattern, LETTERS, first, Type::Menu(ELEMENT_TYPES), FIXED);
            self.defaults[first..][..LETTERS.len()].fill(DOUBLE_ELEMENTS as u64);
        }
        for (pattern, first) in
            [("NO*", NO), ("NE*", NE), ("NOV*", NOV), ("NEV*", NEV), ("ONV*", ONV)]
        {
            self.series(pattern, LETTERS, first, ULONG, FIXED);
            self.defaults[first..][..LETTERS.len()].fill(1);
        }
        for (at, letter) in LETTERS.chars().enumerate() {
            let array = |element: Slot, capacity: Slot, length: Slot| Type::Array {
                element: Some(element + at),
                capacity: capacity + at,
                length: length + at,
            };
            self.add(&letter.to_string(), ARRAYS + at, array(FT, NO, NE), OPERATOR);
            self.add(&format!("VAL{letter}"), RESULTS + at, array(FTV, NOV, NEV), OPERATOR);
        }
        self.reserve(OLD_RESULTS + LETTERS.len());
    }
}
