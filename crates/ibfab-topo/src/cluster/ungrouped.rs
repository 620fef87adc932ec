//! Infers the expected cabling of servers that are in no rail group, by comparing each with the
//! servers whose host names have the same stem.

use std::collections::HashMap;

use super::names::stem;
use super::naming::Namings;
use super::tally::{majority, tally};
use super::{Server, Slot};
use crate::Node;

/// Fewer servers than this make no rule.
const FEWEST_ALIKE: usize = 3;

pub(super) fn infer_slots(servers: &mut [Server<'_>]) {
    let mut kinds = HashMap::<_, Vec<_>>::new();
    for server in servers.iter_mut().filter(|it| it.group.is_none() && !it.has_duplicate_names) {
        kinds.entry(stem(server.name)).or_default().push(server);
    }
    for mut kind in kinds.into_values() {
        add_missing_adapters(&mut kind);
        keep_on_one_leaf(&mut kind);
    }
}

/// Where more than one in ten differ, they are another model.
fn is_exception(few: usize, many: usize) -> bool {
    many >= FEWEST_ALIKE && few <= (many / 10).max(1)
}

fn add_missing_adapters(kind: &mut [&mut Server<'_>]) {
    // Only a server with fewer adapters than another can lack one.
    if kind.iter().all(|server| server.ports.len() == kind[0].ports.len()) {
        return;
    }
    let namings = Namings::new(kind.iter().map(|server| server.labels()));
    let fuller = |server: &Server<'_>| {
        namings.covering(&server.labels()).filter(|&it| namings.0[it].0.len() > server.ports.len())
    };
    let short = tally(kind.iter().filter_map(|server| Some((fuller(server)?, server.labels()))));
    for server in kind {
        let Some(index) = fuller(server) else { continue };
        let (labels, (naming, count)) = (server.labels(), &namings.0[index]);
        if is_exception(short[&(index, labels.clone())], *count) {
            let mut present = labels.iter().peekable();
            let absent = naming.iter().filter(|label| present.next_if_eq(label).is_none());
            // An adapter without a name stands for one of them, and nothing says which.
            let is_known = labels.len() == server.ports.len();
            let devices = absent.map(|label| label.device().filter(|_| is_known));
            let slots = devices.map(|device| Slot { device, ..Slot::default() });
            server.slots.extend(slots.take(naming.len() - server.ports.len()));
        }
    }
}

fn keep_on_one_leaf(kind: &mut [&mut Server<'_>]) {
    let several = kind.iter().filter(|server| server.ports.len() > 1);
    let is_spread = |server: &Server<'_>| tally(server.leaves().map(Node::id)).len() > 1;
    let spread = several.clone().filter(|server| is_spread(server)).count();
    let whole = several.count() - spread;
    // Two swapped cables spread two servers.
    if !is_exception(spread.div_ceil(2), whole) {
        return;
    }
    for server in kind {
        let usual = majority(server.leaves().map(Node::id));
        let leaf = server.leaves().find(|leaf| Some(leaf.id()) == usual);
        server.slots.iter_mut().for_each(|slot| slot.leaf = leaf);
    }
}
