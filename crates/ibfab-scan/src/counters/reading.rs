//! One port's counters at one moment, and how they grew between two moments.

use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_wire::LinkRate;
use ibfab_wire::perf::{Counter, PerfCapabilities, PerfMad, PortCounters, PortCountersExtended};

use super::FecCounts;

/// The unit of [`Counter::XmitData`] and [`Counter::RcvData`], whatever the link's width.
pub const BYTES_PER_WORD: u64 = 4;

/// The counters that one port has, as they were at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    pub(super) at: Instant,
    values: [u64; Counter::COUNT],
    /// Sets of counters, with a bit for each index.
    present: u32,
    saturated: u32,
    fec: Option<FecCounts>,
}

const fn bit(counter: Counter) -> u32 {
    const { assert!(Counter::COUNT <= u32::BITS as usize) };
    1 << counter.index()
}

impl Reading {
    /// A reading made at `at`, with no counters yet.
    pub fn new(at: Instant) -> Self {
        Self { at, values: [0; Counter::COUNT], present: 0, saturated: 0, fec: None }
    }

    /// Records a counter that may have only its basic width, and so stops at its basic maximum.
    pub fn set_basic(&mut self, counter: Counter, value: u64) -> &mut Self {
        self.set(counter, value, counter.basic_max() == Some(value))
    }

    /// Records a counter of 64 bits.
    pub fn set_extended(&mut self, counter: Counter, value: u64) -> &mut Self {
        self.set(counter, value, value == u64::MAX)
    }

    /// Records an answer that came `now`: those of its counters that the `agent` has in no wider
    /// form.
    ///
    /// Some HCAs claim error counters of 64 bits and leave a few of them at zero, so a narrow count
    /// goes before a wide one that is zero.
    pub fn add_basic(&mut self, now: Instant, values: &PortCounters, agent: PerfCapabilities) {
        for &counter in Counter::ALL.iter().filter(|it| it.is_in_basic(agent)) {
            let is_stand_in = counter.is_error() && self.get(counter).unwrap_or(0) == 0;
            if is_stand_in || !counter.is_in_extended(agent) {
                self.set_basic(counter, values.counter(counter).unwrap_or_default());
            }
        }
        // The time belongs to the data counters, whose rates need it most.
        if !agent.has_extended() {
            self.at = now;
        }
    }

    /// Records an answer that came `now`: those of its counters that the `agent` has.
    pub fn add_extended(
        &mut self,
        now: Instant,
        values: &PortCountersExtended,
        agent: PerfCapabilities,
    ) {
        for &counter in Counter::ALL.iter().filter(|it| it.is_in_extended(agent)) {
            if values.counter(counter) > 0 || self.get(counter).is_none() {
                self.set_extended(counter, values.counter(counter));
            }
        }
        self.at = now;
    }

    /// Records an answer with either form of
    /// [`PortExtendedSpeedsCounters`](ibfab_wire::perf::PortExtendedSpeedsCounters).
    pub fn add_fec(&mut self, answer: &PerfMad) {
        self.fec = Some(FecCounts::of(answer));
    }

    /// The FEC counters, if they were asked for and the port has them.
    pub fn fec(&self) -> Option<FecCounts> {
        self.fec
    }

    fn set(&mut self, counter: Counter, value: u64, is_saturated: bool) -> &mut Self {
        self.values[counter.index()] = value;
        self.present |= bit(counter);
        self.saturated &= !bit(counter);
        self.saturated |= if is_saturated { bit(counter) } else { 0 };
        self
    }

    /// When the port answered.
    pub fn at(&self) -> Instant {
        self.at
    }

    /// A counter in its own unit, if the port has it.
    pub fn get(&self, counter: Counter) -> Option<u64> {
        (self.present & bit(counter) != 0).then(|| self.values[counter.index()])
    }

    /// Whether a counter has stopped at its highest value. It counts no more until it is cleared.
    pub fn is_saturated(&self, counter: Counter) -> bool {
        self.saturated & bit(counter) != 0
    }

    /// Every counter that the port has.
    pub fn iter(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        Counter::ALL.iter().filter_map(|&counter| Some((counter, self.get(counter)?)))
    }

    /// The error counters that are not zero.
    pub fn errors(&self) -> impl Iterator<Item = (Counter, u64)> + Clone {
        self.iter().filter(|&(counter, value)| counter.is_error() && value > 0)
    }

    /// How the counters grew since an earlier reading of the same port.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> Growth<'a> {
        Growth { earlier, later: self }
    }
}

/// By how much a counter rose between two readings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rise {
    /// By this much.
    Exact(u64),
    /// By at least this much: it fell, so it was cleared or its node restarted.
    SinceReset(u64),
    /// By at least this much: it has stopped at its highest value.
    Saturated(u64),
}

impl Rise {
    /// The least by which the counter rose.
    pub fn count(self) -> u64 {
        let (Self::Exact(count) | Self::SinceReset(count) | Self::Saturated(count)) = self;
        count
    }
}

