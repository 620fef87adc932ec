//! Follows the routes to 128 LIDs at once, with a bit for each LID. This is the checker's
//! second-fastest pass, for LFTs that have a credit loop or several SLs, and which
//! [`proof`](super::proof) therefore cannot clear.
//!
//! For one stripe of LIDs, each port gets the set of LIDs that its switch sends by it. Sets of LIDs
//! then spread over the links until nothing changes: backwards from the destinations to find which
//! routes arrive, and forwards from the sources to find the turns that each kind of route makes on
//! each VL.

use std::collections::VecDeque;

use ibfab_wire::Sl;
use rayon::prelude::*;

use super::PairKind;
use super::credit_loops::{Cdg, TrafficKind};
use super::proof::{STRIPE, copy_entries, words_per_port};
use super::wiring::{Target, Wiring};

/// A bit for each LID of a stripe.
type LidSet = u128;

/// The CDG of all unicast routes, if the fabric is connected and every route arrives. Each packet
/// is taken to stay on the VL that has the number of its SL.
pub(super) fn cdg_if_all_arrive<'a>(wiring: &'a Wiring<'a>) -> Option<Cdg<'a>> {
    if !wiring.is_connected_and_delivers() {
        return None;
    }
    let cdg = Cdg::new(wiring);
    let share = wiring.targets.len().div_ceil(STRIPE * 2 * rayon::current_num_threads());
    let stripes = wiring.targets.par_chunks(STRIPE).with_min_len(share);
    let each = stripes.try_fold(
        || Stripe::new(wiring),
        |mut stripe, targets| {
            stripe.load(targets)?;
            stripe.all_arrive(targets).then_some(())?;
            stripe.note_turns(targets);
            Some(stripe)
        },
    );
    each.try_for_each(|stripe| stripe.map(|stripe| stripe.add_turns_to(&cdg)))?;
    Some(cdg)
}

/// The buffers of one thread, which it reuses from stripe to stripe.
struct Stripe<'a> {
    wiring: &'a Wiring<'a>,
    /// Each switch's LFT entries for the stripe.
    entries: Vec<[u8; STRIPE]>,
    /// For each port, the LIDs that its switch sends by it.
    sent_by: Vec<LidSet>,
    words_per_port: usize,
    /// For each VL and kind of route that occurs, and then for each port, a bit for each port of
    /// the next switch by which such packets go on. These add up over the stripes.
    turns: [[Vec<u64>; PairKind::ALL.len()]; 16],
}

impl<'a> Stripe<'a> {
    fn new(wiring: &'a Wiring<'a>) -> Self {
        Self {
            wiring,
            entries: vec![[0; STRIPE]; wiring.switch_count()],
            sent_by: vec![0; wiring.port_count()],
            words_per_port: words_per_port(wiring),
            turns: Default::default(),
        }
    }

    /// `None` if an entry names no port of its switch.
    fn load(&mut self, targets: &[Target]) -> Option<()> {
        copy_entries(self.wiring, targets, &mut self.entries)?;
        self.sent_by.fill(0);
        for (switch, entries) in self.entries.iter().enumerate() {
            let sent_by = &mut self.sent_by[self.wiring.ports(switch)];
            let mut lid: LidSet = 1;
            for &port in &entries[..targets.len()] {
                *sent_by.get_mut(usize::from(port))? |= lid;
                lid <<= 1;
            }
        }
        Some(())
    }

    fn all_arrive(&self, targets: &[Target]) -> bool {
        let mut arriving = vec![0; self.entries.len()];
        targets.iter().enumerate().for_each(|(bit, to)| arriving[to.switch] |= 1 << bit);
        self.spread(&mut arriving, |port| self.sent_by[self.wiring.peer(port)]);
        let all = set_of(targets, |_| true);
        arriving.iter().all(|&lids| lids == all)
    }

    /// Passes the LIDs of each switch on to its neighbours, until no set grows. Only the LIDs in
    /// `crossing(port)` pass over the link at a port.
    fn spread(&self, sets: &mut [LidSet], crossing: impl Fn(usize) -> LidSet) {
        let mut is_queued: Vec<_> = sets.iter().map(|&lids| lids != 0).collect();
        let mut queue: VecDeque<_> = (0..sets.len()).filter(|&switch| is_queued[switch]).collect();
        while let Some(switch) = queue.pop_front() {
            is_queued[switch] = false;
            for port in self.wiring.ports(switch) {
                let Some(next) = self.wiring.switch_behind(port) else { continue };
                let new = sets[switch] & crossing(port) & !sets[next];
                sets[next] |= new;
                if new != 0 && !std::mem::replace(&mut is_queued[next], true) {
                    queue.push_back(next);
                }
            }
        }
    }

