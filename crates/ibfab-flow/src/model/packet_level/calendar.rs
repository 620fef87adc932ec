//! The general event queue, which is a calendar queue.
//!
//! Nearly every event is due within a microsecond, so a ring of short buckets takes it in constant
//! time, and only the current bucket is ever sorted. Events that are due at the same moment come
//! out in the order in which they went in.

use std::collections::BTreeMap;
use std::mem;

use crate::Time;

/// A bucket spans about 4 ns, and the ring about 4 µs.
const BUCKET_BITS: u32 = 2 * DIGIT_BITS;
const BUCKETS: usize = 1024;
/// A bucket is sorted by the two digits of its events' times, unless it has only a few.
const DIGIT_BITS: u32 = 6;
const FEW: usize = 16;

/// When in its bucket an event is due, and the event.
type Entry<E> = (u16, E);

#[derive(Debug)]
pub(super) struct CalendarQueue<E> {
    /// The number of the bucket that is being served, counted from the start of time.
    current: u64,
    /// Its events in order, and how many of them have been served.
    due: Vec<Entry<E>>,
    served: usize,
    /// No event is due before this.
    not_before: Time,
    ring: Vec<Vec<Entry<E>>>,
    /// A bit for each bucket of the ring that has events.
    occupied: [u64; BUCKETS / 64],
    /// Buckets that were beyond the ring when their events came.
    distant: BTreeMap<u64, Vec<Entry<E>>>,
    /// Emptied buckets, whose memory is still in the cache.
    spare: Vec<Vec<Entry<E>>>,
}

impl<E: Copy> CalendarQueue<E> {
    pub(super) fn new() -> Self {
        Self {
            current: 0,
            due: Vec::new(),
            served: 0,
            not_before: Time::NEVER,
            ring: vec![Vec::new(); BUCKETS],
            occupied: [0; BUCKETS / 64],
            distant: BTreeMap::new(),
            spare: Vec::new(),
        }
    }

    /// Adds an event. It must not be due before the last that was served, nor before the last `end`
    /// that none was due by.
    #[inline(never)]
    pub(super) fn schedule(&mut self, at: Time, event: E) {
        let (bucket, offset) = (at.as_picos() >> BUCKET_BITS, (at.as_picos() & 0xfff) as u16);
        debug_assert!(bucket >= self.current, "an event is due in the past");
        self.not_before = self.not_before.min(at);
        if !(1..BUCKETS as u64).contains(&(bucket - self.current)) {
            return self.schedule_off_the_ring(bucket, (offset, event));
        }
        let slot = slot_of(bucket);
        if self.ring[slot].is_empty() {
            self.occupy(slot);
        }
        self.ring[slot].push((offset, event));
    }

    #[cold]
    fn occupy(&mut self, slot: usize) {
        self.ring[slot] = self.spare.pop().unwrap_or_default();
        self.occupied[slot / 64] |= 1 << (slot % 64);
    }

    #[cold]
    fn schedule_off_the_ring(&mut self, bucket: u64, entry: Entry<E>) {
        if bucket != self.current {
            return self.distant.entry(bucket).or_default().push(entry);
        }
        let place =
            self.served + self.due[self.served..].partition_point(|other| other.0 <= entry.0);
        if self.served == 0 {
            return self.due.insert(place, entry);
        }
        // Such an event is mostly due at once, so it is cheaper to move the few before it back.
        self.due.copy_within(self.served..place, self.served - 1);
        self.due[place - 1] = entry;
        self.served -= 1;
    }

    /// A time before which no event is due. It is `NEVER` only if there is none.
    #[inline]
    pub(super) fn not_before(&self) -> Time {
        self.not_before
    }

