//! SwitchInfo.

use ibfab_scan::{Device, Register};
use ibfab_wire::smp::PortState;

use super::mft;
use crate::cached::{is_live, switches};
use crate::sweep::batch::{RuleContext, SmpBatch};

/// Discovery may not clear PortStateChange before this manager is master, so a port may have
/// changed unseen between its read and the clearing. Those in Init need no second read: the Sets
/// that raise them will tell.
pub(crate) fn clear_port_changes(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    let changed = switches(context.subnet).filter(|(.., info)| info.port_state_change());
    for (place, switch, mut info) in changed.filter(|_| batch.is_first_round()).collect::<Vec<_>>()
    {
        batch.ensure(place.item(Register::SwitchInfo), info.set_port_state_change(false));
        for (number, _) in
            switch.ports().skip(1).filter(|(_, port)| port.state() != PortState::Init)
        {
            batch.read(place.device.port(number).item(Register::PortInfo));
        }
    }
}

pub(crate) fn configure_idle(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    configure(context, batch, |switch| !is_live(switch));
}

/// On a live switch LinearFDBTop rises only now, since the blocks above it held whatever they held.
pub(crate) fn configure_all(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    configure(context, batch, |_| true);
}

fn configure(context: RuleContext<'_>, batch: &mut SmpBatch<'_>, is_chosen: fn(&Device) -> bool) {
    let Some(routed) = &context.plan.routed else { return };
    for (place, _, mut info) in switches(context.subnet).filter(|(_, switch, _)| is_chosen(switch))
    {
        info.set_linear_fdb_top(routed.top).set_life_time_value(context.config.links.packet_life);
        mft::set_first_top(context, place, &mut info);
        batch.ensure(place.item(Register::SwitchInfo), &info);
    }
}
