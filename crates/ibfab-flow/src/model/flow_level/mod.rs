//! The flow-level engine, which computes rates and simulates no packets.
//!
//! [`flows`] follows each stream along the LFTs to find the ports that it loads. Endless streams
//! then get their max-min fair rates from [`max_min`]. Streams that end take as long as the most
//! loaded link needs for all the bytes that cross it, or as long as the [`critical_path`] of their
//! messages if that is more.

mod critical_path;
mod flows;
mod max_min;

use self::flows::{Flow, Flows};
use super::error::require;
use super::network::{Attached, Network};
use super::report::Outcome;
use super::units::index32;
use super::workload::{Stream, Workload};
use crate::{ModelError, PortName, PortUse, Time, Victim};

/// A victim gets less than this share of its fair rate...
const VICTIM_RATE: f64 = 0.8;
/// ...and its port waits for credit for at least this share of the time...
const VICTIM_STALL: f64 = 0.05;
/// ...though no link that it uses is as full as this.
const FULL: f64 = 0.95;

pub(crate) fn run(network: &Network<'_>, workload: &Workload) -> Result<Outcome, ModelError> {
    if network.wires.iter().any(|wire| wire.drops_packets() && wire.damage > 1e-9) {
        return Err(ModelError::NeedsPackets);
    }
    let is_solvable = network.jobs.len() == 1 || !workload.is_finite();
    require(
        is_solvable,
        "several jobs at the flow level",
        "ending",
        "endless, so simulate packets",
    )?;
    let (flows, capacities) = (Flows::new(network, workload)?, capacities(network, workload));
    let (rates, duration) = match workload.is_finite() {
        true => finish_together(network, workload, &flows, &capacities),
        false => (max_min::rates(&flows.flows, &capacities), Time::ZERO),
    };
    let port_loads = port_loads(&flows.flows, &rates, capacities.len());
    let ports = (0..).zip(port_loads).map(|(port, gbps)| PortUse {
        port: network.port(port).id(),
        busy: gbps / network.wire(port).gbps,
        stalled: 0.0,
        xmit_wait: 0,
    });
    let streams = workload.streams.iter().zip(&flows.of_stream).map(|(stream, &flow)| {
        let delivered = rates[flow] * (1.0 - flows.flows[flow].lost);
        (stream.source, delivered / network.wire(network.host(stream.source).port).gbps)
    });
    let unroutable = flows.of_stream.iter().map(|&flow| flows.flows[flow].lost).sum::<f64>()
        / workload.streams.len() as f64;
    Ok(Outcome {
        streams: streams.collect(),
        ports: ports.collect(),
        measured: duration,
        completion: (workload.is_finite() && unroutable == 0.0).then_some(duration),
        is_unfinished: workload.is_finite() && unroutable > 0.0,
        unroutable,
        ..Outcome::default()
    })
}

/// The streams of a packet-level run that congestion elsewhere holds back, the worst first.
pub(crate) fn find_victims(
    network: &Network<'_>,
    workload: &Workload,
    run: &Outcome,
) -> Vec<Victim> {
    let is_stalled =
        |host: u32| run.ports[network.host(host).port as usize].stalled >= VICTIM_STALL;
    let is_short = |(stream, &(host, got)): (&Stream, &(u32, f64))| {
        is_stalled(host) && got < VICTIM_RATE * stream.load
    };
    if workload.is_finite() || !workload.streams.iter().zip(&run.streams).any(is_short) {
        return Vec::new();
    }
    let Ok(flows) = Flows::new(network, workload) else { return Vec::new() };
    let capacities = capacities(network, workload);
    let rates = max_min::rates(&flows.flows, &capacities);
    let is_full = |port: u32| {
        run.ports[port as usize].busy * network.wire(port).gbps >= FULL * capacities[port as usize]
    };
    let meets_full_cable: Vec<bool> =
        flows.flows.iter().map(|flow| flow.ports.iter().any(|&(port, _)| is_full(port))).collect();

    let mut victims = Vec::new();
    for (&(host, throughput), &flow) in run.streams.iter().zip(&flows.of_stream) {
        let port = network.host(host).port;
        let fair_throughput =
            rates[flow] * (1.0 - flows.flows[flow].lost) / network.wire(port).gbps;
        if is_stalled(host) && throughput < VICTIM_RATE * fair_throughput && !meets_full_cable[flow]
        {
            victims.push(Victim {
                host: PortName::new(network.port(port)),
                throughput,
                fair_throughput,
            });
        }
    }
    victims.sort_by(|one, other| {
        (one.throughput / one.fair_throughput)
            .total_cmp(&(other.throughput / other.fair_throughput))
    });
    victims
}

/// What each port can send, in Gb/s: its line rate, or less if credit or its receiver holds it
/// back.
fn capacities(network: &Network<'_>, workload: &Workload) -> Vec<f64> {
    let bytes = workload.packet_bytes(&workload.streams[0]);
    let capacity = |port| {
        let (held, drain) = match network.far_end(port) {
            Some(Attached::Switch(_)) => (network.settings.switch_delay, 1.0),
            Some(Attached::Host(host)) => (Time::ZERO, network.host(host).drain),
            _ => (Time::ZERO, 1.0),
        };
        network.wire(port).gbps * network.wire(port).usable_share(bytes, held).min(drain)
    };
    (0..index32(network.ports.len())).map(capacity).collect()
}

/// The sum at each port of each flow's `amount` times the share of it that leaves there.
fn port_loads(flows: &[Flow], amounts: &[f64], ports: usize) -> Vec<f64> {
    let mut port_loads = vec![0.0; ports];
    for (flow, amount) in flows.iter().zip(amounts) {
        for &(port, weight) in &flow.ports {
            port_loads[port as usize] += amount * f64::from(weight);
        }
    }
    port_loads
}

/// The least time in which all flows can be carried, and their mean rates over it.
fn finish_together(
    network: &Network<'_>,
    workload: &Workload,
    flows: &Flows,
    capacities: &[f64],
) -> (Vec<f64>, Time) {
    let (for_chains, flows) = (critical_path::longest(network, workload, flows), &flows.flows);
    let bits = |flow: &Flow| {
        let stream = &workload.streams[flow.stream];
        let (total, message) = (stream.total_bytes.unwrap_or(0), stream.message_bytes);
        8.0 * (total / message * workload.wire_bytes(message)
            + workload.wire_bytes(total % message)) as f64
    };
    let bits: Vec<f64> = flows.iter().map(bits).collect();
    let for_cables = port_loads(flows, &bits, network.ports.len())
        .into_iter()
        .zip(capacities)
        .map(|(bits, gbps)| bits / gbps);
    let for_senders = flows.iter().zip(&bits).map(|(flow, bits)| bits / flow.demand);
    let nanos = for_cables.chain(for_senders).fold(for_chains, f64::max);
    (bits.iter().map(|bits| bits / nanos).collect(), Time::from_nanos_f64(nanos))
}
