//! Keeps requests off directed routes that may be broken.
//!
//! A request that is sent into a dead link costs a whole timeout, and tells nothing. So once a link
//! is suspected, a request waits until each port on its route has been read and found up. That
//! takes a round trip for each hop, and all routes are checked side by side.
//!
//! A switch whose SMA has hung breaks directed routes too, with all its links up. So after a
//! timeout, routes go round each switch on the way until that has answered.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem::take;

use super::{Depth, Request, Scanner, Task};
use crate::{DeviceId, Item, Place, Register};

/// What this scan knows of the link at a port that routes leave by.
#[derive(Debug)]
enum HopCheck {
    /// The port is being read, and these requests wait for that.
    Asked(Vec<Request>),
    Read,
}

#[derive(Debug, Default)]
pub(super) struct RouteChecks {
    /// Whether requests wait for their routes to be checked.
    holds_requests: bool,
    /// There is a change to follow up, which must not wait behind requests that a dead link has
    /// dropped.
    pub(super) is_urgent: bool,
    by_port: BTreeMap<Place, HopCheck>,
    /// How many links to other switches each switch has lost in this scan.
    losses: BTreeMap<DeviceId, usize>,
}

impl RouteChecks {
    pub(super) fn has_waiting(&self) -> bool {
        self.by_port
            .values()
            .any(|hop| matches!(hop, HopCheck::Asked(waiting) if !waiting.is_empty()))
    }

    pub(super) fn retain(&mut self, remains: impl Fn(Place) -> bool) {
        self.by_port.retain(|&place, _| remains(place));
        self.losses.retain(|&id, _| remains(id.port(ibfab_wire::PortNum::MANAGEMENT)));
        for hop in self.by_port.values_mut() {
            if let HopCheck::Asked(waiting) = hop {
                waiting.retain(|request| request.task.place().is_none_or(&remains));
            }
        }
    }

    /// The first port on the route of `request` that is still to be read, if the request must wait.
    pub(super) fn unchecked(&self, subnet: &crate::Subnet, request: &Request) -> Option<Place> {
        let place = request.task.place().filter(|_| self.holds_requests)?;
        subnet.hops_to(place).find(|hop| !matches!(self.by_port.get(hop), Some(HopCheck::Read)))
    }
}

impl Scanner {
    /// Someone else's requests to these ports have timed out. The switches on the way are asked
    /// whether their links are up, and [routes](crate::Subnet::route_to) go round those that have
    /// yet to answer.
    pub fn doubt_routes(&mut self, unanswered: impl IntoIterator<Item = Place>) {
        let mut unanswered = unanswered.into_iter().peekable();
        if unanswered.peek().is_none() {
            return;
        }
        for place in unanswered {
            self.check_hops_again(place);
            for hop in self.subnet.hops_to(place) {
                if matches!(self.scan.route_checks.by_port.get(&hop), Some(HopCheck::Asked(_))) {
                    self.subnet.set_unresponsive(hop.device, true);
                }
            }
        }
        if self.subnet.refresh_detours() {
            self.release_waiting();
        }
    }

    /// Finds other routes for the scan's own retries, before they are sent.
    pub(super) fn doubt_overdue_routes(&mut self) {
        let overdue: Vec<_> = self.window.overdue().map(|request| request.task).collect();
        for &task in overdue.iter().filter(|task| task.is_essential()) {
            if let Task::Read(Item { place, .. }) = task {
                self.subnet.set_unresponsive(place.device, true);
            }
        }
        self.doubt_routes(overdue.into_iter().filter_map(Task::place));
    }

    pub(super) fn note_answer(&mut self, task: Task) {
        if let Task::Read(Item { place, .. }) = task {
            self.subnet.set_unresponsive(place.device, self.window.is_slow(place.device.index()));
        }
    }

    /// A link may have gone down anywhere, so what has been read of the routes no longer counts.
    pub(super) fn suspect_routes(&mut self) {
        self.scan.route_checks.by_port.retain(|_, hop| matches!(hop, HopCheck::Asked(_)));
        self.scan.route_checks.is_urgent = true;
        self.start_holding_requests();
    }

    fn start_holding_requests(&mut self) {
        if !std::mem::replace(&mut self.scan.route_checks.holds_requests, true) {
            self.window.make_room();
        }
    }

    /// Reads the port, ahead of all else, unless this scan has done so.
    pub(super) fn check_hop(&mut self, hop: Place) {
        if let Entry::Vacant(unknown) = self.scan.route_checks.by_port.entry(hop) {
            unknown.insert(HopCheck::Asked(Vec::new()));
            let request = Request::new(Task::Read(hop.item(Register::PortInfo)), Depth::Changes);
            self.begin_scan();
            self.window.push_front(hop.device.index(), request);
        }
    }

    /// The cause of a timeout may be a pulled link, which no number of retries would get past.
    pub(super) fn check_hops_again(&mut self, unanswered: Place) {
        let is_a_check =
            matches!(self.scan.route_checks.by_port.get(&unanswered), Some(HopCheck::Asked(_)));
        for hop in self.subnet.hops_to(unanswered) {
            let is_stale = |known: &HopCheck| matches!(known, HopCheck::Read) && !is_a_check;
            if self.scan.route_checks.by_port.get(&hop).is_some_and(is_stale)
                && self.scan.verified.insert(hop)
            {
                self.scan.route_checks.by_port.remove(&hop);
            }
            self.check_hop(hop);
        }
    }

    pub(super) fn wait_for_hop(&mut self, hop: Place, request: Request) {
        self.check_hop(hop);
        match self.scan.route_checks.by_port.get_mut(&hop) {
            Some(HopCheck::Asked(waiting)) => waiting.push(request),
            _ => self.submit(request),
        }
    }

    /// The port has answered, and the cached subnet shows what it said.
    pub(super) fn note_hop_read(&mut self, place: Place) {
        let hops = &mut self.scan.route_checks;
        if (hops.holds_requests || hops.by_port.contains_key(&place))
            && let Some(HopCheck::Asked(waiting)) = hops.by_port.insert(place, HopCheck::Read)
        {
            waiting.into_iter().for_each(|request| self.submit(request));
        }
    }

    /// Routes have changed, so each request that waits looks at its own again.
    pub(super) fn release_waiting(&mut self) {
        let waiting = self.scan.route_checks.by_port.values_mut().flat_map(|hop| match hop {
            HopCheck::Asked(waiting) => take(waiting),
            HopCheck::Read => Vec::new(),
        });
        waiting.collect::<Vec<_>>().into_iter().for_each(|request| self.submit(request));
    }

    /// No answer is to be had from the ports that were asked, so the requests take their chance.
    pub(super) fn give_up_hops(&mut self) {
        self.release_waiting();
        self.scan.route_checks.by_port.values_mut().for_each(|hop| *hop = HopCheck::Read);
    }

    /// A switch that has lost two links may have lost power. All its neighbours are asked at once,
    /// rather than one after the other as its route moves from link to link.
    pub(super) fn note_lost_trunk(&mut self, switch: DeviceId) {
        self.start_holding_requests();
        let losses = self.scan.route_checks.losses.entry(switch).or_default();
        *losses += 1;
        if *losses == 2 {
            let neighbours = self.subnet.links_of(switch).map(|(_, far)| far);
            let neighbours: Vec<_> =
                neighbours.filter(|&far| self.subnet.can_forward(far)).collect();
            neighbours.into_iter().for_each(|far| self.check_hop(far));
        }
    }
}
