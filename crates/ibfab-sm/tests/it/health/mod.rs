//! Sick cables in a master: verdicts, drains within their limits, and what outlives the manager.

mod maintenance;
mod seeded;

use std::collections::BTreeSet;

use ibfab_health::{Cause, Condition, Handling, Obstacle, Verdict};
use ibfab_route::Router;
use ibfab_sm::{Config, Event, HoldReason, Mode, SubnetManager};
use ibfab_topo::{Fabric, PortId, PortLabel, Shape};
use ibfab_wire::perf::Counter;

use crate::lab::*;

fn draining() -> Config {
    Config::default().with_health(ibfab_health::Mode::Drain)
}

/// Each leaf can spare two of its eight uplinks, and the fabric three of its 160 cables.
fn wide_tree() -> Fabric {
    generate(Shape::LeafSpine { leaves: 16, spines: 8, hosts_per_leaf: 2, cables_per_pair: 1 })
}

impl Lab {
    fn sicken(&mut self, port: PortId, errors_per_second: f64) {
        for counter in [Counter::SymbolErrors, Counter::RcvErrors] {
            self.sim.set_counter_rate(port, counter, errors_per_second);
        }
    }

    /// A cable, by the lesser id of its ends.
    fn cable_at(&self, port: PortId) -> PortId {
        port.min(self.sim.blueprint().port(port).peer().unwrap().id())
    }

    fn cable_of(&self, [end, _]: &[PortLabel; 2]) -> PortId {
        let node = self.sim.blueprint().node_by_guid(end.node().guid()).unwrap();
        self.cable_at(node.port(end.number()).unwrap().id())
    }

    fn verdict(&self, machine: usize, port: PortId) -> Option<Verdict> {
        self.manager(machine).verdicts().find(|it| self.cable_of(&it.ends) == self.cable_at(port))
    }

    fn handling(&self, port: PortId) -> Option<Handling> {
        self.verdict(0, port)?.handling
    }

    fn sick_holds(&self, machine: usize) -> BTreeSet<PortId> {
        let holds = self.manager(machine).holds(self.sim.now()).into_iter();
        holds.filter(|it| it.reason == HoldReason::Sick).map(|it| self.cable_of(&it.ends)).collect()
    }

    fn cables_at(&self, ports: &[PortId]) -> BTreeSet<PortId> {
        ports.iter().map(|&port| self.cable_at(port)).collect()
    }

    /// Looks once a second, since a look at the tables takes longer than a step of the managers.
    fn seconds_until(&mut self, limit: u64, is_done: impl Fn(&Self) -> bool) -> Option<u64> {
        (1..=limit).find(|_| {
            self.run_for(secs(1));
            is_done(self)
        })
    }
}

#[test]
fn by_default_a_sick_cable_is_named_and_nothing_is_set() {
    let mut lab = Lab::up(&small_tree(), Config::default());
    let (uplink, sets) = (lab.uplinks(lab.host(3))[0], lab.sim.stats().sets());
    let leaf = lab.sim.blueprint().port(uplink).node().id();
    lab.sim.set_narrow_counters(leaf, true);
    lab.sim.set_counter(uplink, Counter::XmitDiscards, 60_000);
    lab.sicken(uplink, 300.0);
    lab.run_for(secs(20));

    let verdict = lab.verdict(0, uplink).unwrap();
    assert_eq!((verdict.condition, verdict.cause), (Condition::Sick, Cause::BitErrors));
    assert_eq!(verdict.handling, Some(Handling::Proposed(Obstacle::ReportOnly)));
    assert_eq!(lab.manager(0).verdicts().count(), 1);
    assert!(lab.is_in_use(uplink));
    assert_eq!(
        (lab.sim.stats().sets(), lab.sim.counter(uplink, Counter::XmitDiscards)),
        (sets, 60_000)
    );
}

#[test]
fn with_health_off_no_counter_is_read() {
    let mut lab = Lab::up(&small_tree(), Config::default().with_health(ibfab_health::Mode::Off));
    let before = lab.sim.counter(lab.host(7), Counter::RcvPackets);
    lab.run_for(secs(25));
    assert_eq!(lab.sim.counter(lab.host(7), Counter::RcvPackets), before);
    assert!(lab.manager(0).health().is_none());
}

