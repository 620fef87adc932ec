//! The reasons for which a packet does not reach its destination.

use std::fmt;

/// Why a packet does not arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Fault {
    /// A switch has no entry for the LID.
    NoEntry,
    /// The packet is sent to a port that has no cable.
    NoCable,
    /// The packet is handed to a port that does not have the LID.
    WrongPort,
    /// The packet comes back to a switch that it has passed.
    ForwardingLoop,
    /// A switch's SL2VL table gives the packet's SL VL 15, which drops it.
    DroppedSl,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoEntry => "a switch has no entry for the LID",
            Self::NoCable => "the route leads to a port without a cable",
            Self::WrongPort => "the route leads to a port that does not have the LID",
            Self::ForwardingLoop => "the route is a forwarding loop",
            Self::DroppedSl => "a switch maps the route's SL to VL 15, which drops it",
        })
    }
}
