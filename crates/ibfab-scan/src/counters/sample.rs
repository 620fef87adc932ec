//! The counters of many ports at about one moment.

use std::fmt;

use ibfab_mad::Instant;
use ibfab_topo::{Facts, Port, SavedCounter};
use ibfab_wire::mad::Status;
use ibfab_wire::{Guid, Lid, PortNum};

use super::{Growth, Reading};

/// Why a port's counters are missing from a [`Sample`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unread {
    /// The port has no LID to send to.
    NoLid,
    /// Another port has this LID too, so nobody could say whose counters came back.
    SharedLid(Lid),
    /// Nothing answers at this LID.
    Silent(Lid),
    /// The node answers with this error.
    Refused(Status),
    /// The port with this GUID has the LID now, so the counters that came back were not these.
    Moved(Lid, Guid),
    /// Counters came from this LID, but its node would not say who it is.
    Unconfirmed(Lid),
    /// The default partition does not join the port and the local one, so it was not asked.
    Partition,
    /// The local port's driver shows no counters.
    NoCounters,
    /// The master does not know the port, and another has the LID that it had.
    Absent,
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoLid => f.write_str("no LID; a subnet manager must give it one"),
            Self::SharedLid(lid) => write!(f, "another port has LID {lid} too"),
            Self::Silent(lid) => {
                write!(f, "no answer from LID {lid}; check the node, its routes and its partitions")
            }
            Self::Refused(status) => write!(f, "refused with status {status}"),
            Self::Moved(lid, guid) => write!(f, "LID {lid} has moved to the port {guid}"),
            Self::Unconfirmed(lid) => {
                write!(f, "LID {lid} does not say whose it is; check the node, and its M_Key")
            }
            Self::Partition => {
                f.write_str("the local port is no full member of the default partition")
            }
            Self::Absent => f.write_str("the master knows no such port; is its node still there?"),
            Self::NoCounters => f.write_str("the driver shows no counters"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub(super) node: Guid,
    pub(super) port: PortNum,
    pub(super) outcome: Result<Reading, Unread>,
}

/// The counters of many ports. It knows them by node GUID and number, so it outlives its fabric.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// Sorted by node and port.
    rows: Vec<Row>,
    /// The node and port of each row. Rows are large, so a search of them would miss the cache.
    keys: Vec<(Guid, PortNum)>,
}

impl Sample {
    pub(super) fn new(mut rows: Vec<Row>) -> Self {
        rows.sort_by_key(|row| (row.node, row.port));
        Self { keys: rows.iter().map(|row| (row.node, row.port)).collect(), rows }
    }

    /// The counters that a tool saved, as an earlier and a later sample. The later has the saved
    /// values. If the tool read them only once, the two are the same, with no time between them.
    pub fn saved(facts: &Facts) -> Option<[Self; 2]> {
        let period = facts.counter_period;
        let sample = |at: Instant, value_of: &dyn Fn(&SavedCounter) -> Option<u64>| {
            let ports = facts.ports().filter(|(_, _, facts)| !facts.counters.is_empty());
            let rows = ports.map(|(node, port, facts)| {
                let mut reading = Reading::new(at);
                for (saved, value) in
                    facts.counters.iter().filter_map(|it| Some((it, value_of(it)?)))
                {
                    let set =
                        if saved.is_extended { Reading::set_extended } else { Reading::set_basic };
                    set(&mut reading, saved.counter, value);
                }
                Row { node, port, outcome: Ok(reading) }
            });
            Self::new(rows.collect())
        };
        // Whichever of its two readings the tool saved, the later is at least the rise.
        let last = |it: &SavedCounter| it.value.max(it.rise.unwrap_or(0));
        let earlier =
            sample(Instant::ZERO, &|it| Some(last(it) - period.map_or(Some(0), |_| it.rise)?));
        let later = sample(Instant::ZERO + period.unwrap_or_default(), &|it| Some(last(it)));
        (!later.rows.is_empty()).then_some([earlier, later])
    }

    /// Whether a LID has turned out to be another port's, so that the fabric is out of date.
    pub fn has_moved_lids(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.outcome, Err(Unread::Moved(..))))
    }

    /// The counters of `port`, or why they are missing. `None` if they were not asked for.
    pub fn outcome(&self, port: Port<'_>) -> Option<Result<&Reading, Unread>> {
        let key = (port.node().guid(), port.number());
        let found = self.keys.binary_search(&key).ok()?;
        Some(self.rows[found].outcome.as_ref().map_err(|&why| why))
    }

    /// The counters of `port`, if they were read.
    pub fn get(&self, port: Port<'_>) -> Option<&Reading> {
        self.outcome(port)?.ok()
    }

    /// How the counters of `port` grew since an earlier sample, if both have them.
    pub fn growth<'a>(&'a self, earlier: &'a Self, port: Port<'_>) -> Option<Growth<'a>> {
        Some(self.get(port)?.since(earlier.get(port)?))
    }
}
