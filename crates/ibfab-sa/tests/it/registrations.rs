//! Services, event subscriptions and alias GUIDs.

use std::time::Duration;

use ibfab_mad::Protocol;
use ibfab_sa::Config;
use ibfab_wire::mad::Method::{Delete, Report, Set};
use ibfab_wire::mad::Status;
use ibfab_wire::sa::*;
use ibfab_wire::smp::{BadMKey, GuidInfo, Notice, Producer, Trap};
use ibfab_wire::{Gid, Guid, Lid, MKey, PKey, SmKey};

use crate::groups::{creating, ip_group, joining};
use crate::site::{Site, gid, guid, lid, partitioned};

fn subscription(info: InformInfo) -> SaMad {
    SaMad::request(Set, &info, ComponentMask::EMPTY)
}

/// Confirms every Report that is ready, and returns each with its receiver.
fn reports(site: &mut Site) -> Vec<(Lid, Trap)> {
    let mut heard = Vec::new();
    while let Some((to, mad)) = site.receive() {
        let message = SaMessage::parse(&mad).unwrap();
        assert_eq!(message.header().method(), Report);
        heard.push((to, message.attribute::<NoticeReport>().unwrap().notice().trap().unwrap()));
        site.send(to.get() / 2, SaMad::from(message.header().response(Status::OK)).as_bytes());
    }
    heard
}

fn numbers(reports: Vec<(Lid, Trap)>) -> Vec<(Lid, u16)> {
    reports.into_iter().map(|(to, trap)| (to, trap.number())).collect()
}

#[test]
fn subscribers_hear_of_the_ports_and_groups_that_they_may_see() {
    let mut site =
        Site::new(partitioned("Default=0x7fff, ipoib: ALL; a=0xa: 0x102=full, 0x103=full;"));
    let everything = InformInfo::subscription(InformInfo::ANY);
    for host in [2, 4] {
        site.exchange::<InformInfo>(host, subscription(everything)).unwrap();
    }
    site.ask(3, Set, creating(ip_group("224.0.0.9"), 3)).unwrap();
    assert_eq!(numbers(reports(&mut site)), [(lid(2), 66), (lid(4), 66)]);
    site.control("pull host3[1]");
    let mut heard = numbers(reports(&mut site));
    heard.sort();
    assert_eq!(heard, [(lid(2), 65), (lid(2), 67), (lid(4), 67)]);
    site.control("restore host3[1]");
    assert!(
        matches!(reports(&mut site)[..], [(_, Trap::GidInService(event))] if event.gid() == gid(3))
    );

    let stop = subscription(*everything.clone().set_subscribes(false));
    site.exchange::<InformInfo>(2, stop).unwrap();
    assert_eq!(site.exchange::<InformInfo>(2, stop), Err(SaStatus::InvalidRequest));
    assert_eq!(site.get(1, Query::<InformInfoRecord>::new()).unwrap().subscriber_gid(), gid(4));
}

#[test]
fn a_report_is_repeated_a_few_times_and_then_given_up() {
    let mut site = Site::new(Config::default());
    site.exchange::<InformInfo>(2, subscription(InformInfo::subscription(65))).unwrap();
    site.control("pull host3[1]");
    let mut sent = 0;
    while site.receive().is_some() {
        sent += 1;
        site.now = site.administrator.poll_timeout().unwrap();
    }
    assert_eq!((sent, site.administrator.poll_timeout()), (4, None));
}

#[test]
fn security_traps_are_for_the_trusted_and_lose_their_key() {
    let mut site = Site::new(Config::default());
    let security = subscription(InformInfo::subscription(256));
    assert_eq!(site.exchange::<InformInfo>(2, security), Err(SaStatus::InvalidRequest));
    site.exchange::<InformInfo>(2, subscription(InformInfo::subscription(InformInfo::ANY)))
        .unwrap();
    site.exchange::<InformInfo>(3, security.with_sm_key(SmKey::new(1))).unwrap();

    let trap = Trap::BadMKey(*BadMKey::default().set_m_key(MKey::new(9)));
    site.administrator.forward_trap(&Notice::new(trap, Producer::Ca, lid(4)));
    assert_eq!(reports(&mut site), [(lid(3), Trap::BadMKey(BadMKey::default()))]);
}

fn service(id: u64, host: u16) -> Query<ServiceRecord> {
    let named =
        Query::new().with(ServiceRecord::SERVICE_ID, id).with(ServiceRecord::GID, gid(host));
    named.with(ServiceRecord::P_KEY, PKey::DEFAULT)
}

