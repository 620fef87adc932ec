//! Seeded runs in which managers have different files, files are emptied, and hosts fall silent.
//! After each step of the simulator, nothing may be looser than asked, or changed unasked.
//!
//! `IBFAB_SEEDS=0..10000` picks the seeds, as for the other faults.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use ibfab_mad::Instant;
use ibfab_sim::Options;
use ibfab_sm::{Event, Mode, Setting, SubnetManager, Warning};
use ibfab_topo::{Generator, NodeId, PortId, Shape};
use ibfab_wire::smp::{DataVls, PortState};
use ibfab_wire::{GidPrefix, Mtu, NodeType, PKey};

use super::files::{Files, Homes, cut_power, guard, is_active, usable_keys};
use crate::lab::{Lab, millis, secs};
use crate::seeds::for_each_seed;

/// The values that operators have asked for, of one setting.
#[derive(Debug)]
struct Asked<T> {
    /// The last that was reported in force, and those that may be newer.
    current: Vec<T>,
    /// Those too that some manager may take for the latest, having missed what came after.
    remembered: Vec<T>,
    /// The last that the master was given, until it is reported in force.
    awaited: Option<T>,
    /// Given to a standby, or to a master that died before it was done.
    undelivered: Vec<T>,
}

impl<T: Clone + PartialEq> Asked<T> {
    fn new(value: T) -> Self {
        let (current, remembered) = (vec![value.clone()], vec![value]);
        Self { current, remembered, awaited: None, undelivered: Vec::new() }
    }

    fn ask(&mut self, value: T, is_at_master: bool) {
        self.current.push(value.clone());
        self.remembered.push(value.clone());
        match is_at_master {
            true => self.undelivered.extend(self.awaited.replace(value)),
            false => self.undelivered.push(value),
        }
    }

    fn lose_master(&mut self) {
        self.undelivered.extend(self.awaited.take());
    }

    /// A manager that finds a default where it remembers more puts that back, so a default
    /// displaces nothing until every manager has heard of it.
    fn confirm(&mut self, is_default: impl Fn(&T) -> bool) {
        if let Some(value) = self.awaited.take().filter(|value| !is_default(value)) {
            self.current = self.undelivered.iter().cloned().chain([value]).collect();
        }
    }
}

/// What may not change by itself: a link's MTU and VLs, or an end port's M_Key, prefix and LMC.
type Link = (Mtu, DataVls);
type Numbers = [u64; 3];

const DEFAULTS: Numbers = [0, GidPrefix::LINK_LOCAL.get(), 0];

/// Holds the fabric to what operators have asked for.
struct Observer {
    hosts: Vec<PortId>,
    homes: Asked<Homes>,
    numbers: [Asked<u64>; 3],
    /// The hosts whose keys a manager may have had to recall, since it could not see them.
    disturbed: BTreeSet<PortId>,
    links: BTreeMap<PortId, Link>,
    ports: BTreeMap<PortId, Numbers>,
    /// The count of Sets and the master's report at the last look. Only they can bring a fault.
    last_seen: (u64, Option<(u64, bool)>),
    masters_changed: Instant,
}

impl Observer {
    fn look(&mut self, lab: &Lab) -> Option<String> {
        let enforcing = match lab.masters()[..] {
            [master] if self.has_swept_alone(lab, master) => Some(lab.manager(master)),
            _ => None,
        };
        let enforcing = enforcing.filter(|manager| {
            manager.last_sweep().is_some_and(|it| it.has_enforced(manager.policy().generation()))
        });
        if enforcing.is_some_and(|manager| !manager.is_sweeping()) {
            self.homes.confirm(Homes::is_open);
            (self.numbers.iter_mut().zip(DEFAULTS))
                .for_each(|(it, default)| it.confirm(|&it| it == default));
        }
        let seen = (
            lab.sim.stats().sets(),
            enforcing.map(|it| (it.policy().generation(), it.is_sweeping())),
        );
        if std::mem::replace(&mut self.last_seen, seen) == seen {
            return None;
        }
        for (number, &host) in self.hosts.iter().enumerate().filter(|(_, it)| is_active(lab, **it))
        {
            let port = lab.sim.blueprint().port(host);
            let is_manager = lab.machines.iter().any(|machine| machine.port == host);
            let mut keys = usable_keys(lab, host);
            keys.retain(|&key| !(is_manager && key == PKey::DEFAULT.get()));
            // Keys that were found on the ports say nothing of a port that could not be seen.
            let covers_port = |manager: &&SubnetManager| {
                let is_found = manager.policy().source(Setting::Partitions).is_inherited();
                let is_unseen = manager.subnet().port_by_guid(port.guid()).is_none();
                !(manager.policy().partitions().is_open() || (is_found && is_unseen))
            };
            if let Some(manager) = enforcing.filter(covers_port) {
                let reported = manager.policy().partitions().keys(port.guid(), NodeType::Ca, false);
                if !keys.iter().all(|&key| reported.cover(PKey::new(key))) {
                    return Some(format!(
                        "{port} has {keys:x?}, beyond the policy reported in force"
                    ));
                }
            }
            let Asked { current, remembered, .. } = &self.homes;
            let asked = if self.disturbed.contains(&host) { remembered } else { current };
            let is_asked =
                |key| asked.iter().any(|it| it.is_open() || it.keys(number).contains(key));
            if !keys.iter().all(is_asked) {
                return Some(format!("{port} has {keys:x?}, which nobody asked for"));
            }
        }
        self.unasked_number(lab).or_else(|| self.unasked_link_change(lab))
    }

