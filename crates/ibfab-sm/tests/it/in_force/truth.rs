//! A subnet is up only if every known host is routed and the policy is in force.

use ibfab_route::{Router, Tables};
use ibfab_scan::Change;
use ibfab_sm::{Config, Drain, Event, Mode, Setting, Warning};
use ibfab_wire::smp::MulticastForwardingTable;
use ibfab_wire::{MKey, PortNum};

use crate::hosts::{BROADCAST, Hosts};
use crate::lab::{Lab, secs, small_tree};
use crate::quirks::rewrite;

fn unmet(lab: &Lab) -> &[Warning] {
    let report = lab.manager(0).last_sweep().unwrap();
    assert!(!report.is_up() && !report.to_string().contains("verified"), "{report}");
    &report.unmet
}

#[test]
fn an_m_key_that_a_full_disk_keeps_from_the_ports_is_not_in_force() {
    let mut lab = Lab::new(&small_tree());
    let machine = lab.add_machine(lab.host(0), Config::default().with_m_key(MKey::new(7)));
    lab.machines[machine].is_disk_full = true;
    lab.start(machine, Mode::Daemon);
    lab.run_for(secs(5));
    assert!(matches!(unmet(&lab), [Warning::NotInForce { setting: Setting::MKey, ports: 18, .. }]));

    lab.machines[machine].is_disk_full = false;
    lab.run_for(secs(30));
    assert!(lab.manager(0).last_sweep().unwrap().is_up());
}

#[test]
fn a_refused_drain_is_not_in_force() {
    let mut config = Config::default();
    config.drains.push(Drain::switch("leaf2"));
    let lab = Lab::up(&small_tree(), config);
    assert!(matches!(unmet(&lab), [Warning::DrainRefused { .. }]));
}

#[test]
fn routes_that_an_engine_leaves_out_are_lost() {
    let healthy = Lab::up(&small_tree(), Config::default());
    let (fabric, lost) = (healthy.sim.blueprint(), healthy.lids()[&healthy.host(5)]);
    let tables = fabric.switches().map(|switch| {
        let mut table = healthy.sim.unicast_table(switch.id());
        table[usize::from(lost.get())] = PortNum::NONE.get();
        (switch.guid(), table)
    });
    let router =
        Router::new().with_engines("file").unwrap().with_file_tables(Tables::from_iter(tables));
    let mut lab = Lab::new(fabric);
    lab.launch(lab.host(0), Config::default().with_router(router));
    lab.run_for(secs(5));
    assert_eq!(unmet(&lab), []);
    assert!(lab.manager(0).last_sweep().unwrap().lost_routes > 0);
}

#[test]
fn a_multicast_block_that_a_switch_does_not_apply_is_a_fault() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    rewrite(&mut lab, |_, block: &mut MulticastForwardingTable| *block = Default::default());
    Hosts::all_in(&mut lab, BROADCAST).run_for(&mut lab, secs(15));
    assert!(lab.warnings(0).iter().any(|it| matches!(it, Warning::Unwritten { .. })));
    assert!(!lab.warnings(0).iter().any(|it| matches!(it, Warning::Ignored { .. })));
    assert!(!lab.manager(0).last_sweep().unwrap().is_up());
}

#[test]
fn a_sweep_that_leaves_out_an_unknown_node_says_so_and_claims_no_verification() {
    let mut lab = Lab::new(&small_tree());
    lab.sim.control("silence node12").unwrap();
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(60));
    let line = lab.sweeps(0)[0].to_string();
    assert!(line.starts_with("subnet up (takeover"), "{line}");
    assert!(line.contains("; 1 link(s) lead to nodes that are left out, such as "), "{line}");
    assert!(!line.contains("verified"), "{line}");
}

#[test]
fn a_switch_that_the_first_sweep_leaves_out_is_not_said_to_have_left() {
    let mut lab = Lab::new(&small_tree());
    lab.sim.control("lft spine2 8").unwrap();
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(5));
    assert!(!lab.manager(0).last_sweep().unwrap().problems.is_empty());
    let has_left = |event: &Event| matches!(event, Event::Change(Change::Left(_)));
    assert!(!lab.take_events(0).iter().any(has_left));
}
