//! InfiniBand libraries: codecs, transport, topology, routing and a subnet manager.
//!
//! This crate re-exports the others, each behind the feature of its name. All are on by default,
//! but for `history`, which compiles SQLite.
//! The parts of `report` have features of their own, and `serde` makes results serializable.
//! `tokio` adds the async client, with its ports on Linux and on the testbed.
//!
//! ```
//! use ibfab::sim::SharedSimulator;
//! use ibfab::topo::{Generator, Shape};
//!
//! // On a real fabric, the port comes from `ibfab::umad::Umad::open`.
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let port = SharedSimulator::power_on(&fabric).default_port()?;
//!
//! let report = ibfab::sm::sweep_once(port, ibfab::sm::Config::default())?;
//! assert!(report.is_up());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "bench")]
pub use ibfab_bench as bench;
#[cfg(feature = "capture")]
pub use ibfab_capture as capture;
#[cfg(feature = "client")]
pub use ibfab_client as client;
#[cfg(feature = "flow")]
pub use ibfab_flow as flow;
#[cfg(feature = "health")]
pub use ibfab_health as health;
#[cfg(feature = "history")]
pub use ibfab_history as history;
#[cfg(feature = "mad")]
pub use ibfab_mad as mad;
#[cfg(feature = "policy")]
pub use ibfab_policy as policy;
#[cfg(feature = "report")]
pub use ibfab_report as report;
#[cfg(feature = "route")]
pub use ibfab_route as route;
#[cfg(feature = "sa")]
pub use ibfab_sa as sa;
#[cfg(feature = "scan")]
pub use ibfab_scan as scan;
#[cfg(feature = "sim")]
pub use ibfab_sim as sim;
#[cfg(feature = "sm")]
pub use ibfab_sm as sm;
#[cfg(feature = "testbed")]
pub use ibfab_testbed as testbed;
#[cfg(feature = "text")]
pub use ibfab_text as text;
#[cfg(feature = "topo")]
pub use ibfab_topo as topo;
#[cfg(feature = "umad")]
pub use ibfab_umad as umad;
#[cfg(feature = "wire")]
pub use ibfab_wire as wire;
