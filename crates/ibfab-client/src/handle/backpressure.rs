//! Limits how many requests wait in the driver, and returns each outcome to the task that asked.

use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;

use ibfab_mad::{Ticket, TransportError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::{Command, Handle};

/// How many requests a queue holds. A task with one more waits for room.
const QUEUE_LEN: usize = 4096;

/// A batch takes room for this many requests at a time, so that its task is seldom woken.
const BATCH_STEP: usize = 128;

/// The room for requests of one kind.
#[derive(Debug)]
pub(super) struct RequestQueue {
    room: Arc<Semaphore>,
    /// How much of it one batch takes. A single request waits behind no more of a batch than this.
    batch_share: usize,
}

impl RequestQueue {
    /// A batch must reach far enough ahead to fill the window while each switch takes only two
    /// requests for its many ports.
    pub(super) fn for_nodes() -> Self {
        Self { room: Arc::new(Semaphore::new(QUEUE_LEN)), batch_share: QUEUE_LEN / 2 }
    }

    pub(super) fn for_sa() -> Self {
        Self { batch_share: 3 * BATCH_STEP, ..Self::for_nodes() }
    }
}

/// A task that waits for an outcome. Its room stays taken until the request has ended.
pub(super) struct Waiter<A> {
    outcome: oneshot::Sender<A>,
    _room: (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>),
}

impl<A> Waiter<A> {
    pub(super) fn tell(self, outcome: A) {
        _ = self.outcome.send(outcome);
    }
}

impl<A> Ticket for Waiter<A> {
    fn is_cancelled(&self) -> bool {
        self.outcome.is_closed()
    }
}

impl Handle {
    /// Queues a request once there is room, and waits for its outcome.
    pub(super) async fn exchange<A>(
        &self,
        queue: &RequestQueue,
        command: impl FnOnce(Waiter<A>) -> Command,
    ) -> Result<A, TransportError> {
        let room = take(&queue.room, 1).await;
        self.call(|outcome| command(Waiter { outcome, _room: (room, None) })).await
    }

    /// The same for many requests. Their outcomes are decoded in the order given, while later ones
    /// are still under way.
    pub(super) async fn exchange_all<R, A, D>(
        &self,
        queue: &RequestQueue,
        requests: Vec<R>,
        command: impl Fn(Waiter<A>, R) -> Command,
        mut decode: impl FnMut(A) -> D,
    ) -> Result<Vec<D>, TransportError> {
        let share = Arc::new(Semaphore::new(queue.batch_share));
        let (mut decoded, mut requests) =
            (Vec::with_capacity(requests.len()), requests.into_iter());
        let mut awaited = VecDeque::<oneshot::Receiver<A>>::new();
        while let step @ 1.. = requests.len().min(BATCH_STEP) {
            let (mut own, mut common) = (take(&share, step).await, take(&queue.room, step).await);
            while let Some(receiver) = awaited.pop_front_if(|receiver| !receiver.is_empty()) {
                decoded.push(decode(self.reply(receiver).await?));
            }
            let rooms = iter::from_fn(|| Some((common.split(1)?, own.split(1))));
            for (room, request) in rooms.zip(&mut requests) {
                let (outcome, receiver) = oneshot::channel();
                self.command(command(Waiter { outcome, _room: room }, request));
                awaited.push_back(receiver);
            }
        }
        // This waits once for all, and not for each.
        drop(take(&share, queue.batch_share).await);
        for receiver in awaited {
            decoded.push(decode(self.reply(receiver).await?));
        }
        Ok(decoded)
    }
}

async fn take(room: &Arc<Semaphore>, requests: usize) -> OwnedSemaphorePermit {
    let requests = u32::try_from(requests).expect("it is at most a queue's length");
    Arc::clone(room).acquire_many_owned(requests).await.expect("it is never closed")
}
