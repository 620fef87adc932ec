//! A stream of the changes in the fabric that the master knows.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_core::Stream;
use ibfab_mad::{RequestError, TransportError};
use ibfab_topo::{Baseline, Change, Fabric};
use ibfab_wire::sa::InformInfo;
use ibfab_wire::smp::Trap;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::shared_queue::SharedQueue;
use super::{Events, Handle};
use crate::{ClientError, Event};

/// How long after an event the fabric is first read, at the least.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Each pause is this many times the last one, and this many times as long as a reading takes.
const BACKOFF: u32 = 4;

impl Handle {
    /// Follows the [fabric](Self::fabric) that the master knows, with no SMP.
    ///
    /// It is read again every `period`, and several times soon after an event or a failover: a
    /// trap is reported before the master has swept. If another program receives the port's
    /// Reports, the fabric is read only once each period.
    ///
    /// # Errors
    /// If the fabric cannot be read now. If a later reading fails, the stream
    /// [says so](TopologyChange::failure), and the reading is repeated.
    pub async fn topology_changes(&self, period: Duration) -> Result<TopologyChanges, ClientError> {
        let events = match self.subscribe(InformInfo::subscription(InformInfo::ANY)).await {
            Err(silence @ ClientError::NoAnswer(_)) => return Err(silence),
            subscribed => subscribed.ok(),
        };
        let fabric = Arc::new(self.fabric().await?);
        let (writer, unread) = SharedQueue::pair(None);
        let poller =
            TopologyPoller { handle: self.clone(), events, period: period.max(FIRST_PAUSE) };
        let task = tokio::spawn(poller.run(Arc::clone(&fabric), writer)).abort_handle();
        Ok(TopologyChanges { handle: self.clone(), fabric, unread, task })
    }
}

/// The fabric before and after it changed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TopologyChange {
    /// The fabric as the reader last saw it.
    pub before: Arc<Fabric>,
    /// The fabric as it was last read.
    pub after: Arc<Fabric>,
    /// How many states between the two the reader was too slow to see.
    pub skipped: u64,
    /// Why the fabric cannot be read now, so that `after` may be out of date. The first failure
    /// makes an item even if nothing has changed, and so does the next reading that succeeds.
    pub failure: Option<ClientError>,
}

impl TopologyChange {
    /// The nodes, cables, rates, names and LIDs that differ.
    pub fn changes(&self) -> Vec<Change<'_>> {
        ibfab_topo::diff(&self.before, &self.after, Baseline::Dump)
    }
}

/// Each change of the fabric. Those that wait for a slow reader merge into one. As a [`Stream`] it
/// ends when the port fails.
#[derive(Debug)]
pub struct TopologyChanges {
    handle: Handle,
    fabric: Arc<Fabric>,
    unread: SharedQueue<Option<TopologyChange>>,
    task: AbortHandle,
}

impl TopologyChanges {
    /// The fabric after the last change that was taken, or as it was at the start.
    pub fn fabric(&self) -> &Arc<Fabric> {
        &self.fabric
    }

    /// Waits for the next change. None is lost if the wait is cancelled.
    ///
    /// # Errors
    /// If the port has failed.
    pub async fn recv(&mut self) -> Result<TopologyChange, TransportError> {
        let change = poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await;
        change.ok_or_else(|| self.handle.0.shared.failure())
    }
}

impl Stream for TopologyChanges {
    type Item = TopologyChange;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let polled = self.unread.poll(context, Option::take);
        if let Poll::Ready(Some(change)) = &polled {
            self.fabric = Arc::clone(&change.after);
        }
        polled
    }
}

impl Drop for TopologyChanges {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct TopologyPoller {
    handle: Handle,
    events: Option<Events>,
    period: Duration,
}

impl TopologyPoller {
    async fn run(mut self, mut known: Arc<Fabric>, unread: SharedQueue<Option<TopologyChange>>) {
        // A change may have been reported just before the subscription, and not yet be swept.
        let (mut pause, mut shortest) = (FIRST_PAUSE, FIRST_PAUSE);
        let mut has_failed = false;
        loop {
            if timeout(pause, self.wait_for_topology_event()).await.is_ok() {
                pause = shortest;
                sleep(pause).await;
                // The reading that follows covers the events that have arrived meanwhile.
                self.events.iter().for_each(Events::discard_unread);
            }
            pause = pause.saturating_mul(BACKOFF).min(self.period);

            let start = Instant::now();
            let (after, failure) = match self.handle.fabric().await {
                Ok(fabric) => {
                    shortest = (start.elapsed() * BACKOFF).clamp(FIRST_PAUSE, self.period);
                    (Arc::new(fabric), None)
                }
                Err(ClientError::Request(RequestError::Transport(_))) => return,
                // The master has swept between two of the tables.
                Err(ClientError::Inconsistent(_)) => {
                    pause = shortest;
                    continue;
                }
                Err(error) => {
                    pause = shortest;
                    (Arc::clone(&known), Some(error))
                }
            };
            let had_failed = std::mem::replace(&mut has_failed, failure.is_some());
            if after != known || has_failed != had_failed {
                let before = std::mem::replace(&mut known, Arc::clone(&after));
                unread.put(|pending| {
                    let earlier = pending.take().map(|it| (it.before, it.skipped + 1));
                    let (before, skipped) = earlier.unwrap_or((before, 0));
                    *pending = Some(TopologyChange { before, after, skipped, failure });
                });
            }
        }
    }

    /// Waits for an event that says that the fabric may have changed, or for the port to fail.
    async fn wait_for_topology_event(&mut self) {
        let Some(events) = &mut self.events else { return self.handle.0.commands.closed().await };
        while let Ok(Event::Report(report)) = events.recv().await {
            if let Some(
                Trap::GidInService(_)
                | Trap::GidOutOfService(_)
                | Trap::LinkStateChanged(_)
                | Trap::LocalChanges(_)
                | Trap::SystemImageChanged(_),
            ) = report.notice().trap()
            {
                return;
            }
        }
    }
}
