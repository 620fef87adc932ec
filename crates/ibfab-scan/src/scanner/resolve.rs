//! Resolves what is left once nothing is in flight: retries failed requests, gives up on silent
//! nodes, confirms links, and ends the scan.

use std::collections::BTreeSet;
use std::mem::take;

use ibfab_wire::{Guid, PortNum};

use super::links::CHANCES;
use super::{Depth, Request, Scanner, Task};
use crate::subnet::FarEnd;
use crate::{Change, DeviceId, DevicePort, Item, Obstacle, Place, Register};

/// How often a request uses up its retries before its node counts as silent.
pub(super) const ROUNDS: u8 = 3;

/// How often both sides are read again before a link that only one side sees counts as a
/// duplicate GUID. A node that has moved takes two: one to miss it, one to find it.
const MAX_CONFIRMATIONS: u8 = 2;

impl Scanner {
    /// Sets a failed request aside. The node's other requests would only fail as slowly.
    pub(super) fn park(&mut self, request: Request) {
        self.scan.parked.push(request);
        match request.task {
            Task::LocalNodeInfo | Task::Probe(_) => {}
            // A silent SM or an unknown vendor attribute says nothing about the node.
            Task::Read(Item { register, .. })
                if register == Register::SmInfo || register.is_vendors() => {}
            task => self.scan.parked.extend(self.window.withdraw(task.target(&self.subnet))),
        }
    }

    /// Takes the next step when nothing is in flight: either queues more requests, or ends the
    /// scan.
    pub(super) fn resolve_pending(&mut self) {
        if self.subnet.shape_revision() != self.scan.shape_at_start {
            self.scan.shape_at_start = self.subnet.shape_revision();
            self.subnet.refresh_routes();
            self.release_waiting();
            self.drop_unreachable();
        }
        if !self.window.is_empty() {
            return;
        }
        let subnet = &self.subnet;
        self.scan.parked.retain(|request| match request.task {
            Task::Probe(near) => subnet.probe_route(near).is_some(),
            task => task.place().is_none_or(|place| subnet.route_to(place).is_some()),
        });
        if self.scan.parked.iter().any(|request| request.round + 1 < ROUNDS) {
            self.retry_parked();
        } else if !self.scan.parked.is_empty() {
            self.give_up();
        } else if self.scan.route_checks.has_waiting() {
            self.give_up_hops();
        } else if !self.scan.held_by_bounds.is_empty() {
            self.probe_within_bounds();
        } else if !self.scan.unconfirmed.is_empty() {
            self.resolve_unconfirmed();
        } else if self.must_reread_local_node() {
            self.scan.has_reread_local_node = true;
            self.push(Task::LocalNodeInfo, Depth::Everything);
        } else {
            self.finish();
        }
    }

    fn drop_unreachable(&mut self) {
        let devices = self.subnet.devices().map(|(id, _)| id);
        let unreachable: Vec<_> = devices.filter(|&id| !self.subnet.is_reachable(id)).collect();
        let has_lost_switch = unreachable.iter().any(|&id| self.subnet[id].is_switch());
        self.drop_devices(&unreachable);
        if has_lost_switch && !self.clears_port_changes {
            self.reread_unused_ports();
        }
    }

    /// Only the master hears of links that come up. For anyone else, a switch that seems lost may
    /// lie behind a port that was down when it was last read.
    fn reread_unused_ports(&mut self) {
        if std::mem::replace(&mut self.scan.has_reread_unused_ports, true) {
            return;
        }
        let is_unused = |&(place, port): &(Place, &DevicePort)| {
            port.far == FarEnd::Unknown && self.subnet.can_forward(place)
        };
        let unused: Vec<_> =
            self.subnet.ports().filter(is_unused).map(|(place, _)| place).collect();
        unused.into_iter().for_each(|place| self.read(place.item(Register::PortInfo)));
    }

    /// Drops the whole cached subnet, and every request that refers to it.
    pub(super) fn clear_subnet(&mut self) {
        self.window.clear();
        self.subnet.set_local(None);
        self.drop_devices(&self.subnet.devices().map(|(id, _)| id).collect::<Vec<_>>());
        self.scan.abandoned.clear();
    }

    /// Nothing may refer to a device once it is gone, since its slot will be used again.
    fn drop_devices(&mut self, ids: &[DeviceId]) {
        if ids.is_empty() {
            return;
        }
        self.release_waiting();
        for &id in ids {
            let arrival = self.subnet.end_port(id.port(self.subnet[id].info().local_port_num()));
            if self.scan.joined.remove(&id).is_none() {
                self.changes.push_back(Change::Left(self.subnet.name(arrival)));
            }
            self.subnet.remove(id);
        }
        let remains = |place: Place| self.subnet.device(place.device).is_some();
        self.scan.checked.retain(|&id| self.subnet.device(id).is_some());
        self.scan.verified.retain(|&place| remains(place));
        self.scan.route_checks.retain(remains);
        self.scan.held_by_bounds.retain(|&place, _| remains(place));
        self.window.retain(|request| request.task.place().is_none_or(remains));
        self.scan.linked.retain(|&place| remains(place));
        self.scan.unconfirmed.retain(|&place, _| remains(place));
        self.scan.parked.retain(|request| request.task.place().is_none_or(remains));
    }

