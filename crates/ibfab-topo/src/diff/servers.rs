//! Matches the HCAs of a built server with those of its plan, when their device names differ.
//!
//! Matching each HCA by the switch port that it is on would hide every crossed cable. All servers
//! with the same device names therefore get one matching. It follows the order of the names, unless
//! most of those servers are cabled in another order.

use std::collections::{BTreeMap, HashMap};

use super::pairing::Pairing;
use crate::cluster::tally::{commonest, tally};
use crate::{Cluster, Port, Server, Slot};

/// Fewer servers than this cannot outvote the order of their adapters' names.
const FEWEST_VOTERS: usize = 3;
/// More cables under one name are not one machine, and are matched by their places alone.
const MOST_PORTS: usize = 64;

/// A server of the plan, and the one that was built for it.
struct ServerPair<'a> {
    planned: Vec<Port<'a>>,
    built: Vec<Slot<'a>>,
    /// Whether names tell the adapters apart, on both sides.
    is_labelled: bool,
    group: Option<usize>,
}

/// For each planned port of a [`ServerPair`], the index of its built slot.
type Matching = Vec<Option<usize>>;

impl<'a> Pairing<'a> {
    /// Pairs the servers' ports, and with their help the switches.
    pub(super) fn pair_servers(&mut self) {
        let (planned, built) = (Cluster::new(self.old), Cluster::new(self.new));
        let (mut server_pairs, mut strangers) = (Vec::new(), Vec::new());
        for server in planned.servers() {
            match built.server_named(server.name()) {
                Some(twin) => server_pairs.push(ServerPair::new(server, twin)),
                None => strangers.push(server),
            }
        }
        for server_pair in server_pairs.iter().filter(|server_pair| server_pair.is_labelled) {
            self.apply_matching(
                server_pair,
                &server_pair.by_name().unwrap_or_else(|| server_pair.in_order(Vec::new())),
            );
        }
        self.pair_switches();
        server_pairs.iter().flat_map(|it| &it.planned).for_each(|port| self.unpair(port.node()));

        let mut free: HashMap<_, _> = built.servers().iter().map(|it| (it.name(), it)).collect();
        free.retain(|name, _| planned.server_named(name).is_none());
        for server in strangers {
            let occupants =
                server.ports().filter_map(|it| built.server_of(self.in_place_of(it)?.node()));
            let usual = commonest(occupants.map(Server::name).filter(|it| free.contains_key(it)));
            let usual = usual.filter(|&(_, ports)| 2 * ports >= server.ports().count());
            server_pairs.extend(
                usual.and_then(|(name, _)| free.remove(name)).map(|it| ServerPair::new(server, it)),
            );
        }
        for (server_pair, matching) in server_pairs.iter().zip(self.match_all(&server_pairs)) {
            self.apply_matching(server_pair, &matching);
        }
    }

    fn match_all(&mut self, server_pairs: &[ServerPair<'a>]) -> Vec<Matching> {
        let places: Vec<_> =
            server_pairs.iter().map(|server_pair| self.by_place(server_pair)).collect();
        let mut classes = BTreeMap::<_, Vec<&Matching>>::new();
        for (server_pair, place) in
            server_pairs.iter().zip(&places).filter(|(it, _)| it.is_labelled)
        {
            server_pair
                .classes()
                .into_iter()
                .for_each(|class| classes.entry(class).or_default().push(place));
        }
        classes.retain(|_, voters| voters.len() >= FEWEST_VOTERS);
        let usual: BTreeMap<_, _> =
            classes.into_iter().map(|(class, it)| (class, majority_matching(&it))).collect();

        let mut reordered = Vec::new();
        let matching = |(server_pair, place): (&ServerPair<'a>, Matching)| {
            if !server_pair.is_labelled || server_pair.is_renumbered(&place) {
                return server_pair.in_order(place);
            } else if let Some(by_name) = server_pair.by_name() {
                return by_name;
            }
            let Some(usual) = server_pair.classes().iter().find_map(|class| usual.get(class))
            else {
                let is_whole = server_pair.planned.len() == server_pair.built.len();
                return server_pair.in_order(if is_whole { Vec::new() } else { place });
            };
            let matching = server_pair.in_order(usual.clone());
            reordered.extend(server_pair.out_of_order(&matching));
            matching
        };
        let matchings = server_pairs.iter().zip(places.iter().cloned()).map(matching).collect();
        self.reordered = tally(reordered).into_keys().collect();
        matchings
    }

    fn by_place(&self, server_pair: &ServerPair<'a>) -> Matching {
        let slots =
            server_pair.built.iter().zip(0..).filter_map(|(slot, at)| Some((slot.port?.id(), at)));
        let slots: HashMap<_, _> = slots.collect();
        server_pair
            .planned
            .iter()
            .map(|&port| slots.get(&self.in_place_of(port)?.id()).copied())
            .collect()
    }

    fn apply_matching(&mut self, server_pair: &ServerPair<'a>, matching: &Matching) {
        for (&planned, slot) in server_pair.planned.iter().zip(matching) {
            let Some(built) = slot.and_then(|slot| server_pair.built[slot].port) else { continue };
            // A cable in the wrong port of the right adapter must show.
            let meant = built.node().port(planned.number()).filter(|port| port.peer().is_none());
            let is_named = planned.node().device_name().is_some() || server_pair.planned.len() == 1;
            self.pair_ports(planned, meant.filter(|_| is_named).unwrap_or(built));
        }
    }
}

/// What three in four agree on.
fn majority_matching(voters: &[&Matching]) -> Matching {
    let usual = |index: usize| {
        let (slot, count) = commonest(voters.iter().filter_map(|matching| matching[index]))?;
        (4 * count >= 3 * voters.len()).then_some(slot)
    };
    (0..voters[0].len()).map(usual).collect()
}

/// Servers that get one answer: by the planned names, and the built names or else the built group.
type ServerClass<'a> = (Vec<Option<&'a str>>, Vec<Option<&'a str>>, Option<usize>);

impl<'a> ServerPair<'a> {
    fn new(planned: &Server<'a>, built: &Server<'a>) -> Self {
        let is_labelled = |server: &Server<'a>| {
            let named = server.ports().filter(|port| port.node().host_name().is_some());
            let labels = tally(named.map(|port| (port.node().device_name(), port.number())));
            labels.len() <= MOST_PORTS && labels.values().all(|&count| count == 1)
        };
        Self {
            planned: planned.ports().collect(),
            built: built.slots().to_vec(),
            is_labelled: is_labelled(planned) && is_labelled(built),
            group: built.group(),
        }
    }

