//! Joins, and the trees that follow them through cuts and takeovers.

use std::collections::BTreeSet;

use ibfab_mad::Address;
use ibfab_route::check::Checker;
use ibfab_route::multicast::Planner;
use ibfab_route::{Engine, Job, RouteError, Router, Routes};
use ibfab_sm::{Config, Warning};
use ibfab_topo::{Generator, Shape};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{JoinState, McMemberRecord};
use ibfab_wire::smp::{MulticastForwardingTable, SmState};
use ibfab_wire::{Gid, Lid, PKey, Scope, Sl};

use crate::hosts::{BROADCAST, Hosts, ask, branch, membership, tree_in_use};
use crate::lab::{Lab, generate, millis, secs, small_tree, with_priority};

pub(crate) fn ip_group(number: u8, partition: PKey) -> Gid {
    Gid::ipoib_group([239, 0, 0, number].into(), partition, Scope::LINK_LOCAL)
}

fn table_sets(lab: &mut Lab) -> u64 {
    lab.sim.take_stats().sets_of::<MulticastForwardingTable>()
}

fn has_credit_loop(lab: &Lab, mlid: Lid) -> bool {
    let (fabric, routes, tree) =
        (lab.sim.fabric(), Routes::new(lab.tables()), tree_in_use(lab, mlid));
    !Checker::new(&fabric, &routes)
        .with_multicast(Sl::ZERO, &tree)
        .safety()
        .credit_loops()
        .is_empty()
}

fn broadcast_survives_a_cut_and_a_takeover(shape: Shape) {
    let mut lab = Lab::up(&generate(shape), with_priority(2));
    let standby = lab.launch(lab.host(lab.hosts().len() - 1), with_priority(1));
    lab.run_for(secs(5));
    let (mut hosts, mlid) = (Hosts::all_in(&mut lab, BROADCAST), Lid::MIN_MULTICAST);
    let mut settle = |lab: &mut Lab, time| {
        hosts.run_for(lab, time);
        hosts.assert_connected(lab, BROADCAST);
        assert!(!has_credit_loop(lab, mlid));
    };
    settle(&mut lab, millis(300));

    lab.sim.pull_cable(branch(&lab, mlid, lab.host(7))).unwrap();
    settle(&mut lab, millis(300));

    lab.kill(0);
    settle(&mut lab, secs(5));
    assert_eq!(lab.manager(standby).state(), SmState::Master);
    let members = lab.manager(standby).administrator().unwrap().multicast_members(mlid).unwrap();
    assert_eq!(members.ports.len(), lab.hosts().len());

    lab.sim.pull_cable(branch(&lab, mlid, lab.host(7))).unwrap();
    settle(&mut lab, secs(1));
    lab.assert_healthy();
}

#[test]
fn broadcast_survives_on_a_tree() {
    broadcast_survives_a_cut_and_a_takeover(Shape::KAry { radix: 6 });
}

#[test]
fn broadcast_survives_on_a_torus() {
    broadcast_survives_a_cut_and_a_takeover(Shape::Torus {
        dimensions: vec![4, 4],
        hosts_per_switch: 2,
    });
}

#[test]
fn a_burst_of_joins_is_written_together_and_a_takeover_writes_nothing() {
    let mut lab = Lab::up(&small_tree(), with_priority(2));
    lab.launch(lab.host(5), with_priority(1));
    lab.run_for(secs(5));
    assert_eq!(table_sets(&mut lab), 0, "nobody has joined");

    let mut hosts = Hosts::all_in(&mut lab, BROADCAST);
    hosts.run_for(&mut lab, secs(1));
    assert!((5..=12).contains(&table_sets(&mut lab)), "each of six switches is cleared, then set");

    lab.kill(0);
    for _ in 0..60 {
        hosts.run_for(&mut lab, millis(50));
        let trace = lab.sim.trace(lab.host(1), &Address::general(Lid::MIN_MULTICAST));
        assert_eq!(trace.receivers().len(), 11, "packets flow throughout");
    }
    assert_eq!((lab.manager(1).multicast_trees().count(), table_sets(&mut lab)), (1, 0));
}

