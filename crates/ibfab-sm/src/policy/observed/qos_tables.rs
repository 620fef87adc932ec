//! The QoS settings that the SL2VL and VLArb tables show. One sample port is read for each kind of
//! port.

use ibfab_policy::{PortKind, Qos};
use ibfab_scan::{Item, Place, Register, Subnet};
use ibfab_wire::smp::{
    CapabilityMask, PortInfo, SlToVlTable, VlArbitrationBlock, VlArbitrationEntry,
    VlArbitrationTable,
};
use ibfab_wire::{PortNum, Vl};

use crate::cached::is_past_init;
use crate::policy::tracked::Evidence;
use crate::policy::values::{QosTables, qos_of, tables_of};

/// For each kind of port, the live port that runs the most VLs. The SM's own port is preferred to
/// any other HCA, because its owner is trusted.
fn samples(subnet: &Subnet) -> Vec<(PortKind, Place, PortInfo)> {
    let mut best: Vec<(PortKind, Place, PortInfo)> = Vec::new();
    let places = subnet.local().into_iter().chain(subnet.ports().map(|(place, _)| place));
    for place in places.filter(|&place| is_past_init(subnet, place)) {
        let is_mapped = || subnet.capabilities(place).mask.contains(CapabilityMask::SL_MAPPING);
        let has_several_vls = |info: &&PortInfo| info.operational_vls().count() > Some(1);
        let Some(&info) = subnet[place].info().filter(has_several_vls) else { continue };
        let kind = PortKind::of(subnet[place.device].info().node_type(), place.port);
        match best.iter_mut().find(|(other, ..)| *other == kind) {
            Some((.., other)) if other.operational_vls() >= info.operational_vls() => {}
            _ if !is_mapped() => {}
            Some(sample) => *sample = (kind, place, info),
            None => best.push((kind, place, info)),
        }
    }
    best
}

fn arbitration_blocks(info: &PortInfo) -> Vec<VlArbitrationBlock> {
    let usual = Qos::default();
    let settings = usual.lanes(PortKind::Adapter);
    settings.arbitration(info, info.operational_vls()).map(|(block, _)| block).collect()
}

const SL2VL: Register = Register::SlToVl { input: PortNum::MANAGEMENT };

pub(super) fn tables(subnet: &Subnet) -> impl Iterator<Item = Item> {
    let to_host = port_to_host(subnet).map(|(place, _)| place.item(SL2VL));
    let of_samples = samples(subnet).into_iter().flat_map(|(_, place, info)| {
        let arbitration = arbitration_blocks(&info).into_iter().map(Register::Arbitration);
        arbitration.chain([SL2VL]).map(move |register| place.item(register))
    });
    of_samples.chain(to_host)
}

/// Of the live switch ports that lead to hosts and run several VLs, one that runs the most.
fn port_to_host(subnet: &Subnet) -> Option<(Place, u8)> {
    let links = subnet.switches().flat_map(|(id, _)| subnet.links_of(id));
    let ports = links.filter(|(_, far)| !subnet[far.device].is_switch()).map(|(near, _)| near);
    let is_mapped = |place| subnet.capabilities(place).mask.contains(CapabilityMask::SL_MAPPING);
    let ports = ports.filter(|&place| is_past_init(subnet, place) && is_mapped(place));
    let vl_count = ports.filter_map(|it| Some((it, subnet[it].info()?.operational_vls().count()?)));
    vl_count
        .filter(|&(_, vl_count)| vl_count > 1)
        .min_by_key(|&(_, vl_count)| std::cmp::Reverse(vl_count))
}

/// The SL2VL table that QoS gave to the external ports of switches. QoS gives them all the same
/// table, folded onto their VLs. A trunk that has another table got it from routes whose VL changes
/// at each hop, and then a port that leads to a host is used.
fn without_routes(subnet: &Subnet, map: SlToVlTable) -> SlToVlTable {
    let other = port_to_host(subnet).and_then(|(place, vl_count)| {
        let fold =
            |vl: Vl| if vl == Vl::MANAGEMENT { vl } else { Vl::from_low_bits(vl.get() % vl_count) };
        let held: SlToVlTable = subnet.attribute(place.item(SL2VL))?;
        (held.vls().map(fold) != map.vls().map(fold)).then_some(held)
    });
    other.unwrap_or(map)
}

