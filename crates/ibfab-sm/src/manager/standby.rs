//! The Standby role: it keeps its cached copy of the subnet recent, and records the policy that the
//! master has in force.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_scan::Item;
use ibfab_topo::LidPolicy;
use ibfab_wire::smp::PortState;
use ibfab_wire::{Guid, Lid};

use super::discovering::local_port;
use super::group_query::GroupQuery;
use crate::election::Election;
use crate::policy::{Observation, SyncMessage, observed};
use crate::shared_state::SharedState;
use crate::{Event, Job, Setting, VendorFeature, Warning, vendor};

/// How long a standby lets a new master work before it reads the result.
const WARM_UP_DELAY: Duration = Duration::from_secs(3);

/// Hosts come and go in bursts, so the P_Keys of new ones are read this long after the first.
const NEW_HOSTS_DELAY: Duration = Duration::from_secs(2);

/// How long a dry run waits for the sync message of a master that is busy.
const SYNC_TIMEOUT: Duration = Duration::from_secs(10);

/// A file system that takes longer than this to give the configuration is not waited for.
pub(super) const REREAD_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Standby {
    /// The MasterSMLID and the state of the local port. A change shows that a master has configured
    /// the port again.
    local: Option<(Lid, PortState)>,
    rediscovery_due: Option<Instant>,
    /// The master that is followed, and its last sync message if it is an ibfab.
    master: Option<Guid>,
    sync_message: Option<SyncMessage>,
    pub(super) group_query: GroupQuery,
    /// The vendor features that keep this SM from succeeding a master that is not an ibfab, once
    /// they are known.
    obstacles: Option<Vec<VendorFeature>>,
    /// The tables that have been asked for. A node may refuse, so none is asked for twice.
    asked: HashSet<Item>,
    /// The revision of the cached subnet from which the policy was last recorded. `None` if the
    /// master has sent news since.
    noted_revision: Option<u64>,
    reread: Reread,
    /// Whether all that the master has to tell has been recorded. A dry run waits for that until
    /// the deadline.
    is_synced: bool,
    sync_deadline: Instant,
}

/// The state of reading the configuration again. A change of the policy in force is recorded only
/// after that, so an edit that is seen later is known to be the newer of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reread {
    NotAsked,
    Awaited { until: Instant },
    Done,
}

impl Standby {
    pub(super) fn new(now: Instant, was_master: bool, shared: &mut SharedState) -> Self {
        if was_master {
            shared.scanner.forget_tables();
        }
        Self {
            local: None,
            rediscovery_due: None,
            master: None,
            sync_message: None,
            group_query: GroupQuery::new(),
            obstacles: None,
            asked: HashSet::new(),
            noted_revision: None,
            reread: Reread::NotAsked,
            is_synced: false,
            sync_deadline: now + SYNC_TIMEOUT,
        }
    }

    /// Does whatever is due. Returns whether it did anything.
    pub(super) fn take_step(
        &mut self,
        now: Instant,
        shared: &mut SharedState,
        election: &mut Election,
    ) -> bool {
        self.follow_master(now, shared, election);
        if !shared.scanner.is_idle() {
            return false;
        }
        let local = local_port(shared.subnet());
        if local.is_some() && local != self.local {
            let has_changed = std::mem::replace(&mut self.local, local).is_some();
            self.rediscovery_due =
                has_changed.then(|| now + WARM_UP_DELAY).or(self.rediscovery_due);
        }
        if self.rediscovery_due.take_if(|due| *due <= now).is_some() {
            shared.scanner.forget_tables();
            shared.scanner.discover();
            (self.asked, self.noted_revision) = (HashSet::new(), None);
            return true;
        }
        self.note_what_is_in_force(now, shared, election)
            || shared.run_due_timers(now, false).is_some()
    }

    fn follow_master(&mut self, now: Instant, shared: &mut SharedState, election: &mut Election) {
        let master = election.live_master();
        if master.map(|it| it.guid) != self.master {
            (self.master, self.sync_message) = (master.map(|it| it.guid), None);
            self.group_query.forget();
            (self.obstacles, self.noted_revision) = (None, None);
            shared.update_policy(|record, _| record.meet_master());
        }
        let other_kind = master.filter(|it| !election.is_ibfab(it.guid));
        if self.group_query.follow(now, other_kind.map(|it| it.lid)) {
            self.noted_revision = None;
        }
        election.may_succeed_others = other_kind.is_none()
            || self.obstacles.as_ref().is_some_and(|obstacles| obstacles.is_empty());
        let Some(sync_message) =
            election.poll_sync_message().and_then(|it| SyncMessage::parse(&it))
        else {
            return;
        };
        shared.update_policy(|record, _| record.follow_drains(&sync_message));
        shared.save_policy();
        shared.holds.follow(now, &sync_message.holds, &shared.config.damping);
        let earlier = self.sync_message.as_ref().map(|it| (it.swept_generation, it.shape_revision));
        let notes_ports = shared.policy.source(Setting::Partitions).is_inherited();
        let due = match earlier {
            Some((generation, _)) if generation != sync_message.swept_generation => Some(now),
            Some((_, shape)) if shape != sync_message.shape_revision && notes_ports => {
                Some(now + NEW_HOSTS_DELAY)
            }
            Some(_) => None,
            // What was read before may be from the middle of a sweep, or from another master.
            None => Some(now),
        };
        self.rediscovery_due = self.rediscovery_due.into_iter().chain(due).min();
        (self.sync_message, self.noted_revision) = (Some(sync_message), None);
    }

