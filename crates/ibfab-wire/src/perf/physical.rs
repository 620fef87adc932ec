//! The errors of each physical lane, and what forward error correction (FEC) did about them.

use crate::PortNum;

port_counters! {
    /// The physical errors of a link at FDR or faster, without Reed-Solomon correction.
    pub struct PortExtendedSpeedsCounters[140], id = 0x001f {
        port,                 set_port:                 PortNum   =   8,   8, "PortSelect";
        counter_select,       set_counter_select:       u64       =  64,  64, "CounterSelect", hex;
        sync_header_errors,   set_sync_header_errors:   u16       = 128,  16, "SyncHeaderErrorCounter";
        unknown_blocks,       set_unknown_blocks:       u16       = 144,  16, "UnknownBlockCounter";
        errors_detected,      set_errors_detected:      [u16; 12] = 160, 192, "ErrorDetectionCounterLane";
        correctable_blocks,   set_correctable_blocks:   [u32; 12] = 352, 384, "FECCorrectableBlockCounterLane";
        uncorrectable_blocks, set_uncorrectable_blocks: [u32; 12] = 736, 384, "FECUncorrectableBlockCounterLane";
    } reserved { 0, 8; 16, 48; }
}

port_counters! {
    /// The form that [`PortExtendedSpeedsCounters`] takes while Reed-Solomon correction is active.
    pub struct PortRsFecCounters[152], id = 0x001f {
        port,                 set_port:                 PortNum   =    8,   8, "PortSelect";
        counter_select,       set_counter_select:       u64       =   64,  64, "CounterSelect", hex;
        sync_header_errors,   set_sync_header_errors:   u16       =  128,  16, "SyncHeaderErrorCounter";
        unknown_blocks,       set_unknown_blocks:       u16       =  144,  16, "UnknownBlockCounter";
        correctable_symbols,  set_correctable_symbols:  [u32; 12] =  352, 384, "FECCorrectableSymbolCounterLane";
        correctable_blocks,   set_correctable_blocks:   u32       = 1120,  32, "PortFECCorrectableBlockCounter";
        uncorrectable_blocks, set_uncorrectable_blocks: u32       = 1152,  32, "PortFECUncorrectableBlockCounter";
        corrected_symbols,    set_corrected_symbols:    u32       = 1184,  32, "PortFECCorrectedSymbolCounter";
    } reserved { 0, 8; 16, 48; 160, 192; 736, 384; }
}
