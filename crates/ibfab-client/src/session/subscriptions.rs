//! Keeps subscriptions alive, and notices each way in which their reports can be lost.
//!
//! No SA says that it has forgotten a subscriber, so the client reads its own
//! InformInfoRecords every few seconds. One that is gone has lapsed. One whose `Enum` has changed
//! is how `ibfab-sa` tells that it gave up on a report. The reader hears of a gap only once the
//! subscription is listed again, so that whatever it reads then is kept current from there on.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use ibfab_mad::{Exchange, Instant, Limits, PortStatus, Protocol, Received, Ticket, Transmit};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{ComponentMask, InformInfo, InformInfoRecord, Query, SaMad};
use ibfab_wire::{Lid, SmKey};

use super::{check_status, is_always_known};
use crate::error::Result;
use crate::{ClientError, Missed, Table};

const STREAM: u8 = 7;
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// What became of one subscription.
#[derive(Debug)]
pub(crate) enum SubscriptionUpdate {
    /// It has been made, or could not be and is given up.
    Made(Result<()>),
    Missed(Missed),
}

/// What the SA is known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Registration {
    Unsent,
    /// It was confirmed, and has yet to be seen in the list.
    Confirmed,
    /// It is listed, under this `Enum`.
    Listed(u16),
    /// It was confirmed but is not listed, since InformInfoRecords are optional. It is sent again
    /// at each check, in case it has lapsed.
    Unlisted {
        is_due: bool,
    },
    /// It had been made, and was then refused. It is sent again at the next check.
    Refused,
}

#[derive(Debug)]
struct Subscription {
    info: InformInfo,
    registration: Registration,
    /// Whether the subscriber has been told that it was made.
    is_made: bool,
    /// What to tell once the SA holds it again.
    gap: Option<Missed>,
    /// Whether the latest attempt to make it again was refused.
    is_refused: bool,
}

#[derive(Clone, Copy, Debug)]
enum Task {
    Make(InformInfo),
    End,
    Check,
}

impl Ticket for Task {}

/// A port's subscriptions. Only one request is in flight at a time, so that requests cannot
/// overtake each other.
#[derive(Debug)]
pub(crate) struct Subscriptions {
    exchange: Exchange<Task>,
    held: Vec<Subscription>,
    to_end: VecDeque<InformInfo>,
    next_check: Instant,
    is_silent: bool,
    answered_from: Option<Lid>,
    updates: VecDeque<(InformInfo, SubscriptionUpdate)>,
}

impl Default for Subscriptions {
    fn default() -> Self {
        Self {
            exchange: Exchange::new(Limits::default(), STREAM).awaiting_agent(is_always_known),
            held: Vec::new(),
            to_end: VecDeque::new(),
            next_check: Instant::ZERO,
            is_silent: false,
            answered_from: None,
            updates: VecDeque::new(),
        }
    }
}

/// Whether two subscriptions ask for the same events.
pub(crate) fn selects_same_events(one: &InformInfo, other: &InformInfo) -> bool {
    let selection =
        |mut info: InformInfo| *info.set_subscribes(true).set_qp(0).set_resp_time_value(0);
    selection(*one) == selection(*other)
}

impl Subscriptions {
    pub(super) fn set_limits(&mut self, limits: Limits) {
        self.exchange.set_limits(limits);
    }

    /// Makes a subscription. [`SubscriptionUpdate::Made`] follows.
    pub(crate) fn add(&mut self, mut info: InformInfo) {
        info.set_subscribes(true);
        // An end that went out after this would undo it.
        self.to_end.retain(|ended| !selects_same_events(ended, &info));
        match self.held.iter().find(|it| selects_same_events(&it.info, &info)) {
            Some(known) if known.is_made => {
                self.updates.push_back((info, SubscriptionUpdate::Made(Ok(()))))
            }
            Some(_) => {}
            None => {
                let registration = Registration::Unsent;
                self.held.push(Subscription {
                    info,
                    registration,
                    is_made: false,
                    gap: None,
                    is_refused: false,
                });
            }
        }
    }

    /// Stops keeping a subscription alive, and returns it as it was sent.
    pub(crate) fn forget(&mut self, info: &InformInfo) -> Option<InformInfo> {
        let position = self.held.iter().position(|it| selects_same_events(&it.info, info))?;
        Some(self.held.remove(position).info)
    }

