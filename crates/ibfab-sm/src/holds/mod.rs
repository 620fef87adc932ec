//! Links that are up but kept out of the routes. A link is held because it flaps ([`damping`]),
//! because its cable has errors ([`sick`]), or because an operator has drained it ([`drains`]).

mod damping;
mod drain_selection;
mod drains;
mod quota;
mod sick;
mod stranded;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use ibfab_health::{Handling, Obstacle};
use ibfab_mad::Instant;
use ibfab_topo::{Cable, Fabric, Islands, NodeNames, Port, PortId, PortLabel};
use ibfab_wire::{Guid, PortNum};
use serde::{Deserialize, Serialize};

use self::damping::Flaps;
pub(crate) use self::drains::{cables_of, is_idle, node_named};
use self::quota::beyond_quota;
use self::sick::{SickCableRecord, SickCables};
use crate::event::Events;
use crate::{Damping, Drain, Hold, HoldReason};

pub(crate) use self::drain_selection::{
    CLEARLY_WORSE, Candidate, DrainSelection, DrainSelectionJob,
};

/// A cable, by the lesser of its two ends.
pub(crate) type CableKey = (Guid, PortNum);

pub(crate) fn key_of(ends: &[PortLabel; 2]) -> CableKey {
    ends_of(ends)[0]
}

fn ends_of(ends: &[PortLabel; 2]) -> [(Guid, PortNum); 2] {
    let [one, other] = ends.each_ref().map(|end| (end.node().guid(), end.number()));
    [one.min(other), one.max(other)]
}

/// Every link that is held, whatever the reason.
#[derive(Debug, Default)]
pub(crate) struct Holds {
    flaps: BTreeMap<CableKey, Flaps>,
    drained: BTreeMap<CableKey, [PortLabel; 2]>,
    /// The drain that names each of those cables.
    drain_of: BTreeMap<CableKey, Drain>,
    /// Both ends of each drained cable that an operator has released, until the next reload.
    released: BTreeSet<CableKey>,
    /// The held cables that are in use even so, each with the reason.
    needed: BTreeMap<CableKey, Obstacle>,
    /// The drains that are not applied, each with the reason.
    refused: BTreeMap<Drain, String>,
    pub(crate) sick: SickCables,
    /// The holds may differ from those that were last stored for a restart.
    has_changed: bool,
}

/// What a master tells its standbys of its holds, and stores for a restart. The drains themselves
/// are part of its policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SharedHolds {
    damped: Vec<SharedFlaps>,
    released: BTreeSet<CableKey>,
    sick: Vec<SickCableRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct SharedFlaps {
    ends: [PortLabel; 2],
    count: u32,
    holds: u32,
    seconds_left: u32,
}

impl Holds {
    pub(crate) fn next_expiry(&self) -> Option<Instant> {
        self.flaps
            .values()
            .filter_map(|flaps| flaps.held_until)
            .chain(self.sick.next_expiry())
            .min()
    }

    /// Ends the holds whose time is up. Returns whether there were any.
    pub(crate) fn expire(&mut self, now: Instant, events: &mut Events) -> bool {
        let served = self.flaps.values_mut().filter_map(|flaps| {
            flaps.held_until.take_if(|until| *until <= now)?;
            Some(flaps.released())
        });
        let before = events.len();
        events.extend(served);
        self.sick.expire(now, events);
        self.has_changed |= events.len() > before;
        events.len() > before
    }

    pub(crate) fn list(&self, now: Instant) -> Vec<Hold> {
        let drained =
            self.drained.values().map(|it| Hold::new(it.clone(), HoldReason::Drained, None));
        let damped = self.flaps.values().filter_map(|it| {
            Some(Hold::new(it.ends.clone(), HoldReason::Damped, Some(it.held_until? - now)))
        });
        let holds = drained.chain(damped).chain(self.sick.list(now));
        holds
            .map(|it| Hold { is_needed: self.needed.contains_key(&key_of(&it.ends)), ..it })
            .collect()
    }

    /// Whether a cable is in use although it is held.
    pub(crate) fn is_needed(&self, cable: Cable<'_>) -> bool {
        self.needed.contains_key(&key_of(&labels_of(cable)))
    }

    /// What has been done about a cable that is drained, by an operator or for its errors.
    pub(crate) fn handling(&self, ends: &[PortLabel; 2]) -> Option<Handling> {
        let key = key_of(ends);
        match self.sick.is_kept_out(ends).or(self.drained.get(&key).map(|_| false))? {
            _ if self.needed.contains_key(&key) => Some(Handling::Proposed(self.needed[&key])),
            true => Some(Handling::KeptOut),
            false => Some(Handling::Drained),
        }
    }

    /// Releases the held cables that `is_chosen` picks, and forgets their flaps and errors.
    pub(crate) fn release(&mut self, now: Instant, is_chosen: impl Fn(&Hold) -> bool) -> Vec<Hold> {
        let chosen: Vec<_> = self.list(now).into_iter().filter(is_chosen).collect();
        for key in chosen.iter().map(|hold| key_of(&hold.ends)) {
            self.flaps.remove(&key);
            self.sick.forget(key);
            self.has_changed = true;
            self.released.extend(self.drained.remove(&key).iter().flat_map(ends_of));
        }
        chosen
    }

