//! SL2VL.

use ibfab_scan::{Place, Subnet};
use ibfab_wire::smp::{CapabilityMask, DataVls, SlToVlTable};
use ibfab_wire::{PortNum, Vl};

use super::vlarb::VlArbBlocks;
use crate::routed::RoutedFabric;
use crate::sweep::batch::RuleContext;

pub(super) fn map_for(
    subnet: &Subnet,
    routed: &RoutedFabric,
    input: PortNum,
    output: Place,
) -> [Vl; 16] {
    let routes = &routed.routes;
    match routed.row_of(subnet[output.device].guid()) {
        Some(switch) => routes.sl_to_vl_at(switch, input, output.port).vls(),
        None => routes.sl_to_vl(),
    }
}

/// The lanes on which a port can send.
pub(super) struct UsableVls(Vec<Vl>);

impl UsableVls {
    /// A cable between switches has all that the routes need. A host's link may run fewer, or have
    /// QoS give some no turn, and since no credit loop passes there, any other will do.
    pub(super) fn new(
        subnet: &Subnet,
        place: Place,
        vls: DataVls,
        vlarb_blocks: &VlArbBlocks,
    ) -> Self {
        let is_switch = |place: Place| subnet[place.device].is_switch();
        let is_trunk = is_switch(place) && subnet[place].peer().is_some_and(is_switch);
        let entries = || vlarb_blocks.iter().flat_map(|(_, table)| table.entries());
        let is_served = |vl: &Vl| entries().any(|it| it.vl() == *vl && it.weight() > 0);
        let running = || Vl::all().take(vls.count().unwrap_or(1).into());
        let served: Vec<_> = running().filter(|vl| !is_trunk && is_served(vl)).collect();
        Self(if served.is_empty() { running().collect() } else { served })
    }

    pub(super) fn fit(&self, map: [Vl; 16]) -> SlToVlTable {
        let is_kept = |vl: Vl| vl == Vl::MANAGEMENT || self.0.contains(&vl);
        let fit = |vl: Vl| if is_kept(vl) { vl } else { self.0[vl.index() % self.0.len()] };
        *SlToVlTable::default().set_vls(map.map(fit))
    }
}

/// The input ports for which `output` has a map. Routes need only those that have a link; QoS
/// sets them all, as OpenSM does.
pub(super) fn inputs(context: RuleContext<'_>, output: Place) -> impl Iterator<Item = PortNum> {
    let (subnet, has_qos) = (context.subnet, context.policy.qos_tables().is_some());
    let device = &subnet[output.device];
    let has_maps = subnet.capabilities(output).mask.contains(CapabilityMask::SL_MAPPING);

    let external = device.ports().skip(1).filter(move |(_, port)| has_qos || port.peer().is_some());
    let external = external.map(|(number, _)| number).take_while(|_| device.is_switch());
    external.chain([PortNum::MANAGEMENT]).take_while(move |_| has_maps)
}
