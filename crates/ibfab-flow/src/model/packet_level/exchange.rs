//! Passes packets and credits from one shard to another at the end of each lookahead period.

use ibfab_wire::Vl;

use super::packet::Packet;
use super::{Event, Simulation};
use crate::Time;
use crate::protocol::BlockCount;

/// What one shard has sent to another since they last exchanged. A packet's `tail_at` is when its
/// head is through the next switch.
#[derive(Debug, Default)]
pub(super) struct Transfer {
    /// The packets whose delay is that of the fixed-delay queue.
    packets: Vec<Packet>,
    irregular_packets: Vec<Packet>,
    credits: Vec<Credit>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Credit {
    pub(super) at: Time,
    /// The port that may send more.
    pub(super) port: u32,
    pub(super) vl: Vl,
    pub(super) limit: BlockCount,
}

impl Transfer {
    pub(super) fn is_empty(&self) -> bool {
        self.packets.is_empty() && self.irregular_packets.is_empty() && self.credits.is_empty()
    }
}

/// What a shard has sent in this period, each item with the shard that it is for. Appending to one
/// list is cheap, whereas writing to a list for each shard would cost every event a cache miss.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    /// Also whether each takes the usual time. Those for the shard's own switches are here too, so
    /// that all arrivals are put in order together.
    pub(super) packets: Vec<(u8, bool, u32)>,
    pub(super) credits: Vec<(u8, Credit)>,
}

impl Simulation<'_> {
    pub(super) fn send_transfers(&mut self) {
        for (shard, is_usual, id) in self.outbox.packets.drain(..) {
            let transfer = &mut self.outgoing[usize::from(shard)];
            let packets =
                if is_usual { &mut transfer.packets } else { &mut transfer.irregular_packets };
            packets.push(self.packets[id]);
            self.packets.remove(id);
        }
        for (shard, credit) in self.outbox.credits.drain(..) {
            self.outgoing[usize::from(shard)].credits.push(credit);
        }
    }

    /// Takes in what was sent before `now`, none of which is due before it.
    pub(super) fn receive_transfers(&mut self, now: Time) {
        self.prefetch_shard();
        let (mut incoming, mut arrivals) = (std::mem::take(&mut self.incoming), Vec::new());
        arrivals.reserve(incoming.iter().map(|transfer| transfer.packets.len()).sum());
        for transfer in &mut incoming {
            transfer.credits.drain(..).for_each(|credit| self.store_credit(now, credit));
            arrivals
                .extend(transfer.packets.drain(..).map(|it| (it.tail_at, self.packets.insert(it))));
            for packet in transfer.irregular_packets.drain(..) {
                let (at, packet) = (packet.tail_at, self.packets.insert(packet));
                self.calendar.schedule(at, Event::AtSwitch { packet });
            }
        }
        arrivals.sort_unstable_by_key(|&(at, _)| at);
        self.at_switch.extend(&arrivals);
        self.incoming = incoming;
    }
}
