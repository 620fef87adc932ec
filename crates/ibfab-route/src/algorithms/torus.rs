//! Gives the switches of a torus or mesh their coordinates, from the links alone.
//!
//! [`Dimensions`] tells the axis of each link. Without the links of one axis, the graph falls into
//! layers. Those links join the layers in a row or a ring, which gives every switch its position on
//! that axis.

use std::collections::{BTreeMap, BTreeSet};

use super::{Dimensions, DisjointSets};
use crate::SwitchGraph;

/// With more pieces of layers to join along one axis, the graph is taken for no torus.
const MOST_PIECES: usize = 16;

/// One dimension. Its dateline lies between its last position and position 0.
#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(crate) size: usize,
    pub(crate) is_ring: bool,
    /// Each switch's position.
    pub(crate) positions: Vec<usize>,
}

/// The axes, in an order and with positions that depend on GUIDs alone, so a lost cable changes
/// none.
pub(crate) fn find_axes(graph: &SwitchGraph) -> Result<Vec<Axis>, &'static str> {
    const NO_TORUS: &str = "its cables form no torus or mesh, or too many of them are missing";
    if graph.switches().any(|switch| graph.island(switch) != 0) {
        return Err("its switches are not all joined by cables");
    }
    if graph.links().is_empty() {
        return Ok(Vec::new());
    }
    let dimensions = Dimensions::find(graph);
    let link_axes = link_axes(graph, &dimensions);
    let axes = (0..dimensions.count()).map(|axis| find_axis(graph, &link_axes, axis));
    let mut axes = axes.collect::<Option<Vec<_>>>().ok_or(NO_TORUS)?;
    axes.sort_by(|one, other| one.positions.cmp(&other.positions));

    let (pairs, mut axes): (Vec<_>, Vec<_>) = axes.into_iter().partition(|axis| axis.size == 2);
    axes.splice(..0, pairs.chunks(2).rev().map(ring_of_four));

    let place = |switch: usize| axes.iter().map(|axis| axis.positions[switch]).collect::<Vec<_>>();
    let places: BTreeSet<_> = graph.switches().map(place).collect();
    let is_one_step = |from: usize, to: usize| {
        let mut changed = axes.iter().filter(|axis| axis.positions[from] != axis.positions[to]);
        changed.next().is_some_and(|axis| axis.direction(from, to).is_some())
            && changed.next().is_none()
    };
    let is_grid = places.len() == graph.switch_count()
        && graph.links().iter().all(|link| is_one_step(link.from, link.to));
    if is_grid { Ok(axes) } else { Err(NO_TORUS) }
}

/// The axis of each link. One that has lost all its squares takes the axis that both its ends lack.
fn link_axes(graph: &SwitchGraph, dimensions: &Dimensions) -> Vec<Option<usize>> {
    let lacks = |switch: usize, axis: usize| {
        let along =
            graph.link_indices(switch).filter(|&it| dimensions.proven_axis(it) == Some(axis));
        along.map(|link| graph.links()[link].to).collect::<BTreeSet<_>>().len() < 2
    };
    let axis_of = |(link, ends): (usize, &crate::SwitchLink)| {
        dimensions.proven_axis(link).or_else(|| {
            let mut free =
                (0..dimensions.count()).filter(|&it| lacks(ends.from, it) && lacks(ends.to, it));
            free.next().filter(|_| free.next().is_none())
        })
    };
    graph.links().iter().enumerate().map(axis_of).collect()
}

