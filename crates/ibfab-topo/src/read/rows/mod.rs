//! Files with a row for each port: `ibnetdiscover -p`, `iblinkinfo`, `subnet.lst` and `net_dump`.
//!
//! Only `subnet.lst` describes nodes. For the others, nodes are inferred from their ports.

pub(super) mod link_info;
pub(super) mod net_dump;
pub(super) mod port_list;
pub(super) mod subnet_list;

use std::collections::HashMap;

use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, Lid, LinkRate, LinkSpeed, NodeType, PortNum};

use super::discovery_errors::DiscoveryError;
use super::problem::ReadError;
use super::raw::{End, Name, PortListing, RawTopology};
use crate::{Gap, GapCause, NodeSpec, PortFacts};

/// How `ibnetdiscover -p` and `subnet.lst` name the types of node.
const TYPE_CODES: &[(&str, NodeType)] =
    &[("SW", NodeType::Switch), ("CA", NodeType::Ca), ("RT", NodeType::Router)];

/// How the names of the logical states begin, in any of these formats.
const STATE_CODES: &[(&str, PortState)] = &[
    ("DOWN", PortState::Down),
    ("DWN", PortState::Down),
    ("INI", PortState::Init),
    ("ARM", PortState::Armed),
    ("ACT", PortState::Active),
];

#[derive(Debug)]
struct Row<'a> {
    line: usize,
    near: Side<'a>,
    far: Option<Side<'a>>,
    rate: Option<LinkRate>,
    /// What it says of the near port.
    facts: PortFacts,
}

/// One end of a row.
#[derive(Clone, Copy, Debug)]
struct Side<'a> {
    node_type: Option<NodeType>,
    port_guid: Guid,
    number: PortNum,
    lid: Lid,
    description: &'a str,
    /// What the front panel calls the port. It may be empty.
    label: &'a str,
    details: Option<NodeDetails>,
}

/// What `subnet.lst` alone says of a node.
#[derive(Clone, Copy, Debug)]
struct NodeDetails {
    guid: Guid,
    system_guid: Guid,
    port_count: u8,
    vendor_id: u32,
    device_id: u16,
}

/// What tells the ports of one node from those of others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'a> {
    Node(Guid),
    /// The ports of most adapters count up from one GUID, and all have one description.
    Adapter {
        base_guid: u64,
        description: &'a str,
    },
}

/// A port or a node, as far as the rows show it.
#[derive(Clone, Copy)]
struct InferredPort<'a> {
    line: usize,
    /// The first row that is about this node, or else the first that names it.
    side: Side<'a>,
    node_type: NodeType,
    lowest_guid: Guid,
    highest_port: PortNum,
}

/// Adds the nodes and cables of `rows` to `raw`.
fn fill<'a>(mut raw: RawTopology<'a>, rows: Vec<Row<'a>>) -> Result<RawTopology<'a>, ReadError> {
    let (sightings, sighting_of_port) = merge_into_nodes(infer_ports(&rows));
    raw.lacks_node_guids = rows.iter().all(|row| row.near.details.is_none());
    let mut nodes = Vec::with_capacity(sightings.len());
    for sighting in &sightings {
        let spec = sighting.spec();
        let node = raw.node(Name::Guid(spec.node_type, spec.guid), sighting.line)?;
        if let Some(first) = raw.define(node, sighting.line, spec)? {
            raw.warn_of_duplicate_guid(sighting.line, sighting.lowest_guid, first);
        }
        nodes.push(node);
    }
    let end = |side: Side<'a>| End {
        node: nodes[sighting_of_port[&side.port_key()]],
        number: side.number,
        guid: Some(side.port_guid),
        lid: Some(side.lid),
        lmc: None,
    };
    for Row { line, near: near_side, far: far_side, rate, facts } in rows {
        let (near, far) = (end(near_side), far_side.map(end));
        raw.listings.push(PortListing { line, near, far, rate });
        let sides = [(near, near_side)].into_iter().chain(far.zip(far_side));
        let labelled = sides.filter(|(_, side)| !side.label.is_empty());
        raw.labels.extend(labelled.map(|(end, side)| (end.node, end.number, side.label)));

        let node = raw.nodes[near.node].spec.as_ref().map_or(Guid::ZERO, |spec| spec.guid);
        if far.is_none() && facts.state.is_some_and(PortState::has_link) {
            let gap = Gap::new(GapCause::Silent).behind(node, near.number);
            raw.discovery_errors.push(DiscoveryError::new(line, gap));
        }
        if facts != PortFacts::default() {
            *raw.facts.port_mut(node, near.number) = facts;
        }
    }
    Ok(raw)
}

