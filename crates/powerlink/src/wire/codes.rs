//! One table per kind of code gives its constants, its conversions and its words.

/// An enum over a byte, in which `Other` holds the codes without a name.
macro_rules! byte_codes {
    ($(#[$doc:meta])* $name:ident, $unknown:literal {
        $($(#[$attribute:meta])* $variant:ident = $code:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$attribute])* $variant,)*
            Other(u8),
        }

        impl $name {
            pub const NAMED: &[Self] = &[$(Self::$variant),*];

            pub const fn from_code(code: u8) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    other => Self::Other(other),
                }
            }

            pub const fn code(self) -> u8 {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Other(code) => code,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $(Self::$variant => f.pad(stringify!($variant)),)*
                    Self::Other(code) => write!(f, concat!($unknown, " {:#04x}"), code),
                }
            }
        }
    };
}

/// Constants of a newtype, and `words` to say what each means.
macro_rules! worded_codes {
    ($name:ident { $($constant:ident = $code:literal $words:literal,)* }) => {
        impl $name {
            $(#[doc = $words] pub const $constant: Self = Self($code);)*

            pub const fn words(self) -> Option<&'static str> {
                match self.0 {
                    $($code => Some($words),)*
                    _ => None,
                }
            }
        }
    };
}

/// A fixed run of bytes on the wire.
macro_rules! layout {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($fields:tt)* }) => {
        $(#[$attribute])*
        #[derive(
            zerocopy::FromBytes,
            zerocopy::IntoBytes,
            zerocopy::KnownLayout,
            zerocopy::Immutable,
            zerocopy::Unaligned,
        )]
        #[repr(C)]
        $visibility struct $name { $($fields)* }
    };
}
