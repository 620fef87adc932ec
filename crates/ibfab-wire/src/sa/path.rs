//! PathRecord and MultiPathRecord: what a host must know before it can send to another.

use super::{Rate, SaAttribute, Selector};
use crate::{Gid, Lid, Mtu, PKey, Sl};

attribute! {
    /// The addresses and limits of one path from a source port to a destination.
    pub struct PathRecord[64], id = 0x0035 in SaAttribute {
        service_id,        set_service_id:        u64      =   0,  64, "ServiceID", hex;
        dgid,              set_dgid:              Gid      =  64, 128, "DGID";
        sgid,              set_sgid:              Gid      = 192, 128, "SGID";
        dlid,              set_dlid:              Lid      = 320,  16, "DLID";
        slid,              set_slid:              Lid      = 336,  16, "SLID";
        is_raw_traffic,    set_raw_traffic:       bool     = 352,   1, "RawTraffic";
        flow_label,        set_flow_label:        u32      = 356,  20, "FlowLabel", hex;
        /// It is above 1 only if the path leaves the subnet.
        hop_limit,         set_hop_limit:         u8       = 376,   8, "HopLimit";
        tclass,            set_tclass:            u8       = 384,   8, "TClass";
        /// A reversible path works the other way too, with the same SL and limits.
        is_reversible,     set_reversible:        bool     = 392,   1, "Reversible";
        /// In a query it is the most paths wanted for each pair of ports.
        num_paths,         set_num_paths:         u8       = 393,   7, "NumbPath";
        p_key,             set_p_key:             PKey     = 400,  16, "P_Key";
        qos_class,         set_qos_class:         u16      = 416,  12, "QoSClass";
        sl,                set_sl:                Sl       = 428,   4, "SL";
        mtu_selector,      set_mtu_selector:      Selector = 432,   2, "MTUSelector";
        mtu,               set_mtu:               Mtu      = 434,   6, "MTU";
        rate_selector,     set_rate_selector:     Selector = 440,   2, "RateSelector";
        rate,              set_rate:              Rate     = 442,   6, "Rate";
        lifetime_selector, set_lifetime_selector: Selector = 448,   2, "PacketLifeTimeSelector";
        /// A packet may take [this long](crate::mad::duration_of) to arrive.
        lifetime,          set_lifetime:          u8       = 450,   6, "PacketLifeTime";
        /// Lower is better.
        preference,        set_preference:        u8       = 456,   8, "Preference";
    } reserved { 353, 3; 464, 48; }
}

components! {
    PathRecord {
        SERVICE_ID:        u64      = 0..=1, "ServiceID";
        DGID:              Gid      =  2, "DGID";
        SGID:              Gid      =  3, "SGID";
        DLID:              Lid      =  4, "DLID";
        SLID:              Lid      =  5, "SLID";
        RAW_TRAFFIC:       bool     =  6, "RawTraffic";
        FLOW_LABEL:        u32      =  8, "FlowLabel";
        HOP_LIMIT:         u8       =  9, "HopLimit";
        TCLASS:            u8       = 10, "TClass";
        REVERSIBLE:        bool     = 11, "Reversible", ignored;
        NUM_PATHS:         u8       = 12, "NumbPath", ignored;
        P_KEY:             PKey     = 13, "P_Key";
        QOS_CLASS:         u16      = 14, "QoSClass";
        SL:                Sl       = 15, "SL";
        MTU_SELECTOR:      Selector = 16, "MTUSelector", ignored;
        MTU:               Mtu      = 17, "MTU", selected;
        RATE_SELECTOR:     Selector = 18, "RateSelector", ignored;
        RATE:              Rate     = 19, "Rate", selected;
        LIFETIME_SELECTOR: Selector = 20, "PacketLifeTimeSelector", ignored;
        LIFETIME:          u8       = 21, "PacketLifeTime", selected;
    }
}

impl PathRecord {
    /// Writes the MTU, the rate and the lifetime as an answer has them, each marked "exactly".
    #[inline]
    pub fn set_limits(&mut self, mtu: Mtu, rate: Rate, lifetime: u8) -> &mut Self {
        self.set_mtu_selector(Selector::Exactly).set_mtu(mtu);
        self.set_rate_selector(Selector::Exactly).set_rate(rate);
        self.set_lifetime_selector(Selector::Exactly).set_lifetime(lifetime)
    }
}

