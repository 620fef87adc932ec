//! Bounds the time without routes in the course of a fault run.

use std::time::Duration;

use fastrand::Rng;
use ibfab_mad::Address;
use ibfab_sm::Event;
use ibfab_topo::{NodeId, PortId};
use ibfab_wire::smp::PortState;
use ibfab_wire::{Lid, PortNum};

use super::Run;
use crate::lab::{millis, secs};

/// Two hosts, and the LID by which the first reaches the second.
pub(super) type Pair = (PortId, PortId, Lid);

impl Run {
    /// The master, if it has had the subnet to itself for a while, and hears from every switch in
    /// it.
    fn steady_master(&self) -> Option<usize> {
        let (lab, now) = (&self.lab, self.lab.sim.now());
        let [master] = lab.masters()[..] else { return None };
        let is_upheaval =
            |event: &Event| matches!(event, Event::RoleChanged { .. } | Event::Peer(_));
        let mut events = lab.machines.iter().flat_map(|machine| &machine.log);
        let is_calm = !self.odd_devices.excuse_outages(now)
            && self.silent.is_empty()
            && self.is_whole(None)
            // A master that was paused first asks the others whether it has been replaced.
            && (0..lab.machines.len()).all(|machine| !lab.was_paused_within(machine, secs(3)))
            && !events.any(|(at, event)| now - *at < secs(3) && is_upheaval(event));
        let is_heard = self.is_heard_by(master);
        let mut switches =
            self.fabric.switches().filter(|it| !self.odd_devices.is_left_out(it.id()));
        let has_routes = lab.manager(master).routes().is_some();
        (is_calm && has_routes && switches.all(|it| is_heard[it.id().index()])).then_some(master)
    }

    /// For each switch, whether its traps reach this master.
    fn is_heard_by(&self, master: usize) -> Vec<bool> {
        let (sim, port) = (&self.lab.sim, self.lab.machines[master].port);
        let lid = sim.port_info(port).lid();
        let is_heard = |switch: PortId| {
            sim.port_info(switch).master_sm_lid() == lid
                && sim.trace(switch, &Address::smp(lid)).reaches_only(port)
        };
        self.fabric.switches().map(|switch| is_heard(switch.first_port().id())).collect()
    }

    /// A steady master that has nothing left to do.
    pub(super) fn settled_master(&self) -> Option<usize> {
        self.steady_master()
            .filter(|&it| !self.lab.manager(it).is_sweeping() && !self.lab.is_routing(it))
    }

    fn arrives(&self, &(from, to, lid): &Pair) -> bool {
        self.lab.sim.trace(from, &Address::smp(lid)).reaches_only(to)
    }

    pub(super) fn routed_pairs(&self) -> Vec<Pair> {
        let info = |host| self.lab.sim.port_info(host);
        let mut hosts = self.lab.hosts();
        hosts.retain(|&host| info(host).state() == PortState::Active);
        let pairs =
            hosts.iter().flat_map(|&from| hosts.iter().map(move |&to| (from, to, info(to).lid())));
        pairs.filter(|pair| pair.0 != pair.1 && self.arrives(pair)).collect()
    }

    pub(super) fn lost_pair(&self, pairs: &[Pair]) -> Option<String> {
        let &(from, to, _) = pairs.iter().find(|pair| !self.arrives(pair))?;
        Some(format!("from {} to {}", self.fabric.port(from), self.fabric.port(to)))
    }

    /// A switch dies or loses a cable, perhaps while the master is in a long routing job. Every
    /// route that has another way must be back within the time of two jobs, and without any
    /// timeout.
    pub(super) fn time_a_loss(&mut self, switch: NodeId, random: &mut Rng) -> Option<String> {
        let master = self.master_apart_from(switch)?;
        let (pairs, job_time) =
            (self.pairs_apart_from(&[switch]), self.lab.machines[master].job_time);
        let (returning, ports) =
            (self.trunks_of(switch)[0], self.one_or_all_trunks(switch, random));
        if random.bool() {
            self.pull(returning);
            self.run_for(secs(2));
            self.note("routing takes long");
            self.lab.machines[master].job_time = secs(10);
            self.repair();
            self.run_for(millis(random.u64(..700)));
            self.lab.machines[master].job_time = job_time;
        }
        ports.into_iter().for_each(|port| self.pull(port));
        self.expect_back(&pairs, 2 * job_time + millis(100))
    }

