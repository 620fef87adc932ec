//! Applies a reloaded configuration to the manager, and tells the operator what came of it.

use ibfab_mad::Transport;
use ibfab_sm::{Cause, Event, SubnetManager};
use tracing::warn;

use super::Daemon;
use crate::control::Refusal;
use crate::reload::{PendingReload, ReloadOrigin, ReloadOutcome, Reloaded};

impl<T: Transport> Daemon<T> {
    /// Starts a reload that the manager asks for, and answers the operators who wait for a sweep.
    pub(super) fn advance_reloads(&mut self, event: &Event) {
        match event {
            Event::ConfigWanted if self.start_reload(ReloadOrigin::Manager).is_err() => {
                self.runner.command(|manager, now| manager.handle_config(now, None));
            }
            Event::RoleChanged { .. } => {
                self.pending_reloads.drain(..).for_each(|it| it.answer(None))
            }
            Event::Swept(sweep)
                if matches!(sweep.cause, Cause::Operator | Cause::Rival | Cause::Takeover) =>
            {
                let served =
                    self.pending_reloads.extract_if(.., |it| it.generation <= sweep.generation);
                served.for_each(|it| it.answer(Some(sweep)));
            }
            _ => {}
        }
    }

    /// Asks the reload thread to read the files.
    pub(super) fn start_reload(&self, origin: ReloadOrigin) -> Result<(), Refusal> {
        let busy = |_| Refusal::failed("earlier reloads have not ended; try again");
        self.reloads.try_send((origin, self.settings.clone())).map_err(busy)
    }

    /// Takes the reload thread's result.
    pub(super) fn finish_reload(&mut self, outcome: ReloadOutcome, origin: ReloadOrigin) {
        match (outcome, origin) {
            (outcome, ReloadOrigin::Manager) => self.hand_config_to_manager(outcome.ok()),
            (Ok(reloaded), origin) => self.apply_reload(&reloaded, origin),
            (Err(refusal), origin) => {
                self.counts.failed_reloads += 1;
                if let ReloadOrigin::Reload(reply) | ReloadOrigin::Reset(reply) = origin {
                    _ = reply.send(Err(refusal));
                }
            }
        }
    }

    /// Gives the manager the files as they are now, which it asks for when it takes over. It keeps
    /// the LFTs that it finds on the switches, even if the files name another routing engine.
    fn hand_config_to_manager(&mut self, reloaded: Option<Box<Reloaded>>) {
        let config = reloaded.as_ref().map(|it| it.settings.config.clone());
        if let Some(reloaded) = reloaded.filter(|_| self.is_master()) {
            self.settings = reloaded.settings;
            self.reopen_log();
        }
        self.runner.command(|manager, now| manager.handle_config(now, config));
    }

    fn apply_reload(&mut self, reloaded: &Reloaded, origin: ReloadOrigin) {
        // A standby need not reroute: when it takes over, it adopts the master's LFTs.
        let must_reroute =
            self.is_master() && reloaded.settings.routes_differently_from(&self.settings);
        self.settings = reloaded.settings.clone();
        self.reopen_log();
        let mut lines = reloaded.announce(must_reroute);
        let earlier_drains = self.runner.manager().policy().drains().to_vec();
        self.runner.command(|manager, now| manager.reconfigure(now, self.settings.config.clone()));
        if matches!(origin, ReloadOrigin::Reset(_)) {
            warn!(
                event = "policy",
                "an operator has reset the policy to the files and the defaults"
            );
            self.runner.command(SubnetManager::reset_policy);
        }
        if must_reroute {
            self.runner.command(SubnetManager::reroute);
        }

        let (ReloadOrigin::Reload(reply) | ReloadOrigin::Reset(reply)) = origin else { return };
        let policy = self.runner.manager().policy();
        lines.push(format!("policy {policy}"));
        let new_drains =
            policy.drains().iter().filter(|it| !earlier_drains.contains(it)).cloned().collect();
        let pending = PendingReload { reply, lines, generation: policy.generation(), new_drains };
        if self.is_master() { self.pending_reloads.push(pending) } else { pending.answer(None) }
    }
}
