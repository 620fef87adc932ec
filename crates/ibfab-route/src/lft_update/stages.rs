//! Divides the changed LFT blocks into stages, within which they may be written in any order.
//!
//! While the writes are under way, each switch forwards a LID by its old entry or its new one. A
//! forwarding loop can form only where the two sets of entries together have a cycle, which is
//! rare. There, an entry waits until the new path ahead of it is in place. An entry also waits
//! while it would make a turn that the [`Transition`] does not allow yet.

use std::collections::BTreeSet;

use ibfab_topo::{Fabric, Node, NodeId, Port};
use rayon::prelude::*;

use super::transition::{CheckedTraffic, Transition, TurnSet};
use crate::algorithms::changed_blocks;
use crate::{BLOCK, NO_ROUTE, SwitchGraph, Tables};

type Block = [u8; BLOCK];

/// One block of one switch's linear forwarding table (LFT): the content of one Set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockWrite {
    /// The switch, in the fabric that the writes were planned for.
    pub switch: NodeId,
    /// The block's number. It starts at LID `block * 64`.
    pub block: u16,
    /// The output port of each of the block's LIDs.
    pub ports: [u8; BLOCK],
}

/// The writes that turn `old` tables into `new` ones, in stages.
///
/// Finish each stage before starting the next. Within a stage any order will do, and no packet
/// ever goes round in a circle that the old tables did not have. If both tables are free of credit
/// loops on one VL, so is every mix on the way. Where that cannot be had otherwise, the entries
/// that stand in the way hold no route for a stage or more.
///
/// Blocks that do not change are not written, and a switch or block that `old` lacks counts as
/// holding no routes. A block whose entries must change at different times is written more than
/// once.
pub fn write_stages(fabric: &Fabric, old: &Tables, new: &Tables) -> Vec<Vec<BlockWrite>> {
    let is_first = old.guids().is_empty();
    let (old, new) = (old.aligned_to(fabric), new.aligned_to(fabric));
    let neighbours: Vec<_> = fabric.switches().map(neighbours_of).collect();
    let changed = changed_blocks(&old, &new).into_iter().enumerate();
    let mut changes: Vec<_> = (changed.filter(|(_, pending)| !pending.is_empty()))
        .map(|(block, pending)| BlockChange::new(&neighbours, block, pending, &old, &new))
        .collect();
    let graph = (!is_first && !changes.is_empty())
        .then(|| SwitchGraph::new(fabric, &fabric.host_ports().collect::<Vec<_>>()).ok());
    let graph = graph.flatten();
    let Some(Transition { traffic, first, last }) =
        graph.as_ref().and_then(|graph| Transition::new(graph, &old, &new))
    else {
        return merge_stages(&mut changes, |change| change.finish(None));
    };

    let (mut stages, last) = (Vec::new(), AllowedTurns { traffic: &traffic, allowed: &last });
    if let Some(allowed) = &first {
        let first = Some(AllowedTurns { traffic: &traffic, allowed });
        stages = merge_stages(&mut changes, |change| change.stages(|it| it.next_stage(first)));
        stages.extend(merge_stages(&mut changes, |change| {
            change.stages(|it| it.clearing_stage(last, false))
        }));
    }
    stages.extend(merge_stages(&mut changes, |change| change.finish(Some(last))));
    stages
}

/// Joins the first stages of all blocks, then their second ones, and so on.
fn merge_stages<'a>(
    changes: &mut [BlockChange<'a>],
    plan: impl Fn(&mut BlockChange<'a>) -> Vec<Vec<BlockWrite>> + Send + Sync,
) -> Vec<Vec<BlockWrite>> {
    let mut stages: Vec<Vec<BlockWrite>> = Vec::new();
    for stages_of_block in changes.par_iter_mut().map(plan).collect::<Vec<_>>() {
        stages.resize_with(stages.len().max(stages_of_block.len()), Vec::new);
        for (stage, writes) in stages.iter_mut().zip(stages_of_block) {
            stage.extend(writes);
        }
    }
    stages
}

/// The turns to which a stage must keep.
#[derive(Clone, Copy)]
struct AllowedTurns<'a> {
    traffic: &'a CheckedTraffic<'a>,
    allowed: &'a TurnSet,
}

