//! Matches multicast groups and their members against an MCMemberRecord query.

use ibfab_wire::Gid;
use ibfab_wire::sa::{ComponentMask, McMemberRecord, Query};

use super::{Group, Groups};
use crate::answer::Answer;
use crate::request::{Outcome, Request, demand};
use crate::selectors::checked;
use crate::view::{EndPort, View};

type Record = McMemberRecord;

/// A Get or a GetTable of MCMemberRecord.
pub(crate) struct MemberQuery {
    query: Query<Record>,
    requester: EndPort,
    is_trusted: bool,
}

impl MemberQuery {
    pub(crate) fn of(request: &Request<'_>) -> Outcome<Self> {
        let query = request.query::<Record>()?;
        checked(demand(&query, Record::MTU_SELECTOR, Record::MTU))?;
        checked(demand(&query, Record::RATE_SELECTOR, Record::RATE))?;
        Ok(Self { query, requester: *request.requester, is_trusted: request.is_trusted })
    }

    /// The MGID that the query names, if the answer has at most one record. Only a trusted
    /// requester is given lists of members, which can be long.
    pub(crate) fn single_group(&self) -> Option<Gid> {
        self.query.get(Record::MGID).filter(|_| !self.is_trusted)
    }

    pub(crate) fn list_all(&self, view: &View, groups: &Groups, answer: &mut Answer) {
        groups.all.values().for_each(|group| self.list(view, group, answer));
    }

    /// A trusted requester gets a record for each member, and any other one for the group.
    pub(crate) fn list(&self, view: &View, group: &Group, answer: &mut Answer) {
        let (query, record) = (&self.query, &group.record);
        let is_wanted = only(query, Record::MGID | Record::MLID | Record::SCOPE).matches(record)
            && agrees_on_traffic(query, record)
            && agrees_on_limits(query, record);
        if !is_wanted || !view.keys(&self.requester).has(record.p_key()) {
            return;
        }

        let guid = query.get(Record::PORT_GID).map(|gid| gid.guid());
        let of_member = only(query, Record::JOIN_STATE | Record::PROXY_JOIN);
        let named = group.members.iter().filter(|(own, _)| guid.is_none_or(|guid| guid == **own));
        let records = named.map(|(&guid, member)| {
            let mut record = *record;
            record.set_port_gid(view.gid(guid)).set_join_state(member.state);
            *record.set_proxy_join(member.is_proxy())
        });
        let mut members = records.filter(|record| of_member.matches(record));

        let names_no_member = guid.is_none() && of_member.mask() == ComponentMask::EMPTY;
        if self.is_trusted {
            members.for_each(|member| answer.push(&member));
        } else if names_no_member || members.next().is_some() {
            answer.push(record);
        }
    }
}

fn only(query: &Query<Record>, components: ComponentMask) -> Query<Record> {
    Query::from_parts(*query.record(), query.mask() & components)
}

/// Whether the packets that a query describes are those of the group.
pub(super) fn agrees_on_traffic(query: &Query<Record>, group: &Record) -> bool {
    let headers =
        Record::Q_KEY | Record::TCLASS | Record::SL | Record::FLOW_LABEL | Record::HOP_LIMIT;
    let is_same_partition = |asked: ibfab_wire::PKey| asked.base() == group.p_key().base();
    only(query, headers).matches(group) && query.get(Record::P_KEY).is_none_or(is_same_partition)
}

/// Whether the group's MTU and rate are what a query demands. Its lifetime is only a hint.
pub(super) fn agrees_on_limits(query: &Query<Record>, group: &Record) -> bool {
    let mtu = demand(query, Record::MTU_SELECTOR, Record::MTU);
    let rate = demand(query, Record::RATE_SELECTOR, Record::RATE);
    mtu.is_none_or(|mtu| mtu.accepts(group.mtu()))
        && rate.is_none_or(|rate| rate.accepts(group.rate()))
}
