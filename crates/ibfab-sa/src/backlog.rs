//! The queue of searches over the whole subnet. Ports take turns, and each search advances one
//! slice at a time, so that no search delays the short requests.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ibfab_mad::{Address, Instant};
use ibfab_wire::mad::MadHeader;
use ibfab_wire::{Layout, Lid};

use crate::answer::Answer;
use crate::query::{Context, Search};
use crate::registry::Registry;
use crate::view::View;
use crate::{Config, Quotas};

/// How many searches are under way at once. The others hold nothing but their request.
const MOST_RUNNING: usize = 8;

/// How many snapshots those may hold between them.
const MOST_VIEWS: usize = 3;

/// An answer below this size never waits for room.
const SMALL: usize = 16 << 10;

/// Linux keeps a table that is never acknowledged for four tries of 2 s, and does not tell when
/// one is. So each counts as held for this long.
const UNACKNOWLEDGED: Duration = Duration::from_secs(8);

/// How many candidates one slice looks at, unless a single step has more: about a millisecond's
/// worth.
const SLICE: usize = 8192;

/// A search that has not begun.
#[derive(Debug)]
pub(crate) struct WaitingSearch {
    pub(crate) from: Address,
    pub(crate) request: Box<[u8]>,
}

impl WaitingSearch {
    fn identity(&self) -> (Address, u64) {
        (self.from, MadHeader::view(&self.request).map_or(0, MadHeader::tid))
    }
}

/// A search and what it has found so far.
#[derive(Debug)]
pub(crate) struct RunningSearch {
    pub(crate) from: Address,
    pub(crate) search: Search,
    pub(crate) answer: Answer,
    /// The subnet as it was when the search began, so that the answer is of one piece.
    pub(crate) view: Arc<View>,
}

impl RunningSearch {
    /// Does one slice, and tells whether that ended the search.
    fn advance(&mut self, config: &Config, registry: &Registry) -> bool {
        let context = Context { view: &self.view, config, registry };
        let pause_at = self.answer.effort() + SLICE;
        while self.answer.effort() < pause_at && !self.answer.is_overfull() {
            let Some(step) = self.search.steps.next() else { break };
            self.answer.note_effort();
            (self.search.step)(context, step, &mut self.answer);
        }
        self.search.steps.is_empty() || self.answer.is_overfull()
    }
}

/// The searches of one port, which it gets one at a time.
#[derive(Debug, Default)]
struct PortQueue {
    waiting: VecDeque<WaitingSearch>,
    /// The bytes of its tables that the transport may still hold.
    sent_bytes: usize,
}

/// The searches that wait or run, by the base LID of their requester.
#[derive(Debug, Default)]
pub(crate) struct Backlog {
    queues: BTreeMap<Lid, PortQueue>,
    /// Each port that has a search waiting, once.
    turns: VecDeque<Lid>,
    waiting: usize,
    /// The oldest first.
    running: Vec<(Lid, RunningSearch)>,
    /// Which of those had the last slice.
    cursor: usize,
    /// Each large table that the transport may still hold: until when, for whom, and its size.
    sent: VecDeque<(Instant, Lid, usize)>,
    sent_bytes: usize,
}

impl Backlog {
    /// Queues a search, and tells whether there was room. A retry of one that is known takes none.
    pub(crate) fn push(&mut self, port: Lid, search: WaitingSearch, quotas: &Quotas) -> bool {
        let running = self.running.iter().filter(|(owner, _)| *owner == port);
        let running = running.map(|(_, task)| (task.from, task.answer.tid()));
        let waiting = self.queues.get(&port).into_iter().flat_map(|queue| &queue.waiting);
        let mut known = running.chain(waiting.map(WaitingSearch::identity));
        let ahead = known.clone().count();
        if known.any(|other| other == search.identity()) {
            return true;
        }
        if ahead >= quotas.searches_per_port || self.waiting >= quotas.searches {
            return false;
        }
        let queue = self.queues.entry(port).or_default();
        if queue.waiting.is_empty() {
            self.turns.push_back(port);
        }
        queue.waiting.push_back(search);
        self.waiting += 1;
        true
    }

