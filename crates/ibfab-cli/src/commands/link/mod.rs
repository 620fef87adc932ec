//! `ibfab link`: models one link.

pub(super) mod options;
mod sweep;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use ibfab::flow::LinkReport;
use ibfab::report::plot::{Axis, BarChart, LineChart};
use rayon::prelude::*;
use serde::Serialize;

use self::options::{LinkOptions, UNUSED_FEC_DELAY};
use self::sweep::ParameterSweep;
use crate::exit::{Failure, Outcome};
use crate::output;
use crate::output_path::OutputPath;

/// Model one link: its throughput, its latency, and the buffer size and cable length at which it
/// still runs at line rate
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  ibfab link --speed NDR --length 150m
  ibfab link --ber 1e-8 --timeout 100us
  ibfab link --sweep credit-delay=100ns..8us --sweep speed=HDR,NDR --plot delay.svg")]
pub(crate) struct Arguments {
    /// Vary one of the link options: NAME=A,B,C or NAME=FROM..TO[:STEPS]. With a second --sweep,
    /// the plot has a line for each of its values
    #[arg(long, value_name = "NAME=VALUES")]
    sweep: Vec<ParameterSweep>,
    /// Draw the sweep in this SVG file
    #[arg(long, value_name = "FILE", requires = "sweep")]
    plot: Option<OutputPath>,
    /// What the plot shows
    #[arg(long, value_name = "FIGURE", default_value = "throughput", requires = "plot")]
    show: PlottedValue,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    link: LinkOptions,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum PlottedValue {
    Throughput,
    Gbps,
    Stalled,
    Latency,
}

impl PlottedValue {
    fn label(self) -> &'static str {
        match self {
            Self::Throughput => "throughput (share of line rate)",
            Self::Gbps => "payload (Gb/s)",
            Self::Stalled => "stalled (share of the time)",
            Self::Latency => "mean latency under load (ns)",
        }
    }

    fn of(self, report: &LinkReport) -> f64 {
        match self {
            Self::Throughput => report.throughput,
            Self::Gbps => report.payload_gbps,
            Self::Stalled => report.stalled,
            Self::Latency => {
                report.delivery_latency.map_or(f64::NAN, |latency| latency.mean.as_nanos_f64())
            }
        }
    }
}

/// One run of a sweep.
#[derive(Serialize)]
struct SweepPoint<'a> {
    swept: BTreeMap<String, &'a str>,
    #[serde(flatten)]
    report: LinkReport,
}

pub(crate) fn run(arguments: Arguments) -> Outcome {
    let Arguments { sweep: sweeps, link, json, .. } = &arguments;
    let points = simulate(*link, sweeps).map_err(Failure::bad_input)?;
    if let Some(path) = &arguments.plot {
        output::save(path, |out| out.write_all(plot(sweeps, &points, arguments.show).as_bytes()))?;
    }
    match (sweeps.is_empty(), json) {
        (true, true) => output::print_json(&points[0].report)?,
        (true, false) => output::print(|out| write!(out, "{}", points[0].report))?,
        (false, true) => output::print_json(&points)?,
        (false, false) => output::print(|out| write_table(out, sweeps, &points))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs every combination of values. The first sweep's change fastest.
fn simulate(
    options: LinkOptions,
    sweeps: &[ParameterSweep],
) -> anyhow::Result<Vec<SweepPoint<'_>>> {
    ensure!(sweeps.len() <= 2, "at most two parameters can be swept at once");
    ensure!(
        sweeps.windows(2).all(|pair| pair[0].parameter != pair[1].parameter),
        "one parameter is swept twice"
    );
    let mut runs = vec![(options, BTreeMap::new())];
    for ParameterSweep { parameter, values } in sweeps {
        let earlier = std::mem::take(&mut runs);
        for value in values {
            for (mut options, mut swept) in earlier.iter().cloned() {
                parameter
                    .set(&mut options, value)
                    .with_context(|| format!("{}={value}", parameter.name()))?;
                swept.insert(parameter.name(), value.as_str());
                runs.push((options, swept));
            }
        }
    }
    if runs.iter().all(|(options, _)| options.has_unused_fec_delay()) {
        output::warn(UNUSED_FEC_DELAY);
    }
    let points = runs
        .into_par_iter()
        .map(|(options, swept)| Ok(SweepPoint { swept, report: options.link().simulate()? }));
    points.collect::<Vec<_>>().into_iter().collect()
}

fn write_table(
    out: &mut dyn Write,
    sweeps: &[ParameterSweep],
    points: &[SweepPoint<'_>],
) -> io::Result<()> {
    let names: Vec<String> = sweeps.iter().rev().map(|sweep| sweep.parameter.name()).collect();
    names.iter().try_for_each(|name| write!(out, "{name:>12} "))?;
    writeln!(
        out,
        "throughput  payload Gb/s  stalled  idle latency  mean latency  buffer needed  reach (m)"
    )?;
    for SweepPoint { swept, report } in points {
        names.iter().try_for_each(|name| write!(out, "{:>12} ", swept[name]))?;
        let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
        writeln!(
            out,
            "{:>10.3} {:>13.1} {:>8.3} {:>13} {:>13} {:>14} {:>10}",
            report.throughput,
            report.payload_gbps,
            report.stalled,
            report.idle_latency(),
            or_dash(report.delivery_latency.map(|latency| latency.mean.to_string())),
            or_dash(report.buffer_needed.map(|buffer| buffer.to_string())),
            or_dash(report.reach_metres.map(|metres| metres.floor().to_string())),
        )?;
    }
    Ok(())
}

/// A line chart if the first swept parameter is numeric, and otherwise a bar chart.
fn plot(sweeps: &[ParameterSweep], points: &[SweepPoint<'_>], figure: PlottedValue) -> String {
    let ParameterSweep { parameter, values } = &sweeps[0];
    let (title, y) = (format!("One link, by {}", parameter.name()), Axis::new(figure.label()));
    let series = points.chunks(values.len()).enumerate().map(|(place, points)| {
        let name = sweeps
            .get(1)
            .map(|sweep| format!("{} {}", sweep.parameter.name(), sweep.values[place]));
        (name.unwrap_or_default(), points.iter().map(|point| figure.of(&point.report)))
    });
    let Some(unit) = parameter.unit() else {
        let chart = BarChart::new(title, values, y);
        return series
            .fold(chart, |chart, (name, figures)| chart.with_series(name, figures))
            .to_svg();
    };
    let numbers: Vec<f64> = values.iter().filter_map(|value| parameter.number(value)).collect();
    let (low, high) = numbers
        .iter()
        .fold((f64::MAX, 0.0), |(low, high), &number| (number.min(low), number.max(high)));
    let x = Axis::new(if unit.is_empty() {
        parameter.name()
    } else {
        format!("{} ({unit})", parameter.name())
    });
    let chart = LineChart::new(
        title,
        if low > 0.0 && high > 20.0 * low { x.with_log_scale() } else { x },
        y,
    );
    series
        .fold(chart, |chart, (name, figures)| {
            chart.with_line(name, numbers.iter().copied().zip(figures))
        })
        .to_svg()
}
