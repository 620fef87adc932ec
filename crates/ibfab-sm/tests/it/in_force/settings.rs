//! A setting that nobody names stays as the fabric has it.

use ibfab_mad::Destination;
use ibfab_sm::{Config, Setting, Source};
use ibfab_topo::PortId;
use ibfab_wire::smp::{
    DataVls, DirectedRoute, LinkWidths, PortInfo, PortState, Smp, VlArbitrationEntry,
};
use ibfab_wire::{GidPrefix, Mtu, PortNum};

use super::files::*;
use crate::bring_up::torus;
use crate::lab::{Lab, secs, small_tree};

fn site() -> Files {
    Files {
        m_key: Some(0x5ec2e7),
        prefix: Some(0xfe80_0000_0000_0007),
        lmc: Some(1),
        max_vls: Some(DataVls::Two),
        has_qos: true,
        ..Files::empty(8)
    }
}

/// All that a host's port has been told, but who its master is.
fn held(lab: &Lab, host: PortId) -> (Vec<u8>, Vec<u8>, Vec<VlArbitrationEntry>) {
    let mut info = lab.sim.port_info(host);
    info.set_master_sm_lid(ibfab_wire::Lid::UNASSIGNED);
    let map = lab.sim.sl_to_vl(PortNum::MANAGEMENT, host);
    let turns = lab.sim.vl_arbitration(host).into_iter().flat_map(|table| table.entries());
    (
        info.as_bytes().to_vec(),
        map.as_bytes().to_vec(),
        turns.filter(|it| it.weight() > 0).collect(),
    )
}

fn numbers(lab: &Lab, host: usize) -> (u64, u64, u8) {
    let info = lab.sim.port_info(lab.host(host));
    (info.m_key().get(), info.gid_prefix().get(), info.lmc().get())
}

#[test]
fn a_manager_with_no_configuration_keeps_every_setting_also_for_a_host_that_reboots() {
    for has_stood_by in [true, false] {
        let mut lab = Lab::new(&small_tree());
        site().launch(&mut lab, 0);
        let (host, before) = (lab.host(5), held(&lab, lab.host(5)));
        if !has_stood_by {
            lab.kill(0);
        }
        let heir = Files::empty(1).launch(&mut lab, 9);
        if has_stood_by {
            fail_over(&mut lab);
        }
        assert_eq!(held(&lab, host), before);
        assert!(lab.manager(heir).policy().source(Setting::SubnetPrefix).is_inherited());

        lab.sim.reboot(lab.sim.blueprint().port(host).node().id());
        lab.run_for(secs(3));
        assert_eq!(held(&lab, host), before, "{}", lab.timeline());
        assert!(lab.manager(heir).last_sweep().unwrap().is_up());
    }
}

#[test]
fn a_changed_value_is_put_in_force_and_a_reset_goes_back_to_the_defaults() {
    let mut lab = Lab::new(&small_tree());
    site().launch(&mut lab, 0);
    Files { prefix: Some(0xfe80_0000_0000_0008), ..Files::empty(8) }.reload(&mut lab, 0);
    lab.run_for(secs(3));
    assert_eq!(numbers(&lab, 5), (0x5ec2e7, 0xfe80_0000_0000_0008, 1));
    assert_eq!(lab.manager(0).policy().source(Setting::MKey), Source::Cache);

    Files::empty(8).reload(&mut lab, 0);
    lab.tell(0, |manager, now| manager.reset_policy(now));
    lab.run_for(secs(10));
    assert_eq!(numbers(&lab, 5), (0, GidPrefix::LINK_LOCAL.get(), 0));
    assert_eq!(lab.manager(0).policy().sources().filter(|it| it.1 != Source::Config).count(), 0);
    lab.assert_healthy();
}

#[test]
fn an_active_link_keeps_its_mtu_and_vls_until_the_configuration_names_others() {
    let mut lab = Lab::new(&small_tree());
    let host = lab.host(5);
    // As if the last manager had chosen less than the link can do.
    Files::empty(8).launch(&mut lab, 0);
    lab.kill(0);
    let socket = lab.sim.blueprint().port(guard(&lab, host)).number();
    let to_leaf = DirectedRoute::LOCAL.then(PortNum::new(1)).unwrap();
    for (port, route, number) in
        [(host, DirectedRoute::LOCAL, 0), (guard(&lab, host), to_leaf, socket.get())]
    {
        let mut info = lab.sim.port_info(port).for_set();
        info.set_neighbor_mtu(Mtu::B2048).set_operational_vls(DataVls::Two);
        lab.exchange(host, Destination::Route(route), Smp::set(&info, number.into()));
    }
    let link = |lab: &Lab| {
        let info = lab.sim.port_info(host);
        (info.state(), info.neighbor_mtu(), info.operational_vls())
    };
    restart(&mut lab, 0);
    assert_eq!(link(&lab), (PortState::Active, Mtu::B2048, DataVls::Two));

    Files { max_vls: Some(DataVls::Four), ..Files::empty(8) }.reload(&mut lab, 0);
    lab.run_for(secs(5));
    assert_eq!((link(&lab).0, link(&lab).2), (PortState::Active, DataVls::Four));
}

#[test]
fn routes_make_do_with_the_vls_that_are_kept() {
    let mut lab = Lab::new(&torus());
    Files { max_vls: Some(DataVls::One), ..Files::empty(0) }.launch(&mut lab, 0);
    lab.kill(0);
    let config = Config::default().with_router(ibfab_route::Router::new().with_vls(4));
    let heir = lab.launch(lab.host(3), config);
    lab.run_for(secs(10));
    lab.assert_healthy();
    assert_eq!(lab.manager(heir).routes().unwrap().vls(), 1);
    assert_eq!(lab.sim.port_info(lab.uplinks(lab.host(0))[0]).operational_vls(), DataVls::One);
}

#[test]
fn a_width_that_an_operator_has_limited_stays() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (host, narrow) = (lab.host(5), LinkWidths::X1);
    let mut info = lab.sim.port_info(host).for_set();
    info.set_link_width_enabled(narrow);
    lab.send_locally(host, Smp::set::<PortInfo>(&info, 0));
    lab.tell(0, |manager, now| manager.sweep(now));
    restart(&mut lab, 0);
    lab.sim.pull_cable(host).unwrap();
    lab.sim.restore_cable(host).unwrap();
    lab.run_for(secs(5));
    lab.assert_healthy();
    assert_eq!(lab.sim.port_info(host).link_width_enabled(), narrow);
}
