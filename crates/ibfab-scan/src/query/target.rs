//! The node and the port that a query is sent to, by LID or by directed route (DR).

use std::str::FromStr;

use ibfab_mad::Destination;
use ibfab_wire::smp::DirectedRoute;
use ibfab_wire::{Lid, PortNum};

use crate::{Place, Subnet};

/// A node, and perhaps one of its ports.
///
/// It parses from a LID or a directed route, and then perhaps a port: `17`, `0,1,5`, `17[3]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// The way to the node.
    pub node: Destination,
    /// The port that is meant, if not the one that the way leads to.
    pub port: Option<PortNum>,
}

impl Target {
    /// The local port.
    pub const LOCAL: Self = Self { node: Destination::Route(DirectedRoute::LOCAL), port: None };
}

/// A text is neither a LID nor a directed route. It may still be a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a unicast LID or a route such as 0,1,5, and then perhaps a port, as in 17[3]")]
#[non_exhaustive]
pub struct NotATarget;

impl FromStr for Target {
    type Err = NotATarget;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (node, port) = match text.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            Some((node, port)) => (node, Some(port.parse().or(Err(NotATarget))?)),
            None => (text, None),
        };
        if node == "0" || node.contains(',') {
            return Ok(Self { node: Destination::Route(node.parse().or(Err(NotATarget))?), port });
        }
        // A GUID with leading zeros may have a value as small as a LID's, but is longer.
        let digits = Some(node.strip_prefix("lid:").unwrap_or(node)).filter(|it| it.len() <= 6);
        let lid = digits.and_then(|it| it.parse::<Lid>().ok()).filter(|lid| lid.is_unicast());
        Ok(Self { node: Destination::Lid(lid.ok_or(NotATarget)?), port })
    }
}

impl Subnet {
    /// The port that `target` stands for. A switch alone stands for its port 0.
    pub fn place_of(&self, target: Target) -> Option<Place> {
        let reached = match target.node {
            Destination::Lid(lid) => self.port_by_lid(lid)?,
            Destination::Route(route) => route.ports().try_fold(self.local()?, |at, port| {
                let exit = Some(at.device.port(port)).filter(|&exit| self.can_forward(exit))?;
                self[at.device].port(exit.port)?.peer()
            })?,
            _ => return None,
        };
        let place = target.port.map_or(self.end_port(reached), |port| reached.device.port(port));
        self[place.device].port(place.port).map(|_| place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lids_and_routes_are_told_apart_from_each_other_and_from_names() {
        let route = |text: &str| Destination::Route(text.parse().unwrap());
        let cases = [
            ("17", Destination::Lid(Lid::new(17)), None),
            ("0x11[3]", Destination::Lid(Lid::new(17)), Some(3)),
            ("0", route("0"), None),
            ("0,1,5[12]", route("0,1,5"), Some(12)),
        ];
        for (text, node, port) in cases {
            assert_eq!(text.parse(), Ok(Target { node, port: port.map(PortNum::new) }));
        }
        for text in ["", "node01", "0x0000000000000011", "49152", "17[256]", "1,5"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
