//! Verdicts and holds, each at its cable.

use std::borrow::Cow;

use ibfab_health::{Config, Verdict};
use ibfab_topo::{Fabric, Port, PortLabel};
use serde::Serialize;

use super::Report;
use crate::findings::port_by_label;

/// A cable that a subnet manager keeps out of the routes, for [`Report::with_holds`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeldCable {
    ends: [PortLabel; 2],
    reason: String,
    summary: String,
}

impl HeldCable {
    /// `reason` is one word, such as `drained`, and `summary` says it all in a sentence.
    pub fn new(
        ends: [PortLabel; 2],
        reason: impl Into<String>,
        summary: impl Into<String>,
    ) -> Self {
        Self { ends, reason: reason.into(), summary: summary.into() }
    }
}

#[derive(Serialize)]
pub(super) struct VerdictRecord {
    /// The end that the evidence is from.
    node: usize,
    port: u8,
    condition: &'static str,
    cause: &'static str,
    reason: String,
    command: String,
}

#[derive(Serialize)]
pub(super) struct HoldRecord<'a> {
    node: usize,
    port: u8,
    reason: &'a str,
    summary: &'a str,
}

/// An end of the cable that `fabric` has. A held link may be down, and its far node gone.
pub(super) fn end_in<'a>(fabric: &'a Fabric, ends: &[PortLabel; 2]) -> Option<Port<'a>> {
    ends.iter().find_map(|end| port_by_label(fabric, end))
}

impl<'a> Report<'a> {
    /// Those that were given, or else those of its two samples.
    pub(super) fn verdicts(&self) -> Option<Cow<'a, [Verdict]>> {
        self.verdicts.map(Cow::Borrowed).or_else(|| {
            let samples = [self.earlier_counters?, self.counters?];
            let routes = self.routing.as_ref().and_then(|routing| routing.actual_routes());
            Some(ibfab_health::judge(self.fabric, routes, samples, &Config::default()).into())
        })
    }

    pub(super) fn held_ports(&self) -> impl Iterator<Item = Port<'a>> {
        self.holds.into_iter().flatten().filter_map(|hold| end_in(self.fabric, &hold.ends))
    }

    pub(super) fn verdict_records(&self) -> Option<Vec<VerdictRecord>> {
        let record = |verdict: &Verdict| {
            let port = end_in(self.fabric, &verdict.ends)?;
            Some(VerdictRecord {
                node: port.node().id().index(),
                port: port.number().get(),
                condition: verdict.condition.name(),
                cause: verdict.cause.name(),
                reason: verdict.reason().to_string(),
                command: verdict.command.clone(),
            })
        };
        Some(self.verdicts()?.iter().filter_map(record).collect())
    }

    pub(super) fn hold_records(&self) -> Option<Vec<HoldRecord<'a>>> {
        let record = |HeldCable { ends, reason, summary }: &'a HeldCable| {
            let port = end_in(self.fabric, ends)?;
            Some(HoldRecord {
                node: port.node().id().index(),
                port: port.number().get(),
                reason,
                summary,
            })
        };
        Some(self.holds?.iter().filter_map(record).collect())
    }
}
