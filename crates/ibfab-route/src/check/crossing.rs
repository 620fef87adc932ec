//! Finds the routes that use a link.

use fixedbitset::FixedBitSet;
use ibfab_topo::{Port, PortId};
use ibfab_wire::Lid;

use super::Checker;

/// The routes to one LID that leave by some port.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Crossing {
    /// The LID that they are addressed to.
    pub lid: Lid,
    /// The port that has it.
    pub target: PortId,
    /// The ports that they start from, in order: hosts, and port 0 of switches. There is at least
    /// one.
    pub sources: Vec<PortId>,
}

impl Checker<'_> {
    /// Every route that leaves by the port `exit`, in order of LID, whether it then arrives or not.
    ///
    /// That is one direction of a link: ask at its far end for the other.
    pub fn crossings(&self, exit: PortId) -> Vec<Crossing> {
        let exit = self.fabric.port(exit);
        let targets = self.wiring.targets.iter().filter(|target| target.lid.is_unicast());
        let crossings = targets.map(|target| {
            let mut sources = self.sources_by(exit, target.lid);
            sources.retain(|&source| source != target.port);
            sources.sort_unstable();
            Crossing { lid: target.lid, target: target.port, sources }
        });
        crossings.filter(|crossing| !crossing.sources.is_empty()).collect()
    }

    /// Walks against the flow from `exit`.
    fn sources_by(&self, exit: Port<'_>, lid: Lid) -> Vec<PortId> {
        let forwards =
            |port: Port<'_>| self.wiring.entry(port.node().id().index(), lid) == port.number();
        if !exit.node().is_switch() {
            return vec![exit.id()];
        } else if !forwards(exit) {
            return Vec::new();
        }
        let mut passed = FixedBitSet::with_capacity(self.fabric.switch_count());
        let (mut pending, mut sources) = (vec![exit.node()], Vec::new());
        while let Some(switch) = pending.pop() {
            if passed.put(switch.id().index()) {
                continue;
            }
            sources.push(switch.first_port().id());
            for (_, far) in switch.links() {
                match far.node().is_switch() {
                    true => pending.extend(forwards(far).then(|| far.node())),
                    false => sources.push(far.id()),
                }
            }
        }
        sources
    }
}
