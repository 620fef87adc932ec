//! What Linux's hosts need of a manager. A refused join costs them 2 s without a carrier, and a
//! path that is slow to come back costs packets.

use std::time::Duration;

use ibfab_mad::Address;
use ibfab_sa::Partitions;
use ibfab_sm::Config;
use ibfab_wire::mad::Method;
use ibfab_wire::sa::{JoinState, McMemberRecord as Member};
use ibfab_wire::{Gid, GidPrefix, Lmc, PKey};

use crate::hosts::{BROADCAST, Hosts, membership, send};
use crate::lab::{Lab, millis, secs, small_tree, with_priority};
use crate::multicast::ip_group;

const RED: PKey = PKey::new(0x8010);

/// Every host is in the broadcast group and talks to the next. Half send to a group of the others.
fn at_work(lab: &mut Lab) -> Hosts {
    let (ports, mut hosts) = (lab.hosts(), Hosts::all_in(lab, BROADCAST));
    for pair in ports.windows(2) {
        hosts.talk_to(lab, pair[0], pair[1], PKey::DEFAULT);
    }
    for &[sender, receiver] in ports.as_chunks().0 {
        hosts.send_to(lab, sender, ip_group(1, PKey::DEFAULT));
        hosts.membership(lab, receiver, ip_group(1, PKey::DEFAULT), true);
    }
    hosts
}

#[track_caller]
fn assert_served(lab: &Lab, hosts: &Hosts) {
    hosts.assert_connected(lab, BROADCAST);
    hosts.assert_connected(lab, ip_group(1, PKey::DEFAULT));
    assert_eq!((hosts.path_fault(lab), hosts.refused_joins()), (None, 0), "{}", lab.timeline());
}

/// A subnet whose master is slow to route, and whose switches are slow to answer, so that hosts ask
/// while it sweeps.
fn slow_lab() -> Lab {
    let mut lab = Lab::new(&small_tree());
    for switch in Vec::from_iter(lab.sim.blueprint().switches().map(|it| it.id())) {
        lab.sim.set_agent_delay(switch, millis(10));
    }
    lab
}

fn launch(lab: &mut Lab, host: usize, config: Config) -> usize {
    let machine = lab.launch(lab.host(host), config);
    lab.machines[machine].job_time = millis(400);
    machine
}

#[test]
fn hosts_that_ask_as_soon_as_they_are_active_are_not_refused() {
    let mut lab = slow_lab();
    let mut hosts = at_work(&mut lab);
    launch(&mut lab, 0, Config::default());
    hosts.run_for(&mut lab, secs(10));
    assert_served(&lab, &hosts);

    let node = lab.sim.blueprint().port(lab.host(7)).node().id();
    lab.sim.reboot(node);
    hosts.run_for(&mut lab, secs(10));
    assert_served(&lab, &hosts);
}

/// Runs for 10 s, and asserts that no host waits for a path for longer than its queue lasts at ten
/// packets a second.
#[track_caller]
fn assert_paths_return_at_once(lab: &mut Lab, hosts: &mut Hosts) {
    let mut waited = 0;
    for _ in 0..200 {
        hosts.run_for(lab, millis(50));
        let fault = hosts.path_fault(lab);
        waited = if fault.is_some() { waited + 50 } else { 0 };
        assert!(waited <= 300, "{}{fault:?}", lab.timeline());
    }
    assert_served(lab, hosts);
}

#[test]
fn a_new_master_answers_as_soon_as_it_tells_hosts_to_ask_again() {
    for is_standby in [true, false] {
        let mut lab = slow_lab();
        let mut hosts = at_work(&mut lab);
        launch(&mut lab, 0, with_priority(2));
        if is_standby {
            launch(&mut lab, 5, with_priority(1));
        }
        hosts.run_for(&mut lab, secs(10));
        let reregistrations = lab.sim.reregistrations(lab.host(7));

        lab.kill(0);
        if !is_standby {
            launch(&mut lab, 0, with_priority(2));
        }
        assert_paths_return_at_once(&mut lab, &mut hosts);
        assert!(lab.sim.reregistrations(lab.host(7)) > reregistrations);
    }
}

