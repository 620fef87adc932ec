//! The election of the master SM: the SMInfo state machine, and handover.
//!
//! Every SM polls the SMInfo of every port that has IsSM set. Its own state follows from the
//! answers, by the [`rules`]. The SMInfo Sets in [`outgoing`] (HANDOVER and ACKNOWLEDGE) only speed
//! that up, so a Set that is lost, or two that cross, cost a few seconds and nothing more.

mod extension;
mod incoming;
mod outgoing;
mod polled_peer;
mod rules;
mod standby_sync;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ibfab_mad::{Address, Instant, Limits, Window};
use ibfab_scan::Subnet;
use ibfab_wire::smp::{CapabilityMask, SmState, Smp};
use ibfab_wire::{Guid, Lid, MKey, PortNum, SmKey};

use self::incoming::Challenge;
use self::outgoing::{ControlSet, Poll};
use self::polled_peer::{PolledPeer, Rank};
pub(crate) use self::rules::SweepProgress;
use self::standby_sync::{PublishedSync, SyncDownload};
use crate::cached::commonest_sm_lid;
use crate::event::Events;
use crate::{ElectionConfig, Event, Health, Peer, RoleCause};

/// The poll interval for the SMs on which no decision is waiting.
const SLOW_POLL: Duration = Duration::from_secs(1);

const POLL_STREAM: u8 = 3;
const CONTROL_STREAM: u8 = 4;

/// An outcome of the election on which the rest of the SM must act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ElectionSignal {
    Became(SmState),
    /// Another master may have written to the subnet while this one was master.
    RivalHasGone,
    /// This master was paused for long enough to be replaced, but finds no other.
    PauseIsOver,
    /// The SM with this port GUID has stopped answering, perhaps because a link on the way has
    /// failed.
    Suspect(Guid),
    /// An ibfab master that this master does not know of has polled it, so two subnets have merged.
    UnknownMaster,
    /// The master has been silent for more than half of the time after which it counts as dead.
    TakeoverLikely,
}

/// This SM's part in the election: its own state, and its polls of the other SMs.
#[derive(Debug)]
pub(crate) struct Election {
    config: ElectionConfig,
    guid: Guid,
    state: SmState,
    act_count: u32,
    has_met_master: bool,
    is_leaving: bool,
    /// This SM sweeps only once, and only if the subnet has no master.
    pub(crate) is_single_sweep: bool,
    /// Whether a live master that is not an ibfab may hand the subnet to this SM. Until that is
    /// known, such a master is told that this SM is Not Active, because it would hand over without
    /// asking.
    pub(crate) may_succeed_others: bool,
    peers: BTreeMap<Guid, PolledPeer>,
    /// The master that a standby follows.
    followed_master: Option<(Guid, Lid)>,
    /// The master whose death has put this SM into the Discovering state.
    dead_master: Option<(Guid, Lid)>,
    /// Since when no master has been known.
    masterless_since: Option<Instant>,
    rival_master: rules::RivalMaster,
    /// Another master, whose subnet this one is about to take in a merge.
    displaced: Option<Guid>,
    polls: Window<Poll>,
    next_serial: u64,
    controls: Window<ControlSet>,
    /// SMInfo Gets from unknown senders. Each waits until it is known whether its sender has the
    /// SM_Key.
    challenges: Window<Challenge>,
    /// The sync message that this SM offers to its standbys while it is master.
    published: PublishedSync,
    /// Whether an ibfab has asked for the sync message. The asker may be a dry run, which is not
    /// among the peers.
    is_sync_message_wanted: bool,
    download: SyncDownload,
    /// When the subnet may next be searched for a master that has polled this one.
    next_search: Instant,
    /// A lower-ranked master to which a Trap 144 is to be sent.
    trap_144_target: Option<Guid>,
    /// The SMPs that expect no answer: responses and traps.
    outbox: VecDeque<(Smp, Address)>,
    signals: VecDeque<ElectionSignal>,
}

impl ElectionConfig {
    /// As with OpenSM, an SM whose own key is zero trusts every other.
    fn accepts(&self, key: SmKey) -> bool {
        self.sm_key.is_zero() || key == self.sm_key
    }

    /// A poll is never retried. Its answer is accepted for as long as it could still prevent a
    /// takeover.
    fn poll_limits(&self) -> Limits {
        let widest = Limits::default().with_in_flight(usize::MAX).with_per_target(usize::MAX);
        widest.with_retries(0).with_timeout(self.dead_after)
    }
}

