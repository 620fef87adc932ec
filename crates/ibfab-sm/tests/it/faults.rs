//! Seeded runs in which everything goes wrong, and then stops going wrong.

mod masters;
mod odd_devices;
mod outage;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use ibfab_sim::{Noise, Options, Rule};
use ibfab_sm::Mode;
use ibfab_topo::{Fabric, Generator, NodeId, PortId, Shape};
use ibfab_wire::{Lid, MKey, PortNum};

use self::odd_devices::OddDevices;
use crate::lab::{Lab, millis, secs, with_priority};
use crate::seeds::for_each_seed;
use crate::tenants::Tenants;

const LONGEST_DELAY: Duration = Duration::from_millis(400);

struct Run {
    lab: Lab,
    tenants: Tenants,
    fabric: Fabric,
    random: Rng,
    pulled: Vec<PortId>,
    silent: Vec<NodeId>,
    /// The LIDs of the ports that have stayed attached to an unsplit subnet.
    promised: BTreeMap<PortId, Lid>,
    odd_devices: OddDevices,
    story: String,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let shape = match random.u8(..4) {
            0 => Shape::LeafSpine { leaves: 3, spines: 2, hosts_per_leaf: 2, cables_per_pair: 2 },
            1 => Shape::LeafSpine { leaves: 4, spines: 3, hosts_per_leaf: 2, cables_per_pair: 1 },
            2 => Shape::KAry { radix: 4 },
            _ => Shape::Torus { dimensions: vec![3, 3], hosts_per_switch: 1 },
        };
        let fabric = Generator::new(shape).with_seed(seed).generate().unwrap();
        let options =
            Options::default().with_seed(seed).with_training_time(millis(random.u64(..3) * 200));
        let mut lab = Lab::with_options(&fabric, options);

