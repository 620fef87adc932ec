//! Switches whose SMA is slow or has hung, while their links stay up and they forward by LID.

use std::time::Duration;

use ibfab_sm::{Config, Drain};
use ibfab_topo::{NodeId, PortId, Shape};

use crate::bad_day::{all_reach_all, behind, control};
use crate::lab::{Lab, generate, millis, secs};

/// One timeout of an SMP, the waits for what is known to settle, and the repair itself.
const ONE_TIMEOUT: Duration = Duration::from_millis(350);

fn shapes() -> [Shape; 3] {
    [
        Shape::LeafSpine { leaves: 4, spines: 3, hosts_per_leaf: 3, cables_per_pair: 1 },
        Shape::KAry { radix: 6 },
        Shape::Torus { dimensions: vec![4, 3], hosts_per_switch: 1 },
    ]
}

fn up(shape: &Shape) -> Lab {
    Lab::up(&generate(shape.clone()), Config::default())
}

fn hosts_not_on(lab: &Lab, switches: &[NodeId]) -> Vec<PortId> {
    lab.hosts().into_iter().filter(|&host| !switches.contains(&behind(lab, host))).collect()
}

/// The longest time that the hosts of other switches went without a route, over a sample of the
/// pairs of a troubled switch and a dead one.
fn longest_outage(shape: &Shape, trouble: impl Fn(&mut Lab, NodeId)) -> Duration {
    let lab = up(shape);
    let own = behind(&lab, lab.host(0));
    let switches = lab.sim.blueprint().switches().map(|it| it.id()).filter(|&it| it != own);
    let switches: Vec<_> = switches.collect();
    let mut random = fastrand::Rng::with_seed(switches.len() as u64);
    let outage = |_| {
        let [troubled, dead] = random.choose_multiple(switches.iter().copied(), 2)[..] else {
            unreachable!()
        };
        let [troubled, dead] = if random.bool() { [troubled, dead] } else { [dead, troubled] };
        let mut lab = up(shape);
        let hosts = hosts_not_on(&lab, &[troubled, dead]);
        trouble(&mut lab, troubled);
        control(&mut lab, "pull", dead, "");
        let mut waited = Duration::ZERO;
        while !all_reach_all(&lab, &hosts) {
            assert!(waited < secs(15), "{}", lab.timeline());
            lab.run_for(millis(50));
            waited += millis(50);
        }
        waited
    };
    (0..12).map(outage).max().unwrap()
}

#[test]
fn a_hung_switch_costs_the_repair_of_others_one_timeout() {
    let outages = shapes().map(|it| longest_outage(&it, |lab, id| lab.sim.set_silent(id, true)));
    assert!(outages.iter().all(|&it| it <= ONE_TIMEOUT), "{outages:?}");
}

#[test]
fn a_slow_switch_costs_the_repair_of_others_one_timeout() {
    for is_known in [false, true] {
        let slow_down = |lab: &mut Lab, id| {
            lab.sim.set_agent_delay(id, millis(1500));
            lab.run_for(secs(if is_known { 25 } else { 0 }));
        };
        let outages = shapes().map(|it| longest_outage(&it, slow_down));
        assert!(outages.iter().all(|&it| it <= ONE_TIMEOUT), "{is_known} {outages:?}");
    }
}

#[test]
fn a_cut_is_repaired_past_a_hung_switch_on_the_managers_directed_routes() {
    for hung in 0..3 {
        let mut lab = up(&shapes()[0]);
        let (hosts, uplinks) = (lab.hosts(), lab.uplinks(lab.host(6)));
        lab.sim.set_silent(behind(&lab, uplinks[hung]), true);
        lab.sim.pull_cable(uplinks[(hung + 1) % 3]).unwrap();
        lab.run_for(ONE_TIMEOUT);
        assert!(all_reach_all(&lab, &hosts), "{}", lab.timeline());
    }
}

