//! A site's bad day: switches that die, restart or are slow, tables that are too small, and twins.

use std::net::Ipv6Addr;
use std::time::Duration;

use ibfab_mad::Address;
use ibfab_scan::Obstacle;
use ibfab_sm::{Cause, Config, Drain, Event, Mode, SweepError, Warning};
use ibfab_topo::{NodeId, NodeNames, PortId, Shape};
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{PathRecord, Query, SaStatus};
use ibfab_wire::smp::{MulticastForwardingTable, PortState, SlToVlTable};
use ibfab_wire::{Gid, Guid, Lid, Lmc, PKey, Scope};

use crate::hosts::{Hosts, ask, gid_of, membership};
use crate::lab::{Lab, generate, millis, secs, small_tree, with_priority};
use crate::multicast::ip_group;

/// Less than one timeout of an SMP.
const AT_ONCE: Duration = Duration::from_millis(100);

fn three_tiers() -> Lab {
    Lab::up(&generate(Shape::KAry { radix: 4 }), Config::default())
}

fn wide_tree() -> Lab {
    let shape = Shape::LeafSpine { leaves: 3, spines: 8, hosts_per_leaf: 8, cables_per_pair: 1 };
    Lab::up(&generate(shape), Config::default())
}

fn node_of(lab: &Lab, port: PortId) -> NodeId {
    lab.sim.blueprint().port(port).node().id()
}

pub(crate) fn behind(lab: &Lab, port: PortId) -> NodeId {
    lab.sim.blueprint().port(port).peer().unwrap().node().id()
}

pub(crate) fn control(lab: &mut Lab, verb: &str, node: NodeId, rest: &str) {
    let guid = lab.sim.blueprint().node(node).guid();
    lab.sim.control(&format!("{verb} {guid} {rest}")).unwrap();
}

fn is_active(lab: &Lab, port: PortId) -> bool {
    lab.sim.port_info(port).state() == PortState::Active
}

pub(crate) fn all_reach_all(lab: &Lab, hosts: &[PortId]) -> bool {
    hosts.iter().all(|&to| {
        let address = Address::general(lab.sim.port_info(to).lid());
        hosts.iter().all(|&from| from == to || lab.sim.trace(from, &address).reaches_only(to))
    })
}

#[track_caller]
fn assert_repaired_at_once(lab: &mut Lab, hosts: &[PortId]) {
    lab.run_for(AT_ONCE);
    assert!(all_reach_all(lab, hosts), "{}", lab.timeline());
}

fn obstacles(lab: &Lab) -> Vec<Obstacle> {
    lab.manager(0).last_sweep().unwrap().problems.iter().map(|it| it.obstacle).collect()
}

#[test]
fn any_dead_switch_is_routed_round_without_a_timeout() {
    for switch in three_tiers().sim.blueprint().switches().map(|it| it.id()) {
        let mut lab = three_tiers();
        let mut hosts = lab.hosts();
        if behind(&lab, hosts[0]) != switch {
            hosts.retain(|&host| behind(&lab, host) != switch);
            control(&mut lab, "pull", switch, "");
            assert_repaired_at_once(&mut lab, &hosts);
            assert_eq!(lab.manager(0).smps().retries, 0);
        }
    }
}

#[test]
fn a_repair_does_not_wait_for_balancing_and_the_balance_follows() {
    let mut lab = wide_tree();
    let (hosts, [returning, cut]) =
        (lab.hosts(), [8, 16].map(|it| lab.uplinks(lab.host(it))[it / 8]));
    lab.sim.pull_cable(returning).unwrap();
    lab.run_for(secs(1));
    lab.machines[0].job_time = secs(17);
    lab.sim.restore_cable(returning).unwrap();
    lab.run_for(secs(1));
    assert!(lab.is_routing(0));
    lab.machines[0].job_time = millis(2);
    lab.sim.pull_cable(cut).unwrap();
    assert_repaired_at_once(&mut lab, &hosts);
    lab.run_for(secs(1));
    assert!(lab.is_in_use(returning));
    lab.assert_healthy();
}

