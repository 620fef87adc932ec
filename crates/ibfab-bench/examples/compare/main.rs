//! Prints the time, memory and quality of routing engines, ours beside OpenSM's.

mod manual;
mod suite;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use ibfab_bench::{Benchmark, Contender, Damage};

/// Prints a Markdown table of the time, memory and quality of routing engines.
///
/// OpenSM runs on ibsim, if both are installed.
#[derive(Parser)]
#[command(after_help = "Example:
  cargo run --release --example compare -- site.topo --engines auto,nue --opensm ftree,nue")]
struct Arguments {
    /// Topology files [default: a suite of generated fabrics, each with the engines that suit it]
    files: Vec<PathBuf>,
    /// Run only these fabrics or parts of the suite, such as k16,torus or sites
    #[arg(long, value_delimiter = ',', conflicts_with = "files")]
    only: Vec<String>,
    /// Our engines for the files
    #[arg(long, value_delimiter = ',', default_value = "auto,ftree,minhop,updn,dfsssp,nue")]
    engines: Vec<String>,
    /// OpenSM's engines for the files, or "none" to leave OpenSM out. With +roots, an engine gets
    /// a list of the top switches
    #[arg(long, value_delimiter = ',', default_value = "ftree,ftree+roots,minhop,updn,dfsssp,nue")]
    opensm: Vec<String>,
    /// Virtual lanes for the files [default: 1; for the engines that need lanes, always 8]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=8))]
    vls: Option<u8>,
    /// Kinds and levels of damage, such as cables:0,cables:0.02,slow:0.05
    #[arg(long, value_delimiter = ',', default_value = "cables:0")]
    damage: Vec<Damage>,
    /// Use the seeds from 1 to this
    #[arg(long, default_value_t = 1)]
    seeds: u64,
    /// Time each engine this often
    #[arg(long, default_value_t = 1)]
    repeats: usize,
    /// Give up on a run after this many seconds
    #[arg(long, default_value_t = 600)]
    limit: u64,
    /// Write the table, CSV, JSON and plots to this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Renew the tables and plots of measurements.md in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "files")]
    manual: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let has_opensm = arguments.opensm != ["none"];
    let mut benchmark = Benchmark::new()
        .with_own_processes()
        .with_damage(arguments.damage)
        .with_seeds(1..=arguments.seeds)
        .with_repeats(arguments.repeats)
        .with_limit(Duration::from_secs(arguments.limit))
        .with_progress(|row| eprintln!("{}, {}: {}", row.fabric, row.engine, row.status));
    if arguments.files.is_empty() {
        benchmark = suite::add(benchmark, &arguments.only, has_opensm)?;
    } else {
        let ours = arguments.engines.iter().map(|name| Contender::built_in(name));
        let theirs = arguments.opensm.iter().filter(|_| has_opensm);
        for contender in ours.chain(theirs.map(|name| Ok(Contender::opensm(name)))) {
            let contender = contender?;
            let vls = arguments.vls.filter(|_| contender.vls() == 1);
            benchmark =
                benchmark.with_contender(vls.into_iter().fold(contender, Contender::with_vls));
        }
    }
    for path in &arguments.files {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        benchmark = benchmark.with_fabric(name, ibfab_topo::open(path)?.fabric);
    }

    let results = benchmark.run();
    print!("{results}");
    arguments.plots.map(|folder| results.write_folder(folder)).transpose()?;
    arguments.manual.map_or(Ok(()), |folder| manual::renew(&folder, &results))
}
