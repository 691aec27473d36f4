use std::fmt;
use std::time::Duration;

pub use tactum_rt::Wait;

use super::stub::CallError;
use super::{SetupError, SystemError};
use crate::cdr::{self, Decode, Decoder, Encode, Encoder, Version};
use crate::client::{self, Transport};
use crate::ior::{Ior, Reference};
use crate::naming::{self, Context};
use crate::priority::CodePoint;
use crate::typecode::{TypeBuilder, TypeId, Typed};

/// How calls are made.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options(client::Options);

impl Options {
    /// A deadline of 5 s, blocking, and shared memory where the server offers it.
    pub fn new() -> Self {
        Self::default()
    }

    /// For each call as a whole, connecting included.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = timeout;
        self
    }

    /// Whether the caller blocks or polls for the reply.
    pub fn wait(mut self, wait: Wait) -> Self {
        self.0.wait = wait;
        self
    }

    /// Without it, calls always go over TCP.
    pub fn shared_memory(mut self, allowed: bool) -> Self {
        self.0.transport = if allowed { Transport::Best } else { Transport::Tcp };
        self
    }

    /// Uses nothing newer than GIOP 1.`minor`.
    pub fn giop(mut self, minor: u8) -> Self {
        self.0.version = Version::at_most(minor);
        self
    }

    /// The CORBA priority of every call, in place of the [calling thread's](set_priority).
    pub fn priority(mut self, priority: i16) -> Self {
        self.0.priority = Some(priority);
        self
    }

    /// Adds a range of priorities that share a connection. Bands in the reference come first.
    pub fn band(mut self, low: i16, high: i16) -> Self {
        self.0.bands.push((low, high));
        self
    }

    /// No other object's calls use its connections.
    pub fn private_connection(mut self) -> Self {
        self.0.private = true;
        self
    }

    /// Marks its packets with this DiffServ code point, from 0 to 63.
    pub fn dscp(mut self, code_point: u8) -> Self {
        self.0.marking.code_point = Some(CodePoint::Fixed(code_point));
        self
    }

    /// The largest reply that is taken, in bytes. 4 MiB unless set.
    pub fn max_reply(mut self, bytes: usize) -> Self {
        self.0.max_reply = bytes;
        self
    }
}

/// Sets the CORBA priority, from 0 to 32767, that this thread's calls carry, and returns the old
/// one. Within a servant it starts as that of the request. The thread's scheduling is not changed.
pub fn set_priority(priority: Option<i16>) -> Option<i16> {
    crate::priority::set_current(priority)
}

/// A reference to an object of any interface. The default is nil. Clones are cheap, any thread may
/// use them, and `Display` gives the `IOR:` form.
#[derive(Clone, Debug)]
pub struct Object(pub(super) client::Object);

impl Object {
    pub(super) fn new(ior: Ior) -> Self {
        Self(client::Object::new(ior, client::Options::default()))
    }

    /// Takes `IOR:`, `corbaloc:`, `corbaname:`, or the path of a file that holds one of them.
    /// Only a naming service is asked anything.
    pub fn resolve(reference: &str, options: &Options) -> Result<Self, SetupError> {
        let ior = naming::resolve(reference, &options.0).map_err(SetupError::new)?;
        Ok(Self(client::Object::new(ior, options.0.clone())))
    }

    /// Enters it in a naming service, as in `corbaname::host#plant/axis`. Contexts that are
    /// missing are made, and an object of that name is replaced.
    pub fn publish(&self, corbaname: &str) -> Result<(), SetupError> {
        let Reference::Named { context, name } = corbaname.parse().map_err(SetupError::new)? else {
            return Err(SetupError::new(
                "no name is given\nfix: write `corbaname::host:port#name`",
            ));
        };
        let (context, name) = (
            Context::new(context, self.0.options().clone()),
            name.parse().map_err(SetupError::new)?,
        );
        context
            .make_parents(&name)
            .and_then(|()| context.rebind(&name, self.0.ior()))
            .map_err(SetupError::new)
    }

    /// Whether it refers to nothing.
    pub fn is_nil(&self) -> bool {
        self.0.ior().is_nil()
    }

    /// Asks the server. A real-time thread does so before its first cycle, to connect.
    pub fn exists(&self) -> Result<bool, SystemError> {
        self.0.exists().map_err(SystemError::from_call)
    }

    /// `None` if it is nil or has another interface. Asks the server unless the reference tells.
    pub fn narrow<I: Interface>(&self) -> Result<Option<I>, SystemError> {
        let fits = !self.is_nil()
            && (self.0.ior().type_id == I::ID
                || self.0.is_a(I::ID).map_err(SystemError::from_call)?);
        Ok(fits.then(|| I::unchecked(self.clone())))
    }
}

/// What the references of all generated interfaces can do beside their operations.
pub trait Interface: Sized {
    /// The repository id.
    const ID: &'static str;

    /// Takes the object to have this interface, without asking.
    fn unchecked(object: Object) -> Self;

    /// The same reference, without its interface.
    fn as_object(&self) -> &Object;

    /// [Resolves](Object::resolve) a reference and [narrows](Object::narrow) it.
    fn from_reference(reference: &str, options: &Options) -> Result<Self, SetupError> {
        let narrowed = Object::resolve(reference, options)?.narrow().map_err(SetupError::new)?;
        let wrong =
            || format!("the object is no {}\nfix: see `tactum orb ior` for what it is", Self::ID);
        narrowed.ok_or_else(|| SetupError::new(wrong()))
    }

    /// References that come from a call or an adapter have the default options.
    #[must_use]
    fn with_options(&self, options: &Options) -> Self {
        Self::unchecked(Object(client::Object::new(
            self.as_object().0.ior().clone(),
            options.0.clone(),
        )))
    }
}

impl Interface for Object {
    const ID: &'static str = crate::typecode::OBJECT;

    fn unchecked(object: Object) -> Self {
        object
    }

    fn as_object(&self) -> &Object {
        self
    }
}

impl Default for Object {
    fn default() -> Self {
        Self::new(Ior::default())
    }
}

/// References that differ may still lead to the same object.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.0.ior().profiles == other.0.ior().profiles
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.ior())
    }
}

impl Encode for Object {
    fn encode(&self, encoder: &mut Encoder<'_>) -> cdr::Result<()> {
        encoder.write(self.0.ior())
    }
}

impl Decode<'_> for Object {
    fn decode(decoder: &mut Decoder<'_>) -> cdr::Result<Self> {
        // About what it takes to be ready for calls, however short the reference.
        decoder.charge(256)?;
        decoder.read().map(Self::new)
    }
}

impl Typed for Object {
    fn describe(builder: &mut TypeBuilder) -> TypeId {
        Ior::describe(builder)
    }
}
