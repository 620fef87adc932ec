//! The MADs that a performance manager sends, and what it makes of the answers.

use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::{Address, Instant, Protocol, Received, Transmit};
use ibfab_scan::counters::FecCounts;
use ibfab_topo::{NodeId, Port, PortId};
use ibfab_wire::Sl;
use ibfab_wire::perf::{ALL_PORTS, Counter, PerfMad};

use super::pma::{Pma, PortRead, ReadProgress};
use super::{MOST_EVENTS, PerformanceManager, is_read};
use crate::judge::{CABLE_ERRORS, Judge, bits_in, key_of, port_at, rate_of};
use crate::{Event, Mode};

/// The time between two readings of a suspect. Four in a row with too many errors make it sick.
const SUSPECT_INTERVAL: Duration = Duration::from_secs(2);

/// This many reads are started ahead, so that one slow switch does not leave the window idle.
const MOST_READS: usize = 96;

/// The FEC counters of a port without errors are read in one of so many rounds.
const ROUNDS_PER_FEC: usize = 6;

/// A switch's ports are read out of turn if their errors together rise by this much more than one
/// cable at the limit would have.
const SCREENING_ERRORS: f64 = 10.0;

const STORM_CHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Protocol for PerformanceManager {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        let answer = PerfMad::parse(mad);
        if (answer.is_ok() || received == Received::Unanswered)
            && let (Some(port_read), Ok(answer)) = (self.window.handle_mad(received, mad), answer)
        {
            self.handle_answer(now, port_read, answer);
        }
        self.handle_failures_and_round_end(now);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.window.handle_timeout(now);
        self.handle_failures_and_round_end(now);
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        let per_second = self.config().requests_per_second;
        if !self.is_on() || !self.budget.has_credit(now, per_second) {
            return None;
        }
        loop {
            let Self { window, judge, pmas, path, .. } = self;
            let transmit = window.poll_transmit(now, mad, |port_read, _, mad| {
                mad.extend_from_slice(port_read.request().as_bytes());
                Some(address(judge, pmas, *path, port_read.port))
            });
            if transmit.is_some() {
                self.budget.spend();
                return transmit;
            }
            if self.window.len() >= MOST_READS || !self.begin_next_read(now) {
                self.handle_failures_and_round_end(now);
                return None;
            }
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        if !self.is_on() {
            return None;
        }
        let interval = self.config().interval;
        let screening = self.screens().then(|| self.screening.due(interval / 2));
        let round = (!self.is_round_ending).then(|| self.round.due(interval));
        let next_read = [self.suspects.due(), screening, round].into_iter().flatten().min();
        let work = match self.budget.exhausted_until() {
            Some(until) if self.window.is_empty() => next_read.max(Some(until)),
            Some(until) => Some(until),
            None => next_read.filter(|_| self.window.len() < MOST_READS),
        };
        work.into_iter().chain(self.window.poll_timeout()).min()
    }
}

impl PerformanceManager {
    fn is_on(&self) -> bool {
        self.config().mode != Mode::Off && self.ports > 0
    }

    /// Whether the budget is too small to read every port in one interval.
    fn screens(&self) -> bool {
        let config = self.config();
        self.ports as f64 > f64::from(config.requests_per_second) * config.interval.as_secs_f64()
    }

    /// Returns whether anything was due.
    fn begin_next_read(&mut self, now: Instant) -> bool {
        self.was_suspects_turn = !self.was_suspects_turn && self.begin_out_of_turn(now);
        self.was_suspects_turn || self.continue_round(now) || self.begin_out_of_turn(now)
    }

    fn begin_out_of_turn(&mut self, now: Instant) -> bool {
        let fabric = Arc::clone(&self.judge.fabric);
        if let Some(key) = self.suspects.pop(now) {
            if let Some(port) = port_at(&fabric, key).filter(|&it| is_read(it, self.config())) {
                self.read_port(now, port, true);
            }
            return true;
        }
        if !self.screens() {
            return false;
        }
        let own_port = |switch| fabric.node(NodeId::from_index(switch)).first_port().id();
        let can_sum = |it| self.pmas[own_port(it).index()].as_ref().is_some_and(|it| it.can_sum());
        let walk = (self.judge.config.interval / 2, fabric.switch_count());
        let Some(switch) = self.screening.next(now, walk, can_sum) else { return false };
        self.begin(PortRead::new(own_port(switch), ALL_PORTS), false);
        true
    }

    fn continue_round(&mut self, now: Instant) -> bool {
        let (fabric, config) = (Arc::clone(&self.judge.fabric), &self.judge.config);
        if self.is_round_ending || now < self.round.due(config.interval) {
            return false;
        }
        let port = |index| fabric.port(PortId::from_index(index));
        let is_wanted = |it| is_read(port(it), config) && !self.suspects.contains(key_of(port(it)));
        let next = self.round.next(now, (config.interval, fabric.port_count()), is_wanted);
        self.is_round_ending = next.is_none();
        next.map(|index| self.read_port(now, port(index), false)).is_some()
    }

    fn read_port(&mut self, now: Instant, port: Port<'_>, is_suspect: bool) {
        if port.lid().is_none() {
            return self.judge.miss(now, port.id());
        }
        if self.ports_being_read.insert(port.id()) {
            let mut port_read = PortRead::new(port.id(), port.number());
            port_read.wants_both_forms = !port.node().is_switch();
            let evidence = self.judge.evidence(key_of(port));
            port_read.wants_details =
                evidence.is_some_and(|it| it.counters.contains_key(&Counter::RcvErrors));
            let has_turn = (port.id().index() + self.round.count).is_multiple_of(ROUNDS_PER_FEC);
            port_read.wants_fec =
                FecCounts::may_exist_at(port) && (is_suspect || evidence.is_some() || has_turn);
            self.begin(port_read, is_suspect);
        }
    }

