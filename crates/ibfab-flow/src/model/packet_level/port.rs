//! The sending side of a port: VL arbitration, and the check of credit before each packet.

use std::mem;

use ibfab_wire::Vl;

use super::credit_return::CreditReturn;
use super::packet::{BufferSpace, NONE, Queue};
use super::sharding::Sharding;
use super::{Event, Simulation};
use crate::Time;
use crate::model::link::Wire;
use crate::model::network::{Attached, Network};
use crate::model::units::whole;
use crate::protocol::{CreditReceiver, CreditSender};

/// What every packet needs of a port, in one cache line.
#[derive(Debug)]
#[repr(align(64))]
pub(super) struct Port {
    /// The far end of its link, by its number in the shard that has it.
    pub(super) peer: u32,
    pub(super) peer_shard: u8,
    wire: u32,
    pub(super) attached: Attached,
    pub(super) leads_to_switch: bool,
    pub(super) drops_packets: bool,
    pub(super) is_up: bool,
    is_sending: bool,
    pub(super) is_update_due: bool,
    /// When the last packet's tail leaves, or left.
    pub(super) busy_until: Time,
    /// The room that the packet being sent still holds in the switch.
    pub(super) holding: BufferSpace,
    /// How long it has spent sending.
    pub(super) busy: Time,
    /// Whether it has a packet, and sends nothing for lack of credit.
    pub(super) is_stalled: bool,
}

impl Port {
    pub(super) fn new(network: &Network<'_>, sharding: &Sharding, port: u32) -> Self {
        let network_port = network.ports[port as usize];
        let (peer_shard, peer) = sharding.ports[network_port.peer as usize];
        Self {
            peer,
            peer_shard,
            wire: network_port.wire,
            attached: network_port.attached,
            leads_to_switch: matches!(network.far_end(port), Some(Attached::Switch(_))),
            drops_packets: network.wire(port).drops_packets(),
            is_up: network_port.peer != port,
            is_sending: false,
            is_update_due: false,
            busy_until: Time::ZERO,
            holding: BufferSpace { input: NONE, sharers: NONE, blocks: 0, vl: Vl::ZERO },
            busy: Time::ZERO,
            is_stalled: false,
        }
    }
}

/// One VL of one port, in both directions.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct PortVl {
    /// Its credit may be out of date: see [`Self::sender_at`].
    pub(super) sender: CreditSender,
    pub(super) credit_return: CreditReturn,
    pub(super) receiver: CreditReceiver,
    /// The first packet from each input that has any for this VL, in the order of their turns.
    pub(super) round_robin: Queue,
    /// The size of all packets that wait to leave by this VL.
    pub(super) queued_blocks: u32,
    /// At a FIFO input, whether a packet has been offered to an output and has not yet left.
    pub(super) has_first: bool,
    /// Whether it has sent since the last search for a deadlock.
    pub(super) has_moved: bool,
}

impl PortVl {
    /// A VL whose link is up, so that it has had its first flow-control packet.
    pub(super) fn new(wire: &Wire) -> Self {
        let (mut sender, receiver) = (CreditSender::new(), CreditReceiver::new(wire.buffer_blocks));
        sender.set_limit(receiver.limit());
        Self {
            sender,
            credit_return: CreditReturn::EMPTY,
            receiver,
            round_robin: Queue::EMPTY,
            queued_blocks: 0,
            has_first: false,
            has_moved: false,
        }
    }

    #[inline]
    pub(super) fn sender_at(&self, now: Time) -> CreditSender {
        self.credit_return.applied_to(self.sender, now)
    }

    #[inline(always)]
    fn can_send(&self, now: Time, blocks: u16) -> bool {
        self.sender.can_send(blocks) || self.sender_at(now).can_send(blocks)
    }
}

const _: () = assert!(size_of::<Port>() == 64 && size_of::<PortVl>() == 64);

