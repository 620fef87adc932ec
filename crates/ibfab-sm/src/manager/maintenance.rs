//! The SM's methods for cable maintenance: the PerfMgr's verdicts, and an operator's drains.

use std::time::Duration;

use ibfab_health::{PerformanceManager, Verdict};
use ibfab_mad::Instant;
use ibfab_topo::{Fabric, Port};

use super::SubnetManager;
use super::role::Role;
use crate::holds::{cables_of, node_named};
use crate::sweep::SweepRequest;
use crate::{Cause, Drain, Hold, Mode};

/// How long a drain waits for the standbys to acknowledge it.
const SYNC_TIMEOUT: Duration = Duration::from_secs(15);

/// Why [`SubnetManager::drain`] has changed nothing, or a drain is not in force.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not draining {drain}: {reason}")]
#[non_exhaustive]
pub struct DrainError {
    /// The drain.
    pub drain: Drain,
    /// Why not.
    pub reason: String,
    /// The name leads to no node, to several, or to no such port.
    pub is_misnamed: bool,
}

impl SubnetManager {
    /// The performance manager of a master, unless health is off.
    #[doc(alias = "PerfMgr")]
    pub fn health(&self) -> Option<&PerformanceManager> {
        let is_on = self.config().health.mode != ibfab_health::Mode::Off;
        self.role.master().filter(|_| is_on).map(|master| &master.link_health.perf_mgr)
    }

    /// Every cable that the master finds unhealthy, worst first, with what the master has done
    /// about it.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        let master = self.health().and(self.role.master());
        master.into_iter().flat_map(|master| master.link_health.verdicts(&self.shared))
    }

    /// Keeps the routes away from a switch or a cable until [`release`](Self::release), and returns
    /// the cables. The drain is part of the policy, so it outlives a restart and a takeover.
    ///
    /// # Errors
    /// If this is not the master, there is no such cable, or a host would be stranded.
    pub fn drain(&mut self, now: Instant, drain: Drain) -> Result<Vec<Hold>, DrainError> {
        let is_misnamed = self.fabric().is_some_and(|fabric| {
            let node = node_named(fabric, &self.config().node_names, &drain.node);
            !node.is_ok_and(|node| drain.port.is_none_or(|port| node.port(port).is_some()))
        });
        let refusal = |reason: String| DrainError { drain: drain.clone(), reason, is_misnamed };
        let fabric = self.role.master().and(self.shared.fabric.clone());
        let fabric = fabric.ok_or_else(|| refusal("this is no master of a subnet yet".into()))?;
        let shared = &mut self.shared;
        let (drains, names) = (shared.policy.drains(), &shared.config.node_names);
        let holds = shared.holds.admit(&fabric, &drain, drains, names).map_err(refusal)?;
        shared.update_policy(|record, _| record.add_drain(drain));
        shared.save_policy();
        self.role.master_mut().into_iter().for_each(|master| master.link_health.last_drain = now);
        self.request_sweep(SweepRequest::new(Cause::Operator));
        self.advance(now);
        Ok(holds)
    }

    /// Whether no route crosses what a drain names, by the LFTs that the switches have confirmed.
    /// The one cable over which a drained switch is managed does not count. The standbys first get
    /// some seconds to acknowledge the drain, so that it outlives the master.
    ///
    /// # Errors
    /// If the drain is not in force, so that there is nothing to wait for.
    pub fn is_drained(&self, drain: &Drain) -> Result<bool, DrainError> {
        let (holds, names) = (&self.shared.holds, &self.config().node_names);
        let refusal = |reason: &str| DrainError {
            drain: drain.clone(),
            reason: reason.into(),
            is_misnamed: false,
        };
        if !self.policy().drains().contains(drain) {
            return Err(refusal("it has been released"));
        }
        let swept = self.sweeper().and_then(|sweeper| sweeper.swept());
        let is_swept =
            swept.is_some_and(|(generation, _)| generation == self.policy().generation());
        let has_waited = self
            .role
            .master()
            .is_some_and(|it| self.last_input - it.link_health.last_drain > SYNC_TIMEOUT);
        let is_noted = has_waited || self.election.are_standbys_synced();
        let Some(fabric) = self.fabric().filter(|_| is_swept && is_noted) else { return Ok(false) };
        // A node that has gone meanwhile carries nothing.
        let Ok(cables) = cables_of(fabric, names, drain) else { return Ok(true) };
        if let Some((_, reason)) = holds.refused().find(|(it, _)| *it == drain) {
            return Err(refusal(reason));
        }
        let drained = node_named(fabric, names, &drain.node).map(|node| node.guid()).ok();
        let is_drained = |port: &ibfab_topo::PortLabel| {
            Some(port.node().guid()) == drained && drain.port.is_none_or(|it| it == port.number())
        };
        if let Some(port) = self.shared.silent.facing_switches(self.subnet()).find(is_drained) {
            return Err(refusal(&format!(
                "the switch behind {port} does not answer, so its routes cannot be moved"
            )));
        }
        let (kept, idle): (Vec<_>, Vec<_>) =
            cables.into_iter().partition(|&it| holds.is_needed(it));
        if drain.port.is_some() && !kept.is_empty() {
            return Err(refusal("it is the only way to a switch, so it stays in use"));
        }
        Ok(!idle
            .into_iter()
            .flat_map(|cable| cable.ends())
            .any(|end| self.forwards_to(fabric, end)))
    }

    fn forwards_to(&self, fabric: &Fabric, port: Port<'_>) -> bool {
        let subnet = self.subnet();
        let Some(switch) = subnet.device_by_guid(port.node().guid()) else { return false };
        let table = subnet[switch].forwarding_table();
        let mut entries = (0..).zip(table).filter(|&(_, exit)| exit == port.number().get());
        entries.any(|(lid, _)| fabric.port_by_lid(ibfab_wire::Lid::new(lid)).is_some())
    }

    /// Whether the PerfMgr may send: between sweeps, and while a sweep waits only for slow or
    /// silent nodes, which can take a minute.
    pub(super) fn may_run_perf_mgr(&self) -> bool {
        let (Some(sweeper), scanner) = (self.sweeper(), &self.shared.scanner) else { return false };
        let is_waiting = match scanner.is_idle() {
            true => !self.is_sweeping(),
            false => scanner.is_stalled() && !sweeper.is_routing_in_time(self.last_input),
        };
        self.shared.mode == Mode::Daemon
            && is_waiting
            && !(self.is_stopped || sweeper.is_writing() || self.election.is_leaving())
            && self.may_write()
    }

    /// Lets the PerfMgr act, and stores any change in the holds. It is called after every input.
    pub(super) fn step_link_health(&mut self, now: Instant) {
        let has_turn = self.may_run_perf_mgr();
        if let Role::Master(master) = &mut self.role {
            master.link_health.take_step(
                now,
                has_turn.then_some(&master.sweeper),
                &mut self.shared,
            );
        }
        if let Some(holds) = self.shared.holds.take_changes(&self.shared.config.damping) {
            self.shared.saved.policy.holds = holds;
            self.shared.save_policy();
        }
    }
}