    /// The same while the SMA of another switch is slow or has hung, which the master may or may
    /// not know yet. That may cost the routes between other switches' hosts three timeouts and two
    /// more jobs.
    pub(super) fn time_a_loss_beside_a_late_switch(
        &mut self,
        switch: NodeId,
        random: &mut Rng,
    ) -> Option<String> {
        let master = self.master_apart_from(switch)?;
        let any = NodeId::from_index(random.usize(..self.fabric.switch_count()));
        let late = self.on_the_way_to(switch, master).filter(|_| random.bool()).unwrap_or(any);
        self.master_apart_from(late)?;
        if late == switch || !self.is_whole_without(&[switch, late]) {
            return None;
        }
        let (pairs, job_time) =
            (self.pairs_apart_from(&[switch, late]), self.lab.machines[master].job_time);
        if random.bool() {
            self.silence(late);
        } else {
            self.note(format!("slow {}", self.fabric.node(late)));
            self.lab.sim.set_agent_delay(late, millis(random.u64(250..1500)));
            self.odd_devices.slow.push(late);
        }
        self.check_for_split(None);
        self.run_for(millis(random.u64(..2) * random.u64(..25_000)));
        let ports = self.one_or_all_trunks(switch, random);
        let was_heard = self.is_heard_by(master);
        ports.iter().for_each(|&port| self.pull(port));

        // If no trap gets through, only the next light sweep finds the loss.
        let (fabric, is_heard) = (self.fabric.clone(), self.is_heard_by(master));
        let ends = ports.iter().flat_map(|&port| fabric.port(port).cable().unwrap().ends());
        let mut senders = ends.map(|end| end.node().id()).filter(|&it| it != late);
        let is_reported = senders.any(|it| was_heard[it.index()] && is_heard[it.index()]);
        let wait = if is_reported { Duration::ZERO } else { secs(20) };
        self.expect_back(&pairs, wait + 4 * job_time + millis(750))
    }

    /// The first switch beyond its own that the master's SMPs to `switch` cross.
    fn on_the_way_to(&self, switch: NodeId, master: usize) -> Option<NodeId> {
        let subnet = self.lab.manager(master).subnet();
        let target = subnet.device_by_guid(self.fabric.node(switch).guid())?;
        let hop = subnet.hops_to(target.port(PortNum::MANAGEMENT)).nth(2)?;
        Some(self.fabric.node_by_guid(subnet[hop.device].guid())?.id())
    }

    /// A settled master, if no manager is on this switch and the others can do without it.
    fn master_apart_from(&mut self, switch: NodeId) -> Option<usize> {
        // The traps of the last fault may still be on their way.
        self.run_for(millis(1));
        let has_manager = self.lab.machines.iter().any(|it| self.is_on(it.port, switch));
        self.settled_master().filter(|_| !has_manager && self.is_whole(Some(switch)))
    }

    fn is_on(&self, host: PortId, switch: NodeId) -> bool {
        self.fabric.port(host).peer().is_some_and(|it| it.node().id() == switch)
    }

    fn pairs_apart_from(&self, switches: &[NodeId]) -> Vec<Pair> {
        let is_there = |host| switches.iter().any(|&switch| self.is_on(host, switch));
        let mut pairs = self.routed_pairs();
        pairs.retain(|&(from, to, _)| !is_there(from) && !is_there(to));
        pairs
    }

    fn trunks_of(&self, switch: NodeId) -> Vec<PortId> {
        let trunks = self.fabric.node(switch).links().filter(|(_, far)| far.node().is_switch());
        trunks.map(|(near, _)| near.id()).collect()
    }

    fn one_or_all_trunks(&self, switch: NodeId, random: &mut Rng) -> Vec<PortId> {
        let ports = self.trunks_of(switch);
        if random.bool() { vec![ports[random.usize(..ports.len())]] } else { ports }
    }

    fn expect_back(&mut self, pairs: &[Pair], within: Duration) -> Option<String> {
        self.check_for_split(None);
        self.run_for(within);
        self.lost_pair(pairs).map(|pair| format!("the route {pair} stayed lost for too long"))
    }
}
