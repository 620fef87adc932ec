//! The raw result of one run. Both engines fill it in, and a report sums up those of all runs.

use super::{Deadlock, Latencies, Losses, PortUse, Victim};
use crate::Time;

/// What one run gave.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// For each stream, its host and the share of that host's line rate that was delivered.
    pub(crate) streams: Vec<(u32, f64)>,
    /// For each port, with a cable or without.
    pub(crate) ports: Vec<PortUse>,
    pub(crate) measured: Time,
    pub(crate) completion: Option<Time>,
    pub(crate) is_unfinished: bool,
    pub(crate) unroutable: f64,
    pub(crate) packet_hops: u64,
    pub(crate) packets: Option<Packets>,
    pub(crate) losses: Losses,
    pub(crate) deadlock: Option<Deadlock>,
    pub(crate) victims: Vec<Victim>,
    /// At the packet level, for each job.
    pub(crate) jobs: Vec<Deliveries>,
}

/// What only the packet level knows of deliveries.
#[derive(Debug)]
pub(crate) struct Packets {
    pub(crate) latencies: Latencies,
    pub(crate) message_latencies: Latencies,
    pub(crate) reordered: u64,
    pub(crate) reorder_depth: u64,
}

/// The messages of one job that arrived in one run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Deliveries {
    pub(crate) messages: u64,
    pub(crate) latency_nanos: f64,
    pub(crate) last: Time,
    /// Whether the job ends, and these are all its messages.
    pub(crate) are_all: bool,
}
