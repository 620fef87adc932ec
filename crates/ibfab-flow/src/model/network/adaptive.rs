//! Computes the ports among which adaptive routing may choose without risk of a deadlock.
//!
//! A channel is one direction of a link between switches, named by the port that sends. All
//! channels are sorted topologically by the channel dependency graph (CDG) of the LFTs, and a
//! packet may only go on to a later channel than the one that it came by. No set of choices can
//! then close a credit loop, and the path in the LFTs is always a safe fallback. Where the CDG
//! leaves a choice, channels that go up come before those that go down, so on a tree every shortest
//! path is allowed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use ibfab_route::Routes;
use rayon::prelude::*;

use super::{Attached, Network};
use crate::ModelError;
use crate::model::units::index32;

/// The choices in each of the routes' layers.
#[derive(Debug)]
pub(crate) struct AdaptiveRouting {
    layers: Vec<Layer>,
    /// For each port, the switch that it leads to, unless its link is dead.
    far_switches: Vec<Option<u32>>,
}

#[derive(Debug)]
struct Layer {
    /// Each channel's place in the order, from 1 up. Other ports have 0.
    places: Vec<u32>,
    /// For each switch with hosts, how every switch reaches it.
    towards: Vec<Vec<Reach>>,
}

#[derive(Clone, Copy, Debug)]
struct Reach {
    hops: u32,
    /// The latest place at which an allowed shortest path from here can begin, or 0 if none can.
    latest_start: u32,
}

impl AdaptiveRouting {
    pub(super) fn new(
        network: &Network<'_>,
        routes: &Routes,
        dead: &[u32],
    ) -> Result<Self, ModelError> {
        let far_switch = |port: u32| match network.far_end(port) {
            Some(Attached::Switch(far))
                if network.port(port).node().is_switch() && !dead.contains(&port) =>
            {
                Some(far)
            }
            _ => None,
        };
        let far_switches = (0..index32(network.ports.len())).map(far_switch).collect();
        let mut choices = Self { layers: Vec::new(), far_switches };

        let mut has_hosts = vec![false; network.switches.len()];
        network
            .hosts
            .iter()
            .filter_map(|host| host.leaf)
            .for_each(|leaf| has_hosts[leaf as usize] = true);
        let tiers = network.tiers();
        for layer in 0..routes.vls() {
            let turns = choices.turns(network, routes, layer, &has_hosts);
            let places = choices.order(network, &tiers, &turns)?;
            let towards =
                has_hosts.par_iter().enumerate().map(|(leaf, &has_hosts)| match has_hosts {
                    true => choices.reach(network, &places, index32(leaf)),
                    false => Vec::new(),
                });
            let towards = towards.collect();
            choices.layers.push(Layer { places, towards });
        }
        Ok(choices)
    }

    /// The ports by which a packet for a host on `leaf` may leave `switch`, having been sent there
    /// by the port `came_by`. If there are none, it follows the tables.
    #[inline]
    pub(crate) fn ports(
        &self,
        network: &Network<'_>,
        layer: u8,
        came_by: u32,
        switch: u32,
        leaf: u32,
    ) -> impl Iterator<Item = u32> {
        // A packet may outlive the tables that gave it its layer.
        let layer = &self.layers[usize::from(layer).min(self.layers.len() - 1)];
        let reach = &layer.towards[leaf as usize];
        let (hops, earliest) = (reach[switch as usize].hops, layer.places[came_by as usize]);
        network.switches[switch as usize].clone().filter(move |&port| {
            self.far_switches[port as usize].is_some_and(|far| {
                let (onward, place) = (reach[far as usize], layer.places[port as usize]);
                onward.hops < hops && earliest < place && place < onward.latest_start
            })
        })
    }

