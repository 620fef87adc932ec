//! Counts of what the fabric was asked, and of what it dropped.

use std::collections::BTreeMap;
use std::fmt;

use ibfab_wire::Attribute;

/// Why a packet did not arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DropReason {
    /// It was among the share of packets that [`Noise`](crate::Noise) loses.
    Lost,
    /// The SMA was busy and its VL15 buffer full.
    BufferFull,
    /// A link on the way is down, or has no cable.
    LinkDown,
    /// A link on the way is not Active, and so carries only SMPs.
    LinkNotActive,
    /// A switch has no valid entry for the LID, or sends the packet back where it came from.
    NoRoute,
    /// The forwarding tables send it round in a circle.
    Loop,
    /// The forwarding tables lead to a port that has another LID.
    WrongPort,
    /// The directed route is impossible.
    BadDirectedRoute,
    /// The packet's SL maps to VL15, or to a VL that the link does not operate.
    NoVirtualLane,
    /// An end port's P_Key table does not admit it.
    PKey,
    /// A switch port that enforces partitions does not let it in.
    InboundPKey,
    /// A switch port that enforces partitions does not let it out.
    OutboundPKey,
    /// It had the wrong M_Key.
    MKey,
    /// A router has no way to the GID, or the hop limit ran out.
    NoGlobalRoute,
    /// The node was silenced.
    Silenced,
    /// No program on the port takes it, or the one that does has stopped reading.
    NoReceiver,
    /// The datagram is longer than a link's MTU.
    TooLong,
    /// The datagram's Q_Key is not its queue pair's.
    QKey,
    /// A [noisy cable](crate::Simulator::set_bit_error_rate) damaged the datagram.
    Damaged,
}

impl fmt::Display for DropReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lost => "lost at random",
            Self::BufferFull => "VL15 buffer full",
            Self::LinkDown => "link down",
            Self::LinkNotActive => "link not Active",
            Self::NoRoute => "no route",
            Self::Loop => "forwarding loop",
            Self::WrongPort => "delivered to a port with another LID",
            Self::BadDirectedRoute => "impossible directed route",
            Self::NoVirtualLane => "no virtual lane for the SL",
            Self::PKey => "P_Key not admitted",
            Self::InboundPKey => "P_Key not let into the switch",
            Self::OutboundPKey => "P_Key not let out of the switch",
            Self::MKey => "wrong M_Key",
            Self::NoGlobalRoute => "no route to the GID",
            Self::Silenced => "node silenced",
            Self::NoReceiver => "no receiver",
            Self::TooLong => "longer than the MTU",
            Self::QKey => "wrong Q_Key",
            Self::Damaged => "damaged by a noisy cable",
        })
    }
}

/// Counts since the start, or since [`take_stats`](crate::Simulator::take_stats).
///
/// Gets and Sets are the SMPs that reached a node's SMA.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub(crate) gets: BTreeMap<u16, u64>,
    pub(crate) sets: BTreeMap<u16, u64>,
    pub(crate) drops: BTreeMap<DropReason, u64>,
    pub(crate) refused_sets: u64,
    pub(crate) traps: u64,
}

impl Stats {
    /// Gets of every attribute.
    pub fn gets(&self) -> u64 {
        self.gets.values().sum()
    }

    /// Sets of every attribute, refused or not.
    pub fn sets(&self) -> u64 {
        self.sets.values().sum()
    }

    /// Gets of attribute `A`.
    pub fn gets_of<A: Attribute>(&self) -> u64 {
        self.gets.get(&A::ID).copied().unwrap_or(0)
    }

    /// Sets of attribute `A`, refused or not.
    pub fn sets_of<A: Attribute>(&self) -> u64 {
        self.sets.get(&A::ID).copied().unwrap_or(0)
    }

    /// Sets that were answered with an error status.
    pub fn refused_sets(&self) -> u64 {
        self.refused_sets
    }

    /// Traps sent, repeats included.
    pub fn traps(&self) -> u64 {
        self.traps
    }

    /// Packets dropped for any reason.
    pub fn drops(&self) -> u64 {
        self.drops.values().sum()
    }

    /// Packets dropped for this reason.
    pub fn drops_for(&self, reason: DropReason) -> u64 {
        self.drops.get(&reason).copied().unwrap_or(0)
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gets, sets, refused) = (self.gets(), self.sets(), self.refused_sets);
        writeln!(f, "{gets} Gets, {sets} Sets ({refused} refused), {} traps", self.traps)?;
        write!(f, "{} packets dropped", self.drops())?;
        self.drops.iter().try_for_each(|(reason, count)| write!(f, "\n  {count} {reason}"))
    }
}
