//! Turns streams into flows: for each stream, the ports that its traffic leaves by, and what share
//! of the traffic leaves by each.
//!
//! A stream with many destinations keeps its mix of destinations whatever its rate, as it does at
//! the packet level. Such a stream touches most of the fabric. To save memory, equal streams of
//! neighbouring hosts are therefore bundled into one flow, and get the same rate.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};

use fixedbitset::FixedBitSet;
use ibfab_wire::Lid;
use rayon::prelude::*;

use crate::ModelError;
use crate::model::network::{Attached, Forwarding, Network};
use crate::model::units::index32;
use crate::model::workload::{Stream, Targets, Workload};

/// Bundles span several leaves where one for each leaf would take more entries than this.
const BUNDLED_ENTRIES: usize = 16_000_000;
const MOST_ENTRIES: usize = 100_000_000;
/// The most pairs of leaves times switches that adaptive routing is followed over.
const MOST_ADAPTIVE_STEPS: usize = 2_000_000_000;

/// One stream, or a bundle of like ones.
#[derive(Debug)]
pub(super) struct Flow {
    /// One of its streams.
    pub(super) stream: usize,
    /// What each of its streams offers, in Gb/s.
    pub(super) demand: f64,
    /// How many times the rate of one of its streams is that to the stream's main destination.
    pub(super) pairs: f64,
    /// The share of its traffic that never arrives, for lack of a route.
    pub(super) lost: f64,
    /// What leaves by each port when each of its streams sends at a rate of 1.
    pub(super) ports: Vec<(u32, f32)>,
}

#[derive(Debug)]
pub(super) struct Flows {
    pub(super) flows: Vec<Flow>,
    pub(super) of_stream: Vec<usize>,
}

impl Flows {
    /// The flows as they are once every pull and reroute has happened.
    pub(super) fn new(network: &Network<'_>, workload: &Workload) -> Result<Self, ModelError> {
        let bundles = bundle(network, workload)?;
        let mut of_stream = vec![0; workload.streams.len()];
        for (flow, streams) in bundles.iter().enumerate() {
            streams.iter().for_each(|&stream| of_stream[stream] = flow);
        }
        let mut everyone: Vec<u32> = (0..index32(network.hosts.len())).collect();
        for job in &network.jobs {
            everyone[job.start as usize..job.end as usize].sort_by_key(|&it| network.host(it).leaf);
        }
        let entries = AtomicUsize::new(0);
        let flows = bundles.par_iter().map_init(
            || FlowTracer::new(network, workload),
            |tracer, streams| {
                let job = &network.jobs[workload.streams[streams[0]].job];
                let flow =
                    tracer.trace_bundle(streams, &everyone[job.start as usize..job.end as usize]);
                let entries =
                    entries.fetch_add(flow.ports.len(), Ordering::Relaxed) + flow.ports.len();
                if entries > MOST_ENTRIES { Err(ModelError::TooManyPaths) } else { Ok(flow) }
            },
        );
        Ok(Self { flows: flows.collect::<Result<_, _>>()?, of_stream })
    }
}

/// The streams of each flow. Those of a bundle are in the order of their leaves.
fn bundle(network: &Network<'_>, workload: &Workload) -> Result<Vec<Vec<usize>>, ModelError> {
    let is_spread = |&id: &usize| {
        matches!(workload.streams[id].targets, Targets::AnyOf { .. } | Targets::EachInTurn)
    };
    let (mut spread, single): (Vec<_>, Vec<_>) = (0..workload.streams.len()).partition(is_spread);
    let pulled = network.pulled_ports();
    let host = |id: usize| network.host(workload.streams[id].source);
    let kind = |id: usize| {
        let set = match workload.streams[id].targets {
            Targets::AnyOf { set, .. } => Some(set),
            _ => None,
        };
        (
            workload.streams[id].job,
            set,
            network.ports[host(id).port as usize].wire,
            pulled.contains(&host(id).port),
        )
    };
    spread.sort_by_key(|&id| (kind(id), host(id).leaf));

    let leaves = spread.chunk_by(|&one, &other| host(one).leaf == host(other).leaf).count();
    if network.forwarding.adaptive.is_some()
        && leaves * leaves * network.switches.len() > MOST_ADAPTIVE_STEPS
    {
        return Err(ModelError::TooManyPaths);
    }
    let leaves_in_bundle = (leaves * network.ports.len()).div_ceil(BUNDLED_ENTRIES).max(1);
    let mut bundles: Vec<Vec<usize>> = single.into_iter().map(|id| vec![id]).collect();
    for alike in spread.chunk_by(|&one, &other| kind(one) == kind(other)) {
        let by_leaf: Vec<_> =
            alike.chunk_by(|&one, &other| host(one).leaf == host(other).leaf).collect();
        bundles.extend(by_leaf.chunks(leaves_in_bundle).map(<[_]>::concat));
    }
    Ok(bundles)
}

