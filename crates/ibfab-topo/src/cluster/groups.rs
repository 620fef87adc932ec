//! Finds the groups (scalable units) of a rail-optimised fabric: sets of leaf switches that share
//! their servers.

use std::collections::{BTreeMap, HashMap};

use super::names::stem;
use super::tally::{commonest, majority, tally};
use super::{Group, Server, leaf_of};
use crate::Islands;
use crate::{Fabric, Node, NodeId};

/// A name on more cables than this is not one machine.
const MOST_PORTS: usize = 64;

/// The groups, with their leaves in no order yet. Each of their servers is told its group.
pub(super) fn find<'a>(fabric: &'a Fabric, servers: &mut [Server<'a>]) -> Vec<Group<'a>> {
    let leaf_sets = leaf_sets(fabric, servers);
    let mut set_of = vec![None; fabric.switch_count()];
    for (index, leaves) in leaf_sets.iter().enumerate() {
        leaves.iter().for_each(|leaf| set_of[leaf.id().index()] = Some(index));
    }
    let mut candidates = vec![Vec::new(); leaf_sets.len()];
    for (index, set) in home_sets(servers, &set_of).into_iter().enumerate() {
        set.into_iter().for_each(|set| candidates[set].push(index));
    }

    let group = |(leaves, candidates): (Vec<Node<'a>>, Vec<usize>)| {
        let servers = members(&leaves, candidates, servers);
        (!servers.is_empty())
            .then(|| Group { leaves: leaves.into_iter().map(Some).collect(), servers })
    };
    let mut groups: Vec<_> = leaf_sets.into_iter().zip(candidates).filter_map(group).collect();
    groups.sort_by_key(|group| group.servers[0]);
    for (index, group) in groups.iter().enumerate() {
        group.servers.iter().for_each(|&server| servers[server].group = Some(index));
    }
    groups
}

/// The set of leaves that has most of each server's cables. When two servers have exchanged half
/// of theirs, each goes with the servers whose names and ports are next to its own.
fn home_sets(servers: &[Server<'_>], set_of: &[Option<usize>]) -> Vec<Option<usize>> {
    let sockets = |index: usize| {
        let sockets = servers[index].ports.iter().filter_map(|port| port.peer());
        sockets
            .filter_map(|it| Some(((*set_of.get(it.node().id().index())?)?, it.number().index())))
    };
    let home = |index: usize| {
        let cables = tally(sockets(index).map(|(set, _)| set));
        let kinship = |set: usize| {
            let own =
                commonest(sockets(index).filter(|it| it.0 == set)).map(|((_, number), _)| number);
            let near = index.saturating_sub(2)..servers.len().min(index + 3);
            let theirs =
                near.filter(|&it| it != index).filter_map(|it| Some((it, majority(sockets(it))?)));
            let weight = |(other, (_, number))| {
                1 + 4 * usize::from(own.map(|it| it + other) == Some(number + index))
            };
            theirs.filter(|&(_, (theirs, _))| theirs == set).map(weight).sum::<usize>()
        };
        let is_torn = cables.len() > 1;
        cables
            .into_iter()
            .max_by_key(|&(set, count)| (count, is_torn.then(|| kinship(set))))
            .map(|it| it.0)
    };
    (0..servers.len()).map(home).collect()
}

/// Two leaves go together if most servers of each are on the other too.
fn leaf_sets<'a>(fabric: &'a Fabric, servers: &[Server<'a>]) -> Vec<Vec<Node<'a>>> {
    let mut crowd = vec![0; fabric.switch_count()];
    // For two leaves: the servers on both, and those with the same port number on both.
    let mut shared = BTreeMap::<(usize, usize), (usize, usize)>::new();
    for server in servers.iter().filter(|it| it.ports.len() <= MOST_PORTS) {
        let cables = tally(server.leaves().map(Node::id));
        cables.keys().for_each(|leaf| crowd[leaf.index()] += 1);
        // A server with most cables on one leaf is not cabled by rail, whatever the rest do.
        if cables.values().any(|&count| 2 * count > server.ports.len()) {
            continue;
        }
        let sockets = server.ports.iter().filter_map(|&port| leaf_of(port).zip(port.peer()));
        let numbers = BTreeMap::from_iter(sockets.map(|(leaf, far)| (leaf.id(), far.number())));
        for (one, number) in &numbers {
            for (other, other_number) in numbers.range(..one) {
                let (both, aligned) = shared.entry((one.index(), other.index())).or_default();
                *both += 1;
                *aligned += usize::from(number == other_number);
            }
        }
    }

    let mut sets = Islands::new(fabric.switch_count());
    let mut is_joined = vec![false; fabric.switch_count()];
    for (&(one, other), &(both, _)) in &shared {
        if 2 * both > crowd[one].max(crowd[other]) {
            sets.join_switches(one, other);
            (is_joined[one], is_joined[other]) = (true, true);
        }
    }
    // A leaf that has lost most of its servers still has the rest at their usual ports.
    for (&(one, other), &(_, aligned)) in &shared {
        let (thin, full) = if is_joined[one] { (other, one) } else { (one, other) };
        if is_joined[full] && !is_joined[thin] && aligned >= 2 && 2 * aligned > crowd[thin] {
            sets.join_switches(thin, full);
            is_joined[thin] = true;
        }
    }
    let mut by_root = BTreeMap::<_, Vec<_>>::new();
    for leaf in fabric.switches().filter(|leaf| is_joined[leaf.id().index()]) {
        by_root.entry(sets.root(leaf.id().index())).or_default().push(leaf);
    }
    by_root.into_values().filter(|leaves| leaves.len() <= MOST_PORTS).collect()
}

/// Those on most of the leaves, and the few that are named like them and have lost most cables.
fn members(leaves: &[Node<'_>], candidates: Vec<usize>, servers: &[Server<'_>]) -> Vec<usize> {
    let spread = |server: &Server<'_>| -> HashMap<NodeId, _> {
        let sockets = server.ports.iter().filter_map(|port| port.peer());
        let ours = sockets.filter(|socket| leaves.contains(&socket.node()));
        ours.map(|socket| (socket.node().id(), socket.number())).collect()
    };
    let (mut members, mut others): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|&it| 2 * spread(&servers[it]).len() > leaves.len());

    let usual_stem = majority(members.iter().map(|&it| stem(servers[it].name)));
    others.retain(|&index| {
        let (server, sockets) = (&servers[index], spread(&servers[index]));
        let has_room = commonest(sockets.values().copied()).is_some_and(|(number, _)| {
            let mut lacking = leaves.iter().filter(|leaf| !sockets.contains_key(&leaf.id()));
            lacking.all(|leaf| leaf.port(number).is_some_and(|port| port.peer().is_none()))
        });
        usual_stem == Some(stem(server.name)) && (has_room || 2 * server.ports.len() > leaves.len())
    });
    // Many with few cables are another model. One with all its cables has only got them wrong.
    let is_whole = |&it: &usize| tally(servers[it].leaves().map(Node::id)).len() >= leaves.len();
    let (whole, short): (Vec<_>, Vec<_>) = others.into_iter().partition(is_whole);
    let are_few = short.len() <= (members.len() / 4).max(1);
    members.extend(whole.into_iter().chain(short.into_iter().filter(|_| are_few)));
    members.sort_unstable();
    members
}
