//! Turns each traffic pattern into the streams of a [`Workload`].

use std::ops::Range;

use fastrand::Rng;
use fixedbitset::FixedBitSet;
use ibfab_route::multicast::Planner;
use ibfab_wire::{Lid, Sl};

use super::{Stream, Targets, Workload};
use crate::model::error::require;
use crate::model::network::Network;
use crate::model::traffic::Amount;
use crate::model::units::index32;
use crate::{Crowd, Matrix, ModelError, Pattern, Size, TrafficJob};

const COLLECTIVE_BYTES: Size = Size::from_mib(4);

/// Adds the streams of one job. Its methods number the job's hosts from 0.
pub(super) struct PatternBuilder<'a> {
    pub(super) network: &'a Network<'a>,
    pub(super) job: usize,
    /// The job's own settings, unless the traffic has no jobs.
    pub(super) own: Option<&'a TrafficJob>,
    /// The place of the job's first host among all, and how many it has.
    pub(super) first: u32,
    pub(super) hosts: u32,
    pub(super) workload: &'a mut Workload,
}

impl PatternBuilder<'_> {
    pub(super) fn add_pattern(&mut self, random: &mut Rng) -> Result<(), ModelError> {
        match self.own.map_or(&self.network.settings.pattern, |job| &job.pattern) {
            Pattern::Uniform => self.add_uniform((0..self.hosts).collect(), 1.0),
            &Pattern::LocalToLeaf { share } => self.add_local(share, |leaf| leaf)?,
            &Pattern::LocalToPod { share } => {
                let pods = pods(self.network);
                self.add_local(share, |leaf| pods[leaf as usize])?;
            }
            Pattern::HotSpot(crowd) => {
                let usual = (self.hosts / 8).max(2).min(self.hosts - 1);
                let others = self.add_crowd(crowd, usual, random)?;
                self.add_uniform(others, 1.0);
            }
            Pattern::Incast(crowd) => drop(self.add_crowd(crowd, self.hosts - 1, random)?),
            Pattern::Permutation => self.add_permutation(random),
            &Pattern::Shift { by } => self.add_shift(by)?,
            Pattern::AllToAll => self.add_all_to_all(),
            &Pattern::Broadcast { root } => {
                let root = root.map_or(Ok(0), |port| self.network.host_at(port))?;
                self.workload.multicast_ports = multicast_tree(self.network)?;
                self.add(root, Targets::Everyone);
            }
            Pattern::RingAllReduce => self.add_ring(),
            Pattern::TreeAllReduce => self.add_tree(),
            Pattern::Matrix(matrix) => self.add_matrix(matrix)?,
        }
        Ok(())
    }

    fn add(&mut self, source: u32, targets: Targets) -> &mut Stream {
        let (settings, bytes) = (self.network.settings, self.bytes());
        self.workload.streams.push_mut(Stream {
            source: self.first + source,
            job: self.job,
            targets: match targets {
                Targets::One(target) => Targets::One(self.first + target),
                several => several,
            },
            class: Sl::ZERO,
            load: settings.load * self.own.map_or(1.0, |job| job.load),
            message_bytes: settings.message.map_or(self.workload.mtu.into(), |size| size.0),
            total_bytes: bytes.map(|size| size.0),
            after: Vec::new(),
            head_start: 0,
        })
    }

    fn bytes(&self) -> Option<Size> {
        self.own.and_then(|job| job.bytes).or(self.network.settings.bytes)
    }

    fn places(&self) -> Range<u32> {
        self.first..self.first + self.hosts
    }

    fn add_uniform(&mut self, members: Vec<u32>, chance: f64) {
        let set = index32(self.workload.sets.len());
        // A host that is alone in its set can only send outside it.
        let is_alone = members.len() == 1;
        if !is_alone || chance < 1.0 {
            let chance = if is_alone { 0.0 } else { chance };
            members.iter().for_each(|&host| _ = self.add(host, Targets::AnyOf { set, chance }));
        }
        self.workload.sets.push(members.iter().map(|host| self.first + host).collect());
    }

    fn add_local(
        &mut self,
        share: f64,
        group_of_leaf: impl Fn(u32) -> u32,
    ) -> Result<(), ModelError> {
        require((0.0..=1.0).contains(&share), "the local share", share, "from 0 to 1")?;
        let (network, first) = (self.network, self.first);
        let group = |&host: &u32| network.host(first + host).leaf.map(&group_of_leaf);
        let mut hosts: Vec<u32> = (0..self.hosts).collect();
        hosts.sort_by_key(group);
        for members in hosts.chunk_by(|one, other| group(one) == group(other)) {
            self.add_uniform(members.to_vec(), share);
        }
        Ok(())
    }

    /// Returns the hosts that are neither in the crowd nor its target.
    fn add_crowd(
        &mut self,
        crowd: &Crowd,
        usual: u32,
        random: &mut Rng,
    ) -> Result<Vec<u32>, ModelError> {
        let target = crowd.target.map_or(Ok(self.first), |port| self.network.host_at(port))?;
        let port = self.network.port(self.network.host(target).port);
        require(self.places().contains(&target), "the target", port, "a host of its job")?;
        let target = target - self.first;
        let mut hosts: Vec<u32> = (0..self.hosts).filter(|&host| host != target).collect();
        let senders = crowd.senders.unwrap_or(usual as usize);
        let allowed = format_args!("from 1 to {}", hosts.len());
        require((1..=hosts.len()).contains(&senders), "the number of senders", senders, allowed)?;
        random.shuffle(&mut hosts);
        let mut others = hosts.split_off(senders);
        hosts.sort_unstable();
        others.sort_unstable();
        for host in hosts {
            self.add(host, Targets::One(target)).class = crowd.sl;
        }
        Ok(others)
    }

    fn add_permutation(&mut self, random: &mut Rng) {
        let mut targets: Vec<u32> = (0..self.hosts).collect();
        // About one shuffle in three leaves no host with itself.
        while (0..).zip(&targets).any(|(host, &target)| host == target) {
            random.shuffle(&mut targets);
        }
        (0..).zip(targets).for_each(|(host, target)| _ = self.add(host, Targets::One(target)));
    }

    fn add_shift(&mut self, by: Option<usize>) -> Result<(), ModelError> {
        let hosts = self.hosts as usize;
        let by = by.unwrap_or_else(|| {
            let mut leaves: Vec<_> =
                self.places().map(|host| self.network.host(host).leaf).collect();
            leaves.sort_unstable();
            let whole_leaf = leaves.chunk_by(PartialEq::eq).map(<[_]>::len).max();
            whole_leaf.filter(|&count| count < hosts).unwrap_or(1)
        });
        require(
            (1..hosts).contains(&by),
            "the shift",
            by,
            format_args!("from 1 to {}", hosts - 1),
        )?;
        for host in 0..self.hosts {
            self.add(host, Targets::One((host + index32(by)) % self.hosts));
        }
        Ok(())
    }

    fn collective_bytes(&self) -> u64 {
        self.bytes().unwrap_or(COLLECTIVE_BYTES).0
    }

    fn add_all_to_all(&mut self) {
        let others = u64::from(self.hosts - 1);
        let part = self.collective_bytes().div_ceil(others);
        for host in 0..self.hosts {
            let stream = self.add(host, Targets::EachInTurn);
            (stream.message_bytes, stream.total_bytes) = (part, Some(part * others));
        }
    }

    fn add_ring(&mut self) {
        let (hosts, first_stream) = (self.hosts, index32(self.workload.streams.len()));
        let (part, steps) =
            (self.collective_bytes().div_ceil(hosts.into()), 2 * u64::from(hosts - 1));
        for host in 0..hosts {
            let stream = self.add(host, Targets::One((host + 1) % hosts));
            (stream.message_bytes, stream.total_bytes) = (part, Some(part * steps));
            (stream.after, stream.head_start) =
                (vec![first_stream + (host + hosts - 1) % hosts], 1);
        }
    }

    /// The children of host h are 2h + 1 and 2h + 2. Each host but the root has a stream up to its
    /// parent, and a stream down from it.
    fn add_tree(&mut self) {
        let (hosts, bytes) = (self.hosts, Some(self.collective_bytes()));
        let first_stream = index32(self.workload.streams.len());
        let up = |host: u32| first_stream + 2 * (host - 1);
        let down = |host: u32| up(host) + 1;
        let from_children = |host: u32| (2 * host + 1..hosts.min(2 * host + 3)).map(up).collect();
        for host in 1..hosts {
            let parent = (host - 1) / 2;
            let stream = self.add(host, Targets::One(parent));
            (stream.total_bytes, stream.after) = (bytes, from_children(host));
            let result = if parent == 0 { from_children(parent) } else { vec![down(parent)] };
            let stream = self.add(parent, Targets::One(host));
            (stream.total_bytes, stream.after) = (bytes, result);
        }
    }

    fn add_matrix(&mut self, matrix: &Matrix) -> Result<(), ModelError> {
        for entry in &matrix.entries {
            let (source, target) =
                (self.network.host_at(entry.source)?, self.network.host_at(entry.target)?);
            let stream = self.add(source, Targets::One(target));
            stream.class = entry.sl;
            match entry.amount {
                Amount::Share(share) => stream.load *= share,
                Amount::Bytes(bytes) => stream.total_bytes = Some(bytes.0),
            }
        }
        Ok(())
    }
}

