//! The limit on how many uplinks of a switch may be held. Without it, holds could cost a switch
//! more bandwidth than its flapping and sick cables would.

use std::collections::{BTreeMap, BTreeSet};

use ibfab_route::Tiers;
use ibfab_topo::{Cable, Fabric, Node};

/// Damping and health together hold at most one in this many of a switch's uplinks, but may always
/// hold one.
const SHARE: usize = 4;

/// Those of the `damped` cables that would take a switch past its quota. The first ones are held
/// first.
pub(super) fn beyond_quota<'a>(fabric: &Fabric, damped: &[Cable<'a>]) -> Vec<Cable<'a>> {
    let switches: BTreeSet<_> =
        damped.iter().flat_map(|it| it.ends()).map(|it| it.node().id()).collect();
    if switches.len() == 2 * damped.len() {
        return Vec::new();
    }
    // Where the switches form no tree, each of their cables is an uplink.
    let tiers = Tiers::find(fabric);
    let is_uplink = |near: Node<'_>, far: Node<'_>| {
        far.is_switch() && (!tiers.is_tree() || tiers.of(near) <= tiers.of(far))
    };
    let quota = |switch: Node<'_>| {
        (switch.links().filter(|(_, far)| is_uplink(switch, far.node())).count() / SHARE).max(1)
    };
    let mut held = BTreeMap::new();
    let is_surplus = |cable: &Cable<'_>| {
        let [one, other] = cable.ends().map(|end| end.node());
        let owners =
            [(one, other), (other, one)].into_iter().filter(|&(near, far)| is_uplink(near, far));
        let has_room =
            owners.clone().all(|(it, _)| held.get(&it.id()).is_none_or(|&count| count < quota(it)));
        owners.filter(|_| has_room).for_each(|(it, _)| *held.entry(it.id()).or_insert(0) += 1);
        !has_room
    };
    damped.iter().copied().filter(is_surplus).collect()
}
