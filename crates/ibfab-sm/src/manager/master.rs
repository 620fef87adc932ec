//! The Master role: it reads what traps and timers point to, and starts a sweep when something has
//! changed.

use std::mem::{replace, take};

use ibfab_mad::Instant;
use ibfab_scan::{Change, Register};
use ibfab_topo::{LidCache, PortLabel};
use ibfab_wire::{Guid, Lid};

use super::standby::REREAD_TIMEOUT;
use crate::election::Election;
use crate::link_health::LinkHealth;
use crate::policy::SyncMessage;
use crate::shared_state::SharedState;
use crate::sweep::{SweepRequest, Sweeper, Takeover};
use crate::{Cause, Event, Job, Mode, SmpCounts};

#[derive(Debug)]
pub(super) struct Master {
    pub(super) sweeper: Sweeper,
    pub(super) link_health: LinkHealth,
    /// The files that are read again before the first sweep.
    awaited: Option<AwaitedFiles>,
    /// A sweep that must wait for the present one to end.
    next_sweep: Option<SweepRequest>,
    /// When discovery began for the next takeover or heavy sweep after a rival master.
    reading_since: (Instant, SmpCounts),
    /// A pause of this process has made the master restart its sweep, and no sweep has finished
    /// since.
    has_restarted_after_pause: bool,
    /// What the last sync message was made from: the generation of the policy, and the number of
    /// sweeps.
    published: Option<(u64, u64)>,
}

#[derive(Debug)]
struct AwaitedFiles {
    config: bool,
    lids: bool,
    until: Instant,
}

impl Master {
    pub(super) fn new(
        now: Instant,
        takeover: Takeover,
        reading_since: (Instant, SmpCounts),
        shared: &mut SharedState,
    ) -> Self {
        let (config, lids) = (shared.rereads_config, shared.config.addressing.honors_saved_lids);
        shared.events.extend(config.then_some(Event::ConfigWanted));
        shared.jobs.extend(lids.then_some(Job::LoadLids));
        shared.holds.sick.restart_waits(now);
        shared.scanner.set_clears_port_changes(shared.mode != Mode::DryRun);
        Self {
            sweeper: Sweeper::new(takeover, reading_since, shared),
            link_health: LinkHealth::new(now, shared),
            awaited: Some(AwaitedFiles { config, lids, until: now + REREAD_TIMEOUT }),
            next_sweep: None,
            reading_since,
            has_restarted_after_pause: false,
            published: None,
        }
    }

    /// Whether a sweep is under way, or waiting to begin.
    pub(super) fn is_sweeping(&self) -> bool {
        self.sweeper.cause().is_some() || self.next_sweep.is_some()
    }

    /// Does the most urgent thing that is due: traps, then a fast reroute, the present sweep,
    /// timers, and multicast joins. Returns whether it did anything.
    pub(super) fn take_step(&mut self, now: Instant, shared: &mut SharedState) -> bool {
        self.awaited.take_if(|it| !(it.config || it.lids) || it.until <= now);
        if self.awaited.is_some() {
            return false;
        }
        self.has_restarted_after_pause &= self.is_sweeping();
        let since = (now, shared.smps());
        if self.sweeper.is_open_to_reads() {
            if let Some(request) = self.next_sweep.take() {
                let since = if request.cause.trusts_nothing() { self.reading_since } else { since };
                self.sweeper.begin(request, since, shared);
            } else if (self.sweeper.cause().is_none() || !shared.scanner.is_idle())
                && shared.triggers.read_trap_sources(&mut shared.scanner)
            {
                self.sweeper.begin(SweepRequest::new(Cause::Trap), since, shared);
            }
        }
        self.sweeper.check_suspect_trunks(now, shared);
        self.sweeper.begin_fast_reroute(now, shared);
        if self.sweeper.cause().is_some() {
            return self.sweeper.advance(now, shared);
        }
        if self.sweeper.take_has_written() {
            shared.triggers.note_port_changes(&shared.scanner);
            return true;
        }
        let is_released = shared.holds.expire(now, &mut shared.events);
        let timer = shared.run_due_timers(now, true);
        let cause = if is_released { Some(Cause::HoldExpired) } else { timer };
        // Joins come last, so that a host that never stops joining cannot starve the timers.
        cause.map(|cause| self.sweeper.begin(SweepRequest::new(cause), since, shared)).is_some()
            || self.sweeper.run_background_tasks(now, shared)
            || self.sweeper.begin_registrations(now, shared)
    }

