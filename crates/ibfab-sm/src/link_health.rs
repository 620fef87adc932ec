//! Runs the master's performance manager (PerfMgr), and drains the cables that it finds sick.
//!
//! The PerfMgr sends its MADs to the PMAs only while no sweep has work to do, and after all other
//! MADs. So it delays neither a repair nor an SA response.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ibfab_health::{Condition, Handling, Mode, Obstacle, PerformanceManager, Verdict};
use ibfab_mad::Instant;
use ibfab_route::Routes;
use ibfab_topo::{Fabric, NodeNames, Port, PortLabel};

use crate::cached::default_p_key_index;
use crate::holds::{CLEARLY_WORSE, CableKey, Candidate, DrainSelection, key_of};
use crate::job::RoutingTask;
use crate::shared_state::SharedState;
use crate::sweep::Sweeper;
use crate::{Event, Job, RoutingJob};

/// Sick cables are gathered for this long, so that the worst of them is taken first.
const DECISION_INTERVAL: Duration = Duration::from_secs(1);

/// The PerfMgr of a master, and the decisions to drain that follow from its verdicts.
#[derive(Debug)]
pub(crate) struct LinkHealth {
    pub(crate) perf_mgr: PerformanceManager,
    /// What the performance manager was last given, and after how many sweeps.
    fabric: Option<(Arc<Fabric>, Arc<NodeNames>)>,
    routes: Option<Arc<Routes>>,
    sweeps: Option<u64>,
    last_decision: Instant,
    /// When an operator last gave a drain.
    pub(crate) last_drain: Instant,
    is_selecting_drains: bool,
    refusals: BTreeMap<CableKey, DrainRefusal>,
}

/// Why a sick cable was not drained.
#[derive(Debug)]
struct DrainRefusal {
    obstacle: Obstacle,
    /// Until the routes change, only a bit error rate above this is worth another try.
    rate_to_beat: Option<f64>,
}

impl LinkHealth {
    pub(crate) fn new(now: Instant, shared: &SharedState) -> Self {
        Self {
            perf_mgr: PerformanceManager::new(shared.config.health.clone()),
            fabric: None,
            routes: None,
            sweeps: None,
            last_decision: now,
            last_drain: now,
            is_selecting_drains: false,
            refusals: BTreeMap::new(),
        }
    }

    /// Passes on the PerfMgr's events and acts on its verdicts. `sweeper` is `None` while a sweep
    /// has work to do.
    pub(crate) fn take_step(
        &mut self,
        now: Instant,
        sweeper: Option<&Sweeper>,
        shared: &mut SharedState,
    ) {
        while let Some(mut event) = self.perf_mgr.poll_event() {
            if let ibfab_health::Event::Verdict(verdict) = &mut event {
                **verdict = self.with_handling(Verdict::clone(verdict), shared);
            }
            shared.events.push_back(Event::Health(event));
        }
        let Some(sweeper) = sweeper else { return };
        if *self.perf_mgr.config() != shared.config.health {
            self.perf_mgr.reconfigure(shared.config.health.clone());
        }
        if shared.config.health.mode != Mode::Off {
            self.follow_sweeps(sweeper, shared);
            self.decide(now, sweeper, shared);
        }
    }

    fn follow_sweeps(&mut self, sweeper: &Sweeper, shared: &SharedState) {
        let (Some((_, sweeps)), Some(fabric)) = (sweeper.swept(), &shared.fabric) else { return };
        if self.sweeps.replace(sweeps) == Some(sweeps) {
            return;
        }
        let names = &shared.config.node_names;
        let is_known = |it: &(_, _)| Arc::ptr_eq(&it.0, fabric) && Arc::ptr_eq(&it.1, names);
        let named = match self.fabric.replace((Arc::clone(fabric), Arc::clone(names))) {
            Some(known) if is_known(&known) => Arc::clone(self.perf_mgr.fabric()),
            _ if **names == NodeNames::default() => Arc::clone(fabric),
            _ => {
                let mut named = Fabric::clone(fabric);
                names.apply(&mut named);
                named.into()
            }
        };
        if !sweeper.routes().is_some_and(|routes| self.has_routes(routes)) {
            self.refusals.values_mut().for_each(|refusal| refusal.rate_to_beat = None);
            self.routes = sweeper.routes().cloned();
        }
        self.perf_mgr.set_fabric(named, self.routes.clone());
        let p_key_index = default_p_key_index(shared.subnet()).unwrap_or_default();
        self.perf_mgr.set_path(shared.policy.addressing().sm_sl, p_key_index);
    }

    fn has_routes(&self, routes: &Arc<Routes>) -> bool {
        self.routes.as_ref().is_some_and(|known| Arc::ptr_eq(known, routes))
    }

