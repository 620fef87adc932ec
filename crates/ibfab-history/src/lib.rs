//! What happened to a fabric's nodes, ports and cables, and when.
//!
//! A [`Store`] is one SQLite file of bounded size. It keeps [entries](Entry) and each port's errors
//! by node GUID and port number, so a cable keeps its story when LIDs or names change. A
//! [`Recorder`] writes one from a thread of its own, and a [`History`] answers questions from the
//! files of any number of managers, whether they run or not.
//!
//! ```
//! use ibfab_history::{History, Kind, Query, Store, Time};
//! use ibfab_topo::{Generator, Shape};
//!
//! let folder = tempfile::tempdir()?;
//! let file = folder.path().join("history.sqlite");
//! let fabric = Generator::new(Shape::KAry { radix: 4 }).generate()?;
//! let uplink = fabric.find_port("leaf1[3]")?;
//!
//! let mut store = Store::open(&file, Store::USUAL_BYTES)?;
//! store.note_fabric(Time::now(), &fabric)?;
//! store.note_fabric(Time::now(), &fabric.without_cables([uplink.id()]))?;
//!
//! let history = History::open([file])?;
//! let story = history.story(&Query::new().about(history.find("leaf1", Some(uplink.number()))?))?;
//! assert_eq!(story.entries[0].kind, Kind::LinkDown);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod changes;
mod entry;
mod error;
mod events;
mod history;
mod query;
mod recorder;
mod store;
mod time;

pub use entry::{Entry, ErrorRise, Kind, NodeOrPort, UnknownKind, Value};
pub use error::{Error, NameError};
#[doc(alias = "event log")]
pub use history::History;
pub use history::Story;
pub use query::{Query, Subject};
pub use recorder::{Recorder, RecorderStatus};
pub use store::Store;
pub use time::{Time, TimeError};
