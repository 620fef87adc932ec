//! The [`Router`], which holds the options and the list of engines, and tries the engines in turn.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ibfab_topo::{Fabric, Port};
use rayon::ThreadPool;

use crate::engines::{self, Auto, Checked, FatTree, general};
use crate::format::SavedTables;
use crate::multicast::Planner;
use crate::options::Options;
use crate::{
    Balance, Engine, Job, NodeList, Previous, RouteError, Routes, Stop, UnknownEngine, repair,
};

/// Computes the LFTs of a fabric. It is cheap to clone. With no options it uses the `auto` engine
/// on one VL, which routes any fabric without a credit loop.
#[derive(Clone)]
pub struct Router {
    engines: Vec<Arc<dyn Engine>>,
    falls_back: bool,
    pool: Option<Arc<ThreadPool>>,
    pub(crate) options: Options,
}

impl Router {
    /// The `auto` engine on one VL, on rayon's global thread pool.
    pub fn new() -> Self {
        Self { engines: Vec::new(), falls_back: true, pool: None, options: Options::default() }
    }

    /// The names of the built-in engines.
    pub fn engine_names() -> Vec<String> {
        engines::built_in().iter().map(|engine| engine.name().to_owned()).collect()
    }

    /// Adds built-in engines from a list such as `ftree,updn`, as OpenSM's `-R` takes it.
    ///
    /// The first engine that can route a fabric does. If none can, `auto` does, unless the list
    /// has `no_fallback`. Each engine that is passed over leaves a warning.
    ///
    /// # Errors
    /// If a name is unknown. The error names the nearest engine.
    #[doc(alias(
        "routing_engine",
        "ftree",
        "updn",
        "dnup",
        "minhop",
        "dor",
        "sssp",
        "dfsssp",
        "lash",
        "nue",
        "torus-2QoS"
    ))]
    pub fn with_engines(mut self, list: &str) -> Result<Self, UnknownEngine> {
        for name in list.split([',', ' ', '\t']).filter(|name| !name.is_empty()) {
            match name {
                "no_fallback" => self.falls_back = false,
                _ => self.engines.push(engines::by_name(name)?),
            }
        }
        Ok(self)
    }

    /// Adds an engine of your own to the list. If it refuses a fabric, the next one takes over, as
    /// [`with_engines`](Self::with_engines) describes.
    #[must_use]
    pub fn with_engine(mut self, engine: impl Engine + 'static) -> Self {
        self.engines.push(Arc::new(Checked(engine)));
        self
    }

    /// As [`with_engine`](Self::with_engine), but its routes are not checked for warnings. It then
    /// costs what a built-in engine does, so their times can be compared.
    #[must_use]
    pub fn with_unchecked_engine(mut self, engine: Arc<dyn Engine>) -> Self {
        self.engines.push(engine);
        self
    }

    /// A built-in engine, to call from your own or from a benchmark.
    ///
    /// # Errors
    /// If the name is unknown. The error names the nearest engine.
    pub fn built_in_engine(name: &str) -> Result<Arc<dyn Engine>, UnknownEngine> {
        engines::by_name(name)
    }

    /// What this router would give an engine, so that [`Engine::route`] can be called directly.
    ///
    /// # Errors
    /// If two ports share a LID.
    pub fn job<'a>(&'a self, fabric: &'a Fabric) -> Result<Job<'a>, RouteError> {
        Job::new(fabric, &self.options)
    }

    /// Lets the routes use up to this many VLs, from 1 to 15. Trees need only one.
    ///
    /// The default is 1, except for the [engines that need VLs](Self::default_vls).
    /// A repair may by default use as many as the earlier routes did.
    #[must_use]
    #[doc(alias("VL"))]
    pub fn with_vls(mut self, vls: u8) -> Self {
        self.options.vls = Some(vls.clamp(1, 15));
        self
    }

    /// How many VLs the engine of this name may use if no limit is set: 8 for `dfsssp`, `lash`,
    /// `dateline` and `perhop`, which cannot do without, and 1 for any other.
    pub fn default_vls(engine: &str) -> u8 {
        engines::default_vls(engine)
    }

    /// The limit that [`with_vls`](Self::with_vls) set, if any.
    pub fn vls(&self) -> Option<u8> {
        self.options.vls
    }

    /// Names the top switches, as OpenSM's root GUID file does. No engine needs this.
    #[must_use]
    #[doc(alias("root_guid_file"))]
    pub fn with_roots(mut self, roots: NodeList) -> Self {
        self.options.roots = Arc::new(roots);
        self
    }

    /// Names the hosts that run jobs, as OpenSM's compute node file does. They are the first to be
    /// given their paths through a tree, and their switches are its leaves.
    #[must_use]
    #[doc(alias("cn_guid_file"))]
    pub fn with_compute_nodes(mut self, hosts: NodeList) -> Self {
        self.options.compute_nodes = Arc::new(hosts);
        self
    }

    /// Overrides [`host_order`](crate::host_order()). Hosts that are not listed follow the others.
    #[must_use]
    #[doc(alias("guid_routing_order_file"))]
    pub fn with_host_order(mut self, hosts: NodeList) -> Self {
        self.options.order = Arc::new(hosts);
        self
    }

    /// Gives the `file` engine its tables: [`SavedTables`], whose entries follow ports that have
    /// changed their LIDs, or plain [`Tables`](crate::Tables).
    #[must_use]
    #[doc(alias("lfts_file"))]
    pub fn with_file_tables(mut self, tables: impl Into<SavedTables>) -> Self {
        self.options.file_tables = Some(Arc::new(tables.into()));
        self
    }

    /// Routes on this thread pool. The result is the same with any number of threads.
    #[must_use]
    pub fn with_thread_pool(mut self, pool: Arc<ThreadPool>) -> Self {
        self.pool = Some(pool);
        self
    }

    /// Lets another thread end a call early, with the best routes so far.
    #[must_use]
    pub fn with_stop(mut self, stop: Stop) -> Self {
        self.options.stop = stop;
        self
    }

    /// Gives up soon after `flag` becomes true, with [`RouteError::Cancelled`] and no routes.
    #[must_use]
    pub fn with_cancel_flag(mut self, flag: Arc<AtomicBool>) -> Self {
        self.options.cancel = Some(flag);
        self
    }

    /// Whether any sound LFTs may be kept in place of `routes`, which this router made or repaired.
    ///
    /// That holds for `auto`, which promises good routes and no method. Whoever names an engine
    /// expects that engine's routes, so tables of unknown origin should give way to fresh ones.
    pub fn accepts_any_sound_tables(&self, routes: &Routes) -> bool {
        self.chose_method_of(routes)
    }

    /// Whether [`route_for_multicast`](Self::route_for_multicast) may find routes that allow a
    /// multicast tree without a credit loop, if `routes` allow none.
    pub fn can_make_room_for_multicast(&self, routes: &Routes) -> bool {
        self.chose_method_of(routes)
    }

    /// Whether a [repair](Self::repair) of `routes` keeps those that work, and can rebalance them.
    /// The other engines route afresh once anything is broken.
    pub fn repairs_in_place(&self, routes: &Routes) -> bool {
        self.chose_method_of(routes) || routes.engine() == FatTree.name()
    }

    fn chose_method_of(&self, routes: &Routes) -> bool {
        routes.engine() == Auto.name()
    }

    /// The hosts in the order that this router keeps free of contention: that of
    /// [`host_order`](crate::host_order()), but for the lists that it was given.
    pub fn ordered_hosts<'a>(&self, fabric: &'a Fabric) -> Vec<Port<'a>> {
        self.options.ordered_hosts(fabric)
    }

    /// Routes every LID that the fabric's ports have. Ports without a LID are left out, and a
    /// generated fabric has none until a [`LidPolicy`](ibfab_topo::LidPolicy) assigns them.
    ///
    /// # Errors
    /// If two ports share a LID, routing is cancelled, or no engine can route the fabric and
    /// falling back is forbidden.
    pub fn route(&self, fabric: &Fabric) -> Result<Routes, RouteError> {
        self.run(fabric, 1, |engine, job| engine.route(job))
    }

    /// Like [`route`](Self::route), but `auto` makes sure that multicast [has
    /// room](Planner::has_room).
    ///
    /// Only the routes of a tree with listed roots or leaves may leave none. The general method
    /// then takes over, which is slower.
    ///
    /// # Errors
    /// As for [`route`](Self::route).
    pub fn route_for_multicast(&self, fabric: &Fabric) -> Result<Routes, RouteError> {
        self.run(fabric, 1, |engine, job| {
            let routes = engine.route(job)?;
            if engine.name() != Auto.name() || Planner::new(fabric, &routes)?.has_room() {
                return Ok(routes);
            }
            general::route(job)
        })
    }

    /// Routes a fabric that has changed, and changes as little as it can of the earlier routes.
    ///
    /// `previous` is a [`&Routes`](Routes) or a [`&Tables`](crate::Tables), from any source:
    /// switches and LIDs may since have come, gone or moved. [`Routes::repair`] tells what was
    /// done.
    ///
    /// # Errors
    /// As for [`route`](Self::route).
    #[doc(alias("reroute"))]
    pub fn repair<'a>(
        &self,
        fabric: &Fabric,
        previous: impl Into<Previous<'a>>,
        balance: Balance,
    ) -> Result<Routes, RouteError> {
        let previous = previous.into();
        let earlier_vls = previous.vls;
        self.run(fabric, earlier_vls, |engine, job| repair::repair(engine, job, previous, balance))
    }

    fn run(
        &self,
        fabric: &Fabric,
        earlier_vls: u8,
        attempt: impl Fn(&dyn Engine, &Job<'_>) -> Result<Routes, RouteError> + Sync,
    ) -> Result<Routes, RouteError> {
        self.on_pool(|| {
            let mut job = Job::new(fabric, &self.options)?;
            job.earlier_vls = earlier_vls;
            self.try_engines(&job, &attempt)
        })
    }

    pub(crate) fn on_pool<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    fn try_engines(
        &self,
        job: &Job<'_>,
        attempt: impl Fn(&dyn Engine, &Job<'_>) -> Result<Routes, RouteError>,
    ) -> Result<Routes, RouteError> {
        let mut warnings = self.complaints(job.fabric());
        let last_resort = (self.falls_back || self.engines.is_empty()).then(engines::auto);
        let mut engines = self.engines.iter().chain(&last_resort).peekable();
        while let Some(engine) = engines.next() {
            job.should_stop()?;
            match (attempt(&**engine, job), engines.peek()) {
                (Ok(mut routes), _) => {
                    job.should_stop()?;
                    engine.name().clone_into(&mut routes.engine);
                    routes.warnings.splice(..0, warnings);
                    return Ok(routes.aligned_to(job.fabric()));
                }
                (Err(error @ RouteError::Unsuitable { .. }), Some(next)) => {
                    warnings.push(format!("{error}; trying {}", next.name()));
                }
                (Err(error), _) => return Err(error),
            }
        }
        unreachable!("there is always an engine, and the last one returns")
    }

    fn complaints(&self, fabric: &Fabric) -> Vec<String> {
        let lists = [
            (&self.options.roots, "the list of roots"),
            (&self.options.compute_nodes, "the list of compute nodes"),
            (&self.options.order, "the host order"),
        ];
        let has_file_engine = self.engines.iter().any(|engine| engine.name() == "file");
        let unused = (self.options.file_tables.is_some() && !has_file_engine).then(|| {
            "the file of tables is not used, as no engine named file is listed".to_owned()
        });
        let has_no_lids =
            fabric.end_ports().len() > 0 && fabric.end_ports().all(|port| port.lid().is_none());
        let no_lids = has_no_lids
            .then(|| "no port has a LID, so nothing is routed; assign LIDs first".to_owned());
        let of_lists = lists.iter().filter_map(|(list, name)| list.complaint(fabric, name));
        of_lists.chain(unused).chain(no_lids).collect()
    }
}

impl Default for Router {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Router {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let engines: Vec<_> = self.engines.iter().map(|engine| engine.name()).collect();
        f.debug_struct("Router")
            .field("engines", &engines)
            .field("vls", &self.options.vls)
            .finish_non_exhaustive()
    }
}
