//! `tactum orb names`

mod serve;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use tactum_corba::client::Options;
use tactum_corba::ior::{Address, Ior};
use tactum_corba::naming::{self, Binding, Context, Name, NamingError};
use tactum_core::Nanos;
use tactum_core::text::printable;

use crate::cli::console::{self, Console};
use crate::cli::failure::{Failure, Outcome};
use crate::cli::flags::positive_time;

const USUAL: &str = "127.0.0.1:2809";
/// Of a recursive listing.
const MAX_DEPTH: usize = 64;

#[derive(Subcommand)]
pub enum Command {
    /// Run a naming service until Ctrl-C, and print its IOR first
    Serve(serve::Arguments),
    /// List a context. The names of contexts end in /
    List {
        /// As id.kind/id.kind [default: the root]
        name: Option<Name>,
        /// Also the contexts within it
        #[arg(short, long)]
        recursive: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        service: ServiceFlags,
    },
    /// Print the IOR that a name stands for
    Resolve(Named),
    /// Give an object a name, and make the contexts on the way
    Bind {
        #[command(flatten)]
        named: Named,
        /// IOR:…, corbaloc:…, corbaname:…, or a file that holds one
        reference: String,
        /// Take the name from whatever has it
        #[arg(long)]
        replace: bool,
        /// The object is a context, through which longer names lead
        #[arg(long)]
        context: bool,
    },
    /// Remove a name
    Unbind(Named),
    /// Make a context, and print its IOR
    NewContext(Named),
    /// Destroy an empty context, and remove its name
    RemoveContext(Named),
}

#[derive(Args)]
pub struct Named {
    /// As id.kind/id.kind
    name: Name,
    #[command(flatten)]
    service: ServiceFlags,
}

#[derive(Args)]
pub struct ServiceFlags {
    /// HOST:PORT of the naming service, or any reference to a context
    #[arg(long, value_name = "REFERENCE", default_value = USUAL)]
    service: String,
    /// The deadline of each call
    #[arg(long, value_name = "T", default_value = "5s", value_parser = positive_time)]
    timeout: Nanos,
}

impl ServiceFlags {
    fn options(&self) -> Options {
        Options { timeout: Duration::from(self.timeout), ..Options::default() }
    }

    fn root(&self) -> Result<Context, Failure> {
        let address =
            self.service.parse::<Address>().ok().filter(|_| !Path::new(&self.service).exists());
        let address = address.filter(|it| !it.host.eq_ignore_ascii_case("IOR"));
        let url = address.map(|address| format!("corbaname::{address}"));
        let ior = naming::resolve(url.as_ref().unwrap_or(&self.service), &self.options())?;
        Ok(Context::new(ior, self.options()))
    }
}

pub fn run(command: Command) -> Result<Outcome, Failure> {
    let print = |ior: Ior| console::print(&format!("{ior}\n"));
    match command {
        Command::Serve(arguments) => serve::run(arguments)?,
        Command::List { name, recursive, json, service } => {
            let (root, mut found) = (service.root()?, Vec::new());
            let start = name.as_ref().map_or(Ok(root.clone()), |name| root.open(name))?;
            list(&start, &Name::default(), recursive.then(HashSet::new).as_mut(), &mut found)?;
            console::print(&shown(&found, json))?;
        }
        Command::Resolve(Named { name, service }) => print(service.root()?.resolve(&name)?)?,
        Command::Bind { named: Named { name, service }, reference, replace, context } => {
            let (root, object) =
                (service.root()?, naming::resolve(&reference, &service.options())?);
            root.make_parents(&name)?;
            match (context, replace) {
                (false, false) => root.bind(&name, &object)?,
                (false, true) => root.rebind(&name, &object)?,
                (true, false) => root.bind_context(&name, &object)?,
                (true, true) => root.rebind_context(&name, &object)?,
            }
        }
        Command::Unbind(Named { name, service }) => service.root()?.unbind(&name)?,
        Command::NewContext(Named { name, service }) => {
            let root = service.root()?;
            print(root.make_parents(&name).and_then(|()| root.bind_new_context(&name))?)?;
        }
        Command::RemoveContext(Named { name, service }) => service.root()?.remove_context(&name)?,
    }
    Ok(Outcome::Done)
}

/// Descends if there is a set of the contexts seen, since they may contain each other.
fn list(
    context: &Context,
    path: &Name,
    mut seen: Option<&mut HashSet<Ior>>,
    found: &mut Vec<Binding>,
) -> Result<(), NamingError> {
    let mut bindings = context.list()?;
    bindings.sort_by(|a, b| a.name.0.cmp(&b.name.0));
    for Binding { name, is_context } in bindings {
        let whole = Name([&path.0[..], &name.0].concat());
        found.push(Binding { name: whole.clone(), is_context });
        if whole.0.len() > MAX_DEPTH || found.len() > naming::MAX_LISTED {
            return Err(NamingError::Endless);
        } else if let Some(seen) = seen.as_deref_mut().filter(|_| is_context) {
            let listed =
                context.open(&name).and_then(|inner| match seen.insert(inner.ior().clone()) {
                    true => list(&inner, &whole, Some(seen), found),
                    false => Ok(()),
                });
            // A context that has gone must not hide the others.
            if let Err(NamingError::Call(error)) = &listed {
                let warning =
                    format!("warning: cannot list {}: {error}\n", printable(&whole.to_string()));
                Console::new(true).show(&warning);
            } else {
                listed?;
            }
        }
    }
    Ok(())
}

fn shown(bindings: &[Binding], as_json: bool) -> String {
    if as_json {
        let entry = |it: &Binding| json!({ "name": it.name.to_string(), "context": it.is_context });
        return format!("{}\n", bindings.iter().map(entry).collect::<Value>());
    }
    let line = |it: &Binding| {
        format!("{}{}\n", printable(&it.name.to_string()), if it.is_context { "/" } else { "" })
    };
    bindings.iter().map(line).collect()
}
