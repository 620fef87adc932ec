//! The counters of a run, and the lengths of its warm-up and of its measured period.

use std::mem;

use super::Simulation;
use super::packet::Packet;
use crate::model::network::Network;
use crate::model::report::{Deliveries, Latencies, Outcome, Packets};
use crate::model::units::whole;
use crate::model::workload::{Stream, Targets, Workload};
use crate::protocol::blocks_for;
use crate::{Losses, PortUse, Time};

/// How long endless traffic warms up, and how long it is then measured.
pub(super) fn periods(network: &Network<'_>, workload: &Workload) -> (Time, Time) {
    let (usual, stream) = (network.usual_wire(), &workload.streams[0]);
    let bytes = workload.packet_bytes(stream);

    let packet = usual.time_for(bytes);
    let message = packet * stream.message_bytes.div_ceil(workload.mtu.into());
    let buffer = packet * (usual.buffer_blocks / u32::from(blocks_for(bytes))).into();
    let round_trip =
        network.wires.iter().map(|wire| wire.round_trip(bytes)).max().unwrap_or_default();
    let pulls = network.pulls.iter().map(|&(at, _)| at);
    let last_change =
        pulls.chain(network.reroute.as_ref().map(|&(at, _)| at)).max().unwrap_or_default();

    let settings = network.settings;
    let warm_up = (packet * 300).max(message * 6).max(buffer * 20).max(round_trip * 15);
    let duration = (packet * 1000).max(message * 20).max(round_trip * 50).max(last_change * 2);
    (settings.warm_up.unwrap_or(warm_up), settings.duration.unwrap_or(duration))
}

/// The times when a port had a packet, and sent nothing for lack of credit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stalls {
    total: Time,
    /// When the present one began, if there is one.
    since: Time,
    /// PortXmitWait: the ticks that lay wholly within one.
    ticks: u64,
}

impl Stalls {
    pub(super) const NONE: Self = Self { total: Time::ZERO, since: Time::NEVER, ticks: 0 };

    pub(super) fn begin(&mut self, now: Time) {
        self.since = self.since.min(now);
    }

    pub(super) fn end(&mut self, now: Time, tick: Time) {
        let since = mem::replace(&mut self.since, Time::NEVER);
        if since < now {
            self.total += now - since;
            let (first_tick, last_tick) =
                (since.as_picos().div_ceil(tick.as_picos()), now.as_picos() / tick.as_picos());
            self.ticks += last_tick.saturating_sub(first_tick);
        }
    }
}

/// The counts of the measured time, but for `packet_hops`, which includes the warm-up.
#[derive(Debug)]
pub(super) struct Counters {
    since: Time,
    pub(super) packet_hops: u64,
    pub(super) last_delivery: Time,
    pub(super) losses: Losses,
    /// The bytes delivered for each stream, with headers.
    pub(super) stream_bytes: Vec<u64>,
    packets: Packets,
    jobs: Vec<Deliveries>,
}

impl Counters {
    pub(super) fn new(workload: &Workload) -> Self {
        Self {
            since: Time::ZERO,
            packet_hops: 0,
            last_delivery: Time::ZERO,
            losses: Losses::default(),
            stream_bytes: vec![0; workload.streams.len()],
            jobs: vec![Deliveries::default(); workload.streams.last().map_or(0, |it| it.job + 1)],
            packets: Packets {
                latencies: Latencies::new(),
                message_latencies: Latencies::new(),
                reordered: 0,
                reorder_depth: 0,
            },
        }
    }

    fn add(&mut self, other: &Self) {
        self.packet_hops += other.packet_hops;
        self.losses = self.losses.plus(other.losses);
        self.stream_bytes.iter_mut().zip(&other.stream_bytes).for_each(|(all, more)| *all += more);
        self.packets.latencies.add(&other.packets.latencies);
        self.packets.message_latencies.add(&other.packets.message_latencies);
        self.packets.reordered += other.packets.reordered;
        self.packets.reorder_depth = self.packets.reorder_depth.max(other.packets.reorder_depth);
        for (all, more) in self.jobs.iter_mut().zip(&other.jobs) {
            (all.messages, all.last) = (all.messages + more.messages, all.last.max(more.last));
            all.latency_nanos += more.latency_nanos;
        }
    }