/// One sighting for each port GUID, in the order of the file.
fn infer_ports<'a>(rows: &[Row<'a>]) -> Vec<InferredPort<'a>> {
    let near_sides = rows.iter().map(|row| (row.line, row.near));
    let far_sides = rows.iter().filter_map(|row| Some((row.line, row.far?)));
    let (mut sightings, mut by_key) = (Vec::new(), HashMap::new());
    for (line, side) in near_sides.chain(far_sides) {
        let index = *by_key.entry(side.port_key()).or_insert_with(|| {
            let node_type = side.node_type.unwrap_or(NodeType::Ca);
            let (lowest_guid, highest_port) = (side.port_guid, side.number);
            sightings.push(InferredPort { line, side, node_type, lowest_guid, highest_port });
            sightings.len() - 1
        });
        let sighting = &mut sightings[index];
        sighting.highest_port = sighting.highest_port.max(side.number);
        // Where rows do not say: only a switch has one GUID for several ports.
        if sighting.side.node_type.is_none() && sighting.side.number != side.number {
            sighting.node_type = NodeType::Switch;
        }
    }
    sightings
}

/// Joins the ports of each adapter. Also returns where each port went.
fn merge_into_nodes(
    ports: Vec<InferredPort<'_>>,
) -> (Vec<InferredPort<'_>>, HashMap<PortKey, usize>) {
    let (mut nodes, mut by_identity, mut by_port) = (Vec::new(), HashMap::new(), HashMap::new());
    for port in ports {
        let index = *by_identity.entry(port.identity()).or_insert_with(|| {
            nodes.push(port);
            nodes.len() - 1
        });
        let node = &mut nodes[index];
        node.lowest_guid = node.lowest_guid.min(port.lowest_guid);
        node.highest_port = node.highest_port.max(port.highest_port);
        by_port.insert(port.side.port_key(), index);
    }
    (nodes, by_port)
}

/// A port GUID and, where it is known, the node's: two nodes may wrongly share a port GUID.
type PortKey = (Guid, Option<Guid>);

impl<'a> Side<'a> {
    /// A port of a node whose type is not known.
    fn new(port_guid: Guid, number: PortNum, lid: Lid, description: &'a str) -> Self {
        Self { node_type: None, port_guid, number, lid, description, label: "", details: None }
    }

    fn port_key(self) -> PortKey {
        (self.port_guid, self.details.map(|details| details.guid))
    }
}

impl<'a> InferredPort<'a> {
    fn identity(&self) -> Identity<'a> {
        let Side { port_guid, number, description, details, .. } = self.side;
        match details {
            Some(details) => Identity::Node(details.guid),
            None if self.node_type == NodeType::Switch => Identity::Node(port_guid),
            None => {
                let base_guid = port_guid.get().wrapping_sub(number.get().into());
                Identity::Adapter { base_guid, description }
            }
        }
    }

    fn spec(&self) -> NodeSpec {
        let highest_port = self.highest_port.get();
        let spec = match self.side.details {
            None => NodeSpec::new(self.node_type, self.lowest_guid, highest_port),
            Some(it) => NodeSpec::new(self.node_type, it.guid, it.port_count.max(highest_port))
                .with_system_guid(it.system_guid)
                .with_vendor_id(it.vendor_id)
                .with_device_id(it.device_id),
        };
        spec.with_description(self.side.description)
    }
}

/// The speed whose lanes run at so many Gb/s, as tools print it: with line coding or without.
fn speed_from_gbps(gbps: &str) -> Option<LinkSpeed> {
    let whole = gbps.split_once('.').map_or(gbps, |(whole, _)| whole);
    Some(match whole {
        "2" => LinkSpeed::Sdr,
        "5" => LinkSpeed::Ddr,
        "10" => LinkSpeed::Qdr,
        "14" => LinkSpeed::Fdr,
        "25" => LinkSpeed::Edr,
        "50" | "53" => LinkSpeed::Hdr,
        "100" | "106" => LinkSpeed::Ndr,
        "200" | "212" => LinkSpeed::Xdr,
        name => return name.parse().ok(),
    })
}