#[test]
fn balancing_that_takes_long_goes_on_between_sweeps() {
    let mut config = Config::default();
    config.routing.router = ibfab_route::Router::new().with_engines("updn").unwrap();
    let mut lab = Lab::up(wide_tree().sim.blueprint(), config);
    let (returning, host) = (lab.uplinks(lab.host(8))[1], lab.host(20));
    lab.sim.pull_cable(returning).unwrap();
    lab.run_for(secs(1));
    lab.machines[0].job_time = secs(2);
    lab.sim.restore_cable(returning).unwrap();
    lab.run_for(millis(2500));
    assert!(lab.is_routing(0) && !lab.manager(0).is_sweeping());
    lab.sim.reboot(node_of(&lab, host));
    lab.run_for(AT_ONCE);
    assert!(is_active(&lab, host));
    lab.run_for(secs(2));
    assert!(lab.is_in_use(returning));
    assert_eq!(lab.sweeps(0).last().unwrap().cause, Cause::Balancing, "{}", lab.timeline());
}

#[test]
fn a_repair_does_not_wait_for_a_reroute() {
    let mut lab = wide_tree();
    lab.machines[0].job_time = secs(17);
    lab.tell(0, |manager, now| manager.reroute(now));
    lab.run_for(secs(1));
    lab.machines[0].job_time = millis(2);
    lab.sim.pull_cable(lab.uplinks(lab.host(8))[1]).unwrap();
    let hosts = lab.hosts();
    assert_repaired_at_once(&mut lab, &hosts);
    assert_eq!(
        lab.sweeps(0).last().unwrap().routing.as_ref().unwrap().repair,
        None,
        "it is redone"
    );
}

#[test]
fn a_repair_does_not_wait_for_a_silent_host() {
    let mut lab = three_tiers();
    let mut hosts = lab.hosts();
    let silent = node_of(&lab, hosts.remove(3));
    lab.sim.set_silent(silent, true);
    lab.tell(0, |manager, now| manager.sweep(now));
    lab.run_for(millis(500));
    let spine = behind(&lab, lab.uplinks(hosts[8])[0]);
    control(&mut lab, "pull", spine, "");
    assert_repaired_at_once(&mut lab, &hosts);
    assert!(lab.manager(0).is_sweeping(), "the host is still being asked");
}

#[test]
fn a_slow_switch_stays_in_the_subnet() {
    let mut lab = Lab::new(&small_tree());
    lab.sim.set_agent_delay(behind(&lab, lab.host(7)), millis(1200));
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(120));
    lab.assert_healthy();
    assert_eq!(lab.warnings(0), [] as [&Warning; 0]);
}

#[test]
fn a_switch_whose_lft_is_too_small_is_left_out_and_nobody_is_renumbered() {
    for is_leaf in [false, true] {
        let mut lab = Lab::up(&small_tree(), Config::default());
        let (lids, mut hosts) = (lab.lids(), lab.hosts());
        let small = behind(&lab, if is_leaf { hosts[11] } else { lab.uplinks(hosts[0])[0] });
        hosts.retain(|&host| behind(&lab, host) != small);
        control(&mut lab, "lft", small, "8");
        for restarts in [false, true] {
            if restarts {
                lab.kill(0);
                lab.start(0, Mode::Daemon);
            }
            lab.run_for(secs(25));
            assert!(matches!(obstacles(&lab)[0], Obstacle::SmallLft { capacity: 8, .. }));
            assert!(
                all_reach_all(&lab, &hosts) && hosts.iter().all(|it| lab.lids()[it] == lids[it])
            );
            assert!(!lab.manager(0).last_sweep().unwrap().is_up());
        }
        control(&mut lab, "lft", small, "1024");
        lab.run_for(secs(12));
        lab.assert_healthy();
        assert_eq!(lab.lids(), lids);
    }
}

