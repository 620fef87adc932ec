//! Matches the switches of a plan with the built ones by their cables, where their names are
//! missing or wrong.

use std::cmp::Reverse;

use super::pairing::Pairing;
use crate::{Node, Port};

/// How many switches are tried as the first of a fabric in which no name matches.
const MOST_SEEDS: usize = 64;

impl<'a> Pairing<'a> {
    /// Pairs the switches that are left, and those whose cables belie their names.
    pub(super) fn pair_switches(&mut self) {
        if self.old.nodes().all(|node| self.node(node).is_none()) {
            self.pair_first_switch();
        }
        self.spread();
        let is_belied = |&switch: &Node<'a>| {
            self.best_place(switch).is_some_and(|(other, cables)| {
                Some(other) != self.node(switch) && 4 * cables > 3 * switch.links().count().max(2)
            })
        };
        for switch in Vec::from_iter(self.old.switches().filter(is_belied)) {
            self.unpair(switch);
        }
        self.spread();
    }

    /// In each round the switches with the most evidence choose first, so that one wrong cable
    /// does not give away the switch that others lead to.
    fn spread(&mut self) {
        let mut frontier: Vec<_> = self.old.switches().collect();
        while !frontier.is_empty() {
            let open = frontier.drain(..).filter(|&switch| self.node(switch).is_none());
            let mut claims: Vec<_> =
                open.filter_map(|it| Some((it, self.best_place(it)?))).collect();
            claims.sort_by_key(|&(_, (_, cables))| Reverse(cables));
            for (switch, (place, _)) in claims {
                if self.pair(switch, Some(place)) {
                    frontier.extend(
                        switch.links().map(|(_, far)| far.node()).filter(|it| it.is_switch()),
                    );
                }
            }
            frontier.sort_by_key(|switch| switch.id());
            frontier.dedup();
        }
    }

    /// Looks for a switch that alone has its cables on those port numbers at both ends.
    fn pair_first_switch(&mut self) {
        let far_end =
            |port: Port<'_>| port.peer().map(|far| (far.node().is_switch(), far.number()));
        let step = self.old.switch_count().div_ceil(MOST_SEEDS).max(1);
        for switch in self.old.switches().step_by(step) {
            let likeness = |other: Node<'_>| {
                let twins = switch.ports().zip(other.ports());
                twins
                    .filter(|&(one, other)| one.peer().is_some() && far_end(one) == far_end(other))
                    .count()
            };
            let cables = switch.links().count();
            let mut alike = self.new.switches().filter(|&other| 4 * likeness(other) > 3 * cables);
            if let (only @ Some(_), None) = (alike.next(), alike.next()) {
                self.pair(switch, only);
                return;
            }
        }
    }
}
