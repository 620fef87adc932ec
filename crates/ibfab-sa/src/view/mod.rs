//! The SA's snapshot of the subnet, indexed by LID and by GUID.

mod multicast_reach;
mod p_keys;
mod path_capacity;

use std::sync::Arc;

use ibfab_route::Routes;
use ibfab_scan::{Device, Place, Subnet};
use ibfab_topo::PortLabel;
use ibfab_wire::smp::{CapabilityMask2, PortInfo};
use ibfab_wire::{Gid, GidPrefix, Guid, Lid, Lmc, NodeType};
use rustc_hash::FxHashMap;

use self::multicast_reach::MulticastReach;
pub(crate) use self::p_keys::PKeys;
use self::p_keys::{PKeyRange, PKeyStore};
pub(crate) use self::path_capacity::Capacity;
use self::path_capacity::{Attachment, SwitchGraph};
use crate::Config;

/// A port that has a LID.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EndPort {
    pub(crate) guid: Guid,
    pub(crate) place: Place,
    /// The first of its LIDs.
    pub(crate) lid: Lid,
    pub(crate) lmc: Lmc,
    pub(crate) node_type: NodeType,
    /// Whether it knows the rate codes that came with HDR and links of two lanes.
    pub(crate) knows_hdr_rates: bool,
    /// What the port and its own link can carry.
    pub(crate) capacity: Capacity,
    attachment: Attachment,
    keys: PKeyRange,
}

#[derive(Debug, Default)]
pub(crate) struct View {
    subnet: Subnet,
    switch_graph: SwitchGraph,
    keys: PKeyStore,
    /// In order of GUID.
    ports: Vec<EndPort>,
    by_guid: FxHashMap<Guid, u32>,
    by_lid: Vec<u32>,
    pub(crate) prefix: GidPrefix,
    pub(crate) packet_lifetime: u8,
    reach: MulticastReach,
}

impl View {
    pub(crate) fn new(
        subnet: Subnet,
        routes: Option<Arc<Routes>>,
        config: &Config,
        packet_lifetime: u8,
    ) -> Self {
        let local = subnet.local().and_then(|local| subnet[subnet.end_port(local)].info());
        let prefix = local.map(PortInfo::gid_prefix).filter(|prefix| prefix.get() != 0);
        let mut view = Self {
            switch_graph: SwitchGraph::new(&subnet, routes),
            prefix: prefix.unwrap_or(GidPrefix::LINK_LOCAL),
            packet_lifetime,
            reach: MulticastReach::new(&subnet),
            subnet,
            ..Self::default()
        };
        view.list_ports(config);
        view.index_ports();
        view
    }

    pub(crate) fn presuming_routes(mut self) -> Self {
        self.switch_graph.presume_routes(&self.subnet);
        self
    }

    fn list_ports(&mut self, config: &Config) {
        let Self { subnet, switch_graph, keys, ports, .. } = self;
        ports.reserve(subnet.slots());
        for (place, port) in subnet.end_ports() {
            let Some(info) = port.info().filter(|info| info.lid().is_unicast()) else { continue };
            let (attachment, capacity) = switch_graph.attach(subnet, place);
            let newer_links = CapabilityMask2::LINK_WIDTH_2X | CapabilityMask2::LINK_SPEED_HDR;
            ports.push(EndPort {
                guid: port.guid(),
                place,
                lid: info.lmc().base(info.lid()),
                lmc: info.lmc(),
                node_type: subnet[place.device].info().node_type(),
                knows_hdr_rates: info.capabilities().mask2.intersects(newer_links),
                capacity,
                attachment,
                keys: keys.add(subnet, place, &config.partitions),
            });
        }
        ports.sort_unstable_by_key(|port| port.guid);
    }

    fn index_ports(&mut self) {
        let top = self.ports.iter().map(|port| port.lid.index() + usize::from(port.lmc.count()));
        self.by_lid = vec![u32::MAX; top.max().unwrap_or(0)];
        self.by_guid.reserve(self.ports.len());
        for (index, port) in (0..).zip(&self.ports) {
            self.by_guid.insert(port.guid, index);
            port.lmc.lids(port.lid).for_each(|lid| self.by_lid[lid.index()] = index);
        }
    }

    pub(crate) fn subnet(&self) -> &Subnet {
        &self.subnet
    }

    pub(crate) fn ports(&self) -> &[EndPort] {
        &self.ports
    }

    #[inline]
    pub(crate) fn port_by_lid(&self, lid: Lid) -> Option<&EndPort> {
        self.ports.get(*self.by_lid.get(lid.index())? as usize)
    }

    #[inline]
    pub(crate) fn port_by_guid(&self, guid: Guid) -> Option<&EndPort> {
        self.by_guid.get(&guid).map(|&index| &self.ports[index as usize])
    }

    /// The end port that holds the LID of `place`: port 0, on a switch.
    pub(crate) fn port_at(&self, place: Place) -> Option<&EndPort> {
        self.port_by_guid(self.subnet[self.subnet.end_port(place)].guid())
    }

    /// The port of the subnet manager.
    pub(crate) fn local(&self) -> Option<&EndPort> {
        self.port_at(self.subnet.local()?)
    }

    pub(crate) fn device(&self, port: &EndPort) -> &Device {
        &self.subnet[port.place.device]
    }

    pub(crate) fn name(&self, port: &EndPort) -> PortLabel {
        self.subnet.name(port.place)
    }

    #[inline]
    pub(crate) fn gid(&self, guid: Guid) -> Gid {
        Gid::from_parts(self.prefix, guid)
    }

    /// Whether a GID is that of a port of this subnet, by its prefix.
    #[inline]
    pub(crate) fn is_local(&self, gid: Gid) -> bool {
        gid.prefix() == self.prefix || gid.prefix() == GidPrefix::LINK_LOCAL
    }

    #[inline]
    pub(crate) fn keys(&self, port: &EndPort) -> PKeys<'_> {
        self.keys.get(port.keys)
    }

    /// Whether `viewer` may learn of `port`: only if the two can talk.
    #[inline]
    pub(crate) fn can_see(&self, viewer: &EndPort, port: &EndPort) -> bool {
        viewer.guid == port.guid || self.keys(viewer).shared_with(self.keys(port)).next().is_some()
    }

    /// How many MLIDs there are to give out.
    pub(crate) fn multicast_lids(&self) -> usize {
        self.reach.lids
    }

    /// How many of them reach even the hosts behind the smallest MFT.
    pub(crate) fn common_multicast_lids(&self) -> usize {
        self.reach.common_lids
    }

    /// Whether each MLID can be delivered to the same switches as in `earlier`.
    pub(crate) fn has_multicast_reach_of(&self, earlier: &Self) -> bool {
        self.reach == earlier.reach
    }

    /// Whether switches whose MFTs hold `mlid` join `port` to the other hosts.
    pub(crate) fn can_deliver(&self, mlid: Lid, port: &EndPort) -> bool {
        mlid.index() < Lid::MIN_MULTICAST.index() + self.reach.lids_at(&self.subnet, port.place)
    }
}
