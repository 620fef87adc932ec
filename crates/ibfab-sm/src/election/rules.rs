//! The rules of the election: which state an SM should be in, given the SMInfo of the others.
//!
//! One SM outranks another if it has the higher priority or, at equal priority, the lower GUID.

use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_wire::Guid;
use ibfab_wire::smp::{SmControl, SmState};

use super::outgoing::ControlSet;
use super::polled_peer::PolledPeer;
use super::{Election, ElectionSignal};
use crate::event::Events;
use crate::{Event, Health, Peer, RoleCause, Warning};

/// How long a higher-ranked standby has to take over. After that a lower-ranked one takes over, and
/// later hands over to it. This covers a lost handover, and OpenSM, which takes a minute to notice
/// that its master is gone.
const STANDBY_GRACE: Duration = Duration::from_secs(3);

/// The same for a higher-ranked SM that is still Discovering, which takes time on a large subnet.
const DISCOVERY_GRACE: Duration = Duration::from_secs(30);

/// How long a master sends no Set while it waits for a lower-ranked master to hand over. An ibfab
/// hands over at once. OpenSM may first need a trap, which can reach it only over an Active link.
const RIVAL_GRACE: Duration = Duration::from_millis(500);

/// A lower-ranked master that has not handed over after this long is not going to. Two masters undo
/// each other's work, so this SM then leaves the subnet to the other.
const RIVAL_LIMIT: Duration = Duration::from_secs(30);

/// An SM that did not take a handover is not offered another for this long.
const HANDOVER_BACKOFF: Duration = Duration::from_secs(20);

/// The states in which an SM may be sent a handover. As with OpenSM, Discovering is one of them. An
/// OpenSM that reaches Standby sends a trap, and hangs on ibsim, which drops the TrapRepress.
const SUCCESSOR_STATES: [SmState; 2] = [SmState::Standby, SmState::Discovering];

/// How far this SM has come with discovery and sweeping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SweepProgress {
    /// Discovery is under way, so another SM may not have been found yet.
    Reading,
    /// The subnet has been read.
    Read,
    /// This SM is master, and has no sweep to do.
    Settled,
}

/// What a master knows of other masters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RivalMaster {
    None,
    /// This SM was paused for long enough that another may have taken over.
    Paused,
    /// Another master has handed over to this one.
    HandedOver,
    /// A lower-ranked master has been known since this time.
    Since(Instant),
    /// The lower-ranked master has not handed over, and this master sends Sets again. At this time
    /// it gives way.
    Overdue {
        until: Instant,
    },
}

impl Election {
    /// Whether this SM may write to the subnet: it is master, and knows of no other.
    pub(crate) fn may_configure(&self) -> bool {
        self.state == SmState::Master
            && matches!(self.rival_master, RivalMaster::None | RivalMaster::Overdue { .. })
            && !self.is_waiting()
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.peers.values().any(PolledPeer::is_awaited)
    }

    /// The SM has not run for `pause`.
    pub(crate) fn note_pause(&mut self, pause: Duration) {
        let is_long = pause >= self.config.dead_after * 3 / 4;
        if is_long && self.state == SmState::Master && !self.peers.is_empty() {
            self.repoll_all();
            if self.rival_master == RivalMaster::None {
                self.rival_master = RivalMaster::Paused;
            }
        }
    }

    /// Moves to the state that the peers' latest answers call for.
    pub(crate) fn decide(&mut self, now: Instant, progress: SweepProgress, events: &mut Events) {
        match self.state {
            SmState::Discovering if progress != SweepProgress::Reading => {
                self.seek_master(now, events)
            }
            SmState::Standby => self.follow_master(now, events),
            SmState::Master => self.act_as_master(now, progress, events),
            _ => {}
        }
    }

    /// Follows the master without taking part in the election. Returns whether there is a master.
    pub(crate) fn observe_master(&mut self) -> bool {
        self.followed_master =
            self.best(SmState::Master).map(|master| (master.peer.guid, master.peer.lid));
        self.followed_master.is_some()
    }

