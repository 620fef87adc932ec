//! Partitions, QoS and alias GUIDs, by what the simulated nodes hold and let through.

use ibfab_mad::Address;
use ibfab_sa::{Enforcement, Partitions, Qos, QosPolicy};
use ibfab_sm::{Config, SweepError, Warning};
use ibfab_topo::PortId;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{GuidInfoRecord, PathRecord, Query, SaStatus};
use ibfab_wire::smp::{PKeyTable, SlToVlTable, VlArbitrationTable};
use ibfab_wire::{Gid, PKey, PortNum, Sl};

use crate::hosts::{Hosts, ask, gid_of, index_of, send};
use crate::lab::{Lab, millis, secs, small_tree, with_priority};

const RED: PKey = PKey::new(0x8001);

/// In `file`, `@3` stands for the GUID of host 3.
fn partitioned(mut config: Config, file: &str) -> Config {
    let fabric = small_tree();
    let hosts = ibfab_route::host_order(&fabric).into_iter().enumerate().rev();
    let file = hosts.fold(file.to_owned(), |file, (number, host)| {
        file.replace(&format!("@{number}"), &host.guid().to_string())
    });
    config.administration.partitions = Partitions::parse(file.as_bytes()).unwrap();
    config
}

fn keys(lab: &Lab, port: PortId) -> Vec<u16> {
    lab.sim.p_keys(port).iter().take(4).map(|key| key.get()).collect()
}

fn guard(lab: &Lab, host: PortId) -> PortId {
    lab.sim.blueprint().port(host).peer().unwrap().id()
}

fn path(lab: &Lab, from: PortId, to: PortId) -> Query<PathRecord> {
    Query::new()
        .with(PathRecord::SGID, gid_of(&lab.sim, from))
        .with(PathRecord::DGID, gid_of(&lab.sim, to))
}

fn reaches(lab: &Lab, from: PortId, to: PortId, partition: PKey) -> bool {
    let mut address = Address::general(lab.sim.port_info(to).lid());
    address.p_key_index = index_of(&lab.sim, from, partition);
    lab.sim.trace(from, &address).reaches_only(to)
}

#[test]
fn without_a_policy_no_table_of_one_is_written() {
    let lab = Lab::up(&small_tree(), Config::default());
    let stats = lab.sim.stats();
    assert_eq!(stats.sets_of::<SlToVlTable>() + stats.sets_of::<VlArbitrationTable>(), 0);
    assert!(stats.sets_of::<PKeyTable>() <= 18, "at most one for each end port");
    assert!(!lab.sim.port_info(guard(&lab, lab.host(1))).enforces_inbound());
}

#[test]
fn hosts_in_different_partitions_get_no_path_and_no_packet() {
    let file = "red=1, defmember=full: @1, @4; blue=2, defmember=full: @7;";
    let mut lab = Lab::up(&small_tree(), partitioned(Config::default(), file));
    let [red, also_red, blue] = [1, 4, 7].map(|host| lab.host(host));
    assert_eq!([keys(&lab, red), keys(&lab, guard(&lab, red))], [[0x7fff, 0x8001, 0, 0]; 2]);
    let guard = lab.sim.port_info(guard(&lab, blue));
    assert!(guard.enforces_inbound() && guard.enforces_outbound());

    let [within, across] = [also_red, blue].map(|to| path(&lab, red, to));
    assert_eq!(ask(&mut lab, red, Method::Get, within).unwrap().p_key(), RED);
    assert_eq!(ask(&mut lab, red, Method::Get, across), Err(SaStatus::NoRecords));
    assert!(reaches(&lab, red, also_red, RED));
    assert!(!reaches(&lab, red, blue, RED) && !reaches(&lab, red, blue, PKey::DEFAULT));
}

