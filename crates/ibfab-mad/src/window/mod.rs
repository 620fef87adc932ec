//! Requests in flight, with their deadlines and retries.

mod backoff;
mod limits;
mod queues;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::time::Duration;

use ibfab_wire::Layout;
use ibfab_wire::mad::MadHeader;

use self::backoff::{Backoffs, MAX_DOUBLINGS};
pub use self::limits::Limits;
use self::limits::Width;
use self::queues::TargetQueues;
use crate::{Address, Instant, Received, Transmit};

/// How many failed requests are remembered, in case their answers still come.
const REMEMBERED_FAILURES: usize = 256;

/// The low 32 bits of a TID, which the kernel leaves alone: stream, then serial, then attempt.
///
/// Every attempt has a TID of its own, since the kernel refuses one that is still in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Tid(u32);

impl Tid {
    const LAST_STREAM: u8 = 15;
    const ATTEMPT_MASK: u32 = 0b1_1111;
    const SERIAL_MASK: u32 = 0x0FFF_FFE0;

    /// The serial comes from the clock, so that a window takes no late answer to one that used the
    /// same stream before it.
    fn first_of(stream: u8, now: Instant) -> Self {
        let [a, b, c, d, ..] = now.as_nanos().wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes();
        Self(u32::from(stream) << 28 | u32::from_be_bytes([a, b, c, d]) >> 4 & Self::SERIAL_MASK)
            .next()
    }

    fn of(header: &MadHeader) -> Self {
        let [.., a, b, c, d] = header.tid().to_be_bytes();
        Self(u32::from_be_bytes([a, b, c, d]))
    }

    fn next(self) -> Self {
        let serial = self.0.wrapping_add(Self::ATTEMPT_MASK + 1) & Self::SERIAL_MASK;
        Self(self.0 & !Self::SERIAL_MASK | serial)
    }

    fn with_attempt(self, attempt: u8) -> Self {
        Self(self.0 & !Self::ATTEMPT_MASK | u32::from(attempt) & Self::ATTEMPT_MASK)
    }

    /// How many attempts have been made since the one with this TID, up to attempt `latest`.
    fn attempts_before(self, latest: u8) -> u8 {
        let missed = u32::from(latest).wrapping_sub(self.0) & Self::ATTEMPT_MASK;
        missed.to_le_bytes()[0]
    }
}

#[derive(Debug)]
struct OutstandingMad<R> {
    request: R,
    target: usize,
    tid: Tid,
    attempt: u8,
    /// How often the timeout of its first attempt was doubled.
    doublings: u8,
    deadline: Instant,
    /// Whether it takes up room in the window.
    is_counted: bool,
    /// What was sent, to tell its answer from a stranger's.
    sent: MadHeader,
}

impl<R> OutstandingMad<R> {
    fn is_answered_by(&self, reply: &MadHeader) -> bool {
        // Subnet administration may answer with another attribute than it was asked for.
        let same_attribute = reply.attribute_id() == self.sent.attribute_id();
        reply.is_response()
            && reply.class() == self.sent.class()
            && (same_attribute || !reply.class().is_subnet_management())
    }
}

/// A request that has used up its retries.
#[derive(Clone, Copy, Debug)]
struct Failure {
    tid: Tid,
    target: usize,
    doublings: u8,
    attempts: u8,
}

/// Running totals of a [`Window`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Requests sent, not counting their retries.
    pub requests: u64,
    /// Retries sent.
    pub retries: u64,
    /// Requests that were answered.
    pub answered: u64,
    /// Requests that used up their retries.
    pub failed: u64,
}

/// Keeps a bounded number of requests in flight, retries them, and matches answers to them.
///
/// A request is any value `R` that says what to ask. Its bytes are made only when it is sent, and
/// afresh for each retry, so a long queue is small and a retry can take another route. Each
/// request ends exactly once: answered, failed, withdrawn, or declined by its encoder.
/// Duplicate and foreign replies are dropped.
///
/// An answer to any attempt counts. A target that answers late gets longer timeouts, up to 16 times
/// the usual, until it is quick again. Without retries, the timeout is exact.
#[derive(Debug)]
pub struct Window<R> {
    limits: Limits,
    width: Width,
    queues: TargetQueues<R>,
    backoffs: Backoffs,
    /// Sent and unanswered, by deadline.
    flights: VecDeque<OutstandingMad<R>>,
    /// Whether any flight may be one that is not counted.
    has_uncounted: bool,
    to_resend: VecDeque<OutstandingMad<R>>,
    failed: VecDeque<R>,
    failures: VecDeque<Failure>,
    stream: u8,
    next_tid: Option<Tid>,
    totals: Totals,
}

impl<R> Window<R> {
    /// An empty window. Windows that share a transport need different `stream`s.
    ///
    /// No ibfab crate will ever use streams 8 to 11, so those can run beside any of them.
    ///
    /// # Panics
    /// If `stream` is above 15.
    pub fn new(limits: Limits, stream: u8) -> Self {
        assert!(stream <= Tid::LAST_STREAM, "there are 16 streams");
        Self {
            limits,
            width: Width::new(),
            queues: TargetQueues::new(),
            backoffs: Backoffs::default(),
            flights: VecDeque::new(),
            has_uncounted: false,
            to_resend: VecDeque::new(),
            failed: VecDeque::new(),
            failures: VecDeque::new(),
            stream,
            next_tid: None,
            totals: Totals::default(),
        }
    }

