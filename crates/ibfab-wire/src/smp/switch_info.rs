//! SwitchInfo: a switch's table sizes and settings.

use super::SmpAttribute;
use crate::{Lid, PortNum};

attribute! {
    /// A switch's table sizes and settings.
    pub struct SwitchInfo[20], id = 0x0012 in SmpAttribute {
        /// The linear table holds the LIDs below it.
        linear_fdb_cap,            set_linear_fdb_cap:            u16     =   0, 16, "LinearFDBCap";
        random_fdb_cap,            set_random_fdb_cap:            u16     =  16, 16, "RandomFDBCap";
        multicast_fdb_cap,         set_multicast_fdb_cap:         u16     =  32, 16, "MulticastFDBCap";
        /// Packets for higher LIDs are dropped.
        linear_fdb_top,            set_linear_fdb_top:            Lid     =  48, 16, "LinearFDBTop";
        default_port,              set_default_port:              PortNum =  64,  8, "DefaultPort";
        default_multicast_primary, set_default_multicast_primary: PortNum =  72,  8, "DefaultMulticastPrimaryPort";
        default_multicast_other,   set_default_multicast_other:   PortNum =  80,  8, "DefaultMulticastNotPrimaryPort";
        /// A packet may stay in the switch for [this long](crate::mad::duration_of).
        life_time_value,           set_life_time_value:           u8      =  88,  5, "LifeTimeValue";
        /// The switch sets it when a port goes down or comes up. Writing `true` clears it.
        port_state_change,         set_port_state_change:         bool    =  93,  1, "PortStateChange";
        /// If bit 0 is set, one SMP can write the SL-to-VL tables of [all ports](super::Ports::All).
        optimized_sl_to_vl,        set_optimized_sl_to_vl:        u8      =  94,  2, "OptimizedSLtoVLMappingProgramming";
        lids_per_port,             set_lids_per_port:             u16     =  96, 16, "LIDsPerPort";
        /// It is the size of each external port's P_Key table.
        partition_enforcement_cap, set_partition_enforcement_cap: u16     = 112, 16, "PartitionEnforcementCap";
        inbound_enforcement_cap,   set_inbound_enforcement_cap:   bool    = 128,  1, "InboundEnforcementCap";
        outbound_enforcement_cap,  set_outbound_enforcement_cap:  bool    = 129,  1, "OutboundEnforcementCap";
        filter_raw_inbound_cap,    set_filter_raw_inbound_cap:    bool    = 130,  1, "FilterRawInboundCap";
        filter_raw_outbound_cap,   set_filter_raw_outbound_cap:   bool    = 131,  1, "FilterRawOutboundCap";
        /// An enhanced port 0 has states, an MTU and VLs, as an adapter's port does.
        enhanced_port0,            set_enhanced_port0:            bool    = 132,  1, "EnhancedPort0";
        /// It counts only if port 0 has [the capability](super::CapabilityMask::MULTICAST_FDB_TOP).
        multicast_fdb_top,         set_multicast_fdb_top:         Lid     = 144, 16, "MulticastFDBTop";
    } reserved { 133, 11; }
}

impl SwitchInfo {
    /// The `MulticastFDBTop` of a switch that forwards no multicast group.
    pub const NO_MULTICAST: Lid = Lid::MAX_UNICAST;

    /// A copy to start a Set from. It leaves `PortStateChange` alone, so that no change is lost.
    #[must_use]
    pub fn for_set(mut self) -> Self {
        *self.set_port_state_change(false)
    }
}