#[expect(clippy::cast_possible_truncation, reason = "there are millions, and 7 digits will do")]
fn to_f32(weight: f64) -> f32 {
    weight as f32
}

/// Follows traffic through the fabric, adding up what leaves by each port.
struct FlowTracer<'a> {
    network: &'a Network<'a>,
    workload: &'a Workload,
    forwarding: &'a Forwarding<'a>,
    dead: FixedBitSet,
    weights: Vec<f64>,
    touched: Vec<u32>,
    lost: f64,
}

impl<'a> FlowTracer<'a> {
    fn new(network: &'a Network<'a>, workload: &'a Workload) -> Self {
        Self {
            network,
            workload,
            forwarding: network.reroute.as_ref().map_or(&network.forwarding, |(_, after)| after),
            dead: network.pulled_ports().into_iter().map(|port| port as usize).collect(),
            weights: vec![0.0; network.ports.len()],
            touched: Vec::new(),
            lost: 0.0,
        }
    }

    fn trace_bundle(&mut self, streams: &[usize], everyone: &[u32]) -> Flow {
        let (network, stream) = (self.network, &self.workload.streams[streams[0]]);
        let sources: Vec<u32> =
            streams.iter().map(|&id| self.workload.streams[id].source).collect();
        for sources in
            sources.chunk_by(|&one, &other| network.host(one).leaf == network.host(other).leaf)
        {
            if sources.iter().all(|&source| self.leave_by(network.host(source).port, 1.0)) {
                self.trace_from_leaf(stream, sources, everyone);
            } else {
                self.lost += (sources.len() - 1) as f64;
            }
        }
        let pairs = self.pairs(stream);
        let ports = self
            .touched
            .drain(..)
            .map(|port| (port, to_f32(mem::take(&mut self.weights[port as usize]))));
        Flow {
            stream: streams[0],
            demand: stream.load * network.wire(network.host(stream.source).port).gbps,
            pairs,
            lost: (mem::take(&mut self.lost) / streams.len() as f64).min(1.0),
            ports: ports.collect(),
        }
    }

    fn pairs(&self, stream: &Stream) -> f64 {
        let others = (self.network.jobs[stream.job].len() - 1) as f64;
        match stream.targets {
            Targets::One(_) | Targets::Everyone => 1.0,
            Targets::EachInTurn => others,
            Targets::AnyOf { set, chance } => {
                let near = (self.workload.sets[set as usize].len() - 1).max(1) as f64;
                1.0 / (chance / near + (1.0 - chance) / others)
            }
        }
    }

    fn trace_from_leaf(&mut self, stream: &Stream, sources: &[u32], everyone: &[u32]) {
        match stream.targets {
            Targets::One(target) => self.trace_to_leaf(stream.source, &[(target, 1.0)]),
            Targets::AnyOf { set, chance } => {
                self.spread(sources, &self.workload.sets[set as usize], chance);
                self.spread(sources, everyone, 1.0 - chance);
            }
            Targets::EachInTurn => self.spread(sources, everyone, 1.0),
            Targets::Everyone => self.trace_multicast(stream.source),
        }
    }

    /// Each of `sources` sends `share` in equal parts to the `targets` but itself, which is one.
    fn spread(&mut self, sources: &[u32], targets: &[u32], share: f64) {
        if share == 0.0 {
            return;
        }
        let (network, part) = (self.network, share / (targets.len() - 1) as f64);
        let mut weighted = Vec::new();
        for targets in
            targets.chunk_by(|&one, &other| network.host(one).leaf == network.host(other).leaf)
        {
            let is_own_leaf = network.host(targets[0]).leaf == network.host(sources[0]).leaf;
            let senders =
                |target| sources.len() - usize::from(is_own_leaf && sources.contains(target));
            weighted.clear();
            weighted.extend(targets.iter().map(|target| (*target, part * senders(target) as f64)));
            self.trace_to_leaf(sources[0], &weighted);
        }
    }

