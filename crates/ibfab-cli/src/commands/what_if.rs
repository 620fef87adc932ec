//! `ibfab what-if`: says what a loss would cost, before it happens.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::anyhow;
use ibfab::health::{Loss, what_if};
use ibfab::route::Router;

use crate::exit::{Failure, Outcome};
use crate::output;
use crate::source::SourceArguments;

/// Predict what the loss of switches or cables would do to a live or saved fabric. Changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab what-if --lose spine2                           the live fabric, with its routes
  ibfab what-if today.topo --lose 'leaf3[17]' spine1    a cable and a switch together

Exits 1 if a host would be cut off from the rest.")]
pub(crate) struct Arguments {
    /// A saved fabric, a folder from `ibfab route --out`, or - for standard input [default: the live fabric]
    file: Option<PathBuf>,
    /// What to remove: a node by its name, GUID or LID, or the cable at NODE[N]
    #[arg(long, value_name = "NODE|PORT", required = true, num_args = 1..)]
    lose: Vec<String>,
    /// The routing engines that repair the routes, separated by commas
    #[arg(short = 'R', long, value_name = "NAMES", default_value = "auto")]
    engine: String,
    /// List every host that would be cut off, not only the first few
    #[arg(short, long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArguments,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let router = Router::new().with_engines(&arguments.engine).map_err(Failure::bad_input)?;
    let last =
        arguments.lose.last().filter(|_| arguments.lose.len() > 1 && arguments.file.is_none());
    if let Some(file) = last.filter(|name| Path::new(name).is_file()) {
        return Err(Failure::bad_input(anyhow!("{file} is a file: give it before --lose")));
    }
    let survey = arguments.source.load(arguments.file.as_deref())?.survey;
    if !survey.is_whole() || !survey.fabric.gaps().is_empty() {
        output::warn("part of the fabric is missing, and the answer is only for the rest");
    }
    for pair in arguments.lose.windows(2) {
        let (node, number) = (&pair[0], &pair[1]);
        if number.parse::<u8>().is_ok() && survey.fabric.nodes_named(number).is_empty() {
            let advice =
                format!("write '{node}[{number}]' for a cable, or lid:{number} for a node");
            return Err(Failure::bad_input(anyhow!("{number} could be a port or a LID: {advice}")));
        }
    }
    let losses = arguments.lose.iter().map(|name| Loss::find(&survey.fabric, name));
    let losses: Vec<_> = losses.collect::<Result<_, _>>().map_err(Failure::bad_input)?;
    let impact = what_if(&survey.fabric, survey.routes.as_ref(), &router, &losses)?;
    match (arguments.json, arguments.all) {
        (true, _) => output::print_json(&impact)?,
        (false, true) => output::print(|out| write!(out, "{impact:#}"))?,
        (false, false) => output::print(|out| write!(out, "{impact}"))?,
    }
    Ok(if impact.stranded_hosts.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
