//! Detects a deadlock, even while other traffic still moves.
//!
//! A channel is one VL of one port. It is blocked for good if the buffer that it sends to is so
//! full of packets which wait for blocked channels that its next packet can never fit. The search
//! starts with all channels that lack credit, and removes those for which this does not hold, until
//! none can be removed. The remaining wait-for graph has a cycle. No timer is involved.

use std::collections::{BTreeMap, BTreeSet};
use std::{iter, mem};

use ibfab_wire::Vl;

use super::Simulation;
use super::packet::NONE;
use crate::model::network::{Attached, Network};
use crate::model::units::index32;
use crate::{Deadlock, PortName, Time};

/// A port that sends, by its number in the network, and its VL.
type Channel = (u32, Vl);

/// A packet in the buffer that some channel sends to.
struct BufferedPacket {
    waits_for: Channel,
    blocks: u32,
    /// The copies of a multicast packet have the same number here, and take room only once.
    sharers: u32,
}

#[derive(Default)]
struct WaitForGraph {
    /// The channels that lack credit, each with the blocks of its next packet.
    blocked: BTreeMap<Channel, u16>,
    /// The packets that wait for those, by the channel that brought them.
    buffered_packets: BTreeMap<Channel, Vec<BufferedPacket>>,
}

/// Unless it is `thorough`, the search leaves out VLs that have sent since the last one.
pub(super) fn find(
    network: &Network<'_>,
    shards: &mut [Simulation<'_>],
    now: Time,
    thorough: bool,
) -> Option<Deadlock> {
    let mut graph = WaitForGraph::default();
    shards.iter_mut().for_each(|shard| shard.add_blocked_channels(&mut graph, thorough));
    while let Some(freed) = graph.unblocked(network) {
        freed.iter().for_each(|channel| _ = graph.blocked.remove(channel));
    }
    let waits_for = |channel: &Channel| {
        let mut awaited =
            graph.buffered_packets.get(channel)?.iter().map(|buffered| buffered.waits_for);
        awaited.find(|next| graph.blocked.contains_key(next))
    };
    // Every blocked channel waits for another, so a walk among them comes back on itself.
    let mut walk = vec![*graph.blocked.keys().next()?];
    loop {
        let next = walk.last().and_then(waits_for)?;
        if let Some(start) = walk.iter().position(|&channel| channel == next) {
            let cycle = walk[start..].iter().map(|&(port, _)| PortName::new(network.port(port)));
            return Some(Deadlock { found_at: now, vl: next.1, cycle: cycle.collect() });
        }
        walk.push(next);
    }
}

impl Simulation<'_> {
    fn add_blocked_channels(&mut self, graph: &mut WaitForGraph, thorough: bool) {
        for port in 0..index32(self.ports.len()) {
            for vl in self.vls() {
                let port_vl = self.port_vl_index(port, vl);
                let port_vl = &mut self.port_vls[port_vl];
                if (!mem::take(&mut port_vl.has_moved) || thorough)
                    && let Some(blocks) =
                        port_vl.round_robin.first().map(|it| self.packets[it].blocks())
                    && !port_vl.sender_at(self.now).can_send(blocks)
                    && matches!(self.ports[port as usize].attached, Attached::Switch(_))
                {
                    graph.blocked.insert((port + self.first_port, vl), blocks);
                    self.add_buffered_packets(graph, port, vl);
                }
            }
        }
    }

    fn add_buffered_packets(&self, graph: &mut WaitForGraph, port: u32, vl: Vl) {
        let behind = |&packet: &u32| Some(self.packets[packet].behind).filter(|&next| next != NONE);
        let firsts = self.port_vls[self.port_vl_index(port, vl)].round_robin.iter(&self.packets);
        for packet in firsts.flat_map(|first| iter::successors(Some(first), behind)) {
            let packet = &self.packets[packet];
            // At a FIFO input, all that is in line waits for the same channel as the first.
            let input_fifos = self.input_fifos[self.port_vl_index(packet.input, packet.input_vl)];
            let all =
                input_fifos.iter(&self.packets).map(|other| &self.packets[other]).chain([packet]);
            let buffered = BufferedPacket {
                waits_for: (port + self.first_port, vl),
                blocks: all.map(|packet| u32::from(packet.blocks())).sum(),
                sharers: packet.sharers,
            };
            let came_by = (self.network.peer(packet.input + self.first_port), packet.input_vl);
            graph.buffered_packets.entry(came_by).or_default().push(buffered);
        }
    }
}

impl WaitForGraph {
    /// The channels whose next packet fits beside all that waits for blocked ones, if there are
    /// any.
    fn unblocked(&self, network: &Network<'_>) -> Option<Vec<Channel>> {
        let can_move = |&(channel, &next): &(&Channel, &u16)| {
            let mut counted = BTreeSet::new();
            let held: u32 = (self.buffered_packets.get(channel).into_iter().flatten())
                .filter(|buffered| self.blocked.contains_key(&buffered.waits_for))
                .filter(|buffered| buffered.sharers == NONE || counted.insert(buffered.sharers))
                .map(|buffered| buffered.blocks)
                .sum();
            held + u32::from(next) <= network.wire(channel.0).buffer_blocks
        };
        let freed = self.blocked.iter().filter(can_move).map(|(&channel, _)| channel);
        Some(freed.collect::<Vec<_>>()).filter(|freed| !freed.is_empty())
    }
}