    /// The place in line of the first port whose search may begin on `view`.
    fn next_turn(&self, view: &Arc<View>, quotas: &Quotas) -> Option<usize> {
        let mut views: Vec<_> =
            self.running.iter().map(|(_, task)| Arc::as_ptr(&task.view)).collect();
        views.dedup();
        let has_room = self.running.len() < MOST_RUNNING
            && (views.len() < MOST_VIEWS || views.contains(&Arc::as_ptr(view)));
        // When the transport holds too much, only ports that have no share in that go on.
        let allowed = match self.sent_bytes < quotas.table_bytes.saturating_mul(4) {
            true => quotas.table_bytes,
            false if self.sent_bytes < quotas.table_bytes.saturating_mul(5) => 1,
            false => 0,
        };
        let may_begin = |port: &Lid| {
            self.queues[port].sent_bytes < allowed
                && self.running.iter().all(|(owner, _)| owner != port)
        };
        has_room.then(|| self.turns.iter().position(may_begin)).flatten()
    }

    /// Takes the next search that may begin, to be [started](Self::start) or answered.
    pub(crate) fn take_waiting(
        &mut self,
        now: Instant,
        view: &Arc<View>,
        quotas: &Quotas,
    ) -> Option<(Lid, WaitingSearch)> {
        while let Some((_, port, size)) = self.sent.pop_front_if(|(until, ..)| *until <= now) {
            self.sent_bytes -= size;
            self.queues.entry(port).or_default().sent_bytes -= size;
        }
        let port = self.turns.remove(self.next_turn(view, quotas)?)?;
        let queue = self.queues.get_mut(&port)?;
        let search = queue.waiting.pop_front()?;
        self.waiting -= 1;
        match queue.waiting.is_empty() {
            true => queue.waiting = VecDeque::new(),
            false => self.turns.push_back(port),
        }
        Some((port, search))
    }

    pub(crate) fn start(&mut self, port: Lid, task: RunningSearch) {
        self.running.push((port, task));
    }

    /// Gives the next search one slice. Returns a message to send, if that ended it.
    ///
    /// Once the answers fill their share of memory, only the oldest of the large ones grows.
    pub(crate) fn advance(
        &mut self,
        now: Instant,
        config: &Config,
        registry: &Registry,
    ) -> Option<(Address, Vec<u8>)> {
        let held: usize = self.running.iter().map(|(_, task)| task.answer.size()).sum();
        let may_grow = |&index: &usize| {
            held < config.quotas.table_bytes / 4 || self.running[index].1.answer.size() < SMALL
        };
        self.cursor = (self.cursor + 1..self.running.len()).find(may_grow).unwrap_or(0);
        if !self.running.get_mut(self.cursor)?.1.advance(config, registry) {
            return None;
        }
        let (port, RunningSearch { from, answer, .. }) = self.running.remove(self.cursor);
        let message = answer.finish();
        if message.len() >= SMALL {
            self.sent.push_back((now + UNACKNOWLEDGED, port, message.len()));
            self.sent_bytes += message.len();
            self.queues.entry(port).or_default().sent_bytes += message.len();
        }
        Some((from, message))
    }

    /// When there is next something to do, if work was last done at `last`.
    pub(crate) fn poll_timeout(
        &self,
        last: Instant,
        view: &Arc<View>,
        quotas: &Quotas,
    ) -> Option<Instant> {
        if self.turns.is_empty() && self.running.is_empty() {
            None
        } else if !self.running.is_empty() || self.next_turn(view, quotas).is_some() {
            Some(last)
        } else {
            self.sent.front().map(|&(until, ..)| until)
        }
    }
}
