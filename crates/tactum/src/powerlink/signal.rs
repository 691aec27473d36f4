use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tactum_core::signal::{ScalarType, Value};

use super::Error;

/// The type of a signal: `bool`, an integer of 8 to 64 bits, `f32` or `f64`.
pub trait Scalar: Copy + sealed::Bits {}

mod sealed {
    pub trait Bits {
        const TYPE: tactum_core::signal::ScalarType;
        fn from_raw(bits: u64) -> Self;
        fn to_raw(self) -> u64;
    }
}

macro_rules! scalars {
    ($($type:ty: $variant:ident),*) => {$(
        impl Scalar for $type {}

        impl sealed::Bits for $type {
            const TYPE: ScalarType = ScalarType::$variant;

            fn from_raw(bits: u64) -> Self {
                match Value::from_bits(Self::TYPE, bits) {
                    Value::$variant(value) => value,
                    _ => unreachable!("it has the type that was asked for"),
                }
            }

            fn to_raw(self) -> u64 {
                Value::$variant(self).to_bits()
            }
        }
    )*};
}

scalars!(bool: Bool, u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64);
scalars!(f32: F32, f64: F64);

/// A signal from the plant. It is good only with the network or device that it was looked up in.
#[derive(Clone, Copy, Debug)]
pub struct Input<T>(pub(super) Slot<T>);

/// A signal to the plant. It is good only with the network or device that it was looked up in.
#[derive(Clone, Copy, Debug)]
pub struct Output<T>(pub(super) Slot<T>);

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot<T> {
    owner: Owner,
    place: u32,
    kind: PhantomData<T>,
}

/// Tells networks and devices apart, so that no signal is ever taken for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Owner(u32);

impl Owner {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl<T: Scalar> Slot<T> {
    pub fn new(owner: Owner, place: u32, name: &str, actual: ScalarType) -> Result<Self, Error> {
        let wrong = || format!("`{name}` is of type {actual}, not {}\nfix: ask for that", T::TYPE);
        let slot = Self { owner, place, kind: PhantomData };
        (actual == T::TYPE).then_some(slot).ok_or_else(|| Error::bad_input(wrong()))
    }

    #[track_caller]
    pub fn place_in(self, owner: Owner) -> u32 {
        assert!(self.owner == owner, "this signal belongs to another network or device");
        self.place
    }
}