#[test]
fn a_drain_takes_every_route_off_the_cable_and_moves_no_other() {
    let mut lab = Lab::up(&generate(Shape::KAry { radix: 6 }), draining());
    let uplink = lab.uplinks(lab.host(20))[1];
    lab.sicken(uplink, 300.0);
    assert!(lab.seconds_until(20, |lab| !lab.is_in_use(uplink)).is_some());
    lab.run_for(secs(5));

    let sweep = *lab.sweeps(0).last().unwrap();
    let repair = sweep.routing.as_ref().unwrap().repair.unwrap();
    assert_eq!((sweep.cause, repair.moved), (ibfab_sm::Cause::Health, 0));
    assert!(repair.broken > 0);
    assert_eq!(lab.handling(uplink), Some(Handling::Drained));
    lab.assert_healthy();
}

#[test]
fn a_cable_is_tried_again_after_a_growing_wait_and_then_kept_out() {
    let mut config = draining();
    config.health.first_hold = secs(20);
    let mut lab = Lab::up(&small_tree(), config);
    let uplink = lab.uplinks(lab.host(3))[0];
    let relapse = |lab: &mut Lab| {
        lab.sicken(uplink, 300.0);
        lab.seconds_until(20, |lab| !lab.is_in_use(uplink)).unwrap();
        // Errors that go on make it wait longer.
        assert_eq!(lab.seconds_until(30, |lab| lab.is_in_use(uplink)), None);
        lab.sicken(uplink, 0.0);
        lab.seconds_until(400, |lab| lab.is_in_use(uplink)).map(|seconds| (seconds + 5) / 10)
    };
    assert_eq!([(); 3].map(|()| relapse(&mut lab)), [Some(2), Some(8), None]);
    assert_eq!(lab.handling(uplink), Some(Handling::KeptOut));

    assert_eq!(lab.tell(0, |manager, now| manager.release(now, None, None)).len(), 1);
    lab.run_for(secs(30));
    assert!(lab.is_in_use(uplink));
    lab.assert_healthy();
}

#[test]
fn a_switch_gives_up_a_quarter_of_its_uplinks_and_the_worst_go_first() {
    let mut lab = Lab::up(&wide_tree(), draining());
    let uplinks = lab.uplinks(lab.host(5));
    lab.sicken(uplinks[0], 100.0);
    lab.sicken(uplinks[1], 400.0);
    lab.run_for(secs(20));
    assert_eq!(lab.sick_holds(0), lab.cables_at(&uplinks[..2]));

    lab.sicken(uplinks[2], 900.0);
    lab.run_for(secs(25));
    assert_eq!(lab.sick_holds(0), lab.cables_at(&uplinks[1..3]));
    assert_eq!(lab.handling(uplinks[0]), Some(Handling::Proposed(Obstacle::UplinkLimit)));
    assert!(lab.is_in_use(uplinks[0]) && !lab.is_in_use(uplinks[2]));

    // Damping shares that quarter.
    for _ in 0..4 {
        lab.sim.pull_cable(uplinks[3]).unwrap();
        lab.run_for(millis(200));
        lab.sim.restore_cable(uplinks[3]).unwrap();
        lab.run_for(millis(500));
    }
    assert_eq!(uplinks.iter().filter(|&&uplink| !lab.is_in_use(uplink)).count(), 2);
    lab.assert_healthy();
}

#[test]
fn at_most_one_cable_in_fifty_is_drained() {
    let mut lab = Lab::up(&wide_tree(), draining());
    let uplinks: Vec<_> = (0..6).map(|leaf| lab.uplinks(lab.host(2 * leaf))[leaf]).collect();
    for (rank, &uplink) in (0..).zip(&uplinks) {
        lab.sicken(uplink, 100.0 * 2f64.powi(rank));
    }
    lab.run_for(secs(25));
    assert_eq!(lab.sick_holds(0), lab.cables_at(&uplinks[3..]));
    assert_eq!(lab.handling(uplinks[0]), Some(Handling::Proposed(Obstacle::FabricLimit)));
}

#[test]
fn errors_everywhere_at_once_drain_nothing_not_even_as_they_end() {
    let mut lab = Lab::up(&small_tree(), draining());
    let uplinks: Vec<_> = (0..4).flat_map(|leaf| lab.uplinks(lab.host(3 * leaf))).collect();
    uplinks.iter().for_each(|&uplink| lab.sicken(uplink, 500.0));
    lab.run_for(secs(30));
    assert_eq!(lab.handling(uplinks[0]), Some(Handling::Proposed(Obstacle::Storm)));
    for &uplink in &uplinks {
        lab.sicken(uplink, 0.0);
        lab.run_for(secs(3));
    }
    lab.run_for(secs(150));
    assert!(!lab.take_events(0).iter().any(|event| matches!(event, Event::Held(_))));

    lab.sicken(uplinks[0], 500.0);
    assert!(lab.seconds_until(20, |lab| !lab.is_in_use(uplinks[0])).is_some());
}

