//! The first sweep, and the one after it.

use ibfab_sim::{IBSIM_IGNORES, Noise, Options};
use ibfab_sm::{Config, Event, Mode, SweepError, Warning};
use ibfab_topo::{Fabric, FabricBuilder, Generator, NodeSpec, Shape};
use ibfab_wire::smp::{DataVls, PortInfo, SlToVlTable, SwitchInfo};
use ibfab_wire::{GidPrefix, Guid, Lid, Lmc, Mtu, PKey, PortNum, Sl};

use crate::lab::{Lab, generate, secs, small_tree};

pub(crate) fn torus() -> Fabric {
    generate(Shape::Torus { dimensions: vec![5, 4], hosts_per_switch: 1 })
}

/// A router, a host with two ports, a host on a spine, a doubled cable and a looped one.
fn odd_fabric() -> Fabric {
    let mut builder = FabricBuilder::new();
    let [left, right, spine] =
        [1, 2, 3].map(|n| builder.add_node(NodeSpec::switch(Guid::new(n << 8), 8)));
    let [twin, high] = [4, 5].map(|n| builder.add_node(NodeSpec::adapter(Guid::new(n << 8), 2)));
    let router = builder.add_node(NodeSpec::router(Guid::new(6 << 8), 1));
    let cables = [
        (twin, 1, left, 1),
        (twin, 2, right, 1),
        (high, 2, spine, 4),
        (router, 1, right, 2),
        (left, 7, spine, 1),
        (left, 8, spine, 2),
        (right, 7, spine, 3),
        (spine, 7, spine, 8),
    ];
    for (near, near_port, far, far_port) in cables {
        builder
            .connect((near, PortNum::new(near_port)), (far, PortNum::new(far_port)), None)
            .unwrap();
    }
    builder.build().unwrap()
}

#[test]
fn every_kind_of_fabric_comes_up_and_a_second_sweep_sets_nothing() {
    let damaged = Generator::new(Shape::KAry { radix: 6 }).with_cut(0.1).generate().unwrap();
    for fabric in [small_tree(), damaged, torus(), odd_fabric()] {
        let mut lab = Lab::up(&fabric, Config::default());
        assert_eq!(lab.sweeps(0).len(), 1, "{}", lab.timeline());
        lab.sim.take_stats();
        lab.tell(0, |manager, now| manager.sweep(now));
        lab.run_for(secs(15));
        assert!(lab.sweeps(0)[1].is_up() && lab.sweeps(0)[1].smps.gets > 0);
        assert_eq!(lab.sim.stats().sets(), 0, "{}", lab.sim.stats());
    }
}

#[test]
fn a_manager_may_sit_on_any_end_port() {
    let fabric = odd_fabric();
    for port in fabric.end_ports() {
        let mut lab = Lab::new(&fabric);
        lab.launch(port.id(), Config::default());
        lab.run_for(secs(5));
        lab.assert_healthy();
    }
}

#[test]
fn two_adapters_back_to_back_are_a_subnet() {
    let mut builder = FabricBuilder::new();
    let ends = [1, 2]
        .map(|n| (builder.add_node(NodeSpec::adapter(Guid::new(n << 8), 1)), PortNum::new(1)));
    builder.connect(ends[0], ends[1], None).unwrap();
    let fabric = builder.build().unwrap();
    let mut lab = Lab::new(&fabric);
    lab.launch(fabric.end_ports().next().unwrap().id(), Config::default());
    lab.run_for(secs(1));
    assert_eq!(lab.sim.inactive_ports(), []);
    assert!(lab.sweeps(0)[0].is_up());
}

#[test]
fn the_fabric_comes_up_in_one_sweep_when_smps_are_lost() {
    let fabric = generate(Shape::KAry { radix: 6 });
    for seed in 0..4 {
        let mut lab = Lab::with_options(&fabric, Options::default().with_seed(seed));
        lab.sim.set_noise(Noise::default().with_loss(0.05));
        let machine = lab.add_machine(lab.host(0), Config::default());
        lab.start(machine, Mode::Once);
        lab.run_until(secs(300), |lab| !lab.is_running(machine)).expect("it ends");
        assert!(lab.sweeps(machine)[0].is_up() && lab.sweeps(machine)[0].smps.retries > 100);
        lab.assert_healthy();
    }
}

