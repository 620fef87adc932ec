//! The simulator's queue of future events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ibfab_mad::Instant;
use ibfab_topo::PortId;

use crate::packet::Packet;

#[derive(Debug)]
pub(crate) enum Event {
    /// A packet reaches the node that it is for, through this port.
    Arrival(PortId, Packet),
    /// A link goes Down on a manager's order, now that the answer to that order has left.
    Restart(PortId),
    /// A link ends its training, unless it has gone down again since: then its epoch differs.
    Trained { port: PortId, epoch: u32 },
    /// An end port sends a trap, unless it was repressed meanwhile.
    SendTrap { port: PortId, tid: u64 },
    /// An end port's M_Key lease may have run out.
    LeaseEnd(PortId),
}

/// Events by time, and within one instant in the order in which they were scheduled.
#[derive(Debug, Default)]
pub(crate) struct EventQueue {
    /// Time, serial number and slot. Events stay in their slots, which keeps the heap small.
    order: BinaryHeap<Reverse<(Instant, u64, usize)>>,
    slots: Vec<Option<Event>>,
    free_slots: Vec<usize>,
    serial: u64,
}

impl EventQueue {
    pub(crate) fn schedule(&mut self, time: Instant, event: Event) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(event);
        self.serial += 1;
        self.order.push(Reverse((time, self.serial, slot)));
    }

    pub(crate) fn renumber(&mut self, new_id: impl Fn(PortId) -> PortId) {
        for event in self.slots.iter_mut().flatten() {
            let (Event::Arrival(port, _)
            | Event::Restart(port)
            | Event::Trained { port, .. }
            | Event::SendTrap { port, .. }
            | Event::LeaseEnd(port)) = event;
            *port = new_id(*port);
        }
    }

    pub(crate) fn next_time(&self) -> Option<Instant> {
        self.order.peek().map(|&Reverse((time, ..))| time)
    }

    /// Takes the first event, if it is due by `limit`.
    pub(crate) fn pop_due(&mut self, limit: Instant) -> Option<(Instant, Event)> {
        self.next_time().filter(|&time| time <= limit)?;
        let Reverse((time, _, slot)) = self.order.pop()?;
        self.free_slots.push(slot);
        Some((time, self.slots[slot].take()?))
    }
}
