//! Takes a sweep from one step to the next.

use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_scan::{Place, Register, Subnet};
use ibfab_wire::smp::PortState;

use super::batch::{PendingSet, RuleContext, SmpBatch};
use super::rules::{isolation, lft, links};
use super::steps::{Rule, STEPS, Step};
use super::writer::exists;
use super::{Awaited, Sweep, Sweeper, lid_assignment, reread_end_ports};
use crate::cached::has_link;
use crate::event::Events;
use crate::shared_state::SharedState;
use crate::{Event, Job, Mode, Phase, SweepError, Warning};

/// How often a rule's Sets are tried, each time with the window's own retries.
const ROUNDS: u8 = 6;

/// How often a sweep starts over because the subnet changed under it, before it ends and leaves
/// the rest to the next.
const RESTARTS: u8 = 8;

/// A disk that takes longer than this to save the keys must not hold up the subnet.
const KEY_SAVE_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a restarted link gets to come back to Init.
const LINK_RESTART_TIME: Duration = Duration::from_secs(1);

impl Sweeper {
    /// Takes one step, if the sweep is not waiting for something. Returns whether it did.
    pub(crate) fn advance(&mut self, now: Instant, shared: &mut SharedState) -> bool {
        self.writer.follow(shared.subnet());
        let (is_writing, is_reading) = (self.is_writing(), !shared.scanner.is_idle());
        let is_held_up = |sweep: &Sweep| is_writing || (is_reading && !sweep.is_fast_reroute());
        let Some(mut sweep) = self.sweep.take_if(|sweep| sweep.is_ready(now) && !is_held_up(sweep))
        else {
            return false;
        };
        sweep.awaited = Awaited::Nothing;
        if self.follow_up_round(&mut sweep, shared) && !sweep.is_fast_reroute() {
            self.sweep = Some(sweep);
            return true;
        }
        self.restart_if_overtaken(&mut sweep, shared);
        match sweep.steps.front().copied() {
            Some(Step::AdoptPolicy) if self.last.revision == Some(shared.subnet().revision()) => {}
            Some(Step::FinishRegistrations) => self.finish_registrations(sweep, now, shared),
            Some(step) => {
                self.take_step(step, &mut sweep, now, shared);
                self.sweep = Some(sweep);
            }
            None => self.finish(sweep, now, shared),
        }
        true
    }

    /// Reads what the last round asked for, and whatever it failed to write, which also finds out
    /// whether the node is still there. Returns whether there was anything to read.
    fn follow_up_round(&mut self, sweep: &mut Sweep, shared: &mut SharedState) -> bool {
        let scanner = &mut shared.scanner;
        for place in take(&mut self.writer.reregistered) {
            self.plan.registered.insert(place, scanner.subnet()[place].epoch());
        }
        for (item, status) in take(&mut self.writer.failures) {
            sweep.last_failure = Some((item, status));
            scanner.forget(item);
            sweep.reads.push(item);
            if let (Register::PortInfo, Some(peer)) =
                (item.register, scanner.subnet()[item.place].peer())
            {
                sweep.reads.push(peer.item(Register::PortInfo));
            }
        }
        sweep.reads.retain(|item| exists(scanner.subnet(), item.place));
        take(&mut sweep.reads).into_iter().for_each(|item| scanner.read(item));
        !scanner.is_idle()
    }

    /// Restarts the sweep if the topology or the policy has changed since its plan was made.
    fn restart_if_overtaken(&mut self, sweep: &mut Sweep, shared: &SharedState) {
        let is_overtaken = |planned| {
            planned != shared.subnet().shape_revision()
                || sweep.is_disturbed
                || sweep.report.generation != shared.policy.generation()
        };
        if sweep.planned_shape.is_some_and(is_overtaken) {
            (sweep.planned_shape, sweep.round, sweep.last_failure) = (None, 0, None);
            sweep.restarts += 1;
            sweep.steps.clear();
            if sweep.restarts <= RESTARTS {
                sweep.steps.extend(STEPS);
                (sweep.report.unwritten, sweep.unwritten) = (0, None);
            } else {
                sweep.report.error = Some(SweepError::Unsteady);
            }
        }
    }