    fn note_turns(&mut self, targets: &[Target]) {
        let (wiring, to_hosts) = (self.wiring, set_of(targets, |to| to.is_host));
        let by_sl: Vec<_> =
            (0..self.entries.len()).map(|switch| self.lids_by_sl(switch, targets)).collect();
        for sl in (0..16).filter(|&sl| by_sl.iter().any(|lids| lids[sl] != 0)) {
            let [from_hosts, from_switches] = [true, false].map(|has_hosts| {
                let sources = by_sl.iter().zip(&wiring.hosts);
                let mut passing: Vec<_> = sources
                    .map(|(lids, &hosts)| if (hosts > 0) == has_hosts { lids[sl] } else { 0 })
                    .collect();
                self.spread(&mut passing, |port| self.sent_by[port]);
                passing
            });
            for (switch, (from_hosts, from_switches)) in
                from_hosts.into_iter().zip(from_switches).enumerate()
            {
                // A turn counts for the first kind of route that makes it.
                let only_from_switches = from_switches & !from_hosts;
                let by_kind = [
                    from_hosts & to_hosts,
                    (from_hosts & !to_hosts) | (only_from_switches & to_hosts),
                    only_from_switches & !to_hosts,
                ];
                for (kind, lids) in by_kind.into_iter().enumerate().filter(|&(_, lids)| lids != 0) {
                    self.note_turns_after(switch, lids, sl, kind);
                }
            }
        }
    }

    /// For each SL, the LIDs to which a switch and its hosts send with that SL.
    fn lids_by_sl(&self, switch: usize, targets: &[Target]) -> [LidSet; 16] {
        let mut sets = [0; 16];
        if self.wiring.service_levels_are_zero() {
            sets[Sl::ZERO.index()] = LidSet::MAX >> (STRIPE - targets.len());
        } else {
            for (bit, to) in targets.iter().enumerate() {
                sets[usize::from(self.wiring.service_level(switch, to.lid))] |= 1 << bit;
            }
        }
        sets
    }

    /// Notes the turn that the packets for each of `lids` make at the switch after this one.
    fn note_turns_after(&mut self, switch: usize, lids: LidSet, sl: usize, kind: usize) {
        let (wiring, turns) = (self.wiring, &mut self.turns[sl][kind]);
        let words = self.words_per_port;
        turns.resize(wiring.port_count() * words, 0);
        for port in wiring.ports(switch) {
            let Some(next) = wiring.switch_behind(port) else { continue };
            let (mut left, turns) = (lids & self.sent_by[port], &mut turns[port * words..]);
            while left != 0 {
                // All the LIDs that go on by the same port make the same turn.
                let onward = usize::from(self.entries[next][left.trailing_zeros() as usize]);
                turns[onward / 64] |= 1 << (onward % 64);
                left &= !self.sent_by[wiring.port_zero(next) as usize + onward];
            }
        }
    }

    fn add_turns_to(&self, cdg: &Cdg<'_>) {
        for (vl, by_kind) in self.turns.iter().enumerate() {
            for (kind, turns) in PairKind::ALL.into_iter().zip(by_kind) {
                let by_port = turns.chunks(self.words_per_port).enumerate();
                for (port, words) in by_port.filter(|(_, words)| words.iter().any(|&it| it != 0)) {
                    cdg.add_all(vl, TrafficKind::Unicast(kind), port, words);
                }
            }
        }
    }
}

fn set_of(targets: &[Target], is_in: impl Fn(&Target) -> bool) -> LidSet {
    targets.iter().rfold(0, |set, to| set << 1 | LidSet::from(is_in(to)))
}

#[cfg(test)]
mod tests {
    use ibfab_topo::Shape;
    use ibfab_wire::Lid;

    use super::*;
    use crate::check::Checker;
    use crate::testing::{ISLANDS, K6, fabric};
    use crate::{PathSls, Router};

    #[test]
    fn stripes_find_the_same_credit_loops_as_following_each_route() {
        let torus = Shape::Torus { dimensions: vec![5, 5], hosts_per_switch: 5 };
        let wide =
            Shape::LeafSpine { leaves: 3, spines: 3, hosts_per_leaf: 70, cables_per_pair: 2 };
        let mut causes = std::collections::BTreeSet::new();
        for (seed, shape) in (0..).zip([K6, ISLANDS, torus, wide]) {
            let fabric = fabric(shape, 0.1, seed);
            let mut rng = fastrand::Rng::with_seed(seed);
            let plain = Router::new().with_engines("minhop").unwrap().route(&fabric).unwrap();
            let mut sls = PathSls::new(&fabric);
            for _ in 0..2000 {
                let (switch, lid) = (rng.usize(..fabric.switch_count()), Lid::new(rng.u16(..256)));
                sls.set(switch, lid, Sl::from_low_bits(rng.u8(..4)));
            }
            for routes in [plain.clone().with_sls(sls), plain] {
                let checker = Checker::new(&fabric, &routes);
                let loops = cdg_if_all_arrive(&checker.wiring).unwrap().find_loops();
                assert_eq!(loops, checker.safety_route_by_route().credit_loops(), "seed {seed}");
                causes.extend(loops.iter().map(|found| found.closed_by));
            }
        }
        assert_eq!(causes.len(), PairKind::ALL.len(), "{causes:?}");
    }
}
