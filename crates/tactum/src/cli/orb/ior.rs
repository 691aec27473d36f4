//! `tactum orb ior`

use clap::Args;
use tactum_corba::client::Options;
use tactum_corba::ior::Ior;
use tactum_corba::naming;
use tactum_core::text::printable;

use crate::cli::console;
use crate::cli::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// IOR:…, corbaloc:…, corbaname:…, or a file that holds one. Only a corbaname causes a call
    reference: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { reference, json }: Arguments) -> Result<Outcome, Failure> {
    let ior = naming::resolve(&reference, &Options::default())?;
    let text = if json { format!("{}\n", ior.to_json()) } else { describe(&ior) };
    console::print(&text).map(|()| Outcome::Done)
}

fn describe(ior: &Ior) -> String {
    if ior.is_nil() {
        return "The reference is nil.\n".into();
    }
    let line = |label: &str, fact: &str| format!("{label:<15}{}\n", printable(fact));
    let mut text = line("type", if ior.type_id.is_empty() { "not given" } else { &ior.type_id });
    for facts in ior.explain() {
        text.push('\n');
        text.extend(facts.iter().map(|(label, fact)| line(label, fact)));
    }
    text
}