    fn seek_master(&mut self, now: Instant, events: &mut Events) {
        if let Some(master) = self.best(SmState::Master) {
            self.enter(SmState::Standby, RoleCause::MasterFound(master.peer.guid), events);
        } else if let Some(master) = self.foreign_master() {
            self.enter(SmState::Standby, RoleCause::ForeignMaster(master.guid), events);
        } else if !self.is_waiting() {
            match self.higher_ranked_candidate(now) {
                Some(successor) => {
                    self.enter(SmState::Standby, RoleCause::Outranked(successor), events)
                }
                None => self.enter(SmState::Master, RoleCause::NoMaster, events),
            }
        }
    }

    fn follow_master(&mut self, now: Instant, events: &mut Events) {
        if let Some(master) = self.best(SmState::Master) {
            let (guid, is_worse) = (master.peer.guid, master.peer.rank() < self.rank());
            let may_succeed = master.is_ibfab || self.may_succeed_others;
            (self.followed_master, self.masterless_since) = (Some((guid, master.peer.lid)), None);
            if is_worse && may_succeed {
                self.schedule_trap_144(now, guid);
            }
            return;
        }
        if let Some(master) = self.foreign_master() {
            (self.followed_master, self.masterless_since) = (Some((master.guid, master.lid)), None);
            return;
        }
        // A master whose state is stale is not lost until it fails to answer.
        if self
            .followed_master
            .and_then(|(guid, _)| self.peers.get(&guid))
            .is_some_and(PolledPeer::is_awaited)
        {
            return;
        }
        if self.masterless_since.is_none() {
            self.masterless_since = Some(now);
            self.repoll_all();
        }
        if !self.is_waiting() && self.higher_ranked_candidate(now).is_none() {
            let followed_master = self.followed_master.take();
            let health =
                followed_master.and_then(|(guid, _)| Some(self.peers.get(&guid)?.peer.health));
            // A master that has merely stepped down may have handed over to an SM that is not known
            // yet.
            self.dead_master = followed_master.filter(|_| health != Some(Health::Alive));
            let cause = match (followed_master, health) {
                (Some((guid, _)), Some(Health::Stalled)) => RoleCause::MasterStalled(guid),
                (Some((guid, _)), _) => RoleCause::MasterLost(guid),
                (None, _) => RoleCause::NoMaster,
            };
            self.enter(SmState::Discovering, cause, events);
        }
    }

    fn act_as_master(&mut self, now: Instant, progress: SweepProgress, events: &mut Events) {
        let rank = self.rank();
        if let Some(rival) = self.best(SmState::Master) {
            let guid = rival.peer.guid;
            match rival.peer.rank() > rank {
                true => self.hand_over(now, guid, events),
                false => self.await_handover(now, guid, events),
            }
        } else if self.rival_master != RivalMaster::None {
            if !self.is_waiting() {
                self.signals.push_back(
                    match std::mem::replace(&mut self.rival_master, RivalMaster::None) {
                        RivalMaster::Paused => ElectionSignal::PauseIsOver,
                        _ => ElectionSignal::RivalHasGone,
                    },
                );
            }
        } else if progress == SweepProgress::Settled
            && let Some(successor) =
                self.successor(now).filter(|successor| successor.peer.rank() > rank)
            && let successor = successor.peer.guid
            && self.is_synced(now, successor)
        {
            self.hand_over(now, successor, events);
        }
    }

    fn await_handover(&mut self, now: Instant, rival: Guid, events: &mut Events) {
        self.schedule_trap_144(now, rival);
        if !matches!(self.rival_master, RivalMaster::Overdue { .. }) {
            self.displaced = Some(rival);
        }
        match self.rival_master {
            RivalMaster::None | RivalMaster::Paused | RivalMaster::HandedOver => {
                self.rival_master = RivalMaster::Since(now)
            }
            RivalMaster::Since(since) if now - since >= RIVAL_GRACE => {
                self.rival_master = RivalMaster::Overdue { until: since + RIVAL_LIMIT };
                self.signals.push_back(ElectionSignal::RivalHasGone);
            }
            // Waiting for the handover counts as progress, so that this master does not look
            // stalled.
            RivalMaster::Since(_) => self.note_progress(),
            RivalMaster::Overdue { until } if until <= now => {
                let warning = Warning::RivalMaster { guid: rival, waited: RIVAL_LIMIT };
                events.push_back(Event::Warning(warning));
                self.enter(SmState::Standby, RoleCause::MasterFound(rival), events);
            }
            RivalMaster::Overdue { .. } => {}
        }
    }