    fn take_step(&mut self, step: Step, sweep: &mut Sweep, now: Instant, shared: &mut SharedState) {
        let mut is_done = true;
        match step {
            Step::Phase(phase) => sweep.announce(phase, &mut shared.events),
            Step::Apply(rule) => is_done = self.apply(rule, sweep, now, shared),
            Step::RereadEndPorts => reread_end_ports(&mut shared.scanner, |_| true),
            Step::Rediscover => {
                sweep.announce(Phase::Discovery, &mut shared.events);
                shared.scanner.forget_tables();
                shared.scanner.readmit();
                shared.scanner.discover();
            }
            Step::AdoptPolicy => {
                is_done = !has_link(shared.subnet()) || self.adoption.adopt(shared)
            }
            Step::Plan => self.make_plan(sweep, shared),
            Step::SaveKeys => self.save_keys(sweep, now, shared),
            Step::TakeExposedLinksDown => self.take_exposed_links_down(sweep, now, shared),
            Step::RestartLinks => self.restart_resized_links(sweep, now, shared),
            Step::Route => self.start_routing(sweep, now, shared),
            Step::StartSa => self.start_sa(now, shared),
            Step::UpdateSa => self.update_sa_for_new_ports(now, shared),
            Step::PlanRegistrations => is_done = self.plan_registrations(sweep, now, shared),
            Step::CheckTrees => self.check_trees(sweep),
            Step::EndFastReroute | Step::FinishRegistrations => {}
            Step::WriteLftStages => {
                if self.apply(lft::write_stage, sweep, now, shared) {
                    self.plan.stages.pop_front();
                }
                is_done = self.plan.stages.is_empty();
            }
        }
        if is_done {
            sweep.steps.pop_front();
        }
    }

    /// Applies a rule once, and gives the writer the Sets that result. Returns whether the step is
    /// finished.
    fn apply(
        &mut self,
        rule: Rule,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) -> bool {
        let subnet = shared.subnet();
        let mut batch = SmpBatch::new(subnet, &self.writer.ignored, sweep.round);
        rule(RuleContext::new(shared, &self.plan), &mut batch);
        let SmpBatch { reads, writes, .. } = batch;

        let is_given_up = |write: &PendingSet| {
            self.writer.has_given_up_on(subnet[write.item.place.device].guid())
        };
        if reads.is_empty() && (sweep.round >= ROUNDS || writes.iter().all(is_given_up)) {
            sweep.note_unwritten(&writes, subnet);
            sweep.round = 0;
            return true;
        }
        (sweep.round, sweep.reads) = (sweep.round + 1, reads);
        self.expect_joins(&writes, shared.subnet());
        self.forget_returning_hosts(&writes, now, shared);
        for write in writes {
            self.writer.push(write, &mut shared.scanner, &mut shared.events);
        }
        false
    }

    fn make_plan(&mut self, sweep: &mut Sweep, shared: &mut SharedState) {
        let subnet = shared.subnet();
        (sweep.planned_shape, sweep.is_disturbed) = (Some(subnet.shape_revision()), false);
        sweep.report.generation = shared.policy.generation();
        if !has_link(subnet) {
            return sweep.fail(SweepError::LocalPortDown);
        }
        if let Err(error) = shared.config.check() {
            return sweep.fail(error.into());
        }
        match self.plan.assign_lids(shared) {
            // The cached subnet changes, and so the sweep starts over.
            Ok(None) => {}
            Ok(Some(lids)) => {
                // Those that were left out may fit where others have gone.
                let end_ports = lids.kept + lids.restored + lids.new;
                if end_ports < std::mem::replace(&mut self.last.end_ports, end_ports) {
                    shared.scanner.readmit();
                }
                sweep.report.lids_assigned =
                    sweep.report.lids_assigned.max(lids.new + lids.restored);
                lids.conflicts.into_iter().for_each(|it| shared.warn(Warning::LidChanged(it)));
                if lids.cache_changed {
                    shared.save(Job::SaveLids(shared.saved.lids.clone()));
                }
            }
            Err(error) => sweep.fail(error),
        }
    }

