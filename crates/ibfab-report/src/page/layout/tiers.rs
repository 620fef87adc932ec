//! Draws a tree as rows. Where a line for each pair of switches would be too many, the switches
//! stand in frames, and one line joins two frames.

use std::collections::HashMap;

use ibfab_text::counted;
use ibfab_topo::{Fabric, Node, NodeId};

use super::labels::{Labeller, fit};
use super::tile::{TileSize, host_ports, most_hosts};
use super::{
    Bundle, CHAR_WIDTH, Frame, Layout, LinePath, LineShape, Point, Tile, boxes_by_name,
    characters_in,
};
use super::{bundle_cables, groups};

/// The width of the rows, unless they need more. It suits a laptop's screen.
const USUAL_WIDTH: f32 = 1060.0;
const LEFT_MARGIN: f32 = 96.0;
const MARGIN: f32 = 16.0;
/// With more switches in a row than this, or more lines, the drawing is in frames.
const MAX_ROW_SWITCHES: usize = 64;
const MAX_LINES: usize = 700;
/// A row this short is never in frames.
const SHORT_ROW: usize = 12;
const NARROWEST_SLOT: f32 = 16.0;
const MAX_LABEL_CHARS: usize = 24;
const PADDING: f32 = 5.0;
const LINE_HEIGHT: f32 = 12.0;

struct TierRow<'a> {
    name: String,
    groups: Vec<Vec<Node<'a>>>,
    is_framed: bool,
}

/// Where lines end: at a box or at a frame.
#[derive(Clone, Copy)]
struct LineAnchor {
    row: usize,
    centre: Point,
    size: Point,
}

struct Arrangement<'a, 'l> {
    layout: &'l mut Layout<'a>,
    labeller: Labeller<'a>,
    width: f32,
    /// The row that is being placed, and its top.
    row: usize,
    top: f32,
    /// The place of the row's first group among all.
    first_group: usize,
    anchors: Vec<LineAnchor>,
    /// For each node, the index in `anchors` of its box, and that of its frame or else of its box
    /// again.
    anchors_of: HashMap<NodeId, [usize; 2]>,
}

pub(super) fn arrange<'a>(fabric: &'a Fabric, tiers: &[usize], layout: &mut Layout<'a>) {
    let rows = rows(fabric, tiers);
    let width = rows.iter().map(TierRow::least_width).fold(USUAL_WIDTH, f32::max);
    let gap = width * if rows.len() > 2 { 0.19 } else { 0.38 };
    let labeller = Labeller::new(fabric);
    rows.iter().for_each(|row| layout.add_groups(&labeller, &row.groups));
    let mut arrangement = Arrangement {
        first_group: layout.groups.len(),
        layout,
        labeller,
        width,
        row: 0,
        top: 2.0 * MARGIN,
        anchors: Vec::new(),
        anchors_of: HashMap::new(),
    };
    let mut bottom = arrangement.top;
    for row in rows.iter().rev() {
        arrangement.first_group -= row.groups.len();
        bottom = arrangement.top + arrangement.place_row(row);
        (arrangement.row, arrangement.top) = (arrangement.row + 1, bottom + gap);
    }
    arrangement.join(fabric);
    layout.size = Point { x: LEFT_MARGIN + width + MARGIN, y: bottom + MARGIN };
}

/// From the bottom, where the hosts that have a box are.
fn rows<'a>(fabric: &'a Fabric, tiers: &[usize]) -> Vec<TierRow<'a>> {
    let (switches, hosts): (Vec<_>, Vec<_>) =
        boxes_by_name(fabric).into_iter().partition(|node| node.is_switch());
    let tiers = groups::group(fabric, &switches, tiers).into_iter().zip(1..);
    let tiers = tiers.map(|(groups, number)| (format!("Tier {number}"), groups));
    let apart = (!hosts.is_empty()).then(|| ("No switch".to_owned(), groups::in_parts(&hosts)));
    let mut rows: Vec<_> = (apart.into_iter().chain(tiers))
        .map(|(name, groups)| TierRow { name, groups, is_framed: false })
        .collect();

    let is_crowded = rows.iter().any(|row| row.len() > MAX_ROW_SWITCHES)
        || bundle_cables(fabric, |nodes| nodes.map(Node::id)).len() > MAX_LINES;
    rows.iter_mut().for_each(|row| row.is_framed = is_crowded && row.len() > SHORT_ROW);
    rows
}

