//! What an object's implementation sees.

use crate::cdr::{self, Decode, Decoder, Encode, Encoder, MarshalError};
use crate::exception::{Completed, ExceptionKind, SystemException};
use crate::giop::{Contexts, Reply, ReplyStatus};
use crate::ior::Ior;

/// Several threads may call it at once. A lock that it takes is shared between lanes.
pub trait Servant: Send + Sync {
    /// The repository id of its interface.
    fn type_id(&self) -> &str;

    /// Whether its interface derives from this one.
    fn has_base(&self, _repository_id: &str) -> bool {
        false
    }

    /// Runs an operation other than the built-in ones. If it gives no answer, the reply is empty.
    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException>;
}

/// A request, which lies in the message `'m`, and the place for its reply.
pub struct Upcall<'m, 'o> {
    pub key: &'m [u8],
    pub operation: &'m str,
    pub arguments: Decoder<'m>,
    pub(super) id: u32,
    pub(super) contexts: Contexts,
    pub(super) outbox: &'o mut Vec<u8>,
    /// Where the reply starts.
    pub(super) start: usize,
}

impl<'m> Upcall<'m, '_> {
    /// The next argument.
    #[inline]
    pub fn read<T: Decode<'m>>(&mut self) -> Result<T, SystemException> {
        self.arguments.read().map_err(Self::bad_arguments)
    }

    pub fn bad_arguments(error: MarshalError) -> SystemException {
        SystemException::of_marshalling(error, Completed::No)
    }

    pub fn unknown_operation() -> SystemException {
        SystemException::new(ExceptionKind::BadOperation, Completed::No)
    }

    /// Answers with the result, followed by the `inout` and `out` arguments.
    #[inline]
    pub fn reply(&mut self, results: &(impl Encode + ?Sized)) -> Result<(), SystemException> {
        self.reply_with(|encoder| encoder.write(results))
    }

    #[inline]
    pub fn reply_with(
        &mut self,
        results: impl FnOnce(&mut Encoder<'_>) -> cdr::Result<()>,
    ) -> Result<(), SystemException> {
        self.answer(ReplyStatus::Ok, results)
    }

    /// Answers with a user exception.
    pub fn raise(
        &mut self,
        repository_id: &str,
        members: &(impl Encode + ?Sized),
    ) -> Result<(), SystemException> {
        self.answer(ReplyStatus::UserException, |encoder| encoder.write(&(repository_id, members)))
    }

    /// Tells the client to ask there instead.
    pub fn forward(&mut self, to: &Ior) -> Result<(), SystemException> {
        self.answer(ReplyStatus::Forward, |encoder| encoder.write(to))
    }

    /// In place of any earlier answer.
    #[inline]
    pub(super) fn answer(
        &mut self,
        status: ReplyStatus,
        body: impl FnOnce(&mut Encoder<'_>) -> cdr::Result<()>,
    ) -> Result<(), SystemException> {
        self.outbox.truncate(self.start);
        let encoding = cdr::Encoding { order: cdr::ByteOrder::NATIVE, ..self.arguments.encoding };
        let reply = Reply { id: self.id, status, contexts: self.contexts };
        let written = reply.write(self.outbox, encoding, body);
        written.map_err(|error| SystemException::of_marshalling(error, Completed::Yes))
    }
}
