//! The polling of one other SM: when to poll it, by which route, and when it counts as dead.

use std::cmp::Reverse;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_topo::PortLabel;
use ibfab_wire::smp::{Priority, SmInfo, SmState};
use ibfab_wire::{Guid, Lid, MKey, PortNum};

use crate::{ElectionConfig, Health, Peer};

/// Who should be master: the higher priority, and then the lower GUID.
pub(super) type Rank = (Priority, Reverse<Guid>);

impl Peer {
    pub(super) fn rank(&self) -> Rank {
        (self.priority, Reverse(self.guid))
    }
}

/// The route of a poll. A silent peer is polled by each of them in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PollRoute {
    Shortest,
    Disjoint,
    ByLid,
}

/// A [`Peer`], and the polls that keep it up to date.
#[derive(Debug)]
pub(super) struct PolledPeer {
    pub(super) peer: Peer,
    /// Something has happened since its last answer, so no decision may rest on that.
    pub(super) is_stale: bool,
    /// Answers to polls from before this one were overtaken by a handover or a takeover.
    pub(super) first_valid_poll: u64,
    pub(super) next_trap_144: Instant,
    pub(super) no_handover_before: Instant,
    /// The M_Key of the last poll that it answered in full.
    pub(super) proven_m_key: MKey,
    /// Its answers have ibfab's [extension](super::extension).
    pub(super) is_ibfab: bool,
    /// Its LID is the MasterSMLID of most ports.
    pub(super) is_master_sm_lid: bool,
    /// The switch port at the far end of its link.
    pub(super) switch_port: Option<(Guid, PortNum)>,
    /// Its kernel has answered a poll in its place, so its process is gone.
    pub(super) is_refused: bool,
    /// The digest of the last sync message that it has acknowledged.
    pub(super) acknowledged: u32,
    /// Since when a handover to it has been waiting for it to acknowledge the sync message.
    pub(super) successor_since: Option<Instant>,
    last_poll: Option<Instant>,
    /// When the first of the polls that are still unanswered was sent, and how many there are.
    silence: Option<(Instant, u32)>,
    act_count: u32,
    last_progress: Instant,
}

impl PolledPeer {
    /// The unanswered polls that it takes to count as dead. Time alone proves nothing, because this
    /// SM may be the one that was paused.
    const POLLS_BEFORE_DEATH: u32 = 9;

    /// How many polls a silent peer is sent within `dead_after`, so that packet loss cannot hide
    /// them all.
    const POLLS_WHILE_SUSPECT: u32 = 24;

    const OVERDUE_POLL: Duration = Duration::from_millis(300);

    pub(super) fn new(guid: Guid, port: PortLabel, lid: Lid, now: Instant) -> Self {
        let (priority, state, health) = (Priority::ZERO, SmState::NotActive, Health::Unheard);
        Self {
            peer: Peer { guid, port, lid, priority, state, health },
            is_stale: true,
            first_valid_poll: 0,
            next_trap_144: now,
            no_handover_before: now,
            proven_m_key: MKey::ZERO,
            is_ibfab: false,
            is_master_sm_lid: false,
            switch_port: None,
            is_refused: false,
            acknowledged: 0,
            successor_since: None,
            last_poll: None,
            silence: None,
            act_count: 0,
            last_progress: now,
        }
    }

    /// Whether the election must wait to hear from it.
    pub(super) fn is_awaited(&self) -> bool {
        self.is_stale && self.peer.health != Health::Dead
    }

    pub(super) fn is_alive_as(&self, state: SmState) -> bool {
        self.peer.health == Health::Alive && self.peer.state == state
    }

    /// Whether it is the subnet's master, and has another SM_Key.
    pub(super) fn is_foreign_master(&self) -> bool {
        let Peer { health, state, .. } = self.peer;
        self.is_master_sm_lid && health == Health::Foreign && state == SmState::Master
    }

