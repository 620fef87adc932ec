//! Clients for programs that watch or use a running subnet, under any subnet manager.
//!
//! A [`Client`] asks subnet administration (SA) and blocks. With the `tokio` feature, a `Handle`
//! serves many tasks from one port: the same queries, Gets and Sets of any class, counters, and
//! streams of events and of topology changes. Both drive one state machine, which follows a
//! failover, subscribes again, and says when events may have been [`Missed`].
//!
//! ```
//! use std::time::Duration;
//!
//! use ibfab_client::{Client, Event};
//! use ibfab_testbed::Testbed;
//! use ibfab_topo::{Generator, Shape};
//! use ibfab_wire::sa::InformInfo;
//!
//! // On a real fabric, the port comes from `ibfab_umad::Umad::open`.
//! let testbed = Testbed::start(&Generator::new(Shape::KAry { radix: 4 }).generate()?)?;
//! let mut client = Client::connect(testbed.default_port())?;
//!
//! let fabric = client.fabric()?;
//! let gids = fabric.host_ports().map(|port| ibfab_wire::Gid::link_local(port.guid()));
//! assert!(client.paths_to(gids)?.iter().all(Result::is_ok));
//!
//! client.subscribe(InformInfo::subscription(65))?;
//! let leaver = fabric.host_ports().nth(7).unwrap().id();
//! testbed.simulator().pull_cable(leaver)?;
//! assert!(matches!(client.next_event(Duration::from_secs(1))?, Some(Event::Report(_))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod blocking;
mod error;
mod event;
mod fabric;
#[cfg(feature = "tokio")]
mod handle;
#[cfg(feature = "route")]
mod path_sls;
mod queries;
mod search;
mod session;
mod table;

#[doc(alias("SA", "saquery"))]
pub use blocking::Client;
pub use error::ClientError;
pub use event::{Event, Missed};
#[cfg(feature = "tokio")]
pub use handle::{Events, Handle, Options, TopologyChange, TopologyChanges};
pub use search::{Search, SearchError};
pub use table::Table;