    /// Starts a job that selects cables to drain, among those with errors since the last decision.
    /// A cable that is passed over is considered again when it has more errors.
    fn decide(&mut self, now: Instant, sweeper: &Sweeper, shared: &mut SharedState) {
        if self.is_selecting_drains || now < self.last_decision + DECISION_INTERVAL {
            return;
        }
        let since = std::mem::replace(&mut self.last_decision, now) + Duration::from_nanos(1);
        let mut candidates = BTreeMap::<CableKey, Candidate>::new();
        for (port, rate) in self.perf_mgr.sick_since(since) {
            let Some(cable) = port.cable().filter(|cable| cable.joins_switches()) else { continue };
            let ends = cable.ends().map(Port::label);
            let is_refused =
                |it: &DrainRefusal| it.rate_to_beat.is_some_and(|to_beat| rate <= to_beat);
            if !shared.holds.sick.note_errors(now, &ends, rate)
                && shared.holds.handling(&ends).is_none()
                && !self.refusals.get(&key_of(&ends)).is_some_and(is_refused)
            {
                let (_, worst) = candidates.entry(key_of(&ends)).or_insert((ends, rate));
                *worst = worst.max(rate);
            }
        }
        if self.may_drain()
            && !candidates.is_empty()
            && let (Some(fabric), Some(routers)) = (&shared.fabric, sweeper.routers(shared))
        {
            let job = shared.holds.drain_selection_job(
                now,
                fabric,
                routers,
                candidates.into_values().collect(),
            );
            let work = RoutingTask::DrainSelection(Box::new(job));
            shared.jobs.push_back(Job::Route(Box::new(RoutingJob { id: 0, work })));
            self.is_selecting_drains = true;
        }
    }

    fn may_drain(&self) -> bool {
        self.perf_mgr.config().mode == Mode::Drain && !self.perf_mgr.is_storm()
    }

    /// Takes the result of that job. Returns whether the routes must change.
    pub(crate) fn handle_drain_selection(
        &mut self,
        now: Instant,
        selection: DrainSelection,
        sweeper: &Sweeper,
        shared: &mut SharedState,
    ) -> bool {
        self.is_selecting_drains = false;
        if !(self.may_drain()
            && sweeper.routes().is_some_and(|it| Arc::ptr_eq(it, &selection.routes)))
        {
            return false;
        }
        let mut news = Vec::new();
        for &((ref ends, rate), obstacle) in &selection.refused {
            let refusal = DrainRefusal { obstacle, rate_to_beat: Some(CLEARLY_WORSE * rate) };
            let earlier = self.refusals.insert(key_of(ends), refusal);
            news.extend((earlier.map(|it| it.obstacle) != Some(obstacle)).then(|| key_of(ends)));
        }
        if !news.is_empty() {
            let sick = self.verdicts(shared).take_while(|it| it.condition == Condition::Sick);
            let proposals = sick.filter(|it| news.contains(&key_of(&it.ends)));
            let events: Vec<_> =
                proposals.map(|it| ibfab_health::Event::Verdict(it.into())).collect();
            shared.events.extend(events.into_iter().map(Event::Health));
        }
        selection.accepted.iter().for_each(|(ends, _)| _ = self.refusals.remove(&key_of(ends)));
        shared.holds.adopt(now, selection, &shared.config.health, &mut shared.events)
    }

    pub(crate) fn verdicts(&self, shared: &SharedState) -> impl Iterator<Item = Verdict> {
        self.perf_mgr.verdicts().map(|verdict| self.with_handling(verdict, shared))
    }

    fn with_handling(&self, verdict: Verdict, shared: &SharedState) -> Verdict {
        let proposed = || {
            let obstacle = match self.perf_mgr.config().mode {
                _ if verdict.condition != Condition::Sick => None,
                _ if !self.joins_switches(&verdict.ends) => Some(Obstacle::HostCable),
                Mode::Drain if self.perf_mgr.is_storm() => Some(Obstacle::Storm),
                Mode::Drain => self.refusals.get(&key_of(&verdict.ends)).map(|it| it.obstacle),
                _ => Some(Obstacle::ReportOnly),
            };
            obstacle.map(Handling::Proposed)
        };
        let is_cables_fault = verdict.condition >= Condition::Suspect;
        match shared.holds.handling(&verdict.ends).filter(|_| is_cables_fault).or_else(proposed) {
            Some(handling) => verdict.with_handling(handling),
            None => verdict,
        }
    }

    fn joins_switches(&self, ends: &[PortLabel; 2]) -> bool {
        let node = |end: &PortLabel| self.perf_mgr.fabric().node_by_guid(end.node().guid());
        ends.iter().all(|end| node(end).is_some_and(|node| node.is_switch()))
    }
}
