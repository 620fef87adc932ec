//! Everything that can be set about a subnet manager.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::Limits;
use ibfab_route::Router;
use ibfab_topo::NodeNames;
use ibfab_wire::smp::{BaseSpeeds, DataVls, ExtSpeeds, LinkWidths, Priority};
use ibfab_wire::{Escaped, GidPrefix, Lmc, MKey, PortNum, Sl, SmKey};
use serde::{Deserialize, Serialize};

use crate::setting::StatedBy;
use crate::{Setting, VendorFeature};

/// The settings of a subnet manager. Start from the default, which needs no change.
///
/// A [`Setting`] that is left at its default value changes nothing on a subnet that already has
/// another value. A subnet that has no value gets OpenSM's default. Use [`stating`](Self::stating)
/// to impose a default value. The [`Policy`](crate::Policy) tells which values are in force.
///
/// The usual changes have `with_*` methods. For any other, assign to its field.
///
/// ```
/// let mut config = ibfab_sm::Config::default().with_priority("8".parse()?);
/// config.damping.flaps = 5;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The SM's priority, and how soon it replaces a master that has died.
    pub election: ElectionConfig,
    /// The timing of light sweeps and of the background audit.
    pub sweeps: SweepConfig,
    /// The limits on SMPs in flight, their timeout and their retries.
    pub limits: Limits,
    /// The subnet prefix, the LMC and the other addressing fields of PortInfo.
    pub addressing: AddressConfig,
    /// The link parameters in PortInfo and SwitchInfo.
    pub links: LinkConfig,
    /// The M_Key and its protection.
    pub protection: Protection,
    /// The routing engines and their options.
    pub routing: RoutingConfig,
    /// The damping of links that flap.
    pub damping: Damping,
    /// The performance manager (PerfMgr), and whether sick cables are drained.
    pub health: ibfab_health::Config,
    /// The switches and cables that routes must avoid, for maintenance.
    pub drains: Vec<Drain>,
    /// The partitions, QoS and the other settings of the SA.
    pub administration: ibfab_sa::Config,
    /// The names that events give nodes, in place of their own descriptions.
    pub node_names: Arc<NodeNames>,
    pub(crate) stated_by: BTreeMap<Setting, StatedBy>,
}

impl Config {
    /// Sets the SM's priority in the election.
    #[must_use]
    pub fn with_priority(mut self, priority: Priority) -> Self {
        self.election.priority = priority;
        self
    }

    /// Sets the limits on SMPs in flight, their timeout and their retries.
    #[must_use]
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Sets whether the PerfMgr reads counters, and whether sick cables are drained.
    #[must_use]
    pub fn with_health(mut self, mode: ibfab_health::Mode) -> Self {
        self.health.mode = mode;
        self
    }

    /// Gives each host port 2^`lmc` LIDs.
    #[must_use]
    pub fn with_lmc(mut self, lmc: Lmc) -> Self {
        self.addressing.lmc = lmc;
        self.stating(Setting::Lmc)
    }

    /// Locks every port with this key, or unlocks them all if it is zero.
    #[must_use]
    pub fn with_m_key(mut self, m_key: MKey) -> Self {
        self.protection.m_key = m_key;
        self.stating(Setting::MKey)
    }

    /// Sets the routing engines and their options.
    #[must_use]
    pub fn with_router(mut self, router: Router) -> Self {
        self.routing.router = router;
        self
    }

    /// Sets the partitions, QoS and the other settings of the SA.
    #[must_use]
    pub fn with_administration(mut self, administration: ibfab_sa::Config) -> Self {
        self.administration = administration;
        self
    }

    /// Makes the SM impose the value of a setting even if that value is the default. For
    /// partitions, give [`Partitions::open`](ibfab_policy::Partitions::open) instead.
    #[must_use]
    pub fn stating(mut self, setting: Setting) -> Self {
        self.stated_by.insert(setting, StatedBy::Program);
        self
    }

    /// Checks that the settings are in range and agree. An SM sweeps nothing until they do.
    ///
    /// # Errors
    /// If a number does not fit its attribute, or QoS and routing both want to decide the use of
    /// SLs.
    pub fn check(&self) -> Result<(), ConfigError> {
        let Self { addressing, links, protection, .. } = self;
        let numbers = [
            ("addressing.subnet_timeout", addressing.subnet_timeout, 31),
            ("links.packet_life", links.packet_life, 31),
            ("links.to_switch.head_of_queue_life", links.to_switch.head_of_queue_life, 31),
            ("links.to_switch.stall_count", links.to_switch.stall_count, 7),
            ("links.to_host.head_of_queue_life", links.to_host.head_of_queue_life, 31),
            ("links.to_host.stall_count", links.to_host.stall_count, 7),
            ("links.physical_error_threshold", links.physical_error_threshold, 15),
            ("links.overrun_threshold", links.overrun_threshold, 15),
            ("protection.level", protection.level, 3),
        ];
        match numbers.into_iter().find(|(_, value, most)| value > most) {
            Some((field, value, most)) => {
                Err(ConfigError::TooLarge { field, value: value.into(), most: most.into() })
            }
            None => Ok(self.administration.check_lanes(self.routing.vls())?),
        }
    }
}

