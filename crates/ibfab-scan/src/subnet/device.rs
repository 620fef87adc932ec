//! One node of a live subnet.

use std::sync::Arc;

use ibfab_wire::smp::{LinearForwardingTable, MulticastForwardingTable, NodeInfo, SwitchInfo};
use ibfab_wire::{Guid, Lid, NodeType, PortNum};

use super::port::set_growing;
use super::{Block, DevicePort, Register};

/// A switch, an HCA or a router, with what has been read from it.
#[derive(Clone, Debug)]
pub struct Device {
    pub(crate) info: NodeInfo,
    pub(crate) description: Arc<str>,
    pub(crate) switch_info: Option<SwitchInfo>,
    /// By port number. Only a switch uses entry 0.
    pub(crate) ports: Vec<DevicePort>,
    pub(crate) forwarding: Vec<Option<Block>>,
    /// By block, and then by position. Shared, since a snapshot outlives most changes of a switch.
    multicast: Arc<Vec<Option<Block>>>,
}

impl Device {
    pub(super) fn new(info: NodeInfo, epoch: u64) -> Self {
        Self {
            info,
            description: Arc::default(),
            switch_info: None,
            ports: vec![DevicePort::new(epoch); usize::from(info.num_ports()) + 1],
            forwarding: Vec::new(),
            multicast: Arc::default(),
        }
    }

    /// The NodeInfo, as read through the port by which the node was first reached.
    pub fn info(&self) -> &NodeInfo {
        &self.info
    }

    /// The node GUID.
    pub fn guid(&self) -> Guid {
        self.info.node_guid()
    }

    /// The node description. The node's owner chose it, so escape it before you show it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Whether this is a switch.
    #[inline]
    pub fn is_switch(&self) -> bool {
        self.info.node_type() == NodeType::Switch
    }

    /// The SwitchInfo of a switch.
    pub fn switch_info(&self) -> Option<&SwitchInfo> {
        self.switch_info.as_ref()
    }

    /// The port with this number, if its PortInfo is known.
    #[inline]
    pub fn port(&self, number: PortNum) -> Option<&DevicePort> {
        self.ports.get(number.index()).filter(|port| port.info.is_some())
    }

    /// The ports whose PortInfo is known: all of a switch's, and the cabled ones of other nodes.
    pub fn ports(&self) -> impl Iterator<Item = (PortNum, &DevicePort)> + Clone {
        numbered(&self.ports)
    }

    /// Those of [`ports`](Self::ports) that take a LID.
    pub fn end_ports(&self) -> impl Iterator<Item = (PortNum, &DevicePort)> + Clone {
        numbered(if self.is_switch() { &self.ports[..1] } else { &self.ports })
    }

    /// The blocks of a switch's linear forwarding table (LFT), with `None` for those never read.
    #[doc(alias = "LFT")]
    pub fn forwarding_blocks(&self) -> &[Option<Block>] {
        &self.forwarding
    }

    /// The port by which a switch forwards a LID, or `None` if that block has not been read. It is
    /// [`PortNum::NONE`] if the switch drops the packet, as it does above its `LinearFDBTop`.
    pub fn forwarding_entry(&self, lid: Lid) -> Option<PortNum> {
        if lid.index() >= self.forwarding_len() {
            return Some(PortNum::NONE);
        }
        let block = self.forwarding.get(usize::from(LinearForwardingTable::block_of(lid)))?;
        Some(LinearForwardingTable::from_bytes((*block)?).port(lid))
    }

    /// A switch's port for each LID up to its `LinearFDBTop`, as far as it has been read. The LIDs
    /// of other blocks have no route here.
    #[doc(alias = "LFT")]
    pub fn forwarding_table(&self) -> Vec<u8> {
        let unread = LinearForwardingTable::UNROUTED.as_bytes();
        let blocks = self.forwarding.iter().flat_map(|block| block.as_ref().unwrap_or(unread));
        blocks.copied().take(self.forwarding_len()).collect()
    }

    /// How many positions of 16 ports each block of a switch's MFT has.
    pub fn multicast_positions(&self) -> u8 {
        MulticastForwardingTable::position_of(PortNum::new(self.info.num_ports())) + 1
    }

    /// One position of a block of a switch's MFT, if it has been read.
    #[doc(alias = "MFT")]
    #[inline]
    pub fn multicast_block(&self, block: u16, position: u8) -> Option<&Block> {
        self.multicast.get(self.multicast_slot(block, position)?)?.as_ref()
    }

    pub(super) fn set_multicast_block(&mut self, block: u16, position: u8, data: Option<&Block>) {
        if let Some(slot) = self.multicast_slot(block, position) {
            set_growing(Arc::make_mut(&mut self.multicast), slot, data.copied());
        }
    }

    pub(super) fn multicast_registers(&self) -> impl Iterator<Item = Register> {
        let positions = self.multicast_positions();
        let all = (0..=u16::MAX).flat_map(move |block| {
            (0..positions).map(move |position| Register::Multicast { block, position })
        });
        self.multicast.iter().zip(all).filter_map(|(data, register)| data.map(|_| register))
    }

    #[inline]
    fn multicast_slot(&self, block: u16, position: u8) -> Option<usize> {
        let positions = self.multicast_positions();
        (position < positions)
            .then(|| usize::from(block) * usize::from(positions) + usize::from(position))
    }

    /// How many entries of the linear table are in force.
    pub(crate) fn forwarding_len(&self) -> usize {
        let top = self.switch_info.map(|info| info.linear_fdb_top());
        top.filter(|top| top.is_unicast()).map_or(0, |top| top.index() + 1)
    }

    /// The switch has restarted or was reprogrammed, so its tables must be read again.
    pub(crate) fn forget_tables(&mut self) {
        (self.forwarding, self.multicast) = Default::default();
        self.ports.iter_mut().for_each(DevicePort::forget_tables);
    }
}

fn numbered(ports: &[DevicePort]) -> impl Iterator<Item = (PortNum, &DevicePort)> + Clone {
    (0..=u8::MAX).map(PortNum::new).zip(ports).filter(|(_, port)| port.info.is_some())
}