#[test]
fn the_hosts_of_a_hung_switch_keep_their_routes() {
    for shape in shapes() {
        let mut lab = up(&shape);
        let (hosts, last) = (lab.hosts(), *lab.hosts().last().unwrap());
        let hung = behind(&lab, last);
        lab.sim.set_silent(hung, true);
        lab.run_for(secs(25));
        assert!(all_reach_all(&lab, &hosts), "{}", lab.timeline());
        assert!(!lab.manager(0).last_sweep().unwrap().silent.is_empty());

        lab.tell(0, |manager, now| manager.reroute(now));
        lab.run_for(secs(5));
        assert!(all_reach_all(&lab, &hosts), "{}", lab.timeline());

        // Its own LFT cannot be repaired, but the way to its hosts can.
        let cut = lab.uplinks(last)[0];
        lab.sim.pull_cable(cut).unwrap();
        lab.run_for(ONE_TIMEOUT);
        let address = ibfab_mad::Address::general(lab.sim.port_info(last).lid());
        for from in hosts_not_on(&lab, &[hung]) {
            assert!(lab.sim.trace(from, &address).reaches_only(last), "{}", lab.timeline());
        }

        lab.sim.set_silent(hung, false);
        lab.run_for(secs(15));
        lab.assert_healthy();
        assert!(lab.uplinks(last)[1..].iter().all(|&uplink| lab.is_in_use(uplink)));
    }
}

#[test]
fn a_hung_leaf_keeps_all_its_uplinks_and_costs_no_set() {
    let mut lab = up(&shapes()[0]);
    let (sets, host) = (lab.manager(0).smps().lft_sets, lab.host(11));
    lab.sim.set_silent(behind(&lab, host), true);
    lab.run_for(secs(25));
    assert_eq!(lab.manager(0).smps().lft_sets, sets, "{}", lab.timeline());
}

#[test]
fn the_hosts_of_a_hung_switch_are_reached_while_it_has_a_cable() {
    let mut lab = up(&shapes()[2]);
    let (host, far) = (lab.host(7), lab.uplinks(lab.host(2))[0]);
    let hung = behind(&lab, host);
    lab.sim.set_silent(hung, true);
    lab.run_for(secs(25));
    lab.sim.pull_cable(far).unwrap();
    let address = ibfab_mad::Address::general(lab.sim.port_info(host).lid());
    for _ in 0..3 {
        lab.run_for(secs(12));
        let entrance = lab.uplinks(host).into_iter().find(|&port| {
            let far = lab.sim.blueprint().port(port).peer().unwrap();
            lab.sim.unicast_table(far.node().id())[address.lid.index()] == far.number().get()
        });
        lab.sim.pull_cable(entrance.unwrap()).unwrap();
        lab.run_for(secs(12));
        for from in hosts_not_on(&lab, &[hung]) {
            assert!(lab.sim.trace(from, &address).reaches_only(host), "{}", lab.timeline());
        }
    }
}

#[test]
fn a_switch_that_a_hung_leaf_still_sends_to_is_never_called_drained() {
    let mut lab = up(&shapes()[0]);
    let (hung, uplink) = (behind(&lab, lab.host(6)), lab.uplinks(lab.host(6))[1]);
    lab.sim.set_silent(hung, true);
    lab.run_for(secs(25));
    let spine = lab.sim.blueprint().port(uplink).peer().unwrap().node();
    let (spine, drain) = (spine.id(), Drain::switch(spine.description()));
    lab.tell(0, |manager, now| manager.drain(now, drain.clone())).unwrap();
    lab.run_for(secs(20));
    assert!(lab.manager(0).is_drained(&drain).unwrap_err().reason.contains("does not answer"));

    // What the others send has left the spine even so.
    control(&mut lab, "pull", spine, "");
    for (from, to) in
        hosts_not_on(&lab, &[hung]).into_iter().flat_map(|it| [6, 7, 8].map(|to| (it, to)))
    {
        let address = ibfab_mad::Address::general(lab.sim.port_info(lab.host(to)).lid());
        assert!(lab.sim.trace(from, &address).reaches_only(lab.host(to)));
    }
}
