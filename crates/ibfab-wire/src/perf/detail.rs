//! Counters that break errors down by cause, and traffic by VL or SL.

use crate::PortNum;

port_counters! {
    /// Why received packets were dropped.
    pub struct PortRcvErrorDetails[16], id = 0x0015 {
        port,                  set_port:                  PortNum =   8,  8, "PortSelect";
        counter_select,        set_counter_select:        u16     =  16, 16, "CounterSelect", hex;
        local_physical_errors, set_local_physical_errors: u16     =  32, 16, "PortLocalPhysicalErrors";
        malformed_packets,     set_malformed_packets:     u16     =  48, 16, "PortMalformedPacketErrors";
        buffer_overruns,       set_buffer_overruns:       u16     =  64, 16, "PortBufferOverrunErrors";
        dlid_mapping_errors,   set_dlid_mapping_errors:   u16     =  80, 16, "PortDLIDMappingErrors";
        vl_mapping_errors,     set_vl_mapping_errors:     u16     =  96, 16, "PortVLMappingErrors";
        looping_errors,        set_looping_errors:        u16     = 112, 16, "PortLoopingErrors";
    } reserved { 0, 8; }
}

port_counters! {
    /// Why packets were dropped instead of sent.
    pub struct PortXmitDiscardDetails[12], id = 0x0016 {
        port,            set_port:            PortNum =  8,  8, "PortSelect";
        counter_select,  set_counter_select:  u16     = 16, 16, "CounterSelect", hex;
        inactive,        set_inactive:        u16     = 32, 16, "PortInactiveDiscards";
        over_mtu,        set_over_mtu:        u16     = 48, 16, "PortNeighborMTUDiscards";
        switch_lifetime, set_switch_lifetime: u16     = 64, 16, "PortSwLifetimeLimitDiscards";
        hoq_lifetime,    set_hoq_lifetime:    u16     = 80, 16, "PortSwHOQLifetimeLimitDiscards";
    } reserved { 0, 8; }
}

port_counters! {
    /// What was received with the opcodes that [`PortSamplesControl`](super::PortSamplesControl) picks.
    pub struct PortOpRcvCounters[12], id = 0x0017 {
        port,           set_port:           PortNum =  8,  8, "PortSelect";
        counter_select, set_counter_select: u16     = 16, 16, "CounterSelect", hex;
        packets,        set_packets:        u32     = 32, 32, "PortOpRcvPkts";
        data,           set_data:           u32     = 64, 32, "PortOpRcvData";
    } reserved { 0, 8; }
}

port_counters! {
    /// Flow-control packets sent and received.
    pub struct PortFlowCtlCounters[12], id = 0x0018 {
        port,           set_port:           PortNum =  8,  8, "PortSelect";
        counter_select, set_counter_select: u16     = 16, 16, "CounterSelect", hex;
        xmit_packets,   set_xmit_packets:   u32     = 32, 32, "PortXmitFlowPkts";
        rcv_packets,    set_rcv_packets:    u32     = 64, 32, "PortRcvFlowPkts";
    } reserved { 0, 8; }
}

port_counters! {
    /// Packets received on each VL with the chosen opcodes.
    pub struct PortVlOpPackets[36] as "PortVLOpPackets", id = 0x0019 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_vl,          set_by_vl:          [u16; 16] = 32, 256, "PortVLOpPackets";
    } reserved { 0, 8; }
}

port_counters! {
    /// Data received on each VL with the chosen opcodes, in units of four bytes.
    pub struct PortVlOpData[68] as "PortVLOpData", id = 0x001a {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_vl,          set_by_vl:          [u32; 16] = 32, 512, "PortVLOpData";
    } reserved { 0, 8; }
}

port_counters! {
    /// How often each VL waited too long for a flow-control update.
    pub struct PortVlXmitFlowCtlUpdateErrors[8] as "PortVLXmitFlowCtlUpdateErrors", id = 0x001b {
        port,           set_port:           PortNum  =  8,  8, "PortSelect";
        counter_select, set_counter_select: u16      = 16, 16, "CounterSelect", hex;
        by_vl,          set_by_vl:          [u8; 16] = 32, 32, "PortVLXmitFlowCtlUpdateErrors";
    } reserved { 0, 8; }
}

port_counters! {
    /// For how many ticks each VL had data but no credit.
    pub struct PortVlXmitWaitCounters[36] as "PortVLXmitWaitCounters", id = 0x001c {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_vl,          set_by_vl:          [u16; 16] = 32, 256, "PortVLXmitWait";
    } reserved { 0, 8; }
}

port_counters! {
    /// Packets that a switch dropped on each VL because of congestion.
    pub struct SwPortVlCongestion[36] as "SwPortVLCongestion", id = 0x0030 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_vl,          set_by_vl:          [u16; 16] = 32, 256, "SWPortVLCongestion";
    } reserved { 0, 8; }
}

port_counters! {
    /// Packets received with a forward or a backward congestion mark.
    pub struct PortRcvConCtrl[12], id = 0x0031 {
        port,           set_port:           PortNum =  8,  8, "PortSelect";
        counter_select, set_counter_select: u16     = 16, 16, "CounterSelect", hex;
        fecn_packets,   set_fecn_packets:   u32     = 32, 32, "PortPktRcvFECN";
        becn_packets,   set_becn_packets:   u32     = 64, 32, "PortPktRcvBECN";
    } reserved { 0, 8; }
}

port_counters! {
    /// Packets received on each SL with a forward congestion mark (FECN).
    pub struct PortSlRcvFecn[68] as "PortSLRcvFECN", id = 0x0032 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_sl,          set_by_sl:          [u32; 16] = 32, 512, "PortSLRcvFECN";
    } reserved { 0, 8; }
}

port_counters! {
    /// Packets received on each SL with a backward congestion mark (BECN).
    pub struct PortSlRcvBecn[68] as "PortSLRcvBECN", id = 0x0033 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_sl,          set_by_sl:          [u32; 16] = 32, 512, "PortSLRcvBECN";
    } reserved { 0, 8; }
}

port_counters! {
    /// For how long the port was congested.
    pub struct PortXmitConCtrl[8], id = 0x0034 {
        port,           set_port:           PortNum =  8,  8, "PortSelect";
        counter_select, set_counter_select: u16     = 16, 16, "CounterSelect", hex;
        time_congested, set_time_congested: u32     = 32, 32, "PortXmitTimeCong";
    } reserved { 0, 8; }
}

port_counters! {
    /// For how long each data VL was congested.
    pub struct PortVlXmitTimeCong[64] as "PortVLXmitTimeCong", id = 0x0035 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_vl,          set_by_vl:          [u32; 15] = 32, 480, "PortVLXmitTimeCong";
    } reserved { 0, 8; }
}

port_counters! {
    /// Data sent on each SL, in units of four bytes.
    pub struct PortXmitDataSl[68] as "PortXmitDataSL", id = 0x0036 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_sl,          set_by_sl:          [u32; 16] = 32, 512, "PortXmitDataSL";
    } reserved { 0, 8; }
}

port_counters! {
    /// Data received on each SL, in units of four bytes.
    pub struct PortRcvDataSl[68] as "PortRcvDataSL", id = 0x0037 {
        port,           set_port:           PortNum   =  8,   8, "PortSelect";
        counter_select, set_counter_select: u16       = 16,  16, "CounterSelect", hex;
        by_sl,          set_by_sl:          [u32; 16] = 32, 512, "PortRcvDataSL";
    } reserved { 0, 8; }
}
