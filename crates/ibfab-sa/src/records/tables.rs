//! The records of the tables that nodes hold, as the SM has cached them: LFT, MFT, GUIDInfo, P_Key,
//! SL2VL and VLArb.

use ibfab_scan::Register;
use ibfab_wire::PortNum;
use ibfab_wire::sa::{
    GuidInfoRecord, LftRecord, MftRecord, PKeyTableRecord, Query, SlToVlRecord, VlArbitrationRecord,
};
use ibfab_wire::smp::{GuidInfo, LinearForwardingTable, VlArbitrationBlock};

use super::places;
use crate::answer::Answer;
use crate::query::Context;
use crate::view::EndPort;

pub(crate) fn lft(
    Context { view, .. }: Context<'_>,
    port: &EndPort,
    query: &Query<LftRecord>,
    answer: &mut Answer,
) {
    let Some(info) = view.device(port).switch_info() else { return };
    for block in 0..=LinearForwardingTable::block_of(info.linear_fdb_top()) {
        if let Some(table) =
            view.subnet().attribute(port.place.item(Register::Forwarding { block }))
        {
            let mut record = *LftRecord::default().set_lid(port.lid).set_block(block);
            answer.offer(query, record.set_table(table));
        }
    }
}

pub(crate) fn mft(
    Context { view, .. }: Context<'_>,
    port: &EndPort,
    query: &Query<MftRecord>,
    answer: &mut Answer,
) {
    for item in view.subnet().tables_of(port.place) {
        let Register::Multicast { block, position } = item.register else { continue };
        let mut record = *MftRecord::default().set_lid(port.lid);
        record.set_block(block).set_position(position);
        answer.offer(query, record.set_table(view.subnet().attribute(item).unwrap_or_default()));
    }
}

pub(crate) fn guids(
    Context { view, registry, .. }: Context<'_>,
    port: &EndPort,
    query: &Query<GuidInfoRecord>,
    answer: &mut Answer,
) {
    let capacity = view.subnet()[port.place].info().map_or(0, |info| info.guid_cap());
    for block in (0..).take(usize::from(capacity).div_ceil(GuidInfo::ENTRIES)) {
        let mut record = *GuidInfoRecord::default().set_lid(port.lid).set_block(block);
        answer.offer(query, record.set_table(registry.aliases.block(port.guid, block)));
    }
}

pub(crate) fn p_keys(
    Context { view, .. }: Context<'_>,
    port: &EndPort,
    query: &Query<PKeyTableRecord>,
    answer: &mut Answer,
) {
    for item in places(view, port).flat_map(|place| view.subnet().tables_of(place)) {
        let Register::PKeys { block } = item.register else { continue };
        let mut record = *PKeyTableRecord::default().set_lid(port.lid);
        record.set_port(item.place.port).set_block(block);
        answer.offer(query, record.set_table(view.subnet().attribute(item).unwrap_or_default()));
    }
}

/// A table that the subnet manager leaves alone, as it does without QoS, reads as zeros.
pub(crate) fn sl2vl(
    Context { view, .. }: Context<'_>,
    port: &EndPort,
    query: &Query<SlToVlRecord>,
    answer: &mut Answer,
) {
    // Only a switch tells its ports apart here.
    let is_switch = view.device(port).is_switch();
    let shown = |port| if is_switch { port } else { PortNum::MANAGEMENT };
    let query = match is_switch {
        true => *query,
        false => query.without(SlToVlRecord::INPUT_PORT | SlToVlRecord::OUTPUT_PORT),
    };
    for output in places(view, port) {
        for input in places(view, port).map(|input| shown(input.port)) {
            let table = view.subnet().attribute(output.item(Register::SlToVl { input }));
            let mut record = *SlToVlRecord::default().set_lid(port.lid);
            record.set_input_port(input).set_output_port(shown(output.port));
            answer.offer(&query, record.set_table(table.unwrap_or_default()));
        }
    }
}

/// A table that the subnet manager leaves alone reads as zeros here too.
pub(crate) fn vlarb(
    Context { view, .. }: Context<'_>,
    port: &EndPort,
    query: &Query<VlArbitrationRecord>,
    answer: &mut Answer,
) {
    let query = match view.device(port).is_switch() {
        true => *query,
        false => query.without(VlArbitrationRecord::PORT),
    };
    for place in places(view, port) {
        for &block in VlArbitrationBlock::ALL {
            let table = view.subnet().attribute(place.item(Register::Arbitration(block)));
            let mut record = *VlArbitrationRecord::default().set_lid(port.lid);
            record.set_port(place.port).set_block(block);
            answer.offer(&query, record.set_table(table.unwrap_or_default()));
        }
    }
}
