//! Loads the state of the next events into the processor's cache. Nothing here changes the
//! simulation.
//!
//! A large fabric does not fit the cache, and each event waits for a chain of dependent loads. The
//! chains of different events are independent. Walking many of them one step at a time, in loops
//! without branches, lets their cache misses overlap.

use std::hint::black_box;

use ibfab_wire::Vl;

use super::Simulation;
use super::packet::Origin;
use super::port::PortVl;
use crate::model::network::Attached;
use crate::model::units::index32;

/// What this many events touch still fits the first level of the cache.
const BATCH: usize = 24;
/// With fewer events of a kind waiting, the fabric is so small that it stays in the cache.
pub(super) const PREFETCH_THRESHOLD: usize = 8 * BATCH;

type Batch = [u32; BATCH];

impl Simulation<'_> {
    /// Reloads this shard's state, which other shards have evicted from the cache. Nearly all of it
    /// will be needed, and it is far quicker to read in order.
    pub(super) fn prefetch_shard(&self) {
        let ports = self.ports.iter().fold(0, |all, port| all ^ port.peer);
        black_box(self.port_vls.iter().fold(ports, |all, port_vl| all ^ port_vl.queued_blocks));
        for &stream in &self.shard.streams {
            let stream = &self.workload.streams[stream as usize];
            black_box((stream.load, stream.total_bytes, stream.after.len(), stream.class));
            black_box(self.port_of(stream.source));
        }
        self.hosts.prefetch();
        self.connections.prefetch(self.shard.streams.len());
    }

    #[inline(never)]
    pub(super) fn prefetch_at_switch(&mut self) {
        let packets = self.at_switch.preview();
        let inputs = follow(&packets, |packet| self.packets[packet].input);
        black_box(follow(&inputs, |port| self.read_port(port)));
        let outputs = follow(&packets, |packet| self.table_output(packet).unwrap_or(0));
        black_box(follow(&outputs, |port| self.read_port(port)));
        let queues = outputs.iter().zip(packets);
        black_box(queues.fold(0, |all, (&output, packet)| {
            all ^ self.virtual_queues.peek(output, &self.packets[packet])
        }));
    }

    #[inline(never)]
    pub(super) fn prefetch_at_host(&mut self) {
        let packets = self.at_host.preview();
        let bytes_of = |&packet: &u32| match self.packets[packet].origin {
            Origin::Untracked { stream, .. } => self.counters.stream_bytes[stream as usize],
            Origin::Tracked { .. } => 0,
        };
        black_box(packets.iter().map(bytes_of).fold(0, |all, bytes| all ^ bytes));
        self.prefetch_release(&follow(&packets, |packet| self.packets[packet].input));
    }

    #[inline(never)]
    pub(super) fn prefetch_idle(&mut self) {
        let ports = self.idle.preview();
        // A packet at its source holds no room, and an empty VL has no packet: any other will do.
        let last_port = index32(self.ports.len() - 1);
        let inputs = follow(&ports, |port| self.ports[port as usize].holding.input.min(last_port));
        let next = follow(&ports, |port| self.first_port_vl(port).round_robin.first().unwrap_or(0));
        black_box(follow(&next, |packet| self.packets[packet].behind));
        self.prefetch_release(&inputs);
    }

    #[inline(always)]
    fn prefetch_release(&self, inputs: &Batch) {
        let senders = follow(inputs, |port| {
            let state = &self.ports[port as usize];
            if state.peer_shard == self.place { state.peer } else { port }
        });
        black_box(follow(inputs, |port| self.first_port_vl(port).queued_blocks));
        black_box(follow(&senders, |port| self.first_port_vl(port).queued_blocks));
    }

    #[inline(always)]
    fn first_port_vl(&self, port: u32) -> &PortVl {
        &self.port_vls[self.port_vl_index(port, Vl::ZERO)]
    }

    #[inline(always)]
    fn read_port(&self, port: u32) -> u32 {
        self.ports[port as usize].peer ^ self.first_port_vl(port).queued_blocks
    }

    #[inline(always)]
    fn table_output(&self, packet: u32) -> Option<u32> {
        let packet = &self.packets[packet];
        let Attached::Switch(switch) = self.ports[packet.input as usize].attached else {
            return None;
        };
        Some(
            self.network.table_entry(self.forwarding.routes, switch, packet.dlid)?
                - self.first_port,
        )
    }
}

/// Takes one step along each chain of loads. `array::map` would leave a call in the loop.
#[inline(always)]
fn follow(subjects: &Batch, link: impl Fn(u32) -> u32) -> Batch {
    let mut found = *subjects;
    for subject in &mut found {
        *subject = link(*subject);
    }
    found
}