#[test]
fn a_reload_keeps_indexes_and_ends_memberships_that_it_forbids() {
    let file = "red=1, ipoib, defmember=full: @1, @4, @7; blue=2, defmember=full: @1;";
    let (mut lab, mut hosts) =
        (Lab::up(&small_tree(), partitioned(Config::default(), file)), Hosts::default());
    let (members, group) = ([1, 4, 7].map(|host| lab.host(host)), Gid::ipoib_broadcast(RED));
    members.into_iter().for_each(|host| hosts.membership(&mut lab, host, group, true));
    hosts.run_for(&mut lab, secs(1));
    hosts.assert_connected(&lab, group);

    let file = "red=1, ipoib, defmember=full: @4, @7; blue=2: @1; green=3: @1;";
    lab.tell(0, |manager, now| manager.reconfigure(now, partitioned(Config::default(), file)));
    hosts.run_for(&mut lab, secs(1));
    assert_eq!(keys(&lab, members[0]), [0x7fff, 0, 0x0002, 0x0003]);
    let leaf = lab.sim.blueprint().port(guard(&lab, members[0])).node().id();
    assert_eq!(lab.sim.multicast_ports(leaf, hosts.mlid(members[1], group)), []);

    let mut open = Config::default();
    open.administration.partitions = Partitions::open();
    lab.tell(0, |manager, now| manager.reconfigure(now, open));
    lab.run_for(secs(1));
    assert!(reaches(&lab, members[0], members[1], PKey::DEFAULT));
    lab.assert_healthy();
}

#[test]
fn limited_hosts_reach_a_new_master_that_was_one_of_them() {
    let file = "red=1, ipoib, defmember=full: @1, @4, @7;";
    let mut lab = Lab::up(&small_tree(), partitioned(with_priority(2), file));
    lab.launch(lab.host(10), partitioned(with_priority(1), file));
    let (mut hosts, group) = (Hosts::default(), Gid::ipoib_broadcast(RED));
    [1, 4, 7]
        .map(|host| lab.host(host))
        .into_iter()
        .for_each(|host| hosts.membership(&mut lab, host, group, true));
    hosts.run_for(&mut lab, secs(5));
    lab.kill(0);
    hosts.run_for(&mut lab, secs(2));
    hosts.assert_connected(&lab, group);
    assert_eq!([0, 10].map(|host| keys(&lab, lab.host(host))[0]), [0x7fff, 0xffff]);
}

#[test]
fn enforcement_can_be_asked_for_and_a_table_that_is_too_small_is_reported() {
    let mut config = Config::default();
    config.administration.enforcement = Enforcement::Inbound;
    let lab = Lab::up(&small_tree(), config);
    let info = lab.sim.port_info(guard(&lab, lab.host(1)));
    assert!(info.enforces_inbound() && !info.enforces_outbound());

    let crowded: String = (1..200).map(|key| format!("p{key}={key}: @1;\n")).collect();
    let lab = Lab::up(&small_tree(), partitioned(Config::default(), &crowded));
    let [Warning::PKeyTableFull { ports: 2, left_out, .. }] = lab.warnings(0)[..] else {
        panic!("{}", lab.timeline())
    };
    assert_eq!(left_out[0].1.len() + lab.sim.p_keys(lab.host(1)).len(), 200);
    assert!(lab.sim.port_info(guard(&lab, lab.host(1))).enforces_inbound());
    assert!(!lab.manager(0).last_sweep().unwrap().is_up());
    assert_eq!(keys(&lab, lab.host(1))[0], 0x7fff, "the default partition comes first");
}

fn with_qos() -> Config {
    let mut qos = Qos::default();
    let settings =
        [("qos_high_limit", "6"), ("qos_vlarb_low", "1:128,9:64"), ("qos_ca_sl2vl", "0,1,1,15")];
    settings.into_iter().for_each(|(key, value)| qos.set(key, value).unwrap());
    qos.policy = QosPolicy::parse(b"qos-ulps\ndefault: 2\nend-qos-ulps").unwrap();
    let mut config = Config::default();
    config.administration.qos = Some(qos);
    config
}