/// The change of one block, on every switch. Different blocks share no LID, so they never interact.
struct BlockChange<'a> {
    neighbours: &'a [Vec<Option<NodeId>>],
    block: usize,
    /// The switches whose block is not yet as it should be.
    pending: Vec<usize>,
    old: &'a Tables,
    new: &'a Tables,
    /// What the stages so far have written to each switch.
    written: Vec<Option<Box<Block>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum LoopRisk {
    Unknown,
    Safe,
    /// Some mix of old and new entries leads from here into a circle.
    MayLoop,
}

impl<'a> BlockChange<'a> {
    fn new(
        neighbours: &'a [Vec<Option<NodeId>>],
        block: usize,
        pending: Vec<usize>,
        old: &'a Tables,
        new: &'a Tables,
    ) -> Self {
        Self { neighbours, block, pending, old, new, written: vec![None; neighbours.len()] }
    }

    /// A switch's block after the stages so far.
    fn now(&self, switch: usize) -> &Block {
        self.written[switch].as_deref().unwrap_or(&self.old.row(switch).as_chunks().0[self.block])
    }

    fn goal(&self, switch: usize) -> &Block {
        &self.new.row(switch).as_chunks().0[self.block]
    }

    fn write(&self, switch: usize, ports: Block) -> BlockWrite {
        let block = u16::try_from(self.block).expect("unicast LIDs fill 768 blocks");
        BlockWrite { switch: NodeId::from_index(switch), block, ports }
    }

    fn all_writes(&self) -> Vec<BlockWrite> {
        self.pending.iter().map(|&switch| self.write(switch, *self.goal(switch))).collect()
    }

    /// Takes the stages that `next` gives, until it has no more.
    fn stages(&mut self, next: impl Fn(&Self) -> Vec<BlockWrite>) -> Vec<Vec<BlockWrite>> {
        let mut stages = Vec::new();
        while let Some(stage) =
            (!self.pending.is_empty()).then(|| next(self)).filter(|it| !it.is_empty())
        {
            for write in &stage {
                self.written[write.switch.index()] = Some(Box::new(write.ports));
            }
            stages.push(stage);
            let mut pending = std::mem::take(&mut self.pending);
            pending.retain(|&switch| self.now(switch) != self.goal(switch));
            self.pending = pending;
        }
        stages
    }

    fn finish(&mut self, guard: Option<AllowedTurns<'_>>) -> Vec<Vec<BlockWrite>> {
        self.stages(|change| {
            let mut stage = change.next_stage(guard);
            if let (true, Some(guard)) = (stage.is_empty(), guard) {
                stage = change.clearing_stage(guard, true);
            }
            // Only new tables that have a forwarding loop of their own leave nothing to write.
            if stage.is_empty() { change.all_writes() } else { stage }
        })
    }

    /// Empties the old entries that make a turn which `guard` forbids: as they are, or if nothing
    /// else can be written, together with the new ones.
    fn clearing_stage(&self, guard: AllowedTurns<'_>, is_stuck: bool) -> Vec<BlockWrite> {
        let mut writes: Vec<_> =
            self.pending.iter().map(|&it| self.write(it, *self.now(it))).collect();
        for entry in 0..BLOCK {
            let is_old = |switch: usize| {
                ![self.goal(switch)[entry], NO_ROUTE].contains(&self.now(switch)[entry])
            };
            let ports = (0..self.written.len()).map(|switch| {
                [
                    self.now(switch)[entry],
                    if is_stuck { self.goal(switch)[entry] } else { NO_ROUTE },
                ]
            });
            let (mut culprits, mut is_unexplained) = (BTreeSet::new(), false);
            guard.traffic.mix(self.block * BLOCK + entry, ports).for_each_turn(|entries, turn| {
                if !guard.allowed[turn] {
                    let culprit =
                        entries.into_iter().find(|&(at, choice)| choice == 0 && is_old(at));
                    culprits.extend(culprit.map(|(switch, _)| switch));
                    is_unexplained |= culprit.is_none();
                }
            });
            // New entries alone make such a turn only if an old one leads packets to them.
            let clears_all = is_unexplained && culprits.is_empty();
            for (write, &switch) in writes.iter_mut().zip(&self.pending) {
                if culprits.contains(&switch) || (clears_all && is_old(switch)) {
                    write.ports[entry] = NO_ROUTE;
                }
            }
        }
        writes.retain(|write| write.ports != *self.now(write.switch.index()));
        writes
    }

