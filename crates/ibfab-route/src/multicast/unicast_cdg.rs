//! Builds the channel dependency graph (CDG) of the unicast routes on each VL, to which multicast
//! trees are then added.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use ibfab_topo::Fabric;
use rayon::prelude::*;

use crate::algorithms::{AcyclicCdg, TurnIndex};
use crate::{BLOCK, Routes, SwitchGraph};

/// For each of the routes' VLs, its turns.
///
/// Those of routes that start at hosts come first. Some engines let routes between switches form
/// cycles, and then it must be one of their turns that is left out.
pub(super) fn turns_by_vl(
    fabric: &Fabric,
    graph: &SwitchGraph,
    routes: &Routes,
) -> Vec<AcyclicCdg> {
    let (leaves, others): (Vec<_>, _) = graph.switches().partition(|&at| graph.hosts_at(at) > 0);
    let used = [leaves, others].map(|sources| vls_by_turn(fabric, graph, routes, &sources));
    let vl = |vl| {
        let all = used.iter().flat_map(|used| TurnIndex::all(graph).zip(used));
        let turns: Vec<_> =
            all.filter(|&(_, vls)| vls >> vl & 1 == 1).map(|(turn, _)| turn).collect();
        AcyclicCdg::with_turns(graph, &turns)
    };
    (0..routes.vls()).map(vl).collect()
}

/// For each turn, a mask of the VLs on which routes from `sources` make it.
fn vls_by_turn(
    fabric: &Fabric,
    graph: &SwitchGraph,
    routes: &Routes,
    sources: &[usize],
) -> Vec<u16> {
    let tables = routes.tables().aligned_to(fabric);
    let sls = routes.sls().map(|sls| sls.shaped_like(&tables));
    let index = TurnIndex::new(graph);
    let used: Vec<_> = (0..index.count()).map(|_| AtomicU16::new(0)).collect();

    let add_routes_to = |vls_seen: &mut Vec<u16>, lid: usize| {
        vls_seen.fill(0);
        let exit = |switch| graph.follow(switch, tables.row(switch)[lid]);
        for &source in sources {
            let vl = 1 << sls.as_ref().map_or(0, |sls| sls.at(source, lid).get());
            let (mut switch, mut hop) = (source, exit(source));
            while let Some((link, next)) = hop.filter(|_| vls_seen[switch] & vl == 0) {
                vls_seen[switch] |= vl;
                (switch, hop) = (next, exit(next));
                let turn = hop.map(|(onward, _)| &used[index.of(link, onward)]);
                if let Some(turn) = turn.filter(|turn| turn.load(Relaxed) & vl == 0) {
                    turn.fetch_or(vl, Relaxed);
                }
            }
        }
    };
    let lids = (0..tables.width()).into_par_iter().with_min_len(BLOCK);
    lids.for_each_init(|| vec![0; graph.switch_count()], add_routes_to);
    used.into_iter().map(AtomicU16::into_inner).collect()
}