#[test]
fn ports_get_what_hardware_needs() {
    let fabric = small_tree();
    let mut lab = Lab::new(&fabric);
    let (own, small) = (lab.host(0), lab.host(5));
    let small_peer = fabric.port(small).peer().unwrap();
    lab.sim.set_port_limits(small, Mtu::B1024, DataVls::Two);
    lab.launch(own, Config::default());
    lab.run_for(secs(5));
    lab.assert_healthy();

    let host = lab.sim.port_info(small);
    assert_eq!((host.gid_prefix(), host.subnet_timeout()), (GidPrefix::LINK_LOCAL, 18));
    assert_eq!((lab.sim.p_keys(small)[0], lab.sim.reregistrations(small)), (PKey::DEFAULT, 1));
    let link =
        |info: PortInfo| (info.neighbor_mtu(), info.operational_vls(), info.overrun_errors());
    for end in [small, small_peer.id()] {
        assert_eq!(link(lab.sim.port_info(end)), (Mtu::B1024, DataVls::Two, 8));
    }
    let queue =
        |port| (lab.sim.port_info(port).hoq_life(), lab.sim.port_info(port).vl_stall_count());
    assert_eq!([queue(small_peer.id()), queue(lab.uplinks(own)[0])], [(16, 7), (18, 7)]);
    let switch = lab.sim.switch_info(small_peer.node().id()).unwrap();
    assert_eq!((switch.linear_fdb_top(), switch.life_time_value()), (Lid::new(18), 18));
    assert_eq!(
        (switch.multicast_fdb_top(), switch.port_state_change()),
        (SwitchInfo::NO_MULTICAST, false)
    );
}

#[test]
fn each_host_gets_an_aligned_block_of_lids() {
    let mut config = Config::default();
    config.addressing.lmc = Lmc::new(2).unwrap();
    let lab = Lab::up(&small_tree(), config);
    for info in lab.hosts().into_iter().map(|host| lab.sim.port_info(host)) {
        assert_eq!((info.lmc().count(), info.lid().get() % 4), (4, 0));
    }
}

#[test]
fn routes_on_several_vls_are_programmed_within_the_vls_that_links_have() {
    let fabric = torus();
    let mut lab = Lab::new(&fabric);
    let trunk = fabric.port(lab.uplinks(lab.host(3))[0]);
    lab.sim.set_port_limits(trunk.id(), Mtu::B4096, DataVls::Two);
    let mut config = Config::default();
    config.routing.router = ibfab_route::Router::new().with_vls(8);
    lab.launch(lab.host(0), config);
    lab.run_for(secs(5));
    lab.assert_healthy();

    let routes = lab.manager(0).routes().unwrap();
    assert_eq!(routes.vls(), 2);
    let map: SlToVlTable = lab.sim.sl_to_vl(PortNum::new(1), trunk.id());
    assert_eq!(Sl::all().map(|sl| map.vl(sl)).collect::<Vec<_>>(), routes.sl_to_vl());
    let served = lab.sim.vl_arbitration(trunk.id())[0].entries();
    assert!((0..2).all(|vl| served.iter().any(|it| it.vl().get() == vl && it.weight() > 0)));
}

#[test]
fn an_ignored_field_is_noted_once_and_set_again_only_after_a_reset() {
    let fabric = small_tree();
    let mut lab = Lab::new(&fabric);
    fabric.nodes().for_each(|node| lab.sim.ignore_port_fields(node.id(), IBSIM_IGNORES).unwrap());
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(5));
    let is_timeout = |warning: &&&Warning| matches!(warning, Warning::Ignored { field, ports: 18, .. } if field == "PortInfo.SubnetTimeOut");
    lab.sim.take_stats();
    lab.tell(0, |manager, now| manager.sweep(now));
    lab.run_for(secs(5));
    assert_eq!(lab.sim.stats().sets(), 0);

    lab.sim.reboot(fabric.port(lab.host(7)).node().id());
    lab.run_for(secs(5));
    lab.assert_healthy();
    assert_eq!(lab.warnings(0).iter().filter(is_timeout).count(), 1, "{}", lab.timeline());
}

#[test]
fn a_new_lmc_for_which_a_table_is_too_small_changes_nothing() {
    let mut lab = Lab::new(&small_tree());
    let leaf = lab.sim.blueprint().port(lab.host(0)).peer().unwrap().node().label();
    lab.sim.control(&format!("lft {} 32", leaf.guid())).unwrap();
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(5));
    let (lids, mut config) = (lab.lids(), Config::default());
    config.addressing.lmc = ibfab_wire::Lmc::from_low_bits(2);
    lab.tell(0, |manager, now| manager.reconfigure(now, config));
    lab.run_for(secs(1));
    match &lab.sweeps(0)[1].error {
        Some(SweepError::TableTooSmall { switch, capacity: 32, needed: 54, .. }) => {
            assert_eq!((switch.node(), lab.lids()), (&leaf, lids));
        }
        error => panic!("{error:?}"),
    }
}