attribute! {
    /// A query for paths between several ports. A GetMulti answers it with [`PathRecord`]s.
    ///
    /// It holds the 11 GIDs that fit in one MAD. In a longer request, the rest follow it.
    pub struct MultiPathRecord[200], id = 0x003a in SaAttribute {
        is_raw_traffic,    set_raw_traffic:       bool      =   0,    1, "RawTraffic";
        flow_label,        set_flow_label:        u32       =   4,   20, "FlowLabel", hex;
        hop_limit,         set_hop_limit:         u8        =  24,    8, "HopLimit";
        tclass,            set_tclass:            u8        =  32,    8, "TClass";
        is_reversible,     set_reversible:        bool      =  40,    1, "Reversible";
        /// It is the most paths wanted in all.
        num_paths,         set_num_paths:         u8        =  41,    7, "NumbPath";
        p_key,             set_p_key:             PKey      =  48,   16, "P_Key";
        qos_class,         set_qos_class:         u16       =  64,   12, "QoSClass";
        sl,                set_sl:                Sl        =  76,    4, "SL";
        mtu_selector,      set_mtu_selector:      Selector  =  80,    2, "MTUSelector";
        mtu,               set_mtu:               Mtu       =  82,    6, "MTU";
        rate_selector,     set_rate_selector:     Selector  =  88,    2, "RateSelector";
        rate,              set_rate:              Rate      =  90,    6, "Rate";
        lifetime_selector, set_lifetime_selector: Selector  =  96,    2, "PacketLifeTimeSelector";
        lifetime,          set_lifetime:          u8        =  98,    6, "PacketLifeTime";
        service_id_high,   set_service_id_high:   u8        = 104,    8, "ServiceID8MSB", hex;
        /// It is 1 to ask for paths that share as little as they can.
        independence,      set_independence:      u8        = 112,    2, "IndependenceSelector";
        sgid_count,        set_sgid_count:        u8        = 120,    8, "SGIDCount";
        dgid_count,        set_dgid_count:        u8        = 128,    8, "DGIDCount";
        service_id_low,    set_service_id_low:    u64       = 136,   56, "ServiceID56LSB", hex;
        /// The sources come first, then the destinations.
        gids,              set_gids:              [Gid; 11] = 192, 1408, "SDGIDs";
    } reserved { 1, 3; 114, 6; }
}

components! {
    MultiPathRecord {
        RAW_TRAFFIC:       bool     =  0, "RawTraffic";
        FLOW_LABEL:        u32      =  2, "FlowLabel";
        HOP_LIMIT:         u8       =  3, "HopLimit";
        TCLASS:            u8       =  4, "TClass";
        REVERSIBLE:        bool     =  5, "Reversible", ignored;
        NUM_PATHS:         u8       =  6, "NumbPath", ignored;
        P_KEY:             PKey     =  7, "P_Key";
        QOS_CLASS:         u16      =  8, "QoSClass";
        SL:                Sl       =  9, "SL";
        MTU_SELECTOR:      Selector = 10, "MTUSelector", ignored;
        MTU:               Mtu      = 11, "MTU", selected;
        RATE_SELECTOR:     Selector = 12, "RateSelector", ignored;
        RATE:              Rate     = 13, "Rate", selected;
        LIFETIME_SELECTOR: Selector = 14, "PacketLifeTimeSelector", ignored;
        LIFETIME:          u8       = 15, "PacketLifeTime", selected;
        SERVICE_ID_HIGH:   u8       = 16, "ServiceID8MSB";
        INDEPENDENCE:      u8       = 17, "IndependenceSelector", ignored;
        SGID_COUNT:        u8       = 19, "SGIDCount";
        DGID_COUNT:        u8       = 20, "DGIDCount";
        SERVICE_ID_LOW:    u64      = 21, "ServiceID56LSB";
    }
}

impl MultiPathRecord {
    /// Where the GIDs start, in bytes.
    pub const GIDS_OFFSET: usize = 24;

    /// The service ID, joined from its two parts.
    pub fn service_id(&self) -> u64 {
        u64::from(self.service_id_high()) << 56 | self.service_id_low()
    }
}
