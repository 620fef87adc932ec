//! Writes SwitchInfo: LinearFDBTop, LifeTimeValue and PortStateChange.

use ibfab_scan::{Device, Register};
use ibfab_wire::smp::PortState;

use super::mft;
use crate::cached::{is_live, switches};
use crate::sweep::batch::{RuleContext, SmpBatch};

/// Clears PortStateChange, and reads the ports of those switches again. Discovery must not clear
/// the bit before this SM is master, so a port may have changed unseen since it was read. Ports in
/// Init need no second read, because the answers to the Sets that arm them will show a change.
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

/// Sets LinearFDBTop and LifeTimeValue on the switches that carry no traffic.
pub(crate) fn configure_idle(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    configure(context, batch, |switch| !is_live(switch));
}

/// Sets them on every switch. On a live switch LinearFDBTop rises only after the LFT has been
/// written, because the blocks above the old top may hold anything.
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
