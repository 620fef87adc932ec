//! A master keeps a changing fabric up.

use ibfab_route::Routes;
use ibfab_route::check::Checker;
use ibfab_sm::{Cause, Config};
use ibfab_topo::Shape;
use ibfab_wire::smp::{DataVls, LinearForwardingTable};
use ibfab_wire::{Lid, PortNum};

use crate::lab::{Lab, generate, millis, secs, small_tree};

fn worst_load(lab: &Lab) -> u64 {
    Checker::new(&lab.sim.fabric(), &Routes::new(lab.tables())).loads().worst()
}

#[test]
fn a_cut_is_repaired_from_its_trap_and_its_return_restores_the_balance() {
    let mut lab = Lab::up(&generate(Shape::KAry { radix: 6 }), Config::default());
    let (cable, lids, balanced) = (lab.uplinks(lab.host(30))[0], lab.lids(), worst_load(&lab));
    lab.sim.pull_cable(cable).unwrap();
    lab.run_for(millis(50));
    lab.assert_healthy();
    let [first, repair] = lab.sweeps(0)[..] else { panic!("{}", lab.timeline()) };
    let moved = repair.routing.as_ref().unwrap().repair.unwrap().moved;
    assert_eq!((repair.cause, moved), (Cause::Trap, 0));
    assert!(repair.smps.gets * 20 < first.smps.gets, "{repair}");

    lab.sim.restore_cable(cable).unwrap();
    lab.run_for(secs(1));
    lab.assert_healthy();
    assert_eq!((lab.lids(), worst_load(&lab)), (lids, balanced));
}

#[test]
fn a_cut_on_the_managers_own_path_is_repaired() {
    for uplink in 0..2 {
        let mut lab = Lab::up(&small_tree(), Config::default());
        lab.sim.pull_cable(lab.uplinks(lab.host(0))[uplink]).unwrap();
        lab.run_for(millis(50));
        lab.assert_healthy();
    }
}

#[test]
fn the_light_sweep_finds_what_no_trap_reported() {
    let mut config = Config::default();
    config.sweeps.acts_on_traps = false;
    let mut lab = Lab::up(&small_tree(), config);
    lab.sim.pull_cable(lab.uplinks(lab.host(6))[1]).unwrap();
    lab.run_for(secs(4));
    assert!(lab.fault().is_some());
    lab.run_for(secs(2));
    lab.assert_healthy();
    assert_eq!(lab.sweeps(0)[1].cause, Cause::LightSweep);
}

#[test]
fn a_host_that_restarts_costs_no_table_write() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (host, lids) = (lab.host(7), lab.lids());
    lab.sim.take_stats();
    lab.sim.pull_cable(host).unwrap();
    lab.run_for(secs(1));
    lab.sim.reboot(lab.sim.blueprint().port(host).node().id());
    lab.sim.restore_cable(host).unwrap();
    lab.run_for(secs(1));
    lab.assert_healthy();
    assert_eq!((lab.lids(), lab.sim.stats().sets_of::<LinearForwardingTable>()), (lids, 0));
}

#[test]
fn hosts_that_swap_places_keep_their_lids() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (hosts, lids) = ([lab.host(2), lab.host(10)], lab.lids());
    let sockets = hosts.map(|host| lab.sim.pull_cable(host).unwrap());
    lab.sim.add_cable(hosts[0], sockets[1]).unwrap();
    lab.sim.add_cable(hosts[1], sockets[0]).unwrap();
    lab.run_for(secs(5));
    lab.assert_healthy();
    assert_eq!((lab.lids(), lab.warnings(0)), (lids, vec![]));
}

#[test]
fn a_leaf_that_leaves_and_restarts_returns_with_its_lids() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (uplinks, lids) = (lab.uplinks(lab.host(9)), lab.lids());
    uplinks.iter().for_each(|&port| _ = lab.sim.pull_cable(port).unwrap());
    lab.run_for(secs(15));
    assert_eq!(lab.sweeps(0).last().map(|report| (report.switches, report.hosts)), Some((5, 9)));
    for port in [uplinks[0], lab.host(9), lab.host(10)] {
        lab.sim.reboot(lab.sim.blueprint().port(port).node().id());
    }
    uplinks.iter().for_each(|&port| _ = lab.sim.restore_cable(port).unwrap());
    lab.run_for(secs(5));
    lab.assert_healthy();
    assert_eq!(lab.lids(), lids);
}

#[test]
fn any_switch_may_restart() {
    let fabric = small_tree();
    for switch in fabric.switches() {
        let mut lab = Lab::up(&fabric, Config::default());
        let lids = lab.lids();
        lab.sim.reboot(switch.id());
        lab.run_for(secs(12));
        lab.assert_healthy();
        assert_eq!(lab.lids(), lids);
    }
}

#[test]
fn the_audit_undoes_a_strangers_write() {
    let mut config = Config::default();
    config.sweeps.interval = None;
    let mut lab = Lab::up(&small_tree(), config);
    let (switch, tables) = (lab.sim.blueprint().switches().nth(3).unwrap().id(), lab.tables());
    lab.sim.overwrite_route(switch, Lid::new(5), PortNum::NONE).unwrap();
    lab.run_for(secs(610));
    assert_eq!((lab.tables(), lab.sweeps(0)[1].cause), (tables, Cause::Audit));
}

#[test]
fn a_cut_during_routing_is_not_lost() {
    let mut lab = Lab::up(&generate(Shape::KAry { radix: 6 }), Config::default());
    lab.machines[0].job_time = millis(500);
    for host in [20, 40] {
        lab.sim.pull_cable(lab.uplinks(lab.host(host))[0]).unwrap();
        lab.run_for(millis(100));
    }
    lab.run_for(secs(4));
    lab.assert_healthy();
}

#[test]
fn fewer_vls_restart_the_links_of_hosts() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let mut config = Config::default();
    config.links.max_vls = DataVls::Two;
    lab.tell(0, |manager, now| manager.reconfigure(now, config));
    let host = lab.host(4);
    let was_restarted = |lab: &Lab| lab.sim.inactive_ports().contains(&host);
    assert!(lab.run_until(secs(1), was_restarted).is_some());
    lab.run_for(secs(5));
    lab.assert_healthy();
    assert_eq!(lab.sim.port_info(host).operational_vls(), DataVls::Two);
}
