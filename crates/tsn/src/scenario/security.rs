//! Authentication and encryption settings.

use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Security {
    pub mode: SecurityMode,
    pub cipher: Cipher,
    /// `cipher.key_length()` bytes in a loaded scenario, unless the mode is `None`.
    pub key: Secret,
    /// The first [`Security::IV_PREFIX_LENGTH`] bytes of every nonce.
    pub iv_prefix: Secret,
}

impl Security {
    pub const IV_PREFIX_LENGTH: usize = 6;

    pub fn is_on(&self) -> bool {
        self.mode != SecurityMode::None
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SecurityMode {
    #[default]
    None,
    /// `AO`
    Authenticate,
    /// `AE`
    Encrypt,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cipher {
    #[default]
    Aes256Gcm,
    Aes128Gcm,
    ChaCha20Poly1305,
}

impl Cipher {
    pub const fn key_length(self) -> usize {
        match self {
            Self::Aes128Gcm => 16,
            Self::Aes256Gcm | Self::ChaCha20Poly1305 => 32,
        }
    }
}

/// Key material. Formatting never shows it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(Vec<u8>);

impl Secret {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into())
    }

    /// The bytes, for a cipher and nothing else.
    pub fn expose(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
