//! `ibfab diff`: compares two fabrics.

use std::path::PathBuf;
use std::process::ExitCode;

use ibfab::report::findings::Location;
use ibfab::topo::{Baseline, Change, Comparison, Port};
use ibfab::wire::Escaped;
use serde_json::{Value, json};

use crate::exit::Outcome;
use crate::plan::{PlanArguments, work_order_to_json, write_work_order};
use crate::{input, output};

/// Compare a fabric with an earlier dump or with its plan
///
/// A comparison with a plan ends with a work order, which says which plug to move to which port.
///
/// Exits 1 if they differ, or if either file is damaged or cut short.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab diff yesterday.topo today.topo
  ibfab discover | ibfab diff --plan plan.topo -
  ibfab diff --plan cables.csv today.topo")]
pub(crate) struct Arguments {
    /// The earlier dump or the plan, or - for standard input
    old: PathBuf,
    /// The topology file of the fabric as it is now, or - for standard input
    new: PathBuf,
    /// Treat OLD as a plan, and ignore GUIDs and LIDs [default: only if no GUID is in both files]
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    columns: PlanArguments,
    /// Name the nodes of both fabrics from this file of GUIDs and names
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let names = input::read_node_names(arguments.node_name_map.as_deref())?;
    let mut new = input::parse_fabric(&arguments.new)?;
    names.apply(&mut new.fabric);
    let mut old = arguments.columns.read(&arguments.old, &new.fabric)?;
    names.apply(&mut old.fabric);
    input::print_unused_names(&names, &[&old.fabric, &new.fabric]);
    input::print_warnings(&arguments.new, &new.warnings);
    let are_whole = old.is_whole() && new.is_whole();
    let (old, new) = (old.fabric, new.fabric);
    let baseline = if arguments.plan { Baseline::Plan } else { Baseline::guess(&old, &new) };
    if baseline == Baseline::Plan && !arguments.plan {
        output::note("No GUID is in both fabrics, so nodes are matched by name and place.");
    }
    let comparison = Comparison::new(&old, &new, baseline);
    let changes = comparison.changes();
    let steps =
        if baseline == Baseline::Plan && are_whole { comparison.work_order() } else { Vec::new() };
    let reordered = comparison.reordered_adapters();
    let differences = changes.len() + reordered.len();

    if arguments.json {
        let changes: Vec<_> = changes.iter().map(to_json).collect();
        let steps = work_order_to_json(&steps);
        output::print_json(
            &json!({ "whole": are_whole, "changes": changes, "reordered_adapters": reordered, "work_order": steps }),
        )?;
    } else {
        output::print(|out| {
            changes.iter().try_for_each(|change| writeln!(out, "{change}"))?;
            for [planned, built] in reordered {
                let (planned, built) = (Escaped(planned), Escaped(built));
                writeln!(
                    out,
                    "adapters reordered: nearly all servers have {built} where {planned} is planned. \
                     Their rails are crossed, or the plan needs the drivers' names"
                )?;
            }
            write!(out, "{}", if steps.is_empty() { "" } else { "\n" })?;
            write_work_order(out, &steps, usize::MAX)
        })?;
        output::note(match differences {
            0 => "No differences.".to_owned(),
            1 => "1 difference.".to_owned(),
            count => format!("{count} differences."),
        });
    }
    Ok(if differences == 0 && are_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `old` and `new` list the node, the port or the two ends of the cable that the change is about.
fn to_json<'a>(change: &Change<'a>) -> Value {
    let (node, port) = (Location::from, Location::from);
    let (old, new) = match *change {
        Change::NodeMissing(old) => (vec![node(old)], vec![]),
        Change::NodeAdded(new) => (vec![], vec![node(new)]),
        Change::NodeReplaced { old, new, .. } | Change::NodeRenamed { old, new, .. } => {
            (vec![node(old)], vec![node(new)])
        }
        Change::CableMissing(old) => (old.ends().map(port).into(), vec![]),
        Change::CableAdded(new) => (vec![], new.ends().map(port).into()),
        Change::CableMoved { old_peer, new_peer, .. } => {
            let ends = |peer: Port<'a>| peer.peer().into_iter().chain([peer]).map(port).collect();
            (ends(old_peer), ends(new_peer))
        }
        Change::RateChanged { old, new, .. } => {
            (old.ends().map(port).into(), new.ends().map(port).into())
        }
        Change::LidChanged { old, new, .. } => (vec![port(old)], vec![port(new)]),
        _ => (vec![], vec![]),
    };
    json!({ "kind": change.kind(), "summary": change.to_string(), "old": old, "new": new })
}
