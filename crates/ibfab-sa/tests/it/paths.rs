//! PathRecord and MultiPathRecord queries.

use ibfab_route::Router;
use ibfab_sa::{Config, PrefixRoutes, Qos, QosPolicy};
use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{MultiPathRecord, PathRecord as Path, Query, Rate, SaStatus, Selector};
use ibfab_wire::smp::DataVls;
use ibfab_wire::{Gid, Lmc, Mtu, PKey, Sl};

use crate::site::{Site, fabric, gid, lid, partitioned};

fn between(source: u16, destination: u16) -> Query<Path> {
    Query::new().with(Path::SGID, gid(source)).with(Path::DGID, gid(destination))
}

fn with_policy(mut config: Config, policy: &str) -> Config {
    config.qos.insert(Qos::default()).policy = QosPolicy::parse(policy.as_bytes()).unwrap();
    config
}

#[test]
fn a_path_has_the_least_rate_and_mtu_along_its_route() {
    let mut site = Site::new(Config::default());
    let spine_port = site.simulator.lock().find_port("0x14[8]").unwrap();
    site.simulator.lock().set_port_limits(spine_port, Mtu::B1024, DataVls::Eight);
    site.sweep();

    let paths = [1, 2, 3, 4].map(|to| site.get(1, between(1, to)).unwrap());
    assert_eq!(paths.map(|path| path.rate().mbps().unwrap()), [200_000, 200_000, 40_000, 2_500]);
    assert_eq!(paths.map(|path| path.mtu().bytes().unwrap()), [4096, 4096, 1024, 1024]);
    assert_eq!(paths.map(|path| path.lifetime()), [0, 18, 18, 18]);
    assert_eq!(
        (paths[2].slid(), paths[2].dlid(), paths[2].p_key()),
        (lid(1), lid(3), PKey::DEFAULT)
    );
    assert!(paths.iter().all(Path::is_reversible));
}

#[test]
fn selectors_lower_a_limit_or_find_nothing() {
    let mut site = Site::new(Config::default());
    let mut rate = |selector, rate| {
        let query = between(1, 3).with(Path::RATE_SELECTOR, selector).with(Path::RATE, rate);
        site.get(1, query).map(|path| path.rate().mbps().unwrap())
    };
    assert_eq!(rate(Selector::Exactly, Rate::GBPS_10), Ok(10_000));
    assert_eq!(rate(Selector::LessThan, Rate::GBPS_10), Ok(5_000));
    assert_eq!(rate(Selector::GreaterThan, Rate::GBPS_10), Ok(40_000));
    assert_eq!(rate(Selector::Exactly, Rate::MAX), Err(SaStatus::NoRecords));
    assert_eq!(rate(Selector::Exactly, Rate::from_code(63)), Err(SaStatus::InvalidRequest));
}

#[test]
fn ends_must_exist_and_agree() {
    let mut site = Site::new(Config::default());
    assert_eq!(site.get(1, between(1, 9)), Err(SaStatus::NoRecords));
    assert_eq!(site.get(1, between(1, 2).with(Path::DLID, lid(3))), Err(SaStatus::InvalidRequest));
    assert_eq!(site.table(1, Query::new().with(Path::SLID, lid(1))).len(), 7);
    assert_eq!(site.table(1, Query::<Path>::new()).len(), 7 * 7);
}

#[test]
fn without_routes_a_path_query_is_left_to_be_repeated() {
    let mut site = Site::new(Config::default());
    site.administrator.update(&site.scan(), None);
    site.send(1, between(1, 2).request(Method::Get).as_bytes());
    assert_eq!((site.receive(), site.administrator.totals().ignored), (None, 1));
}

