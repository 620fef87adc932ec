//! Encoded requests, from the moment that they are queued until they are answered or fail.

use std::collections::{HashMap, VecDeque};
use std::{fmt, mem};

use bytes::Bytes;
use ibfab_wire::mad::{ClassPortInfo, MAD_LEN, MadHeader, Status};
use ibfab_wire::smp::{DirectedRoute, Smp};
use ibfab_wire::{Layout, Lid};
use slab::Slab;

use crate::{Address, Instant, Limits, Protocol, Received, RequestError, Transmit, Window};

/// Limits redirections, since two agents might redirect to each other for ever.
pub(crate) const MAX_REDIRECTIONS: u8 = 3;

/// The table of targets is cleared past this size. A subnet has fewer LIDs, so only a client that
/// keeps using new directed routes gets here.
const MAX_TARGETS: usize = 1 << 16;

/// Identifies the caller that waits for a request of an [`Exchange`].
#[doc(hidden)]
pub trait Ticket {
    /// Whether nobody waits any more, so that the request need not be sent, or sent again.
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Ticket for usize {}

struct Pending<K> {
    ticket: K,
    to: Address,
    mad: Vec<u8>,
    attempts: u16,
    redirections: u8,
    postponements: u8,
}

/// The core of every client: a [`Window`] that follows redirections and retries when an agent is
/// busy.
#[doc(hidden)]
pub struct Exchange<K> {
    limits: Limits,
    /// Holds keys of `pending`.
    window: Window<usize>,
    pending: Slab<Pending<K>>,
    /// The window's index for each node that has been asked.
    targets: HashMap<(Lid, Option<DirectedRoute>), usize>,
    /// Whether an agent that exists must know this request.
    is_always_known: fn(&MadHeader) -> bool,
    /// Requests whose agent was busy or absent, by when to put them again.
    postponed: VecDeque<(Instant, usize)>,
    outcomes: VecDeque<(K, Result<Bytes, RequestError>)>,
}

impl<K: Ticket> Exchange<K> {
    pub fn new(limits: Limits, stream: u8) -> Self {
        Self {
            limits,
            window: Window::new(limits, stream),
            pending: Slab::new(),
            targets: HashMap::new(),
            is_always_known: |_| false,
            postponed: VecDeque::new(),
            outcomes: VecDeque::new(),
        }
    }

    /// Linux refuses a Get or Set as unsupported when no program listens. For a request that
    /// `is_always_known` to the agent, that refusal then counts as a timeout would.
    #[must_use]
    pub fn awaiting_agent(self, is_always_known: fn(&MadHeader) -> bool) -> Self {
        Self { is_always_known, ..self }
    }

    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        self.window.set_limits(limits);
    }

    /// Queues a request. Unless it is cancelled, its ticket comes back with one outcome.
    pub fn push(&mut self, ticket: K, to: Address, mad: Vec<u8>) {
        if let Err(error) = MadHeader::view(&mad) {
            return self.outcomes.push_back((ticket, Err(error.into())));
        }
        if self.pending.is_empty() && self.targets.len() > MAX_TARGETS {
            self.targets.clear();
        }
        let pending = Pending { ticket, to, mad, attempts: 0, redirections: 0, postponements: 0 };
        let key = self.pending.insert(pending);
        self.enqueue(key);
    }

    /// Starts every request afresh, at another address.
    pub fn readdress(&mut self, to: Address) {
        self.window.clear();
        self.postponed.clear();
        for Pending { ticket, mad, .. } in mem::take(&mut self.pending).drain() {
            self.push(ticket, to, mad);
        }
    }

    /// Abandons every request, and every outcome that has not been taken.
    pub fn clear(&mut self) {
        self.window.clear();
        self.pending.clear();
        self.postponed.clear();
        self.outcomes.clear();
    }

    /// Whether every request has its outcome.
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// The next request that has ended, with its answer, whatever the status of that.
    pub fn poll_outcome(&mut self) -> Option<(K, Result<Bytes, RequestError>)> {
        self.outcomes.pop_front()
    }

