//! One timed call of an engine, wherever it runs.

use std::time::{Duration, Instant};
use std::{fmt, io};

use ibfab_route::{Balance, RouteError, Router, Routes};
use ibfab_topo::Fabric;
use serde::{Deserialize, Serialize};

/// A fabric to route, or earlier routes to repair for it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) fabric: Fabric,
    pub(crate) earlier: Option<Routes>,
}

/// What an engine produced.
#[derive(Serialize, Deserialize)]
pub(crate) struct Run {
    pub(crate) routes: Routes,
    /// The same tables with the SLs of further hosts of each switch, where those differ.
    pub(crate) other_senders: Vec<Routes>,
    pub(crate) seconds: f64,
    pub(crate) megabytes: Option<f64>,
    /// The engine that routed instead of the one that was asked for.
    pub(crate) fallback: Option<String>,
    /// The routes may need SLs that were not written down, so credit loops cannot be judged.
    pub(crate) lacks_sls: bool,
    /// The VLs that the engine said it needs, which may be fewer than it spreads its routes over.
    pub(crate) stated_vls: Option<u8>,
}

/// How a run went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The engine gave routes, and the checker found no fault that hosts would meet.
    Ok,
    /// It gave routes, but some are lost or can deadlock.
    Unsound,
    /// Another engine of the same program routed in its place. The figures are that engine's.
    FellBack,
    /// It said that it cannot route this fabric.
    Refused,
    /// It panicked, crashed or wrote no tables.
    Failed,
    /// It passed the time limit.
    TimedOut,
    /// It could not be started, or the fabric could not be made.
    NotRun,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Unsound => "unsound",
            Self::FellBack => "fell back",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::NotRun => "not run",
        })
    }
}

/// Why an engine produced nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    pub(crate) reason: String,
}

impl Run {
    pub(crate) fn new(routes: Routes, seconds: f64) -> Self {
        Self {
            routes,
            other_senders: Vec::new(),
            seconds,
            megabytes: None,
            fallback: None,
            lacks_sls: false,
            stated_vls: None,
        }
    }
}

impl Task {
    /// The clock of every engine that is linked in: from the fabric to the tables, with no check.
    pub(crate) fn perform(&self, router: &Router) -> Result<Run, Failure> {
        let start = Instant::now();
        let routes = match &self.earlier {
            Some(earlier) => router.repair(&self.fabric, earlier, Balance::Keep),
            None => router.route(&self.fabric),
        };
        let seconds = start.elapsed().as_secs_f64();
        routes.map(|routes| Run::new(routes, seconds)).map_err(|error| match error {
            RouteError::Unsuitable { reason, .. } => Failure { status: Status::Refused, reason },
            other => Failure::new(other),
        })
    }
}

impl Failure {
    pub(crate) fn new(reason: impl fmt::Display) -> Self {
        Self { status: Status::Failed, reason: reason.to_string() }
    }

    pub(crate) fn timed_out(limit: Duration) -> Self {
        Self { status: Status::TimedOut, reason: format!("no result within {limit:?}") }
    }

    pub(crate) fn not_run(reason: impl fmt::Display) -> Self {
        Self { status: Status::NotRun, reason: reason.to_string() }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}
