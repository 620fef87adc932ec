//! Partition enforcement: a switch port checks the P_Key of the packets of the host that it faces.

use super::Partitions;

/// Which packets a switch port that faces a host checks against that host's partitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Enforcement {
    /// All, unless every port is a full member of the only partition and no check could fail.
    #[default]
    Auto,
    /// None.
    Off,
    /// Those that the host sends.
    Inbound,
    /// Those that the host receives.
    Outbound,
    /// All.
    Both,
}

impl Enforcement {
    /// Whether the packets that a host sends are checked, and whether those that it receives are.
    pub fn directions(self, partitions: &Partitions) -> (bool, bool) {
        match self {
            Self::Auto => (!partitions.is_open(), !partitions.is_open()),
            Self::Off => (false, false),
            Self::Inbound => (true, false),
            Self::Outbound => (false, true),
            Self::Both => (true, true),
        }
    }
}
