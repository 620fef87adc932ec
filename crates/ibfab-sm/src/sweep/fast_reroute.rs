//! Fast reroute: whatever the master is doing, it routes round a lost trunk (a link between
//! switches) as soon as it knows of the loss.
//!
//! A fast reroute takes the graph that was last routed, removes the lost trunks, and repairs only
//! the broken routes. It needs no LID assignment, no policy and no finished scan. The interrupted
//! sweep then starts again and does the rest. If a switch is late in answering a Set, the fast
//! reroute starts again and writes that switch's LFT last.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_scan::{DevicePort, Subnet};
use ibfab_topo::{Cable, Fabric, Port};
use ibfab_wire::Guid;
use ibfab_wire::smp::PortState;

use super::silent_switches::{leads_to_silent_switch, silent_switches};
use super::steps::{FAST_REROUTE_STEPS, STEPS, Step};
use super::{Awaited, Sweep, Sweeper};
use crate::Cause;
use crate::shared_state::SharedState;

/// How long to wait after a loss has been found for the rest of the scan, which may find more.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// How long Sets that are in flight get to arrive, so that Gets do not overrun their switches.
const DRAIN_TIME: Duration = Duration::from_millis(1);

/// After each check of trunks the sweep may go on for this long, however many traps arrive.
const SWEEP_TURN: Duration = Duration::from_millis(20);

/// If more switches than this are late, no single switch is at fault, and all of them are waited
/// for.
const MOST_LATE_SWITCHES: usize = 4;

#[derive(Debug, Default)]

/// The state that decides when a fast reroute begins.
pub(super) struct FastReroute {
    /// The scanner's count of lost trunks.
    losses: u64,
    /// When the latest loss was found, if it is still to be routed round.
    found: Option<Instant>,
    /// While this is set, Sets are held back so that the trunks of the switches that sent traps can
    /// be read. Those reads may begin at this time.
    trunk_check: Option<Instant>,
    next_trunk_check: Instant,
    /// The switches that the present fast reroute does not wait for.
    pub(super) late: BTreeSet<Guid>,
    /// Since when the fast reroute has been waiting only for late switches that are not yet in
    /// `late`.
    held_up: Option<Instant>,
}

impl Sweeper {
    /// Reads the trunks of the switches that have sent a trap during a sweep. A sweep follows traps
    /// in full only before it starts to write. After that, it looks only for lost trunks.
    pub(crate) fn check_suspect_trunks(&mut self, now: Instant, shared: &mut SharedState) {
        if self.fast_reroute.trunk_check.is_some_and(|start| start <= now)
            && shared.scanner.is_stalled()
        {
            (self.fast_reroute.trunk_check, self.fast_reroute.next_trunk_check) =
                (None, now + SWEEP_TURN);
        }
        if self.next_trunk_check(shared).is_some_and(|due| due <= now)
            && shared.triggers.check_trunks(&mut shared.scanner)
        {
            let is_writing = self.writer.expects_answers();
            self.fast_reroute.trunk_check = Some(if is_writing { now + DRAIN_TIME } else { now });
        }
    }

    fn next_trunk_check(&self, shared: &SharedState) -> Option<Instant> {
        let is_due = self.sweep.is_some()
            && self.may_fast_reroute()
            && self.fast_reroute.trunk_check.is_none();
        (is_due && shared.triggers.suspects_trunks(&shared.scanner))
            .then_some(self.fast_reroute.next_trunk_check)
    }

    /// Whether a fast reroute may begin. One that is under way is interrupted only if it is stuck,
    /// because otherwise a series of losses could keep it from ever ending.
    fn may_fast_reroute(&self) -> bool {
        let is_stuck = self.is_writing() && !self.writer.expects_answers();
        self.plan.routed.is_some()
            && (is_stuck || !self.sweep.as_ref().is_some_and(Sweep::is_fast_reroute))
    }

    /// Whether the writer may send, and whether the scanner may. They take turns, since each may
    /// have as many requests in flight to a switch as that can hold.
    pub(super) fn turns(&self, now: Instant) -> (bool, bool) {
        match self.fast_reroute.trunk_check {
            Some(start) => (false, start <= now),
            None => (true, !self.writer.expects_answers()),
        }
    }

    pub(crate) fn fast_reroute_timeout(
        &self,
        last_input: Instant,
        shared: &SharedState,
    ) -> Option<Instant> {
        let FastReroute { found, trunk_check, held_up, .. } = self.fast_reroute;
        let start = found.filter(|_| self.may_fast_reroute()).map(|found| found + LONGEST_WAIT);
        let trunk_check = trunk_check.filter(|&start| last_input < start);
        let restart = held_up.map_or(last_input, |since| since + LONGEST_WAIT);
        let restart = self.is_held_up(shared.subnet()).then_some(restart);
        [start, restart, trunk_check, self.next_trunk_check(shared)].into_iter().flatten().min()
    }

