//! `ibfab counters`: reads, watches, records and serves port counters.

mod json;
mod meter;
mod sinks;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ibfab::report::counters::{Interval, Table};
use ibfab::scan::counters::Unread;
use ibfab::wire::EscapedJson;
use ibfab::wire::perf::Counter;

use self::meter::CounterSource;
use self::sinks::Sinks;
use crate::exit::{Failure, Outcome};
use crate::output;
use crate::output_path::OutputPath;
use crate::repeat::{Repeat, seconds};
use crate::scan::ScanArguments;

/// Read every port's error and traffic counters, like perfquery and ibqueryerrors. Clears none
/// without --clear
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab counters                       the ports that have counted errors
  ibfab counters 'leaf1[5]'            every counter of one port
  ibfab counters --watch               rates and the worst ports, each second
  ibfab counters --watch --count 60 --csv minute.csv
  ibfab counters --replay minute.csv --plot minute.svg
  ibfab counters --listen 9316         serve Prometheus metrics
  ibfab counters --local --watch       this machine's ports, RoCE too, without root
  ibfab counters --file ibdiagnet2/    what an ibdiagnet run has saved
  ibfab counters leaf1 --clear errors

Exits 1 if a port could not be read. The rest is printed even so.")]
#[command(group = clap::ArgGroup::new("repeats").multiple(true))]
#[command(group = clap::ArgGroup::new("has_rates").args(["watch", "listen", "replay"]).multiple(true))]
pub(crate) struct Arguments {
    /// Read only these nodes, or NODE[N] for one port. A node is a LID, GUID, GID or name. With
    /// --local, give DEVICE or DEVICE:N
    #[arg(value_name = "PORT")]
    names: Vec<String>,
    /// Show every port, and not only those with errors or the worst
    #[arg(short, long)]
    all: bool,
    /// Print JSON: with --watch, one object on each line
    #[arg(long)]
    json: bool,
    /// Reset these counters after reading them. Every other program that reads them sees the reset
    /// too
    #[arg(long, value_name = "WHICH", conflicts_with_all = ["local", "has_rates", "topology"])]
    clear: Option<CountersToClear>,
    /// Read this machine's ports from sysfs, which needs no privileges
    #[arg(long, conflicts_with_all = ["sim", "topology", "port", "guid", "capture"])]
    local: bool,
    /// With --local, read DIR/sys instead of /sys, as when a container has the host's sysfs mounted
    #[arg(long, value_name = "DIR", requires = "local")]
    root: Option<PathBuf>,
    /// Show the counters that are saved in this ibdiagnet folder or db_csv file, instead of reading
    /// the fabric
    #[arg(short, long, value_name = "PATH", conflicts_with_all = ["local", "sim", "topology", "has_rates", "clear", "csv"])]
    file: Option<PathBuf>,
    /// Take the nodes from this topology file and their LIDs from the SA. No SMP is then sent, as
    /// long as the SA answers
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Name nodes from this node name map, which has a GUID and a quoted name on each line
    #[arg(long, value_name = "FILE", conflicts_with = "local")]
    node_name_map: Option<PathBuf>,

    /// Read repeatedly, and show the rates of the worst ports
    #[arg(short, long, group = "repeats", help_heading = OVER_TIME)]
    watch: bool,
    /// Read repeatedly, and serve Prometheus metrics on this TCP port of 127.0.0.1, or at
    /// ADDRESS:PORT
    #[arg(long, value_name = "ADDRESS", group = "repeats", value_parser = sinks::address, help_heading = OVER_TIME)]
    listen: Option<SocketAddr>,
    /// Seconds from one reading to the next [default: 1 with --watch, else 15]
    #[arg(short, long, value_name = "SECONDS", requires = "repeats", value_parser = seconds, help_heading = OVER_TIME)]
    interval: Option<Duration>,
    /// Stop after this many intervals [default: on Ctrl-C]
    #[arg(short, long, value_name = "N", requires = "repeats", value_parser = clap::value_parser!(u64).range(1..), help_heading = OVER_TIME)]
    count: Option<u64>,
    /// Show this many of the worst ports [default: 10, and 6 in a plot]
    #[arg(long, value_name = "N", requires = "has_rates", help_heading = OVER_TIME)]
    top: Option<usize>,
    /// Append every reading to this CSV file, or to standard output with -
    #[arg(long, value_name = "FILE", value_parser = OutputPath::or_stdout(), help_heading = OVER_TIME)]
    csv: Option<OutputPath>,
    /// At the end, draw the highest rates in this SVG file
    #[arg(long, value_name = "FILE", requires = "has_rates", help_heading = OVER_TIME)]
    plot: Option<OutputPath>,
    /// The counter to draw
    #[arg(long, value_name = "NAME", default_value_t = Counter::XmitData, requires = "plot", help_heading = OVER_TIME)]
    plot_counter: Counter,
    /// Plot the readings that --csv recorded in this file, instead of reading the fabric
    #[arg(long, value_name = "FILE", requires = "plot", conflicts_with_all = ["repeats", "names", "local", "csv", "json"], help_heading = OVER_TIME)]
    replay: Option<PathBuf>,
    #[command(flatten)]
    scan: ScanArguments,
}