/// Why an SM cannot work with a [`Config`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A number is too large for the attribute field that it is written to.
    #[error("{field} is {value}, but can be at most {most}")]
    #[non_exhaustive]
    TooLarge {
        /// The path to the field, such as `links.packet_life`.
        field: &'static str,
        /// The configured value.
        value: u64,
        /// The highest value that fits.
        most: u64,
    },
    /// QoS and routing both want to decide the use of SLs.
    #[error(transparent)]
    QosConflict(#[from] ibfab_sa::QosConflict),
}

/// An SM's rank in the election of the master, and how soon it replaces a master that has died.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ElectionConfig {
    /// The higher priority wins, and then the lower GUID.
    pub priority: Priority,
    /// SMs with another key are reported, and take no part in the election.
    pub sm_key: SmKey,
    /// Stay Not Active until the master says otherwise.
    pub starts_inactive: bool,
    /// How often a standby polls the master.
    pub poll_interval: Duration,
    /// How long an SM must stay silent, by every route, to count as dead.
    pub dead_after: Duration,
    /// The time of silence after which a master that is not known to be an ibfab counts as dead,
    /// unless there is proof of its death. `None` means the 40 s that OpenSM would allow, or
    /// `dead_after` if that has been changed.
    pub others_dead_after: Option<Duration>,
    /// The vendor features that may be lost when the subnet is taken from a live master that is not
    /// an ibfab.
    pub expendable: Vec<VendorFeature>,
    /// How long a master's ActCount must stand still for the master to count as stalled. An ibfab's
    /// ActCount keeps rising during the first ten minutes of a routing job.
    pub stalled_after: Duration,
}

impl Default for ElectionConfig {
    fn default() -> Self {
        Self {
            priority: Priority::ZERO,
            sm_key: SmKey::new(1),
            starts_inactive: false,
            poll_interval: Duration::from_millis(100),
            dead_after: Duration::from_millis(800),
            others_dead_after: None,
            expendable: Vec::new(),
            stalled_after: Duration::from_secs(30),
        }
    }
}

impl ElectionConfig {
    /// The time in force for [`others_dead_after`](Self::others_dead_after).
    pub fn dead_after_for_others(&self) -> Duration {
        let is_usual = self.dead_after == Self::default().dead_after;
        let unset = if is_usual { Duration::from_secs(40) } else { self.dead_after };
        self.others_dead_after.unwrap_or(unset)
    }
}

/// When the master looks for changes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SweepConfig {
    /// The time between light sweeps, which ask each switch whether a port has changed.
    pub interval: Option<Duration>,
    /// Make each periodic sweep a heavy sweep, which reads every node and link.
    pub is_always_heavy: bool,
    /// Act on traps at once, rather than leave them to the next light sweep.
    pub acts_on_traps: bool,
    /// How long the background audit takes to read every switch, its tables and its hosts.
    pub audit_period: Option<Duration>,
}

impl Default for SweepConfig {
    fn default() -> Self {
        Self {
            interval: Some(Duration::from_secs(10)),
            is_always_heavy: false,
            acts_on_traps: true,
            audit_period: Some(Duration::from_secs(600)),
        }
    }
}

/// The addressing fields that the SM writes to the PortInfo of end ports.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressConfig {
    /// The upper half of every port's GID.
    pub prefix: GidPrefix,
    /// Each host port gets 2^LMC LIDs.
    pub lmc: Lmc,
    /// Number all ports afresh in the first sweep, which breaks every open connection.
    pub reassigns_lids: bool,
    /// On becoming master, [load](crate::Job::LoadLids) the saved LIDs again, and give each port
    /// the one that is saved for it even if it holds another.
    pub honors_saved_lids: bool,
    /// The SL on which ports reach the SM, unless the routes need several.
    pub sm_sl: Sl,
    /// How long a packet may take to cross the subnet: 4.096 µs × 2^n.
    pub subnet_timeout: u8,
    /// Set ClientReregister after a takeover, so that hosts join their multicast groups again.
    pub reregisters_clients: bool,
}

impl Default for AddressConfig {
    fn default() -> Self {
        Self {
            prefix: GidPrefix::LINK_LOCAL,
            lmc: Lmc::ZERO,
            reassigns_lids: false,
            honors_saved_lids: false,
            sm_sl: Sl::ZERO,
            subnet_timeout: 18,
            reregisters_clients: true,
        }
    }
}

