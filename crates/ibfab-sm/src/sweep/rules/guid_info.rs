//! Writes the alias GUIDs that the SA has assigned to the GUIDInfo table of each port.

use ibfab_scan::Register;

use crate::sweep::batch::{RuleContext, SmpBatch};

/// A port must know its aliases before it takes packets for them.
pub(crate) fn write_aliases(context: RuleContext<'_>, batch: &mut SmpBatch<'_>) {
    for (port, block, guids) in &context.plan.aliases {
        if let Some(place) = context.subnet.port_by_guid(*port) {
            batch.ensure(place.item(Register::Guids { block: *block }), guids);
        }
    }
}
