//! Using a naming service, ours or another's.

use tactum_core::text::excerpt;

use super::{ALREADY_BOUND, CANNOT_PROCEED, INVALID_NAME, Missing, NOT_EMPTY, NOT_FOUND, Name};
use crate::cdr::{self, Decode, Decoder, Encode, Encoder};
use crate::client::{Error, Object, Options, UserException};
use crate::ior::Ior;

/// Services that may each pass a name on to the next.
const MAX_REFERRALS: usize = 8;
pub const MAX_LISTED: usize = 1_000_000;
const BATCH: u32 = 200;

#[derive(Clone, Debug)]
pub struct Context(Object);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub name: Name,
    pub is_context: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum NamingError {
    #[error("`{}` {}", first(rest), explain(*why))]
    NotFound { why: Missing, rest: Name },
    #[error("the name is bound already\nfix: unbind it first, or replace it")]
    AlreadyBound,
    #[error("the service does not take this name\nfix: give one that is neither empty nor huge")]
    InvalidName,
    #[error("the context is not empty\nfix: unbind what is in it first")]
    NotEmpty,
    #[error("the service does not come to an end\nfix: look for contexts that contain each other")]
    Endless,
    #[error(transparent)]
    Call(Error),
}

fn first(name: &Name) -> String {
    name.0.first().map(|component| excerpt(&component.to_string())).unwrap_or_default()
}

fn explain(why: Missing) -> &'static str {
    match why {
        Missing::Node => "is not bound\nfix: see what is with `tactum orb names list`",
        Missing::NotContext => "is an object, not a context\nfix: end the name there",
        Missing::NotObject => "is a context, not an object\nfix: take another name",
    }
}

impl From<Error> for NamingError {
    fn from(error: Error) -> Self {
        let known = |raised: &UserException| match raised.repository_id.as_str() {
            NOT_FOUND => {
                let mut members = raised.decoder();
                let reasons = [Missing::Node, Missing::NotContext, Missing::NotObject];
                let why = members.choice("reason", &reasons).ok()?;
                Some(Self::NotFound { why, rest: members.read().ok()? })
            }
            ALREADY_BOUND => Some(Self::AlreadyBound),
            INVALID_NAME => Some(Self::InvalidName),
            NOT_EMPTY => Some(Self::NotEmpty),
            _ => None,
        };
        match &error {
            Error::User(raised) => known(raised).unwrap_or(Self::Call(error)),
            Error::System(_) => Self::Call(error),
        }
    }
}

impl Context {
    pub fn new(ior: Ior, options: Options) -> Self {
        Self(Object::new(ior, options))
    }

    pub fn resolve(&self, name: &Name) -> Result<Ior, NamingError> {
        self.ask("resolve", name, &())
    }

    pub fn bind(&self, name: &Name, object: &Ior) -> Result<(), NamingError> {
        self.ask("bind", name, object)
    }

    pub fn rebind(&self, name: &Name, object: &Ior) -> Result<(), NamingError> {
        self.ask("rebind", name, object)
    }

    pub fn bind_context(&self, name: &Name, context: &Ior) -> Result<(), NamingError> {
        self.ask("bind_context", name, context)
    }

    pub fn rebind_context(&self, name: &Name, context: &Ior) -> Result<(), NamingError> {
        self.ask("rebind_context", name, context)
    }

    pub fn bind_new_context(&self, name: &Name) -> Result<Ior, NamingError> {
        self.ask("bind_new_context", name, &())
    }

    pub fn unbind(&self, name: &Name) -> Result<(), NamingError> {
        self.ask("unbind", name, &())
    }

    /// Makes whichever contexts are missing on the way to `name`.
    pub fn make_parents(&self, name: &Name) -> Result<(), NamingError> {
        for length in 1..name.0.len() {
            match self.bind_new_context(&Name(name.0[..length].into())) {
                Ok(_) | Err(NamingError::AlreadyBound) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The context that is bound to `name`.
    pub fn open(&self, name: &Name) -> Result<Self, NamingError> {
        // Only the service is asked whether it is one: an object may have a `destroy` of its own.
        let within = Name(name.0.iter().cloned().chain([Default::default()]).collect());
        match self.resolve(&within) {
            Err(error @ NamingError::NotFound { why: Missing::NotContext, .. }) => Err(error),
            _ => Ok(Self(self.sibling(self.resolve(name)?))),
        }
    }

    pub fn ior(&self) -> &Ior {
        self.0.ior()
    }

    /// Destroys the context that is bound to `name`, and unbinds it.
    pub fn remove_context(&self, name: &Name) -> Result<(), NamingError> {
        self.open(name)?.destroy().and_then(|()| self.unbind(name))
    }

    pub fn destroy(&self) -> Result<(), NamingError> {
        Ok(self.0.call("destroy", |_| Ok(()), |_| Ok(()))?)
    }

    pub fn list(&self) -> Result<Vec<Binding>, NamingError> {
        let (mut all, rest): (Vec<Binding>, Ior) =
            self.0.call("list", |out| out.write(&BATCH), |reply| reply.read())?;
        if rest.is_nil() {
            return Ok(all);
        }
        let iterator = self.sibling(rest);
        while all.len() <= MAX_LISTED {
            let (has_more, batch): (bool, Vec<Binding>) =
                iterator.call("next_n", |out| out.write(&BATCH), |reply| reply.read())?;
            let has_ended = !has_more || batch.is_empty();
            all.extend(batch);
            if has_ended {
                // The list is whole even if the service has dropped the iterator by itself.
                let _ = iterator.call("destroy", |_| Ok(()), |_| Ok(()));
                return Ok(all);
            }
        }
        Err(NamingError::Endless)
    }

    fn sibling(&self, ior: Ior) -> Object {
        Object::new(ior, self.0.options().clone())
    }

    /// Goes on at another service if the name leads there.
    fn ask<R: for<'a> Decode<'a>>(
        &self,
        operation: &str,
        name: &Name,
        more: &dyn Encode,
    ) -> Result<R, NamingError> {
        let (mut context, mut name) = (self.0.clone(), name.clone());
        for _ in 0..MAX_REFERRALS {
            let outcome = context.call(operation, |out| out.write(&(&name, more)), |it| it.read());
            match &outcome {
                Err(Error::User(raised)) if raised.repository_id == CANNOT_PROCEED => {
                    let Ok((next, rest)) = raised.members() else { return Ok(outcome?) };
                    (context, name) = (self.sibling(next), rest);
                }
                _ => return Ok(outcome?),
            }
        }
        Err(NamingError::Endless)
    }
}

impl Encode for Binding {
    fn encode(&self, encoder: &mut Encoder<'_>) -> cdr::Result<()> {
        encoder.write(&(&self.name, u32::from(self.is_context)))
    }
}

impl Decode<'_> for Binding {
    fn decode(decoder: &mut Decoder<'_>) -> cdr::Result<Self> {
        Ok(Self { name: decoder.read()?, is_context: decoder.choice("binding", &[false, true])? })
    }
}
