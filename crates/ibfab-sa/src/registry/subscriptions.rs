//! Event subscriptions (InformInfo): which ports want which Notices, and which they may be sent.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ibfab_mad::Address;
use ibfab_wire::sa::{InformInfo, InformInfoRecord, NoticeReport, Query};
use ibfab_wire::smp::{GidEvent, Notice, Producer, Trap};
use ibfab_wire::{Gid, Guid, Lid, MKey, PKey};

use super::ChangeRequest;
use super::reports::Reports;
use crate::Quotas;
use crate::answer::Answer;
use crate::request::{INVALID, Outcome, Request, require};
use crate::view::{EndPort, View};

/// The traps that tell of a wrong key. They are for trusted subscribers alone.
const SECURITY_TRAPS: RangeInclusive<u16> = 256..=259;

#[derive(Debug)]
struct Subscription {
    info: InformInfo,
    to: Address,
    is_trusted: bool,
    /// The Enum of the InformInfoRecord is this number plus the port's lost Reports. That is how a
    /// subscriber that reads its record learns of a loss.
    number: u16,
}

impl Subscription {
    /// Whether a request to subscribe again, or to stop, means this subscription.
    fn is_meant_by(&self, mut info: InformInfo, from: Address) -> bool {
        info.set_subscribes(true).set_qp(from.qp).set_resp_time_value(self.info.resp_time_value());
        let virtual_function = |address: Address| address.global.map(|route| route.gid);
        info == self.info && virtual_function(from) == virtual_function(self.to)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Subscriptions {
    by_port: BTreeMap<Guid, Vec<Subscription>>,
    pub(crate) reports: Reports,
}

impl Subscriptions {
    /// Makes or ends a subscription, and returns the request's attribute as its confirmation.
    pub(crate) fn set(&mut self, change: &mut ChangeRequest<'_>) -> Outcome<InformInfo> {
        let Request { message, from, requester, is_trusted, .. } = *change.request;
        let asked = *message.attribute::<InformInfo>().or(Err(INVALID))?;
        // Only 0 and 1 have a meaning in the byte that says whether to subscribe.
        require(*asked.clone().set_subscribes(asked.subscribes()) == asked, INVALID)?;
        let is_security = asked.is_generic() && SECURITY_TRAPS.contains(&asked.trap_number());
        require(is_trusted || !is_security, INVALID)?;

        let own = self.by_port.entry(requester.guid).or_default();
        let known = own.iter().position(|known| known.is_meant_by(asked, from));
        if !asked.subscribes() {
            own.remove(known.ok_or(INVALID)?);
            return Ok(asked);
        }
        require(may_watch(change.view, requester, &asked), INVALID)?;
        let free = || (0..=u16::MAX).find(|&number| own.iter().all(|it| it.number != number));
        let number = known.map(|index| own[index].number).or_else(free).ok_or(INVALID)?;
        let subscription =
            Subscription { info: *asked.clone().set_qp(from.qp), to: from, is_trusted, number };
        if let Some(index) = known {
            own[index] = subscription;
        } else {
            let allowed = change.config.quotas.subscriptions_per_port;
            change.require_room(own.len(), allowed, "subscriptions")?;
            own.push(subscription);
        }
        Ok(asked)
    }

    /// Adds the subscriptions that `query` asks for and that `requester` may see to `answer`.
    /// Only a trusted requester is shown their QPNs.
    pub(crate) fn list(
        &self,
        query: &Query<InformInfoRecord>,
        (requester, is_trusted): (&EndPort, bool),
        view: &View,
        answer: &mut Answer,
    ) {
        for (&guid, subscriptions) in &self.by_port {
            if !view.port_by_guid(guid).is_some_and(|port| view.can_see(requester, port)) {
                continue;
            }
            for &Subscription { mut info, number, .. } in subscriptions {
                let number = number.wrapping_add(self.reports.lost_for(guid));
                if !is_trusted {
                    info.set_qp(0);
                }
                let mut record = *InformInfoRecord::default().set_subscriber_gid(view.gid(guid));
                answer.offer(query, record.set_number(number).set_inform_info(info));
            }
        }
    }

    /// Forgets the subscribers that have left, and follows those whose LID has changed.
    pub(super) fn follow(&mut self, view: &View) {
        self.by_port.retain(|&guid, subscriptions| {
            let port = view.port_by_guid(guid);
            for Subscription { to, .. } in subscriptions {
                match port {
                    Some(port) if port.lmc.base(to.lid) != port.lid => to.lid = port.lid,
                    Some(_) => {}
                    None => self.reports.withdraw(guid, *to),
                }
            }
            port.is_some()
        });
    }

    /// Tells of a port that came or went. `view` is one that has the port.
    pub(super) fn announce_port(
        &mut self,
        trap: fn(GidEvent) -> Trap,
        port: &EndPort,
        view: &View,
        quotas: &Quotas,
    ) {
        if let Some(report) = own_report(trap, view.gid(port.guid), view) {
            // A subscriber that names a port means events about it, though the SM issues them.
            let mut about = report;
            about.set_issuer_gid(view.gid(port.guid));
            about.set_notice(*report.notice().set_issuer_lid(port.lid));
            let may_hear = |subscriber: &EndPort| view.can_see(subscriber, port);
            self.publish(&report, Some(&about), view, quotas, may_hear);
        }
    }

    /// Tells the members of a partition of a group that came or went.
    pub(super) fn announce_group(
        &mut self,
        trap: fn(GidEvent) -> Trap,
        (mgid, p_key): (Gid, PKey),
        view: &View,
        quotas: &Quotas,
    ) {
        if let Some(report) = own_report(trap, mgid, view) {
            let about = *report.clone().set_issuer_gid(mgid);
            let may_hear = |subscriber: &EndPort| view.keys(subscriber).has(p_key);
            self.publish(&report, Some(&about), view, quotas, may_hear);
        }
    }

    /// Tells of a trap that a device sent.
    pub(crate) fn forward(&mut self, notice: &Notice, view: &View, quotas: &Quotas) {
        let Some(issuer) = view.port_by_lid(notice.issuer_lid()) else { return };
        let mut notice = *notice;
        if let Some(Trap::BadMKey(mut details)) = notice.trap() {
            notice.set_details(*details.set_m_key(MKey::ZERO).as_bytes());
        }
        let mut report = NoticeReport::default();
        report.set_notice(notice).set_issuer_gid(view.gid(issuer.guid));
        self.publish(&report, None, view, quotas, |subscriber| view.can_see(subscriber, issuer));
    }

    fn publish(
        &mut self,
        report: &NoticeReport,
        about: Option<&NoticeReport>,
        view: &View,
        quotas: &Quotas,
        may_hear: impl Fn(&EndPort) -> bool,
    ) {
        let notice = report.notice();
        let is_security = notice.is_generic() && SECURITY_TRAPS.contains(&notice.trap_number());
        for (&guid, subscriptions) in &self.by_port {
            for Subscription { info, to, is_trusted, .. } in subscriptions {
                let is_wanted = info.wants(report) || about.is_some_and(|about| info.wants(about));
                let is_allowed = || view.port_by_guid(guid).is_some_and(&may_hear);
                if is_wanted && (*is_trusted || !is_security) && is_allowed() {
                    self.reports.push(guid, *to, *report, quotas);
                }
            }
        }
    }
}

/// A report that the subnet manager issues.
fn own_report(trap: fn(GidEvent) -> Trap, gid: Gid, view: &View) -> Option<NoticeReport> {
    let manager = view.local()?;
    let trap = trap(*GidEvent::default().set_gid(gid));
    let notice = Notice::new(trap, Producer::ClassManager, manager.lid);
    Some(*NoticeReport::default().set_notice(notice).set_issuer_gid(view.gid(manager.guid)))
}

/// Whether every port that a subscription names is one that the subscriber may see (IBA
/// o13-14.1.1).
fn may_watch(view: &View, subscriber: &EndPort, info: &InformInfo) -> bool {
    let can_see = |port| view.can_see(subscriber, port);
    let first = info.lid_range_begin();
    match info.gid() {
        Gid::ZERO if first == Lid::PERMISSIVE => true,
        Gid::ZERO => {
            let range = first..=info.lid_range_end().max(first);
            let mut named = view.ports().iter().filter(|port| range.contains(&port.lid));
            first <= Lid::MAX_UNICAST && named.all(can_see)
        }
        gid => gid.is_multicast() || view.port_by_guid(gid.guid()).is_some_and(can_see),
    }
}
