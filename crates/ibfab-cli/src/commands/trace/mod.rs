//! `ibfab trace`: follows the path between two ports, or finds the paths over one cable.

mod cable;
mod path;

use std::path::PathBuf;

use anyhow::anyhow;
use ibfab::report::findings::{Survey, Tracer};
use ibfab::wire::{PKey, Sl};

use crate::exit::{Failure, Outcome};
use crate::source::SourceArguments;

/// Trace the path between two ports in both directions, like ibtracert, or list the hosts that use
/// a cable. Changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab trace node17                       from the local port
  ibfab trace node17 'node42 mlx5_1'       between any two
  ibfab trace 12 fe80::2:c903:a1:b2c3      by LID, GUID or GID
  ibfab trace node17 node42 --pkey 0x10    within one partition
  ibfab trace --cable 'leaf3[17]'          who uses the cable at this port?
  ibfab trace node17 node42 --file today.topo --tables opensm-lfts.dump

A PORT is a LID, GUID, GID, description or host name, with [NUMBER] for one port of that node.
Exits 1 if the path breaks either way: at a table, a link, a partition or a dropped SL.")]
pub(crate) struct Arguments {
    /// Where the path starts and ends. With only one, it starts at the local port
    #[arg(value_name = "PORT", num_args = 1..=2, required_unless_present = "cable")]
    ends: Vec<String>,
    /// List the hosts whose routes use the cable at this port
    #[arg(long, value_name = "PORT", conflicts_with = "ends")]
    cable: Option<String>,
    /// With --cable, list every host, not only the first few
    #[arg(short, long, conflicts_with = "ends")]
    all: bool,
    /// Trace a packet on this SL [default: the SL of the SA's PathRecord, or 0]
    #[arg(long, value_name = "N", conflicts_with = "cable")]
    sl: Option<Sl>,
    /// Trace a packet with this P_Key [default: any partition that the two ports share]
    #[arg(long, value_name = "KEY", conflicts_with = "cable")]
    pkey: Option<PKey>,
    /// A saved fabric, a folder of dumps, or - for standard input [default: the live fabric]
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceArguments,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Arguments { ends, cable, all, sl, pkey, file, json, source } = arguments;
    match (cable, file.as_deref()) {
        (Some(port), file) => cable::run(&source.load(file)?.survey, &port, all, json),
        (None, file @ Some(_)) => path::run(source.load(file)?, &ends, (sl, pkey), json),
        (None, None) => path::run(source.discover()?, &ends, (sl, pkey), json),
    }
}

fn tracer_of(survey: &Survey) -> Result<Tracer<'_>, Failure> {
    let advice = "a saved fabric has no routes: give its --tables, or route it on --sim";
    survey.tracer().ok_or_else(|| Failure::bad_input(anyhow!(advice)))
}
