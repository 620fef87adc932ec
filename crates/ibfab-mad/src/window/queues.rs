//! The requests that have not been sent yet, in one queue for each target.

use std::collections::VecDeque;

#[derive(Debug)]
struct TargetQueue<R> {
    waiting: VecDeque<R>,
    in_flight: usize,
    is_listed: bool,
}

/// Hands out requests in order of arrival, passing over targets that are at their cap.
#[derive(Debug)]
pub(super) struct TargetQueues<R> {
    queues: Vec<TargetQueue<R>>,
    /// Targets that may have both a request waiting and room for it.
    ready: VecDeque<usize>,
    waiting: usize,
}

impl<R> TargetQueues<R> {
    pub(super) fn new() -> Self {
        Self { queues: Vec::new(), ready: VecDeque::new(), waiting: 0 }
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    pub(super) fn push(&mut self, target: usize, request: R) {
        let queue = self.queue_for_one_more(target);
        queue.waiting.push_back(request);
        if !std::mem::replace(&mut queue.is_listed, true) {
            self.ready.push_back(target);
        }
    }

    /// The target may then be listed twice, which is harmless: `take` skips a target that has
    /// nothing to send.
    pub(super) fn push_front(&mut self, target: usize, request: R) {
        let queue = self.queue_for_one_more(target);
        queue.waiting.push_front(request);
        queue.is_listed = true;
        self.ready.push_front(target);
    }

    fn queue_for_one_more(&mut self, target: usize) -> &mut TargetQueue<R> {
        if target >= self.queues.len() {
            let empty = || TargetQueue { waiting: VecDeque::new(), in_flight: 0, is_listed: false };
            self.queues.resize_with(target + 1, empty);
        }
        self.waiting += 1;
        &mut self.queues[target]
    }

    /// Whether [`take`](Self::take) would give a request.
    pub(super) fn has_ready(&self, cap: usize) -> bool {
        let mut queues = self.ready.iter().map(|&target| &self.queues[target]);
        queues.any(|queue| queue.in_flight < cap && !queue.waiting.is_empty())
    }

    /// Takes the next request, which occupies its target until [`release`](Self::release).
    pub(super) fn take(&mut self, cap: usize) -> Option<(usize, R)> {
        loop {
            let target = *self.ready.front()?;
            let queue = &mut self.queues[target];
            if queue.in_flight < cap
                && let Some(request) = queue.waiting.pop_front()
            {
                queue.in_flight += 1;
                self.waiting -= 1;
                return Some((target, request));
            }
            queue.is_listed = false;
            self.ready.pop_front();
        }
    }

    /// A target that was begun is finished first, so that its work is done as soon as can be.
    pub(super) fn release(&mut self, target: usize) {
        let queue = &mut self.queues[target];
        queue.in_flight -= 1;
        if queue.waiting.is_empty() {
            queue.waiting = VecDeque::new();
        } else if !std::mem::replace(&mut queue.is_listed, true) {
            self.ready.push_front(target);
        }
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(&R) -> bool) {
        self.queues.iter_mut().for_each(|queue| queue.waiting.retain(&mut keep));
        self.waiting = self.queues.iter().map(|queue| queue.waiting.len()).sum();
    }

    pub(super) fn withdraw(&mut self, target: usize) -> VecDeque<R> {
        let withdrawn = self.queues.get_mut(target).map(|queue| std::mem::take(&mut queue.waiting));
        let withdrawn = withdrawn.unwrap_or_default();
        self.waiting -= withdrawn.len();
        withdrawn
    }
}
