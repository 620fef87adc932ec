//! Verdicts from just two samples, such as a short watch or a saved run has.

use std::sync::Arc;

use ibfab_route::Routes;
use ibfab_scan::counters::{BYTES_PER_WORD, Reading, Sample};
use ibfab_topo::Fabric;
use ibfab_wire::perf::Counter;

use super::{Judge, key_of};
use crate::{Cause, Condition, Config, Evidence, Verdict};

/// Old counts are judged only if the limit permits this many errors in the traffic that they go
/// with.
const LEAST_PERMITTED: f64 = 10.0;

/// Judges the cables of `fabric` by how their counters grew between two samples, worst first.
///
/// The rules are those of a [`PerformanceManager`](crate::PerformanceManager), with two
/// differences. A short watch is unlikely to meet a single burst, so errors that are too many to be
/// chance make a cable sick at once. And a cable is suspect if too many of all the packets that it
/// ever carried were damaged. Congestion is followed along `routes`, or without them along every
/// cable.
pub fn judge(
    fabric: &Fabric,
    routes: Option<&Routes>,
    [earlier, later]: [&Sample; 2],
    config: &Config,
) -> Vec<Verdict> {
    let mut judge = Judge::new(config.clone(), Arc::new(fabric.clone()));
    judge.routes = routes.cloned().map(Arc::new);
    for port in fabric.ports() {
        for reading in [earlier, later].into_iter().filter_map(|sample| sample.get(port)) {
            judge.observe(port.id(), reading.clone().into());
        }
        let past = later.get(port).and_then(|it| past_errors(it, config.bit_error_limit));
        match (judge.histories.get_mut(&key_of(port)), past) {
            (Some(history), _) if history.significant.is_some() => {
                history.diagnosis = history.significant.map(|(_, cause)| (Condition::Sick, cause));
            }
            (Some(history), Some(evidence)) => {
                (history.diagnosis, history.evidence) =
                    (Some((Condition::Suspect, Cause::PastErrors)), evidence);
            }
            _ => {}
        }
    }
    judge.trace_congestion();
    judge.verdicts().collect()
}

/// A link that has gone down has errors from that, and a saturated counter gives no rate.
fn past_errors(reading: &Reading, limit: f64) -> Option<Evidence> {
    let exact = |counter| reading.get(counter).filter(|_| !reading.is_saturated(counter));
    let (errors, packets) = (exact(Counter::RcvErrors)?, exact(Counter::RcvPackets)?);
    let bits = exact(Counter::RcvData)? as f64 * (8 * BYTES_PER_WORD) as f64;
    let is_telling = exact(Counter::LinkDowned)? == 0 && errors <= packets;
    let permitted = limit * bits;
    (is_telling && permitted >= LEAST_PERMITTED && errors as f64 > 2.0 * permitted).then(|| {
        Evidence {
            counters: [(Counter::RcvErrors, errors)].into(),
            bit_error_rate: Some(errors as f64 / bits),
            ..Evidence::default()
        }
    })
}