    fn enqueue(&mut self, key: usize) {
        let Pending { to, mad, .. } = &self.pending[key];
        let (node, next) =
            ((to.lid, Smp::parse(mad).ok().and_then(Smp::route)), self.targets.len());
        self.window.push(*self.targets.entry(node).or_insert(next), key);
    }

    /// Returns the ticket of the request that `mad` ends, if it ends one.
    fn match_answer(&mut self, now: Instant, received: Received, mad: &[u8]) -> Option<K> {
        let key = self.window.handle_mad(received, mad);
        self.collect_failures();
        let (key, status) = (key?, MadHeader::view(mad).ok()?.status());
        let pending = &mut self.pending[key];
        let is_always_known = || MadHeader::view(&pending.mad).is_ok_and(self.is_always_known);
        let pause = match status {
            Status::BUSY => Some(self.limits.timeout() / 4),
            Status::UNSUPPORTED_ATTRIBUTE if is_always_known() => Some(self.limits.timeout()),
            _ => None,
        };
        if let Some(pause) = pause.filter(|_| pending.postponements < self.limits.retries()) {
            pending.postponements += 1;
            let place = self.postponed.partition_point(|&(due, _)| due <= now + pause);
            self.postponed.insert(place, (now + pause, key));
            return None;
        }
        if pending.redirections < MAX_REDIRECTIONS
            && let Some(elsewhere) = redirection(pending.to, mad)
        {
            (pending.to, pending.attempts) = (elsewhere, 0);
            pending.redirections += 1;
            self.enqueue(key);
            return None;
        }
        Some(self.pending.remove(key).ticket)
    }

    fn collect_failures(&mut self) {
        while let Some(key) = self.window.poll_failed() {
            let Pending { ticket, to, attempts, .. } = self.pending.remove(key);
            self.outcomes.push_back((ticket, Err(RequestError::NoAnswer { to, attempts })));
        }
    }
}

/// Where `answer` says to ask instead. One that names only a GID would need a path query.
fn redirection(asked: Address, answer: &[u8]) -> Option<Address> {
    let header = MadHeader::view(answer).ok()?;
    if header.status() != Status::REDIRECT || header.class().is_subnet_management() {
        return None;
    }
    let info = ClassPortInfo::view(answer.get(header.class().header_len()..)?).ok()?;
    let (lid, qp, sl) = (info.redirect_lid(), info.redirect_qp(), info.redirect_sl());
    (lid.is_unicast() && qp != 0).then_some(Address { lid, qp, sl, ..asked })
}

impl<K: Ticket> Protocol for Exchange<K> {
    fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        if let Some(ticket) = self.match_answer(now, received, mad) {
            self.outcomes.push_back((ticket, Ok(Bytes::copy_from_slice(mad))));
        }
    }

    fn handle_buffer(&mut self, now: Instant, received: Received, mad: &mut Vec<u8>) {
        if mad.len() <= MAD_LEN {
            self.handle_mad(now, received, mad);
        } else if let Some(ticket) = self.match_answer(now, received, mad) {
            self.outcomes.push_back((ticket, Ok(mem::take(mad).into())));
        }
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.window.handle_timeout(now);
        self.collect_failures();
        while let Some((_, key)) = self.postponed.pop_front_if(|(due, _)| *due <= now) {
            self.enqueue(key);
        }
    }

    fn poll_transmit(&mut self, now: Instant, mad: &mut Vec<u8>) -> Option<Transmit> {
        self.window.poll_transmit(now, mad, |&mut key, _, mad| {
            let pending = &mut self.pending[key];
            if pending.ticket.is_cancelled() {
                self.pending.remove(key);
                return None;
            }
            pending.attempts = pending.attempts.saturating_add(1);
            mad.extend_from_slice(&pending.mad);
            Some(pending.to)
        })
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let postponed = self.postponed.front().map(|&(due, _)| due);
        self.window.poll_timeout().into_iter().chain(postponed).min()
    }
}

/// The requests are left out, since they hold keys.
impl<K> fmt::Debug for Exchange<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exchange").field("pending", &self.pending.len()).finish_non_exhaustive()
    }
}
