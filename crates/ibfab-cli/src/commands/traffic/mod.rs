//! `ibfab traffic`: models traffic on a saved fabric.

mod faults;
mod progress;
mod show;
mod switches;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use ibfab::flow::{Fault, ModelError, Report, Time, Traffic};
use ibfab::topo::Fabric;
use rayon::prelude::*;

use self::faults::FaultOptions;
use self::progress::SimulationProgress;
use self::switches::SwitchOptions;
use self::workload::WorkloadOptions;
use super::link::options::{LinkOptions, UNUSED_FEC_DELAY};
use crate::exit::{Failure, Outcome};
use crate::output_path::OutputPath;
use crate::{input, output};

/// Model traffic on a saved fabric: throughput, latency, congestion and deadlock
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab traffic site.topo --load 0.6
  ibfab traffic site.topo --tables opensm-lfts.dump --pattern permutation --runs 8
  ibfab traffic site.topo --pattern ring-allreduce --noisy 'leaf3[20]=1e-8'
  ibfab traffic site.topo --plot-latency latency.svg --plot-cables cables.svg
  ibfab traffic huge.topo --flow-level --pattern shift

Exits 1 if the fabric deadlocks, or traffic that should end does not.")]
pub(crate) struct Arguments {
    /// The fabric, as ibnetdiscover prints it, or - for standard input
    file: PathBuf,
    /// Compute max-min fair rates instead of simulating packets. This takes seconds at any size
    #[arg(long, alias = "flow", conflicts_with_all = ["fifo", "vlarb_high", "vlarb_low"])]
    flow_level: bool,
    /// How long continuous traffic runs before the measurement starts [default: the time of 300
    /// packets or more]
    #[arg(long, alias = "warmup", value_name = "TIME", conflicts_with = "flow_level")]
    warm_up: Option<Time>,
    /// How long continuous traffic is measured [default: the time of 1000 packets or more]
    #[arg(long, value_name = "TIME", conflicts_with = "flow_level")]
    duration: Option<Time>,
    /// Repeat with this many seeds, on all cores, and give a 95% confidence interval
    #[arg(long, value_name = "N", default_value_t = 1)]
    runs: u32,
    /// The first seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Plot latency against load in this SVG file. With a single --load, ten loads up to that one
    /// are run
    #[arg(long, value_name = "FILE", conflicts_with = "flow_level")]
    plot_latency: Option<OutputPath>,
    /// Draw how busy the cables are, at the last load, in this SVG file
    #[arg(long, value_name = "FILE")]
    plot_cables: Option<OutputPath>,
    /// Name nodes from this node name map, which has a GUID and a quoted name on each line
    #[arg(long, value_name = "FILE")]
    node_name_map: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// List every cable in the JSON
    #[arg(long, requires = "json")]
    all_cables: bool,
    #[command(flatten)]
    workload: WorkloadOptions,
    #[command(flatten)]
    switches: SwitchOptions,
    #[command(flatten)]
    link: LinkOptions,
    #[command(flatten)]
    faults: FaultOptions,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let router = arguments.switches.router()?;
    let mut fabric = input::read_fabric(&arguments.file)?;
    input::apply_names(&input::read_node_names(arguments.node_name_map.as_deref())?, &mut fabric);
    let faults = arguments.faults.faults(&fabric).map_err(Failure::bad_input)?;
    let routes = arguments.switches.routes(&mut fabric, &router)?;
    let repair = |delay| {
        Fault::repair(&faults, &fabric, &routes, &router).map(|(at, routes)| (at + delay, routes))
    };
    let repaired = arguments.faults.reroute_after.map(repair).transpose()?;
    warn_of_unused_link_options(&arguments.link, &fabric);

    let mut traffic = Traffic::new(&fabric, &routes).with_link(arguments.link.link());
    traffic = arguments.workload.apply(traffic, &fabric)?;
    traffic = arguments.switches.apply(traffic).map_err(Failure::bad_input)?;
    traffic = faults.into_iter().fold(traffic, Traffic::with_fault);
    traffic =
        repaired.iter().fold(traffic, |traffic, (at, routes)| traffic.with_reroute(*at, routes));
    traffic = arguments.warm_up.into_iter().fold(traffic, Traffic::with_warm_up);
    traffic = arguments.duration.into_iter().fold(traffic, Traffic::with_duration);
    traffic = traffic.with_seed(arguments.seed).with_runs(arguments.runs);

    let reports = run_at_each_load(&traffic, &arguments).map_err(Failure::bad_input)?;
    let asked_for = &reports[reports.len() - arguments.workload.load.len()..];
    let ends = reports.iter().any(|report| report.completion_time.is_some() || report.unfinished);
    if ends && arguments.warm_up.or(arguments.duration).is_some() {
        output::warn("--warm-up and --duration have no effect on traffic that ends");
    }
    print(asked_for, &fabric, &arguments)?;
    if let Some(path) = &arguments.plot_latency {
        output::save(path, |out| out.write_all(show::latency_plot(&reports).as_bytes()))?;
    }
    if let Some((path, report)) = arguments.plot_cables.as_ref().zip(reports.last()) {
        output::save(path, |out| out.write_all(show::cable_plot(report, &fabric).as_bytes()))?;
    }
    let has_problem = asked_for.iter().any(|report| report.deadlock || report.unfinished);
    Ok(if has_problem { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn warn_of_unused_link_options(link: &LinkOptions, fabric: &Fabric) {
    if link.has_unused_fec_delay() {
        output::warn(UNUSED_FEC_DELAY);
    }
    if link.has_rate() && fabric.cables().all(|cable| cable.rate().is_some()) {
        output::warn("--width and --speed have no effect: the file gives every cable's rate");
    }
}

/// The reports end with those for the loads that were asked for.
fn run_at_each_load(
    traffic: &Traffic<'_>,
    arguments: &Arguments,
) -> Result<Vec<Report>, ModelError> {
    let mut loads = arguments.workload.load.clone();
    if let (&[load], Some(_)) = (&loads[..], &arguments.plot_latency) {
        loads.splice(..0, (1..10).map(|step| load * f64::from(step) / 10.0));
    }
    let progress = SimulationProgress::new(loads.len());
    let reports = loads.par_iter().enumerate().map(|(job, &load)| {
        let progress = &progress;
        let traffic =
            traffic.clone().with_load(load).with_progress(move |done| progress.show(job, done));
        if arguments.flow_level { traffic.solve() } else { traffic.simulate() }
    });
    let reports: Vec<_> = reports.collect();
    progress.finish();
    reports.into_iter().collect()
}

fn print(reports: &[Report], fabric: &Fabric, arguments: &Arguments) -> std::io::Result<()> {
    let json = |report| show::TrafficJson::new(report, fabric, arguments.all_cables);
    match (reports, arguments.json) {
        ([report], true) => output::print_json(&json(report)),
        ([report], false) => output::print(|out| write!(out, "{report}")),
        (_, true) => output::print_json(&reports.iter().map(json).collect::<Vec<_>>()),
        (_, false) => output::print(|out| show::write_table(out, reports)),
    }
}
