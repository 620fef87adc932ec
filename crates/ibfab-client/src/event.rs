//! The events that a subscriber receives.

use std::collections::VecDeque;
use std::fmt;

use ibfab_wire::Lid;
use ibfab_wire::sa::NoticeReport;

/// How many events wait for a reader before the oldest are dropped.
const CAPACITY: usize = 4096;

/// What a subscription brings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The SA has forwarded a trap. A report may come twice, if its confirmation was lost or several
    /// subscriptions of the port match it.
    Report(NoticeReport),
    /// Reports may have been lost. Read again whatever state you keep from them.
    Missed(Missed),
}

/// Why reports may have been lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Missed {
    /// The reader fell behind, and this many of the oldest reports were dropped.
    Overflow(u64),
    /// The manager at this LID has become master, and now holds the subscription.
    NewMaster(Lid),
    /// The SA had lost the subscription, as happens when the SM restarts or cannot reach the port.
    /// The client has subscribed again.
    Lapsed,
    /// The SA gave up on a report that it could not deliver, or may have while it
    /// was silent.
    Undelivered,
    /// The SA has stopped answering. The client goes on trying.
    Silent,
    /// The SA refuses to take the subscription again. The client goes on trying.
    Refused,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let notice = match self {
            Self::Report(report) => report.notice(),
            Self::Missed(why) => return write!(f, "events may have been missed: {why}"),
        };
        let (number, issuer) = (notice.trap_number(), notice.issuer_lid());
        match notice.trap() {
            Some(trap) => write!(f, "trap {number} from LID {issuer}: {}", trap.fields()),
            None if notice.is_generic() => write!(f, "trap {number} from LID {issuer}"),
            None => write!(f, "a notice of vendor {:#08x} from LID {issuer}", notice.producer_id()),
        }
    }
}

impl fmt::Display for Missed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overflow(count) => write!(f, "the reader fell behind by {count} reports"),
            Self::NewMaster(lid) => write!(f, "the manager at LID {lid} has become master"),
            Self::Lapsed => f.write_str("subnet administration had lost the subscription"),
            Self::Undelivered => f.write_str("subnet administration could not deliver a report"),
            Self::Silent => f.write_str("subnet administration does not answer"),
            Self::Refused => f.write_str("subnet administration refuses the subscription"),
        }
    }
}

/// The events that one reader has yet to take. It keeps the newest, and counts the rest.
#[derive(Debug, Default)]
pub(crate) struct EventQueue {
    events: VecDeque<Event>,
    /// How many reports were dropped before the first of `events`, if any event was.
    dropped: Option<u64>,
}

impl EventQueue {
    pub(crate) fn push(&mut self, event: Event) {
        // Each subscription tells of the same failover.
        if matches!(event, Event::Missed(_)) && self.events.back() == Some(&event) {
            return;
        }
        if self.events.len() == CAPACITY {
            let was_report = matches!(self.events.pop_front(), Some(Event::Report(_)));
            *self.dropped.get_or_insert(0) += u64::from(was_report);
        }
        self.events.push_back(event);
    }

    pub(crate) fn pop(&mut self) -> Option<Event> {
        let overflow = self.dropped.take().map(|count| Event::Missed(Missed::Overflow(count)));
        overflow.or_else(|| self.events.pop_front())
    }
}

#[cfg(test)]
mod tests {
    use ibfab_wire::Gid;

    use super::*;

    #[test]
    fn a_full_queue_tells_how_many_it_dropped_and_then_gives_the_newest() {
        let report =
            |n: usize| Event::Report(*NoticeReport::default().set_issuer_gid(Gid::new(n as u128)));
        let mut queue = EventQueue::default();
        queue.push(Event::Missed(Missed::Lapsed));
        (0..CAPACITY + 5).for_each(|n| queue.push(report(n)));

        assert_eq!(queue.pop(), Some(Event::Missed(Missed::Overflow(5))));
        assert!(std::iter::from_fn(|| queue.pop()).eq((5..CAPACITY + 5).map(report)));
    }
}
