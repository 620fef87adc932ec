//! Recognises a torus or a grid by its cables alone, even with some missing or wrong.
//!
//! One switch, the seed, and its neighbours fix the axes. Every other switch is then put on the
//! only free point of the grid that is next to its neighbours that are already placed. This is
//! tried for each way to factor the number of switches into the sizes of the axes.

use std::collections::{BTreeMap, VecDeque};

use ibfab_topo::{Fabric, Node, NodeId};

use super::majority::count_each;

const MAX_AXES: usize = 6;
const MAX_ABSENT_SWITCHES: usize = 2;
/// How many switches are considered as seeds, and how many of the best are tried.
const SEEDS: (usize, usize) = (256, 3);
const MAX_SHAPES: usize = 100;

/// For each switch, how many cables it has to each other switch.
pub(super) type Neighbours = Vec<BTreeMap<usize, usize>>;

/// Switches at the points of a grid that wraps around.
#[derive(Clone, Debug)]
pub(crate) struct Torus {
    sizes: Vec<usize>,
    /// By switch.
    points: Vec<Option<usize>>,
    /// By point. The last coordinate changes fastest.
    switches: Vec<Option<usize>>,
}

pub(super) fn neighbours(fabric: &Fabric) -> Neighbours {
    let of = |switch: Node<'_>| {
        let others =
            switch.links().map(|(_, far)| far.node()).filter(|&it| it.is_switch() && it != switch);
        count_each(others.map(|other| other.id().index()))
    };
    fabric.switches().map(of).collect()
}

impl Torus {
    /// `None` unless the fabric has two axes or more, and nearly all its cables run along them.
    pub(crate) fn find(fabric: &Fabric) -> Option<Self> {
        let graph = neighbours(fabric);
        let degrees = count_each(graph.iter().map(BTreeMap::len));
        let (&degree, _) = degrees.iter().rfind(|&(_, &count)| 10 * count >= graph.len())?;
        if !(3..=2 * MAX_AXES).contains(&degree) {
            return None;
        }
        let full = (0..graph.len()).filter(|&it| graph[it].len() == degree);
        let sample = full.clone().step_by(full.count().div_ceil(SEEDS.0));
        let mut seeds: Vec<_> = sample.filter_map(|switch| Seed::new(&graph, switch)).collect();
        seeds.sort_by_key(|seed| std::cmp::Reverse(seed.squares));

        // In a torus, every cable is a side of a square of four switches. Any other cable may be
        // miswired, so it is used to place a switch only if no such side does.
        let in_square = |from: usize, to: usize| {
            graph[from].keys().any(|&side| side != to && corners(&graph, from, side, to) > 0)
        };
        let sure =
            |from: usize| graph[from].keys().copied().filter(|&to| in_square(from, to)).collect();
        let sure: Vec<Vec<_>> = (0..graph.len()).filter(|_| !seeds.is_empty()).map(sure).collect();
        (0..=MAX_ABSENT_SWITCHES).find_map(|absent| {
            seeds.iter().take(SEEDS.1).find_map(|seed| {
                let mut shapes = shapes(&seed.sizes, graph.len() + absent);
                shapes.sort_by_key(|sizes| sizes.iter().max().copied());
                shapes
                    .into_iter()
                    .take(MAX_SHAPES)
                    .find_map(|sizes| Self::grow(&graph, &sure, seed, sizes))
            })
        })
    }

    /// How many switches there are along each axis.
    pub(crate) fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// Where a switch is along each axis.
    pub(crate) fn coordinates(&self, switch: Node<'_>) -> Option<Vec<usize>> {
        let point = (*self.points.get(switch.id().index())?)?;
        Some(
            (0..self.sizes.len())
                .map(|axis| point / self.stride(axis) % self.sizes[axis])
                .collect(),
        )
    }

    /// The next switch along an axis, or the one before. `None` if that point is empty.
    pub(super) fn beside(&self, switch: NodeId, axis: usize, forwards: bool) -> Option<NodeId> {
        self.switches[self.step(self.points[switch.index()]?, axis, forwards)]
            .map(NodeId::from_index)
    }

    pub(super) fn are_neighbours(&self, one: usize, other: usize) -> bool {
        let points = self.points[one].zip(self.points[other]);
        points.is_some_and(|(one, other)| self.around(one).contains(&other))
    }

    fn stride(&self, axis: usize) -> usize {
        self.sizes[axis + 1..].iter().product()
    }

    fn step(&self, point: usize, axis: usize, forwards: bool) -> usize {
        let (size, stride) = (self.sizes[axis], self.stride(axis));
        let here = point / stride % size;
        point - here * stride + (here + if forwards { 1 } else { size - 1 }) % size * stride
    }

    fn around(&self, point: usize) -> Vec<usize> {
        let steps = (0..self.sizes.len())
            .flat_map(|axis| [true, false].map(|it| self.step(point, axis, it)));
        let mut points: Vec<_> = steps.collect();
        points.dedup();
        points
    }