    /// A master that was cut off has an old report until it has looked again.
    fn has_swept_alone(&self, lab: &Lab, master: usize) -> bool {
        let log = lab.machines[master].log.iter().rev();
        log.take_while(|(at, _)| *at > self.masters_changed)
            .any(|(_, it)| matches!(it, Event::Swept(_)))
    }

    fn lose_master(&mut self, now: Instant) {
        self.masters_changed = now;
        self.homes.lose_master();
        self.numbers.iter_mut().for_each(Asked::lose_master);
    }

    fn unasked_number(&mut self, lab: &Lab) -> Option<String> {
        for &host in &self.hosts {
            let info = lab.sim.port_info(host);
            if info.lid().is_unicast() {
                let held = [info.m_key().get(), info.gid_prefix().get(), info.lmc().get().into()];
                let earlier = self.ports.insert(host, held);
                let is_unasked = |&index: &usize| {
                    earlier.is_none_or(|earlier| earlier[index] != held[index])
                        && !self.numbers[index].current.contains(&held[index])
                };
                if (0..held.len()).any(|index| is_unasked(&index)) {
                    let port = lab.sim.blueprint().port(host);
                    return Some(format!("{port} went from {earlier:x?} to {held:x?} unasked"));
                }
            }
        }
        None
    }

    fn unasked_link_change(&mut self, lab: &Lab) -> Option<String> {
        for cable in lab.sim.blueprint().cables() {
            let port = cable.ends()[0];
            let info = lab.sim.port_info(port.id());
            let now = (info.state() == PortState::Active)
                .then(|| (info.neighbor_mtu(), info.operational_vls()));
            let earlier = match now {
                Some(link) => self.links.insert(port.id(), link),
                None => self.links.remove(&port.id()),
            };
            // Revoking the keys of a host that cannot be told costs it its link.
            let is_shut_out =
                now.is_none() && cable.ends().iter().any(|end| self.disturbed.contains(&end.id()));
            if earlier.is_some()
                && earlier != now
                && !(is_shut_out && self.homes.remembered.len() > 1)
            {
                return Some(format!(
                    "the link of {port} went from {earlier:?} to {now:?} unasked"
                ));
            }
        }
        None
    }

    /// The node is about to lose its links.
    fn excuse(&mut self, lab: &Lab, node: NodeId) {
        for (near, far) in lab.sim.blueprint().node(node).links() {
            for end in [near.id(), far.id()] {
                self.links.remove(&end);
                self.disturbed.insert(end);
            }
            self.ports.remove(&near.id());
        }
    }
}

struct Run {
    lab: Lab,
    random: Rng,
    observer: Observer,
    files: Vec<Files>,
    silent: Vec<NodeId>,
    /// Counts the instructions, so that each has a value of its own.
    serial: u64,
    story: String,
}

