//! The limits on requests in flight, their timeout and their retries.

use std::time::Duration;

/// How many requests a [`Window`](crate::Window) keeps in flight, how long each waits for its
/// answer, and how often it is retried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub(super) in_flight: usize,
    pub(super) per_target: usize,
    pub(super) timeout: Duration,
    pub(super) retries: u8,
}

impl Default for Limits {
    /// 32 requests in flight, 2 to each target, and 3 retries 200 ms apart.
    fn default() -> Self {
        Self { in_flight: 32, per_target: 2, timeout: Duration::from_millis(200), retries: 3 }
    }
}

impl Limits {
    /// The widest window. Wider ones gain nothing, and can deadlock ibsim.
    pub const MAX_IN_FLIGHT: usize = 128;

    /// Sets the most requests in flight, within 1 to [`MAX_IN_FLIGHT`](Self::MAX_IN_FLIGHT).
    #[must_use]
    pub fn with_in_flight(self, requests: usize) -> Self {
        Self { in_flight: requests.clamp(1, Self::MAX_IN_FLIGHT), ..self }
    }

    /// Sets the most requests in flight to any one node, at least 1.
    ///
    /// SMPs travel on VL15, which has no flow control, so a node drops what it cannot buffer.
    #[must_use]
    pub fn with_per_target(self, requests: usize) -> Self {
        Self { per_target: requests.max(1), ..self }
    }

    /// Sets how long an attempt waits before the next is sent, at least 1 ms. A target that has
    /// answered late gets longer.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.max(Duration::from_millis(1)), ..self }
    }

    /// Sets how often a request is sent again before it fails.
    #[must_use]
    pub fn with_retries(self, retries: u8) -> Self {
        Self { retries, ..self }
    }

    /// The most requests in flight.
    pub fn in_flight(self) -> usize {
        self.in_flight
    }

    /// The most requests in flight to one node.
    pub fn per_target(self) -> usize {
        self.per_target
    }

    /// How long each attempt waits.
    pub fn timeout(self) -> Duration {
        self.timeout
    }

    /// How often a request is sent again.
    pub fn retries(self) -> u8 {
        self.retries
    }
}

/// The width in force, which narrows when packets are lost and widens again when they are not.
///
/// The cap for each target protects the nodes that answer. This protects the switches on the way,
/// whose VL15 buffers every request shares.
#[derive(Debug)]
pub(super) struct Width {
    current: usize,
    clean_replies: usize,
}

impl Width {
    /// OpenSM's fixed window, which hardware is known to handle.
    const NARROWEST: usize = 4;

    pub(super) fn new() -> Self {
        Self { current: Limits::MAX_IN_FLIGHT, clean_replies: 0 }
    }

    pub(super) fn get(&self, limits: &Limits) -> usize {
        self.current.min(limits.in_flight)
    }

    /// Only an answered retry proves a loss: silence alone may be a dead node.
    pub(super) fn note_reply(&mut self, was_retried: bool, limits: &Limits) {
        self.clean_replies += 1;
        if was_retried {
            self.current = (self.get(limits) * 3 / 4).max(Self::NARROWEST);
            self.clean_replies = 0;
        } else if self.clean_replies >= self.current {
            self.current = (self.current + 1).min(Limits::MAX_IN_FLIGHT);
            self.clean_replies = 0;
        }
    }
}