    fn grow(
        graph: &Neighbours,
        sure: &[Vec<usize>],
        seed: &Seed,
        sizes: Vec<usize>,
    ) -> Option<Self> {
        let switches = vec![None; sizes.iter().product()];
        let mut torus = Self { sizes, points: vec![None; graph.len()], switches };
        let mut pending = VecDeque::new();
        torus.put(seed.switch, 0, sure, &mut pending);
        for (axis, ends) in seed.axes.iter().enumerate() {
            for (&switch, forwards) in ends.iter().zip([true, false]) {
                torus.put(switch, torus.step(0, axis, forwards), sure, &mut pending);
            }
        }
        torus.spread(sure, pending);
        if 4 * torus.points.iter().flatten().count() < 3 * graph.len() {
            return None;
        }
        let all: Vec<Vec<_>> = graph.iter().map(|it| it.keys().copied().collect()).collect();
        torus.spread(&all, (0..graph.len()).collect());

        let cables = (0..graph.len()).flat_map(|from| all[from].iter().map(move |&to| (from, to)));
        let strays = cables.clone().filter(|&(from, to)| !torus.are_neighbours(from, to)).count();
        let is_whole = torus.points.iter().all(Option::is_some);
        let few = if graph.len() >= 20 { 4 } else { 0 };
        (is_whole && strays <= (cables.count() / 40).max(few)).then_some(torus)
    }

    /// Places each switch for which one free point is beside more of its neighbours than any other.
    fn spread(&mut self, links: &[Vec<usize>], mut pending: VecDeque<usize>) {
        // One neighbour is the weakest evidence, so those wait until nothing else is left.
        let mut weak = VecDeque::new();
        while let Some((switch, is_last_resort)) =
            pending.pop_front().map(|it| (it, false)).or_else(|| Some((weak.pop_front()?, true)))
        {
            if self.points[switch].is_some() {
                continue;
            }
            let placed = links[switch].iter().filter_map(|&other| self.points[other]);
            let votes = count_each(
                placed.flat_map(|it| self.around(it)).filter(|&it| self.switches[it].is_none()),
            );
            let most = votes.values().copied().max().unwrap_or(0);
            let best: Vec<_> = votes.into_iter().filter(|&(_, count)| count == most).collect();
            match best[..] {
                [(point, count)] if count > 1 || is_last_resort => {
                    self.put(switch, point, links, &mut pending)
                }
                [_] => weak.push_back(switch),
                _ => {}
            }
        }
    }

    /// Taking a point also narrows the choice of the neighbours of those around it.
    fn put(
        &mut self,
        switch: usize,
        point: usize,
        links: &[Vec<usize>],
        pending: &mut VecDeque<usize>,
    ) {
        (self.points[switch], self.switches[point]) = (Some(point), Some(switch));
        let near =
            self.around(point).into_iter().filter_map(|it| self.switches[it]).chain([switch]);
        pending.extend(near.flat_map(|it| &links[it]).filter(|&&it| self.points[it].is_none()));
    }
}

/// How many switches complete a square with `one`, `middle` and `other`.
fn corners(graph: &Neighbours, middle: usize, one: usize, other: usize) -> usize {
    graph[one].keys().filter(|&&it| it != middle && graph[other].contains_key(&it)).count()
}

/// A switch whose neighbours have been sorted into axes.
struct Seed {
    switch: usize,
    /// The neighbours on each axis: two, or one if the axis has only two switches.
    axes: Vec<Vec<usize>>,
    /// The size of each axis, if the neighbours show it.
    sizes: Vec<Option<usize>>,
    squares: usize,
}

impl Seed {
    /// Two neighbours on different axes have one square. Opposite ones have none, unless the axis
    /// has four switches, and then it makes no difference which are taken for opposite.
    fn new(graph: &Neighbours, switch: usize) -> Option<Self> {
        let mut left: Vec<_> = graph[switch].keys().copied().collect();
        let pairs = left.iter().flat_map(|&one| left.iter().map(move |&other| (one, other)));
        let counts = pairs
            .filter(|(one, other)| one < other)
            .map(|(one, other)| corners(graph, switch, one, other));
        let (squares, is_grid) = (counts.clone().sum(), counts.clone().all(|count| count <= 1));
        if !is_grid || 2 * squares < counts.count() {
            return None;
        }

        let fewest = graph[switch].values().copied().min()?;
        let mut seed = Self { switch, axes: Vec::new(), sizes: Vec::new(), squares };
        while !left.is_empty() {
            let opposites = |one: usize| -> Vec<_> {
                let others = left.iter().copied().filter(|&it| it != one);
                others.filter(|&it| corners(graph, switch, one, it) == 0).collect()
            };
            let is_doubled = |one: usize| graph[switch][&one] >= 2 * fewest;
            let surest = left.iter().map(|&one| (one, opposites(one)));
            let (one, others) =
                surest.min_by_key(|(one, it)| (it.is_empty(), it.len(), !is_doubled(*one)))?;
            let joined = others.iter().copied().find(|it| graph[one].contains_key(it));
            let any = left.iter().copied().find(|&it| it != one && !is_doubled(one));
            let (other, size) = match (joined, others.first(), any) {
                (Some(other), ..) => (Some(other), Some(3)),
                (_, Some(&other), _) => (Some(other), None),
                (.., Some(other)) => (Some(other), Some(4)),
                _ => (None, Some(2)),
            };
            left.retain(|&it| it != one && Some(it) != other);
            seed.axes.push([one].into_iter().chain(other).collect());
            seed.sizes.push(size);
        }
        Some(seed)
    }
}

/// The ways to give the open sizes a value of 3 or more, so that there are `points` in all.
fn shapes(sizes: &[Option<usize>], points: usize) -> Vec<Vec<usize>> {
    let Some((first, rest)) = sizes.split_first() else {
        return Vec::from_iter((points == 1).then(Vec::new));
    };
    let choices = match (first, rest) {
        (&Some(size), _) => size..=size,
        (None, []) => points.max(3)..=points,
        (None, _) => 3..=points / 2,
    };
    let with = |size: usize| {
        shapes(rest, points / size).into_iter().map(move |it| [vec![size], it].concat())
    };
    choices.filter(|&size| points.is_multiple_of(size)).flat_map(with).collect()
}
