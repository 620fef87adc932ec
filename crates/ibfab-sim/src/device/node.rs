//! A switch, adapter or router.

use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_topo::PortId;
use ibfab_wire::smp::{
    Capabilities, CapabilityMask, CapabilityMask2, ExtendedPortInfo, LedInfo, NodeDescription,
    NodeInfo, SwitchInfo,
};
use ibfab_wire::{Field, Lid, LinkRate, LinkSpeed, PortNum};

use super::DEFAULT_RATE;
use super::forwarding::{Lft, Mft};
use super::user_agent::UserAgent;

const LFT_CAPACITY: u16 = 0xc000;
const MFT_CAPACITY: u16 = 4096;
const ADAPTER_P_KEYS: u16 = 128;
const PORT_0_P_KEYS: u16 = 8;
const ENFORCED_P_KEYS: u16 = 32;

#[derive(Debug)]
pub(crate) struct Node {
    /// Without the fields that depend on the port through which it is asked.
    pub(crate) info: NodeInfo,
    pub(crate) description: NodeDescription,
    pub(crate) capabilities: Capabilities,
    /// The rate of its fastest cable, and so of its ports that have none.
    pub(crate) best_rate: LinkRate,
    pub(crate) has_vendor_attribute: bool,
    pub(crate) led: LedInfo,
    pub(crate) first_port: PortId,
    pub(crate) switch: Option<Box<Switch>>,
    /// When the SMA will have answered every SMP that it holds.
    pub(crate) busy_until: Instant,
    /// The share of MADs for this node that it loses.
    pub(crate) loss: f64,
    pub(crate) is_silent: bool,
    /// How much longer than usual its SMA takes to answer an SMP.
    pub(crate) delay: Duration,
    /// The fields of PortInfo that a Set does not change.
    pub(crate) ignored_fields: Vec<Field>,
    pub(crate) user_agent: UserAgent,
}

impl Node {
    pub(super) fn new(planned: ibfab_topo::Node<'_>, garbage_seed: u64) -> Self {
        let rates = planned.ports().filter_map(ibfab_topo::Port::rate);
        let info = *NodeInfo::default()
            .set_base_version(1)
            .set_class_version(1)
            .set_node_type(planned.node_type())
            .set_num_ports(planned.port_count())
            .set_system_image_guid(planned.system_guid())
            .set_node_guid(planned.guid())
            .set_partition_cap(if planned.is_switch() { PORT_0_P_KEYS } else { ADAPTER_P_KEYS })
            .set_device_id(planned.device_id())
            .set_vendor_id(planned.vendor_id());
        let mut node = Self {
            info,
            description: NodeDescription::new(planned.description()),
            capabilities: standard_capabilities(planned.is_switch()),
            best_rate: rates.clone().max().unwrap_or(DEFAULT_RATE),
            has_vendor_attribute: ExtendedPortInfo::is_known_to(&info),
            led: LedInfo::default(),
            first_port: planned.first_port().id(),
            switch: planned.is_switch().then(|| Box::new(Switch::new(planned, garbage_seed))),
            busy_until: Instant::ZERO,
            loss: 0.0,
            is_silent: false,
            delay: Duration::ZERO,
            ignored_fields: Vec::new(),
            user_agent: UserAgent::default(),
        };
        for rate in rates {
            node.capabilities = node.capabilities | Capabilities::needed_for(rate);
            node.has_vendor_attribute |= rate.speed == LinkSpeed::Fdr10;
        }
        if node.best_rate.speed >= LinkSpeed::Hdr {
            node.capabilities.mask2 |= CapabilityMask2::LINK_WIDTH_2X;
            node.capabilities.mask2 |= CapabilityMask2::PORT_INFO_EXTENDED;
        }
        node
    }

    pub(super) fn reset(&mut self, garbage_seed: u64) {
        self.led = LedInfo::default();
        if let Some(switch) = &mut self.switch {
            **switch = Switch::with_limits(switch.info, self.info.num_ports(), garbage_seed);
        }
    }

    pub(crate) fn port(&self, number: PortNum) -> Option<PortId> {
        let offset = number.index().checked_sub(usize::from(self.switch.is_none()))?;
        let exists = number.get() <= self.info.num_ports();
        exists.then(|| PortId::from_index(self.first_port.index() + offset))
    }

    /// Every port, with port 0 if it has one.
    pub(crate) fn ports(&self) -> impl Iterator<Item = PortId> + use<> {
        let count = usize::from(self.info.num_ports()) + usize::from(self.switch.is_some());
        (self.first_port.index()..).take(count).map(PortId::from_index)
    }
}

fn standard_capabilities(is_switch: bool) -> Capabilities {
    let common = CapabilityMask::TRAP
        | CapabilityMask::SL_MAPPING
        | CapabilityMask::LED_INFO
        | CapabilityMask::SYSTEM_IMAGE_GUID
        | CapabilityMask::CAPABILITY_MASK_NOTICE
        | CapabilityMask::OTHER_LOCAL_CHANGES_NOTICE;
    let own = if is_switch {
        CapabilityMask::MULTICAST_FDB_TOP
    } else {
        CapabilityMask::CLIENT_REREGISTRATION
    };
    Capabilities::new(common | own, CapabilityMask2::empty())
}

#[derive(Debug)]
pub(crate) struct Switch {
    pub(crate) info: SwitchInfo,
    pub(crate) linear: Lft,
    pub(crate) multicast: Mft,
}

impl Switch {
    fn new(planned: ibfab_topo::Node<'_>, garbage_seed: u64) -> Self {
        let limits = *SwitchInfo::default()
            .set_linear_fdb_cap(LFT_CAPACITY)
            .set_multicast_fdb_cap(MFT_CAPACITY)
            .set_optimized_sl_to_vl(1)
            .set_partition_enforcement_cap(ENFORCED_P_KEYS)
            .set_inbound_enforcement_cap(true)
            .set_outbound_enforcement_cap(true)
            .set_enhanced_port0(planned.has_enhanced_port0());
        let mut switch = Self::with_limits(limits, planned.port_count(), garbage_seed);
        switch.info.set_port_state_change(planned.links().next().is_some());
        switch
    }

    /// A switch just powered on, with the read-only fields of `info`.
    fn with_limits(mut info: SwitchInfo, port_count: u8, garbage_seed: u64) -> Self {
        info.set_linear_fdb_top(Lid::UNASSIGNED)
            .set_multicast_fdb_top(Lid::UNASSIGNED)
            .set_life_time_value(0)
            .set_port_state_change(false);
        Self {
            info,
            linear: Lft::new(garbage_seed, port_count),
            multicast: Mft::new(garbage_seed, port_count),
        }
    }

    /// The entry for a unicast LID, unless it lies above LinearFDBTop.
    pub(crate) fn unicast_exit(&self, lid: Lid) -> Option<PortNum> {
        (lid.is_unicast() && lid <= self.info.linear_fdb_top()).then(|| self.linear.port(lid))
    }

    pub(crate) fn has_multicast_entry(&self, lid: Lid) -> bool {
        lid.is_multicast() && lid.get() - Lid::MIN_MULTICAST.get() < self.info.multicast_fdb_cap()
    }

    /// The entry for a multicast LID. A MulticastFDBTop of zero sets no limit.
    pub(crate) fn multicast_exits(&self, lid: Lid) -> Vec<PortNum> {
        let top = self.info.multicast_fdb_top();
        let is_in_use = self.has_multicast_entry(lid) && (top == Lid::UNASSIGNED || lid <= top);
        if is_in_use { self.multicast.ports(lid) } else { Vec::new() }
    }
}
