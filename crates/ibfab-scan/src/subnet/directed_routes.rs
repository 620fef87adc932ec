//! The directed routes (DR paths) from the local port to every other port.

use std::collections::{BinaryHeap, VecDeque};

use ibfab_wire::PortNum;
use ibfab_wire::smp::DirectedRoute;

use super::{DeviceId, Place, Subnet};

impl Subnet {
    /// The directed route to a port. A switch answers for all its ports, but the port of an HCA or
    /// router must be reached through that very port.
    #[doc(alias("DR", "directed route"))]
    pub fn route_to(&self, place: Place) -> Option<DirectedRoute> {
        self.route_among(&self.routes, place)
    }

    /// The directed route that leads out of a port, to whatever is connected to it.
    pub(crate) fn route_through(&self, place: Place) -> Option<DirectedRoute> {
        self.can_forward(place).then(|| self.route_to(place)?.then(place.port)).flatten()
    }

    /// [`route_through`](Self::route_through), unless the port is known to have no link.
    pub(crate) fn probe_route(&self, place: Place) -> Option<DirectedRoute> {
        self.route_through(place).filter(|_| self[place].state().has_link())
    }

    /// A route to a port that shares no link between switches with [`route_to`](Self::route_to).
    pub fn second_route_to(&self, place: Place) -> Option<DirectedRoute> {
        let joins_switches = |&hop: &Place| {
            let is_switch = |place: Place| self[place.device].is_switch();
            is_switch(hop) && self[hop].peer().is_some_and(is_switch)
        };
        let taken: Vec<_> = self.hops_to(place).filter(joins_switches).collect();
        self.route_among(&self.shortest_routes(&taken), place)
    }

    /// The route to any port, as it would be without the link at `cut`.
    pub fn routes_without(&self, cut: Place) -> impl Fn(Place) -> Option<DirectedRoute> {
        let ends: Vec<_> = self[cut].peer().into_iter().chain([cut]).collect();
        let routes = self.shortest_routes(&ends);
        move |place| {
            let is_spared = self[place.device].is_switch() || Some(place) == self.local;
            self.route_among(&routes, place).filter(|_| is_spared || !ends.contains(&place))
        }
    }

    /// The ports by which [`route_to`](Self::route_to) leaves each node on the way.
    pub fn hops_to(&self, place: Place) -> impl Iterator<Item = Place> + use<> {
        let mut hops = Vec::new();
        let mut at = self.local.map(|local| local.device);
        for port in self.route_to(place).iter().flat_map(|route| route.ports()) {
            let Some(device) = at else { break };
            hops.push(Place { device, port });
            at = self[Place { device, port }].peer().map(|peer| peer.device);
        }
        hops.into_iter()
    }

    /// Only switches forward, and a packet leaves the local HCA by the local port alone.
    pub(crate) fn can_forward(&self, place: Place) -> bool {
        match self[place.device].is_switch() {
            true => place.port != PortNum::MANAGEMENT,
            false => Some(place) == self.local,
        }
    }

    fn route_among(&self, routes: &[Option<DirectedRoute>], place: Place) -> Option<DirectedRoute> {
        if self.device(place.device)?.is_switch() || Some(place) == self.local {
            return routes[place.device.index()];
        }
        let peer = self[place].peer().filter(|&peer| self.can_forward(peer))?;
        routes[peer.device.index()]?.then(peer.port)
    }

    /// Routes to the local node and to every switch, using none of the `avoided` ports. Each
    /// goes round unresponsive switches if it can, since a switch's SMA passes such SMPs on.
    fn shortest_routes(&self, avoided: &[Place]) -> Vec<Option<DirectedRoute>> {
        let mut routes = vec![None; self.devices.len()];
        let mut queue = VecDeque::from_iter(self.local.map(|local| local.device));
        if let Some(local) = self.local {
            routes[local.device.index()] = Some(DirectedRoute::LOCAL);
        }
        let mut last_resorts = BinaryHeap::new();
        while let Some(device) = queue.pop_front().or_else(|| last_resorts.pop().map(|(_, id)| id))
        {
            for (near, far) in self.links_of(device) {
                let is_new = routes[far.device.index()].is_none() && self[far.device].is_switch();
                if is_new && self.can_forward(near) && !avoided.contains(&near) {
                    let route = routes[device.index()].and_then(|route| route.then(near.port));
                    routes[far.device.index()] = route;
                    // The one that came into doubt last is the likeliest to be well.
                    match self.unresponsive.iter().position(|&id| id == far.device) {
                        _ if route.is_none() => {}
                        Some(rank) => last_resorts.push((rank, far.device)),
                        None => queue.push_back(far.device),
                    }
                }
            }
        }
        routes
    }

    pub(crate) fn refresh_routes(&mut self) {
        (self.routes, self.has_stale_detours) = (self.shortest_routes(&[]), false);
    }

    /// The switches whose SMA answers late, or has yet to answer after a timeout.
    pub fn unresponsive_switches(&self) -> impl Iterator<Item = DeviceId> {
        self.unresponsive.iter().copied()
    }

    pub(crate) fn set_unresponsive(&mut self, id: DeviceId, is_unresponsive: bool) {
        match (self.unresponsive.iter().position(|&it| it == id), is_unresponsive) {
            (None, true) if self[id].is_switch() => self.unresponsive.push(id),
            (Some(rank), false) => _ = self.unresponsive.remove(rank),
            _ => return,
        }
        self.has_stale_detours = true;
    }

    /// Leads the routes round the switches that are unresponsive now. Returns whether any may
    /// differ.
    pub(crate) fn refresh_detours(&mut self) -> bool {
        self.has_stale_detours.then(|| self.refresh_routes()).is_some()
    }

    /// Gives a route to a switch that has just been linked to `near`, if it had none.
    pub(super) fn extend_routes(&mut self, near: Place, far: DeviceId) {
        if self[far].is_switch() && self.routes[far.index()].is_none() {
            match self.links_of(far).count() {
                1 => self.routes[far.index()] = self.route_through(near),
                _ => self.refresh_routes(),
            }
        }
    }

    /// Whether the route to the switch behind `near` ends with that port's link.
    pub(crate) fn carries_route(&self, near: Place) -> bool {
        let far = self[near].peer().and_then(|far| self.routes[far.device.index()]);
        far.is_some() && far == self.route_through(near)
    }
}
