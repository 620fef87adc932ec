//! Simulates cut-through switches, which choose each packet's output port and VL and queue the
//! packet there.
//!
//! A packet stays in the buffer of its input port until its tail has left the switch, and may start
//! to leave as soon as its head is through. Each VL of an output port serves the input ports in
//! round robin.

use std::mem;
use std::ops::Range;

use ibfab_wire::{PortNum, Vl};

use super::packet::{BufferSpace, NONE, Packet};
use super::{Event, Simulation};
use crate::Queues;
use crate::model::network::{AdaptiveRouting, Attached};
use crate::protocol::MAX_CREDIT;

/// The last packet that waits at each input for each output and VL. The rest of each queue is
/// linked through the packets, from the one in the output's turns.
#[derive(Debug)]
pub(super) struct VirtualOutputQueues {
    last: Vec<u32>,
    /// For each port of a switch, where its queues begin, less the index of the switch's port 0.
    offsets: Vec<usize>,
    vls: usize,
}

impl VirtualOutputQueues {
    pub(super) fn new(switches: &[Range<u32>], vls: usize) -> Self {
        let (mut offsets, mut pairs) = (Vec::new(), 0);
        for ports in switches {
            let port_zero = offsets.len();
            for _ in ports.clone() {
                offsets.push(pairs - port_zero);
                pairs += ports.len();
            }
        }
        Self { last: vec![NONE; pairs * vls], offsets, vls }
    }

    /// A source's packet comes from no input, and is in no such queue.
    #[inline]
    fn index(&self, output: u32, packet: &Packet) -> Option<usize> {
        let pair = self.offsets.get(output as usize)? + packet.input as usize;
        Some(pair * self.vls + packet.vl.index())
    }

    #[inline]
    fn last(&mut self, output: u32, packet: &Packet) -> Option<&mut u32> {
        self.index(output, packet).map(|index| &mut self.last[index])
    }

    #[inline]
    pub(super) fn peek(&self, output: u32, packet: &Packet) -> u32 {
        self.index(output, packet).map_or(NONE, |index| self.last[index])
    }
}

