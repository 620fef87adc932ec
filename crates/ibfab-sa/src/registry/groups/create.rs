//! Creates multicast groups, for a host's join or from the partition file, and gives each an MLID.

use std::collections::BTreeSet;

use ibfab_wire::sa::{Limit, McMemberRecord, Query, Rate, Selector};
use ibfab_wire::{Gid, Lid, Mtu, Scope, Sl};

use super::Groups;
use super::matching::agrees_on_traffic;
use crate::event::Events;
use crate::mgid::{ASSIGNED_SIGNATURE, broadcast_gid_of, is_assigned_by_sa, is_solicited_node};
use crate::registry::{ChangeRequest, Registry};
use crate::request::{INSUFFICIENT, INVALID, NO_RESOURCES, Outcome, demand, require};
use crate::selectors::{Scale, best};
use crate::view::{EndPort, View};
use crate::{Config, Event};

/// Each IPv6 host makes a solicited-node group. Once those have one in so many of the MLIDs that
/// reach every host, further ones share them, which costs their members a few needless packets.
const SOLICITED_SHARE: usize = 8;

impl Registry {
    /// The group that a join to an unknown GID asks for. Nothing is changed yet.
    pub(super) fn new_group_record(
        &self,
        query: &Query<McMemberRecord>,
        port: &EndPort,
        change: &mut ChangeRequest<'_>,
    ) -> Outcome<McMemberRecord> {
        use McMemberRecord as Record;
        let (ChangeRequest { view, config, request, .. }, asked) = (&*change, query.record());
        let (view, config) = (*view, *config);
        require(config.multicast.is_enabled && asked.join_state().sustains_group(), INVALID)?;
        let needed =
            Record::Q_KEY | Record::P_KEY | Record::SL | Record::FLOW_LABEL | Record::TCLASS;
        require(query.mask().contains(needed), INSUFFICIENT)?;
        let created = self.groups.creations.of(request.requester.guid);
        change.require_room(created, config.quotas.created_groups_per_port, "groups")?;

        let mgid = match asked.mgid() {
            Gid::ZERO => self.groups.assign_mgid(view, query.get(Record::SCOPE)),
            mgid => mgid,
        };
        let scope = mgid.scope().ok_or(INVALID)?;
        let broadcast = self.groups.broadcast_group_of(mgid);
        if config.multicast.validates_creation && asked.mgid() != Gid::ZERO {
            require(may_be_created(mgid, query, broadcast), INVALID)?;
        }

        let (mtu, rate) = limits(query, port, broadcast, config)?;
        let wanted_lid = query.get(Record::MLID);
        let mlid = self.groups.free_lid(mgid, wanted_lid, view, config, change.events);
        Ok(*Record::default()
            .set_mgid(mgid)
            .set_mlid(mlid.ok_or(NO_RESOURCES)?)
            .set_scope(scope)
            .set_q_key(asked.q_key())
            .set_p_key(asked.p_key())
            .set_sl(asked.sl())
            .set_tclass(asked.tclass())
            .set_flow_label(asked.flow_label())
            .set_hop_limit(query.get(Record::HOP_LIMIT).unwrap_or(0))
            .set_limits(mtu, rate, query.get(Record::LIFETIME).unwrap_or(view.packet_lifetime)))
    }

    /// Makes the groups that the partition file names, and lets go of those that it no longer does.
    pub(in crate::registry) fn keep_configured_groups(
        &mut self,
        view: &View,
        config: &Config,
        events: &mut Events,
    ) {
        let wanted = config.partitions.groups(config.qos.is_some());
        let wanted = wanted.filter(|_| config.multicast.is_enabled);
        let configured = self.groups.all.iter().filter(|(_, group)| group.creator.is_none());
        let wanted_gids: BTreeSet<_> = wanted.clone().map(|group| group.mgid()).collect();
        let dropped: Vec<_> =
            configured.map(|(&mgid, _)| mgid).filter(|mgid| !wanted_gids.contains(mgid)).collect();
        for mgid in dropped {
            self.remove_group(mgid, view, config);
        }

        for mut record in wanted {
            if !view.has_one_vl() {
                record.set_sl(Sl::ZERO);
            }
            record.set_lifetime(view.packet_lifetime);
            if let Some(group) = self.groups.all.get_mut(&record.mgid()) {
                group.creator.take().inspect(|&creator| self.groups.creations.remove(creator));
                // Members hold the old values, so new ones wait until the group is empty.
                if group.members.is_empty() {
                    group.record = *record.set_mlid(group.record.mlid());
                }
            } else if let Some(mlid) =
                self.groups.free_lid(record.mgid(), None, view, config, events)
            {
                self.add_group(*record.set_mlid(mlid), None, view, config);
            }
        }
    }
}