    /// Changes the limits for everything sent from now on.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    /// Queues a request. `target` is a small index that stands for the node that will answer;
    /// requests to one target go out in order. The window's memory grows with the highest index.
    pub fn push(&mut self, target: usize, request: R) {
        self.queues.push(target, request);
    }

    /// Queues a request ahead of all that wait.
    pub fn push_front(&mut self, target: usize, request: R) {
        self.queues.push_front(target, request);
    }

    /// Takes back the requests to `target` that have not been sent yet.
    pub fn withdraw(&mut self, target: usize) -> impl Iterator<Item = R> + use<R> {
        self.queues.withdraw(target).into_iter()
    }

    /// Abandons the requests that `keep` rejects, whether sent or not.
    pub fn retain(&mut self, keep: impl Fn(&R) -> bool) {
        for flights in [&mut self.flights, &mut self.to_resend] {
            while let Some(flight) = take_first(flights, |flight| !keep(&flight.request)) {
                self.queues.release(flight.target);
            }
        }
        self.failed.retain(&keep);
        self.queues.retain(keep);
    }

    /// Abandons every request. Answers that still arrive are dropped.
    pub fn clear(&mut self) {
        self.queues = TargetQueues::new();
        self.flights.clear();
        self.to_resend.clear();
        self.failed.clear();
    }

    /// The requests that have been sent, and are not answered yet.
    pub fn in_flight(&self) -> impl Iterator<Item = &R> {
        self.flights.iter().chain(&self.to_resend).map(|flight| &flight.request)
    }

    /// The requests that have just timed out, and are the next to be sent again.
    pub fn overdue(&self) -> impl Iterator<Item = &R> {
        self.to_resend.iter().map(|flight| &flight.request)
    }

    /// Whether `target` has answered late, and so gets longer timeouts.
    pub fn is_slow(&self, target: usize) -> bool {
        self.backoffs.is_slow(target)
    }

    /// How many requests have not ended yet.
    pub fn len(&self) -> usize {
        self.queues.waiting() + self.flights.len() + self.to_resend.len() + self.failed.len()
    }

    /// Whether every request has ended.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether a request waits for its turn, or for an answer that is not yet overdue. If not, all
    /// that is left is with targets that are slow or silent.
    pub fn expects_answers(&self) -> bool {
        let is_full = self.counted() >= self.width.get(&self.limits);
        self.flights.iter().any(|flight| flight.attempt == 0 && flight.doublings == 0)
            || (!is_full && self.queues.has_ready(self.limits.per_target))
    }

    /// What this window has done so far.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Has `encode` write the next request into the emptied `mad`, and gives it a TID.
    ///
    /// `encode` gets the request and the number of its earlier attempts, and returns where the MAD
    /// goes, or `None` to drop a request that no longer matters.
    pub fn poll_transmit(
        &mut self,
        now: Instant,
        mad: &mut Vec<u8>,
        mut encode: impl FnMut(&mut R, u8, &mut Vec<u8>) -> Option<Address>,
    ) -> Option<Transmit> {
        loop {
            let mut flight = self.to_resend.pop_front().or_else(|| self.begin_flight(now))?;
            mad.clear();
            let to = encode(&mut flight.request, flight.attempt, mad);
            let (Some(to), Ok(header)) = (to, MadHeader::view_mut(mad)) else {
                self.queues.release(flight.target);
                continue;
            };
            header.set_tid(flight.tid.with_attempt(flight.attempt).0.into());
            flight.sent = *header;
            let doublings = self.backoffs.doublings(flight.target, now);
            flight.deadline = now + self.limits.timeout.saturating_mul(1 << doublings);
            match flight.attempt {
                0 => {
                    (self.totals.requests, flight.doublings) = (self.totals.requests + 1, doublings)
                }
                _ => self.totals.retries += 1,
            }
            let sooner = self.flights.iter().rposition(|other| other.deadline <= flight.deadline);
            self.flights.insert(sooner.map_or(0, |index| index + 1), flight);
            return Some(Transmit::request(to, self.longest_wait()));
        }
    }

    /// Linux drops an answer once its request has timed out, so it must wait longer than any retry.
    fn longest_wait(&self) -> Duration {
        let timeouts = if self.limits.retries == 0 { 1 } else { 1 << MAX_DOUBLINGS };
        self.limits.timeout.saturating_mul(timeouts)
    }

    fn counted(&self) -> usize {
        match self.has_uncounted {
            true => self.flights.iter().filter(|flight| flight.is_counted).count(),
            false => self.flights.len(),
        }
    }

