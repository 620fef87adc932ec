//! The subnet administrator (SA), from which hosts get PathRecords, join multicast groups and learn
//! of each other.
//!
//! An [`Administrator`] answers their requests from a snapshot of the subnet, under the site's
//! [`Partitions`] and [`Qos`]. It does no I/O and knows nothing of sweeps: a subnet manager gives
//! it each new snapshot, and asks it which multicast groups and alias GUIDs to program. A
//! [`Client`] is the other end. It comes from `ibfab-client`, which is all that a program needs if
//! it only sends queries.
//!
//! ```
//! use ibfab_mad::{Address, Instant, Limits, Protocol, Received};
//! use ibfab_route::Router;
//! use ibfab_sa::{Administrator, Config};
//! use ibfab_sim::SharedSimulator;
//! use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
//! use ibfab_wire::sa::{PathRecord, Query, SaMessage};
//! use ibfab_wire::{Lid, Mtu, mad::Method};
//!
//! // Read a subnet whose ports have LIDs, and route it.
//! let mut fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! LidPolicy::new().assign(&mut fabric, &mut LidCache::default())?;
//! let simulator = SharedSimulator::power_on(&fabric);
//! let subnet = ibfab_scan::discover(&mut simulator.default_port()?, Limits::default())?;
//! let routes = Router::new().route(&subnet.to_fabric())?;
//!
//! let mut administrator = Administrator::new(Config::default());
//! administrator.update(&subnet, Some(routes.into()));
//!
//! // The port with LID 1 asks for its path to LID 2.
//! let (here, there) = (Lid::new(1), Lid::new(2));
//! let query = Query::new().with(PathRecord::SLID, here).with(PathRecord::DLID, there);
//! let from = Received::From(Address::general(here));
//! administrator.handle_mad(Instant::ZERO, from, query.request(Method::Get).as_bytes());
//!
//! let mut answer = Vec::new();
//! administrator.poll_transmit(Instant::ZERO, &mut answer).expect("it answers at once");
//! let path: &PathRecord = SaMessage::parse(&answer)?.attribute()?;
//! assert_eq!((path.dlid(), path.mtu()), (there, Mtu::B4096));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Modules
//!
//! Each module uses only those that come before it here.
//!
//! 1. Values: `config`, `event` and `mgid`.
//! 2. `view`, the snapshot of the subnet.
//! 3. One transaction: `request`, `answer` and `selectors`.
//! 4. `registry`, which holds what hosts have registered, and serves Set and Delete.
//! 5. `query`, then `paths` and `records`, which serve Get, GetTable and GetMulti.
//! 6. `dispatch`, `backlog`, and `administrator`, the state machine.

mod administrator;
mod answer;
mod backlog;
mod config;
mod dispatch;
mod event;
#[doc(hidden)]
pub mod mgid;
mod paths;
mod query;
mod records;
mod registry;
mod request;
mod selectors;
mod view;

#[doc(alias("SA", "SubnAdm", "PathRecord", "MultiPathRecord", "MCMemberRecord"))]
pub use administrator::Administrator;
pub use administrator::Totals;
#[doc(alias("MCMemberRecord", "IPoIB"))]
pub use config::MulticastConfig;
pub use config::{Config, Quotas};
pub use event::Event;
pub use ibfab_client::{Client, ClientError, Search, SearchError};
pub use ibfab_policy::{
    Enforcement, FileError, LaneSettings, Partitions, PortKeys, PortKind, PrefixRoutes, Qos,
    QosConflict, QosPolicy, SettingError,
};
pub use registry::Changes;
#[doc(alias("MCMemberRecord", "MLID"))]
pub use registry::MulticastMembers;
