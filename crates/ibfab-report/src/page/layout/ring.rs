//! Draws a fabric that is no tree as a ring of switches, with its cables as chords.
//!
//! Neighbours stand near each other, so the lines of a mesh and the groups of a dragonfly show as
//! runs of short arcs, and a cable that breaks the pattern stands out.

use std::cmp::Reverse;
use std::f32::consts::TAU;

use ibfab_topo::{Fabric, Node};

use super::labels::Labeller;
use super::tile::{TileSize, most_hosts};
use super::{
    Bundle, CHAR_WIDTH, Layout, LinePath, LineShape, Point, Tile, boxes_by_name, bundle_cables,
    groups,
};

const SMALLEST_RADIUS: f32 = 260.0;
const NARROWEST_SLOT: f32 = 12.0;
const MAX_LABEL_CHARS: usize = 18;
const MARGIN: f32 = 12.0;

pub(super) fn arrange<'a>(fabric: &'a Fabric, layout: &mut Layout<'a>) {
    let by_name = boxes_by_name(fabric);
    let walk = walk(fabric, &by_name);
    let length = |order: &Vec<Node<'_>>| {
        let positions = positions(fabric, order);
        let chords = bundle_cables(fabric, |nodes| nodes.map(|node| positions[node.id().index()]));
        chords.keys().map(|&pair| steps_between(pair, order.len())).sum::<usize>()
    };
    // Names usually follow the cabling, and are easier to find in order.
    let order = if 4 * length(&walk) < 3 * length(&by_name) { walk } else { by_name };

    let count = order.len() as f32;
    let radius = (count * NARROWEST_SLOT / TAU).max(SMALLEST_RADIUS);
    let labeller = Labeller::new(fabric);
    for are_switches in [true, false] {
        let kind = order.iter().copied().filter(|node| node.is_switch() == are_switches);
        layout.add_groups(&labeller, &groups::in_parts(&kind.collect::<Vec<_>>()));
    }
    let labels = labeller.labels(&order, MAX_LABEL_CHARS);
    let longest = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    let size = Point {
        x: (TAU * radius / count - 1.0).min(24.0),
        y: (longest as f32 * CHAR_WIDTH + 8.0).max(30.0),
    };
    let tile_size = TileSize { size, pitch: 6.0, columns: if size.x < 18.0 { 2 } else { 3 } };
    let middle = radius + size.y + tile_size.depth(most_hosts(&order)) + MARGIN;
    layout.size = Point { x: 2.0 * middle, y: 2.0 * middle };

    let at = |position: f32, distance: f32| {
        let (sin, cos) = (TAU * position / count).sin_cos();
        Point { x: middle + distance * sin, y: middle - distance * cos }
    };
    for (position, (&node, label)) in order.iter().zip(labels).enumerate() {
        let centre = at(position as f32, radius + size.y / 2.0);
        let angle = (180.0 + 360.0 * position as f32 / count) % 360.0;
        layout.tiles.push(Tile { node, centre, tile_size, angle, label });
    }
    let positions = positions(fabric, &order);
    let positions_of = |nodes: [Node<'_>; 2]| nodes.map(|node| positions[node.id().index()]);
    let line_path = |[one, other]: [usize; 2]| {
        let pair = [one.min(other), one.max(other)];
        let steps = steps_between(pair, order.len()) as f32;
        let start = if 2 * (pair[1] - pair[0]) > order.len() { pair[1] } else { pair[0] };
        let dip = (2.0 * steps / count).max(0.01).powf(0.6);
        let via = LineShape::Bend(at(start as f32 + steps / 2.0, radius * (1.0 - dip)));
        LinePath { ends: pair.map(|position| at(position as f32, radius)), via }
    };
    for (pair, cables) in bundle_cables(fabric, positions_of) {
        layout.bundles.push(Bundle { line_path: line_path(pair), cables });
    }
    layout.gaps = layout.missing.iter().map(|&pair| line_path(positions_of(pair))).collect();
}

/// Each node's place in `order`.
fn positions(fabric: &Fabric, order: &[Node<'_>]) -> Vec<usize> {
    let mut positions = vec![usize::MAX; fabric.node_count()];
    order.iter().enumerate().for_each(|(position, node)| positions[node.id().index()] = position);
    positions
}

fn steps_between([low, high]: [usize; 2], count: usize) -> usize {
    (high - low).min(count - (high - low))
}

/// An order in which each node has as many neighbours as can be among the few before it.
fn walk<'a>(fabric: &Fabric, by_name: &[Node<'a>]) -> Vec<Node<'a>> {
    const LOOK_BACK: usize = 16;
    let rank = positions(fabric, by_name);
    let neighbours = |at: usize| {
        let ranks = by_name[at].links().map(|(_, far)| rank[far.node().id().index()]);
        ranks.filter(|&rank| rank != usize::MAX)
    };
    let mut position_of = vec![None::<usize>; by_name.len()];
    let mut order = Vec::new();
    for first in 0..by_name.len() {
        let mut next = Some(first).filter(|&first| position_of[first].is_none());
        while let Some(node) = next {
            position_of[node] = Some(order.len());
            order.push(node);
            let window = order.len().saturating_sub(LOOK_BACK);
            let closeness = |candidate| {
                let positions = neighbours(candidate).filter_map(|near| position_of[near]);
                positions.map(|position| (position + 1).saturating_sub(window)).sum::<usize>()
            };
            next = (order[window..].iter().flat_map(|&recent| neighbours(recent)))
                .filter(|&candidate| position_of[candidate].is_none())
                .max_by_key(|&candidate| (closeness(candidate), Reverse(candidate)));
        }
    }
    order.into_iter().map(|at| by_name[at]).collect()
}
