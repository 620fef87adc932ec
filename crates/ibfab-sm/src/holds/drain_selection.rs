//! Selects the sick cables that may be drained. It tries the routes without each cable, which is
//! slow, so it runs as a job.

use std::sync::Arc;

use ibfab_health::Obstacle;
use ibfab_mad::Instant;
use ibfab_route::{LiveRouter, RepairOutcome, Router, Routes};
use ibfab_topo::{Cable, Fabric, Islands, PortLabel};

use super::quota::beyond_quota;
use super::{CableKey, Holds, cable_at, first_port, key_of, labels_of};
use crate::Event;
use crate::event::Events;

/// At most one in this many of all cables is drained for errors, but one always may be.
const FABRIC_SHARE: usize = 50;

/// A cable takes the place of one that is held only if its rate is so many times as high.
pub(crate) const CLEARLY_WORSE: f64 = 1.5;

/// A sick cable, and its bit error rate.
pub(crate) type Candidate = ([PortLabel; 2], f64);

#[derive(Debug)]
pub(crate) struct DrainSelectionJob {
    /// The graph with the held cables. The router's own graph lacks them.
    fabric: Arc<Fabric>,
    live: LiveRouter,
    router: Router,
    damped: Vec<CableKey>,
    held: Vec<(CableKey, f64)>,
    candidates: Vec<Candidate>,
}

#[derive(Debug)]
pub(crate) struct DrainSelection {
    /// The routes that were tried. The result holds for these alone.
    pub(crate) routes: Arc<Routes>,
    pub(crate) accepted: Vec<Candidate>,
    displaced: Vec<CableKey>,
    pub(crate) refused: Vec<(Candidate, Obstacle)>,
}

impl Holds {
    pub(crate) fn drain_selection_job(
        &self,
        now: Instant,
        fabric: &Arc<Fabric>,
        (live, router): (LiveRouter, Router),
        candidates: Vec<Candidate>,
    ) -> DrainSelectionJob {
        let key = |cable| key_of(&labels_of(cable));
        let damped = self.damped(now, fabric).into_iter().map(key).collect();
        let held = self.sick.held(fabric).into_iter().map(|(it, rate)| (key(it), rate)).collect();
        DrainSelectionJob { fabric: Arc::clone(fabric), live, router, damped, held, candidates }
    }

    /// Returns whether any hold has changed.
    pub(crate) fn adopt(
        &mut self,
        now: Instant,
        DrainSelection { accepted, displaced, .. }: DrainSelection,
        config: &ibfab_health::Config,
        events: &mut Events,
    ) -> bool {
        let before = events.len();
        let displaced = displaced.into_iter().filter_map(|key| self.sick.displace(now, key));
        events.extend(displaced.map(Event::Released));
        events.extend(accepted.into_iter().map(|it| Event::Held(self.sick.hold(now, it, config))));
        self.has_changed |= events.len() > before;
        events.len() > before
    }
}

impl DrainSelectionJob {
    /// Takes the worst first, held or not, for as long as the limits allow.
    pub(crate) fn run(self) -> DrainSelection {
        let Self { fabric, mut live, router, damped, held, candidates } = self;
        let routes = Arc::clone(live.routes());
        live.set_router(router.clone());
        let mut selection = DrainSelection {
            routes,
            accepted: Vec::new(),
            displaced: Vec::new(),
            refused: Vec::new(),
        };

        let held = held.into_iter().map(|(key, rate)| (key, rate * CLEARLY_WORSE, None));
        let new = candidates.into_iter().map(|it| (key_of(&it.0), it.1, Some(it)));
        let mut queue: Vec<_> = held.chain(new).collect();
        queue.sort_by(|one, other| other.1.total_cmp(&one.1));

        let mut chosen: Vec<_> = damped.iter().filter_map(|&key| cable_at(&fabric, key)).collect();
        let mut room = (fabric.cables().count() / FABRIC_SHARE).max(1);
        for (key, _, candidate) in queue {
            let Some(cable) = cable_at(&fabric, key) else { continue };
            let is_new = !chosen.contains(&cable);
            chosen.extend(is_new.then_some(cable));
            let obstacle = match &candidate {
                _ if room == 0 => Some(Obstacle::FabricLimit),
                _ if is_beyond_quota(&fabric, &chosen, cable) => Some(Obstacle::UplinkLimit),
                Some(_) => try_without(&mut live, &router, key).err(),
                None => None,
            };
            match obstacle {
                None => room -= 1,
                Some(_) => chosen.truncate(chosen.len() - usize::from(is_new)),
            }
            match (candidate, obstacle) {
                (Some(candidate), None) => selection.accepted.push(candidate),
                (Some(candidate), Some(obstacle)) => selection.refused.push((candidate, obstacle)),
                // Only a worse cable ends a hold here. If a limit has shrunk, `Holds::apply`
                // enforces it when routing.
                (None, Some(_)) if !selection.accepted.is_empty() => selection.displaced.push(key),
                (None, _) => {}
            }
        }
        selection
    }
}

/// Only cables that share a switch with it can keep a cable from being held.
fn is_beyond_quota<'a>(fabric: &Fabric, chosen: &[Cable<'a>], cable: Cable<'a>) -> bool {
    let switches = cable.ends().map(|end| end.node());
    let is_near = |it: &Cable<'_>| it.ends().iter().any(|end| switches.contains(&end.node()));
    let near: Vec<_> = chosen.iter().copied().filter(is_near).collect();
    beyond_quota(fabric, &near).contains(&cable)
}

/// Takes a cable out of the routes, unless that needs more than a repair: another engine, other
/// SLs, or routing from scratch.
fn try_without(live: &mut LiveRouter, router: &Router, key: CableKey) -> Result<(), Obstacle> {
    let (fabric, earlier) = (Arc::clone(live.fabric()), Arc::clone(live.routes()));
    // It is drained or damped already.
    let Some(cable) = cable_at(&fabric, key) else { return Ok(()) };
    if Islands::without(&fabric, &[cable]).join(cable) {
        return Err(Obstacle::OnlyWay);
    }
    let mut trial = live.clone();
    let update = trial.cut([first_port(cable)]).map_err(|_| Obstacle::ChangesEngine)?;
    let (routes, is_afresh) = (trial.routes(), update.repair().outcome == RepairOutcome::Rerouted);
    if routes.engine() != earlier.engine() || (is_afresh && router.repairs_in_place(&earlier)) {
        return Err(Obstacle::ChangesEngine);
    }
    if routes.sls() != earlier.sls() {
        return Err(Obstacle::ChangesSls);
    }
    *live = trial;
    Ok(())
}