#[test]
fn a_cable_that_cannot_be_spared_is_only_proposed() {
    let line = Shape::LeafSpine { leaves: 2, spines: 1, hosts_per_leaf: 2, cables_per_pair: 1 };
    let torus = Shape::Torus { dimensions: vec![5, 4], hosts_per_switch: 1 };
    let lash = Router::new().with_engines("lash").unwrap().with_vls(8);
    let cases = [
        (line.clone(), Router::new(), true, Obstacle::HostCable),
        (line, Router::new(), false, Obstacle::OnlyWay),
        (torus, lash, false, Obstacle::ChangesSls),
    ];
    for (shape, router, is_hosts, obstacle) in cases {
        let mut lab = Lab::up(&generate(shape), draining().with_router(router));
        let port = if is_hosts { lab.host(3) } else { lab.uplinks(lab.host(3))[0] };
        let sets = lab.sim.stats().sets();
        lab.sicken(port, 300.0);
        lab.run_for(secs(25));
        assert_eq!(lab.handling(port), Some(Handling::Proposed(obstacle)));
        assert_eq!((lab.sick_holds(0).len(), lab.sim.stats().sets()), (0, sets));
    }
}

#[test]
fn a_hold_outlives_a_restart_and_a_takeover() {
    let mut config = draining();
    config.election.priority = "9".parse().unwrap();
    let mut lab = Lab::up(&small_tree(), config);
    let uplink = lab.uplinks(lab.host(3))[0];
    lab.sicken(uplink, 300.0);
    lab.run_for(secs(20));
    lab.sicken(uplink, 0.0);
    let stays_drained = |lab: &mut Lab, master| {
        assert_eq!(lab.run_until(secs(8), |lab| lab.is_in_use(uplink)), None);
        assert_eq!(
            (lab.masters(), lab.sick_holds(master)),
            (vec![master], lab.cables_at(&[uplink]))
        );
    };
    lab.kill(0);
    lab.start(0, Mode::Daemon);
    stays_drained(&mut lab, 0);

    let standby = lab.launch(lab.host(11), Config::default());
    lab.run_for(secs(8));
    lab.kill(0);
    stays_drained(&mut lab, standby);
    lab.kill(standby);
    lab.start(standby, Mode::Daemon);
    stays_drained(&mut lab, standby);
}

#[test]
fn no_counter_is_read_while_a_cut_is_repaired() {
    let mut config = draining();
    config.health.interval = millis(1);
    let mut lab = Lab::new(&small_tree());
    lab.launch(lab.host(0), config);
    lab.run_for(secs(1));
    lab.machines[0].job_time = millis(300);
    lab.sim.pull_cable(lab.uplinks(lab.host(6))[0]).unwrap();
    lab.run_until(secs(1), |lab| lab.manager(0).is_sweeping()).unwrap();

    let requests = |manager: &SubnetManager| manager.health().unwrap().summary().requests;
    let before = requests(lab.manager(0));
    lab.run_for(millis(250));
    assert!(before > 0 && requests(lab.manager(0)) == before);
    lab.run_for(secs(2));
    assert!(requests(lab.manager(0)) > before);
}

#[test]
fn hung_and_slow_nodes_do_not_keep_a_sick_cable_from_being_drained() {
    for mishap in ["silence node12", "silence leaf4", "slow leaf4 700", "slow leaf4 5000", "drop 2"]
    {
        let mut lab = Lab::up(&small_tree(), draining());
        let uplink = lab.uplinks(lab.host(3))[0];
        lab.sim.control(mishap).unwrap();
        lab.run_for(secs(20));
        lab.sicken(uplink, 300.0);
        let seconds = lab.seconds_until(45, |lab| lab.handling(uplink) == Some(Handling::Drained));
        assert!(seconds.is_some(), "{mishap}\n{}", lab.timeline());
    }
}

#[test]
fn a_takeover_keeps_a_hold_that_is_older_than_its_wait() {
    let mut config = draining().with_priority("9".parse().unwrap());
    config.health.first_hold = secs(30);
    let mut lab = Lab::up(&small_tree(), config.clone());
    let standby = lab.launch(lab.host(11), config.with_priority("1".parse().unwrap()));
    let uplink = lab.uplinks(lab.host(3))[0];
    lab.sicken(uplink, 300.0);
    lab.run_for(secs(90));
    lab.kill(0);
    assert_eq!(lab.seconds_until(60, |lab| lab.is_in_use(uplink)), None);
    assert_eq!(lab.sick_holds(standby), lab.cables_at(&[uplink]));
}
