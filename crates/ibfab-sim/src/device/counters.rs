//! A port's performance counters.

use std::collections::BTreeMap;

use ibfab_mad::Instant;
use ibfab_wire::perf::{Counter, PerPort};

/// A MAD's packet, from its local route header to its ICRC, in the four-byte words that count.
const WORDS_PER_PACKET: u64 = 72;

/// The basic and extended counters share one store, so resetting one resets the other.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    /// Every hop of every packet counts, so these two are kept apart from the rarely used rest.
    pub(crate) sent: u64,
    pub(crate) received: u64,
    rest: Option<Box<RarelyUsed>>,
    growth: Option<Box<Growth>>,
    injected: Option<Box<Injected>>,
}

/// The faults and traffic that a user has injected at a port. They outlive a restart of its node.
#[derive(Debug, Default)]
pub(crate) struct Injected {
    pub(crate) bit_error_rate: f64,
    pub(crate) has_fec: bool,
    /// The share of its line rate at which a host takes packets in.
    pub(crate) intake: Option<f64>,
    pub(crate) rises: BTreeMap<Counter, f64>,
    pub(crate) is_narrow: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum FecCounter {
    Corrected,
    Uncorrectable,
}

/// A number for each main counter, and then for each [`FecCounter`].
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Rates([f64; Counter::COUNT + 2]);

impl Rates {
    pub(crate) fn add(&mut self, counter: Counter, per_second: f64) {
        self.0[counter.index()] += per_second;
    }

    pub(crate) fn add_fec(&mut self, counter: FecCounter, per_second: f64) {
        self.0[Counter::COUNT + counter as usize] += per_second;
    }
}

/// What time adds to the counters.
#[derive(Debug, Default)]
struct Growth {
    per_second: Rates,
    since: Instant,
    /// What it had added by then.
    before: Rates,
}

impl Growth {
    fn amount(&self, now: Instant, index: usize) -> f64 {
        self.before.0[index] + self.per_second.0[index] * (now - self.since).as_secs_f64()
    }

    fn settle(&mut self, now: Instant) {
        (self.before, self.since) = (Rates(std::array::from_fn(|it| self.amount(now, it))), now);
    }
}

#[derive(Debug, Default)]
struct RarelyUsed {
    /// The main counters, less what `sent` and `received` add to them.
    main: [u64; Counter::COUNT],
    /// The attributes with detailed counters, by their ID.
    details: BTreeMap<u16, Vec<u8>>,
}

impl Counters {
    pub(crate) fn reset(&mut self) {
        *self = Self { injected: self.injected.take(), ..Self::default() };
    }

    pub(crate) fn injected(&self) -> Option<&Injected> {
        self.injected.as_deref()
    }

    pub(crate) fn injected_mut(&mut self) -> &mut Injected {
        self.injected.get_or_insert_default()
    }

    pub(crate) fn set_rates(&mut self, now: Instant, per_second: Rates) {
        if self.growth.is_some() || per_second != Rates::default() {
            let growth = self.growth.get_or_insert_default();
            growth.settle(now);
            growth.per_second = per_second;
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "only whole events count")]
    fn risen(&self, now: Instant, index: usize) -> u64 {
        self.growth.as_ref().map_or(0, |growth| growth.amount(now, index) as u64)
    }

    fn forget_rise(&mut self, now: Instant, index: usize) {
        if let Some(growth) = &mut self.growth {
            growth.settle(now);
            growth.before.0[index] = 0.0;
        }
    }

    pub(crate) fn fec(&self, now: Instant, counter: FecCounter) -> u64 {
        self.risen(now, Counter::COUNT + counter as usize)
    }

    pub(crate) fn clear_fec(&mut self, now: Instant) {
        (0..2).for_each(|offset| self.forget_rise(now, Counter::COUNT + offset));
    }

    pub(crate) fn get(&self, now: Instant, counter: Counter) -> u64 {
        self.counted(counter).saturating_add(self.risen(now, counter.index()))
    }

    fn counted(&self, counter: Counter) -> u64 {
        let traffic = match counter {
            Counter::XmitPackets | Counter::UnicastXmitPackets => self.sent,
            Counter::RcvPackets | Counter::UnicastRcvPackets => self.received,
            Counter::XmitData => self.sent * WORDS_PER_PACKET,
            Counter::RcvData => self.received * WORDS_PER_PACKET,
            _ => 0,
        };
        self.rest.as_ref().map_or(0, |rest| rest.main[counter.index()]).saturating_add(traffic)
    }

    pub(crate) fn set(&mut self, now: Instant, counter: Counter, value: u64) {
        self.forget_rise(now, counter.index());
        let mut main = std::array::from_fn(|index| self.counted(Counter::ALL[index]));
        main[counter.index()] = value;
        (self.sent, self.received) = (0, 0);
        self.rest.get_or_insert_default().main = main;
    }

    pub(crate) fn add_one(&mut self, counter: Counter) {
        self.add(counter, 1);
    }

    pub(crate) fn add(&mut self, counter: Counter, amount: u64) {
        let count = &mut self.rest.get_or_insert_default().main[counter.index()];
        *count = count.saturating_add(amount);
    }

    pub(crate) fn details<A: PerPort>(&self) -> A {
        let bytes = self.rest.as_ref().and_then(|rest| rest.details.get(&A::ID));
        bytes.and_then(|bytes| A::view(bytes).ok()).copied().unwrap_or_default()
    }

    pub(crate) fn set_details<A: PerPort>(&mut self, details: &A) {
        self.rest.get_or_insert_default().details.insert(A::ID, details.as_ref().to_vec());
    }

    pub(crate) fn change_details<A: PerPort>(&mut self, change: impl FnOnce(&mut A) -> &mut A) {
        self.set_details(change(&mut self.details()));
    }
}
