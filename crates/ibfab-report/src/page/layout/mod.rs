//! Where each switch, host and cable stands in the drawing.
//!
//! A tree is drawn in [`tiers`], a torus as a [`grid`], and any other graph on a [`ring`]. A switch
//! is a box, and each of its hosts a dot beside it that also stands for the host's cable.

mod grid;
mod groups;
mod labels;
mod ring;
mod tiers;
mod tile;

use std::collections::BTreeMap;

use ibfab_text::natural_cmp;
use ibfab_topo::{Cable, Fabric, Node, Port};
use serde::Serialize;

use labels::Labeller;
pub(super) use tile::Tile;

use crate::findings::torus::Torus;

/// The width of a character of a label, which is set in a font of fixed width.
const CHAR_WIDTH: f32 = 6.1;
/// Above this, the hosts of a switch are one block, since browsers slow down with more dots.
const MAX_DOTS: usize = 12_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Point {
    pub(super) x: f32,
    pub(super) y: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum LayoutKind {
    Tiers,
    Grid,
    Ring,
}

#[derive(Debug)]
pub(super) struct Layout<'a> {
    pub(super) figure: LayoutKind,
    pub(super) size: Point,
    pub(super) tiles: Vec<Tile<'a>>,
    pub(super) frames: Vec<Frame>,
    pub(super) bundles: Vec<Bundle<'a>>,
    /// Every node that has a box is in one.
    pub(super) groups: Vec<Group<'a>>,
    /// The pairs of switches that lack a cable.
    pub(super) missing: Vec<[Node<'a>; 2]>,
    /// Where each of those cables would run.
    pub(super) gaps: Vec<LinePath>,
    /// Text at the left of each tier.
    pub(super) captions: Vec<(Point, [String; 2])>,
    pub(super) has_dots: bool,
}

/// The switches of a chassis, a pod or a plane, or else a run of neighbours.
#[derive(Debug)]
pub(super) struct Group<'a> {
    pub(super) title: String,
    pub(super) members: Vec<Node<'a>>,
}

/// The outline of a group of switches.
#[derive(Debug)]
pub(super) struct Frame {
    /// Its place among the layout's groups.
    pub(super) group: usize,
    pub(super) corner: Point,
    pub(super) size: Point,
    pub(super) caption: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LinePath {
    pub(super) ends: [Point; 2],
    pub(super) via: LineShape,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum LineShape {
    Line,
    /// A curve with this control point.
    Bend(Point),
    /// It leaves the drawing at one point, and comes back at the other.
    Stubs([Point; 2]),
}

/// One line, for all the cables between two switches or two groups.
#[derive(Debug)]
pub(super) struct Bundle<'a> {
    pub(super) line_path: LinePath,
    pub(super) cables: Vec<Cable<'a>>,
}

impl<'a> Bundle<'a> {
    /// One end of each cable.
    pub(super) fn ports(&self) -> impl Iterator<Item = Port<'a>> {
        self.cables.iter().map(|cable| cable.ends()[0])
    }
}

impl<'a> Layout<'a> {
    /// `tiers` has the tier of each switch, if the fabric is a tree.
    pub(super) fn new(
        fabric: &'a Fabric,
        tiers: Option<&[usize]>,
        missing: Vec<[Node<'a>; 2]>,
    ) -> Self {
        let mut layout = Self {
            figure: if tiers.is_some() { LayoutKind::Tiers } else { LayoutKind::Ring },
            groups: Vec::new(),
            missing,
            gaps: Vec::new(),
            size: Point::default(),
            tiles: Vec::new(),
            frames: Vec::new(),
            bundles: Vec::new(),
            captions: Vec::new(),
            has_dots: fabric.host_ports().count() <= MAX_DOTS,
        };
        if let Some(tiers) = tiers {
            tiers::arrange(fabric, tiers, &mut layout);
        } else if let Some(torus) = Torus::find(fabric).filter(|it| grid::fits(fabric, it)) {
            layout.figure = LayoutKind::Grid;
            grid::arrange(fabric, &torus, &mut layout);
        } else {
            ring::arrange(fabric, &mut layout);
        }
        layout
    }

    fn add_groups(&mut self, labeller: &Labeller<'_>, groups: &[Vec<Node<'a>>]) {
        self.groups.extend(groups.iter().map(|members| Group {
            title: labeller.long_title(members),
            members: members.clone(),
        }));
    }
}

/// Whether a node has a box. A host has one only if dots cannot show how it is cabled.
fn has_box(node: Node<'_>) -> bool {
    node.is_switch()
        || node.links().next().is_none()
        || node.links().any(|(_, far)| !far.node().is_switch())
}

/// The nodes that have a box, in the order of their names, or else of their hosts' names.
fn boxes_by_name(fabric: &Fabric) -> Vec<Node<'_>> {
    let mut nodes: Vec<_> = (fabric.nodes().filter(|&node| has_box(node)))
        .map(|node| (node, labels::host_range(&[node]).map_or("", |[first, _]| first)))
        .collect();
    nodes.sort_by(|(one, its_host), (other, their_host)| {
        natural_cmp(one.description(), other.description())
            .then_with(|| natural_cmp(its_host, their_host))
    });
    nodes.into_iter().map(|(node, _)| node).collect()
}

/// The cables between boxes, grouped by the pair of values that `anchors` gives for their two
/// nodes.
fn bundle_cables<'a, Anchor: Ord>(
    fabric: &'a Fabric,
    anchors: impl Fn([Node<'a>; 2]) -> [Anchor; 2],
) -> BTreeMap<[Anchor; 2], Vec<Cable<'a>>> {
    let mut bundles = BTreeMap::<_, Vec<_>>::new();
    for cable in fabric.cables() {
        let nodes = cable.ends().map(|end| end.node());
        if nodes[0].is_switch() == nodes[1].is_switch() {
            let mut anchors = anchors(nodes);
            anchors.sort();
            bundles.entry(anchors).or_default().push(cable);
        }
    }
    bundles
}

/// How many characters of a label fit into a length.
#[expect(clippy::cast_possible_truncation, reason = "lengths are small")]
fn characters_in(length: f32) -> usize {
    (length / CHAR_WIDTH) as usize
}
