//! The order of writes between two sets of tables that keep to the same order of the switches.
//!
//! No loop of either kind can form while no route takes an early link after a late one. Neither the
//! old tables nor the new have such a turn, so it takes two neighbours whose entries both change.
//! One of them waits for the other, and no entry that stays needs a look.

use ibfab_topo::NodeId;

use crate::lft::Entry;
use crate::{BLOCK, BlockWrite, SwitchGraph, Tables};

/// `former` has the entries that differ from `tables`, by switch and LID.
pub(crate) fn stages_in_order(
    graph: &SwitchGraph,
    is_late: impl Fn(usize, usize) -> bool,
    former: &[Entry],
    tables: &Tables,
) -> Vec<Vec<BlockWrite>> {
    let stage_of = first_stages(graph, is_late, former, tables);
    let mut stages = vec![Vec::new(); stage_of.iter().max().map_or(0, |last| last + 1)];
    let changes: Vec<_> = former.iter().zip(stage_of).collect();
    let place = |&(&(switch, lid, _), _): &(&Entry, usize)| (switch, lid / BLOCK);
    for changes in changes.chunk_by(|one, other| place(one) == place(other)) {
        let (switch, block) = place(&changes[0]);
        for (stage, writes) in stages.iter_mut().enumerate() {
            if changes.iter().any(|&(_, due)| due == stage) {
                let mut ports = tables.row(switch).as_chunks().0[block];
                let waiting = changes.iter().filter(|&&(_, due)| due > stage);
                waiting.for_each(|&(&(_, lid, port), _)| ports[lid % BLOCK] = port);
                let block = u16::try_from(block).expect("unicast LIDs fill 768 blocks");
                writes.push(BlockWrite { switch: NodeId::from_index(switch), block, ports });
            }
        }
    }
    stages
}

/// The first stage in which each entry may be written.
///
/// The waiting ends: a new late link waits only for a new late link further on in the order, and a
/// new early link only for a switch that is earlier than its own.
fn first_stages(
    graph: &SwitchGraph,
    is_late: impl Fn(usize, usize) -> bool,
    former: &[Entry],
    tables: &Tables,
) -> Vec<usize> {
    let goes_early =
        |switch, port| graph.follow(switch, port).is_some_and(|(_, next)| !is_late(switch, next));
    let change_after_late = |switch, lid, port| {
        let (_, next) = graph.follow(switch, port).filter(|&(_, next)| is_late(switch, next))?;
        let index = former.binary_search_by_key(&(next, lid), |&(at, lid, _)| (at, lid)).ok()?;
        Some((index, next))
    };
    let mut first_and_second = Vec::new();
    for (index, &(switch, lid, old)) in former.iter().enumerate() {
        if let Some((other, next)) = change_after_late(switch, lid, old)
            && goes_early(next, tables.row(next)[lid])
        {
            first_and_second.push((index, other));
        }
        if let Some((other, next)) = change_after_late(switch, lid, tables.row(switch)[lid])
            && goes_early(next, former[other].2)
        {
            first_and_second.push((other, index));
        }
    }

    let (mut stages, mut has_grown) = (vec![0; former.len()], true);
    while std::mem::take(&mut has_grown) {
        for &(first, second) in &first_and_second {
            if stages[second] <= stages[first] {
                (stages[second], has_grown) = (stages[first] + 1, true);
            }
        }
    }
    stages
}
