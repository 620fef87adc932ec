//! Compares a fabric with an earlier dump, or with its plan.

mod change;
mod pairing;
mod servers;
mod switches;
mod work_order;

use ibfab_text::natural_cmp;
use ibfab_wire::LinkRate;

pub use self::change::Change;
use self::pairing::{Pairing, first_word, same_hardware};
pub use self::work_order::{Socket, Step};
use crate::{Cable, Fabric, Node, Port};

/// What the old side of a [`diff()`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Baseline {
    /// The same hardware at another time. A node is known by its GUID, and one that is found only
    /// by its name or place has been replaced.
    Dump,
    /// An intention. Its GUIDs and LIDs mean nothing, and its adapters may have other names.
    Plan,
}

impl Baseline {
    /// A dump if the fabrics have any hardware in common, and otherwise a plan.
    pub fn guess(old: &Fabric, new: &Fabric) -> Self {
        let overlap = old.nodes().any(|node| same_hardware(node, new).is_some());
        if overlap { Self::Dump } else { Self::Plan }
    }
}

/// How `new` differs from `old`: nodes first, then cables, rates and LIDs, each in order of name.
///
/// A rate or LID that only one side knows is no difference.
///
/// ```
/// use ibfab_topo::{Baseline, Change, Generator, Shape, diff};
///
/// let yesterday = Generator::new(Shape::KAry { radix: 4 }).generate()?;
/// let cable = yesterday.cables().next().unwrap();
/// let today = yesterday.without_cables([cable.ends()[0].id()]);
/// assert_eq!(diff(&yesterday, &today, Baseline::Dump), [Change::CableMissing(cable)]);
/// # Ok::<(), ibfab_topo::GenerateError>(())
/// ```
pub fn diff<'a>(old: &'a Fabric, new: &'a Fabric, baseline: Baseline) -> Vec<Change<'a>> {
    Comparison::new(old, new, baseline).changes()
}

/// For each node of `old`, by its index, the node of `new` that [`diff()`] takes it for.
pub fn counterparts<'a>(
    old: &'a Fabric,
    new: &'a Fabric,
    baseline: Baseline,
) -> Vec<Option<Node<'a>>> {
    let comparison = Comparison::new(old, new, baseline);
    old.nodes().map(|node| comparison.node(node)).collect()
}

/// Two fabrics whose nodes and ports have been matched: what differs, and how to correct it.
///
/// ```
/// use ibfab_topo::{Baseline, Comparison, read};
///
/// let plan = read(b"host,switch,port\nnode1,leaf,1\nnode2,leaf,2")?.fabric;
/// let built = read(b"host,switch,port\nnode1,leaf,2\nnode2,leaf,1")?.fabric;
/// let steps = Comparison::new(&plan, &built, Baseline::Plan).work_order();
/// assert_eq!(steps[0].to_string(), r#"Swap the plugs in "leaf" port 1 and "leaf" port 2"#);
/// # Ok::<(), ibfab_topo::ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    pairing: Pairing<'a>,
    baseline: Baseline,
    covers_switch_cables: bool,
}

impl<'a> Comparison<'a> {
    /// Matches `new` with `old`, which is its plan or an earlier dump.
    pub fn new(old: &'a Fabric, new: &'a Fabric, baseline: Baseline) -> Self {
        let is_of_hosts_only = old.switch_count() > 1 && !old.cables().any(Cable::joins_switches);
        let covers_switch_cables = baseline == Baseline::Dump || !is_of_hosts_only;
        Self { pairing: Pairing::new(old, new, baseline), baseline, covers_switch_cables }
    }