    /// The failure may be the node's, or that of a link on the way, so both are asked.
    fn retry_parked(&mut self) {
        let mut suspects = BTreeSet::new();
        for request in take(&mut self.scan.parked) {
            if request.round + 1 >= ROUNDS {
                self.scan.parked.push(request);
                continue;
            }
            self.submit(Request { round: request.round + 1, ..request });
            match request.task {
                Task::Probe(near) => suspects.insert(near),
                task => task.place().is_some_and(|at| suspects.insert(self.subnet.end_port(at))),
            };
        }
        for suspect in suspects {
            self.check_hops_again(suspect);
            if self.scan.verified.insert(suspect) {
                self.read(suspect.item(Register::PortInfo));
            }
        }
    }

    /// Drops the silent nodes that are nearest. What lay behind them starts afresh, by new routes.
    fn give_up(&mut self) {
        let parked = take(&mut self.scan.parked);
        let local = self.subnet.local().map(|local| local.device);
        let failed_read = |request: &Request| match request.task {
            Task::Read(item) if request.task.is_essential() => Some(item.place),
            _ => None,
        };
        let silent: BTreeSet<_> = parked.iter().filter_map(failed_read).collect();
        let silent_switches: BTreeSet<_> = silent
            .iter()
            .map(|place| place.device)
            .filter(|&id| self.subnet[id].is_switch() && Some(id) != local)
            .collect();

        let mut nearest = BTreeSet::new();
        for request in parked {
            let Some(place) = request.task.place() else { continue };
            let is_shadowed =
                self.subnet.hops_to(place).any(|hop| silent_switches.contains(&hop.device));
            match request.task {
                _ if is_shadowed => self.scan.parked.push(Request { round: 0, ..request }),
                _ if silent_switches.contains(&place.device) => {
                    nearest.insert(self.subnet.end_port(place));
                }
                Task::Probe(near) => self.give_up_probe(near),
                Task::ClearPortChange(switch) => self.read_ports(switch, request.depth),
                _ if failed_read(&request).is_some() && Some(place.device) != local => {
                    nearest.insert(place);
                }
                Task::Read(item) => self.subnet.forget(item),
                Task::LocalNodeInfo => {}
            }
        }
        nearest.into_iter().for_each(|end_port| self.abandon(end_port));
    }

    fn give_up_probe(&mut self, near: Place) {
        if let Some(far) = self.subnet[near].peer() {
            self.link_went_down(near);
            self.block(far, Obstacle::Silent);
        }
        self.block(near, Obstacle::Silent);
    }

    /// Cuts a silent switch, or one port of a host, out of the cached subnet. Its neighbours then
    /// look again, and either find their link down, or find it by a better link, or report its
    /// silence.
    fn abandon(&mut self, end_port: Place) {
        *self.scan.abandoned.entry(self.subnet[end_port.device].guid()).or_default() += 1;
        let is_given_up = self.scan.abandoned[&self.subnet[end_port.device].guid()] > CHANCES;
        for neighbour in self.remove_end_port(end_port, Obstacle::Silent) {
            if !is_given_up {
                self.push(Task::Read(neighbour.item(Register::PortInfo)), Depth::Everything);
            }
        }
    }

    /// Takes a switch, or one port of a host, out of the cached subnet. Returns the ports that
    /// faced it.
    pub(super) fn remove_end_port(&mut self, end_port: Place, obstacle: Obstacle) -> Vec<Place> {
        let links = self.subnet.links_of(end_port.device);
        let links: Vec<_> =
            links.filter(|&(own, _)| self.subnet.end_port(own) == end_port).collect();
        for &(own, _) in &links {
            self.subnet.unlink(own);
        }
        if !self.subnet.is_reachable(end_port.device) {
            self.drop_devices(&[end_port.device]);
        }
        let remains =
            |&far: &Place| self.subnet.device(far.device).is_some() && self.subnet.can_forward(far);
        let neighbours: Vec<_> = links.into_iter().map(|(_, far)| far).filter(remains).collect();
        neighbours.iter().for_each(|&neighbour| self.block(neighbour, obstacle));
        neighbours
    }

    fn resolve_unconfirmed(&mut self) {
        let mut duplicates = Vec::new();
        for (near, attempts) in take(&mut self.scan.unconfirmed) {
            let FarEnd::Seen { node, port } = self.subnet[near].far else {
                duplicates.push(near);
                continue;
            };
            let far = self.known_port(node, port);
            if attempts < MAX_CONFIRMATIONS {
                self.scan.unconfirmed.insert(near, attempts + 1);
                let rival = far.and_then(|far| self.subnet[far].peer());
                for place in [far, rival, Some(near)].into_iter().flatten() {
                    if self.subnet.can_forward(place) {
                        self.push(Task::Read(place.item(Register::PortInfo)), Depth::Everything);
                    }
                }
                continue;
            }
            let obstacle = match far.map(|far| self.subnet[far].far) {
                Some(FarEnd::Blocked(obstacle @ (Obstacle::Silent | Obstacle::TooFar))) => obstacle,
                _ => Obstacle::DuplicateGuid(node),
            };
            self.block(near, obstacle);
            duplicates.push(near);
        }
        self.prefer_duplicates_in_service(&duplicates);
    }

    fn known_port(&self, node: Guid, port: PortNum) -> Option<Place> {
        let id = self.subnet.device_by_guid(node)?;
        (port.get() <= self.subnet[id].info().num_ports()).then_some(id.port(port))
    }

    fn finish(&mut self) {
        let scan = take(&mut self.scan);
        for (id, port) in scan.joined {
            self.changes.push_back(Change::Joined(self.subnet.name(id.port(port))));
        }
        for near in scan.linked {
            if let Some(far) = self.subnet[near].peer() {
                self.changes
                    .push_back(Change::LinkUp([near, far].map(|end| self.subnet.name(end))));
            }
        }
    }
}
