//! Resolves the names that people type for ports of a live subnet and for attributes.

use ibfab_mad::Destination;
use ibfab_topo::{FindError, PortLabel};
use ibfab_wire::catalog::{self, Entry};
use ibfab_wire::mad::Class;
use ibfab_wire::{Lid, PortNum};

use super::Target;
use crate::{Place, Subnet};

/// The attribute or record with this name, in any case, or with this [alias](Entry::aliases).
///
/// Several classes have a ClassPortInfo. Unless `class` decides, a node's is that of its PMA, and
/// otherwise it is that of the SA.
pub fn attribute_named(
    name: &str,
    class: Option<Class>,
    is_for_node: bool,
) -> Option<&'static Entry> {
    let is_named = |entry: &&Entry| entry.is_named(name);
    match class {
        Some(class) => catalog::of_class(class).iter().find(is_named),
        None => (catalog::all().filter(is_named))
            .min_by_key(|entry| is_for_node && entry.class() != Class::Performance),
    }
}

/// Why a name leads to nothing usable in a [`Subnet`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// No node or port has the name, or several do.
    #[error(transparent)]
    Find(#[from] FindError),
    /// The name is a directed route that ends nowhere.
    #[error("the route {0} leads to no port")]
    DeadEnd(String),
    /// The port belongs to a known node, but was not seen.
    #[error("{0} has no link to this fabric; name the switch port at its far end")]
    Unseen(PortLabel),
    /// The port is known, but no SMP can reach it.
    #[error("no directed route leads to {0}")]
    NoRoute(PortLabel),
    /// The port is known, but has no LID.
    #[error("{0} has no LID: start a subnet manager")]
    NoLid(PortLabel),
}

impl Subnet {
    /// The port that `name` stands for: a directed route, or whatever
    /// [`Fabric::find_port`](ibfab_topo::Fabric::find_port) takes.
    ///
    /// # Errors
    /// If there is no such port. It may lie behind one of the [problems](Self::problems).
    pub fn find_place(&self, name: &str) -> Result<Place, NameError> {
        if let Ok(target @ Target { node: Destination::Route(_), .. }) = name.parse() {
            return self.place_of(target).ok_or_else(|| NameError::DeadEnd(name.to_owned()));
        }
        let fabric = self.to_fabric();
        let port = fabric.find_port(name)?;
        let device = self.device_by_guid(port.node().guid());
        let known = device.filter(|&device| self[device].port(port.number()).is_some());
        known
            .map(|device| device.port(port.number()))
            .ok_or_else(|| NameError::Unseen(port.label()))
    }

    /// The target that `name` stands for, by a directed route, which works whatever state the
    /// subnet is in.
    ///
    /// # Errors
    /// As for [`find_place`](Self::find_place), or if no route leads there.
    pub fn find_target(&self, name: &str) -> Result<Target, NameError> {
        let place = self.find_place(name)?;
        let route = self.route_to(place).ok_or_else(|| NameError::NoRoute(self.name(place)))?;
        let is_whole_switch = place.port == PortNum::MANAGEMENT && !name.ends_with("[0]");
        Ok(Target { node: route.into(), port: (!is_whole_switch).then_some(place.port) })
    }

    /// The first LID of the port that `name` stands for, or of its switch.
    ///
    /// # Errors
    /// As for [`find_place`](Self::find_place), or if the port has no LID.
    pub fn find_lid(&self, name: &str) -> Result<Lid, NameError> {
        let place = self.end_port(self.find_place(name)?);
        let lid = self[place].info().map(|info| info.lid()).filter(|lid| lid.is_unicast());
        lid.ok_or_else(|| NameError::NoLid(self.name(place)))
    }
}