#[test]
fn a_host_that_joins_as_soon_as_it_has_a_new_p_key_is_not_refused() {
    let mut lab = slow_lab();
    let mut hosts = at_work(&mut lab);
    let machine = launch(&mut lab, 0, Config::default());
    hosts.run_for(&mut lab, secs(10));

    let mut config = Config::default();
    let file = b"Default=0x7fff, ipoib: ALL=full;\nred=0x10, ipoib: ALL_CAS=full;";
    config.administration.partitions = Partitions::parse(file).unwrap();
    lab.hosts()
        .into_iter()
        .for_each(|host| hosts.membership(&mut lab, host, Gid::ipoib_broadcast(RED), true));
    lab.tell(machine, |manager, now| manager.reconfigure(now, config));
    assert_paths_return_at_once(&mut lab, &mut hosts);
    hosts.assert_connected(&lab, Gid::ipoib_broadcast(RED));
}

/// Changes a setting that only a reset applies, under the master that the hosts already have.
fn reset_to(lab: &mut Lab, hosts: &mut Hosts, config: Config) {
    lab.tell(0, |manager, now| manager.reconfigure(now, config));
    lab.tell(0, |manager, now| manager.reset_policy(now));
    hosts.run_for(lab, secs(10));
}

#[test]
fn hosts_learn_the_new_lids_of_their_neighbours() {
    let mut lab = slow_lab();
    let mut hosts = at_work(&mut lab);
    launch(&mut lab, 0, Config::default());
    hosts.run_for(&mut lab, secs(10));
    let before = lab.lids();

    let mut config = Config::default();
    config.addressing.lmc = Lmc::new(1).unwrap();
    reset_to(&mut lab, &mut hosts, config);
    assert_ne!(lab.lids(), before);
    assert_eq!(hosts.stale_paths(&lab), 0);
    assert_served(&lab, &hosts);
}

#[test]
fn hosts_learn_a_new_prefix() {
    let with_prefix = |subnet: u64| {
        let mut config = Config::default();
        config.addressing.prefix = GidPrefix::new(0xfec0 << 48 | subnet);
        config
    };
    let mut lab = slow_lab();
    let mut hosts = Hosts::all_in(&mut lab, BROADCAST);
    launch(&mut lab, 0, with_prefix(1));
    hosts.run_for(&mut lab, secs(10));

    reset_to(&mut lab, &mut hosts, with_prefix(2));
    let (host, group) = (lab.host(7), ip_group(1, PKey::DEFAULT));
    assert_eq!(lab.sim.port_info(host).gid_prefix(), with_prefix(2).addressing.prefix);
    hosts.membership(&mut lab, host, group, true);
    hosts.run_for(&mut lab, secs(1));
    assert_served(&lab, &hosts);
}

#[test]
fn a_senders_first_packet_reaches_the_group() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (sender, receiver, group) = (lab.host(1), lab.host(7), ip_group(1, PKey::DEFAULT));
    let mut hosts = Hosts::default();
    hosts.membership(&mut lab, receiver, group, true);
    hosts.run_for(&mut lab, secs(1));

    let join =
        membership(&lab.sim, sender, group).with(Member::JOIN_STATE, JoinState::SEND_ONLY_FULL);
    let (client, asked) = (lab.sim.attach(sender), lab.sim.now());
    send(&mut lab.sim, client, sender, join.request(Method::Set));
    while lab.sim.receive(client, &mut Vec::new()).is_none() {
        assert!(lab.sim.now() - asked < millis(50), "it is answered once the tree is written");
        lab.run_for(Duration::from_micros(20));
    }
    let trace = lab.sim.trace(sender, &Address::general(hosts.mlid(receiver, group)));
    assert!(trace.reaches_only(receiver), "{trace:?}");
}