    fn classes(&self) -> [ServerClass<'a>; 2] {
        let planned: Vec<_> = self.planned.iter().map(|port| port.node().device_name()).collect();
        let built = self.built.iter().map(|slot| slot.device).collect();
        [(planned.clone(), built, None), (planned, vec![None; self.built.len()], self.group)]
    }

    /// Unless each side has a name that the other lacks, so that equal names may not mean the same.
    fn by_name(&self) -> Option<Matching> {
        let is_same = |port: Port<'a>, slot: &Slot<'a>| {
            let names = port.node().device_name().zip(slot.device);
            names.is_some_and(|(planned, built)| planned.eq_ignore_ascii_case(built))
        };
        let is_planned = |slot| self.planned.iter().any(|&port| is_same(port, slot));
        let is_built = |&port| self.built.iter().any(|slot| is_same(port, slot));
        let mut named = self.built.iter().filter(|slot| slot.device.is_some()).peekable();
        if named.peek().is_none() || !(named.all(is_planned) || self.planned.iter().all(is_built)) {
            return None;
        }
        let mut matching = vec![None; self.planned.len()];
        // The ports of one adapter share its name, so their numbers go first.
        for by_number in [true, false] {
            for (index, &port) in self.planned.iter().enumerate() {
                let fits = |&at: &usize| {
                    let slot = &self.built[at];
                    let has_number = slot.port.is_some_and(|it| it.number() == port.number());
                    is_same(port, slot)
                        && (has_number || !by_number)
                        && !matching.contains(&Some(at))
                };
                matching[index] = matching[index].or_else(|| (0..self.built.len()).find(fits));
            }
        }
        Some(matching)
    }

    /// Completes `matching` with what is left on both sides, in order.
    fn in_order(&self, mut matching: Matching) -> Matching {
        matching.resize(self.planned.len(), None);
        let taken = tally(matching.iter().copied().flatten());
        let mut left = (0..self.built.len()).filter(|slot| !taken.contains_key(slot));
        matching.iter_mut().filter(|slot| slot.is_none()).for_each(|slot| *slot = left.next());
        matching
    }

    /// When a card drops off the bus, the driver gives its number to the next. All the others are
    /// then in planned places, in order.
    fn is_renumbered(&self, by_place: &Matching) -> bool {
        let present = self.built.iter().filter(|slot| slot.port.is_some()).count();
        let placed: Vec<_> = by_place.iter().flatten().collect();
        let is_last_absent = self.built[present..].iter().all(|slot| slot.port.is_none());
        let is_gap_unnamed = self.built.iter().any(|it| it.port.is_none() && it.device.is_none());
        let is_short = present < self.planned.len() && placed.len() == present;
        is_short && placed.is_sorted() && (is_last_absent || is_gap_unnamed)
    }

    /// The planned and built names that `matching` pairs against their order.
    fn out_of_order(&self, matching: &Matching) -> Vec<[&'a str; 2]> {
        let pairs =
            self.planned.iter().zip(matching).filter_map(|(port, slot)| Some((port, (*slot)?)));
        let mut sorted: Vec<_> = pairs.clone().map(|(_, slot)| slot).collect();
        sorted.sort_unstable();
        let names = |((port, slot), _): ((&Port<'a>, usize), usize)| {
            Some([port.node().device_name()?, self.built[slot].device?])
        };
        pairs.zip(sorted).filter(|&((_, slot), usual)| slot != usual).filter_map(names).collect()
    }
}
