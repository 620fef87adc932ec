//! Infers which leaf switch each HCA belongs on, from how most servers of its group are cabled.

use std::collections::{HashMap, HashSet};

use ibfab_text::natural_cmp;

use super::names::stem;
use super::naming::{Label, Namings, is_subsequence};
use super::tally::{commonest, majority, tally};
use super::{Group, Server, Slot, leaf_of};
use crate::{Fabric, Node, NodeId, Port};

/// Puts each group's leaves in the order of their rails, and fills in its servers' slots.
pub(super) fn assign_rails<'a>(
    fabric: &'a Fabric,
    groups: &mut [Group<'a>],
    servers: &mut [Server<'a>],
    unnamed: &[Node<'a>],
) {
    let patterns: Vec<_> = groups.iter().map(|it| Pattern::new(fabric, it, servers)).collect();
    for (group, pattern) in groups.iter_mut().zip(&patterns) {
        group.leaves = pattern.leaves.iter().copied().map(Some).collect();
    }
    mark_absent_leaves(groups, &patterns, servers);

    let rail_leaves = patterns.iter().flat_map(|it| &it.leaves).map(|leaf| leaf.id()).collect();
    let mut unnamed = unnamed.iter().map(|node| node.id()).collect();
    for (group, pattern) in groups.iter().zip(&patterns) {
        for &index in &group.servers {
            let server = &mut servers[index];
            if !server.has_duplicate_names {
                server.slots = pattern.slots(server, &rail_leaves);
            }
            for slot in server.slots.iter_mut().filter(|slot| slot.leaf.is_some()) {
                slot.rail = group.leaves.iter().position(|&leaf| leaf == slot.leaf);
            }
            server.slots.sort_by_key(|slot| (slot.rail.is_none(), slot.rail));
        }
        find_sockets(group, servers);
        assign_unnamed_adapters(group, servers, &mut unnamed);
    }
}

/// How the servers of one group are cabled.
struct Pattern<'a> {
    /// By rail.
    leaves: Vec<Node<'a>>,
    /// How many cables a server has to each leaf.
    cables_per_leaf: usize,
    namings: Namings<'a>,
    /// For each naming, the leaf that each of its labels belongs on.
    homes: Vec<Vec<Option<Node<'a>>>>,
}

impl<'a> Pattern<'a> {
    fn new(fabric: &'a Fabric, group: &Group<'a>, servers: &[Server<'a>]) -> Self {
        let mut leaves: Vec<_> = group.leaves.iter().copied().flatten().collect();
        let members =
            group.servers.iter().map(|&it| &servers[it]).filter(|it| !it.has_duplicate_names);
        let counts = members.clone().flat_map(|it| tally(it.leaves().map(Node::id)).into_values());
        let cables_per_leaf = majority(counts).unwrap_or(1);

        let are_distinct = |labels: &Vec<_>| labels.array_windows().all(|[one, next]| one != next);
        let namings = Namings::new(members.clone().map(Server::labels).filter(are_distinct));
        let mut votes = HashMap::<_, Vec<NodeId>>::new();
        for server in members {
            let labels = server.labels();
            let Some(naming) = namings.covering(&labels) else { continue };
            for (label, &port) in labels.iter().zip(&server.ports) {
                let place = namings.0[naming].0.binary_search(label).ok();
                votes.entry((naming, place)).or_default().extend(leaf_of(port).map(Node::id));
            }
        }
        let home = |naming: usize, place: usize| {
            let votes = votes.get(&(naming, Some(place)))?;
            let (leaf, count) = commonest(votes.iter().copied())?;
            // Between two leaves, cables that were plugged in at random also give a majority.
            let is_clear = match leaves.len() {
                2 => 4 * count >= 3 * votes.len(),
                _ => 3 * count >= 2 * votes.len(),
            };
            Some(fabric.node(leaf)).filter(|leaf| is_clear && leaves.contains(leaf))
        };
        let homes_of = |(index, (labels, _)): (usize, &(Vec<_>, usize))| {
            (0..labels.len()).map(|place| home(index, place)).collect()
        };
        let mut homes: Vec<Vec<_>> = namings.0.iter().enumerate().map(homes_of).collect();

        // A server with names of its own only votes for itself. Their order says more.
        if let [usual, others @ ..] = &mut homes[..] {
            for (own, _) in others.iter_mut().zip(&namings.0[1..]).filter(|(_, it)| it.1 == 1) {
                let agreeing = own.iter().zip(&*usual).filter(|(one, other)| one == other).count();
                let is_alike = own.len() == usual.len() && 2 * agreeing >= usual.len();
                *own = if is_alike { usual.clone() } else { vec![None; own.len()] };
            }
        }
        leaves.sort_by(|one, other| natural_cmp(one.short_name(), other.short_name()));
        if let Some(usual) =
            homes.first().filter(|it| leaves.iter().all(|&l| it.contains(&Some(l))))
        {
            leaves.sort_by_key(|&leaf| usual.iter().position(|&home| home == Some(leaf)));
        }
        Self { leaves, cables_per_leaf, namings, homes }
    }

    fn slots(&self, server: &Server<'a>, rail_leaves: &HashSet<NodeId>) -> Vec<Slot<'a>> {
        let labels = server.labels();
        let naming =
            self.namings.covering(&labels).map(|it| (&self.namings.0[it].0, &self.homes[it]));
        let mut slots: Vec<_> = server.ports.iter().copied().map(Slot::holding).collect();
        let mut absent = Vec::new();
        if let Some((names, homes)) = naming.filter(|it| !is_renumbered(server, it.0, it.1)) {
            for (label, &home) in names.iter().zip(homes) {
                match labels.binary_search(label) {
                    Ok(index) => slots[index].leaf = home,
                    Err(_) => absent.push((label.device(), home)),
                }
            }
        }

        // The rest belong where they are if there is room, and else where there is.
        let taken = |leaf| slots.iter().filter(|slot| slot.leaf == Some(leaf)).count();
        let room =
            |&leaf| std::iter::repeat_n(leaf, self.cables_per_leaf.saturating_sub(taken(leaf)));
        let mut vacant: Vec<_> = self.leaves.iter().flat_map(room).collect();
        let number = |slot: &Slot<'a>| slot.port?.peer().map(Port::number);
        let usual_number = commonest(slots.iter().filter_map(number)).map(|(number, _)| number);
        let mut open: Vec<_> = slots.iter_mut().filter(|slot| slot.leaf.is_none()).collect();
        open.sort_by_key(|slot| number(slot) != usual_number);
        for slot in &mut open {
            let at = vacant.iter().position(|&leaf| Some(leaf) == slot.port.and_then(leaf_of));
            slot.leaf = at.map(|at| vacant.remove(at));
        }
        for slot in open.into_iter().filter(|slot| slot.leaf.is_none()) {
            if slot.port.and_then(leaf_of).is_some_and(|leaf| rail_leaves.contains(&leaf.id())) {
                slot.leaf = (!vacant.is_empty()).then(|| vacant.remove(0));
            }
        }
        for leaf in vacant {
            let name = absent.iter().position(|&(_, home)| home == Some(leaf));
            let device = name.and_then(|at| absent.remove(at).0);
            slots.push(Slot { device, leaf: Some(leaf), ..Slot::default() });
        }
        slots
    }

    fn usual_naming(&self) -> &[Label<'a>] {
        self.namings.0.first().map_or(&[], |(labels, _)| labels)
    }
}

/// When a card drops off the bus, the driver gives its number to the next. No cable is wrong then.
fn is_renumbered<'a>(server: &Server<'a>, names: &[Label<'a>], homes: &[Option<Node<'a>>]) -> bool {
    let leaves: Vec<_> = server.leaves().map(Some).collect();
    let labels = server.labels();
    let is_short = server.ports.len() < names.len() && names.starts_with(&labels);
    is_short && is_subsequence(&leaves, homes) && !homes.starts_with(&leaves)
}

/// A group lacks a leaf if its servers are named like those of as many fuller groups, and have
/// most of their adapters.
fn mark_absent_leaves<'a>(
    groups: &mut [Group<'a>],
    patterns: &[Pattern<'a>],
    servers: &[Server<'a>],
) {
    let kind = |(group, pattern): (&Group<'a>, &Pattern<'a>)| {
        (stem(servers[group.servers[0]].name), pattern.usual_naming().to_vec())
    };
    let kinds: Vec<_> = groups.iter().zip(patterns).map(kind).collect();
    let counts = tally(&kinds);
    let mut models = HashMap::<&str, usize>::new();
    for (index, (stem, naming)) in kinds.iter().enumerate() {
        let rank = |it: usize| (counts[&kinds[it]], kinds[it].1.len());
        let model = models.entry(stem).or_insert(index);
        if !naming.is_empty() && rank(index) > rank(*model) {
            *model = index;
        }
    }
    for ((group, pattern), (stem, naming)) in groups.iter_mut().zip(patterns).zip(&kinds) {
        let model = &patterns[models[&**stem]];
        let (have, need) = (pattern.leaves.len(), model.leaves.len());
        let is_part = !naming.is_empty()
            && naming.len() < model.usual_naming().len()
            && is_subsequence(naming, model.usual_naming());
        if have >= need || 2 * have <= need || !is_part {
            continue;
        }
        let own_leaf = |model_leaf: &Node<'a>| {
            let place = model.homes[0].iter().position(|&home| home == Some(*model_leaf))?;
            pattern.homes[0][naming.binary_search(&model.usual_naming()[place]).ok()?]
        };
        let leaves: Vec<_> = model.leaves.iter().map(own_leaf).collect();
        if pattern.leaves.iter().all(|&leaf| leaves.contains(&Some(leaf))) {
            group.leaves = leaves;
        }
    }
}

/// Most sites give a server the same port on each leaf.
fn find_sockets<'a>(group: &Group<'a>, servers: &mut [Server<'a>]) {
    let numbers = |server: &Server<'a>| -> Vec<_> {
        let placed = server.slots.iter().filter(|slot| slot.leaf.is_some() && !slot.is_misplaced());
        placed.filter_map(|slot| slot.port?.peer()).map(Port::number).collect()
    };
    let is_aligned = |&&index: &&usize| majority(numbers(&servers[index])).is_some();
    if 4 * group.servers.iter().filter(is_aligned).count() < 3 * group.servers.len() {
        return;
    }
    for &index in &group.servers {
        let number = majority(numbers(&servers[index]));
        for slot in &mut servers[index].slots {
            slot.socket = slot.leaf.zip(number).and_then(|(leaf, number)| leaf.port(number));
        }
    }
}

/// An adapter without a name that is where a server lacks one is that server's.
fn assign_unnamed_adapters<'a>(
    group: &Group<'a>,
    servers: &mut [Server<'a>],
    unnamed: &mut HashSet<NodeId>,
) {
    for &index in &group.servers {
        for slot in servers[index].slots.iter_mut().filter(|slot| slot.port.is_none()) {
            let sockets = match slot.socket {
                Some(socket) => vec![socket],
                None => slot.leaf.into_iter().flat_map(Node::ports).collect(),
            };
            let ports = sockets.into_iter().filter_map(Port::peer);
            if let [port] =
                ports.filter(|it| unnamed.contains(&it.node().id())).collect::<Vec<_>>()[..]
            {
                slot.port = Some(port);
                unnamed.remove(&port.node().id());
            }
        }
    }
}
