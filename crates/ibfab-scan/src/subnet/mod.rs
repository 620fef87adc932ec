//! The cached copy of a live subnet: its nodes, their links, and every attribute that has been read
//! so far.

mod attributes;
mod device;
mod directed_routes;
mod fabric;
mod port;
mod register;

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

use ibfab_topo::{NodeLabel, NodeNames, PortLabel};
use ibfab_wire::smp::{DirectedRoute, NodeInfo};
use ibfab_wire::{Guid, Lid, PortNum};

pub use self::device::Device;
pub use self::port::DevicePort;
pub(crate) use self::port::FarEnd;
pub use self::register::{Block, Item, Register};
pub(crate) use self::register::{decode, without_quirks};
use crate::{Obstacle, Problem};

/// A device's slot in a [`Subnet`]. It may be given to another device once this one has left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceId(u32);

impl DeviceId {
    /// The slot's number, below [`Subnet::slots`].
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Port `port` of this device.
    pub fn port(self, port: PortNum) -> Place {
        Place { device: self, port }
    }
}

/// One port of a [`Subnet`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The device.
    pub device: DeviceId,
    /// The port's number.
    pub port: PortNum,
}

impl Place {
    /// One attribute of this port, or of its device.
    pub fn item(self, register: Register) -> Item {
        Item { place: self, register }
    }
}

/// A cached copy of a live subnet, as a [`Scanner`](crate::Scanner) has read it.
///
/// Index it by [`DeviceId`] or [`Place`], which panics if that device has left. A clone shares the
/// devices that have not changed since, so it makes a cheap snapshot.
#[derive(Clone, Debug, Default)]
pub struct Subnet {
    devices: Vec<Option<Arc<Device>>>,
    /// By slot: the route to each switch, and to the local node.
    routes: Vec<Option<DirectedRoute>>,
    /// The switches whose SMA is slow, or owes an answer, the one that has for longest first.
    unresponsive: Vec<DeviceId>,
    /// There may be better ways round those than the routes take.
    has_stale_detours: bool,
    free_slots: Vec<DeviceId>,
    by_node_guid: HashMap<Guid, DeviceId>,
    by_port_guid: HashMap<Guid, Place>,
    local: Option<Place>,
    pub(crate) names: Arc<NodeNames>,
    revision: u64,
    shape_revision: u64,
    /// How many of the revisions were of a block of an LFT.
    lft_revisions: u64,
}

impl Subnet {
    /// The port from which the subnet was read, once it has answered.
    pub fn local(&self) -> Option<Place> {
        self.local
    }

    /// The device in a slot, if it is still there.
    pub fn device(&self, id: DeviceId) -> Option<&Device> {
        self.devices.get(id.index())?.as_deref()
    }

    /// Every device, roughly in the order of discovery.
    pub fn devices(&self) -> impl Iterator<Item = (DeviceId, &Device)> + Clone {
        (0..).zip(&self.devices).filter_map(|(id, slot)| Some((DeviceId(id), slot.as_deref()?)))
    }

    /// Every switch.
    pub fn switches(&self) -> impl Iterator<Item = (DeviceId, &Device)> + Clone {
        self.devices().filter(|(_, device)| device.is_switch())
    }

    /// Every port whose PortInfo is known.
    pub fn ports(&self) -> impl Iterator<Item = (Place, &DevicePort)> + Clone {
        self.devices().flat_map(|(id, device)| {
            device.ports().map(move |(number, port)| (id.port(number), port))
        })
    }

    /// The ports that take a LID: port 0 of each switch, and every port seen on other nodes.
    pub fn end_ports(&self) -> impl Iterator<Item = (Place, &DevicePort)> + Clone {
        self.devices().flat_map(|(id, device)| {
            device.end_ports().map(move |(number, port)| (id.port(number), port))
        })
    }

    /// Both ends of every link, each link once.
    pub fn links(&self) -> impl Iterator<Item = [Place; 2]> + Clone {
        let both_ways = self.devices().flat_map(|(id, _)| self.links_of(id));
        both_ways.filter(|(near, far)| near < far).map(Into::into)
    }

    /// Both ends of each of a device's links, its own end first.
    pub fn links_of(&self, id: DeviceId) -> impl Iterator<Item = (Place, Place)> + Clone {
        let ports = (0..=u8::MAX).map(PortNum::new).zip(&self[id].ports);
        ports.filter_map(move |(number, port)| Some((id.port(number), port.peer()?)))
    }

    /// One more than the highest [`DeviceId::index`] there has been.
    pub fn slots(&self) -> usize {
        self.devices.len()
    }

    /// The device with this node GUID.
    pub fn device_by_guid(&self, guid: Guid) -> Option<DeviceId> {
        self.by_node_guid.get(&guid).copied()
    }

    /// The end port with this port GUID.
    pub fn port_by_guid(&self, guid: Guid) -> Option<Place> {
        self.by_port_guid.get(&guid).copied()
    }

    /// The first end port that answers to `lid`. It searches them all, so keep it out of loops.
    pub fn port_by_lid(&self, lid: Lid) -> Option<Place> {
        let has_lid = |port: &DevicePort| {
            port.info().is_some_and(|info| info.lmc().base(lid) == info.lmc().base(info.lid()))
        };
        let found = self.end_ports().find(|(_, port)| lid.is_unicast() && has_lid(port));
        found.map(|(place, _)| place)
    }

    /// The port that holds the LID, key and capabilities of `place`: port 0 on a switch.
    pub fn end_port(&self, place: Place) -> Place {
        match self[place.device].is_switch() {
            true => place.device.port(PortNum::MANAGEMENT),
            false => place,
        }
    }

