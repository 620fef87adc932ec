//! Forwards multicast packets by the MFTs.

use std::collections::{BTreeMap, VecDeque};

use ibfab_topo::PortId;
use ibfab_wire::Lid;

use super::Outcome;
use crate::DropReason;
use crate::device::{Devices, PortKind};
use crate::packet::Envelope;

/// A packet that leaves by one port more often than this is going round in circles.
const MAX_COPIES: u8 = 8;

/// Where the copies of one packet go.
#[derive(Debug, Default)]
pub(crate) struct Copies {
    /// For each cable that is crossed, the ports by which the copy entered and left the near node.
    pub(crate) turns: Vec<(PortId, PortId)>,
    /// How each copy ends, and after how many cables.
    pub(crate) ends: Vec<(Outcome, u32)>,
}

impl Devices {
    /// Follows a multicast packet from the end port `source`. `damages` is asked of each port that
    /// a copy leaves by.
    pub(crate) fn follow_multicast(
        &self,
        source: PortId,
        envelope: &Envelope,
        mut damages: impl FnMut(PortId) -> bool,
    ) -> Copies {
        let mut copies = Copies::default();
        if let Err(dropped) = self.check_source(source, envelope) {
            copies.ends.push((Err(dropped), 0));
            return copies;
        }
        let onward = |entry, hops| {
            self.multicast_exits(entry, envelope.dlid).map(move |exit| (entry, exit, hops))
        };
        let mut departures = BTreeMap::<PortId, u8>::new();
        let mut waiting: VecDeque<_> = match self[source].kind {
            PortKind::Adapter => [(source, source, 0)].into(),
            _ => onward(source, 0).collect(),
        };
        while let Some((entry, exit, hops)) = waiting.pop_front() {
            let count = departures.entry(exit).or_default();
            *count = count.saturating_add(1);
            if *count > MAX_COPIES {
                copies.ends.push((Err(DropReason::Loop.at(exit)), hops));
            } else if self[exit].kind.is_port_0() {
                copies.ends.push((self.admit(entry, envelope), hops));
            } else {
                let crossed = self.cross(entry, exit, envelope);
                copies.turns.extend(crossed.is_ok().then_some((entry, exit)));
                match crossed {
                    Ok(next) if damages(exit) => {
                        copies.ends.push((Err(DropReason::Damaged.at(next)), hops + 1));
                    }
                    Ok(next) if self[next].kind == PortKind::Adapter => {
                        copies.ends.push((self.admit(next, envelope), hops + 1));
                    }
                    Ok(next) => waiting.extend(onward(next, hops + 1)),
                    Err(_) => copies.ends.push((crossed, hops)),
                }
            }
        }
        copies
    }

    /// A switch copies a packet to every port of its group but the one that it came in on.
    fn multicast_exits(&self, entry: PortId, lid: Lid) -> impl Iterator<Item = PortId> {
        let node = self.node_of(entry);
        let numbers = node.switch.iter().flat_map(move |switch| switch.multicast_exits(lid));
        numbers.filter_map(|number| node.port(number)).filter(move |&exit| exit != entry)
    }
}