    /// Records the policy that the ports and the sync message show. Returns whether there is more
    /// to do at once.
    fn note_what_is_in_force(
        &mut self,
        now: Instant,
        shared: &mut SharedState,
        election: &mut Election,
    ) -> bool {
        let is_ibfab = self.master.is_some_and(|master| election.is_ibfab(master));
        let is_at_rest =
            self.sync_message.as_ref().map_or(!is_ibfab, |sync_message| sync_message.is_swept);
        let is_waiting = matches!(self.reread, Reread::Awaited { until } if now < until);
        if self.noted_revision == Some(shared.subnet().revision()) || is_waiting {
            return false;
        }
        let mut unread = observed::unread(shared.subnet());
        let is_other_kind = self.master.is_some() && !is_ibfab;
        unread.extend(
            is_other_kind.then(|| vendor::registers(shared.subnet())).into_iter().flatten(),
        );
        unread.retain(|&item| self.asked.insert(item));
        if !unread.is_empty() {
            unread.into_iter().for_each(|item| shared.scanner.read(item));
            return true;
        }
        if is_other_kind && self.note_obstacles(shared) {
            return true;
        }
        // While a master writes, ports show neither the old policy nor the new.
        if self.master.is_some() && is_at_rest {
            let mut record = shared.saved.policy.clone();
            record.observe(Observation {
                sync_message: self.sync_message.as_ref(),
                groups: self.group_query.groups(),
                is_standby: true,
                ..Observation::of(shared.subnet(), &shared.saved.lids)
            });
            let is_news = record != shared.saved.policy;
            if is_news && shared.rereads_config && self.reread == Reread::NotAsked {
                self.reread = Reread::Awaited { until: now + REREAD_TIMEOUT };
                shared.events.push_back(Event::ConfigWanted);
                return false;
            }
            shared.update_policy(|old, _| *old = record);
            election.confirm_sync_message();
            self.is_synced = true;
        }
        (self.reread, self.noted_revision) = (Reread::NotAsked, Some(shared.subnet().revision()));
        shared.save_policy();
        // Until the policy has been noted, the LIDs tell which ports a merge has brought.
        if self.is_synced
            || !Observation::of(shared.subnet(), &shared.saved.lids).is_mostly_unknown()
        {
            note_keys_and_lids(shared);
        }
        false
    }

    /// Looks for vendor features that a takeover would lose. Returns whether the list has changed.
    fn note_obstacles(&mut self, shared: &mut SharedState) -> bool {
        let mut in_use: Vec<_> = vendor::in_use(shared.subnet()).collect();
        in_use.retain(|(feature, _)| !shared.config.election.expendable.contains(feature));
        let obstacles = Some(in_use.iter().map(|(feature, _)| *feature).collect());
        let has_changed = std::mem::replace(&mut self.obstacles, obstacles) != self.obstacles;
        for (feature, example) in in_use.into_iter().take_while(|_| has_changed) {
            shared.warn(Warning::TakeoverWithheld { feature, example });
        }
        has_changed
    }

    /// Has the policy recorded again, because a new configuration may allow other features to be
    /// lost.
    pub(super) fn reconsider(&mut self) {
        self.noted_revision = None;
    }

    /// Whether a dry run can go on to the takeover.
    pub(super) fn is_ready(&self, now: Instant, shared: &SharedState) -> bool {
        shared.scanner.is_idle() && (self.is_synced || self.sync_deadline <= now)
    }

    pub(super) fn end_wait_for_config(&mut self) {
        if self.reread != Reread::NotAsked {
            self.reread = Reread::Done;
        }
    }

    /// When there is next something to do, once the scanner rests.
    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        let reread = if let Reread::Awaited { until } = self.reread { Some(until) } else { None };
        self.rediscovery_due.into_iter().chain(reread).min()
    }
}

/// Stores the M_Keys and LIDs that the master has set, for the ports that will be absent at a
/// takeover.
fn note_keys_and_lids(shared: &mut SharedState) {
    if let Some(keys) = shared.saved.keys.observed(shared.subnet()) {
        shared.save(Job::SaveKeys(keys));
    }
    let (mut fabric, mut lids) = (shared.subnet().to_fabric(), shared.saved.lids.clone());
    let report =
        LidPolicy::new().with_lmc(shared.policy.addressing().lmc).assign(&mut fabric, &mut lids);
    shared.set_fabric(Arc::new(fabric));
    if report.is_ok_and(|it| it.cache_changed && it.new + it.restored == 0) {
        shared.saved.lids = lids.clone();
        // LIDs that are to be honoured are the operator's, and may have been edited.
        if !shared.config.addressing.honors_saved_lids {
            shared.save(Job::SaveLids(lids));
        }
    }
}