        let mut hosts = lab.hosts();
        random.shuffle(&mut hosts);
        let level = random.u8(..8);
        let odd_devices = OddDevices::new(seed, &mut lab, &mut hosts);
        let mut tenants = Tenants::new(&mut lab, &mut random);
        for &host in &hosts[..random.usize(1..=4)] {
            let mut config = with_priority(random.u8(..3));
            config.administration.partitions = tenants.partitions(&lab);
            config.sweeps.audit_period = Some(secs(40));
            if level <= 2 {
                (config.protection.m_key, config.protection.level) = (MKey::new(0x5ec2e7), level);
            }
            let machine = lab.launch(host, config);
            lab.machines[machine].job_time = millis(random.u64(1..300));
            lab.run_for(millis(random.u64(..500)));
        }
        tenants.hosts.run_for(&mut lab, secs(12));
        let (mut promised, story) = (lab.lids(), String::new());
        promised.retain(|_, lid| lid.is_unicast());
        Self {
            lab,
            tenants,
            fabric,
            random,
            pulled: Vec::new(),
            silent: Vec::new(),
            promised,
            odd_devices,
            story,
        }
    }

    fn note(&mut self, what: impl std::fmt::Display) {
        let seconds = (self.lab.sim.now() - ibfab_mad::Instant::ZERO).as_secs_f64();
        self.story += &format!("{seconds:10.4} - {what}\n");
    }

    fn run_for(&mut self, duration: Duration) {
        self.tenants.hosts.run_for(&mut self.lab, duration);
    }

    fn any_switch(&mut self) -> NodeId {
        NodeId::from_index(self.random.usize(..self.fabric.switch_count()))
    }

    fn pull(&mut self, port: PortId) {
        if !self.odd_devices.has_twin_at(&self.fabric, port)
            && let Ok(peer) = self.lab.sim.pull_cable(port)
        {
            self.pulled.push(port);
            self.note(format!("pull {}", self.fabric.port(port)));
            self.promised.retain(|&it, _| it != port && it != peer);
        }
    }

    fn strike(&mut self) {
        let (machine, switch) = (self.random.usize(..self.lab.machines.len()), self.any_switch());
        let ports: Vec<_> = self.fabric.node(switch).links().map(|(near, _)| near.id()).collect();
        match self.random.u8(..12) {
            0..=2 => self.pull_one_of(&ports),
            3 => ports.into_iter().for_each(|port| self.pull(port)),
            4 | 5 => self.repair(),
            6 => {
                self.note(format!("reboot {}", self.fabric.node(switch)));
                self.lab.sim.reboot(switch);
                self.promised.remove(&self.fabric.node(switch).first_port().id());
                self.check_for_split(Some(switch));
            }
            7 | 8 => self.upset_manager(machine),
            9 => self.silence(switch),
            10 => {
                self.note(format!("overwrite a route of {}", self.fabric.node(switch)));
                let lid = Lid::new(self.random.u16(1..10));
                self.lab.sim.overwrite_route(switch, lid, PortNum::NONE).unwrap();
                self.odd_devices.excuse_outages_for(self.lab.sim.now(), secs(60));
            }
            _ => {
                let [lost, twice, late] = [(); 3].map(|()| self.random.f64() * 0.1);
                self.odd_devices.excuse_outages_for(self.lab.sim.now(), Duration::MAX);
                self.note(format!("lose {lost:.2}, duplicate {twice:.2}, delay {late:.2}"));
                self.lab.sim.set_noise(
                    Noise::default()
                        .with_loss(lost)
                        .with_duplication(twice)
                        .with_delay(late, LONGEST_DELAY),
                );
            }
        }
        self.check_for_split(None);
    }

    fn silence(&mut self, switch: NodeId) {
        self.note(format!("silence {}", self.fabric.node(switch)));
        self.lab.sim.set_silent(switch, true);
        self.silent.push(switch);
    }

    fn pull_one_of(&mut self, ports: &[PortId]) {
        let port = ports[self.random.usize(..ports.len())];
        self.pull(port);
    }

    fn repair(&mut self) {
        if let Some(switch) = self.silent.pop() {
            self.note(format!("wake {}", self.fabric.node(switch)));
            self.lab.sim.set_silent(switch, false);
        } else if !self.pulled.is_empty() {
            let port = self.pulled.swap_remove(self.random.usize(..self.pulled.len()));
            self.note(format!("restore {}", self.fabric.port(port)));
            self.lab.sim.restore_cable(port).unwrap();
        }
    }

    fn upset_manager(&mut self, machine: usize) {
        match self.random.u8(..4) {
            _ if !self.lab.is_running(machine) => {
                self.note(format!("start {machine}"));
                self.lab.start(machine, Mode::Daemon);
            }
            0 => {
                self.note(format!("stop {machine}"));
                self.lab.tell(machine, |manager, now| manager.stop(now));
            }
            1 => {
                let pause = millis(self.random.u64(100..6000));
                self.note(format!("pause {machine} for {pause:?}"));
                self.lab.pause(machine, pause);
            }
            _ => {
                self.note(format!("kill {machine}"));
                self.lab.kill(machine);
            }
        }
    }

    /// Whether the switches that answer can all reach each other, with `absent` away too.
    fn is_whole(&self, absent: Option<NodeId>) -> bool {
        self.is_whole_without(absent.as_slice())
    }

    fn is_whole_without(&self, absent: &[NodeId]) -> bool {
        let is_pulled = |port: PortId| self.pulled.contains(&port);
        let switches = self
            .fabric
            .switches()
            .filter(|it| !self.silent.contains(&it.id()) && !absent.contains(&it.id()))
            .filter(|it| !self.odd_devices.is_left_out(it.id()));
        let mut unseen: BTreeSet<_> = switches.map(|switch| switch.id()).collect();
        let mut frontier = Vec::from_iter(unseen.pop_first());
        while let Some(switch) = frontier.pop() {
            let links = self
                .fabric
                .node(switch)
                .links()
                .filter(|(a, b)| !is_pulled(a.id()) && !is_pulled(b.id()));
            frontier.extend(links.map(|(_, far)| far.node().id()).filter(|far| unseen.remove(far)));
        }
        unseen.is_empty()
    }

    fn check_for_split(&mut self, absent: Option<NodeId>) {
        if !self.is_whole(absent) {
            self.promised.clear();
        }
    }

    /// Some cables between switches stay cut, but the subnet is whole again.
    fn stop_faults(&mut self) {
        self.lab.sim.set_noise(Noise::default());
        self.end_odd_devices();
        let fabric = self.fabric.clone();
        let leads_to_host = |&port: &PortId| !fabric.port(port).cable().unwrap().joins_switches();
        while !self.silent.is_empty()
            || !self.is_whole(None)
            || self.pulled.iter().any(leads_to_host)
        {
            self.repair();
        }
        self.run_for(secs(8));
        if !(0..self.lab.machines.len()).any(|machine| self.lab.is_running(machine)) {
            self.upset_manager(0);
        }
        self.tenants.hosts.repeat_overtaken(LONGEST_DELAY);
        self.note("the faults stop");
    }

    fn verdict(&self) -> Option<String> {
        let lab = &self.lab;
        let rank = |&it: &usize| {
            let machine = &lab.machines[it];
            (machine.config.election.priority, Reverse(self.fabric.port(machine.port).guid()))
        };
        let best = (0..lab.machines.len()).filter(|&it| lab.is_running(it)).max_by_key(rank);
        let (lids, masters) = (lab.lids(), lab.masters());
        // A switch that restarts while it is being written shows blocks that nobody could write.
        let violation = lab
            .sim
            .violations()
            .iter()
            .filter(|it| {
                !self.odd_devices.excuse_refusal(
                    lab,
                    self.fabric.port(it.port()).node().id(),
                    it.time(),
                )
            })
            .find(|it| !matches!(it.rule(), Rule::UnwrittenBlock { .. }));
        if masters != Vec::from_iter(best) {
            Some(format!("the masters are {masters:?}, and the best manager is {best:?}"))
        } else if let Some((&port, lid)) =
            self.promised.iter().find(|&(port, lid)| lids[port] != *lid)
        {
            Some(format!("{} had LID {lid}, and has {}", self.fabric.port(port), lids[&port]))
        } else {
            lab.fault().or(violation.map(ToString::to_string)).or_else(|| self.tenants.fault(lab))
        }
    }

    fn play(&mut self) -> Option<String> {
        if let Some(fault) = self.verdict() {
            return Some(format!("before any fault: {fault}"));
        }
        if let Some(fault) = self.stage_first_mishap() {
            return Some(fault);
        }
        for _ in 0..self.random.usize(5..30) {
            if let Some(fault) = self.stage_mishap() {
                return Some(fault);
            }
            self.strike();
            let change = self.tenants.stir(&mut self.lab, &mut self.random);
            self.note(change);
            let longest = [5, 300, 4000][self.random.usize(..3)];
            let pause = millis(self.random.u64(..longest));
            self.run_for(pause);
        }
        self.stop_faults();
        self.run_for(secs(100));
        self.verdict()
    }

    fn timeline(&self) -> String {
        self.lab.timeline_with(&self.story)
    }
}

#[test]
fn the_subnet_recovers_once_the_faults_stop() {
    for_each_seed(Run::new, Run::play, Run::timeline);
}

#[test]
fn a_seed_replays_exactly() {
    let [first, second] = [(); 2].map(|()| {
        let mut run = Run::new(3);
        run.play();
        (run.timeline(), run.lab.tables(), run.lab.sim.stats().to_string())
    });
    assert!(first.0.lines().count() > 20);
    assert_eq!(first, second);
}
