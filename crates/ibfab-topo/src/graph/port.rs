//! Handles on one port and on one cable.

use std::hash::{Hash, Hasher};
use std::{fmt, ptr};

use ibfab_wire::{Guid, Lid, LinkRate, Lmc, PortNum};

use super::fabric::PortEntry;
use super::{Fabric, Node, PortId, PortLabel};

/// A port of a [`Fabric`].
///
/// It displays as its node and its number: `"leaf3" (0x0002c90300001234) port 17`.
#[derive(Clone, Copy)]
pub struct Port<'a> {
    fabric: &'a Fabric,
    id: PortId,
}

impl<'a> Port<'a> {
    #[inline]
    pub(super) fn new(fabric: &'a Fabric, id: PortId) -> Self {
        Self { fabric, id }
    }

    /// The port's place in its fabric.
    #[inline]
    pub fn id(self) -> PortId {
        self.id
    }

    /// The node that the port belongs to.
    #[inline]
    pub fn node(self) -> Node<'a> {
        self.fabric.node(self.entry().node)
    }

    /// The port's number on its node.
    #[inline]
    pub fn number(self) -> PortNum {
        self.entry().number
    }

    /// The port's node and number, to keep.
    pub fn label(self) -> PortLabel {
        self.node().label().port(self.number())
    }

    /// The port at the far end of the cable.
    #[inline]
    pub fn peer(self) -> Option<Port<'a>> {
        self.entry().peer.map(|id| self.fabric.port(id))
    }

    /// The cable at this port.
    #[inline]
    pub fn cable(self) -> Option<Cable<'a>> {
        let peer = self.peer()?;
        Some(Cable { ends: if self.id < peer.id { [self, peer] } else { [peer, self] } })
    }

    /// The width and speed of the link, if there is one and they are known.
    #[inline]
    pub fn rate(self) -> Option<LinkRate> {
        self.entry().rate
    }

    /// The port that holds this one's GUID and LID: port 0 on a switch, and itself elsewhere.
    #[inline]
    pub fn end_port(self) -> Port<'a> {
        let node = self.node();
        if node.is_switch() { node.first_port() } else { self }
    }

    /// The port GUID, which a switch's ports share. It is zero on a port that was never seen:
    /// one without a cable on an adapter or router.
    #[doc(alias = "PortGUID")]
    #[inline]
    pub fn guid(self) -> Guid {
        self.end_port().entry().guid
    }

    /// The base LID, if the port has a unicast one. A switch's ports share it.
    #[inline]
    pub fn lid(self) -> Option<Lid> {
        Some(self.reported_lid()).filter(|lid| lid.is_unicast())
    }

    /// The LID as it was read or set. Ports that await a subnet manager report 0 or 65535.
    #[inline]
    pub fn reported_lid(self) -> Lid {
        self.end_port().entry().lid
    }

    /// The LID mask control: the port has 2^LMC LIDs.
    #[inline]
    pub fn lmc(self) -> Lmc {
        self.end_port().entry().lmc
    }

    /// Every LID of the port, from the base LID up.
    pub fn lids(self) -> impl Iterator<Item = Lid> + Clone + use<> {
        let block = self.lid().map_or(0..0, |base| base.get()..base.get() + self.lmc().count());
        block.map(Lid::new).filter(|lid| lid.is_unicast())
    }

    pub(super) fn fabric(self) -> &'a Fabric {
        self.fabric
    }

    #[inline]
    fn entry(self) -> &'a PortEntry {
        &self.fabric.ports[self.id.index()]
    }
}

impl PartialEq for Port<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && ptr::eq(self.fabric, other.fabric)
    }
}

impl Eq for Port<'_> {}

impl Hash for Port<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Display for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.label().fmt(f)
    }
}

impl fmt::Debug for Port<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Port({self})")
    }
}

/// A cable of a [`Fabric`]. It displays as both its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cable<'a> {
    ends: [Port<'a>; 2],
}

impl<'a> Cable<'a> {
    /// The two ports, the lower id first. So a host's cable has the switch first.
    #[inline]
    pub fn ends(self) -> [Port<'a>; 2] {
        self.ends
    }

    /// The width and speed of the link, if known.
    pub fn rate(self) -> Option<LinkRate> {
        self.ends[0].rate()
    }

    /// Whether both ends are on switches.
    #[inline]
    pub fn joins_switches(self) -> bool {
        self.ends.iter().all(|end| end.node().is_switch())
    }
}

impl fmt::Display for Cable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.ends[0], self.ends[1])
    }
}
