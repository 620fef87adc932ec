//! The multicast part of the plan: a tree for each MLID that has members, and the MFT blocks that
//! the present sweep must compare.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use ibfab_route::multicast::{GroupTree, Planner};
use ibfab_sa::Administrator;
use ibfab_scan::{Device, Subnet};
use ibfab_topo::Node;
use ibfab_wire::smp::SwitchInfo;
use ibfab_wire::{Lid, Sl};

use crate::job::{TreeJob, TreeResult, Trees};
use crate::routed::RoutedFabric;

#[derive(Debug, Default)]
pub(super) struct MulticastPlan {
    pub(super) trees: Option<Arc<Trees>>,
    /// The planner, which is valid only for the unicast routes that the trees were made for.
    planner: Option<Planner>,
    /// The MFT blocks that the present sweep compares.
    pub(super) swept_blocks: BTreeSet<u16>,
    /// The LIDs whose members have changed since their trees were planned.
    unplanned: BTreeSet<Lid>,
    /// The switches still forward by an earlier master's trees, and none has been planned here.
    is_inherited: bool,
}

impl MulticastPlan {
    pub(super) fn inherit(&mut self) {
        self.is_inherited = self.trees.is_none();
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    pub(super) fn trees(&self) -> impl Iterator<Item = (Lid, Sl, &GroupTree)> {
        let groups = self.trees.iter().flat_map(|trees| &trees.groups);
        groups.map(|(&lid, group)| (lid, group.members.sl, &group.tree))
    }

    /// Whether a tree can deadlock beside these routes, and fresh ones would leave room for it.
    pub(super) fn needs_other_routes(&self, routed: &RoutedFabric) -> bool {
        routed.can_make_room_for_multicast && self.trees_for(routed).is_some_and(|it| it.lacks_room)
    }

    fn trees_for(&self, routed: &RoutedFabric) -> Option<&Trees> {
        self.trees.as_deref().filter(|trees| Arc::ptr_eq(&trees.routed.routes, &routed.routes))
    }

    /// The job that repairs the trees, if members have `changed` or the routes are new.
    pub(super) fn job(
        &mut self,
        administrator: &Administrator,
        subnet: &Subnet,
        routed: Option<&RoutedFabric>,
        changed: BTreeSet<Lid>,
    ) -> Option<TreeJob> {
        self.unplanned.extend(changed);
        self.swept_blocks.clear();
        let has_groups = self.trees.as_ref().is_some_and(|trees| !trees.groups.is_empty());
        let routed = routed.filter(|_| has_groups || !self.unplanned.is_empty())?;
        let size_of = |switch: Node<'_>| {
            let info = subnet.device_by_guid(switch.guid()).and_then(|id| subnet[id].switch_info());
            info.map_or(0, SwitchInfo::multicast_fdb_cap)
        };
        let mft_sizes: Vec<_> = routed.fabric.switches().map(size_of).collect();
        let is_current = self.trees_for(routed).is_some_and(|trees| trees.mft_sizes == mft_sizes);
        if is_current && self.unplanned.is_empty() {
            return None;
        }
        let members = |lid| (lid, administrator.multicast_members(lid).map(Arc::new));
        Some(TreeJob {
            earlier: self.trees.clone(),
            planner: self.planner.take().filter(|_| is_current),
            routed: routed.clone(),
            mft_sizes,
            changed: take(&mut self.unplanned).into_iter().map(members).collect(),
        })
    }

    /// Returns the LIDs whose trees have come to risk a credit loop.
    pub(super) fn adopt(
        &mut self,
        TreeResult { trees, planner, touched, unsafe_lids }: TreeResult,
    ) -> Vec<Lid> {
        (self.trees, self.planner, self.swept_blocks) = (Some(Arc::new(trees)), planner, touched);
        self.is_inherited = false;
        unsafe_lids
    }

    pub(super) fn sweep_every_block(&mut self) {
        self.swept_blocks.extend(self.trees.iter().flat_map(|trees| trees.blocks.keys()));
    }

    /// The trees, and the index of a switch in their fabric.
    pub(super) fn row_of(&self, switch: &Device) -> Option<(&Trees, usize)> {
        let trees = self.trees.as_deref()?;
        Some((trees, trees.routed.row_of(switch.guid())?))
    }
}
