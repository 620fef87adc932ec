//! `ibfab route`: routes a saved fabric.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use ibfab::bench::{Benchmark, Contender};
use ibfab::route::format::{Dump, SavedTables};
use ibfab::route::{Balance, NodeList, RepairOutcome, Router, RoutingReport, RoutingRun};
use ibfab::topo::Fabric;
use ibfab::wire::Lmc;
use serde::Serialize;

use crate::exit::{Failure, Outcome};
use crate::output_path::OutputPath;
use crate::{input, output};

const TOPOLOGY_FILE: &str = "topology.txt";

/// How long one engine of a comparison may take.
const COMPARISON_TIMEOUT: Duration = Duration::from_secs(60);

/// Compute the LFTs of a saved fabric, and report how good the routes are
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab route site.topo                                   report only
  ibfab route site.topo --compare                         every engine, side by side
  ibfab route site.topo --out today                       also write the tables
  ibfab route damaged.topo --previous today --out fixed   repair the tables, changing few routes
  ibfab gen torus 4x4x4 | ibfab route - --vls 4

Ports keep the LIDs that the file gives them, and the others get new ones.")]
pub(crate) struct Arguments {
    /// The fabric, as ibnetdiscover prints it, or - for standard input
    file: PathBuf,
    /// Write topology.txt, opensm-lfts.dump and ibdmchk's input files to this folder
    #[arg(short, long, value_name = "DIR")]
    out: Option<OutputPath>,
    /// Routing engines to try in order, such as ftree,updn. If all fail, auto is used, unless
    /// no_fallback is listed
    #[arg(
        short = 'R',
        long,
        alias = "routing_engine",
        value_name = "NAMES",
        default_value = "auto"
    )]
    #[arg(long_help = engine_help())]
    engine: String,
    /// Let the routes use up to this many VLs. Trees need only one [default: 1; 8 for dfsssp, lash,
    /// dateline and perhop; in a repair, as many as before]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=15))]
    vls: Option<u8>,
    /// Give each host port 2^LMC LIDs, whose paths share as few links as possible [default: as in
    /// FILE]
    #[arg(short, long)]
    lmc: Option<Lmc>,
    /// Use this many threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Repair these LFTs instead of routing anew: an earlier --out folder, an opensm-lfts.dump or
    /// the output of dump_fts
    #[arg(long, value_name = "PATH")]
    previous: Option<PathBuf>,
    /// Let a repair also move working routes, to restore the balance [default: only if cables have
    /// returned since the --previous folder was written]
    #[arg(long, requires = "previous")]
    rebalance: bool,
    /// A file that lists the root switches, one GUID or name on each line (OpenSM's root_guid_file)
    #[arg(short = 'a', long, alias = "root_guid_file", value_name = "FILE")]
    roots: Option<PathBuf>,
    /// A file that lists the compute nodes (OpenSM's cn_guid_file)
    #[arg(short = 'u', long, alias = "cn_guid_file", value_name = "FILE")]
    compute_nodes: Option<PathBuf>,
    /// A file that lists hosts in the order in which jobs use them (OpenSM's
    /// guid_routing_order_file)
    #[arg(short = 'X', long, alias = "guid_routing_order_file", value_name = "FILE")]
    order: Option<PathBuf>,
    /// The LFTs that the `file` engine loads (OpenSM's lfts_file)
    #[arg(short = 'U', long, alias = "lfts_file", value_name = "PATH")]
    tables: Option<PathBuf>,
    /// Try every engine, for up to a minute each, and print their figures side by side
    #[arg(long, conflicts_with_all = ["engine", "out", "previous", "tables"])]
    compare: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn engine_help() -> String {
    let names = Router::engine_names().join(", ");
    format!(
        "Routing engines to try in order. If all fail, auto is used, unless no_fallback is listed\n\n{names}"
    )
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let router = router(&arguments)?;
    let threads = arguments.threads.map_or(0, usize::from);
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;

    let fabric = input::read_fabric(&arguments.file)?;
    if arguments.compare {
        return compare(fabric, &router, &arguments);
    }
    let mut run = RoutingRun::new(router);
    if let Some(lmc) = arguments.lmc {
        run = run.with_lmc(lmc);
    }
    if let Some(path) = &arguments.previous {
        run = with_previous(run, path)?;
    }
    if arguments.rebalance {
        run = run.with_balance(Balance::Restore);
    }
    let report = run.run(fabric)?;
    let RoutingReport { fabric, routes, .. } = &report;

    match report.lid_conflicts.as_slice() {
        [] => {}
        [only] => output::warn(only),
        [first, rest @ ..] => output::warn(format_args!("{first}; {} more changed", rest.len())),
    }
    routes.warnings().iter().for_each(output::warn);
    if let Some(folder) = arguments.out.as_deref() {
        Dump::new(fabric, routes).write_folder(folder)?;
        output::save(&folder.join(TOPOLOGY_FILE), |out| write!(out, "{}", fabric.ibnetdiscover()))?;
    }
    if arguments.json {
        output::print_json(&RouteJson::new(&report))?;
    } else {
        output::print(|out| write!(out, "{report}"))?;
    }
    Ok(if report.figures.lost_routes() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn compare(fabric: Fabric, options: &Router, arguments: &Arguments) -> Outcome {
    let mut benchmark = Benchmark::new().with_fabric("", fabric).with_limit(COMPARISON_TIMEOUT);
    benchmark = arguments.lmc.into_iter().fold(benchmark, Benchmark::with_lmc);
    benchmark = benchmark.with_threads(rayon::current_num_threads());
    let engines = Contender::all_built_in().into_iter().map(|it| it.with_options(options.clone()));
    let results = engines.fold(benchmark, Benchmark::with_contender).run();
    output::print(
        |out| if arguments.json { results.write_json(out) } else { write!(out, "{results}") },
    )?;
    let has_routes = results.rows.iter().any(|row| row.scores.is_some());
    Ok(if has_routes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn router(arguments: &Arguments) -> Result<Router, Failure> {
    let list = |path: &Option<PathBuf>| match path {
        Some(path) => input::read_bytes(path).map(|bytes| NodeList::parse(&bytes)),
        None => Ok(NodeList::default()),
    };
    let engines = if arguments.compare { "" } else { &arguments.engine };
    let router = (Router::new().with_engines(engines).map_err(Failure::bad_input)?)
        .with_roots(list(&arguments.roots)?)
        .with_compute_nodes(list(&arguments.compute_nodes)?)
        .with_host_order(list(&arguments.order)?);
    let router = match arguments.vls {
        Some(vls) => router.with_vls(vls),
        None => router,
    };
    Ok(match arguments.tables.as_ref().map(SavedTables::read) {
        Some(saved) => router.with_file_tables(saved.map_err(Failure::bad_input)?),
        None => router,
    })
}

fn with_previous(run: RoutingRun, path: &Path) -> Result<RoutingRun, Failure> {
    let tables = SavedTables::read(path).map_err(Failure::bad_input)?;
    let topology = Some(path.join(TOPOLOGY_FILE)).filter(|file| file.is_file());
    Ok(run.with_earlier(tables, topology.as_deref().map(input::read_fabric).transpose()?))
}

#[derive(Serialize)]
struct RouteJson<'a> {
    hosts: usize,
    switches: usize,
    engine: &'a str,
    reason: &'a str,
    vls: u8,
    route_seconds: f64,
    lost_routes: u64,
    credit_loops: usize,
    /// Loops of routes between switches, which only an SM that runs on a switch would use.
    credit_loops_between_switches: usize,
    all_to_all_share: Option<f64>,
    path_diversity: Option<f64>,
    worst_load: u64,
    load_floor: f64,
    load_bound: f64,
    stretch: f64,
    bisection_share: Option<f64>,
    shift_contention: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    repair: Option<RepairJson>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct RepairJson {
    outcome: RepairOutcome,
    summary: String,
    routes_broken: u64,
    routes_moved: u64,
    lft_sets: usize,
    stages: usize,
}

impl<'a> RouteJson<'a> {
    fn new(report: &'a RoutingReport) -> Self {
        let RoutingReport { fabric, routes, figures, .. } = report;
        let loops = figures.safety.credit_loops();
        let between_switches = loops.iter().filter(|found| found.spares_hosts()).count();
        let repair =
            routes.repair().zip(report.writes.as_ref()).map(|(repair, stages)| RepairJson {
                outcome: repair.outcome,
                summary: repair.to_string(),
                routes_broken: repair.broken,
                routes_moved: repair.moved,
                lft_sets: stages.iter().map(Vec::len).sum(),
                stages: stages.len(),
            });
        Self {
            hosts: fabric.host_ports().count(),
            switches: fabric.switch_count(),
            engine: routes.engine(),
            reason: routes.reason(),
            vls: routes.vls(),
            route_seconds: report.route_time.as_secs_f64(),
            lost_routes: figures.lost_routes(),
            credit_loops: loops.len() - between_switches,
            credit_loops_between_switches: between_switches,
            all_to_all_share: figures.all_to_all_share,
            path_diversity: figures.path_diversity,
            worst_load: figures.loads.worst(),
            load_floor: figures.loads.floor(),
            load_bound: figures.load_bound,
            stretch: figures.loads.stretch(),
            bisection_share: figures.bisection_share,
            shift_contention: figures.shift_contention,
            repair,
            warnings: routes.warnings(),
        }
    }
}
