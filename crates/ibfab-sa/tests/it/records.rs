//! Queries for the records of nodes, ports and tables.

use ibfab_mad::Client;
use ibfab_sa::Config;
use ibfab_wire::mad::{Method, Status};
use ibfab_wire::sa::*;
use ibfab_wire::smp::{CapabilityMask, DirectedRoute, PortInfo, SmInfo};
use ibfab_wire::{Lid, MKey, NodeType, SmKey};

use crate::site::{Site, guid, lid, partitioned};

#[test]
fn a_get_needs_exactly_one_record() {
    let mut site = Site::new(Config::default());
    let by_type = |node_type| Query::new().with(NodeRecord::NODE_TYPE, node_type);
    assert_eq!(site.get(1, by_type(NodeType::Router)).unwrap().description().to_string(), "host5");
    assert_eq!(site.get(1, by_type(NodeType::Ca)), Err(SaStatus::TooManyRecords));
    assert_eq!(
        site.get(1, Query::new().with(NodeRecord::LID, Lid::new(99))),
        Err(SaStatus::NoRecords)
    );
    assert_eq!(site.table(1, by_type(NodeType::Switch)).len(), 2);
}

#[test]
fn every_port_and_both_directions_of_every_cable_are_listed() {
    let mut site = Site::new(Config::default());
    assert_eq!(site.table(1, Query::<PortInfoRecord>::new()).len(), 5 + 2 * 9);
    assert_eq!(site.table(1, Query::<SwitchInfoRecord>::new()).len(), 2);
    assert_eq!(site.table(1, Query::<LinkRecord>::new()).len(), 2 * 6);
    let link = site.get(1, Query::new().with(LinkRecord::DESTINATION_LID, lid(3))).unwrap();
    assert_eq!((link.source_lid().get(), link.source_port().get()), (21, 3));
}

#[test]
fn a_requester_sees_only_its_own_partitions() {
    let mut site = Site::new(partitioned("a=0xa: 0x102=full, 0x103=full;"));
    let nodes = site.table(2, Query::<NodeRecord>::new());
    assert!(nodes.iter().map(NodeRecord::lid).eq([1, 2, 3].map(lid)));
    assert_eq!(site.table(2, Query::new().with(PortInfoRecord::LID, lid(4))), []);
    assert_eq!(site.table(2, Query::<LinkRecord>::new()), []);
}

#[test]
fn no_answer_holds_a_key_and_no_query_can_guess_one() {
    let (mut site, key) = (Site::new(Config::default()), MKey::new(0x5ec2e7));
    let mut client = Client::new(site.simulator.default_port().unwrap());
    let info: PortInfo = client.get(DirectedRoute::LOCAL, 1).unwrap();
    client.set(DirectedRoute::LOCAL, 1, info.for_set().set_m_key(key)).unwrap();
    let subnet = site.scan();
    assert_eq!(subnet[subnet.local().unwrap()].info().unwrap().m_key(), key);
    site.administrator.update(&subnet, None);
    site.administrator
        .set_managers([*SmInfo::default().set_guid(guid(1)).set_sm_key(SmKey::new(7))]);

    let trusted = Query::new().with(PortInfoRecord::LID, lid(1)).request(Method::Get);
    let ports = site.exchange::<PortInfoRecord>(2, trusted.with_sm_key(SmKey::new(1))).unwrap();
    assert_eq!(ports[0].port_info().m_key(), MKey::ZERO);
    assert_eq!(site.table(2, Query::new().with(PortInfoRecord::M_KEY, key)), []);
    assert_eq!(site.get(2, Query::<SmInfoRecord>::new()).unwrap().sm_info().sm_key(), SmKey::ZERO);
    assert_eq!(site.get(2, Query::<PKeyTableRecord>::new()), Err(SaStatus::InvalidRequest));

    site.send(2, trusted.with_sm_key(SmKey::new(2)).as_bytes());
    assert_eq!(site.receive(), None);
    assert!(site.events()[0].contains("wrong SA key"));
}

#[test]
fn a_modifier_finds_the_ports_that_have_a_capability_among_others() {
    let mut site = Site::new(Config::default());
    let query = Query::new().with(PortInfoRecord::CAPABILITY_MASK, CapabilityMask::EXTENDED_SPEEDS);
    assert_eq!(site.table(1, query), []);
    let mut request = query.request(Method::GetTable);
    request.set_modifier(PortInfoRecord::MATCH_CAPABILITY_MASK);
    let found = site.exchange::<PortInfoRecord>(1, request).unwrap();
    assert!(found.iter().any(|record| record.lid() == lid(2)));
}

#[test]
fn what_is_not_served_gets_the_status_that_says_why() {
    let mut site = Site::new(Config::default());
    let mut status = |change: fn(&mut SaMad)| {
        let mut request = Query::<NodeRecord>::new().request(Method::Get);
        change(&mut request);
        site.send(1, request.as_bytes());
        SaMessage::parse(&site.receive().unwrap().1).unwrap().header().status()
    };
    assert_eq!(status(|mad| _ = mad.set_class_version(1)), Status::BAD_VERSION);
    assert_eq!(status(|mad| _ = mad.set_method(Method::GetTraceTable)), Status::UNSUPPORTED_METHOD);
    assert_eq!(status(|mad| _ = mad.set_method(Method::Set)), Status::UNSUPPORTED_ATTRIBUTE);
    assert_eq!(status(|mad| _ = mad.set_attribute_id(0x77)), Status::UNSUPPORTED_ATTRIBUTE);
}