    /// Forgets a subscription, and tells the SA so if it listens.
    #[cfg(feature = "tokio")]
    pub(crate) fn end(&mut self, info: &InformInfo) {
        let sent = self.forget(info);
        self.to_end.extend(sent);
    }

    /// Makes every subscription again, since the SA or the port has moved.
    pub(super) fn renew(&mut self, why: Missed) {
        self.exchange.clear();
        for subscription in &mut self.held {
            (subscription.registration, subscription.gap) = (Registration::Unsent, Some(why));
        }
    }

    pub(crate) fn poll_update(&mut self) -> Option<(InformInfo, SubscriptionUpdate)> {
        self.updates.pop_front()
    }

    pub(super) fn is_asking(&self) -> bool {
        !self.exchange.is_idle()
    }

    /// Whether there is no subscription, and none to end.
    pub(crate) fn is_idle(&self) -> bool {
        self.held.is_empty() && self.to_end.is_empty() && !self.is_asking()
    }

    pub(super) fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        self.exchange.handle_mad(now, received, mad);
        if let (true, Received::From(from)) = (self.collect(now), received) {
            self.answered_from = Some(from.lid);
        }
    }

    /// The LID that gave the last answer, which is not the master's after a redirection.
    pub(super) fn answered_from(&self) -> Option<Lid> {
        self.answered_from
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.exchange.handle_timeout(now);
        self.collect(now);
    }

    pub(super) fn poll_transmit(
        &mut self,
        now: Instant,
        active_status: &PortStatus,
        key: SmKey,
        mad: &mut Vec<u8>,
    ) -> Option<Transmit> {
        if !self.is_asking() {
            let (task, request) = self.next_request(now, active_status)?;
            let request = request.with_sm_key(key).as_bytes().to_vec();
            self.exchange.push(task, active_status.administrator, request);
        }
        self.exchange.poll_transmit(now, mad)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.exchange.poll_timeout().or((!self.held.is_empty()).then_some(self.next_check))
    }

    fn next_request(&mut self, now: Instant, active_status: &PortStatus) -> Option<(Task, SaMad)> {
        let set = |info: &InformInfo| SaMad::request(Method::Set, info, ComponentMask::EMPTY);
        if let Some(mut info) = self.to_end.pop_front() {
            return Some((Task::End, set(info.set_subscribes(false))));
        }
        let is_to_send = |it: &&Subscription| {
            matches!(
                it.registration,
                Registration::Unsent | Registration::Unlisted { is_due: true }
            )
        };
        if let Some(&Subscription { info, .. }) = self.held.iter().find(is_to_send) {
            return Some((Task::Make(info), set(&info)));
        }
        let is_due = |it: &Subscription| {
            it.registration == Registration::Confirmed || self.next_check <= now
        };
        self.held.iter().any(is_due).then(|| {
            let own = Query::new().with(InformInfoRecord::SUBSCRIBER_GID, active_status.gid);
            (Task::Check, own.request(Method::GetTable))
        })
    }

    /// Returns whether a request has ended.
    fn collect(&mut self, now: Instant) -> bool {
        let Some((task, outcome)) = self.exchange.poll_outcome() else { return false };
        let outcome = check_status(outcome);
        match (task, outcome) {
            (Task::End, _) => {}
            (_, Err(silence @ ClientError::NoAnswer(_))) => self.note_silence(&silence),
            (Task::Make(info), outcome) => self.note_set(&info, outcome.map(drop)),
            (Task::Check, outcome) => {
                self.next_check = now + CHECK_INTERVAL;
                self.note_list(outcome.ok());
            }
        }
        true
    }

    /// Those who wait for a subscription get the error. The others keep theirs.
    fn note_silence(&mut self, error: &ClientError) {
        for Subscription { info, .. } in self.held.extract_if(.., |it| !it.is_made) {
            self.updates.push_back((info, SubscriptionUpdate::Made(Err(error.clone()))));
        }
        if !std::mem::replace(&mut self.is_silent, true) {
            self.updates.extend(
                self.held.iter().map(|it| (it.info, SubscriptionUpdate::Missed(Missed::Silent))),
            );
        }
    }

    fn note_set(&mut self, info: &InformInfo, outcome: Result<()>) {
        let Some(subscription) = self.held.iter_mut().find(|it| it.info == *info) else { return };
        let was_refused = std::mem::replace(&mut subscription.is_refused, outcome.is_err());
        subscription.registration = match (outcome, subscription.registration) {
            (Ok(()), Registration::Unlisted { .. }) => Registration::Unlisted { is_due: false },
            (Ok(()), _) => Registration::Confirmed,
            (Err(_), _) if subscription.is_made => {
                subscription.gap.get_or_insert(Missed::Lapsed);
                if !was_refused {
                    self.updates.push_back((*info, SubscriptionUpdate::Missed(Missed::Refused)));
                }
                Registration::Refused
            }
            (Err(error), _) => {
                self.forget(info);
                return self.updates.push_back((*info, SubscriptionUpdate::Made(Err(error))));
            }
        };
    }

    /// `answer` is `None` if the SA would not list the subscriptions.
    fn note_list(&mut self, answer: Option<Bytes>) {
        let list = answer.and_then(|answer| Table::<InformInfoRecord>::parse(answer).ok());
        let was_silent = std::mem::take(&mut self.is_silent);
        for subscription in &mut self.held {
            let info = subscription.info;
            let mut records = list.iter().flatten();
            let number = records
                .find(|it| selects_same_events(&it.inform_info(), &info))
                .map(|it| it.number());
            self.updates
                .extend(subscription.note_listing(number, was_silent).map(|update| (info, update)));
        }
    }
}

