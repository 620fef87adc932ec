//! Other masters in a fault run: one of another kind that is paused, and one whose subnet is
//! merged.

use fastrand::Rng;
use ibfab_sm::Event;
use ibfab_topo::{NodeId, PortId};
use ibfab_wire::smp::{Priority, SmState};

use super::Run;
use crate::lab::{millis, secs};

impl Run {
    /// Only a master that is not an ibfab has this long, and nobody may take its subnet meanwhile.
    pub(super) fn pause_foreign_master(&mut self, random: &mut Rng) -> Option<String> {
        let master = self.settled_master().filter(|_| self.odd_devices.are_managers_strangers)?;
        let (pause, start) = (millis(random.u64(1000..30_000)), self.lab.sim.now());
        self.note(format!("pause {master}, of another kind, for {pause:?}"));
        self.lab.pause(master, pause);
        self.run_for(pause);
        let has_taken_over = |machine: &usize| {
            let mut log = self.lab.machines[*machine].log.iter();
            log.any(|(at, event)| {
                *at > start && matches!(event, Event::RoleChanged { state: SmState::Master, .. })
            })
        };
        let usurper = (0..self.lab.machines.len()).find(has_taken_over)?;
        Some(format!("{usurper} did not wait for a paused master of another kind"))
    }

    /// A switch and its hosts become a subnet with a manager and LIDs of its own, and come back.
    /// There must soon be one master, and the larger side must have all its LIDs and routes.
    pub(super) fn merge(&mut self, switch: NodeId, random: &mut Rng) -> Option<String> {
        let master = self.settled_master()?;
        let fabric = self.fabric.clone();
        let (trunks, drops): (Vec<_>, Vec<_>) =
            fabric.node(switch).links().partition(|(_, far)| far.node().is_switch());
        let hosts: Vec<PortId> = drops.iter().map(|(_, far)| far.id()).collect();
        let is_taken = |&host: &PortId| {
            self.lab.machines.iter().any(|it| it.port == host) || self.odd_devices.is_twin(host)
        };
        let is_cut = |port: PortId| {
            fabric.port(port).cable().unwrap().ends().iter().any(|it| it.node().id() == switch)
        };
        if hosts.is_empty()
            || hosts.iter().any(is_taken)
            || self.pulled.iter().copied().any(is_cut)
            || self.odd_devices.is_left_out(switch)
            || !self.is_whole(Some(switch))
        {
            return None;
        }

        trunks.iter().for_each(|(near, _)| self.pull(near.id()));
        self.promised
            .retain(|&port, _| fabric.port(port).node().id() != switch && !hosts.contains(&port));
        self.lab.sim.reboot(switch);
        drops.iter().for_each(|(_, far)| self.lab.sim.reboot(far.node().id()));
        let mut config = self.lab.machines[master].config.clone();
        config.election.priority = Priority::new(random.u8(..4)).unwrap();
        let other = self.lab.launch(hosts[0], config);
        self.note(format!("{} is a subnet of its own, under {other}", fabric.node(switch)));
        self.run_for(secs(6));

        let mut pairs = self.routed_pairs();
        // A master that steps down is no longer a full member of the default partition.
        let seat = self.lab.machines[master].port;
        pairs.retain(|&(from, to, _)| !hosts.contains(&from) && from != seat && to != seat);
        let joint = trunks[random.usize(..trunks.len())].0.id();
        self.pulled.retain(|&port| port != joint);
        // The other master may then clear every sign of the new cable before this one looks.
        let late = [master, other][random.usize(..2)];
        self.lab.pause(late, millis(random.u64(..2) * 450));
        self.lab.sim.restore_cable(joint).unwrap();
        self.note("the subnets merge");
        self.run_for(secs(if self.odd_devices.are_managers_strangers { 15 } else { 6 }));
        match self.lab.masters()[..] {
            [_] => self.lost_pair(&pairs).map(|pair| format!("a merge cost the route {pair}")),
            ref masters => Some(format!("a merge left the masters {masters:?}")),
        }
    }
}
