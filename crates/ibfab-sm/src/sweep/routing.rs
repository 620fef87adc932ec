//! Starts the routing jobs of a sweep, and takes their results into the plan.
//!
//! Reachability comes first and balance later. A sweep waits only until every route arrives.
//! Balancing that takes longer goes on between sweeps, and is dropped if the routes that it started
//! from are replaced.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_route::{Balance, LiveRouter, RepairOutcome, Router};
use ibfab_topo::Fabric;
use ibfab_wire::Guid;

use super::batch::RuleContext;
use super::rules::links;
use super::steps::FAST_REROUTE_STEPS;
use super::{Awaited, Sweep, SweepRequest, Sweeper, silent_switches};
use crate::event::Events;
use crate::job::{
    RoutingOutcome, RoutingTask, StartingPoint, StopFlags, TreeJob, UnicastJob, UnicastResult,
    UnwritableSwitches,
};
use crate::shared_state::SharedState;
use crate::{Cause, Event, Job, RoutingJob, RoutingReport, RoutingResult, Warning};

/// For how long a routing job keeps ActCount rising. A standby that took over sooner would only
/// start the same work again.
const ROUTING_TIMEOUT: Duration = Duration::from_secs(600);

/// How long a sweep waits for the load to be evened out, before it settles for the routes so far.
const BALANCING_TIME: Duration = Duration::from_millis(100);

/// Routing work that is done between sweeps. Each variant includes the work of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BackgroundTask {
    Watch,
    Restore,
    RouteAfresh,
}

/// A job that has been handed out. Dropping this tells the job to give up.
#[derive(Debug)]
struct Running {
    id: u64,
    signals: StopFlags,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signals.abandon();
    }
}

#[derive(Debug, Default)]
enum Background {
    #[default]
    Idle,
    Running(Running),
    /// Better routes, for the next sweep to write.
    Ready(Box<UnicastResult>),
}

#[derive(Debug, Default)]
pub(super) struct Routing {
    /// The job that the sweep waits for, and when it is told to hurry.
    urgent: Option<(Running, Option<Instant>)>,
    /// The background work that is due. It stays set until its result is in the plan.
    task: Option<BackgroundTask>,
    background: Background,
    /// The job that updates the multicast trees. Its result is of use whatever happens meanwhile.
    trees: Option<u64>,
}

impl Routing {
    pub(super) fn schedule(&mut self, task: BackgroundTask) {
        if self.task < Some(task) {
            (self.task, self.background) = (Some(task), Background::Idle);
        }
    }

    pub(super) fn forget_routes(&mut self) {
        *self = Self { trees: self.trees, ..Self::default() };
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        if let Some((job, hurry_at)) = &mut self.urgent
            && hurry_at.take_if(|at| *at <= now).is_some()
        {
            job.signals.hurry();
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.urgent.as_ref().and_then(|&(_, hurry_at)| hurry_at)
    }
}

impl Sweeper {
    /// Starts a unicast routing job, unless the present routes serve the graph.
    pub(super) fn start_routing(
        &mut self,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        let Some(whole) = &self.plan.fabric else { return };
        let with_silent = (self.plan.cabled.as_ref())
            .and_then(|earlier| silent_switches::put_back(whole, shared.subnet(), earlier));
        let cabled = with_silent.map_or_else(|| Arc::clone(whole), Arc::new);
        let fabric = shared.holds.apply(
            now,
            self.plan.cabled.insert(cabled),
            shared.policy.drains(),
            &shared.config.node_names,
            &mut shared.events,
        );
        let vls = usable_vls(RuleContext::new(shared, &self.plan));
        let starting_point = match &self.plan.routed {
            _ if self.plan.must_reroute => StartingPoint::Nothing,
            Some(routed) if self.plan.multicast.needs_other_routes(routed) => {
                StartingPoint::RoomForMulticast
            }
            Some(routed) if routed.serves(&fabric) && routed.routes.vls() <= vls => {
                return self.adopt_background_routes(sweep, &mut shared.events);
            }
            Some(routed) if !self.plan.stages.is_empty() => {
                StartingPoint::HalfWritten(routed.clone())
            }
            Some(routed) => StartingPoint::Earlier(routed.clone()),
            None if !shared.config.routing.adopts_tables => StartingPoint::Nothing,
            None if self.plan.inherits_tables => StartingPoint::Inherited,
            None => StartingPoint::Abandoned,
        };
        self.await_routes(fabric, starting_point, sweep, now, shared);
    }

