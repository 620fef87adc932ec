//! The queue through which other threads send messages to the manager's thread, and wake it.

use std::sync::mpsc::{self, Receiver, Sender};
use std::task::Waker;
use std::time::Duration;

use crate::control::{Answer, Refusal, Reply, Request};
use crate::reload::{ReloadOrigin, ReloadOutcome};

#[derive(Debug)]
pub(crate) enum Message {
    Request(Request, Reply),
    Reloaded(ReloadOutcome, ReloadOrigin),
}

#[derive(Clone, Debug)]
pub(crate) struct Inbox {
    sender: Sender<Message>,
    waker: Waker,
}

impl Inbox {
    pub(crate) fn new(waker: Waker) -> (Self, Receiver<Message>) {
        let (sender, receiver) = mpsc::channel();
        (Self { sender, waker }, receiver)
    }

    /// The message is dropped if the daemon has ended.
    pub(crate) fn send(&self, message: Message) {
        _ = self.sender.send(message);
        self.waker.wake_by_ref();
    }

    /// Passes a request to the manager's thread, and waits for the answer.
    pub(crate) fn ask(&self, request: Request, timeout: Duration) -> Answer {
        let (reply, answer) = mpsc::channel();
        self.send(Message::Request(request, reply));
        answer.recv_timeout(timeout).unwrap_or(Err(Refusal::failed("the manager has not answered")))
    }
}
