//! The parts of generated code that are the same for every interface.

#[doc(hidden)]
#[macro_export]
macro_rules! idl_reference {
    ($type:ident, $id:literal, $name:literal) => {
        const _: () = {
            use $crate::api::stub;

            impl $crate::api::Interface for $type {
                const ID: &'static str = $id;

                fn unchecked(object: $crate::api::Object) -> Self {
                    Self(object)
                }

                fn as_object(&self) -> &$crate::api::Object {
                    &self.0
                }
            }

            impl From<$type> for $crate::api::Object {
                fn from(reference: $type) -> Self {
                    reference.0
                }
            }

            impl ::std::fmt::Display for $type {
                fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                    ::std::fmt::Display::fmt(&self.0, f)
                }
            }

            impl stub::Encode for $type {
                fn encode(&self, encoder: &mut stub::Encoder<'_>) -> stub::Result<()> {
                    encoder.write(&self.0)
                }
            }

            impl stub::Decode<'_> for $type {
                fn decode(decoder: &mut stub::Decoder<'_>) -> stub::Result<Self> {
                    decoder.read().map(Self)
                }
            }

            impl stub::Typed for $type {
                fn describe(types: &mut stub::TypeBuilder) -> stub::TypeId {
                    stub::interface(types, $id, $name)
                }
            }
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! idl_widening {
    ($derived:ident, $base:ty) => {
        impl From<$derived> for $base {
            fn from(reference: $derived) -> Self {
                $crate::api::Interface::unchecked(reference.0)
            }
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! idl_exceptions {
    ($(#[$comment:meta])* pub enum $set:ident { $($variant:ident($exception:ty),)* }) => {
        $(#[$comment])*
        #[derive(Clone, Debug, PartialEq)]
        pub enum $set {
            $($variant($exception),)*
        }

        impl $crate::api::stub::Raises for $set {
            fn read(
                id: &str,
                decoder: &mut $crate::api::stub::Decoder<'_>,
            ) -> Option<$crate::api::stub::Result<Self>> {
                $(if id == <$exception as $crate::api::stub::Exception>::ID {
                    return Some(decoder.read().map(Self::$variant));
                })*
                None
            }

            fn raise(&self, call: &mut $crate::api::stub::Upcall<'_, '_>) -> $crate::api::stub::Answered {
                match self {
                    $(Self::$variant(raised) => $crate::api::stub::Raises::raise(raised, call),)*
                }
            }
        }

        $(impl From<$exception> for $crate::api::Error<$set> {
            fn from(raised: $exception) -> Self {
                Self::User($set::$variant(raised))
            }
        })*
    };
}
