//! Fills the LFTs of a plain tree from the D-mod-K down paths. The LFTs do not depend on each
//! other, so all cores share the work.
//!
//! Each LFT is written in passes, of which the later ones overwrite the earlier. The first pass
//! sends every LID up towards its root, which is right for nearly all LIDs. The next passes correct
//! the LIDs that missing links affect, send down those beneath the switch, and add the detours.

use std::collections::BTreeMap;

use super::detours::Detours;
use super::down_paths::{DownPaths, RankedLid, ordered_uplinks};
use crate::fat_tree::levels::Levels;
use crate::fat_tree::up_down_order::UpDownOrder;
use crate::graph::narrow;
use crate::{NO_ROUTE, SwitchLink};

pub(super) struct DModK<'a> {
    levels: &'a Levels<'a>,
    detours: Detours<'a>,
    down_paths: DownPaths,
    roots: Vec<usize>,
    /// For each switch, the roots at or above it, by ascending place in `roots`.
    roots_above: Vec<Vec<usize>>,
    /// For each LID, the place of its root. For a LID that no port has, the place after the last.
    root_of: Vec<u32>,
    /// For each switch, its number among those of its plane.
    serials: Vec<usize>,
    /// For each switch, its LIDs and those of its hosts.
    lids_at: Vec<Vec<usize>>,
}

impl<'a> DModK<'a> {
    pub(super) fn new(
        levels: &'a Levels<'a>,
        order: &'a UpDownOrder,
        down_paths: DownPaths,
    ) -> Self {
        let graph = levels.graph;
        let roots: Vec<_> = graph.switches().filter(|&at| levels.uplinks(at).is_empty()).collect();
        let mut roots_above = vec![Vec::new(); graph.switch_count()];
        let lids_in_use = graph.destinations_by_lid().last().map_or(0, |to| to.lids.end);
        let mut root_of = vec![narrow(roots.len()); lids_in_use];
        for (place, &root) in roots.iter().enumerate() {
            let parents = levels.below(root).ones().filter(|&at| !levels.downlinks(at).is_empty());
            parents.for_each(|switch| roots_above[switch].push(place));
            down_paths.passing[root].iter().for_each(|it| root_of[it.lid as usize] = narrow(place));
        }
        let lids = |at| graph.destinations_at(at).flat_map(|to| to.lids.clone()).collect();
        let mut counts = BTreeMap::<_, std::ops::RangeFrom<usize>>::new();
        let serial = |at: usize| {
            counts.entry((levels.of(at), down_paths.planes[at].name)).or_insert(0..).next()
        };
        let serials = graph.switches().filter_map(serial).collect();
        let lids_at = graph.switches().map(lids).collect();
        Self {
            levels,
            detours: Detours::new(levels, order),
            down_paths,
            roots,
            roots_above,
            root_of,
            serials,
            lids_at,
        }
    }

    pub(super) fn fill_row(&self, switch: usize, row: &mut [u8]) {
        if let Some(uplinks) = Uplinks::of(self.levels, &self.down_paths, switch) {
            let uplinks_per_root = self.route_towards_roots(&uplinks, row);
            if uplinks_per_root.iter().any(|&count| count > 1) {
                self.prefer_down_paths(&uplinks, row);
            }
            if !self.has_hosts(switch) && uplinks_per_root.contains(&0) {
                self.levels.uplinks(switch).iter().for_each(|&it| self.avoid_dead_end(it, row));
            }
            self.scatter(&uplinks, row);
        }
        self.go_down(switch, row);
        self.take_detours(switch, row);
        self.levels.graph.fill_local_entries(switch, row);
    }

