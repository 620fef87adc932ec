//! A sweep: the master compares the state that it wants with its cached copy of the subnet, and
//! sends Sets for the difference, one [step](steps::STEPS) at a time.
//!
//! A light sweep, a heavy sweep and a sweep after a trap all take the same steps. They differ only
//! in how much the scanner reads first.
//!
//! - [`steps`] lists the steps, and [`run`] takes a sweep through them.
//! - Most steps apply one of the [`rules`], which say what an attribute should hold. A rule fills a
//!   [`batch`] of Gets and Sets, and the [`writer`] sends the Sets.
//! - [`plan`] holds the LIDs and routes that the rules work from. They come from
//!   [`lid_assignment`], [`routing`] and [`multicast_plan`].
//! - [`fast_reroute`] interrupts a sweep to route round a lost link.
//! - [`verify`] ends a sweep, and makes its report.

mod batch;
mod fast_reroute;
mod ignored_fields;
mod lid_assignment;
mod multicast_plan;
mod plan;
mod policy_adoption;
mod routing;
mod rules;
mod run;
mod sa;
mod send_only_joins;
mod silent_switches;
mod steps;
mod verify;
mod writer;

use std::collections::VecDeque;
use std::sync::Arc;

use ibfab_mad::{Instant, Protocol, Received, Transmit};
use ibfab_route::Routes;
use ibfab_route::multicast::GroupTree;
use ibfab_scan::{Change, Item, Problem};
use ibfab_wire::mad::Status;
use ibfab_wire::{Guid, Lid, Sl};

use self::fast_reroute::FastReroute;
use self::plan::Plan;
use self::policy_adoption::PolicyAdoption;
use self::routing::{BackgroundTask, Routing};
pub(crate) use self::rules::end_ports::reread_end_ports;
use self::rules::p_key_tables;
use self::sa::EmbeddedSa;
pub(crate) use self::steps::TakeoverStart;
use self::steps::{STEPS, Step};
use self::writer::Writer;
use crate::shared_state::SharedState;
use crate::{Cause, Config, Mode, SmpCounts, SweepReport, Warning};

/// How an SM has come to be master.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Takeover {
    pub(crate) start: TakeoverStart,
    /// Another SM has been seen to be the master.
    pub(crate) has_met_master: bool,
}

/// A request for a sweep.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SweepRequest {
    pub(crate) cause: Cause,
    /// It is a heavy sweep: the whole subnet is read first, because someone else may have changed
    /// anything.
    is_heavy: bool,
}

impl SweepRequest {
    pub(crate) fn new(cause: Cause) -> Self {
        Self { cause, is_heavy: false }
    }

    pub(crate) fn heavy(cause: Cause) -> Self {
        Self { cause, is_heavy: true }
    }

    /// One sweep that serves both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self { cause: self.cause.and(other.cause), is_heavy: self.is_heavy || other.is_heavy }
    }
}

/// A sweep that is under way.
#[derive(Debug)]
struct Sweep {
    steps: VecDeque<Step>,
    /// How often the step at the front has been applied.
    round: u8,
    awaited: Awaited,
    /// What is read once this round's Sets have ended.
    reads: Vec<Item>,
    /// The shape revision of the subnet that the plan was made for.
    planned_shape: Option<u64>,
    /// A port has restarted, or lost its settings, since the plan was made.
    is_disturbed: bool,
    restarts: u8,
    /// The sweep is reported even if it writes nothing.
    is_always_reported: bool,
    last_failure: Option<(Item, Option<Status>)>,
    unwritten: Option<Warning>,
    started: Instant,
    smps_at_start: SmpCounts,
    report: SweepReport,
}

impl Sweep {
    fn new(cause: Cause, steps: &[Step], since: (Instant, SmpCounts)) -> Self {
        Self {
            steps: steps.iter().copied().collect(),
            round: 0,
            awaited: Awaited::Nothing,
            reads: Vec::new(),
            planned_shape: None,
            is_disturbed: false,
            restarts: 0,
            is_always_reported: false,
            last_failure: None,
            unwritten: None,
            started: since.0,
            smps_at_start: since.1,
            report: SweepReport::new(cause),
        }
    }

    fn is_for_registrations(&self) -> bool {
        matches!(self.steps.back(), Some(Step::FinishRegistrations))
    }
}

/// What a sweep waits for, besides its SMPs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Awaited {
    Nothing,
    Routes { overdue: Instant },
    Trees { overdue: Instant },
    Keys { until: Instant },
    Links { until: Instant },
}

