//! Gives each turn a VL, so that every hop of a path is on a higher VL than the one before.
//!
//! A switch cannot count a packet's hops: it sees only the SL and the two ports. So a turn's VL
//! must suit all paths of that SL that make it, and paths that cannot agree take another SL.

use crate::algorithms::{SpanningTree, TurnIndex};
use crate::engines::sl2vl_scheme::SlToVlScheme;
use crate::graph::narrow;
use crate::{Job, RouteError, SwitchGraph, Tables};

/// A path's first hop is on VL 0, so no turn leads to a lower VL than this.
const FIRST_TURN: u8 = 1;

pub(super) struct RisingVls {
    index: TurnIndex,
    by_sl: Vec<SlLayer>,
    /// The SL of each pair of switches.
    sls: Vec<Vec<u8>>,
    has_turns: bool,
}

/// The turns of one SL.
struct SlLayer {
    vls: Vec<u8>,
    /// For each turn, those that some path makes next.
    followers: Vec<Vec<u32>>,
}

/// Two turns that a path makes one after the other.
type Succession = (u32, u32);

impl RisingVls {
    /// `None` if the VLs or SLs do not suffice.
    ///
    /// A pair of switches keeps its `usual` SL if it can. Those whose routes are as in the
    /// `earlier` tables go first, and then the paths on SL 0 along a `tree` that multicast needs.
    pub(super) fn assign(
        job: &Job<'_>,
        (tables, earlier): (&Tables, Option<&Tables>),
        tree: Option<&SpanningTree>,
        (most_sls, vls): (u8, u8),
        usual: impl Fn(usize, usize) -> u8,
    ) -> Result<Option<Self>, RouteError> {
        let (graph, count) = (job.graph(), job.graph().switch_count());
        let (index, sls) = (TurnIndex::new(graph), vec![vec![0; count]; count]);
        let mut all = Self { index, by_sl: Vec::new(), sls, has_turns: false };
        let is_new = |pair: [usize; 2]| {
            let Some(earlier) = earlier else { return true };
            routes_between(graph, pair).any(|(from, lid)| {
                let mut links = graph.route(tables, from, lid).map(|(it, _)| graph.links()[it]);
                links.any(|link| earlier.row(link.from)[lid] != link.port)
            })
        };
        let pairs = graph.switches().flat_map(|one| (0..one).map(move |other| [one, other]));
        let (mut successions, mut unassigned) = (Vec::new(), Vec::new());
        for are_new in [false, true] {
            if let Some(tree) = tree.filter(|_| are_new)
                && !all.take([0, 0], 0, &all.successions_along(graph, tree), vls)
            {
                return Ok(None);
            }
            for pair in pairs.clone().filter(|&pair| is_new(pair) == are_new) {
                job.check_cancelled()?;
                all.list_successions(graph, tables, pair, &mut successions);
                if !all.take(pair, usual(pair[0], pair[1]) % most_sls, &successions, vls) {
                    unassigned.push(pair);
                }
            }
        }
        for pair in unassigned {
            job.check_cancelled()?;
            all.list_successions(graph, tables, pair, &mut successions);
            if !(0..most_sls).any(|sl| all.take(pair, sl, &successions, vls)) {
                return Ok(None);
            }
        }
        Ok((all.needs().1 <= vls).then_some(all))
    }

    fn successions_along(&self, graph: &SwitchGraph, tree: &SpanningTree) -> Vec<Succession> {
        let turns = tree.turns(graph);
        let number = |&(link, onward): &(usize, usize)| narrow(self.index.of(link, onward));
        let after = |turn: &(usize, usize)| {
            let first = turns.partition_point(|next| next.0 < turn.1);
            turns[first..]
                .iter()
                .take_while(|next| next.0 == turn.1)
                .map(number)
                .collect::<Vec<_>>()
        };
        turns
            .iter()
            .flat_map(|it| after(it).into_iter().map(move |next| (number(it), next)))
            .collect()
    }

    /// Those of all paths between two switches and their hosts, in both directions.
    fn list_successions(
        &mut self,
        graph: &SwitchGraph,
        tables: &Tables,
        pair: [usize; 2],
        successions: &mut Vec<Succession>,
    ) {
        successions.clear();
        for (from, lid) in routes_between(graph, pair) {
            let (mut last_link, mut last_turn) = (None, None);
            for (link, _) in graph.route(tables, from, lid) {
                let turn = last_link.map(|last| narrow(self.index.of(last, link)));
                successions.extend(last_turn.zip(turn));
                (last_link, last_turn) = (Some(link), turn);
            }
            self.has_turns |= last_turn.is_some();
        }
    }

    fn take(&mut self, [one, other]: [usize; 2], sl: u8, wanted: &[Succession], vls: u8) -> bool {
        while self.by_sl.len() <= sl.into() {
            let turns = self.index.count();
            self.by_sl
                .push(SlLayer { vls: vec![FIRST_TURN; turns], followers: vec![Vec::new(); turns] });
        }
        (self.sls[one][other], self.sls[other][one]) = (sl, sl);
        self.by_sl[usize::from(sl)].add_all(wanted, vls)
    }
}

/// The first switch and the LID of each route between two switches and their hosts.
fn routes_between(
    graph: &SwitchGraph,
    [one, other]: [usize; 2],
) -> impl Iterator<Item = (usize, usize)> {
    [(one, other), (other, one)].into_iter().flat_map(|(from, to)| {
        graph.destinations_at(to).flat_map(|it| it.lids.clone()).map(move |lid| (from, lid))
    })
}

impl SlLayer {
    /// Adds all or none. Turns that follow each other in a circle run out of VLs too.
    fn add_all(&mut self, successions: &[Succession], vls: u8) -> bool {
        let (mut added, mut raised) = (Vec::new(), Vec::new());
        let fits = successions.iter().all(|&(turn, next)| {
            let followers = &mut self.followers[turn as usize];
            if followers.contains(&next) {
                return true;
            }
            followers.push(next);
            added.push(turn);
            self.raise(next as usize, self.vls[turn as usize] + 1, vls, &mut raised)
        });
        if !fits {
            added.into_iter().for_each(|turn| _ = self.followers[turn as usize].pop());
            raised.into_iter().rev().for_each(|(turn, vl)| self.vls[turn] = vl);
        }
        fits
    }

    /// Has a turn take at least this VL, and all that follow it higher ones.
    fn raise(&mut self, turn: usize, vl: u8, vls: u8, raised: &mut Vec<(usize, u8)>) -> bool {
        if self.vls[turn] >= vl {
            return true;
        }
        raised.push((turn, std::mem::replace(&mut self.vls[turn], vl)));
        vl < vls
            && (0..self.followers[turn].len())
                .all(|at| self.raise(self.followers[turn][at] as usize, vl + 1, vls, raised))
    }
}

impl SlToVlScheme for RisingVls {
    fn needs(&self) -> (u8, u8) {
        let highest = self.by_sl.iter().flat_map(|layer| &layer.vls).max();
        let highest = highest.copied().filter(|_| self.has_turns).unwrap_or(0);
        (self.by_sl.iter().zip(1..).last().map_or(1, |(_, count)| count), highest + 1)
    }

    fn sl(&self, one: usize, other: usize) -> u8 {
        self.sls[one][other]
    }

    fn vl(&self, sl: u8, came_by: Option<usize>, link: usize) -> u8 {
        came_by.map_or(0, |came_by| self.by_sl[usize::from(sl)].vls[self.index.of(came_by, link)])
    }
}
