//! The job that computes a spanning tree for each MLID, and the MFT blocks that make up those
//! trees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ibfab_route::multicast::{GroupTree, Planner};
use ibfab_sa::MulticastMembers;
use ibfab_scan::Block;
use ibfab_topo::{Fabric, Node};
use ibfab_wire::smp::MulticastForwardingTable as Table;
use ibfab_wire::{Lid, PortNum};

use crate::routed::RoutedFabric;

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) members: Arc<MulticastMembers>,
    pub(crate) tree: GroupTree,
}

/// The multicast trees that go with one set of unicast routes. Trees and blocks that a change does
/// not touch are shared with the next version.
#[derive(Debug)]
pub(crate) struct Trees {
    pub(crate) routed: RoutedFabric,
    /// The size of each switch's MFT, in the order of the routes' fabric.
    pub(crate) mft_sizes: Vec<u16>,
    pub(crate) groups: BTreeMap<Lid, Arc<Group>>,
    /// Every MFT block that has ever held a tree. This SM is responsible for all the entries of
    /// these blocks.
    pub(crate) blocks: BTreeMap<u16, Arc<MftBlock>>,
    /// For each switch, how many blocks it needs, from the first.
    pub(crate) tops: Vec<u16>,
    /// The unicast routes leave no room for trees, and one of these trees can form a credit loop.
    pub(crate) lacks_room: bool,
}

/// One block of the MFT of every switch.
#[derive(Debug)]
pub(crate) struct MftBlock {
    /// For each switch, where its positions are among `positions`. Empty if it forwards nothing.
    rows: Vec<(u32, u8)>,
    positions: Vec<Block>,
}

impl MftBlock {
    fn new<'a>(fabric: &Fabric, groups: impl Iterator<Item = (&'a Lid, &'a Arc<Group>)>) -> Self {
        let mut block = Self { rows: vec![(0, 0); fabric.switch_count()], positions: Vec::new() };
        for (&lid, group) in groups {
            // A member that only sends needs the tree to reach its switch, but wants no packets.
            let senders = group.members.ports.iter().filter(|(_, state)| !state.receives());
            let senders = senders.filter_map(|&(guid, _)| fabric.port_by_guid(guid));
            let send_only: BTreeSet<_> =
                senders.map(|port| port.peer().unwrap_or(port).id()).collect();
            for &port in group.tree.ports().iter().filter(|port| !send_only.contains(port)) {
                block.add(lid, fabric.port(port).node(), fabric.port(port).number());
            }
        }
        block.positions.shrink_to_fit();
        block
    }

    fn add(&mut self, lid: Lid, switch: Node<'_>, port: PortNum) {
        let (first, count) = &mut self.rows[switch.id().index()];
        if *count == 0 {
            *first = u32::try_from(self.positions.len()).expect("a subnet has few switches");
            *count = Table::position_of(PortNum::new(switch.port_count())) + 1;
            self.positions.resize(self.positions.len() + usize::from(*count), [0; _]);
        }
        let masks = &mut self.positions[*first as usize + usize::from(Table::position_of(port))];
        let mask = &mut masks.as_chunks_mut().0[lid.index() % Table::ENTRIES];
        *mask = (u16::from_be_bytes(*mask) | 1 << (port.index() % 16)).to_be_bytes();
    }

    /// The port masks that one switch is to hold, by position. Further positions are empty.
    pub(crate) fn of(&self, switch: usize) -> &[Block] {
        let (first, count) = self.rows[switch];
        &self.positions[first as usize..][..count.into()]
    }
}

/// Brings the trees up to date with their members and the routes.
#[derive(Debug)]
pub(crate) struct TreeJob {
    pub(crate) earlier: Option<Arc<Trees>>,
    /// The planner of the earlier trees, if the unicast routes are still the same.
    pub(crate) planner: Option<Planner>,
    pub(crate) routed: RoutedFabric,
    pub(crate) mft_sizes: Vec<u16>,
    /// The LIDs whose members have changed, each with those that it has now.
    pub(crate) changed: BTreeMap<Lid, Option<Arc<MulticastMembers>>>,
}

#[derive(Debug)]
pub(crate) struct TreeResult {
    pub(crate) trees: Trees,
    pub(crate) planner: Option<Planner>,
    /// The blocks in which a tree was planned, or that a switch did not need before.
    pub(crate) touched: BTreeSet<u16>,
    /// The LIDs whose trees have come to risk a credit loop.
    pub(crate) unsafe_lids: Vec<Lid>,
}