#[test]
fn a_slightly_small_lft_on_the_managers_own_switch_costs_a_few_hosts_and_is_named() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let own = behind(&lab, lab.host(0));
    control(&mut lab, "lft", own, "16");
    lab.run_for(secs(25));
    let mut hosts = lab.hosts();
    hosts.retain(|&host| is_active(&lab, host));
    let report = lab.manager(0).last_sweep().unwrap();
    assert_eq!((report.switches, hosts.len()), (6, 9), "{}", lab.timeline());
    assert!(all_reach_all(&lab, &hosts) && report.silent.is_empty());
    let own = lab.sim.blueprint().node(own).guid();
    let names_it = |it: &&Warning| matches!(it, Warning::LftFull { switch, .. } if switch.node().guid() == own);
    assert!(lab.warnings(0).iter().any(names_it));
}

#[test]
fn a_tiny_lft_on_the_managers_own_switch_leaves_the_other_leaves_in_service() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (hosts, lids) = (lab.hosts(), lab.lids());
    let own = behind(&lab, hosts[0]);
    control(&mut lab, "lft", own, "8");
    lab.run_for(secs(25));
    assert!(all_reach_all(&lab, &hosts[3..]), "{}", lab.timeline());
    assert!(hosts[3..].iter().all(|host| lab.lids()[host] == lids[host]));
    let error = &lab.manager(0).last_sweep().unwrap().error;
    assert!(matches!(error, Some(SweepError::TableTooSmall { capacity: 8, .. })), "{error:?}");
}

#[test]
fn a_host_for_which_no_lid_is_left_waits_until_another_leaves() {
    let mut lab = Lab::new(&small_tree());
    for switch in lab.sim.blueprint().switches().map(|it| it.id()).collect::<Vec<_>>() {
        lab.sim.set_table_capacity(switch, 96, 1024).unwrap();
    }
    let (mut hosts, mut config) = (lab.hosts(), Config::default());
    let newcomer = hosts.remove(4);
    lab.sim.pull_cable(newcomer).unwrap();
    config.addressing.lmc = Lmc::from_low_bits(3);
    lab.launch(hosts[0], config);
    lab.run_for(secs(5));
    let lids = lab.lids();
    lab.sim.restore_cable(newcomer).unwrap();
    lab.run_for(secs(25));
    assert_eq!(obstacles(&lab), [Obstacle::NoLid(lab.sim.blueprint().port(newcomer).guid())]);
    assert_eq!((lab.lids(), is_active(&lab, newcomer)), (lids, false));
    lab.sim.pull_cable(lab.uplinks(hosts[8])[0]).unwrap();
    assert_repaired_at_once(&mut lab, &hosts);

    lab.sim.pull_cable(hosts[10]).unwrap();
    lab.run_for(secs(1));
    lab.assert_healthy();
}

#[test]
fn of_two_nodes_with_one_guid_the_one_in_service_keeps_its_lid_across_a_restart() {
    for are_switches in [false, true] {
        let mut lab = three_tiers();
        let (mut hosts, lids) = (lab.hosts(), lab.lids());
        // The newcomer is nearer to the manager, and so is found first.
        let [twin, original] = match are_switches {
            true => [2, 15].map(|it| behind(&lab, hosts[it])),
            false => [1, 15].map(|it| node_of(&lab, hosts[it])),
        };
        hosts.retain(|&host| ![node_of(&lab, host), behind(&lab, host)].contains(&twin));
        let guid = lab.sim.blueprint().node(original).guid().to_string();
        control(&mut lab, "twin", twin, &guid);
        lab.run_for(secs(15));
        lab.kill(0);
        lab.start(0, Mode::Daemon);
        lab.run_for(secs(25));
        assert!(all_reach_all(&lab, &hosts), "{}", lab.timeline());
        assert!(hosts.iter().all(|host| lab.lids()[host] == lids[host]));
        assert!(matches!(obstacles(&lab)[0], Obstacle::DuplicateGuid(_)));
    }
}