impl Groups {
    /// A free GID for a group whose creator left the choice to the SA.
    fn assign_mgid(&self, view: &View, scope: Option<Scope>) -> Gid {
        let stem = 0xff10 << 112 | ASSIGNED_SIGNATURE << 96 | u128::from(view.prefix.get()) << 32;
        let scope = scope.unwrap_or(Scope::LINK_LOCAL);
        let mut candidates = (0..).map(|number| Gid::new(stem | number).with_scope(scope));
        candidates.find(|mgid| !self.all.contains_key(mgid)).expect("the range is endless")
    }

    /// The broadcast group of the IP network that `mgid` belongs to.
    fn broadcast_group_of(&self, mgid: Gid) -> Option<&McMemberRecord> {
        self.get(broadcast_gid_of(mgid)?).map(|group| &group.record)
    }

    /// The LID for a new group: a shared one, the one that it asks for, or else the lowest free.
    fn free_lid(
        &self,
        mgid: Gid,
        wanted: Option<Lid>,
        view: &View,
        config: &Config,
        events: &mut Events,
    ) -> Option<Lid> {
        let capacity = view.multicast_lids();
        let shared = is_solicited_node(mgid).then(|| self.sibling_lid(mgid)).flatten();
        let is_share_used = || {
            let firsts = self.by_lid.values().filter_map(BTreeSet::first);
            let used = firsts.filter(|&&first| is_solicited_node(first)).count();
            used >= view.common_multicast_lids() / SOLICITED_SHARE
        };
        if shared.is_some() && (config.multicast.shares_solicited_node_lid || is_share_used()) {
            return shared;
        }
        let forwarded = (Lid::MIN_MULTICAST.get()..=u16::MAX).take(capacity).map(Lid::new);
        let mut taken = self.by_lid.keys().copied();
        let lowest_free = forwarded.clone().find(|&lid| taken.next() != Some(lid));
        let is_free =
            |lid: &Lid| !self.by_lid.contains_key(lid) && forwarded.clone().any(|it| it == *lid);
        let found = wanted.filter(is_free).or(lowest_free).or(shared);
        if found.is_none() {
            events.push(Event::OutOfMulticastLids { capacity });
        }
        found
    }

    /// Of the LIDs of the solicited-node groups in the partition of `mgid`, the one that has
    /// fewest.
    fn sibling_lid(&self, mgid: Gid) -> Option<Lid> {
        let is_sibling = |other: &Gid| other.get() >> 24 == mgid.get() >> 24;
        let siblings =
            self.by_lid.iter().filter(|(_, groups)| groups.first().is_some_and(is_sibling));
        siblings.min_by_key(|(_, groups)| groups.len()).map(|(&lid, _)| lid)
    }
}

/// The MTU and the rate of a new group. Unless its creator demands others, an IP group has those of
/// its broadcast group, so that all hosts can join, and any other those of the creator's link.
fn limits(
    query: &Query<McMemberRecord>,
    port: &EndPort,
    broadcast: Option<&McMemberRecord>,
    config: &Config,
) -> Outcome<(Mtu, Rate)> {
    use McMemberRecord as Record;
    let own = (port.capacity.mtu, port.capacity.rate.min(config.max_rate));
    let usual = broadcast.map_or(own, |group| (group.mtu(), group.rate()));
    let mtu = choose(demand(query, Record::MTU_SELECTOR, Record::MTU), own.0, usual.0);
    let rate = choose(demand(query, Record::RATE_SELECTOR, Record::RATE), own.1, usual.1);
    mtu.zip(rate).ok_or(INVALID)
}

/// The MTU or the rate of a new group. An exact value is kept even if the creator's link cannot
/// reach it. The join is then refused, and logged.
fn choose<T: Scale>(demand: Option<Limit<T>>, own: T, usual: T) -> Option<T> {
    match demand {
        None => Some(usual),
        Some(Limit { selector: Selector::Exactly, value }) => Some(value),
        demand => best(own, demand),
    }
}

/// Whether a host may create a group with this MGID (IBA o15-0.1.5).
fn may_be_created(
    mgid: Gid,
    query: &Query<McMemberRecord>,
    broadcast: Option<&McMemberRecord>,
) -> bool {
    if let Some(broadcast_gid) = broadcast_gid_of(mgid) {
        let partition = mgid.ipoib_partition().map(|p_key| p_key.base());
        return match broadcast {
            Some(broadcast) => agrees_on_traffic(query, broadcast),
            None => mgid == broadcast_gid && partition == Some(query.record().p_key().base()),
        };
    }
    let has_reserved_flags = mgid.to_bytes()[1] & 0xe0 != 0;
    let is_ours_to_give = is_assigned_by_sa(mgid) && mgid.scope() == Some(Scope::LINK_LOCAL);
    !has_reserved_flags && !is_ours_to_give
}