/// Runs a master's sweeps, and keeps what lasts from one sweep to the next.
#[derive(Debug)]
pub(crate) struct Sweeper {
    pub(crate) sa: EmbeddedSa,
    adoption: PolicyAdoption,
    writer: Writer,
    plan: Plan,
    routing: Routing,
    fast_reroute: FastReroute,
    sweep: Option<Sweep>,
    last: LastSweep,
}

/// What the last sweep has left for the next.
#[derive(Debug, Default)]
struct LastSweep {
    /// The revision of the cached subnet when the sweep ended. `None` if the next sweep has work to
    /// do even if nothing has changed.
    revision: Option<u64>,
    /// The generation of the last policy that was written to the end.
    generation: Option<u64>,
    count: u64,
    has_moved_routes: bool,
    /// How many end ports had LIDs.
    end_ports: usize,
    /// What has been warned of already.
    problems: Vec<Problem>,
    unmet: Vec<Warning>,
}

impl Sweeper {
    /// Begins the sweep of a takeover. `since` is when its reading began.
    pub(crate) fn new(
        takeover: Takeover,
        since: (Instant, SmpCounts),
        shared: &mut SharedState,
    ) -> Self {
        shared.terms += 1;
        if takeover.start != TakeoverStart::AfterDiscovery {
            p_key_tables::forget_own_tables(&mut shared.scanner);
        }
        let steps = [takeover.start.steps(shared.mode), STEPS].concat();
        Self {
            sa: EmbeddedSa::new(shared),
            adoption: PolicyAdoption::new(takeover, shared.subnet()),
            writer: Writer::new(shared.config.limits, shared.terms, shared.mode == Mode::DryRun),
            plan: Plan::new(takeover, shared.mode),
            sweep: Some(Sweep {
                is_always_reported: true,
                ..Sweep::new(Cause::Takeover, &steps, since)
            }),
            routing: Routing::default(),
            fast_reroute: FastReroute::default(),
            last: LastSweep::default(),
        }
    }

    pub(crate) fn reconfigure(&mut self, earlier: &Config, config: &Config) {
        self.writer.set_limits(config.limits);
        self.plan.must_reroute |= config.routing.vls() != earlier.routing.vls();
        self.sa.forget_config();
    }

    pub(crate) fn routes(&self) -> Option<&Arc<Routes>> {
        self.plan.routed.as_ref().map(|routed| &routed.routes)
    }

    pub(crate) fn multicast_trees(&self) -> impl Iterator<Item = (Lid, Sl, &GroupTree)> {
        self.plan.multicast.trees()
    }

    pub(crate) fn reroute(&mut self) {
        match self.plan.routed {
            Some(_) => self.routing.schedule(BackgroundTask::RouteAfresh),
            None => self.plan.must_reroute = true,
        }
    }

    /// The cause of the sweep that is under way.
    pub(crate) fn cause(&self) -> Option<Cause> {
        self.sweep.as_ref().map(|sweep| sweep.report.cause)
    }

    /// The generation of the last policy that a sweep wrote, and how many sweeps have ended.
    pub(crate) fn swept(&self) -> Option<(u64, u64)> {
        self.last.generation.map(|generation| (generation, self.last.count))
    }

    /// Whether more may be read without getting in a sweep's way: none has begun to write.
    pub(crate) fn is_open_to_reads(&self) -> bool {
        self.sweep
            .as_ref()
            .is_none_or(|sweep| sweep.planned_shape.is_none() && sweep.steps.len() == STEPS.len())
    }

    /// Starts a sweep, whose steps begin once the scanner is idle. `since` is when its reads began.
    pub(crate) fn begin(
        &mut self,
        request: SweepRequest,
        since: (Instant, SmpCounts),
        shared: &SharedState,
    ) {
        let cause = request.cause;
        if cause == Cause::LightSweep || cause.is_watched() {
            self.writer.reset_unanswered_sets();
        }
        let has_work_anyway = match cause {
            Cause::Audit | Cause::Trap => false,
            Cause::LightSweep => shared.last_report.as_ref().is_some_and(verify::is_worth_retrying),
            _ => true,
        };
        if has_work_anyway {
            self.last.revision = None;
        }
        let sweep = self.sweep.get_or_insert_with(|| Sweep::new(cause, STEPS, since));
        if request.is_heavy {
            sweep.steps.push_front(Step::Rediscover);
        }
        sweep.report.cause = sweep.report.cause.and(cause);
        sweep.is_always_reported |= cause.is_watched();
    }

    /// Drops the sweep, and all that another master could make untrue.
    pub(crate) fn abandon(&mut self, shared: &mut SharedState) {
        self.sweep = None;
        self.writer.abort();
        self.plan.forget_routes();
        self.routing.forget_routes();
        shared.scanner.forget_tables();
    }

