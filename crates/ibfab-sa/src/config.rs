//! Everything that can be set about the SA.

use ibfab_wire::sa::Rate;
use ibfab_wire::{PKey, Sl, SmKey};

use crate::{Enforcement, Partitions, PrefixRoutes, Qos, QosConflict};

/// The settings of an [`Administrator`](crate::Administrator). The default needs no change.
///
/// The usual changes have `with_*` methods. For any other, assign to its field.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// A request with this key is trusted, one with no key is not, and any other is ignored.
    #[doc(alias("SA_Key", "SM_Key"))]
    pub sa_key: SmKey,
    /// Which ports may talk to which.
    pub partitions: Partitions,
    /// Whether switches check the partition of the packets that hosts send and receive.
    pub enforcement: Enforcement,
    /// Leave each P_Key where it is in a port's table, since queue pairs refer to it by index.
    pub keeps_p_key_indexes: bool,
    /// The QoS settings. Without them, the VLs are left to routing.
    pub qos: Option<Qos>,
    /// Which router leads to which other subnet.
    pub prefix_routes: PrefixRoutes,
    /// How groups are made and joined.
    pub multicast: MulticastConfig,
    /// The highest rate that is reported for a path or a new group, for hosts that do not know the
    /// newer rate codes.
    pub max_rate: Rate,
    /// The fourth byte of each alias GUID that is given out. Subnets can differ by it.
    pub alias_guid_byte: u8,
    /// How much one port, and all ports together, may ask for.
    pub quotas: Quotas,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            sa_key: SmKey::new(1),
            partitions: Partitions::default(),
            enforcement: Enforcement::default(),
            keeps_p_key_indexes: true,
            qos: None,
            prefix_routes: PrefixRoutes::default(),
            multicast: MulticastConfig::default(),
            max_rate: Rate::MAX,
            alias_guid_byte: 0,
            quotas: Quotas::default(),
        }
    }
}

impl Config {
    /// Sets which ports may talk to which.
    #[must_use]
    pub fn with_partitions(mut self, partitions: Partitions) -> Self {
        self.partitions = partitions;
        self
    }

    /// Turns QoS on, with these settings.
    #[must_use]
    pub fn with_qos(mut self, qos: Qos) -> Self {
        self.qos = Some(qos);
        self
    }

    /// Sets which router leads to which other subnet.
    #[must_use]
    pub fn with_prefix_routes(mut self, prefix_routes: PrefixRoutes) -> Self {
        self.prefix_routes = prefix_routes;
        self
    }

    /// Sets how much ports may ask for.
    #[must_use]
    pub fn with_quotas(mut self, quotas: Quotas) -> Self {
        self.quotas = quotas;
        self
    }

    /// Checks that QoS leaves the SLs to routes that need `vls` VLs to stay free of credit loops.
    ///
    /// # Errors
    /// If both want to choose the SL of a path, or the VL of an SL.
    pub fn check_lanes(&self, vls: u8) -> Result<(), QosConflict> {
        self.qos.as_ref().map_or(Ok(()), |qos| qos.check_lanes(&self.partitions, vls))
    }

    /// The SL that the partition file gives a partition. It counts only with QoS.
    #[inline]
    pub(crate) fn partition_sl(&self, p_key: PKey) -> Sl {
        self.qos.as_ref().map_or(Sl::ZERO, |_| self.partitions.sl(p_key))
    }
}

/// How multicast groups are made and joined.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MulticastConfig {
    /// Without it there are no groups, and so no IPoIB.
    pub is_enabled: bool,
    /// Refuse a new group whose GID is malformed, or that disagrees with its IPoIB broadcast group.
    pub validates_creation: bool,
    /// Refuse a join whose Q_Key, P_Key, SL, class, flow or hop limit is not the group's.
    pub validates_joins: bool,
    /// Give all IPv6 solicited-node groups of a partition one LID. Each host makes such a group, so
    /// a large subnet runs out of MLIDs otherwise.
    pub shares_solicited_node_lid: bool,
}

impl Default for MulticastConfig {
    fn default() -> Self {
        Self {
            is_enabled: true,
            validates_creation: true,
            validates_joins: true,
            shares_solicited_node_lid: false,
        }
    }
}

/// Limits that keep one busy host from starving the others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quotas {
    /// The memberships that one port may register, counting those of its virtual functions.
    pub groups_per_port: usize,
    /// The groups that one port may have created at a time. Switches have few MLIDs.
    pub created_groups_per_port: usize,
    /// The services that one port may register.
    #[doc(alias = "ServiceRecord")]
    pub services_per_port: usize,
    /// The subscriptions that one port may hold.
    pub subscriptions_per_port: usize,
    /// The Reports that may wait for one subscriber. Later ones are dropped.
    pub reports_per_port: usize,
    /// The Reports that may wait in all.
    pub reports: usize,
    /// The searches of the whole subnet that one port may have waiting. Later ones are dropped.
    pub searches_per_port: usize,
    /// The searches that may wait in all, and the answers that may wait to be sent.
    pub searches: usize,
    /// The size of one answer. All unfinished answers together may take four times as much.
    pub table_bytes: usize,
}

impl Default for Quotas {
    fn default() -> Self {
        Self {
            groups_per_port: 4096,
            created_groups_per_port: 512,
            services_per_port: 256,
            subscriptions_per_port: 256,
            reports_per_port: 16_384,
            reports: 262_144,
            searches_per_port: 32,
            searches: 65_536,
            table_bytes: 64 << 20,
        }
    }
}
