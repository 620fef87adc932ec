//! Draws a torus as a grid. Two axes run across and down, and the others along a diagonal in each
//! cell, so that no cable of the first two passes another switch.

use ibfab_topo::{Fabric, Node};

use super::labels::Labeller;
use super::tile::{TileSize, most_hosts};
use super::{
    Bundle, CHAR_WIDTH, Layout, LinePath, LineShape, Point, Tile, boxes_by_name, bundle_cables,
    groups,
};
use crate::findings::torus::Torus;

const MAX_LABEL_CHARS: usize = 14;
const MARGIN: f32 = 44.0;
/// How far a cable that wraps round is drawn past each edge.
const STUB: f32 = 30.0;

/// A switch's column, its row, and its place on the cell's diagonal.
type GridPosition = [usize; 3];

/// Whether every box has a place in the torus.
pub(super) fn fits(fabric: &Fabric, torus: &Torus) -> bool {
    boxes_by_name(fabric).iter().all(|&it| it.is_switch() && torus.coordinates(it).is_some())
}

pub(super) fn arrange<'a>(fabric: &'a Fabric, torus: &Torus, layout: &mut Layout<'a>) {
    // Boxes are wide, so the longest axis runs down.
    let sizes = torus.sizes();
    let mut axes: Vec<_> = (0..sizes.len()).collect();
    axes.sort_by_key(|&axis| std::cmp::Reverse(sizes[axis]));
    let (down, across, others) = (axes[0], axes[1], &axes[2..]);
    let depth: usize = others.iter().map(|&axis| sizes[axis]).product();
    let (nodes, labeller) = (boxes_by_name(fabric), Labeller::new(fabric));
    let coordinates = in_order_of_names(torus, &nodes);
    let position = |node: Node<'_>| -> GridPosition {
        let at = coordinates(node);
        [at[across], at[down], others.iter().fold(0, |sum, &axis| sum * sizes[axis] + at[axis])]
    };

    layout.add_groups(&labeller, &groups::in_parts(&nodes));
    let labels = labeller.labels(&nodes, MAX_LABEL_CHARS);
    let longest = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    let size = Point { x: (longest as f32 * CHAR_WIDTH + 6.0).max(48.0), y: 18.0 };
    let tile_size = TileSize { size, pitch: 6.0, columns: 8 };
    let height = size.y + tile_size.depth(most_hosts(&nodes));
    let step = Point { x: 0.62 * size.x, y: height + 16.0 };
    let cell = Point {
        x: (depth - 1) as f32 * step.x + size.x + if depth > 1 { 8.0 } else { 50.0 },
        y: depth as f32 * step.y + if depth > 1 { 10.0 } else { 34.0 },
    };
    let centre = |[column, row, layer]: GridPosition| Point {
        x: MARGIN + size.x / 2.0 + column as f32 * cell.x + layer as f32 * step.x,
        y: MARGIN + size.y / 2.0 + row as f32 * cell.y + layer as f32 * step.y,
    };
    let last = centre([sizes[across] - 1, sizes[down] - 1, depth - 1]);
    layout.size = Point { x: last.x + size.x / 2.0 + MARGIN, y: last.y + height + MARGIN };
    for (&node, label) in nodes.iter().zip(labels) {
        layout.tiles.push(Tile {
            node,
            centre: centre(position(node)),
            tile_size,
            angle: 0.0,
            label,
        });
    }

    let line_path = |[one, other]: [GridPosition; 2]| {
        let (low, high) = (one.min(other), one.max(other));
        let by = |position, x: f32, y: f32| Point {
            x: centre(position).x + x,
            y: centre(position).y + y,
        };
        let (right, below) = (size.x / 2.0, size.y / 2.0);
        let (ends, via) = match [0, 1, 2].map(|axis| low[axis].abs_diff(high[axis])) {
            [1, 0, 0] => ([by(low, right, 0.0), by(high, -right, 0.0)], LineShape::Line),
            [0, 1, 0] => ([by(low, 0.0, below), by(high, 0.0, -below)], LineShape::Line),
            [0, 0, 1] => {
                ([by(low, 0.6 * right, below), by(high, -0.4 * right, -below)], LineShape::Line)
            }
            [steps, 0, 0] if steps + 1 == sizes[across] => (
                [by(low, -right, 0.0), by(high, right, 0.0)],
                LineShape::Stubs([by(low, -right - STUB, 0.0), by(high, right + STUB, 0.0)]),
            ),
            [0, steps, 0] if steps + 1 == sizes[down] => (
                [by(low, 0.0, -below), by(high, 0.0, below)],
                LineShape::Stubs([
                    by(low, 0.0, -below - STUB),
                    by(high, 0.0, height + STUB - below),
                ]),
            ),
            _ => {
                let ends = [by(low, right, 0.6 * below), by(high, 0.7 * right, -below)];
                (ends, LineShape::Bend(Point { x: ends[1].x, y: ends[0].y }))
            }
        };
        LinePath { ends, via }
    };
    for (positions, cables) in bundle_cables(fabric, |pair| pair.map(position)) {
        layout.bundles.push(Bundle { line_path: line_path(positions), cables });
    }
    layout.gaps = layout.missing.iter().map(|pair| line_path(pair.map(position))).collect();
}

/// Coordinates that begin at the first of `nodes`, and rise towards its earlier neighbours.
fn in_order_of_names(torus: &Torus, nodes: &[Node<'_>]) -> impl Fn(Node<'_>) -> Vec<usize> + use<> {
    let (torus, sizes) = (torus.clone(), torus.sizes().to_vec());
    let raw = move |node: Node<'_>| torus.coordinates(node).expect("every box fits");
    let (points, axes) = (Vec::from_iter(nodes.iter().map(|&it| raw(it))), 0..sizes.len());
    let rank = |axis: usize, step: usize| {
        let mut point = points[0].clone();
        point[axis] = (point[axis] + step) % sizes[axis];
        points.iter().position(|it| *it == point).unwrap_or(usize::MAX)
    };
    let is_reversed = Vec::from_iter(axes.map(|axis| rank(axis, sizes[axis] - 1) < rank(axis, 1)));
    move |node| {
        let turned = |(axis, at): (usize, usize)| {
            let ahead = sizes[axis] + at - points[0][axis];
            (if is_reversed[axis] { 2 * sizes[axis] - ahead } else { ahead }) % sizes[axis]
        };
        raw(node).into_iter().enumerate().map(turned).collect()
    }
}
