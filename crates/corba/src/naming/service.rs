//! The servants of `NamingContextExt` and `BindingIterator`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tactum_core::sync::lock;

use super::store::{self, StoreError};
use super::tree::{Entry, Key, Refusal, Tree};
use super::{
    ALREADY_BOUND, Binding, CANNOT_PROCEED, CONTEXT, CONTEXT_EXT, Component, INVALID_ADDRESS,
    INVALID_NAME, ITERATOR, KEY, NOT_EMPTY, NOT_FOUND, Name,
};
use crate::cdr::{self, Encode};
use crate::exception::{Completed, ExceptionKind, SystemException};
use crate::ior::{Ior, Reference, percent_escaped};
use crate::server::{Adapter, Servant, Upcall};

/// Clients forget to destroy them, so beyond this the oldest goes.
const MAX_ITERATORS: usize = 256;
/// Bindings in one reply. It keeps the reply below omniORB's limit.
const MAX_BATCH: u32 = 1000;

/// Activates an empty root context under the key `NameService`.
pub fn serve(adapter: &Adapter) -> Ior {
    Service::empty(adapter).root()
}

pub struct Service {
    adapter: Adapter,
    tree: Mutex<Tree>,
    iterators: Mutex<VecDeque<Key>>,
}

impl Service {
    pub fn empty(adapter: &Adapter) -> Arc<Self> {
        let mut tree = Tree::default();
        let _ = tree.add_context(KEY.as_bytes());
        Self::activate(adapter, tree)
    }

    /// With the names of a [snapshot](Self::snapshot_if_changed).
    pub fn restored(adapter: &Adapter, snapshot: &[u8]) -> Result<Arc<Self>, StoreError> {
        store::read(snapshot, adapter).map(|tree| Self::activate(adapter, tree))
    }

    pub fn root(&self) -> Ior {
        self.adapter.reference(KEY.as_bytes(), CONTEXT_EXT)
    }

    pub fn snapshot_if_changed(&self) -> cdr::Result<Option<Vec<u8>>> {
        let mut tree = lock(&self.tree);
        std::mem::take(&mut tree.has_changed).then(|| store::write(&tree)).transpose()
    }

    fn activate(adapter: &Adapter, tree: Tree) -> Arc<Self> {
        let (tree, iterators) = (Mutex::new(tree), Mutex::default());
        let service = Arc::new(Self { adapter: adapter.clone(), tree, iterators });
        let servant = Arc::new(Context(Arc::clone(&service)));
        lock(&service.tree)
            .contexts
            .keys()
            .for_each(|key| _ = adapter.activate(key, servant.clone()));
        service
    }
}

fn system(kind: ExceptionKind) -> Result<(), SystemException> {
    Err(SystemException::new(kind, Completed::No))
}

fn answer(
    call: &mut Upcall<'_, '_>,
    outcome: Result<impl Encode, Refusal>,
) -> Result<(), SystemException> {
    match outcome {
        Ok(results) => call.reply(&results),
        Err(Refusal::NotFound(why, rest)) => call.raise(NOT_FOUND, &(why as u32, rest)),
        Err(Refusal::CannotProceed(context, rest)) => call.raise(CANNOT_PROCEED, &(context, rest)),
        Err(Refusal::InvalidName) => call.raise(INVALID_NAME, &()),
        Err(Refusal::AlreadyBound) => call.raise(ALREADY_BOUND, &()),
        Err(Refusal::NotEmpty) => call.raise(NOT_EMPTY, &()),
        Err(Refusal::Full) => system(ExceptionKind::ImpLimit),
        Err(Refusal::Destroyed) => system(ExceptionKind::ObjectNotExist),
    }
}

struct Context(Arc<Service>);

impl Servant for Context {
    fn type_id(&self) -> &str {
        CONTEXT_EXT
    }

