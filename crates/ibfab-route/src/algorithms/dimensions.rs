//! Finds the axes of a grid from its cables alone.
//!
//! Meshes, tori, hypercubes and HyperX are all made of squares. The opposite sides of a square run
//! along the same axis and its adjacent sides along different ones, whichever ports the cables use,
//! and that stays true when some cables are missing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::DisjointSets;
use crate::SwitchGraph;

/// A grid has at least this share of its links on some square.
const SHARE_ON_SQUARES: f64 = 0.8;

/// The axis of each link. A graph that is no grid has one axis.
#[derive(Clone, Debug)]
pub(crate) struct Dimensions {
    /// `None` for a link that is on no square.
    axes: Vec<Option<usize>>,
    count: usize,
}

/// Two links, one after the other.
type Corner = [usize; 2];

impl Dimensions {
    pub(crate) fn find(graph: &SwitchGraph) -> Self {
        let axes = grid_axes(graph);
        axes.map_or_else(
            || Self::none(graph),
            |axes| Self {
                count: axes.iter().flatten().max().map_or(1, |highest| highest + 1),
                axes,
            },
        )
    }

    /// Takes the graph for one that is no grid.
    pub(crate) fn none(graph: &SwitchGraph) -> Self {
        Self { axes: vec![None; graph.links().len()], count: 1 }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    pub(crate) fn axis(&self, link: usize) -> usize {
        self.axes[link].unwrap_or(0)
    }

    /// The axis of a link, if a square shows it.
    pub(crate) fn proven_axis(&self, link: usize) -> Option<usize> {
        self.axes[link]
    }
}

fn grid_axes(graph: &SwitchGraph) -> Option<Vec<Option<usize>>> {
    let links = graph.links();
    let mut parallel = DisjointSets::new(links.len());
    let mut neighbours = vec![BTreeMap::new(); graph.switch_count()];
    for (link, ends) in links.iter().enumerate() {
        parallel.union(link, ends.reverse);
        parallel.union(link, *neighbours[ends.from].entry(ends.to).or_insert(link));
    }

    let neighbours: Vec<Vec<_>> = neighbours.into_iter().map(Vec::from_iter).collect();

    let (mut corners, mut paths) = (Vec::new(), vec![TwoHopPaths::None; graph.switch_count()]);
    for switch in graph.switches() {
        for [one, other] in squares_at(&neighbours, switch, &mut paths) {
            parallel.union(one[0], other[1]);
            parallel.union(one[1], other[0]);
            corners.push(one);
        }
    }
    let mut crossing = vec![Vec::new(); links.len()];
    for [one, other] in corners.into_iter().map(|corner| corner.map(|link| parallel.find(link))) {
        if one == other {
            return None;
        }
        crossing[one].push(other);
        crossing[other].push(one);
    }

    let axes = choose_axes(&crossing);
    let classes: Vec<_> = (0..links.len()).map(|link| parallel.find(link)).collect();
    let on_squares = classes.iter().filter(|&&class| !crossing[class].is_empty()).count();
    let is_grid = on_squares as f64 >= SHARE_ON_SQUARES * links.len() as f64;
    is_grid.then(|| classes.into_iter().map(|class| axes[class]).collect())
}

/// Each class takes the first axis that no class crossing it has taken. Those with the fewest left
/// go first, since a missing cable can hide that two classes cross.
fn choose_axes(crossing: &[Vec<usize>]) -> Vec<Option<usize>> {
    let (mut axes, mut taken) = (vec![None; crossing.len()], vec![BTreeSet::new(); crossing.len()]);
    let classes = (0..crossing.len()).filter(|&class| !crossing[class].is_empty());
    let mut pending: BinaryHeap<_> = classes.map(|class| (0, Reverse(class))).collect();
    while let Some((_, Reverse(class))) = pending.pop() {
        if axes[class].is_none() {
            axes[class] = (0..).find(|axis| !taken[class].contains(axis));
            for &other in &crossing[class] {
                if axes[other].is_none() && axes[class].is_some_and(|it| taken[other].insert(it)) {
                    pending.push((taken[other].len(), Reverse(other)));
                }
            }
        }
    }
    axes
}

/// The paths of two links from one switch to another.
#[derive(Clone, Copy)]
enum TwoHopPaths {
    None,
    One(Corner),
    Two([Corner; 2]),
    /// A cable or a third path also joins them, so they lie on one line and not on a square.
    InLine,
}

/// The squares that have `switch` as the lower end of a diagonal, each as its two paths along it.
/// `paths` is blank before and after.
fn squares_at(
    neighbours: &[Vec<(usize, usize)>],
    switch: usize,
    paths: &mut [TwoHopPaths],
) -> Vec<[Corner; 2]> {
    let mut reached: Vec<_> = neighbours[switch].iter().map(|&(next, _)| next).collect();
    reached.iter().for_each(|&next| paths[next] = TwoHopPaths::InLine);
    for &(middle, first) in &neighbours[switch] {
        for &(opposite, second) in neighbours[middle].iter().rev().take_while(|it| it.0 > switch) {
            paths[opposite] = match paths[opposite] {
                TwoHopPaths::None => {
                    reached.push(opposite);
                    TwoHopPaths::One([first, second])
                }
                TwoHopPaths::One(one) => TwoHopPaths::Two([one, [first, second]]),
                _ => TwoHopPaths::InLine,
            };
        }
    }
    let square = |opposite| match std::mem::replace(&mut paths[opposite], TwoHopPaths::None) {
        TwoHopPaths::Two(square) => Some(square),
        _ => None,
    };
    reached.into_iter().filter_map(square).collect()
}
