//! Multicast groups: joins, leaves and queries of MCMemberRecord.

use ibfab_sa::Config;
use ibfab_wire::mad::Method::{Delete, GetTable, Set};
use ibfab_wire::sa::{JoinState, McMemberRecord as Member, PathRecord, Query, SaStatus};
use ibfab_wire::{Gid, Lid, Mtu, PKey, Scope, Sl, SmKey};

use crate::site::{Site, gid, guid, partitioned};

const BROADCAST: Gid = Gid::ipoib_broadcast(PKey::DEFAULT);
const FULL: JoinState = JoinState::FULL;

pub(crate) fn joining(mgid: Gid, host: u16, state: JoinState) -> Query<Member> {
    Query::new()
        .with(Member::MGID, mgid)
        .with(Member::PORT_GID, gid(host))
        .with(Member::JOIN_STATE, state)
}

pub(crate) fn creating(mgid: Gid, host: u16) -> Query<Member> {
    joining(mgid, host, FULL)
        .with(Member::Q_KEY, Member::IPOIB_Q_KEY)
        .with(Member::P_KEY, PKey::DEFAULT)
        .with(Member::SL, Sl::ZERO)
        .with(Member::FLOW_LABEL, 0)
        .with(Member::TCLASS, 0)
}

pub(crate) fn ip_group(address: &str) -> Gid {
    Gid::ipoib_group(address.parse().unwrap(), PKey::DEFAULT, Scope::LINK_LOCAL)
}

#[test]
fn linux_joins_the_broadcast_group_even_before_there_are_routes() {
    let mut site = Site::new(Config::default());
    site.administrator.update(&site.scan(), None);
    let group =
        site.ask(2, Set, joining(BROADCAST, 2, FULL).with(Member::P_KEY, PKey::DEFAULT)).unwrap();
    assert_eq!((group.mlid(), group.q_key(), group.mtu()), (Lid::MIN_MULTICAST, 0xb1b, Mtu::B2048));

    assert_eq!(site.administrator.take_changes().multicast_lids, [group.mlid()].into());
    assert_eq!(
        site.administrator.multicast_members(group.mlid()).unwrap().ports,
        [(guid(2), FULL)]
    );
    site.ask(2, Set, joining(BROADCAST, 2, FULL)).unwrap();
    assert!(!site.administrator.has_changes(), "a repeated join changes nothing");

    let path = Query::new().with(PathRecord::DGID, BROADCAST);
    assert_eq!(site.get(2, path.with(PathRecord::SGID, gid(2))).unwrap().dlid(), group.mlid());
    assert_eq!(site.get(3, path.with(PathRecord::SGID, gid(3))), Err(SaStatus::NoRecords));
}

#[test]
fn a_slow_port_is_refused_and_logged_once_with_both_rates() {
    let mut site = Site::new(Config::default());
    for _ in 0..3 {
        assert_eq!(site.ask(4, Set, joining(BROADCAST, 4, FULL)), Err(SaStatus::InvalidRequest));
    }
    let [event] = &site.events()[..] else { panic!("one event") };
    assert!(
        ["\"host4\"", "runs at 2.5 Gb/s", "needs 10 Gb/s"].iter().all(|part| event.contains(part))
    );
}

#[test]
fn a_group_lasts_as_long_as_a_full_member_of_either_kind() {
    let (mut site, mgid) = (Site::new(Config::default()), ip_group("224.0.0.9"));
    assert_eq!(site.ask(2, Set, joining(mgid, 2, FULL)), Err(SaStatus::InsufficientComponents));
    let mut create = |state| site.ask(2, Set, creating(mgid, 2).with(Member::JOIN_STATE, state));
    assert_eq!(create(JoinState::SEND_ONLY), Err(SaStatus::InvalidRequest));
    let group = create(JoinState::SEND_ONLY_FULL).unwrap();
    assert_eq!(group.rate().mbps(), Some(10_000), "that of its broadcast group");

    let both = JoinState::NON_MEMBER | JoinState::SEND_ONLY;
    site.ask(3, Set, joining(mgid, 3, JoinState::NON_MEMBER)).unwrap();
    assert_eq!(
        site.ask(3, Set, joining(mgid, 3, JoinState::SEND_ONLY)).unwrap().join_state(),
        both
    );
    assert_eq!(site.ask(3, Delete, joining(mgid, 3, FULL)), Err(SaStatus::InvalidRequest));

    site.ask(2, Delete, joining(mgid, 2, JoinState::SEND_ONLY_FULL)).unwrap();
    assert!(site.administrator.multicast_lids().eq([Lid::MIN_MULTICAST]));
}

