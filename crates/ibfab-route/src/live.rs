//! Incremental rerouting: a router that keeps its state between changes of the fabric, so that a
//! lost link costs only the work for the LIDs that used it.

use std::sync::{Arc, Mutex, OnceLock};

use ibfab_topo::{Fabric, Node, NodeId, Port, PortId};

use crate::algorithms::{changed_blocks, count_changes};
use crate::engines::ftree::{IncrementalOutcome, TreeState};
use crate::lft::Entry;
use crate::lft_update::stages_in_order;
use crate::{
    BLOCK, Balance, BlockWrite, Flaw, Job, Repair, RepairOutcome, RouteError, Router, Routes,
    SwitchGraph, Tables, write_stages,
};

/// Holds a fabric's routes, and follows the fabric as it changes.
///
/// On a tree it keeps the graph, the order of the switches and the load of each link. When cables
/// between switches go, it then visits only the LIDs that used them, and changes its tables in
/// place. Any other change is a [repair](Router::repair).
///
/// A clone is cheap. Tables that a clone or anybody else still reads are left as they are, and a
/// copy is changed. The router then keeps both, and takes them in turn.
///
/// ```
/// use ibfab_route::{LiveRouter, Router};
/// use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
///
/// let mut fabric = Generator::new(Shape::KAry { radix: 8 }).generate()?;
/// LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
/// let cable = fabric.cables().filter(|it| it.joins_switches()).last().unwrap().ends()[0].id();
///
/// let mut live = LiveRouter::new(Router::new(), fabric)?;
/// let update = live.cut([cable])?;
/// assert!(update.was_in_place());
/// assert_eq!(update.repair().moved, 0);
/// for stage in live.write_stages(&update) {
///     println!("send these {} blocks in any order, and wait for the replies", stage.len());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct LiveRouter {
    router: Router,
    fabric: Arc<Fabric>,
    routes: Arc<Routes>,
    /// `None` inside unless the routes are a tree's.
    cache: Arc<OnceLock<Option<TreeCache>>>,
}

#[derive(Debug)]
struct TreeCache {
    graph: SwitchGraph,
    tree: TreeState,
    spare: Mutex<Option<BackBuffer>>,
}

/// A second copy of the routes, which is changed while the present ones are being read. Making a
/// new copy for each change would take several times as long as the repair itself.
#[derive(Debug)]
struct BackBuffer {
    routes: Arc<Routes>,
    /// The entries in which they differ from the present ones.
    outdated: Vec<Entry>,
}

impl TreeCache {
    /// A copy of `present`, unless there is no spare or somebody still reads it.
    fn take_spare(&self, present: &Routes) -> Option<Routes> {
        let BackBuffer { routes, outdated } = self.spare.lock().ok()?.take()?;
        let mut routes = Arc::into_inner(routes)?;
        for (switch, lid, _) in outdated {
            routes.tables_mut().row_mut(switch)[lid] = present.tables().row(switch)[lid];
        }
        Some(routes)
    }
}

/// What one change did to a [`LiveRouter`]'s tables.
#[derive(Clone, Debug)]
pub struct Update {
    blocks: Vec<BlockWrite>,
    repair: Repair,
    earlier: PreviousLfts,
}

#[derive(Clone, Debug)]
enum PreviousLfts {
    Routes(Arc<Routes>),
    /// The entries that were overwritten, by switch and LID.
    Entries {
        former: Vec<Entry>,
        has_same_order: bool,
    },
}

impl Update {
    /// The LFT blocks that differ from before, by switch and block. For a safe order in which to
    /// send them, see [`LiveRouter::write_stages`].
    pub fn blocks(&self) -> &[BlockWrite] {
        &self.blocks
    }

    /// What became of the earlier routes.
    pub fn repair(&self) -> &Repair {
        &self.repair
    }

    /// Whether only the LIDs that the change touched were visited.
    pub fn was_in_place(&self) -> bool {
        matches!(self.earlier, PreviousLfts::Entries { .. })
    }
}

impl LiveRouter {
    /// Routes a fabric.
    ///
    /// # Errors
    /// As for [`Router::route`].
    pub fn new(router: Router, fabric: impl Into<Arc<Fabric>>) -> Result<Self, RouteError> {
        let fabric = fabric.into();
        let routes = router.route(&fabric)?;
        let live = Self::with_routes(router, fabric, routes);
        live.prepare();
        Ok(live)
    }

