//! Routes a tree from scratch: chooses between D-mod-K and round robin, and routes the hosts on
//! leaves before any others.

use super::balance::{Movable, balance};
use super::dmodk::DModK;
use super::down_paths::DownPaths;
use super::score::Score;
use super::{Tree, repair, round_robin};
use crate::fat_tree::planes::{Plane, are_plain, planes};
use crate::{Job, Tables};

impl Tree<'_> {
    pub(super) fn ranks(&self) -> Vec<usize> {
        (0..self.graph.hosts().len()).collect()
    }

    /// Complete and legal tables, before any balancing. `ranks` has the rank of each host.
    pub(super) fn initial_tables(&self, job: &Job<'_>, ranks: &[usize]) -> Tables {
        let planes = planes(&self.levels);
        match self.is_plain(&planes) {
            true => self.by_dmodk(job, planes, ranks),
            false => round_robin::tables(
                job,
                self,
                &DownPaths::new(&self.levels, planes, ranks, false),
                None,
            ),
        }
    }

    /// Balanced tables, and their worst weighted load.
    pub(super) fn fresh_tables(&self, job: &Job<'_>) -> (Tables, f32) {
        let (planes, ranks) = (planes(&self.levels), self.ranks());
        if self.is_plain(&planes) {
            return self.balanced(job, self.by_dmodk(job, planes, &ranks));
        }
        let down_paths = DownPaths::new(&self.levels, planes.clone(), &ranks, false);
        let tables = self.with_leaves_first(job, &down_paths).unwrap_or_else(|| {
            let by_round_robin = round_robin::tables(job, self, &down_paths, None);
            self.dmodk_if_better(job, planes, &by_round_robin).unwrap_or(by_round_robin)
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
    fn by_dmodk(&self, job: &Job<'_>, planes: Vec<Plane>, ranks: &[usize]) -> Tables {
        let down_paths = DownPaths::new(&self.levels, planes, ranks, true);
        let dmodk = DModK::new(&self.levels, &self.order, down_paths);
        Tables::from_fn(job.fabric(), |switch, row| dmodk.fill_row(switch, row))
    }

    /// If some hosts are not on leaves: tables in which the others have the routes that they would
    /// have alone.
    fn with_leaves_first(&self, job: &Job<'_>, down_paths: &DownPaths) -> Option<Tables> {
        if !self.levels.has_hosts_off_leaves() || job.is_interrupted() {
            return None;
        }
        let alone = job.with_hosts(|host| self.levels.of(host.switch) == 0);
        let tree =
            Tree::new(self.levels.for_graph(alone.graph()), |_, _| self.order.clone()).ok()?;
        let (prerouted, _) = tree.fresh_tables(&alone);
        Some(round_robin::tables(job, self, down_paths, Some((alone.graph(), &prerouted))))
    }

    /// The D-mod-K tables, if they are better than `by_round_robin`. With D-mod-K, flows that share
    /// an uplink mostly share the next one too, and so meet fewer other flows. Under some
    /// five-stage directors that beats round robin.
    fn dmodk_if_better(
        &self,
        job: &Job<'_>,
        planes: Vec<Plane>,
        by_round_robin: &Tables,
    ) -> Option<Tables> {
        if self.is_odd() || job.is_interrupted() {
            return None;
        }
        let (graph, mut tables) = (self.graph, self.by_dmodk(job, planes, &self.ranks()));
        if !Score::is_better_for_jobs(graph, &tables, by_round_robin) {
            return None;
        }
        let lids: Vec<_> = graph.lids().collect();
        repair::complete_routes(graph, self.rule(), &mut tables, &lids, None);
        Some(tables)
    }
}
