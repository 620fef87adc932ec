//! Streams of the events of subnet administration.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;
use ibfab_mad::TransportError;
use ibfab_wire::sa::{InformInfo, NoticeReport};
use ibfab_wire::smp::Trap;
use ibfab_wire::{Gid, Lid};
use tokio::sync::oneshot;

use super::shared_queue::SharedQueue;
use super::{Command, Handle};
use crate::event::EventQueue;
use crate::session::SubscriptionUpdate;
use crate::{ClientError, Event};

impl Handle {
    /// Subscribes to traps with an InformInfo, until the stream is dropped. See
    /// [`InformInfo::subscription`].
    ///
    /// # Errors
    /// If the SA is silent or refuses, or another program on the port has subscribed:
    /// Linux gives a port's reports to just one.
    #[doc(alias("InformInfo", "trap"))]
    pub async fn subscribe(&self, subscription: InformInfo) -> Result<Events, ClientError> {
        self.gid().await?;
        let (writer, reader) = SharedQueue::pair(EventQueue::default());
        let events = Events { handle: self.clone(), unread: reader };
        let subscriber = |made| Subscriber { info: subscription, unread: writer, made: Some(made) };
        self.call(|made| Command::Subscribe(subscriber(made))).await??;
        Ok(events)
    }
}

/// The events of one subscription, which lasts through failovers.
///
/// It keeps the latest 4,096 for a slow reader, and tells how many went before. As a [`Stream`] it
/// ends when the port fails.
#[derive(Debug)]
pub struct Events {
    handle: Handle,
    unread: SharedQueue<EventQueue>,
}

impl Events {
    /// Waits for the next event. None is lost if the wait is cancelled.
    ///
    /// # Errors
    /// If the port has failed, and every earlier event has been taken.
    pub async fn recv(&mut self) -> Result<Event, TransportError> {
        let event = poll_fn(|context| self.unread.poll(context, EventQueue::pop)).await;
        event.ok_or_else(|| self.handle.0.shared.failure())
    }

    pub(super) fn discard_unread(&self) {
        self.unread.put(|queue| *queue = EventQueue::default());
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.unread.poll(context, EventQueue::pop)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.unread.close();
        self.handle.command(Command::DropSubscribers);
    }
}

/// The driver's end of an [`Events`].
pub(super) struct Subscriber {
    pub(super) info: InformInfo,
    unread: SharedQueue<EventQueue>,
    made: Option<oneshot::Sender<Result<(), ClientError>>>,
}

impl Subscriber {
    pub(super) fn is_gone(&self) -> bool {
        self.unread.is_closed()
    }

    pub(super) fn tell(&mut self, update: &SubscriptionUpdate) {
        match update {
            SubscriptionUpdate::Made(outcome) => {
                _ = self.made.take().map(|made| made.send(outcome.clone()))
            }
            SubscriptionUpdate::Missed(_) if self.made.is_some() => {}
            SubscriptionUpdate::Missed(why) => {
                self.unread.put(|queue| queue.push(Event::Missed(*why)))
            }
        }
    }

    /// A Report does not say which of the port's subscriptions it is for.
    pub(super) fn offer(&self, report: NoticeReport) {
        let mut info = self.info;
        // The manager issues these, but a subscription that names a port gets those about it. Only
        // the SA knows that port's LID.
        if let Some(
            Trap::GidInService(about)
            | Trap::GidOutOfService(about)
            | Trap::GroupCreated(about)
            | Trap::GroupDeleted(about),
        ) = report.notice().trap()
            && [Gid::ZERO, about.gid()].contains(&info.gid())
        {
            info.set_gid(Gid::ZERO).set_lid_range_begin(Lid::PERMISSIVE);
        }
        if info.wants(&report) {
            self.unread.put(|queue| queue.push(Event::Report(report)));
        }
    }
}
