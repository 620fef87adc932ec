//! One SMP of a scan: what it asks for, and how it is encoded.

use ibfab_wire::smp::{DirectedRoute, NodeInfo, Smp};
use ibfab_wire::{MKey, PortNum};

use crate::{DeviceId, Item, Place, Register, Subnet};

/// What one SMP of a scan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Task {
    /// Gets the NodeInfo of the local node.
    LocalNodeInfo,
    /// Gets the NodeInfo of the node behind a port.
    Probe(Place),
    Read(Item),
    /// Clears a switch's PortStateChange, before its ports are read.
    ClearPortChange(DeviceId),
}

impl Task {
    /// Whether a node that fails this cannot be managed. Others may just be unsupported.
    pub(super) fn is_essential(self) -> bool {
        match self {
            Self::LocalNodeInfo | Self::Probe(_) => true,
            Self::ClearPortChange(_) => false,
            Self::Read(item) => matches!(item.register, Register::PortInfo | Register::SwitchInfo),
        }
    }

    pub(super) fn place(self) -> Option<Place> {
        match self {
            Self::LocalNodeInfo => None,
            Self::Probe(place) | Self::Read(Item { place, .. }) => Some(place),
            Self::ClearPortChange(switch) => Some(switch.port(PortNum::MANAGEMENT)),
        }
    }

    /// The node whose limit of SMPs in flight the request counts against. For a probe that is the
    /// switch that answers it, if that is known, or else the switch that forwards it.
    pub(super) fn target(self, subnet: &Subnet) -> usize {
        let far = match self {
            Self::Probe(near) => subnet[near].peer().filter(|far| subnet[far.device].is_switch()),
            _ => None,
        };
        far.or(self.place()).map_or(0, |place| place.device.index())
    }
}

/// How far a reply leads on to further reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// Only where it shows that something has changed.
    Changes,
    /// Always: a switch leads to all its ports, and a port to the node behind it.
    Everything,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub(super) task: Task,
    pub(super) depth: Depth,
    /// How often the request has already used up its retries.
    pub(super) round: u8,
    /// How many keys have been tried, and the last of them.
    pub(super) keys_tried: u8,
    pub(super) key: MKey,
    /// The attribute modifier that was sent, which not every node echoes.
    pub(super) modifier: u32,
}

impl Request {
    pub(super) fn new(task: Task, depth: Depth) -> Self {
        Self { task, depth, round: 0, keys_tried: 0, key: MKey::ZERO, modifier: 0 }
    }
}

pub(super) fn encode(subnet: &Subnet, request: &Request) -> Option<Smp> {
    match request.task {
        Task::LocalNodeInfo => Some(Smp::get::<NodeInfo>(0).via(&DirectedRoute::LOCAL)),
        Task::Probe(place) => Some(Smp::get::<NodeInfo>(0).via(&subnet.probe_route(place)?)),
        Task::Read(item) if request.round == 0 => subnet.first_get_request(item),
        Task::Read(item) => subnet.get_request(item),
        Task::ClearPortChange(switch) => {
            let mut info = *subnet[switch].switch_info()?;
            info.set_port_state_change(true);
            let item = switch.port(PortNum::MANAGEMENT).item(Register::SwitchInfo);
            subnet.set_request(item, info.as_bytes())
        }
    }
}
