//! The optional features of a PMA.

flags! {
    /// The optional features that a PMA claims in its ClassPortInfo. CapabilityMask2 starts at bit
    /// 16.
    pub struct PerfCapabilities: u64 {
        /// It can sum the counters of [all ports](super::ALL_PORTS).
        ALL_PORTS = 1 << 8;
        /// It has 64-bit counters of data and packets, with unicast and multicast apart.
        EXTENDED_WIDTH = 1 << 9;
        /// It has 64-bit counters of data and packets, but not unicast and multicast apart.
        EXTENDED_WIDTH_NO_IETF = 1 << 10;
        /// It has counters that can only be sampled.
        SAMPLES_ONLY = 1 << 11;
        /// It has `PortXmitWait`.
        XMIT_WAIT = 1 << 12;
        /// A multicast packet with a limited P_Key is not counted as a constraint error.
        INHIBIT_LIMITED_P_KEY_ERRORS = 1 << 13;
        /// It has the counters of Reed-Solomon correction.
        RS_FEC_COUNTERS = 1 << 14;
        /// It has `QP1Dropped`.
        QP1_DROPPED = 1 << 15;
        /// It can demand a key.
        PM_KEY = 1 << 16;
        /// It has 64-bit counters of errors too.
        EXTENDED_ERRORS = 1 << 17;
    }
}
class_capabilities!(PerfCapabilities);

impl PerfCapabilities {
    /// Whether the PMA answers [`PortCountersExtended`](super::PortCountersExtended).
    pub const fn has_extended(self) -> bool {
        self.intersects(Self::EXTENDED_WIDTH.union(Self::EXTENDED_WIDTH_NO_IETF))
    }
}
