//! Directed routes (DR), which name a node by the ports that lead to it.

use core::fmt;
use core::str::FromStr;

use crate::PortNum;
use crate::text::{ParseError, pad, parse_number};

/// A directed route (DR): the port by which an SMP leaves each node on its way, for at most 63
/// hops.
///
/// It is written as the stock tools write it: `0` is the local node, and `0,1,5` leaves by our
/// port 1 and then by the next node's port 5. Shorter routes sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DirectedRoute {
    hop_count: u8,
    /// Zero past `hop_count`, so that equal routes have equal bytes.
    ports: [u8; Self::MAX_HOPS as usize],
}

impl DirectedRoute {
    /// The most hops that an SMP has room for.
    pub const MAX_HOPS: u8 = 63;
    /// The route of no hops, to the local node.
    pub const LOCAL: Self = Self { hop_count: 0, ports: [0; _] };

    /// The route that leaves by these ports, unless there are too many.
    pub fn from_ports(ports: impl IntoIterator<Item = PortNum>) -> Option<Self> {
        ports.into_iter().try_fold(Self::LOCAL, |route, port| route.then(port))
    }

    #[inline]
    pub(super) fn from_bytes(ports: &[u8]) -> Option<Self> {
        let mut route = Self { hop_count: u8::try_from(ports.len()).ok()?, ..Self::LOCAL };
        route.ports.get_mut(..ports.len())?.copy_from_slice(ports);
        Some(route)
    }

    /// This route and one more hop out of `port`, unless that is too many.
    #[inline]
    #[must_use]
    pub fn then(&self, port: PortNum) -> Option<Self> {
        let mut longer = *self;
        *longer.ports.get_mut(usize::from(self.hop_count))? = port.get();
        longer.hop_count += 1;
        Some(longer)
    }

    /// How many links the route crosses.
    #[inline]
    pub const fn hop_count(&self) -> u8 {
        self.hop_count
    }

    /// Whether the route stays at the local node.
    #[inline]
    pub const fn is_local(&self) -> bool {
        self.hop_count == 0
    }

    /// The port to leave by at each hop.
    #[inline]
    pub fn ports(
        &self,
    ) -> impl DoubleEndedIterator<Item = PortNum> + ExactSizeIterator + Clone + '_ {
        self.as_bytes().iter().map(|&port| PortNum::new(port))
    }

    /// The port numbers, one byte for each hop.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.ports[..usize::from(self.hop_count)]
    }

    /// Whether this route begins with all of `prefix`.
    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.as_bytes().starts_with(prefix.as_bytes())
    }

    #[inline]
    pub(super) const fn padded_ports(&self) -> &[u8] {
        &self.ports
    }
}

impl Default for DirectedRoute {
    fn default() -> Self {
        Self::LOCAL
    }
}

impl fmt::Display for DirectedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hops = fmt::from_fn(|f| self.ports().try_for_each(|port| write!(f, ",{port}")));
        pad(f, format_args!("0{hops}"))
    }
}

impl FromStr for DirectedRoute {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut ports = text.split(',').map(|port| parse_number::<u8>(port.trim()));
        if ports.next() != Some(Some(0)) {
            return Err(ParseError::expected("a directed route that starts with 0, such as 0,1,5"));
        }
        ports
            .try_fold(Self::LOCAL, |route, port| route.then(PortNum::new(port?)))
            .ok_or(ParseError::expected("a directed route of at most 63 ports, such as 0,1,5"))
    }
}

debug_as_display!(DirectedRoute);
serde_as_text!(DirectedRoute);

#[cfg(test)]
mod tests {
    use std::string::ToString;

    use super::*;

    #[test]
    fn routes_survive_text() {
        for text in ["0", "0,1,5", "0,254"] {
            assert_eq!(text.parse::<DirectedRoute>().unwrap().to_string(), text);
        }
        for text in ["", "1,5", "0,", "0,256", "0,x"] {
            assert!(text.parse::<DirectedRoute>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn the_64th_hop_is_refused() {
        let port = PortNum::new(3);
        let longest = DirectedRoute::from_ports([port; 63]).unwrap();
        assert_eq!(longest.then(port), None);
    }
}
