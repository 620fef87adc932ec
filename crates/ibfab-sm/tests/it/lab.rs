//! Several subnet managers on one simulated fabric and one virtual clock.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ibfab_mad::{Destination, Instant, Protocol, Received};
use ibfab_route::check::Checker;
use ibfab_route::{Routes, Tables};
use ibfab_sim::{ClientId, Options, Simulator};
use ibfab_sm::{
    Config, Event, Job, Mode, PolicyRecord, Saved, SubnetManager, SweepReport, Warning,
};
use ibfab_topo::{Fabric, Generator, PortId, Shape};
use ibfab_wire::mad::Method;
use ibfab_wire::smp::{DirectedRoute, Priority, SmInfo, SmState, Smp};
use ibfab_wire::{Layout, Lid};

/// A manager that takes this many steps at one instant is going round in circles.
const STEPS_PER_INSTANT: u32 = 100_000;

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub(crate) fn generate(shape: Shape) -> Fabric {
    Generator::new(shape).generate().unwrap()
}

/// Four leaves of three hosts, and two spines.
pub(crate) fn small_tree() -> Fabric {
    generate(Shape::LeafSpine { leaves: 4, spines: 2, hosts_per_leaf: 3, cables_per_pair: 1 })
}

pub(crate) fn with_priority(priority: u8) -> Config {
    let mut config = Config::default();
    config.election.priority = Priority::new(priority).unwrap();
    config
}

/// As a [`Lab::tamper`], it makes each manager take the others for OpenSM.
pub(crate) fn hide_extension(mad: &mut [u8]) {
    if let Ok(smp) = Smp::view_mut(mad)
        && smp.class().is_subnet_management()
        && smp.carries::<SmInfo>()
    {
        smp.data_bytes_mut()[24..].fill(0);
    }
}

/// A machine that can run a manager. Its disk outlives the process.
pub(crate) struct Machine {
    pub(crate) port: PortId,
    pub(crate) config: Config,
    pub(crate) disk: Saved,
    pub(crate) is_disk_full: bool,
    /// How long routing, or a save, takes.
    pub(crate) job_time: Duration,
    pub(crate) log: Vec<(Instant, Event)>,
    /// The Sets that it has sent, if they are to be kept.
    pub(crate) sets: Option<Vec<Smp>>,
    /// Its manager reads `config` again, as a daemon does its files.
    pub(crate) rereads_config: bool,
    process: Option<Process>,
}

struct Process {
    client: ClientId,
    manager: SubnetManager,
    paused_until: Instant,
    jobs: VecDeque<(Instant, Job)>,
}

type Tamper = Box<dyn FnMut(&mut [u8])>;

pub(crate) struct Lab {
    pub(crate) sim: Simulator,
    pub(crate) machines: Vec<Machine>,
    /// What becomes of each MAD on its way to a manager.
    pub(crate) tamper: Tamper,
    buffer: Vec<u8>,
}

impl Lab {
    pub(crate) fn new(fabric: &Fabric) -> Self {
        Self::with_options(fabric, Options::default())
    }

    pub(crate) fn with_options(fabric: &Fabric, options: Options) -> Self {
        let sim = Simulator::new(fabric, options);
        Self { sim, machines: Vec::new(), tamper: Box::new(|_| {}), buffer: Vec::new() }
    }

    /// A fabric that one manager, on the first host, has brought up.
    pub(crate) fn up(fabric: &Fabric, config: Config) -> Self {
        let mut lab = Self::new(fabric);
        lab.launch(lab.host(0), config);
        lab.run_for(secs(5));
        lab.assert_healthy();
        lab
    }

    /// The host ports, leaf by leaf.
    pub(crate) fn hosts(&self) -> Vec<PortId> {
        ibfab_route::host_order(self.sim.blueprint()).iter().map(|host| host.id()).collect()
    }

    pub(crate) fn host(&self, index: usize) -> PortId {
        self.hosts()[index]
    }

    /// The switch ports that lead from a host's leaf to other switches.
    pub(crate) fn uplinks(&self, host: PortId) -> Vec<PortId> {
        let leaf = self.sim.blueprint().port(host).peer().unwrap().node();
        leaf.links().filter(|(_, far)| far.node().is_switch()).map(|(near, _)| near.id()).collect()
    }