#[test]
fn only_ports_that_share_a_partition_get_a_path_or_hear_of_one() {
    let mut site = Site::new(partitioned("a=0xa: 0x102=full, 0x103, 0x105; b=0xb: 0x104=full;"));
    assert_eq!(site.get(2, between(2, 3)).unwrap().p_key(), PKey::new(0x800a));
    assert_eq!(site.get(3, between(3, 2)).unwrap().p_key(), PKey::new(0x000a));
    assert_eq!(site.get(4, between(4, 1)).unwrap().p_key(), PKey::new(0x7fff));
    for (asker, query) in [
        (2, between(2, 4)),
        (3, between(3, 5)),
        (4, between(2, 3)),
        (2, between(2, 3).with(Path::P_KEY, PKey::DEFAULT)),
    ] {
        assert_eq!(site.get(asker, query), Err(SaStatus::NoRecords));
    }
}

#[test]
fn with_an_lmc_paths_that_share_no_lid_come_first() {
    let mut site = Site::on(&fabric(Lmc::from_low_bits(1)), Config::default());
    let paths = site.table(1, between(1, 3));
    let shown = paths.iter().map(|path| (path.slid().get(), path.dlid().get(), path.preference()));
    assert!(shown.eq([(2, 6, 0), (3, 7, 0), (2, 7, 2), (3, 6, 2)]));
    assert_eq!(site.table(1, between(1, 3).with(Path::NUM_PATHS, 3)).len(), 3);
}

#[test]
fn a_multipath_query_for_two_paths_gets_independent_ones() {
    let mut gids = [Gid::ZERO; 11];
    gids[..4].copy_from_slice(&[1, 2, 3, 4].map(gid));
    let query = Query::from_parts(*MultiPathRecord::default().set_gids(gids), MultiPathRecord::SL)
        .with(MultiPathRecord::SGID_COUNT, 2)
        .with(MultiPathRecord::NUM_PATHS, 2);
    let mut site = Site::new(Config::default());
    let mut ask =
        |query: Query<MultiPathRecord>| site.exchange::<Path>(1, query.request(Method::GetMulti));

    assert_eq!(ask(query), Err(SaStatus::InsufficientComponents));
    assert_eq!(ask(query.with(MultiPathRecord::DGID_COUNT, 3)), Err(SaStatus::InvalidGid));
    let paths = ask(query.with(MultiPathRecord::DGID_COUNT, 2)).unwrap();
    assert!(
        paths
            .iter()
            .map(|path| (path.slid(), path.dlid()))
            .eq([(lid(1), lid(3)), (lid(2), lid(4))])
    );
}

#[test]
fn a_foreign_prefix_leads_to_a_router() {
    let mut config = Config::default();
    let file = b"fec0000000000002 0x999 # not here\n0xfec0000000000002 *\n";
    config.prefix_routes = PrefixRoutes::parse(file).unwrap();
    let mut site = Site::new(config);
    let mut path_to = |gid: &str| site.get(1, between(1, 1).with(Path::DGID, gid.parse().unwrap()));

    let path = path_to("fec0:0:0:2::77").unwrap();
    assert_eq!(
        (path.dlid(), path.hop_limit(), path.dgid().to_string()),
        (lid(5), 255, "fec0:0:0:2::77".into())
    );
    assert_eq!(path_to("fec0:0:0:3::77"), Err(SaStatus::NoRecords));
    assert_eq!(PrefixRoutes::parse(b"* *\nfec0 router").unwrap_err().line(), Some(2));
}

const POLICY: &str = r#"
qos-match-rules
    qos-match-rule
        qos-class: 8-11
        qos-level-name: bulk
    end-qos-match-rule
    qos-match-rule
        use: storage, "whoever #asks"
        destination: Storage
        qos-level-name: "Small"
    end-qos-match-rule
end-qos-match-rules
port-groups
    port-group
        name: Storage
        port-name: host3/P1
        partition: disks
    end-port-group
end-port-groups
qos-levels
    qos-level
        name: Bulk
        sl: 1
    end-qos-level
    qos-level
        name: Small
        sl: 2
        mtu-limit: 3
        rate-limit: 2
        packet-life: 9
    end-qos-level
end-qos-levels
qos-ulps
    default: 0
    iser: 3
    ipoib, pkey 0x8007: 4
    any, source-target-port-guid 0x105: 5
end-qos-ulps
"#;

