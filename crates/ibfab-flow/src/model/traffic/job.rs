//! Jobs: sets of hosts that each have traffic of their own.

use ibfab_topo::PortId;

use super::Pattern;
use crate::model::error::{require, require_share};
use crate::{ModelError, Size};

/// Some hosts that talk among themselves, beside [other jobs](crate::Traffic::with_job).
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct TrafficJob {
    pub(crate) name: String,
    pub(crate) hosts: Vec<PortId>,
    pub(crate) pattern: Pattern,
    pub(crate) load: f64,
    pub(crate) bytes: Option<Size>,
}

impl TrafficJob {
    /// The hosts are in the order that shifts, rings and trees follow. The pattern may be any but a
    /// broadcast or a matrix.
    pub fn new(
        name: impl Into<String>,
        hosts: impl IntoIterator<Item = PortId>,
        pattern: Pattern,
    ) -> Self {
        let hosts = hosts.into_iter().collect();
        Self { name: name.into(), hosts, pattern, load: 1.0, bytes: None }
    }

    /// The share of the [traffic's load](crate::Traffic::with_load) that its senders offer: 1 by
    /// default.
    pub fn with_load(self, load: f64) -> Self {
        Self { load, ..self }
    }

    /// As [`Traffic::with_bytes`](crate::Traffic::with_bytes), for this job alone.
    pub fn with_bytes(self, bytes: Size) -> Self {
        Self { bytes: Some(bytes), ..self }
    }

    pub(super) fn check(&self) -> Result<(), ModelError> {
        require_share("a job's load", self.load)?;
        let hosts = self.hosts.len();
        require(hosts > 1, "the number of hosts in a job", hosts, "2 or more")?;
        let fits = !matches!(self.pattern, Pattern::Broadcast { .. } | Pattern::Matrix(_));
        require(fits, "a job's pattern", &self.pattern, "any but broadcast and matrix")
    }
}
