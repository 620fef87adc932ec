//! The multicast groups that another master keeps even without members, such as the IPoIB broadcast
//! groups.

use std::collections::BTreeMap;

use ibfab_sa::mgid::{broadcast_gid_of, is_assigned_by_sa};
use ibfab_wire::Lid;
use ibfab_wire::sa::McMemberRecord;
use serde::{Deserialize, Serialize};

/// The groups that a master has listed, in a sync message or in an SA response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ListedGroups {
    /// Each MCMemberRecord, as it is on the wire.
    records: Vec<Vec<u8>>,
    /// Whether the list is complete. An SA lists only the groups of the requester's own partitions.
    is_whole: bool,
}

impl ListedGroups {
    /// Every group of a policy.
    pub(super) fn whole(groups: impl Iterator<Item = McMemberRecord>) -> Self {
        Self { records: groups.map(|group| group.as_bytes().to_vec()).collect(), is_whole: true }
    }

    /// The groups of an SA response, without those that hosts would create again with the same
    /// parameters.
    pub(crate) fn answered(answer: impl Iterator<Item = McMemberRecord>) -> Self {
        let groups: BTreeMap<_, _> = answer.map(|group| (group.mgid(), plain(group))).collect();
        let follows_broadcast_group = |group: &McMemberRecord| {
            let broadcast = broadcast_gid_of(group.mgid()).filter(|&gid| gid != group.mgid());
            let broadcast = broadcast.and_then(|gid| groups.get(&gid));
            broadcast.is_some_and(|it| (it.sl(), it.q_key()) == (group.sl(), group.q_key()))
        };
        let kept = groups
            .values()
            .filter(|it| !follows_broadcast_group(it) && !is_assigned_by_sa(it.mgid()));
        Self { is_whole: false, ..Self::whole(kept.copied()) }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = McMemberRecord> {
        let record = |bytes: &Vec<u8>| Some(McMemberRecord::from_bytes(bytes[..].try_into().ok()?));
        self.records.iter().filter_map(record).filter(|group| group.mgid().is_multicast())
    }

    /// These groups, and those of `own` about which the listing says nothing.
    pub(super) fn over(&self, own: impl Iterator<Item = McMemberRecord>) -> Vec<McMemberRecord> {
        let mut listed: BTreeMap<_, _> = self.iter().map(|group| (group.mgid(), group)).collect();
        let own = own.filter_map(|it| listed.remove(&it.mgid()).or((!self.is_whole).then_some(it)));
        let mut groups: Vec<_> = own.collect();
        groups.extend(listed.into_values());
        groups
    }
}

/// A group as a partition file would give it: without what its SA chose.
fn plain(group: McMemberRecord) -> McMemberRecord {
    *McMemberRecord::default()
        .set_mgid(group.mgid())
        .set_scope(group.scope())
        .set_p_key(group.p_key().full())
        .set_q_key(group.q_key())
        .set_sl(group.sl())
        .set_tclass(group.tclass())
        .set_flow_label(group.flow_label())
        .set_hop_limit(group.hop_limit())
        .set_limits(group.mtu(), group.rate(), 0)
        .set_mlid(Lid::UNASSIGNED)
}

#[cfg(test)]
mod tests {
    use ibfab_policy::Partitions;
    use ibfab_wire::Mtu;

    use super::*;

    fn groups(file: &str) -> Vec<McMemberRecord> {
        Partitions::parse(file.as_bytes()).unwrap().groups(false).collect()
    }

    #[test]
    fn an_answer_keeps_what_hosts_could_not_make_again_and_leaves_other_partitions_alone() {
        let listed = groups(
            "a=1, ipoib, mtu=5:\nmgid=ff12:401b::1\nmgid=ff12:401b::2, sl=1\nmgid=ff12:a01b::1\nALL;",
        );
        let answer = listed.into_iter().map(|mut group| *group.set_mlid(Lid::MIN_MULTICAST));
        let own = groups("a=1, ipoib: ALL; b=2, ipoib: ALL;");
        let kept = ListedGroups::answered(answer).over(own.into_iter());
        let expected = [
            ("ff12:401b:8001::ffff:ffff", Mtu::B4096),
            ("ff12:401b:8002::ffff:ffff", Mtu::B2048),
            ("ff12:401b:8001::2", Mtu::B4096),
        ];
        let kept = kept.iter().map(|group| (group.mgid().to_string(), group.mtu()));
        assert!(kept.eq(expected.map(|(mgid, mtu)| (mgid.to_owned(), mtu))));
    }
}
