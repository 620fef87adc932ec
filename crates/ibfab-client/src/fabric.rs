//! Builds a whole fabric from four of the SA's tables.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use ibfab_topo::{BuildError, Fabric, FabricBuilder, Gap, GapCause, NodeKey, NodeSpec};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{LinkRecord, NodeRecord, PortInfoRecord, Query, SaMad, SwitchInfoRecord};
use ibfab_wire::smp::PortInfo;
use ibfab_wire::{Guid, Lid, Lmc, NodeType, PortNum};

use crate::error::Result;
use crate::{ClientError, Table};

/// They go out together, so that the answers are most likely from one sweep.
pub(crate) fn requests() -> [SaMad; 4] {
    let ports = Query::new().with(PortInfoRecord::OPTIONS, PortInfoRecord::KNOWS_EXTENDED_SPEEDS);
    [
        Query::<NodeRecord>::new().request(Method::GetTable),
        Query::<SwitchInfoRecord>::new().request(Method::GetTable),
        ports.request(Method::GetTable),
        Query::<LinkRecord>::new().request(Method::GetTable),
    ]
}

/// The fabric in the answers to [`requests`], as seen from the port with the GUID `origin`.
pub(crate) fn assemble(answers: Vec<Result<Bytes>>, origin: Guid) -> Result<Fabric> {
    let [nodes, switches, ports, links] = answers.try_into().expect("each request has an outcome");
    let records = Records {
        nodes: Table::parse(nodes?)?,
        switches: Table::parse(switches?)?,
        ports: Table::parse(ports?)?,
        links: Table::parse(links?)?,
    };
    let mut fabric =
        records.to_fabric(origin).map_err(|error| ClientError::Inconsistent(error.into()))?;
    // The answers came through that cable.
    if fabric.origin().is_some_and(|port| !port.node().is_switch() && port.peer().is_none()) {
        return Err(ClientError::Hidden);
    }
    fabric.add_gaps(records.hidden(&fabric));
    Ok(fabric)
}

struct Records {
    nodes: Table<NodeRecord>,
    switches: Table<SwitchInfoRecord>,
    ports: Table<PortInfoRecord>,
    links: Table<LinkRecord>,
}

impl Records {
    /// The switches' ports that have a link, but no cable in `fabric`.
    fn hidden(&self, fabric: &Fabric) -> Vec<Gap> {
        let linked = self.ports.iter().filter(|it| it.port_info().state().has_link());
        let ports = linked.filter_map(|it| fabric.port_by_lid(it.lid())?.node().port(it.port()));
        let blind =
            ports.filter(|it| it.node().is_switch() && it.end_port() != *it && it.peer().is_none());
        blind.map(|it| Gap::new(GapCause::Hidden).behind(it.node().guid(), it.number())).collect()
    }

    fn to_fabric(&self, origin: Guid) -> std::result::Result<Fabric, BuildError> {
        let infos: BTreeMap<(Lid, PortNum), PortInfo> =
            self.ports.iter().map(|it| ((it.lid(), it.port()), it.port_info())).collect();
        let enhanced = self.switches.iter().filter(|it| it.switch_info().enhanced_port0());
        let enhanced: BTreeSet<Lid> = enhanced.map(SwitchInfoRecord::lid).collect();

        let mut builder = FabricBuilder::with_capacity(self.nodes.len(), self.ports.len());
        let mut keys = BTreeMap::<Guid, NodeKey>::new();
        let mut end_ports = BTreeMap::<Lid, (NodeKey, PortNum)>::new();
        // An adapter has a record for each of its ports.
        for record in &self.nodes {
            let (info, lid) = (record.node_info(), record.lid());
            let add =
                || builder.add_node(spec_of(record).with_enhanced_port0(enhanced.contains(&lid)));
            let key = *keys.entry(info.node_guid()).or_insert_with(add);
            let is_switch = info.node_type() == NodeType::Switch;
            let number = if is_switch { PortNum::MANAGEMENT } else { info.local_port_num() };
            let lmc = infos.get(&(lid, number)).map_or(Lmc::ZERO, PortInfo::lmc);
            builder.set_port_guid((key, number), info.port_guid())?;
            builder.set_lid((key, number), lid, lmc)?;
            if info.port_guid() == origin {
                builder.set_origin((key, number))?;
            }
            if lid.is_unicast() {
                end_ports.insert(lid, (key, number));
            }
        }

        let end = |lid: Lid, number: PortNum| {
            let &(key, end_port) = end_ports.get(&lid)?;
            let capabilities = infos.get(&(lid, end_port)).map(PortInfo::capabilities);
            let rate = infos.get(&(lid, number)).and_then(|info| info.active_rate(capabilities?));
            Some(((key, number), rate))
        };
        for link in &self.links {
            // A link may lead to a node that is outside the requester's partitions.
            if let Some((near, near_rate)) = end(link.source_lid(), link.source_port())
                && let Some((far, far_rate)) = end(link.destination_lid(), link.destination_port())
            {
                builder.connect(near, far, near_rate.max(far_rate))?;
            }
        }
        builder.build()
    }
}

fn spec_of(record: &NodeRecord) -> NodeSpec {
    let (info, description) = (record.node_info(), record.description());
    let text = description.as_bytes().split(|&byte| byte == 0).next().unwrap_or_default();
    NodeSpec::new(info.node_type(), info.node_guid(), info.num_ports())
        .with_description(String::from_utf8_lossy(text))
        .with_system_guid(info.system_image_guid())
        .with_vendor_id(info.vendor_id())
        .with_device_id(info.device_id())
}
