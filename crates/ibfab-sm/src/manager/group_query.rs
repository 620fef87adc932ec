//! A standby's query for the multicast groups of a master that is not an ibfab: a GetTable of
//! MCMemberRecord to that master's SA.

use std::time::Duration;

use ibfab_mad::{Address, Instant, Limits, Received, Transmit, Window};
use ibfab_scan::Subnet;
use ibfab_wire::Lid;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{McMemberRecord, Query, SaMessage};

use crate::cached::default_p_key_index;
use crate::policy::ListedGroups;

const STREAM: u8 = 10;

/// How soon the master is asked again: after an answer, and after none.
const INTERVAL: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct GroupQuery {
    queries: Window<Lid>,
    /// When to ask next, if there is anybody to ask.
    due: Option<Instant>,
    groups: Option<ListedGroups>,
    has_news: bool,
}

impl GroupQuery {
    pub(super) fn new() -> Self {
        let limits = Limits::default().with_retries(0).with_timeout(Duration::from_secs(1));
        Self { queries: Window::new(limits, STREAM), due: None, groups: None, has_news: false }
    }

    pub(super) fn groups(&self) -> Option<&ListedGroups> {
        self.groups.as_ref()
    }

    pub(super) fn forget(&mut self) {
        self.queries.clear();
        (self.due, self.groups) = (None, None);
    }

    /// Asks the master at this LID if that is due. Returns whether the groups have changed.
    pub(super) fn follow(&mut self, now: Instant, master: Option<Lid>) -> bool {
        match master {
            Some(lid) if self.due.is_none_or(|due| due <= now) => {
                self.queries.push(0, lid);
                self.due = Some(now + RETRY_INTERVAL);
            }
            Some(_) => {}
            None => self.due = None,
        }
        std::mem::take(&mut self.has_news)
    }

    pub(super) fn handle_mad(&mut self, now: Instant, received: Received, mad: &[u8]) {
        let answer = self.queries.handle_mad(received, mad).and(SaMessage::parse(mad).ok());
        let answer = answer.filter(|answer| answer.header().status().is_ok());
        if let Some(records) = answer.and_then(|answer| answer.records::<McMemberRecord>().ok()) {
            let groups = Some(ListedGroups::answered(records));
            self.has_news |= groups != self.groups;
            (self.groups, self.due) = (groups, self.due.map(|_| now + INTERVAL));
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.queries.handle_timeout(now);
        while self.queries.poll_failed().is_some() {}
    }

    pub(super) fn poll_transmit(
        &mut self,
        now: Instant,
        subnet: &Subnet,
        mad: &mut Vec<u8>,
    ) -> Option<Transmit> {
        self.queries.poll_transmit(now, mad, |&mut master, _, mad| {
            let local = subnet.end_port(subnet.local()?);
            let info =
                subnet[local].info().filter(|it| it.lid().is_unicast() && master.is_unicast())?;
            let index = default_p_key_index(subnet).unwrap_or_default();
            mad.extend_from_slice(
                Query::<McMemberRecord>::new().request(Method::GetTable).as_bytes(),
            );
            Some(Address::general(master).with_sl(info.master_sm_sl()).with_p_key_index(index))
        })
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        self.due.into_iter().chain(self.queries.poll_timeout()).min()
    }
}
