//! From an expression's text to a stack program.

use std::f64::consts::PI;

use super::{FUNCTIONS, INPUTS, LONGEST, Op, PROGRAM_WORDS, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at character {}", at + 1)]
pub struct CalcError {
    pub problem: Problem,
    pub at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the expression goes on beyond {LONGEST} characters")]
    TooLong,
    #[error("an operand is missing")]
    OperandMissing,
    #[error("an unknown word or operator stands")]
    Unknown,
    #[error("a number is malformed or out of range")]
    BadNumber,
    #[error("`)` is missing")]
    Unclosed,
    #[error("`?` lacks its `:`")]
    ElseMissing,
    #[error("the function takes another number of arguments")]
    Arguments,
    #[error("exactly one part must give a result and not assign, which is not so")]
    Results,
}

/// Each with how tightly it binds. A spelling stands before any that is its beginning.
const BINARY: [(&str, u8, Op); 25] = [
    ("**", 6, Op::Power),
    ("^", 6, Op::Power),
    ("*", 5, Op::Multiply),
    ("/", 5, Op::Divide),
    ("%", 5, Op::Remainder),
    ("+", 4, Op::Add),
    ("-", 4, Op::Subtract),
    (">>>", 2, Op::ShiftLogical),
    (">>", 2, Op::ShiftRight),
    ("<<", 2, Op::ShiftLeft),
    ("<=", 3, Op::AtMost),
    (">=", 3, Op::AtLeast),
    ("<", 3, Op::Less),
    (">", 3, Op::Greater),
    ("==", 3, Op::Equal),
    ("=", 3, Op::Equal),
    ("!=", 3, Op::Unequal),
    ("#", 3, Op::Unequal),
    ("&&", 2, Op::And),
    ("&", 2, Op::BitAnd),
    ("AND", 2, Op::BitAnd),
    ("||", 1, Op::Or),
    ("|", 1, Op::BitOr),
    ("OR", 1, Op::BitOr),
    ("XOR", 1, Op::BitXor),
];
const CONSTANTS: [(&str, f64); 6] = [
    ("PI", PI),
    ("D2R", PI / 180.0),
    ("R2D", 180.0 / PI),
    ("INFINITY", f64::INFINITY),
    ("INF", f64::INFINITY),
    ("NAN", f64::NAN),
];
const PREFIXES: [(&str, Op); 4] =
    [("-", Op::Negate), ("!", Op::Not), ("~", Op::Complement), ("NOT", Op::Complement)];
const SYNONYMS: [(&str, &str); 2] = [("SQRT", "SQR"), ("LOGE", "LN")];

pub fn compile(text: &[u8]) -> Result<Program, CalcError> {
    if text.len() > LONGEST {
        return Err(CalcError { problem: Problem::TooLong, at: LONGEST });
    }
    let mut parser = Parser { text, at: 0, program: [Op::End.word(0); PROGRAM_WORDS], length: 0 };
    match parser.parts() {
        Ok(()) => Ok(parser.program),
        Err(problem) => Err(CalcError { problem, at: parser.at }),
    }
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    program: Program,
    length: usize,
}

type Parsed = Result<(), Problem>;

impl Parser<'_> {
    fn rest(&mut self) -> &[u8] {
        self.at = self.text.len() - self.text[self.at..].trim_ascii_start().len();
        &self.text[self.at..]
    }

    fn sees(&mut self, word: &str) -> bool {
        self.rest().get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes()))
    }

    fn takes(&mut self, word: &str) -> bool {
        let seen = self.sees(word);
        self.at += if seen { word.len() } else { 0 };
        seen
    }

    fn emit(&mut self, word: u64) {
        self.program[self.length] = word;
        self.length += 1;
    }

    fn input(&mut self) -> Option<usize> {
        let index = usize::from(self.rest().first()?.to_ascii_uppercase().wrapping_sub(b'A'));
        self.at += usize::from(index < INPUTS);
        (index < INPUTS).then_some(index)
    }

    fn parts(&mut self) -> Parsed {
        let mut results = 0;
        loop {
            let start = self.at;
            let target = self.input().filter(|_| self.takes(":="));
            if target.is_none() {
                self.at = start;
                results += 1;
            }
            self.conditional()?;
            if let Some(input) = target {
                self.emit(Op::Store.word(input));
            }
            if !self.takes(";") {
                break;
            }
        }
        match (self.rest(), results) {
            ([], 1) => Ok(()),
            ([], _) => Err(Problem::Results),
            _ => Err(Problem::Unknown),
        }
    }

    fn conditional(&mut self) -> Parsed {
        self.binary(1)?;
        if self.takes("?") {
            let test = self.length;
            self.emit(0);
            self.conditional()?;
            if !self.takes(":") {
                return Err(Problem::ElseMissing);
            }
            let skip = self.length;
            self.emit(0);
            self.program[test] = Op::JumpIfZero.word(self.length);
            self.conditional()?;
            self.program[skip] = Op::Jump.word(self.length);
        }
        Ok(())
    }

    fn binary(&mut self, loosest: u8) -> Parsed {
        self.operand()?;
        while let Some(&(word, level, op)) = BINARY.iter().find(|(word, ..)| self.sees(word)) {
            if level < loosest {
                break;
            }
            self.at += word.len();
            self.binary(level + 1)?;
            self.emit(op.word(0));
        }
        Ok(())
    }

    fn operand(&mut self) -> Parsed {
        match self.rest() {
            [] => return Err(Problem::OperandMissing),
            [b'0'..=b'9' | b'.', ..] => return self.number(),
            _ => {}
        }
        if self.takes("(") {
            self.conditional()?;
            return if self.takes(")") { Ok(()) } else { Err(Problem::Unclosed) };
        }
        let word = if let Some((_, op)) = PREFIXES.iter().find(|(word, _)| self.takes(word)) {
            self.operand()?;
            op.word(0)
        } else if self.takes("ATAN2") {
            return self.pair(Op::Atan2);
        } else if self.takes("FMOD") {
            return self.pair(Op::Fmod);
        } else if self.takes("MIN") {
            return self.arguments(Op::Min).map(drop);
        } else if self.takes("MAX") {
            return self.arguments(Op::Max).map(drop);
        } else if let Some(function) = self.function() {
            match FUNCTIONS[function].0 {
                // The greatest argument is NaN if any is.
                "ISNAN" => self.arguments(Op::Max).map(drop)?,
                "FINITE" => self.arguments(Op::LeastFinite).map(drop)?,
                _ => self.operand()?,
            }
            Op::Function.word(function)
        } else if let Some((_, value)) = CONSTANTS.iter().find(|(word, _)| self.takes(word)) {
            value.to_bits()
        } else if self.takes("VAL") {
            Op::Previous.word(0)
        } else if self.takes("RNDM") {
            Op::Random.word(0)
        } else {
            Op::Input.word(self.input().ok_or(Problem::Unknown)?)
        };
        self.emit(word);
        Ok(())
    }

    /// The one with the longest name that stands here.
    fn function(&mut self) -> Option<usize> {
        if let Some((_, meant)) = SYNONYMS.iter().find(|(word, _)| self.takes(word)) {
            return FUNCTIONS.iter().position(|(name, _)| name == meant);
        }
        FUNCTIONS.iter().rposition(|(name, _)| self.takes(name))
    }

    fn pair(&mut self, op: Op) -> Parsed {
        if self.arguments(op)? == 2 { Ok(()) } else { Err(Problem::Arguments) }
    }

    /// Folds the arguments with `join`, and counts them.
    fn arguments(&mut self, join: Op) -> Result<usize, Problem> {
        let listed = self.takes("(");
        let mut count = 0;
        loop {
            if listed { self.conditional() } else { self.operand() }?;
            count += 1;
            if count > 1 {
                self.emit(join.word(0));
            }
            if !listed || self.takes(")") {
                return Ok(count);
            }
            if !self.takes(",") {
                return Err(Problem::Unclosed);
            }
        }
    }

    fn number(&mut self) -> Parsed {
        let hexadecimal = self.takes("0x");
        let rest = &self.text[self.at..];
        let (value, length) = if hexadecimal {
            let length = rest.iter().take_while(|c| c.is_ascii_hexdigit()).count();
            let digits = std::str::from_utf8(&rest[..length]).unwrap_or_default();
            let bits = u32::from_str_radix(digits, 16).map_err(|_| Problem::BadNumber)?;
            (f64::from(bits as i32), length)
        } else {
            crate::db::number::leading_float(rest).ok_or(Problem::BadNumber)?
        };
        self.at += length;
        self.emit(value.to_bits());
        Ok(())
    }
}