    fn save_keys(&mut self, sweep: &mut Sweep, now: Instant, shared: &mut SharedState) {
        match shared.saved.keys.updated(shared.subnet(), &shared.policy) {
            Some(keys) if shared.mode == Mode::DryRun => shared.saved.keys = keys,
            Some(keys) => {
                shared.save(Job::SaveKeys(keys));
                sweep.awaited = Awaited::Keys { until: now + KEY_SAVE_TIMEOUT };
            }
            None => {}
        }
    }

    fn take_exposed_links_down(
        &mut self,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        let exposed = isolation::exposed(RuleContext::new(shared, &self.plan));
        for &port in &exposed {
            shared.warn(Warning::ShutOut(shared.subnet().name(port)));
        }
        // A node that is left out must not go on with a LID that another may be given.
        let subnet = shared.subnet();
        let live =
            lid_assignment::closed_ports(subnet).filter(|&it| subnet[it].state() > PortState::Init);
        let ports: BTreeSet<_> = exposed.into_iter().chain(live).collect();
        self.restart_links(&Vec::from_iter(ports), sweep, now, shared);
    }

    /// Restarts the links of HCAs whose MTU or OperationalVLs have changed, because an HCA uses the
    /// new values only after that.
    fn restart_resized_links(&mut self, sweep: &mut Sweep, now: Instant, shared: &mut SharedState) {
        self.plan.keep_lids(shared);
        let ports = take(&mut self.writer.resized).into_iter();
        let places: Vec<_> = ports.filter_map(|it| shared.subnet().port_by_guid(it)).collect();
        self.restart_links(&places, sweep, now, shared);
    }

    fn restart_links(
        &mut self,
        ports: &[Place],
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        let mut batch = SmpBatch::new(shared.subnet(), &self.writer.ignored, 0);
        links::restart(ports, shared.subnet(), &mut batch);
        let SmpBatch { reads, writes, .. } = batch;
        if writes.is_empty() {
            return;
        }
        writes
            .into_iter()
            .for_each(|it| self.writer.push(it, &mut shared.scanner, &mut shared.events));
        if shared.mode == Mode::DryRun {
            ports.iter().for_each(|&port| shared.scanner.record_link_restart(port));
            sweep.is_disturbed = true;
        } else {
            (sweep.reads, sweep.awaited) =
                (reads, Awaited::Links { until: now + LINK_RESTART_TIME });
        }
    }
}

impl Sweep {
    fn is_ready(&self, now: Instant) -> bool {
        match self.awaited {
            Awaited::Nothing => true,
            Awaited::Routes { .. } | Awaited::Trees { .. } => false,
            Awaited::Keys { until } | Awaited::Links { until } => until <= now,
        }
    }

    /// Reports a phase, if an operator is likely to be waiting for this sweep.
    fn announce(&self, phase: Phase, events: &mut Events) {
        if self.report.cause.is_watched() {
            events.push_back(Event::Phase(phase));
        }
    }

    pub(super) fn fail(&mut self, error: SweepError) {
        self.report.error = Some(error);
        self.steps.clear();
    }

    fn note_unwritten(&mut self, writes: &[PendingSet], subnet: &Subnet) {
        let failure = self.last_failure.take();
        let Some(first) = writes.first() else { return };
        self.report.unwritten += writes.len();
        let is_left = |&(item, _): &(_, _)| writes.iter().any(|write| write.item == item);
        let (item, status) = failure.filter(is_left).unwrap_or((first.item, None));
        let (register, port) = (item.register, subnet.name(item.place));
        self.unwritten.get_or_insert(Warning::Unwritten {
            register,
            port,
            status,
            count: writes.len(),
        });
    }
}