/// The link parameters that the SM writes to PortInfo and SwitchInfo. Times are 4.096 µs × 2^n.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkConfig {
    /// How long a packet may stay in a switch.
    pub packet_life: u8,
    /// HOQLife and VLStallCount of the switch ports that lead to other switches.
    pub to_switch: QueueLimits,
    /// HOQLife and VLStallCount of the switch ports that lead to an HCA or a router.
    pub to_host: QueueLimits,
    /// The highest OperationalVLs of a link. Unless this is stated, an Active link keeps the VLs
    /// that it has.
    pub max_vls: DataVls,
    /// The physical errors that make a link retrain.
    pub physical_error_threshold: u8,
    /// The buffer overruns that make a link retrain.
    pub overrun_threshold: u8,
    /// The widths to enable, from the link's next training on. A port that has been limited to
    /// fewer widths keeps its limit until this setting changes. The same holds for the speeds.
    pub widths: LinkWidths,
    /// The speeds up to QDR to enable.
    pub speeds: BaseSpeeds,
    /// The speeds from FDR up to enable.
    pub extended_speeds: ExtSpeeds,
    /// Whether to enable FDR10 where a port has it, or `None` to leave it as it is.
    pub fdr10: Option<bool>,
    /// Set MulticastFDBTop on the switches that support it.
    pub sets_multicast_top: bool,
}

impl Default for LinkConfig {
    fn default() -> Self {
        Self {
            packet_life: 18,
            to_switch: QueueLimits { head_of_queue_life: 18, stall_count: 7 },
            to_host: QueueLimits { head_of_queue_life: 16, stall_count: 7 },
            max_vls: DataVls::Fifteen,
            physical_error_threshold: 8,
            overrun_threshold: 8,
            widths: LinkWidths::ALL_SUPPORTED,
            speeds: BaseSpeeds::ALL_SUPPORTED,
            extended_speeds: ExtSpeeds::ALL_SUPPORTED,
            fdr10: Some(true),
            sets_multicast_top: true,
        }
    }
}

/// When a switch drops the packets for a port that cannot send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueueLimits {
    /// How long a packet may wait at the head of the queue.
    pub head_of_queue_life: u8,
    /// VLStallCount: after this many such drops in a row, the VL drops every packet for a while.
    pub stall_count: u8,
}

/// The M_Key, which locks ports against other SMs, and how strictly it is protected.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Protection {
    /// The M_Key of every port. Zero leaves them open.
    pub m_key: MKey,
    /// 0: anyone may read the key. 1: the key is hidden. 2 and 3: reads need the key too.
    pub level: u8,
    /// How long after a wrong key a port waits for the right one, before it drops to level 0.
    /// `None` is for ever. Ports count whole seconds, from 1 to 65,535.
    pub lease: Option<Duration>,
}

impl Protection {
    /// The lease as PortInfo holds it, where zero is for ever.
    pub(crate) fn lease_period(&self) -> u16 {
        self.lease.map_or(0, |lease| lease.as_secs().try_into().unwrap_or(u16::MAX).max(1))
    }
}

/// How routes are computed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RoutingConfig {
    /// The engines and their options. Routes use one VL unless [`Router::with_vls`] allows more,
    /// and never more VLs than the links have.
    pub router: Router,
    /// On becoming master, start from the LFTs that the switches hold, if they are complete and
    /// free of loops. An engine other than `auto` does so only when this SM replaces another
    /// master.
    pub adopts_tables: bool,
}

impl Default for RoutingConfig {
    fn default() -> Self {
        Self { router: Router::new(), adopts_tables: true }
    }
}

impl RoutingConfig {
    pub(crate) fn vls(&self) -> u8 {
        self.router.vls().unwrap_or(1)
    }
}

/// How a link that flaps is kept out of the routes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damping {
    /// How often a link may go down before it is held. Zero turns damping off.
    pub flaps: u32,
    /// How long it must then stay up. Each further hold is twice as long.
    pub first_hold: Duration,
    /// The longest hold.
    pub longest_hold: Duration,
    /// How long a link must stay up after its hold for its flaps to be forgotten.
    pub memory: Duration,
}

impl Default for Damping {
    fn default() -> Self {
        Self {
            flaps: 3,
            first_hold: Duration::from_secs(30),
            longest_hold: Duration::from_secs(3600),
            memory: Duration::from_secs(600),
        }
    }
}

/// A switch, or one cable, that routes must avoid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drain {
    /// A node GUID, or a name as [`Fabric::nodes_named`](ibfab_topo::Fabric::nodes_named) takes it.
    pub node: String,
    /// The port of the cable, or `None` for the whole switch.
    pub port: Option<PortNum>,
}

impl Drain {
    /// Drains a whole switch. It keeps one cable, over which it is managed.
    pub fn switch(node: impl Into<String>) -> Self {
        Self { node: node.into(), port: None }
    }

    /// Drains the cable at one port.
    pub fn cable(node: impl Into<String>, port: PortNum) -> Self {
        Self { node: node.into(), port: Some(port) }
    }
}

impl fmt::Display for Drain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(&self.node))?;
        self.port.iter().try_for_each(|port| write!(f, " port {port}"))
    }
}

/// Whether a [`SubnetManager`](crate::SubnetManager) runs for good, sweeps once, or only reports
/// what it would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Manages the subnet, or stands by, until it is stopped.
    Daemon,
    /// Sweeps once and stops. If another master answers, it stops without changing anything.
    Once,
    /// Sweeps once as if it had taken over, but only reports the Sets that it would send.
    DryRun,
}
