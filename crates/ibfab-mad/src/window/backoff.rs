//! Longer timeouts for targets that answer late.

use std::time::Duration;

use crate::Instant;

/// The timeout of a target is doubled at most this often.
pub(super) const MAX_DOUBLINGS: u8 = 4;

/// A target that has given no late answer for this long has its timeout halved.
const HALVING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, Default)]
struct Backoff {
    doublings: u8,
    /// `None` until the next request tells the time.
    halved_at: Option<Instant>,
}

/// The backoff of each target. Only a late answer lengthens a timeout, since a target that gives no
/// answer at all may be dead.
#[derive(Debug, Default)]
pub(super) struct Backoffs(Vec<Backoff>);

impl Backoffs {
    /// How often the timeout of a request that goes to `target` now is doubled.
    pub(super) fn doublings(&mut self, target: usize, now: Instant) -> u8 {
        let Some(backoff) = self.0.get_mut(target).filter(|backoff| backoff.doublings > 0) else {
            return 0;
        };
        if *backoff.halved_at.get_or_insert(now + HALVING_INTERVAL) <= now {
            *backoff = Backoff { doublings: backoff.doublings - 1, halved_at: None };
        }
        backoff.doublings
    }

    pub(super) fn is_slow(&self, target: usize) -> bool {
        self.0.get(target).is_some_and(|backoff| backoff.doublings > 0)
    }

    /// An answer came after `missed` timeouts, each of which was doubled so often.
    pub(super) fn note_late_answer(&mut self, target: usize, doublings: u8, missed: u8) {
        let needed = (u32::from(missed) + 1).next_power_of_two().ilog2() + u32::from(doublings);
        let needed = u8::try_from(needed).unwrap_or(u8::MAX).min(MAX_DOUBLINGS);
        if target >= self.0.len() {
            self.0.resize(target + 1, Backoff::default());
        }
        let backoff = &mut self.0[target];
        *backoff = Backoff { doublings: backoff.doublings.max(needed), halved_at: None };
    }
}