#[test]
fn the_first_rule_of_the_policy_that_fits_gives_the_level() {
    let config = partitioned("Default=0x7fff: ALL=full; disks=6: 0x104; other=7: ALL=full;");
    let mut site = Site::new(with_policy(config, POLICY));
    let mut sl = |query| site.get(1, query).map(|path: Path| path.sl().get());
    assert_eq!(
        [7, 8, 11, 12].map(|class| sl(between(1, 2).with(Path::QOS_CLASS, class))),
        [0, 1, 1, 0].map(Ok)
    );
    assert_eq!([between(1, 3), between(1, 4), between(3, 1)].map(&mut sl), [2, 2, 0].map(Ok));
    assert_eq!(sl(between(1, 2).with(Path::SERVICE_ID, 0x0106_0cbc)), Ok(3));
    assert_eq!(sl(between(1, 2).with(Path::P_KEY, PKey::new(7))), Ok(4));
    assert_eq!([between(1, 5), between(5, 1)].map(&mut sl), [Ok(5), Ok(5)]);
    assert_eq!(sl(between(1, 3).with(Path::SL, Sl::ZERO)), Err(SaStatus::NoRecords));

    let path = site.get(1, between(1, 3)).unwrap();
    assert_eq!((path.mtu(), path.rate(), path.lifetime()), (Mtu::B1024, Rate::MIN, 9));
}

#[test]
fn a_mistake_in_the_policy_is_refused_with_its_line() {
    for (right, wrong, line) in [
        ("qos-level-name: bulk", "qos-level-name: bulky", 5),
        ("destination: Storage", "destination: Disks", 9),
        ("sl: 1", "sl: 16", 23),
        ("        name: Bulk\n", "\n", 21),
        ("end-port-groups", "", 13),
        ("iser: 3", "iscsi: 3", 35),
        ("default: 0", "", 38),
    ] {
        let error = QosPolicy::parse(POLICY.replacen(right, wrong, 1).as_bytes()).unwrap_err();
        assert_eq!(error.line(), Some(line), "{error}");
    }
}

#[test]
fn a_partitions_sl_counts_only_with_qos_and_a_dropped_sl_has_no_path() {
    let mut config = partitioned("Default=0x7fff, sl=2: ALL=full;");
    let sl = |config: &Config| {
        Site::new(config.clone()).get(1, between(1, 2)).map(|path| path.sl().get())
    };
    assert_eq!(sl(&config), Ok(0));
    config.qos = Some(Qos::default());
    assert_eq!(sl(&config), Ok(2));
    config.qos.as_mut().unwrap().set("qos_swe_sl2vl", "0,1,15").unwrap();
    assert_eq!(sl(&config), Err(SaStatus::NoRecords));
}

#[test]
fn paths_take_the_sl_that_routing_chose_and_qos_may_not_claim_it() {
    let shape = Shape::Torus { dimensions: vec![6, 6], hosts_per_switch: 1 };
    let mut fabric = Generator::new(shape).generate().unwrap();
    LidPolicy::new().assign(&mut fabric, &mut LidCache::new()).unwrap();
    let mut site = Site::on(&fabric, Config::default());
    site.router = Router::new().with_vls(4);
    site.sweep();

    let routes = site.router.route(&fabric).unwrap();
    let paths = site.table(1, Query::<Path>::new());
    assert!(paths.iter().any(|path| path.sl() != Sl::ZERO));
    for path in paths {
        let source = fabric.port_by_lid(path.slid()).unwrap();
        let switch = source.peer().unwrap_or(source).node().id().index();
        assert_eq!(path.sl(), routes.sl(switch, path.dlid()));
    }

    let config = with_policy(Config::default(), POLICY);
    assert!(config.check_lanes(routes.vls()).unwrap_err().to_string().contains("\"Bulk\" SL 1"));
    assert_eq!(config.check_lanes(1), Ok(()));
}

#[test]
fn an_inherited_subnet_has_its_paths_before_its_tables_are_read() {
    let mut site = Site::new(Config::default());
    let all = |site: &mut Site| site.table(1, Query::<Path>::new());
    let routed = all(&mut site);
    site.administrator.update_as_routed(&site.scan());
    assert_eq!(all(&mut site), routed);
}
