//! Computes the max-min fair rates that hosts reach under uniform all-to-all traffic, by
//! progressive filling.
//!
//! The rates of all pairs of hosts rise together. When a link is saturated, the senders that use it
//! stop rising, and the others go on. Only the total load of each link is stored. Which senders use
//! a link is read from the LFTs once that link is saturated.

use ibfab_topo::Port;
use ibfab_wire::Lid;
use rayon::prelude::*;

use super::Checker;
use super::rates::Rates;
use super::wiring::{Action, Wiring, first_switch};
use crate::algorithms::link_loads;
use crate::graph::narrow;

/// Links that fill within this factor of each other count as filling together.
const TIE: f64 = 1.0 + 1e-9;

/// Loads are sums of fractions of a route, and less than this is rounding.
const NO_LOAD: f64 = 1e-6;

/// The hosts of one switch that have one line rate. They all fare alike.
struct Senders {
    switch: usize,
    line_rate: f64,
    count: u32,
}

/// One LID of a host.
struct Address<'a> {
    lid: Lid,
    host: Port<'a>,
    /// The host's place among the [`Senders`].
    group: usize,
    /// The switch port that leads to the host.
    last_exit: usize,
    /// The share of the traffic for the host that goes to this LID.
    share: f64,
}

struct Uniform<'a> {
    wiring: &'a Wiring<'a>,
    all_arrive: bool,
    groups: Vec<Senders>,
    addresses: Vec<Address<'a>>,
    /// The LIDs of `addresses`, ascending, for each share that occurs.
    lids_by_share: Vec<(f64, Vec<usize>)>,
    /// How many hosts each one sends to.
    partners: f64,
}

impl Checker<'_> {
    /// The share of its line rate, from 0 to 1, that a host gets on average when each sends to all
    /// others alike, spread evenly over their LIDs.
    ///
    /// Links have their own rates and are shared max-min fairly. A sender keeps its mix of
    /// destinations, so one full link holds back all that it sends. Lost routes deliver nothing.
    /// The result is `None` with fewer than two hosts.
    pub fn all_to_all_share(&self) -> Option<f64> {
        let rates = self.rates();
        let mut hosts: Vec<_> = (self.fabric.host_ports())
            .filter(|port| port.lid().is_some() && !port.node().is_built_in())
            .filter_map(|port| Some((first_switch(port)?, port)))
            .collect();
        if hosts.len() < 2 {
            return None;
        }
        let traffic = Uniform::new(&self.wiring, rates, &mut hosts, self.all_arrive());
        let everyone: Vec<_> = (0..traffic.groups.len()).collect();
        let takes_all_hosts = hosts.len() == self.wiring.hosts.iter().sum::<u32>() as usize;
        let (loads, arriving) = match (traffic.all_arrive, takes_all_hosts) {
            (true, true) => (traffic.loads_of_everyone(), vec![1.0; everyone.len()]),
            (true, false) => (traffic.loads_of(&everyone), vec![1.0; everyone.len()]),
            (false, _) => traffic.loads_with_losses(&everyone),
        };
        let levels = traffic.fill(loads, rates);
        let shares = traffic.groups.iter().zip(levels).zip(arriving);
        let shares = shares.map(|((group, level), arriving)| {
            f64::from(group.count)
                * arriving
                * (level * traffic.partners / group.line_rate).min(1.0)
        });
        Some(shares.sum::<f64>() / hosts.len() as f64)
    }
}