#[test]
fn a_twin_does_not_take_the_lid_of_a_host_whose_link_restarted_while_there_was_no_manager() {
    for [twin, original] in [[1, 10], [10, 1]] {
        let mut lab = Lab::up(&small_tree(), Config::default());
        let ([twin, original], lids) = ([twin, original].map(|it| lab.host(it)), lab.lids());
        let [node, guid] = [twin, original].map(|port| node_of(&lab, port));
        let guid = lab.sim.blueprint().node(guid).guid().to_string();
        control(&mut lab, "twin", node, &guid);
        lab.run_for(secs(15));
        let report = lab.manager(0).last_sweep().unwrap();
        assert_eq!((report.inactive.len(), report.silent.len()), (1, 0), "{}", lab.timeline());

        lab.kill(0);
        lab.sim.pull_cable(original).unwrap();
        lab.sim.restore_cable(original).unwrap();
        lab.start(0, Mode::Daemon);
        lab.run_for(secs(25));
        assert_eq!([original, twin].map(|port| is_active(&lab, port)), [true, false]);
        assert_eq!(lab.lids()[&original], lids[&original]);
    }
}

#[test]
fn the_larger_of_two_subnets_keeps_its_lids_whoever_becomes_master() {
    for (larger, smaller) in [(8, 4), (4, 8)] {
        let mut lab = Lab::new(&small_tree());
        let (hosts, joints) = (lab.hosts(), lab.uplinks(lab.host(11)));
        joints.iter().for_each(|&port| _ = lab.sim.pull_cable(port).unwrap());
        lab.launch(hosts[0], with_priority(larger));
        lab.launch(hosts[11], with_priority(smaller));
        lab.run_for(secs(5));
        let before = lab.lids();
        lab.sim.restore_cable(joints[0]).unwrap();
        lab.run_for(secs(5));
        lab.assert_healthy();
        let after = lab.lids();
        assert!(hosts[..9].iter().all(|host| after[host] == before[host]), "{}", lab.timeline());
        assert!(hosts[9..].iter().all(|host| after[host] != before[host]));
    }
}

#[test]
fn multicast_goes_round_a_small_mft_and_a_join_behind_one_is_refused() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    for small in [lab.uplinks(lab.host(0))[0], lab.host(4)].map(|port| behind(&lab, port)) {
        control(&mut lab, "mft", small, "2");
    }
    lab.run_for(secs(12));
    let (mut hosts, groups) = (Hosts::default(), (0..8).map(|it| ip_group(it, PKey::DEFAULT)));
    for (group, host) in groups.clone().flat_map(|group| [1, 7, 10].map(|host| (group, host))) {
        let port = lab.host(host);
        hosts.membership(&mut lab, port, group, true);
    }
    hosts.run_for(&mut lab, secs(1));
    groups.for_each(|group| hosts.assert_connected(&lab, group));
    let host = lab.host(4);
    let join = membership(&lab.sim, host, ip_group(7, PKey::DEFAULT));
    assert_eq!(ask(&mut lab, host, Method::Set, join), Err(SaStatus::NoResources));
    lab.assert_healthy();
}

#[test]
fn solicited_node_groups_leave_room_under_the_smallest_mft() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (far, near, mut hosts) = (lab.host(1), lab.host(10), Hosts::default());
    let small = behind(&lab, near);
    control(&mut lab, "mft", small, "32");
    lab.run_for(secs(12));
    let solicited = |host: u16| {
        let address = Ipv6Addr::new(0xff02, 0, 0, 0, 0, 1, 0xff00, host);
        Gid::ipoib_group(address.into(), PKey::DEFAULT, Scope::LINK_LOCAL)
    };
    (0..100).for_each(|it| hosts.membership(&mut lab, far, solicited(it), true));
    hosts.run_for(&mut lab, secs(1));
    for group in [ip_group(1, PKey::DEFAULT), solicited(99)] {
        [far, near].into_iter().for_each(|host| hosts.membership(&mut lab, host, group, true));
        hosts.run_for(&mut lab, secs(1));
        assert!(
            lab.manager(0).administrator().unwrap().group(group).unwrap().mlid().get() < 0xc020
        );
    }
    assert!(!lab.warnings(0).iter().any(|it| matches!(it, Warning::Administration(_))));
}