    /// Takes the next event, if it is due before `end`.
    #[inline(never)]
    pub(super) fn pop_before(&mut self, end: Time) -> Option<(Time, E)> {
        if self.not_before >= end {
            return None;
        }
        if self.served == self.due.len() {
            self.open_next_bucket()?;
        }
        let (offset, event) = self.due[self.served];
        let at = moment(self.current, offset);
        self.served += usize::from(at < end);
        // The next bucket stays shut, since events may yet come that are due before it.
        self.not_before = match self.due.get(self.served) {
            Some(&(offset, _)) => moment(self.current, offset),
            None => {
                let (near, distant) = self.next_buckets();
                near.into_iter().chain(distant).min().map_or(Time::NEVER, |next| moment(next, 0))
            }
        };
        (at < end).then_some((at, event))
    }

    fn open_next_bucket(&mut self) -> Option<()> {
        let (near, distant) = self.next_buckets();
        self.current = near.into_iter().chain(distant).min()?;
        let mut entries = Vec::new();
        if near == Some(self.current) {
            let slot = slot_of(self.current);
            self.occupied[slot / 64] &= !(1 << (slot % 64));
            entries = mem::take(&mut self.ring[slot]);
        }
        if distant == Some(self.current) {
            // These were scheduled before any that the ring took.
            entries.splice(..0, self.distant.pop_first()?.1);
        }
        let mut served = mem::take(&mut self.due);
        if entries.len() <= FEW {
            entries.sort_by_key(|&(offset, _)| offset);
        } else {
            served.resize(entries.len(), entries[0]);
            sort_by_digit(&entries, &mut served, 0);
            sort_by_digit(&served, &mut entries, DIGIT_BITS);
        }
        (self.due, self.served) = (entries, 0);
        if self.spare.len() < BUCKETS {
            served.clear();
            self.spare.push(served);
        }
        Some(())
    }

    /// The next bucket with events on the ring, and the next of the distant ones.
    fn next_buckets(&self) -> (Option<u64>, Option<u64>) {
        (self.next_on_the_ring(), self.distant.keys().next().copied())
    }

    fn next_on_the_ring(&self) -> Option<u64> {
        let mut bucket = self.current + 1;
        while bucket < self.current + BUCKETS as u64 {
            let slot = slot_of(bucket);
            match self.occupied[slot / 64] >> (slot % 64) {
                0 => bucket += 64 - bucket % 64,
                ahead => return Some(bucket + u64::from(ahead.trailing_zeros())),
            }
        }
        None
    }
}

/// One pass of a radix sort, which keeps the order of equals.
fn sort_by_digit<E: Copy>(from: &[Entry<E>], to: &mut [Entry<E>], shift: u32) {
    let digit = |entry: &Entry<E>| usize::from(entry.0 >> shift) % (1 << DIGIT_BITS);
    let mut places = [0; 1 << DIGIT_BITS];
    from.iter().for_each(|entry| places[digit(entry)] += 1);
    let mut total = 0;
    for place in &mut places {
        total += mem::replace(place, total);
    }
    for entry in from {
        to[places[digit(entry)]] = *entry;
        places[digit(entry)] += 1;
    }
}

#[inline]
fn moment(bucket: u64, offset: u16) -> Time {
    Time::from_picos(bucket << BUCKET_BITS | u64::from(offset))
}

#[inline]
fn slot_of(bucket: u64) -> usize {
    usize::try_from(bucket % BUCKETS as u64).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn events_come_out_by_time_and_then_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut calendar, mut expected) = (CalendarQueue::new(), BTreeSet::new());
        let mut now = Time::ZERO;
        for event in 0..20_000 {
            let grain = [1, 100, 1000, 1 << 20, 1 << 30][random.usize(..5)];
            let at = now.max(Time::from_picos((now.as_picos() / grain + random.u64(..8)) * grain));
            calendar.schedule(at, event);
            expected.insert((at, event));
            // Pauses let a bucket fill far enough for the radix sort.
            let is_pause = event / 500 % 2 == 0;
            for _ in 0..if is_pause { 0 } else { random.usize(..5) } {
                let end = now + Time::from_picos(grain);
                let next = calendar.pop_before(end);
                let is_due = expected.first().is_some_and(|&(at, _)| at < end);
                assert_eq!(next, if is_due { expected.pop_first() } else { None });
                now = next.map_or(end, |(at, _)| at);
            }
        }
    }
}