    /// Tells the routing jobs that are out to give up.
    pub(crate) fn abandon_jobs(&mut self) {
        self.routing.forget_routes();
    }

    /// Has the next sweep read the policy that another master has left in force. `displaced` is
    /// that master, if it has given way in a merge and may have to be given the subnet back.
    pub(crate) fn note_rival_master(&mut self, displaced: Option<Guid>) {
        self.adoption.note_rival();
        self.adoption.displaced = displaced.or(self.adoption.displaced);
    }

    /// Takes the GUID of the master that a merged subnet must be handed back to, because only that
    /// master maintains a vendor feature that is in use.
    pub(crate) fn take_give_back_to(&mut self) -> Option<Guid> {
        self.adoption.give_back_to.take()
    }

    /// The scanner has found a change.
    pub(crate) fn note_change(&mut self, change: &Change) {
        self.adoption.note_change(change);
        if let Some(sweep) = &mut self.sweep {
            sweep.is_always_reported = true;
            sweep.is_disturbed = true;
        }
    }

    /// Returns whether a sweep was waiting for the keys to be saved.
    pub(crate) fn end_wait_for_keys(&mut self) -> bool {
        let waiting =
            self.sweep.as_mut().filter(|sweep| matches!(sweep.awaited, Awaited::Keys { .. }));
        waiting.map(|sweep| sweep.awaited = Awaited::Nothing).is_some()
    }

    pub(crate) fn awaits_keys(&self) -> bool {
        self.sweep.as_ref().is_some_and(|sweep| matches!(sweep.awaited, Awaited::Keys { .. }))
    }

    /// Whether the last sweep wrote any routes. A second call returns false.
    pub(crate) fn take_has_written(&mut self) -> bool {
        std::mem::take(&mut self.last.has_moved_routes)
    }

    /// Whether Sets are in flight, or wait to be sent.
    pub(crate) fn is_writing(&self) -> bool {
        !self.writer.is_idle()
    }

    /// Whether routes are being computed, and not for so long that the job must have hung.
    pub(crate) fn is_routing_in_time(&self, now: Instant) -> bool {
        let awaited = self.sweep.as_ref().map(|sweep| sweep.awaited);
        matches!(awaited, Some(Awaited::Routes { overdue } | Awaited::Trees { overdue }) if now < overdue)
    }

    /// Returns whether this was the answer to a Set.
    pub(crate) fn handle_reply(
        &mut self,
        received: Received,
        mad: &[u8],
        shared: &mut SharedState,
    ) -> bool {
        let is_answer = self.writer.handle_mad(received, mad, &mut shared.scanner);
        self.writer.count(&mut shared.set_totals);
        is_answer
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant, shared: &mut SharedState) {
        self.routing.handle_timeout(now);
        self.writer.handle_timeout(now, &mut shared.scanner);
        self.writer.count(&mut shared.set_totals);
        if let Some(administrator) = &mut self.sa.administrator {
            administrator.handle_timeout(now);
        }
    }

    /// The next MAD to send. Sets go first, then the scanner's Gets, and then the SA's responses.
    pub(crate) fn poll_transmit(
        &mut self,
        now: Instant,
        may_write: bool,
        shared: &mut SharedState,
        mad: &mut Vec<u8>,
    ) -> Option<Transmit> {
        let (is_writers_turn, _) = self.turns(now);
        let set = (may_write && is_writers_turn)
            .then(|| self.writer.poll_transmit(now, shared.subnet(), mad))
            .flatten();
        self.writer.count(&mut shared.set_totals);
        let may_read = || !may_write || self.turns(now).1;
        let mut get = || {
            (!shared.scanner.is_idle() && may_read())
                .then(|| shared.scanner.poll_transmit(now, mad))
        };
        set.or_else(|| get().flatten()).or_else(|| self.poll_answer(now, mad))
    }

    pub(crate) fn poll_timeout(&self, may_advance: bool) -> Option<Instant> {
        let awaited = self.sweep.as_ref().and_then(|sweep| match sweep.awaited {
            Awaited::Keys { until } | Awaited::Links { until } => Some(until),
            Awaited::Nothing | Awaited::Routes { .. } | Awaited::Trees { .. } => None,
        });
        [
            self.writer.poll_timeout(),
            self.routing.poll_timeout(),
            awaited.filter(|_| may_advance),
            self.sa.poll_timeout(),
        ]
        .into_iter()
        .flatten()
        .min()
    }
}
