//! What one engine did on one fabric.

use std::time::Instant;

use ibfab_route::check::{Checker, PairKind};
use ibfab_route::host_order;
use ibfab_topo::{Damage, Fabric};
use serde::{Serialize, Serializer};

use crate::run::{Run, Status};

/// Into how many equal parts the cables are sorted for [`Scores::load_profile`].
const PROFILE_STEPS: usize = 200;

/// One engine on one fabric, with one seed and one damage.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The name of the fabric.
    pub fabric: String,
    /// Its hosts.
    pub hosts: usize,
    /// Its switches, after the damage.
    pub switches: usize,
    /// The damage.
    #[serde(serialize_with = "as_text")]
    pub damage: Damage,
    /// The seed of the generator and of the damage.
    pub seed: u64,
    /// The name of the contender.
    pub engine: String,
    /// The VLs that it was allowed.
    pub vls_allowed: u8,
    /// How it went.
    pub status: Status,
    /// Why it went so, and what is wrong with the routes.
    pub notes: Vec<String>,
    /// The time to route, over the repeats.
    pub seconds: Option<Spread>,
    /// The most memory of the engine's process, if it had one of its own, on Linux.
    pub peak_megabytes: Option<f64>,
    /// What the checker makes of the routes.
    pub scores: Option<Scores>,
    /// The cost of going from the routes of the whole fabric to routes of the damaged one.
    pub repair: Option<RepairCost>,
}

/// The median and the range of some measurements.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// The middle one, or the mean of the middle two.
    pub median: f64,
    /// The least.
    pub least: f64,
    /// The greatest.
    pub most: f64,
}

/// The [`Checker`]'s figures for some routes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// See [`Checker::all_to_all_share`].
    pub all_to_all_share: Option<f64>,
    /// See [`Checker::bisection_bandwidth`].
    pub bisection_share: Option<f64>,
    /// See [`Checker::shift_contention`].
    pub shift_contention: Option<f64>,
    /// See [`Checker::path_diversity`].
    pub path_diversity: Option<f64>,
    /// The most routes on one cable.
    pub worst_load: u64,
    /// No routing has a lower worst load.
    pub load_floor: f64,
    /// Hops taken over the fewest possible.
    pub stretch: f64,
    /// The routes on the busiest cable, on the idlest, and at 199 even steps between them.
    pub load_profile: Vec<u64>,
    /// The VLs that the routes need, if that is known.
    pub vls: Option<u8>,
    /// Routes to or from hosts that do not arrive.
    pub lost_routes: u64,
    /// Whether routes to or from hosts can deadlock, if their SLs are known.
    pub credit_loop: Option<bool>,
    /// The time to work all this out, which is no part of the engine's.
    pub check_seconds: f64,
}

/// What it takes to change tables after damage. An engine that cannot repair routes afresh.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RepairCost {
    /// The time to compute the new tables, over the repeats.
    pub seconds: Spread,
    /// Routes between hosts, to their base LIDs, that still worked and were changed.
    pub routes_moved: u64,
    /// The LFT blocks that differ, each of which is one SMP.
    pub blocks_written: usize,
    /// The [`Scores::all_to_all_share`] of the new tables.
    pub all_to_all_share: Option<f64>,
}

fn as_text<S: Serializer>(damage: &Damage, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(damage)
}

impl Row {
    /// The engine's name, with its VLs if it was allowed several.
    pub(crate) fn label(&self) -> String {
        match self.vls_allowed {
            1 => self.engine.clone(),
            vls => format!("{}, {vls} VLs", self.engine),
        }
    }

    /// Fills in the scores, and the status and notes that follow from them.
    pub(crate) fn judge(&mut self, fabric: &Fabric, run: &Run) {
        let start = Instant::now();
        let checker = Checker::new(fabric, &run.routes);
        let checker = run.other_senders.iter().fold(checker, Checker::with_other_senders);
        let (safety, loads) = (checker.safety(), checker.loads());
        let kinds = [PairKind::HostToHost, PairKind::HostAndSwitch];
        let [between_hosts, with_switches] = kinds.map(|kind| safety.reach(kind).lost);
        let culprit = safety.credit_loops().iter().filter_map(|found| found.closed_by).min();
        let (credit_loop, loop_note) = match culprit {
            None | Some(PairKind::SwitchToSwitch) => (Some(false), None),
            Some(_) if run.lacks_sls => (None, Some("loops not judged")),
            Some(PairKind::HostToHost) => (Some(true), Some("credit loop")),
            Some(PairKind::HostAndSwitch) => (Some(true), Some("credit loop with switch LIDs")),
        };
        let lost = |count: u64, kind: &str| (count > 0).then(|| format!("{count} {kind} lost"));
        self.notes.extend(run.fallback.iter().map(|engine| format!("{engine} routed instead")));
        self.notes.extend(lost(between_hosts, "routes"));
        self.notes.extend(lost(with_switches, "routes with switch LIDs"));
        self.notes.extend(loop_note.map(str::to_owned));

        let lost_routes = between_hosts + with_switches;
        self.status = match run.fallback {
            Some(_) => Status::FellBack,
            None if lost_routes > 0 || credit_loop == Some(true) => Status::Unsound,
            None => Status::Ok,
        };
        let order: Vec<_> = host_order(fabric).iter().map(|host| host.id()).collect();
        self.scores = Some(Scores {
            all_to_all_share: checker.all_to_all_share(),
            bisection_share: checker.bisection_bandwidth(),
            shift_contention: checker.shift_contention(&order),
            path_diversity: checker.path_diversity(),
            worst_load: loads.worst(),
            load_floor: loads.floor(),
            stretch: loads.stretch(),
            load_profile: profile(loads.iter().map(|(_, load)| load).collect()),
            vls: run.stated_vls.or((!run.lacks_sls).then(|| run.routes.vls())),
            lost_routes,
            credit_loop,
            check_seconds: start.elapsed().as_secs_f64(),
        });
    }
}

fn profile(mut loads: Vec<u64>) -> Vec<u64> {
    loads.sort_unstable();
    let Some(last) = loads.len().checked_sub(1) else { return loads };
    (0..=PROFILE_STEPS).rev().map(|step| loads[last * step / PROFILE_STEPS]).collect()
}

impl Spread {
    /// `None` if there are no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let (&least, &most) = values.first().zip(values.last())?;
        let median = values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]);
        Some(Self { median, least, most })
    }
}
