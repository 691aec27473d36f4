use std::ops::{Deref, DerefMut};

use crate::cdr::{Decode, Decoder, Encode, Encoder, Result};
use crate::typecode::{TypeBuilder, TypeId, Typed};

/// An IDL array of more than 8 KiB, which would endanger a real-time thread's stack.
#[derive(Clone, Debug, PartialEq)]
pub struct HeapArray<T, const N: usize>(pub Box<[T; N]>);

impl<T, const N: usize> HeapArray<T, N> {
    /// Makes each element from its index.
    pub fn from_fn(element: impl FnMut(usize) -> T) -> Self {
        Self::holding((0..N).map(element).collect())
    }

    fn holding(elements: Vec<T>) -> Self {
        Self(elements.try_into().ok().expect("there are N of them"))
    }
}

impl<T: Default, const N: usize> Default for HeapArray<T, N> {
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<T, const N: usize> Deref for HeapArray<T, N> {
    type Target = [T; N];

    fn deref(&self) -> &[T; N] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for HeapArray<T, N> {
    fn deref_mut(&mut self) -> &mut [T; N] {
        &mut self.0
    }
}

impl<T: Encode, const N: usize> Encode for HeapArray<T, N> {
    fn encode(&self, encoder: &mut Encoder<'_>) -> Result<()> {
        self.0.encode(encoder)
    }
}

impl<'a, T: Decode<'a>, const N: usize> Decode<'a> for HeapArray<T, N> {
    fn decode(decoder: &mut Decoder<'a>) -> Result<Self> {
        T::decode_all(N, decoder).map(Self::holding)
    }
}

impl<T: Typed, const N: usize> Typed for HeapArray<T, N> {
    fn describe(builder: &mut TypeBuilder) -> TypeId {
        <[T; N]>::describe(builder)
    }
}
