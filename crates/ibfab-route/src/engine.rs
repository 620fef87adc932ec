//! The [`Engine`] trait, which every routing algorithm implements, and the [`Job`] that an engine
//! works on.

use std::sync::atomic::Ordering;

use ibfab_topo::Fabric;

use crate::fat_tree::levels::Levels;
use crate::format::SavedTables;
use crate::options::Options;
use crate::{Destination, PathSls, RepairRequest, RouteError, Routes, SwitchGraph, Tables};

/// A routing algorithm. Implement it to run your own with a [`Router`](crate::Router).
///
/// An engine that uses rayon runs on the router's thread pool. The router
/// [aligns](Tables::aligned_to) the tables that it returns, and adds a [warning](Routes::warnings)
/// if they leave a host without a route or have a credit loop.
///
/// Later options will come as methods of [`Job`] and [`RepairRequest`], and later duties as methods
/// with a default, so an engine that compiles today goes on compiling.
///
/// ```
/// use ibfab_route::{Engine, Job, RouteError, Router, Routes};
///
/// struct OneSwitch;
///
/// impl Engine for OneSwitch {
///     fn name(&self) -> &str {
///         "one-switch"
///     }
///
///     fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
///         match job.graph().switch_count() {
///             1 => Ok(Routes::new(job.local_tables())),
///             _ => Err(RouteError::unsuitable(self.name(), "it has several switches")),
///         }
///     }
/// }
///
/// let router = Router::new().with_engine(OneSwitch);
/// ```
pub trait Engine: Send + Sync {
    /// The name by which people ask for the engine.
    fn name(&self) -> &str;

    /// Gives every switch a route to every LID that cables connect it with.
    ///
    /// # Errors
    /// [`RouteError::unsuitable`] if the engine cannot route this fabric, and whatever
    /// [`Job::check_cancelled`] returns.
    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError>;

    /// Repairs earlier LFTs. If this returns `None`, as it does by default, the router has the
    /// fabric routed afresh.
    ///
    /// # Errors
    /// As for [`route`](Self::route).
    fn repair(
        &self,
        _job: &Job<'_>,
        _request: &RepairRequest<'_>,
    ) -> Result<Option<Routes>, RouteError> {
        Ok(None)
    }
}

/// A fabric to route, with the caller's options.
#[derive(Debug)]
pub struct Job<'a> {
    fabric: &'a Fabric,
    options: &'a Options,
    graph: SwitchGraph,
    /// How many VLs the routes had that are being repaired, or 1.
    pub(crate) earlier_vls: u8,
}

impl<'a> Job<'a> {
    pub(crate) fn new(fabric: &'a Fabric, options: &'a Options) -> Result<Self, RouteError> {
        let graph = SwitchGraph::new(fabric, &options.ordered_hosts(fabric))?;
        Ok(Self::with_graph(fabric, options, graph))
    }

    pub(crate) fn with_graph(fabric: &'a Fabric, options: &'a Options, graph: SwitchGraph) -> Self {
        Self { fabric, options, graph, earlier_vls: 1 }
    }

    /// The same job, as if the fabric had only some of its hosts.
    pub(crate) fn with_hosts(&self, is_kept: impl Fn(&Destination) -> bool) -> Self {
        let kept = self.graph.hosts().iter().filter(|host| is_kept(host));
        let hosts: Vec<_> = kept.map(|host| self.fabric.port(host.id)).collect();
        let graph = SwitchGraph::new(self.fabric, &hosts).expect("no two of all hosts share a LID");
        Self { graph, ..*self }
    }

    pub(crate) fn into_graph(self) -> SwitchGraph {
        self.graph
    }

    /// The fabric, with its names and GUIDs.
    pub fn fabric(&self) -> &'a Fabric {
        self.fabric
    }

    /// The fabric's switches, links and LIDs in flat arrays.
    pub fn graph(&self) -> &SwitchGraph {
        &self.graph
    }

    /// How many VLs the routes may use: 1 or more.
    pub fn vls(&self) -> u8 {
        self.vls_or(1)
    }

    /// As [`vls`](Self::vls), but with this default if the caller has set no limit.
    pub(crate) fn vls_or(&self, default: u8) -> u8 {
        self.options.vls.unwrap_or(default.max(self.earlier_vls))
    }

    /// The switches that the user listed as roots, ascending. A host stands for its switch.
    pub fn roots(&self) -> Vec<usize> {
        self.options.roots.switches(self.fabric)
    }

    /// The switches that have hosts which the user listed as compute nodes, ascending.
    pub fn compute_leaves(&self) -> Vec<usize> {
        self.options.compute_nodes.switches(self.fabric)
    }

    /// The fabric's switches ranked as a tree, with regard to the listed roots and compute nodes.
    pub(crate) fn levels(&self) -> Levels<'_> {
        Levels::find(&self.graph, &self.roots(), self.compute_leaves())
    }

    /// The tables that the user gave for the `file` engine.
    pub(crate) fn file_tables(&self) -> Option<&'a SavedTables> {
        self.options.file_tables.as_deref()
    }

    /// Tables in which each switch knows only itself and its own hosts.
    pub fn local_tables(&self) -> Tables {
        Tables::from_fn(self.fabric, |switch, row| self.graph.fill_local_entries(switch, row))
    }

    /// The SLs of all paths, where `sl` gives the SL for a path's first and last switch.
    pub(crate) fn sls_by_switches(&self, sl: impl Fn(usize, usize) -> u8 + Sync) -> PathSls {
        PathSls(Tables::from_fn(self.fabric, |switch, row| {
            for to in self.graph.destinations() {
                row[to.lids.clone()].fill(sl(switch, to.switch));
            }
        }))
    }

    /// Checks whether to give up. Call this every few milliseconds while the engine has no sound
    /// routes to return yet.
    ///
    /// # Errors
    /// [`RouteError::Cancelled`] once the caller has asked to stop, in either way.
    pub fn check_cancelled(&self) -> Result<(), RouteError> {
        if self.should_stop()? { Err(RouteError::Cancelled) } else { Ok(()) }
    }

    /// Whether the caller has asked to stop, in either way.
    pub(crate) fn is_interrupted(&self) -> bool {
        self.should_stop() != Ok(false)
    }

    /// Whether the caller wants the best routes so far, by its [`Stop`](crate::Stop). Call this
    /// every few milliseconds while improving routes that are sound already.
    ///
    /// # Errors
    /// [`RouteError::Cancelled`] if the caller wants no routes at all.
    pub fn should_stop(&self) -> Result<bool, RouteError> {
        match &self.options.cancel {
            Some(flag) if flag.load(Ordering::Relaxed) => Err(RouteError::Cancelled),
            _ => Ok(self.options.stop.is_requested()),
        }
    }
}
