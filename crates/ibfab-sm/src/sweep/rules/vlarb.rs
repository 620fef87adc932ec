//! Computes the VLArb table (VLArbitrationTable) of a port, and its VLHighLimit.

use ibfab_policy::LaneSettings;
use ibfab_scan::Place;
use ibfab_wire::Vl;
use ibfab_wire::smp::{
    DataVls, PortInfo, VlArbitrationBlock, VlArbitrationEntry, VlArbitrationTable,
};

use crate::sweep::batch::RuleContext;

/// The weight of each VL without QoS, in units of 64 bytes: one packet of the largest MTU.
const WEIGHT: u8 = 64;

pub(super) type VlArbBlocks = Vec<(VlArbitrationBlock, VlArbitrationTable)>;

/// The blocks of the VLArb table that a port is to have: those of QoS, or else an equal weight for
/// each operational VL.
pub(super) fn blocks_for(info: &PortInfo, settings: Option<LaneSettings<'_>>) -> VlArbBlocks {
    if let Some(settings) = settings {
        return settings.arbitration(info, info.operational_vls()).collect();
    }
    let vl_count = info.operational_vls().count().unwrap_or(1);
    if vl_count == 1 || info.vl_arbitration_low_cap() == 0 {
        return Vec::new();
    }
    // A VL that no arbitration entry names would never be served.
    let mut entries = [VlArbitrationEntry::default(); VlArbitrationTable::ENTRIES];
    let served = vl_count.min(info.vl_arbitration_low_cap());
    for (entry, vl) in entries.iter_mut().zip(Vl::all()).take(served.into()) {
        *entry = VlArbitrationEntry::new(vl, WEIGHT);
    }
    vec![(VlArbitrationBlock::Low, *VlArbitrationTable::default().set_entries(entries))]
}

pub(super) fn set_high_limit(context: RuleContext<'_>, place: Place, info: &mut PortInfo) {
    if let Some(qos) = context.qos_of(place)
        && info.vl_cap() != DataVls::One
    {
        info.set_vl_high_limit(qos.high_limit());
    }
}
