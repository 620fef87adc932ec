//! What happened between two tables, worst first.

use std::cmp::Reverse;

use ibfab_scan::counters::Growth;
use ibfab_wire::perf::Counter;

use super::{Row, Table};

/// How one port's counters grew.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The port, as it was last read.
    pub row: &'a Row,
    /// The growth of its main counters.
    pub growth: Growth<'a>,
    earlier: &'a Row,
}

impl<'a> Change<'a> {
    /// The share of the link's rate that its busier direction took.
    pub fn load(&self) -> Option<f64> {
        self.growth.load(self.row.rate?)
    }

    /// The driver's counters that rose, with their rise.
    pub fn driver(&self) -> impl Iterator<Item = (&'a str, u64)> + use<'a> {
        let earlier = &self.earlier.driver;
        self.row.driver.iter().filter_map(move |(name, now)| {
            let (_, before) = earlier.iter().find(|(other, _)| other == name)?;
            Some((name.as_str(), now.checked_sub(*before).filter(|&rise| rise > 0)?))
        })
    }

    /// More errors are worse, then a fuller link, then more waiting, then more traffic.
    #[expect(clippy::cast_possible_truncation, reason = "whole percents are wanted")]
    fn sort_key(&self) -> (u64, u64, u64, u64) {
        let rise = |counter| self.growth.get(counter).map_or(0, |rise| rise.count());
        (
            self.growth.errors().fold(0, |sum, (_, rise)| rise.count().saturating_add(sum)),
            self.load().map_or(0, |load| (100.0 * load) as u64),
            rise(Counter::XmitWait),
            rise(Counter::XmitData).max(rise(Counter::RcvData)),
        )
    }
}

/// The ports that two tables both have counters of.
#[derive(Clone, Debug)]
pub struct Interval<'a> {
    pub(super) table: &'a Table,
    changes: Vec<Change<'a>>,
}

impl Table {
    /// What happened since an earlier table.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> Interval<'a> {
        let change = |row: &'a Row| {
            let earlier = earlier.find(&row.port)?;
            let growth = row.outcome.as_ref().ok()?.since(earlier.outcome.as_ref().ok()?);
            Some(Change { row, growth, earlier })
        };
        let mut changes: Vec<_> = self.rows.iter().filter_map(change).collect();
        changes.sort_by_cached_key(|change| Reverse(change.sort_key()));
        Interval { table: self, changes }
    }
}

impl<'a> Interval<'a> {
    /// Every port, worst first: by errors, then by load, then by time spent waiting to send.
    pub fn changes(&self) -> &[Change<'a>] {
        &self.changes
    }

    /// The worst `count` of them.
    pub fn worst(&self, count: usize) -> &[Change<'a>] {
        &self.changes[..count.min(self.changes.len())]
    }

    /// How many ports counted errors.
    pub fn ports_with_errors(&self) -> usize {
        self.changes.iter().filter(|change| change.growth.errors().next().is_some()).count()
    }
}