    pub(super) fn request_sweep(&mut self, request: SweepRequest) {
        self.next_sweep = Some(self.next_sweep.map_or(request, |earlier| earlier.and(request)));
    }

    pub(super) fn handle_change(
        &mut self,
        now: Instant,
        change: &Change,
        shared: &mut SharedState,
    ) {
        self.sweeper.note_change(change);
        if let Change::LinkDown(ends) | Change::LinkReset(ends) = change {
            self.link_health.perf_mgr.note_link_restart(ends);
            let SharedState { scanner, holds, config, fabric, events, .. } = shared;
            return holds.note_loss(
                now,
                ends,
                (scanner.subnet(), fabric.as_deref()),
                &config.damping,
                events,
            );
        }
        let subnet = shared.scanner.subnet();
        let device =
            |name: &PortLabel| subnet.device_by_guid(name.node().guid()).map(|id| &subnet[id]);
        match change {
            Change::Altered(port, Register::PortInfo)
                if !self.sweeper.cause().is_some_and(Cause::trusts_nothing) =>
            {
                let sm_lid = device(port)
                    .and_then(|it| Some(it.port(port.number())?.info()?.master_sm_lid()));
                let own_lid = subnet.local().and_then(|local| Some(subnet[local].info()?.lid()));
                if sm_lid.is_some_and(Lid::is_unicast) && sm_lid != own_lid {
                    self.start_over(now, shared);
                }
            }
            _ => {}
        }
    }

    /// Restarts with a heavy sweep, because another master has been at work and may have had a
    /// later policy.
    pub(super) fn succeed_rival(
        &mut self,
        now: Instant,
        displaced: Option<Guid>,
        shared: &mut SharedState,
    ) {
        self.sweeper.note_rival_master(displaced);
        self.start_over(now, shared);
    }

    /// Orders a heavy sweep after this process has been paused. The pause may have been a slow step
    /// of the sweep itself, which would recur after each restart. So from the second pause on, the
    /// present sweep is finished first.
    pub(super) fn resume(&mut self, now: Instant, shared: &mut SharedState) {
        match replace(&mut self.has_restarted_after_pause, true) {
            false => self.start_over(now, shared),
            true => self.request_sweep(SweepRequest::heavy(Cause::Rival)),
        }
    }

    fn start_over(&mut self, now: Instant, shared: &mut SharedState) {
        let cause = self.sweeper.cause().map_or(Cause::Rival, |cause| cause.and(Cause::Rival));
        self.sweeper.abandon(shared);
        self.reading_since = (now, shared.smps());
        self.request_sweep(SweepRequest::heavy(cause));
    }

    /// Returns whether the first sweep was waiting for the configuration.
    pub(super) fn end_wait_for_config(&mut self) -> bool {
        self.awaited.as_mut().is_some_and(|awaited| take(&mut awaited.config))
    }

    /// Takes the reloaded `guid2lid`. Its LIDs take precedence over those that this SM observed as
    /// a standby.
    pub(super) fn handle_lids_loaded(&mut self, saved: &LidCache, shared: &mut SharedState) {
        if self.awaited.as_mut().is_some_and(|awaited| take(&mut awaited.lids)) {
            let subnet = shared.subnet();
            if saved.iter().any(|(guid, _)| subnet.port_by_guid(guid).is_some()) {
                shared.saved.lids = crate::store::layered([saved, &shared.saved.lids]);
            }
        }
    }

    /// Offers a new sync message to the standbys as soon as the policy changes, and again when a
    /// sweep has written it.
    pub(super) fn publish_sync_message(
        &mut self,
        now: Instant,
        shared: &SharedState,
        election: &mut Election,
    ) {
        let Some((swept_generation, sweeps)) = self.sweeper.swept() else { return };
        let version = Some((shared.policy.generation(), sweeps));
        if self.published != version && election.is_sync_message_wanted() {
            self.published = version;
            let (ports, holds) = ((shared.subnet(), &shared.saved.lids), shared.holds.share(now));
            election.publish(
                SyncMessage::new(&shared.policy, swept_generation, ports, holds).to_bytes(),
            );
        }
    }

    /// When the wait for the files ends.
    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.awaited.as_ref().map(|awaited| awaited.until)
    }
}