struct SamplePort {
    kind: PortKind,
    info: PortInfo,
    map: SlToVlTable,
    /// The entries of the high-priority VLArb table and of the low-priority one.
    vlarb_entries: [Vec<VlArbitrationEntry>; 2],
}

/// The entries with a weight above zero, from the blocks of a port's two VLArb tables.
fn vlarb_entries(
    info: &PortInfo,
    blocks: impl Iterator<Item = (VlArbitrationBlock, VlArbitrationTable)>,
) -> [Vec<VlArbitrationEntry>; 2] {
    let (mut high, mut low) = (Vec::new(), Vec::new());
    for (block, table) in blocks {
        let is_high = matches!(block, VlArbitrationBlock::High | VlArbitrationBlock::HighUpper);
        if is_high { &mut high } else { &mut low }.extend(table.entries());
    }
    [(high, info.vl_arbitration_high_cap()), (low, info.vl_arbitration_low_cap())].map(
        |(vlarb_entries, room)| {
            vlarb_entries.into_iter().take(room.into()).filter(|it| it.weight() > 0).collect()
        },
    )
}

impl SamplePort {
    fn read(subnet: &Subnet, (kind, place, info): (PortKind, Place, PortInfo)) -> Option<Self> {
        let table =
            |block| Some((block, subnet.attribute(place.item(Register::Arbitration(block)))?));
        let blocks: Vec<_> =
            arbitration_blocks(&info).into_iter().map(table).collect::<Option<_>>()?;
        let map = subnet.attribute(place.item(SL2VL))?;
        let map = if kind == PortKind::SwitchExternal { without_routes(subnet, map) } else { map };
        Some(Self { kind, info, map, vlarb_entries: vlarb_entries(&info, blocks.into_iter()) })
    }

    /// Whether the SL2VL table spreads the SLs over some VLs in rotation, as factory defaults and
    /// routing engines do.
    fn has_plain_map(&self) -> bool {
        let vls = self.map.vls();
        let is_dealt = |vl_count: u8| (0..15).all(|sl| vls[usize::from(sl)].get() == sl % vl_count);
        (1..=15).any(is_dealt)
    }

    /// Whether no VL is favoured, beyond the small high-priority share that VL0 usually has.
    fn has_plain_arbitration(&self) -> bool {
        let [high, low] = &self.vlarb_entries;
        let is_even = |vlarb_entries: &[VlArbitrationEntry]| {
            vlarb_entries.windows(2).all(|pair| pair[0].weight() == pair[1].weight())
        };
        let most = low.first().map_or(u8::MAX, |turn| turn.weight().max(4));
        let is_modest = |turn: &VlArbitrationEntry| turn.vl() == Vl::ZERO && turn.weight() <= most;
        is_even(high) && is_even(low) && high.first().is_none_or(is_modest)
    }

    fn agrees(&self, qos: Option<&Qos>) -> bool {
        let Some(qos) = qos else { return self.has_plain_map() && self.has_plain_arbitration() };
        let (settings, vls) = (qos.lanes(self.kind), self.info.operational_vls());
        let map = settings.sl_to_vl(vls);
        // Routes on several VLs put their own map in the place of the usual one.
        let is_usual = map == Qos::default().lanes(self.kind).sl_to_vl(vls);
        (map == self.map || (is_usual && self.has_plain_map()))
            && vlarb_entries(&self.info, settings.arbitration(&self.info, vls))
                == self.vlarb_entries
    }
}

pub(in crate::policy) struct ObservedQosTables(Vec<SamplePort>);

impl ObservedQosTables {
    pub(in crate::policy) fn on(subnet: &Subnet) -> Option<Self> {
        let read = |sample| SamplePort::read(subnet, sample);
        let samples: Vec<_> = samples(subnet).into_iter().filter_map(read).collect();
        (!samples.is_empty()).then_some(Self(samples))
    }
}

impl Evidence<QosTables> for ObservedQosTables {
    fn fits(&self, values: &[&QosTables]) -> bool {
        let values: Vec<_> = values.iter().map(|tables| qos_of(tables)).collect();
        self.0.iter().all(|sample| values.iter().any(|qos| sample.agrees(qos.as_ref())))
    }

    fn value(&self) -> QosTables {
        let mut qos = Qos::default();
        for SamplePort { kind, info, map, vlarb_entries: [high, low] } in &self.0 {
            qos.set_tables(*kind, *map, [high, low], info.vl_high_limit());
        }
        tables_of(Some(&qos))
    }
}
