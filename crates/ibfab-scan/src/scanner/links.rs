//! Finds which port is linked to which, and notices when that changes.
//!
//! A probe gets the NodeInfo of the node behind a port. A new GUID makes a new device and a link. A
//! link to a known switch must be confirmed by a probe from that switch's side, which is how a
//! second node with the same GUID is detected.

use ibfab_wire::smp::{NodeInfo, PortState};
use ibfab_wire::{Guid, NodeType, PortNum};

use super::{Depth, Request, Scanner, Task};
use crate::subnet::FarEnd;
use crate::{Change, DeviceId, Obstacle, Place, Register};

/// A subnet has under 49,152 LIDs, so a fabric that shows more nodes than this is inventing them.
const MAX_DEVICES: usize = 1 << 16;

/// A node gets a second chance after its silence, since the fault may lie with one of its links.
pub(super) const CHANCES: u8 = 2;

impl Scanner {
    pub(super) fn probe(&mut self, near: Place, depth: Depth) {
        match self.bounds.is_everywhere() {
            true => self.probe_now(near, depth),
            false => _ = self.scan.held_by_bounds.insert(near, depth),
        }
    }

    pub(super) fn probe_now(&mut self, near: Place, depth: Depth) {
        if self.subnet.route_to(near).is_some() && self.subnet.route_through(near).is_none() {
            // Replies come in any order, so the route in use need not be a shortest one.
            self.subnet.refresh_routes();
            if self.subnet.route_through(near).is_none() {
                return self.block(near, Obstacle::TooFar);
            }
        }
        self.push(Task::Probe(near), depth);
    }

    /// Notes why nothing can be seen behind a port. A link that is known there stays.
    pub(super) fn block(&mut self, near: Place, obstacle: Obstacle) {
        let far = self.subnet[near].far;
        if !matches!(far, FarEnd::Linked(_)) && far != FarEnd::Blocked(obstacle) {
            self.subnet.port_mut(near).far = FarEnd::Blocked(obstacle);
        }
    }

    pub(super) fn handle_local_node_info(&mut self, request: Request, info: &NodeInfo) {
        let known = self.subnet.local().map(|local| self.subnet[local.device].info());
        if known == Some(info) || !is_possible(info, true) {
            return;
        }
        if known.is_some() {
            self.clear_subnet();
        }
        let local = self.add_device(request, info);
        self.subnet.set_local(Some(self.subnet.end_port(local)));
        self.survey(local.device);
    }

    /// Whether to read the local NodeInfo again. Every directed route depends on that one answer,
    /// so it is checked if it led nowhere.
    pub(super) fn must_reread_local_node(&self) -> bool {
        let is_in_doubt = |local: Place| {
            self.scan.doubts_local || self.subnet.links_of(local.device).next().is_none()
        };
        !self.scan.has_reread_local_node && self.subnet.local().is_some_and(is_in_doubt)
    }

    pub(super) fn handle_probe(&mut self, request: Request, near: Place, info: &NodeInfo) {
        if let Some(far) = self.subnet[near].peer() {
            if self.is_same_port(far, info) {
                if !self.subnet[far.device].is_switch() && self.subnet.local() != Some(far) {
                    self.survey_end_port(far);
                }
                return;
            }
            self.scan.doubts_local |= self.subnet.local().is_some_and(|it| it.device == far.device);
            self.link_went_down(near);
        }
        if self.subnet.route_through(near).is_none() {
            return self.scan.parked.push(request);
        }
        if !is_possible(info, false) || self.subnet.slots() > MAX_DEVICES {
            return self.block(near, Obstacle::Malformed);
        }
        if let Some(&obstacle) = self.excluded.get(&info.port_guid()) {
            return self.block(near, obstacle);
        }
        match self.subnet.device_by_guid(info.node_guid()) {
            Some(known) => self.met_known_node(request, near, known, info),
            None => self.met_new_node(request, near, info),
        }
    }

    fn met_new_node(&mut self, request: Request, near: Place, info: &NodeInfo) {
        if self.scan.abandoned.get(&info.node_guid()).is_some_and(|&times| times >= CHANCES) {
            return self.block(near, Obstacle::Silent);
        }
        if self.subnet.port_by_guid(info.port_guid()).is_some() {
            return self.await_confirmation(near, info);
        }
        let far = self.add_device(request, info);
        self.subnet.link(near, far);
        self.scan.checked.insert(far.device);
        self.survey_end_port(self.subnet.end_port(far));
    }

    fn add_device(&mut self, request: Request, info: &NodeInfo) -> Place {
        let place = self.subnet.add(*info).port(info.local_port_num());
        self.scan.joined.insert(place.device, place.port);
        self.subnet.port_mut(self.subnet.end_port(place)).m_key = request.key;
        self.keyring.promote(request.key);
        place
    }

