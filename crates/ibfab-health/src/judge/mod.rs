//! Turns readings of the counters into verdicts on cables. It sends nothing, so live and saved
//! counters are judged alike.

mod congestion;
mod cusum;
mod interval;
mod port_history;
mod samples;
mod storm;
mod verdicts;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_route::Routes;
use ibfab_scan::counters::{FecCounts, Reading};
use ibfab_topo::{Fabric, Node, Port, PortId};
use ibfab_wire::perf::Counter;
use ibfab_wire::{Guid, LinkRate, LinkSpeed, LinkWidth, PortNum};

use self::congestion::{Root, WAITING, Waiting};
pub(crate) use self::interval::{BadPackets, CABLE_ERRORS, PortReading, bits_in};
use self::interval::{FecInterval, Interval};
use self::port_history::{Diagnosis, PortHistory};
pub use self::samples::judge;
use crate::{Cause, Config, Event, Evidence, PortErrors};

/// A cable of unknown rate gets the largest allowance.
const UNKNOWN_RATE: LinkRate = LinkRate::new(LinkWidth::X4, LinkSpeed::Xdr);

/// A port counts as unread after this many failed reads in a row.
const MISSES: u8 = 2;

/// A port by its node GUID and number, which stay valid when the graph is rebuilt.
pub(crate) type PortKey = (Guid, PortNum);

pub(crate) fn key_of(port: Port<'_>) -> PortKey {
    (port.node().guid(), port.number())
}

pub(crate) fn port_at(fabric: &Fabric, (node, number): PortKey) -> Option<Port<'_>> {
    fabric.node_by_guid(node)?.port(number)
}

pub(crate) fn rate_of(port: Port<'_>) -> LinkRate {
    port.rate().unwrap_or(UNKNOWN_RATE)
}

/// What is kept of every port.
#[derive(Debug, Default)]
struct PortRecord {
    reading: Option<Reading>,
    /// The FEC counters are not part of every reading.
    fec: Option<(Instant, FecCounts)>,
    /// What its counters held when they were reset.
    carried: Vec<(Counter, u64)>,
    peer: Option<PortKey>,
    has_restarted: bool,
    misses: u8,
    waiting: Option<Waiting>,
    /// Whether `PortXmitWait` gave a rate, which it does not when it is saturated.
    knows_wait: bool,
    sent_share: Option<f64>,
}

