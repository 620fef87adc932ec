//! The options of a run: how switches queue packets, how paths are chosen, and which faults occur.

use std::fmt;
use std::str::FromStr;

use ibfab_route::{Balance, RouteError, Router, Routes};
use ibfab_topo::{Fabric, Port, PortId};
use ibfab_wire::{LinkRate, Lmc, ParseError};

use crate::Time;

/// How a switch queues the packets in the buffer of one input and VL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Queues {
    /// One queue for each output. A packet waits only for its own output, and an input can feed
    /// several outputs at once.
    #[default]
    #[doc(alias("VOQ"))]
    VirtualOutput,
    /// One queue, whose first packet holds up the rest until it has left.
    Fifo,
}

/// How a packet's path is chosen.
///
/// With several paths packets overtake each other, so receivers are taken to accept them in any
/// order. They then cannot tell a loss from a delay, and send no NAK: only the timeout resends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Paths {
    /// The tables' path to the destination's base LID.
    #[default]
    Static,
    /// The tables' paths to each of the destination's LIDs in turn, packet by packet.
    Lmc,
    /// At each switch, the port with the shortest queue among those on a shortest path that cannot
    /// close a credit loop. It is a model: nothing here programs a switch to do it.
    #[doc(alias("AR", "adaptive routing"))]
    Adaptive,
}

impl Paths {
    /// The LMC to route `fabric` with: the one that its hosts have, or else 2, for four paths, if
    /// packets are to be spread over LIDs.
    pub fn lmc_for(self, fabric: &Fabric) -> Lmc {
        let in_use = fabric.host_ports().filter(|port| port.lid().is_some()).map(Port::lmc).max();
        let to_spread = (self == Self::Lmc).then_some(Lmc::from_low_bits(2));
        in_use.filter(|&lmc| lmc > Lmc::ZERO).or(to_spread).unwrap_or_default()
    }
}

impl fmt::Display for Paths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Static => "static",
            Self::Lmc => "lmc",
            Self::Adaptive => "adaptive",
        })
    }
}

impl FromStr for Paths {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let all = [Self::Static, Self::Lmc, Self::Adaptive];
        let named = all.into_iter().find(|paths| paths.to_string().eq_ignore_ascii_case(text));
        named.ok_or(ParseError::expected("static, lmc or adaptive"))
    }
}

/// Something wrong with a host or a cable. A cable is named by the port at either end.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// A host empties its receive buffer at only this share of its line rate.
    SlowReceiver(PortId, f64),
    /// A cable runs at this width and speed.
    Degraded(PortId, LinkRate),
    /// A cable has this bit error rate, in both directions.
    Noisy(PortId, f64),
    /// A cable is this many metres long.
    Long(PortId, f64),
    /// A cable is pulled at this moment, counted from the start of the warm-up.
    Pulled(PortId, Time),
}

impl Fault {
    /// When the last cable among `faults` is pulled, and `routes` as a manager would then repair
    /// them, for [`Traffic::with_reroute`](crate::Traffic::with_reroute).
    ///
    /// # Errors
    /// If the router fails.
    pub fn repair(
        faults: &[Self],
        fabric: &Fabric,
        routes: &Routes,
        router: &Router,
    ) -> Result<(Time, Routes), RouteError> {
        let pulls = faults.iter().filter_map(|fault| match *fault {
            Self::Pulled(port, at) => Some((port, at)),
            _ => None,
        });
        let (ports, times): (Vec<_>, Vec<_>) = pulls.unzip();
        let repaired = router.repair(&fabric.without_cables(ports), routes, Balance::Keep)?;
        Ok((times.into_iter().max().unwrap_or_default(), repaired))
    }
}
