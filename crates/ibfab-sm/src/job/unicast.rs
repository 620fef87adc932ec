//! The job that computes unicast routes, and the order in which to write their LFT blocks.

use std::sync::Arc;
use std::thread;

use ibfab_route::check::{Checker, PairKind};
use ibfab_route::{
    Balance, BlockWrite, LiveRouter, RouteError, Router, Routes, Stop, Tables, Update, write_stages,
};
use ibfab_scan::Subnet;
use ibfab_topo::Fabric;

use crate::cached::tables_in_use;
use crate::routed::RoutedFabric;

/// What new routes start from.
#[derive(Clone, Debug)]
pub(crate) enum StartingPoint {
    Nothing,
    /// The LFTs that the switches hold, written by a master that this SM has replaced.
    Inherited,
    /// The LFTs that the switches hold, although no master was found. Whoever starts an SM with a
    /// named engine expects that engine's routes, so only `auto` builds on these.
    Abandoned,
    /// The routes of an earlier graph. If that graph had fewer links, working routes may move to
    /// use the new ones.
    Earlier(RoutedFabric),
    /// Routes that the switches hold, of which only the broken ones may move.
    Written(RoutedFabric),
    /// The LFTs that the switches hold, which were being changed to these routes when the sweep was
    /// interrupted.
    HalfWritten(RoutedFabric),
    /// Routes for this graph, whose load is to be evened out.
    Uneven(RoutedFabric, Balance),
    /// Nothing, because the earlier routes leave no room for multicast trees.
    RoomForMulticast,
}

/// The flags by which the SM ends a running job early.
#[derive(Clone, Debug, Default)]
pub(crate) struct StopFlags {
    hurry: Stop,
    abandon: Stop,
}

impl StopFlags {
    /// Asks the job to stop balancing, and to return as soon as every route arrives.
    pub(crate) fn hurry(&self) {
        self.hurry.request();
    }

    /// The result is no longer wanted.
    pub(crate) fn abandon(&self) {
        self.abandon.request();
        self.hurry();
    }
}

#[derive(Clone, Debug)]
pub(crate) struct UnicastJob {
    pub(crate) router: Router,
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) starting_point: StartingPoint,
    pub(crate) subnet: Subnet,
    pub(crate) signals: StopFlags,
    /// The SM keeps running, so it is worth preparing the router for the next lost link.
    pub(crate) expects_changes: bool,
}

/// New routes, and the stages in which to write their LFT blocks so that no loop forms on the way.
#[derive(Debug)]
pub(crate) struct UnicastResult {
    pub(crate) routed: RoutedFabric,
    pub(crate) stages: Vec<Vec<BlockWrite>>,
    /// The balancing that is still to be done.
    pub(crate) owed: Balance,
}

impl UnicastJob {
    pub(super) fn run(self) -> Result<UnicastResult, RouteError> {
        self.check_wanted()?;
        let (live, owed, stages) = match &self.starting_point {
            StartingPoint::Written(earlier) => {
                let router = self.router.clone().with_stop(self.signals.abandon.clone());
                let (live, update) = self.repair(&router, earlier, Balance::Keep)?;
                let stages = match update.was_in_place() {
                    true => live.write_stages(&update),
                    false => self.while_preparing(&live, || live.write_stages(&update))?,
                };
                (live, Balance::Keep, stages)
            }
            _ => {
                let in_use = tables_in_use(&self.subnet);
                let (live, owed) = self.route(in_use.as_ref())?;
                let stages = |old| write_stages(&self.fabric, &old, live.routes().tables());
                let stages = self.while_preparing(&live, || in_use.map(stages))?;
                (live, owed, stages.unwrap_or_default())
            }
        };
        let mut routed = RoutedFabric::new(live);
        routed.can_make_room_for_multicast =
            !matches!(self.starting_point, StartingPoint::RoomForMulticast)
                && self.router.can_make_room_for_multicast(&routed.routes);
        routed.lost = self.lost_routes(&routed.routes);
        Ok(UnicastResult { routed, stages, owed })
    }