    /// Starts the routing job of a fast reroute, which moves only the broken routes.
    pub(super) fn route_round_losses(
        &mut self,
        fabric: Arc<Fabric>,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        let Some(routed) = self.plan.routed.clone() else { return };
        let starting_point = if self.plan.stages.is_empty() {
            StartingPoint::Written(routed)
        } else {
            StartingPoint::HalfWritten(routed)
        };
        self.await_routes(fabric, starting_point, sweep, now, shared);
    }

    fn await_routes(
        &mut self,
        fabric: Arc<Fabric>,
        starting_point: StartingPoint,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        let hurry_at =
            matches!(starting_point, StartingPoint::Earlier(_)).then(|| now + BALANCING_TIME);
        self.routing.background = Background::Idle;
        let unwritable =
            if sweep.is_fast_reroute() { self.fast_reroute.late.clone() } else { [].into() };
        self.routing.urgent =
            Some((self.start_unicast_job(fabric, starting_point, unwritable, shared), hurry_at));
        sweep.awaited = Awaited::Routes { overdue: now + ROUTING_TIMEOUT };
    }

    fn start_unicast_job(
        &self,
        fabric: Arc<Fabric>,
        starting_point: StartingPoint,
        unwritable: BTreeSet<Guid>,
        shared: &mut SharedState,
    ) -> Running {
        let vls = usable_vls(RuleContext::new(shared, &self.plan));
        let (router, signals) =
            (shared.config.routing.router.clone().with_vls(vls), StopFlags::default());
        let job = UnicastJob {
            router,
            fabric,
            starting_point,
            subnet: shared.subnet().clone(),
            signals: signals.clone(),
            expects_changes: shared.mode == crate::Mode::Daemon,
        };
        let unwritable =
            UnwritableSwitches { switches: unwritable, earlier: self.routes().cloned() };
        Running { id: queue(RoutingTask::Unicast(Box::new(job), unwritable), shared), signals }
    }

    /// Has the sweep wait for this job, or for one that an earlier sweep handed out.
    pub(super) fn await_trees(
        &mut self,
        job: Option<TreeJob>,
        sweep: &mut Sweep,
        now: Instant,
        shared: &mut SharedState,
    ) {
        if let Some(job) = job {
            self.routing.trees = Some(queue(RoutingTask::Multicast(Box::new(job)), shared));
        }
        if self.is_planning_trees() {
            sweep.awaited = Awaited::Trees { overdue: now + ROUTING_TIMEOUT };
        }
    }

    /// The routes in use, and the router that the next change would get.
    pub(crate) fn routers(&self, shared: &SharedState) -> Option<(LiveRouter, Router)> {
        let vls = usable_vls(RuleContext::new(shared, &self.plan));
        Some((
            self.plan.routed.as_ref()?.live.clone(),
            shared.config.routing.router.clone().with_vls(vls),
        ))
    }

    pub(super) fn is_planning_trees(&self) -> bool {
        self.routing.trees.is_some()
    }

    /// Between sweeps: starts the background routing that is due, or starts the sweep that writes
    /// its result.
    pub(crate) fn run_background_tasks(&mut self, now: Instant, shared: &mut SharedState) -> bool {
        let (Some(task), Some(routed)) = (self.routing.task, &self.plan.routed) else {
            return false;
        };
        match (&self.routing.background, task) {
            (Background::Running(_), _) => false,
            // A sweep that fails before it routes would be begun without end.
            (Background::Ready(_), _)
                if shared.last_report.as_ref().is_some_and(|it| it.error.is_some()) =>
            {
                false
            }
            (Background::Ready(_), _) => {
                let cause = if task == BackgroundTask::RouteAfresh {
                    Cause::Operator
                } else {
                    Cause::Balancing
                };
                self.begin(SweepRequest::new(cause), (now, shared.smps()), shared);
                true
            }
            (Background::Idle, _) => {
                let starting_point = match task {
                    BackgroundTask::Watch => StartingPoint::Uneven(routed.clone(), Balance::Watch),
                    BackgroundTask::Restore => {
                        StartingPoint::Uneven(routed.clone(), Balance::Restore)
                    }
                    BackgroundTask::RouteAfresh => StartingPoint::Nothing,
                };
                self.routing.background = Background::Running(self.start_unicast_job(
                    Arc::clone(&routed.fabric),
                    starting_point,
                    [].into(),
                    shared,
                ));
                false
            }
        }
    }

    fn adopt_background_routes(&mut self, sweep: &mut Sweep, events: &mut Events) {
        match std::mem::take(&mut self.routing.background) {
            Background::Ready(rerouted) => {
                self.routing.task = None;
                self.adopt(*rerouted, sweep, events);
            }
            other => self.routing.background = other,
        }
    }

