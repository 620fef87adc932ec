//! Tracks which port has each LID, and finds free blocks of LIDs.

use std::collections::VecDeque;
use std::ops::Range;

use ibfab_wire::Lid;

use crate::PortId;

/// The LIDs from 0 up to a limit.
pub(super) struct LidSpace {
    holders: Vec<Option<PortId>>,
    /// LIDs that are kept for ports that are away.
    reserved: Vec<bool>,
}

/// Whether a search for room may use LIDs that are kept for absent ports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reserved {
    Spare,
    Use,
}

impl LidSpace {
    pub(super) fn new(highest: Lid) -> Self {
        let length = highest.index() + 1;
        Self { holders: vec![None; length], reserved: vec![false; length] }
    }

    /// A port that holds any of `lids`. LIDs past the limit have no holder.
    pub(super) fn holder(&self, lids: Range<usize>) -> Option<PortId> {
        lids.into_iter().find_map(|lid| *self.holders.get(lid)?)
    }

    pub(super) fn give(&mut self, lids: Range<usize>, port: PortId) {
        self.holders[lids].fill(Some(port));
    }

    pub(super) fn reserve(&mut self, lids: Range<usize>) {
        self.reserved.iter_mut().take(lids.end).skip(lids.start).for_each(|slot| *slot = true);
    }

    /// The free aligned blocks of `size` LIDs. Those from `start` on come first.
    pub(super) fn room(&self, size: usize, start: usize, reserved: Reserved) -> FreeBlocks {
        let is_free = |lid: usize| {
            self.holders[lid].is_none() && (reserved == Reserved::Use || !self.reserved[lid])
        };
        let mut runs: VecDeque<Range<usize>> = VecDeque::new();
        // Block 0 holds LID 0, which is no address.
        let bases = (1..self.holders.len() / size).map(|block| block * size);
        for base in bases.filter(|&base| (base..base + size).all(is_free)) {
            match runs.back_mut() {
                Some(run) if run.end == base => run.end += size,
                _ => runs.push_back(base..base + size),
            }
        }
        runs.rotate_left(runs.partition_point(|run| run.start < start));
        FreeBlocks { runs, size }
    }
}

/// Runs of free blocks, in the order that they are to be used.
pub(super) struct FreeBlocks {
    runs: VecDeque<Range<usize>>,
    size: usize,
}

impl FreeBlocks {
    /// Takes the base LIDs of `count` blocks: in one run if any is long enough, or else wherever
    /// they are. It gives fewer when room runs out.
    pub(super) fn take(&mut self, count: usize) -> Vec<Lid> {
        let mut bases = Vec::with_capacity(count);
        let at = self.runs.iter().position(|run| run.len() >= count * self.size).unwrap_or(0);
        while let Some(run) = self.runs.get_mut(at).filter(|_| bases.len() < count) {
            bases.push(u16::try_from(run.start).map_or(Lid::UNASSIGNED, Lid::new));
            run.start += self.size;
            if run.start == run.end {
                self.runs.remove(at);
            }
        }
        bases
    }
}