    fn begin_flight(&mut self, now: Instant) -> Option<OutstandingMad<R>> {
        let counted = self.counted();
        self.has_uncounted = counted < self.flights.len();
        if counted >= self.width.get(&self.limits) || self.flights.len() >= Limits::MAX_IN_FLIGHT {
            return None;
        }
        let (target, request) = self.queues.take(self.limits.per_target)?;
        let tid = self.next_tid.unwrap_or_else(|| Tid::first_of(self.stream, now));
        self.next_tid = Some(tid.next());
        let (deadline, sent) = (Instant::ZERO, MadHeader::default());
        let (attempt, doublings, is_counted) = (0, 0, true);
        Some(OutstandingMad {
            request,
            target,
            tid,
            attempt,
            doublings,
            deadline,
            is_counted,
            sent,
        })
    }

    /// Returns the request that `mad` answers, if it answers one. A slow answer to an earlier
    /// attempt counts.
    pub fn handle_mad(&mut self, received: Received, mad: &[u8]) -> Option<R> {
        let header = MadHeader::view(mad).ok()?;
        let tid = Tid::of(header);
        if received == Received::Unanswered {
            let is_given_up =
                |flight: &OutstandingMad<R>| flight.tid.with_attempt(flight.attempt) == tid;
            let flight = take_first(&mut self.flights, is_given_up)?;
            self.expire(flight);
            return None;
        }
        let is_answered = |flight: &OutstandingMad<R>| {
            flight.tid == tid.with_attempt(0) && flight.is_answered_by(header)
        };
        let Some(flight) = take_first(&mut self.flights, is_answered)
            .or_else(|| take_first(&mut self.to_resend, is_answered))
        else {
            self.note_answer_after_failure(tid, header);
            return None;
        };
        self.queues.release(flight.target);
        match tid.attempts_before(flight.attempt) {
            0 => self.width.note_reply(flight.attempt > 0, &self.limits),
            missed => self.backoffs.note_late_answer(flight.target, flight.doublings, missed),
        }
        self.totals.answered += 1;
        Some(flight.request)
    }

    /// An answer to a request that has failed is too late to count, but it still shows that the
    /// target needs a longer timeout.
    fn note_answer_after_failure(&mut self, tid: Tid, header: &MadHeader) {
        let is_its = |failure: &Failure| header.is_response() && failure.tid == tid.with_attempt(0);
        if let Some(Failure { target, doublings, attempts, .. }) =
            take_first(&mut self.failures, is_its)
        {
            self.backoffs.note_late_answer(target, doublings, tid.attempts_before(attempts));
        }
    }

    /// Retries or fails the requests whose time is up.
    pub fn handle_timeout(&mut self, now: Instant) {
        while let Some(flight) = self.flights.pop_front_if(|flight| flight.deadline <= now) {
            self.expire(flight);
        }
    }

    /// Starts afresh, and at once, the requests in flight that are known to be lost. They keep all
    /// their retries.
    pub fn hasten(&mut self, is_lost: impl Fn(&R) -> bool) {
        self.start_afresh(|flight| is_lost(&flight.request));
    }

    /// [`hasten`](Self::hasten)s the first attempts that have had a tenth of their time, for when
    /// a request that was probably dropped must not keep its target's others waiting.
    pub fn hasten_stale(&mut self, now: Instant) {
        let stale_by = now + self.limits.timeout * 9 / 10;
        self.start_afresh(|it| it.attempt == 0 && it.doublings == 0 && it.deadline <= stale_by);
    }

    fn start_afresh(&mut self, is_lost: impl Fn(&OutstandingMad<R>) -> bool) {
        while let Some(index) = self.flights.iter().rposition(&is_lost)
            && let Some(OutstandingMad { target, request, .. }) = self.flights.remove(index)
        {
            self.queues.release(target);
            self.queues.push_front(target, request);
        }
    }

    /// Lets further requests go as if none were in flight, for when those may all be lost.
    pub fn make_room(&mut self) {
        self.flights.iter_mut().for_each(|flight| flight.is_counted = false);
        self.has_uncounted = true;
    }

    fn expire(&mut self, mut flight: OutstandingMad<R>) {
        if flight.attempt < self.limits.retries {
            flight.attempt += 1;
            return self.to_resend.push_back(flight);
        }
        let OutstandingMad { request, target, tid, attempt, doublings, .. } = flight;
        self.queues.release(target);
        self.totals.failed += 1;
        self.failed.push_back(request);
        if self.limits.retries > 0 {
            self.failures.truncate(REMEMBERED_FAILURES - 1);
            let attempts = attempt.saturating_add(1);
            self.failures.push_front(Failure { tid, target, doublings, attempts });
        }
    }

    /// The next request that used up its retries.
    pub fn poll_failed(&mut self) -> Option<R> {
        self.failed.pop_front()
    }

    /// When the next request's time is up.
    pub fn poll_timeout(&self) -> Option<Instant> {
        self.flights.front().map(|flight| flight.deadline)
    }
}

fn take_first<T>(queue: &mut VecDeque<T>, wanted: impl Fn(&T) -> bool) -> Option<T> {
    queue.remove(queue.iter().position(wanted)?)
}
