//! FIFO queues for the most frequent events.
//!
//! On most links of a fabric, a packet takes the same time to leave and the same time to arrive.
//! Events that are all due one fixed delay after they were scheduled are already in order, so they
//! bypass the calendar queue and its sorting.

use std::collections::VecDeque;

use crate::Time;

/// Events of one kind, each of which is a port or a packet, that have the same delay.
#[derive(Debug)]
pub(super) struct FixedDelayQueue {
    delay: Time,
    events: VecDeque<(Time, u32)>,
    /// When the first is due, or `NEVER`.
    next_at: Time,
    /// How many at the front have been shown by `preview`.
    previewed: usize,
}

impl FixedDelayQueue {
    pub(super) fn new(delay: Time) -> Self {
        Self { delay, events: VecDeque::new(), next_at: Time::NEVER, previewed: 0 }
    }

    /// Adds an event if it has this queue's delay, and says whether it has.
    #[inline(always)]
    pub(super) fn offer(&mut self, now: Time, at: Time, subject: u32) -> bool {
        if at.as_picos() - now.as_picos() != self.delay.as_picos() {
            return false;
        }
        self.next_at = self.next_at.min(at);
        self.events.push_back((at, subject));
        true
    }

    #[inline]
    pub(super) fn delay(&self) -> Time {
        self.delay
    }

    /// Adds events that are in order, and due no sooner than those that wait.
    pub(super) fn extend(&mut self, events: &[(Time, u32)]) {
        self.events.extend(events);
        self.next_at = self.events.front().map_or(Time::NEVER, |&(at, _)| at);
    }

    #[inline]
    pub(super) fn next_at(&self) -> Time {
        self.next_at
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> u32 {
        let (_, subject) = self.events.pop_front().expect("an event is due");
        self.next_at = self.events.front().map_or(Time::NEVER, |&(at, _)| at);
        self.previewed = self.previewed.saturating_sub(1);
        subject
    }

    /// Whether the events that were last previewed have been served, and at least `many` wait.
    #[inline]
    pub(super) fn wants_preview(&self, many: usize) -> bool {
        self.previewed == 0 && self.events.len() >= many
    }

    /// The next `N` events, of which there must be that many.
    pub(super) fn preview<const N: usize>(&mut self) -> [u32; N] {
        self.previewed = N;
        let mut subjects = [0; N];
        for (place, &(_, subject)) in subjects.iter_mut().zip(&self.events) {
            *place = subject;
        }
        subjects
    }
}
