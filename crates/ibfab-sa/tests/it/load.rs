//! The SA under load: searches, quotas and fairness between ports.

use std::sync::Arc;

use ibfab_mad::Protocol;
use ibfab_sa::Config;
use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
use ibfab_wire::Lmc;
use ibfab_wire::mad::Method::{Delete, Get, GetMulti, GetTable, Set};
use ibfab_wire::sa::{NodeRecord, PathRecord, PortInfoRecord, Query, SaStatus};

use crate::groups::{creating, ip_group};
use crate::site::{Site, fabric, lid};

fn large(config: Config) -> Site {
    let mut fabric = Generator::new(Shape::KAry { radix: 8 }).generate().unwrap();
    LidPolicy::new().assign(&mut fabric, &mut LidCache::new()).unwrap();
    Site::on(&fabric, config)
}

#[test]
fn a_host_that_searches_without_pause_delays_no_other() {
    let mut site = large(Config::default());
    let world = Query::<PathRecord>::new().request(GetTable);
    for tid in (0..40).chain(0..8) {
        site.send(1, world.with_tid(tid).as_bytes());
    }
    assert_eq!(site.administrator.totals().ignored, 40 - 32, "retries take no room");

    site.send(2, Query::<NodeRecord>::new().request(GetTable).as_bytes());
    site.send(3, Query::new().with(NodeRecord::LID, lid(1)).request(Get).as_bytes());
    assert_eq!([(); 3].map(|()| site.receive().unwrap().0), [3, 2, 1].map(lid));
}

#[test]
fn waiting_searches_hold_no_snapshot() {
    let mut site = large(Config::default());
    let subnet = site.scan();
    let routes = Arc::new(site.router.route(&subnet.to_fabric()).unwrap());
    for host in 1..=60 {
        site.administrator.update(&subnet, Some(Arc::clone(&routes)));
        site.send(host, Query::<PathRecord>::new().request(GetTable).as_bytes());
        site.administrator.handle_timeout(site.now);
        assert!(Arc::strong_count(&routes) <= 5, "each snapshot holds the routes");
    }
}

#[test]
fn a_port_that_may_never_acknowledge_gets_its_tables_no_faster_than_they_expire() {
    let mut config = Config::default();
    config.quotas.table_bytes = 200 << 10;
    let mut site = large(config);
    let ports = Query::<PortInfoRecord>::new().request(GetTable);
    (0..5).for_each(|tid| site.send(1, ports.with_tid(tid).as_bytes()));
    assert_eq!(std::iter::from_fn(|| site.receive()).count(), 4);

    site.send(2, ports.as_bytes());
    assert_eq!(site.receive().unwrap().0, lid(2));
    site.now = site.administrator.poll_timeout().unwrap();
    assert_eq!(site.receive().unwrap().0, lid(1));
}

#[test]
fn a_table_that_is_too_large_is_refused() {
    let mut config = Config::default();
    config.quotas.table_bytes = 16 << 10;
    let mut site = large(config);
    let nodes = site.exchange::<NodeRecord>(1, Query::<NodeRecord>::new().request(GetTable));
    let paths = site.exchange::<PathRecord>(1, Query::<PathRecord>::new().request(GetTable));
    assert_eq!((nodes, paths), (Err(SaStatus::NoResources), Err(SaStatus::NoResources)));
    assert_eq!(site.table(1, Query::new().with(PathRecord::SLID, lid(1))).len(), 208);
}

#[test]
fn requests_of_any_content_and_length_do_no_harm() {
    let mut site = Site::on(&fabric(Lmc::from_low_bits(1)), Config::default());
    let mut random = fastrand::Rng::with_seed(5);
    let attributes = [
        1, 3, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20, 0x30, 0x31, 0x33, 0x35, 0x36, 0x38,
        0x3a, 0xf3,
    ];
    let sample = creating(ip_group("224.0.0.9"), 2).request(Set);
    for _ in 0..8000 {
        let mut mad = sample;
        mad.set_method(random.choice([Get, Set, GetTable, GetMulti, Delete]).unwrap());
        if random.bool() {
            mad.set_attribute_id(random.choice(attributes).unwrap());
        }
        for _ in 0..random.usize(..8) {
            mad.as_mut_bytes()[random.usize(48..112)] = random.u8(..) >> random.u8(..8);
        }
        let length = if random.u8(..8) == 0 { random.usize(..256) } else { 256 };
        site.send(random.u16(1..7), &mad.as_bytes()[..length]);
        while site.receive().is_some() {}
    }
    assert_eq!(site.table(1, Query::<NodeRecord>::new()).len(), 7);
}