/// How one port's counters grew between two readings.
#[derive(Clone, Copy, Debug)]
pub struct Growth<'a> {
    earlier: &'a Reading,
    later: &'a Reading,
}

impl<'a> Growth<'a> {
    /// The time between this port's two answers.
    pub fn elapsed(self) -> Duration {
        self.later.at - self.earlier.at
    }

    /// The rise of a counter in its own unit, if both readings have it.
    pub fn get(self, counter: Counter) -> Option<Rise> {
        let (before, now) = (self.earlier.get(counter)?, self.later.get(counter)?);
        // Counters stop at their highest value and never wrap, so only a reset makes one fall.
        Some(match (now.checked_sub(before), self.later.is_saturated(counter)) {
            (rise, true) => Rise::Saturated(rise.unwrap_or(now)),
            (Some(rise), false) => Rise::Exact(rise),
            (None, false) => Rise::SinceReset(now),
        })
    }

    /// The rise of every counter that both readings have.
    pub fn iter(self) -> impl Iterator<Item = (Counter, Rise)> + Clone + use<'a> {
        Counter::ALL.iter().filter_map(move |&counter| Some((counter, self.get(counter)?)))
    }

    /// The error counters that rose.
    pub fn errors(self) -> impl Iterator<Item = (Counter, Rise)> + Clone + use<'a> {
        self.iter().filter(|(counter, rise)| counter.is_error() && rise.count() > 0)
    }

    /// Whether any counter fell.
    pub fn was_reset(self) -> bool {
        self.iter().any(|(_, rise)| matches!(rise, Rise::SinceReset(_)))
    }

    /// The rate of a counter in its own unit. `None` if a reset or saturation hides it.
    pub fn per_second(self, counter: Counter) -> Option<f64> {
        let (Rise::Exact(count), elapsed) = (self.get(counter)?, self.elapsed()) else {
            return None;
        };
        (!elapsed.is_zero()).then(|| count as f64 / elapsed.as_secs_f64())
    }

    /// The rate of [`Counter::XmitData`] or [`Counter::RcvData`] in bits.
    pub fn bits_per_second(self, data: Counter) -> Option<f64> {
        Some(self.per_second(data)? * (8 * BYTES_PER_WORD) as f64)
    }

    /// The share of a link's data rate that the port's busier direction took, from 0 to about 1.
    pub fn load(self, link: LinkRate) -> Option<f64> {
        let both = [Counter::XmitData, Counter::RcvData].map(|data| self.bits_per_second(data));
        let busier = both.into_iter().flatten().reduce(f64::max)?;
        Some(busier / (f64::from(link.data_mbps()) * 1e6))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(seconds: u64, counter: Counter, value: u64) -> Reading {
        let mut reading = Reading::new(Instant::ZERO + Duration::from_secs(seconds));
        reading.set_basic(counter, value);
        reading
    }

    #[test]
    fn a_narrow_count_stands_in_for_a_wide_one_that_is_zero() {
        let agent = PerfCapabilities::EXTENDED_WIDTH | PerfCapabilities::EXTENDED_ERRORS;
        let narrow = *PortCounters::default().set_symbol_errors(u16::MAX).set_rcv_errors(u16::MAX);
        let wide = *PortCountersExtended::default().set_rcv_errors(1_500_000);
        let [mut first, mut second] = [(); 2].map(|()| Reading::new(Instant::ZERO));
        first.add_basic(Instant::ZERO, &narrow, agent);
        first.add_extended(Instant::ZERO, &wide, agent);
        second.add_extended(Instant::ZERO, &wide, agent);
        second.add_basic(Instant::ZERO, &narrow, agent);
        assert_eq!(first, second);
        let errors: Vec<_> =
            first.errors().map(|(it, count)| (count, first.is_saturated(it))).collect();
        assert_eq!(errors, [(65_535, true), (1_500_000, false)]);
    }

    #[test]
    fn data_counts_in_words_of_four_bytes() {
        let before = reading(1, Counter::RcvData, 1_000);
        let after = reading(3, Counter::RcvData, 3_125_001_000);
        assert_eq!(after.since(&before).bits_per_second(Counter::RcvData), Some(50e9));
        assert_eq!(after.since(&before).load("4xEDR".parse().unwrap()), Some(0.5));
    }

    #[test]
    fn a_reset_or_a_full_counter_gives_a_floor_and_no_rate() {
        let full = u32::MAX.into();
        let cases = [
            (900, 5, Rise::SinceReset(5)),
            (full, 0, Rise::SinceReset(0)),
            (full - 3, full, Rise::Saturated(3)),
            (full, full, Rise::Saturated(0)),
        ];
        for (before, after, rise) in cases {
            let before = reading(0, Counter::XmitData, before);
            let after = reading(1, Counter::XmitData, after);
            assert_eq!(after.since(&before).get(Counter::XmitData), Some(rise));
            assert_eq!(after.since(&before).per_second(Counter::XmitData), None);
        }
    }
}