impl<'a> Uniform<'a> {
    fn new(
        wiring: &'a Wiring<'a>,
        rates: &Rates,
        hosts: &mut [(usize, Port<'a>)],
        all_arrive: bool,
    ) -> Self {
        let kind = |&(switch, port): &(usize, Port<'_>)| (switch, rates.of(port.id()).to_bits());
        hosts.sort_by_key(kind);
        let (mut groups, mut addresses) = (Vec::new(), Vec::new());
        for (group, alike) in hosts.chunk_by(|one, other| kind(one) == kind(other)).enumerate() {
            let (switch, first) = alike[0];
            let (line_rate, count) = (rates.of(first.id()), narrow(alike.len()));
            groups.push(Senders { switch, line_rate, count });
            for &(_, host) in alike {
                let last_exit = host.peer().unwrap_or(host).id().index();
                let share = 1.0 / host.lids().count() as f64;
                let address = |lid| Address { lid, host, group, last_exit, share };
                addresses.extend(host.lids().map(address));
            }
        }
        addresses.sort_by_key(|address| address.lid);
        let mut by_share: Vec<_> = addresses.iter().collect();
        by_share.sort_by(|one, other| one.share.total_cmp(&other.share));
        let alike = by_share.chunk_by(|one, other| one.share == other.share);
        let lids = |alike: &[&Address<'_>]| alike.iter().map(|to| to.lid.index()).collect();
        let lids_by_share = alike.map(|alike| (alike[0].share, lids(alike))).collect();
        Self {
            wiring,
            all_arrive,
            groups,
            addresses,
            lids_by_share,
            partners: (hosts.len() - 1) as f64,
        }
    }

    /// How much the hosts of a group send to an address, if each pair of hosts has a rate of 1.
    fn weight(&self, group: usize, to: &Address<'_>) -> f64 {
        (f64::from(self.groups[group].count) - f64::from(to.group == group)) * to.share
    }

    /// Shows each port that a route leaves by, and says whether it arrives.
    #[inline]
    fn walk(&self, group: usize, to: &Address<'_>, mut leave_by: impl FnMut(usize)) -> bool {
        let mut switch = self.groups[group].switch;
        for _ in 0..self.wiring.switch_count() {
            match self.wiring.step(switch, to.lid, Some(to.host.id())) {
                Action::Forward { exit, next } => {
                    leave_by(exit);
                    switch = next;
                }
                Action::Deliver => {
                    leave_by(to.last_exit);
                    return true;
                }
                Action::Fail(_) => break,
            }
        }
        false
    }

    /// What some groups put on each port.
    fn loads_of(&self, groups: &[usize]) -> Vec<f64> {
        if !self.all_arrive {
            return self.loads_with_losses(groups).0;
        }
        let wiring = self.wiring;
        let mut senders = vec![0; wiring.switch_count()];
        let mut is_sending = vec![false; self.groups.len()];
        for &group in groups {
            senders[self.groups[group].switch] += self.groups[group].count;
            is_sending[group] = true;
        }
        let mut loads = vec![0.0; wiring.port_count()];
        for (share, lids) in &self.lids_by_share {
            let routes = link_loads::count(wiring, &senders, lids);
            loads
                .iter_mut()
                .zip(routes)
                .for_each(|(sum, routes)| *sum += f64::from(routes) * share);
        }
        let all: u32 = senders.iter().sum();
        for to in &self.addresses {
            loads[to.last_exit] = f64::from(all - u32::from(is_sending[to.group]));
        }
        loads
    }

    /// What some groups put on each port, and the share of each one's traffic that arrives. Weights
    /// are whole numbers over powers of two, so the order of the sums cannot show.
    fn loads_with_losses(&self, groups: &[usize]) -> (Vec<f64>, Vec<f64>) {
        let blank = || (vec![0.0; self.wiring.port_count()], Vec::new());
        let add_group = |(mut loads, mut arriving): (Vec<f64>, Vec<f64>), &group: &usize| {
            let mut arrived = 0.0;
            for to in &self.addresses {
                let weight = self.weight(group, to);
                if self.walk(group, to, |exit| loads[exit] += weight) {
                    arrived += weight;
                }
            }
            arriving.push(arrived / (f64::from(self.groups[group].count) * self.partners));
            (loads, arriving)
        };
        let parts = groups.par_iter().with_min_len(16).fold(blank, add_group);
        parts.reduce(blank, |(mut loads, mut arriving), (more, later)| {
            loads.iter_mut().zip(more).for_each(|(sum, load)| *sum += load);
            arriving.extend(later);
            (loads, arriving)
        })
    }

    /// The loads of all groups, much sooner, if every route arrives.
    fn loads_of_everyone(&self) -> Vec<f64> {
        let mut loads = vec![0.0; self.wiring.port_count()];
        for (share, lids) in &self.lids_by_share {
            let routes = self.wiring.loads_to(lids.clone());
            loads
                .iter_mut()
                .zip(routes)
                .for_each(|(sum, routes)| *sum += f64::from(routes) * share);
        }
        self.addresses.iter().for_each(|to| loads[to.last_exit] = self.partners);
        loads
    }

    /// For each group, the rate from one of its hosts to one other.
    fn fill(&self, mut loads: Vec<f64>, rates: &Rates) -> Vec<f64> {
        let mut spare: Vec<_> = (0..loads.len()).map(|port| rates.at(port)).collect();
        let mut levels = vec![0.0; self.groups.len()];
        let mut rising: Vec<_> = (0..self.groups.len()).collect();
        let demand = |group: usize| self.groups[group].line_rate / self.partners;
        loop {
            let used = || (0..loads.len()).filter(|&port| loads[port] > NO_LOAD);
            let full_at = |port: usize| (spare[port] / loads[port]).max(0.0);
            let limits = used().map(full_at).chain(rising.iter().map(|&group| demand(group)));
            let level = limits.fold(f64::INFINITY, f64::min);

            let mut stopped: Vec<_> =
                rising.extract_if(.., |group| demand(*group) <= level * TIE).collect();
            for port in used().filter(|&port| full_at(port) <= level * TIE) {
                if rising.is_empty() {
                    break;
                }
                let behind = self.addresses_behind(port);
                stopped.extend(rising.extract_if(.., |group| self.uses(*group, port, &behind)));
            }
            // If no sender has stopped, what remains is rounding error, and no rate can rise
            // further.
            if rising.is_empty() || stopped.is_empty() {
                stopped.into_iter().chain(rising).for_each(|group| levels[group] = level);
                return levels;
            }
            stopped.iter().for_each(|&group| levels[group] = level);
            for (port, load) in self.loads_of(&stopped).into_iter().enumerate() {
                loads[port] -= load;
                spare[port] -= load * level;
            }
        }
    }

    /// The addresses that a switch forwards by `port`.
    fn addresses_behind(&self, port: usize) -> Vec<&Address<'a>> {
        let mut switches = 0..self.wiring.switch_count();
        let Some(switch) = switches.find(|&it| self.wiring.ports(it).contains(&port)) else {
            return Vec::new();
        };
        let number = port - self.wiring.ports(switch).start;
        let is_behind = |to: &&Address<'_>| self.wiring.entry(switch, to.lid).index() == number;
        self.addresses.iter().filter(is_behind).collect()
    }

    fn uses(&self, group: usize, port: usize, behind: &[&Address<'_>]) -> bool {
        behind.iter().filter(|to| self.weight(group, to) > 0.0).any(|to| {
            let mut crosses = false;
            self.walk(group, to, |exit| crosses |= exit == port);
            crosses
        })
    }
}