    /// The plan, or the earlier dump.
    pub fn old(&self) -> &'a Fabric {
        self.pairing.old
    }

    /// What the old fabric is.
    pub fn baseline(&self) -> Baseline {
        self.baseline
    }

    /// Whether cables between switches are compared. A plan of several switches that has none is
    /// taken for a list of the hosts' cables alone.
    pub fn covers_switch_cables(&self) -> bool {
        self.covers_switch_cables
    }

    /// The new node that an old one is taken for.
    pub fn node(&self, old: Node<'_>) -> Option<Node<'a>> {
        self.pairing.node(old)
    }

    /// The new port that an old one is taken for.
    pub fn port(&self, old: Port<'_>) -> Option<Port<'a>> {
        self.pairing.port(old)
    }

    /// A plan's names for adapters, each with the name that it was taken for against the order of
    /// the names, because nearly all servers are cabled so. Either the drivers count in another
    /// order than the plan, or all those servers have their rails crossed alike.
    pub fn reordered_adapters(&self) -> &[[&'a str; 2]] {
        &self.pairing.reordered
    }

    /// What [`diff()`] gives.
    pub fn changes(&self) -> Vec<Change<'a>> {
        let Pairing { old, new, .. } = self.pairing;
        // No plan lists what is inside a switch.
        let counts = |node: &Node<'_>| self.baseline == Baseline::Dump || !node.is_built_in();
        let mut changes: Vec<_> =
            old.nodes().filter(counts).filter_map(|it| self.node_change(it)).collect();
        let added = new.nodes().filter(counts).filter(|&node| !self.pairing.has_old(node));
        changes.extend(added.map(Change::NodeAdded));
        changes.extend(self.cable_changes());
        changes.retain(|change| match change {
            Change::NodeAdded(node) if node.is_switch() => self.covers_switch_cables,
            Change::CableAdded(cable) if cable.joins_switches() => self.covers_switch_cables,
            _ => true,
        });
        if self.baseline == Baseline::Dump {
            changes.extend(old.end_ports().filter_map(|port| lid_change(port, self.port(port)?)));
        }
        changes.sort_by(|one, other| {
            let ((one_rank, one), (other_rank, other)) = (sort_key(one), sort_key(other));
            one_rank
                .cmp(&other_rank)
                .then_with(|| natural_cmp(one.description(), other.description()))
        });
        changes
    }

    fn node_change(&self, old: Node<'a>) -> Option<Change<'a>> {
        let Some(new) = self.node(old) else { return Some(Change::NodeMissing(old)) };
        let is_renamed = match self.baseline {
            Baseline::Dump if same_hardware(old, self.pairing.new) != Some(new) => {
                return Some(Change::NodeReplaced { old, new });
            }
            Baseline::Dump => old.description().trim() != new.description().trim(),
            Baseline::Plan => {
                let name = |node: Node<'a>| node.host_name().unwrap_or(node.short_name());
                first_word(old) != first_word(new) && !name(old).eq_ignore_ascii_case(name(new))
            }
        };
        is_renamed.then_some(Change::NodeRenamed { old, new })
    }

    fn cable_changes(&self) -> Vec<Change<'a>> {
        let Pairing { old, new, .. } = self.pairing;
        let mut changes = Vec::new();
        let mut is_explained = vec![false; new.port_count()];
        // Marks a new cable as accounted for, and says whether it was not yet.
        let mut explain = |cable: Cable<'_>| {
            !std::mem::replace(&mut is_explained[cable.ends()[0].id().index()], true)
        };
        let now =
            |port| self.port(port).and_then(|it: Port<'a>| Some((it, it.peer()?, it.cable()?)));

        let mut undone = Vec::new();
        for cable in old.cables() {
            let [one, other] = cable.ends();
            if let Some((_, _, same)) = now(one).filter(|it| Some(it.1) == self.port(other)) {
                explain(same);
                if cable.rate().zip(same.rate()).is_some_and(|(was, is)| self.rates_differ(was, is))
                {
                    changes.push(Change::RateChanged { old: cable, new: same });
                }
            } else if cable.ends().iter().all(|end| self.node(end.node()).is_some()) {
                undone.push(cable);
            }
        }
        // A host is always the second end, and people say that the host has moved. So hosts with a
        // cable go first, before another cable's switch port can claim theirs.
        undone.sort_by_key(|cable| cable.joins_switches() || now(cable.ends()[1]).is_none());
        for cable in undone {
            let [one, other] = cable.ends();
            let moved = [(other, one), (one, other)].into_iter().find_map(|(end, old_peer)| {
                let (port, new_peer, _) = now(end).filter(|&(_, _, rerouted)| explain(rerouted))?;
                Some(Change::CableMoved { port, old_peer, new_peer })
            });
            changes.push(moved.unwrap_or(Change::CableMissing(cable)));
        }
        let joins_old_nodes =
            |cable: &Cable<'_>| cable.ends().iter().all(|end| self.pairing.has_old(end.node()));
        changes.extend(
            new.cables().filter(joins_old_nodes).filter(|&it| explain(it)).map(Change::CableAdded),
        );
        changes
    }

    /// A plan that says 200G does not say on how many lanes.
    fn rates_differ(&self, old: LinkRate, new: LinkRate) -> bool {
        match self.baseline {
            Baseline::Dump => old != new,
            Baseline::Plan => old.data_mbps() != new.data_mbps(),
        }
    }
}

fn lid_change<'a>(old: Port<'a>, new: Port<'a>) -> Option<Change<'a>> {
    (old.guid() == new.guid() && old.lid()? != new.lid()?)
        .then_some(Change::LidChanged { old, new })
}

fn sort_key<'a>(change: &Change<'a>) -> (u8, Node<'a>) {
    match *change {
        Change::NodeMissing(node) => (0, node),
        Change::NodeAdded(node) => (1, node),
        Change::NodeReplaced { old, .. } => (2, old),
        Change::NodeRenamed { old, .. } => (3, old),
        Change::CableMissing(cable) => (4, cable.ends()[0].node()),
        Change::CableAdded(cable) => (5, cable.ends()[0].node()),
        Change::CableMoved { port, .. } => (6, port.node()),
        Change::RateChanged { new, .. } => (7, new.ends()[0].node()),
        Change::LidChanged { new, .. } => (8, new.node()),
    }
}
