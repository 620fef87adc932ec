//! What an engine is given for a repair: the earlier routes, and whether working routes may move.

use ibfab_topo::{Cable, Fabric, Node, Port};

use crate::{PathSls, Routes, SlToVlTables, Tables};

/// What an [`Engine`](crate::Engine) is asked to repair.
#[derive(Debug)]
pub struct RepairRequest<'a> {
    pub(crate) tables: &'a Tables,
    pub(crate) sls: Option<&'a PathSls>,
    pub(crate) sl_to_vl: Option<&'a SlToVlTables>,
    pub(crate) balance: Balance,
    pub(crate) is_sound: bool,
}

impl<'a> RepairRequest<'a> {
    /// The earlier tables. They have the shape of the job's fabric, but may hold anything.
    pub fn tables(&self) -> &'a Tables {
        self.tables
    }

    /// The earlier SLs, if they are known, any is not 0, and the job has VLs for them.
    pub fn sls(&self) -> Option<&'a PathSls> {
        self.sls
    }

    /// The earlier SL2VL tables, if there were any and the job has VLs for them.
    pub fn sl_to_vl_tables(&self) -> Option<&'a SlToVlTables> {
        self.sl_to_vl
    }

    /// Whether routes that still work may move.
    pub fn balance(&self) -> Balance {
        self.balance
    }

    /// For an engine that keeps each path on one VL, to which SLs that went with SL2VL tables
    /// mean nothing.
    pub(crate) fn without_sl_to_vl_tables(&self) -> Self {
        match self.sl_to_vl {
            Some(_) => Self { sls: None, sl_to_vl: None, is_sound: false, ..*self },
            None => Self { ..*self },
        }
    }

    pub(crate) fn unchanged(&self) -> Routes {
        let routes = Routes::new(self.tables.clone()).with_reason("the earlier tables are sound");
        routes.with_sls_and_tables(self.sls.cloned(), self.sl_to_vl.cloned())
    }
}

/// Whether a repair may move routes that still work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Balance {
    /// Place the broken routes well, and leave the others alone. Sound tables come back unchanged.
    Keep,
    /// As [`Keep`](Self::Keep), unless fresh routes would be clearly better for a tree's worst link
    /// or for its shift permutations. This suits the arrival of hosts: a single host moves no
    /// route, and a cluster that boots host by host still ends up balanced.
    Watch,
    /// Also move working routes where that evens the load, as it does when cables have returned.
    Restore,
}

impl Balance {
    /// [`Restore`](Self::Restore) if `now` has a cable between switches that `earlier` lacked or
    /// ran at another rate. Otherwise [`Watch`](Self::Watch) if that is so of a host's cable, and
    /// [`Keep`](Self::Keep) if cables have only gone.
    pub fn after_change(earlier: &Fabric, now: &Fabric) -> Self {
        let identity = |cable: Cable<'_>| {
            (cable.ends().map(|end| (end.node().guid(), end.number())), cable.rate())
        };
        // With the same nodes, a port has the same id in both, which spares a search.
        let outline = |node: Node<'_>| (node.guid(), node.is_switch(), node.port_count());
        let has_same_ids = earlier.nodes().map(outline).eq(now.nodes().map(outline));
        let was_there = |cable: Cable<'_>| {
            let [end, far] = cable.ends();
            if has_same_ids {
                let then = earlier.port(end.id());
                return then.peer().map(Port::id) == Some(far.id()) && then.rate() == end.rate();
            }
            let node = earlier.node_by_guid(end.node().guid());
            node.and_then(|node| node.port(end.number())?.cable()).map(identity)
                == Some(identity(cable))
        };
        let mut new = now.cables().filter(|&cable| !was_there(cable)).peekable();
        if new.peek().is_none() {
            Self::Keep
        } else if new.any(Cable::joins_switches) {
            Self::Restore
        } else {
            Self::Watch
        }
    }
}
