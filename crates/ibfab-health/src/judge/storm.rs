//! Detects an error storm: errors on so many cables at once that the cause must be something they
//! share. No cable is drained during a storm.

use std::collections::BTreeSet;

use ibfab_mad::Instant;

use super::Judge;
use super::port_history::{PortHistory, SUSPECT_FOR};
use crate::Event;

/// It is a storm if more than one in so many cables have errors, and more than the least number.
const STORM_SHARE: usize = 10;

const STORM_LEAST: usize = 3;

/// It is also a storm if this many ports begin to have errors within a minute. That shows early in
/// a round of a large fabric.
const STORM_ONSETS: usize = 200;

impl Judge {
    /// Checks for a storm. A storm lasts for a minute after the last check that found it, or the
    /// cables that recover last would be taken for a sick few.
    pub(crate) fn check_for_storm(&mut self, now: Instant) {
        while self.onsets.pop_front_if(|at| now - *at > SUSPECT_FOR).is_some() {}
        self.storm_until.take_if(|until| *until <= now);
        let is_troubled = |history: &PortHistory| {
            history.significant.is_some_and(|(at, _)| now - at <= SUSPECT_FOR)
        };
        let ports = self.histories.values().filter(|it| is_troubled(it)).count();
        if ports <= STORM_LEAST {
            return;
        }
        // Hosts' cables fail independently, so they count only if very many ports have errors.
        // Counting cable by cable would then take too long.
        let most = STORM_LEAST.max(self.fabric.cables().count() / STORM_SHARE);
        let cables = match self.onsets.len() >= STORM_ONSETS || ports > 4 * most {
            true => ports.div_ceil(2),
            false => {
                let keys =
                    self.histories.iter().filter(|(_, it)| is_troubled(it)).map(|(&key, _)| key);
                let ends = keys.filter_map(|key| self.ends(key));
                let trunks = ends.filter(|ends| ends.iter().all(|end| end.node().is_switch()));
                BTreeSet::from_iter(trunks.map(|[near, far]| near.id().min(far.id()))).len()
            }
        };
        if (cables > most || self.onsets.len() >= STORM_ONSETS)
            && self.storm_until.replace(now + SUSPECT_FOR).is_none()
        {
            self.events.push_back(Event::Storm { cables });
        }
    }

    pub(crate) fn is_storm(&self) -> bool {
        self.storm_until.is_some()
    }
}
