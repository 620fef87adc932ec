//! Routing engines and a route checker for InfiniBand fabrics.
//!
//! A [`Router`] turns a fabric whose ports have LIDs into [`Routes`]. When the fabric changes, it
//! [repairs](Router::repair) them, and [`write_stages`] tells what to send to the switches. A
//! [`LiveRouter`] does so change after change, and a [`RoutingRun`] is all of `ibfab route`. The
//! [`check`] module judges any tables, ours or those that [`format`](mod@format) reads, and an
//! [`Engine`] of your own plugs in beside ours. With the feature `serde`, [`Routes`] and [`Tables`]
//! serialize and deserialize, and the checker's figures serialize.
//!
//! ```
//! use ibfab_route::check::Checker;
//! use ibfab_route::{Balance, Router, write_stages};
//! use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
//!
//! let mut fabric = Generator::new(Shape::KAry { radix: 8 }).generate()?;
//! LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
//!
//! let router = Router::new();
//! let routes = router.route(&fabric)?;
//! let loads = Checker::new(&fabric, &routes).loads();
//! assert_eq!(loads.worst() as f64, loads.floor());
//!
//! let cable = fabric.cables().find(|cable| cable.joins_switches()).unwrap();
//! let damaged = fabric.without_cables([cable.ends()[0].id()]);
//! let repaired = router.repair(&damaged, &routes, Balance::Keep)?;
//! assert_eq!(repaired.repair().unwrap().moved, 0);
//! assert!(Checker::new(&damaged, &repaired).safety().is_flawless());
//!
//! for stage in write_stages(&damaged, routes.tables(), repaired.tables()) {
//!     println!("send these {} blocks in any order, and wait for the replies", stage.len());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Reading the source
//!
//! A module uses only those in its own row and in the rows above it, and no two modules use each
//! other.
//!
//! | Layer | Modules |
//! |---|---|
//! | Data | `error`, `stop`, `node_list`, `host_order`, `traversal`, `lft`, `path_sls`, `sl2vl`, `graph`, `repair_summary`, `routes`, `repair_request`, `serde_forms` |
//! | Algorithms | `algorithms` (channel dependency graph, Dijkstra, link loads), `fat_tree` (levels, up\*/down\* order), `tiers` |
//! | Users of any routes | `check`, `format`, `multicast`, `lft_update` |
//! | What an engine is given | `options`, `engine` |
//! | Engines | `engines` (`auto`, `ftree`, `general`, `minhop`, `updn` and the others) |
//! | Drivers | `repair`, `router`, `live`, `run` |

pub mod check;
pub mod format;
pub mod multicast;

mod algorithms;
mod engine;
mod engines;
mod error;
mod fat_tree;
mod graph;
mod host_order;
mod lft;
mod lft_update;
mod live;
mod node_list;
mod options;
mod path_sls;
mod repair;
mod repair_request;
mod repair_summary;
mod router;
mod routes;
mod run;
#[cfg(feature = "serde")]
mod serde_forms;
mod sl2vl;
mod stop;
#[cfg(test)]
mod testing;
mod tiers;
mod traversal;

pub use engine::{Engine, Job};
pub use error::{RouteError, UnknownEngine};
pub use graph::{Destination, SwitchGraph, SwitchLink};
pub use host_order::host_order;
#[doc(alias = "LFT block")]
pub use lft::BLOCK;
pub use lft::NO_ROUTE;
#[doc(alias("LFT", "LinearForwardingTable", "FDB", "forwarding table"))]
pub use lft::Tables;
#[doc(alias("LFT", "LFT block"))]
pub use lft_update::BlockWrite;
#[doc(alias("LFT", "reconfiguration"))]
pub use lft_update::write_stages;
#[doc(alias("incremental", "reroute"))]
pub use live::LiveRouter;
pub use live::Update;
pub use node_list::NodeList;
#[doc(alias("SL", "psl", "PathRecord"))]
pub use path_sls::PathSls;
pub use rayon::{ThreadPool, ThreadPoolBuilder};
pub use repair::Previous;
pub use repair_request::{Balance, RepairRequest};
pub use repair_summary::{Flaw, Repair, RepairOutcome};
#[doc(alias("routing engine", "ftree", "fat tree", "D-mod-K"))]
pub use router::Router;
pub use routes::Routes;
pub use run::{Figures, RoutingReport, RoutingRun, RunError};
#[doc(alias("SL2VL", "SLtoVLMappingTable", "SLtoVL"))]
pub use sl2vl::SlToVlTables;
pub use stop::Stop;
pub use tiers::Tiers;
