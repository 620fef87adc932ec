//! A channel dependency graph (CDG) that stays acyclic, by refusing any turn that would close a
//! cycle.
//!
//! The CDG keeps its links in a topological order, which it updates as turns are added. A turn that
//! follows the order is accepted at once. Any other turn starts a search for a cycle, which is
//! confined to the links that lie between the turn's two links in the order. If there is no cycle,
//! the turn's second link and those that it leads to are moved behind the first.

use super::{RouteTree, TurnIndex};
use crate::SwitchGraph;
use crate::graph::narrow;
use crate::traversal::positions_in;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Untried,
    Taken,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    None,
    Forward,
    Backward,
}

/// The CDG of one VL: the turns that are in use, and a topological order of the links.
///
/// A refused turn is remembered, so that it is searched for only once.
#[derive(Clone, Debug)]
pub(crate) struct AcyclicCdg {
    index: TurnIndex,
    states: Vec<State>,
    /// For each link, those that it turns into.
    onward: Vec<Vec<u32>>,
    /// For each link, those that turn into it.
    before: Vec<Vec<u32>>,
    order: Vec<usize>,
    /// Each link's place in `order`.
    places: Vec<usize>,
    /// Which search has reached each link. No link is marked between searches.
    marks: Vec<Mark>,
    /// The links that the forward and the backward search have reached.
    queues: [Vec<u32>; 2],
    /// How many [attempts](Self::attempt) are under way, and the turns first tried during them.
    attempts: usize,
    undo_log: Vec<(usize, usize)>,
}

impl AcyclicCdg {
    /// No turns yet. `order` lists every link; the more turns follow it, the less must be searched.
    pub(crate) fn new(graph: &SwitchGraph, order: Vec<usize>) -> Self {
        Self::among(TurnIndex::new(graph), order)
    }

    fn among(index: TurnIndex, order: Vec<usize>) -> Self {
        let places = positions_in(&order);
        Self {
            states: vec![State::Untried; index.count()],
            onward: vec![Vec::new(); order.len()],
            before: vec![Vec::new(); order.len()],
            marks: vec![Mark::None; order.len()],
            queues: Default::default(),
            attempts: 0,
            undo_log: Vec::new(),
            index,
            order,
            places,
        }
    }

    /// Takes as many of `turns` as it can, the first ones first. If they have no cycle, that is all
    /// of them, and without a search.
    pub(crate) fn with_turns(graph: &SwitchGraph, turns: &[(usize, usize)]) -> Self {
        Self::with_turns_among(TurnIndex::new(graph), graph.links().len(), turns)
    }

    /// The same for so many links, or [channels](TurnIndex::of_channels), of an index.
    pub(crate) fn with_turns_among(
        index: TurnIndex,
        links: usize,
        turns: &[(usize, usize)],
    ) -> Self {
        let mut acyclic = Self::among(index, topological_order(links, turns));
        for &(link, onward) in turns {
            acyclic.take(link, onward);
        }
        acyclic
    }

    /// The links, in an order that every turn follows.
    pub(crate) fn order(&self) -> &[usize] {
        &self.order
    }

    /// Adds a turn, unless it would close a cycle. Says whether the turn is now in the set.
    #[inline]
    pub(crate) fn take(&mut self, link: usize, onward: usize) -> bool {
        let turn = self.index.of(link, onward);
        if self.states[turn] == State::Untried {
            let fits = self.reorder_for(link, onward);
            self.states[turn] = if fits { State::Taken } else { State::Refused };
            if fits {
                self.onward[link].push(narrow(onward));
                self.before[onward].push(narrow(link));
            }
            self.undo_log.extend((self.attempts > 0).then_some((link, onward)));
        }
        self.states[turn] == State::Taken
    }

    /// Adds the turn that a switch would make if it joined `tree` by `link`.
    #[inline]
    pub(crate) fn take_first_turn(
        &mut self,
        graph: &SwitchGraph,
        tree: &RouteTree,
        link: usize,
    ) -> bool {
        tree.link(graph.links()[link].to).is_none_or(|onward| self.take(link, onward))
    }

    /// Adds all of these turns or none.
    pub(crate) fn take_all(&mut self, turns: impl IntoIterator<Item = (usize, usize)>) -> bool {
        let mut turns = turns.into_iter();
        let take_each =
            |all: &mut Self| turns.all(|(link, onward)| all.take(link, onward)).then_some(());
        self.attempt(take_each).is_some()
    }

