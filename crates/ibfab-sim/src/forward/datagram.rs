//! Sending a datagram. Unlike a MAD it has a length of its own, and a noisy cable can damage it.

use ibfab_topo::PortId;
use ibfab_wire::perf::Counter;

use super::{Copies, Outcome};
use crate::device::Devices;
use crate::event::Event;
use crate::packet::{DatagramHeader, Envelope, Packet};
use crate::{DropReason, Simulator};

/// The LRH, BTH, DETH and ICRC, in the four-byte words that counters count.
const HEADER_WORDS: u16 = 8;
const GRH_WORDS: u16 = 10;

impl Simulator {
    /// Sends a datagram from the end port `source`, to a unicast or multicast LID.
    pub(crate) fn transmit_datagram(
        &mut self,
        source: PortId,
        mut packet: Packet,
        ud: DatagramHeader,
    ) {
        if self.devices.node_of(source).is_silent {
            return self.discard(packet, DropReason::Silenced);
        }
        let is_multicast = packet.envelope.dlid.is_multicast();
        let words = HEADER_WORDS
            + packet.envelope.global.map_or(0, |_| GRH_WORDS)
            + ud.payload_len.div_ceil(4);
        let (devices, random) = (&self.devices, &mut self.random);
        let damages = |exit| random.f64() < devices.damage_of(exit, 32.0 * f64::from(words));
        let Copies { turns, ends } = match is_multicast {
            true => devices.follow_multicast(source, &packet.envelope, damages),
            false => devices.follow_datagram(source, &mut packet.envelope, damages),
        };
        turns
            .into_iter()
            .for_each(|(_, exit)| self.devices.count_datagram(exit, words, is_multicast));

        // No switch sends it back, so the adapter itself serves the sender's own port.
        let loops_back = is_multicast
            && self.devices.check_source(source, &packet.envelope).is_ok()
            && !self.addressed_queue_pairs(source, &packet.envelope, ud).is_empty();
        for (outcome, hops) in loops_back.then_some((Ok(source), 0)).into_iter().chain(ends) {
            let arrival = self.now + self.options.hop_time * hops;
            match outcome {
                Ok(entry) if hops == 0 => {
                    self.event_queue.schedule(arrival, Event::Arrival(entry, packet.clone()));
                }
                Ok(entry) => self.carry(entry, packet.clone(), arrival),
                Err(dropped) => self.note_drop(dropped),
            }
        }
        self.buffers.recycle(packet.mad);
    }
}

impl Devices {
    /// The one copy of a unicast datagram. Of each turn, only the exit is given.
    fn follow_datagram(
        &self,
        source: PortId,
        envelope: &mut Envelope,
        mut damages: impl FnMut(PortId) -> bool,
    ) -> Copies {
        let mut exits = Vec::new();
        let mut outcome: Outcome = self.follow_unicast(source, envelope, &mut exits, |_, _, _| ());
        if let Some(hop) = exits.iter().position(|&exit| damages(exit)) {
            outcome = Err(DropReason::Damaged.at(self[exits[hop]].peer.unwrap_or(source)));
            exits.truncate(hop + 1);
        }
        let hops = exits.len().try_into().unwrap_or(u32::MAX);
        Copies {
            turns: exits.into_iter().map(|exit| (exit, exit)).collect(),
            ends: vec![(outcome, hops)],
        }
    }

    fn count_datagram(&mut self, exit: PortId, words: u16, is_multicast: bool) {
        use Counter::*;
        let sent = [XmitData, XmitPackets, UnicastXmitPackets, MulticastXmitPackets];
        let received = [RcvData, RcvPackets, UnicastRcvPackets, MulticastRcvPackets];
        for (port, [data, packets, unicast, multicast]) in
            [(Some(exit), sent), (self[exit].peer, received)]
        {
            let Some(port) = port else { continue };
            let counters = &mut self[port].counters;
            counters.add(data, words.into());
            counters.add_one(packets);
            counters.add_one(if is_multicast { multicast } else { unicast });
        }
    }
}
