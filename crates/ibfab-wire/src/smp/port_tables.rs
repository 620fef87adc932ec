//! The tables that each port has: GUIDInfo, P_KeyTable, SL2VL and VLArb.

use super::SmpAttribute;
use crate::layout::Bits;
use crate::{Guid, PKey, PortNum, Sl, Vl};

attribute! {
    /// GUIDInfo: one block of eight of an end port's GUIDs. The modifier is the block's number.
    pub struct GuidInfo[64] as "GUIDInfo" | "guids", id = 0x0014 in SmpAttribute {
        /// The first of block 0 is the port's own and cannot be changed. The rest are aliases.
        guids, set_guids: [Guid; 8] = 0, 512, "GUIDs";
    }
}

impl GuidInfo {
    /// How many GUIDs a block holds.
    pub const ENTRIES: usize = 8;
}

attribute! {
    /// P_KeyTable: one block of 32 P_Keys of a port's partition table.
    pub struct PKeyTable[64] as "P_KeyTable" | "PartitionTable" | "pkeys",
        id = 0x0016 in SmpAttribute
    {
        p_keys, set_p_keys: [PKey; 32] = 0, 512, "P_Keys";
    }
}

impl PKeyTable {
    /// How many keys a block holds.
    pub const ENTRIES: usize = 32;

    /// The attribute modifier for a block of a port's table. Only a switch looks at the port.
    pub const fn modifier(port: PortNum, block: u16) -> u32 {
        (port.get() as u32) << 16 | block as u32
    }

    /// The port and the block that a modifier names.
    pub const fn parse_modifier(modifier: u32) -> (PortNum, u16) {
        let [_, port, block @ ..] = modifier.to_be_bytes();
        (PortNum::new(port), u16::from_be_bytes(block))
    }
}

attribute! {
    /// SLtoVLMappingTable (SL2VL): the VL that each SL takes from one input port to one output
    /// port. An SL that is mapped to VL15 is dropped.
    pub struct SlToVlTable[8] as "SLtoVLMappingTable" | "SL2VLTable" | "SL2VL",
        id = 0x0017 in SmpAttribute
    {
        vls, set_vls: [Vl; 16] = 0, 64, "SLtoVL";
    }
}

/// Which ports of a switch a Set of [`SlToVlTable`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ports {
    /// One port.
    One(PortNum),
    /// Every port, if the switch [allows it](super::SwitchInfo::optimized_sl_to_vl).
    All,
}

impl From<PortNum> for Ports {
    fn from(port: PortNum) -> Self {
        Self::One(port)
    }
}

impl SlToVlTable {
    const ALL_OUTPUTS: u32 = 1 << 16;
    const ALL_INPUTS: u32 = 1 << 17;

    /// The attribute modifier for a switch's ports. Other nodes ignore it.
    pub fn modifier(input: impl Into<Ports>, output: impl Into<Ports>) -> u32 {
        let encode = |ports, shift: u32, all| match ports {
            Ports::One(port) => u32::from(port.get()) << shift,
            Ports::All => all,
        };
        encode(input.into(), 8, Self::ALL_INPUTS) | encode(output.into(), 0, Self::ALL_OUTPUTS)
    }

    /// The input and the output ports that a modifier names.
    pub fn parse_modifier(modifier: u32) -> (Ports, Ports) {
        let [.., input, output] = modifier.to_be_bytes();
        let decode = |port, all| match modifier & all {
            0 => Ports::One(PortNum::new(port)),
            _ => Ports::All,
        };
        (decode(input, Self::ALL_INPUTS), decode(output, Self::ALL_OUTPUTS))
    }

    /// The VL that `sl` takes.
    #[inline]
    pub fn vl(&self, sl: Sl) -> Vl {
        Vl::read(&self.0, 4 * sl.index(), 4)
    }

    /// Writes the VL that `sl` takes.
    #[inline]
    pub fn set_vl(&mut self, sl: Sl, vl: Vl) -> &mut Self {
        vl.write(&mut self.0, 4 * sl.index(), 4);
        self
    }
}

layout! {
    /// One entry of a [`VlArbitrationTable`]: a VL and its weight.
    pub struct VlArbitrationEntry[2] {
        vl,     set_vl:     Vl = 4, 4, "VL";
        /// The VL may send this many 64-byte units. An entry of weight 0 is skipped.
        weight, set_weight: u8 = 8, 8, "Weight";
    } reserved { 0, 4; }
}

impl VlArbitrationEntry {
    /// A turn of this weight for `vl`.
    pub const fn new(vl: Vl, weight: u8) -> Self {
        Self([vl.get(), weight])
    }
}

attribute! {
    /// VLArbitrationTable (VLArb): one block of 32 entries that say in which order, and with what
    /// weight, a port's VLs send.
    pub struct VlArbitrationTable[64] as "VLArbitrationTable" | "VLArb",
        id = 0x0018 in SmpAttribute
    {
        entries, set_entries: [VlArbitrationEntry; 32] = 0, 512, "Entries";
    }
}

codes! {
    /// One block of a port's VLArb tables: the lower or upper half of the low-priority or
    /// high-priority table.
    pub enum VlArbitrationBlock, "an arbitration block: Low, LowUpper, High or HighUpper" {
        /// Low priority, entries 0 to 31.
        Low = 1, "Low";
        /// Low priority, entries 32 to 63.
        LowUpper = 2, "LowUpper";
        /// High priority, entries 0 to 31.
        High = 3, "High";
        /// High priority, entries 32 to 63.
        HighUpper = 4, "HighUpper";
    }
}

impl VlArbitrationTable {
    /// How many turns a block holds.
    pub const ENTRIES: usize = 32;

    /// The attribute modifier for a block of a port's tables. Only a switch looks at the port.
    pub const fn modifier(port: PortNum, block: VlArbitrationBlock) -> u32 {
        (block.code() as u32) << 16 | port.get() as u32
    }

    /// The port and the block that a modifier names.
    pub const fn parse_modifier(modifier: u32) -> (PortNum, VlArbitrationBlock) {
        let [_, block, _, port] = modifier.to_be_bytes();
        (PortNum::new(port), VlArbitrationBlock::from_code(block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PORT: PortNum = PortNum::new(9);

    #[test]
    fn modifiers_are_those_that_opensm_sends() {
        assert_eq!(PKeyTable::modifier(PORT, 2), 0x0009_0002);
        assert_eq!(VlArbitrationTable::modifier(PORT, VlArbitrationBlock::High), 0x0003_0009);
        assert_eq!(SlToVlTable::modifier(PORT, PortNum::new(1)), 0x0901);
        assert_eq!(SlToVlTable::modifier(Ports::All, Ports::All), 0x0003_0000);
        assert_eq!(SlToVlTable::parse_modifier(0x0002_0009), (Ports::All, Ports::One(PORT)));
    }

    #[test]
    fn sl0_is_the_first_nibble() {
        let table = SlToVlTable::from_bytes([0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef]);
        assert!(Sl::all().all(|sl| table.vl(sl).get() == sl.get()));
    }
}