    fn has_base(&self, repository_id: &str) -> bool {
        repository_id == CONTEXT
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        let (Service { adapter, tree, .. }, here) = (&*self.0, call.key);
        let parsed = |text: String| text.parse::<Name>().map_err(|_| Refusal::InvalidName);
        match call.operation {
            operation @ ("bind" | "rebind" | "bind_context" | "rebind_context") => {
                let ((name, ior), is_context) =
                    (call.read::<(Name, Ior)>()?, operation.ends_with("context"));
                if is_context && ior.is_nil() {
                    return system(ExceptionKind::BadParam);
                }
                let entry =
                    Entry { local: adapter.key_of(&ior).filter(|_| is_context), ior, is_context };
                answer(call, lock(tree).bind(here, &name, entry, operation.starts_with("re")))
            }
            operation @ ("resolve" | "resolve_str") => {
                let name =
                    if operation == "resolve" { Ok(call.read()?) } else { parsed(call.read()?) };
                answer(call, name.and_then(|name| lock(tree).resolve(here, &name).cloned()))
            }
            "unbind" => call.read().and_then(|name| answer(call, lock(tree).unbind(here, &name))),
            "new_context" => answer(call, self.new_context(here, None)),
            "bind_new_context" => {
                call.read().and_then(|name| answer(call, self.new_context(here, Some(&name))))
            }
            "destroy" if here == KEY.as_bytes() => system(ExceptionKind::NoPermission),
            "destroy" => {
                answer(call, lock(tree).remove_context(here).map(|()| adapter.deactivate(here)))
            }
            "list" => call.read().and_then(|wanted| call.reply(&self.list(here, wanted))),
            "to_name" => call.read().and_then(|text| answer(call, parsed(text))),
            "to_string" => match call.read::<Name>()? {
                name if name.0.is_empty() => call.raise(INVALID_NAME, &()),
                name => call.reply(&name.to_string()),
            },
            "to_url" => {
                let (address, name): (String, String) = call.read()?;
                let mut url = format!("corbaname:{address}");
                if url.parse::<Reference>().is_err() && address != "rir:" {
                    return call.raise(INVALID_ADDRESS, &());
                } else if name.is_empty() {
                    return call.reply(&url);
                }
                url.push('#');
                url += &percent_escaped(name.as_bytes());
                answer(call, parsed(name).map(|_| url))
            }
            _ => Err(Upcall::unknown_operation()),
        }
    }
}

impl Context {
    fn new_context(&self, here: &[u8], name: Option<&Name>) -> Result<Ior, Refusal> {
        let (adapter, mut tree) = (&self.0.adapter, lock(&self.0.tree));
        let key = adapter.new_key();
        tree.add_context(&key)?;
        let ior = adapter.reference(&key, CONTEXT_EXT);
        let entry = Entry { ior, is_context: true, local: Some(key.clone()) };
        if let Some(Err(refusal)) = name.map(|name| tree.bind(here, name, entry, false)) {
            return tree.remove_context(&key).and(Err(refusal));
        }
        Ok(adapter.activate(&key, Arc::new(Self(Arc::clone(&self.0)))))
    }

    fn list(&self, here: &[u8], wanted: u32) -> (Vec<Binding>, Ior) {
        let Service { adapter, tree, iterators } = &*self.0;
        let cursor =
            Cursor { service: Arc::clone(&self.0), context: here.into(), last: Mutex::default() };
        let first = cursor.advance(wanted);
        if lock(tree).list(here, lock(&cursor.last).as_ref()).next().is_none() {
            return (first, Ior::default());
        }
        let (key, mut iterators) = (adapter.new_key(), lock(iterators));
        if iterators.len() == MAX_ITERATORS {
            iterators.pop_front().inspect(|oldest| adapter.deactivate(oldest));
        }
        iterators.push_back(key.clone());
        (first, adapter.activate(&key, Arc::new(cursor)))
    }
}

struct Cursor {
    service: Arc<Service>,
    context: Key,
    last: Mutex<Option<Component>>,
}

impl Cursor {
    fn advance(&self, wanted: u32) -> Vec<Binding> {
        let (tree, mut last) = (lock(&self.service.tree), lock(&self.last));
        let batch: Vec<_> =
            tree.list(&self.context, last.as_ref()).take(wanted.min(MAX_BATCH) as usize).collect();
        if let Some(binding) = batch.last() {
            *last = binding.name.0.first().cloned();
        }
        batch
    }
}

impl Servant for Cursor {
    fn type_id(&self) -> &str {
        ITERATOR
    }

    fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Result<(), SystemException> {
        match call.operation {
            "next_one" => match self.advance(1).pop() {
                Some(binding) => call.reply(&(true, binding)),
                None => call.reply(&(false, Binding { name: Name::default(), is_context: false })),
            },
            "next_n" => match call.read()? {
                0 => system(ExceptionKind::BadParam),
                wanted => {
                    let batch = self.advance(wanted);
                    call.reply(&(!batch.is_empty(), batch))
                }
            },
            "destroy" => {
                lock(&self.service.iterators).retain(|key| key != call.key);
                self.service.adapter.deactivate(call.key);
                Ok(())
            }
            _ => Err(Upcall::unknown_operation()),
        }
    }
}
