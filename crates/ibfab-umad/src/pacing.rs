//! Decides between yielding and sleeping while an answer is awaited.
//!
//! Waking a sleeping thread can cost more than an SMP's whole round trip. With a few requests in
//! flight that sets the pace of a sweep, so the transport stays awake for a moment. With many in
//! flight, answers pile up while it sleeps, and the core is better left to whoever produces them.

use std::time::Duration;

use ibfab_mad::Instant;

const MAX_AWAITED_WHILE_AWAKE: u32 = 16;
const STAY_AWAKE: Duration = Duration::from_micros(200);

/// A yield this slow gave a whole time slice away. A sleeper would have been woken sooner.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const REST_AFTER_SLOW_YIELD: Duration = Duration::from_millis(50);

#[derive(Debug, Default)]
pub(crate) struct Pacing {
    awaited: u32,
    last_sent: Instant,
    last_expiry: Instant,
    resting_until: Instant,
}

impl Pacing {
    pub(crate) fn request_sent(&mut self, now: Instant, timeout: Duration) {
        // ibsim reports no timeouts, so lost requests are forgotten here.
        if now > self.last_expiry {
            self.awaited = 0;
        }
        self.awaited = self.awaited.saturating_add(1);
        self.last_sent = now;
        self.last_expiry = self.last_expiry.max(now + timeout);
    }

    pub(crate) fn request_ended(&mut self) {
        self.awaited = self.awaited.saturating_sub(1);
    }

    pub(crate) fn awaits_answers(&self) -> bool {
        self.awaited > 0
    }

    pub(crate) fn should_yield(&self, now: Instant) -> bool {
        (1..=MAX_AWAITED_WHILE_AWAKE).contains(&self.awaited)
            && now - self.last_sent < STAY_AWAKE
            && now >= self.resting_until
    }

    pub(crate) fn yielded(&mut self, from: Instant, until: Instant) {
        if until - from > SLOW_YIELD {
            self.resting_until = until + REST_AFTER_SLOW_YIELD;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_millis(200);

    fn micros(count: u64) -> Instant {
        Instant::from_nanos(count * 1000)
    }

    #[test]
    fn stays_awake_only_just_after_a_request() {
        let mut pacing = Pacing::default();
        assert!(!pacing.should_yield(micros(0)));
        pacing.request_sent(micros(0), TIMEOUT);
        assert!(pacing.should_yield(micros(100)));
        assert!(!pacing.should_yield(micros(300)));
        pacing.request_ended();
        assert!(!pacing.should_yield(micros(100)));
    }

    #[test]
    fn sleeps_behind_a_wide_window_until_it_has_expired() {
        let mut pacing = Pacing::default();
        (0..64).for_each(|_| pacing.request_sent(micros(0), TIMEOUT));
        assert!(!pacing.should_yield(micros(1)));
        pacing.request_sent(micros(300_000), TIMEOUT);
        assert!(pacing.should_yield(micros(300_001)));
    }

    #[test]
    fn rests_on_a_busy_machine() {
        let mut pacing = Pacing::default();
        pacing.yielded(micros(0), micros(3000));
        pacing.request_sent(micros(3000), TIMEOUT);
        assert!(!pacing.should_yield(micros(3001)));
        pacing.request_sent(micros(60_000), TIMEOUT);
        assert!(pacing.should_yield(micros(60_001)));
    }
}