    /// Starts from routes that `router` has made or repaired for this fabric.
    pub fn with_routes(router: Router, fabric: impl Into<Arc<Fabric>>, routes: Routes) -> Self {
        let fabric = fabric.into();
        let routes = routes.aligned_to(&fabric).into();
        Self { router, fabric, routes, cache: Arc::default() }
    }

    /// Analyses the LFTs now, so that the next change in place need not begin with that. Only
    /// routes that were not made in place need it. Clones share the result.
    pub fn prepare(&self) {
        self.cache();
    }

    /// As [`prepare`](Self::prepare), for a program that goes on reading the routes while they are
    /// changed. It also makes the copy of the tables that such a change would begin with.
    pub fn prepare_copy(&self) {
        if let Some(Ok(mut spare)) = self.cache().map(|cache| cache.spare.lock()) {
            let copy = || Arc::new(Routes::clone(&self.routes));
            spare.get_or_insert_with(|| BackBuffer { routes: copy(), outdated: Vec::new() });
        }
    }

    fn cache(&self) -> Option<&TreeCache> {
        let Self { router, fabric, routes, .. } = self;
        let analyse = || {
            let job = router.job(fabric).ok()?;
            let tree = TreeState::of(&job, routes.tables())?;
            Some(TreeCache { graph: job.into_graph(), tree, spare: Mutex::default() })
        };
        // Not `get_or_init`: a thread that waits for its pool's work may take up a call like this
        // one.
        if self.cache.get().is_none() {
            let is_repairable = router.repairs_in_place(routes) && routes.vls() == 1;
            _ = self.cache.set(is_repairable.then(|| router.on_pool(analyse)).flatten());
        }
        self.cache.get()?.as_ref()
    }

    /// Has later updates use other options, such as a new [`Stop`](crate::Stop).
    pub fn set_router(&mut self, router: Router) {
        self.router = router;
    }

    /// The fabric as of the last update.
    pub fn fabric(&self) -> &Arc<Fabric> {
        &self.fabric
    }

    /// Its routes.
    pub fn routes(&self) -> &Arc<Routes> {
        &self.routes
    }

    /// The graph, and the routes between hosts on each of its [links](SwitchGraph::links). They are
    /// kept only while the routes are a tree's, which is when they can be changed in place.
    pub fn link_loads(&self) -> Option<(&SwitchGraph, &[u32])> {
        self.cache().map(|cache| (&cache.graph, cache.tree.loads()))
    }

    /// Takes away the cables at these ports, and leaves the routes that still work alone.
    ///
    /// # Errors
    /// As for [`update`](Self::update).
    pub fn cut(&mut self, ports: impl IntoIterator<Item = PortId>) -> Result<Update, RouteError> {
        self.update(self.fabric.without_cables(ports), Balance::Keep)
    }

    /// Follows the fabric to a new state. [`Balance::after_change`] tells what suits the change.
    ///
    /// # Errors
    /// As for [`Router::repair`]. The router then stays as it was.
    pub fn update(
        &mut self,
        fabric: impl Into<Arc<Fabric>>,
        balance: Balance,
    ) -> Result<Update, RouteError> {
        let (fabric, router) = (fabric.into(), self.router.clone());
        if balance == Balance::Keep
            && differ_only_in_trunks(&self.fabric, &fabric)
            && let Some(update) = router.on_pool(|| self.repair_in_place(&fabric))?
        {
            return Ok(update);
        }
        let routes = router.repair(&fabric, &*self.routes, balance)?;
        let repair = *routes.repair().expect("a repair says what it did");
        let earlier = std::mem::replace(self, Self::with_routes(router, fabric, routes)).routes;
        let by_block =
            changed_blocks(&earlier.tables().aligned_to(&self.fabric), self.routes.tables());
        let changed = by_block.into_iter().enumerate();
        let changed =
            changed.flat_map(|(block, switches)| switches.into_iter().map(move |it| (it, block)));
        Ok(Update {
            blocks: self.blocks(changed.collect()),
            repair,
            earlier: PreviousLfts::Routes(earlier),
        })
    }

    /// The blocks of the latest update, in the stages of [`write_stages`].
    pub fn write_stages(&self, latest: &Update) -> Vec<Vec<BlockWrite>> {
        let stages = |earlier| write_stages(&self.fabric, earlier, self.routes.tables());
        match (&latest.earlier, self.cache.get()) {
            (PreviousLfts::Routes(routes), _) => stages(routes.tables()),
            (PreviousLfts::Entries { former, has_same_order: true }, Some(Some(cache))) => {
                let descends = |from, to| cache.tree.descends(from, to);
                stages_in_order(&cache.graph, descends, former, self.routes.tables())
            }
            (PreviousLfts::Entries { former, .. }, _) => stages(&self.tables_before(former)),
        }
    }

