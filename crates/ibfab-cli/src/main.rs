//! The `ibfab` command: arguments in, library calls, output.

// Each module uses only those in the lines above it:
//   colour, file_id, folders, progress, repeat     small tools
//   output, exit, input, output_path, in turn      files, streams and the exit status
//   hosts, keys, plan, port, target                flags that several commands share
//   scan                                           the flags for reading a live fabric
//   source                                         a live or a saved fabric
//   commands                                       one module for each command
mod colour;
mod commands;
mod exit;
mod file_id;
mod folders;
mod hosts;
mod input;
mod keys;
mod output;
mod output_path;
mod plan;
mod port;
mod progress;
#[cfg(test)]
mod promises;
mod repeat;
mod scan;
mod source;
mod target;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use crate::commands::CommandLine;
use crate::exit::Failure;

fn main() -> ExitCode {
    let words = commands::normalise_sm_flags(std::env::args_os().collect());
    let matches = CommandLine::command().get_matches_from(words);
    let arguments = CommandLine::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    (output_path::ensure_distinct(&matches).map_err(Failure::bad_input))
        .and_then(|()| arguments.command.run())
        .unwrap_or_else(Failure::report)
}
