//! The control socket, through which `ibfab sm ctl` talks to a running daemon.
//!
//! Only the socket's owner can connect. A client sends one line of JSON with the protocol's version
//! and a [`Request`], and reads one line with a [`Response`] or a [`Refusal`]. [`ask`] does both.

// Each module uses only those before it: `status` and `health` (what the answers hold), `protocol`,
// `socket`, `feed`, `server` (the daemon's side), `client` and `master` (the other side).
mod client;
mod feed;
mod health;
mod master;
mod protocol;
mod server;
mod socket;
mod status;

pub use self::client::{AskError, Events, ask, drain_and_wait, events, socket_in, sockets_in};
pub(crate) use self::feed::EventFeed;
#[doc(alias = "PerfMgr")]
pub use self::health::HealthReport;
pub use self::health::JudgedCable;
pub use self::master::{MasterView, master_of};
#[doc(alias = "console")]
pub use self::protocol::Request;
pub(crate) use self::protocol::{ANSWER_TIMEOUT, Answer, Reply};
pub use self::protocol::{Refusal, Response};
pub(crate) use self::server::ControlServer;
#[doc(alias = "sminfo")]
pub use self::status::Status;
pub use self::status::{
    Counts, HeldCable, HistorySummary, PeerSummary, PolicySummary, SweepSummary,
};