#[test]
fn groups_spread_over_the_spines_and_go_with_their_members() {
    let (mut lab, mut hosts) = (Lab::up(&small_tree(), Config::default()), Hosts::default());
    let (groups, ends) =
        ((0..40).map(|number| ip_group(number, PKey::DEFAULT)), [lab.host(1), lab.host(9)]);
    for (group, host) in groups.clone().flat_map(|group| ends.map(|host| (group, host))) {
        hosts.membership(&mut lab, host, group, true);
    }
    hosts.run_for(&mut lab, secs(1));
    groups.clone().for_each(|group| hosts.assert_connected(&lab, group));
    let mlids: Vec<_> = groups.clone().map(|group| hosts.mlid(ends[0], group)).collect();
    assert_eq!(
        mlids.iter().map(|&mlid| branch(&lab, mlid, ends[1])).collect::<BTreeSet<_>>().len(),
        2
    );

    groups.for_each(|group| hosts.membership(&mut lab, ends[0], group, false));
    lab.sim.pull_cable(ends[1]).unwrap();
    hosts.run_for(&mut lab, secs(1));
    for switch in lab.sim.blueprint().switches() {
        assert!(mlids.iter().all(|&mlid| lab.sim.multicast_ports(switch.id(), mlid).is_empty()));
    }
}

#[test]
fn a_host_that_left_under_another_master_stays_out() {
    let mut lab = Lab::up(&small_tree(), with_priority(2));
    lab.launch(lab.host(11), with_priority(1));
    let (mut hosts, leaver) = (Hosts::all_in(&mut lab, BROADCAST), lab.host(5));
    hosts.run_for(&mut lab, secs(5));
    lab.pause(0, secs(8));
    hosts.run_for(&mut lab, secs(4));
    hosts.membership(&mut lab, leaver, BROADCAST, false);
    hosts.run_for(&mut lab, secs(15));
    assert_eq!(lab.masters(), [0]);
    hosts.assert_connected(&lab, BROADCAST);
}

#[test]
fn a_member_that_only_sends_gets_no_packets() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let [sender, receiver] = [lab.host(2), lab.host(10)];
    for (host, state) in [(sender, JoinState::SEND_ONLY_FULL), (receiver, JoinState::FULL)] {
        let join = membership(&lab.sim, host, BROADCAST).with(McMemberRecord::JOIN_STATE, state);
        ask(&mut lab, host, Method::Set, join).unwrap();
    }
    let to = Address::general(Lid::MIN_MULTICAST);
    assert!(lab.sim.trace(sender, &to).reaches_only(receiver));
    assert_eq!(lab.sim.trace(receiver, &to).receivers(), []);
}

#[test]
fn a_switch_that_restarts_gets_its_trees_back() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let mut hosts = Hosts::all_in(&mut lab, BROADCAST);
    hosts.run_for(&mut lab, secs(1));
    lab.sim.reboot(lab.sim.blueprint().port(lab.host(7)).peer().unwrap().node().id());
    hosts.run_for(&mut lab, secs(3));
    hosts.assert_connected(&lab, BROADCAST);
}

#[test]
fn a_degraded_cable_is_named_when_it_keeps_its_host_out() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let host = lab.host(4);
    lab.sim.degrade_link(host, "1xSDR".parse().unwrap()).unwrap();
    Hosts::all_in(&mut lab, BROADCAST).run_for(&mut lab, secs(5));
    let [Warning::Administration(refusal)] = lab.warnings(0)[..] else {
        panic!("{}", lab.timeline())
    };
    let name = lab.sim.blueprint().port(host).node().description();
    assert!([name, "2.5 Gb/s", "10 Gb/s"].iter().all(|part| refusal.to_string().contains(part)));
}

/// Stands in for `auto` on a fabric where that leaves no room for multicast, which is too rare to
/// find.
struct Careless;

impl Engine for Careless {
    fn name(&self) -> &str {
        "auto"
    }

    fn route(&self, job: &Job<'_>) -> Result<Routes, RouteError> {
        Router::built_in_engine("minhop").unwrap().route(job)
    }
}

#[test]
fn routes_that_leave_no_room_for_a_broadcast_are_replaced() {
    let cramped_tree = |seed| {
        let generator = Generator::new(Shape::KAry { radix: 4 }).with_cut(0.3).with_seed(seed);
        let fabric = generator.generate().unwrap();
        let (mut lab, mut config) = (Lab::new(&fabric), Config::default());
        config.routing.router = Router::new().with_engine(Careless);
        lab.launch(lab.host(0), config);
        lab.run_for(secs(1));
        let (fabric, routes) = (lab.manager(0).fabric().unwrap(), lab.manager(0).routes().unwrap());
        (!Planner::new(fabric, routes).unwrap().has_room()).then_some(lab)
    };
    let mut lab = (0..100).find_map(cramped_tree).expect("minhop cramps some damaged tree");
    let (mut hosts, before, group) = (Hosts::default(), lab.tables(), ip_group(1, PKey::DEFAULT));
    lab.hosts().into_iter().for_each(|host| hosts.membership(&mut lab, host, group, true));
    hosts.run_for(&mut lab, secs(5));
    hosts.assert_connected(&lab, group);
    assert!(lab.manager(0).multicast_trees().all(|(.., tree)| !tree.may_deadlock()));
    assert!(lab.tables() != before);
    lab.assert_healthy();
}
