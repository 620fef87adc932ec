//! Follows `PortXmitWait` along the LFTs to the roots of congestion trees.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use ibfab_route::Routes;
use ibfab_topo::{Port, PortId};
use ibfab_wire::PortNum;

use super::{Judge, PortKey, key_of};
use crate::{Cause, Condition, Event, Evidence, Verdict};

/// A port that waits for this share of the time is part of a tree.
pub(super) const WAITING: f64 = 0.05;

/// A port that sends this share of its rate can be what others wait for, since traffic comes in
/// bursts.
const BUSY: f64 = 0.5;

/// A busy fabric has small trees everywhere, so only the largest are named.
const MOST_ROOTS: usize = 16;

/// A longer chain of waiting ports is a ring.
const MOST_HOPS: usize = 64;

/// A port that waits, and the ports of the next switch by which its packets go on.
#[derive(Debug)]
pub(super) struct Waiting {
    share: f64,
    onward: Vec<PortNum>,
}

impl Waiting {
    /// Without tables, and from a host, packets may go on by any port.
    pub(super) fn new(port: Port<'_>, share: f64, routes: Option<&Routes>) -> Self {
        let Some(entry) = port.peer().filter(|peer| peer.node().is_switch()) else {
            return Self { share, onward: Vec::new() };
        };
        let row = |port: Port<'_>| {
            let tables = routes?.tables();
            Some(tables.row(tables.guids().binary_search(&port.node().guid()).ok()?))
        };
        let rows = row(port).zip(row(entry));
        let mut is_used = [rows.is_none(); 256];
        for (&here, &next) in rows.into_iter().flat_map(|(here, next)| here.iter().zip(next)) {
            is_used[usize::from(next)] |= here == port.number().get();
        }
        let exits = entry.node().links().map(|(exit, _)| exit.number());
        let onward = exits.filter(|&it| it != entry.number() && is_used[it.index()]).collect();
        Self { share, onward }
    }
}

#[derive(Debug)]
pub(super) struct Root {
    pub(super) cause: Cause,
    pub(super) evidence: Evidence,
}

#[derive(Clone, Copy)]
enum TreeHop {
    On(PortId),
    End(PortId, Cause),
    /// The ports ahead do not tell whether they wait.
    Lost,
}

impl Judge {
    /// Finds the roots anew, from each port's last interval.
    pub(crate) fn trace_congestion(&mut self) {
        let waiting = self.records.iter().enumerate().filter_map(|(index, record)| {
            let port = self.fabric.port(PortId::from_index(index));
            Some((port.id(), self.step(port, record.as_ref()?.waiting.as_ref()?)?))
        });
        let steps: HashMap<_, _> = waiting.collect();
        let mut trees = BTreeMap::<(PortId, Cause), usize>::new();
        self.blamed.clear();
        for &start in steps.keys() {
            let Some((root, cause)) = follow(&steps, start) else { continue };
            *trees.entry((root, cause)).or_default() += 1;
            let key = key_of(self.fabric.port(start));
            if self.histories.contains_key(&key) {
                self.blamed.insert(key, (key_of(self.fabric.port(root)), cause));
            }
        }
        let mut trees = Vec::from_iter(trees);
        trees.sort_by_key(|&(_, size)| Reverse(size));
        let root = |((port, cause), waiting_ports): ((PortId, Cause), usize)| {
            let record = self.records[port.index()].as_ref();
            let wait_share = record.and_then(|it| Some(it.waiting.as_ref()?.share));
            let load = record.and_then(|it| it.sent_share);
            let evidence = Evidence { load, wait_share, waiting_ports, ..Evidence::default() };
            (key_of(self.fabric.port(port)), Root { cause, evidence })
        };
        let roots = trees.into_iter().take(MOST_ROOTS).map(root).collect();
        let earlier = std::mem::replace(&mut self.roots, roots);
        self.announce_roots(&earlier);
    }

    fn step(&self, port: Port<'_>, waiting: &Waiting) -> Option<TreeHop> {
        let next = port.peer()?.node();
        if !next.is_switch() {
            return Some(TreeHop::End(port.id(), Cause::SlowHost));
        }
        let onward = waiting.onward.iter().filter_map(|&number| {
            let exit = next.port(number).filter(|exit| exit.peer().is_some())?.id();
            Some((exit, self.records[exit.index()].as_ref()?))
        });
        let known = onward.clone().filter(|(_, record)| record.knows_wait);
        let lacks_counters = known.count() < waiting.onward.len();
        let by_share = |one: &(PortId, f64), other: &(PortId, f64)| one.1.total_cmp(&other.1);
        let waits =
            onward.clone().filter_map(|(exit, it)| Some((exit, it.waiting.as_ref()?.share)));
        let loads = onward.filter_map(|(exit, it)| Some((exit, it.sent_share?)));
        Some(match (waits.max_by(by_share), loads.max_by(by_share)) {
            (Some((exit, _)), _) => TreeHop::On(exit),
            (None, Some((exit, load))) if load >= BUSY => TreeHop::End(exit, Cause::Overload),
            _ if lacks_counters => TreeHop::Lost,
            _ => TreeHop::End(port.id(), Cause::Stall),
        })
    }

    fn announce_roots(&mut self, earlier: &BTreeMap<PortKey, Root>) {
        let gone = earlier.keys().filter(|&key| !self.roots.contains_key(key));
        let gone = gone.filter(|&&key| self.cable_diagnosis(key).is_none());
        let gone = gone.filter_map(|&key| self.ends(key));
        let mut events: Vec<_> = gone
            .map(|ends| Event::Recovered { ends: ends.map(Port::label), was: Condition::Congested })
            .collect();
        let new = self.roots.keys().filter(|&key| !earlier.contains_key(key));
        events.extend(
            new.filter_map(|&key| self.root_verdict(key)).map(|it| Event::Verdict(it.into())),
        );
        self.events.extend(events);
    }

    pub(super) fn root_verdict(&self, key: PortKey) -> Option<Verdict> {
        let Root { cause, evidence } = self.roots.get(&key)?;
        Some(Verdict::new(self.ends(key)?, (Condition::Congested, *cause), evidence.clone(), None))
    }
}

/// A ring has no root, and is named by its least port.
fn follow(steps: &HashMap<PortId, TreeHop>, start: PortId) -> Option<(PortId, Cause)> {
    let next = |port: &PortId| match steps.get(port) {
        Some(&TreeHop::On(next)) => Some(next),
        _ => None,
    };
    let chain = |start| std::iter::successors(Some(start), next).take(MOST_HOPS);
    let last = chain(start).last().unwrap_or(start);
    match *steps.get(&last)? {
        TreeHop::End(root, cause) => Some((root, cause)),
        TreeHop::On(_) => Some((chain(last).min()?, Cause::Stall)),
        TreeHop::Lost => None,
    }
}