    #[inline]
    pub(super) fn count_packet(
        &mut self,
        stream: u32,
        packet: &Packet,
        now: Time,
        overtaken_by: u64,
    ) {
        self.stream_bytes[stream as usize] += u64::from(packet.bytes);
        self.packets.latencies.record(now - packet.sent_at);
        self.packets.reordered += u64::from(overtaken_by > 0);
        self.packets.reorder_depth = self.packets.reorder_depth.max(overtaken_by);
    }

    #[inline]
    pub(super) fn count_message(&mut self, job: usize, now: Time, ready_at: Time) {
        let job = &mut self.jobs[job];
        (job.messages, job.last) = (job.messages + 1, now);
        job.latency_nanos += (now - ready_at).as_nanos_f64();
        self.last_delivery = now;
        self.packets.message_latencies.record(now - ready_at);
    }
}

impl Simulation<'_> {
    /// Forgets the warm-up.
    pub(super) fn start_measuring(&mut self, now: Time) {
        self.now = now;
        self.counters = Counters {
            since: self.now,
            packet_hops: self.counters.packet_hops,
            ..Counters::new(self.workload)
        };
        for (port, stalls) in self.ports.iter_mut().zip(&mut self.stalls) {
            port.busy = port.busy_until - self.now;
            *stalls = Stalls { since: stalls.since.max(self.now), ..Stalls::NONE };
        }
    }
}

/// What the shards of a run that ended `now` have counted together.
pub(super) fn outcome(mut shards: Vec<Simulation<'_>>, now: Time, is_finished: bool) -> Outcome {
    let Simulation { network, workload, sharding, .. } = shards[0];
    let mut counters = Counters { since: shards[0].counters.since, ..Counters::new(workload) };
    shards.iter().for_each(|shard| counters.add(&shard.counters));
    let measured = now - counters.since;
    let ports = (0..).zip(&sharding.ports).map(|(id, &(shard, place))| {
        let shard = &mut shards[usize::from(shard)];
        let (port, stalls) = (&shard.ports[place as usize], &mut shard.stalls[place as usize]);
        stalls.end(now, network.settings.tick);
        PortUse {
            port: network.port(id).id(),
            busy: (port.busy - (port.busy_until - now)).share_of(measured),
            stalled: stalls.total.share_of(measured),
            xmit_wait: u32::try_from(stalls.ticks).unwrap_or(u32::MAX),
        }
    });
    let streams = workload.streams.iter().zip(&counters.stream_bytes).map(|(stream, &bytes)| {
        let receivers =
            if stream.targets == Targets::Everyone { network.hosts.len() - 1 } else { 1 };
        let gbps = network.wire(network.host(stream.source).port).gbps;
        let at_line_rate = Time::from_picos(whole(8e3 * bytes as f64 / receivers as f64 / gbps));
        (stream.source, at_line_rate.share_of(measured))
    });
    let by_job = workload.streams.chunk_by(|one, other| one.job == other.job);
    for (job, streams) in counters.jobs.iter_mut().zip(by_job) {
        let all = streams.iter().map(Stream::messages).fold(0, u64::saturating_add);
        job.are_all = workload.is_finite() && job.messages == all;
    }
    Outcome {
        streams: streams.collect(),
        ports: ports.collect(),
        measured,
        completion: is_finished.then_some(measured),
        is_unfinished: workload.is_finite() && !is_finished,
        packet_hops: counters.packet_hops,
        packets: Some(counters.packets),
        losses: counters.losses,
        jobs: counters.jobs,
        ..Outcome::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_ticks_of_waiting_count() {
        let (mut stalls, tick) = (Stalls::NONE, Time::from_nanos(4));
        for (from, to) in [(1, 7), (9, 21)] {
            stalls.begin(Time::from_nanos(from));
            stalls.end(Time::from_nanos(to), tick);
        }
        assert_eq!((stalls.total, stalls.ticks), (Time::from_nanos(18), 2));
    }
}