#[test]
fn a_silent_host_costs_only_itself_and_joins_when_it_wakes() {
    let fabric = small_tree();
    let mut lab = Lab::new(&fabric);
    let silent = fabric.port(lab.host(4));
    lab.sim.set_silent(silent.node().id(), true);
    lab.launch(lab.host(0), Config::default());
    lab.run_for(secs(30));
    let report = lab.sweeps(0)[0];
    assert!(report.is_up());
    assert_eq!(
        (report.hosts, report.problems[0].port.number()),
        (11, silent.peer().unwrap().number())
    );
    assert_eq!(lab.warnings(0).len(), 1);

    lab.sim.set_silent(silent.node().id(), false);
    lab.run_for(secs(15));
    lab.assert_healthy();
}

#[test]
fn one_sweep_changes_nothing_under_another_master() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let visitor = lab.add_machine(lab.host(9), crate::lab::with_priority(15));
    lab.sim.take_stats();
    lab.start(visitor, Mode::Once);
    lab.run_for(secs(5));
    assert!(!lab.is_running(visitor) && lab.sweeps(visitor).is_empty());
    assert_eq!((lab.masters(), lab.sim.stats().sets()), (vec![0], 0), "{}", lab.timeline());
}

#[test]
fn a_dry_run_tells_what_a_takeover_would_write() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let visitor = lab.add_machine(lab.host(9), Config::default());
    lab.sim.take_stats();
    lab.start(visitor, Mode::DryRun);
    lab.run_for(secs(5));
    assert_eq!(lab.sim.stats().sets(), 0);
    let events = lab.take_events(visitor);
    let moves_sm_lid = |event: &&Event| matches!(event, Event::WouldWrite { fields, .. } if fields[0] == "MasterSMLID 1 -> 10");
    assert_eq!(events.iter().filter(moves_sm_lid).count(), 18, "{events:?}");
    assert_eq!(events.iter().filter(|it| matches!(it, Event::WouldWrite { .. })).count(), 18);
}

#[test]
fn a_manager_without_a_link_waits_for_one() {
    let mut lab = Lab::new(&small_tree());
    let own = lab.host(0);
    lab.sim.pull_cable(own).unwrap();
    lab.launch(own, Config::default());
    lab.run_for(secs(5));
    assert_eq!((lab.masters(), lab.warnings(0)), (vec![], vec![&Warning::LocalPortDown]));
    lab.sim.restore_cable(own).unwrap();
    lab.run_for(secs(5));
    lab.assert_healthy();
}

#[test]
fn a_restart_keeps_sound_tables_unless_an_engine_is_named() {
    let with_engine = |name| {
        let mut config = Config::default();
        config.routing.router = ibfab_route::Router::new().with_engines(name).unwrap();
        config
    };
    let fabric = generate(Shape::KAry { radix: 4 });
    let by_updn = Lab::up(&fabric, with_engine("updn")).tables();
    let mut lab = Lab::up(&fabric, Config::default());
    assert_ne!(lab.tables(), by_updn);
    for engine in ["updn", "auto"] {
        lab.kill(0);
        lab.machines[0].config = with_engine(engine);
        lab.start(0, Mode::Daemon);
        lab.run_for(secs(5));
        assert_eq!(lab.tables(), by_updn, "{engine}");
    }
}

#[test]
fn a_cable_that_is_pulled_just_after_discovery_is_not_routed_over() {
    let mut lab = Lab::new(&small_tree());
    let mut config = Config::default();
    config.links.max_vls = DataVls::Two;
    lab.launch(lab.host(0), config);
    lab.run_until(secs(1), |lab| lab.masters() == [0]).unwrap();
    lab.sim.pull_cable(lab.uplinks(lab.host(6))[1]).unwrap();
    lab.run_for(secs(5));
    assert_eq!(lab.fault(), None, "{}", lab.timeline());
}

#[test]
fn a_single_sweep_that_is_repeated_sets_nothing() {
    let mut lab = Lab::new(&small_tree());
    let machine = lab.add_machine(lab.host(0), Config::default());
    for _ in 0..2 {
        lab.sim.take_stats();
        lab.start(machine, Mode::Once);
        lab.run_for(secs(5));
    }
    assert!(lab.sweeps(machine)[1].is_up());
    assert_eq!((lab.sim.stats().sets(), lab.sim.reregistrations(lab.host(5))), (0, 1));
}