    fn next_stage(&self, guard: Option<AllowedTurns<'_>>) -> Vec<BlockWrite> {
        let mut writes = self.all_writes();
        // New entries form no circle by themselves, so first tables need no order.
        let is_empty = (0..self.written.len()).all(|switch| *self.now(switch) == [NO_ROUTE; BLOCK]);
        if is_empty && guard.is_none() {
            return writes;
        }
        let mut risks = vec![LoopRisk::Unknown; self.written.len()];
        for entry in 0..BLOCK {
            risks.fill(LoopRisk::Unknown);
            let ports = (0..self.written.len()).map(|switch| [self.now(switch)[entry], NO_ROUTE]);
            let mut mix =
                guard.map(|it| (it.traffic.mix(self.block * BLOCK + entry, ports), it.allowed));
            for (write, &switch) in writes.iter_mut().zip(&self.pending) {
                let port = write.ports[entry];
                if port != self.now(switch)[entry]
                    && (self.must_wait(switch, entry, &mut risks)
                        || mix
                            .as_mut()
                            .is_some_and(|(mix, allowed)| !mix.try_add(switch, port, allowed)))
                {
                    write.ports[entry] = self.now(switch)[entry];
                }
            }
        }

        // Writing a block twice costs an SMP and waiting costs a stage, so wait only while many
        // other blocks can be finished.
        let is_whole = |write: &BlockWrite| write.ports == *self.goal(write.switch.index());
        if 4 * writes.iter().filter(|write| is_whole(write)).count() >= writes.len() {
            writes.retain(is_whole);
        } else {
            writes.retain(|write| write.ports != *self.now(write.switch.index()));
        }
        writes
    }

    /// Whether an entry could close a circle, because its new path is not yet in place.
    fn must_wait(&self, switch: usize, entry: usize, risks: &mut [LoopRisk]) -> bool {
        let is_written = |switch: usize| self.now(switch)[entry] == self.goal(switch)[entry];
        let ahead = |&at: &usize| self.neighbour(at, self.goal(at)[entry]);
        let path = std::iter::successors(ahead(&switch), ahead).take(self.written.len());
        let mut at_risk = path.take_while(|&at| self.may_circle(at, entry, risks));
        at_risk.any(|at| !is_written(at))
    }

    fn may_circle(&self, switch: usize, entry: usize, risks: &mut [LoopRisk]) -> bool {
        if risks[switch] == LoopRisk::Unknown {
            // A search that comes back here has found a circle.
            risks[switch] = LoopRisk::MayLoop;
            let ports = [self.now(switch)[entry], self.goal(switch)[entry]];
            let mut next = ports.into_iter().filter_map(|port| self.neighbour(switch, port));
            if !next.any(|next| self.may_circle(next, entry, risks)) {
                risks[switch] = LoopRisk::Safe;
            }
        }
        risks[switch] == LoopRisk::MayLoop
    }

    fn neighbour(&self, switch: usize, port: u8) -> Option<usize> {
        Some(self.neighbours[switch].get(usize::from(port)).copied()??.index())
    }
}

/// The switch at the far end of each port of a switch, by port number.
fn neighbours_of(switch: Node<'_>) -> Vec<Option<NodeId>> {
    let far_ends = switch.ports().map(|port| port.peer().map(Port::node));
    let switches = far_ends.map(|node| node.filter(|node| node.is_switch()).map(Node::id));
    [None].into_iter().chain(switches).collect()
}