    /// Does `work`, while another thread makes `live` ready for the next lost link.
    fn while_preparing<T>(
        &self,
        live: &LiveRouter,
        work: impl FnOnce() -> T,
    ) -> Result<T, RouteError> {
        self.check_wanted()?;
        Ok(thread::scope(|scope| {
            if self.expects_changes {
                scope.spawn(|| live.prepare_copy());
            }
            work()
        }))
    }

    fn check_wanted(&self) -> Result<(), RouteError> {
        if self.signals.abandon.is_requested() { Err(RouteError::Cancelled) } else { Ok(()) }
    }

    /// Counts the routes between hosts that do not arrive. An engine that accepts any sound LFTs
    /// also makes only sound ones, so only the other engines are checked.
    fn lost_routes(&self, routes: &Routes) -> u64 {
        if self.router.accepts_any_sound_tables(routes) {
            return 0;
        }
        Checker::new(&self.fabric, routes).safety().reach(PairKind::HostToHost).lost
    }

    /// Computes the routes. Also returns the balancing that is left for later.
    fn route(&self, in_use: Option<&Tables>) -> Result<(LiveRouter, Balance), RouteError> {
        let (router, fabric) =
            (&self.router.clone().with_stop(self.signals.abandon.clone()), &self.fabric);
        let routes = match (&self.starting_point, in_use) {
            (StartingPoint::Earlier(earlier), _) => return self.follow_change(router, earlier),
            (StartingPoint::HalfWritten(goal), Some(tables)) => {
                let mixed = Routes::new(tables.clone()).with_vls_of(&goal.routes);
                let owed = match goal.routes.repair() {
                    Some(repair) if repair.moved == 0 => {
                        Balance::after_change(&goal.fabric, fabric)
                    }
                    _ => Balance::Restore,
                };
                return Ok((self.keep(router.repair(fabric, &mixed, Balance::Keep)?), owed));
            }
            (StartingPoint::HalfWritten(earlier), _) => {
                return Ok((self.repair(router, earlier, Balance::Keep)?.0, Balance::Keep));
            }
            (StartingPoint::Uneven(earlier, balance), _) => {
                router.repair(fabric, &*earlier.routes, *balance)
            }
            (StartingPoint::Inherited, Some(tables)) => {
                router.repair(fabric, tables, Balance::Keep)
            }
            (StartingPoint::Abandoned, Some(tables)) => {
                match router.repair(fabric, tables, Balance::Keep) {
                    Ok(routes) if !router.accepts_any_sound_tables(&routes) => router.route(fabric),
                    repaired => repaired,
                }
            }
            (StartingPoint::RoomForMulticast, _) => router.route_for_multicast(fabric),
            _ => router.route(fabric),
        };
        Ok((self.keep(routes?), Balance::Keep))
    }

    fn keep(&self, routes: Routes) -> LiveRouter {
        LiveRouter::with_routes(self.router.clone(), Arc::clone(&self.fabric), routes)
    }

    fn repair(
        &self,
        router: &Router,
        earlier: &RoutedFabric,
        balance: Balance,
    ) -> Result<(LiveRouter, Update), RouteError> {
        let mut live = earlier.live.clone();
        live.set_router(router.clone());
        let update = live.update(Arc::clone(&self.fabric), balance)?;
        Ok((live, update))
    }

    fn follow_change(
        &self,
        router: &Router,
        earlier: &RoutedFabric,
    ) -> Result<(LiveRouter, Balance), RouteError> {
        let repair =
            |router: &Router, balance| self.repair(router, earlier, balance).map(|it| it.0);
        let (balance, hurry) =
            (Balance::after_change(&earlier.fabric, &self.fabric), &self.signals.hurry);
        if balance == Balance::Keep {
            return Ok((repair(router, balance)?, balance));
        }
        match repair(&router.clone().with_stop(hurry.clone()), balance) {
            Err(RouteError::Cancelled) => Ok((repair(router, Balance::Keep)?, balance)),
            routes => Ok((routes?, if hurry.is_requested() { balance } else { Balance::Keep })),
        }
    }
}
