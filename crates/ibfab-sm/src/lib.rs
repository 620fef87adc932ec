//! An InfiniBand subnet manager (SM). It discovers a subnet, assigns LIDs, computes and writes the
//! routes, brings every port to Active, repairs what breaks, and takes over when the master SM
//! dies.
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
//!
//! # Modules
//!
//! Each module uses only those that come before it here.
//!
//! 1. Values: `setting`, `cached` (questions about the cached subnet), `vendor`, `config`, `peer`,
//!    `held_link`, `routed`, `warning`, `report` and `event`.
//! 2. State that lasts through every role: `holds`, `policy`, `m_keys`, `store`, `silent_nodes`,
//!    `sweep_triggers` (traps, light sweeps and the audit) and `election`.
//! 3. `job`, the routing that runs on other threads, and `shared_state`.
//! 4. `sweep`, which sends every Set that configures the subnet. `sweep/steps.rs` lists its steps,
//!    and `sweep/rules/` has a file each for the LFT, the MFT, and the SL2VL, VLArb and P_Key
//!    tables.
//! 5. `link_health`, which runs the performance manager (PerfMgr) between sweeps.
//! 6. `manager`, the state machine, and `runner`, which drives it.
//!
//! [`opensm`] reads OpenSM's files and flags, and `port_change` changes one port. Neither needs a
//! running SM. In the source, a *trunk* is a link between two switches, an *end port* is a port
//! that has a LID, and a *live* port is one that is Armed or Active.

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

#[doc(alias("LMC", "subnet_prefix", "ClientReregister"))]
pub use config::AddressConfig;
#[doc(alias = "flap")]
pub use config::Damping;
#[doc(alias("failover", "handover", "SM_Key", "sm_priority"))]
pub use config::ElectionConfig;
#[doc(alias("OperationalVLs", "LinkWidthEnabled", "LinkSpeedEnabled"))]
pub use config::LinkConfig;
#[doc(alias("M_Key", "m_key"))]
pub use config::Protection;
#[doc(alias("HOQLife", "VLStallCount"))]
pub use config::QueueLimits;
#[doc(alias("light sweep", "heavy sweep", "sweep_interval"))]
pub use config::SweepConfig;
pub use config::{Config, ConfigError, Drain, Mode, RoutingConfig};
pub use event::{Event, RoleCause};
pub use held_link::{Hold, HoldReason};
#[doc(no_inline)]
pub use ibfab_health as health;
pub use job::{Job, RoutingJob, RoutingResult};
#[doc(alias("M_Key", "guid2mkey"))]
pub use m_keys::Keys;
pub use manager::DrainError;
#[doc(alias("SM", "OpenSM", "SMInfo", "master", "standby"))]
pub use manager::SubnetManager;
pub use peer::Health;
#[doc(alias = "SMInfo")]
pub use peer::Peer;
pub use policy::{Policy, PolicyRecord};
#[doc(alias("ibportstate", "PortInfo"))]
pub use port_change::PortChange;
pub use port_change::{Ceiling, LinkAction, PortChangeError, PortPlan};
#[doc(alias = "SMP")]
pub use report::SmpCounts;
#[doc(alias("sweep", "SUBNET UP"))]
pub use report::SweepReport;
pub use report::{Cause, Phase, RoutingReport, SweepError};
pub use runner::OnceError;
#[doc(alias = "SM")]
pub use runner::Runner;
#[doc(alias("sweep", "heavy sweep", "opensm -o"))]
pub use runner::sweep_once;
pub use setting::{Setting, Source};
#[doc(alias("guid2lid", "guid2mkey", "OSM_CACHE_DIR"))]
pub use store::Store;
pub use store::{Saved, StoreError};
pub use vendor::VendorFeature;
pub use warning::Warning;
