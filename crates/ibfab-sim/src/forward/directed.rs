//! Forwards directed-route (DR) SMPs, which may also start and end with a LID-routed part.

use ibfab_topo::PortId;
use ibfab_wire::smp::Smp;
use ibfab_wire::{Lid, PortNum};

use super::Outcome;
use crate::DropReason::{BadDirectedRoute, LinkDown, Silenced};
use crate::device::{Devices, PortKind};
use crate::packet::Envelope;

impl Devices {
    /// Follows a request along its path or a response back, and fills in what each hop would.
    pub(super) fn follow_directed(
        &self,
        source: PortId,
        smp: &mut Smp,
        envelope: &mut Envelope,
        exits: &mut Vec<PortId>,
    ) -> Outcome {
        let is_returning = smp.is_returning();
        let route = if is_returning { smp.route_back() } else { smp.route() };
        let route = route.ok_or(BadDirectedRoute.at(source))?;
        // The hop pointer goes from 0 to one past the last hop, and on the way back to 0 again.
        let (start, end) = turned_if(is_returning, (0, route.hop_count() + 1));
        if smp.hop_pointer() != start {
            return Err(BadDirectedRoute.at(source));
        }
        let (origin_lid, final_lid) = turned_if(is_returning, (smp.dr_slid(), smp.dr_dlid()));

        let mut entry = source;
        if origin_lid != Lid::PERMISSIVE {
            entry = self.follow_lid(source, envelope, exits)?;
        }
        for (hop, number) in (1..).zip(route.ports()) {
            entry = self.hop(entry, number, exits)?;
            if !is_returning {
                smp.record_arrival(hop, self[entry].number);
            }
        }
        smp.set_hop_pointer(end);
        *envelope = Envelope::smp(Lid::PERMISSIVE, Lid::PERMISSIVE);
        if final_lid != Lid::PERMISSIVE {
            *envelope = Envelope::smp(self.lid(entry), final_lid);
            entry = self.follow_lid(self.end_port(entry), envelope, exits)?;
        }
        Ok(entry)
    }

    /// Leaves the node of `entry` by port `number`, and returns the port at the far end.
    fn hop(&self, entry: PortId, number: PortNum, exits: &mut Vec<PortId>) -> Outcome {
        let node = self.node_of(entry);
        // It is a switch's agent that passes these packets on.
        if node.is_silent {
            return Err(Silenced.at(entry));
        }
        let may_leave_by = |&exit: &PortId| match self[exit].kind {
            PortKind::External => true,
            PortKind::Adapter => exit == entry && exits.is_empty(),
            PortKind::BasePort0 | PortKind::EnhancedPort0 => false,
        };
        let exit = node.port(number).filter(may_leave_by).ok_or(BadDirectedRoute.at(entry))?;
        let peer = self[exit].linked_peer().ok_or(LinkDown.at(exit))?;
        exits.push(exit);
        Ok(peer)
    }
}

fn turned_if<T>(turn: bool, (first, second): (T, T)) -> (T, T) {
    if turn { (second, first) } else { (first, second) }
}
