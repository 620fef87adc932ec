//! The traffic patterns, which say which host sends to which.

use std::fmt;

use ibfab_topo::PortId;
use ibfab_wire::Sl;

use super::Matrix;

/// Who sends to whom. Traffic is endless unless it is a collective or is given a number of bytes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pattern {
    /// Each message goes to any other host, at random.
    Uniform,
    /// Messages go to other hosts on the sender's own switch, at random.
    LocalToLeaf {
        /// The share of messages that do. The rest are uniform.
        share: f64,
    },
    /// Messages go to other hosts of the sender's pod: the leaves that one level of switches joins.
    LocalToPod {
        /// The share of messages that do. The rest are uniform.
        share: f64,
    },
    /// A crowd, by default an eighth of the hosts, sends to one host. The rest send uniformly among
    /// themselves, and are its possible victims.
    HotSpot(Crowd),
    /// A crowd, by default everyone, sends to one host. The rest are silent.
    Incast(Crowd),
    /// Each host sends to one other, and receives from one, as drawn at random.
    Permutation,
    /// Each host sends to the one a fixed distance further on in the order.
    Shift {
        /// The distance. By default it is one whole leaf: the most hosts that any switch has.
        by: Option<usize>,
    },
    /// A collective: each host sends an equal part of its bytes to each other, the next one first.
    AllToAll,
    /// One host sends to all others by multicast. Nothing is resent.
    Broadcast {
        /// The sender. By default it is the first host.
        root: Option<PortId>,
    },
    /// A collective: in each of 2(n - 1) steps, a host passes an n-th of the vector to the next.
    RingAllReduce,
    /// A collective: the vector is reduced up a binary tree of hosts and sent down it again,
    /// message by message.
    TreeAllReduce,
    /// Pairs of hosts, each with its own rate or amount.
    Matrix(Matrix),
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Uniform => "uniform",
            Self::LocalToLeaf { .. } => "leaf-local",
            Self::LocalToPod { .. } => "pod-local",
            Self::HotSpot(_) => "hot-spot",
            Self::Incast(_) => "incast",
            Self::Permutation => "permutation",
            Self::Shift { .. } => "shift",
            Self::AllToAll => "all-to-all",
            Self::Broadcast { .. } => "broadcast",
            Self::RingAllReduce => "ring-allreduce",
            Self::TreeAllReduce => "tree-allreduce",
            Self::Matrix(_) => "matrix",
        })
    }
}

/// The hosts that all send to one, drawn at random.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Crowd {
    pub(crate) target: Option<PortId>,
    pub(crate) senders: Option<usize>,
    pub(crate) sl: Sl,
}

impl Crowd {
    /// A crowd of the pattern's usual size that sends to the first host on SL 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The host that they send to.
    pub fn with_target(self, target: PortId) -> Self {
        Self { target: Some(target), ..self }
    }

    /// How many they are.
    pub fn with_senders(self, senders: usize) -> Self {
        Self { senders: Some(senders), ..self }
    }

    /// Their service level. All other traffic has SL 0. If the routes need n VLs, every level
    /// stands for n SLs, so that level 1 has SLs n to 2n - 1.
    pub fn with_sl(self, sl: Sl) -> Self {
        Self { sl, ..self }
    }
}
