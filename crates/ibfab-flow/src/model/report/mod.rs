//! The report on a fabric's traffic, which sums up the outcomes of all runs.

mod jobs;
mod latency;
mod outcome;
mod parts;
mod text;

use std::collections::{BTreeMap, HashMap};

use ibfab_topo::Fabric;

pub use jobs::JobReport;
pub(crate) use latency::Latencies;
pub use latency::Latency;
pub(crate) use outcome::{Deliveries, Outcome, Packets};
pub use parts::{CableUse, Deadlock, Level, Losses, PortName, PortUse, SenderRate, Victim};
pub(crate) use text::{Percent, row};

use super::network::Network;
use crate::{Paths, Time};

/// How many of the busiest and of the most stalled links are named.
const CABLES_NAMED: usize = 5;

/// What traffic did on a fabric. It displays as a page of text.
///
/// Rates and times are over all runs, and counts are their sums. Links, senders and victims are
/// those of the first run, or of the first that deadlocked. The warm-up is left out of everything
/// but `packet_hops`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Report {
    /// Which model ran.
    pub level: Level,
    /// The name of the pattern.
    pub pattern: String,
    /// How paths were chosen.
    pub paths: Paths,
    /// The engine that made the routes, if known.
    pub engine: String,
    /// How many hosts took part.
    pub hosts: usize,
    /// The share of line rate that senders offered.
    pub load: f64,
    /// How many runs there were.
    pub runs: usize,
    /// The simulated time that was measured. Fair rates take none.
    #[cfg_attr(feature = "serde", serde(rename = "measured_ns"))]
    pub measured: Time,
    /// The share of its line rate that a sending host got delivered, on average, headers counted.
    pub throughput: f64,
    /// With several runs, half the width of the 95% confidence interval of `throughput`.
    pub throughput_margin: Option<f64>,
    /// The throughput of the sender that got least.
    pub least_throughput: f64,
    /// From a packet's first bit leaving its source to its last bit being taken in.
    #[cfg_attr(feature = "serde", serde(rename = "latency_ns"))]
    pub latency: Option<Latency>,
    /// From a message being ready to its arriving whole, so with waits at the source and resends.
    #[cfg_attr(feature = "serde", serde(rename = "message_latency_ns"))]
    pub message_latency: Option<Latency>,
    /// When the last message arrived, if the traffic ends and every run finished.
    #[cfg_attr(feature = "serde", serde(rename = "completion_time_ns"))]
    pub completion_time: Option<Time>,
    /// With several runs, half the width of the 95% confidence interval of `completion_time`.
    #[cfg_attr(feature = "serde", serde(rename = "completion_margin_ns"))]
    pub completion_margin: Option<Time>,
    /// Whether traffic that should end was left with messages that never arrived.
    pub unfinished: bool,
    /// At the flow level, the share of the traffic that has no working route.
    pub unroutable: f64,
    /// How many times a packet crossed a link.
    pub packet_hops: u64,
    /// The share of packets that arrived after a later one between the same two hosts.
    pub reordered: f64,
    /// The furthest that a packet was behind the highest that had arrived, in packets.
    pub reorder_depth: u64,
    /// What was lost, and what that cost.
    pub losses: Losses,
    /// Whether any run deadlocked.
    pub deadlock: bool,
    /// Where it did.
    pub deadlock_cycle: Option<Deadlock>,
    /// The few directions of links that sent for the most time.
    pub busiest_cables: Vec<CableUse>,
    /// The few that waited longest for credit.
    pub most_stalled_cables: Vec<CableUse>,
    /// The senders of endless traffic that congestion elsewhere held back, the worst first.
    pub victims: Vec<Victim>,
    /// What each job got, if there were jobs. With none, it is not serialized.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Vec::is_empty"))]
    pub jobs: Vec<JobReport>,
    /// Every port that has a link. It is not serialized.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub ports: Vec<PortUse>,
    /// Every host that sent, in their order. It is not serialized.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub senders: Vec<SenderRate>,
}

