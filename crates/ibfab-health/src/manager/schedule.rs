//! Which port is read next, and how many MADs may be sent.

use std::collections::BTreeSet;
use std::time::Duration;

use ibfab_mad::Instant;

use crate::judge::PortKey;

/// The budget is handed out in steps this far apart, so that a burst is short and wake-ups are few.
const STEP: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub(super) struct Budget {
    credit: u32,
    next_step: Instant,
}

impl Budget {
    /// Whether a MAD may be sent. What was not spent in one step is not saved for the next.
    pub(super) fn has_credit(&mut self, now: Instant, per_second: u32) -> bool {
        if self.next_step <= now {
            let per_second = per_second.max(1);
            self.credit = per_second.div_ceil(1000 / STEP.subsec_millis());
            self.next_step = now + Duration::from_secs(self.credit.into()) / per_second;
        }
        self.credit > 0
    }

    pub(super) fn spend(&mut self) {
        self.credit -= 1;
    }

    /// When there is credit again, if there is none now.
    pub(super) fn exhausted_until(&self) -> Option<Instant> {
        (self.credit == 0).then_some(self.next_step)
    }
}

/// A walk over a list, begun again at intervals.
#[derive(Debug, Default)]
pub(super) struct Round {
    /// The next index, while it is under way.
    pub(super) cursor: Option<usize>,
    began: Option<Instant>,
    pub(super) count: usize,
}

impl Round {
    /// When there is next something to do.
    pub(super) fn due(&self, interval: Duration) -> Instant {
        self.began.filter(|_| self.cursor.is_none()).map_or(Instant::ZERO, |it| it + interval)
    }

    /// The next index below `len` that `is_wanted`, if the round is under way or due.
    pub(super) fn next(
        &mut self,
        now: Instant,
        (interval, len): (Duration, usize),
        mut is_wanted: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        if self.cursor.is_none() && self.due(interval) <= now {
            (self.cursor, self.began, self.count) = (Some(0), Some(now), self.count + 1);
        }
        let found = (self.cursor?..len).find(|&index| is_wanted(index));
        self.cursor = found.map(|index| index + 1);
        found
    }

    pub(super) fn elapsed(&self, now: Instant) -> Duration {
        self.began.map_or(Duration::ZERO, |began| now - began)
    }
}

/// The ports that are read out of turn, each at its own time.
#[derive(Debug, Default)]
pub(super) struct Suspects {
    by_time: BTreeSet<(Instant, PortKey)>,
    keys: BTreeSet<PortKey>,
}

impl Suspects {
    /// A port that is waiting already keeps its time.
    pub(super) fn add(&mut self, key: PortKey, due: Instant) {
        if self.keys.insert(key) {
            self.by_time.insert((due, key));
        }
    }

    pub(super) fn contains(&self, key: PortKey) -> bool {
        self.keys.contains(&key)
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.by_time.first().map(|&(due, _)| due)
    }

    pub(super) fn pop(&mut self, now: Instant) -> Option<PortKey> {
        self.due().filter(|&due| due <= now)?;
        self.by_time.pop_first().map(|(_, key)| key).inspect(|key| _ = self.keys.remove(key))
    }
}
