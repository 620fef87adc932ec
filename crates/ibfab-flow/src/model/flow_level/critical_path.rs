//! Computes the critical path of a collective: the least time that it takes because its messages
//! wait for each other.

use super::flows::{Flow, Flows};
use crate::model::network::{Attached, Network};
use crate::model::workload::{Stream, Workload};

/// The longest chain of messages that each wait for the one before, on an idle fabric, in ns.
pub(super) fn longest(network: &Network<'_>, workload: &Workload, flows: &Flows) -> f64 {
    let streams = &workload.streams;
    if streams.iter().all(|stream| stream.after.is_empty()) {
        return 0.0;
    }
    let host_delay = network.settings.host_delay.as_nanos_f64();
    let step = |(stream, &flow): (&Stream, &usize)| {
        idle_latency(network, workload, stream, &flows.flows[flow]) + host_delay
    };
    let steps: Vec<f64> = streams.iter().zip(&flows.of_stream).map(step).collect();
    // Only the ring AllReduce has a head start. Its critical path goes round the ring, and advances
    // by one host with each message.
    let chain = if streams[0].head_start > 0 {
        let messages = streams[0].total_bytes.unwrap_or(0) / streams[0].message_bytes;
        messages as f64 * steps.iter().sum::<f64>() / steps.len() as f64
    } else {
        let mut known = vec![None; streams.len()];
        (0..streams.len()).map(|id| first_ends(id, streams, &steps, &mut known)).fold(0.0, f64::max)
    };
    // The last message is not passed on.
    chain - host_delay
}

/// When a stream's first message can be passed on.
fn first_ends(id: usize, streams: &[Stream], steps: &[f64], known: &mut [Option<f64>]) -> f64 {
    if let Some(end) = known[id] {
        return end;
    }
    let leaders = streams[id].after.iter();
    let inputs = leaders.map(|&leader| first_ends(leader as usize, streams, steps, known));
    let end = inputs.fold(0.0, f64::max) + steps[id];
    *known[id].insert(end)
}

/// How long one message takes to arrive whole, if nothing is in its way.
fn idle_latency(network: &Network<'_>, workload: &Workload, stream: &Stream, flow: &Flow) -> f64 {
    let payload = stream.message_bytes.min(stream.total_bytes.unwrap_or(u64::MAX));
    let bits = 8.0 * workload.wire_bytes(payload) as f64;
    let (mut delay, mut sending) = (0.0, 0.0);
    for &(port, share) in &flow.ports {
        let (wire, share) = (network.wire(port), f64::from(share));
        delay += share * wire.flight.as_nanos_f64();
        if let Some(Attached::Switch(_)) = network.far_end(port) {
            delay += share * network.settings.switch_delay.as_nanos_f64();
        }
        sending = f64::max(sending, share * bits / wire.gbps);
    }
    delay + sending
}