    /// `None` unless cables have only gone, and have left a tree in one piece.
    fn repair_in_place(&mut self, fabric: &Arc<Fabric>) -> Result<Option<Update>, RouteError> {
        self.prepare();
        let cache = Arc::clone(&self.cache);
        let Some(Some(cache)) = cache.get() else { return Ok(None) };
        let Some(graph) = cache.graph.with_remaining_cables(fabric) else { return Ok(None) };
        let job = Job::with_graph(fabric, &self.router.options, graph);
        job.should_stop()?;
        let Some(repairer) = cache.tree.repairer(&job, &cache.graph, self.routes.tables()) else {
            return Ok(None);
        };

        let still_read = Arc::get_mut(&mut self.routes).is_none().then(|| {
            let copy =
                cache.take_spare(&self.routes).unwrap_or_else(|| Routes::clone(&self.routes));
            std::mem::replace(&mut self.routes, Arc::new(copy))
        });
        let IncrementalOutcome {
            state: tree,
            reason,
            overwritten: mut former,
            broken,
            has_same_order,
        } = repairer.run(Arc::make_mut(&mut self.routes).tables_mut());
        let graph = job.into_graph();

        former.sort_by_key(|&(switch, lid, _)| (switch, lid));
        former.dedup_by_key(|&mut (switch, lid, _)| (switch, lid));
        former.retain(|&(switch, lid, port)| self.routes.tables().row(switch)[lid] != port);
        let blocks = self.blocks(former.iter().map(|&(at, lid, _)| (at, lid / BLOCK)).collect());
        let (broken, moved) = match (broken, &still_read) {
            (Some(broken), _) => (broken, 0),
            (None, Some(routes)) => count_changes(&graph, routes.tables(), self.routes.tables()),
            (None, None) => {
                count_changes(&graph, &self.tables_before(&former), self.routes.tables())
            }
        };
        let (outcome, flaw) = match blocks.is_empty() {
            true => (RepairOutcome::Unchanged, None),
            false => (RepairOutcome::Mended, Some(Flaw::MissingRoute)),
        };
        let repair = Repair { outcome, flaw, broken, moved };
        let routes = Arc::make_mut(&mut self.routes);
        (routes.reason, routes.repair) = (reason, Some(repair));

        let spare =
            Mutex::new(still_read.map(|routes| BackBuffer { routes, outdated: former.clone() }));
        self.cache = Arc::new(Some(TreeCache { graph, tree, spare }).into());
        self.fabric = Arc::clone(fabric);
        Ok(Some(Update {
            blocks,
            repair,
            earlier: PreviousLfts::Entries { former, has_same_order },
        }))
    }

    fn tables_before(&self, overwritten: &[Entry]) -> Tables {
        let mut tables = self.routes.tables().clone();
        overwritten.iter().for_each(|&(switch, lid, port)| tables.row_mut(switch)[lid] = port);
        tables
    }

    /// The present content of blocks, each given as its switch and number.
    fn blocks(&self, mut places: Vec<(usize, usize)>) -> Vec<BlockWrite> {
        places.sort_unstable();
        places.dedup();
        let write = |(switch, block): (usize, usize)| BlockWrite {
            switch: NodeId::from_index(switch),
            block: u16::try_from(block).expect("unicast LIDs fill 768 blocks"),
            ports: self.routes.tables().row(switch).as_chunks().0[block],
        };
        places.into_iter().map(write).collect()
    }
}

/// Whether two fabrics have the same nodes, names, LIDs and hosts' cables.
fn differ_only_in_trunks(earlier: &Fabric, now: &Fabric) -> bool {
    let same_node = |(then, now): (Node<'_>, Node<'_>)| {
        let outline = |node: Node<'_>| (node.guid(), node.is_switch(), node.port_count());
        std::ptr::eq(then.spec(), now.spec())
            || (outline(then) == outline(now) && then.description() == now.description())
    };
    let place = |port: Port<'_>| (port.id(), port.lid(), port.lmc(), port.peer().map(Port::id));
    earlier.nodes().len() == now.nodes().len()
        && earlier.nodes().zip(now.nodes()).all(same_node)
        && earlier.end_ports().map(place).eq(now.end_ports().map(place))
}