    fn met_known_node(&mut self, request: Request, near: Place, known: DeviceId, info: &NodeInfo) {
        let (device, far) = (&self.subnet[known], known.port(info.local_port_num()));
        let shape = |info: &NodeInfo| (info.node_type(), info.num_ports());
        if shape(device.info()) != shape(info) || far == near {
            return self.await_confirmation(near, info);
        }
        let seen_from_far = FarEnd::Seen { node: self.subnet[near.device].guid(), port: near.port };
        let is_further_host_port = !self.subnet.can_forward(far)
            && self.subnet[far].peer().is_none()
            && self.subnet.port_by_guid(info.port_guid()).is_none();
        if self.subnet[far].far == seen_from_far {
            self.add_link(near, far);
            self.recheck(near.device);
            self.recheck(known);
        } else if is_further_host_port {
            self.subnet.set_port_guid(far, info.port_guid());
            self.subnet.port_mut(far).m_key = request.key;
            self.add_link(near, far);
            self.survey_end_port(far);
        } else {
            self.await_confirmation(near, info);
        }
    }

    fn add_link(&mut self, near: Place, far: Place) {
        self.subnet.link(near, far);
        self.scan.unconfirmed.remove(&near);
        self.scan.unconfirmed.remove(&far);
        if [near, far].iter().all(|end| !self.scan.joined.contains_key(&end.device)) {
            self.scan.linked.push(near);
        }
    }

    fn await_confirmation(&mut self, near: Place, info: &NodeInfo) {
        let seen = FarEnd::Seen { node: info.node_guid(), port: info.local_port_num() };
        self.subnet.port_mut(near).far = seen;
        self.scan.unconfirmed.entry(near).or_default();
        if let Some(holder) = self.subnet.port_by_guid(info.port_guid())
            && self.subnet[holder.device].guid() != info.node_guid()
        {
            self.subnet.port_mut(near).far =
                FarEnd::Blocked(Obstacle::DuplicateGuid(info.port_guid()));
        }
    }

    fn is_same_port(&self, place: Place, info: &NodeInfo) -> bool {
        let device = &self.subnet[place.device];
        (device.guid(), device.info().num_ports(), place.port)
            == (info.node_guid(), info.num_ports(), info.local_port_num())
            && self.subnet[self.subnet.end_port(place)].guid() == info.port_guid()
    }

    /// Handles both ends at once, since the far switch's own trap may never arrive.
    pub(super) fn link_went_down(&mut self, near: Place) {
        let Some(far) = self.subnet[near].peer() else {
            if self.subnet[near].far != FarEnd::Unknown {
                self.subnet.port_mut(near).far = FarEnd::Unknown;
            }
            return;
        };
        self.changes.push_back(Change::LinkDown([near, far].map(|end| self.subnet.name(end))));
        self.count_loss([near, far]);
        self.hasten_requests_through([near, far]);
        let carried_routes = self.subnet.carries_route(near) || self.subnet.carries_route(far);
        self.subnet.unlink(near);
        if carried_routes {
            self.release_waiting();
        }
        if self.subnet[far.device].is_switch() {
            self.note_lost_trunk(far.device);
        }
        self.reread_far_end(far);
    }

    fn count_loss(&mut self, ends: [Place; 2]) {
        let is_trunk = ends.iter().all(|end| self.subnet[end.device].is_switch());
        let was_active = ends.iter().any(|&end| self.subnet[end].state() == PortState::Active);
        self.trunks_lost += u64::from(is_trunk && was_active);
    }

    fn hasten_requests_through(&mut self, ends: [Place; 2]) {
        let subnet = &self.subnet;
        for broken in ends.into_iter().filter_map(|end| subnet.route_through(end)) {
            let route = |request: &Request| match request.task {
                Task::Probe(near) => subnet.route_through(near),
                task => subnet.route_to(task.place()?),
            };
            self.window.hasten(|request| route(request).is_some_and(|it| it.starts_with(&broken)));
        }
    }

    pub(super) fn link_was_reset(&mut self, near: Place) {
        self.subnet.note_reset(near);
        let Some(far) = self.subnet[near].peer() else { return };
        self.count_loss([near, far]);
        // The end that is read second finds the first in Init already.
        if self.subnet[far].state() != self.subnet[near].state() {
            self.changes.push_back(Change::LinkReset([near, far].map(|end| self.subnet.name(end))));
        }
        self.recheck(near.device);
        self.reread_far_end(far);
    }

    fn reread_far_end(&mut self, far: Place) {
        if self.subnet.can_forward(far) {
            self.read(far.item(Register::PortInfo));
            self.recheck(far.device);
        }
    }

    /// A switch whose link has changed may have restarted, and lost its address and its tables.
    pub(super) fn recheck(&mut self, id: DeviceId) {
        if self.subnet[id].is_switch() && self.scan.checked.insert(id) {
            self.read(id.port(PortNum::MANAGEMENT).item(Register::PortInfo));
            self.check_switch(id);
        }
    }
}

/// Whether any node could have sent this. Only a program on a switch arrives at port 0.
fn is_possible(info: &NodeInfo, is_local: bool) -> bool {
    let is_switch = info.node_type() == NodeType::Switch;
    let lowest_port = u8::from(!(is_switch && is_local));
    (is_switch || matches!(info.node_type(), NodeType::Ca | NodeType::Router))
        && (1..=PortNum::MAX.get()).contains(&info.num_ports())
        && (lowest_port..=info.num_ports()).contains(&info.local_port_num().get())
        && info.node_guid() != Guid::ZERO
        && info.port_guid() != Guid::ZERO
}