    /// Takes the GUID of the master that has just given way in a merge, or should have.
    pub(crate) fn take_displaced(&mut self) -> Option<Guid> {
        self.displaced.take()
    }

    /// Hands the merged subnet back to the displaced master, if that is not an ibfab and is still
    /// alive.
    pub(crate) fn give_back(&mut self, now: Instant, displaced: Guid, events: &mut Events) {
        let is_lower_ranked_other_kind = |it: &PolledPeer| {
            !it.is_ibfab && it.peer.health == Health::Alive && it.peer.rank() < self.rank()
        };
        if self.peers.get(&displaced).is_some_and(is_lower_ranked_other_kind) {
            self.may_succeed_others = false;
            self.hand_over(now, displaced, events);
        }
    }

    /// Sends a HANDOVER and steps down at once. If the Set is lost, the subnet has no master, and
    /// the usual rules elect one.
    fn hand_over(&mut self, now: Instant, successor: Guid, events: &mut Events) {
        if let Some(polled) = self.peers.get_mut(&successor) {
            polled.no_handover_before = now + HANDOVER_BACKOFF;
        }
        self.controls.push(0, ControlSet { peer: successor, what: SmControl::Handover });
        let state = if self.is_leaving { SmState::NotActive } else { SmState::Standby };
        self.enter(state, RoleCause::HandoverTo(successor), events);
    }

    /// Stops taking part. A master first hands over to the best SM that is left.
    pub(crate) fn leave(&mut self, now: Instant, events: &mut Events) {
        if std::mem::replace(&mut self.is_leaving, true) {
            return;
        }
        self.peers.values_mut().for_each(|polled| polled.no_handover_before = now);
        if !(self.state == SmState::Master && self.find_successor(now, events)) {
            self.enter(SmState::NotActive, RoleCause::Stopping, events);
        }
    }

    pub(super) fn find_successor(&mut self, now: Instant, events: &mut Events) -> bool {
        let successor = self.successor(now).map(|it| it.peer.guid);
        successor.map(|guid| self.hand_over(now, guid, events)).is_some()
    }

    /// The highest-ranked SM that may be sent a handover.
    fn successor(&self, now: Instant) -> Option<&PolledPeer> {
        let candidates = SUCCESSOR_STATES.into_iter().flat_map(|state| self.alive(state));
        candidates.filter(|it| it.no_handover_before <= now).max_by_key(|it| it.peer.rank())
    }

    /// A higher-ranked SM that still has time to become the master of a subnet that has none.
    fn higher_ranked_candidate(&mut self, now: Instant) -> Option<Guid> {
        let masterless_for = now - *self.masterless_since.get_or_insert(now);
        [(SmState::Standby, STANDBY_GRACE), (SmState::Discovering, DISCOVERY_GRACE)]
            .into_iter()
            .filter(|&(_, grace)| masterless_for < grace)
            .filter_map(|(state, _)| self.best(state))
            .find(|polled| polled.peer.rank() > self.rank())
            .map(|polled| polled.peer.guid)
    }

    fn foreign_master(&self) -> Option<&Peer> {
        self.peers.values().find(|it| it.is_foreign_master()).map(|it| &it.peer)
    }

    fn best(&self, state: SmState) -> Option<&PolledPeer> {
        self.alive(state).max_by_key(|polled| polled.peer.rank())
    }

    fn alive(&self, state: SmState) -> impl Iterator<Item = &PolledPeer> {
        self.peers.values().filter(move |polled| !polled.is_stale && polled.is_alive_as(state))
    }
}