#[test]
fn a_service_lasts_for_its_latest_lease() {
    let mut site = Site::new(Config::default());
    site.ask(2, Set, service(1, 2)).unwrap();
    let mut left_after = |seconds, renew: bool| {
        if renew {
            site.ask(2, Set, service(2, 2).with(ServiceRecord::LEASE, 10)).unwrap();
        }
        site.now += Duration::from_secs(seconds);
        site.administrator.handle_timeout(site.now);
        site.table(3, Query::<ServiceRecord>::new()).len()
    };
    assert_eq!([left_after(6, true), left_after(6, true), left_after(4, false)], [2, 2, 1]);
}

#[test]
fn a_service_is_changed_only_by_its_port_or_with_its_key() {
    let mut site = Site::new(Config::default());
    let keyed = service(1, 2).with(ServiceRecord::KEY, ServiceKey::new(77));
    site.ask(2, Set, keyed).unwrap();
    assert_eq!(site.get(3, service(1, 2)).unwrap().key(), ServiceKey::ZERO);
    assert_eq!(site.ask(3, Delete, service(1, 2)), Err(SaStatus::Denied));
    site.ask(3, Delete, keyed).unwrap();
    assert_eq!(site.ask(2, Delete, keyed), Err(SaStatus::NoRecords));
}

#[test]
fn each_port_has_its_own_quota_of_services_and_subscriptions() {
    let mut site = Site::new(Config::default());
    for host in [2, 3] {
        let services =
            (0..).take_while(|&id| site.ask(host, Set, service(id, host)).is_ok()).count();
        let mut subscribe =
            |trap| site.exchange::<InformInfo>(host, subscription(InformInfo::subscription(trap)));
        assert_eq!(
            (services, (1000..).take_while(|&trap| subscribe(trap).is_ok()).count()),
            (256, 256)
        );
    }
}

fn alias(host: u16, slot: usize, alias: u64) -> Query<GuidInfoRecord> {
    let table = *GuidInfo::default().set_guids([Guid::new(alias); 8]);
    let record = *GuidInfoRecord::default().set_lid(lid(host)).set_table(table);
    let mask = GuidInfoRecord::LID | GuidInfoRecord::BLOCK | GuidInfoRecord::GUIDS.element(slot);
    Query::from_parts(record, mask)
}

#[test]
fn an_alias_is_unique_and_works_as_a_gid_of_its_port() {
    let mut site = Site::new(Config::default());
    let mut granted = |host, wanted| {
        site.ask(host, Set, alias(host, 1, wanted)).unwrap().table().guids()[1].get()
    };
    assert_eq!([granted(2, 0xa11a5), granted(3, 0xa11a5), granted(3, 0x102)], [0xa11a5, 0, 0]);
    assert_eq!(granted(3, 0) >> 40, 0x1405);
    assert_eq!(site.ask(2, Set, alias(2, 0, 7)), Err(SaStatus::InvalidRequest));
    assert_eq!(site.ask(3, Set, alias(2, 2, 7)), Err(SaStatus::Denied));

    let virtual_gid = Gid::link_local(Guid::new(0xa11a5));
    let path = Query::new().with(PathRecord::SLID, lid(1)).with(PathRecord::DGID, virtual_gid);
    assert_eq!(site.get(1, path).unwrap().dlid(), lid(2));
    let join = joining(Gid::ipoib_broadcast(PKey::DEFAULT), 2, JoinState::FULL);
    let join = join.with(McMemberRecord::PORT_GID, virtual_gid);
    let mlid = site.ask(2, Set, join).unwrap().mlid();
    assert_eq!(site.administrator.multicast_members(mlid).unwrap().ports[0].0, guid(2));

    assert_eq!(site.ask(2, Delete, alias(2, 1, 0)), Err(SaStatus::Denied));
    site.ask(2, Delete, join).unwrap();
    site.ask(2, Delete, alias(2, 1, 0)).unwrap();
    assert_eq!(site.get(1, path), Err(SaStatus::NoRecords));
}

#[test]
fn another_administrator_invents_the_same_alias() {
    let invented = || Site::new(Config::default()).ask(2, Set, alias(2, 3, 0)).unwrap();
    assert_eq!(invented(), invented());
}

#[test]
fn the_aliases_of_a_port_that_leaves_are_free_and_no_longer_to_be_written() {
    let mut site = Site::new(Config::default());
    site.ask(2, Set, alias(2, 1, 0xa11a5)).unwrap();
    site.administrator.take_changes();
    site.control("pull host2");
    assert!(site.administrator.take_changes().has_aliases);
    assert_eq!(site.administrator.alias_blocks().count(), 0);
    assert_eq!(site.ask(3, Set, alias(3, 1, 0xa11a5)).unwrap().table().guids()[1].get(), 0xa11a5);
}