impl Simulation<'_> {
    #[inline(always)]
    pub(super) fn arrive_at_switch(&mut self, id: u32) {
        if !self.receive(id) {
            return;
        }
        let wire = self.wire(self.packets[id].input);
        let packet = &mut self.packets[id];
        packet.tail_at = self.now + wire.time_for(packet.bytes);
        packet.switches_crossed = packet.switches_crossed.saturating_add(1);
        if self.network.settings.queues == Queues::Fifo {
            let (input, vl) = (packet.input, packet.vl);
            let index = self.port_vl_index(input, vl);
            if mem::replace(&mut self.port_vls[index].has_first, true) {
                return self.input_fifos[index].push(&mut self.packets, id);
            }
        }
        self.forward(id);
    }

    pub(super) fn forward_next_in_fifo(&mut self, port: u32, vl: Vl) {
        let port_vl = self.port_vl_index(port, vl);
        match self.input_fifos[port_vl].pop(&self.packets) {
            Some(packet) => self.forward(packet),
            None => self.port_vls[port_vl].has_first = false,
        }
    }

    #[inline(always)]
    fn forward(&mut self, id: u32) {
        let Packet { input, dlid, switches_crossed, .. } = self.packets[id];
        let Attached::Switch(switch) = self.port(input).attached else {
            unreachable!("only a switch forwards")
        };
        if dlid.is_multicast() {
            return self.replicate(switch, id);
        }
        let is_circling = usize::from(switches_crossed) > self.network.switches.len();
        let choices = self.forwarding.adaptive.as_ref();
        let output = choices.and_then(|choices| self.least_queued_port(choices, switch, id));
        match output.or_else(|| self.network.table_entry(self.forwarding.routes, switch, dlid)) {
            Some(output) if !is_circling => self.offer_to(output - self.first_port, id),
            _ => self.discard(id),
        }
    }

    /// Adaptive routing's choice. A port's queue is what waits for it here, and what it has sent
    /// that the next switch has not yet given credit back for. Ties are broken at random.
    #[inline(never)]
    fn least_queued_port(
        &mut self,
        choices: &AdaptiveRouting,
        switch: u32,
        id: u32,
    ) -> Option<u32> {
        let packet = &self.packets[id];
        let leaf = self.network.host(packet.target).leaf?;
        let came_by = self.ports[packet.input as usize].peer;
        let mut best = None;
        for port in choices.ports(self.network, packet.layer, came_by, switch, leaf) {
            let (port_vl, wire) =
                (&self.port_vls[self.port_vl_index(port, packet.vl)], self.wire(port));
            let beyond = wire.buffer_blocks.min(MAX_CREDIT.into())
                - u32::from(port_vl.sender_at(self.now).credit());
            // In time rather than in blocks, so that a slow link gets less.
            let wait = wire.packet_time()
                * u64::from(port_vl.queued_blocks + beyond + u32::from(packet.blocks()));
            let rank = (wait, self.random.u32(..), port);
            if best.is_none_or(|best| rank < best) && self.ports[port as usize].is_up {
                best = Some(rank);
            }
        }
        best.map(|(.., port)| port)
    }

    /// Sends a copy out of every port of the tree but the one that the packet came in by.
    #[cold]
    fn replicate(&mut self, switch: u32, id: u32) {
        let (packet, tree) = (self.packets[id], &self.workload.multicast_ports);
        // The original counts as a sharer until all the copies are made.
        let sharers = self.sharers.insert(1);
        let ports = self.network.switches[switch as usize].clone();
        for output in ports.filter(|&port| port != packet.input && tree.contains(port as usize)) {
            self.sharers[sharers] += 1;
            packet.psn().into_iter().for_each(|psn| self.connections.hold(psn.connection));
            let copy = self.packets.insert(Packet { sharers, ..packet });
            self.offer_to(output, copy);
        }
        self.free_buffer_space(BufferSpace { sharers, ..packet.buffer_space() });
        self.free_packet(id);
    }

    /// Hands a packet to an output port. Cut-through cannot send faster than the packet comes in,
    /// so a packet for a faster link first waits until enough of it has arrived.
    #[inline(always)]
    fn offer_to(&mut self, output: u32, id: u32) {
        if self.forwarding.has_sl_to_vl && !self.apply_sl_to_vl(output, id) {
            return self.discard(id);
        }
        let packet = &self.packets[id];
        let earliest = packet.tail_at - self.wire(output).time_for(packet.bytes);
        if earliest > self.now {
            let output = self.network.port(output + self.first_port).number();
            self.calendar.schedule(earliest, Event::CutThroughReady { packet: id, output });
        } else {
            self.queue_at(output, id);
        }
    }

    /// Says whether the SL2VL table lets the packet go on.
    #[inline(never)]
    fn apply_sl_to_vl(&mut self, output: u32, id: u32) -> bool {
        let (routes, packet) = (self.forwarding.routes, &mut self.packets[id]);
        let vl = self.network.next_vl(
            routes,
            (packet.class, packet.layer),
            [packet.input, output].map(|port| port + self.first_port),
        );
        vl.map(|vl| packet.vl = vl).is_some()
    }

    pub(super) fn queue_after_cut_through_wait(&mut self, id: u32, output: PortNum) {
        let input = self.packets[id].input;
        let port_zero =
            input - u32::from(self.network.port(input + self.first_port).number().get());
        self.queue_at(port_zero + u32::from(output.get()), id);
    }

    #[inline(always)]
    fn queue_at(&mut self, output: u32, id: u32) {
        if !self.port(output).is_up {
            return self.discard(id);
        }
        if self.is_clear_for(output, id) {
            return self.send(output, id);
        }
        self.enqueue(output, id);
        self.try_to_send(output);
    }

    #[inline(always)]
    pub(super) fn enqueue(&mut self, output: u32, id: u32) {
        let port_vl = self.port_vl_index(output, self.packets[id].vl);
        let (port_vl, packet) = (&mut self.port_vls[port_vl], &mut self.packets[id]);
        port_vl.queued_blocks += u32::from(packet.blocks());
        packet.behind = NONE;
        match self.virtual_queues.last(output, packet).map_or(NONE, |last| mem::replace(last, id)) {
            NONE => port_vl.round_robin.push(&mut self.packets, id),
            ahead => self.packets[ahead].behind = id,
        }
    }

    /// Takes the packet whose turn it is. The next from the same input goes to the back.
    #[inline(always)]
    pub(super) fn dequeue(&mut self, output: u32, vl: Vl) -> Option<u32> {
        let port_vl = self.port_vl_index(output, vl);
        let port_vl = &mut self.port_vls[port_vl];
        let id = port_vl.round_robin.pop(&self.packets)?;
        let packet = &self.packets[id];
        port_vl.queued_blocks -= u32::from(packet.blocks());
        match packet.behind {
            NONE => {
                self.virtual_queues.last(output, packet).into_iter().for_each(|last| *last = NONE)
            }
            behind => port_vl.round_robin.push(&mut self.packets, behind),
        }
        Some(id)
    }

    /// Drops a packet that has no route, or whose port is down.
    #[cold]
    pub(super) fn discard(&mut self, id: u32) {
        self.counters.losses.discarded += 1;
        self.free_buffer_space(self.packets[id].buffer_space());
        self.lose(id);
    }

    /// Gives up a packet's room in the switch, once its last copy has left.
    #[inline(always)]
    pub(super) fn free_buffer_space(&mut self, buffer_space: BufferSpace) {
        if buffer_space.sharers != NONE {
            self.sharers[buffer_space.sharers] -= 1;
            if self.sharers[buffer_space.sharers] > 0 {
                return;
            }
            self.sharers.remove(buffer_space.sharers);
        }
        self.release(buffer_space.input, buffer_space.vl, buffer_space.blocks);
        if self.network.settings.queues == Queues::Fifo {
            self.calendar.schedule(
                self.now,
                Event::NextInFifo { port: buffer_space.input, vl: buffer_space.vl },
            );
        }
    }
}
