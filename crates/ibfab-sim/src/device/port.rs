//! One port: its link, its PortInfo and its tables.

use std::collections::BTreeMap;

use ibfab_topo::{Fabric, NodeId, PortId};
use ibfab_wire::smp::{
    CapabilityMask2, DataVls, LinkWidths, PhysicalState, PortInfo, PortState, SlToVlTable,
    VlArbitrationTable,
};
use ibfab_wire::{
    Gid, GidPrefix, Guid, Lid, LinkRate, LinkSpeed, LinkWidth, Mtu, PKey, PortNum, Sl, Vl,
};

use super::counters::Counters;
use super::{DEFAULT_RATE, Node};

const ADAPTER_GUIDS: u8 = 32;
const VLARB_ENTRIES: u8 = 8;
/// About a quarter of a second.
pub(crate) const RESPONSE_TIME: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortKind {
    /// A port of an adapter or router.
    Adapter,
    /// A switch's port that takes a cable. It has no addresses or keys of its own.
    External,
    /// A port 0 that is always Active, and has no link settings.
    BasePort0,
    /// A port 0 that is brought up like an adapter's port.
    EnhancedPort0,
}

impl PortKind {
    pub(crate) fn is_end_port(self) -> bool {
        self != Self::External
    }

    pub(crate) fn is_port_0(self) -> bool {
        matches!(self, Self::BasePort0 | Self::EnhancedPort0)
    }
}

#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) node: NodeId,
    pub(crate) number: PortNum,
    pub(crate) kind: PortKind,
    pub(crate) guid: Guid,
    pub(crate) info: PortInfo,
    /// The far end of the cable, while that is plugged in.
    pub(crate) peer: Option<PortId>,
    /// The far end of the cable that was last pulled from here.
    pub(crate) former_peer: Option<PortId>,
    /// The most that the cable can carry.
    pub(crate) cable_rate: LinkRate,
    /// The most that the port can do.
    pub(crate) best_rate: LinkRate,
    /// The rate of the link, while it is up.
    pub(crate) rate: Option<LinkRate>,
    pub(crate) enables_fdr10: bool,
    /// How often the link has been restarted or lost.
    pub(crate) epoch: u32,
    pub(crate) counters: Counters,
    tables: Option<Box<Tables>>,
}

/// What most ports never have written. An empty table stands for its values after power-on.
#[derive(Debug, Default)]
pub(crate) struct Tables {
    pub(crate) p_keys: Vec<PKey>,
    pub(crate) alias_guids: Vec<Guid>,
    /// For packets that leave by this port, by the port that they came in on.
    pub(crate) sl_to_vl: Vec<SlToVlTable>,
    /// Low priority, then high.
    pub(crate) arbitration: [VlArbitrationTable; 2],
    /// The settings of congestion control, by attribute and block.
    pub(crate) congestion: BTreeMap<(u16, u32), Vec<u8>>,
    pub(crate) reregistrations: u32,
}

impl Port {
    pub(super) fn new(planned: ibfab_topo::Port<'_>, node: &Node, fabric: &Fabric) -> Self {
        let (owner, number) = (planned.node(), planned.number());
        let kind = match (owner.is_switch(), number == PortNum::MANAGEMENT) {
            (false, _) => PortKind::Adapter,
            (true, false) => PortKind::External,
            (true, true) if owner.has_enhanced_port0() => PortKind::EnhancedPort0,
            (true, true) => PortKind::BasePort0,
        };
        let guid = match planned.guid() {
            Guid::ZERO => spare_guid(planned, fabric),
            known => known,
        };
        let rate = planned.cable().map_or(node.best_rate, |it| it.rate().unwrap_or(DEFAULT_RATE));
        let mut port = Self {
            node: owner.id(),
            number,
            kind,
            guid,
            info: *PortInfo::default().set_mtu_cap(Mtu::B4096).set_vl_cap(DataVls::Eight),
            peer: planned.peer().map(ibfab_topo::Port::id),
            former_peer: None,
            cable_rate: rate,
            best_rate: rate,
            rate: None,
            enables_fdr10: true,
            epoch: 0,
            counters: Counters::default(),
            tables: None,
        };
        port.reset(node);
        port
    }

    /// Returns to the state after power-on, before any link has trained.
    pub(super) fn reset(&mut self, node: &Node) {
        let mut widths = LinkWidths::up_to(self.best_rate.width);
        if !node.capabilities.mask2.contains(CapabilityMask2::LINK_WIDTH_2X) {
            widths.remove(LinkWidths::only(LinkWidth::X2));
        }
        let (mtu_cap, vl_cap) = (self.info.mtu_cap(), self.info.vl_cap());
        self.info = *PortInfo::default()
            .set_state(PortState::Down)
            .set_physical_state(PhysicalState::Polling)
            .set_link_down_default_state(PhysicalState::Polling)
            .set_link_width_supported(widths)
            .set_link_width_enabled(widths)
            .support_speeds_up_to(self.best_rate.speed)
            .set_active_rate(self.best_rate);
        self.set_limits(mtu_cap, vl_cap);
        if self.kind != PortKind::BasePort0 {
            self.info.set_vl_arbitration_low_cap(VLARB_ENTRIES);
            self.info.set_vl_arbitration_high_cap(VLARB_ENTRIES);
        }
        if self.kind.is_end_port() {
            self.info.set_capabilities(node.capabilities).set_gid_prefix(GidPrefix::LINK_LOCAL);
            self.info.set_guid_cap(if self.kind.is_port_0() { 1 } else { ADAPTER_GUIDS });
            self.info.set_resp_time_value(RESPONSE_TIME);
        }
        (self.rate, self.enables_fdr10, self.tables) = (None, true, None);
        self.counters.reset();
        if self.kind.is_port_0() {
            self.come_up(self.best_rate);
        }
    }

