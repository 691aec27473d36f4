//! RTC-Testbench's authentication and encryption.
//!
//! It repeats nonces under one key, so it measures what the ciphers cost and protects nothing.

use ring::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};

use crate::scenario::{Cipher, Security, SecurityMode};

/// Addresses and VLAN tag, which come before this, are not covered.
const COVERED_FROM: usize = 18;
pub(crate) const PAYLOAD_AT: usize = 44;
const TAG_LEN: usize = 16;
/// RTC-Testbench derives this from its buffer's size, whatever the frame's. It is authenticated.
const LENGTH_FIELD: [u8; 2] = (4096u16 - 34).to_be_bytes();

pub(crate) struct Seal {
    key: LessSafeKey,
    prefix: [u8; Security::IV_PREFIX_LENGTH],
    encrypts: bool,
    /// Decryption works in place, and a received frame is only lent.
    scratch: Vec<u8>,
}

impl Seal {
    /// `None` without security. Panics on lengths that a loaded scenario cannot have.
    pub fn new(security: &Security, frame_length: usize) -> Option<Self> {
        let algorithm = match security.cipher {
            Cipher::Aes256Gcm => &aead::AES_256_GCM,
            Cipher::Aes128Gcm => &aead::AES_128_GCM,
            Cipher::ChaCha20Poly1305 => &aead::CHACHA20_POLY1305,
        };
        security.is_on().then(|| Self {
            key: LessSafeKey::new(
                UnboundKey::new(algorithm, security.key.expose()).expect("the key was checked"),
            ),
            prefix: security.iv_prefix.expose().try_into().expect("the prefix was checked"),
            encrypts: security.mode == SecurityMode::Encrypt,
            scratch: vec![0; frame_length],
        })
    }

    /// What follows the frame id: mode, control byte, a counter that stays zero, and a length.
    pub fn header(&self) -> [u8; 8] {
        [self.encrypts.into(), 0, 0, 0, 0, 0, LENGTH_FIELD[0], LENGTH_FIELD[1]]
    }

    pub fn close(&self, frame: &mut [u8], sequence: u64) {
        let (clear, rest) = frame.split_at_mut(self.clear_len(frame.len()));
        let (secret, tag) = rest.split_at_mut(rest.len() - TAG_LEN);
        let covered = Aad::from(&clear[COVERED_FROM..]);
        // It fails only for gigabytes.
        if let Ok(made) = self.key.seal_in_place_separate_tag(self.nonce(sequence), covered, secret)
        {
            tag.copy_from_slice(made.as_ref());
        }
    }

    /// The payload in clear, if the frame is authentic.
    pub fn open<'a>(&'a mut self, frame: &'a [u8], sequence: u64) -> Option<&'a [u8]> {
        let (clear, rest) = frame.split_at(self.clear_len(frame.len()));
        let (nonce, covered) = (self.nonce(sequence), Aad::from(&clear[COVERED_FROM..]));
        let scratch = &mut self.scratch[..rest.len()];
        scratch.copy_from_slice(rest);
        let decrypted = self.key.open_in_place(nonce, covered, scratch).ok()?;
        Some(if self.encrypts { decrypted } else { &clear[PAYLOAD_AT..] })
    }

    pub fn payload_end(frame_length: usize) -> usize {
        frame_length - TAG_LEN
    }

    fn clear_len(&self, frame_length: usize) -> usize {
        if self.encrypts { PAYLOAD_AT } else { Self::payload_end(frame_length) }
    }

    fn nonce(&self, sequence: u64) -> Nonce {
        let mut nonce = [0; aead::NONCE_LEN];
        nonce[..6].copy_from_slice(&self.prefix);
        nonce[6..].copy_from_slice(&sequence.to_le_bytes()[..6]);
        Nonce::assume_unique_for_key(nonce)
    }
}