impl Election {
    pub(crate) fn new(
        guid: Guid,
        config: &ElectionConfig,
        limits: Limits,
        events: &mut Events,
    ) -> Self {
        let state = if config.starts_inactive { SmState::NotActive } else { SmState::Discovering };
        events.push_back(Event::RoleChanged { state, cause: RoleCause::Started });
        Self {
            config: config.clone(),
            guid,
            state,
            act_count: 0,
            has_met_master: false,
            is_leaving: false,
            is_single_sweep: false,
            may_succeed_others: false,
            peers: BTreeMap::new(),
            followed_master: None,
            dead_master: None,
            masterless_since: None,
            rival_master: rules::RivalMaster::None,
            displaced: None,
            polls: Window::new(config.poll_limits(), POLL_STREAM),
            next_serial: 0,
            controls: Window::new(limits, CONTROL_STREAM),
            challenges: Challenge::window(),
            published: PublishedSync::default(),
            is_sync_message_wanted: false,
            download: SyncDownload::new(limits),
            next_search: Instant::ZERO,
            trap_144_target: None,
            outbox: VecDeque::new(),
            signals: VecDeque::new(),
        }
    }

    pub(crate) fn reconfigure(&mut self, config: &ElectionConfig, limits: Limits) {
        self.config = config.clone();
        self.polls.set_limits(config.poll_limits());
        self.controls.set_limits(limits);
    }

    pub(crate) fn state(&self) -> SmState {
        self.state
    }

    pub(crate) fn peers(&self) -> impl Iterator<Item = &Peer> {
        self.peers.values().map(|polled| &polled.peer)
    }

    /// The master that a standby follows, while it answers.
    pub(crate) fn live_master(&self) -> Option<&Peer> {
        let followed_master = self.peers.get(&self.followed_master?.0)?;
        (followed_master.is_alive_as(SmState::Master) || followed_master.is_foreign_master())
            .then_some(&followed_master.peer)
    }

    /// Whether an SM has shown that it is an ibfab with our SM_Key.
    pub(crate) fn is_ibfab(&self, peer: Guid) -> bool {
        self.peers.get(&peer).is_some_and(|polled| polled.is_ibfab)
    }

    pub(crate) fn poll_signal(&mut self) -> Option<ElectionSignal> {
        self.signals.pop_front()
    }

    /// Raises ActCount. Answering a poll does not count, or a stalled master could never be
    /// recognised.
    pub(crate) fn note_progress(&mut self) {
        self.act_count = self.act_count.wrapping_add(1);
    }

    /// Whether an SM that is leaving has handed over, or has nobody to hand over to.
    pub(crate) fn has_left(&self) -> bool {
        self.is_leaving && self.controls.is_empty() && self.outbox.is_empty()
    }

