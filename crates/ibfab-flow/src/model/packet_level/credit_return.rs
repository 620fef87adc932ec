//! Holds the flow-control packets that are on their way back to a sender, each with its FCCL.
//!
//! Most of these packets reach a sender that does not need them yet. They are therefore stored at
//! the sender's VL, which reads them when it next wants to send. A packet costs an event only if
//! the sender is waiting for it.

use std::hint::select_unpredictable;
use std::mem;

use crate::Time;
use crate::protocol::{BlockCount, CreditSender};

/// Enough for a short link and full packets. Any more on the way become events.
const STORED: usize = 3;

/// The last few flow-control packets for one VL, oldest first.
#[derive(Clone, Copy, Debug)]
pub(super) struct CreditReturn {
    /// When each arrives. An empty place has `NEVER`.
    arrivals: [Time; STORED],
    limits: [BlockCount; STORED],
    /// Whether the sender waits, so that the next must be an event.
    pub(super) is_awaited: bool,
}

impl CreditReturn {
    pub(super) const EMPTY: Self = Self {
        arrivals: [Time::NEVER; STORED],
        limits: [BlockCount::new(0); STORED],
        is_awaited: false,
    };

    /// Notes a packet that arrives `at`, and returns any packet that must now become an event.
    #[inline(always)]
    pub(super) fn store(
        &mut self,
        sender: &mut CreditSender,
        now: Time,
        (at, limit): (Time, BlockCount),
    ) -> Option<(Time, BlockCount)> {
        if self.is_awaited {
            return Some((at, limit));
        }
        let ([oldest_at, second_at, third_at], [oldest, second, third]) =
            (self.arrivals, self.limits);
        (self.arrivals, self.limits) = ([second_at, third_at, at], [second, third, limit]);
        if oldest_at < now {
            sender.set_limit(oldest);
            return None;
        }
        // Limits are absolute, so of two that arrive together only the later counts.
        (oldest_at < second_at).then_some((oldest_at, oldest))
    }

    /// The sender as it is once it has taken all that has arrived by `now`.
    #[inline]
    pub(super) fn applied_to(&self, sender: CreditSender, now: Time) -> CreditSender {
        (0..STORED).fold(sender, |before, place| {
            let mut after = before;
            after.set_limit(self.limits[place]);
            select_unpredictable(self.arrivals[place] <= now, after, before)
        })
    }

    /// Gives the sender all that has arrived, and sees that no older limit is given after it.
    #[inline]
    pub(super) fn catch_up(&mut self, sender: &mut CreditSender, now: Time) {
        if let Some(newest) = self.arrivals.iter().rposition(|&at| at <= now) {
            let limit = self.limits[newest];
            self.limits[..newest].fill(limit);
            sender.set_limit(limit);
        }
    }

    /// Makes the sender wait, once it has caught up. The packets that are returned must become
    /// events. One that arrives just `now` is among them, to stay behind older events.
    pub(super) fn wait(&mut self, now: Time) -> impl Iterator<Item = (Time, BlockCount)> + use<> {
        let Self { arrivals, limits, .. } =
            mem::replace(self, Self { is_awaited: true, ..Self::EMPTY });
        arrivals.into_iter().zip(limits).filter(move |(at, _)| (now..Time::NEVER).contains(at))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn a_sender_sees_each_limit_just_when_an_event_would_have_shown_it() {
        let mut random = fastrand::Rng::with_seed(1);
        for longest_flight in [1, 4, 30] {
            let (mut port_vl, mut sender) = (CreditReturn::EMPTY, CreditSender::new());
            let (mut events, mut all) = (VecDeque::new(), vec![(Time::ZERO, BlockCount::new(0))]);
            let mut caught_up = 0;
            for now in (1..600).map(Time::from_picos) {
                for _ in 0..random.usize(..3) {
                    let (last_at, last) = all[all.len() - 1];
                    let at = last_at.max(now + Time::from_picos(random.u64(1..=longest_flight)));
                    all.push((at, BlockCount::new(last.get() + 1)));
                    events.extend(port_vl.store(&mut sender, now, all[all.len() - 1]));
                }
                while let Some((_, limit)) = events.pop_front_if(|(at, _)| *at <= now) {
                    sender.set_limit(limit);
                    port_vl.is_awaited = false;
                }
                let (_, expected) = all.iter().rfind(|(at, _)| *at <= now).unwrap();
                assert_eq!(port_vl.applied_to(sender, now).credit(), expected.get());
                assert!((caught_up..=expected.get()).contains(&sender.credit()));
                let chance = random.usize(..10);
                if chance < 3 {
                    port_vl.catch_up(&mut sender, now);
                    caught_up = expected.get();
                }
                if chance == 0 {
                    events.extend(port_vl.wait(now));
                }
            }
        }
    }
}