impl<'a> Simulation<'a> {
    #[inline]
    pub(super) fn wire(&self, port: u32) -> &'a Wire {
        &self.wires[self.ports[port as usize].wire as usize]
    }

    /// Starts the next packet, if the port is free and a VL has both a packet and credit for it.
    #[inline(always)]
    pub(super) fn try_to_send(&mut self, port: u32) {
        let state = self.port(port);
        if state.is_sending || !state.is_up {
            return;
        }
        if self.vls_per_port > 1 {
            return self.arbitrate(port);
        }
        let port_vl = &self.port_vls[port as usize];
        match port_vl.round_robin.first() {
            Some(first) if port_vl.can_send(self.now, self.packets[first].blocks()) => {
                self.send_next(port, Vl::ZERO)
            }
            Some(_) => self.stall(port),
            None => {}
        }
    }

    /// Whether a packet would be sent as soon as it was queued at this port.
    #[inline(always)]
    pub(super) fn is_clear_for(&self, port: u32, packet: u32) -> bool {
        let state = &self.ports[port as usize];
        self.vls_per_port == 1
            && !(state.is_sending | state.is_stalled)
            && self.port_vls[port as usize].can_send(self.now, self.packets[packet].blocks())
            && self.port_vls[port as usize].queued_blocks == 0
    }

    #[inline(never)]
    fn arbitrate(&mut self, port: u32) {
        let vls = &self.port_vls[self.port_vl_index(port, Vl::ZERO)..][..self.vls_per_port];
        let ready = |vl: Vl| {
            let port_vl = vls.get(vl.index())?;
            let packet = &self.packets[port_vl.round_robin.first()?];
            port_vl.can_send(self.now, packet.blocks()).then_some(packet.bytes)
        };
        match self.arbiters[port as usize].select(&self.network.settings.arbitration, ready) {
            Some(vl) => self.send_next(port, vl),
            None if vls.iter().any(|port_vl| port_vl.queued_blocks > 0) => self.stall(port),
            None => {}
        }
    }

    /// Records that the port is stalled, and has each VL with a packet woken by its next credit.
    #[inline(never)]
    fn stall(&mut self, port: u32) {
        let now = self.now;
        self.port(port).is_stalled = true;
        self.stalls[port as usize].begin(now);
        for vl in self.vls() {
            let port_vl = self.port_vl(port, vl);
            if port_vl.queued_blocks > 0 {
                port_vl.credit_return.catch_up(&mut port_vl.sender, now);
                for (at, limit) in port_vl.credit_return.wait(now) {
                    self.calendar.schedule(at, Event::Credit { port, vl, limit });
                }
            }
        }
    }

    #[inline(always)]
    fn send_next(&mut self, port: u32, vl: Vl) {
        let id = self.dequeue(port, vl).expect("a VL is only chosen if it has a packet");
        self.send(port, id);
    }

    #[inline(never)]
    pub(super) fn send(&mut self, port: u32, id: u32) {
        let (now, wire, packet) = (self.now, self.wire(port), self.packets[id]);
        let port_vl = self.port_vl(port, packet.vl);
        if port_vl.sender.send(packet.blocks()).is_err() {
            port_vl.credit_return.catch_up(&mut port_vl.sender, now);
            port_vl.sender.send(packet.blocks()).expect("a VL is only chosen if it has credit");
        }
        port_vl.has_moved = true;

        let start = if wire.link.link_retry && wire.damage > 0.0 {
            now + self.retry_time(wire, packet.bytes)
        } else {
            now
        };
        let end = start + wire.time_for(packet.bytes);
        let state = &mut self.ports[port as usize];
        (state.is_sending, state.busy_until, state.holding) = (true, end, packet.buffer_space());
        state.busy += end - now;
        if mem::take(&mut state.is_stalled) {
            self.stalls[port as usize].end(now, self.network.settings.tick);
        }
        self.counters.packet_hops += 1;
        if !self.idle.offer(now, end, port) {
            self.calendar.schedule(end, Event::Idle { port });
        }

        let Port { peer, peer_shard, leads_to_switch, .. } = *state;
        let at = start + wire.flight + self.network.settings.switch_delay;
        let sent = &mut self.packets[id];
        (sent.input, sent.input_vl, sent.sharers) = (peer, packet.vl, NONE);
        if leads_to_switch && !self.outgoing.is_empty() {
            sent.tail_at = at;
            let is_usual = at == now + self.at_switch.delay();
            self.outbox.packets.push((peer_shard, is_usual, id));
        } else if leads_to_switch {
            if !self.at_switch.offer(now, at, id) {
                self.calendar.schedule(at, Event::AtSwitch { packet: id });
            }
        } else if !self.at_host.offer(now, end + wire.flight, id) {
            self.calendar.schedule(end + wire.flight, Event::AtHost { packet: id });
        }
        if packet.input == NONE {
            self.leave_source(id);
        }
    }

    /// How long link-level retry holds a packet up. Each failed attempt costs a round trip, since
    /// all that was sent after it is sent again.
    #[cold]
    fn retry_time(&mut self, wire: &Wire, bytes: u16) -> Time {
        let failures = whole(((1.0 - self.random.f64()).ln() / wire.damage_to(bytes).ln()).floor());
        self.counters.losses.damaged += failures;
        self.counters.losses.link_retries += failures;
        wire.round_trip(bytes) * failures
    }

    #[inline(always)]
    pub(super) fn finish_sending(&mut self, port: u32) {
        let state = self.port(port);
        state.is_sending = false;
        let buffer_space = state.holding;
        if buffer_space.input != NONE {
            self.free_buffer_space(buffer_space);
        }
        self.try_to_send(port);
    }

    /// Takes both ends down. Switches discard what waits for them, and hosts keep it.
    pub(super) fn pull_cable(&mut self, port: u32) {
        let (now, tick) = (self.now, self.network.settings.tick);
        for end in [port, self.network.peer(port)] {
            self.stalls[end as usize].end(now, tick);
            let state = self.port(end);
            state.is_up = false;
            if matches!(state.attached, Attached::Switch(_)) {
                for vl in self.vls() {
                    while let Some(packet) = self.dequeue(end, vl) {
                        self.discard(packet);
                    }
                }
            }
        }
    }
}
