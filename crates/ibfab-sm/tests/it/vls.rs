//! Routes whose VL changes at each hop, on the simulator.

use std::cell::{Cell, RefCell};

use ibfab_policy::Qos;
use ibfab_route::check::Checker;
use ibfab_route::{Router, Routes};
use ibfab_sm::Config;
use ibfab_topo::{Fabric, Generator, Shape};
use ibfab_wire::smp::{DataVls, PortState};
use ibfab_wire::{Mtu, PortNum, Vl};

use crate::lab::{Lab, generate, secs};

fn schemes() -> [(Fabric, &'static str); 3] {
    let dragonfly =
        Shape::Dragonfly { switches_per_group: 3, global_cables: 1, hosts_per_switch: 1 };
    [
        (generate(Shape::Torus { dimensions: vec![5, 3], hosts_per_switch: 1 }), "dateline"),
        (generate(Shape::SlimFly { order: 3, hosts_per_switch: 1 }), "perhop"),
        (generate(dragonfly), "perhop"),
    ]
}

fn config(engine: &str) -> Config {
    let mut config = Config::default();
    config.routing.router =
        Router::new().with_engines(&format!("{engine},no_fallback")).unwrap().with_vls(8);
    config
}

#[test]
fn the_switches_hold_the_tables_of_the_routes_before_any_link_is_active() {
    for ((fabric, engine), is_optimized) in
        schemes().iter().flat_map(|it| [(it, true), (it, false)])
    {
        let mut lab = Lab::new(fabric);
        for switch in fabric.switches() {
            lab.sim.set_optimized_sl_to_vl(switch.id(), is_optimized).unwrap();
        }
        lab.launch(lab.host(0), config(engine));
        let ports = || fabric.cables().flat_map(|cable| cable.ends());
        let has_active_link =
            |lab: &Lab| ports().any(|it| lab.sim.port_info(it.id()).state() == PortState::Active);
        lab.run_until(secs(5), has_active_link).unwrap();

        let routes = lab.manager(0).routes().unwrap();
        assert!(routes.sl_to_vl_tables().is_some());
        for (row, switch) in fabric.switches().enumerate() {
            for (output, _) in switch.links() {
                for input in switch.links().map(|it| it.0.number()).chain([PortNum::MANAGEMENT]) {
                    let wanted = routes.sl_to_vl_at(row, input, output.number());
                    assert_eq!(lab.sim.sl_to_vl(input, output.id()), wanted, "{engine}: {output}");
                }
            }
        }
        lab.run_for(secs(5));
        lab.assert_healthy();
    }
}

#[test]
fn no_set_of_a_repair_or_a_takeover_leaves_a_credit_loop() {
    for (fabric, engine) in schemes() {
        let mut lab = Lab::up(&fabric, config(engine));
        let (sets, published) =
            (Cell::new(0), RefCell::new(lab.manager(0).routes().unwrap().clone()));
        let has_loop = |lab: &Lab| {
            let routes = lab.masters().first().and_then(|&master| lab.manager(master).routes());
            routes.into_iter().for_each(|routes| published.borrow_mut().clone_from(routes));
            let (fabric, now) = (lab.sim.fabric(), lab.sim.stats().sets());
            let held = Routes::new(lab.tables())
                .with_vls_of(&published.borrow())
                .with_sl_to_vl_tables(lab.sl_to_vl_tables(&fabric));
            sets.replace(now) != now
                && !Checker::new(&fabric, &held).safety().credit_loops().is_empty()
        };
        lab.sim.pull_cable(lab.uplinks(lab.host(4))[0]).unwrap();
        assert!(lab.run_until(secs(5), has_loop).is_none(), "{engine}");
        lab.assert_healthy();

        lab.kill(0);
        lab.launch(lab.host(1), config(engine));
        assert!(lab.run_until(secs(10), has_loop).is_none(), "{engine}");
        lab.assert_healthy();
    }
}

#[test]
fn a_new_master_does_not_take_the_tables_of_routes_for_qos() {
    for seed in 0..4 {
        let shape = Shape::Torus { dimensions: vec![5, 2], hosts_per_switch: 1 };
        let generator = Generator::new(shape).with_shuffled_ports(true).with_seed(seed);
        let mut lab = Lab::new(&generator.generate().unwrap());
        for host in lab.hosts().into_iter().filter(|_| seed % 2 == 1) {
            lab.sim.set_port_limits(host, Mtu::B4096, DataVls::Four);
        }
        for machine in 0..2 {
            lab.launch(lab.host(machine), config("dateline"));
            lab.run_for(secs(10));
            lab.assert_healthy();
            let routes = lab.manager(machine).routes().unwrap();
            assert_eq!(routes.vls(), 3, "seed {seed}");
            assert_eq!(routes.repair().and_then(|repair| repair.flaw), None);
            lab.kill(machine);
        }
    }
}

#[test]
fn qos_keeps_its_arbitration_and_a_host_avoids_the_vls_that_get_no_turn() {
    let [(fabric, engine), ..] = schemes();
    let mut qos = Qos::default();
    qos.set("qos_ca_vlarb_low", "0:8").unwrap();
    qos.set("qos_swe_vlarb_low", "1:32,2:16,3:1,4:1,5:1,6:1,7:1").unwrap();
    let mut config = config(engine);
    config.administration.qos = Some(qos);
    let lab = Lab::up(&fabric, config);
    lab.assert_healthy();
    assert_eq!(lab.sim.sl_to_vl(PortNum::MANAGEMENT, lab.host(2)).vls(), [Vl::ZERO; 16]);
    let [low, _] = lab.sim.vl_arbitration(lab.uplinks(lab.host(2))[0]);
    assert_eq!((low.entries()[0].vl().get(), low.entries()[0].weight()), (1, 32));
}
