//! The rules for joining a multicast group (Set of MCMemberRecord) and leaving it (Delete).

use ibfab_wire::Guid;
use ibfab_wire::sa::{JoinState, McMemberRecord, Query};

use super::matching::{agrees_on_limits, agrees_on_traffic};
use super::{Group, Member};
use crate::Event;
use crate::registry::{ChangeRequest, Registry};
use crate::request::{INSUFFICIENT, INVALID, INVALID_GID, NO_RESOURCES, Outcome, demand, require};
use crate::selectors::checked;
use crate::view::EndPort;

impl Registry {
    /// Adds the request's join states to its port's, after creating the group if need be.
    pub(crate) fn join(&mut self, change: &mut ChangeRequest<'_>) -> Outcome<McMemberRecord> {
        let ChangeRequest { view, config, request, .. } = *change;
        let (query, port) = self.membership_request(change)?;
        let (asked, guid) = (query.record(), query.record().port_gid().guid());
        require(!asked.join_state().is_empty() && view.can_see(request.requester, port), INVALID)?;

        let group = self.groups.get(asked.mgid());
        let record = match group {
            Some(group) => group.record,
            None => self.new_group_record(&query, port, change)?,
        };
        let is_same_traffic =
            !config.multicast.validates_joins || agrees_on_traffic(&query, &record);
        require(is_same_traffic && agrees_on_limits(&query, &record), INVALID)?;
        for port in [port, request.requester] {
            require(view.keys(port).has(record.p_key()), INVALID)?;
        }
        require_capacity(port, &record, change)?;
        if !view.can_deliver(record.mlid(), port) {
            change.events.push(Event::Undeliverable { port: view.name(port), mlid: record.mlid() });
            return Err(NO_RESOURCES);
        }

        let member = match group.and_then(|group| group.members.get(&guid)) {
            Some(known) => {
                require(may_change(known, request.requester.guid), INVALID)?;
                Member { state: known.state | asked.join_state(), ..*known }
            }
            None => {
                let joined_by = request.requester.guid;
                let used = self.groups.memberships.of(joined_by);
                change.require_room(used, config.quotas.groups_per_port, "memberships")?;
                Member { port: port.guid, state: asked.join_state(), joined_by }
            }
        };
        if group.is_none() {
            self.add_group(record, Some(request.requester.guid), view, config);
        }
        self.set_member(record.mgid(), guid, member, view, config);
        Ok(confirmation(record, asked, member.state))
    }

    /// Removes the request's JoinState bits from the port's membership, which must have them all
    /// (IBA o15-0.1.14).
    pub(crate) fn leave(&mut self, change: &ChangeRequest<'_>) -> Outcome<McMemberRecord> {
        let ChangeRequest { view, config, request, .. } = *change;
        let (query, _) = self.membership_request(change)?;
        let (asked, guid) = (query.record(), query.record().port_gid().guid());
        let Group { record, members, .. } = self.groups.get(asked.mgid()).ok_or(INVALID)?;
        let (record, known) = (*record, *members.get(&guid).ok_or(INVALID)?);

        require(
            !asked.join_state().is_empty() && known.state.contains(asked.join_state()),
            INVALID,
        )?;
        require(view.keys(request.requester).has(record.p_key()), INVALID)?;
        require(may_change(&known, request.requester.guid), INVALID)?;
        let member = Member { state: known.state - asked.join_state(), ..known };
        self.set_member(record.mgid(), guid, member, view, config);
        Ok(confirmation(record, asked, member.state))
    }

    /// The query of a join or a leave, and the port that it is for.
    fn membership_request<'a>(
        &self,
        change: &ChangeRequest<'a>,
    ) -> Outcome<(Query<McMemberRecord>, &'a EndPort)> {
        use McMemberRecord as Record;
        let query = change.request.query::<Record>()?;
        let needed = Record::MGID | Record::PORT_GID | Record::JOIN_STATE;
        require(query.mask().contains(needed), INSUFFICIENT)?;
        checked(demand(&query, Record::MTU_SELECTOR, Record::MTU))?;
        checked(demand(&query, Record::RATE_SELECTOR, Record::RATE))?;

        let gid = query.record().port_gid();
        require(change.view.is_local(gid), INVALID_GID)?;
        Ok((query, self.aliases.port_with(change.view, gid).ok_or(INVALID)?))
    }
}

/// Whether `requester` may change a membership (IBA o15-0.2.1). Only the port itself may change one
/// that it made. One that a proxy made is open to the whole partition.
fn may_change(member: &Member, requester: Guid) -> bool {
    member.is_proxy() || member.port == requester
}

/// A group sends at its rate and MTU, so a port whose link cannot keep up would hold up the rest.
fn require_capacity(
    port: &EndPort,
    group: &McMemberRecord,
    change: &mut ChangeRequest<'_>,
) -> Outcome {
    let (link_rate, link_mtu) = (port.capacity.rate, port.capacity.mtu);
    let (group_rate, group_mtu) = (group.rate(), group.mtu());
    if link_rate >= group_rate && link_mtu >= group_mtu {
        return Ok(());
    }
    let (port, group) = (change.view.name(port), group.mgid());
    change.events.push(Event::JoinRefused {
        port,
        link_rate,
        link_mtu,
        group,
        group_rate,
        group_mtu,
    });
    Err(INVALID)
}

fn confirmation(
    mut group: McMemberRecord,
    asked: &McMemberRecord,
    state: JoinState,
) -> McMemberRecord {
    *group.set_port_gid(asked.port_gid()).set_join_state(state)
}
