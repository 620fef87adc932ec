//! `ibfab discover`: prints the live fabric.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use ibfab::scan::{Bounds, Problem};
use ibfab::topo::{Fabric, GapCause};

use crate::exit::{Failure, Outcome};
use crate::port::Pace;
use crate::scan::ScanArguments;
use crate::{input, output};

/// Discover the live fabric, and print it as ibnetdiscover does. Changes nothing
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab discover > today.topo
  ibfab discover --port mlx5_1 --group

Exits 1 if part of the fabric could not be seen. The rest is printed even so, with a comment
that says what is missing.")]
pub(crate) struct Arguments {
    /// Group the nodes by chassis, as ibnetdiscover -g does
    #[arg(long)]
    group: bool,
    /// Discover only the nodes that are at most this many hops away
    #[arg(long, value_name = "N")]
    hops: Option<u8>,
    /// Ask the SA instead of sending SMPs. FDR10 links are then shown as QDR
    #[arg(long, conflicts_with = "hops")]
    sa: bool,
    /// Name nodes from this node name map, which has a GUID and a quoted name on each line
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    #[command(flatten)]
    scan: ScanArguments,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let names = input::read_node_names(arguments.node_name_map.as_deref())?;
    let start = Instant::now();
    let (mut fabric, problems) = read(&arguments)?;
    let elapsed = start.elapsed();

    input::apply_names(&names, &mut fabric);
    output::print(|out| match arguments.group {
        true => write!(out, "{}", fabric.ibnetdiscover_grouped()),
        false => write!(out, "{}", fabric.ibnetdiscover()),
    })?;
    problems.iter().for_each(output::warn);
    let hidden = fabric.gaps().iter().filter(|gap| gap.cause == GapCause::Hidden).count();
    if hidden > 0 {
        output::warn(format_args!(
            "subnet administration hides the far end of {hidden} links from this port; ask from a \
             full member of the default partition, or without --sa"
        ));
    }
    output::note(format_args!(
        "found {} switches, {} hosts and {} cables in {elapsed:.1?}",
        fabric.switch_count(),
        fabric.end_nodes().len(),
        fabric.cables().count(),
    ));
    Ok(if problems.is_empty() && hidden == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read(Arguments { scan, hops, sa, .. }: &Arguments) -> Result<(Fabric, Vec<Problem>), Failure> {
    if *sa {
        return Ok((scan.sa_client(scan.port.open_with_sa()?)?.fabric()?, Vec::new()));
    }
    let bounds = hops.iter().copied().fold(Bounds::default(), Bounds::with_hops);
    let subnet = scan.discover_within(&mut scan.port.open(Pace::Unbounded)?, bounds)?;
    Ok((subnet.to_fabric(), subnet.problems().collect()))
}