#[test]
fn a_membership_is_its_ports_alone_unless_a_proxy_made_it() {
    let mut site = Site::new(Config::default());
    site.ask(2, Set, joining(BROADCAST, 2, FULL)).unwrap();
    site.ask(2, Set, joining(BROADCAST, 3, FULL)).unwrap();
    assert_eq!(site.ask(1, Delete, joining(BROADCAST, 2, FULL)), Err(SaStatus::InvalidRequest));
    site.ask(1, Delete, joining(BROADCAST, 3, FULL)).unwrap();
}

#[test]
fn only_a_trusted_requester_learns_who_the_members_are() {
    let mut site = Site::new(Config::default());
    for host in [2, 3] {
        site.ask(host, Set, joining(BROADCAST, host, FULL)).unwrap();
    }
    let all = Query::<Member>::new();
    assert!(site.table(1, all).iter().map(Member::port_gid).eq([Gid::ZERO]));
    let listed = site.exchange(1, all.request(GetTable).with_sm_key(SmKey::new(1))).unwrap();
    assert!(listed.iter().map(Member::port_gid).eq([gid(2), gid(3)]));
}

#[test]
fn a_port_that_leaves_the_subnet_or_the_partition_leaves_its_groups() {
    let mut site = Site::new(partitioned("a=0xa, ipoib: 0x102=full, 0x103=full;"));
    let mgid = Gid::ipoib_broadcast(PKey::new(0xa));
    assert_eq!(site.ask(5, Set, joining(mgid, 5, FULL)), Err(SaStatus::InvalidRequest));
    assert_eq!(site.table(5, Query::<Member>::new()), []);
    let [mlid, _] =
        [2, 3].map(|host| site.ask(host, Set, joining(mgid, host, FULL)).unwrap().mlid());

    site.control("pull host2[1]");
    assert_eq!(site.administrator.multicast_members(mlid).unwrap().ports, [(guid(3), FULL)]);
    site.administrator.set_config(partitioned("a=0xa, ipoib: 0x102=full;"));
    site.sweep();
    assert_eq!(site.administrator.multicast_members(mlid), None);
}

#[test]
fn solicited_node_groups_can_share_a_lid() {
    let mut config = Config::default();
    config.multicast.shares_solicited_node_lid = true;
    let mut site = Site::new(config);
    let groups = [(2, "ff02::1:ff00:2"), (3, "ff02::1:ff12:3"), (3, "ff02::2")];
    let lids = groups
        .map(|(host, group)| site.ask(host, Set, creating(ip_group(group), host)).unwrap().mlid());
    assert_eq!(lids.map(Lid::get), [0xc001, 0xc001, 0xc002]);
    assert_eq!(site.administrator.multicast_members(lids[0]).unwrap().ports.len(), 2);
}

#[test]
fn groups_are_bounded_by_quota_and_by_the_switches() {
    let mut config = Config::default();
    config.quotas.created_groups_per_port = 20;
    let mut site = Site::new(config);
    shrink_mft(&mut site, "0x14", 32);
    shrink_mft(&mut site, "0x15", 32);

    let mut made_by =
        |host| (0..).take_while(|_| site.ask(host, Set, creating(Gid::ZERO, host)).is_ok()).count();
    assert_eq!([made_by(2), made_by(3)], [20, 11]);
    let events = site.events();
    assert!(events[0].contains("too many groups") && events[1].contains("all 32 multicast LIDs"));
}

fn shrink_mft(site: &mut Site, switch: &str, size: u16) {
    let switch = site.simulator.lock().find_node(switch).unwrap();
    site.simulator.lock().set_table_capacity(switch, 1024, size).unwrap();
    site.sweep();
}

#[test]
fn a_small_mft_costs_only_the_hosts_behind_it() {
    let mut site = Site::new(Config::default());
    shrink_mft(&mut site, "0x14", 32);
    let groups: Vec<_> =
        (0..40).map(|_| site.ask(3, Set, creating(Gid::ZERO, 3)).unwrap().mgid()).collect();
    assert!(site.ask(2, Set, joining(groups[30], 2, FULL)).is_ok());
    assert_eq!(site.ask(2, Set, joining(groups[31], 2, FULL)), Err(SaStatus::NoResources));
    assert!(site.ask(5, Set, joining(groups[31], 5, FULL)).is_ok());
    assert!(site.events()[0].contains("\"host2\""));
}

#[test]
fn solicited_node_groups_leave_most_lids_to_the_others() {
    let mut site = Site::new(Config::default());
    shrink_mft(&mut site, "0x14", 32);
    shrink_mft(&mut site, "0x15", 32);
    let mut create =
        |group: String| site.ask(2, Set, creating(ip_group(&group), 2)).map(|it| it.mlid());
    let mut lids: Vec<_> = (0..100).map(|n| create(format!("ff02::1:ff00:{n}")).unwrap()).collect();
    assert_eq!((1..100).take_while(|n| create(format!("224.0.1.{n}")).is_ok()).count(), 27);
    lids.sort();
    assert_eq!(Vec::from_iter(lids.chunk_by(Lid::eq).map(<[_]>::len)), [25; 4]);
}