type Outcome = Result<(), String>;

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (leaves, spines) = (random.usize(2..=3), random.usize(1..=2));
        let shape = Shape::LeafSpine { leaves, spines, hosts_per_leaf: 3, cables_per_pair: 1 };
        let options =
            Options::default().with_seed(seed).with_training_time(millis(random.u64(..2) * 200));
        let mut lab = Lab::with_options(&Generator::new(shape).generate().unwrap(), options);

        let first = Files {
            homes: Some(Homes::random(&lab, &mut random)),
            m_key: Some(0x5ec2e7),
            prefix: Some(DEFAULTS[1] + 1),
            lmc: Some(1),
            max_vls: random.bool().then_some(DataVls::Two),
            has_qos: random.u8(..4) == 0,
            priority: random.u8(..3),
        };
        let mut hosts: Vec<_> = (0..lab.hosts().len()).collect();
        random.shuffle(&mut hosts);
        first.launch(&mut lab, hosts[0]);
        let observer = Observer {
            hosts: lab.hosts(),
            homes: Asked::new(first.homes.clone().unwrap()),
            numbers: [first.m_key, first.prefix, first.lmc.map(u64::from)]
                .map(|it| Asked::new(it.unwrap())),
            disturbed: BTreeSet::new(),
            links: BTreeMap::new(),
            ports: BTreeMap::new(),
            last_seen: (0, None),
            masters_changed: Instant::ZERO,
        };
        let (silent, story) = (Vec::new(), String::new());
        let mut run = Self { lab, random, observer, files: vec![first], silent, serial: 1, story };
        hosts[1..=run.random.usize(..3)].iter().for_each(|&host| run.add_machine(host));
        run
    }

    /// Its files are the first manager's, or empty, or from some earlier time.
    fn add_machine(&mut self, host: usize) {
        let priority = self.random.u8(..3);
        let files = match self.random.u8(..4) {
            0 => Files { priority, ..self.files[0].clone() },
            1 => Files::empty(priority),
            2 => Files::of(priority, &Homes::open(&self.lab)),
            _ => Files {
                m_key: Some(0x01d),
                prefix: Some(DEFAULTS[1] + 0x01d),
                lmc: Some(3),
                ..Files::of(priority, &Homes::random(&self.lab, &mut self.random))
            },
        };
        let machine = self.lab.add_machine(self.lab.host(host), files.config(&self.lab));
        self.lab.machines[machine].rereads_config = true;
        self.lab.machines[machine].job_time = millis(self.random.u64(1..100));
        self.note(format!("machine {machine} has {files:x?}"));
        self.files.push(files);
    }

    fn note(&mut self, what: impl std::fmt::Display) {
        let seconds = (self.lab.sim.now() - Instant::ZERO).as_secs_f64();
        self.story += &format!("{seconds:10.4} - {what}\n");
    }

    fn run_for(&mut self, duration: Duration) -> Outcome {
        let (mut fault, mut masters) = (None, self.lab.masters());
        self.lab.run_until(duration, |lab| {
            if std::mem::replace(&mut masters, lab.masters()) != masters {
                self.observer.lose_master(lab.sim.now());
            }
            fault = self.observer.look(lab);
            fault.is_some()
        });
        fault.map_or(Ok(()), Err)
    }

    fn strike(&mut self) -> Outcome {
        let machine = self.random.usize(..self.files.len());
        let host = self.random.choice(self.lab.hosts()).unwrap();
        let node = |port| self.lab.sim.blueprint().port(port).node().id();
        let (adapter, leaf) = (node(host), node(guard(&self.lab, host)));
        let has_manager = self.lab.machines.iter().any(|machine| machine.port == host);
        match self.random.u8(..16) {
            0..=3 => self.upset_manager(machine),
            4..=6 => self.edit(machine),
            7 | 8 => {
                self.note(format!("empty the files of {machine}"));
                self.files[machine] = Files::empty(self.files[machine].priority);
                self.save(machine);
            }
            9 | 10 if !has_manager => {
                self.note(format!("silence {}", self.lab.sim.blueprint().node(adapter)));
                self.lab.sim.set_silent(adapter, true);
                self.observer.disturbed.insert(host);
                self.silent.push(adapter);
            }
            11 => self.wake_hosts(),
            12 | 13 => self.reboot(adapter),
            14 => self.reboot(leaf),
            15 => return self.cut_power(),
            _ => {}
        }
        Ok(())
    }

    fn upset_manager(&mut self, machine: usize) {
        if !self.lab.is_running(machine) {
            self.note(format!("start {machine}"));
            return self.lab.start(machine, Mode::Daemon);
        }
        if self.lab.masters().contains(&machine) {
            self.observer.lose_master(self.lab.sim.now());
        }
        if self.random.u8(..3) == 0 {
            self.note(format!("stop {machine}"));
            self.lab.tell(machine, |manager, now| manager.stop(now));
        } else {
            self.note(format!("kill {machine}"));
            self.lab.kill(machine);
        }
    }

    /// Changes one setting in a machine's files.
    fn edit(&mut self, machine: usize) {
        self.serial += 1;
        let (files, is_at_master) = (&mut self.files[machine], self.lab.masters() == [machine]);
        let Observer { homes, numbers: [m_key, prefix, lmc], .. } = &mut self.observer;
        match self.random.u8(..12) {
            0 => files.homes = Some(Homes::open(&self.lab)),
            1..=6 => files.homes = Some(Homes::random(&self.lab, &mut self.random)),
            7 => files.m_key = Some(0),
            8 => files.m_key = Some(0x5ec2e7 + self.serial),
            9 | 10 => files.prefix = Some(DEFAULTS[1] + self.serial),
            _ => files.lmc = Some(self.random.u8(..3)),
        }
        // What was there already may count as new to a manager that has yet to read it.
        let earlier = self.lab.machines[machine].config.clone();
        let config = files.config(&self.lab);
        if config.administration.partitions != earlier.administration.partitions {
            let is_fresh = !homes.remembered.contains(files.homes.as_ref().unwrap());
            homes.ask(files.homes.clone().unwrap(), is_at_master && is_fresh);
        }
        for (asked, value) in
            [(m_key, files.m_key), (prefix, files.prefix), (lmc, files.lmc.map(u64::from))]
        {
            if let Some(value) = value.filter(|value| !asked.current.contains(value)) {
                let is_fresh =
                    value > 3 && !asked.remembered.contains(&value) && value & 0xfff != 0x01d;
                if is_fresh || value <= 3 {
                    asked.ask(value, is_at_master && is_fresh);
                }
            }
        }
        self.note(format!("machine {machine} gets {:x?}", self.files[machine]));
        if is_at_master {
            self.files[machine].reload(&mut self.lab, machine);
        } else {
            self.save(machine);
        }
    }

    /// Saves a machine's files, and half the time has its manager reload them.
    fn save(&mut self, machine: usize) {
        match self.lab.is_running(machine) && self.random.bool() {
            true => self.files[machine].reload(&mut self.lab, machine),
            false => self.files[machine].save(&mut self.lab, machine),
        }
    }

    fn reboot(&mut self, node: NodeId) {
        self.note(format!("reboot {}", self.lab.sim.blueprint().node(node)));
        self.observer.excuse(&self.lab, node);
        self.lab.sim.reboot(node);
    }

    fn wake_hosts(&mut self) {
        self.note("wake the silent hosts");
        self.silent.drain(..).for_each(|node| self.lab.sim.set_silent(node, false));
    }

    /// Every host answers, and every manager runs for long enough to note what is in force.
    fn calm(&mut self, duration: Duration) -> Outcome {
        self.wake_hosts();
        // One that was told to stop may take a moment.
        self.run_for(secs(1))?;
        for machine in
            (0..self.files.len()).filter(|&it| !self.lab.is_running(it)).collect::<Vec<_>>()
        {
            self.upset_manager(machine);
        }
        self.run_for(duration)
    }

    /// Afterwards only what is on the disk of one machine can tell what was in force.
    fn cut_power(&mut self) -> Outcome {
        self.calm(secs(25))?;
        self.note("the power is cut");
        let nodes: Vec<_> = self.lab.sim.blueprint().nodes().map(|node| node.id()).collect();
        nodes.into_iter().for_each(|node| self.observer.excuse(&self.lab, node));
        self.observer.lose_master(self.lab.sim.now());
        cut_power(&mut self.lab);
        let first = self.random.usize(..self.files.len());
        self.upset_manager(first);
        self.run_for(secs(3))
    }

    /// No host has lost a key that all who had a say would give it.
    fn stripped_host(&self) -> Option<String> {
        let Observer { hosts, homes, .. } = &self.observer;
        hosts.iter().enumerate().find_map(|(number, &host)| {
            let home = homes.remembered[0].0[number];
            let is_agreed = homes.remembered.iter().all(|it| it.0[number] == home);
            let port = self.lab.sim.blueprint().port(host);
            (is_agreed && !usable_keys(&self.lab, host).contains(&home.get()))
                .then(|| format!("{port} has lost {home}"))
        })
    }

    fn play(&mut self) -> Outcome {
        self.calm(secs(10))?;
        for _ in 0..self.random.usize(3..16) {
            self.strike()?;
            let longest = [5, 300, 3000, 12_000][self.random.usize(..4)];
            let pause = millis(self.random.u64(..longest));
            self.run_for(pause)?;
        }
        self.calm(secs(40))?;
        let report = self.lab.masters().first().and_then(|&it| self.lab.manager(it).last_sweep());
        let unmet =
            report.into_iter().flat_map(|report| &report.unmet).map(Warning::to_string).next();
        let is_up = report.is_some_and(|report| report.is_up());
        let fault = self.lab.fault().or(unmet).or((!is_up).then(|| "the subnet is not up".into()));
        fault.or_else(|| self.stripped_host()).map_or(Ok(()), Err)
    }

    fn timeline(&self) -> String {
        self.lab.timeline_with(&self.story)
    }
}

#[test]
fn seeds_with_rare_orders_of_events_pass() {
    for seed in [24, 42, 66, 135, 397, 1472, 1968, 2174, 2236, 2635, 3227, 6984] {
        assert_eq!(Run::new(seed).play(), Ok(()), "seed {seed}");
    }
}

#[test]
fn nothing_is_opened_stripped_or_changed_unasked() {
    for_each_seed(Run::new, |run| run.play().err(), Run::timeline);
}
