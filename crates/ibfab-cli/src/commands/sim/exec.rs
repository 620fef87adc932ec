//! `ibfab sim exec`: runs a program on a node of a served fabric.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::anyhow;

use crate::exit::{Failure, Outcome};

/// Run an unmodified umad program on a node of a served fabric
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab sim exec --socket sim.sock --host node01 -- opensm -o -f opensm.log
  ibfab sim exec --socket sim.sock --host leaf2 -- ibnetdiscover
  ibfab sim exec --socket sim.sock --host node07 -- bash

The program takes this process's place, so its exit status and signals are its own.")]
pub(crate) struct Arguments {
    /// Where `ibfab sim serve` listens
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// The node to run on, by its id, description or GUID. With NAME[2], the program sees only port
    /// 2 [default: the first host]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The program, which must be linked dynamically against glibc
    #[arg(value_name = "COMMAND")]
    program: OsString,
    /// Its arguments
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    rest: Vec<OsString>,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Arguments { socket, host, program, rest } = arguments;
    let mut command = match ibfab_serve::command(socket, host.as_deref(), &program) {
        Err(error @ ibfab_serve::Error::Refused(_)) => return Err(Failure::bad_input(error)),
        outcome => outcome?,
    };
    let cause = command.args(rest).exec();
    Err(Failure::bad_input(anyhow!("cannot run {}: {cause}", program.display())))
}
