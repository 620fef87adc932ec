//! The small public types that a report is made of: ports, links, victims, deadlocks and losses.

use std::fmt;

use ibfab_topo::{Fabric, Port, PortId};
use ibfab_wire::{Escaped, Guid, PortNum, Vl};

use crate::Time;

/// How closely a model follows the traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Level {
    /// Every packet, as [`Traffic::simulate`](crate::Traffic::simulate) does.
    Packet,
    /// Rates alone, as [`Traffic::solve`](crate::Traffic::solve) does.
    Flow,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Packet => "packet",
            Self::Flow => "flow",
        })
    }
}

/// A port, as a person would look for it. It displays as `description[port]`, made safe to show.
/// In a [`Report`](crate::Report), the GUID follows if another node has the same description.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PortName {
    /// The port in the fabric that was modelled. It is not serialized.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub id: PortId,
    /// The description of its node.
    pub description: String,
    /// The GUID of its node.
    pub node_guid: Guid,
    /// Its number on the node.
    pub port: PortNum,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) has_namesake: bool,
}

impl PortName {
    pub(crate) fn new(port: Port<'_>) -> Self {
        let node = port.node();
        Self {
            id: port.id(),
            description: node.description().to_owned(),
            node_guid: node.guid(),
            port: port.number(),
            has_namesake: false,
        }
    }
}

impl fmt::Display for PortName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.description {
            "" => write!(f, "{}[{}]", self.node_guid, self.port),
            node if self.has_namesake => {
                write!(f, "{}[{}] ({})", Escaped(node), self.port, self.node_guid)
            }
            node => write!(f, "{}[{}]", Escaped(node), self.port),
        }
    }
}

/// What one port sent.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PortUse {
    /// The port.
    pub port: PortId,
    /// The share of the time that it was sending.
    pub busy: f64,
    /// The share of the time that it had packets and sent none, for lack of credit.
    pub stalled: f64,
    /// PortXmitWait: the whole ticks in that time. Like the counter, it stops at its highest value.
    #[doc(alias("PortXmitWait"))]
    pub xmit_wait: u32,
}

/// A [`PortUse`] with the names of both ends of the cable.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct CableUse {
    /// The port that sends.
    pub from: PortName,
    /// The port that receives.
    pub to: PortName,
    /// See [`PortUse::busy`].
    pub busy: f64,
    /// See [`PortUse::stalled`].
    pub stalled: f64,
    /// See [`PortUse::xmit_wait`].
    #[cfg_attr(feature = "serde", serde(rename = "xmit_wait_ticks"))]
    pub xmit_wait: u32,
}

impl CableUse {
    /// Names the cable at a port of the fabric that was modelled, if the port has one.
    pub fn new(fabric: &Fabric, used: &PortUse) -> Option<Self> {
        let &PortUse { port, busy, stalled, xmit_wait } = used;
        let port = fabric.port(port);
        Some(Self {
            from: PortName::new(port),
            to: PortName::new(port.peer()?),
            busy,
            stalled,
            xmit_wait,
        })
    }
}

/// What one host got delivered.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SenderRate {
    /// The host's port.
    pub host: PortId,
    /// The share of its line rate, headers counted.
    pub throughput: f64,
}

/// A sender that waits for credit and gets under 80% of its max-min fair rate, though no cable that
/// it uses is full. It shares buffers with traffic that is held up elsewhere.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[doc(alias("head-of-line blocking", "congestion spreading"))]
pub struct Victim {
    /// The host's port.
    pub host: PortName,
    /// The share of its line rate that it got.
    pub throughput: f64,
    /// The share that it would get if congestion did not spread.
    pub fair_throughput: f64,
}

/// Ports that will never send again, because each waits for room that only the next can make.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[doc(alias("credit loop"))]
pub struct Deadlock {
    /// When it was found, counted from the start of the warm-up. It formed a little earlier.
    #[cfg_attr(feature = "serde", serde(rename = "found_at_ns"))]
    pub found_at: Time,
    /// The VL that is frozen. Where SL2VL tables change VLs, it is that of the first port.
    pub vl: Vl,
    /// The sending ports. Each leads to the switch of the next, and the last to that of the first.
    pub cycle: Vec<PortName>,
}

/// What was lost, and what that cost. It displays as a list of the counts that are not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Losses {
    /// Packets that a bit error damaged.
    pub damaged: u64,
    /// Packets that had no route, or met a pulled cable.
    pub discarded: u64,
    /// Flow-control packets that a bit error damaged.
    pub flow_control: u64,
    /// Resends by link-level retry.
    pub link_retries: u64,
    /// NAKs for a gap in the sequence.
    pub naks: u64,
    /// Timeouts of the transport.
    pub timeouts: u64,
    /// Packets that the transport sent again.
    pub resent: u64,
    /// Connections that gave up after seven retries without progress.
    pub failed_connections: u64,
}

impl Losses {
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            damaged: self.damaged + other.damaged,
            discarded: self.discarded + other.discarded,
            flow_control: self.flow_control + other.flow_control,
            link_retries: self.link_retries + other.link_retries,
            naks: self.naks + other.naks,
            timeouts: self.timeouts + other.timeouts,
            resent: self.resent + other.resent,
            failed_connections: self.failed_connections + other.failed_connections,
        }
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            ("damaged", self.damaged),
            ("discarded", self.discarded),
            ("credit updates lost", self.flow_control),
            ("link retries", self.link_retries),
            ("NAKs", self.naks),
            ("timeouts", self.timeouts),
            ("resent", self.resent),
            ("connections failed", self.failed_connections),
        ];
        let counts = counts.iter().filter(|&&(_, count)| count > 0);
        let counts: Vec<String> = counts.map(|(name, count)| format!("{name} {count}")).collect();
        f.pad(&if counts.is_empty() { "none".to_owned() } else { counts.join(", ") })
    }
}