    fn begin(&mut self, mut port_read: PortRead, is_urgent: bool) {
        let target = self.target(port_read.port);
        port_read.begin(self.pmas[target].get_or_insert_default(), &self.judge.config);
        match is_urgent {
            true => self.window.push_front(target, port_read.into()),
            false => self.window.push(target, port_read.into()),
        }
    }

    /// The index of the PMA that answers for a port.
    fn target(&self, port: PortId) -> usize {
        self.judge.fabric.port(port).end_port().id().index()
    }

    fn handle_answer(&mut self, now: Instant, mut port_read: Box<PortRead>, answer: &PerfMad) {
        let (target, to) = (
            self.target(port_read.port),
            address(&self.judge, &self.pmas, self.path, port_read.port),
        );
        let pma = self.pmas[target].get_or_insert_default();
        match port_read.handle_answer(now, (to, answer), pma, &self.judge.config) {
            ReadProgress::Asking => self.window.push_front(target, port_read),
            ReadProgress::Done if port_read.select == ALL_PORTS => self.screen(now, &port_read),
            ReadProgress::Done => self.finish(now, *port_read),
            ReadProgress::Refused => self.give_up(now, &port_read),
        }
    }

    fn screen(&mut self, now: Instant, port_read: &PortRead) {
        let counts = CABLE_ERRORS.iter().filter_map(|&it| port_read.observation.reading.get(it));
        let (sum, switch) =
            (counts.fold(0, u64::wrapping_add), self.judge.fabric.port(port_read.port).node());
        let pma = self.pmas[port_read.port.index()].get_or_insert_default();
        let Some((then, earlier)) = pma.sum.replace((now, sum)) else { return };
        let bits = switch.links().map(|(port, _)| bits_in(now - then, rate_of(port)));
        let permitted = self.judge.config.bit_error_limit * bits.fold(0.0, f64::max);
        if sum.abs_diff(earlier) as f64 >= SCREENING_ERRORS + permitted {
            switch.links().for_each(|(port, _)| self.suspects.add(key_of(port), now));
        }
    }

    fn finish(&mut self, now: Instant, port_read: PortRead) {
        let (fabric, target) = (Arc::clone(&self.judge.fabric), self.target(port_read.port));
        let (port, pma) = (fabric.port(port_read.port), self.pmas[target].get_or_insert_default());
        let may_clear = self.judge.config.mode == Mode::Drain && !pma.ignores_clears;
        let mut to_clear =
            if may_clear { pma.nearly_full(&port_read.observation.reading) } else { Vec::new() };
        if !port_read.to_clear.is_empty() {
            pma.ignores_clears = port_read.to_clear.iter().all(|it| to_clear.contains(it));
            let cleared = Event::Cleared { port: port.label(), counters: port_read.to_clear };
            self.judge.events.extend((!pma.ignores_clears).then_some(cleared));
            to_clear.clear();
        }
        self.judge.observe(port.id(), port_read.observation);
        if self.judge.is_watched(now, key_of(port)) {
            self.suspects.add(key_of(port), now + SUSPECT_INTERVAL);
        }
        if to_clear.is_empty() {
            self.ports_being_read.remove(&port.id());
        } else {
            let mut clearing = PortRead::new(port.id(), port.number());
            clearing.to_clear = to_clear;
            self.begin(clearing, true);
        }
    }

    fn give_up(&mut self, now: Instant, port_read: &PortRead) {
        if self.ports_being_read.remove(&port_read.port) {
            self.judge.miss(now, port_read.port);
        }
    }

    /// Ends the reads that have failed, and the round if it is over. It is called after every
    /// input.
    fn handle_failures_and_round_end(&mut self, now: Instant) {
        while let Some(port_read) = self.window.poll_failed() {
            let target = self.target(port_read.port);
            if port_read.handle_silence(self.pmas[target].get_or_insert_default()) {
                self.finish(now, *port_read);
                continue;
            }
            // A silent node costs one round of retries, however many ports it has.
            for port_read in self.window.withdraw(target).chain([port_read]) {
                self.give_up(now, &port_read);
            }
        }
        let overdue = self.round.due(2 * self.config().interval) <= now;
        if self.is_round_ending && (self.window.is_empty() || overdue) {
            (self.is_round_ending, self.last_round) = (false, Some(self.round.elapsed(now)));
            self.judge.trace_congestion();
            self.judge.prune(now);
        }
        if self.next_storm_check <= now {
            self.next_storm_check = now + STORM_CHECK_INTERVAL;
            self.judge.check_for_storm(now);
        }
        let surplus = self.judge.events.len().saturating_sub(MOST_EVENTS);
        self.judge.events.drain(..surplus);
    }
}

fn address(
    judge: &Judge,
    pmas: &[Option<Box<Pma>>],
    (usual_sl, p_key_index): (Sl, u16),
    port: PortId,
) -> Address {
    let port = judge.fabric.port(port).end_port();
    let lid = port.lid().unwrap_or_default();
    let own_sl = || {
        let (routes, origin) = (judge.routes.as_ref()?, judge.fabric.origin()?);
        let switch = origin.peer().unwrap_or(origin).node().guid();
        Some(routes.sls()?.get(routes.tables().guids().binary_search(&switch).ok()?, lid))
    };
    let direct = || Address::general(lid).with_sl(own_sl().unwrap_or(usual_sl));
    let redirection = pmas[port.id().index()].as_ref().and_then(|pma| pma.redirection);
    redirection.unwrap_or_else(direct).with_p_key_index(p_key_index)
}
