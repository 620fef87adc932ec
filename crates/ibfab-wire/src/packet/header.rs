//! The LRH, GRH and BTH: the headers by which packets are switched, routed and delivered.

use super::Opcode;
use crate::{Gid, Lid, PKey, Sl, Vl};

layout! {
    /// The local route header (LRH), which starts every packet. Switches forward by this header
    /// alone.
    #[doc(alias = "LRH")]
    pub struct Lrh[8] {
        vl,           set_vl:           Vl         =  0,  4, "VL";
        link_version, set_link_version: u8         =  4,  4, "LVer";
        sl,           set_sl:           Sl         =  8,  4, "SL";
        next_header,  set_next_header:  NextHeader = 14,  2, "LNH";
        dlid,         set_dlid:         Lid        = 16, 16, "DLID";
        /// It counts words of four bytes, from this header to just before the VCRC.
        words,        set_words:        u16        = 37, 11, "PktLen";
        slid,         set_slid:         Lid        = 48, 16, "SLID";
    } reserved { 12, 2; 32, 5; }
}

impl Lrh {
    /// The header of a packet on VL0. A [`Builder`](super::Builder) fills in the rest.
    pub fn new(slid: Lid, dlid: Lid, sl: Sl) -> Self {
        *Self::default().set_slid(slid).set_dlid(dlid).set_sl(sl)
    }

    /// The size of the whole packet in bytes, VCRC included.
    #[inline]
    pub fn packet_len(&self) -> usize {
        4 * usize::from(self.words()) + super::crc::VCRC_LEN
    }
}

codes! {
    /// What follows the local route header.
    pub enum NextHeader, "a next header: Raw, IPv6, BTH or GRH" {
        /// An EtherType, and a payload of that type.
        Raw = 0, "Raw";
        /// An IPv6 packet.
        Ipv6 = 1, "IPv6";
        /// The base transport header.
        Bth = 2, "BTH";
        /// The global route header, and then the base transport header.
        Grh = 3, "GRH";
    }
}

layout! {
    /// The global route header (GRH), which packets between subnets and to multicast groups have.
    /// Its layout is that of IPv6's header.
    #[doc(alias = "GRH")]
    pub struct Grh[40] {
        version,     set_version:     u8  =   0,   4, "IPVer";
        tclass,      set_tclass:      u8  =   4,   8, "TClass";
        flow_label,  set_flow_label:  u32 =  12,  20, "FlowLabel", hex;
        /// It counts the bytes from the end of this header to the end of the ICRC.
        payload_len, set_payload_len: u16 =  32,  16, "PayLen";
        next_header, set_next_header: u8  =  48,   8, "NxtHdr", hex;
        /// Each router lowers it. At 0 or 1 the packet stays in its subnet.
        hop_limit,   set_hop_limit:   u8  =  56,   8, "HopLmt";
        sgid,        set_sgid:        Gid =  64, 128, "SGID";
        dgid,        set_dgid:        Gid = 192, 128, "DGID";
    }
}

impl Grh {
    /// The `NxtHdr` that announces a base transport header.
    pub const NEXT_IS_BTH: u8 = 0x1b;

    /// The header of a packet. A [`Builder`](super::Builder) fills in the length.
    pub fn new(sgid: Gid, dgid: Gid, hop_limit: u8) -> Self {
        *Self::default()
            .set_version(6)
            .set_next_header(Self::NEXT_IS_BTH)
            .set_hop_limit(hop_limit)
            .set_sgid(sgid)
            .set_dgid(dgid)
    }
}

layout! {
    /// The base transport header (BTH), which names the operation, the partition and the
    /// destination queue pair.
    pub struct Bth[12] {
        opcode,         set_opcode:         Opcode =  0,  8, "OpCode";
        is_solicited,   set_solicited:      bool   =  8,  1, "SE";
        is_migrated,    set_migrated:       bool   =  9,  1, "MigReq";
        /// It counts the bytes that pad the payload to a multiple of four.
        pad_count,      set_pad_count:      u8     = 10,  2, "PadCnt";
        version,        set_version:        u8     = 12,  4, "TVer";
        p_key,          set_p_key:          PKey   = 16, 16, "P_Key";
        /// A congested switch sets it on the way. The ICRC does not cover it.
        fecn,           set_fecn:           bool   = 32,  1, "FECN";
        /// A receiver sets it to tell the sender of congestion. The ICRC does not cover it.
        becn,           set_becn:           bool   = 33,  1, "BECN";
        destination_qp, set_destination_qp: u32    = 40, 24, "DestQP", hex;
        wants_ack,      set_wants_ack:      bool   = 64,  1, "AckReq";
        psn,            set_psn:            u32    = 72, 24, "PSN";
    } reserved { 34, 6; 65, 7; }
}

impl Bth {
    /// The queue pair that every multicast packet is sent to.
    pub const MULTICAST_QP: u32 = 0xff_ffff;

    /// The header of a packet. A [`Builder`](super::Builder) fills in the padding.
    pub fn new(opcode: Opcode, p_key: PKey, destination_qp: u32, psn: u32) -> Self {
        *Self::default()
            .set_opcode(opcode)
            .set_p_key(p_key)
            .set_destination_qp(destination_qp)
            .set_psn(psn)
    }

    /// The header of a congestion notification with this opcode, for the sender at `queue_pair`.
    pub fn congestion_notification(opcode: Opcode, p_key: PKey, queue_pair: u32) -> Self {
        *Self::new(opcode, p_key, queue_pair, 0).set_becn(true)
    }
}
