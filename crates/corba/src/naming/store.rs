//! The naming service's names as bytes, so that they outlast a restart.

use super::tree::{Entry, Key, Tree};
use super::{CONTEXT_EXT, Component, KEY, Name};
use crate::cdr::{self, Decoder, Encoder, Encoding, MarshalError};
use crate::ior::Ior;
use crate::server::Adapter;

/// The number is the format's version. An encapsulation follows.
const MAGIC: &[u8] = b"tactum names 1\n";

/// Whether it is a context, and its key if that is ours, or else nothing.
type Stored = (Component, Ior, bool, Key);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("it is no file of names, or comes from a later tactum")]
    Foreign,
    #[error("it is damaged {0}")]
    Damaged(#[from] MarshalError),
    #[error("it holds names that the service does not take")]
    Refused,
}

pub(super) fn write(tree: &Tree) -> cdr::Result<Vec<u8>> {
    let contents = Encoder::encapsulate(|out| {
        out.encoding = Encoding::NATIVE;
        out.count(tree.contexts.len())?;
        tree.contexts.iter().try_for_each(|(key, entries)| {
            out.write(key)?;
            out.count(entries.len())?;
            entries.iter().try_for_each(|(component, Entry { ior, is_context, local })| {
                out.write(&(component, ior, is_context, local.as_deref().unwrap_or_default()))
            })
        })
    });
    Ok([MAGIC, &contents?].concat())
}

pub(super) fn read(bytes: &[u8], adapter: &Adapter) -> Result<Tree, StoreError> {
    let mut decoder = Decoder::encapsulated(bytes.strip_prefix(MAGIC).ok_or(StoreError::Foreign)?)?;
    decoder.encoding.chars = Encoding::NATIVE.chars;
    let mut tree = Tree::default();
    for (key, entries) in decoder.read::<Vec<(Key, Vec<Stored>)>>()? {
        tree.add_context(&key).map_err(|_| StoreError::Refused)?;
        for (component, ior, is_context, local) in entries {
            let local = Some(local).filter(|key| !key.is_empty());
            // The service may have another address now.
            let ior = local.as_ref().map_or(ior, |key| adapter.reference(key, CONTEXT_EXT));
            let bound =
                tree.bind(&key, &Name(vec![component]), Entry { ior, is_context, local }, false);
            bound.map_err(|_| StoreError::Refused)?;
        }
    }
    if tree.contexts.contains_key(KEY.as_bytes()) { Ok(tree) } else { Err(StoreError::Refused) }
}
