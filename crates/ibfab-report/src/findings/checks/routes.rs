//! Faults of the LFTs: missing tables, lost routes, credit loops and unbalanced load.

use std::cmp::Reverse;
use std::collections::HashSet;

use ibfab_route::check::{Checker, CreditLoop, LostRoute, PairKind, Safety};
use ibfab_route::{Router, Routes};
use ibfab_text::counted;
use ibfab_topo::Fabric;

use crate::findings::evidence::{Evidence, LiveSubnet};
use crate::findings::finding::FindingTemplate;
use crate::findings::trace::{UNREAD_LFT, has_lft, place_of_loss};
use crate::findings::{Finding, Kind, Place, Severity};

/// A cable may carry this many times the routes that it must before that is worth a warning.
const TOLERATED_LOAD: f64 = 1.25;

pub(super) fn check(evidence: &Evidence<'_>, findings: &mut Vec<Finding>) {
    let Evidence { fabric, routes: Some(routes), .. } = *evidence else { return };
    let live = evidence.live.as_ref();
    let blank = fabric.switches().filter(|&switch| !has_lft(routes, switch));
    let next_step = match live {
        Some(_) => "Have the master sweep again, and see its log.",
        None => "Save the tables of every switch, at the same time as the fabric.",
    };
    let missing =
        Kind::MissingTable.error(next_step).on(blank.map(Place::node), "switch", "without a table");

    let checker = Checker::new(fabric, routes);
    let (safety, judge) = (checker.safety(), RouteJudge { fabric, routes, live, checker });
    let lost = PairKind::ALL.into_iter().filter_map(|kind| judge.lost_routes(&safety, kind));
    // One broken cable loses routes of every kind, and is worth one finding.
    let mut reported = HashSet::new();
    let lost = lost.filter(|finding| {
        let known = reported.len();
        reported.extend(finding.places.iter().map(Place::key));
        reported.len() > known
    });
    let loops = safety.credit_loops().iter().map(|found| judge.credit_loop(found));
    let is_whole = safety.reach(PairKind::HostToHost).lost == 0;
    let balance = is_whole.then(|| judge.imbalance()).flatten();
    findings.extend(missing.into_iter().chain(lost).chain(loops).chain(balance));
}

/// How much the routes of one kind matter, and what to call them.
fn severity_and_name(kind: PairKind) -> (Severity, &'static str) {
    match kind {
        PairKind::HostToHost => (Severity::Error, "between hosts"),
        PairKind::HostAndSwitch => (Severity::Warning, "between hosts and switches"),
        PairKind::SwitchToSwitch => (Severity::Note, "between switches"),
    }
}

struct RouteJudge<'a> {
    fabric: &'a Fabric,
    routes: &'a Routes,
    live: Option<&'a LiveSubnet<'a>>,
    checker: Checker<'a>,
}

impl RouteJudge<'_> {
    fn lost_routes(&self, safety: &Safety, kind: PairKind) -> Option<Finding> {
        let (reach, (severity, between)) = (safety.reach(kind), severity_and_name(kind));
        let mut places: Vec<_> =
            reach.examples.iter().filter_map(|it| self.place_of_break(it)).collect();
        let cause = match places.len() {
            0 => return None,
            count if count < reach.examples.len() => format!("some routes {between} are lost"),
            _ => format!("{} of {} routes {between} lost", reach.lost, reach.routes),
        };
        places.sort_by_key(Place::key);
        places.dedup_by_key(|place| place.key());
        let next_step = match kind {
            PairKind::SwitchToSwitch => "It matters only to a subnet manager inside a switch.",
            _ => "Have the master route again. ibfab trace follows any one route.",
        };
        Some(
            FindingTemplate { severity, kind: Kind::Unreachable, next_step }.because(cause, places),
        )
    }

    /// Where a route ends. `None` if another finding gives the cause, or the route only leads into
    /// a part of the fabric that could not be read.
    fn place_of_break(&self, lost: &LostRoute) -> Option<Place> {
        let (first, target) = (self.fabric.node(lost.switch), self.fabric.port(lost.target));
        let trace = self.checker.trace(first.first_port().id(), target.lid().map(|_| lost.lid)?);
        let place = place_of_loss(self.fabric, first.first_port(), &trace)?;
        let node = place.at.node_in(self.fabric)?;
        let is_explained = match place.at.port_in(self.fabric) {
            Some(port) => port.is_blind(),
            None => !has_lft(self.routes, node),
        };
        let is_unread = |live: &LiveSubnet<'_>| live.lacks_entry(node, lost.lid);
        let what = if self.live.is_some_and(is_unread) { UNREAD_LFT } else { &place.detail };
        let detail = format!("{what}, for LID {} of {}", lost.lid, target.node());
        (!is_explained).then(|| place.with(detail))
    }

    fn credit_loop(&self, found: &CreditLoop) -> Finding {
        let (severity, between) =
            found.closed_by.map_or((Severity::Error, "for multicast"), severity_and_name);
        let cause = format!(
            "routes {between} can deadlock in a loop of {}{}",
            counted(found.ports.len(), "cable"),
            match self.routes.sls() {
                Some(_) => format!(" on VL {}", found.vl.get()),
                None => ", if they share one VL".to_owned(),
            }
        );
        let next_step =
            "Route with an engine that avoids credit loops, as ibfab sm does by default.";
        let places = found.ports.iter().map(|&port| Place::cable(self.fabric.port(port)));
        FindingTemplate { severity, kind: Kind::CreditLoop, next_step }
            .because(cause, places.collect())
    }

    /// The lower bound on a cable's load may be out of any engine's reach, so the LFTs are compared
    /// with a fresh routing of the same fabric.
    fn imbalance(&self) -> Option<Finding> {
        let loads = self.checker.loads();
        if loads.worst() as f64 <= TOLERATED_LOAD * loads.floor() {
            return None;
        }
        let fresh = Router::new().route(self.fabric).ok()?;
        let needed = Checker::new(self.fabric, &fresh).loads().worst();
        let is_overloaded = |&(_, load): &(_, u64)| load as f64 > TOLERATED_LOAD * needed as f64;
        let mut overloaded: Vec<_> = loads.iter().filter(is_overloaded).collect();
        overloaded.sort_by_key(|&(_, load)| Reverse(load));
        let places = overloaded.into_iter().map(|(port, load)| {
            Place::cable(self.fabric.port(port)).with(format_args!("{load} routes"))
        });
        Kind::Unbalanced
            .warning("Have the master route afresh. ibfab route shows what ours would give.")
            .on(places, "port", &format!("with too many routes: none needs over {needed}"))
    }
}