impl Subscription {
    fn note_listing(
        &mut self,
        number: Option<u16>,
        was_silent: bool,
    ) -> Option<SubscriptionUpdate> {
        use Registration::*;
        let undelivered = SubscriptionUpdate::Missed(Missed::Undelivered);
        let (registration, update) = match (self.registration, number) {
            (Unsent | Refused, _) => (Unsent, None),
            (Confirmed, _) => {
                let gap = SubscriptionUpdate::Missed(self.gap.take().unwrap_or(Missed::Lapsed));
                let was_made = std::mem::replace(&mut self.is_made, true);
                let registration = number.map_or(Unlisted { is_due: false }, Listed);
                (registration, Some(if was_made { gap } else { SubscriptionUpdate::Made(Ok(())) }))
            }
            (Listed(old), Some(new)) => {
                (Listed(new), (old != new || was_silent).then_some(undelivered))
            }
            (Listed(_), None) => (Unsent, None),
            (Unlisted { .. }, Some(number)) => {
                (Listed(number), Some(SubscriptionUpdate::Missed(Missed::Lapsed)))
            }
            (Unlisted { .. }, None) => {
                (Unlisted { is_due: true }, was_silent.then_some(undelivered))
            }
        };
        self.registration = registration;
        update
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(registration: Registration) -> (Subscriptions, InformInfo) {
        let (mut subscriptions, info) = (Subscriptions::default(), InformInfo::subscription(65));
        let held = Subscription { info, registration, is_made: true, gap: None, is_refused: false };
        subscriptions.held.push(held);
        (subscriptions, info)
    }

    fn gaps(subscriptions: &mut Subscriptions) -> Vec<Missed> {
        let gap = |(_, update)| {
            if let SubscriptionUpdate::Missed(gap) = update { Some(gap) } else { None }
        };
        subscriptions.updates.drain(..).filter_map(gap).collect()
    }

    #[test]
    fn a_new_masters_refusals_are_told_once_and_so_is_their_end() {
        let (mut subscriptions, info) = holding(Registration::Listed(0));
        let failover = Missed::NewMaster(Lid::new(2));
        subscriptions.renew(failover);
        // Any error but silence is a refusal.
        for outcome in [Err(ClientError::Hidden), Err(ClientError::Hidden), Ok(())] {
            subscriptions.note_set(&info, outcome);
            subscriptions.note_list(None);
        }
        assert_eq!(gaps(&mut subscriptions), [Missed::Refused, failover]);
    }

    #[cfg(feature = "tokio")]
    #[test]
    fn a_subscription_that_is_made_again_at_once_is_not_ended() {
        let (mut subscriptions, info) = holding(Registration::Unsent);
        subscriptions.end(&info);
        assert_eq!(subscriptions.to_end.len(), 1);
        subscriptions.add(info);
        assert!(subscriptions.to_end.is_empty());
    }

    #[test]
    fn the_end_of_a_silence_is_a_gap_even_if_the_listing_is_unchanged() {
        let (mut subscriptions, _) = holding(Registration::Listed(0));
        let held = &mut subscriptions.held[0];
        assert!(held.note_listing(Some(0), false).is_none());
        let update = held.note_listing(Some(0), true);
        assert!(matches!(update, Some(SubscriptionUpdate::Missed(Missed::Undelivered))));
    }
}
