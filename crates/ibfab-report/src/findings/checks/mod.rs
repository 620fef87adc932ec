//! The checks, one file for each subject, and the order in which they run.
//!
//! The parent module's documentation says how to add one.

mod addresses;
mod bandwidth;
mod cabling;
mod changes;
mod connectivity;
mod counters;
mod file;
mod gaps;
mod job;
mod managers;
mod meshes;
mod own_ports;
mod partitions;
mod port_pattern;
mod ports;
mod rates;
mod routes;
mod servers;

use self::Needs::{AnyPart, WholeFabric};
pub(super) use self::counters::skipped_counters;
pub(super) use self::gaps::is_much_missing;
use super::evidence::Evidence;
use super::finding::Finding;

/// A check adds to `findings`, which holds those of the checks before it.
type Check = fn(evidence: &Evidence<'_>, findings: &mut Vec<Finding>);

/// How much of the fabric a check must see.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    /// It judges each port or node by itself.
    AnyPart,
    /// It would take the unseen part of a fabric for missing cables or lost routes.
    WholeFabric,
}

const CHECKS: &[(Needs, Check)] = &[
    (AnyPart, file::check),
    (AnyPart, gaps::check),
    (AnyPart, own_ports::check),
    (AnyPart, addresses::check),
    (AnyPart, rates::check),
    (AnyPart, ports::check),
    (AnyPart, partitions::check),
    (AnyPart, managers::check),
    (AnyPart, counters::check),
    (WholeFabric, changes::check),
    (WholeFabric, connectivity::check),
    (WholeFabric, cabling::check),
    (WholeFabric, meshes::check),
    (WholeFabric, servers::check),
    (WholeFabric, routes::check),
    // Those below read or remove the findings of those above, so a new check goes above this line.
    (WholeFabric, bandwidth::check),
    (WholeFabric, changes::prefer_plan),
    (AnyPart, ports::looped_cables),
    (AnyPart, job::check),
];

/// Runs every check that the evidence allows.
pub(super) fn run(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for &(needs, check) in CHECKS {
        if needs == AnyPart || evidence.is_complete {
            check(evidence, &mut findings);
        }
    }
    findings
}
