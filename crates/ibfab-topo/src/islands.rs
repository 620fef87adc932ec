//! Which switches can reach each other.

use std::collections::BTreeSet;

use crate::{Cable, Fabric};

/// Sets of switches that are connected to each other, kept as a union-find forest.
///
/// A switch is named by the [index](crate::NodeId::index) of its id.
///
/// ```
/// use ibfab_topo::{Islands, read};
///
/// let fabric = read(b"leaf1 spine\nleaf2 spine\n")?.fabric;
/// let uplink = fabric.cables().find(|cable| cable.joins_switches()).unwrap();
/// assert!(Islands::without(&fabric, &[uplink]).join(uplink), "its loss splits the fabric");
/// # Ok::<(), ibfab_topo::ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Islands {
    parents: Vec<usize>,
}

impl Islands {
    /// That many switches, each an island of its own.
    pub fn new(switches: usize) -> Self {
        Self { parents: (0..switches).collect() }
    }

    /// The islands that `fabric` falls into without some of its cables.
    pub fn without(fabric: &Fabric, cables: &[Cable<'_>]) -> Self {
        let first_port = |cable: &Cable<'_>| cable.ends()[0].id();
        let left_out: BTreeSet<_> = cables.iter().map(first_port).collect();
        let mut islands = Self::new(fabric.switch_count());
        for cable in fabric.cables().filter(|cable| cable.joins_switches()) {
            if !left_out.contains(&first_port(&cable)) {
                islands.join(cable);
            }
        }
        islands
    }

    /// Joins the islands at the two ends of a cable, and returns whether they were apart.
    ///
    /// # Panics
    /// If the cable does not [join two switches](Cable::joins_switches).
    pub fn join(&mut self, cable: Cable<'_>) -> bool {
        let [one, other] = cable.ends().map(|end| end.node().id().index());
        self.join_switches(one, other)
    }

    /// Joins the islands of two switches, and returns whether they were apart. The root of `other`
    /// becomes the root of both.
    ///
    /// # Panics
    /// If there is no such switch.
    pub fn join_switches(&mut self, one: usize, other: usize) -> bool {
        let (one, other) = (self.root(one), self.root(other));
        self.parents[one] = other;
        one != other
    }

    /// The switch that stands for the island of `switch`.
    ///
    /// # Panics
    /// If there is no such switch.
    pub fn root(&mut self, mut switch: usize) -> usize {
        while self.parents[switch] != switch {
            self.parents[switch] = self.parents[self.parents[switch]];
            switch = self.parents[switch];
        }
        switch
    }
}