impl PortRecord {
    fn carry_totals(&mut self, earlier: &Reading, later: &Reading) {
        for (counter, count) in earlier.errors().filter(|&(it, count)| later.get(it) < Some(count))
        {
            match self.carried.iter_mut().find(|(it, _)| *it == counter) {
                Some((_, total)) => *total = total.saturating_add(count),
                None => self.carried.push((counter, count)),
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Judge {
    pub(crate) config: Config,
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) routes: Option<Arc<Routes>>,
    /// By port. They are boxed so that a change of the fabric moves little.
    records: Vec<Option<Box<PortRecord>>>,
    /// The history of each port that has had errors lately.
    histories: BTreeMap<PortKey, PortHistory>,
    roots: BTreeMap<PortKey, Root>,
    /// The root of the congestion tree behind each waiting port that has a history.
    blamed: BTreeMap<PortKey, (PortKey, Cause)>,
    /// When ports began to have errors, over the last minute.
    onsets: VecDeque<Instant>,
    storm_until: Option<Instant>,
    pub(crate) ports_read: usize,
    pub(crate) events: VecDeque<Event>,
}

impl Judge {
    pub(crate) fn new(config: Config, fabric: Arc<Fabric>) -> Self {
        Self {
            config,
            records: fabric.ports().map(|_| None).collect(),
            fabric,
            routes: None,
            histories: BTreeMap::new(),
            roots: BTreeMap::new(),
            blamed: BTreeMap::new(),
            onsets: VecDeque::new(),
            storm_until: None,
            ports_read: 0,
            events: VecDeque::new(),
        }
    }

    /// Returns the earlier fabric if ports have other ids now.
    pub(crate) fn set_fabric(&mut self, fabric: Arc<Fabric>) -> Option<Arc<Fabric>> {
        let earlier = std::mem::replace(&mut self.fabric, fabric);
        if Arc::ptr_eq(&earlier, &self.fabric)
            || earlier.nodes().map(outline).eq(self.fabric.nodes().map(outline))
        {
            return None;
        }
        self.records = renumbered(std::mem::take(&mut self.records), &earlier, &self.fabric);
        self.ports_read = self.records.iter().flatten().filter(|it| it.reading.is_some()).count();
        Some(earlier)
    }

    pub(crate) fn note_link_restart(&mut self, key: PortKey) {
        let port = port_at(&self.fabric, key).map(Port::id);
        if let Some(record) = port.and_then(|port| self.records[port.index()].as_mut()) {
            (record.has_restarted, record.waiting) = (true, None);
        }
    }

    pub(crate) fn observe(&mut self, id: PortId, observation: PortReading) {
        let fabric = Arc::clone(&self.fabric);
        let port = fabric.port(id);
        let Some(peer) = port.peer() else { return };
        let PortReading { reading, bad_packets, follows_clear } = observation;
        let (now, key, limit) = (reading.at(), key_of(port), self.config.bit_error_limit);
        let (announced, record) =
            (self.announced(key), self.records[id.index()].get_or_insert_default());

        let mut interval = record.reading.take().map(|earlier| {
            record.carry_totals(&earlier, &reading);
            Interval::of(reading.since(&earlier), rate_of(port))
        });
        let is_recabled = record.peer.replace(key_of(peer)).is_some_and(|it| it != key_of(peer));
        let has_restarted = std::mem::take(&mut record.has_restarted) || is_recabled;
        if let Some(interval) = &mut interval {
            interval.link_restarted |= has_restarted;
            if interval.link_restarted || interval.may_have_rebooted {
                record.fec = None;
            }
            if !follows_clear {
                let waiting = wait_share(interval, &self.config);
                record.waiting = waiting.map(|it| Waiting::new(port, it, self.routes.as_deref()));
                (record.knows_wait, record.sent_share) =
                    (interval.wait_share.is_some(), interval.sent_share);
            }
        }
        let fec = reading.fec().map(|counts| (now, counts));
        let fec_interval =
            fec.and_then(|it| FecInterval::between([record.fec.replace(it)?, it], rate_of(port)));
        let saturated = reading.errors().map(|(it, _)| it).filter(|&it| reading.is_saturated(it));
        let saturated: Vec<_> = saturated.collect();
        let is_fec_saturated = record.fec.is_some_and(|(_, it)| it.is_saturated);
        // Errors of unknown age are worth a second look soon.
        let has_old_errors = interval.is_none()
            && (CABLE_ERRORS.iter().any(|&it| reading.get(it) > Some(0))
                || fec.is_some_and(|(_, it)| it.uncorrectable > 0));
        self.ports_read += usize::from(interval.is_none());
        (record.reading, record.misses) = (Some(reading), 0);

        let uncorrectable = fec_interval.map_or(0, |it| it.uncorrectable);
        let risen = interval.as_ref().filter(|it| !it.rises.is_empty() || uncorrectable > 0);
        self.events.extend(risen.map(|it| errors_event([port, peer], it, uncorrectable)));
        if is_recabled {
            self.histories.remove(&key);
        }
        let is_notable = risen.is_some()
            || has_old_errors
            || is_fec_saturated
            || !saturated.is_empty()
            || fec_interval.is_some_and(|it| it.is_fec_near_limit);
        if !is_notable && !self.histories.contains_key(&key) {
            return;
        }
        let history = self.histories.entry(key).or_default();
        let was_troubled = history.significant.is_some();
        (history.evidence.saturated, history.is_fec_saturated) = (saturated, is_fec_saturated);
        history.is_unread = false;
        match &interval {
            Some(interval) if interval.link_restarted => history.note_link_restart(),
            None if has_old_errors => history.watched_until = now + Duration::from_secs(1),
            _ => {}
        }
        if let Some(interval) = interval.filter(|_| !follows_clear) {
            history.weigh(now, &interval, bad_packets, limit);
        }
        fec_interval.into_iter().for_each(|fec| history.weigh_fec(now, fec, limit));
        self.onsets.extend((!was_troubled && history.significant.is_some()).then_some(now));
        self.review(now, key, announced);
    }

    /// A port could not be read.
    pub(crate) fn miss(&mut self, now: Instant, id: PortId) {
        let record = self.records[id.index()].get_or_insert_default();
        (record.misses, record.waiting) = (record.misses.saturating_add(1), None);
        if record.misses >= MISSES {
            let key = key_of(self.fabric.port(id));
            let announced = self.announced(key);
            self.histories.entry(key).or_default().is_unread = true;
            self.review(now, key, announced);
        }
    }

    fn review(&mut self, now: Instant, key: PortKey, announced: Option<Diagnosis>) {
        let Some(history) = self.histories.get_mut(&key) else { return };
        history.review(now);
        if history.is_closed(now) {
            self.histories.remove(&key);
        }
        let event = match (self.announced(key), self.cable_diagnosis(key)) {
            (diagnosis, _) if diagnosis == announced => None,
            (Some(_), _) => self.verdict(self.worse_end(key)).map(|it| Event::Verdict(it.into())),
            (None, Some((_, Cause::Unread))) => None,
            (None, _) => (self.ends(key).zip(announced))
                .map(|(ends, (was, _))| Event::Recovered { ends: ends.map(Port::label), was }),
        };
        self.events.extend(event);
    }

    /// Forgets the cables that have been gone for long.
    pub(crate) fn prune(&mut self, now: Instant) {
        let is_cabled = |key| port_at(&self.fabric, key).is_some_and(|it| it.peer().is_some());
        self.histories.retain(|&key, history| !history.is_forgotten(now) || is_cabled(key));
    }

    /// The evidence against a port that has had too many errors or corrections lately.
    pub(crate) fn evidence(&self, key: PortKey) -> Option<&Evidence> {
        self.histories
            .get(&key)
            .filter(|history| history.is_doubtful())
            .map(|history| &history.evidence)
    }

    pub(crate) fn is_watched(&self, now: Instant, key: PortKey) -> bool {
        self.histories
            .get(&key)
            .is_some_and(|history| now < history.watched_until && !history.is_unread)
    }

    pub(crate) fn reading(&self, port: PortId) -> Option<&Reading> {
        self.records[port.index()].as_ref()?.reading.as_ref()
    }

    pub(crate) fn total(&self, port: PortId, counter: Counter) -> Option<u64> {
        let carried = self.records[port.index()].iter().flat_map(|it| &it.carried);
        let carried = carried.filter(|(it, _)| *it == counter).map(|&(_, count)| count).sum();
        Some(self.reading(port)?.get(counter)?.saturating_add(carried))
    }

    fn ends(&self, key: PortKey) -> Option<[Port<'_>; 2]> {
        let port = port_at(&self.fabric, key)?;
        Some([port, port.peer()?])
    }
}

fn outline(node: Node<'_>) -> (Guid, bool, u8) {
    (node.guid(), node.is_switch(), node.port_count())
}

/// Moves what is kept by port from the ids of one fabric to those of another.
pub(crate) fn renumbered<T>(
    mut items: Vec<Option<T>>,
    from: &Fabric,
    to: &Fabric,
) -> Vec<Option<T>> {
    let mut moved = Vec::with_capacity(to.port_count());
    for node in to.nodes() {
        let known = from.node_by_guid(node.guid()).filter(|&it| outline(it) == outline(node));
        let first = known.map(|known| known.first_port().id().index());
        let offsets = 0..usize::from(node.port_count()) + usize::from(node.is_switch());
        moved.extend(offsets.map(|offset| items[first? + offset].take()));
    }
    moved
}

/// The share of the interval in which the port waited, if that is enough to count.
fn wait_share(interval: &Interval, config: &Config) -> Option<f64> {
    let ticks = interval.wait_ticks_per_second? * config.interval.as_secs_f64();
    let counts =
        |&share: &f64| config.wait_ticks.map_or(share >= WAITING, |it| ticks >= it.max(1) as f64);
    interval.wait_share.filter(counts).filter(|_| !interval.link_restarted)
}

fn errors_event(ends: [Port<'_>; 2], interval: &Interval, fec_uncorrectable: u64) -> Event {
    let Interval { elapsed, is_floor, link_restarted, .. } = *interval;
    let errors = PortErrors::new(ends.map(Port::label), elapsed, interval.rises.clone());
    Event::Errors(Box::new(PortErrors { fec_uncorrectable, is_floor, link_restarted, ..errors }))
}