    pub(crate) fn share(&self, now: Instant) -> SharedHolds {
        let released = self.released.clone();
        SharedHolds { released, ..self.with_times(|flaps| Some(flaps.held_until? - now)) }
    }

    /// What to store, if that may have changed. After a restart, each wait begins anew.
    pub(crate) fn take_changes(&mut self, damping: &Damping) -> Option<SharedHolds> {
        let whole_time = |flaps: &Flaps| flaps.held_until.map(|_| flaps.hold_time(damping));
        std::mem::take(&mut self.has_changed).then(|| self.with_times(whole_time))
    }

    fn with_times(&self, time_left: impl Fn(&Flaps) -> Option<Duration>) -> SharedHolds {
        let shared = |flaps @ Flaps { ends, count, holds, .. }: &Flaps| {
            let seconds_left = time_left(flaps)?.as_secs().try_into().unwrap_or(u32::MAX);
            Some(SharedFlaps { ends: ends.clone(), count: *count, holds: *holds, seconds_left })
        };
        let damped = self.flaps.values().filter_map(shared).collect();
        SharedHolds { damped, released: BTreeSet::new(), sick: self.sick.share() }
    }

    /// Replaces this standby's holds with the master's.
    pub(crate) fn follow(&mut self, now: Instant, master: &SharedHolds, damping: &Damping) {
        let own = |SharedFlaps { ends, count, holds, seconds_left }: &SharedFlaps| {
            let left = Duration::from_secs(u64::from(*seconds_left) + 1);
            let until = now + left.min(damping.longest_hold);
            let (ends, count, holds) = (ends.clone(), *count, (*holds).clamp(1, 32));
            let forgotten_at = until + damping.memory;
            (
                key_of(&ends),
                Flaps { ends, count, holds, held_until: Some(until), forgotten_at, latest: None },
            )
        };
        self.flaps = master.damped.iter().map(own).collect();
        self.released.clone_from(&master.released);
        (self.sick, self.has_changed) = (SickCables::follow(now, &master.sick), true);
    }

    /// The holds that an earlier run has stored.
    pub(crate) fn restored(now: Instant, stored: &SharedHolds, damping: &Damping) -> Self {
        let mut holds = Self::default();
        holds.follow(now, stored, damping);
        Self { has_changed: false, ..holds }
    }

    /// The graph to route: `fabric` without the held cables, but for those that it cannot spare.
    pub(crate) fn apply(
        &mut self,
        now: Instant,
        fabric: &Arc<Fabric>,
        drains: &[Drain],
        node_names: &NodeNames,
        events: &mut Events,
    ) -> Arc<Fabric> {
        let drained = self.drain(fabric, drains, node_names, events);
        let mut damped = self.sick_and_damped(now, fabric);
        let surplus = beyond_quota(fabric, &damped);
        damped.retain(|cable| !surplus.contains(cable));

        // The order decides which held link is used if a switch needs one. A link that flaps is a
        // better last resort than a cable that someone is about to pull.
        let held: Vec<_> = damped.into_iter().chain(drained.iter().copied()).collect();
        let mut islands = (!held.is_empty()).then(|| Islands::without(fabric, &held));
        let (needed, spared): (Vec<_>, Vec<_>) =
            held.into_iter().partition(|&cable| islands.as_mut().is_some_and(|it| it.join(cable)));
        let surplus = surplus.iter().filter(|cable| !drained.contains(cable));
        let reasons = (surplus.map(|cable| (cable, Obstacle::UplinkLimit)))
            .chain(needed.iter().map(|cable| (cable, Obstacle::OnlyWay)));
        self.needed = reasons.map(|(&cable, reason)| (key_of(&labels_of(cable)), reason)).collect();
        self.report_drained(fabric, &drained, drains, node_names, events);
        match spared.is_empty() {
            true => Arc::clone(fabric),
            false => {
                let spared = spared.into_iter().filter(|cable| !needed.contains(cable));
                Arc::new(fabric.without_cables(spared.map(first_port)))
            }
        }
    }

    /// The cables that share the quota of uplinks, in the order in which they get it.
    fn sick_and_damped<'a>(&self, now: Instant, fabric: &'a Fabric) -> Vec<Cable<'a>> {
        let sick: Vec<_> = self.sick.held(fabric).into_iter().map(|(cable, _)| cable).collect();
        let damped = self.damped(now, fabric).into_iter().filter(|cable| !sick.contains(cable));
        sick.iter().copied().chain(damped).collect()
    }
}

fn cable_at(fabric: &Fabric, (node, port): CableKey) -> Option<Cable<'_>> {
    fabric.node_by_guid(node)?.port(port)?.cable().filter(|cable| cable.joins_switches())
}

fn first_port(cable: Cable<'_>) -> PortId {
    cable.ends()[0].id()
}

fn labels_of(cable: Cable<'_>) -> [PortLabel; 2] {
    cable.ends().map(Port::label)
}