#[test]
fn members_that_a_smaller_mft_cuts_off_are_reported() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (all, mut hosts) = (lab.hosts(), Hosts::default());
    for (group, host) in (0..40).flat_map(|group| [(group, 3), (group, 9)]) {
        hosts.membership(&mut lab, all[host], ip_group(group, PKey::DEFAULT), true);
    }
    hosts.run_for(&mut lab, secs(1));
    let cut_off = |lab: &Lab| {
        lab.warnings(0).into_iter().find_map(|warning| match warning {
            Warning::Administration(ibfab_sa::Event::CutOff { memberships, .. }) => {
                Some(*memberships)
            }
            _ => None,
        })
    };
    for uplink in lab.uplinks(all[0]) {
        assert_eq!(cut_off(&lab), None);
        let spine = behind(&lab, uplink);
        control(&mut lab, "mft", spine, "32");
        hosts.run_for(&mut lab, secs(12));
    }
    // The broadcast group has the first LID, so nine groups of two lie beyond the 32nd.
    assert_eq!(cut_off(&lab), Some(18), "{}", lab.timeline());
}

#[test]
fn multicast_fdb_top_rises_before_a_block_under_it_is_written() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (host, mut hosts) = (lab.host(1), Hosts::default());
    hosts.membership(&mut lab, host, ip_group(1, PKey::DEFAULT), true);
    hosts.run_for(&mut lab, millis(1));
    let is_written = |lab: &Lab| lab.sim.stats().sets_of::<MulticastForwardingTable>() > 0;
    lab.run_until(secs(1), is_written).unwrap();
    let top = lab.sim.switch_info(behind(&lab, host)).unwrap().multicast_fdb_top();
    assert_eq!(top, Lid::new(0xc01f));
}

#[test]
fn trees_are_repaired_after_unicast_and_off_the_managers_thread() {
    let mut lab = wide_tree();
    let (all, mut hosts) = (lab.hosts(), Hosts::default());
    let groups = (0..16).map(|it| ip_group(it, PKey::DEFAULT));
    for (group, host) in groups.clone().flat_map(|group| [1, 9, 17].map(|host| (group, host))) {
        hosts.membership(&mut lab, all[host], group, true);
    }
    hosts.run_for(&mut lab, secs(1));
    let trees = |lab: &Lab| Vec::from_iter(lab.manager(0).multicast_trees().map(|it| it.2.clone()));
    let (before, cut) = (trees(&lab), lab.uplinks(all[9])[0]);
    lab.machines[0].job_time = millis(80);
    lab.sim.pull_cable(cut).unwrap();
    assert_repaired_at_once(&mut lab, &all);
    assert!(lab.is_routing(0) && trees(&lab) == before);

    hosts.run_for(&mut lab, secs(1));
    groups.for_each(|group| hosts.assert_connected(&lab, group));
    assert!(
        before
            .iter()
            .zip(trees(&lab))
            .all(|(old, new)| old.ports().contains(&cut) != (*old == new))
    );
}

#[test]
fn a_host_that_is_told_to_register_again_gets_its_paths() {
    for vls in [1, 2] {
        let with_vls = |mut config: Config| {
            config.routing.router = ibfab_route::Router::new().with_vls(vls);
            config
        };
        let mut lab = Lab::up(&small_tree(), with_vls(with_priority(2)));
        let standby = lab.launch(lab.host(11), with_vls(with_priority(1)));
        lab.run_for(secs(5));
        let (host, peer) = (lab.host(4), lab.host(8));
        let told = lab.sim.reregistrations(host);
        lab.machines[standby].job_time = secs(6);
        lab.kill(0);
        lab.run_until(secs(10), |lab| lab.sim.reregistrations(host) > told).unwrap();
        let path = Query::new().with(PathRecord::SGID, gid_of(&lab.sim, host));
        let path = path.with(PathRecord::DGID, gid_of(&lab.sim, peer));
        assert_eq!(ask(&mut lab, host, Method::Get, path).unwrap().dlid(), lab.lids()[&peer]);
    }
}

