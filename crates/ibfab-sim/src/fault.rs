//! Fault injection, and devices whose limits differ from the defaults.

use std::time::Duration;

use ibfab_topo::{BuildError, NodeId, PortId};
use ibfab_wire::smp::{ChangeFlags, DataVls, NodeDescription, PortInfo, SystemImageChange, Trap};
use ibfab_wire::{Guid, Layout, Lid, LinkRate, Mtu, PKey, PortNum};

use crate::Simulator;
use crate::device::Switch;

/// PortInfo fields that ibsim accepts in a Set and then forgets.
#[doc(hidden)]
pub const IBSIM_IGNORES: &[&str] = &[
    "M_Key",
    "NeighborMTU",
    "MasterSMSL",
    "SubnetTimeOut",
    "ClientReregister",
    "PartitionEnforcementInbound",
    "PartitionEnforcementOutbound",
];

/// What happens by chance to packets that cross a cable. Requests and responses suffer alike.
///
/// A share runs from 0 for no packet to 1 for all. The default is no noise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Noise {
    lost: f64,
    duplicated: f64,
    delayed: f64,
    longest_delay: Duration,
}

impl Noise {
    /// Loses this share of packets.
    pub fn with_loss(self, share: f64) -> Self {
        Self { lost: share, ..self }
    }

    /// Delivers this share of packets twice.
    pub fn with_duplication(self, share: f64) -> Self {
        Self { duplicated: share, ..self }
    }

    /// Holds this share of packets back for up to `longest`, so that others overtake them.
    pub fn with_delay(self, share: f64, longest: Duration) -> Self {
        Self { delayed: share, longest_delay: longest, ..self }
    }

    pub(crate) fn loses(&self, random: &mut fastrand::Rng) -> bool {
        happens(self.lost, random)
    }

    pub(crate) fn duplicates(&self, random: &mut fastrand::Rng) -> bool {
        happens(self.duplicated, random)
    }

    pub(crate) fn extra_delay(&self, random: &mut fastrand::Rng) -> Duration {
        if !happens(self.delayed, random) {
            return Duration::ZERO;
        }
        let longest = u64::try_from(self.longest_delay.as_nanos()).unwrap_or(u64::MAX);
        Duration::from_nanos(random.u64(..=longest))
    }
}

fn happens(share: f64, random: &mut fastrand::Rng) -> bool {
    share > 0.0 && random.f64() < share
}

/// Why a fault cannot be applied. Nothing was changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultError {
    /// The port has no cable, and had none to restore.
    #[error("{name} has no cable")]
    #[non_exhaustive]
    NoCable {
        /// The port.
        port: PortId,
        /// Its name, for people.
        name: String,
    },
    /// The port has a cable already, or is a port 0.
    #[error("{name} is not free to take a cable")]
    #[non_exhaustive]
    NotFree {
        /// The port.
        port: PortId,
        /// Its name, for people.
        name: String,
    },
    /// Only a switch has forwarding tables.
    #[error("{name} is not a switch")]
    #[non_exhaustive]
    NotASwitch {
        /// The node.
        node: NodeId,
        /// Its name, for people.
        name: String,
    },
    /// PortInfo has no field of this name.
    #[error("PortInfo has no field named {0:?}")]
    UnknownField(String),
    /// The fabric cannot have the new node or its cables.
    #[error(transparent)]
    Impossible(#[from] BuildError),
    /// The table has no such entry, or the entry no such port.
    #[error("{name} has no {entry}")]
    #[non_exhaustive]
    NoSuchEntry {
        /// The switch or port, for people.
        name: String,
        /// What was asked for.
        entry: String,
    },
}

impl Simulator {
    /// Sets what happens by chance to packets from now on.
    pub fn set_noise(&mut self, noise: Noise) {
        self.has_injected_faults |= noise != Noise::default();
        self.noise = noise;
    }

    /// Has one node lose this share of the MADs that are addressed to it.
    pub fn set_node_loss(&mut self, node: NodeId, share: f64) {
        self.has_injected_faults = true;
        self.devices[node].loss = share;
    }

    /// Pulls the cable at `port`, and returns its far end.
    ///
    /// # Errors
    /// If there is no cable.
    pub fn pull_cable(&mut self, port: PortId) -> Result<PortId, FaultError> {
        let peer = self.devices[port].peer.ok_or_else(|| self.no_cable(port))?;
        self.drop_link(port);
        for end in [port, peer] {
            self.devices[end].former_peer = self.devices[end].peer.take();
        }
        Ok(peer)
    }

