//! A queue between a task that never waits and a reader that may be slow.
//!
//! This is not a channel, because each kind of queue decides for itself what happens when it is
//! full: events drop the oldest, and topology changes merge.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

#[derive(Debug)]
struct Contents<Q> {
    queue: Q,
    reader: Option<Waker>,
    is_closed: bool,
}

/// The writer's or the reader's end of the queue. Dropping either end closes the queue.
#[derive(Debug)]
pub(super) struct SharedQueue<Q>(Arc<Mutex<Contents<Q>>>);

impl<Q> SharedQueue<Q> {
    pub(super) fn pair(queue: Q) -> (Self, Self) {
        let contents = Arc::new(Mutex::new(Contents { queue, reader: None, is_closed: false }));
        (Self(Arc::clone(&contents)), Self(contents))
    }

    /// Changes the queue, and wakes the reader.
    pub(super) fn put(&self, change: impl FnOnce(&mut Q)) {
        self.change(|contents| change(&mut contents.queue));
    }

    /// What `take` finds in the queue, or `None` once that is empty and closed.
    pub(super) fn poll<T>(
        &self,
        context: &Context<'_>,
        take: impl FnOnce(&mut Q) -> Option<T>,
    ) -> Poll<Option<T>> {
        let mut contents = self.lock();
        let found = take(&mut contents.queue);
        if found.is_some() || contents.is_closed {
            return Poll::Ready(found);
        }
        contents.reader = Some(context.waker().clone());
        Poll::Pending
    }

    pub(super) fn close(&self) {
        self.change(|contents| contents.is_closed = true);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.lock().is_closed
    }

    fn change(&self, change: impl FnOnce(&mut Contents<Q>)) {
        let mut contents = self.lock();
        change(&mut contents);
        let reader = contents.reader.take();
        drop(contents);
        reader.into_iter().for_each(Waker::wake);
    }

    fn lock(&self) -> MutexGuard<'_, Contents<Q>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<Q> Drop for SharedQueue<Q> {
    fn drop(&mut self) {
        self.close();
    }
}
