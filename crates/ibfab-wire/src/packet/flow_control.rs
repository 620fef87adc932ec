//! The packet by which the two ends of a link exchange flow control credits.

use super::crc::link_crc;
use crate::Vl;

layout! {
    /// A link's flow control packet: one VL's count of blocks sent (FCTBS) and its credit limit
    /// (FCCL), in blocks of 64 bytes modulo 4096.
    pub struct FlowControlPacket[6] {
        operand,      set_operand:      u8      =  0,  4, "Op";
        /// It counts the blocks that this end has sent.
        blocks_sent,  set_blocks_sent:  u16     =  4, 12, "FCTBS";
        vl,           set_vl:           Vl      = 16,  4, "VL";
        /// The other end may send until its count reaches it.
        credit_limit, set_credit_limit: u16     = 20, 12, "FCCL";
        lpcrc,        set_lpcrc:        [u8; 2] = 32, 16, "LPCRC", hex;
    }
}

impl FlowControlPacket {
    /// The operand of a port that is Armed or Active.
    pub const NORMAL: u8 = 0;
    /// The operand of a port in the Init state.
    pub const INIT: u8 = 1;

    /// A packet with its CRC.
    pub fn new(operand: u8, vl: Vl, blocks_sent: u16, credit_limit: u16) -> Self {
        let mut packet = Self::default();
        packet.set_operand(operand).set_vl(vl);
        packet.set_blocks_sent(blocks_sent).set_credit_limit(credit_limit);
        let lpcrc = packet.right_lpcrc();
        *packet.set_lpcrc(lpcrc)
    }

    /// Whether the CRC is right.
    pub fn lpcrc_ok(&self) -> bool {
        self.lpcrc() == self.right_lpcrc()
    }

    fn right_lpcrc(&self) -> [u8; 2] {
        link_crc(&self.0[..4])
    }
}
