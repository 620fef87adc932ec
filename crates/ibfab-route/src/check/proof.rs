//! The checker's fast path, which proves LFTs flawless without following any route to its end.
//!
//! If every entry either leads to a switch or delivers the packet to the LID's port, a packet can
//! only arrive or circle for ever. If the channel dependency graph (CDG) of the turns from each
//! entry to the next is also acyclic, the packet cannot circle, and there is no credit loop either.
//! Both conditions are checked by looking one hop ahead.

use rayon::prelude::*;

use super::credit_loops::{Cdg, TrafficKind};
use super::wiring::{Target, Wiring};
use super::{Checker, PairKind};
use crate::algorithms::link_loads::Forwarding;

/// How many LIDs are looked at together. Their entries on all switches should fit the cache.
pub(super) const STRIPE: usize = 128;

/// What is certain of the tables.
#[derive(Debug)]
pub(super) struct Proof {
    /// Every route arrives, and its turns form no ring even if all routes share a VL.
    pub(super) is_flawless: bool,
    /// For each port, a bit for each port of the next switch by which its packets go on.
    turns: Vec<u64>,
}

impl Checker<'_> {
    /// Whether the tables are plainly flawless, and `allows` holds for any three switches that a
    /// route passes in a row.
    pub(crate) fn is_flawless_with_turns(
        &self,
        allows: impl Fn(usize, usize, usize) -> bool,
    ) -> bool {
        let (wiring, proof) = (&self.wiring, self.proof());
        let words = words_per_port(wiring);
        let is_allowed = |switch: usize, exit: usize| {
            let Some(next) = wiring.switch_behind(exit) else { return true };
            let is_taken =
                |port: usize| proof.turns[exit * words + port / 64] >> (port % 64) & 1 == 1;
            let onward = wiring.ports(next).enumerate().filter(|&(port, _)| is_taken(port));
            onward
                .filter_map(|(_, it)| wiring.switch_behind(it))
                .all(|last| allows(switch, next, last))
        };
        let mut switches = 0..wiring.switch_count();
        proof.is_flawless && switches.all(|it| wiring.ports(it).all(|exit| is_allowed(it, exit)))
    }

    pub(super) fn proof(&self) -> &Proof {
        let prove = || {
            let mut proof = Proof { is_flawless: false, turns: Vec::new() };
            if let Some(turns) =
                self.wiring.service_levels_are_zero().then(|| all_turns(&self.wiring)).flatten()
            {
                proof.turns = turns;
                proof.is_flawless =
                    proof.turns(&self.wiring).find_loop(ibfab_wire::Vl::ZERO).is_none();
            }
            proof
        };
        // Not within `get_or_init`: a thread that waits for its pool's work may take up a call like
        // this one.
        if self.proof.get().is_none() {
            _ = self.proof.set(prove());
        }
        self.proof.get().expect("it has just been set")
    }
}

impl Proof {
    /// The turns of all unicast routes, as those of one kind on VL 0.
    pub(super) fn turns<'a>(&self, wiring: &'a Wiring<'a>) -> Cdg<'a> {
        let turns = Cdg::new(wiring);
        for (exit, words) in self.turns.chunks(words_per_port(wiring)).enumerate() {
            if wiring.switch_behind(exit).is_some() {
                turns.add_all(0, TrafficKind::Unicast(PairKind::HostToHost), exit, words);
            }
        }
        turns
    }
}

pub(super) fn words_per_port(wiring: &Wiring<'_>) -> usize {
    wiring.most_ports().div_ceil(64).max(1)
}

/// `None` if some entry neither leads to a switch nor delivers, or the fabric is in pieces.
fn all_turns(wiring: &Wiring<'_>) -> Option<Vec<u64>> {
    if !wiring.is_connected_and_delivers() {
        return None;
    }
    let size = wiring.port_count() * words_per_port(wiring);
    let blank = || (vec![0; size], vec![[0; STRIPE]; wiring.switch_count()]);
    let share = wiring.targets.len().div_ceil(STRIPE * 2 * rayon::current_num_threads());
    let stripes = wiring.targets.par_chunks(STRIPE).with_min_len(share);
    let each = stripes.try_fold(blank, |(mut turns, mut entries), targets| {
        copy_entries(wiring, targets, &mut entries)?;
        match words_per_port(wiring) {
            1 => add_turns::<1>(wiring, targets, &entries, turns.as_chunks_mut().0),
            2 => add_turns::<2>(wiring, targets, &entries, turns.as_chunks_mut().0),
            3 => add_turns::<3>(wiring, targets, &entries, turns.as_chunks_mut().0),
            _ => add_turns::<4>(wiring, targets, &entries, turns.as_chunks_mut().0),
        }?;
        Some((turns, entries))
    });
    each.map(|found| Some(found?.0)).try_reduce(Vec::new, |one, other| {
        let (mut all, more) = if one.is_empty() { (other, one) } else { (one, other) };
        all.iter_mut().zip(more).for_each(|(all, more)| *all |= more);
        Some(all)
    })
}

/// Rows lie pages apart. Side by side, the entries of neighbours are quick to reach.
pub(super) fn copy_entries(
    wiring: &Wiring<'_>,
    targets: &[Target],
    entries: &mut [[u8; STRIPE]],
) -> Option<()> {
    let first = targets[0].lid.index();
    let has_gaps = targets.iter().zip(first..).any(|(target, lid)| target.lid.index() != lid);
    for (switch, entries) in entries.iter_mut().enumerate() {
        let row = wiring.row(switch);
        if has_gaps {
            for (entry, target) in entries.iter_mut().zip(targets) {
                *entry = *row.get(target.lid.index())?;
            }
        } else {
            entries[..targets.len()].copy_from_slice(row.get(first..first + targets.len())?);
        }
    }
    Some(())
}

fn add_turns<const WORDS: usize>(
    wiring: &Wiring<'_>,
    targets: &[Target],
    entries: &[[u8; STRIPE]],
    turns: &mut [[u64; WORDS]],
) -> Option<()> {
    let mut ends = 0;
    for (switch, own) in entries.iter().enumerate() {
        let ports = wiring.ports(switch);
        let (turns, next) = (&mut turns[ports.clone()], &wiring.next_switches()[ports]);
        for (place, &port) in own[..targets.len()].iter().enumerate() {
            match entries.get(*next.get(usize::from(port))? as usize) {
                Some(ahead) => {
                    let onward = usize::from(ahead[place]);
                    turns[usize::from(port)][onward / 64 % WORDS] |= 1 << (onward % 64);
                }
                None => ends += 1,
            }
        }
    }
    // Each target's own switch is known to deliver, so any further end is a fault.
    (ends == targets.len()).then_some(())
}
