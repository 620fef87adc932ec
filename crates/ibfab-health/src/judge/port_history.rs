//! The recent errors of one port, and the diagnosis that follows from them.

use std::time::Duration;

use ibfab_mad::Instant;
use ibfab_wire::perf::Counter;

use super::cusum::{Cusum, Significance};
use super::interval::{BadPackets, CABLE_ERRORS, FecInterval, Interval};
use crate::{Cause, Condition, Evidence};

/// How long a verdict outlasts its last sign. A link that has restarted since may have been
/// repaired, so it gets the shorter time.
const SICK_FOR: Duration = Duration::from_secs(600);
pub(super) const SUSPECT_FOR: Duration = Duration::from_secs(60);

/// How long a port is read more often after an interval with too many errors.
const WATCHED_FOR: Duration = Duration::from_secs(20);

/// A retraining stops all traffic, so one is significant by itself. A sound link may have one an
/// hour.
const ERRORS_PER_RETRAINING: f64 = 11.0;
const RETRAININGS_PER_SECOND: f64 = 1.0 / 3600.0;

/// The condition of a port's cable, and its cause.
pub(super) type Diagnosis = (Condition, Cause);

#[derive(Debug, Default)]
struct Sums {
    symbols: Cusum,
    packets: Cusum,
    blocks: Cusum,
    retrainings: Cusum,
}

#[derive(Debug, Default)]
pub(super) struct PortHistory {
    sums: Sums,
    /// When the port last had errors of each significance, and their cause.
    pub(super) lasting: Option<(Instant, Cause)>,
    pub(super) significant: Option<(Instant, Cause)>,
    errors_from_elsewhere: Option<(Instant, Cause)>,
    last_error: Instant,
    pub(super) watched_until: Instant,
    has_restarted: bool,
    is_fec_near_limit: bool,
    bad_packets: Option<BadPackets>,
    /// How many of those came in the last interval.
    malformed: u64,
    pub(super) is_unread: bool,
    pub(super) is_fec_saturated: bool,
    pub(super) evidence: Evidence,
    /// The time without errors since the evidence ends.
    quiet: Duration,
    /// The verdict as of the last reading.
    pub(super) diagnosis: Option<Diagnosis>,
}

impl PortHistory {
    pub(super) fn watch(&mut self, now: Instant) {
        self.watched_until = now + WATCHED_FOR;
    }

    /// Links make errors as they go down and come up, and the cable may be a new one.
    pub(super) fn note_link_restart(&mut self) {
        (self.sums, self.has_restarted, self.is_fec_near_limit) = (Sums::default(), true, false);
    }

    /// Tests one interval's errors against the bit error `limit`.
    pub(super) fn weigh(
        &mut self,
        now: Instant,
        interval: &Interval,
        bad_packets: Option<BadPackets>,
        limit: f64,
    ) {
        let earlier_bad_packets = std::mem::replace(&mut self.bad_packets, bad_packets);
        if interval.link_restarted || interval.may_have_rebooted {
            if CABLE_ERRORS.iter().any(|&counter| interval.rise(counter) > 0) {
                self.watch(now);
            }
            return;
        }
        let received = interval.rise(Counter::RcvErrors);
        let malformed = match (earlier_bad_packets, bad_packets) {
            (Some(BadPackets::Count(then)), Some(BadPackets::Count(now))) => {
                now.saturating_sub(then)
            }
            _ => 0,
        };
        // The two counts are read apart, so malformed packets get room to fall into either
        // interval.
        let slack = 2 * (malformed + std::mem::replace(&mut self.malformed, malformed));
        // A port may count a packet that an earlier hop has marked as its own error too. One that
        // has fewer errors than such packets does not.
        let relayed = interval.rise(Counter::RcvRemotePhysicalErrors);
        let echoed = if received < relayed - relayed / 10 { 0 } else { relayed };
        let damaged = match self.lacks_details() {
            true => 0.0,
            false => received.saturating_sub(echoed).saturating_sub(slack) as f64,
        };
        let symbols = interval.rise(Counter::SymbolErrors) as f64;
        let retrainings = (interval.rise(Counter::LinkErrorRecoveries))
            .max(interval.rise(Counter::LinkIntegrityErrors)) as f64;

        let Interval { line_bits, packet_bits, elapsed, .. } = *interval;
        let of_bits = (self.sums.symbols.add(now, symbols, limit * line_bits))
            .max(self.sums.packets.add(now, damaged, limit * packet_bits));
        let permitted = RETRAININGS_PER_SECOND * elapsed.as_secs_f64();
        let of_retraining = self.sums.retrainings.add(
            now,
            ERRORS_PER_RETRAINING * retrainings,
            ERRORS_PER_RETRAINING * permitted,
        );
        let errors_from_elsewhere = [
            (relayed, Cause::RelayedErrors),
            (interval.rise(Counter::XmitDiscards), Cause::Discards),
            (malformed, Cause::BadPackets),
        ];
        let errors_from_elsewhere = errors_from_elsewhere.into_iter().find(|&(count, _)| count > 0);
        self.errors_from_elsewhere =
            errors_from_elsewhere.map(|(_, cause)| (now, cause)).or(self.errors_from_elsewhere);

        let is_telling =
            of_bits.max(of_retraining) > Significance::None || errors_from_elsewhere.is_some();
        self.add_evidence(now, interval, is_telling);
        self.note(now, of_retraining, Cause::Retraining);
        self.note_bit_errors(now, of_bits, (symbols / line_bits).max(damaged / packet_bits));
    }

