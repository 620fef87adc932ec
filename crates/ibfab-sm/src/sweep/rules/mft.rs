//! Writes the multicast forwarding table (MFT) of each switch, and its MulticastFDBTop.
//!
//! An MFT block is neither read nor written before a host joins one of its groups.

use ibfab_scan::{Block, Item, Place, Register};
use ibfab_wire::smp::{CapabilityMask, MulticastForwardingTable as Table, SwitchInfo};
use ibfab_wire::{Lid, PortNum};

use crate::sweep::batch::{RuleContext, SmpBatch};

/// Calls `visit` for each MFT block of this sweep that is not known to hold what it should. Blocks
/// above a switch's MulticastFDBTop do not matter.
fn for_each_difference(
    context: RuleContext<'_>,
    mut visit: impl FnMut(Item, Option<&Block>, &Block),
) {
    let multicast = &context.plan.multicast;
    let Some(trees) = &multicast.trees else { return };
    let swept = multicast.swept_blocks.iter();
    let swept: Vec<_> =
        swept.filter_map(|&block| Some((block, trees.blocks.get(&block)?))).collect();
    for (id, switch) in context.subnet.switches().take_while(|_| !swept.is_empty()) {
        let (place, Some(info)) = (id.port(PortNum::MANAGEMENT), switch.switch_info()) else {
            continue;
        };
        let top = wanted_top(context, place, info).map(|top| top.max(info.multicast_fdb_top()));
        let entries =
            top.map_or(info.multicast_fdb_cap(), |top| top.get() - SwitchInfo::NO_MULTICAST.get());
        let blocks = entries.min(info.multicast_fdb_cap()).div_ceil(32);
        let row = multicast.row_of(switch).map(|(_, row)| row);
        for &(block, masks) in swept.iter().take_while(|(block, _)| *block < blocks) {
            let masks = row.map_or(&[][..], |row| masks.of(row));
            for position in 0..switch.multicast_positions() {
                let wanted = masks.get(usize::from(position)).unwrap_or(&[0; _]);
                let present = switch.multicast_block(block, position);
                if present != Some(wanted) {
                    visit(place.item(Register::Multicast { block, position }), present, wanted);
                }
            }
        }
    }
}

/// Clears the ports that leave a tree from the MFT blocks. This comes first, because old and new
/// branches together could form a cycle, round which a packet would be copied without end.
pub(crate) fn remove_branches(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    for_each_difference(context, |item, present, wanted| match present {
        Some(present) => {
            let kept = std::array::from_fn(|index| present[index] & wanted[index]);
            batch.ensure(item, &Table::from_bytes(kept));
        }
        None => _ = batch.read_first(item),
    });
}

/// Writes the MFT blocks in full, which adds the ports that join a tree.
pub(crate) fn add_branches(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    for_each_difference(context, |item, _, wanted| batch.ensure(item, &Table::from_bytes(*wanted)));
}

/// Raises MulticastFDBTop before the MFT is written, as OpenSM does, because a switch need not
/// accept a block above its top.
pub(crate) fn raise_tops(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    write_tops(context, batch, |present, wanted| present < wanted);
}

/// Lowers MulticastFDBTop once the blocks above it are no longer needed.
pub(crate) fn lower_tops(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    write_tops(context, batch, |present, wanted| present > wanted);
}

fn write_tops(context: RuleContext<'_>, batch: &mut SmpBatch<'_>, is_due: fn(Lid, Lid) -> bool) {
    for (id, switch) in context.subnet.switches() {
        let place = id.port(PortNum::MANAGEMENT);
        if let Some(mut info) = switch.switch_info().copied()
            && let Some(top) = wanted_top(context, place, &info)
            && is_due(info.multicast_fdb_top(), top)
        {
            batch.ensure(place.item(Register::SwitchInfo), info.set_multicast_fdb_top(top));
        }
    }
}

/// Gives a switch that has never had a MulticastFDBTop its first, with a Set that it gets anyway.
pub(crate) fn set_first_top(context: RuleContext<'_>, switch: Place, info: &mut SwitchInfo) {
    if let (Lid::UNASSIGNED, Some(top)) =
        (info.multicast_fdb_top(), wanted_top(context, switch, info))
    {
        info.set_multicast_fdb_top(top);
    }
}

/// The MulticastFDBTop that a switch is to have. `None` if the switch lacks the field, or if a new
/// top could cut off inherited trees. As with OpenSM the top is the end of a block, because
/// switches are not known to accept any other.
fn wanted_top(context: RuleContext<'_>, switch: Place, info: &SwitchInfo) -> Option<Lid> {
    let RuleContext { subnet, config, plan, .. } = context;
    let has_top = subnet.capabilities(switch).mask.contains(CapabilityMask::MULTICAST_FDB_TOP);
    (has_top && config.links.sets_multicast_top && !plan.multicast.is_inherited()).then(|| {
        let blocks =
            plan.multicast.row_of(&subnet[switch.device]).map_or(0, |(it, row)| it.tops[row]);
        let entries = (32 * blocks).min(info.multicast_fdb_cap());
        Lid::new(SwitchInfo::NO_MULTICAST.get() + entries).min(Lid::MAX_MULTICAST)
    })
}
