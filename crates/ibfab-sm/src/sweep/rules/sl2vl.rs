//! Computes the SL2VL tables (SLtoVLMappingTable) of a port for routes on several VLs. A switch has
//! one table for each pair of input and output port.

use ibfab_scan::{Place, Subnet};
use ibfab_wire::smp::{CapabilityMask, DataVls, SlToVlTable};
use ibfab_wire::{PortNum, Vl};

use super::vlarb::VlArbBlocks;
use crate::routed::RoutedFabric;
use crate::sweep::batch::RuleContext;

/// The VL of each SL that the routes need from `input` to `output`.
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

/// The VLs on which a port can send.
pub(super) struct UsableVls(Vec<Vl>);

impl UsableVls {
    /// A trunk runs all the VLs that the routes need. A host's link may run fewer, or its VLArb
    /// table may never serve some of them. No credit loop passes through a host's link, so any
    /// other VL will do there.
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

    /// The SL2VL table for `map`, with each VL that the port cannot use replaced by one that it
    /// can.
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