    pub(super) fn weigh_fec(&mut self, now: Instant, fec: FecInterval, limit: f64) {
        let blocks = fec.uncorrectable as f64;
        let significance = self.sums.blocks.add(now, blocks, limit * fec.bits);
        (self.is_fec_near_limit, self.evidence.fec_corrected_rate) =
            (fec.is_fec_near_limit, Some(fec.corrected_rate));
        if significance > Significance::None {
            self.evidence.fec_uncorrectable += fec.uncorrectable;
            self.evidence.seconds = self.evidence.seconds.max(fec.elapsed.as_secs_f64());
            self.last_error = now;
        }
        self.note_bit_errors(now, significance, blocks / fec.bits);
    }

    fn note_bit_errors(&mut self, now: Instant, significance: Significance, rate: f64) {
        if significance >= Significance::Significant {
            let recent = self.evidence.bit_error_rate.map_or(rate, |it| it.midpoint(rate));
            self.evidence.bit_error_rate = Some(recent);
        }
        self.note(now, significance, Cause::BitErrors);
    }

    fn note(&mut self, now: Instant, significance: Significance, cause: Cause) {
        if significance >= Significance::Over {
            self.watch(now);
        }
        if significance >= Significance::Significant {
            self.significant = Some((now, cause));
            self.has_restarted &= self.lasting.is_some();
        }
        if significance == Significance::Lasting {
            (self.lasting, self.has_restarted) = (Some((now, cause)), false);
        }
    }

    /// Adds an interval to the evidence, which runs from the first interval with notable errors to
    /// the last.
    fn add_evidence(&mut self, now: Instant, interval: &Interval, is_telling: bool) {
        self.quiet += interval.elapsed;
        if !is_telling {
            return;
        }
        let is_stale =
            self.lasting.or(self.significant).is_none() && now - self.last_error > 2 * SUSPECT_FOR;
        if is_stale || self.evidence.seconds == 0.0 {
            let saturated = std::mem::take(&mut self.evidence.saturated);
            (self.evidence, self.quiet) =
                (Evidence { saturated, ..Evidence::default() }, interval.elapsed);
        }
        self.evidence.seconds += std::mem::take(&mut self.quiet).as_secs_f64();
        (self.evidence.load, self.last_error) = (interval.load, now);
        for &(counter, rise) in &interval.rises {
            let total = self.evidence.counters.entry(counter).or_default();
            *total = total.saturating_add(rise);
        }
    }

    /// Forgets the errors that are too old, and makes the diagnosis from those that are left.
    pub(super) fn review(&mut self, now: Instant) {
        let lacks_counters = self.is_unread
            || self.is_fec_saturated
            || self.evidence.saturated.iter().any(|it| CABLE_ERRORS.contains(it));
        // A cable whose counters have stopped has shown no recovery.
        let sick_for = match self.has_restarted {
            true => SUSPECT_FOR,
            false if lacks_counters => Duration::MAX,
            false => SICK_FOR,
        };
        self.lasting.take_if(|(at, _)| now - *at > sick_for);
        let is_stuck = lacks_counters && !self.is_unread && !self.has_restarted;
        self.significant.take_if(|(at, _)| now - *at > SUSPECT_FOR && !is_stuck);
        self.errors_from_elsewhere.take_if(|(at, _)| now - *at > SUSPECT_FOR);
        let is_saturated =
            self.is_fec_saturated || self.lacks_details() || !self.evidence.saturated.is_empty();
        let candidates = [
            self.lasting.map(|(_, cause)| (Condition::Sick, cause)),
            self.significant.map(|(_, cause)| (Condition::Suspect, cause)),
            self.is_fec_near_limit.then_some((Condition::Suspect, Cause::Corrections)),
            self.is_unread.then_some((Condition::Unknown, Cause::Unread)),
            is_saturated.then_some((Condition::Unknown, Cause::Saturated)),
            self.errors_from_elsewhere.map(|(_, cause)| (Condition::Victim, cause)),
        ];
        self.diagnosis = candidates.into_iter().flatten().next();
    }

    /// Whether malformed packets can no longer be told from damaged ones.
    fn lacks_details(&self) -> bool {
        matches!(self.bad_packets, Some(BadPackets::Saturated))
    }

    pub(super) fn is_doubtful(&self) -> bool {
        self.is_fec_near_limit || self.evidence.seconds > 0.0
    }

    /// Whether nothing is left to remember.
    pub(super) fn is_closed(&self, now: Instant) -> bool {
        self.diagnosis.is_none() && self.is_forgotten(now)
    }

    pub(super) fn is_forgotten(&self, now: Instant) -> bool {
        self.watched_until.max(self.last_error) + SICK_FOR < now
    }

    /// The worse of two ports has the greater rank.
    pub(super) fn rank(&self) -> (Option<Condition>, u64) {
        // The bits of positive floats are in their order.
        let rate = self.evidence.bit_error_rate.unwrap_or_default().to_bits();
        (self.diagnosis.map(|(condition, _)| condition), rate)
    }
}
