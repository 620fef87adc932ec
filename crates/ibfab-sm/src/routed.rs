//! Unicast routes together with the graph that they were computed for.

use std::sync::Arc;

use ibfab_route::{LiveRouter, Routes};
use ibfab_topo::{Fabric, Port};
use ibfab_wire::{Guid, Lid};

/// Routes, and the graph that they were made for.
#[derive(Clone, Debug)]
pub(crate) struct RoutedFabric {
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) routes: Arc<Routes>,
    /// Shares the two above, and repairs the routes when links go.
    pub(crate) live: LiveRouter,
    /// The highest LID that is routed.
    pub(crate) top: Lid,
    /// Fresh routes could leave room for multicast trees, if these do not.
    pub(crate) can_make_room_for_multicast: bool,
    /// How many routes to hosts do not arrive.
    pub(crate) lost: u64,
}

impl RoutedFabric {
    pub(crate) fn new(live: LiveRouter) -> Self {
        let (fabric, routes) = (Arc::clone(live.fabric()), Arc::clone(live.routes()));
        let top =
            fabric.end_ports().filter_map(|port| port.lids().last()).max().unwrap_or_default();
        Self { fabric, routes, live, top, can_make_room_for_multicast: false, lost: 0 }
    }

    pub(crate) fn row_of(&self, switch: Guid) -> Option<usize> {
        self.routes.tables().guids().binary_search(&switch).ok()
    }

    /// Whether these routes serve `fabric` too, because it lacks nothing but hosts. Routes to a
    /// host that is away do no harm, and leaving them saves a Set on every switch when it goes and
    /// another when it returns.
    pub(crate) fn serves(&self, fabric: &Fabric) -> bool {
        let address = |port: Port<'_>| (port.guid(), port.number(), port.lid(), port.lmc());
        let same_link = |(then, now): (Port<'_>, Port<'_>)| match (then.peer(), now.peer()) {
            (Some(was), Some(is)) => address(was) == address(is) && then.rate() == now.rate(),
            (Some(was), None) => !was.node().is_switch(),
            (None, is) => is.is_none(),
        };
        self.fabric.switch_count() == fabric.switch_count()
            && self.fabric.switches().zip(fabric.switches()).all(|(then, now)| {
                (then.guid(), then.port_count()) == (now.guid(), now.port_count())
                    && address(then.first_port()) == address(now.first_port())
                    && then.ports().zip(now.ports()).all(same_link)
            })
    }
}
