//! The manager's events, for clients that list or follow them.
//!
//! The answer is one line as for any request, and then a line of JSON for each event. Each client
//! has a thread that copies the events from a ring buffer, so a client that stops reading delays
//! neither the manager nor another client.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ibfab_history::{Entry, Time};

use super::protocol::{Answer, Response, send_line};

/// The size of the ring buffer. A client that falls further behind is told how many it missed.
pub(super) const MAX_KEPT_EVENTS: usize = 4096;
/// After this long without an event, an empty line is sent to find out whether the client has gone.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
/// How long a daemon that stops waits for its followers to be sent the last entries.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);

#[derive(Debug, Default)]
pub(crate) struct EventFeed {
    ring: Mutex<RingBuffer>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct RingBuffer {
    entries: VecDeque<Arc<Entry>>,
    /// How many have been dropped from its front.
    dropped: usize,
    clients: usize,
    is_closed: bool,
}

impl RingBuffer {
    fn end(&self) -> usize {
        self.dropped + self.entries.len()
    }
}

impl EventFeed {
    pub(crate) fn add(&self, entry: Entry) {
        let mut ring = self.lock();
        if ring.entries.len() == MAX_KEPT_EVENTS {
            ring.entries.pop_front();
            ring.dropped += 1;
        }
        ring.entries.push_back(Arc::new(entry));
        if ring.clients > 0 {
            self.changed.notify_all();
        }
    }

    pub(crate) fn close(&self) {
        let mut ring = self.lock();
        ring.is_closed = true;
        self.changed.notify_all();
        drop(self.changed.wait_timeout_while(ring, CLOSE_TIMEOUT, |ring| ring.clients > 0));
    }

    /// Sends a client the latest entries or, if it wants to `follow`, all entries from now on.
    pub(super) fn serve(&self, follow: bool, stream: &mut UnixStream) -> io::Result<()> {
        let mut ring = self.lock();
        ring.clients += 1;
        let first = if follow { ring.end() } else { ring.dropped };
        drop(ring);
        let outcome = self.send(first, follow, stream);
        self.lock().clients -= 1;
        self.changed.notify_all();
        outcome
    }

    fn send(&self, mut next: usize, follow: bool, stream: &mut UnixStream) -> io::Result<()> {
        send_line(stream, &Answer::Ok(Response::Done("events follow".into())))?;
        // A reader may pause, as a pager does.
        stream.set_write_timeout(None)?;
        loop {
            let is_idle = |ring: &mut RingBuffer| follow && !ring.is_closed && ring.end() == next;
            let waited = self.changed.wait_timeout_while(self.lock(), KEEPALIVE_INTERVAL, is_idle);
            let (ring, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let missed = ring.dropped.saturating_sub(next);
            let entries: Vec<_> =
                ring.entries.range(next + missed - ring.dropped..).cloned().collect();
            let is_last = !follow || ring.is_closed;
            next = ring.end();
            drop(ring);

            if missed > 0 {
                send_line(stream, &Entry::gap(Time::now(), missed as u64))?;
            }
            entries.iter().try_for_each(|entry| send_line(stream, &**entry))?;
            if is_last {
                return Ok(());
            } else if entries.is_empty() {
                stream.write_all(b"\n")?;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, RingBuffer> {
        self.ring.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
