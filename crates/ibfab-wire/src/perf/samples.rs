//! Sampling counters over a set interval.

use super::PerfAttribute;
use crate::PortNum;

attribute! {
    /// Starts a sample, and says what the PMA can sample.
    pub struct PortSamplesControl[80], id = 0x0010, class = 0x04 in PerfAttribute {
        opcode,               set_opcode:               u8        =   0,   8, "OpCode", hex;
        port,                 set_port:                 PortNum   =   8,   8, "PortSelect";
        /// It sets the unit of the start, the interval and `PortXmitWait`.
        tick,                 set_tick:                 u8        =  16,   8, "Tick";
        counter_width,        set_counter_width:        u8        =  29,   3, "CounterWidth";
        counter_mask0,        set_counter_mask0:        u8        =  34,   3, "CounterMask0", hex;
        counter_masks1to9,    set_counter_masks1to9:    u32       =  37,  27, "CounterMasks1to9", hex;
        counter_masks10to14,  set_counter_masks10to14:  u16       =  65,  15, "CounterMasks10to14", hex;
        sample_mechanisms,    set_sample_mechanisms:    u8        =  80,   8, "SampleMechanisms";
        sample_status,        set_sample_status:        u8        =  94,   2, "SampleStatus";
        option_mask,          set_option_mask:          u64       =  96,  64, "OptionMask", hex;
        vendor_mask,          set_vendor_mask:          u64       = 160,  64, "VendorMask", hex;
        sample_start,         set_sample_start:         u32       = 224,  32, "SampleStart";
        sample_interval,      set_sample_interval:      u32       = 256,  32, "SampleInterval";
        tag,                  set_tag:                  u16       = 288,  16, "Tag", hex;
        counter_selects,      set_counter_selects:      [u16; 15] = 304, 240, "CounterSelect";
        samples_only_options, set_samples_only_options: u64       = 576,  64, "SamplesOnlyOptionMask", hex;
    } reserved { 24, 5; 32, 2; 64, 1; 88, 6; 544, 32; }
}

attribute! {
    /// The counts of the last sample.
    pub struct PortSamplesResult[64], id = 0x0011, class = 0x04 in PerfAttribute {
        tag,           set_tag:           u16       =  0,  16, "Tag", hex;
        /// It is 0 once the sample is complete.
        sample_status, set_sample_status: u8        = 30,   2, "SampleStatus";
        counters,      set_counters:      [u32; 15] = 32, 480, "Counter";
    } reserved { 16, 14; }
}
