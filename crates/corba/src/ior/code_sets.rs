//! Agreeing on how text is written.

use crate::cdr::CharSet;
use crate::giop::CodeSetContext;

pub const ISO_8859_1: u32 = 0x0001_0001;
pub const UTF_8: u32 = 0x0501_0001;
pub const UTF_16: u32 = 0x0001_0109;

/// What a server can read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSets {
    pub chars: CodeSetChoices,
    pub wide: CodeSetChoices,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeSetChoices {
    pub native: u32,
    pub conversions: Vec<u32>,
}

impl CodeSets {
    pub fn ours() -> Self {
        Self {
            chars: CodeSetChoices { native: UTF_8, conversions: vec![ISO_8859_1] },
            wide: CodeSetChoices { native: UTF_16, conversions: Vec::new() },
        }
    }

    /// What we ask of this server: its own set if that is Latin-1, since it could hold no more
    /// and TAO converts UTF-8 wrongly. UTF-8 and UTF-16 are the standard's last resort.
    pub fn choose(&self) -> CodeSetContext {
        let CodeSetChoices { native, ref conversions } = self.chars;
        let offered = |set| native == set || conversions.contains(&set);
        let latin_1 = native == ISO_8859_1 || !offered(UTF_8) && offered(ISO_8859_1);
        let chars = if latin_1 { ISO_8859_1 } else { UTF_8 };
        // A server that has no wide characters would refuse the connection over them.
        CodeSetContext { chars, wide: if self.wide.native == 0 { 0 } else { UTF_16 } }
    }
}

impl CodeSetContext {
    /// `None` if the client chose a code set that we did not offer.
    pub fn char_set(self) -> Option<CharSet> {
        match self.chars {
            UTF_8 => Some(CharSet::Utf8),
            ISO_8859_1 | 0 => Some(CharSet::Latin1),
            _ => None,
        }
    }
}