    /// Sends every LID up towards its root. Returns how many uplinks lead to each root.
    fn route_towards_roots(&self, uplinks: &Uplinks<'_>, row: &mut [u8]) -> Vec<u8> {
        let all_ports: Vec<_> = uplinks.links.iter().map(|uplink| uplink.port).collect();
        // For a root in another plane, its counterpart in this one will do.
        let counterpart =
            |&root: &usize| all_ports[self.down_paths.planes[root].number % all_ports.len()];
        let mut port_to: Vec<_> = self.roots.iter().map(counterpart).chain([NO_ROUTE]).collect();
        let mut uplinks_per_root = vec![0_u8; self.roots.len()];
        for uplink in &uplinks.links {
            for &place in &self.roots_above[uplink.to] {
                port_to[place] = uplink.port;
                uplinks_per_root[place] += 1;
            }
        }
        for (entry, &place) in row.iter_mut().zip(&self.root_of) {
            *entry = port_to[place as usize];
        }

        let has_hosts = self.has_hosts(uplinks.links[0].from);
        let family = self.down_paths.planes[uplinks.links[0].to].family;
        for (place, &count) in uplinks_per_root.iter().enumerate() {
            let ranked_lids = &self.down_paths.passing[self.roots[place]];
            if count > 1 {
                let leads_there =
                    |up: &&&SwitchLink| self.roots_above[up.to].binary_search(&place).is_ok();
                let ports: Vec<_> =
                    uplinks.links.iter().filter(leads_there).map(|up| up.port).collect();
                uplinks.spread(ranked_lids, &ports, row);
            } else if count == 0
                && (has_hosts || self.down_paths.planes[self.roots[place]].family == family)
            {
                for ranked in ranked_lids {
                    row[ranked.lid as usize] =
                        self.port_from(uplinks, uplinks.turn(ranked), ranked);
                }
            }
        }
        uplinks_per_root
    }

    fn has_hosts(&self, switch: usize) -> bool {
        self.levels.graph.hosts_at(switch) > 0
    }

    /// The port of the uplink whose turn it is or, if that does not lead to the LID, of another.
    #[inline]
    fn port_from(&self, uplinks: &Uplinks<'_>, turn: usize, ranked: &RankedLid) -> u8 {
        let leads_there =
            |link: &&&SwitchLink| self.levels.reach(link.to).contains(ranked.switch as usize);
        let (links, count) = (&uplinks.links, uplinks.links.len());
        let due = &links[turn % count];
        if leads_there(&due) {
            return due.port;
        }
        let others = links.iter().cycle().skip((turn / count + ranked.lid as usize) % count);
        others.take(count).find(leads_there).unwrap_or(due).port
    }

    /// Sends each displaced LID up by another link than the neighbouring switches do. That adds a
    /// little load to every link, instead of doubling the load of one.
    fn scatter(&self, uplinks: &Uplinks<'_>, row: &mut [u8]) {
        let switch = uplinks.links[0].from;
        let displaced =
            self.down_paths.displaced.iter().filter(|&&(_, level)| level <= self.levels.of(switch));
        for ((ranked, _), nth) in displaced.zip(0..) {
            row[ranked.lid as usize] = self.port_from(uplinks, self.serials[switch] + nth, ranked);
        }
    }

    /// If several parents are under a LID's root, prefers the one that is on the LID's down path.
    fn prefer_down_paths(&self, uplinks: &Uplinks<'_>, row: &mut [u8]) {
        for cables in uplinks.links.chunk_by(|one, other| one.to == other.to) {
            if !self.levels.uplinks(cables[0].to).is_empty() {
                let ports: Vec<_> = cables.iter().map(|cable| cable.port).collect();
                uplinks.spread(&self.down_paths.passing[cables[0].to], &ports, row);
            }
        }
    }

    /// Takes LIDs off an uplink that missing cables have cut off from them.
    fn avoid_dead_end(&self, uplink: usize, row: &mut [u8]) {
        let SwitchLink { from: switch, to, port, .. } = self.levels.graph.links()[uplink];
        let mut cut_off = self.levels.reach(switch).clone();
        cut_off.difference_with(self.levels.reach(to));
        cut_off.difference_with(self.levels.below(switch));
        for target in cut_off.ones() {
            for &lid in &self.lids_at[target] {
                if row[lid] == port {
                    row[lid] = self.any_choice(switch, target, lid);
                }
            }
        }
    }

