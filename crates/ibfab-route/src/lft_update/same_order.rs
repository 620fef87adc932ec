//! Orders the LFT writes between two sets of tables that obey the same up\*/down\* order.
//!
//! No forwarding loop or credit loop can form while no route takes an ascending link after a
//! descending one. Neither the old LFTs nor the new ones have such a turn, so it can only arise
//! between two neighbours whose entries both change. One of the two then waits for the other.
//! Entries that do not change need not be examined.

use ibfab_topo::NodeId;

use crate::lft::Entry;
use crate::{BLOCK, BlockWrite, SwitchGraph, Tables};

/// `former` has the entries that differ from `tables`, by switch and LID.
pub(crate) fn stages_in_order(
    graph: &SwitchGraph,
    descends: impl Fn(usize, usize) -> bool,
    former: &[Entry],
    tables: &Tables,
) -> Vec<Vec<BlockWrite>> {
    let stage_of = first_stages(graph, descends, former, tables);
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
/// The waiting ends: a new descending link waits only for a new descending link further on in the
/// order, and a new ascending link only for a switch that is earlier than its own.
fn first_stages(
    graph: &SwitchGraph,
    descends: impl Fn(usize, usize) -> bool,
    former: &[Entry],
    tables: &Tables,
) -> Vec<usize> {
    let ascends =
        |switch, port| graph.follow(switch, port).is_some_and(|(_, next)| !descends(switch, next));
    let change_after_descent = |switch, lid, port| {
        let (_, next) = graph.follow(switch, port).filter(|&(_, next)| descends(switch, next))?;
        let index = former.binary_search_by_key(&(next, lid), |&(at, lid, _)| (at, lid)).ok()?;
        Some((index, next))
    };
    let mut first_and_second = Vec::new();
    for (index, &(switch, lid, old)) in former.iter().enumerate() {
        if let Some((other, next)) = change_after_descent(switch, lid, old)
            && ascends(next, tables.row(next)[lid])
        {
            first_and_second.push((index, other));
        }
        if let Some((other, next)) = change_after_descent(switch, lid, tables.row(switch)[lid])
            && ascends(next, former[other].2)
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