    pub(crate) fn add_machine(&mut self, port: PortId, config: Config) -> usize {
        let (disk, job_time, log) = (Saved::default(), millis(2), Vec::new());
        let (is_disk_full, sets, rereads_config, process) = (false, None, false, None);
        let machine = Machine {
            port,
            config,
            disk,
            is_disk_full,
            job_time,
            log,
            sets,
            rereads_config,
            process,
        };
        self.machines.push(machine);
        self.machines.len() - 1
    }

    /// Starts a daemon on a new machine, and returns the machine's number.
    pub(crate) fn launch(&mut self, port: PortId, config: Config) -> usize {
        let machine = self.add_machine(port, config);
        self.start(machine, Mode::Daemon);
        machine
    }

    pub(crate) fn start(&mut self, machine: usize, mode: Mode) {
        let Machine { port, config, disk, rereads_config, process, .. } =
            &mut self.machines[machine];
        let (client, now) = (self.sim.attach(*port), self.sim.now());
        if mode != Mode::DryRun {
            SubnetManager::listeners()
                .into_iter()
                .for_each(|it| self.sim.listen(client, it).unwrap());
            self.sim.set_is_sm(client, true).unwrap();
        }
        let guid = self.sim.blueprint().port(*port).guid();
        let mut manager = SubnetManager::new(mode, config.clone(), disk.clone(), guid, now);
        if *rereads_config {
            manager.offer_to_reread_config();
        }
        *process = Some(Process { client, manager, paused_until: now, jobs: VecDeque::new() });
    }

    pub(crate) fn kill(&mut self, machine: usize) {
        if let Some(process) = self.machines[machine].process.take() {
            self.sim.detach(process.client);
        }
    }

    pub(crate) fn pause(&mut self, machine: usize, duration: Duration) {
        if let Some(process) = &mut self.machines[machine].process {
            process.paused_until = self.sim.now() + duration;
        }
    }

    pub(crate) fn is_running(&self, machine: usize) -> bool {
        self.machines[machine].process.is_some()
    }

    /// Whether it is paused, or has run for less than `time` since it was paused or started.
    pub(crate) fn was_paused_within(&self, machine: usize, time: Duration) -> bool {
        let process = self.machines[machine].process.as_ref();
        process.is_some_and(|it| it.paused_until + time > self.sim.now())
    }

    pub(crate) fn is_routing(&self, machine: usize) -> bool {
        let mut jobs = self.machines[machine].process.iter().flat_map(|process| &process.jobs);
        jobs.any(|(_, job)| matches!(job, Job::Route(_)))
    }

    pub(crate) fn manager(&self, machine: usize) -> &SubnetManager {
        &self.machines[machine].process.as_ref().expect("it is running").manager
    }

    /// Gives a manager a command.
    pub(crate) fn tell<R>(
        &mut self,
        machine: usize,
        command: impl FnOnce(&mut SubnetManager, Instant) -> R,
    ) -> R {
        command(&mut self.machines[machine].process.as_mut().unwrap().manager, self.sim.now())
    }

    pub(crate) fn run_for(&mut self, duration: Duration) {
        self.run_until(duration, |_| false);
    }

