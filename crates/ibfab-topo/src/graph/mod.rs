//! The fabric graph: its storage, the handles that walk it and the builder that makes it.

mod builder;
mod edit;
mod fabric;
mod gap;
mod id;
mod label;
mod name_index;
mod node;
mod notes;
mod part;
mod port;
mod spec;

pub use builder::{BuildError, FabricBuilder, NodeKey};
pub use edit::IdMap;
pub use fabric::Fabric;
pub use gap::{Gap, GapCause};
pub use id::{NodeId, PortId};
pub use label::{NodeLabel, PortLabel};
pub use node::{Node, describes_aggregation_node};
pub use port::{Cable, Port};
pub use spec::NodeSpec;
pub(crate) use spec::{parse_usual_id, usual_id};
