//! The steps of LID assignment.

use std::cmp::{Ordering, Reverse};
use std::ops::Range;

use ibfab_text::natural_cmp;
use ibfab_wire::{Guid, Lid, Lmc};

use super::cache::Entry;
use super::space::{LidSpace, Reserved};
use super::{LidCache, LidConflict, LidPolicy, LidReport, OutOfLids};
use crate::{Fabric, Port, PortId};

/// An end port that needs LIDs.
struct LidRequest {
    port: PortId,
    guid: Guid,
    lmc: Lmc,
    seniority: usize,
    held: Option<Lid>,
    cached: Option<Lid>,
    granted: Option<Lid>,
}

impl LidRequest {
    fn block(&self, base: Lid) -> Range<usize> {
        base.index()..base.index() + usize::from(self.lmc.count())
    }
}

struct Assignment<'a> {
    policy: &'a LidPolicy,
    fabric: &'a Fabric,
    /// By port GUID.
    claims: Vec<LidRequest>,
    /// Indices of the claims, the most senior first.
    order: Vec<usize>,
    /// The cache's entries for ports that are not in the fabric.
    absent: Vec<Entry>,
    space: LidSpace,
}

type ClaimOrder<'a> = &'a dyn Fn(Port<'_>) -> usize;

/// The LIDs that were chosen, before anything is changed.
struct Outcome {
    claims: Vec<LidRequest>,
    /// The cache's entries for absent ports whose LIDs are still free.
    absent: Vec<Entry>,
    report: LidReport,
}

pub(super) fn all(
    policy: &LidPolicy,
    fabric: &mut Fabric,
    cache: &mut LidCache,
) -> Result<LidReport, OutOfLids> {
    let outcome = Assignment::new(policy, fabric, cache, &|_| 0).choose(false);
    match outcome.report.left_out.len() {
        0 => Ok(outcome.apply(fabric, cache)),
        ports_left => Err(OutOfLids {
            needed: outcome.claims.iter().map(|claim| usize::from(claim.lmc.count())).sum(),
            ports_left,
            highest: policy.highest,
            lmc: policy.lmc,
        }),
    }
}

pub(super) fn in_claim_order(
    policy: &LidPolicy,
    fabric: &mut Fabric,
    cache: &mut LidCache,
    seniority: ClaimOrder<'_>,
) -> LidReport {
    let choose = |is_short| Assignment::new(policy, fabric, cache, seniority).choose(is_short);
    let outcome = Some(choose(false)).filter(|outcome| outcome.report.left_out.is_empty());
    outcome.unwrap_or_else(|| choose(true)).apply(fabric, cache)
}

impl Outcome {
    fn apply(self, fabric: &mut Fabric, cache: &mut LidCache) -> LidReport {
        let Self { claims, absent, mut report } = self;
        let mut entries = Vec::with_capacity(claims.len() + absent.len());
        for LidRequest { port, guid, lmc, granted, .. } in claims {
            fabric.set_lid(port, granted.unwrap_or(Lid::UNASSIGNED), lmc);
            let entry =
                |first: Lid| Entry { guid, first, last: Lid::new(first.get() + lmc.count() - 1) };
            entries.extend(granted.map(entry));
        }
        report.highest = entries.iter().map(|entry| entry.last).max().unwrap_or(Lid::UNASSIGNED);
        entries.extend(absent);
        entries.sort_by_key(|entry| entry.guid);
        report.cache_changed = entries != cache.entries;
        cache.entries = entries;
        report
    }
}

impl<'a> Assignment<'a> {
    /// Walks the ports and the cache side by side, since both are sorted by GUID.
    fn new(
        policy: &'a LidPolicy,
        fabric: &'a Fabric,
        cache: &LidCache,
        seniority: ClaimOrder<'_>,
    ) -> Self {
        let remembered = if policy.reassign { &[][..] } else { &cache.entries };
        let mut remembered = remembered.iter().copied().peekable();
        let mut absent = Vec::new();
        let claim = |port: Port<'_>| {
            let guid = port.guid();
            absent.extend(std::iter::from_fn(|| remembered.next_if(|entry| entry.guid < guid)));
            LidRequest {
                port: port.id(),
                guid,
                lmc: if port.node().is_switch() { Lmc::ZERO } else { policy.lmc },
                seniority: seniority(port),
                held: port.lid().filter(|_| !policy.reassign),
                cached: remembered.next_if(|entry| entry.guid == guid).map(|entry| entry.first),
                granted: None,
            }
        };
        let claims: Vec<_> = fabric.end_ports_by_guid().map(claim).collect();
        absent.extend(remembered);
        let mut order: Vec<_> = (0..claims.len()).collect();
        order.sort_by_key(|&index| {
            let claim: &LidRequest = &claims[index];
            (Reverse(claim.seniority), claim.held != claim.cached)
        });
        Self { policy, fabric, claims, order, absent, space: LidSpace::new(policy.highest) }
    }

    /// If LIDs are short, they go by need rather than by what makes a tidy table.
    fn choose(mut self, is_short: bool) -> Outcome {
        let cache_wins = self.policy.cache_wins;
        let mut kept =
            self.grant(|claim| claim.held.filter(|_| cache_wins && claim.held == claim.cached));
        let mut restored = self.grant(|claim| claim.cached.filter(|_| cache_wins));
        kept += self.grant(|claim| claim.held);
        if is_short {
            self.grant_vital_lids();
        }
        restored += self.grant(|claim| claim.cached);
        if kept + restored < self.claims.len() {
            self.grant_new_lids(is_short);
        }
        let waiting = self.claims.iter().filter(|claim| claim.granted.is_none());
        let left_out: Vec<_> = waiting.map(|claim| claim.port).collect();
        let new = self.claims.len() - kept - restored - left_out.len();
        let conflicts = self.claims.iter().filter_map(|claim| self.conflict(claim)).collect();
        let report = LidReport { kept, restored, new, conflicts, left_out, ..LidReport::default() };
        self.absent.retain(|entry| self.space.holder(entry.lids()).is_none());
        Outcome { claims: self.claims, absent: self.absent, report }
    }

    /// Gives each waiting port the LID that `wish` names, if it is valid and free. Counts them.
    fn grant(&mut self, wish: impl Fn(&LidRequest) -> Option<Lid>) -> usize {
        let mut count = 0;
        for &index in &self.order {
            let claim = &mut self.claims[index];
            let Some(base) = wish(claim).filter(|_| claim.granted.is_none()) else { continue };
            let block = claim.block(base);
            let is_valid =
                claim.lmc.base(base) == base && block.end <= self.policy.highest.index() + 1;
            if is_valid && self.space.holder(block.clone()).is_none() {
                self.space.give(block, claim.port);
                claim.granted = Some(base);
                count += 1;
            }
        }
        count
    }

    /// Nothing works without the port where discovery began, and hosts need their switches.
    fn grant_vital_lids(&mut self) {
        let remembered = self.claims.iter().filter_map(|claim| Some(claim.block(claim.cached?)));
        remembered.for_each(|lids| self.space.reserve(lids));
        let origin = self.fabric.origin().map(|port| port.end_port().id());
        if let Some(index) = self.claims.iter().position(|claim| Some(claim.port) == origin) {
            self.allocate_blocks(&[vec![index]], self.claims[index].lmc, 0);
        }
        self.allocate_blocks(&[self.waiting_in_order().1], Lmc::ZERO, 0);
    }

    fn grant_new_lids(&mut self, is_short: bool) {
        self.absent.iter().for_each(|entry| self.space.reserve(entry.lids()));
        let (mut leaves, switches) = self.waiting_in_order();
        if is_short {
            leaves = leaves.into_iter().flatten().map(|index| vec![index]).collect();
            leaves.sort_by_key(|alone| Reverse(self.claims[alone[0]].seniority));
        }
        self.allocate_blocks(&leaves, self.policy.lmc, 0);
        let hosts = self.claims.iter().filter(|it| !self.fabric.port(it.port).node().is_switch());
        let last_host = hosts.filter_map(|claim| claim.granted).max();
        self.allocate_blocks(&[switches], Lmc::ZERO, last_host.map_or(0, Lid::index));
    }

    /// The claims that still wait, as indices: those of hosts leaf by leaf, and those of switches.
    fn waiting_in_order(&self) -> (Vec<Vec<usize>>, Vec<usize>) {
        let port = |index: usize| self.fabric.port(self.claims[index].port);
        let mut waiting: Vec<_> =
            (0..self.claims.len()).filter(|&index| self.claims[index].granted.is_none()).collect();
        waiting.sort_by(|&one, &other| by_name(port(one), port(other)));

        let (mut leaves, mut switches) = (Vec::<Vec<usize>>::new(), Vec::new());
        let mut place_of_leaf = vec![None; self.fabric.node_count()];
        for index in waiting {
            let port = port(index);
            if port.node().is_switch() {
                switches.push(index);
                continue;
            }
            let leaf = port.peer().unwrap_or(port).node();
            let place = *place_of_leaf[leaf.id().index()].get_or_insert(leaves.len());
            leaves.resize_with(leaves.len().max(place + 1), Vec::new);
            leaves[place].push(index);
        }
        (leaves, switches)
    }

    /// Finds blocks for each group of claims, together if it can, from LID `start` on if it can.
    fn allocate_blocks(&mut self, groups: &[Vec<usize>], lmc: Lmc, start: usize) {
        for reserved in [Reserved::Spare, Reserved::Use] {
            let mut room = self.space.room(lmc.count().into(), start, reserved);
            for group in groups {
                let waiting: Vec<_> =
                    group.iter().filter(|&&index| self.claims[index].granted.is_none()).collect();
                for (base, &index) in room.take(waiting.len()).into_iter().zip(waiting) {
                    let claim = &mut self.claims[index];
                    self.space.give(claim.block(base), claim.port);
                    claim.granted = Some(base);
                }
            }
        }
    }

    fn conflict(&self, claim: &LidRequest) -> Option<LidConflict> {
        let (old, new) = claim.held.zip(claim.granted).filter(|(old, new)| old != new)?;
        let (rival, reason) = if self.policy.cache_wins && claim.cached == Some(new) {
            (None, "guid2lid says so".to_owned())
        } else if claim.lmc.base(old) != old {
            (None, format!("LMC {} needs a multiple of {}", claim.lmc, claim.lmc.count()))
        } else if claim.block(old).end > self.policy.highest.index() + 1 {
            (None, format!("forwarding tables end at LID {}", self.policy.highest))
        } else {
            let rival = self.space.holder(claim.block(old))?;
            (Some(rival), format!("it clashed with {}", self.fabric.port(rival)))
        };
        let port = self.fabric.port(claim.port);
        let sentence = format!("{port} moved from LID {old} to {new}, because {reason}");
        Some(LidConflict { port: claim.port, old, new, rival, sentence })
    }
}

/// Natural order of descriptions. Where they repeat, as factory defaults do, cabling order.
fn by_name(one: Port<'_>, other: Port<'_>) -> Ordering {
    let socket = |port: Port<'_>| port.peer().map(Port::id);
    natural_cmp(one.node().description(), other.node().description())
        .then_with(|| socket(one).cmp(&socket(other)))
}