impl Report {
    pub(crate) fn new(network: &Network<'_>, runs: &[Outcome]) -> Self {
        let settings = network.settings;
        let shown = runs.iter().find(|run| run.deadlock.is_some()).unwrap_or(&runs[0]);
        let of_senders = |sum_up: fn(&[f64]) -> f64| -> Vec<f64> {
            let rates = |run| {
                senders(network, run).iter().map(|sender| sender.throughput).collect::<Vec<_>>()
            };
            runs.iter().map(|run| sum_up(&rates(run))).collect()
        };
        let throughputs = of_senders(mean);
        let completions: Option<Vec<f64>> =
            runs.iter().map(|run| run.completion.map(Time::as_nanos_f64)).collect();
        let packets = || runs.iter().filter_map(|run| run.packets.as_ref());
        let delivered: u64 = packets().map(|packets| packets.latencies.count()).sum();
        let ports: Vec<PortUse> = shown
            .ports
            .iter()
            .filter(|used| network.fabric.port(used.port).peer().is_some())
            .copied()
            .collect();
        let mut report = Self {
            level: if shown.packets.is_some() { Level::Packet } else { Level::Flow },
            pattern: match settings.jobs.is_empty() {
                true => settings.pattern.to_string(),
                false => "jobs".to_owned(),
            },
            paths: settings.paths,
            engine: network.forwarding.routes.engine().to_owned(),
            hosts: network.hosts.len(),
            load: settings.load,
            runs: runs.len(),
            measured: shown.measured,
            throughput: mean(&throughputs),
            throughput_margin: margin(&throughputs),
            least_throughput: mean(&of_senders(|rates| {
                rates.iter().copied().fold(f64::INFINITY, f64::min)
            })),
            latency: Latencies::summarize(packets().map(|packets| &packets.latencies)),
            message_latency: Latencies::summarize(
                packets().map(|packets| &packets.message_latencies),
            ),
            completion_time: completions.as_deref().map(mean).map(Time::from_nanos_f64),
            completion_margin: completions.as_deref().and_then(margin).map(Time::from_nanos_f64),
            unfinished: runs.iter().any(|run| run.is_unfinished),
            unroutable: mean(&runs.iter().map(|run| run.unroutable).collect::<Vec<_>>()),
            packet_hops: runs.iter().map(|run| run.packet_hops).sum(),
            reordered: packets().map(|packets| packets.reordered).sum::<u64>() as f64
                / delivered.max(1) as f64,
            reorder_depth: packets().map(|packets| packets.reorder_depth).max().unwrap_or(0),
            losses: runs.iter().fold(Losses::default(), |sum, run| sum.plus(run.losses)),
            deadlock: shown.deadlock.is_some(),
            deadlock_cycle: shown.deadlock.clone(),
            busiest_cables: top_cables(network, &ports, |port| port.busy),
            most_stalled_cables: top_cables(network, &ports, |port| port.stalled),
            victims: shown.victims.clone(),
            jobs: JobReport::all(network, runs),
            senders: senders(network, shown),
            ports,
        };
        report.mark_namesakes(network.fabric);
        report
    }

    /// Has the GUID shown beside each description that several nodes share, as switches that keep
    /// their factory description do.
    fn mark_namesakes(&mut self, fabric: &Fabric) {
        let mut bearers = HashMap::<&str, usize>::new();
        fabric.nodes().for_each(|node| *bearers.entry(node.description()).or_default() += 1);
        let cables = self.busiest_cables.iter_mut().chain(&mut self.most_stalled_cables);
        let ends = cables.flat_map(|cable| [&mut cable.from, &mut cable.to]);
        for name in ends.chain(self.victims.iter_mut().map(|victim| &mut victim.host)) {
            name.has_namesake = bearers[&*name.description] > 1;
        }
    }
}

fn senders(network: &Network<'_>, run: &Outcome) -> Vec<SenderRate> {
    let mut by_host = BTreeMap::new();
    run.streams
        .iter()
        .for_each(|&(host, throughput)| *by_host.entry(host).or_default() += throughput);
    let sender = |(host, throughput)| SenderRate {
        host: network.port(network.host(host).port).id(),
        throughput,
    };
    by_host.into_iter().map(sender).collect()
}

fn top_cables(
    network: &Network<'_>,
    ports: &[PortUse],
    figure: fn(&PortUse) -> f64,
) -> Vec<CableUse> {
    let mut ports: Vec<&PortUse> = ports.iter().filter(|port| figure(port) > 0.0).collect();
    ports.sort_by(|one, other| figure(other).total_cmp(&figure(one)));
    ports
        .into_iter()
        .take(CABLES_NAMED)
        .filter_map(|port| CableUse::new(network.fabric, port))
        .collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Half the width of the 95% confidence interval of the mean, by Student's t.
fn margin(values: &[f64]) -> Option<f64> {
    let freedom = values.len().checked_sub(1).filter(|&freedom| freedom > 0)? as f64;
    let mean = mean(values);
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / freedom;
    let student = match values.len() {
        2 => 12.706,
        3 => 4.303,
        4 => 3.182,
        // The first terms of its series in 1 / freedom, which are within 0.2% from here on.
        _ => {
            1.96 + 2.372 / freedom
                + 2.823 / freedom.powi(2)
                + 2.556 / freedom.powi(3)
                + 1.59 / freedom.powi(4)
        }
    };
    Some(student * (variance / values.len() as f64).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_follows_students_t() {
        assert_eq!(margin(&[1.0]), None);
        // The standard error of these is the root of a half, and t for four degrees is 2.776.
        let margin = margin(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap();
        assert!((margin / 0.5_f64.sqrt() - 2.776).abs() < 0.005, "{margin}");
    }
}