    /// For each channel, the ports of the next switch that the tables turn to between hosts.
    fn turns(
        &self,
        network: &Network<'_>,
        routes: &Routes,
        layer: u8,
        has_hosts: &[bool],
    ) -> Vec<FixedBitSet> {
        let room = |far: &Option<u32>| far.map_or(0, |far| network.switches[far as usize].len());
        let mut turns: Vec<_> =
            self.far_switches.iter().map(|far| FixedBitSet::with_capacity(room(far))).collect();
        let leaves: Vec<usize> = (0..has_hosts.len()).filter(|&switch| has_hosts[switch]).collect();
        let mut last_visitor = vec![None; network.switches.len()];
        for lid in network.hosts.iter().map(|host| host.lid) {
            for &leaf in leaves.iter().filter(|&&leaf| routes.sl(leaf, lid).get() == layer) {
                let (mut switch, mut came_by) = (index32(leaf), None::<u32>);
                while let Some(port) = network.table_port(routes, switch, lid)
                    && let Some(far) = self.far_switches[port as usize]
                {
                    if let Some(channel) = came_by {
                        turns[channel as usize]
                            .insert((port - network.switches[switch as usize].start) as usize);
                    }
                    if last_visitor[switch as usize].replace(lid) == Some(lid) {
                        break;
                    }
                    (switch, came_by) = (far, Some(port));
                }
            }
        }
        turns
    }

    /// Sorts the channels so that every turn goes forward, and otherwise up before down.
    fn order(
        &self,
        network: &Network<'_>,
        tiers: &[i32],
        turns: &[FixedBitSet],
    ) -> Result<Vec<u32>, ModelError> {
        let level = |switch: usize| (tiers[switch], index32(switch).cast_signed());
        let preference = |channel: usize| {
            let near = level(network.port(index32(channel)).node().id().index());
            let goes_up = self.far_switches[channel].is_some_and(|far| near < level(far as usize));
            Reverse((!goes_up, if goes_up { near } else { (-near.0, -near.1) }, channel))
        };
        let followers = |channel: usize| {
            let first =
                self.far_switches[channel].map_or(0, |far| network.switches[far as usize].start);
            turns[channel].ones().map(move |number| first as usize + number)
        };
        let channels = || (0..turns.len()).filter(|&port| self.far_switches[port].is_some());

        let mut unplaced_before = vec![0_u32; turns.len()];
        channels().flat_map(followers).for_each(|follower| unplaced_before[follower] += 1);
        let mut ready: BinaryHeap<_> =
            channels().filter(|&channel| unplaced_before[channel] == 0).map(preference).collect();
        let (mut places, mut placed) = (vec![0; turns.len()], 0);
        while let Some(Reverse((.., channel))) = ready.pop() {
            placed += 1;
            places[channel] = placed;
            for follower in followers(channel) {
                unplaced_before[follower] -= 1;
                if unplaced_before[follower] == 0 {
                    ready.push(preference(follower));
                }
            }
        }
        if placed as usize == channels().count() { Ok(places) } else { Err(ModelError::CreditLoop) }
    }

    /// Searches outward from `leaf`, breadth first.
    fn reach(&self, network: &Network<'_>, places: &[u32], leaf: u32) -> Vec<Reach> {
        let mut reach = vec![Reach { hops: u32::MAX, latest_start: 0 }; network.switches.len()];
        reach[leaf as usize] = Reach { hops: 0, latest_start: u32::MAX };
        let (mut found, mut next) = (vec![leaf], 0);
        while let Some(&switch) = found.get(next) {
            let onward = reach[switch as usize];
            for port in network.switches[switch as usize].clone() {
                let Some(far) = self.far_switches[port as usize] else { continue };
                let further = &mut reach[far as usize];
                if further.hops == u32::MAX {
                    further.hops = onward.hops + 1;
                    found.push(far);
                }
                let place = places[network.peer(port) as usize];
                if further.hops == onward.hops + 1 && place < onward.latest_start {
                    further.latest_start = further.latest_start.max(place);
                }
            }
            next += 1;
        }
        reach
    }
}
