// Made by `tactum orb idl` from axis.idl. Do not edit.

#[allow(unused_imports)]
pub use self::from_axis_idl::*;

#[allow(
    dead_code, unreachable_patterns, clippy::approx_constant, clippy::disallowed_names,
    clippy::enum_variant_names, clippy::large_enum_variant, clippy::len_without_is_empty,
    clippy::manual_range_patterns, clippy::module_inception, clippy::new_ret_no_self,
    clippy::ptr_arg, clippy::result_large_err, clippy::should_implement_trait,
    clippy::redundant_pattern_matching,
    clippy::too_many_arguments, clippy::type_complexity, clippy::wrong_self_convention,
)]
mod from_axis_idl {
    #[allow(unused_imports)]
    use ::tactum::corba::{self as orb, stub};

    /// What is declared within `plant`.
    pub mod plant {
        #[allow(unused_imports)]
        use ::tactum::corba::{self as orb, stub};

        /// The enum `plant::Mode`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Mode {
            #[default]
            Off,
            Holding,
        }

        impl stub::Encode for Mode {
            fn encode(&self, encoder: &mut stub::Encoder<'_>) -> stub::Result<()> {
                encoder.write(&(*self as u32))
            }
        }

        impl stub::Decode<'_> for Mode {
            fn decode(decoder: &mut stub::Decoder<'_>) -> stub::Result<Self> {
                decoder.choice("Mode", &[
                    Self::Off,
                    Self::Holding,
                ])
            }
        }

        impl stub::Typed for Mode {
            fn describe(types: &mut stub::TypeBuilder) -> stub::TypeId {
                stub::enumeration(types, "IDL:example.org/plant/Mode:1.0", "Mode", &[
                    "OFF",
                    "HOLDING",
                ])
            }
        }

        /// The struct `plant::Status`.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct Status {
            pub mode: Mode,
            pub position: f64,
        }

        impl stub::Encode for Status {
            fn encode(&self, encoder: &mut stub::Encoder<'_>) -> stub::Result<()> {
                encoder.write(&self.mode)?;
                encoder.write(&self.position)?;
                Ok(())
            }
        }

        impl stub::Decode<'_> for Status {
            fn decode(decoder: &mut stub::Decoder<'_>) -> stub::Result<Self> {
                let value = Self {
                    mode: decoder.read()?,
                    position: decoder.read()?,
                };
                Ok(value)
            }
        }

        impl stub::Typed for Status {
            fn describe(types: &mut stub::TypeBuilder) -> stub::TypeId {
                stub::structure(types, "IDL:example.org/plant/Status:1.0", "Status", &[
                    ("mode", stub::of::<Mode>()),
                    ("position", stub::of::<f64>()),
                ])
            }
        }

        /// The exception `plant::OutOfRange`.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct OutOfRange {
            pub limit: f64,
        }

        impl stub::Encode for OutOfRange {
            fn encode(&self, encoder: &mut stub::Encoder<'_>) -> stub::Result<()> {
                encoder.write(&self.limit)?;
                Ok(())
            }
        }

        impl stub::Decode<'_> for OutOfRange {
            fn decode(decoder: &mut stub::Decoder<'_>) -> stub::Result<Self> {
                let value = Self {
                    limit: decoder.read()?,
                };
                Ok(value)
            }
        }

        impl stub::Exception for OutOfRange {
            const ID: &'static str = "IDL:example.org/plant/OutOfRange:1.0";
        }

        /// A reference to an object, or nil, of the interface `plant::Axis`.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Axis(orb::Object);

        impl Axis {
            /// `Axis::_get_state`.
            pub fn state(&self) -> Result<Status, orb::SystemError> {
                stub::call(
                    &self.0,
                    "_get_state",
                    |_| Ok(()),
                    |decoder| {
                        let result: Status = decoder.read()?;
                        Ok(result)
                    },
                )
            }

            /// `Axis::move_to`.
            pub fn move_to(&self, position: f64) -> Result<(), orb::Error<OutOfRange>> {
                stub::call(
                    &self.0,
                    "move_to",
                    |encoder| {
                        encoder.write(&position)?;
                        Ok(())
                    },
                    |_| Ok(()),
                )
            }
        }

        stub::reference!(Axis, "IDL:example.org/plant/Axis:1.0", "Axis");

        /// What a server implements for `plant::Axis`.
        pub trait AxisServant: Send + Sync + 'static {
            /// `Axis::_get_state`.
            fn state(&self) -> Result<Status, orb::SystemError>;
            /// `Axis::move_to`.
            fn move_to(&self, position: f64) -> Result<(), orb::Error<OutOfRange>>;
        }

        /// Wraps a servant, to be activated as `plant::Axis`.
        pub struct AxisSkeleton<Impl>(pub Impl);

        impl<Impl: AxisServant> stub::Skeleton for AxisSkeleton<Impl> {
            type Interface = Axis;
            const BASES: &'static [&'static str] = &[];

            fn dispatch(&self, call: &mut stub::Upcall<'_, '_>) -> stub::Answered {
                Self::serve(&self.0, call)
            }
        }

        impl<Impl: AxisServant> AxisSkeleton<Impl> {
            pub(crate) fn serve(servant: &Impl, call: &mut stub::Upcall<'_, '_>) -> stub::Answered {
                match call.operation {
                    "_get_state" => {
                        let outcome = AxisServant::state(servant);
                        stub::answer(call, outcome, |encoder, result| {
                            encoder.write(&result)?;
                            Ok(())
                        })
                    }
                    "move_to" => {
                        let decoder = &mut call.arguments;
                        let position: f64 = decoder.read()?;
                        let outcome = AxisServant::move_to(servant, position);
                        stub::answer(call, outcome, |_, ()| Ok(()))
                    }
                    _ => Err(stub::Upcall::unknown_operation()),
                }
            }
        }
    }
}
