//! An InfiniBand subnet manager: it discovers a subnet, gives its ports LIDs, routes it, brings
//! every port to Active, keeps it so, and takes over when another manager dies.
//!
//! [`sweep_once`] brings a subnet up in one call. A [`Runner`] keeps it up. Beneath both is
//! [`SubnetManager`], a state machine without I/O or a clock, which any event loop can drive.
//!
//! ```
//! use ibfab_sim::SharedSimulator;
//! use ibfab_sm::{Config, sweep_once};
//! use ibfab_topo::{Generator, Shape};
//!
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let port = SharedSimulator::power_on(&fabric).default_port()?;
//!
//! let report = sweep_once(port, Config::default())?;
//! assert!(report.is_up());
//! assert_eq!((report.switches, report.hosts, report.lids_assigned), (20, 16, 36));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cached;
mod config;
mod election;
mod event;
mod held_link;
mod holds;
mod job;
mod link_health;
mod m_keys;
mod manager;
pub mod opensm;
mod peer;
mod policy;
mod port_change;
mod report;
mod routed;
mod runner;
mod setting;
mod shared_state;
mod silent_nodes;
mod store;
mod sweep;
mod sweep_triggers;
mod vendor;
mod warning;

pub use config::{
    AddressConfig, Config, ConfigError, Damping, Drain, ElectionConfig, LinkConfig, Mode,
    Protection, QueueLimits, RoutingConfig, SweepConfig,
};
pub use event::{Event, RoleCause};
pub use held_link::{Hold, HoldReason};
#[doc(no_inline)]
pub use ibfab_health as health;
pub use job::{Job, RoutingJob, RoutingResult};
pub use m_keys::Keys;
pub use manager::{DrainError, SubnetManager};
pub use peer::{Health, Peer};
pub use policy::{Policy, PolicyRecord};
pub use port_change::{Ceiling, LinkAction, PortChange, PortChangeError, PortPlan};
pub use report::{Cause, Phase, RoutingReport, SmpCounts, SweepError, SweepReport};
pub use runner::{OnceError, Runner, sweep_once};
pub use setting::{Setting, Source};
pub use store::{Saved, Store, StoreError};
pub use vendor::VendorFeature;
pub use warning::Warning;
