//! Writes the SL2VL tables of a switch with few Sets, if it supports
//! OptimizedSLtoVLMappingProgramming.
//!
//! A switch of 64 ports has over 4,000 tables, and each takes an SMP to read, so they are not read.
//! One Set writes them all, and one more Set writes each output port that is to differ. If the
//! tables of an output differ by input, the commonest is written first, and then the others one by
//! one.

use ibfab_scan::{Device, Place, Register, Subnet};
use ibfab_wire::PortNum;
use ibfab_wire::smp::{PortState, SlToVlTable};

use crate::sweep::batch::SmpBatch;

/// After so many rounds, a switch that has not taken such Sets is written pair by pair.
const ROUNDS: u8 = 3;

fn is_optimized(switch: &Device, batch: &SmpBatch<'_>) -> bool {
    switch.switch_info().is_some_and(|info| info.optimized_sl_to_vl() & 1 == 1)
        && batch.round() < ROUNDS
}

/// The map to give `output` from all inputs at once, if that is the next step towards `maps`.
pub(super) fn for_all_inputs(
    subnet: &Subnet,
    output: Place,
    maps: &[(PortNum, SlToVlTable)],
    batch: &SmpBatch<'_>,
) -> Option<SlToVlTable> {
    let &(_, first) = maps.first().filter(|_| is_optimized(&subnet[output.device], batch))?;
    let inputs_with = |map| maps.iter().filter(|it| it.1 == map).count();
    if inputs_with(first) == maps.len() {
        return Some(first);
    }
    let is_wrong = |&&(input, map): &&(PortNum, SlToVlTable)| {
        subnet.attribute(output.item(Register::SlToVl { input })) != Some(map)
    };
    // On a link that carries traffic, the wrong VL for some input could close a credit loop.
    let idle_maps = maps.iter().take_while(|_| subnet[output].state() < PortState::Armed);
    let commonest = idle_maps.map(|it| it.1).max_by_key(|&map| inputs_with(map))?;
    let sets = 1 + maps.len() - inputs_with(commonest);
    (sets < maps.iter().filter(is_wrong).count()).then_some(commonest)
}

/// Gives each of these outputs of one switch its map, from every input.
pub(super) fn write(subnet: &Subnet, maps: &[(Place, SlToVlTable)], batch: &mut SmpBatch<'_>) {
    let held =
        |place: Place| subnet.attribute::<SlToVlTable>(place.item(Register::SlToVlAllInputs));
    let wrong: Vec<_> = maps.iter().filter(|&&(place, map)| held(place) != Some(map)).collect();
    let outputs_with = |map| wrong.iter().filter(|it| it.1 == map).count();
    let Some(&&(output, commonest)) = wrong.iter().max_by_key(|it| outputs_with(it.1)) else {
        return;
    };

    // A link that carries traffic must not have a wrong map even for a moment.
    let is_unharmed = |place: Place| {
        let wanted = maps.iter().find(|it| it.0 == place).map(|it| it.1);
        match wanted.or_else(|| held(place)) {
            Some(map) if map == commonest => true,
            _ if place.port == PortNum::MANAGEMENT => {
                wanted.is_some() || !is_enhanced(&subnet[place.device])
            }
            _ => subnet[place].state() < PortState::Armed,
        }
    };
    let mut ports = subnet[output.device].ports().map(|(number, _)| output.device.port(number));
    if batch.is_first_round() && outputs_with(commonest) > 1 && ports.all(is_unharmed) {
        let switch = output.device.port(PortNum::MANAGEMENT);
        return batch.ensure(switch.item(Register::SlToVlAllPorts), &commonest);
    }
    wrong
        .into_iter()
        .for_each(|(place, map)| batch.ensure(place.item(Register::SlToVlAllInputs), map));
}

fn is_enhanced(switch: &Device) -> bool {
    switch.switch_info().is_some_and(|info| info.enhanced_port0())
}