    /// Runs `work`, and gives back every turn that it took if it fails.
    pub(crate) fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.undo_log.len();
        self.attempts += 1;
        let outcome = work(self);
        self.attempts -= 1;
        if outcome.is_none() {
            // A refusal stays on record unless a turn that is given back may have caused it.
            let was_taken =
                |&(link, onward): &_| self.states[self.index.of(link, onward)] == State::Taken;
            let refusals =
                self.undo_log[start..].iter().take_while(|turn| !was_taken(turn)).count();
            for (link, onward) in self.undo_log.drain(start + refusals..) {
                self.states[self.index.of(link, onward)] = State::Untried;
                self.onward[link].retain(|&other| other as usize != onward);
                self.before[onward].retain(|&other| other as usize != link);
            }
        }
        if self.attempts == 0 {
            self.undo_log.clear();
        }
        outcome
    }

    /// Moves `onward`, and the links that it leads to, behind `link`. That is impossible if `link`
    /// is one of them.
    fn reorder_for(&mut self, link: usize, onward: usize) -> bool {
        let (first, last) = (self.places[onward], self.places[link]);
        if last < first {
            return true;
        }
        let [mut forward, mut backward] = std::mem::take(&mut self.queues);
        let fits = !self.searches_meet([onward, link], &mut forward, &mut backward);
        if fits {
            forward.sort_unstable_by_key(|&link| self.places[link as usize]);
            let mut free = first;
            for place in first..=last {
                let staying = self.order[place];
                if self.marks[staying] != Mark::Forward {
                    (self.order[free], self.places[staying]) = (staying, free);
                    free += 1;
                }
            }
            for (place, &moved) in (free..).zip(&forward) {
                (self.order[place], self.places[moved as usize]) = (moved as usize, place);
            }
        }
        forward
            .drain(..)
            .chain(backward.drain(..))
            .for_each(|it| self.marks[it as usize] = Mark::None);
        self.queues = [forward, backward];
        fits
    }

    /// Whether turns lead from the link `from` to the link `to`, which is later in the order. If they
    /// do not, `forward` ends up with all the links between the two that `from` leads to.
    ///
    /// A cycle is the usual outcome, and most cycles are short. Searching breadth first from both ends
    /// finds them after far fewer steps than a search from one end does.
    fn searches_meet(
        &mut self,
        [from, to]: [usize; 2],
        forward: &mut Vec<u32>,
        backward: &mut Vec<u32>,
    ) -> bool {
        let (places, marks) = (&self.places[..], &mut self.marks[..]);
        let (first, last) = (places[from], places[to]);
        (marks[from], marks[to]) = (Mark::Forward, Mark::Backward);
        forward.push(narrow(from));
        backward.push(narrow(to));
        let mut meets = |neighbours: &[u32], own: Mark, queue: &mut Vec<u32>| {
            for &next in neighbours {
                if !(first..=last).contains(&places[next as usize]) {
                    continue;
                }
                match marks[next as usize] {
                    Mark::None => {
                        marks[next as usize] = own;
                        queue.push(next);
                    }
                    other if other != own => return true,
                    _ => {}
                }
            }
            false
        };
        let mut step = 0;
        while let Some(&link) = forward.get(step) {
            if meets(&self.onward[link as usize], Mark::Forward, forward)
                || backward
                    .get(step)
                    .copied()
                    .is_some_and(|it| meets(&self.before[it as usize], Mark::Backward, backward))
            {
                return true;
            }
            step += 1;
        }
        false
    }
}

/// An order of the links that most of `turns` follow, and whether all do: then they have no cycle.
pub(crate) fn order_of_links(graph: &SwitchGraph, turns: &[(usize, usize)]) -> (Vec<usize>, bool) {
    let order = topological_order(graph.links().len(), turns);
    let places = positions_in(&order);
    (order, turns.iter().all(|&(link, onward)| places[link] < places[onward]))
}

/// An order of the links that all of `turns` follow, or most of them if they have cycles.
fn topological_order(link_count: usize, turns: &[(usize, usize)]) -> Vec<usize> {
    let mut unvisited_before = vec![Vec::new(); link_count];
    turns.iter().for_each(|&(link, onward)| unvisited_before[onward].push(narrow(link)));
    let (mut order, mut seen) = (Vec::with_capacity(link_count), vec![false; link_count]);
    for start in 0..link_count {
        let mut path = if seen[start] { Vec::new() } else { vec![start] };
        while let Some(&link) = path.last() {
            seen[link] = true;
            match unvisited_before[link].pop().map(|before| before as usize) {
                Some(before) => path.extend((!seen[before]).then_some(before)),
                None => order.extend(path.pop()),
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use ibfab_topo::{Generator, Shape};

    use super::*;

    fn reaches(turns: &[(usize, usize)], from: usize, to: usize) -> bool {
        let (mut found, mut visited) = (vec![from], 0);
        while let Some(&link) = found.get(visited) {
            visited += 1;
            let onward = turns.iter().filter(|turn| turn.0 == link && !found.contains(&turn.1));
            found.extend(onward.map(|turn| turn.1).collect::<Vec<_>>());
        }
        found.contains(&to)
    }

    #[test]
    fn turns_are_refused_exactly_when_they_would_close_a_cycle() {
        let shape = Shape::Torus { dimensions: vec![3, 3], hosts_per_switch: 1 };
        let graph = SwitchGraph::new(&Generator::new(shape).generate().unwrap(), &[]).unwrap();
        let all: Vec<_> = TurnIndex::all(&graph).collect();
        for seed in 0..10 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut acyclic, mut taken) = (AcyclicCdg::with_turns(&graph, &[]), Vec::new());
            for _ in 0..80 {
                let group = [(); 3].map(|()| all[rng.usize(..all.len())]);
                let together = [&taken[..], &group].concat();
                let fits = group.iter().all(|&(link, onward)| !reaches(&together, onward, link));
                assert_eq!(acyclic.take_all(group), fits, "seed {seed}");
                taken = if fits { together } else { taken };
            }
            let place = |link| acyclic.order().iter().position(|&other| other == link);
            assert!(taken.iter().all(|&(link, onward)| place(link) < place(onward)));
        }
    }
}