const OVER_TIME: &str = "Over time";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum CountersToClear {
    /// The error counters
    Errors,
    /// The error counters and the traffic counters
    All,
}

impl Arguments {
    fn repeats(&self) -> bool {
        self.watch || self.listen.is_some()
    }

    /// CSV on standard output leaves no room for a table.
    fn prints_csv(&self) -> bool {
        self.csv.as_ref().is_some_and(OutputPath::is_stdout)
    }
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let mut sinks = Sinks::open(&arguments)?;
    let is_whole = match &arguments.replay {
        Some(path) => sinks.replay(path).map(|()| true)?,
        None if arguments.repeats() => follow(&arguments, &mut sinks)?,
        None => once(&arguments, &mut sinks)?,
    };
    sinks.finish()?;
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns whether every port was read.
fn once(arguments: &Arguments, sinks: &mut Sinks<'_>) -> Result<bool, Failure> {
    let mut meter = CounterSource::open(arguments)?;
    let table = Arc::new(meter.read()?);
    sinks.add(&table, meter.now())?;
    // Printing comes last, since a pipe that closes ends the command.
    let cleared = arguments.clear.map(|which| {
        let is_chosen = |counter: &Counter| which == CountersToClear::All || counter.is_error();
        meter.clear(&Counter::ALL.iter().copied().filter(is_chosen).collect::<Vec<_>>())
    });

    let shows_all = arguments.all || arguments.local || !arguments.names.is_empty();
    let shows_details = !arguments.names.is_empty() && (arguments.local || table.rows().len() == 1);
    match arguments.json {
        _ if arguments.prints_csv() => {}
        true => output::print_json(&json::table(&table))?,
        false if shows_details => output::print(|out| write!(out, "{}", table.details()))?,
        false => {
            let overview = table.overview(|row| {
                shows_all || row.is_notable() && row.outcome != Err(Unread::Partition)
            });
            output::print(|out| write!(out, "{overview}"))?;
        }
    }
    let (ports, unread) = (table.rows().len(), table.unread());
    let with_errors = table.ports_with_errors();
    let read = ports - unread;
    output::note(format_args!("read {read} of {ports} ports; {with_errors} with errors"));

    let mut is_whole = unread == 0 && !meter.has_blind_spots();
    if let Some(after) = cleared.transpose()? {
        output::note(format_args!("cleared {} of {ports} ports", ports - after.unread()));
        is_whole &= after.unread() == 0;
    }
    Ok(is_whole)
}

/// Returns whether every port was read the last time.
fn follow(arguments: &Arguments, sinks: &mut Sinks<'_>) -> Result<bool, Failure> {
    let usual = Duration::from_secs(if arguments.watch { 1 } else { 15 });
    let readings = arguments.count.map(|intervals| intervals.saturating_add(1));
    let mut meter = CounterSource::open(arguments)?;
    let mut repeat = Repeat::new(arguments.interval.unwrap_or(usual), readings)?;
    let (start, mut last) = (Instant::now(), None::<Arc<Table>>);
    while repeat.wait_for_next() {
        let (table, time) = (Arc::new(meter.read()?), start.elapsed());
        sinks.add(&table, meter.now())?;
        if let Some(earlier) = last.filter(|_| arguments.watch && !arguments.prints_csv()) {
            match show_interval(arguments, &table, &table.since(&earlier), time) {
                // The plot is still wanted.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(true),
                shown => shown?,
            }
        }
        last = Some(table);
    }
    Ok(last.is_none_or(|table| table.unread() == 0) && !meter.has_blind_spots())
}

fn show_interval(
    arguments: &Arguments,
    table: &Table,
    interval: &Interval<'_>,
    time: Duration,
) -> io::Result<()> {
    let count = arguments.top.unwrap_or(if arguments.all { usize::MAX } else { 10 });
    let seconds = time.as_secs_f64();
    output::print(|out| match arguments.json {
        true => {
            let line = json::interval(table, interval, count, seconds).to_string();
            writeln!(out, "{}", EscapedJson(&line))
        }
        false if io::stdout().is_terminal() => {
            write!(out, "\x1b[H\x1b[2J{seconds:.1} s: {}", interval.overview(count))
        }
        false => writeln!(out, "{seconds:.1} s: {}", interval.overview(count)),
    })
}
