//! Fresh tables for a tree: which method fills them, and whose routes come first.

use super::balance::{Movable, balance};
use super::dmodk::Painter;
use super::down_paths::Deal;
use super::score::Score;
use super::{Tree, repair, round_robin};
use crate::fat_tree::planes::{Plane, are_plain, planes};
use crate::{Job, Tables};

impl Tree<'_> {
    pub(super) fn ranks(&self) -> Vec<usize> {
        (0..self.graph.hosts().len()).collect()
    }

    /// Complete and lawful tables, before any balancing. `ranks` has the rank of each host.
    pub(super) fn dealt_tables(&self, job: &Job<'_>, ranks: &[usize]) -> Tables {
        let planes = planes(&self.levels);
        match self.is_plain(&planes) {
            true => self.by_digits(job, planes, ranks),
            false => {
                round_robin::tables(job, self, &Deal::new(&self.levels, planes, ranks, false), None)
            }
        }
    }

    /// Balanced tables, and their worst strain.
    pub(super) fn fresh_tables(&self, job: &Job<'_>) -> (Tables, f32) {
        let (planes, ranks) = (planes(&self.levels), self.ranks());
        if self.is_plain(&planes) {
            return self.balanced(job, self.by_digits(job, planes, &ranks));
        }
        let deal = Deal::new(&self.levels, planes.clone(), &ranks, false);
        let tables = self.with_leaves_first(job, &deal).unwrap_or_else(|| {
            let by_turns = round_robin::tables(job, self, &deal, None);
            self.better_by_digits(job, planes, &by_turns).unwrap_or(by_turns)
        });
        self.balanced(job, tables)
    }

    fn is_plain(&self, planes: &[Plane]) -> bool {
        are_plain(&self.levels, planes)
            && self.order.allows_all_tree_routes(&self.levels)
            && !self.is_odd()
    }

    fn balanced(&self, job: &Job<'_>, mut tables: Tables) -> (Tables, f32) {
        let worst = balance(job, self, &mut tables, Movable::All);
        (tables, worst)
    }

    /// Unless the tree is plain, some of these routes may break the order.
    fn by_digits(&self, job: &Job<'_>, planes: Vec<Plane>, ranks: &[usize]) -> Tables {
        let deal = Deal::new(&self.levels, planes, ranks, true);
        let painter = Painter::new(&self.levels, &self.order, deal);
        Tables::from_fn(job.fabric(), |switch, row| painter.paint(switch, row))
    }

    /// If some hosts are not on leaves: tables in which the others have the routes that they would
    /// have alone.
    fn with_leaves_first(&self, job: &Job<'_>, deal: &Deal) -> Option<Tables> {
        if !self.levels.has_hosts_off_leaves() || job.is_interrupted() {
            return None;
        }
        let alone = job.with_hosts(|host| self.levels.of(host.switch) == 0);
        let tree =
            Tree::new(self.levels.for_graph(alone.graph()), |_, _| self.order.clone()).ok()?;
        let (settled, _) = tree.fresh_tables(&alone);
        Some(round_robin::tables(job, self, deal, Some((alone.graph(), &settled))))
    }

    /// By digits, flows that share an uplink mostly share the next one too, and meet fewer others.
    /// Under some directors of five stages that is better than taking turns.
    fn better_by_digits(
        &self,
        job: &Job<'_>,
        planes: Vec<Plane>,
        by_turns: &Tables,
    ) -> Option<Tables> {
        if self.is_odd() || job.is_interrupted() {
            return None;
        }
        let (graph, mut tables) = (self.graph, self.by_digits(job, planes, &self.ranks()));
        if !Score::is_better_for_jobs(graph, &tables, by_turns) {
            return None;
        }
        let lids: Vec<_> = graph.lids().collect();
        repair::complete_routes(graph, self.rules(), &mut tables, &lids, None);
        Some(tables)
    }
}
