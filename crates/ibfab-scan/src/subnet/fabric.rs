//! Builds the graph of a live subnet from its cached copy.

use std::mem::replace;
use std::sync::Arc;

use ibfab_topo::{BuildError, Fabric, FabricBuilder, Gap, GapCause, NodeSpec};
use ibfab_wire::PortNum;
use ibfab_wire::smp::PortState;

use super::port::FarEnd;
use super::{Device, DevicePort, Place, Subnet};
use crate::Obstacle;

impl Subnet {
    /// The graph of the subnet, with the LIDs that its ports have now, and a
    /// [gap](Fabric::gaps) at each link whose far end is not in it.
    pub fn to_fabric(&self) -> Fabric {
        let mut fabric =
            self.build_fabric().expect("a scan admits no impossible node and no duplicate GUID");
        fabric.add_gaps(self.ports().filter_map(|(place, port)| self.gap_behind(place, port)));
        fabric
    }

    fn gap_behind(&self, place: Place, port: &DevicePort) -> Option<Gap> {
        let cause = match port.far {
            FarEnd::Linked(_) => return None,
            FarEnd::Blocked(Obstacle::Silent) => GapCause::Silent,
            FarEnd::Blocked(Obstacle::DuplicateGuid(guid)) => GapCause::DuplicateGuid(guid),
            FarEnd::Blocked(Obstacle::Malformed) => GapCause::Malformed,
            FarEnd::Blocked(Obstacle::TooFar) => GapCause::TooFar,
            FarEnd::Blocked(Obstacle::Unreadable) => GapCause::Unreadable,
            FarEnd::Blocked(_) => GapCause::LeftOut,
            _ if place.port != PortNum::MANAGEMENT && port.state().has_link() => {
                GapCause::Unexplored
            }
            _ => return None,
        };
        let route = self.route_through(place).or_else(|| self.route_to(place));
        Some(Gap::new(cause).behind(self[place.device].guid(), place.port).with_route(route))
    }

    /// For each device's slot, how many end ports Active links join it to, its own among them. That
    /// is 0 for a device that is not in service, and tells apart two subnets that were just cabled
    /// together.
    pub fn active_part_sizes(&self) -> Vec<usize> {
        let active_neighbours = |id| {
            let is_active = |place: Place| self[place].state() == PortState::Active;
            let links =
                self.links_of(id).filter(move |&(near, far)| is_active(near) && is_active(far));
            links.map(|(_, far)| far.device)
        };
        let (mut sizes, mut is_seen) = (vec![0; self.slots()], vec![false; self.slots()]);
        for (start, _) in self.devices() {
            let (mut part, mut visited) = (Vec::new(), 0);
            part.extend((!replace(&mut is_seen[start.index()], true)).then_some(start));
            while let Some(&id) = part.get(visited) {
                visited += 1;
                part.extend(
                    active_neighbours(id).filter(|far| !replace(&mut is_seen[far.index()], true)),
                );
            }
            if part.len() > 1 {
                let size = part.iter().map(|&id| self[id].end_ports().count()).sum();
                part.iter().for_each(|id| sizes[id.index()] = size);
            }
        }
        sizes
    }

    fn build_fabric(&self) -> Result<Fabric, BuildError> {
        let ports = self.devices().map(|(_, device)| device.ports.len()).sum();
        let mut builder = FabricBuilder::with_capacity(self.slots(), ports);
        let mut keys = vec![None; self.slots()];
        for (id, device) in self.devices() {
            keys[id.index()] = Some(builder.add_node(spec_of(device)));
        }
        let end = |place: Place| (keys[place.device.index()].expect("added above"), place.port);
        for (id, _) in self.devices() {
            for (near, far) in self.links_of(id).filter(|(near, far)| near < far) {
                // One end may lack the vendor's attribute, and so take FDR10 for QDR.
                builder.connect(end(near), end(far), self.rate(near).max(self.rate(far)))?;
            }
        }
        for (&guid, &place) in &self.by_port_guid {
            builder.set_port_guid(end(place), guid)?;
            if let Some(info) = self[place].info() {
                builder.set_lid(end(place), info.lid(), info.lmc())?;
            }
        }
        if let Some(local) = self.local {
            builder.set_origin(end(local))?;
        }
        builder.build()
    }
}

fn spec_of(device: &Device) -> NodeSpec {
    let info = device.info();
    NodeSpec::new(info.node_type(), info.node_guid(), info.num_ports())
        .with_description(Arc::clone(&device.description))
        .with_system_guid(info.system_image_guid())
        .with_vendor_id(info.vendor_id())
        .with_device_id(info.device_id())
        .with_enhanced_port0(device.switch_info().is_some_and(|switch| switch.enhanced_port0()))
}
