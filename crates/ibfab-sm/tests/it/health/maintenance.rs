//! Drains that an operator gives as a command.

use ibfab_sm::{Config, Drain, Event, Mode, Setting, Source, Warning};
use ibfab_topo::PortId;

use crate::lab::*;

/// Has the master drain the cable at `port`, and checks that it tells when no route is left on it.
fn drain_and_wait(lab: &mut Lab, port: PortId) -> Drain {
    let end = lab.sim.blueprint().port(port);
    let drain = Drain::cable(end.node().description(), end.number());
    assert_eq!(lab.tell(0, |manager, now| manager.drain(now, drain.clone())).unwrap().len(), 1);
    assert_eq!(lab.manager(0).is_drained(&drain), Ok(false));
    lab.run_until(secs(5), |lab| lab.manager(0).is_drained(&drain).unwrap()).unwrap();
    assert!(!lab.is_in_use(port));
    drain
}

#[test]
fn a_drain_lasts_through_reloads_restarts_and_takeovers_until_it_is_released() {
    let mut lab = Lab::up(&small_tree(), with_priority(9));
    let uplink = lab.uplinks(lab.host(3))[0];
    let drain = drain_and_wait(&mut lab, uplink);
    assert_eq!(lab.manager(0).policy().source(Setting::Drains), Source::Command);
    let stays_drained = |lab: &mut Lab| {
        assert_eq!(lab.run_until(secs(8), |lab| lab.is_in_use(uplink)), None);
        lab.assert_healthy();
    };
    lab.tell(0, |manager, now| manager.reconfigure(now, with_priority(9)));
    stays_drained(&mut lab);
    lab.kill(0);
    lab.start(0, Mode::Daemon);
    let standby = lab.launch(lab.host(11), Config::default());
    stays_drained(&mut lab);
    lab.kill(0);
    stays_drained(&mut lab);

    lab.tell(standby, |manager, now| manager.release(now, Some(&drain.node), drain.port));
    lab.run_for(secs(2));
    assert!(lab.is_in_use(uplink) && lab.manager(standby).is_drained(&drain).is_err());
}

#[test]
fn a_cable_can_be_drained_again_after_its_release() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let uplink = lab.uplinks(lab.host(3))[0];
    for _ in 0..2 {
        drain_and_wait(&mut lab, uplink);
        lab.tell(0, |manager, now| manager.release(now, None, None));
        lab.run_for(secs(2));
        assert!(lab.is_in_use(uplink));
    }
}

#[test]
fn a_drain_that_cannot_be_had_is_refused_and_leaves_nothing_behind() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    lab.tell(0, |manager, now| manager.drain(now, Drain::switch("spine1"))).unwrap();
    let refusals = [
        (Drain::switch("spine2"), "it would strand"),
        (Drain::switch("leaf2"), "it would strand"),
        (Drain::switch("spine9"), "no node has that name"),
        (Drain::cable("spine2", 200.into()), "its ports are 1 to"),
    ];
    for (drain, reason) in refusals {
        let refusal = lab.tell(0, |manager, now| manager.drain(now, drain)).unwrap_err();
        assert!(refusal.reason.contains(reason), "{refusal}");
    }
    lab.run_for(secs(2));
    assert_eq!(lab.manager(0).policy().drains(), [Drain::switch("spine1")]);
    assert_eq!(lab.manager(0).is_drained(&Drain::switch("spine1")), Ok(true));
    assert!(lab.manager(0).last_sweep().unwrap().is_up());
}

#[test]
fn a_drain_takes_a_name_from_the_node_name_map() {
    let fabric = small_tree();
    let map = format!("{} \"rack 7\"", fabric.find_node("leaf2").unwrap().guid());
    let mut config = Config::default();
    config.node_names = ibfab_topo::NodeNames::parse(map.as_bytes()).0.into();
    config.drains = vec![Drain::cable("rack 7", 4.into())];
    let lab = Lab::up(&fabric, config);
    assert!(!lab.is_in_use(fabric.find_port("leaf2[4]").unwrap().id()));
}

#[test]
fn a_drain_that_was_waited_for_is_known_to_the_standby() {
    let mut lab = Lab::up(&small_tree(), with_priority(9));
    let standby = lab.launch(lab.host(11), Config::default());
    lab.run_for(secs(30));
    let uplink = lab.uplinks(lab.host(3))[0];
    let drain = drain_and_wait(&mut lab, uplink);
    assert_eq!(lab.manager(standby).policy().drains(), [drain]);
}

#[test]
fn a_drained_cable_stays_held_while_it_is_pulled_and_can_be_released_by_its_far_end() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let uplink = lab.uplinks(lab.host(3))[0];
    let drain = drain_and_wait(&mut lab, uplink);
    let far = lab.sim.blueprint().port(uplink).peer().unwrap().label();
    lab.take_events(0);
    lab.sim.control(&format!("pull {}[{}]", drain.node, drain.port.unwrap())).unwrap();
    lab.run_for(secs(5));
    assert!(!lab.take_events(0).iter().any(|it| matches!(it, Event::Released(_))));
    assert_eq!(lab.manager(0).holds(lab.sim.now()).len(), 1);

    let (node, port) = (far.node().description(), far.number());
    assert_eq!(lab.tell(0, |manager, now| manager.release(now, Some(node), Some(port))).len(), 1);
    lab.run_for(secs(1));
    assert_eq!(lab.manager(0).policy().drains(), []);
    assert_eq!(lab.manager(0).holds(lab.sim.now()), []);
}

#[test]
fn a_drained_switch_that_is_turned_off_causes_no_warning() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    lab.tell(0, |manager, now| manager.drain(now, Drain::switch("spine2"))).unwrap();
    lab.run_for(secs(2));
    lab.sim.control("pull spine2").unwrap();
    lab.run_for(secs(5));
    assert_eq!(lab.manager(0).last_sweep().unwrap().idle_drains, [Drain::switch("spine2")]);
    assert!(!lab.warnings(0).iter().any(|it| matches!(it, Warning::DrainRefused { .. })));
}

#[test]
fn a_new_drain_covers_a_cable_that_was_released_earlier_and_is_unplugged_now() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let uplink = lab.uplinks(lab.host(3))[0];
    let spine = lab.sim.blueprint().port(uplink).peer().unwrap().label();
    let (name, guid) = (spine.node().description(), spine.node().guid().to_string());
    let drain = |lab: &mut Lab| {
        lab.tell(0, |manager, now| manager.drain(now, Drain::switch(name))).unwrap();
        lab.run_for(secs(5));
    };
    let control = |lab: &mut Lab, command: String| {
        lab.sim.control(&command).unwrap();
        lab.run_for(secs(5));
    };
    let held = |lab: &Lab| lab.manager(0).holds(lab.sim.now()).len();
    drain(&mut lab);
    let cables = held(&lab);

    control(&mut lab, format!("pull {name}[{}]", spine.number()));
    lab.tell(0, |manager, now| manager.release(now, Some(name), None));
    drain(&mut lab);
    control(&mut lab, format!("restore {name}[{}]", spine.number()));
    assert_eq!(held(&lab), cables);

    control(&mut lab, format!("pull {name}"));
    assert_eq!(lab.tell(0, |manager, now| manager.release(now, Some(&guid), None)).len(), cables);
}
