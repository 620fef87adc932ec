//! Repairs a tree's LFTs. Every route that still arrives and obeys the up\*/down\* order stays, and
//! each other switch joins those routes with as few new entries as possible.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::lft_column::LftColumn;
use crate::algorithms::{Reachability, RouteOutcome, changed_lids};
use crate::fat_tree::up_down_rule::UpDownRule;
use crate::lft::Entry;
use crate::{BLOCK, Destination, NO_ROUTE, SwitchGraph, Tables};

/// For each LID, the switches whose routes to it were placed anew. Most have none.
pub(super) type Replaced = Vec<FixedBitSet>;

/// The earlier LFTs, with their missing routes taken from the `initial` ones where those are legal.
pub(super) fn repair_tables(
    graph: &SwitchGraph,
    rule: &UpDownRule,
    earlier: &Tables,
    initial: &Tables,
) -> (Tables, Replaced) {
    let differs = changed_lids(earlier, initial);
    let mut replaced = vec![FixedBitSet::new(); earlier.width()];
    let mut routed_anew = looping_unowned_lids(graph, earlier);
    let mut doubtful = Vec::new();
    for to in graph.destinations_by_lid() {
        for lid in to.lids.clone().filter(|&lid| differs[lid]) {
            let last_entry = earlier.row(to.switch)[lid];
            let is_unknown = || earlier.rows().all(|(_, row)| row[lid] == NO_ROUTE);
            if graph.follow(to.switch, last_entry).is_some() || is_unknown() {
                routed_anew.push(lid);
                replaced[lid] = graph.switches().collect();
            } else {
                doubtful.push((to, lid));
            }
        }
    }

    let mut tables = earlier.clone();
    tables.update_rows(|switch, row| {
        routed_anew.iter().for_each(|&lid| row[lid] = initial.row(switch)[lid]);
        graph.fill_local_entries(switch, row);
    });
    for (lid, switches) in complete_routes(graph, rule, &mut tables, &doubtful, Some(initial)).0 {
        replaced[lid] = switches;
    }
    (tables, replaced)
}

/// Gives a route to each switch that has no legal one to one of `lids`, by its present entry if it
/// can, and else by the `initial` one. Returns those switches for each LID, and the former entries.
pub(super) fn complete_routes(
    graph: &SwitchGraph,
    rule: &UpDownRule,
    tables: &mut Tables,
    lids: &[(&Destination, usize)],
    initial: Option<&Tables>,
) -> (Vec<(usize, FixedBitSet)>, Vec<Entry>) {
    let complete = |column: &mut LftColumn<'_>, &(to, lid): &(&Destination, usize)| {
        column.read(tables, lid, to.switch);
        let stranded = column.stranded();
        let is_in = |tables: &Tables, link: usize| {
            let link = &graph.links()[link];
            tables.row(link.from)[lid] == link.port
        };
        column.complete(|link| match () {
            () if is_in(tables, link) => 0,
            () if initial.is_some_and(|initial| is_in(initial, link)) => 1,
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
        lids.map_init(|| LftColumn::new(graph, rule), complete).unzip();
    let write = |(switch, lid, port): Entry| {
        (switch, lid, std::mem::replace(&mut tables.row_mut(switch)[lid], port))
    };
    (replaced, entries.into_iter().flatten().map(write).collect())
}

/// A pseudo-random tie-break of 2 or more, which spreads LIDs evenly over links that are equally
/// good.
pub(super) fn scatter(lid: usize, link: usize) -> u8 {
    fastrand::Rng::with_seed((lid << 32 | link) as u64).u8(2..)
}

/// The LIDs that no port has, and that some switch has an entry for. The entries stay, so that a
/// host that reboots costs no writes.
pub(super) fn unowned_lids(graph: &SwitchGraph, tables: &Tables) -> Vec<usize> {
    let mut is_vacant = vec![true; tables.width()];
    graph.destinations().iter().for_each(|to| is_vacant[to.lids.clone()].fill(false));
    let has_entry = |lid: usize| tables.rows().any(|(_, row)| row[lid] != NO_ROUTE);
    (0..tables.width()).filter(|&lid| is_vacant[lid] && has_entry(lid)).collect()
}

fn looping_unowned_lids(graph: &SwitchGraph, tables: &Tables) -> Vec<usize> {
    let mut reachability = Reachability::new(graph, tables);
    let mut lids = unowned_lids(graph, tables);
    lids.retain(|&lid| {
        reachability.start_unowned(lid);
        graph.switches().any(|switch| reachability.outcome(switch) == RouteOutcome::Circles)
    });
    lids
}
