//! `tactum check` and `tactum blocks`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tactum_config::suggest;
use tactum_control::file::Loop;
use tactum_control::runtime::Panel;
use tactum_control::{Registry, describe};
use tactum_core::text;
use tactum_core::units::counted;

use crate::cli::console;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::serve::ServeFlags;

#[derive(Args)]
#[command(
    after_help = "It touches no device. To see the graph: tactum check LOOP.yaml --graph | dot -Tsvg > loop.svg"
)]
pub struct Arguments {
    /// The loop file
    #[arg(value_name = "LOOP.yaml")]
    file: PathBuf,
    /// Print the wiring as a graph, for Graphviz or for a Markdown page
    #[arg(long, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "dot")]
    graph: Option<Graph>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Graph {
    Dot,
    Mermaid,
}

#[derive(Args)]
pub struct Types {
    /// One type, such as pid [default: all]
    #[arg(value_name = "TYPE")]
    name: Option<String>,
}

pub fn run(arguments: Arguments, registry: &Registry) -> Result<Outcome, Failure> {
    let plan = Loop::load(&arguments.file, registry, None).map_err(Failure::in_files)?;
    let panel = Panel::new(plan, false, true);
    super::check_servers(&panel, &mut ServeFlags::default())?;
    let plan = panel.plan();
    console::print(&match arguments.graph {
        Some(Graph::Dot) => describe::dot(plan),
        Some(Graph::Mermaid) => describe::mermaid(plan),
        None => format!(
            "{}\n{}: no errors in {} and {}.\n",
            describe::summary(plan).join("\n"),
            text::printable(&arguments.file.display().to_string()),
            counted(plan.block_count() as u64, "block"),
            counted(plan.devices().count() as u64, "device"),
        ),
    })?;
    Ok(Outcome::Done)
}

pub fn types(Types { name }: Types, registry: &Registry) -> Result<Outcome, Failure> {
    let all =
        || registry.blocks().map(|it| it.schema()).chain(registry.devices().map(|it| it.schema()));
    console::print(&match name {
        None => describe::reference(registry),
        Some(name) => all().find(|it| it.name() == name).map(describe::page).ok_or_else(|| {
            let fix = suggest(&name, all().map(|it| it.name()), "`tactum blocks` lists them");
            Failure::bad_input(
                format!("there is no block or device `{}`", text::excerpt(&name)),
                fix,
            )
        })?,
    })?;
    Ok(Outcome::Done)
}