impl TreeJob {
    pub(crate) fn run(mut self) -> TreeResult {
        let (earlier, fabric) = (self.earlier.take(), &Arc::clone(&self.routed.fabric));
        let mut groups = earlier.as_ref().map(|it| it.groups.clone()).unwrap_or_default();
        let is_new_planner = self.planner.is_none();
        if is_new_planner {
            let planner = Planner::new(fabric, &self.routed.routes).ok();
            let size_of = |switch: Node<'_>| self.mft_sizes[switch.id().index()];
            self.planner = planner.map(|planner| planner.with_mft_sizes(size_of));
            earlier.iter().for_each(|it| self.keep_untouched(&it.routed.fabric, &mut groups));
        }

        let mut unsafe_lids = Vec::new();
        for (&lid, members) in &self.changed {
            let old = groups.remove(&lid);
            let (Some(members), Some(planner)) = (members, &mut self.planner) else { continue };
            let ports = members.ports.iter().filter_map(|&(guid, _)| fabric.port_by_guid(guid));
            let ports: Vec<_> = ports.map(|port| port.id()).collect();
            let old = old.as_ref().map(|group| &group.tree);
            let tree = planner.plan(lid, members.sl, &ports, old);
            let is_news = tree.may_deadlock() && !old.is_some_and(GroupTree::may_deadlock);
            unsafe_lids.extend(is_news.then_some(lid));
            groups.insert(lid, Arc::new(Group { members: Arc::clone(members), tree }));
        }

        let mut touched: BTreeSet<_> =
            self.changed.keys().copied().filter_map(Table::block_of).collect();
        let mut blocks = earlier.as_ref().map(|it| it.blocks.clone()).unwrap_or_default();
        let has_same_rows = earlier.as_ref().is_some_and(|it| it.has_switches_of(fabric));
        touched.extend(blocks.keys().filter(|_| !has_same_rows));
        for &block in &touched {
            let first = Lid::new(Lid::MIN_MULTICAST.get() + 32 * block);
            let in_block =
                groups.range(first..).take_while(|it| Table::block_of(*it.0) == Some(block));
            blocks.insert(block, Arc::new(MftBlock::new(fabric, in_block)));
        }

        let top_of = |switch| {
            blocks.iter().rfind(|(_, it)| !it.of(switch).is_empty()).map_or(0, |it| it.0 + 1)
        };
        let tops: Vec<_> = (0..fabric.switch_count()).map(top_of).collect();
        let old_tops =
            earlier.iter().flat_map(|it| it.tops.iter().copied()).chain(std::iter::repeat(0));
        let raised: BTreeSet<_> =
            old_tops.zip(tops.iter().copied()).filter(|(old, new)| old < new).collect();
        touched.extend(
            raised.into_iter().flat_map(|(old, new)| blocks.range(old..new).map(|it| *it.0)),
        );

        let lacks_room = groups.values().any(|group| group.tree.may_deadlock())
            && self.planner.as_ref().is_some_and(|planner| !planner.has_room());
        let Self { planner, routed, mft_sizes, .. } = self;
        let trees = Trees { routed, mft_sizes, groups, blocks, tops, lacks_room };
        TreeResult { trees, planner, touched, unsafe_lids }
    }

    /// Moves the trees that still serve to the new routes, and lists the others as changed.
    fn keep_untouched(&mut self, earlier: &Fabric, groups: &mut BTreeMap<Lid, Arc<Group>>) {
        let trees = groups.iter().map(|(&lid, group)| (lid, group.members.sl, &group.tree));
        let kept = self.planner.as_mut().map(|planner| planner.keep(earlier, trees));
        let mut kept = kept.into_iter().flatten();
        for (&lid, group) in groups {
            let members = Arc::clone(&group.members);
            let was_there = |&(guid, _): &_| {
                earlier.port_by_guid(guid).is_some_and(|it| it.node().links().next().is_some())
            };
            match kept.next().flatten().filter(|_| members.ports.iter().all(was_there)) {
                Some(tree) if tree == group.tree => {}
                Some(tree) => *group = Arc::new(Group { members, tree }),
                None => _ = self.changed.entry(lid).or_insert(Some(members)),
            }
        }
    }
}

impl Trees {
    fn has_switches_of(&self, fabric: &Fabric) -> bool {
        self.routed.fabric.switches().map(Node::guid).eq(fabric.switches().map(Node::guid))
    }
}