/// Without the links of one axis the graph falls into layers, which those links put in a row or
/// ring.
fn find_axis(graph: &SwitchGraph, link_axes: &[Option<usize>], axis: usize) -> Option<Axis> {
    let links = || graph.links().iter().zip(link_axes).filter_map(|(ends, &it)| Some((ends, it?)));
    let mut sets = DisjointSets::new(graph.switch_count());
    links().filter(|&(_, it)| it != axis).for_each(|(ends, _)| sets.union(ends.from, ends.to));
    let name_layers = |sets: &mut DisjointSets| {
        let layers: Vec<_> = graph.switches().map(|switch| sets.find(switch)).collect();
        let mut beside = BTreeMap::<_, BTreeSet<_>>::new();
        for (ends, _) in links().filter(|&(_, it)| it == axis) {
            beside.entry(layers[ends.from]).or_default().insert(layers[ends.to]);
        }
        (layers, beside)
    };
    let (mut layers, mut beside) = name_layers(&mut sets);
    let mut joins_left = MOST_PIECES;
    // Of a layer that has fallen apart, each piece lies beside the same layers as another.
    while let Some((_, crowd)) = beside.iter().find(|(_, others)| others.len() > 2) {
        let pairs =
            crowd.iter().flat_map(|one| crowd.range(..one).map(move |other| (*one, *other)));
        let shared =
            |&(one, other): &(usize, usize)| beside[&one].intersection(&beside[&other]).count();
        let (one, other) = pairs.max_by_key(shared).filter(|pair| shared(pair) > 1)?;
        joins_left = joins_left.checked_sub(1)?;
        sets.union(one, other);
        (layers, beside) = name_layers(&mut sets);
    }
    if beside.iter().any(|(layer, others)| others.contains(layer)) {
        return None;
    }

    let end = beside.iter().find(|(_, others)| others.len() == 1).map(|(&layer, _)| layer);
    let mut places = BTreeMap::new();
    let mut next = Some(end.unwrap_or(layers[0]));
    while let Some(layer) = next {
        places.insert(layer, places.len());
        next = beside.get(&layer)?.iter().copied().find(|other| !places.contains_key(other));
    }
    // A multicast tree grows from the first switch, and so ends on either side of the dateline.
    let (size, is_ring) = (places.len(), end.is_none());
    let shift = if is_ring { size / 2 } else { 0 };
    let positions = layers.iter().map(|layer| Some((places.get(layer)? + shift) % size));
    Some(Axis { size, is_ring, positions: positions.collect::<Option<_>>()? })
}

/// A ring of four is a square, and is found as two axes. As a ring it can lose a cable.
fn ring_of_four(pair: &[Axis]) -> Axis {
    let [high, low] = pair else { return pair[0].clone() };
    let positions = high.positions.iter().zip(&low.positions);
    let positions = positions.map(|(high, low)| 2 * high + (high ^ low)).collect();
    Axis { size: 4, is_ring: true, positions }
}

/// Along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Up,
    Down,
}

impl Direction {
    /// This one, and then the other.
    pub(crate) fn first(self) -> [Self; 2] {
        [self, if self == Self::Up { Self::Down } else { Self::Up }]
    }
}

impl Axis {
    /// The steps from one switch's position to another's, if that direction leads there.
    pub(crate) fn steps(&self, from: usize, to: usize, direction: Direction) -> Option<usize> {
        let (from, to) = if direction == Direction::Up { (from, to) } else { (to, from) };
        let wrap = if self.is_ring { self.size } else { 0 };
        Some((self.positions[to] + wrap).checked_sub(self.positions[from])? % self.size)
    }

    /// The direction in which one switch is the neighbour of another.
    pub(crate) fn direction(&self, from: usize, to: usize) -> Option<Direction> {
        Direction::Up.first().into_iter().find(|&it| self.steps(from, to, it) == Some(1))
    }

    /// The short way between two switches of a whole torus.
    ///
    /// Where both ways are as long, positions take turns. The way back is then the same one, so
    /// both have one SL. A ring of four has no dateline, and spreads its routes better without.
    pub(crate) fn shorter_direction(&self, from: usize, to: usize) -> Direction {
        let (from, to) = (self.positions[from], self.positions[to]);
        let (twice, is_even) = (2 * from.abs_diff(to), from.min(to).is_multiple_of(2));
        let is_up = match self.is_ring {
            true if twice == 4 && self.size == 4 => is_even,
            true if twice > self.size || (twice == self.size && !is_even) => to < from,
            _ => from < to,
        };
        if is_up { Direction::Up } else { Direction::Down }
    }

    /// In a smaller ring no route waits for another.
    pub(crate) fn has_dateline(&self) -> bool {
        self.is_ring && self.size > 4
    }

    pub(crate) fn crosses_dateline(&self, from: usize, to: usize) -> bool {
        let (first, last) = (self.positions[from], self.positions[to]);
        first != last && (first < last) != (self.shorter_direction(from, to) == Direction::Up)
    }
}