    /// Whether its silence may only mean that it is busy. OpenSM answers polls on the same threads
    /// as PathRecord queries, and those block while it routes.
    pub(super) fn may_be_busy_master(&self) -> bool {
        let may_be_master = match self.peer.health {
            Health::Unheard => self.is_master_sm_lid,
            Health::Dead => false,
            _ => self.peer.state == SmState::Master,
        };
        may_be_master && !self.is_ibfab && !self.is_refused
    }

    /// Whether it has been silent for long enough that an ibfab would count as dead.
    pub(super) fn is_overdue(&self, now: Instant, config: &ElectionConfig) -> bool {
        self.has_been_silent_for(now, config.dead_after)
    }

    fn has_been_silent_for(&self, now: Instant, duration: Duration) -> bool {
        self.silence.is_some_and(|(since, polls)| {
            polls >= Self::POLLS_BEFORE_DEATH && now - since >= duration
        })
    }

    /// Asks again at once, and disregards the answers that are already on their way.
    pub(super) fn mark_stale(&mut self, next_serial: u64) {
        (self.is_stale, self.first_valid_poll, self.last_poll) = (true, next_serial, None);
    }

    pub(super) fn next_poll(&self, interval: Duration, config: &ElectionConfig) -> Instant {
        let pause = match self.silence {
            // Polls slow down, because a busy master would have to answer them all.
            _ if self.last_poll.is_some_and(|last| self.is_overdue(last, config)) => {
                interval.max(Self::OVERDUE_POLL)
            }
            Some((_, polls)) if self.peer.health != Health::Dead => {
                let urgent = config.dead_after / Self::POLLS_WHILE_SUSPECT;
                if polls == 1 { interval.min(urgent * 3) } else { interval.min(urgent) }
            }
            _ => interval,
        };
        self.last_poll.map_or(Instant::ZERO, |last| last + pause.max(Duration::from_millis(1)))
    }

    /// Counts a poll that is about to be sent, and returns its route. The peer counts as dead once
    /// it has been silent for `timeout`.
    pub(super) fn poll(&mut self, now: Instant, timeout: Duration) -> PollRoute {
        let (since, polls) = self.silence.unwrap_or((now, 0));
        if self.has_been_silent_for(now, timeout) {
            self.peer.health = Health::Dead;
        }
        (self.silence, self.last_poll) = (Some((since, polls.wrapping_add(1))), Some(now));
        [PollRoute::Shortest, PollRoute::Disjoint, PollRoute::ByLid][polls as usize % 3]
    }

    /// How many polls in a row are unanswered, with the one just sent.
    pub(super) fn unanswered(&self) -> u32 {
        self.silence.map_or(0, |(_, polls)| polls)
    }

    /// Any answer is a sign of life, but only a recent one tells the peer's state.
    pub(super) fn record_answer(
        &mut self,
        now: Instant,
        serial: u64,
        info: &SmInfo,
        config: &ElectionConfig,
    ) {
        // A port hides the SM_Key from a poll with the wrong M_Key, so the other keys get their
        // turn.
        let may_be_hidden = info.sm_key().is_zero() && !config.accepts(info.sm_key());
        if may_be_hidden
            && self.peer.health != Health::Foreign
            && self.unanswered() < Self::POLLS_BEFORE_DEATH
        {
            return;
        }
        (self.silence, self.is_refused) = (None, false);
        if serial < self.first_valid_poll {
            return;
        }
        if info.state() != SmState::Master
            || info.act_count() != self.act_count
            || self.peer.health == Health::Unheard
        {
            (self.act_count, self.last_progress) = (info.act_count(), now);
        }
        (self.is_stale, self.first_valid_poll) = (false, serial);
        (self.peer.priority, self.peer.state) = (info.priority(), info.state());
        self.peer.health = if !config.accepts(info.sm_key()) {
            Health::Foreign
        } else if now - self.last_progress >= config.stalled_after {
            Health::Stalled
        } else {
            Health::Alive
        };
    }
}
