//! Decides which of two nodes with the same GUID stays in the subnet: the one that is in service.
//!
//! The node that a scan meets first holds the GUID. If that is a new node that happens to lie
//! nearer, an SM would give it the LID and the routes of the other.

use ibfab_wire::Guid;
use ibfab_wire::smp::PortState;

use super::{Depth, Scanner, Task};
use crate::subnet::FarEnd;
use crate::{Obstacle, Place, Register};

impl Scanner {
    /// Gives a GUID to the node behind one of these ports, if that node has a better claim to it
    /// than the present holder.
    pub(super) fn prefer_duplicates_in_service(&mut self, ports: &[Place]) {
        for &near in ports {
            if let Some((guid, holder)) = self.idle_holder_of_guid(near)
                && self.scan.contested.insert(guid)
            {
                let former_neighbours = self.remove_end_port(holder, Obstacle::DuplicateGuid(guid));
                self.look_again_for(guid, &former_neighbours);
            }
        }
    }

    /// The end port that holds the GUID of the node behind `near`, if the latter has the better
    /// claim: only it is in service, or the holder has never had a LID in a subnet that has them.
    fn idle_holder_of_guid(&self, near: Place) -> Option<(Guid, Place)> {
        let subnet = &self.subnet;
        let port = subnet.device(near.device)?.port(near.port)?;
        let FarEnd::Blocked(Obstacle::DuplicateGuid(guid)) = port.far else { return None };
        let device =
            subnet.device_by_guid(guid).or(subnet.port_by_guid(guid).map(|it| it.device))?;
        let is_active = |place: Place| subnet[place].state() == PortState::Active;
        let is_idle = subnet.links_of(device).all(|(own, _)| !is_active(own));
        let is_local = subnet.local().is_some_and(|local| local.device == device);
        let (own, _) = subnet.links_of(device).next()?;
        let has_lid =
            |place| subnet[subnet.end_port(place)].info().is_some_and(|it| it.lid().is_unicast());
        let is_outranked = is_active(near) || (has_lid(near) && !has_lid(own));
        (is_outranked && is_idle && !is_local).then(|| (guid, subnet.end_port(own)))
    }

    /// Looks behind the ports that lead to a node with this GUID: the Active ones, if there are
    /// any.
    fn look_again_for(&mut self, guid: Guid, except: &[Place]) {
        let leads_to_it = |(place, obstacle): (Place, Obstacle)| {
            (obstacle == Obstacle::DuplicateGuid(guid) && !except.contains(&place)).then_some(place)
        };
        let mut ports: Vec<_> = self.subnet.obstacles().filter_map(leads_to_it).collect();
        let is_active = |&place: &Place| self.subnet[place].state() == PortState::Active;
        if ports.iter().any(is_active) {
            ports.retain(is_active);
        }
        for place in ports {
            self.push(Task::Read(place.item(Register::PortInfo)), Depth::Everything);
        }
    }
}
