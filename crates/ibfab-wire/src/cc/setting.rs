//! The attributes that report and configure a device's congestion control.

use super::{CcAttribute, CcKey};

attribute! {
    /// What congestion control a device has.
    pub struct CongestionInfo[4], id = 0x0011, class = 0x21 in CcAttribute {
        flags,             set_flags:             u16 =  0, 16, "CongestionInfo", hex;
        /// It counts the blocks of an adapter's [`CongestionControlTable`].
        control_table_cap, set_control_table_cap: u8  = 16,  8, "ControlTableCap";
    } reserved { 24, 8; }
}

attribute! {
    /// The key of congestion control, and how it protects.
    pub struct CongestionKeyInfo[16], id = 0x0012, class = 0x21 in CcAttribute {
        cc_key,       set_cc_key:       CcKey =  0, 64, "CC_Key";
        is_protected, set_protected:    bool  = 64,  1, "CC_KeyProtectBit";
        lease_period, set_lease_period: u16   = 80, 16, "CC_KeyLeasePeriod";
        violations,   set_violations:   u16   = 96, 16, "CC_KeyViolations";
    } reserved { 65, 15; 112, 16; }
}

attribute! {
    /// When a switch marks packets.
    pub struct SwitchCongestionSetting[76], id = 0x0014, class = 0x21 in CcAttribute {
        /// It has a bit for each group of fields that counts.
        control_map,          set_control_map:          u32      =   0,  32, "Control_Map", hex;
        /// The ports in it mark packets even when the cause lies further on.
        victim_mask,          set_victim_mask:          [u8; 32] =  32, 256, "Victim_Mask", hex;
        credit_mask,          set_credit_mask:          [u8; 32] = 288, 256, "Credit_Mask", hex;
        /// It runs from 0, never, to 15, at the first sign of a queue.
        threshold,            set_threshold:            u8       = 544,   4, "Threshold";
        /// Packets of fewer 64-byte blocks are never marked.
        packet_size,          set_packet_size:          u8       = 552,   8, "Packet_Size";
        starvation_threshold, set_starvation_threshold: u8       = 560,   4, "CS_Threshold";
        starvation_delay,     set_starvation_delay:     u16      = 576,  16, "CS_ReturnDelay", hex;
        /// It counts the packets that go unmarked between two marked ones.
        marking_rate,         set_marking_rate:         u16      = 592,  16, "Marking_Rate";
    } reserved { 548, 4; 564, 12; }
}

layout! {
    /// One port's part of a [`SwitchPortCongestionSetting`].
    pub struct PortCongestionEntry[4] {
        is_valid,          set_valid:          bool =  0,  1, "Valid";
        is_for_starvation, set_for_starvation: bool =  1,  1, "Control_Type";
        threshold,         set_threshold:      u8   =  4,  4, "Threshold";
        packet_size,       set_packet_size:    u8   =  8,  8, "Packet_Size";
        marking_rate,      set_marking_rate:   u16  = 16, 16, "Cong_Parm";
    } reserved { 2, 2; }
}

attribute! {
    /// When each of 32 ports marks packets. The modifier is the block's number.
    pub struct SwitchPortCongestionSetting[128], id = 0x0015, class = 0x21 in CcAttribute {
        entries, set_entries: [PortCongestionEntry; 32] = 0, 1024, "Entries";
    }
}

layout! {
    /// One service level's part of a [`CaCongestionSetting`].
    pub struct CaCongestionEntry[8] {
        /// Each time it runs out, a flow's index in the control table falls by one.
        timer,             set_timer:             u16 =  0, 16, "CCTI_Timer";
        /// Each notification raises the index by this much.
        increase,          set_increase:          u8  = 16,  8, "CCTI_Increase";
        trigger_threshold, set_trigger_threshold: u8  = 24,  8, "Trigger_Threshold";
        min_index,         set_min_index:         u8  = 32,  8, "CCTI_Min";
    } reserved { 40, 24; }
}

attribute! {
    /// CACongestionSetting: how a channel adapter (CA) reacts to congestion notifications.
    pub struct CaCongestionSetting[132] as "CACongestionSetting",
        id = 0x0016, class = 0x21 in CcAttribute
    {
        port_control, set_port_control: u16                     =  0,   16, "Port_Control", hex;
        /// It has a bit for each service level whose entry counts.
        control_map,  set_control_map:  u16                     = 16,   16, "Control_Map", hex;
        entries,      set_entries:      [CaCongestionEntry; 16] = 32, 1024, "Entries";
    }
}

layout! {
    /// One delay of a [`CongestionControlTable`].
    pub struct CongestionControlEntry[2] {
        shift,      set_shift:      u8  = 0,  2, "CCT_Shift";
        multiplier, set_multiplier: u16 = 2, 14, "CCT_Multiplier";
    }
}

attribute! {
    /// One block of the congestion control table (CCT): 64 of the delays that a CA can put between
    /// packets.
    ///
    /// The modifier is the block's number.
    pub struct CongestionControlTable[132] as "CCT", id = 0x0017, class = 0x21 in CcAttribute {
        /// It is the highest index in use.
        limit,   set_limit:   u16                          =  0,   16, "CCTI_Limit";
        entries, set_entries: [CongestionControlEntry; 64] = 32, 1024, "Entries";
    } reserved { 16, 16; }
}

attribute! {
    /// The clock by which a device dates its log.
    pub struct TimeStamp[4], id = 0x0018, class = 0x21 in CcAttribute {
        ticks, set_ticks: u32 = 0, 32, "TimeStamp";
    }
}