    /// Takes the result of a routing job into the plan. A result that is out of date is dropped.
    pub(crate) fn handle_routes(&mut self, result: RoutingResult, events: &mut Events) {
        let RoutingResult { id, outcome } = result;
        let is_background =
            matches!(&self.routing.background, Background::Running(job) if job.id == id);
        match outcome {
            RoutingOutcome::Multicast(trees)
                if self.routing.trees.take_if(|job| *job == id).is_some() =>
            {
                let unsafe_lids = self.plan.multicast.adopt(*trees).into_iter();
                events.extend(unsafe_lids.map(|lid| Event::Warning(Warning::MulticastLoop(lid))));
                let waiting =
                    self.sweep.as_mut().filter(|it| matches!(it.awaited, Awaited::Trees { .. }));
                waiting.into_iter().for_each(|sweep| sweep.awaited = Awaited::Nothing);
            }
            RoutingOutcome::Unicast(Ok(rerouted))
                if is_background && self.is_worth_a_sweep(&rerouted) =>
            {
                self.routing.background = Background::Ready(rerouted);
            }
            RoutingOutcome::Unicast(outcome) if is_background => {
                (self.routing.task, self.routing.background) = (None, Background::Idle);
                events.extend(
                    outcome.err().map(|it| Event::Warning(Warning::Routing(it.to_string()))),
                );
            }
            RoutingOutcome::Unicast(outcome)
                if self.routing.urgent.take_if(|(job, _)| job.id == id).is_some() =>
            {
                let Some(mut sweep) = self.sweep.take() else { return };
                sweep.awaited = Awaited::Nothing;
                match outcome {
                    Ok(rerouted) => {
                        self.plan.must_reroute &= sweep.is_fast_reroute();
                        self.adopt(*rerouted, &mut sweep, events);
                    }
                    // The rest of the sweep tries again, on the whole cached subnet.
                    Err(_) if sweep.is_fast_reroute() => {
                        drop(sweep.steps.drain(..FAST_REROUTE_STEPS.len()))
                    }
                    Err(error) => sweep.fail(error.into()),
                }
                self.sweep = Some(sweep);
            }
            _ => {}
        }
    }

    fn is_worth_a_sweep(&self, rerouted: &UnicastResult) -> bool {
        self.routing.task == Some(BackgroundTask::RouteAfresh) || !is_unchanged(rerouted)
    }

    fn adopt(&mut self, rerouted: UnicastResult, sweep: &mut Sweep, events: &mut Events) {
        let routes = &rerouted.routed.routes;
        let earlier = self.plan.routed.as_ref().map(|it| it.routes.warnings()).unwrap_or_default();
        let warnings = routes.warnings().iter().filter(|&warning| !earlier.contains(warning));
        events.extend(warnings.map(|text| Event::Warning(Warning::Routing(text.clone()))));
        if sweep.report.routing.is_none() || !is_unchanged(&rerouted) {
            sweep.report.routing = Some(RoutingReport {
                engine: routes.engine().into(),
                reason: routes.reason().into(),
                vls: routes.vls(),
                repair: routes.repair().copied(),
            });
        }
        match rerouted.owed {
            Balance::Keep => {}
            Balance::Watch => self.routing.schedule(BackgroundTask::Watch),
            _ => self.routing.schedule(BackgroundTask::Restore),
        }
        (self.plan.routed, self.plan.stages) = (Some(rerouted.routed), rerouted.stages.into());
    }
}

fn is_unchanged(rerouted: &UnicastResult) -> bool {
    rerouted.routed.routes.repair().is_some_and(|repair| repair.outcome == RepairOutcome::Unchanged)
}

fn queue(work: RoutingTask, shared: &mut SharedState) -> u64 {
    shared.routing_jobs += 1;
    shared.jobs.push_back(Job::Route(Box::new(RoutingJob { id: shared.routing_jobs, work })));
    shared.routing_jobs
}

/// The VLs that the configuration allows, and that every link between switches is to run.
fn usable_vls(context: RuleContext<'_>) -> u8 {
    let (subnet, allowed) = (context.subnet, context.config.routing.vls());
    if allowed <= 1 {
        return 1;
    }
    let links = subnet.switches().flat_map(|(id, _)| subnet.links_of(id));
    let trunks = links.filter(|(_, far)| subnet[far.device].is_switch());
    trunks
        .filter_map(|(near, _)| links::mtu_and_vls(context, near)?.1.count())
        .fold(allowed, u8::min)
}
