//! The roles of an SM, and how it passes from one to the next.
//!
//! Each role owns what only it needs. Only a [`Master`] has a writer, so no other can send a Set.

use std::mem::replace;

use ibfab_mad::Instant;
use ibfab_scan::{Change, Register};
use ibfab_wire::smp::SmState;

use super::SubnetManager;
use super::discovering::{Discovering, DiscoveryProgress};
use super::master::Master;
use super::standby::Standby;
use crate::cached::has_link;
use crate::election::{ElectionSignal, SweepProgress};
use crate::sweep::{SweepRequest, Takeover, TakeoverStart};
use crate::{Cause, Event, Mode, Peer};

#[derive(Debug)]
pub(super) enum Role {
    Discovering(Discovering),
    /// The role of an SM in the Standby or the Not Active state.
    Standby(Box<Standby>),
    /// The role of a master, and of a dry run, whose writer sends nothing.
    Master(Box<Master>),
}

impl Role {
    pub(super) fn master(&self) -> Option<&Master> {
        if let Self::Master(master) = self { Some(master) } else { None }
    }

    pub(super) fn master_mut(&mut self) -> Option<&mut Master> {
        if let Self::Master(master) = self { Some(master) } else { None }
    }
}

impl SubnetManager {
    pub(super) fn may_write(&self) -> bool {
        self.shared.mode == Mode::DryRun || self.election.may_configure()
    }

    /// Whether SMPs are in flight, so that there is nothing to decide yet.
    pub(super) fn is_busy(&self) -> bool {
        !self.shared.scanner.is_idle() || self.sweeper().is_some_and(|it| it.is_writing())
    }

    /// Does whatever can be done now. It follows every input.
    pub(super) fn advance(&mut self, now: Instant) {
        self.election.note_pause(now - replace(&mut self.last_input, now));
        let work = self.shared.work_done();
        if replace(&mut self.work_counted, work) != work
            || self.sweeper().is_some_and(|sweeper| sweeper.is_routing_in_time(now))
        {
            self.election.note_progress();
        }
        while !self.is_stopped && self.take_step(now) {}
        self.step_link_health(now);
    }

    fn take_step(&mut self, now: Instant) -> bool {
        if self.shared.scanner.is_idle() {
            self.handle_scan_results(now);
        }
        if self.shared.mode != Mode::DryRun {
            self.election.decide(now, self.progress(), &mut self.shared.events);
        }
        if let Some(signal) = self.election.poll_signal() {
            self.handle_signal(now, signal);
            return true;
        }
        if self.is_finished() {
            self.is_stopped = true;
            self.role.master_mut().into_iter().for_each(|master| master.sweeper.abandon_jobs());
            self.shared.events.push_back(Event::Stopped);
            return false;
        }
        let may_write = self.may_write();
        let Self { shared, election, role, .. } = self;
        match role {
            Role::Master(master) => {
                if let Some(displaced) = master.sweeper.take_give_back_to() {
                    election.give_back(now, displaced, &mut shared.events);
                    return true;
                }
                master.publish_sync_message(now, shared, election);
                may_write && master.take_step(now, shared)
            }
            _ if election.is_leaving() => false,
            Role::Standby(standby) => {
                let has_stepped = standby.take_step(now, shared, election);
                let is_previewing = shared.mode == Mode::DryRun && !has_stepped;
                if is_previewing && standby.is_ready(now, shared) {
                    self.enter(now, SmState::Master);
                    return true;
                }
                has_stepped
            }
            Role::Discovering(discovering) => match discovering.take_step(now, shared) {
                DiscoveryProgress::Read => self.act_on_discovery(now),
                outcome => outcome == DiscoveryProgress::Stepped,
            },
        }
    }

    /// Chooses the role after discovery for an SM that takes no part in the election: a dry run, or
    /// an SM that is Not Active.
    fn act_on_discovery(&mut self, now: Instant) -> bool {
        let state = match (self.shared.mode, self.state()) {
            (Mode::DryRun, _) if self.election.is_waiting() => return false,
            (Mode::DryRun, _) if self.election.observe_master() => SmState::Standby,
            (Mode::DryRun, _) => SmState::Master,
            (_, SmState::NotActive) => SmState::NotActive,
            _ => return false,
        };
        self.enter(now, state);
        true
    }

