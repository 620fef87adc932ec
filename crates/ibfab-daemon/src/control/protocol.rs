//! The messages of the control socket, each of which is one line of JSON.

use std::fmt;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Sender;
use std::time::Duration;

use ibfab_sm::Drain;
use ibfab_wire::PortNum;
use serde::{Deserialize, Serialize};

use super::health::HealthReport;
use super::status::{HeldCable, Status};

pub(super) const VERSION: u32 = 1;
/// How long a client has to send its request, and to read the answer.
pub(super) const CLIENT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a reload or a dump may take before its client stops waiting.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

/// A request to a daemon. Each variant is a subcommand of `ibfab sm ctl`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// Get its [`Status`].
    Status,
    /// List the held cables: those that routes avoid because they flap, are sick or are drained.
    Holds,
    /// Let routes use held cables again. [`Request::release`] makes this request.
    #[non_exhaustive]
    Release {
        /// Release only the cables of the node with this name or GUID.
        node: Option<String>,
        /// Release only the cable at this port of that node.
        port: Option<PortNum>,
    },
    /// Run a heavy sweep: read the whole subnet again, and correct what is wrong.
    Sweep,
    /// Compute all routes anew, where a sweep would only repair them.
    Reroute,
    /// Read the configuration again.
    Reload,
    /// Read the configuration again, and give every setting that the files do not name its default.
    Reset,
    /// Write the topology and the LFTs to the dump folder.
    Dump,
    /// Get its [`HealthReport`]. [`Request::health`] makes this request.
    #[non_exhaustive]
    Health {
        /// Also list the cables whose errors are caused by another cable.
        all: bool,
    },
    /// Keep the routes away from a switch or a cable, until it is released.
    Drain(Drain),
    /// Ask whether all routes have left the switch or cable of a drain.
    IsDrained(Drain),
}

impl Request {
    /// A request to release held cables: all of them, or those of the `node` with this name or
    /// GUID, or only the one at its `port`.
    pub fn release(node: Option<String>, port: Option<PortNum>) -> Self {
        Self::Release { node, port }
    }

    /// A request for the verdicts. Without `all`, the victims of other cables are left out.
    pub fn health(all: bool) -> Self {
        Self::Health { all }
    }
}

/// What a daemon answers. It displays as lines for an operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Response {
    /// The daemon's status.
    Status(Box<Status>),
    /// The cables that are held.
    Holds(Vec<HeldCable>),
    /// The cables that were held until now.
    Released(Vec<HeldCable>),
    /// What was done or begun, in words.
    Done(String),
    /// The verdicts on cables.
    Health(Box<HealthReport>),
    /// The cables that routes are being taken off.
    Draining(Vec<HeldCable>),
    /// The cables that routes have been taken off. Only [`drain_and_wait`](super::drain_and_wait) gives this.
    Drained(Vec<HeldCable>),
    /// Whether all routes have left the switch or cable of the drain.
    IsDrained(bool),
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, cables) = match self {
            Self::Status(status) => return status.fmt(f),
            Self::Done(text) => return f.write_str(text),
            Self::Health(report) => return report.fmt(f),
            Self::IsDrained(true) => return f.write_str("no route crosses it"),
            Self::IsDrained(false) => return f.write_str("routes still cross it"),
            Self::Holds(cables) | Self::Drained(cables) => ("", cables),
            Self::Draining(cables) => ("holding ", cables),
            Self::Released(cables) => ("released ", cables),
        };
        let line = |HeldCable { ends: [near, far], reason, summary, .. }: &HeldCable| match self {
            Self::Released(_) => format!("{prefix}{near} to {far}, which was {}", reason.name()),
            _ => format!("{prefix}{summary}"),
        };
        let lines: Vec<_> = cables.iter().map(line).collect();
        if lines.is_empty() {
            f.write_str("no cable is held")
        } else {
            f.write_str(&lines.join("\n"))
        }
    }
}

/// Why a daemon did not do as it was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    reason: String,
    is_bad_input: bool,
}

impl Refusal {
    /// Whether the fault is in the request or the configuration, so that asking again is no use.
    pub fn is_bad_input(&self) -> bool {
        self.is_bad_input
    }

    pub(crate) fn failed(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_bad_input: false }
    }

    pub(crate) fn bad_input(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_bad_input: true }
    }
}

pub(crate) type Answer = Result<Response, Refusal>;

/// The channel on which the answer to one request is sent.
pub(crate) type Reply = Sender<Answer>;

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope<R> {
    pub(super) version: u32,
    pub(super) request: R,
}

/// Its [`Answer`] is followed by a line of JSON for each event.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum EventsRequest {
    Events { follow: bool },
}

pub(super) fn send_line(stream: &mut UnixStream, value: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}
