//! A switch's box with the dots of its hosts.

use ibfab_topo::{Node, Port};

use super::Point;

/// The dimensions that the tiles of one row share.
#[derive(Clone, Copy, Debug)]
pub(in crate::page) struct TileSize {
    pub(in crate::page) size: Point,
    /// The distance from one dot to the next.
    pub(in crate::page) pitch: f32,
    pub(super) columns: usize,
}

impl TileSize {
    /// How far the dots of `hosts` hosts reach beneath the box.
    pub(in crate::page) fn depth(self, hosts: usize) -> f32 {
        if hosts == 0 { 0.0 } else { hosts.div_ceil(self.columns) as f32 * self.pitch + 1.0 }
    }
}

#[derive(Debug)]
pub(in crate::page) struct Tile<'a> {
    pub(in crate::page) node: Node<'a>,
    pub(in crate::page) centre: Point,
    pub(in crate::page) tile_size: TileSize,
    /// Clockwise, in degrees. At 0, the hosts are beneath the box.
    pub(in crate::page) angle: f32,
    pub(in crate::page) label: String,
}

impl<'a> Tile<'a> {
    /// The middle of the box's top and of its bottom, where cables meet it.
    pub(in crate::page) fn anchors(&self) -> [Point; 2] {
        [-0.5, 0.5].map(|side| self.at(0.0, side * self.tile_size.size.y))
    }

    /// Each port of the switch that leads to a host, with the place of its dot.
    pub(in crate::page) fn dots(&self) -> impl Iterator<Item = (Port<'a>, Point)> {
        let TileSize { size, pitch, columns } = self.tile_size;
        let in_use = columns.min(host_ports(self.node).count()) as f32;
        host_ports(self.node).enumerate().map(move |(index, port)| {
            let (row, column) = ((index / columns) as f32, (index % columns) as f32);
            let x = (column - (in_use - 1.0) / 2.0) * pitch;
            (port, self.at(x, size.y / 2.0 + 1.0 + (row + 0.5) * pitch))
        })
    }

    fn at(&self, right: f32, down: f32) -> Point {
        let (sin, cos) = self.angle.to_radians().sin_cos();
        Point {
            x: self.centre.x + right * cos - down * sin,
            y: self.centre.y + right * sin + down * cos,
        }
    }
}

/// The ports of a switch that lead to hosts.
pub(super) fn host_ports(node: Node<'_>) -> impl Iterator<Item = Port<'_>> {
    let links = node.links().filter(move |(_, far)| node.is_switch() && !far.node().is_switch());
    links.map(|(near, _)| near)
}

/// The most hosts on any one of these nodes.
pub(super) fn most_hosts<'a>(nodes: impl IntoIterator<Item = &'a Node<'a>>) -> usize {
    nodes.into_iter().map(|&node| host_ports(node).count()).max().unwrap_or(0)
}
