//! The cables that are drained for their errors. Each is held for a while and then put back on
//! trial. A cable whose errors keep coming back stays drained.

use std::collections::BTreeMap;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_topo::{Cable, Fabric, PortLabel};
use serde::{Deserialize, Serialize};

use super::{CableKey, cable_at, ends_of, key_of, labels_of};
use crate::event::Events;
use crate::{Event, Hold, HoldReason};

/// Each hold is this many times as long as the one before.
const GROWTH: u32 = 4;

/// A cable that has had no errors for this long after a hold is treated as new.
const MEMORY: Duration = Duration::from_secs(86_400);

/// The part of a sick cable's state that is stored and sent to standbys. It has no point in time,
/// so the next master starts the wait again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SickCableRecord {
    ends: [PortLabel; 2],
    /// How often it has been drained.
    holds: u32,
    is_held: bool,
    /// For how long it must be free of errors. `None` if it is kept out.
    wait_seconds: Option<u32>,
}

#[derive(Debug)]
struct SickCable {
    record: SickCableRecord,
    /// When it last had errors or, once it is on trial, when that began.
    since: Instant,
    /// Its highest bit error rate, if this SM has seen one.
    rate: Option<f64>,
}

impl SickCable {
    fn held_until(&self) -> Option<Instant> {
        let wait = self.record.wait_seconds.filter(|_| self.record.is_held)?;
        Some(self.since + Duration::from_secs(wait.into()))
    }

    fn hold(&self, now: Instant) -> Hold {
        let remaining = self.held_until().map(|until| until - now);
        Hold::new(self.record.ends.clone(), HoldReason::Sick, remaining)
    }

    /// Whether this is the cable between `ends`. A port that now leads elsewhere has another cable.
    fn is(&self, ends: &[PortLabel; 2]) -> bool {
        ends_of(&self.record.ends) == ends_of(ends)
    }
}

#[derive(Debug, Default)]
pub(crate) struct SickCables(BTreeMap<CableKey, SickCable>);

impl SickCables {
    /// Notes that a cable has lasting errors, which restarts its wait. Returns whether the cable is
    /// held already.
    pub(crate) fn note_errors(&mut self, now: Instant, ends: &[PortLabel; 2], rate: f64) -> bool {
        let held = self.0.get_mut(&key_of(ends)).filter(|it| it.record.is_held && it.is(ends));
        held.map(|it| (it.since, it.rate) = (now, Some(rate.max(it.rate.unwrap_or(0.0))))).is_some()
    }

    pub(super) fn hold(
        &mut self,
        now: Instant,
        (ends, rate): ([PortLabel; 2], f64),
        config: &ibfab_health::Config,
    ) -> Hold {
        self.0.retain(|_, it| it.record.is_held || now - it.since < MEMORY);
        let key = key_of(&ends);
        let earlier = self.0.get(&key).filter(|it| it.is(&ends)).map_or(0, |it| it.record.holds);
        let wait = config.first_hold.saturating_mul(GROWTH.saturating_pow(earlier));
        let wait_seconds =
            (earlier < config.trials).then(|| wait.as_secs().try_into().unwrap_or(u32::MAX));
        let record =
            SickCableRecord { ends, holds: earlier.saturating_add(1), is_held: true, wait_seconds };
        let cable = SickCable { record, since: now, rate: Some(rate) };
        self.0.entry(key).insert_entry(cable).get().hold(now)
    }

    /// Ends a hold to make room for a worse cable. That does not count as a trial, so the next hold
    /// is no longer than this one.
    pub(super) fn displace(&mut self, now: Instant, key: CableKey) -> Option<Hold> {
        let cable = self.0.get_mut(&key).filter(|it| it.record.is_held)?;
        (cable.record.is_held, cable.since) = (false, now);
        cable.record.holds = cable.record.holds.saturating_sub(1);
        Some(cable.hold(now))
    }

    pub(super) fn next_expiry(&self) -> Option<Instant> {
        self.0.values().filter_map(SickCable::held_until).min()
    }

    pub(super) fn expire(&mut self, now: Instant, events: &mut Events) {
        for cable in self.0.values_mut().filter(|it| it.held_until().is_some_and(|it| it <= now)) {
            events.push_back(Event::Released(cable.hold(now)));
            (cable.record.is_held, cable.since) = (false, now);
        }
    }

    /// A standby has not seen whether the errors went on, so a new master begins each wait anew.
    pub(crate) fn restart_waits(&mut self, now: Instant) {
        self.0.values_mut().filter(|it| it.record.is_held).for_each(|it| it.since = now);
    }

    pub(super) fn forget(&mut self, key: CableKey) {
        self.0.remove(&key);
    }

    pub(super) fn list(&self, now: Instant) -> impl Iterator<Item = Hold> {
        self.0.values().filter(|it| it.record.is_held).map(move |it| it.hold(now))
    }

    /// Whether the cable is held, and if so whether for good.
    pub(super) fn is_kept_out(&self, ends: &[PortLabel; 2]) -> Option<bool> {
        let held = self.0.get(&key_of(ends)).filter(|it| it.record.is_held && it.is(ends));
        held.map(|it| it.record.wait_seconds.is_none())
    }

    /// The held cables of `fabric` with their rates, worst first. One that is kept out, or whose
    /// rate is not known, counts as worse than any other.
    pub(super) fn held<'a>(&self, fabric: &'a Fabric) -> Vec<(Cable<'a>, f64)> {
        let held = self.0.iter().filter(|(_, it)| it.record.is_held).filter_map(|(&key, it)| {
            let cable = cable_at(fabric, key).filter(|&cable| it.is(&labels_of(cable)))?;
            Some((cable, it.record.wait_seconds.and(it.rate).unwrap_or(f64::INFINITY)))
        });
        let mut held: Vec<_> = held.collect();
        held.sort_by(|one, other| other.1.total_cmp(&one.1));
        held
    }

    pub(super) fn share(&self) -> Vec<SickCableRecord> {
        self.0.values().map(|it| it.record.clone()).collect()
    }

    pub(super) fn follow(now: Instant, shared: &[SickCableRecord]) -> Self {
        let own = |it: &SickCableRecord| SickCable { record: it.clone(), since: now, rate: None };
        Self(shared.iter().map(|it| (key_of(&it.ends), own(it))).collect())
    }
}
