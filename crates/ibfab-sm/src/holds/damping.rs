//! Flap damping: a link that keeps going down is kept out of the routes until it has stayed up for
//! a while.

use std::cmp::Reverse;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_scan::Subnet;
use ibfab_topo::{Cable, Fabric, PortLabel};
use ibfab_wire::Guid;
use ibfab_wire::smp::PortState;

use super::quota::beyond_quota;
use super::{Holds, cable_at, key_of};
use crate::event::Events;
use crate::{Damping, Event, Hold, HoldReason};

/// A switch that restarts has lost all its links within this time.
const RESTART_TIME: Duration = Duration::from_secs(5);

/// The recent flaps of one link, and its hold.
#[derive(Debug)]
pub(super) struct Flaps {
    pub(super) ends: [PortLabel; 2],
    pub(super) count: u32,
    pub(super) holds: u32,
    pub(super) held_until: Option<Instant>,
    pub(super) forgotten_at: Instant,
    pub(super) latest: Option<LatestFlap>,
}

/// When a flap came, and the record as it was before.
#[derive(Debug)]
pub(super) struct LatestFlap {
    at: Instant,
    count: u32,
    holds: u32,
    held_until: Option<Instant>,
}

impl Flaps {
    pub(super) fn released(&self) -> Event {
        Event::Released(Hold::new(self.ends.clone(), HoldReason::Damped, Some(Duration::ZERO)))
    }

    pub(super) fn hold_time(&self, damping: &Damping) -> Duration {
        let doublings = 2u32.saturating_pow(self.holds.saturating_sub(1));
        damping.first_hold.saturating_mul(doublings).min(damping.longest_hold)
    }
}

impl Holds {
    /// Counts the loss of a link, and holds the link if it has flapped too often. `earlier` is the
    /// graph from before the loss.
    pub(crate) fn note_loss(
        &mut self,
        now: Instant,
        ends: &[PortLabel; 2],
        (subnet, earlier): (&Subnet, Option<&Fabric>),
        damping: &Damping,
        events: &mut Events,
    ) {
        self.has_changed = true;
        let nodes = ends.each_ref().map(|end| end.node().guid());
        let restarted: Vec<_> =
            nodes.into_iter().filter(|&node| !has_active_trunk(subnet, node)).collect();
        restarted.iter().for_each(|&node| self.discount_flaps_of_restart(now, node, events));
        if restarted.is_empty() {
            let may_hold = |holds: &Self| {
                earlier.is_none_or(|fabric| {
                    let (mut cables, cable) =
                        (holds.sick_and_damped(now, fabric), cable_at(fabric, key_of(ends)));
                    cables.extend(cable.filter(|cable| !cables.contains(cable)));
                    cable.is_none_or(|cable| !beyond_quota(fabric, &cables).contains(&cable))
                })
            };
            self.note_flap(now, ends, damping, may_hold, events);
        }
    }

    /// Takes back the latest flaps of a switch's links. A switch that restarts drops its links one
    /// by one, and the first of those losses looked like flaps.
    fn discount_flaps_of_restart(&mut self, now: Instant, switch: Guid, events: &mut Events) {
        let is_its = |flaps: &&mut Flaps| flaps.ends.iter().any(|end| end.node().guid() == switch);
        for flaps in self.flaps.values_mut().filter(is_its) {
            if let Some(latest) = flaps.latest.take_if(|it| now - it.at < RESTART_TIME) {
                let was_held = flaps.held_until.is_some();
                (flaps.count, flaps.holds) = (latest.count, latest.holds);
                flaps.held_until = latest.held_until;
                events.extend((was_held && flaps.held_until.is_none()).then(|| flaps.released()));
            }
        }
    }

    fn note_flap(
        &mut self,
        now: Instant,
        ends: &[PortLabel; 2],
        damping: &Damping,
        may_hold: impl Fn(&Self) -> bool,
        events: &mut Events,
    ) {
        self.flaps.retain(|_, flaps| flaps.forgotten_at > now);
        let first = || Flaps {
            ends: ends.clone(),
            count: 0,
            holds: 0,
            held_until: None,
            forgotten_at: now,
            latest: None,
        };
        let known = self.flaps.get(&key_of(ends));
        let is_due = damping.flaps > 0 && known.map_or(0, |it| it.count) >= damping.flaps - 1;
        let is_held = known.is_some_and(|it| it.held_until.is_some()) || (is_due && may_hold(self));
        let flaps = self.flaps.entry(key_of(ends)).or_insert_with(first);
        let Flaps { count, holds, held_until, .. } = *flaps;
        flaps.latest = Some(LatestFlap { at: now, count, holds, held_until });
        flaps.count = flaps.count.saturating_add(1);
        flaps.forgotten_at = now + damping.memory;
        if !is_held {
            return;
        }
        let is_new = flaps.held_until.is_none();
        flaps.holds += u32::from(is_new);
        let hold = flaps.hold_time(damping);
        (flaps.held_until, flaps.forgotten_at) = (Some(now + hold), now + hold + damping.memory);
        if is_new {
            events.push_back(Event::Held(Hold::new(ends.clone(), HoldReason::Damped, Some(hold))));
        }
    }

    /// The damped cables of `fabric`, those that have flapped most first.
    pub(super) fn damped<'a>(&self, now: Instant, fabric: &'a Fabric) -> Vec<Cable<'a>> {
        let mut held: Vec<_> =
            self.flaps.iter().filter(|(_, it)| it.held_until > Some(now)).collect();
        held.sort_by_key(|(_, flaps)| Reverse(flaps.count));
        held.into_iter().filter_map(|(&key, _)| cable_at(fabric, key)).collect()
    }
}

/// Whether a switch has an Active link to another switch. A switch without one has gone or
/// restarted, or has lost its only uplink.
fn has_active_trunk(subnet: &Subnet, node: Guid) -> bool {
    subnet.device_by_guid(node).filter(|&id| subnet[id].is_switch()).is_some_and(|id| {
        let mut trunks = subnet.links_of(id).filter(|(_, far)| subnet[far.device].is_switch());
        trunks.any(|(near, _)| subnet[near].state() == PortState::Active)
    })
}