    /// Returns how long it took for `is_done` to hold, if it did within `limit`.
    pub(crate) fn run_until(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&Self) -> bool,
    ) -> Option<Duration> {
        let (start, mut steps) = (self.sim.now(), 0);
        loop {
            (0..self.machines.len()).for_each(|machine| self.serve(machine));
            let now = self.sim.now();
            if is_done(self) {
                return Some(now - start);
            } else if now >= start + limit {
                return None;
            }
            let wake_ups = self.machines.iter().filter_map(|it| it.process.as_ref()?.wake_up(now));
            let next = wake_ups.chain(self.sim.next_event_time()).fold(start + limit, Instant::min);
            steps = if next > now { 0 } else { steps + 1 };
            assert!(steps < STEPS_PER_INSTANT, "time stands still at {now:?}");
            self.sim.advance_to(next.max(now));
        }
    }

    fn serve(&mut self, index: usize) {
        let (now, machine) = (self.sim.now(), &mut self.machines[index]);
        let Some(process) = machine.process.as_mut().filter(|it| it.paused_until <= now) else {
            return;
        };
        let Process { client, manager, jobs, .. } = process;
        while let Some(from) = self.sim.receive(*client, &mut self.buffer) {
            (self.tamper)(&mut self.buffer);
            manager.handle_mad(now, Received::From(from), &self.buffer);
        }
        while let Some((_, job)) = jobs.pop_front_if(|(due, _)| *due <= now) {
            match job {
                Job::Route(job) => manager.handle_routes(now, job.run()),
                Job::SaveKeys(_) if machine.is_disk_full => manager.handle_keys_saved(now, None),
                Job::SaveKeys(keys) => {
                    machine.disk.keys = keys.clone();
                    manager.handle_keys_saved(now, Some(keys));
                }
                Job::SaveLids(lids) if !machine.is_disk_full => machine.disk.lids = lids,
                Job::SavePolicy(policy) if !machine.is_disk_full => {
                    machine.disk.policy = PolicyRecord::from_bytes(&policy.to_bytes());
                }
                Job::LoadLids => manager.handle_lids_loaded(now, machine.disk.lids.clone()),
                _ => {}
            }
        }
        if manager.poll_timeout().is_some_and(|due| due <= now) {
            manager.handle_timeout(now);
        }
        while let Some(transmit) = manager.poll_transmit(now, &mut self.buffer) {
            self.sim.send(*client, &transmit.to, &self.buffer).unwrap();
            let set = Smp::parse(&self.buffer).ok().filter(|smp| smp.method() == Method::Set);
            machine.sets.iter_mut().for_each(|sets| sets.extend(set));
        }
        jobs.extend(
            std::iter::from_fn(|| manager.poll_job()).map(|job| (now + machine.job_time, job)),
        );
        jobs.make_contiguous().sort_by_key(|(due, _)| *due);
        let known = machine.log.len();
        machine.log.extend(std::iter::from_fn(|| manager.poll_event()).map(|event| (now, event)));
        let has_said = |event| machine.log[known..].iter().any(|(_, it)| *it == event);
        if has_said(Event::Stopped) {
            self.kill(index);
        } else if has_said(Event::ConfigWanted) {
            manager.handle_config(now, Some(machine.config.clone()));
            self.serve(index);
        }
    }

    /// Has a program on a host send an SMP to its own port.
    pub(crate) fn send_locally(&mut self, host: PortId, smp: Smp) -> Smp {
        self.exchange(host, Destination::Route(DirectedRoute::LOCAL), smp)
    }

    pub(crate) fn ask_by_lid(&mut self, host: PortId, target: PortId, smp: Smp) -> Smp {
        self.exchange(host, Destination::Lid(self.sim.port_info(target).lid()), smp)
    }

    pub(crate) fn exchange(&mut self, host: PortId, destination: Destination, smp: Smp) -> Smp {
        let (client, (smp, to)) = (self.sim.attach(host), destination.aim(smp));
        self.sim.send(client, &to, smp.as_bytes()).unwrap();
        self.run_for(millis(200));
        self.sim.receive(client, &mut self.buffer).expect("an answer");
        self.sim.detach(client);
        *Smp::parse(&self.buffer).unwrap()
    }

    pub(crate) fn masters(&self) -> Vec<usize> {
        let is_master =
            |&it: &usize| self.is_running(it) && self.manager(it).state() == SmState::Master;
        (0..self.machines.len()).filter(is_master).collect()
    }

    /// Empties a machine's log, and returns what was in it.
    pub(crate) fn take_events(&mut self, machine: usize) -> Vec<Event> {
        self.machines[machine].log.drain(..).map(|(_, event)| event).collect()
    }

    pub(crate) fn sweeps(&self, machine: usize) -> Vec<&SweepReport> {
        let events = self.machines[machine].log.iter();
        events
            .filter_map(
                |(_, event)| if let Event::Swept(report) = event { Some(&**report) } else { None },
            )
            .collect()
    }

    pub(crate) fn warnings(&self, machine: usize) -> Vec<&Warning> {
        let events = self.machines[machine].log.iter();
        events
            .filter_map(
                |(_, event)| if let Event::Warning(warning) = event { Some(warning) } else { None },
            )
            .collect()
    }

    /// Every machine's log, in order of time.
    pub(crate) fn timeline(&self) -> String {
        let logs = self.machines.iter().enumerate();
        let mut lines: Vec<_> = logs
            .flat_map(|(n, it)| it.log.iter().map(move |(at, event)| (*at, n, event)))
            .collect();
        lines.sort_by_key(|&(at, machine, _)| (at, machine));
        let line = |(at, machine, event): (Instant, _, _)| {
            format!("{:10.4} {machine} {event}\n", (at - Instant::ZERO).as_secs_f64())
        };
        lines.into_iter().map(line).collect()
    }

    /// The same, merged with the lines of a `story` that begin with their times too.
    pub(crate) fn timeline_with(&self, story: &str) -> String {
        let events = self.timeline();
        let mut lines: Vec<_> = story.lines().chain(events.lines()).collect();
        lines.sort_by_key(|line| &line[..10]);
        lines.join("\n")
    }

    pub(crate) fn lids(&self) -> BTreeMap<PortId, Lid> {
        let ports = self.sim.blueprint().end_ports();
        ports.map(|port| (port.id(), self.sim.port_info(port.id()).lid())).collect()
    }

    /// The tables that the simulated switches hold.
    pub(crate) fn tables(&self) -> Tables {
        let switches = self.sim.blueprint().switches();
        switches.map(|switch| (switch.guid(), self.sim.unicast_table(switch.id()))).collect()
    }

    /// The SL2VL tables that the switches of `fabric` hold.
    pub(crate) fn sl_to_vl_tables(&self, fabric: &Fabric) -> ibfab_route::SlToVlTables {
        let mut tables = ibfab_route::SlToVlTables::new(fabric);
        for (row, switch) in fabric.switches().enumerate() {
            let same = self.sim.blueprint().node_by_guid(switch.guid()).unwrap();
            for output in same.ports() {
                for input in (0..=same.port_count()).map(ibfab_wire::PortNum::new) {
                    let map = tables.get_mut(row, input, output.number()).unwrap();
                    *map = self.sim.sl_to_vl(input, output.id());
                }
            }
        }
        tables
    }

    /// Whether any switch forwards any LID into the cable at `port`.
    pub(crate) fn is_in_use(&self, port: PortId) -> bool {
        let ends = self.sim.blueprint().port(port).cable().unwrap().ends();
        ends.iter().any(|end| self.sim.unicast_table(end.node().id()).contains(&end.number().get()))
    }

    /// What is wrong with the fabric, by the simulator's own account.
    pub(crate) fn fault(&self) -> Option<String> {
        let (fabric, masters) = (self.sim.fabric(), self.masters());
        let routes = Routes::new(self.tables());
        let sm_lid = masters.first().map(|&it| self.sim.port_info(self.machines[it].port).lid());
        let attached = || fabric.end_ports().filter(|port| port.node().links().next().is_some());
        let mut lids: Vec<_> = attached().flat_map(|port| port.lids()).collect();
        lids.sort_unstable();
        if masters.len() > 1 {
            Some(format!("machines {masters:?} are all master"))
        } else if let Some(&port) =
            self.sim.inactive_ports().iter().find(|&&it| fabric.port(it).peer().is_some())
        {
            Some(format!("{} is not Active", fabric.port(port)))
        } else if let Some(port) = attached().find(|port| port.lid().is_none()) {
            Some(format!("{port} has no LID"))
        } else if let Some(pair) = lids.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(format!("LID {} is used twice", pair[0]))
        } else if let Some(port) = attached().find(|port| {
            sm_lid.is_some_and(|lid| self.sim.port_info(port.id()).master_sm_lid() != lid)
        }) {
            Some(format!("{port} does not point at the master"))
        } else {
            let routes = match masters.first().and_then(|&it| self.manager(it).routes()) {
                Some(own) if own.vls() > 1 => {
                    routes.with_vls_of(own).with_sl_to_vl_tables(self.sl_to_vl_tables(&fabric))
                }
                _ => routes,
            };
            let safety = Checker::new(&fabric, &routes).safety();
            (!safety.is_sound()).then(|| format!("the tables are not sound: {safety:?}"))
        }
    }

    #[track_caller]
    pub(crate) fn assert_healthy(&self) {
        let violation = self.sim.violations().first().map(ToString::to_string);
        if let Some(fault) = self.fault().or(violation) {
            panic!("{}{fault}", self.timeline());
        }
    }
}

impl Process {
    fn wake_up(&self, now: Instant) -> Option<Instant> {
        if self.paused_until > now {
            return Some(self.paused_until);
        }
        self.jobs.front().map(|(due, _)| *due).into_iter().chain(self.manager.poll_timeout()).min()
    }
}
