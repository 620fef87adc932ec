//! The hosts' side of a fault run: partitions, and groups that hosts join and leave all along.

use std::collections::BTreeMap;

use fastrand::Rng;
use ibfab_route::Routes;
use ibfab_route::check::Checker;
use ibfab_sa::Partitions;
use ibfab_topo::PortId;
use ibfab_wire::{Gid, PKey, Sl};

use crate::hosts::{Hosts, tree_in_use};
use crate::lab::Lab;
use crate::multicast::ip_group;

const TENANTS: [PKey; 2] = [PKey::new(0x8001), PKey::new(0x8002)];

pub(crate) struct Tenants {
    pub(crate) hosts: Hosts,
    /// The partition in which each host works.
    homes: BTreeMap<PortId, PKey>,
}

impl Tenants {
    /// Every other run splits the hosts between two partitions. Each host joins its broadcast
    /// group, and talks to the next in its partition.
    pub(crate) fn new(lab: &mut Lab, random: &mut Rng) -> Self {
        let choices = if random.bool() { &TENANTS[..] } else { &[PKey::DEFAULT] };
        let cabled =
            lab.hosts().into_iter().filter(|&host| lab.sim.port_info(host).state().has_link());
        let homes = cabled.map(|host| (host, choices[random.usize(..choices.len())]));
        let mut tenants = Self { hosts: Hosts::default(), homes: homes.collect() };
        for (&host, &home) in &tenants.homes {
            tenants.hosts.membership(lab, host, Gid::ipoib_broadcast(home), true);
            let mut later = tenants.homes.range(host..).skip(1);
            if let Some((&peer, _)) = later.find(|&(_, &its_home)| its_home == home) {
                tenants.hosts.talk_to(lab, host, peer, home);
            }
        }
        tenants
    }

    pub(crate) fn partitions(&self, lab: &Lab) -> Partitions {
        let homes = self.homes.iter().filter(|&(_, &home)| home != PKey::DEFAULT);
        let guid = |host| lab.sim.blueprint().port(host).guid();
        let file: String =
            homes.map(|(&host, home)| format!("{home}, ipoib: {}=full;\n", guid(host))).collect();
        Partitions::parse(file.as_bytes()).unwrap()
    }

    fn groups(home: PKey) -> [Gid; 3] {
        [Gid::ipoib_broadcast(home), ip_group(1, home), ip_group(2, home)]
    }

    /// Has some host join, leave or send to some group, and says which.
    pub(crate) fn stir(&mut self, lab: &mut Lab, random: &mut Rng) -> String {
        let (&host, &home) = random.choice(&self.homes).unwrap();
        let group = random.choice(Self::groups(home)).unwrap();
        let verb = match random.u8(..3) {
            0 => "leaves",
            1 if group != Gid::ipoib_broadcast(home) => "sends to",
            _ => "joins",
        };
        match verb {
            "sends to" => self.hosts.send_to(lab, host, group),
            _ => self.hosts.membership(lab, host, group, verb == "joins"),
        }
        format!("{} {verb} {group}", lab.sim.blueprint().port(host))
    }

    /// What is wrong with the partitions or the groups, by the simulator's own account.
    pub(crate) fn fault(&self, lab: &Lab) -> Option<String> {
        let groups = TENANTS.into_iter().chain([PKey::DEFAULT]).flat_map(Self::groups);
        (self.homes.iter().find_map(|(&host, &home)| key_fault(lab, host, home)))
            .or_else(|| groups.clone().find_map(|group| self.hosts.fault(lab, group)))
            .or_else(|| self.hosts.path_fault(lab))
            .or_else(|| {
                let mlid =
                    |group| Some(self.hosts.mlid(*self.hosts.members(group).first()?, group));
                let trees: Vec<_> =
                    groups.filter_map(mlid).map(|mlid| tree_in_use(lab, mlid)).collect();
                let (fabric, routes) = (lab.sim.fabric(), Routes::new(lab.tables()));
                let checker = Checker::new(&fabric, &routes);
                let checker = trees
                    .iter()
                    .fold(checker, |checker, tree| checker.with_multicast(Sl::ZERO, tree));
                let has_loop = !checker.safety().credit_loops().is_empty();
                has_loop.then(|| "the multicast trees close a credit loop".into())
            })
    }
}

/// A tenant's host has its own key and the default one, and its switch holds it to them.
fn key_fault(lab: &Lab, host: PortId, home: PKey) -> Option<String> {
    let is_master = lab.masters().iter().any(|&machine| lab.machines[machine].port == host);
    let (port, is_tenant) = (lab.sim.blueprint().port(host), home != PKey::DEFAULT);
    let default = if is_tenant && !is_master { PKey::DEFAULT.limited() } else { PKey::DEFAULT };
    let wanted: Vec<_> = [default].into_iter().chain(is_tenant.then_some(home)).collect();

    let guard = port.peer()?.id();
    let holds_wanted = |port| lab.sim.p_keys(port).iter().filter(|key| key.is_valid()).eq(&wanted);
    let is_guarded = lab.sim.port_info(guard).enforces_inbound() && holds_wanted(guard);
    (!holds_wanted(host) || is_guarded != is_tenant)
        .then(|| format!("{port} is not held to {wanted:?}"))
}
