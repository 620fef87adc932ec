//! Reads and writes the linear forwarding table (LFT) of each switch, in blocks of 64 LIDs.
//!
//! The LFT of a switch that carries no traffic is written in any order, and is never read first.
//! The LFT of a live switch is read first, so that only the blocks that differ are written, in an
//! order that forms no loop.

use ibfab_scan::{Device, Register};
use ibfab_wire::smp::LinearForwardingTable;
use ibfab_wire::{Lid, PortNum};

use crate::cached::{is_live, switches};
use crate::sweep::batch::{RuleContext, SmpBatch};

/// How many LFT blocks it takes to reach the LID `top`.
fn blocks_to(top: Lid) -> u16 {
    if top.is_unicast() { LinearForwardingTable::block_of(top) + 1 } else { 0 }
}

/// Reads the LFT blocks of live switches that are not cached, up to each LinearFDBTop.
pub(crate) fn read_live_switches(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    for (place, switch, info) in switches(context.subnet).filter(|(_, switch, _)| is_live(switch)) {
        let (known, blocks) = (switch.forwarding_blocks(), blocks_to(info.linear_fdb_top()));
        for block in
            (0..blocks).filter(|&it| known.get(usize::from(it)).is_none_or(Option::is_none))
        {
            batch.read_first(place.item(Register::Forwarding { block }));
        }
    }
}

/// Writes the whole LFT of each switch that carries no traffic.
pub(crate) fn write_idle_switches(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    fill(context, batch, |switch| !is_live(switch));
}

/// Writes every LFT block that still differs from the routes.
pub(crate) fn write_all_switches(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    fill(context, batch, |_| true);
}

/// Every LFT block up to the top is written, because old entries outlive the SM that made them.
fn fill(context: RuleContext<'_>, batch: &mut SmpBatch<'_>, is_chosen: fn(&Device) -> bool) {
    let Some(routed) = &context.plan.routed else { return };
    for (place, switch, _) in switches(context.subnet).filter(|(_, switch, _)| is_chosen(switch)) {
        if let Some(row) = routed.row_of(switch.guid()) {
            batch.ensure_lft_blocks(place, &routed.routes, row, blocks_to(routed.top));
        }
    }
}

/// Writes the LFT blocks of the next stage of a change of routes on live switches.
pub(crate) fn write_stage(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let RuleContext { subnet, plan, .. } = context;
    let (Some(routed), Some(stage)) = (&plan.routed, plan.stages.front()) else { return };
    for write in stage {
        let Some(id) = subnet.device_by_guid(routed.fabric.node(write.switch).guid()) else {
            continue;
        };
        let item = id.port(PortNum::MANAGEMENT).item(Register::Forwarding { block: write.block });
        let row = routed.routes.tables().row(write.switch.index());
        if subnet.attribute(item) != Some(LinearForwardingTable::from_table(row, write.block)) {
            batch.ensure(item, &LinearForwardingTable::from_bytes(write.ports));
        }
    }
}
