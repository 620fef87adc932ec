//! The SMA's SwitchInfo, LFT and MFT.

use ibfab_topo::PortId;
use ibfab_wire::Lid;
use ibfab_wire::smp::{LinearForwardingTable, MulticastForwardingTable, SwitchInfo};

use super::{Refusal, Request};
use crate::device::Switch;
use crate::{Rule, Simulator};

impl Simulator {
    pub(super) fn serve_switch_info(
        &mut self,
        request: Request<SwitchInfo>,
    ) -> Result<SwitchInfo, Refusal> {
        let info = &mut self.switch_at(request.entry)?.info;
        request.expect_no_modifier()?;
        let Some(value) = request.value else { return Ok(*info) };
        if let Some(field) = top_beyond_capacity(&value, info) {
            return Err(Refusal::Broke(request.entry, Rule::BadValue { field }));
        }
        let top_changes = value.linear_fdb_top() != info.linear_fdb_top();
        // Writing 1 clears PortStateChange, and writing 0 leaves it alone.
        let state_changed = info.port_state_change() && !value.port_state_change();
        let info = *info
            .set_linear_fdb_top(value.linear_fdb_top())
            .set_multicast_fdb_top(value.multicast_fdb_top())
            .set_life_time_value(value.life_time_value())
            .set_port_state_change(state_changed);
        if top_changes {
            self.check_exposed_blocks(request.entry);
        }
        Ok(info)
    }

    pub(super) fn serve_lft_block(
        &mut self,
        request: Request<LinearForwardingTable>,
    ) -> Result<LinearForwardingTable, Refusal> {
        let switch = self.switch_at(request.entry)?;
        let blocks =
            usize::from(switch.info.linear_fdb_cap()).div_ceil(LinearForwardingTable::ENTRIES);
        let block = usize::try_from(request.modifier).ok().filter(|&block| block < blocks);
        let block = block.ok_or(Refusal::BadModifier)?;
        if let Some(value) = request.value {
            switch.linear.set_block(block, *value.as_bytes());
        }
        Ok(LinearForwardingTable::from_bytes(switch.linear.block(block)))
    }

    pub(super) fn serve_mft_block(
        &mut self,
        request: Request<MulticastForwardingTable>,
    ) -> Result<MulticastForwardingTable, Refusal> {
        let switch = self.switch_at(request.entry)?;
        let (block, position) = MulticastForwardingTable::parse_modifier(request.modifier);
        let (block, position) = (usize::from(block), usize::from(position));
        let capacity = usize::from(switch.info.multicast_fdb_cap());
        if block * MulticastForwardingTable::ENTRIES >= capacity
            || position >= switch.multicast.positions()
        {
            return Err(Refusal::BadModifier);
        }
        if let Some(value) = request.value {
            switch.multicast.set_block(block, position, value.port_masks());
        }
        let masks = switch.multicast.block(block, position);
        Ok(*MulticastForwardingTable::default().set_port_masks(masks))
    }

    fn switch_at(&mut self, port: PortId) -> Result<&mut Switch, Refusal> {
        self.devices.node_of_mut(port).switch.as_deref_mut().ok_or(Refusal::Unsupported)
    }
}

fn top_beyond_capacity(value: &SwitchInfo, limits: &SwitchInfo) -> Option<&'static str> {
    let multicast_top = value.multicast_fdb_top();
    let highest = SwitchInfo::NO_MULTICAST.index() + usize::from(limits.multicast_fdb_cap());
    let multicast_fits = multicast_top == Lid::UNASSIGNED
        || (SwitchInfo::NO_MULTICAST.index()..=highest).contains(&multicast_top.index());
    if value.linear_fdb_top().get() >= limits.linear_fdb_cap() {
        Some("LinearFDBTop")
    } else {
        (!multicast_fits).then_some("MulticastFDBTop")
    }
}
