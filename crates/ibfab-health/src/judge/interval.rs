//! What one port's counters say of the time between two readings.

use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_scan::counters::{BYTES_PER_WORD, FecCounts, Growth, Reading, Rise};
use ibfab_wire::perf::Counter;
use ibfab_wire::{LinkRate, LinkSpeed};

/// A link counts as at least this busy. Otherwise one damaged MAD would condemn an idle cable.
const LEAST_LOAD: f64 = 0.1;

/// One tick of `PortXmitWait` is taken for the time of so many bits on one lane.
const BITS_PER_TICK: f64 = 64.0;

/// The counters whose rise points to the port's own cable.
pub(crate) const CABLE_ERRORS: [Counter; 4] = [
    Counter::SymbolErrors,
    Counter::RcvErrors,
    Counter::LinkErrorRecoveries,
    Counter::LinkIntegrityErrors,
];

/// All that was read of one port at one time.
#[derive(Clone, Debug)]
pub(crate) struct PortReading {
    pub(crate) reading: Reading,
    /// The packets among `PortRcvErrors` that were malformed or overran a buffer.
    pub(crate) bad_packets: Option<BadPackets>,
    /// The PerfMgr has just cleared counters, so this reading only starts the next interval.
    pub(crate) follows_clear: bool,
}

impl From<Reading> for PortReading {
    fn from(reading: Reading) -> Self {
        Self { reading, bad_packets: None, follows_clear: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum BadPackets {
    Count(u64),
    Saturated,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct FecInterval {
    pub(super) elapsed: Duration,
    pub(super) uncorrectable: u64,
    pub(super) bits: f64,
    pub(super) corrected_rate: f64,
    pub(super) is_fec_near_limit: bool,
}

impl FecInterval {
    /// `None` if the counters were reset.
    pub(super) fn between(
        [(then, earlier), (now, later)]: [(Instant, FecCounts); 2],
        rate: LinkRate,
    ) -> Option<Self> {
        let uncorrectable = later.uncorrectable.checked_sub(earlier.uncorrectable)?;
        let (elapsed, bits) = (now - then, bits_in(now - then, rate));
        let corrected_rate = later.corrected.checked_sub(earlier.corrected)? as f64 / bits;
        // A quarter of the rate at which the code of this speed begins to fail.
        let near_limit = if rate.speed >= LinkSpeed::Hdr { 6e-5 } else { 1e-5 };
        let is_fec_near_limit = corrected_rate > near_limit;
        Some(Self { elapsed, uncorrectable, bits, corrected_rate, is_fec_near_limit })
    }
}

#[derive(Debug)]
pub(super) struct Interval {
    pub(super) elapsed: Duration,
    /// The error counters that rose.
    pub(super) rises: Vec<(Counter, u64)>,
    pub(super) is_floor: bool,
    /// The traffic counters fell too. If only error counters did, somebody has cleared them, and
    /// what they hold is new.
    pub(super) may_have_rebooted: bool,
    pub(super) link_restarted: bool,
    /// What the line carried, idle or not, and what of that was packets for this port.
    pub(super) line_bits: f64,
    pub(super) packet_bits: f64,
    pub(super) load: Option<f64>,
    pub(super) sent_share: Option<f64>,
    pub(super) wait_ticks_per_second: Option<f64>,
    pub(super) wait_share: Option<f64>,
}

impl Interval {
    pub(super) fn of(growth: Growth<'_>, rate: LinkRate) -> Self {
        let (line_bits, line_rate) = (bits_in(growth.elapsed(), rate), bits_per_second(rate));
        // Real ports have shown counts just under 2^64.
        let is_possible = |(_, rise): &(Counter, Rise)| rise.count() as f64 <= line_bits;
        let errors = growth.errors().filter(is_possible);
        let packet_bits = match growth.get(Counter::RcvData) {
            Some(Rise::Exact(words)) => words as f64 * (8 * BYTES_PER_WORD) as f64,
            _ => line_bits,
        };
        let wait_ticks_per_second = growth.per_second(Counter::XmitWait);
        let tick = BITS_PER_TICK * f64::from(rate.width.lanes()) / line_rate;
        Self {
            elapsed: growth.elapsed(),
            is_floor: errors.clone().any(|(_, rise)| !matches!(rise, Rise::Exact(_))),
            rises: errors.map(|(counter, rise)| (counter, rise.count())).collect(),
            may_have_rebooted: growth.was_reset()
                && !matches!(
                    growth.get(Counter::RcvPackets),
                    Some(Rise::Exact(_) | Rise::Saturated(_))
                ),
            link_restarted: growth.get(Counter::LinkDowned).is_some_and(|it| it.count() > 0),
            line_bits,
            packet_bits: packet_bits.clamp(LEAST_LOAD * line_bits, line_bits),
            load: growth.load(rate),
            sent_share: growth.bits_per_second(Counter::XmitData).map(|bits| bits / line_rate),
            wait_ticks_per_second,
            wait_share: wait_ticks_per_second.map(|ticks| (ticks * tick).min(1.0)),
        }
    }

    pub(super) fn rise(&self, counter: Counter) -> u64 {
        self.rises.iter().find(|(it, _)| *it == counter).map_or(0, |&(_, rise)| rise)
    }
}

pub(crate) fn bits_in(time: Duration, rate: LinkRate) -> f64 {
    bits_per_second(rate) * time.max(Duration::from_millis(1)).as_secs_f64()
}

fn bits_per_second(rate: LinkRate) -> f64 {
    f64::from(rate.data_mbps()) * 1e6
}
