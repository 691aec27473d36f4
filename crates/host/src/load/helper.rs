//! The hidden command line by which this program starts itself as a part of a load.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use tactum_core::CpuSet;

use super::board::Board;
use super::spec::Load;
use super::{keeper, work};

/// A program that uses loads must call [`helper_main`] when this is its first argument.
pub const HELPER_ARGUMENT: &str = "__load";

/// Still this very program after its file was replaced or removed.
pub(super) const THIS_PROGRAM: &str = "/proc/self/exe";
/// Gets the lifeline as its standard input, and the board as its standard output.
pub(super) const KEEPER: &str = "keep";
/// Gets the board as its standard input.
pub(super) const WORKER: &str = "work";
pub(super) const COMPILER: &str = "compile";

/// All that a keeper or worker needs to know.
#[derive(Debug)]
pub(super) struct Job {
    pub load: Load,
    pub cpus: CpuSet,
    pub folder: PathBuf,
}

impl Job {
    pub fn command(&self, role: &str) -> Command {
        let mut command = command(Path::new(THIS_PROGRAM), role);
        command.arg(self.load.to_string()).arg(self.cpus.to_string()).arg(&self.folder);
        command
    }

    /// The folder that exists only for this load.
    pub fn private_folder(&self) -> Option<&Path> {
        (self.load == Load::Build).then_some(&self.folder)
    }

    fn from_arguments(arguments: &[OsString]) -> Option<Self> {
        let [load, cpus, folder] = arguments else { return None };
        let (load, _) = super::parse(load.to_str()?).ok()?.first()?.parts().next()?;
        Some(Self { load, cpus: cpus.to_str()?.parse().ok()?, folder: folder.into() })
    }
}

pub(super) fn command(program: &Path, role: &str) -> Command {
    let mut command = Command::new(program);
    command.arg0("tactum").args([HELPER_ARGUMENT, role]);
    command
}

/// Plays the role that the arguments after [`HELPER_ARGUMENT`] name.
pub fn helper_main(rest: &[OsString]) -> ExitCode {
    play(rest).unwrap_or_else(|| {
        eprintln!("`{HELPER_ARGUMENT}` is for tactum's own use\nfix: choose loads with --load");
        ExitCode::from(2)
    })
}

fn play(arguments: &[OsString]) -> Option<ExitCode> {
    let (role, arguments) = arguments.split_first()?;
    let (board, run): (_, fn(&Job, &Board) -> _) = match role.to_str()? {
        KEEPER => (Board::inherit(io::stdout().as_fd()), keeper::run),
        WORKER => (Board::inherit(io::stdin().as_fd()), work::run),
        COMPILER if arguments.is_empty() => return Some(work::compile()),
        _ => return None,
    };
    let board = board.ok()?;
    Some(match run(&Job::from_arguments(arguments)?, &board) {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            board.report(&problem);
            ExitCode::FAILURE
        }
    })
}