#[test]
fn a_switch_that_offers_it_gets_its_sl_to_vl_maps_in_one_set() {
    let (mut lab, mut config) = (Lab::new(&small_tree()), Config::default());
    config.administration.qos = Some(ibfab_sa::Qos::default());
    let (plain, narrow) = (behind(&lab, lab.host(3)), lab.host(7));
    lab.sim.set_optimized_sl_to_vl(plain, false).unwrap();
    lab.sim.set_port_limits(narrow, ibfab_wire::Mtu::B4096, ibfab_wire::smp::DataVls::Two);
    lab.launch(lab.host(0), config);
    lab.run_for(secs(5));
    lab.assert_healthy();
    let (hosts, pairs_of_the_plain, optimized, exceptions) = (12, 6 * 6, 5, 1);
    assert_eq!(
        lab.sim.stats().sets_of::<SlToVlTable>(),
        hosts + pairs_of_the_plain + optimized + exceptions
    );
    for host in lab.sim.blueprint().host_ports() {
        let (exit, map) =
            (host.peer().unwrap(), lab.sim.sl_to_vl(ibfab_wire::PortNum::MANAGEMENT, host.id()));
        assert!(
            exit.node().ports().all(|input| lab.sim.sl_to_vl(input.number(), exit.id()) == map)
        );
    }
}

#[test]
fn a_switch_that_restarts_is_not_damped() {
    let mut lab = wide_tree();
    let (leaf, uplinks) = (behind(&lab, lab.host(8)), lab.uplinks(lab.host(8)));
    for is_gradual in [false, true].repeat(3) {
        for &uplink in uplinks.iter().filter(|_| is_gradual) {
            lab.sim.pull_cable(uplink).unwrap();
            lab.run_for(millis(100));
        }
        lab.sim.reboot(leaf);
        uplinks.iter().for_each(|&uplink| _ = lab.sim.restore_cable(uplink));
        lab.run_for(secs(6));
    }
    assert_eq!(lab.manager(0).holds(lab.sim.now()), []);
    assert!(uplinks.iter().all(|&uplink| lab.is_in_use(uplink)));
}

#[test]
fn damping_holds_a_quarter_of_a_switchs_uplinks() {
    let mut lab = wide_tree();
    let uplinks = lab.uplinks(lab.host(8));
    for &cable in uplinks[..5].repeat(3).iter() {
        lab.sim.pull_cable(cable).unwrap();
        lab.run_for(millis(200));
        lab.sim.restore_cable(cable).unwrap();
        lab.run_for(millis(200));
    }
    assert_eq!(uplinks.iter().filter(|&&uplink| !lab.is_in_use(uplink)).count(), 2);
    assert_eq!(lab.take_events(0).iter().filter(|it| matches!(it, Event::Held(_))).count(), 2);
}

#[test]
fn trap_145_refreshes_the_node_info() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (node, image) = (node_of(&lab, lab.host(5)), Guid::new(0x5157e4));
    lab.sim.set_system_image_guid(node, image);
    lab.run_for(AT_ONCE);
    let subnet = lab.manager(0).subnet();
    let device = subnet.device_by_guid(lab.sim.blueprint().node(node).guid()).unwrap();
    assert_eq!(subnet[device].info().system_image_guid(), image);
}

#[test]
fn events_name_nodes_by_the_node_name_map() {
    let (mut lab, mut config) = (Lab::new(&small_tree()), Config::default());
    let [cut, drained] = [3, 6].map(|host| lab.uplinks(lab.host(host))[0]);
    let spine = lab.sim.blueprint().node(behind(&lab, cut)).guid();
    config.node_names = NodeNames::parse(format!("{spine} \"rack 7\"").as_bytes()).0.into();
    let drained = lab.sim.blueprint().port(drained);
    config.drains = vec![Drain::cable(drained.node().description(), drained.number())];
    lab.launch(lab.host(0), config);
    lab.run_for(secs(5));
    lab.sim.pull_cable(cut).unwrap();
    lab.run_for(secs(1));
    for kind in ["holding", "trap 128", "link down"] {
        assert!(
            lab.timeline().lines().any(|it| it.contains(kind) && it.contains("rack 7")),
            "{kind}"
        );
    }
    assert_eq!(lab.tell(0, |manager, now| manager.release(now, Some("rack 7"), None)).len(), 1);
}
