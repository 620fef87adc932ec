//! The receiving side of a port: its buffers, the credit that it grants, and the effect of bit
//! errors on both.
//!
//! A flow-control packet is sent as soon as there is new credit, after the packet that its port is
//! sending. Its six bytes take no bandwidth here. Periodic flow-control packets change nothing
//! unless something was lost, so only those that follow a loss are simulated.

use std::mem;

use ibfab_wire::Vl;

use super::exchange::Credit;
use super::packet::Packet;
use super::port::{Port, PortVl};
use super::{Event, Simulation};
use crate::Time;
use crate::model::network::Attached;
use crate::protocol::{BlockCount, blocks_for};

/// An error in the LRH hides a packet from the receiver's count of blocks.
const LRH_BYTES: u16 = 8;

impl Simulation<'_> {
    /// Takes an arriving packet into its buffer, unless its link has lost it.
    #[inline(always)]
    pub(super) fn receive(&mut self, id: u32) -> bool {
        let Packet { input: port, vl, bytes, .. } = self.packets[id];
        if (!self.port(port).is_up || self.port(port).drops_packets) && self.is_lost(id) {
            return false;
        }
        let receiver = &mut self.port_vl(port, vl).receiver;
        let limit = receiver.limit();
        receiver.receive(blocks_for(bytes)).expect("credit keeps a buffer from overflowing");
        // Only a buffer that is larger than credits can express gains credit by receiving.
        if receiver.limit() != limit {
            self.advertise_after_tail(port, vl, bytes);
        }
        true
    }

    /// Ends an arriving packet if its cable is pulled, or has damaged it.
    #[cold]
    fn is_lost(&mut self, id: u32) -> bool {
        let Packet { input: port, vl, bytes, .. } = self.packets[id];
        if !self.port(port).is_up {
            self.counters.losses.discarded += 1;
        } else if self.random.f64() >= self.wire(port).damage_to(bytes) {
            return false;
        } else {
            self.counters.losses.damaged += 1;
            if self.random.u16(..bytes) < LRH_BYTES {
                self.plan_periodic_update(self.network.peer(port));
            } else {
                let receiver = &mut self.port_vl(port, vl).receiver;
                receiver.receive(blocks_for(bytes)).expect("a damaged packet had credit too");
                receiver.release(blocks_for(bytes));
                self.advertise_after_tail(port, vl, bytes);
            }
        }
        self.lose(id);
        true
    }

    /// A switch sees a packet's head, and a host its tail.
    #[cold]
    fn advertise_after_tail(&mut self, port: u32, vl: Vl, bytes: u16) {
        let is_switch = matches!(self.port(port).attached, Attached::Switch(_));
        let rest = if is_switch { self.wire(port).time_for(bytes) } else { Time::ZERO };
        self.calendar.schedule(self.now + rest, Event::Advertise { port, vl });
    }

    /// Frees room in a buffer, and tells the sender.
    #[inline(always)]
    pub(super) fn release(&mut self, port: u32, vl: Vl, blocks: u16) {
        self.port_vl(port, vl).receiver.release(blocks);
        self.advertise(port, vl);
    }

    #[inline(always)]
    pub(super) fn advertise(&mut self, port: u32, vl: Vl) {
        let limit = self.port_vl(port, vl).receiver.limit();
        let delay = self.wire(port).link.credit_delay;
        let Port { peer, peer_shard, .. } = *self.port(port);
        if let Some(at) = self.send_flow_control(port) {
            let credit = Credit { at: at + delay, port: peer, vl, limit };
            if peer_shard == self.place {
                self.store_credit(self.now, credit);
            } else {
                self.outbox.credits.push((peer_shard, credit));
            }
        }
    }

    #[inline(always)]
    pub(super) fn store_credit(&mut self, now: Time, Credit { at, port, vl, limit }: Credit) {
        let PortVl { sender, credit_return, .. } = self.port_vl(port, vl);
        if let Some((at, limit)) = credit_return.store(sender, now, (at, limit)) {
            self.calendar.schedule(at, Event::Credit { port, vl, limit });
        }
    }

    /// When a flow-control packet that is ready now reaches the far end, unless it is lost.
    #[inline(always)]
    fn send_flow_control(&mut self, port: u32) -> Option<Time> {
        let wire = self.wire(port);
        let Port { busy_until, drops_packets, .. } = *self.port(port);
        let is_lost = drops_packets && self.loses_flow_control(port);
        (!is_lost).then(|| self.now.max(busy_until) + wire.flight)
    }

    #[cold]
    fn loses_flow_control(&mut self, port: u32) -> bool {
        let is_lost = self.random.f64() < self.wire(port).flow_control_damage;
        if is_lost {
            self.counters.losses.flow_control += 1;
            self.plan_periodic_update(port);
        }
        is_lost
    }

    #[inline]
    pub(super) fn take_credit(&mut self, port: u32, vl: Vl, limit: BlockCount) {
        let port_vl = self.port_vl(port, vl);
        port_vl.sender.set_limit(limit);
        port_vl.credit_return.is_awaited = false;
        if self.port(port).is_stalled {
            self.try_to_send(port);
        }
    }

    #[cold]
    fn plan_periodic_update(&mut self, port: u32) {
        if !mem::replace(&mut self.port(port).is_update_due, true) {
            let period = self.wire(port).update_period();
            let next = period * (self.now.as_picos() / period.as_picos() + 1);
            self.calendar.schedule(next, Event::Update { port });
        }
    }

    pub(super) fn send_periodic_update(&mut self, port: u32) {
        let state = self.port(port);
        state.is_update_due = false;
        // FCTBS must keep its place among the packets, which a switch sees after its delay.
        let (peer, leads_to_switch) = (state.peer, state.leads_to_switch);
        let delay = if leads_to_switch { self.network.settings.switch_delay } else { Time::ZERO };
        for vl in self.vls() {
            self.advertise(port, vl);
            if let Some(at) = self.send_flow_control(port) {
                let total = self.port_vl(port, vl).sender.total_sent();
                self.calendar.schedule(at + delay, Event::TotalSent { port: peer, vl, total });
            }
        }
    }

    pub(super) fn take_total_sent(&mut self, port: u32, vl: Vl, total: BlockCount) {
        self.port_vl(port, vl).receiver.synchronize(total);
        self.advertise(port, vl);
    }
}
