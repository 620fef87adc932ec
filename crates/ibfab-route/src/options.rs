//! The options that a caller sets on a router and that engines read through their job.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ibfab_topo::{Fabric, Port};

use crate::format::SavedTables;
use crate::{NodeList, Stop, host_order};

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    /// The most VLs that the routes may use. `None` leaves the limit to the engine.
    pub(crate) vls: Option<u8>,
    pub(crate) roots: Arc<NodeList>,
    pub(crate) compute_nodes: Arc<NodeList>,
    pub(crate) order: Arc<NodeList>,
    /// The LFTs for the `file` engine.
    pub(crate) file_tables: Option<Arc<SavedTables>>,
    pub(crate) cancel: Option<Arc<AtomicBool>>,
    pub(crate) stop: Stop,
}

impl Options {
    pub(crate) fn ordered_hosts<'a>(&self, fabric: &'a Fabric) -> Vec<Port<'a>> {
        host_order::with_lists(fabric, &self.order, &self.compute_nodes)
    }
}
