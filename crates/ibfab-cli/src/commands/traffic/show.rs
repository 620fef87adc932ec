//! Tables and plots of traffic.

use std::io::{self, Write};

use ibfab::flow::{CableUse, Latency, PortUse, Report, Time};
use ibfab::report::plot::{Axis, Histogram, LineChart};
use ibfab::topo::Fabric;
use serde::Serialize;

/// A report, and with `--all-cables` every direction of every cable.
#[derive(Serialize)]
pub(super) struct TrafficJson<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    cables: Option<Vec<CableUse>>,
}

impl<'a> TrafficJson<'a> {
    pub(super) fn new(report: &'a Report, fabric: &Fabric, all_cables: bool) -> Self {
        let cables =
            || report.ports.iter().filter_map(|port| CableUse::new(fabric, port)).collect();
        Self { report, cables: all_cables.then(cables) }
    }
}

pub(super) fn write_table(out: &mut dyn Write, reports: &[Report]) -> io::Result<()> {
    writeln!(out, " load  throughput     +/-  packet mean  message mean  message 99%  completion")?;
    for report in reports {
        let time = |time: Option<Time>| time.map_or("-".to_owned(), |time| time.to_string());
        writeln!(
            out,
            "{:>5.3} {:>11.3} {:>7} {:>12} {:>13} {:>12} {:>11}{}",
            report.load,
            report.throughput,
            report.throughput_margin.map_or("-".to_owned(), |margin| format!("{margin:.3}")),
            time(report.latency.map(|latency| latency.mean)),
            time(report.message_latency.map(|latency| latency.mean)),
            time(report.message_latency.map(|latency| latency.p99)),
            time(report.completion_time),
            if report.deadlock { "  deadlock" } else { "" },
        )?;
    }
    Ok(())
}

pub(super) fn latency_plot(reports: &[Report]) -> String {
    let mut reports: Vec<&Report> = reports.iter().collect();
    reports.sort_by(|one, other| one.load.total_cmp(&other.load));
    let line = |pick: fn(Latency) -> Time| {
        reports.iter().filter_map(move |report| {
            Some((report.load, pick(report.latency?).as_nanos_f64() / 1e3))
        })
    };
    // At full load a message is only made when the port can take it, so it has no wait to compare.
    let paced = reports.iter().filter(|report| report.load < 1.0);
    let messages = paced.filter_map(|report| {
        Some((report.load, report.message_latency?.mean.as_nanos_f64() / 1e3))
    });
    let title = format!("Latency against load: {} traffic", reports[0].pattern);
    LineChart::new(
        title,
        Axis::new("offered load (share of line rate)"),
        Axis::new("latency (µs)").with_log_scale(),
    )
    .with_line("packet, mean", line(|latency| latency.mean))
    .with_line("packet, 99%", line(|latency| latency.p99))
    .with_line("message with its wait at the source, mean", messages)
    .to_svg()
}

pub(super) fn cable_plot(report: &Report, fabric: &Fabric) -> String {
    let joins_switches = |used: &&PortUse| {
        fabric.port(used.port).cable().is_some_and(|cable| cable.joins_switches())
    };
    let (trunks, edges): (Vec<&PortUse>, Vec<_>) = report.ports.iter().partition(joins_switches);
    let title = format!("Cable use: {} traffic at a load of {}", report.pattern, report.load);
    let busy =
        |ports: Vec<&PortUse>| ports.into_iter().map(|used| used.busy.min(1.0)).collect::<Vec<_>>();
    Histogram::new(title, "share of the time spent sending", Axis::new("directions of cables"))
        .with_room_for(1.0)
        .with_series("between switches", busy(trunks))
        .with_series("to and from hosts", busy(edges))
        .to_svg()
}