    /// Sends the LIDs beneath the switch down: by their own down paths, where those pass through
    /// it.
    fn go_down(&self, switch: usize, row: &mut [u8]) {
        let levels = self.levels;
        let mut downlinks_seen = vec![0_u8; levels.graph.switch_count()];
        for link in levels.downlinks(switch).iter().map(|&down| &levels.graph.links()[down]) {
            for target in levels.below(link.to).ones() {
                // The nth downlink to a target takes over one LID in n, which shares them about
                // evenly.
                downlinks_seen[target] += 1;
                let (lids, nth) = (&self.lids_at[target], usize::from(downlinks_seen[target]));
                if nth == 1 {
                    lids.iter().for_each(|&lid| row[lid] = link.port);
                } else {
                    lids.iter()
                        .skip(switch % nth)
                        .step_by(nth)
                        .for_each(|&lid| row[lid] = link.port);
                }
            }
        }
        for &(lid, port) in &self.down_paths.down_ports[switch] {
            row[lid] = port;
        }
    }

    fn take_detours(&self, switch: usize, row: &mut [u8]) {
        let (mut heading, mut ports) = (None, Vec::new());
        for (target, next) in self.detours.from(switch) {
            if heading != next {
                let links = self.levels.graph.links_from(switch).iter();
                ports = links.filter(|link| Some(link.to) == next).map(|link| link.port).collect();
                heading = next;
            }
            for &lid in &self.lids_at[target] {
                row[lid] = match *ports {
                    [] => NO_ROUTE,
                    [port] => port,
                    _ => ports[lid % ports.len()],
                };
            }
        }
    }

    fn any_choice(&self, switch: usize, target: usize, lid: usize) -> u8 {
        let count = self.ports_towards(switch, target).count();
        self.ports_towards(switch, target).nth((lid + switch) % count).unwrap_or(NO_ROUTE)
    }

    fn ports_towards(&self, switch: usize, target: usize) -> impl Iterator<Item = u8> {
        self.levels.tree_links(switch, target).map(|link| self.levels.graph.links()[link].port)
    }
}

/// A switch's uplinks, and how it shares LIDs among those that are equally good.
struct Uplinks<'a> {
    links: Vec<&'a SwitchLink>,
    stride: usize,
    /// Switches under one parent start at different links, or they would all fill the same.
    rotation: usize,
}

impl<'a> Uplinks<'a> {
    fn of(levels: &Levels<'a>, down_paths: &DownPaths, switch: usize) -> Option<Self> {
        let links = ordered_uplinks(levels, &down_paths.planes, switch);
        let parent = links.first()?.to;
        let siblings = levels.downlinks(parent).iter().map(|&link| levels.graph.links()[link].to);
        let place = |at: usize| (down_paths.passing[at].first().map(|ranked| ranked.rank), at);
        let rotation = siblings.filter(|&sibling| place(sibling) < place(switch)).count();
        Some(Self { links, stride: down_paths.planes[parent].stride, rotation })
    }

    /// Shares LIDs among ports by the next digit of their ranks.
    fn spread(&self, ranked_lids: &[RankedLid], ports: &[u8], row: &mut [u8]) {
        if let [port] = *ports {
            ranked_lids.iter().for_each(|ranked| row[ranked.lid as usize] = port);
        } else {
            for ranked in ranked_lids {
                row[ranked.lid as usize] = ports[self.turn(ranked) % ports.len()];
            }
        }
    }

    /// The LID's position in the round robin over the uplinks. The lower digits of its rank count
    /// too, or else all the displaced LIDs of one leaf would take the same uplink.
    #[inline]
    fn turn(&self, ranked: &RankedLid) -> usize {
        let rank = ranked.rank as usize;
        rank / self.stride + rank % self.stride + self.rotation
    }
}