/// For each switch, a number that it shares with the others of its pod.
fn pods(network: &Network<'_>) -> Vec<u32> {
    let tiers = network.tiers();
    let mut pods = vec![u32::MAX; tiers.len()];
    for first in 0..index32(tiers.len()) {
        let mut pending = vec![first];
        while let Some(switch) = pending.pop() {
            if pods[switch as usize] == u32::MAX {
                pods[switch as usize] = first;
                let tier = tiers[switch as usize];
                let is_bottom_level = |far: &u32| tier + tiers[*far as usize] == 1;
                pending
                    .extend(network.neighbours(switch).map(|(_, far)| far).filter(is_bottom_level));
            }
        }
    }
    pods
}

/// The ports of the tree that a subnet manager would give a group of all the hosts.
fn multicast_tree(network: &Network<'_>) -> Result<FixedBitSet, ModelError> {
    let members: Vec<_> = network.hosts.iter().map(|host| network.port(host.port).id()).collect();
    let planner = Planner::new(network.fabric, network.forwarding.routes);
    let mut planner = planner.map_err(|cause| ModelError::NoTree { cause })?;
    let tree = planner.plan(Lid::MIN_MULTICAST, Sl::ZERO, &members, None);
    Ok(tree.ports().iter().map(|port| port.index()).collect())
}