impl TierRow<'_> {
    fn len(&self) -> usize {
        self.groups.iter().map(Vec::len).sum()
    }

    fn largest_group(&self) -> usize {
        self.groups.iter().map(Vec::len).max().unwrap_or(1)
    }

    /// The dimensions of a box in a frame, which is as wide as its hosts' dots when they form a
    /// square.
    fn cell(&self) -> TileSize {
        let columns = (most_hosts(self.groups.iter().flatten()).max(5) - 1).isqrt() + 1;
        TileSize { size: Point { x: 5.0 * columns as f32, y: 10.0 }, pitch: 5.0, columns }
    }

    fn least_width(&self) -> f32 {
        if !self.is_framed {
            return self.len() as f32 * NARROWEST_SLOT;
        }
        let columns = (self.largest_group() / 2).isqrt().max(2) as f32;
        self.groups.len() as f32 * (columns * (self.cell().size.x + 3.0) + 3.0 * PADDING)
    }
}

impl<'a> Arrangement<'a, '_> {
    /// Returns the height of the row.
    fn place_row(&mut self, row: &TierRow<'a>) -> f32 {
        let noun = if row.groups[0][0].is_switch() { "switch" } else { "host" };
        let caption = [row.name.clone(), counted(row.len(), noun)];
        self.layout.captions.push((Point { x: MARGIN / 2.0, y: self.top + LINE_HEIGHT }, caption));
        if row.is_framed { self.place_frames(row, noun) } else { self.place_boxes(row) }
    }

    /// Labels are horizontal if there is room, and otherwise vertical.
    fn place_boxes(&mut self, row: &TierRow<'a>) -> f32 {
        let nodes = row.groups.concat();
        let slot = self.width / nodes.len() as f32;
        let room = characters_in(slot - 14.0);
        let labels = self.labeller.labels(&nodes, if room >= 16 { room } else { MAX_LABEL_CHARS });
        let longest = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
        let length = longest as f32 * CHAR_WIDTH + 8.0;
        let size = if longest <= room {
            Point { x: length.max(0.6 * slot.min(120.0)), y: 24.0 }
        } else {
            Point { x: (slot - 3.0).min(28.0), y: length.max(30.0) }
        };
        let pitch = if size.x > 100.0 { 10.0 } else { 7.0 };
        let columns = (1..=12).take_while(|&count| count as f32 * pitch <= size.x + 1.0).count();
        let tile_size = TileSize { size, pitch, columns: columns.max(1) };
        for (index, (&node, label)) in nodes.iter().zip(labels).enumerate() {
            let x = LEFT_MARGIN + (index as f32 + 0.5) * slot;
            let centre = Point { x, y: self.top + size.y / 2.0 };
            self.add(Tile { node, centre, tile_size, angle: 0.0, label }, None);
        }
        size.y + tile_size.depth(most_hosts(&nodes))
    }

    fn place_frames(&mut self, row: &TierRow<'a>, noun: &str) -> f32 {
        let tile_size = row.cell();
        let depth = tile_size.depth(most_hosts(row.groups.iter().flatten()));
        let step = Point { x: tile_size.size.x + 3.0, y: tile_size.size.y + depth + 3.0 };
        let slot = self.width / row.groups.len() as f32;
        let fitting = (1..=10).take_while(|&count| count as f32 * step.x + 2.5 * PADDING <= slot);
        let lines = row.largest_group().div_ceil(fitting.last().unwrap_or(1));
        let columns = row.largest_group().div_ceil(lines);
        let grid = columns as f32 * step.x;
        let head = if depth > 0.0 { 3.0 } else { 2.0 } * LINE_HEIGHT + 2.0 * PADDING;
        let size = Point {
            x: (grid + 2.0 * PADDING).max((slot - PADDING).min(190.0)),
            y: head + lines as f32 * step.y + PADDING,
        };

        for (index, members) in row.groups.iter().enumerate() {
            let x = LEFT_MARGIN + (index as f32 + 0.5) * slot;
            let frame = self.anchors.len();
            let centre = Point { x, y: self.top + size.y / 2.0 };
            self.anchors.push(LineAnchor { row: self.row, centre, size });
            let caption = self.caption(members, noun, characters_in(size.x - 4.0));
            let corner = Point { x: x - size.x / 2.0, y: self.top };
            self.layout.frames.push(Frame {
                group: self.first_group + index,
                corner,
                size,
                caption,
            });
            for (index, &node) in members.iter().enumerate() {
                let centre = Point {
                    x: x - grid / 2.0 + ((index % columns) as f32 + 0.5) * step.x,
                    y: self.top + head + (index / columns) as f32 * step.y + tile_size.size.y / 2.0,
                };
                self.add(
                    Tile { node, centre, tile_size, angle: 0.0, label: String::new() },
                    Some(frame),
                );
            }
        }
        size.y
    }

    fn caption(&self, members: &[Node<'_>], noun: &str, room: usize) -> Vec<String> {
        let size = counted(members.len(), noun);
        let size = if size.len() > room { format!("×{}", members.len()) } else { size };
        let hosts = members.iter().copied().flat_map(host_ports).count();
        let hosts = (hosts > 0).then(|| fit(&counted(hosts, "host"), room));
        [self.labeller.title(members, room), size].into_iter().chain(hosts).collect()
    }

    fn add(&mut self, tile: Tile<'a>, frame: Option<usize>) {
        let own = self.anchors.len();
        self.anchors.push(LineAnchor {
            row: self.row,
            centre: tile.centre,
            size: tile.tile_size.size,
        });
        self.anchors_of.insert(tile.node.id(), [own, frame.unwrap_or(own)]);
        self.layout.tiles.push(tile);
    }

    fn join(&mut self, fabric: &'a Fabric) {
        let bundles = bundle_cables(fabric, |nodes| {
            let [[one, its_frame], [other, their_frame]] =
                nodes.map(|node| self.anchors_of[&node.id()]);
            if its_frame == their_frame { [one, other] } else { [its_frame, their_frame] }
        });
        for (anchors, cables) in bundles {
            self.layout.bundles.push(Bundle { line_path: self.line_path(anchors), cables });
        }
        let boxes = |pair: &[Node<'_>; 2]| pair.map(|node| self.anchors_of[&node.id()][0]);
        self.layout.gaps = self.layout.missing.iter().map(|it| self.line_path(boxes(it))).collect();
    }

    fn line_path(&self, [one, other]: [usize; 2]) -> LinePath {
        let [upper, lower] = [one.min(other), one.max(other)].map(|place| self.anchors[place]);
        // Lines fan out along an edge, each on the side that it heads for.
        let lean = 0.9 * (lower.centre.x - upper.centre.x) / self.width;
        if upper.row != lower.row {
            return LinePath {
                ends: [upper.edge(lean, 1.0), lower.edge(-lean, -1.0)],
                via: LineShape::Line,
            };
        }
        let ends = [upper.edge(0.5, -1.0), lower.edge(-0.5, -1.0)];
        let rise = 24.0 + 36.0 * lean.abs().sqrt();
        let x = f32::midpoint(ends[0].x, ends[1].x);
        LinePath { ends, via: LineShape::Bend(Point { x, y: ends[0].y - rise }) }
    }
}

impl LineAnchor {
    /// A point of the outline, where `right` and `down` run from -1 to 1.
    fn edge(self, right: f32, down: f32) -> Point {
        let Self { centre, size, .. } = self;
        Point { x: centre.x + right * size.x / 2.0, y: centre.y + down * size.y / 2.0 }
    }
}
