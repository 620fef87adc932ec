//! ClassPortInfo, by which the agent of any GMP class describes itself.

use crate::{Gid, Lid, PKey, Sl};

attribute! {
    /// What the agent of a GMP class can do, where it redirects requests, and where it sends its
    /// traps.
    pub struct ClassPortInfo[72], id = 0x0001 {
        base_version,     set_base_version:     u8   =   0,   8, "BaseVersion";
        class_version,    set_class_version:    u8   =   8,   8, "ClassVersion";
        /// Each class has its own flags, such as [`SaCapabilities`](crate::sa::SaCapabilities).
        capability_mask,  set_capability_mask:  u16  =  16,  16, "CapabilityMask", hex;
        capability_mask2, set_capability_mask2: u32  =  32,  27, "CapabilityMask2", hex;
        /// The agent answers within [this long](super::duration_of).
        resp_time_value,  set_resp_time_value:  u8   =  59,   5, "RespTimeValue";
        redirect_gid,     set_redirect_gid:     Gid  =  64, 128, "RedirectGID";
        redirect_tclass,  set_redirect_tclass:  u8   = 192,   8, "RedirectTC";
        redirect_sl,      set_redirect_sl:      Sl   = 200,   4, "RedirectSL";
        redirect_flow,    set_redirect_flow:    u32  = 204,  20, "RedirectFL";
        redirect_lid,     set_redirect_lid:     Lid  = 224,  16, "RedirectLID";
        redirect_p_key,   set_redirect_p_key:   PKey = 240,  16, "RedirectP_Key";
        redirect_qp,      set_redirect_qp:      u32  = 264,  24, "RedirectQP", hex;
        redirect_q_key,   set_redirect_q_key:   u32  = 288,  32, "RedirectQ_Key", hex;
        trap_gid,         set_trap_gid:         Gid  = 320, 128, "TrapGID";
        trap_tclass,      set_trap_tclass:      u8   = 448,   8, "TrapTC";
        trap_sl,          set_trap_sl:          Sl   = 456,   4, "TrapSL";
        trap_flow,        set_trap_flow:        u32  = 460,  20, "TrapFL";
        trap_lid,         set_trap_lid:         Lid  = 480,  16, "TrapLID";
        trap_p_key,       set_trap_p_key:       PKey = 496,  16, "TrapP_Key";
        trap_hop_limit,   set_trap_hop_limit:   u8   = 512,   8, "TrapHL";
        trap_qp,          set_trap_qp:          u32  = 520,  24, "TrapQP", hex;
        trap_q_key,       set_trap_q_key:       u32  = 544,  32, "TrapQ_Key", hex;
    } reserved { 256, 8; }
}

impl ClassPortInfo {
    /// The description of an agent of `class` that has no optional feature.
    pub fn new(class: super::Class) -> Self {
        *Self::default()
            .set_base_version(super::MadHeader::BASE_VERSION)
            .set_class_version(class.version())
    }
}