    /// Follows traffic from the leaf of `source` to some hosts of one leaf.
    fn trace_to_leaf(&mut self, source: u32, targets: &[(u32, f64)]) {
        let Some(start) = self.network.host(source).leaf else { return };
        let total: f64 = targets.iter().map(|&(_, weight)| weight).sum();
        let is_adapted = self.follow_choices(source, targets[0].0, total);
        for &(target, weight) in targets.iter().filter(|&&(_, weight)| weight > 0.0) {
            let host = self.network.host(target);
            let start = if is_adapted { host.leaf.unwrap_or(start) } else { start };
            for path in 0..host.lids {
                self.follow_tables(
                    start,
                    Lid::new(host.lid.get() + path),
                    target,
                    weight / f64::from(host.lids),
                );
            }
        }
    }

    fn follow_tables(&mut self, mut switch: u32, lid: Lid, target: u32, weight: f64) {
        for _ in 0..self.network.switches.len() {
            let Some(port) = self.network.table_port(self.forwarding.routes, switch, lid) else {
                break;
            };
            if !self.leave_by(port, weight) {
                return;
            }
            match self.network.far_end(port) {
                Some(Attached::Switch(next)) => switch = next,
                Some(Attached::Host(host)) if host == target => return,
                _ => break,
            }
        }
        self.lost += weight;
    }

    /// Follows adaptive routing to the target's leaf, as an equal split at every switch, if it has
    /// a choice at the first.
    fn follow_choices(&mut self, source: u32, target: u32, weight: f64) -> bool {
        let (network, from, to) =
            (self.network, self.network.host(source), self.network.host(target));
        let (Some(choices), Some(start), Some(leaf)) =
            (&self.forwarding.adaptive, from.leaf, to.leaf)
        else {
            return false;
        };
        let layer = network.layer(self.forwarding.routes, source, to.lid);
        if weight == 0.0 || choices.ports(network, layer, from.port, start, leaf).next().is_none() {
            return false;
        }
        // Traffic that meets again at a switch goes on as one, by the choices of its first part.
        let (mut front, mut ports) = (vec![(start, from.port, weight)], Vec::new());
        while front.first().is_some_and(|&(switch, ..)| switch != leaf) {
            let mut next = Vec::new();
            for parts in front.chunk_by(|one, other| one.0 == other.0) {
                let (switch, came_by, _) = parts[0];
                ports.clear();
                ports.extend(choices.ports(network, layer, came_by, switch, leaf));
                if ports.iter().any(|&port| !self.dead.contains(port as usize)) {
                    ports.retain(|&port| !self.dead.contains(port as usize));
                }
                let part =
                    parts.iter().map(|&(.., weight)| weight).sum::<f64>() / ports.len() as f64;
                for &port in &ports {
                    if let (true, Some(Attached::Switch(far))) =
                        (self.leave_by(port, part), network.far_end(port))
                    {
                        next.push((far, port, part));
                    }
                }
            }
            next.sort_by_key(|&(switch, ..)| switch);
            front = next;
        }
        true
    }

    fn trace_multicast(&mut self, source: u32) {
        let (network, tree) = (self.network, &self.workload.multicast_ports);
        let (mut pending, mut reached) = (vec![network.host(source).port], 0);
        while let Some(port) = pending.pop() {
            let Some(Attached::Switch(switch)) = network.far_end(port) else {
                reached += 1;
                continue;
            };
            for onward in network.switches[switch as usize].clone() {
                if onward != network.peer(port)
                    && tree.contains(onward as usize)
                    && self.leave_by(onward, 1.0)
                {
                    pending.push(onward);
                }
            }
        }
        self.lost = 1.0 - f64::from(reached) / (network.hosts.len() - 1) as f64;
    }

    /// Adds traffic to a port, and says whether it gets across.
    #[inline]
    fn leave_by(&mut self, port: u32, weight: f64) -> bool {
        if self.dead.contains(port as usize) {
            self.lost += weight;
            return false;
        }
        let sum = &mut self.weights[port as usize];
        if *sum == 0.0 {
            self.touched.push(port);
        }
        *sum += weight;
        true
    }
}
