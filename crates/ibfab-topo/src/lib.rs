//! The graph of an InfiniBand fabric, its file formats and generators.
//!
//! A [`Fabric`] holds nodes, ports and cables in flat arrays. [`Node`] and [`Port`] are cheap
//! handles for walking it; [`NodeId`] and [`PortId`] index arrays of your own.
//!
//! - [`read()`] loads the dumps of the usual tools, and [`Fabric::ibnetdiscover`] writes one.
//! - [`Generator`] makes fabrics of well-known shapes, and [`Design`] sizes a tree.
//! - [`Cluster`] knows the servers and their rails, and [`HostList`] reads Slurm's lists of them.
//! - [`LidPolicy`] assigns LIDs, and [`diff()`] compares two fabrics.
//! - [`PlanReader`] reads a site's cabling plan, and a [`Comparison`] says which plugs to move.
//! - With the feature `serde`, a [`Fabric`] serializes whole, and is checked when it is read back.
//!
//! ```
//! use ibfab_topo::{FabricBuilder, NodeSpec};
//! use ibfab_wire::{Guid, PortNum};
//!
//! let mut builder = FabricBuilder::new();
//! let leaf = builder.add_node(NodeSpec::switch(Guid::new(0x100), 8).with_description("leaf"));
//! let host = builder.add_node(NodeSpec::adapter(Guid::new(0x200), 1).with_description("node1"));
//! builder.connect((host, PortNum::new(1)), (leaf, PortNum::new(3)), None)?;
//! let fabric = builder.build()?;
//!
//! let host = fabric.host_ports().next().unwrap();
//! assert_eq!(host.peer().unwrap().to_string(), "\"leaf\" (0x0000000000000100) port 3");
//! # Ok::<(), ibfab_topo::BuildError>(())
//! ```

mod cabling;
mod cluster;
mod damage;
mod design;
mod diff;
mod facts;
mod find;
mod generate;
mod graph;
mod host_list;
mod islands;
mod lids;
pub mod limits;
mod names;
mod open;
mod read;
#[cfg(feature = "serde")]
mod stored;
mod text;
mod write;

#[doc(alias("SU", "scalable unit"))]
pub use cluster::Group;
pub use cluster::{Cluster, Server, Slot};
pub use damage::Damage;
#[doc(alias("fat tree", "Clos"))]
pub use design::Design;
pub use design::{Caveat, DesignError, Loss, Plan};
#[doc(alias = "ibtopodiff")]
pub use diff::diff;
pub use diff::{Baseline, Change, Comparison, Socket, Step, counterparts};
#[doc(alias("SM", "SMInfo"))]
pub use facts::SavedManager;
pub use facts::{Facts, PortFacts, Remark, SavedCounter};
pub use find::{FindError, HostListError};
pub use generate::{Director, GenerateError, Generator, Pod, Shape, Tier};
#[doc(alias = "link")]
pub use graph::Cable;
#[doc(alias("topology", "subnet"))]
pub use graph::Fabric;
#[doc(alias("HCA", "CA", "switch", "router"))]
pub use graph::Node;
pub use graph::{
    BuildError, FabricBuilder, Gap, GapCause, IdMap, NodeId, NodeKey, NodeLabel, NodeSpec, Port,
    PortId, PortLabel, describes_aggregation_node,
};
#[doc(alias("nodelist", "Slurm"))]
pub use host_list::HostList;
pub use host_list::{FoundHosts, HostListSyntaxError};
#[doc(alias("union-find", "connected components"))]
pub use islands::Islands;
#[doc(alias = "guid2lid")]
pub use lids::LidCache;
#[doc(alias("LMC", "LID assignment"))]
pub use lids::LidPolicy;
pub use lids::{LidConflict, LidReport, OutOfLids};
#[doc(alias("node-name-map", "node_name_map"))]
pub use names::NodeNames;
pub use open::{OpenError, open, topology_file};
#[doc(alias = "ibdm")]
pub use read::PlanReader;
#[doc(alias("ibnetdiscover", "iblinkinfo", "ibdiagnet", "ibsim", "subnet.lst"))]
pub use read::read;
pub use read::{Format, Parsed, ReadError, Warning, WarningKind};
