//! `ibfab ping`: times round trips, or answers those of others.

use std::fs;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use ibfab::mad::{Destination, RequestError, Transport};
use ibfab::scan::ping::{self, Pong, Responder};
use ibfab::scan::query::Target;
use ibfab::wire::{Escaped, Lid};
use serde_json::json;

use crate::exit::{Failure, Outcome};
use crate::port::Pace;
use crate::repeat::{Repeat, seconds};
use crate::scan::ScanArguments;
use crate::{output, target};

/// Measure round trips to a port, or answer them. Works with ibping in both roles
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab ping --serve          on the far host; or run ibping -S there
  ibfab ping node02 -c 5
  ibfab ping leaf1 --agent    ask the SMA, so that no program is needed at the far end

Exits 1 if any ping was lost.")]
pub(crate) struct Arguments {
    #[arg(value_name = "PORT", help = target::HELP, required_unless_present = "serve")]
    target: Option<String>,
    /// Answer pings until stopped
    #[arg(short = 'S', long, conflicts_with_all = ["target", "count", "interval", "agent", "json"])]
    serve: bool,
    /// Ping the node's SMA, which every HCA and switch has, instead of a ping server
    #[arg(long)]
    agent: bool,
    /// Stop after this many pings [default: on Ctrl-C]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Seconds from one ping to the next. With 0, each follows the last one's answer
    #[arg(short, long, value_name = "SECONDS", default_value = "1", value_parser = seconds)]
    interval: Duration,
    /// Print only the summary
    #[arg(short, long)]
    quiet: bool,
    /// Print only the summary, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scan: ScanArguments,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Arguments { scan, agent, .. } = &arguments;
    let mut transport = scan.port.open_configured(Pace::RealTime)?;
    let Some(name) = &arguments.target else { return serve(transport) };
    let lid = find_lid(scan, &mut transport, name)?;
    let mut client = scan.client(transport)?.with_limits(scan.limits().with_retries(0));

    let mut statistics = PingStatistics::default();
    let mut repeat = Repeat::new(arguments.interval, arguments.count)?;
    while repeat.wait_for_next() {
        let answer = if *agent { ping::ping_agent } else { ping::ping }(&mut client, lid);
        statistics.sent += 1;
        let line = match answer {
            Ok(Pong { name, round_trip, .. }) => {
                let time = statistics.add(round_trip);
                format!("from \"{}\" (LID {lid}): {time:.3} ms", Escaped(&name))
            }
            Err(RequestError::Transport(error)) => return Err(error.into()),
            Err(RequestError::NoAnswer { .. }) => format!("no answer from LID {lid}"),
            Err(error) => format!("from LID {lid}: {error}"),
        };
        if !arguments.quiet && !arguments.json {
            output::print(|out| writeln!(out, "{:<4} {line}", statistics.sent))?;
        }
    }
    statistics.print(lid, arguments.json)?;
    if statistics.received == 0 && !agent {
        output::note("the far host must run `ibfab ping --serve` or `ibping -S`; or try --agent");
    }
    Ok(if statistics.received == statistics.sent { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A LID needs no discovery, and so no right to send SMPs.
fn find_lid(
    scan: &ScanArguments,
    transport: &mut impl Transport,
    name: &str,
) -> Result<Lid, Failure> {
    if let Ok(Target { node: Destination::Lid(lid), port: None }) = name.parse() {
        return Ok(lid);
    }
    let subnet = scan.discover_on(transport)?;
    subnet.find_lid(name).map_err(|error| target::explain(&subnet, error))
}

fn serve(transport: impl Transport) -> Outcome {
    let name = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let (name, guid) = (name.trim(), transport.port_guid());
    let mut responder = Responder::new(transport, name).context("cannot listen for pings")?;
    let repeat = Repeat::new(Duration::ZERO, None)?;
    output::note(format_args!("answering pings on port {guid} as \"{}\"", Escaped(name)));
    while !repeat.is_stopped() {
        responder.answer(Duration::from_millis(100))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Times are in milliseconds.
#[derive(Default)]
struct PingStatistics {
    sent: u64,
    received: u64,
    total: f64,
    range: Option<(f64, f64)>,
}

impl PingStatistics {
    fn add(&mut self, round_trip: Duration) -> f64 {
        let time = round_trip.as_secs_f64() * 1e3;
        let (least, most) = self.range.unwrap_or((time, time));
        self.range = Some((least.min(time), most.max(time)));
        self.received += 1;
        self.total += time;
        time
    }

    fn print(&self, lid: Lid, as_json: bool) -> std::io::Result<()> {
        let Self { sent, received, .. } = *self;
        let times = self.range.map(|(least, most)| (least, self.total / received as f64, most));
        if as_json {
            let times = times.map(
                |(min, mean, max)| json!({"min": min / 1e3, "mean": mean / 1e3, "max": max / 1e3}),
            );
            let summary = json!({"lid": lid, "sent": sent, "received": received, "round_trip_seconds": times});
            return output::print_json(&summary);
        }
        output::print(|out| {
            write!(out, "{sent} sent, {received} answered, {} lost", sent - received)?;
            if let Some((least, mean, most)) = times {
                write!(out, "; min {least:.3}, mean {mean:.3}, max {most:.3} ms")?;
            }
            writeln!(out)
        })
    }
}
