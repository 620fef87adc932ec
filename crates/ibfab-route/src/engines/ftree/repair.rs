//! Repairs a tree's tables: every route that arrives and keeps to the order stays.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::lft_column::Column;
use crate::algorithms::{Fate, Tracer, changed_lids};
use crate::fat_tree::levels::{Levels, Role};
use crate::fat_tree::up_down_rule::Rules;
use crate::lft::Entry;
use crate::{BLOCK, Destination, NO_ROUTE, SwitchGraph, Tables};

/// For each LID, the switches whose routes to it were placed anew. Most have none.
pub(super) type Replaced = Vec<FixedBitSet>;

/// The earlier tables, with what they lack taken from `dealt` ones where that is lawful.
pub(super) fn mend(
    graph: &SwitchGraph,
    rules: &Rules,
    earlier: &Tables,
    dealt: &Tables,
) -> (Tables, Replaced) {
    let differs = changed_lids(earlier, dealt);
    let mut replaced = vec![FixedBitSet::new(); earlier.width()];
    let mut dealt_anew = looping_vacancies(graph, earlier);
    let mut doubtful = Vec::new();
    for to in graph.destinations_by_lid() {
        for lid in to.lids.clone().filter(|&lid| differs[lid]) {
            let last_entry = earlier.row(to.switch)[lid];
            let is_unknown = || earlier.rows().all(|(_, row)| row[lid] == NO_ROUTE);
            if graph.follow(to.switch, last_entry).is_some() || is_unknown() {
                dealt_anew.push(lid);
                replaced[lid] = graph.switches().collect();
            } else {
                doubtful.push((to, lid));
            }
        }
    }

    let mut tables = earlier.clone();
    tables.update_rows(|switch, row| {
        dealt_anew.iter().for_each(|&lid| row[lid] = dealt.row(switch)[lid]);
        graph.fill_local_entries(switch, row);
    });
    for (lid, switches) in complete_routes(graph, rules, &mut tables, &doubtful, Some(dealt)).0 {
        replaced[lid] = switches;
    }
    (tables, replaced)
}

/// Gives a route to each switch that has no lawful one to one of `lids`, by its present entry if it
/// can, and else by the `dealt` one. Returns those switches for each LID, and the former entries.
pub(super) fn complete_routes(
    graph: &SwitchGraph,
    rules: &Rules,
    tables: &mut Tables,
    lids: &[(&Destination, usize)],
    dealt: Option<&Tables>,
) -> (Vec<(usize, FixedBitSet)>, Vec<Entry>) {
    let complete = |column: &mut Column<'_>, &(to, lid): &(&Destination, usize)| {
        column.read(tables, lid, to.switch);
        let stranded = column.stranded();
        let is_in = |tables: &Tables, link: usize| {
            let link = &graph.links()[link];
            tables.row(link.from)[lid] == link.port
        };
        column.complete(|link| match () {
            () if is_in(tables, link) => 0,
            () if dealt.is_some_and(|dealt| is_in(dealt, link)) => 1,
            () => scatter(lid, link),
        });
        let changed = column.ports().filter(|&(switch, port)| tables.row(switch)[lid] != port);
        let mut entries: Vec<_> = changed.map(|(switch, port)| (switch, lid, port)).collect();
        let apart = graph.switches().filter(|&at| graph.island(at) != graph.island(to.switch));
        let leads_on = |&switch: &usize| tables.row(switch)[lid] != NO_ROUTE;
        entries.extend(apart.filter(leads_on).map(|switch| (switch, lid, NO_ROUTE)));
        ((lid, stranded.into_iter().collect()), entries)
    };
    let lids = lids.par_iter().with_min_len(BLOCK);
    let (replaced, entries): (_, Vec<Vec<_>>) =
        lids.map_init(|| Column::new(graph, rules), complete).unzip();
    let write = |(switch, lid, port): Entry| {
        (switch, lid, std::mem::replace(&mut tables.row_mut(switch)[lid], port))
    };
    (replaced, entries.into_iter().flatten().map(write).collect())
}

/// A reluctance of 2 or more that spreads LIDs evenly over links that are equally good.
pub(super) fn scatter(lid: usize, link: usize) -> u8 {
    fastrand::Rng::with_seed((lid << 32 | link) as u64).u8(2..)
}

/// The LIDs that no port has, and that some switch has an entry for. The entries stay, so that a
/// host that reboots costs no writes.
pub(super) fn vacancies(graph: &SwitchGraph, tables: &Tables) -> Vec<usize> {
    let mut is_vacant = vec![true; tables.width()];
    graph.destinations().iter().for_each(|to| is_vacant[to.lids.clone()].fill(false));
    let has_entry = |lid: usize| tables.rows().any(|(_, row)| row[lid] != NO_ROUTE);
    (0..tables.width()).filter(|&lid| is_vacant[lid] && has_entry(lid)).collect()
}

fn looping_vacancies(graph: &SwitchGraph, tables: &Tables) -> Vec<usize> {
    let mut tracer = Tracer::new(graph, tables);
    let mut lids = vacancies(graph, tables);
    lids.retain(|&lid| {
        tracer.aim_at_nobody(lid);
        graph.switches().any(|switch| tracer.fate(switch) == Fate::Circles)
    });
    lids
}

/// The gates that the earlier tables had: where routes between top switches turn upwards.
pub(super) fn earlier_gates(levels: &Levels<'_>, earlier: &Tables) -> FixedBitSet {
    const SAMPLED_SOURCES: usize = 8;
    const LONGEST_DETOUR: usize = 16;
    let graph = levels.graph;
    let tops: Vec<_> = graph.switches().filter(|&switch| levels.is_top(switch)).collect();
    let mut gates = FixedBitSet::with_capacity(graph.switch_count());
    for &source in tops.iter().step_by(tops.len().div_ceil(SAMPLED_SOURCES).max(1)) {
        for target in tops.iter().filter_map(|&top| graph.destinations_at(top).last()) {
            let path: Vec<_> =
                graph.route(earlier, source, target.lids.start).take(LONGEST_DETOUR).collect();
            let roles = |turn: &[(usize, usize)]| (levels.role(turn[0].0), levels.role(turn[1].0));
            let upwards = path.windows(2).filter(|turn| roles(turn) == (Role::Down, Role::Up));
            gates.extend(upwards.map(|turn| turn[0].1));
        }
    }
    gates
}