    /// A name for a port, to show to people. Unlike a [`Place`], it outlives its device.
    pub fn name(&self, place: Place) -> PortLabel {
        let device = &self[place.device];
        self.names
            .label(NodeLabel::new(device.guid(), Arc::clone(&device.description)).port(place.port))
    }

    /// Why the scan could not see past this port, if it could not.
    pub fn obstacle_at(&self, place: Place) -> Option<Obstacle> {
        if let FarEnd::Blocked(obstacle) = self[place].far { Some(obstacle) } else { None }
    }

    /// The ports that the scan could not see past.
    pub fn problems(&self) -> impl Iterator<Item = Problem> {
        self.obstacles().map(|(place, obstacle)| {
            let route = self.route_through(place).or_else(|| self.route_to(place));
            Problem { obstacle, port: self.name(place), route: route.unwrap_or_default() }
        })
    }

    pub(crate) fn obstacles(&self) -> impl Iterator<Item = (Place, Obstacle)> {
        self.devices().flat_map(|(id, device)| {
            let ports = (0..=u8::MAX).map(PortNum::new).zip(&device.ports);
            ports.filter_map(move |(number, port)| match port.far {
                FarEnd::Blocked(obstacle) => Some((id.port(number), obstacle)),
                _ => None,
            })
        })
    }

    /// A number that rises whenever anything in the cached subnet changes.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// As [`revision`](Self::revision), but it stays while only LFTs change.
    #[doc(hidden)]
    pub fn revision_apart_from_lfts(&self) -> u64 {
        self.revision - self.lft_revisions
    }

    /// A number that rises whenever a node or a link comes or goes.
    pub fn shape_revision(&self) -> u64 {
        self.shape_revision
    }

    pub(crate) fn device_mut(&mut self, id: DeviceId) -> &mut Device {
        self.revision += 1;
        Arc::make_mut(self.devices[id.index()].as_mut().expect("the device has left"))
    }

    pub(crate) fn port_mut(&mut self, place: Place) -> &mut DevicePort {
        &mut self.device_mut(place.device).ports[place.port.index()]
    }

    /// Adds the node that sent `info`, with no links yet.
    pub(crate) fn add(&mut self, info: NodeInfo) -> DeviceId {
        let id = self.free_slots.pop().unwrap_or_else(|| {
            let id = DeviceId(u32::try_from(self.devices.len()).expect("scans are bounded"));
            self.devices.push(None);
            self.routes.push(None);
            id
        });
        self.revision += 1;
        self.shape_revision += 1;
        self.devices[id.index()] = Some(Arc::new(Device::new(info, self.revision)));
        self.by_node_guid.insert(info.node_guid(), id);
        self.set_port_guid(self.end_port(id.port(info.local_port_num())), info.port_guid());
        id
    }

    pub(crate) fn set_local(&mut self, place: Option<Place>) {
        self.local = place;
        self.refresh_routes();
    }

    pub(crate) fn set_port_guid(&mut self, place: Place, guid: Guid) {
        let earlier = std::mem::replace(&mut self.port_mut(place).guid, guid);
        self.by_port_guid.remove(&earlier);
        self.by_port_guid.insert(guid, place);
    }

    pub(crate) fn link(&mut self, near: Place, far: Place) {
        self.shape_revision += 1;
        self.port_mut(near).far = FarEnd::Linked(far);
        self.port_mut(far).far = FarEnd::Linked(near);
        self.has_stale_detours |= !self.unresponsive.is_empty();
        self.extend_routes(near, far.device);
    }

    /// Forgets the link at `near`, and returns its other end.
    pub(crate) fn unlink(&mut self, near: Place) -> Option<Place> {
        let far = self[near].peer()?;
        let carried_routes = self.carries_route(near) || self.carries_route(far);
        self.shape_revision += 1;
        for end in [near, far] {
            self.port_mut(end).far = FarEnd::Unknown;
            self.note_reset(end);
            if self.route_to(end).is_none() && !self[end.device].is_switch() {
                self.forget_end_port(end);
            }
        }
        if carried_routes {
            self.refresh_routes();
        }
        Some(far)
    }

    /// The port has restarted, so whatever was read from its tables may be gone.
    pub(crate) fn note_reset(&mut self, place: Place) {
        let epoch = self.revision + 1;
        self.port_mut(place).restart(epoch);
    }

    fn forget_end_port(&mut self, place: Place) {
        let port = self.port_mut(place);
        port.info = None;
        let guid = std::mem::take(&mut port.guid);
        self.by_port_guid.remove(&guid);
    }

    /// Removes a device, with its links.
    pub(crate) fn remove(&mut self, id: DeviceId) {
        for (near, _) in self.links_of(id).collect::<Vec<_>>() {
            self.unlink(near);
        }
        let Some(device) = self.devices[id.index()].take() else { return };
        self.by_node_guid.remove(&device.guid());
        for port in &device.ports {
            self.by_port_guid.remove(&port.guid);
        }
        self.routes[id.index()] = None;
        self.unresponsive.retain(|&it| it != id);
        self.free_slots.push(id);
        self.revision += 1;
        self.shape_revision += 1;
    }

    /// Whether any route leads to the device.
    pub(crate) fn is_reachable(&self, id: DeviceId) -> bool {
        self.routes[id.index()].is_some()
            || self.links_of(id).any(|(near, _)| self.route_to(near).is_some())
    }
}

impl Index<DeviceId> for Subnet {
    type Output = Device;

    fn index(&self, id: DeviceId) -> &Device {
        self.device(id).expect("the device has left")
    }
}

impl Index<Place> for Subnet {
    type Output = DevicePort;

    fn index(&self, place: Place) -> &DevicePort {
        &self[place.device].ports[place.port.index()]
    }
}