    /// Interrupts the sweep and starts a fast reroute, if routes lead into a trunk that is now
    /// known to be lost.
    pub(crate) fn begin_fast_reroute(&mut self, now: Instant, shared: &mut SharedState) {
        let losses = shared.scanner.trunks_lost();
        if std::mem::replace(&mut self.fast_reroute.losses, losses) != losses {
            self.fast_reroute.found = Some(now);
        }
        let is_known = |found| shared.scanner.is_stalled() || found + LONGEST_WAIT <= now;
        // A retry takes another route, and has this long to show that the switch was not to blame.
        let held_up =
            self.is_held_up(shared.subnet()).then(|| self.fast_reroute.held_up.unwrap_or(now));
        self.fast_reroute.held_up = held_up;
        let must_restart = held_up.is_some_and(|since| since + LONGEST_WAIT <= now);
        if !(must_restart
            || (self.fast_reroute.found.is_some_and(is_known) && self.may_fast_reroute()))
        {
            return;
        }
        self.fast_reroute.found = None;
        let unchanged =
            || Some(Arc::clone(&self.plan.routed.as_ref()?.fabric)).filter(|_| must_restart);
        let Some(fabric) =
            self.fabric_without_lost_trunks(shared.subnet()).map(Arc::new).or_else(unchanged)
        else {
            return;
        };

        if !self.sweep.as_ref().is_some_and(Sweep::is_fast_reroute) {
            self.fast_reroute.late.clear();
        }
        self.fast_reroute.late =
            self.late_switches(shared.subnet(), must_restart).unwrap_or_default();
        (self.fast_reroute.trunk_check, self.fast_reroute.held_up) = (None, None);
        self.writer.interrupt(&mut shared.scanner);
        let mut sweep =
            self.sweep.take().unwrap_or_else(|| Sweep::new(Cause::Trap, &[], (now, shared.smps())));
        let rediscovery = sweep.steps.iter().copied().find(|step| matches!(step, Step::Rediscover));
        sweep.steps = FAST_REROUTE_STEPS
            .iter()
            .copied()
            .chain(rediscovery)
            .chain(STEPS.iter().copied())
            .collect();
        (sweep.planned_shape, sweep.round, sweep.awaited) = (None, 0, Awaited::Nothing);
        (sweep.report.error, sweep.report.unwritten, sweep.unwritten) = (None, 0, None);
        self.last.revision = None;
        self.route_round_losses(fabric, &mut sweep, now, shared);
        self.sweep = Some(sweep);
    }

    /// Whether the fast reroute is waiting only for a few late switches, and has not yet been
    /// planned round all of them.
    fn is_held_up(&self, subnet: &Subnet) -> bool {
        let is_news =
            |id| subnet.device(id).is_some_and(|it| !self.fast_reroute.late.contains(&it.guid()));
        self.sweep.as_ref().is_some_and(Sweep::is_fast_reroute)
            && self.writer.late_nodes().any(|id| is_news(id) && subnet[id].is_switch())
            && self.late_switches(subnet, true).is_some()
    }

    /// The switches that are known to be slow or silent, unless there are too many.
    fn late_switches(&self, subnet: &Subnet, counts_sets: bool) -> Option<BTreeSet<Guid>> {
        let slow = subnet.switches().map(|(id, _)| id).filter(|&id| self.writer.is_slow(id));
        let unanswered = self.writer.late_nodes().filter(|_| counts_sets);
        let late = slow.chain(unanswered).chain(subnet.unresponsive_switches());
        let late = late.filter_map(|id| subnet.device(id).filter(|it| it.is_switch()));
        let all: BTreeSet<_> =
            late.map(|it| it.guid()).chain(self.fast_reroute.late.iter().copied()).collect();
        (all.len() <= MOST_LATE_SWITCHES).then_some(all)
    }

    /// The routed graph without the trunks that carry nothing now, if there are any.
    fn fabric_without_lost_trunks(&self, subnet: &Subnet) -> Option<Fabric> {
        let fabric = &self.plan.routed.as_ref()?.fabric;
        // Without a change of routes under way, an Armed trunk is about to be Active.
        let least = if self.plan.stages.is_empty() { PortState::Armed } else { PortState::Active };
        let ids: Vec<_> = fabric.switches().map(|it| subnet.device_by_guid(it.guid())).collect();
        let place_of = |port: Port<'_>| {
            let id = ids[port.node().id().index()]?;
            subnet[id]
                .port(port.number())
                .filter(|it| it.state() >= least)
                .map(|_| id.port(port.number()))
        };
        let silent = silent_switches(subnet, fabric);
        let is_silent = |end: Port<'_>| silent.contains_key(&end.node().id());
        let is_lost = |cable: &Cable<'_>| match (cable.ends().map(place_of), cable.ends()) {
            ([Some(near), Some(far)], _) => subnet[near].peer() != Some(far),
            (_, [near, far] | [far, near]) if is_silent(far) => {
                !(is_silent(near) || leads_to_silent_switch(subnet, near))
            }
            _ => true,
        };
        // Each switch's own ports are looked at together, which is kind to the CPU cache.
        let mut suspects = Vec::new();
        for (switch, id) in fabric.switches().zip(&ids) {
            let device = id.map(|id| &subnet[id]);
            for (near, far) in switch.links() {
                let Some(far_id) = ids.get(far.node().id().index()) else { continue };
                let port = device.and_then(|device| device.port(near.number()));
                let peer = port.filter(|port| port.state() >= least).and_then(DevicePort::peer);
                if peer.is_none() || peer != far_id.map(|id| id.port(far.number())) {
                    suspects.extend(near.cable());
                }
            }
        }
        let lost: Vec<_> =
            suspects.into_iter().filter(is_lost).map(|it| it.ends()[0].id()).collect();
        let origin = fabric.origin().filter(|_| !lost.is_empty())?;
        let own_switch = origin.peer().unwrap_or(origin).node().id();
        Some(fabric.without_cables(lost).part_around(own_switch))
    }
}

impl Sweep {
    pub(super) fn is_fast_reroute(&self) -> bool {
        self.steps
            .iter()
            .take(FAST_REROUTE_STEPS.len())
            .any(|step| matches!(step, Step::EndFastReroute))
    }
}
