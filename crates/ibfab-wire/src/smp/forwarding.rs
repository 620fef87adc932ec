//! A switch's forwarding tables (LFT, MFT and RFT), a block at a time.

use super::SmpAttribute;
use crate::{Lid, Lmc, PortNum};

attribute! {
    /// One block of a switch's linear forwarding table (LFT): the output port for each of 64
    /// consecutive LIDs. The modifier is the block's number.
    pub struct LinearForwardingTable[64] as "LFT", id = 0x0019 in SmpAttribute {
        ports, set_ports: [PortNum; 64] = 0, 512, "Ports";
    }
}

impl LinearForwardingTable {
    /// How many LIDs a block covers.
    pub const ENTRIES: usize = 64;
    /// A block that drops every packet.
    pub const UNROUTED: Self = Self([PortNum::NONE.get(); 64]);

    /// The number of the block that holds `lid`.
    pub const fn block_of(lid: Lid) -> u16 {
        lid.get() / 64
    }

    /// Block number `block` of a table of one byte per LID. LIDs past its end get no route.
    #[inline]
    pub fn from_table(table: &[u8], block: u16) -> Self {
        let entries = table.chunks(Self::ENTRIES).nth(block.into()).unwrap_or_default();
        let mut block = Self::UNROUTED;
        block.0[..entries.len()].copy_from_slice(entries);
        block
    }

    /// The output port for `lid`, given that this is its block.
    pub const fn port(&self, lid: Lid) -> PortNum {
        PortNum::new(self.0[lid.index() % Self::ENTRIES])
    }

    /// Writes the output port for `lid`, given that this is its block.
    pub const fn set_port(&mut self, lid: Lid, port: PortNum) -> &mut Self {
        self.0[lid.index() % Self::ENTRIES] = port.get();
        self
    }
}

attribute! {
    /// One block of a switch's multicast forwarding table (MFT): for each of 32 consecutive
    /// multicast LIDs (MLIDs), which of 16 consecutive ports get a copy.
    ///
    /// The *block* picks the LIDs and the *position* picks the ports.
    pub struct MulticastForwardingTable[64] as "MFT", id = 0x001b in SmpAttribute {
        /// Bit *n* of a mask stands for port 16 × position + *n*.
        port_masks, set_port_masks: [u16; 32] = 0, 512, "PortMasks";
    }
}

impl MulticastForwardingTable {
    /// How many LIDs a block covers.
    pub const ENTRIES: usize = 32;
    /// How many ports a position covers.
    pub const PORTS_PER_POSITION: u8 = 16;

    const BLOCK_MASK: u16 = 0x1ff;

    /// The attribute modifier for a block (0 to 511) and a position (0 to 15).
    pub const fn modifier(block: u16, position: u8) -> u32 {
        (position as u32) << 28 | (block & Self::BLOCK_MASK) as u32
    }

    /// The block and the position that a modifier names.
    pub const fn parse_modifier(modifier: u32) -> (u16, u8) {
        ((modifier & 0xffff) as u16 & Self::BLOCK_MASK, (modifier >> 28) as u8)
    }

    /// The number of the block that holds `mlid`, if that is a multicast LID.
    pub const fn block_of(mlid: Lid) -> Option<u16> {
        if mlid.is_multicast() { Some((mlid.get() - Lid::MIN_MULTICAST.get()) / 32) } else { None }
    }

    /// The position that holds `port`.
    pub const fn position_of(port: PortNum) -> u8 {
        port.get() / Self::PORTS_PER_POSITION
    }

    /// Whether `port` gets the packets for `mlid`, given that this is their block and position.
    pub const fn forwards(&self, mlid: Lid, port: PortNum) -> bool {
        let (byte, bit) = Self::place(mlid, port);
        self.0[byte] & bit != 0
    }

    /// Writes whether `port` gets the packets for `mlid`.
    pub const fn set_forwards(&mut self, mlid: Lid, port: PortNum, forwards: bool) -> &mut Self {
        let (byte, bit) = Self::place(mlid, port);
        self.0[byte] = if forwards { self.0[byte] | bit } else { self.0[byte] & !bit };
        self
    }

    const fn place(mlid: Lid, port: PortNum) -> (usize, u8) {
        let is_low_byte = port.get() % Self::PORTS_PER_POSITION < 8;
        (2 * (mlid.index() % Self::ENTRIES) + is_low_byte as usize, 1 << (port.get() % 8))
    }
}

layout! {
    /// One route of a [`RandomForwardingTable`].
    pub struct RandomForwardingEntry[4] {
        lid,      set_lid:   Lid     =  0, 16, "LID";
        is_valid, set_valid: bool    = 16,  1, "Valid";
        lmc,      set_lmc:   Lmc     = 17,  3, "LMC";
        port,     set_port:  PortNum = 24,  8, "Port";
    } reserved { 20, 4; }
}

attribute! {
    /// One block of the random forwarding table (RFT) of a switch that has no LFT: sixteen routes.
    /// The modifier is the block's number.
    pub struct RandomForwardingTable[64] as "RFT", id = 0x001a in SmpAttribute {
        entries, set_entries: [RandomForwardingEntry; 16] = 0, 512, "Entries";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_table_is_padded_with_no_route() {
        let block = LinearForwardingTable::from_table(&[3; 66], 1);
        assert_eq!(block.as_bytes()[..3], [3, 3, 255]);
        assert_eq!(LinearForwardingTable::from_table(&[3; 66], 2), LinearForwardingTable::UNROUTED);
    }

    #[test]
    fn a_multicast_port_is_one_bit_of_its_lids_mask() {
        type Table = MulticastForwardingTable;
        let (mlid, port) = (Lid::new(0xc021), PortNum::new(25));
        assert_eq!(Table::default().set_forwards(mlid, port, true).port_masks()[1], 1 << 9);
        let modifier = Table::modifier(Table::block_of(mlid).unwrap(), Table::position_of(port));
        assert_eq!((modifier, Table::parse_modifier(modifier)), (0x1000_0001, (1, 1)));
    }
}
