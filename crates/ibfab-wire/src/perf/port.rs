//! PortCounters and PortCountersExtended, which hold a port's main counters.

use crate::PortNum;

port_counters! {
    /// The counters that every port has. Each stops at its highest value.
    ///
    /// [`Counter`](super::Counter) says what each one counts.
    pub struct PortCounters[44], id = 0x0012 {
        port,                       set_port:                       PortNum =   8,  8, "PortSelect";
        counter_select,             set_counter_select:             u16     =  16, 16, "CounterSelect", hex;
        symbol_errors,              set_symbol_errors:              u16     =  32, 16, "SymbolErrorCounter";
        link_error_recoveries,      set_link_error_recoveries:      u8      =  48,  8, "LinkErrorRecoveryCounter";
        link_downs,                 set_link_downs:                 u8      =  56,  8, "LinkDownedCounter";
        rcv_errors,                 set_rcv_errors:                 u16     =  64, 16, "PortRcvErrors";
        rcv_remote_physical_errors, set_rcv_remote_physical_errors: u16     =  80, 16, "PortRcvRemotePhysicalErrors";
        rcv_switch_relay_errors,    set_rcv_switch_relay_errors:    u16     =  96, 16, "PortRcvSwitchRelayErrors";
        xmit_discards,              set_xmit_discards:              u16     = 112, 16, "PortXmitDiscards";
        xmit_constraint_errors,     set_xmit_constraint_errors:     u8      = 128,  8, "PortXmitConstraintErrors";
        rcv_constraint_errors,      set_rcv_constraint_errors:      u8      = 136,  8, "PortRcvConstraintErrors";
        counter_select2,            set_counter_select2:            u8      = 144,  8, "CounterSelect2", hex;
        link_integrity_errors,      set_link_integrity_errors:      u8      = 152,  4, "LocalLinkIntegrityErrors";
        buffer_overruns,            set_buffer_overruns:            u8      = 156,  4, "ExcessiveBufferOverrunErrors";
        qp1_dropped,                set_qp1_dropped:                u16     = 160, 16, "QP1Dropped";
        vl15_dropped,               set_vl15_dropped:               u16     = 176, 16, "VL15Dropped";
        xmit_data,                  set_xmit_data:                  u32     = 192, 32, "PortXmitData";
        rcv_data,                   set_rcv_data:                   u32     = 224, 32, "PortRcvData";
        xmit_packets,               set_xmit_packets:               u32     = 256, 32, "PortXmitPkts";
        rcv_packets,                set_rcv_packets:                u32     = 288, 32, "PortRcvPkts";
        xmit_wait,                  set_xmit_wait:                  u32     = 320, 32, "PortXmitWait";
    } reserved { 0, 8; }
}

port_counters! {
    /// A port's counters in 64 bits.
    ///
    /// [`Counter::is_in_extended`](super::Counter::is_in_extended) tells which of them a PMA has.
    pub struct PortCountersExtended[184], id = 0x001d {
        port,                       set_port:                       PortNum =    8,  8, "PortSelect";
        counter_select,             set_counter_select:             u16     =   16, 16, "CounterSelect", hex;
        counter_select2,            set_counter_select2:            u32     =   32, 32, "CounterSelect2", hex;
        xmit_data,                  set_xmit_data:                  u64     =   64, 64, "PortXmitData";
        rcv_data,                   set_rcv_data:                   u64     =  128, 64, "PortRcvData";
        xmit_packets,               set_xmit_packets:               u64     =  192, 64, "PortXmitPkts";
        rcv_packets,                set_rcv_packets:                u64     =  256, 64, "PortRcvPkts";
        unicast_xmit_packets,       set_unicast_xmit_packets:       u64     =  320, 64, "PortUnicastXmitPkts";
        unicast_rcv_packets,        set_unicast_rcv_packets:        u64     =  384, 64, "PortUnicastRcvPkts";
        multicast_xmit_packets,     set_multicast_xmit_packets:     u64     =  448, 64, "PortMulticastXmitPkts";
        multicast_rcv_packets,      set_multicast_rcv_packets:      u64     =  512, 64, "PortMulticastRcvPkts";
        symbol_errors,              set_symbol_errors:              u64     =  576, 64, "SymbolErrorCounter";
        link_error_recoveries,      set_link_error_recoveries:      u64     =  640, 64, "LinkErrorRecoveryCounter";
        link_downs,                 set_link_downs:                 u64     =  704, 64, "LinkDownedCounter";
        rcv_errors,                 set_rcv_errors:                 u64     =  768, 64, "PortRcvErrors";
        rcv_remote_physical_errors, set_rcv_remote_physical_errors: u64     =  832, 64, "PortRcvRemotePhysicalErrors";
        rcv_switch_relay_errors,    set_rcv_switch_relay_errors:    u64     =  896, 64, "PortRcvSwitchRelayErrors";
        xmit_discards,              set_xmit_discards:              u64     =  960, 64, "PortXmitDiscards";
        xmit_constraint_errors,     set_xmit_constraint_errors:     u64     = 1024, 64, "PortXmitConstraintErrors";
        rcv_constraint_errors,      set_rcv_constraint_errors:      u64     = 1088, 64, "PortRcvConstraintErrors";
        link_integrity_errors,      set_link_integrity_errors:      u64     = 1152, 64, "LocalLinkIntegrityErrors";
        buffer_overruns,            set_buffer_overruns:            u64     = 1216, 64, "ExcessiveBufferOverrunErrors";
        vl15_dropped,               set_vl15_dropped:               u64     = 1280, 64, "VL15Dropped";
        xmit_wait,                  set_xmit_wait:                  u64     = 1344, 64, "PortXmitWait";
        qp1_dropped,                set_qp1_dropped:                u64     = 1408, 64, "QP1Dropped";
    } reserved { 0, 8; }
}
