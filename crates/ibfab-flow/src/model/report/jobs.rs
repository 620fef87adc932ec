//! The throughput, latency and completion time of each job in a report.

use std::fmt;

use ibfab_wire::Escaped;

use super::{Outcome, Percent, mean, senders};
use crate::Time;
use crate::model::network::{Attached, Network};

/// What one [`TrafficJob`](crate::TrafficJob) got, as a mean over the runs.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct JobReport {
    /// Its name.
    pub name: String,
    /// The name of its pattern.
    pub pattern: String,
    /// How many hosts it has.
    pub hosts: usize,
    /// The share of line rate that its senders offered.
    pub load: f64,
    /// The share of line rate that they got delivered, on average, while the job lasted.
    pub throughput: f64,
    /// The same for the sender that got least.
    pub least_throughput: f64,
    /// At the packet level, the mean time from a message being ready to its arriving whole.
    #[cfg_attr(feature = "serde", serde(rename = "mean_message_latency_ns"))]
    pub mean_message_latency: Option<Time>,
    /// When its last message arrived, if it ends and finished in every run.
    #[cfg_attr(feature = "serde", serde(rename = "completion_time_ns"))]
    pub completion_time: Option<Time>,
}

impl JobReport {
    pub(super) fn all(network: &Network<'_>, runs: &[Outcome]) -> Vec<Self> {
        (0..network.settings.jobs.len()).map(|job| Self::new(network, runs, job)).collect()
    }

    fn new(network: &Network<'_>, runs: &[Outcome], index: usize) -> Self {
        let (job, hosts) = (&network.settings.jobs[index], &network.jobs[index]);
        let end = |run: &Outcome| run.jobs.get(index).filter(|it| it.are_all).map(|it| it.last);
        let rates_in = |run: &Outcome| -> Vec<f64> {
            let lasted = end(run).map_or(1.0, |end| end.share_of(run.measured));
            let own = senders(network, run).into_iter().filter(|sender| {
                let attached = network.ports[sender.host.index()].attached;
                matches!(attached, Attached::Host(host) if hosts.contains(&host))
            });
            own.map(|sender| sender.throughput / lasted).collect()
        };
        let rates: Vec<_> = runs.iter().map(rates_in).collect();
        let over_runs = |sum_up: fn(&[f64]) -> f64| {
            mean(&rates.iter().map(|rates| sum_up(rates)).collect::<Vec<_>>())
        };
        let deliveries = || runs.iter().filter_map(|run| run.jobs.get(index));
        let messages: u64 = deliveries().map(|it| it.messages).sum();
        let latency = deliveries().map(|it| it.latency_nanos).sum::<f64>() / messages as f64;
        let ends: Option<Vec<_>> = runs.iter().map(|it| end(it).map(Time::as_nanos_f64)).collect();
        Self {
            name: job.name.clone(),
            pattern: job.pattern.to_string(),
            hosts: job.hosts.len(),
            load: job.load * network.settings.load,
            throughput: over_runs(mean),
            least_throughput: over_runs(|rates| {
                rates.iter().copied().fold(f64::INFINITY, f64::min)
            }),
            mean_message_latency: (messages > 0).then(|| Time::from_nanos_f64(latency)),
            completion_time: ends.as_deref().map(mean).map(Time::from_nanos_f64),
        }
    }
}

pub(super) fn write_table(f: &mut fmt::Formatter<'_>, jobs: &[JobReport]) -> fmt::Result {
    if !jobs.is_empty() {
        writeln!(f, "\nJobs\n   hosts     load      got  slowest     latency  completion  job")?;
    }
    let show = |time: Option<Time>| time.map_or_else(|| "-".to_owned(), |time| time.to_string());
    jobs.iter().try_for_each(|job| {
        let [load, got, least] = [job.load, job.throughput, job.least_throughput].map(Percent);
        let [latency, end] = [job.mean_message_latency, job.completion_time].map(show);
        let (hosts, name) = (job.hosts, Escaped(&job.name));
        writeln!(f, "{hosts:>8} {load:>8} {got:>8} {least:>8} {latency:>11} {end:>11}  {name}")
    })
}
