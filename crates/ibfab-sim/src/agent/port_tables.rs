//! The SMA's tables of a port: GUIDInfo, P_KeyTable, SL2VL and VLArb.

use ibfab_topo::PortId;
use ibfab_wire::smp::{
    CapabilityMask, DataVls, GuidInfo, PKeyTable, Ports, SlToVlTable, VlArbitrationBlock,
    VlArbitrationEntry, VlArbitrationTable,
};
use ibfab_wire::{Guid, PKey, PortNum};

use super::{Refusal, Request};
use crate::Simulator;
use crate::device::PortKind;

impl Simulator {
    pub(super) fn serve_guids(&mut self, request: Request<GuidInfo>) -> Result<GuidInfo, Refusal> {
        let port = self.devices.end_port(request.entry);
        let mut table = self.guids(port);
        let block = block_of(&mut table, request.modifier, GuidInfo::ENTRIES)?;
        let start = usize::from(request.modifier == 0);
        let Some(value) = request.value else {
            return Ok(*GuidInfo::default().set_guids(padded(block, Guid::ZERO)));
        };
        // The first entry is the port's own GUID, and cannot change.
        let len = block.len();
        block[start..].copy_from_slice(&value.guids()[start..len]);
        let stored = padded(block, Guid::ZERO);
        self.devices[port].tables_mut().alias_guids = table.split_off(1);
        Ok(*GuidInfo::default().set_guids(stored))
    }

    pub(super) fn serve_p_keys(
        &mut self,
        request: Request<PKeyTable>,
    ) -> Result<PKeyTable, Refusal> {
        let (number, block) = PKeyTable::parse_modifier(request.modifier);
        let port = self.table_owner(request.entry, number)?;
        let mut table = self.p_keys(port);
        let block = block_of(&mut table, block.into(), PKeyTable::ENTRIES)?;
        if let Some(value) = request.value {
            block.copy_from_slice(&value.p_keys()[..block.len()]);
        }
        let stored = padded(block, PKey::INVALID);
        if request.value.is_some() {
            self.devices[port].set_p_keys(&table);
        }
        Ok(*PKeyTable::default().set_p_keys(stored))
    }

    pub(super) fn serve_sl2vl(
        &mut self,
        request: Request<SlToVlTable>,
    ) -> Result<SlToVlTable, Refusal> {
        let node = self.devices.node_of(request.entry);
        if !node.capabilities.mask.contains(CapabilityMask::SL_MAPPING) {
            return Err(Refusal::Unsupported);
        }
        let (inputs, outputs) = if let Some(switch) = &node.switch {
            let takes_all = request.value.is_some() && switch.info.optimized_sl_to_vl() & 1 == 1;
            let (inputs, outputs) = SlToVlTable::parse_modifier(request.modifier);
            let last = node.info.num_ports();
            let numbers = |ports| match ports {
                Ports::One(port) if port.get() <= last => Ok(port.get()..=port.get()),
                Ports::All if takes_all => Ok(0..=last),
                _ => Err(Refusal::BadModifier),
            };
            (numbers(inputs)?, numbers(outputs)?)
        } else {
            let own = self.devices[request.entry].number.get();
            (0..=0, own..=own)
        };
        let Some(value) = request.value else {
            let output = self.table_owner(request.entry, PortNum::new(*outputs.start()))?;
            return Ok(self.devices[output].sl_to_vl(PortNum::new(*inputs.start())));
        };
        let inputs = usize::from(*inputs.start())..=usize::from(*inputs.end());
        for output in outputs {
            let output = self.table_owner(request.entry, PortNum::new(output))?;
            let initial = self.devices[output].initial_sl_to_vl();
            let tables = &mut self.devices[output].tables_mut().sl_to_vl;
            tables.resize(tables.len().max(inputs.end() + 1), initial);
            tables[inputs.clone()].fill(value);
        }
        Ok(value)
    }

    pub(super) fn serve_vlarb(
        &mut self,
        request: Request<VlArbitrationTable>,
    ) -> Result<VlArbitrationTable, Refusal> {
        let (number, block) = VlArbitrationTable::parse_modifier(request.modifier);
        let port = self.table_owner(request.entry, number)?;
        let port = &mut self.devices[port];
        if port.info.vl_cap() == DataVls::One {
            return Err(Refusal::Unsupported);
        }
        let (priority, capacity) = match block {
            VlArbitrationBlock::Low => (0, port.info.vl_arbitration_low_cap()),
            VlArbitrationBlock::High => (1, port.info.vl_arbitration_high_cap()),
            _ => return Err(Refusal::BadModifier),
        };
        if capacity == 0 {
            return Err(Refusal::BadModifier);
        }
        if let Some(value) = request.value {
            let entries =
                padded(&value.entries()[..capacity.into()], VlArbitrationEntry::default());
            port.tables_mut().arbitration[priority].set_entries(entries);
        }
        Ok(port.tables().map(|tables| tables.arbitration[priority]).unwrap_or_default())
    }

    /// A switch serves the table of the port in the modifier, and an adapter that of `entry`.
    fn table_owner(&self, entry: PortId, number: PortNum) -> Result<PortId, Refusal> {
        match self.devices[entry].kind {
            PortKind::Adapter => Ok(entry),
            _ => self.devices.sibling(entry, number).ok_or(Refusal::BadModifier),
        }
    }
}

/// The last block of a table may be short.
fn block_of<T>(table: &mut [T], block: u32, entries: usize) -> Result<&mut [T], Refusal> {
    let block = usize::try_from(block).ok().and_then(|block| table.chunks_mut(entries).nth(block));
    block.ok_or(Refusal::BadModifier)
}

fn padded<T: Copy, const N: usize>(entries: &[T], empty: T) -> [T; N] {
    std::array::from_fn(|index| entries.get(index).copied().unwrap_or(empty))
}
