//! InfiniBand's credit flow control, from one link to a whole fabric.
//!
//! - [`protocol`] has the credit counters and VL arbitration. It is `no_std`, and it is all that is
//!   left without the default feature `model`.
//! - `Link` simulates one link, and says what buffer or cable keeps it full.
//! - `Traffic` simulates the packets of a routed fabric on that same protocol code, or works out
//!   max-min fair rates where the fabric is too large for that.
//!
//! The models build on the protocol, and never the reverse. Within them, the order is: units,
//! link and traffic settings, the network and its workload, reports, the flow-level and
//! packet-level engines, and on top the calls that run them. `model/mod.rs` lists each module.
//!
//! ```
//! # #[cfg(feature = "model")] {
//! use ibfab_flow::{Pattern, Traffic};
//! use ibfab_route::Router;
//! use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
//!
//! // Six hosts on each leaf share two uplinks.
//! let shape = Shape::LeafSpine { leaves: 4, spines: 2, hosts_per_leaf: 6, cables_per_pair: 1 };
//! let mut fabric = Generator::new(shape).generate()?;
//! LidPolicy::new().assign(&mut fabric, &mut LidCache::default())?;
//! let routes = Router::new().route(&fabric)?;
//!
//! let report = Traffic::new(&fabric, &routes).with_pattern(Pattern::Shift { by: None }).simulate()?;
//! assert!((report.throughput - 1.0 / 3.0).abs() < 0.005);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![cfg_attr(not(any(feature = "model", test)), no_std)]

pub mod protocol;

#[cfg(feature = "model")]
mod model;
#[cfg(feature = "model")]
pub use model::*;
