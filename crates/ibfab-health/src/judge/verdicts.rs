//! Combines the histories of a cable's two ports into its verdict, and finds the cable that is to
//! blame for relayed errors.

use std::cmp::Reverse;

use ibfab_mad::Instant;
use ibfab_topo::Port;
use ibfab_wire::PortNum;
use ibfab_wire::perf::Counter;

use super::congestion::Root;
use super::port_history::{Diagnosis, PortHistory};
use super::{Judge, PortKey, key_of, port_at};
use crate::{Cause, Condition, Verdict};

/// Damaged packets are followed back over at most so many cables.
const MOST_RELAYS: usize = 16;

impl Judge {
    /// The ports that have shown lasting errors since `since`, each with its bit error rate.
    pub(crate) fn sick_since(&self, since: Instant) -> impl Iterator<Item = (Port<'_>, f64)> {
        let sick = self
            .histories
            .iter()
            .filter(move |(_, history)| history.lasting.is_some_and(|(at, _)| at >= since));
        sick.filter_map(|(&key, history)| {
            Some((self.ends(key)?[0], history.evidence.bit_error_rate.unwrap_or_default()))
        })
    }

    /// For each cable in trouble: its condition, a weight to sort by, and its worse port. They come
    /// in no order.
    pub(crate) fn diagnoses(&self) -> impl Iterator<Item = (Condition, u64, PortKey)> {
        let histories = self.histories.iter().filter_map(|(&key, history)| {
            let (condition, rate) = history.rank();
            Some((condition?, rate, key)).filter(|_| self.worse_end(key) == key)
        });
        let size = |root: &Root| root.evidence.waiting_ports as u64;
        let roots = self.roots.iter().map(move |(&key, it)| (Condition::Congested, size(it), key));
        histories.chain(roots).filter(|&(_, _, key)| self.ends(key).is_some())
    }

    pub(crate) fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        let mut diagnoses: Vec<_> = self.diagnoses().collect();
        diagnoses.sort_by_key(|&(condition, weight, _)| Reverse((condition, weight)));
        diagnoses.into_iter().filter_map(|(condition, _, key)| match condition {
            Condition::Congested => self.root_verdict(key),
            _ => self.verdict(key),
        })
    }

    pub(super) fn verdict(&self, key: PortKey) -> Option<Verdict> {
        let (history, ends) = (self.histories.get(&key)?, self.ends(key)?);
        let diagnosis = history.diagnosis?;
        let source = match diagnosis.1 {
            Cause::RelayedErrors => self.origin_of_errors(ends[0]).map(|it| (it, Cause::BitErrors)),
            Cause::Discards => (self.blamed.get(&key))
                .and_then(|&(root, cause)| Some((port_at(&self.fabric, root)?, cause))),
            _ => None,
        };
        Some(Verdict::new(ends, diagnosis, history.evidence.clone(), source))
    }

    /// Goes back from a port that receives marked packets to the one where they were damaged.
    fn origin_of_errors<'a>(&self, mut port: Port<'a>) -> Option<Port<'a>> {
        for _ in 0..MOST_RELAYS {
            let exit = port.peer()?;
            let switch = exit.node().guid();
            let entries =
                self.histories.range((switch, PortNum::new(0))..=(switch, PortNum::new(255)));
            let relayed = |history: &PortHistory| {
                history.evidence.counters.get(&Counter::RcvRemotePhysicalErrors).copied()
            };
            let (&(_, number), history) = entries
                .filter(|(key, _)| key.1 != exit.number())
                .filter(|(_, history)| history.significant.is_some() || relayed(history).is_some())
                .max_by_key(|(_, history)| {
                    (history.significant.map(|_| history.rank()), relayed(history))
                })?;
            port = exit.node().port(number)?;
            if history.significant.is_some() {
                return Some(port);
            }
        }
        None
    }

    pub(super) fn worse_end(&self, key: PortKey) -> PortKey {
        let keys = self.ends(key).map_or([key; 2], |ends| ends.map(key_of));
        let rank = |key: &PortKey| (self.histories.get(key).map(PortHistory::rank), Reverse(*key));
        keys.into_iter().max_by_key(rank).unwrap_or(key)
    }

    pub(super) fn cable_diagnosis(&self, key: PortKey) -> Option<Diagnosis> {
        self.histories.get(&self.worse_end(key))?.diagnosis
    }

    /// The diagnosis of a cable, if it is one that is reported as an event.
    pub(super) fn announced(&self, key: PortKey) -> Option<Diagnosis> {
        let diagnosis = (!self.histories.is_empty()).then(|| self.cable_diagnosis(key)).flatten();
        diagnosis
            .filter(|&(condition, cause)| condition > Condition::Victim && cause != Cause::Unread)
    }
}
