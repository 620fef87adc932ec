//! Writes the SL2VL and VLArb tables of each port, as QoS sets them or as routes on several VLs
//! need them. Without either, ports keep the tables that they have.

use ibfab_scan::{Item, Place, Register};
use ibfab_wire::smp::{PortState, SmpAttribute};

use super::sl2vl::UsableVls;
use super::{links, sl2vl, sl2vl_optimized, vlarb};
use crate::routed::RoutedFabric;
use crate::sweep::batch::{RuleContext, SmpBatch};

/// Writes the SL2VL and VLArb tables that must be right before routes change and links come up.
pub(crate) fn write_urgent_tables(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let has_layered_routes = layered_routes(context).is_some();
    let is_urgent =
        |&place: &Place| has_layered_routes || context.subnet[place].state() < PortState::Active;
    write(context, links::ports_to_activate(context.subnet).filter(is_urgent), batch);
}

/// Writes the tables that routes on several VLs need before their LFT blocks are written.
pub(crate) fn write_tables_of_routes(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    if layered_routes(context).is_some() {
        write_all_tables(context, batch);
    }
}

/// Writes the tables of every port. This is the last step of a sweep, so that comparing them does
/// not delay a repair.
pub(crate) fn write_all_tables(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    write(context, links::ports_to_activate(context.subnet), batch);
}

fn layered_routes(context: RuleContext<'_>) -> Option<&RoutedFabric> {
    context.plan.routed.as_ref().filter(|routed| routed.routes.vls() > 1)
}

fn write(context: RuleContext<'_>, places: impl Iterator<Item = Place>, batch: &mut SmpBatch<'_>) {
    let routes = layered_routes(context);
    if routes.is_none() && context.policy.qos_tables().is_none() {
        return;
    }
    let mut optimized = Vec::new();
    for place in places {
        let qos = context.qos_of(place);
        let is_due = routes.is_some() || qos.is_some();
        let Some(mut info) = context.subnet[place].info().copied().filter(|_| is_due) else {
            continue;
        };
        links::set_parameters(context, place, &mut info);
        let vls = info.operational_vls();

        let vlarb_blocks = vlarb::blocks_for(&info, qos);
        let maps: Vec<_> = match (routes, qos) {
            (Some(routed), _) => {
                let usable_vls = UsableVls::new(context.subnet, place, vls, &vlarb_blocks);
                let map =
                    |input| usable_vls.fit(sl2vl::map_for(context.subnet, routed, input, place));
                sl2vl::inputs(context, place).map(|input| (input, map(input))).collect()
            }
            (None, Some(qos)) => {
                sl2vl::inputs(context, place).map(|it| (it, qos.sl_to_vl(vls))).collect()
            }
            (None, None) => Vec::new(),
        };
        match sl2vl_optimized::for_all_inputs(context.subnet, place, &maps, batch) {
            Some(map) => optimized.push((place, map)),
            None => maps.into_iter().for_each(|(input, map)| {
                ensure(context, place.item(Register::SlToVl { input }), &map, batch);
            }),
        }
        for (block, table) in vlarb_blocks {
            ensure(context, place.item(Register::Arbitration(block)), &table, batch);
        }
    }
    for maps in optimized.chunk_by(|one, other| one.0.device == other.0.device) {
        sl2vl_optimized::write(context.subnet, maps, batch);
    }
}

/// Ensures one table. A live port may have it already, and is read first. A port in Init is written
/// without a read.
fn ensure<A: SmpAttribute>(
    context: RuleContext<'_>,
    item: Item,
    table: &A,
    batch: &mut SmpBatch<'_>,
) {
    if context.subnet[item.place].state() == PortState::Init || !batch.read_first(item) {
        batch.ensure(item, table);
    }
}