#[test]
fn qos_reaches_the_ports_and_the_paths_and_costs_a_later_sweep_little() {
    let mut lab = Lab::up(&small_tree(), with_qos());
    let (host, other) = (lab.host(1), lab.host(8));
    let map = |port| lab.sim.sl_to_vl(PortNum::MANAGEMENT, port).as_bytes()[..2].to_vec();
    assert_eq!([map(host), map(guard(&lab, host))], [[0x01, 0x1f], [0x01, 0x23]]);
    for port in [host, guard(&lab, host)] {
        assert_eq!(lab.sim.vl_arbitration(port)[0].as_bytes()[..6], [1, 128, 1, 64, 0, 0]);
        assert_eq!(lab.sim.port_info(port).vl_high_limit(), 6);
    }
    let query = path(&lab, host, other);
    assert_eq!(ask(&mut lab, host, Method::Get, query).unwrap().sl(), Sl::from_low_bits(2));

    lab.tell(0, |manager, now| manager.sweep(now));
    lab.run_for(secs(1));
    let switches = 6;
    assert_eq!(
        lab.sweeps(0).last().unwrap().smps.sets,
        switches,
        "their maps are not read, but set"
    );
}

#[test]
fn qos_that_claims_the_sls_of_routing_is_an_error() {
    let (mut lab, mut config) = (Lab::new(&small_tree()), with_qos());
    config.routing.router = ibfab_route::Router::new().with_vls(4);
    assert!(config.check().unwrap_err().to_string().contains("qos_sl2vl"));
    lab.launch(lab.host(0), config);
    lab.run_for(secs(5));
    assert!(matches!(lab.sweeps(0)[0].error, Some(SweepError::Config(_))));
}

#[test]
fn a_number_too_large_for_its_register_is_an_error() {
    let (mut lab, mut config) = (Lab::new(&small_tree()), Config::default());
    config.protection.level = 4;
    lab.launch(lab.host(0), config);
    lab.run_for(secs(5));
    let error = lab.sweeps(0)[0].error.as_ref().unwrap().to_string();
    assert_eq!(error, "protection.level is 4, but can be at most 3");
}

#[test]
fn an_alias_is_written_to_its_port() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let host = lab.host(3);
    let record = *GuidInfoRecord::default().set_lid(lab.sim.port_info(host).lid());
    let mask = GuidInfoRecord::LID | GuidInfoRecord::BLOCK | GuidInfoRecord::GUIDS.element(2);
    let granted =
        ask(&mut lab, host, Method::Set, Query::from_parts(record, mask)).unwrap().table();
    assert_eq!(
        (lab.sim.guids(host)[2], lab.sim.guids(host)[2].oui()),
        (granted.guids()[2], 0x1405)
    );
    ask(&mut lab, host, Method::Delete, Query::from_parts(record, mask)).unwrap();
    assert_eq!(lab.sim.guids(host)[2].get(), 0);
}

#[test]
fn under_a_storm_of_queries_the_master_stays_and_repairs_a_cut() {
    let mut lab = Lab::up(&small_tree(), with_priority(2));
    let standby = lab.launch(lab.host(11), with_priority(1));
    lab.run_for(secs(5));
    let askers: Vec<_> = lab.hosts().into_iter().map(|host| (host, lab.sim.attach(host))).collect();
    let (cut, mut answers) = (lab.uplinks(lab.host(4))[0], 0);
    for round in 0..200 {
        for &(host, client) in &askers {
            let everything = Query::new().with(PathRecord::SGID, gid_of(&lab.sim, host));
            for request in [
                path(&lab, host, askers[0].0).request(Method::Get),
                everything.request(Method::GetTable),
            ] {
                send(&mut lab.sim, client, host, request.with_tid(round));
            }
            answers += std::iter::from_fn(|| lab.sim.receive(client, &mut Vec::new())).count();
        }
        if round == 50 {
            lab.sim.pull_cable(cut).unwrap();
        }
        lab.run_for(millis(10));
    }
    assert!(answers > 2 * 12 * 190 && !lab.is_in_use(cut) && !lab.masters().contains(&standby));
    lab.assert_healthy();
}