    /// Whether another SM has ever been the master.
    pub(crate) fn has_met_master(&self) -> bool {
        self.has_met_master
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    pub(crate) fn dead_master(&mut self) -> Option<(Guid, Lid)> {
        self.dead_master.take()
    }

    /// Queues an SMP that expects no answer.
    pub(crate) fn reply(&mut self, smp: Smp, to: Address) {
        self.outbox.push_back((smp, to));
    }

    fn rank(&self) -> Rank {
        (self.config.priority, Reverse(self.guid))
    }

    fn enter(&mut self, state: SmState, cause: RoleCause, events: &mut Events) {
        self.state = state;
        (self.rival_master, self.displaced) = (rules::RivalMaster::None, None);
        self.published = PublishedSync::default();
        self.download.stop();
        if state == SmState::Master {
            (self.followed_master, self.masterless_since) = (None, None);
        }
        self.signals.push_back(ElectionSignal::Became(state));
        events.push_back(Event::RoleChanged { state, cause });
    }

    /// Updates the list of peers from the ports of the cached subnet that have IsSM set.
    pub(crate) fn update_peers(&mut self, now: Instant, subnet: &Subnet) {
        // The GUID is taken from the subnet, because not every transport knows the GUID of its
        // port.
        self.guid = subnet.local().map_or(self.guid, |local| subnet[local].guid());
        let mut earlier = std::mem::take(&mut self.peers);
        let named_lid = LazyCell::new(|| commonest_sm_lid(subnet));
        for (place, port) in subnet.end_ports().filter(|(_, port)| port.guid() != self.guid) {
            let is_sm = |mask: CapabilityMask| mask.contains(CapabilityMask::IS_SM);
            if let Some(info) = port.info().filter(|info| is_sm(info.capability_mask())) {
                let (guid, name) = (port.guid(), subnet.name(place));
                let new = || PolledPeer::new(guid, name.clone(), info.lid(), now);
                let mut polled = earlier.remove(&guid).unwrap_or_else(new);
                (polled.peer.port, polled.peer.lid) = (name, info.lid());
                polled.is_master_sm_lid = *named_lid == Some(info.lid());
                polled.switch_port = port.peer().map(|it| (subnet[it.device].guid(), it.port));
                self.peers.insert(guid, polled);
            }
        }
        // A host that is too busy to answer any SMP drops out of the cached subnet, but its link
        // stays.
        let has_link = |(node, port): (Guid, PortNum)| {
            let switch_port = subnet.device_by_guid(node).and_then(|it| subnet[it].port(port));
            switch_port.is_some_and(|switch_port| {
                switch_port.state().has_link() && switch_port.peer().is_none()
            })
        };
        earlier.retain(|_, it| it.may_be_busy_master() && it.switch_port.is_some_and(has_link));
        self.peers.extend(earlier);
    }

    /// Polls every peer again. No decision is taken until they have answered.
    pub(crate) fn repoll_all(&mut self) {
        self.peers.values_mut().for_each(|polled| polled.mark_stale(self.next_serial));
    }

    fn poll_interval(&self, polled: &PolledPeer) -> Duration {
        let is_watched_closely = polled.is_stale
            || self.followed_master.is_some_and(|(guid, _)| guid == polled.peer.guid)
            || polled.peer.state == SmState::Master
            || self.masterless_since.is_some();
        match is_watched_closely && polled.peer.health != Health::Dead {
            true => self.config.poll_interval,
            false => self.config.poll_interval.max(SLOW_POLL),
        }
    }

    fn next_poll(&self, polled: &PolledPeer) -> Instant {
        polled.next_poll(self.poll_interval(polled), &self.config)
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant, events: &mut Events) {
        self.polls.handle_timeout(now);
        self.controls.handle_timeout(now);
        self.challenges.handle_timeout(now);
        self.download.chunks.handle_timeout(now);
        self.collect_failures(now, events);
        let due = self.peers.values().filter(|polled| self.next_poll(polled) <= now);
        for guid in due.map(|polled| polled.peer.guid).collect::<Vec<_>>() {
            self.poll(now, guid, events);
        }
    }

    fn poll(&mut self, now: Instant, guid: Guid, events: &mut Events) {
        let Some(polled) = self.peers.get_mut(&guid) else { return };
        let health = polled.peer.health;
        // A standby waits longer for a master that may be busy. A master cannot wait, because it
        // must keep the subnet repaired.
        let may_be_busy = polled.may_be_busy_master() && self.state != SmState::Master;
        let timeout =
            if may_be_busy { self.config.dead_after_for_others() } else { self.config.dead_after };
        let route = polled.poll(now, timeout);
        if polled.peer.health != health {
            events.push_back(Event::Peer(polled.peer.clone()));
        }
        match (polled.unanswered(), polled.peer.state) {
            (2, _) => self.signals.push_back(ElectionSignal::Suspect(guid)),
            (polls, _) if may_be_busy && polls % 4 == 0 && polled.is_overdue(now, &self.config) => {
                self.signals.push_back(ElectionSignal::Suspect(guid));
            }
            (12, SmState::Master) => self.signals.push_back(ElectionSignal::TakeoverLikely),
            _ => {}
        }
        let (serial, turn) = (self.next_serial, polled.unanswered().wrapping_sub(1));
        self.polls.push(0, Poll { peer: guid, route, serial, turn, m_key: MKey::ZERO });
        self.next_serial += 1;
    }

    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        let polls = self.peers.values().map(|polled| self.next_poll(polled));
        let windows = [
            self.polls.poll_timeout(),
            self.controls.poll_timeout(),
            self.challenges.poll_timeout(),
            self.download.chunks.poll_timeout(),
        ];
        polls.chain(windows.into_iter().flatten()).min()
    }
}
