//! Multicast groups and their members (MCMemberRecord).

mod create;
mod join;
mod matching;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ibfab_wire::sa::{JoinState, McMemberRecord};
use ibfab_wire::smp::Trap;
use ibfab_wire::{Gid, Guid, Lid, Sl};

pub(crate) use self::matching::MemberQuery;
use super::Registry;
use super::port_counts::PortCounts;
use crate::view::View;
use crate::{Config, Event};

/// The ports that an MLID must connect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MulticastMembers {
    /// The SL of its packets.
    pub sl: Sl,
    /// Each port's GUID in ascending order, with all the ways in which it or its aliases joined.
    pub ports: Vec<(Guid, JoinState)>,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    /// The port that has the member's GUID, which may be an alias.
    port: Guid,
    state: JoinState,
    /// The port that asked for the membership, and whose quota it takes.
    joined_by: Guid,
}

impl Member {
    fn is_proxy(&self) -> bool {
        self.joined_by != self.port
    }
}

#[derive(Debug)]
pub(crate) struct Group {
    /// What all members share. The fields that describe a member are zero.
    record: McMemberRecord,
    /// The port that made it; none for a group of the partition file, which needs no members.
    creator: Option<Guid>,
    members: BTreeMap<Guid, Member>,
}

impl Group {
    pub(crate) fn record(&self) -> &McMemberRecord {
        &self.record
    }

    pub(crate) fn has_member(&self, guid: Guid) -> bool {
        self.members.contains_key(&guid)
    }

    fn has_reason_to_exist(&self) -> bool {
        self.creator.is_none() || self.members.values().any(|member| member.state.sustains_group())
    }
}

#[derive(Debug, Default)]
pub(crate) struct Groups {
    all: BTreeMap<Gid, Group>,
    by_lid: BTreeMap<Lid, BTreeSet<Gid>>,
    memberships: PortCounts,
    creations: PortCounts,
}

impl Groups {
    pub(crate) fn get(&self, mgid: Gid) -> Option<&Group> {
        self.all.get(&mgid)
    }

    pub(crate) fn lids(&self) -> impl DoubleEndedIterator<Item = Lid> {
        self.by_lid.keys().copied()
    }

    pub(super) fn has_member(&self, guid: Guid) -> bool {
        self.all.values().any(|group| group.has_member(guid))
    }

    /// What to tell of the members whose groups' packets cannot reach them, if there are any.
    pub(super) fn cut_off(&self, view: &View) -> Option<Event> {
        let memberships = self.all.values().flat_map(|group| {
            let ports = group.members.values().filter_map(|member| view.port_by_guid(member.port));
            ports.map(|port| (group.record.mlid(), port))
        });
        let mut cut_off = memberships.filter(|&(mlid, port)| !view.can_deliver(mlid, port));
        let (mlid, port) = cut_off.next()?;
        Some(Event::CutOff { memberships: 1 + cut_off.count(), port: view.name(port), mlid })
    }

    pub(crate) fn members_of(&self, lid: Lid) -> Option<MulticastMembers> {
        let mut groups = self.by_lid.get(&lid)?.iter().map(|mgid| &self.all[mgid]);
        let members = groups.clone().flat_map(|group| group.members.values());
        let mut ports: Vec<_> = members.map(|member| (member.port, member.state)).collect();
        ports.sort_by_key(|&(port, _)| port);
        ports.dedup_by(|(port, state), (kept_port, kept_state)| {
            let is_same = port == kept_port;
            if is_same {
                *kept_state |= *state;
            }
            is_same
        });
        let sl = groups.next()?.record.sl();
        (!ports.is_empty()).then_some(MulticastMembers { sl, ports })
    }
}

impl Registry {
    fn add_group(
        &mut self,
        record: McMemberRecord,
        creator: Option<Guid>,
        view: &View,
        config: &Config,
    ) {
        let (mgid, groups) = (record.mgid(), &mut self.groups);
        groups.all.insert(mgid, Group { record, creator, members: BTreeMap::new() });
        groups.by_lid.entry(record.mlid()).or_default().insert(mgid);
        creator.inspect(|&creator| groups.creations.add(creator));
        let group = (mgid, record.p_key());
        self.subscriptions.announce_group(Trap::GroupCreated, group, view, &config.quotas);
    }

    fn remove_group(&mut self, mgid: Gid, view: &View, config: &Config) {
        let groups = &mut self.groups;
        let Some(Group { record, creator, members }) = groups.all.remove(&mgid) else { return };
        members.values().for_each(|member| groups.memberships.remove(member.joined_by));
        creator.inspect(|&creator| groups.creations.remove(creator));
        let sharers = groups.by_lid.entry(record.mlid()).or_default();
        sharers.remove(&mgid);
        if sharers.is_empty() {
            groups.by_lid.remove(&record.mlid());
        }
        self.changes.multicast_lids.extend((!members.is_empty()).then(|| record.mlid()));
        let group = (mgid, record.p_key());
        self.subscriptions.announce_group(Trap::GroupDeleted, group, view, &config.quotas);
    }

    /// Makes `member` the membership of `guid`, or ends that if its state is empty. A group goes
    /// with its last full member.
    fn set_member(&mut self, mgid: Gid, guid: Guid, member: Member, view: &View, config: &Config) {
        let Some(group) = self.groups.all.get_mut(&mgid) else { return };
        let earlier = match member.state.is_empty() {
            true => group.members.remove(&guid),
            false => {
                self.groups.memberships.add(member.joined_by);
                group.members.insert(guid, member)
            }
        };
        earlier.inspect(|earlier| self.groups.memberships.remove(earlier.joined_by));
        if earlier.is_none_or(|earlier| earlier.state != member.state) {
            self.changes.multicast_lids.insert(group.record.mlid());
        }
        if !member.state.sustains_group() && !group.has_reason_to_exist() {
            self.remove_group(mgid, view, config);
        }
    }

    fn end_memberships(
        &mut self,
        view: &View,
        config: &Config,
        must_go: impl Fn(&Group, Guid, &Member) -> bool,
    ) {
        let mut ended = Vec::new();
        for (&mgid, group) in &self.groups.all {
            let members =
                group.members.iter().filter(|&(&guid, member)| must_go(group, guid, member));
            ended.extend(members.map(|(&guid, &member)| (mgid, guid, member)));
        }
        for (mgid, guid, member) in ended {
            self.set_member(
                mgid,
                guid,
                Member { state: JoinState::empty(), ..member },
                view,
                config,
            );
        }
    }

    /// Ends the memberships that `ports` can no longer have: they left the subnet or the partition.
    pub(super) fn end_invalid_memberships(
        &mut self,
        ports: &HashSet<Guid>,
        view: &View,
        config: &Config,
    ) {
        if !ports.is_empty() {
            self.end_memberships(view, config, |group, _, member| {
                let belongs = |port| view.keys(port).has(group.record.p_key());
                ports.contains(&member.port) && !view.port_by_guid(member.port).is_some_and(belongs)
            });
        }
    }

    pub(crate) fn end_memberships_of(
        &mut self,
        ports: &HashSet<Guid>,
        view: &View,
        config: &Config,
    ) {
        if !ports.is_empty() {
            self.end_memberships(view, config, |_, _, member| ports.contains(&member.joined_by));
        }
    }

    /// Ends the memberships of an alias that is being replaced.
    pub(super) fn end_memberships_of_alias(&mut self, alias: Guid, view: &View, config: &Config) {
        if alias != Guid::ZERO {
            self.end_memberships(view, config, |_, guid, _| guid == alias);
        }
    }
}