    /// Puts back the cable that was last pulled from `port`, and returns its far end.
    ///
    /// # Errors
    /// If none was pulled, or either end has a cable.
    pub fn restore_cable(&mut self, port: PortId) -> Result<PortId, FaultError> {
        let peer = self.devices[port].former_peer.or(self.devices[port].peer);
        let peer = peer.ok_or_else(|| self.no_cable(port))?;
        self.plug([port, peer], self.devices[port].cable_rate).map(|()| peer)
    }

    /// Joins two free ports. The link runs at the best rate that both can do.
    ///
    /// # Errors
    /// If either has a cable or is a port 0, or both are the same.
    pub fn add_cable(&mut self, port: PortId, peer: PortId) -> Result<(), FaultError> {
        self.plug([port, peer], self.devices[port].best_rate)?;
        self.has_injected_faults = true;
        Ok(())
    }

    /// Retrains the link at `port` on a cable that can carry no more than `limit`.
    ///
    /// The ports still say what they could do. A higher limit heals the link.
    ///
    /// # Errors
    /// If there is no cable.
    pub fn degrade_link(&mut self, port: PortId, limit: LinkRate) -> Result<(), FaultError> {
        let peer = self.devices[port].peer.ok_or_else(|| self.no_cable(port))?;
        self.devices[port].cable_rate = limit;
        self.devices[peer].cable_rate = limit;
        self.restart_link(port);
        Ok(())
    }

    /// Power-cycles a node: it forgets its LIDs, keys and tables, and its links train again.
    ///
    /// Clients on it stay attached. Detach them first to have them die with it.
    pub fn reboot(&mut self, node: NodeId) {
        self.devices[node].ports().for_each(|port| self.drop_link(port));
        self.devices.reset(node, self.random.u64(..));
        for port in self.devices[node].ports() {
            self.traps.forget(port);
            self.leases.cancel(port);
            self.show_is_sm(port);
            self.restart_link(port);
        }
    }

    /// Hangs a node, or wakes it. A hung node neither sends nor answers, nor passes on directed
    /// routes. Its links stay up, and a switch still forwards by LID.
    pub fn set_silent(&mut self, node: NodeId, is_silent: bool) {
        self.has_injected_faults = true;
        self.devices[node].is_silent = is_silent;
    }

    /// Has a node answer each SMP this much later than usual.
    pub fn set_agent_delay(&mut self, node: NodeId, delay: Duration) {
        self.has_injected_faults = true;
        self.devices[node].delay = delay;
    }

    /// Changes a node's system image GUID, which it reports with trap 145.
    pub fn set_system_image_guid(&mut self, node: NodeId, guid: Guid) {
        self.devices[node].info.set_system_image_guid(guid);
        let port = self.devices[node].first_port;
        let lid = self.devices.lid(port);
        let details = *SystemImageChange::default().set_lid(lid).set_system_image_guid(guid);
        self.raise_trap(port, Trap::SystemImageChanged(details));
    }

    /// Changes a node's description, which it reports with trap 144.
    pub fn set_description(&mut self, node: NodeId, description: &str) {
        self.devices[node].description = NodeDescription::new(description);
        for port in self.devices[node].ports() {
            if self.devices[port].kind.is_end_port() && self.devices[port].rate.is_some() {
                self.raise_local_changes(port, ChangeFlags::NODE_DESCRIPTION);
            }
        }
    }

    /// Gives `node` the node GUID of `original`, and its ports the GUIDs of that node's ports.
    pub fn duplicate_guid(&mut self, node: NodeId, original: NodeId) {
        let guid = self.devices[original].info.node_guid();
        self.devices[node].info.set_node_guid(guid);
        for (port, model) in self.devices[node].ports().zip(self.devices[original].ports()) {
            self.devices[port].guid = self.devices[model].guid;
        }
    }

    /// Changes the largest MTU and the most VLs that a port supports: 4096 and 8 at first.
    ///
    /// The settings in force go back to those after power-on, so call it before a manager runs.
    /// A port with one VL has no VLArb tables, and a node with only such ports no SL2VL tables.
    pub fn set_port_limits(&mut self, port: PortId, mtu: Mtu, vls: DataVls) {
        self.devices[port].set_limits(mtu, vls);
        self.devices.show_sl_mapping(self.devices[port].node);
    }

