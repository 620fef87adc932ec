//! Port counters for people and for monitoring: tables, the worst ports, CSV, plots and metrics.
//! The counters are those that `perfquery` reads from each node's performance management agent
//! (PMA).
//!
//! Everything starts from a [`Table`], which has a named [`Row`] for each port. A [`Meter`] reads
//! one from the fabric, and with the `local` feature a `LocalMeter` reads one from sysfs.
//!
//! ```
//! use ibfab_mad::Instant;
//! use ibfab_report::counters::{End, Row, Table};
//! use ibfab_scan::counters::Reading;
//! use ibfab_wire::perf::Counter;
//! use ibfab_wire::{Guid, PortNum};
//!
//! let mut reading = Reading::new(Instant::ZERO);
//! reading.set_extended(Counter::XmitData, 250);
//! let port = End::new(Guid::new(0x10), "mlx5_0", PortNum::new(1));
//! let table = Table::new(vec![Row::new(port, Ok(reading))]);
//!
//! let metric = table.to_metrics().to_string();
//! assert!(metric.lines().any(|it| it.starts_with("ibfab_port_xmit_bytes") && it.ends_with(" 1000")));
//! ```

mod change;
mod history;
mod lid_table;
#[cfg(feature = "local")]
mod local;
mod meter;
mod metrics;
mod recording;
mod text;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ibfab_scan::counters::{Reading, Sample, Unread};
use ibfab_text::natural_cmp;
use ibfab_topo::{Fabric, Node, Port};
use ibfab_wire::{Escaped, Guid, LinkRate, PortNum};

pub use self::change::{Change, Interval};
pub use self::history::History;
#[cfg(feature = "local")]
#[doc(alias("HCA", "sysfs", "hw_counters"))]
pub use self::local::LocalMeter;
#[doc(alias("perfquery", "ibqueryerrors", "PMA", "PortCounters"))]
pub use self::meter::Meter;
pub use self::meter::{MeterError, Progress};
pub use self::recording::{
    MAX_RECORDED_PORTS, MAX_RECORDING_BYTES, Recorder, RecordingError, replay,
};

/// What metrics and recordings call the two ends of a cable.
const END_NAMES: [&str; 6] =
    ["description", "node_guid", "port", "peer_description", "peer_node_guid", "peer_port"];

/// A port by name. It displays in a form that commands take: `leaf1[5]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct End {
    /// The node's GUID.
    pub node_guid: Guid,
    /// The node's description, or a local device's name. Escape it before you show it.
    pub description: Arc<str>,
    /// The port's number.
    pub port: PortNum,
    /// Whether the description alone does not tell the node from others.
    needs_guid: bool,
}

impl End {
    /// Port `port` of the node with this GUID and description.
    pub fn new(node_guid: Guid, description: impl Into<Arc<str>>, port: PortNum) -> Self {
        let description = description.into();
        Self { node_guid, needs_guid: description.trim().is_empty(), description, port }
    }

    /// Orders by name, with numbers in names by their value, and then by port.
    fn order(&self, other: &Self) -> Ordering {
        let by_name = match self.description == other.description {
            true => Ordering::Equal,
            false => natural_cmp(&self.description, &other.description)
                .then_with(|| self.description.cmp(&other.description)),
        };
        by_name.then((self.node_guid, self.port).cmp(&(other.node_guid, other.port)))
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.needs_guid {
            true => write!(f, "{}[{}]", self.node_guid, self.port),
            false => write!(f, "{}[{}]", Escaped(&self.description), self.port),
        }
    }
}

/// One port's counters, with both ends of its cable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The port.
    pub port: End,
    /// The far end of its cable, if that is known.
    pub peer: Option<End>,
    /// The width and speed of its link.
    pub rate: Option<LinkRate>,
    /// Its counters, or why there are none.
    pub outcome: Result<Reading, Unread>,
    /// The counters that only a local port's driver has, by name.
    pub driver: Vec<(String, u64)>,
}

impl Row {
    /// A row of which nothing else is known yet.
    pub fn new(port: End, outcome: Result<Reading, Unread>) -> Self {
        Self { port, peer: None, rate: None, outcome, driver: Vec::new() }
    }

    /// Whether the port has counted errors, or could not be read.
    pub fn is_notable(&self) -> bool {
        self.outcome.as_ref().map_or(true, |reading| reading.errors().next().is_some())
    }
}

/// The counters of many ports at about one moment, in the order of their names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    rows: Vec<Row>,
}

impl Table {
    /// A table of these rows.
    pub fn new(mut rows: Vec<Row>) -> Self {
        rows.sort_by(|one, other| one.port.order(&other.port));
        Self { rows }
    }

    /// A row for each port of `fabric` that `sample` was asked about.
    pub fn of(fabric: &Fabric, sample: &Sample) -> Self {
        let mut uses = HashMap::<&str, usize>::new();
        fabric.nodes().for_each(|node| *uses.entry(node.description()).or_default() += 1);
        let name = |node: Node<'_>| {
            let end = End::new(node.guid(), node.description(), PortNum::MANAGEMENT);
            End { needs_guid: end.needs_guid || uses[node.description()] > 1, ..end }
        };
        let names: Vec<_> = fabric.nodes().map(name).collect();
        let end =
            |port: Port<'_>| End { port: port.number(), ..names[port.node().id().index()].clone() };
        let row = |port: Port<'_>| {
            let row = Row::new(end(port), sample.outcome(port)?.cloned());
            Some(Row { peer: port.peer().map(end), rate: port.rate(), ..row })
        };
        Self::new(fabric.ports().filter_map(row).collect())
    }

    /// The rows.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// How many ports could not be read.
    pub fn unread(&self) -> usize {
        self.rows.iter().filter(|row| row.outcome.is_err()).count()
    }

    /// How many of those were not asked, since the local port is no full member of the default partition.
    pub fn barred(&self) -> usize {
        self.rows.iter().filter(|row| row.outcome == Err(Unread::Partition)).count()
    }

    /// How many of the ports that were read have counted errors.
    pub fn ports_with_errors(&self) -> usize {
        self.rows.iter().filter(|row| row.outcome.is_ok() && row.is_notable()).count()
    }

    fn find(&self, port: &End) -> Option<&Row> {
        self.rows.binary_search_by(|row| row.port.order(port)).ok().map(|index| &self.rows[index])
    }
}