    /// End ports start at their limits and switch ports at the least there is, so a link whose
    /// manager forgets MTU or VLs does not agree by luck.
    pub(crate) fn set_limits(&mut self, mtu_cap: Mtu, vl_cap: DataVls) {
        let (mtu, vls) = match self.kind {
            PortKind::External => (Mtu::B256, DataVls::One),
            _ => (mtu_cap, vl_cap),
        };
        self.info.set_mtu_cap(mtu_cap).set_neighbor_mtu(mtu);
        self.info.set_vl_cap(vl_cap).set_operational_vls(vls);
    }

    pub(crate) fn come_up(&mut self, rate: LinkRate) {
        let is_base = self.kind == PortKind::BasePort0;
        self.rate = Some(rate);
        self.info.set_state(if is_base { PortState::Active } else { PortState::Init });
        self.info.set_physical_state(PhysicalState::LinkUp).set_active_rate(rate);
    }

    pub(crate) fn go_down(&mut self) {
        self.rate = None;
        self.info.set_state(PortState::Down);
        if !self.is_disabled() {
            self.info.set_physical_state(PhysicalState::Polling);
        }
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.info.physical_state() == PhysicalState::Disabled
    }

    pub(crate) fn supports_fdr10(&self) -> bool {
        matches!(self.best_rate.speed, LinkSpeed::Fdr10 | LinkSpeed::Fdr)
    }

    /// The far end, while the link is up.
    pub(crate) fn linked_peer(&self) -> Option<PortId> {
        self.rate.and(self.peer)
    }

    pub(crate) fn owns(&self, lid: Lid) -> bool {
        let lmc = self.info.lmc();
        lid.is_unicast()
            && self.info.lid().is_unicast()
            && lmc.base(lid) == lmc.base(self.info.lid())
    }

    pub(crate) fn tables(&self) -> Option<&Tables> {
        self.tables.as_deref()
    }

    pub(crate) fn tables_mut(&mut self) -> &mut Tables {
        self.tables.get_or_insert_default()
    }

    /// The P_Key table, perhaps without its empty end.
    pub(crate) fn p_keys(&self) -> &[PKey] {
        match self.tables() {
            Some(tables) if !tables.p_keys.is_empty() => &tables.p_keys,
            _ => &[PKey::DEFAULT],
        }
    }

    /// Each packet searches the table, so its empty end is left off.
    pub(crate) fn set_p_keys(&mut self, table: &[PKey]) {
        let used = table.iter().rposition(|&p_key| p_key != PKey::INVALID).unwrap_or(0);
        self.tables_mut().p_keys = table[..=used].to_vec();
    }

    /// The entry that admits a packet with `p_key`: a full member's if there is one.
    pub(crate) fn p_key_index(&self, p_key: PKey) -> Option<u16> {
        let matches = (0..).zip(self.p_keys()).filter(|(_, own)| own.matches(p_key));
        matches.min_by_key(|(_, own)| !own.is_full()).map(|(index, _)| index)
    }

    /// The GUID table, perhaps without its empty end.
    pub(crate) fn guids(&self) -> impl Iterator<Item = Guid> + '_ {
        let aliases = self.tables().map_or(&[][..], |tables| &tables.alias_guids);
        std::iter::once(self.guid).chain(aliases.iter().copied())
    }

    /// A port has each of its GUIDs under its subnet's prefix, and under the link-local one.
    pub(crate) fn has_gid(&self, gid: Gid) -> bool {
        [self.info.gid_prefix(), GidPrefix::LINK_LOCAL].contains(&gid.prefix())
            && gid.guid() != Guid::ZERO
            && self.guids().any(|guid| guid == gid.guid())
    }

    pub(crate) fn sl_to_vl(&self, input: PortNum) -> SlToVlTable {
        self.written_sl_to_vl(input).copied().unwrap_or_else(|| self.initial_sl_to_vl())
    }

    /// One entry of the SL2VL table. Every hop of a GMP asks, so no whole table is built.
    pub(crate) fn vl_of(&self, input: PortNum, sl: Sl) -> Vl {
        self.written_sl_to_vl(input).map_or_else(|| self.initial_vl(sl), |table| table.vl(sl))
    }

    pub(crate) fn initial_sl_to_vl(&self) -> SlToVlTable {
        let mut vls = [Vl::ZERO; 16];
        Sl::all().for_each(|sl| vls[sl.index()] = self.initial_vl(sl));
        *SlToVlTable::default().set_vls(vls)
    }

    fn written_sl_to_vl(&self, input: PortNum) -> Option<&SlToVlTable> {
        self.tables()?.sl_to_vl.get(input.index())
    }

    /// After power-on, the SLs take the port's VLs in turn.
    fn initial_vl(&self, sl: Sl) -> Vl {
        Vl::from_low_bits(sl.get() % self.info.vl_cap().count().unwrap_or(1))
    }
}

/// The GUID of an adapter's port that the fabric knows nothing of: its node's plus its number, or
/// with the port's id mixed in where a neighbouring adapter already has that.
pub(crate) fn spare_guid(planned: ibfab_topo::Port<'_>, fabric: &Fabric) -> Guid {
    let usual = Guid::new(planned.node().guid().get().wrapping_add(planned.number().get().into()));
    match fabric.port_by_guid(usual).is_some() || fabric.node_by_guid(usual).is_some() {
        true => Guid::new(usual.get() ^ (planned.id().index() as u64 + 1) << 40),
        false => usual,
    }
}