    /// Changes how many LIDs a switch's tables hold: 49,152 unicast and 4,096 multicast at first.
    ///
    /// # Errors
    /// If the node is not a switch.
    pub fn set_table_capacity(
        &mut self,
        switch: NodeId,
        unicast: u16,
        multicast: u16,
    ) -> Result<(), FaultError> {
        self.switch_mut(switch)?.info.set_linear_fdb_cap(unicast).set_multicast_fdb_cap(multicast);
        Ok(())
    }

    /// Says whether one Set can write many of a switch's SL2VL tables, as it can at first.
    ///
    /// # Errors
    /// If the node is not a switch.
    pub fn set_optimized_sl_to_vl(
        &mut self,
        switch: NodeId,
        is_offered: bool,
    ) -> Result<(), FaultError> {
        self.switch_mut(switch).map(|it| _ = it.info.set_optimized_sl_to_vl(is_offered.into()))
    }

    /// Has a node accept Sets of these PortInfo fields and ignore them: [`IBSIM_IGNORES`], say.
    ///
    /// Its links then come up even if their MTUs or VLs differ.
    ///
    /// # Errors
    /// If a name is not that of a field.
    pub fn ignore_port_fields(&mut self, node: NodeId, names: &[&str]) -> Result<(), FaultError> {
        let field = |&name: &&str| {
            let field = PortInfo::FIELDS.iter().find(|it| it.name().eq_ignore_ascii_case(name));
            field.copied().ok_or_else(|| FaultError::UnknownField(name.to_owned()))
        };
        self.devices[node].ignored_fields = names.iter().map(field).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Changes one entry of a switch's LFT, and tells nobody.
    ///
    /// # Errors
    /// If the node is not a switch.
    #[doc(alias = "LFT")]
    pub fn overwrite_route(
        &mut self,
        switch: NodeId,
        lid: Lid,
        port: PortNum,
    ) -> Result<(), FaultError> {
        self.traffic.note_change(self.now);
        self.switch_mut(switch).map(|switch| switch.linear.set_port(lid, port))
    }

    /// Changes one entry of a switch's MFT, and tells nobody.
    ///
    /// # Errors
    /// If the node is not a switch, or lacks the entry or one of the ports.
    #[doc(alias = "MFT")]
    pub fn overwrite_multicast_route(
        &mut self,
        switch: NodeId,
        lid: Lid,
        ports: &[PortNum],
    ) -> Result<(), FaultError> {
        let name = self.blueprint.node(switch).to_string();
        let stray = ports.iter().find(|&&port| self.devices[switch].port(port).is_none());
        let switch = self.switch_mut(switch)?;
        let entry = match stray {
            _ if !switch.has_multicast_entry(lid) => format!("multicast entry for LID {lid:#x}"),
            Some(port) => format!("port {port}"),
            None => {
                switch.multicast.set_ports(lid, ports);
                return Ok(());
            }
        };
        Err(FaultError::NoSuchEntry { name, entry })
    }

    /// Changes one entry of a port's P_Key table, and tells no manager.
    ///
    /// # Errors
    /// If the table is too short.
    pub fn overwrite_p_key(
        &mut self,
        port: PortId,
        index: u16,
        key: PKey,
    ) -> Result<(), FaultError> {
        let mut table = self.p_keys(port);
        *table.get_mut(usize::from(index)).ok_or_else(|| FaultError::NoSuchEntry {
            name: self.blueprint.port(port).to_string(),
            entry: format!("P_Key index {index}"),
        })? = key;
        self.devices[port].set_p_keys(&table);
        Ok(())
    }

    fn plug(&mut self, [port, peer]: [PortId; 2], rate: LinkRate) -> Result<(), FaultError> {
        let is_taken = |&end: &PortId| {
            self.devices[end].peer.is_some() || self.devices[end].kind.is_port_0() || port == peer
        };
        if let Some(end) = [port, peer].into_iter().find(is_taken) {
            return Err(FaultError::NotFree {
                port: end,
                name: self.blueprint.port(end).to_string(),
            });
        }
        for (end, far) in [(port, peer), (peer, port)] {
            let end = &mut self.devices[end];
            (end.peer, end.former_peer, end.cable_rate) = (Some(far), None, rate);
        }
        self.restart_link(port);
        Ok(())
    }

    pub(crate) fn no_cable(&self, port: PortId) -> FaultError {
        FaultError::NoCable { port, name: self.blueprint.port(port).to_string() }
    }

    pub(crate) fn switch_mut(&mut self, node: NodeId) -> Result<&mut Switch, FaultError> {
        let error = || FaultError::NotASwitch { node, name: self.blueprint.node(node).to_string() };
        self.devices[node].switch.as_deref_mut().ok_or_else(error)
    }
}