    fn progress(&self) -> SweepProgress {
        match &self.role {
            Role::Master(master) if !master.is_sweeping() && self.shared.mode == Mode::Daemon => {
                SweepProgress::Settled
            }
            Role::Discovering(discovering) if !discovering.has_read(&self.shared) => {
                SweepProgress::Reading
            }
            _ => SweepProgress::Read,
        }
    }

    fn is_finished(&self) -> bool {
        let awaits_link = matches!(&self.role, Role::Discovering(it) if it.awaits_link());
        match self.shared.mode {
            _ if self.election.has_left() => true,
            Mode::Daemon => false,
            _ if self.last_sweep().is_some() || awaits_link => true,
            Mode::DryRun => false,
            Mode::Once => {
                self.state() == SmState::NotActive || self.peers().any(Peer::is_live_master)
            }
        }
    }

    /// Acts on the changes that the scanner has found, now that the scan has ended.
    fn handle_scan_results(&mut self, now: Instant) {
        while let Some(change) = self.shared.scanner.poll_change() {
            if let Some(master) = self.role.master_mut() {
                master.handle_change(now, &change, &mut self.shared);
                // A node that the first sweep leaves out was never reported as being there.
                if self.shared.fabric.is_some() || !matches!(change, Change::Left(_)) {
                    self.shared.events.push_back(Event::Change(change));
                }
            }
        }
        if !self.has_read_subnet && has_link(self.subnet()) {
            self.has_read_subnet = true;
            self.shared.forget_other_subnet();
        }
        let subnet = self.shared.subnet();
        if !self.is_busy() && subnet.revision_apart_from_lfts() != self.peers_revision {
            self.peers_revision = subnet.revision_apart_from_lfts();
            self.election.update_peers(now, subnet);
        }
    }

    fn handle_signal(&mut self, now: Instant, signal: ElectionSignal) {
        let shared = &mut self.shared;
        match (signal, &mut self.role) {
            (ElectionSignal::Became(state), _) => self.enter(now, state),
            (ElectionSignal::RivalHasGone, Role::Master(master)) => {
                master.succeed_rival(now, self.election.take_displaced(), shared);
            }
            (ElectionSignal::PauseIsOver, Role::Master(master)) => master.resume(now, shared),
            (ElectionSignal::UnknownMaster, Role::Master(master)) => {
                master.request_sweep(SweepRequest::heavy(Cause::Trap));
            }
            (ElectionSignal::Suspect(peer), Role::Discovering(_) | Role::Standby(_)) => {
                // The master may have changed the M_Key, and the files then have the new one.
                let is_locked = shared.policy.protection().level > 0;
                shared
                    .events
                    .extend((is_locked && shared.rereads_config).then_some(Event::ConfigWanted));
                if let Some(place) = shared.subnet().port_by_guid(peer) {
                    shared.scanner.check_route(place);
                    // The port's IsSM bit tells whether a master that is not an ibfab is only busy.
                    if !self.election.is_ibfab(peer) {
                        shared.scanner.read(place.item(Register::PortInfo));
                    }
                }
            }
            // A broken directed route that is found during the wait costs no timeout in the
            // takeover.
            (ElectionSignal::TakeoverLikely, Role::Standby(_)) => shared.scanner.check_all_routes(),
            _ => {}
        }
    }

    fn enter(&mut self, now: Instant, state: SmState) {
        let Self { shared, election, role, .. } = self;
        let (start, since) = match role {
            Role::Discovering(discovering) => (discovering.start(), discovering.since()),
            _ => (TakeoverStart::RereadAndClaim, (now, shared.smps())),
        };
        shared.scanner.set_clears_port_changes(false);
        shared.triggers.restart_timers(now, &shared.scanner);
        *role = match state {
            SmState::Master => {
                let takeover = Takeover { start, has_met_master: election.has_met_master() };
                Role::Master(Box::new(Master::new(now, takeover, since, shared)))
            }
            SmState::Discovering => Role::Discovering(match election.dead_master() {
                Some(dead_master) => Discovering::end_ports(now, dead_master, shared),
                None => Discovering::everything(now, shared),
            }),
            _ => Role::Standby(Box::new(Standby::new(now, role.master().is_some(), shared))),
        };
    }
}
