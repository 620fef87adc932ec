//! What the devices hold now, read without sending a MAD.

use ibfab_topo::{BuildError, Fabric, FabricBuilder, NodeId, NodeSpec, PortId};
use ibfab_wire::smp::{
    NodeDescription, NodeInfo, PortInfo, PortState, SlToVlTable, SwitchInfo, VlArbitrationTable,
};
use ibfab_wire::{Guid, Lid, PKey, PortNum};

use crate::device::{Switch, spare_guid};
use crate::{Simulator, Stats};

impl Simulator {
    /// The fabric that the simulator was made from, with every link that it had then.
    pub fn blueprint(&self) -> &Fabric {
        &self.blueprint
    }

    /// The fabric as it is now: the links that are up, at their rates, and the LIDs that are set.
    ///
    /// Every node and port keeps the id and GUID that it has in the blueprint.
    pub fn fabric(&self) -> Fabric {
        self.build_fabric().expect("the blueprint's nodes and free ports make a fabric")
    }

    /// What was asked and dropped so far.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Returns what was asked and dropped so far, and starts counting again.
    pub fn take_stats(&mut self) -> Stats {
        std::mem::take(&mut self.stats)
    }

    /// The NodeInfo that a Get through `port` would return.
    pub fn node_info(&self, port: PortId) -> NodeInfo {
        let mut info = self.devices.node_of(port).info;
        let guid = self.devices[self.devices.end_port(port)].guid;
        *info.set_port_guid(guid).set_local_port_num(self.devices[port].number)
    }

    /// A node's description.
    pub fn description(&self, node: NodeId) -> NodeDescription {
        self.devices[node].description
    }

    /// A port's PortInfo, with its M_Key and extended speeds.
    pub fn port_info(&self, port: PortId) -> PortInfo {
        let mut info = self.devices[port].info;
        *info.set_local_port_num(self.devices[port].number)
    }

    /// The ports that have a link, or are a port 0, and are not Active.
    pub fn inactive_ports(&self) -> Vec<PortId> {
        let is_waiting = |&port: &PortId| {
            matches!(self.devices[port].info.state(), PortState::Init | PortState::Armed)
        };
        self.blueprint.ports().map(ibfab_topo::Port::id).filter(is_waiting).collect()
    }

    /// A port's whole P_Key table.
    #[doc(alias = "P_KeyTable")]
    pub fn p_keys(&self, port: PortId) -> Vec<PKey> {
        let node = self.devices.node_of(port);
        let capacity = match &node.switch {
            Some(switch) if !self.devices[port].kind.is_end_port() => {
                switch.info.partition_enforcement_cap()
            }
            _ => node.info.partition_cap(),
        };
        let mut table = self.devices[port].p_keys().to_vec();
        table.resize(capacity.into(), PKey::INVALID);
        table
    }

    /// An end port's whole GUID table. Its own GUID comes first, and unused entries are zero.
    pub fn guids(&self, port: PortId) -> Vec<Guid> {
        let port = &self.devices[self.devices.end_port(port)];
        let empty = std::iter::repeat(Guid::ZERO);
        port.guids().chain(empty).take(port.info.guid_cap().into()).collect()
    }

    /// The SL2VL table for packets that leave by `output` after coming in on `input`. An HCA's port
    /// has only the table for input 0.
    #[doc(alias = "SL2VL")]
    pub fn sl_to_vl(&self, input: PortNum, output: PortId) -> SlToVlTable {
        self.devices[output].sl_to_vl(input)
    }

    /// A port's low-priority and high-priority VLArb tables.
    #[doc(alias = "VLArb")]
    pub fn vl_arbitration(&self, port: PortId) -> [VlArbitrationTable; 2] {
        self.devices[port].tables().map(|tables| tables.arbitration).unwrap_or_default()
    }

    /// How often a port's clients were asked to register again since it was powered on.
    pub fn reregistrations(&self, port: PortId) -> u32 {
        self.devices[port].tables().map_or(0, |tables| tables.reregistrations)
    }

    /// A node's SwitchInfo, if it is a switch.
    pub fn switch_info(&self, node: NodeId) -> Option<SwitchInfo> {
        self.switch(node).map(|switch| switch.info)
    }

    /// A switch's LFT up to LinearFDBTop: a port number for each LID. It is empty for other nodes.
    #[doc(alias = "LFT")]
    pub fn unicast_table(&self, node: NodeId) -> Vec<u8> {
        let Some(switch) = self.switch(node) else { return Vec::new() };
        let entries = (0..).flat_map(|block| switch.linear.block(block));
        entries.take(switch.info.linear_fdb_top().index() + 1).collect()
    }

    /// The ports in a switch's MFT entry for an MLID. There are none for other nodes.
    #[doc(alias = "MFT")]
    pub fn multicast_ports(&self, node: NodeId, lid: Lid) -> Vec<PortNum> {
        self.switch(node).map(|switch| switch.multicast_exits(lid)).unwrap_or_default()
    }

    fn switch(&self, node: NodeId) -> Option<&Switch> {
        self.devices[node].switch.as_deref()
    }

    fn build_fabric(&self) -> Result<Fabric, BuildError> {
        let blueprint = &self.blueprint;
        let mut builder =
            FabricBuilder::with_capacity(blueprint.node_count(), blueprint.port_count());
        let keys: Vec<_> = blueprint.nodes().map(|it| builder.add_node(self.spec(it))).collect();
        let place = |id: PortId| (keys[self.devices[id].node.index()], self.devices[id].number);
        for planned in blueprint.ports() {
            let (id, port) = (planned.id(), &self.devices[planned.id()]);
            if let Some(peer) = port.linked_peer().filter(|&peer| id < peer) {
                builder.connect(place(id), place(peer), port.rate)?;
            }
            if port.kind.is_end_port() {
                builder.set_port_guid(place(id), self.planned_guid(planned))?;
                builder.set_lid(place(id), port.info.lid(), port.info.lmc())?;
            }
        }
        if let Some(origin) = blueprint.origin() {
            builder.set_origin(place(origin.id()))?;
        }
        builder.build()
    }

    fn spec(&self, planned: ibfab_topo::Node<'_>) -> NodeSpec {
        let (spec, description) = (planned.spec().clone(), self.description(planned.id()));
        if description == NodeDescription::new(planned.description()) {
            return spec;
        }
        spec.with_description(description.text().unescaped().to_string())
    }

    /// The blueprint's GUID, or the port's own if it has since got its first link.
    fn planned_guid(&self, planned: ibfab_topo::Port<'_>) -> Guid {
        match (planned.guid(), self.devices[planned.id()].rate) {
            (Guid::ZERO, Some(_)) => spare_guid(planned, &self.blueprint),
            (guid, _) => guid,
        }
    }
}
